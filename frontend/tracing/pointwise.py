"""Activations and arithmetic that take several `nn` ops."""

import math

import numpy as np
from xdsl.ir import OpResult

from .terms import Operand, Term, common_type
from .trace import LARGEST


def clip(x: Term, low: "Operand | None", high: "Operand | None") -> Term:
    if low is not None and not _is(x.lift(low), -math.inf):
        rectifies = _is(x.lift(low), 0) and x.dtype.kind == "f" and x.known is None
        x = x.apply("relu") if rectifies else x.apply("maximum", low)
    return x if high is None or _is(x.lift(high), math.inf) else x.apply("minimum", high)


def scaled(x: Term, factor: Operand) -> Term:
    return x if _is(x.lift(factor), 1) else x * factor


def power(x: Term, exponent: Operand) -> Term:
    exponent = x.lift(exponent)
    if x.known is None and x.dtype.kind == "f":
        if _is(exponent, 2) or _is(exponent, 3):
            return x * x if _is(exponent, 2) else x * x * x
        if _is(exponent, 0.5):
            return x.apply("sqrt")
    y = x.apply("pow", exponent)
    return y if y.dtype.kind in "fc" else y.apply("round")


def reciprocal(x: Term) -> Term:
    return x.lift(1.0) / x


def sign(x: Term) -> Term:
    if x.known is not None:
        return x.like(np.sign(x.known))
    return x.like((x > 0).where(1.0, (x < 0).where(-1.0, x)).ssa)


def quotient(x: Term, y: Operand, floor: bool) -> Term:
    """Rounded down, or toward zero. `x / y` may round up to a whole number that it is short of."""
    dtype = common_type([x, y := x.lift(y)])
    if dtype.kind == "f" and not floor:
        return (x / y).trunc()
    if x.known is not None and y.known is not None:
        x = x if floor else x - remainder(x, y, floor)
        return x.like(x.array.astype(dtype) // y.array.astype(dtype))
    rest = x.apply("fmod", y)
    near = (x.astype(np.float32) - rest) / y
    near = _opposite(rest, y).where(near - 1.0, near) if floor else near
    whole = near.apply("floor")
    whole = (near - whole > 0.5).where(whole + 1.0, whole)
    if dtype.kind == "f" and (y.known is None or not y.known.all()):
        whole = y.equals(0).where(x / y, whole)
    return Term(x.trace, whole.ssa, dtype)


def remainder(x: Term, y: Operand, floor: bool) -> Term:
    """With the sign of `y` if `floor`, and else of `x`."""
    rest = x.apply("fmod", _checked_divisor(x, y := x.lift(y)))
    if not floor or rest.dtype.kind == "u":
        return rest
    if rest.known is not None:
        return rest.like(np.mod(rest.known, y.array.astype(rest.dtype)))
    total = Term(x.trace, (rest.astype(np.float32) + y).ssa, rest.dtype)
    return _opposite(rest, y).where(total, rest)


def _checked_divisor(x: Term, y: Term) -> Term:
    """Zero, which gives NaN, where an integer has grown past the last digits that f32 holds."""
    grown = any(isinstance(value, OpResult) for value in x.trace.integers)
    if x.known is not None or x.dtype.kind == "f" or not grown:
        return y
    return (x.apply("abs") < 2**24).where(y, np.zeros((), y.dtype))


def _opposite(x: Term, y: Term) -> Term:
    return x.astype(np.float32) * sign(y) < 0


def round_to(x: Term, decimals: int = 0) -> Term:
    scale = 10.0 ** abs(decimals)
    if decimals < 0:
        return (x / scale).apply("round") * scale
    return (x * scale).apply("round") / scale if decimals else x.apply("round")


def is_infinite(x: Term, negative: bool = True, positive: bool = True) -> Term:
    return ((x > LARGEST) & positive) | ((x < -LARGEST) & negative)


def expm1(x: Term) -> Term:
    # Through tanh near zero, where exp(x) - 1 cancels.
    half = (x * 0.5).apply("tanh")
    return (x.apply("abs") < 0.5).where(half * 2.0 / (-half + 1.0), x.apply("exp") - 1.0)


def log1p(x: Term) -> Term:
    series = x * (x * (x * (x * -0.25 + 1 / 3) - 0.5) + 1.0)
    return (x.apply("abs") < 0.03).where(series, (x + 1.0).apply("log"))


def leaky_relu(x: Term, slope: Operand) -> Term:
    return (x < 0).where(x * slope, x)


def elu(x: Term, alpha: float = 1.0, scale: float = 1.0, input_scale: float = 1.0) -> Term:
    return scaled((x > 0).where(x, scaled(expm1(scaled(x, input_scale)), alpha)), scale)


def selu(x: Term, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805) -> Term:
    return elu(x, alpha, gamma)


def hard_sigmoid(x: Term, alpha: float = 1 / 6, beta: float = 0.5) -> Term:
    return clip(x * alpha + beta, 0.0, 1.0)


def gelu(x: Term, approximate: str = "none") -> Term:
    return x.like(x.trace.gelu_tanh(x.ssa)) if approximate == "tanh" else x.apply("gelu")


def mish(x: Term) -> Term:
    return x * x.apply("softplus").apply("tanh")


def shrink(x: Term, bias: float, threshold: float) -> Term:
    return (x > threshold).where(x - bias, (x < -threshold).where(x + bias, 0.0))


def _is(x: Term, value: float) -> bool:
    return x.known is not None and not x.ndim and bool(x.known == value)
