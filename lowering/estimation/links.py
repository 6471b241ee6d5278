"""Projections in shapes and densities alone, and what folding two of them gives."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...dialects.arrays import Array, Shape, Tensor
from ...dialects.neuron import Conv, Dense, Sparse, Weights
from ...dialects.window import Window
from ..mapping.clustering import STRUCTURED_BELOW
from ..neuron.algebra import as_diagonal, joint_window
from .patterns import Pattern

_SAMPLED_ROWS = 16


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
        """With only the neurons in two masks."""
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
        """From several copies of the sources."""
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
    """One number in place of the weights makes it a pooling."""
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
