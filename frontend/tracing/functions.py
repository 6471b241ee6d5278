"""Activations, reductions, norms and products that take several `nn` ops."""

import math
import string
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from xdsl.ir import OpResult

from .indexing import concat, take, unsqueeze
from .terms import LARGEST, Operand, Term, common_type

Axes = Sequence[int] | int | None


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
    """`x / y` rounded down or toward zero, exact even where the float quotient rounds up."""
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
    """The remainder, with the sign of `y` if `floor`, and else of `x`."""
    rest = x.apply("fmod", _checked_divisor(x, y := x.lift(y)))
    if not floor or rest.dtype.kind == "u":
        return rest
    if rest.known is not None:
        return rest.like(np.mod(rest.known, y.array.astype(rest.dtype)))
    total = Term(x.trace, (rest.astype(np.float32) + y).ssa, rest.dtype)
    return _opposite(rest, y).where(total, rest)


def _checked_divisor(x: Term, y: Term) -> Term:
    """`y`, or zero, which gives NaN, where the integer `x` is too large to be exact in f32."""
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


def arctan(x: Term) -> Term:
    # Halving the angle three times brings it within 0.2, where five terms of the series are enough.
    size = x.apply("abs").apply("minimum", 1e9)
    for _ in range(3):
        size = size / ((size * size + 1.0).apply("sqrt") + 1.0)
    square = size * size
    angle = size * (square * (square * (square * (square / 9.0 - 1 / 7) + 0.2) - 1 / 3) + 1.0) * 8.0
    return (x < 0).where(-angle, angle)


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


def axes_of(x: Term, axes: Axes) -> list[int]:
    """The axes as sorted numbers from 0. None, or no axes, stands for all."""
    axes = [axes] if isinstance(axes, int) else axes
    return sorted({x.axis(axis) for axis in axes}) if axes and x.ndim else list(range(x.ndim))


def reduce(kind: str, x: Term, axes: Axes = None, keep: bool = False) -> Term:
    """`kind` is sum, mean, prod, max or min."""
    chosen = axes_of(x, axes)
    if x.known is not None:
        return x.like(getattr(np, kind)(x.known, tuple(chosen), keepdims=keep))
    if kind == "prod":
        for axis in reversed(chosen):
            x = take(running("mul", x, axis), np.array([-1] if keep else -1), axis)
        return x
    if kind == "mean" and x.trace.length and len(chosen) > 1:
        # One of the axes may be time, whose length is not to be mixed with the others.
        for axis in reversed(chosen):
            x = reduce(kind, x, axis, keep)
        return x
    counts = kind == "sum" and x.dtype.kind != "f"
    dtype = np.int64 if counts else np.float32 if kind == "mean" else x.dtype
    y = Term(x.trace, x.trace.reduce(kind, x.ssa, chosen, keep), dtype)
    return y.unbounded() if counts else y


def running(op: str, x: Term, axis: int) -> Term:
    """The cumulative `add` or `mul`, in a logarithmic number of steps."""
    if x.known is not None:
        return x.like((np.cumsum if op == "add" else np.cumprod)(x.known, axis))
    if x.trace.length:
        # Along time, each step must be one more round of the same op.
        parts = (x.slice(axis, k, k + 1) for k in range(x.shape[axis]))
        return concat(list(accumulate(parts, lambda total, part: total.apply(op, part))), axis)
    for shift in (2**k for k in range((x.shape[axis] - 1).bit_length())):
        later = x.slice(axis, shift, None).apply(op, x.slice(axis, 0, -shift))
        x = concat([x.slice(axis, 0, shift), later], axis)
    return x


def position_of(kind: str, x: Term, axis: int, keep: bool, last: bool = False) -> Term:
    """Where the `max` or `min` is. A NaN counts as both."""
    size = x.shape[axis := x.axis(axis)]
    order = np.arange(size).reshape(-1, *[1] * (x.ndim - 1 - axis))
    found = x.equals(reduce(kind, x, axis, True))
    found = x.equals(x).where(found, True) if x.dtype.kind == "f" else found
    found = found.where(order, 0 if last else size - 1)
    return reduce("max" if last else "min", found, axis, keep)


def log_sum_exp(x: Term, axes: Axes, keep: bool) -> Term:
    top = reduce("max", x, axes, True)
    top = (top - top).equals(0).where(top, 0.0)  # an infinite one would make NaN
    y = reduce("sum", (x - top).apply("exp"), axes, keep).apply("log")
    return y + top.reshape(y.shape)


def vector_norm(x: Term, order: float, axes: Axes, keep: bool) -> Term:
    if math.isinf(order):
        return reduce("max" if order > 0 else "min", x.apply("abs"), axes, keep)
    if order in (0, 1):
        return reduce("sum", x.apply("abs") if order else x.astype(bool), axes, keep)
    terms = power(x if order == 2 else x.apply("abs"), float(order))
    return power(reduce("sum", terms, axes, keep), 1 / order)


def variance(x: Term, axes: Axes, correction: float, keep: bool) -> Term:
    centred = x - reduce("mean", x, axes, True)
    total = reduce("sum", centred * centred, axes, keep)
    return total / float(max(0, x.size // total.size - correction))


def softmax(x: Term, axis: int, log: bool = False) -> Term:
    return Term(x.trace, (x.trace.log_softmax if log else x.trace.softmax)(x.ssa, axis))


def normalise(x: Term, axes: Axes, eps: float, centre: bool = True) -> Term:
    norm = x.trace.layer_norm if centre else x.trace.rms_norm
    return x.like(norm(x.ssa, eps=eps, axes=axes_of(x, axes)))


def affine(x: Term, weight: Term | None, bias: Term | None, trailing: int = 0) -> Term:
    """Scale and shift `x`, by numbers that are the same along its `trailing` last axes."""
    for op, term in (("mul", weight), ("add", bias)):
        x = x if term is None else x.apply(op, term.reshape(term.shape + (1,) * trailing))
    return x


def group_norm(x: Term, groups: int, weight: Term | None, bias: Term | None, eps: float) -> Term:
    y = normalise(x.reshape((x.shape[0], groups, -1)), -1, eps)
    return affine(y.reshape(x.shape), weight, bias, x.ndim - 2)


def batch_norm(
    x: Term, weight: Term | None, bias: Term | None, mean: Term, var: Term, eps: float
) -> Term:
    scale, shift = 1.0 if weight is None else weight.ssa, 0.0 if bias is None else bias.ssa
    return x.like(
        x.trace.batch_norm(x.ssa, scale, shift, mean.ssa, var.ssa, eps, min(1, x.ndim - 1))
    )


def linear(x: Term, weight: Term, bias: Term | None = None) -> Term:
    y = Term(x.trace, x.trace.linear(x.ssa, weight.ssa)) if weight.ndim == 2 else matmul(x, weight)
    return y if bias is None else y + bias


def matmul(x: Term, y: Term) -> Term:
    if x.known is not None and y.known is not None:
        return x.like(x.known @ y.known)
    if y.ndim == 2 and y.known is not None:
        product = linear(x, y.swap()).ssa
    else:
        product = x.trace.matmul(x.ssa, y.ssa)
    return Term(x.trace, product, common_type([x, y])).unbounded()


def einsum(equation: str, operands: Sequence[Term]) -> Term:
    given, arrow, result = equation.replace(" ", "").partition("->")
    spare = "".join(sorted(set(string.ascii_letters) - set(equation)))
    pairs: list[tuple[Term, str]] = []
    for x, labels in zip(operands, given.split(","), strict=True):
        labels = labels.replace("...", spare[: max(0, x.ndim + 3 - len(labels))][::-1])
        pairs.append(_diagonals(x, labels))
    batch = "".join(c for c in spare[::-1] if any(c in labels for _, labels in pairs))
    once = sorted(c for c in given if c.isalpha() and given.count(c) == 1)
    result = result.replace("...", batch) if arrow else batch + "".join(once)
    (x, labels), *rest = pairs
    for index, pair in enumerate(rest, 1):
        x, labels = _contract((x, labels), pair, result + "".join(p[1] for p in rest[index:]))
    x, labels = _summed(x, labels, result)
    return x.transpose([labels.index(c) for c in result])


def attention(q: Term, k: Term, v: Term, mask: Term | None, scale: float | None) -> Term:
    """Scaled dot-product attention. A boolean mask selects keys, and any other is added."""
    scores = scaled(matmul(q, k.swap()), q.shape[-1] ** -0.5 if scale is None else scale)
    if mask is None:
        return matmul(softmax(scores, -1), v)
    seen = mask if mask.dtype.kind == "b" else mask > -math.inf
    scores = mask.where(scores, -math.inf) if mask is seen else scores + mask
    y, any_seen = matmul(softmax(scores, -1), v), reduce("max", seen, -1, True)
    return y if any_seen.known is not None and any_seen.known.all() else any_seen.where(y, 0.0)


def _diagonals(x: Term, labels: str) -> tuple[Term, str]:
    if len(labels) != x.ndim:
        raise ValueError(f"'{labels}' does not fit shape {list(x.shape)}")
    for twice in (c for c in labels if labels.count(c) > 1):
        pair = [axis for axis, c in enumerate(labels) if c == twice][:2]
        others = [axis for axis in range(x.ndim) if axis not in pair]
        x = x.transpose(others + pair)
        x = x.reshape((*x.shape[:-2], -1)).slice(-1, 0, None, x.shape[-1] + 1)
        return _diagonals(x, "".join(labels[axis] for axis in others) + twice)
    return x, labels


def _summed(x: Term, labels: str, needed: str) -> tuple[Term, str]:
    gone = [axis for axis, c in enumerate(labels) if c not in needed]
    return reduce("sum", x, gone) if gone else x, "".join(c for c in labels if c in needed)


def _contract(left: tuple[Term, str], right: tuple[Term, str], needed: str) -> tuple[Term, str]:
    (x, a), (y, b) = _summed(*left, needed + right[1]), _summed(*right, needed + left[1])
    inner = [
        c for c in a if c in b and c not in needed and x.shape[a.index(c)] == y.shape[b.index(c)]
    ]
    if not inner:
        labels = a + "".join(c for c in b if c not in a)
        x, y = (
            unsqueeze(
                t.transpose([own.index(c) for c in labels if c in own]),
                [axis for axis, c in enumerate(labels) if c not in own],
            )
            for t, own in ((x, a), (y, b))
        )
        return x * y, labels
    batch = [c for c in a if c in b and c not in inner]
    rows, columns = [c for c in a if c not in b], [c for c in b if c not in a]
    outer = [x.shape[a.index(c)] for c in rows] + [y.shape[b.index(c)] for c in columns]
    depth = math.prod(x.shape[a.index(c)] for c in inner)
    x = x.transpose([a.index(c) for c in batch + rows + inner])
    y = y.transpose([b.index(c) for c in batch + inner + columns])
    x = (
        x.reshape((*x.shape[: len(batch)], -1, depth))
        if batch or not rows
        else x.reshape((*outer[: len(rows)], depth))
    )
    product = matmul(x, y.reshape((*y.shape[: len(batch)], depth, -1)))
    return product.reshape((*product.shape[: len(batch)], *outer)), "".join(batch + rows + columns)
