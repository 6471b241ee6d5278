"""A quantised population in the chip's numbers, with the axons that each neuron listens to."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import Conv, Lif, Population, Projection, Source
from ...dialects.neuron.weights import sparse_module
from ...dialects.truenorth import AXON_TYPES, LONGEST_DELAY, NO_FLOOR, POTENTIAL, THRESHOLD, WEIGHTS
from ...lowering.analysis.rest import is_clock
from ...lowering.neuron import algebra
from ...lowering.quantise.codebooks import refit
from ...lowering.quantise.judging import Deviation, Neurons, Verdict, judge, padded, sample_of
from ...support.diagnostics import NmcError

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


_DELAYS = LONGEST_DELAY + 1
_DEEPEST = -2 * NO_FLOOR


def unpack(axons: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The source, delay and type of axons. Each is one number, which also tells repeats apart."""
    signal, kind = np.divmod(axons // MOST_REPEATS, AXON_TYPES)
    return signal // _DELAYS, signal % _DELAYS, kind


@dataclass(frozen=True, eq=False)
class EncodedLayer:
    op: Population
    fields: dict[str, Tensor]
    axons: list[Tensor]
    """For each neuron, rising."""
    order: Tensor
    """The neurons, with those that share axons side by side."""
    scale: Tensor
    """The chip's potential is the quantised one times this, plus `shift`."""
    shift: Tensor
    rounding: str = ""
    sources: int = 0
    """The most that a neuron had."""
    verdict: Verdict = field(default_factory=Verdict)


def clock_layer(op: Population) -> EncodedLayer:
    ones = np.ones(op.size, np.int64)
    fields = {"positive_threshold": ones, "leak": ones}
    return EncodedLayer(op, fields, [ones[:0]] * op.size, np.arange(op.size), ones, 0 * ones)


class Encoder:
    """Encodes a population. Its bias becomes the leak, and the first potential allows for it."""

    def __init__(
        self,
        op: Population,
        edges: list[Projection],
        sources: Mapping[str, Source],
        starts: Mapping[str, int],
        limit: int,
    ) -> None:
        assert isinstance(op.model, Lif)
        self.op, self.limit, self.remembers = op, limit, op.param("decay") > 0
        self.subtracts = self.remembers & (op.model.reset.data == "subtract")
        self.edges = edges
        width = max([1, *(starts[e.pre] + sources[e.pre].size for e in edges)]) * _DELAYS
        self.matrix = sparse_module().csr_array((op.size, width))
        self.onset: Tensor = np.zeros(width, np.int16)
        """For each source and delay that is a clock's, 1 more than the step from which it acts."""
        for edge in self.edges:
            part = algebra.real_weights(edge).matrix().tocoo()
            signals = (part.col.astype(np.int64) + starts[edge.pre]) * _DELAYS + edge.delay
            self.matrix += sparse_module().csr_array(
                (part.data, (part.row, signals)), shape=self.matrix.shape
            )
            if is_clock(sources[edge.pre]):
                self.onset[signals] = edge.delay + sources[edge.pre].lag - op.lag + 1

    def layer(self, budget: int, per_weight: int) -> EncodedLayer:
        op, matrix = self.op, self.matrix
        wanted, signals = _padded(np.diff(matrix.indptr), matrix.data, matrix.indices)
        onset = np.where(wanted != 0, self.onset[signals] - 1, -1)
        threshold, steady = op.param("threshold"), np.sum(wanted * (onset >= 0), axis=1)
        leak = np.abs(steady - threshold * ~self.remembers)
        early = (onset == 0) | ((onset == 1) & self.remembers[:, None])
        peak = np.maximum(np.abs(wanted * ~early).max(axis=1), np.maximum(leak, 1))
        scale = np.minimum(self.limit / peak, (_DEEPEST / 2 - 2) / threshold.clip(1)).clip(max=1)
        dyadic = 2.0 ** np.floor(np.log2(scale))
        # An odd threshold is one below a level that the neuron fires on reaching.
        level = threshold + threshold % 2
        stays_whole = ~(np.column_stack([wanted, level]) * dyadic[:, None] % 1).any(axis=1)
        scale = np.where(stays_whole, dyadic, scale)
        wanted = wanted * scale[:, None]
        # A neuron that would fire or sink while it waits takes its bias from the clock's axons.
        patient = self._fields(wanted * early, onset, scale)[1]
        wired = np.where(early & patient[:, None], 0, wanted)
        live = wired != 0
        packed, kept = _padded(live.sum(axis=1), wired[live], signals[live])
        four, counts = fit(packed, budget, per_weight, self.limit)
        built = np.zeros(wired.shape)
        built[live] = (counts @ four[:, :, None])[:, :, 0][packed != 0]
        fields, _, shift = self._fields((wanted - built) * (onset >= 0), onset, scale)
        if (fires := self._wait(fields, fields["current_potential"])[1]).any():
            raise NmcError(
                f"the bias of neuron {fires.argmax()} of '{op.symbol}' would make it fire while it "
                f"waits {op.lag} ticks for its input",
                op,
                code="ACTIVE_AT_REST",
            )
        fields |= dict(zip(WEIGHTS, four.T, strict=True))
        used = counts[..., None] > np.arange(MOST_REPEATS)
        neuron, source, term = np.nonzero(used.reshape(*packed.shape, -1))
        axons = kept[neuron, source] * MOST_AXONS + term
        each = np.split(axons, np.searchsorted(neuron, np.arange(1, op.size)))
        rounding = _rounding(wanted[onset < 0], built[onset < 0], counts, scale)
        held = fields["leak"] + np.floor(threshold * scale + 1e-6) * ~self.remembers
        verdict = self._verdict(wanted, built, onset >= 0, held, threshold * scale)
        return EncodedLayer(
            op, fields, each, self._order(), scale, shift, rounding, packed.shape[1], verdict
        )

    def _verdict(
        self, wanted: Tensor, built: Tensor, clocked: Tensor, leak: Tensor, threshold: Tensor
    ) -> Verdict:
        at = sample_of(*wanted.shape)
        same = threshold[at], self.op.param("decay")[at], np.zeros(at.size)
        exact, rounded = (
            Neurons((rows * ~clocked)[at], (bias + (rows * clocked).sum(axis=1))[at], *same)
            for rows, bias in ((wanted, 0), (built, leak))
        )
        return judge(exact, rounded)

    def _order(self) -> Tensor:
        kernels = [edge.weights for edge in self.edges if isinstance(edge.weights, Conv)]
        channels = len(kernels[0].values) if kernels else 1
        return np.arange(self.op.size).reshape(channels, -1).T.ravel()

    def _fields(
        self, bias: Tensor, onset: Tensor, scale: Tensor
    ) -> tuple[dict[str, Tensor], Tensor, Tensor]:
        """The parameters with `bias` in the leak, who reaches step 0 unharmed, and the shift."""
        op, remembers, subtracts = self.op, self.remembers, self.subtracts
        threshold = np.floor(op.param("threshold") * scale + 1e-6)
        floor = op.param("floor") * scale if "floor" in op.params else np.full(op.size, -_DEEPEST)
        # The chip sends a low potential to minus its reset, so a floor lies as far below 0 as the
        # reset above. Without memory, the leak takes the threshold and both resets are 0.
        shift = np.rint(-floor.clip(-_DEEPEST, 0) / 2) * (remembers & ~subtracts)
        leak = np.rint(bias.sum(axis=1)) - threshold * ~remembers
        # The chip fires at its threshold and the model above it: by a unit, if that is subtracted.
        shift = np.where(subtracts, -1, shift)
        fields = {
            "leak": leak.clip(-self.limit - 1, self.limit),
            "positive_threshold": np.where(remembers, threshold + shift, 0) + 1,
            "negative_threshold": np.where(subtracts, -THRESHOLD, -shift),
            "reset_potential": shift * ~subtracts,
            "reset_mode": subtracts.astype(np.int64),
        }
        goal = (shift - np.rint((bias * onset.clip(0)).sum(axis=1))) * remembers
        ahead = (goal - fields["leak"] * op.lag * remembers).clip(*POTENTIAL)
        misses: list[Tensor] = []
        for start in (ahead, goal, shift):
            reached, fires = self._wait(fields, start)
            misses.append(np.where(fires, np.inf, np.abs(reached - goal)))
        fields["current_potential"] = np.choose(np.argmin(misses, axis=0), (ahead, goal, shift))
        return fields, np.min(misses, axis=0) == 0, shift

    def _wait(self, fields: Mapping[str, Tensor], potential: Tensor) -> tuple[Tensor, Tensor]:
        """The potential after the ticks before step 0, and whether the neuron fires in them."""
        if not self.op.lag:
            return potential, np.zeros(self.op.size, bool)
        # After the first tick it only rises or only sinks.
        first = np.maximum(potential + fields["leak"], fields["negative_threshold"])
        last = np.maximum(first + fields["leak"] * (self.op.lag - 1), fields["negative_threshold"])
        return last, np.maximum(first, last) >= fields["positive_threshold"]


def _padded(lengths: Tensor, values: Tensor, signals: Tensor) -> tuple[Tensor, Tensor]:
    """Rows of these lengths as two tables, padded with 0."""
    return padded(lengths, values), padded(lengths, signals).astype(np.int64)


def _rounding(wanted: Tensor, built: Tensor, counts: Tensor, scale: Tensor) -> str:
    findings: list[str] = []
    if deviation := Deviation.between(wanted, built):
        findings.append(
            f"weights built from four a neuron on up to {counts.sum(axis=2).max()} axons each, off "
            f"by a further {deviation}"
        )
    if scale.min() < 1:
        findings.append(f"rounded again, up to {1 / scale.min():.3g} times coarser, for the leak")
    return "; ".join(findings)
