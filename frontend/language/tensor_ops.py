"""Constants, arithmetic, reductions, products and norms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...dialects.tensors import ELEMENTWISE, Value
from ...support.diagnostics import NmcError
from ..beside import pick
from .builder import FUNCTIONS, ModelBuilder, function
from .learning import plastic_linear
from .values import Ints, Plasticity, System, is_constant, tensor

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


@function("gelu_tanh")
def gelu_tanh(b: ModelBuilder, x: Value) -> Value:
    return b.gelu_tanh(x)


@function("softmax")
def softmax(b: ModelBuilder, x: Value, axis: int = -1) -> Value:
    return b.softmax(x, axis)


@function("log_softmax")
def log_softmax(b: ModelBuilder, x: Value, axis: int = -1) -> Value:
    return b.log_softmax(x, axis)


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
) -> Value:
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
