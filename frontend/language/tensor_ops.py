"""The language's functions without state: arithmetic, products, norms, layout and windows."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...dialects.arrays import Shape
from ...dialects.tensors import ELEMENTWISE, Value
from ...dialects.window import Window
from ...support.diagnostics import NmcError
from ..weights import pick
from .builder import FUNCTIONS, ModelBuilder, function
from .state_ops import delayed_linear, plastic_linear
from .values import (
    Constant,
    Ints,
    Padding,
    Plasticity,
    Several,
    System,
    Values,
    is_constant,
    tensor,
)

# Constants stay arrays through these, so that they can be sizes, weights and neurons' parameters.
_FOLDED: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
}
_BINARY = ("add", "sub", "mul", "div", "pow", "maximum", "minimum", "greater", "equal")


def _elementwise(b: ModelBuilder, name: str, *operands: Any) -> Value:
    if name in _FOLDED and all(map(is_constant, operands)):
        with np.errstate(all="ignore"):
            result = _FOLDED[name](
                *(np.asarray(x, np.result_type(x, np.float64)) for x in operands)
            )
        if not np.isfinite(result).all():
            raise NmcError("expected finite numbers, but this gives NaN or infinity")
        return result
    values = [tensor(x) for x in operands]
    # Synapses add and scale, so over time the other two are written that way.
    if b.dt is not None and name == "sub":
        return b.add(values[0], _elementwise(b, "mul", values[1], -1.0))
    if b.dt is not None and name == "div" and is_constant(values[1]):
        return b.mul(values[0], _elementwise(b, "div", 1.0, values[1]))
    return b.apply(name, *values)


def _register_elementwise(name: str) -> None:
    def unary(b: ModelBuilder, x: System) -> Value:
        return _elementwise(b, name, x)

    def binary(b: ModelBuilder, x: System, y: System) -> Value:
        return _elementwise(b, name, x, y)

    def ternary(b: ModelBuilder, condition: Value, x: Value, y: Value) -> Value:
        return b.apply(name, condition, x, y)

    FUNCTIONS[name] = ternary if name == "select" else binary if name in _BINARY else unary


def _register_reduction(kind: str) -> None:
    @function(f"reduce_{kind}")
    def _(b: ModelBuilder, x: Value, axis: Ints = (-1,), keepdims: bool = False) -> Value:
        return b.reduce(kind, x, axis, keepdims)


# Only the quantiser writes to_int8.
for _name in sorted(ELEMENTWISE.keys() - {"to_int8"}):
    _register_elementwise(_name)
for _name in ("sum", "mean", "max", "min"):
    _register_reduction(_name)
for _name in ("gather", "gelu_tanh", "softmax", "log_softmax"):
    FUNCTIONS[_name] = getattr(ModelBuilder, _name)


@function("load")
def load(b: ModelBuilder, file: str, name: str | None = None) -> Any:
    arrays = b.folder.arrays(file)
    return arrays if name is None and "" not in arrays else pick(arrays, name)


@function("zeros")
def zeros(b: ModelBuilder, shape: Ints) -> Value:
    return np.broadcast_to(np.float32(0), shape)


@function("ones")
def ones(b: ModelBuilder, shape: Ints) -> Value:
    return np.broadcast_to(np.float32(1), shape)


@function("neg")
def neg(b: ModelBuilder, x: System) -> Value:
    return _elementwise(b, "mul", x, -1.0)


@function("clip")
def clip(b: ModelBuilder, x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    return b.clip(x, low, high)


@function("matmul")
def matmul(b: ModelBuilder, x: Value, y: Value) -> Value:
    if b.dt is not None and is_constant(x) != is_constant(y):
        if isinstance(y, np.ndarray) and y.ndim == 2:
            return b.linear(x, y.T)
        if is_constant(x) and (len(b.shape(x)), len(b.shape(y))) == (2, 1):
            return b.linear(y, x)
    return b.matmul(x, y)


@function("linear")
def linear(
    b: ModelBuilder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    plasticity: Plasticity | None = None,
    delay: Constant | None = None,
) -> Value:
    if delay is not None and plasticity is not None:
        raise NmcError("weights that learn share one delay", hint="write linear(delay(x, n), …)")
    if delay is not None:
        return delayed_linear(b, x, weight, bias, delay)
    if plasticity is not None:
        return plastic_linear(b, x, weight, bias, plasticity)
    return b.linear(x, weight, bias)


@function("layer_norm")
def layer_norm(
    b: ModelBuilder,
    x: Value,
    weight: Value | None = None,
    bias: Value | None = None,
    eps: float = 1e-5,
    axis: Ints = (-1,),
) -> Value:
    return b.layer_norm(x, weight, bias, eps, axis)


@function("rms_norm")
def rms_norm(
    b: ModelBuilder, x: Value, weight: Value | None = None, eps: float = 1e-5, axis: Ints = (-1,)
) -> Value:
    return b.rms_norm(x, weight, eps, axis)


@function("batch_norm")
def batch_norm(
    b: ModelBuilder,
    x: Value,
    weight: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    eps: float = 1e-5,
    axis: int | None = None,
) -> Value:
    channels = int(b.dt is None) if axis is None else axis
    return b.batch_norm(x, weight, bias, mean, variance, eps, channels)


@function("reshape")
def reshape(b: ModelBuilder, x: System, shape: Ints) -> Value:
    return x.reshape(shape) if isinstance(x, np.ndarray) else b.reshape(x, shape)


@function("flatten")
def flatten(b: ModelBuilder, x: Value, start: int | None = None) -> Value:
    """Merge the axes from `start` on. By default it keeps the batch axis of a tensor model."""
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
for _kind in ("sum", "avg", "max"):
    _register_pooling(_kind)
