"""Projections as shapes, densities and sparsity patterns, and what folding two of them gives."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...dialects.arrays import Array, Shape, Tensor
from ...dialects.core import from_spans
from ...dialects.neuron import Conv, Dense, Sparse, Weights
from ...dialects.window import Window
from ..mapping.cutting import STRUCTURED_BELOW
from ..mapping.resources import Storage
from ..neuron.algebra import as_diagonal, joint_window

_DIFFUSION_STEPS = 8
_DIFFUSED_PER_ROW = 24
_ROWS_MEASURED, _TILES_MEASURED = 128, (2, 16)
_SIZES_PER_OCTAVE = 4

_SAMPLED_ROWS = 16


@dataclass(frozen=True, eq=False)
class Pattern:
    """Where a sparse matrix has its weights: compressed rows without their values."""

    starts: Tensor
    sources: Tensor
    columns: int

    @staticmethod
    def of(present: Tensor) -> Pattern:
        (rows, columns), flat = present.shape, np.flatnonzero(present)
        firsts: Tensor = np.arange(int(rows) + 1) * int(columns)
        starts = np.searchsorted(flat, firsts)
        flat -= np.repeat(firsts[:-1], np.diff(starts))
        return Pattern(starts, flat, columns)

    @cached_property
    def fan_in(self) -> Tensor:
        return np.diff(self.starts)

    @cached_property
    def fan_out(self) -> Tensor:
        return np.bincount(self.sources, minlength=self.columns)

    def sources_of(self, rows: Tensor) -> Tensor:
        if np.all(np.diff(rows) == 1):
            return self.sources[self.starts[rows[0]] : self.starts[rows[-1] + 1]]
        return self.sources[from_spans(self.starts[rows], self.starts[rows + 1])]

    def reaching(self, targets: Tensor) -> Tensor:
        """A mask of the sources with a weight into a mask of targets."""
        if targets.all():
            return self.fan_out > 0
        mask = np.zeros(self.columns, bool)
        mask[self.sources[np.repeat(targets, self.fan_in)]] = True
        return mask

    def select(self, targets: Tensor, sources: Tensor) -> Pattern:
        starts = np.append(0, np.cumsum(self.fan_in[targets]))
        found = self.sources[np.repeat(targets, self.fan_in)]
        if not sources.all():
            kept = np.flatnonzero(sources[found])
            starts, found = np.searchsorted(kept, starts), (np.cumsum(sources) - 1)[found[kept]]
        return Pattern(starts, found, int(sources.sum()))

    @cached_property
    def clustered_order(self) -> Tensor:
        """An order in which rows that share sources are close, found by diffusing noise."""
        size = self.fan_in.size
        taken = np.minimum(self.fan_in, _DIFFUSED_PER_ROW)
        rows, firsts = np.repeat(np.arange(size), taken), np.cumsum(taken) - taken
        rng, fed = np.random.default_rng(0), np.flatnonzero(taken)
        rank = np.arange(rows.size) - np.repeat(firsts, taken)
        along = (rank + rng.random(rows.size, np.float32)) / taken[rows] * self.fan_in[rows]
        sources = self.sources[self.starts[rows] + along.astype(np.int64)].astype(np.intp)
        readers, value = np.bincount(sources).clip(1), rng.standard_normal(size) * (taken > 0)
        for _ in range(_DIFFUSION_STEPS):
            heard = np.bincount(sources, np.repeat(value, taken)) / readers
            value[fed] = np.add.reduceat(heard[sources], firsts[fed]) / taken[fed]
        return np.argsort(value)


class Samples:
    """The entries, bits and input axons of a tile of any size, cut from rows in a given order."""

    def __init__(
        self, pattern: Pattern, order: Tensor, surviving: float, storage: Storage, entry_bits: float
    ) -> None:
        self.pattern, self.order, self.surviving = pattern, order, surviving
        self.storage, self.entry_bits = storage, entry_bits
        self._measured: dict[int, Tensor] = {}

    def at(self, neurons: float) -> Tensor:
        """Few sizes are measured, and those between are interpolated."""
        rung = math.floor(math.log2(neurons) * _SIZES_PER_OCTAVE)
        low = math.floor(2 ** (rung / _SIZES_PER_OCTAVE))
        high = min(self.order.size, math.ceil(2 ** ((rung + 1) / _SIZES_PER_OCTAVE)))
        if neurons in (low, high):
            return self._measure(int(neurons))
        share = (neurons - low) / (high - low)
        return (1 - share) * self._measure(low) + share * self._measure(high)

    def _measure(self, size: int) -> Tensor:
        if size not in self._measured:
            count = min(
                int(np.clip(_ROWS_MEASURED // size, *_TILES_MEASURED)), self.order.size // size
            )
            spare, lists = self.order.size - size, np.zeros(size + 1)
            for first in (spare * (2 * k + 1) // (2 * count) for k in range(count)):
                sources = self.pattern.sources_of(self.order[first : first + size])
                filled = np.bincount(sources)
                if dropped := round(sources.size * (1 - self.surviving)):
                    # Sources rise along each row, so evenly spaced drops fall on all of them alike.
                    lost = sources[np.arange(dropped) * sources.size // dropped]
                    filled -= np.bincount(lost, minlength=filled.size)
                lists += np.bincount(filled, minlength=size + 1) / count
            lengths = np.flatnonzero(lists[1:]) + 1
            taken = self.storage.lists(lengths, lists[lengths], size, self.entry_bits)
            self._measured[size] = np.array([*taken, lists[lengths].sum()])
        return self._measured[size]


class Uncertain(Exception):
    """Shapes cannot settle the question. The text says why."""


@dataclass(frozen=True)
class Kernel:
    image: Shape
    result: Shape
    window: Window
    groups: int

    @property
    def length(self) -> int:
        return self.image[0] // self.groups * math.prod(self.window.size)


@dataclass(frozen=True, eq=False)
class Link:
    """A projection. `fan_in`, `fan_out` and `magnitude` are upper bounds."""

    pre: str
    post: str
    delay: int
    shape: Shape
    fill: float
    """The mean number of weights other than zero into a target."""
    fan_in: int
    fan_out: int
    magnitude: float
    kernel: Kernel | None = None
    solid: bool = False
    """It surely leaves no neuron at either end dead."""
    scales: bool = False
    """It multiplies every element by one factor."""
    pools: bool = False
    folded_kernels: int = 0
    product: bool = False
    pattern: Pattern | None = None
    some_rows: Tensor | None = None

    @property
    def kernels(self) -> int:
        return self.folded_kernels or int(self.kernel is not None)

    def surviving(self, bits: int, per_neuron: bool) -> float:
        """The share of the weights other than zero that rounding leaves so."""
        if self.some_rows is None or not (sizes := abs(self.some_rows)).any():
            return 1
        peak = sizes.max(axis=1, keepdims=True) if per_neuron else sizes.max()
        return float(np.count_nonzero(sizes * (2**bits - 2) > peak) / np.count_nonzero(sizes))

    def between(self, targets: Tensor, sources: Tensor) -> Link:
        """The link restricted to the neurons in two masks."""
        rows, columns = shape = int(targets.sum()), int(sources.sum())
        if shape == self.shape:
            return self
        pattern = self.pattern and self.pattern.select(targets, sources)
        return replace(
            self,
            shape=shape,
            fill=pattern.sources.size / rows if pattern else self.fill * columns / self.shape[1],
            fan_in=min(self.fan_in, columns),
            fan_out=min(self.fan_out, rows),
            pattern=pattern,
        )

    def repeated(self, copies: int) -> Link:
        """The link from several copies of its sources."""
        kernel = self.kernel if self.kernel and self.kernel.groups == 1 else None
        return replace(
            self,
            shape=(self.shape[0], copies * self.shape[1]),
            fill=copies * self.fill,
            fan_in=copies * self.fan_in,
            pattern=None,
            kernel=kernel and replace(kernel, image=(copies * kernel.image[0], *kernel.image[1:])),
        )


def identity(pre: str, post: str, size: int, delay: int = 0) -> Link:
    return Link(pre, post, delay, (size, size), 1, 1, 1, 1, solid=True, scales=True)


def kernel_link(pre: str, post: str, delay: int, kernel: Kernel, weights: Array | float) -> Link:
    """The link of a convolution, or of a pooling if `weights` is one number."""
    pools = not isinstance(weights, Array)
    if isinstance(weights, Array):
        fill = int(np.count_nonzero(weights.values != 0)) / kernel.result[0]
        magnitude = max(map(abs, weights.bounds))
    else:
        fill, magnitude = kernel.length, weights
    shape = math.prod(kernel.result), math.prod(kernel.image)
    fan_out = kernel.result[0] // kernel.groups * math.prod(kernel.window.size)
    sizes = fill, kernel.length, fan_out, magnitude
    return Link(pre, post, delay, shape, *sizes, kernel, solid=magnitude > 1e-6, pools=pools)


def matrix_link(pre: str, post: str, delay: int, matrix: Array) -> Link:
    stride = -(-len(matrix.values) // _SAMPLED_ROWS)
    return replace(_counted_link(pre, post, delay, matrix), some_rows=matrix.values[::stride])


def _counted_link(pre: str, post: str, delay: int, matrix: Array) -> Link:
    rows, columns = shape = matrix.values.shape
    ends, magnitude, present = (pre, post, delay), max(map(abs, matrix.bounds)), matrix.values != 0
    if (filled := np.count_nonzero(present)) <= STRUCTURED_BELOW * present.size:
        return _sparse_link(*ends, Pattern.of(present), magnitude)
    if filled == present.size:
        return Link(*ends, shape, columns, columns, rows, magnitude, solid=True)
    ins, outs = (np.add.reduce(present.view(np.uint8), axis, np.int32) for axis in (1, 0))
    sizes = float(ins.mean()), int(ins.max()), int(outs.max()), magnitude
    return Link(*ends, shape, *sizes, solid=bool(ins.all() and outs.all()))


def _sparse_link(pre: str, post: str, delay: int, pattern: Pattern, magnitude: float) -> Link:
    ins, outs = pattern.fan_in, pattern.fan_out
    sizes = float(ins.mean()), int(ins.max()), int(outs.max()), magnitude
    solid = bool(ins.all() and outs.all())
    return Link(pre, post, delay, (ins.size, outs.size), *sizes, solid=solid, pattern=pattern)


def link_of(pre: str, post: str, delay: int, weights: Weights) -> Link:
    if isinstance(weights, Conv):
        kernel = Kernel(weights.image, weights.result, weights.window, weights.groups)
        return kernel_link(pre, post, delay, kernel, weights.array)
    if isinstance(weights, Dense):
        return matrix_link(pre, post, delay, weights.array)
    assert isinstance(weights, Sparse)
    (rows, columns), (least, most) = weights.shape, weights.array.bounds
    uniform = least == most and abs(most) > 1e-6 and weights.values.size == rows
    if uniform and as_diagonal(weights) is not None:
        return replace(identity(pre, post, rows, delay), magnitude=abs(most))
    pattern = Pattern(weights.starts.values, weights.sources.values, columns)
    link = _sparse_link(pre, post, delay, pattern, weights.magnitude)
    return replace(link, solid=link.solid and bool(weights.values.all()))


def composed(outer: Link, inner: Link) -> Link:
    rows, columns = outer.shape[0], inner.shape[1]
    magnitude = outer.magnitude * inner.magnitude * max(1, outer.fan_in)
    ends = inner.pre, outer.post, inner.delay + outer.delay
    if outer.scales or inner.scales:
        kept = inner if outer.scales else outer
        return replace(kept, pre=ends[0], post=ends[1], delay=ends[2], magnitude=magnitude)
    kernel = outer.kernel and inner.kernel and _joint_kernel(outer.kernel, inner.kernel)
    if (kernels := outer.kernels + inner.kernels) > 2:
        raise Uncertain("three convolutions or poolings follow each other with no neuron between")
    fan_in = min(outer.fan_in * inner.fan_in, columns)
    return Link(
        *ends,
        (rows, columns),
        min(outer.fill * inner.fill, kernel.length if kernel else columns),
        kernel.length if kernel else fan_in,
        min(outer.fan_out * inner.fan_out, rows),
        magnitude,
        kernel,
        folded_kernels=kernels,
        product=True,
        # Other products of weights could cancel.
        solid=outer.solid
        and inner.solid
        and ((outer.pools or inner.pools) if kernel else not outer.kernel and _tiles(inner)),
    )


def _tiles(link: Link) -> bool:
    """Whether it pools each source into exactly one target."""
    return (
        link.pools
        and (kernel := link.kernel) is not None
        and kernel.window == Window(kernel.window.size, kernel.window.size)
        and link.shape[0] * link.fan_in == link.shape[1]
    )


def _joint_kernel(outer: Kernel, inner: Kernel) -> Kernel | None:
    # Folding decides by image, result and window, which a Kernel has as a Conv does.
    pair: Any = outer, inner
    if (window := joint_window(*pair)) is None:
        return None
    return Kernel(inner.image, outer.result, window, math.gcd(outer.groups, inner.groups))
