"""Convolution, pooling and interpolation over [batch, channels, ...], in any dimension."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce as fold

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.window import Window
from .functions import affine, linear, matmul, reduce
from .indexing import pad, take, unsqueeze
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


@dataclass(frozen=True)
class Resizing:
    mode: str
    """nearest, linear or cubic."""
    coordinates: str = "half_pixel"
    rounding: str = "floor"
    """As `nearest_mode`, or `simple` for opsets before it: up when shrinking, and else down."""
    cubic: float = -0.75
    antialias: bool = False
    exclude_outside: bool = False

    def along(self, x: Term, axis: int, size: int, scale: float) -> Term:
        length = x.shape[axis]
        if size == length and (scale == 1 or self.antialias):
            return x
        return self.sample(x, axis, self._sources(length, size, scale), scale)

    def crop(self, x: Term, axis: int, size: int, ends: Sequence[float], fill: float) -> Term:
        """`ends` are the shares of the axis at which the result begins and ends."""
        (first, last), span = np.array(ends, np.float32), x.shape[axis] - 1
        if size == span + 1:
            if (first, last) == (0, 1) or not span:
                return x
            raise ValueError(
                "it crops an axis and keeps its length; ONNX then resamples it, but onnxruntime "
                "does not"
            )
        steps = np.arange(size, dtype=np.float32) * (last - first) * span / max(1, size - 1)
        at = first * span + steps if size > 1 else np.array([(first + last) / 2 * span])
        y = self.sample(x, axis, np.clip(at, 0, span), size / (span + 1))
        inside = ((at >= 0) & (at <= span)).reshape(-1, *[1] * (x.ndim - 1 - x.axis(axis)))
        return x.lift(inside).where(y, fill)

    def sample(self, x: Term, axis: int, at: Tensor, scale: float) -> Term:
        length, size = x.shape[axis], len(at)
        if self.mode == "nearest":
            return take(x, np.clip(self._nearest(at, scale), 0, length - 1).astype(np.int64), axis)
        stretch = min(scale, 1) if self.antialias else 1
        reach = math.ceil(2 / stretch)
        taps = np.floor(at).astype(np.int64)[:, None] + np.arange(-reach, reach + 2)
        weights = self._kernel(np.abs(taps - at[:, None]) * stretch)
        if self.exclude_outside:
            weights *= (taps >= 0) & (taps < length)
        matrix = np.zeros((size, length))
        np.add.at(matrix, (np.arange(size)[:, None], np.clip(taps, 0, length - 1)), weights)
        return mix(x, matrix / matrix.sum(1, keepdims=True), axis)

    def _sources(self, length: int, size: int, scale: float) -> Tensor:
        # Between two neighbours, onnxruntime's rounding to float32 decides.
        out = np.arange(size, dtype=np.float32 if self.mode == "nearest" else np.float64)
        centred = (out + 0.5) / scale - 0.5
        match self.coordinates:
            case "half_pixel":
                return centred
            case "half_pixel_symmetric":
                offset = length / 2 * (1 - size / (out.dtype.type(scale) * length))
                return (offset + (out.astype(np.float64) + 0.5) / scale - 0.5).astype(out.dtype)
            case "pytorch_half_pixel":
                return centred * (size > 1)
            case "align_corners":
                return out * (length - 1) / max(1, size - 1)
            case "asymmetric":
                return out / scale
            case "tf_half_pixel_for_nn":
                return (out + 0.5) / scale
            case other:
                raise ValueError(f"the coordinate transformation '{other}' is not imported")

    def _nearest(self, at: Tensor, scale: float) -> Tensor:
        at, half = at.astype(np.float64), 0.5 + 1e-6  # onnxruntime counts that as a tie
        return {
            "simple": np.ceil(at) if scale < 1 else np.floor(at),
            "floor": np.floor(at),
            "ceil": np.ceil(at),
            "round_prefer_floor": np.ceil(at - half),
            "round_prefer_ceil": np.floor(at + half),
        }[self.rounding]

    def _kernel(self, d: Tensor) -> Tensor:
        a = self.cubic
        near, far = ((a + 2) * d - a - 3) * d * d + 1, ((d - 5) * d + 8) * d * a - 4 * a
        cubic = np.where(d <= 1, near, np.where(d < 2, far, 0))
        return {"linear": np.maximum(0, 1 - d), "cubic": cubic}[self.mode]
