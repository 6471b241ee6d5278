"""Building each weight as a sum of its neuron's four, with one axon for each term."""

import itertools
from collections.abc import Iterator

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.truenorth import AXON_TYPES
from ...lowering.quantise.codebooks import refit

MOST_REPEATS = 3
"""The most axons of one type that a weight takes."""
MOST_AXONS = MOST_REPEATS * AXON_TYPES
_ROUNDS, _GUESSES = 6, 12
# Guesses are dropped on a large layer, to compare about this many weights with sums in a round.
_EFFORT = 2**25
_CHUNK = 2**21


def fit(wanted: Tensor, budget: int, per_weight: int, limit: int) -> tuple[Tensor, Tensor]:
    """For [neurons, sources] of weights, padded with 0: each neuron's four weights, within
    ±`limit`, and the axons of each type for each source, at most `budget` a neuron.
    """
    rows, which = np.unique(wanted, axis=0, return_inverse=True)
    if (plain := _plain(rows, budget)) is not None:
        return plain[0][which], plain[1][which]
    # Where every source can have axons of all types, all neurons can share them.
    repeats = min(per_weight // AXON_TYPES, budget // (AXON_TYPES * rows.shape[1]))
    codes = _codes(repeats or MOST_REPEATS, MOST_AXONS if repeats else min(per_weight, 3))
    guesses = int(np.clip(_EFFORT // (rows.size * len(codes)), 3, _GUESSES))
    step = max(1, _CHUNK // (rows.shape[1] * len(codes)))
    parts = [
        _Search(rows[first : first + step], codes, budget, limit).best(repeats, guesses)
        for first in range(0, len(rows), step)
    ]
    four, counts = map(np.concatenate, zip(*parts, strict=True))
    return four[which], counts[which]


def _plain(rows: Tensor, budget: int) -> tuple[Tensor, Tensor] | None:
    """One axon for each weight, if no neuron has more than four different ones."""
    if np.count_nonzero(rows, axis=1).max() > budget:
        return None
    four, whole = np.zeros((len(rows), AXON_TYPES), np.int64), np.rint(rows)
    for held, row in zip(four, whole, strict=True):
        if (values := np.unique(row[row != 0])).size > AXON_TYPES:
            return None
        held[: values.size] = values
    return four, ((whole[:, :, None] == four[:, None]) & (four[:, None] != 0)).astype(np.int8)


def _codes(repeats: int, total: int) -> Tensor:
    """The ways to take axons of each type, the cheapest first."""
    ways = itertools.product(range(repeats + 1), repeat=AXON_TYPES)
    return np.array(sorted((way for way in ways if sum(way) <= total), key=sum), np.int8)


class _Search:
    """Alternates between the nearest sums and, by least squares, the four weights."""

    def __init__(self, rows: Tensor, codes: Tensor, budget: int, limit: int) -> None:
        self.rows, self.codes = rows.astype(np.float32), codes
        self.budget, self.limit, self.costs = budget, limit, codes.sum(axis=1)

    def best(self, repeats: int, guesses: int) -> tuple[Tensor, Tensor]:
        found = [self._refined(four) for four in itertools.islice(self._guesses(repeats), guesses)]
        four, counts, errors = map(np.stack, zip(*found, strict=True))
        at = errors.argmin(axis=0), np.arange(len(self.rows))
        return four[at].astype(np.int64), counts[at]

    def _guesses(self, repeats: int) -> Iterator[Tensor]:
        low: Tensor = self.rows.min(axis=1).clip(max=0)
        high: Tensor = self.rows.max(axis=1).clip(min=0)
        if repeats:
            # Digits of a number system, with the signs that span the weights in the finest steps.
            signs = np.array(list(itertools.product((1, -1), repeat=AXON_TYPES)))
            digits = signs * (repeats + 1) ** np.arange(AXON_TYPES)
            up, down = (repeats * (sign * digits).clip(0).sum(axis=1) + 1e-3 for sign in (1, -1))
            steps = np.maximum(high[:, None] / up, -low[:, None] / down)
            order, unit = steps.argsort(axis=1), np.gcd.reduce(self.rows.astype(np.int64), axis=1)
            yield digits[order[:, 0]] * np.maximum(unit, steps.min(axis=1))[:, None]
            for rank, shrink in ((1, 1), (0, 0.85), (1, 0.85), (2, 0.9)):
                step = np.take_along_axis(steps, order[:, rank, None], axis=1)
                yield digits[order[:, rank]] * step * shrink
        rng = np.random.default_rng(0)
        ends = np.stack([low, np.where(low, low, high / 2), np.where(high, high, low / 2), high], 1)
        for shares in ((0.6, 0.25, 0.25, 0.6), (0.45, 0.15, 0.2, 0.5), (0.5, 0.3, 0.1, 0.4)):
            yield ends * shares
        while True:
            yield ends * rng.uniform((0.3, 0.05, 0.05, 0.3), (0.9, 0.4, 0.4, 0.9))

    def _refined(self, four: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        for _ in range(_ROUNDS):
            four = four.clip(-self.limit, self.limit)
            four = refit(four, self._nearest(four).astype(np.float64), self.rows, 1, 1e-3)
        four = np.rint(four.clip(-self.limit, self.limit))
        counts = self._nearest(four) * (four != 0)[:, None]
        misses = (counts @ four[:, :, None])[:, :, 0] - self.rows
        # Sources fire together, so errors of one sign add up.
        return four, counts, np.square(misses).sum(axis=1) + np.square(misses.sum(axis=1)) / 2

    def _nearest(self, four: Tensor) -> Tensor:
        sums = (four @ self.codes.T).astype(np.float32)
        errors = np.square(self.rows[:, :, None] - sums[:, None])
        chosen = errors.argmin(axis=2)
        if self.costs[chosen].sum(axis=1).max() > self.budget:
            chosen = self._rationed(errors)
        return self.codes[chosen]

    def _rationed(self, errors: Tensor) -> Tensor:
        """Give the budget's axons to the weights that gain most from one more."""
        ends = np.cumsum(np.bincount(self.costs))
        within = np.stack([errors[:, :, :end].argmin(axis=2) for end in ends], axis=2)
        gains = -np.diff(np.take_along_axis(errors, within, axis=2), axis=2)
        gains = np.minimum.accumulate(gains, axis=2)
        ranks = np.argsort(-gains.reshape(len(gains), -1), axis=1, kind="stable").argsort(axis=1)
        granted = (ranks < self.budget).reshape(gains.shape).sum(axis=2, keepdims=True)
        return np.take_along_axis(within, granted, axis=2)[:, :, 0]
