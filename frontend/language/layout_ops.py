"""The functions that move elements about."""

from __future__ import annotations

import math

import numpy as np

from ...dialects.tensors import Value
from ...support.diagnostics import NmcError
from .builder import ModelBuilder, function
from .values import Ints, Several, System, Values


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
