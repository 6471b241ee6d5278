"""ATen's elementwise ops and reductions. Parameters have ATen's names, order and defaults."""

# The lambdas of the tables differ in their parameters, and a lambda cannot annotate them.
# pyright: reportUnknownLambdaType=false, reportUnknownArgumentType=false
# pyright: reportUnknownMemberType=false

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..tracing import functions
from ..tracing.functions import Axes, clip, reduce, scaled
from ..tracing.terms import Operand, Term

Converter: TypeAlias = Callable[..., Any]
_DIRECT = "abs cos erf exp floor log maximum minimum mul relu sigmoid silu sin sqrt tanh"
_OPERATORS = "add sub mul truediv floordiv mod neg pow eq ne lt le gt ge and_ or_ getitem"

ON_SIZES: dict[str, Converter] = {
    **{f"operator.{name}": getattr(operator, name) for name in _OPERATORS.split()},
    **{f"math.{name}": getattr(math, name) for name in ("ceil", "floor", "trunc")},
    "operator.pow": lambda x, y: x**y if abs(y) < 64 and abs(x) < 2**64 else math.pow(x, y),
    "torch.sym_float": float,
    "torch.sym_int": int,
    "torch.sym_max": max,
    "torch.sym_min": min,
    "torch._sym_sqrt": math.sqrt,
    "sym_numel": lambda x: x.size,
    "sym_size": lambda x, dim: x.shape[dim],
}


def also_on_scalars(convert: Converter) -> Converter:
    """Extend a converter to tensors with no axes, which PyTorch lets an op take along axis 0."""

    def lifted(x: Term, *args: Any, **kwargs: Any) -> Any:
        if x.ndim or (len(args) == 1 and isinstance(args[0], Term)):
            return convert(x, *args, **kwargs)
        y = convert(x.reshape([1]), *args, **kwargs)
        return y.reshape(()) if isinstance(y, Term) else [part.reshape(()) for part in y]

    return lifted


def _direct(name: str, x: Term, *others: Operand) -> Term:
    return x.apply(name, *others)


def _sum_of(name: str, x: Term, other: Operand, alpha: float = 1) -> Term:
    return x.apply(name, scaled(x.lift(other), alpha))


def _div(x: Term, other: Operand, rounding_mode: str | None = None) -> Term:
    return functions.quotient(x, other, rounding_mode == "floor") if rounding_mode else x / other


def _logical(combine: Converter, *terms: Term) -> Term:
    return combine(*(term.astype(bool) for term in terms))


def _differ(x: Term, other: Operand) -> Term:
    return ~x.equals(other)


def _softplus(x: Term, beta: float = 1, threshold: float = 20) -> Term:
    y = scaled(scaled(x, beta).apply("softplus"), 1 / beta)
    # From 17 on, the two sides are the same in f32.
    return y if threshold >= 17 else (x * beta > threshold).where(x, y)


def _lerp(x: Term, end: Term, weight: Operand) -> Term:
    """Interpolate from the nearer end, so that a weight of 1 gives that end exactly."""
    weight, span = x.lift(weight), end - x
    return (weight.apply("abs") < 0.5).where(x + span * weight, end + span * (weight - 1.0))


def _prelu(x: Term, weight: Term) -> Term:
    return functions.leaky_relu(x, weight.reshape((-1, *[1] * (x.ndim - 2))))


def _glu(x: Term, dim: int = -1) -> Term:
    half = x.shape[dim] // 2
    return x.slice(dim, 0, half) * x.slice(dim, half, None).apply("sigmoid")


def _reduce(kind: str, x: Term, dim: Axes = None, keepdim: bool = False, dtype: Any = None) -> Term:
    return reduce(kind, x if dtype is None else x.astype(dtype), dim, keepdim)


def _truth(kind: str, x: Term, dim: Axes = None, keepdim: bool = False) -> Term:
    return x.astype(bool) if dim == [] else reduce(kind, x.astype(bool), dim, keepdim)


def _extreme(kind: str, x: Term, dim: Term | int | None = None, keepdim: bool = False) -> Any:
    if isinstance(dim, Term):
        return x.apply(f"{kind}imum", dim)
    value = reduce(kind, x, dim, keepdim)
    return value if dim is None else (value, functions.position_of(kind, x, dim, keepdim))


def _position(kind: str, x: Term, dim: int | None = None, keepdim: bool = False) -> Term:
    if dim is None:
        return functions.position_of(kind, x.reshape([-1]), 0, False).reshape(
            [1] * x.ndim * keepdim
        )
    return functions.position_of(kind, x, dim, keepdim)


def _variance(
    x: Term, dim: Axes = None, unbiased: bool = True, keepdim: bool = False, correction: Any = None
) -> Term:
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    return functions.variance(x, dim, unbiased if correction is None else correction, keepdim)


def _deviation(*args: Any, **kwargs: Any) -> Term:
    return _variance(*args, **kwargs).apply("sqrt")


def _norm(
    x: Term, ord: float = 2, dim: Axes = None, keepdim: bool = False, dtype: Any = None
) -> Term:
    return functions.vector_norm(x, ord, dim, keepdim)


def _softmax(log: bool, x: Term, dim: int, dtype: Any = None) -> Term:
    return functions.softmax(x, dim, log)


def _running(op: str, x: Term, dim: int, dtype: Any = None) -> Term:
    wide = x.dtype if x.dtype.kind in "fc" else np.int64
    return functions.running(op, x.astype(wide if dtype is None else dtype), dim)


CONVERTERS: dict[str, Converter] = {
    **{name: partial(_direct, name) for name in _DIRECT.split()},
    **{name: getattr(operator, name) for name in ("ge", "gt", "le", "lt", "neg")},
    **{kind: partial(_reduce, kind) for kind in ("mean", "prod", "sum")},
    **dict.fromkeys(("__and__", "bitwise_and"), Term.__and__),
    **dict.fromkeys(("__or__", "bitwise_or"), Term.__or__),
    **dict.fromkeys(("_log_softmax", "log_softmax"), partial(_softmax, True)),
    **dict.fromkeys(("_softmax", "softmax"), partial(_softmax, False)),
    **dict.fromkeys(("clamp", "clip"), lambda x, min=None, max=None: clip(x, min, max)),
    "add": partial(_sum_of, "add"),
    "addcmul": lambda x, y, z, value=1: x + scaled(y * z, value),
    "all": partial(_truth, "min"),
    "amax": partial(_reduce, "max"),
    "amin": partial(_reduce, "min"),
    "any": partial(_truth, "max"),
    "argmax": partial(_position, "max"),
    "argmin": partial(_position, "min"),
    "atan": functions.arctan,
    "bitwise_not": Term.__invert__,
    "ceil": lambda x: -(-x).apply("floor"),
    "celu": lambda x, alpha=1.0: functions.elu(x, alpha, 1.0, 1 / alpha),
    "clamp_max": lambda x, max: clip(x, None, max),
    "clamp_min": lambda x, min: clip(x, min, None),
    "cumprod": partial(_running, "mul"),
    "cumsum": partial(_running, "add"),
    "div": _div,
    "elu": functions.elu,
    "eq": Term.equals,
    "expm1": functions.expm1,
    "floor_divide": partial(functions.quotient, floor=True),
    "fmod": partial(functions.remainder, floor=False),
    "gelu": functions.gelu,
    "glu": _glu,
    "hardsigmoid": functions.hard_sigmoid,
    "hardswish": lambda x: x * functions.hard_sigmoid(x),
    "hardtanh": lambda x, min_val=-1, max_val=1: clip(x, min_val, max_val),
    "heaviside": lambda x, values: x.equals(0).where(values, (x > 0).astype(x.dtype)),
    "leaky_relu": lambda x, negative_slope=0.01: functions.leaky_relu(x, negative_slope),
    "lerp": _lerp,
    "linalg_vector_norm": _norm,
    "log1p": functions.log1p,
    "log_sigmoid": lambda x: -(-x).apply("softplus"),
    "logical_and": partial(_logical, Term.__and__),
    "logical_not": partial(_logical, Term.__invert__),
    "logical_or": partial(_logical, Term.__or__),
    "logsumexp": lambda x, dim, keepdim=False: functions.log_sum_exp(x, dim, keepdim),
    "masked_fill": lambda x, mask, value: mask.where(x.lift(value).astype(x.dtype), x),
    "max": partial(_extreme, "max"),
    "min": partial(_extreme, "min"),
    "mish": functions.mish,
    "ne": _differ,
    "pow": functions.power,
    "prelu": _prelu,
    "reciprocal": functions.reciprocal,
    "relu6": lambda x: clip(x, 0, 6),
    "remainder": partial(functions.remainder, floor=True),
    "round": functions.round_to,
    "rsqrt": lambda x: functions.reciprocal(x.apply("sqrt")),
    "rsub": lambda x, other, alpha=1: x.lift(other) - scaled(x, alpha),
    "selu": functions.selu,
    "sign": lambda x: (x > 0).where(1.0, (x < 0).where(-1.0, 0.0)),
    "softplus": _softplus,
    "square": lambda x: x * x,
    "std": _deviation,
    "sub": partial(_sum_of, "sub"),
    "trunc": Term.trunc,
    "var": _variance,
    "where": Term.where,
}
_ALONG_AN_AXIS = "_log_softmax _softmax argmax argmin cumprod cumsum log_softmax max min softmax"
CONVERTERS.update({name: also_on_scalars(CONVERTERS[name]) for name in _ALONG_AN_AXIS.split()})
