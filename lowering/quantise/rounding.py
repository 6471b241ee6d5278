"""Rounding scaled weights to integers: to nearest, or so that their errors cancel."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...dialects.arrays import Tensor, narrowest_integer
from ...dialects.neuron import Conv, Sparse, Weights
from .calibration import ASSUMED_RATE
from .formats import Integers

OBSERVATIONS = 20_000
"""About how many inputs the statistics of a block are taken over."""
MOST_MOMENTS = 2048**2
# Other data will differ from the sample, so no source counts as quite silent.
_DAMPING = 0.02
_PANEL = 64


class Products(NamedTuple):
    """For each neuron, the mean input through the exact weights w and the rounded ones q, and
    the second moments of the two.
    """

    w: Tensor
    q: Tensor
    ww: Tensor
    qw: Tensor
    qq: Tensor


class Block(ABC):
    """Weights into the same outputs that are rounded together.

    `mean` and `moments` describe their sources, as assumed or as `Statistics` measured them.
    `moments` is a matrix where it was measured in full, or else its diagonal. With the matrix,
    rounding uses GPTQ. Without, it is to nearest, and `diffuse` keeps like errors from adding up.
    """

    def __init__(self, weights: Sequence[Weights], groups: int, width: int, diffuse: bool) -> None:
        self.weights, self.diffuse = weights, diffuse
        self.mean: Tensor = np.full((groups, width), ASSUMED_RATE)
        self.moments: Tensor = self.mean**2

    @staticmethod
    def of(*weights: Weights, diffuse: bool = False) -> "Block":
        """Of dense matrices, or one kernel, or one sparse matrix."""
        first = weights[0]
        return _Listing(first, diffuse) if isinstance(first, Sparse) else _Table(weights, diffuse)

    @abstractmethod
    def rounded(self, scale: Tensor, integers: Integers) -> list[Weights]:
        """Each of `weights` times its output's `scale`, as integers."""

    @abstractmethod
    def products(self, rounded: Sequence[Weights]) -> Products: ...

    def _rounded_rows(self, wanted: Tensor, lengths: Tensor, integers: Integers) -> Tensor:
        return (diffused(wanted, lengths) if self.diffuse else np.rint(wanted)).clip(*integers)


class _Table(Block):
    """Dense matrices side by side, or one kernel, as [groups, outputs, inputs]."""

    def __init__(self, weights: Sequence[Weights], diffuse: bool) -> None:
        first = weights[0]
        self.groups = first.groups if isinstance(first, Conv) else 1
        super().__init__(weights, self.groups, sum(w.values[0].size for w in weights), diffuse)
        self.exact = self._table(weights)
        self.repeats = first.shape[0] // len(first.values)

    def _table(self, parts: Sequence[Weights]) -> Tensor:
        rows = np.hstack([part.values.reshape(len(part.values), -1) for part in parts])
        return rows.astype(np.float32, copy=False).reshape(self.groups, -1, rows.shape[1])

    @cached_property
    def _spreading(self) -> tuple[Tensor, Tensor]:
        """The inputs, strongest first, and how an error in each is best shared among the later."""
        order = np.argsort(-np.diagonal(self.moments, axis1=1, axis2=2).sum(axis=0), kind="stable")
        inverse = np.linalg.inv(self.moments[:, order[:, None], order])
        upper = np.linalg.cholesky(inverse).transpose(0, 2, 1)
        return order, upper / np.diagonal(upper, axis1=1, axis2=2)[:, :, None]

    def rounded(self, scale: Tensor, integers: Integers) -> list[Weights]:
        wanted = self.exact * scale[:: self.repeats].reshape(self.groups, -1, 1)
        width = wanted.shape[2]
        if self.moments.ndim == 3:
            table = _compensated(wanted, *self._spreading, integers)
        else:
            lengths = np.full(wanted.size // width, width)
            table = self._rounded_rows(wanted.ravel(), lengths, integers)
        rows = table.astype(narrowest_integer(*integers)).reshape(-1, width)
        ends = np.cumsum([weights.values[0].size for weights in self.weights])
        parts = zip(self.weights, np.split(rows, ends[:-1], axis=1), strict=True)
        return [weights.with_values(part.reshape(weights.values.shape)) for weights, part in parts]

    def products(self, rounded: Sequence[Weights]) -> Products:
        w, q, mean = self.exact.astype(np.float64), self._table(rounded), self.mean[:, None]
        wm, qm = (
            t @ self.moments if self.moments.ndim == 3 else t * self.moments[:, None]
            for t in (w, q)
        )
        pairs = (w, mean), (q, mean), (wm, w), (qm, w), (qm, q)
        return Products(
            *(np.repeat(np.einsum("gri,gri->gr", a, b).ravel(), self.repeats) for a, b in pairs)
        )


class _Listing(Block):
    """One sparse matrix, rounded a run of rows at a time."""

    def __init__(self, exact: Sparse, diffuse: bool) -> None:
        super().__init__([exact], 1, exact.shape[1], diffuse)
        self.exact = exact

    def rounded(self, scale: Tensor, integers: Integers) -> list[Weights]:
        exact = self.exact
        whole = np.empty(exact.values.shape, narrowest_integer(*integers))
        lengths = np.diff(exact.starts.values)
        for rows, span in exact.blocks():
            wanted = exact.values[span] * np.repeat(scale[rows], lengths[rows])
            whole[span] = self._rounded_rows(wanted, lengths[rows], integers)
        return [exact.with_values(whole)]

    def products(self, rounded: Sequence[Weights]) -> Products:
        exact, results = self.exact, list[list[Tensor]]()
        for rows, span in exact.blocks():
            w, q = exact.values[span].astype(np.float64), rounded[0].values[span].astype(np.float64)
            mean, moment = (
                vector[0][exact.sources.values[span]] for vector in (self.mean, self.moments)
            )
            terms = w * mean, q * mean, w * w * moment, q * w * moment, q * q * moment
            results.append([exact.reduce_rows(np.add, rows, term) for term in terms])
        return Products(*map(np.concatenate, zip(*results, strict=True)))


def diffused(wanted: Tensor, lengths: Tensor) -> Tensor:
    """The nearest integers to flat rows of these `lengths`, unless they err mostly one way.

    That is so where many are alike. The row's weights of that sign then pass their errors on, so
    that any run of them keeps its sum.
    """
    whole = np.rint(wanted)
    lengths = lengths[lengths > 0]
    if lengths.max(initial=0) < 2:
        return whole
    starts, error = np.cumsum(lengths) - lengths, wanted - whole
    for side in (wanted > 0, wanted < 0):
        own = error * side
        total, power = np.add.reduceat(own, starts), np.add.reduceat(own * own, starts)
        # Three deviations of what unrelated errors would add up to.
        if (piled := (total**2 > 9 * power) & (abs(total) > 0.5)).any():
            chosen, runs = np.repeat(piled, lengths), lengths[piled]
            owed, firsts = np.cumsum(own[chosen], dtype=np.float64), np.cumsum(runs) - runs
            paid = np.rint(owed - np.repeat(np.append(0, owed)[firsts], runs))
            extra = np.diff(paid, prepend=0)
            extra[firsts] = paid[firsts]
            whole[chosen] += extra
    return whole


def _compensated(wanted: Tensor, order: Tensor, shares: Tensor, integers: Integers) -> Tensor:
    """Round input by input, passing each error on to inputs that fire along with that one.

    This is the method of GPTQ (Frantar et al., 2023). A weight of zero stays zero.
    """
    values = np.ascontiguousarray(wanted[:, :, order].transpose(2, 0, 1))
    present = values != 0
    for first in range(0, len(values), _PANEL):
        last = min(first + _PANEL, len(values))
        errors = np.empty_like(values[first:last])
        for i in range(first, last):
            rounded = integers.nearest(values[i]) * present[i]
            errors[i - first], values[i] = values[i] - rounded, rounded
            values[i + 1 : last] -= shares[:, i, i + 1 : last].T[:, :, None] * errors[i - first]
        onward = shares[:, first:last, last:].transpose(0, 2, 1) @ errors.transpose(1, 0, 2)
        values[last:] -= onward.transpose(1, 0, 2)
    return values.transpose(1, 2, 0)[:, :, np.argsort(order)]


class Statistics:
    """Measures the mean and the second moments of a block's sources, over `rows` inputs in all.

    The moments are a full matrix if that has at most `most` entries.
    """

    def __init__(self, block: Block, rows: int, most: int = MOST_MOMENTS) -> None:
        self.block, self.rows, self.rng = block, rows, np.random.default_rng(0)
        groups, width = block.mean.shape
        self.full = isinstance(block, _Table) and groups * width**2 <= most
        self.count, self.first = 0, np.zeros((groups, width))
        self.second = np.zeros((groups, width, width) if self.full else (groups, width))

    def add(self, inputs: Tensor, *, about_mean: bool = False) -> None:
        """Take in [rows, sources]. A kernel is looked at in some of its positions.

        If these are all the inputs, `about_mean` centres their moments without losing digits.
        """
        seen = inputs[None]
        if isinstance(conv := self.block.weights[0], Conv):
            positions = math.prod(conv.result[1:])
            count = min(positions, -(-OBSERVATIONS // self.rows))
            seen = _windows(conv, inputs, self.rng.choice(positions, count, replace=False))
        self.count += seen.shape[1]
        self.first += seen.sum(axis=1)
        if about_mean:
            seen = seen - seen.mean(axis=1, keepdims=True)
        self.second += seen.transpose(0, 2, 1) @ seen if self.full else np.square(seen).sum(axis=1)

    def finish(self, *, centred: bool, shrink: bool = False) -> None:
        """Give the block its statistics: `centred` if a bias will take up the mean error.

        With fewer samples than weights, most of what seems to vary together is chance. `shrink`
        discounts that.
        """
        mean, second = self.first / self.count, self.second / self.count
        if centred:
            second = second - (mean[:, :, None] * mean[:, None] if self.full else mean**2)
        diagonal, own = second, 1
        if self.full:
            diagonal, own = np.diagonal(second, axis1=1, axis2=2), np.eye(width := mean.shape[1])
            if shrink:
                second = second * np.where(own, 1, self.count / (self.count + width / 4))
        self.block.mean = mean
        self.block.moments = second + _DAMPING * max(float(diagonal.mean()), 1e-12) * own


def _windows(conv: Conv, images: Tensor, positions: Tensor) -> Tensor:
    """What the kernel sees at some positions, as [groups, observations, inputs]."""
    y, x = np.divmod(positions, conv.result[2])
    # Padding has the index -1, which is the zero added here.
    padded = np.pad(images.reshape(-1, *conv.image), ((0, 0), (0, 0), (0, 1), (0, 1)))
    windows = padded[:, :, conv.taps(0)[y][:, :, None], conv.taps(1)[x][:, None, :]]
    by_position = windows.transpose(0, 2, 1, 3, 4).reshape(-1, conv.groups, conv.values[0].size)
    return by_position.transpose(1, 0, 2)
