"""The functions that move elements about, and those that slide a window over them."""

from __future__ import annotations

import math

import numpy as np

from ...dialects.arrays import Shape
from ...dialects.tensors import Value
from ...dialects.window import Window
from ...support.diagnostics import NmcError
from .builder import ModelBuilder, function
from .values import Ints, Padding, Several, System, Values


@function("reshape")
def reshape(b: ModelBuilder, x: System, shape: Ints) -> Value:
    return x.reshape(shape) if isinstance(x, np.ndarray) else b.reshape(x, shape)


@function("flatten")
def flatten(b: ModelBuilder, x: Value, start: int | None = None) -> Value:
    """Keeps the batch, which one step of a model over time does not have."""
    shape = b.shape(x)
    start = int(b.dt is None and len(shape) > 1) if start is None else start
    return reshape(b, x, (*shape[:start], math.prod(shape[start:])))


@function("broadcast")
def broadcast(b: ModelBuilder, x: Value, shape: Ints) -> Value:
    return b.broadcast(x, shape)


@function("transpose")
def transpose(b: ModelBuilder, x: System, order: Ints | None = None) -> Value:
    order = tuple(range(len(b.shape(x))))[::-1] if order is None else order
    return x.transpose(order) if isinstance(x, np.ndarray) else b.transpose(x, order)


@function("slice")
def sliced(
    b: ModelBuilder,
    x: Value,
    start: int | None = None,
    stop: int | None = None,
    step: int = 1,
    axis: int = -1,
) -> Value:
    return b.slice(x, axis, start, stop, step)


@function("split")
def split(b: ModelBuilder, x: Value, sizes: Ints, axis: int = -1) -> Several:
    """`sizes` lists the parts, or is their number."""
    if not -len(shape := b.shape(x)) <= axis < len(shape):
        raise NmcError(f"expected an axis of shape {list(shape)}, found {axis}")
    whole, given = shape[axis], list(sizes)
    if len(sizes) == 1 and 0 < sizes[0] <= whole:
        sizes = (whole // sizes[0],) * sizes[0]
    if sum(sizes) != whole or min(sizes) < 1:
        raise NmcError(f"an axis of {whole} does not split into {given}")
    ends: list[int] = np.cumsum(sizes).tolist()
    x = b.value(x)
    return Several(
        tuple(b.slice(x, axis, end - n, end) for n, end in zip(sizes, ends, strict=True))
    )


@function("concat")
def concat(b: ModelBuilder, parts: Values, axis: int = -1) -> Value:
    if not parts:
        raise NmcError("expected at least one tensor")
    return b.concat(parts, axis)


@function("pad")
def pad(b: ModelBuilder, x: Value, before: Ints, after: Ints, value: float = 0.0) -> Value:
    if len(before) != len(after) or min((0, *before, *after)) < 0:
        raise NmcError("expected as many sizes before as after, and none below 0")
    return b.pad(x, list(zip(before, after, strict=True)), value)


@function("gather")
def gather(b: ModelBuilder, x: Value, indices: Value, axis: int = 0) -> Value:
    return b.gather(x, indices, axis)


def _register_pooling(kind: str) -> None:
    @function(f"{kind}_pool2d")
    def _(
        b: ModelBuilder, x: Value, size: Ints, stride: Ints | None = None, padding: Padding = (0,)
    ) -> Value:
        return b.pool2d(kind, x, _window(b.shape(x), 2, size, stride or size, padding, (1,)))

    @function(f"{kind}_pool1d")
    def _(
        b: ModelBuilder, x: Value, size: Ints, stride: Ints | None = None, padding: Padding = (0,)
    ) -> Value:
        window = _window(shape := b.shape(x), 1, size, stride or size, padding, (1,))
        return b.reshape(
            b.pool2d(kind, b.reshape(x, (-1, 1, shape[-1])), window), (*shape[:-1], -1)
        )


def _window(
    shape: Shape, axes: int, size: Ints, stride: Ints, padding: Padding, dilation: Ints
) -> Window:
    """A window over the last one or two axes, as one over rows and columns."""

    def each(name: str, values: Ints, row: int) -> Ints:
        if len(values) not in (1, axes):
            raise NmcError(f"expected one {name} or one for each axis, found {list(values)}")
        return (row, values[0]) if axes == 1 else (values[0], values[-1])

    if len(shape) < axes:
        raise NmcError(f"expected at least {axes} axes, found shape {list(shape)}")
    bare = Window(
        each("size", size, 1), each("stride", stride, 1), dilation=each("dilation", dilation, 1)
    )
    if padding == "same":
        sides = bare.same_padding((1, shape[-1]) if axes == 1 else shape[-2:])
    elif padding == "valid":
        sides = bare.padding
    elif isinstance(padding, str):
        raise NmcError(f"expected padding as numbers, 'same' or 'valid', found '{padding}'")
    elif len(padding) == 2 * axes:
        sides = (0, padding[0], 0, padding[1]) if axes == 1 else padding
    else:
        sides = each("padding", padding, 0) * 2
    return Window(bare.size, bare.stride, sides, bare.dilation)


def _register_convolution(axes: int) -> None:
    @function(f"conv{axes}d")
    def _(
        b: ModelBuilder,
        x: Value,
        weight: Value,
        bias: Value | None = None,
        stride: Ints = (1,),
        padding: Padding = (0,),
        dilation: Ints = (1,),
        groups: int = 1,
    ) -> Value:
        if len(kernel := b.shape(weight)) != 2 + axes:
            raise NmcError(f"expected a weight of {2 + axes} axes, found shape {list(kernel)}")
        window = _window(b.shape(x), axes, kernel[2:], stride, padding, dilation)
        if axes == 1:
            x, weight = (reshape(b, v, (*b.shape(v)[:-1], 1, -1)) for v in (x, weight))
        y = b.conv2d(
            x,
            weight,
            stride=window.stride,
            padding=window.padding,
            dilation=window.dilation,
            groups=groups,
        )
        y = y if bias is None else b.add(y, reshape(b, bias, (-1, 1, 1)))
        return b.reshape(y, (*b.shape(y)[:-2], -1)) if axes == 1 else y


_register_convolution(1)
_register_convolution(2)
for _name in ("sum", "avg", "max"):
    _register_pooling(_name)
