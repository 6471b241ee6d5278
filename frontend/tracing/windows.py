"""Convolution and pooling over [batch, channels, ...], in any number of dimensions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce as fold

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.window import Window
from .indexing import pad, take, unsqueeze
from .reductions import affine, linear, matmul, reduce
from .terms import Term


@dataclass(frozen=True)
class Slide:
    """How a window moves along one axis."""

    size: int
    stride: int = 1
    before: int = 0
    after: int = 0
    dilation: int = 1

    @property
    def extent(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def taps(self, length: int, ceil: bool = False) -> Tensor:
        """The position of each tap of each window. Padding lies outside 0..length."""
        room = length + self.before + self.after - self.extent
        count = (-(-room // self.stride) if ceil else room // self.stride) + 1
        # A window that only `ceil` adds must begin before the padding at the end.
        count -= ceil and (count - 1) * self.stride >= length + self.before
        if count < 1 or min(self.size, self.stride, self.dilation) < 1:
            raise ValueError(f"a window of {self.extent} does not fit an axis of {length}")
        starts = np.arange(count) * self.stride - self.before
        return starts[:, None] + np.arange(self.size) * self.dilation


def convolve(
    x: Term, kernel: Term, bias: Term | None, slides: Sequence[Slide], groups: int
) -> Term:
    if not 1 <= len(slides) <= 3 or not x.ndim == kernel.ndim == len(slides) + 2:
        raise ValueError(
            f"expected 1 to 3 spatial axes, found shapes {list(x.shape)} and {list(kernel.shape)}"
        )
    x = pad(x, [(min(0, s.before), min(0, s.after)) for s in slides])
    if len(slides) == 1:
        x, kernel = unsqueeze(x, [2]), unsqueeze(kernel, [2])
    elif len(slides) == 3:
        # The taps in depth become channels, and the depth that comes out a second batch axis.
        before, after = max(0, slides[0].before), max(0, slides[0].after)
        depth = Slide(slides[0].size, slides[0].stride, dilation=slides[0].dilation)
        x = pad(x, [(before, after), (0, 0), (0, 0)])
        x = take(x, depth.taps(x.shape[2]), 2).swap(1, 2)
        x = x.reshape((*x.shape[:2], -1, *x.shape[-2:]))
        kernel = kernel.reshape((kernel.shape[0], -1, *kernel.shape[-2:]))
    rows, columns = [Slide(1), *slides][-2:]
    y = x.trace.conv2d(
        x.ssa,
        kernel.ssa,
        stride=(rows.stride, columns.stride),
        padding=[max(0, n) for n in (rows.before, columns.before, rows.after, columns.after)],
        dilation=(rows.dilation, columns.dilation),
        groups=groups,
    )
    y = affine(Term(x.trace, y), None, bias, 2)
    return y.swap(1, 2) if len(slides) == 3 else y if len(slides) == 2 else y.reshape(y.resized(2))


def convolve_transposed(
    x: Term, kernel: Term, bias: Term | None, slides: Sequence[Slide], groups: int
) -> Term:
    """A slide's padding is what the result loses at each end."""
    kernel = kernel.reshape(kernel.resized(0, groups, -1)).swap(1, 2)
    kernel = kernel.reshape((-1, *kernel.shape[2:]))
    plain: list[Slide] = []
    for axis, s in enumerate(slides, 2):
        kernel = kernel.slice(axis, None, None, -1)
        widths = [(0, s.stride - 1), *[(0, 0)] * (x.ndim - 1 - axis)]
        x = pad(unsqueeze(x, [axis + 1]), widths).reshape(x.resized(axis, -1))
        plain.append(
            Slide(s.size, 1, s.extent - 1 - s.before, s.extent - s.stride - s.after, s.dilation)
        )
    return convolve(x, kernel, bias, plain, groups)


def pool(
    kind: str, x: Term, slides: Sequence[Slide], ceil: bool, count_padding: bool = False
) -> Term:
    """`kind` is max, avg or sum, over the last axes."""
    x = pad(x, [(min(0, s.before), 0) for s in slides])
    slides = [replace(s, before=max(0, s.before)) for s in slides]
    lengths = x.shape[x.ndim - len(slides) :]
    taps = [s.taps(n, ceil) for s, n in zip(slides, lengths, strict=True)]
    counts = [
        ((t >= 0) & (t < n) if not count_padding else t < n + s.after).sum(1)
        for s, t, n in zip(slides, taps, lengths, strict=True)
    ]
    if kind != "sum" and not all(count.all() for count in counts):
        raise ValueError("a window holds nothing but padding")
    divisor: Tensor = fold(np.multiply.outer, counts).astype(np.float32)
    if len(slides) > 2 or any(s.dilation > 1 for s in slides):
        for axis, t in enumerate(taps, x.ndim - len(slides)):
            x = _pool_axis(kind, x, t, axis)
        return x / divisor if kind == "avg" else x
    rows, columns = [Slide(1), *slides][-2:]
    after = [0, *(max(0, int(t.max()) + 1 - n) for t, n in zip(taps, lengths, strict=True))][-2:]
    sides = rows.before, columns.before, max(rows.after, after[0]), max(columns.after, after[1])
    if ceil or (kind == "max" and (sides[2] >= rows.size or sides[3] >= columns.size)):
        sides = (*sides[:2], *after)
    window = Window((rows.size, columns.size), (rows.stride, columns.stride), sides)
    y = x.trace.pool2d(kind, (x if len(slides) == 2 else unsqueeze(x, [-2])).ssa, window)
    y = x.like(y).reshape((*x.shape[: -len(slides)], *divisor.shape))
    whole = math.prod(window.size)
    return y * (whole / divisor) if kind == "avg" and (divisor != whole).any() else y


def adaptive_pool(kind: str, x: Term, sizes: Sequence[int]) -> Term:
    axes = range(x.ndim - len(sizes), x.ndim)
    if set(sizes) == {1}:
        return reduce("mean" if kind == "avg" else kind, x, axes, keep=True)
    steps = [divmod(x.shape[axis], size) for axis, size in zip(axes, sizes, strict=True)]
    if not any(rest for _, rest in steps):
        slides = [Slide(step, step) for step, _ in steps]
        return x if x.shape[axes[0] :] == tuple(sizes) else pool(kind, x, slides, False)
    for axis, size in zip(axes, sizes, strict=True):
        edges = np.arange(size + 1)[:, None] * x.shape[axis]
        starts, stops = edges[:-1] // size, -(-edges[1:] // size)
        taps: Tensor = starts + np.arange(int((stops - starts).max()))
        x = _pool_axis(kind, x, np.where(taps < stops, taps, -1), axis)
        if kind == "avg":
            x = x / (stops - starts).astype(np.float32).reshape(-1, *[1] * (x.ndim - 1 - axis))
    return x


def mix(x: Term, matrix: Tensor, axis: int) -> Term:
    """Multiply one axis by an [outputs, inputs] matrix."""
    weight = x.lift(matrix.astype(np.float32))
    if x.axis(axis) == x.ndim - 1:
        return linear(x, weight)
    flat = x.reshape((*x.shape[: x.axis(axis) + 1], -1))
    return matmul(weight, flat).reshape(x.resized(axis, len(matrix)))


def _pool_axis(kind: str, x: Term, taps: Tensor, axis: int) -> Term:
    inside = (taps >= 0) & (taps < x.shape[axis])
    if kind != "max":
        return mix(x, (taps[..., None] == np.arange(x.shape[axis])).sum(1), axis)
    repeated = np.where(inside, taps, -1).max(1, keepdims=True)
    return reduce("max", take(x, np.where(inside, taps, repeated), axis), axis + 1)
