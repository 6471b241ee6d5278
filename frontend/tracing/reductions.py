"""Sums, norms and products over axes."""

import math
import string
from collections.abc import Sequence

import numpy as np

from .indexing import concat, take, unsqueeze
from .pointwise import power, scaled
from .terms import Term, common_type

Axes = Sequence[int] | int | None


def axes_of(x: Term, axes: Axes) -> list[int]:
    """None, or no axes, stands for all."""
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
    counts = kind == "sum" and x.dtype.kind != "f"
    dtype = np.int64 if counts else np.float32 if kind == "mean" else x.dtype
    y = Term(x.trace, x.trace.reduce(kind, x.ssa, chosen, keep), dtype)
    return y.unbounded() if counts else y


def running(op: str, x: Term, axis: int) -> Term:
    """The cumulative `add` or `mul`, in a logarithmic number of steps."""
    if x.known is not None:
        return x.like((np.cumsum if op == "add" else np.cumprod)(x.known, axis))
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
    """The weight and the bias are the same all along the `trailing` last axes."""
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
    """A mask of truth values says which keys count, and any other is added to the scores."""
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
