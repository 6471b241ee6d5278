"""ONNX's elementwise ops and reductions."""

import operator
from collections.abc import Callable
from functools import partial
from functools import reduce as fold

import numpy as np

from ..tracing import functions
from ..tracing.functions import reduce
from ..tracing.indexing import pad
from ..tracing.terms import Term
from .reading import Converter, Node, dtype_of

_Reduction = Callable[[Term, functions.Axes, bool], Term]
_DIRECT = (
    "Abs Add Cos Equal Erf Exp Floor Greater Log Mul Relu Round Sigmoid Sin Softplus Sqrt Sub Tanh"
)
_REDUCTIONS: dict[str, _Reduction] = {
    **{kind.title(): partial(reduce, kind) for kind in ("sum", "mean", "prod", "max", "min")},
    "L1": lambda x, axes, keep: functions.vector_norm(x, 1, axes, keep),
    "L2": lambda x, axes, keep: functions.vector_norm(x, 2, axes, keep),
    "LogSum": lambda x, axes, keep: reduce("sum", x, axes, keep).apply("log"),
    "LogSumExp": functions.log_sum_exp,
    "SumSquare": lambda x, axes, keep: reduce("sum", x * x, axes, keep),
}


def _direct(name: str, n: Node) -> Term:
    return n[0].apply(name, *n.inputs[1:])


def _folded(name: str, n: Node) -> Term:
    return fold(lambda x, y: x.apply(name, y), n.inputs[1:], n[0])


def _plain(function: Callable[..., Term]) -> Converter:
    return lambda n: function(*n.inputs)


def _reduce(function: _Reduction, n: Node) -> Term:
    x, axes = n[0], n.setting(1, "axes")
    if not axes and n.get("noop_with_empty_axes"):
        return function(x.reshape((*x.shape, 1)), -1, False)
    return function(x, axes, bool(n.get("keepdims", 1))).astype(x.dtype)


def _position(kind: str, n: Node) -> Term:
    keep, last = bool(n.get("keepdims", 1)), bool(n.get("select_last_index"))
    return functions.position_of(kind, n[0], n.get("axis", 0), keep, last)


def _softmax(log: bool, n: Node) -> Term:
    if n.opset >= 13:
        return functions.softmax(n[0], n.get("axis", -1), log)
    rows = n[0].reshape((*n[0].shape[: n[0].axis(n.get("axis", 1))], -1))
    return functions.softmax(rows, -1, log).reshape(n[0].shape)


def _running(op: str, n: Node) -> Term:
    axis, step = n[0].axis(n.number(1)), -1 if n.get("reverse") else 1
    x = n[0].slice(axis, None, None, step)
    if n.get("exclusive"):
        x = pad(x, [(1, -1), *[(0, 0)] * (x.ndim - 1 - axis)], fill=int(op == "mul"))
    return functions.running(op, x, axis).astype(x.dtype).slice(axis, None, None, step)


def _clip(n: Node) -> Term:
    return functions.clip(n[0], n.optional(1) or n.get("min"), n.optional(2) or n.get("max"))


def _divide(n: Node) -> Term:
    return n[0] / n[1] if n[0].dtype.kind == "f" else functions.quotient(n[0], n[1], floor=False)


def _is_infinite(n: Node) -> Term:
    sides = bool(n.get("detect_negative", 1)), bool(n.get("detect_positive", 1))
    return functions.is_infinite(n[0], *sides)


CONVERTERS: dict[str, Converter] = {
    **{name: partial(_direct, name.lower()) for name in _DIRECT.split()},
    **{f"Reduce{name}": partial(_reduce, function) for name, function in _REDUCTIONS.items()},
    "And": _plain(Term.__and__),
    "ArgMax": partial(_position, "max"),
    "ArgMin": partial(_position, "min"),
    "Atan": _plain(functions.arctan),
    "Cast": lambda n: n[0].astype(dtype_of(n.attributes["to"])),
    "CastLike": lambda n: n[0].astype(n[1].dtype),
    "Ceil": lambda n: -(-n[0]).apply("floor"),
    "Celu": lambda n: functions.elu(n[0], n.get("alpha", 1.0), 1.0, 1 / n.get("alpha", 1.0)),
    "Clip": _clip,
    "Cosh": lambda n: (n[0].apply("exp") + (-n[0]).apply("exp")) * 0.5,
    "CumProd": partial(_running, "mul"),
    "CumSum": partial(_running, "add"),
    "Div": _divide,
    "Elu": lambda n: functions.elu(n[0], n.get("alpha", 1.0)),
    "Gelu": lambda n: functions.gelu(n[0], n.get("approximate", "none")),
    "GreaterOrEqual": _plain(operator.ge),
    "HardSigmoid": lambda n: functions.hard_sigmoid(n[0], n.get("alpha", 0.2), n.get("beta", 0.5)),
    "HardSwish": lambda n: n[0] * functions.hard_sigmoid(n[0]),
    "IsInf": _is_infinite,
    "IsNaN": lambda n: ~n[0].equals(n[0]),
    "LeakyRelu": lambda n: functions.leaky_relu(n[0], n.get("alpha", 0.01)),
    "Less": _plain(operator.lt),
    "LessOrEqual": _plain(operator.le),
    "LogSoftmax": partial(_softmax, True),
    "Max": partial(_folded, "maximum"),
    "Mean": lambda n: _folded("add", n) / float(len(n.inputs)),
    "Min": partial(_folded, "minimum"),
    "Mish": _plain(functions.mish),
    "Mod": lambda n: functions.remainder(n[0], n[1], floor=not n.get("fmod")),
    "Neg": lambda n: n[0] * np.array(-1, n[0].dtype),
    "Not": _plain(Term.__invert__),
    "Or": _plain(Term.__or__),
    "PRelu": _plain(functions.leaky_relu),
    "Pow": lambda n: functions.power(n[0], n[1]).astype(n[0].dtype),
    "Reciprocal": _plain(functions.reciprocal),
    "Selu": lambda n: functions.selu(n[0], **n.attributes),
    "Shrink": lambda n: functions.shrink(n[0], n.get("bias", 0.0), n.get("lambd", 0.5)),
    "Sign": lambda n: functions.sign(n[0]).astype(n[0].dtype),
    "Sinh": lambda n: (functions.expm1(n[0]) - functions.expm1(-n[0])) * 0.5,
    "Softmax": partial(_softmax, False),
    "Softsign": lambda n: n[0] / (n[0].apply("abs") + 1.0),
    "Sum": partial(_folded, "add"),
    "Swish": lambda n: n[0] * functions.scaled(n[0], n.get("alpha", 1.0)).apply("sigmoid"),
    "Tan": lambda n: n[0].apply("sin") / n[0].apply("cos"),
    "ThresholdedRelu": lambda n: (n[0] > n.get("alpha", 1.0)).where(n[0], 0.0),
    "Where": _plain(Term.where),
    "Xor": lambda n: ~n[0].equals(n[1]),
}
