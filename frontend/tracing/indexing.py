"""Rearranging, picking and replacing elements."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from ...dialects.arrays import Tensor
from .terms import Operand, Term, common_type


def concat(parts: Sequence[Term], axis: int) -> Term:
    first, *_ = parts = [part for part in parts if part.size] or parts[:1]
    dtype = common_type(parts)
    if all(part.known is not None for part in parts):
        return first.like(np.concatenate([part.array for part in parts], axis, dtype=dtype))
    joined = first.trace.concat([part.ssa for part in parts], first.axis(axis))
    return Term(first.trace, joined, np.float32 if dtype == np.float16 else dtype)


def stack(parts: Sequence[Term], axis: int) -> Term:
    return concat([unsqueeze(part, [axis]) for part in parts], axis)


def unsqueeze(x: Term, axes: Sequence[int]) -> Term:
    return x.reshape(np.expand_dims(np.broadcast_to(0, x.shape), tuple(axes)).shape)


def squeeze(x: Term, axes: Sequence[int] | None) -> Term:
    outline = np.broadcast_to(0, x.shape)
    return x.reshape(outline.squeeze(None if axes is None else tuple(axes)).shape)


def expand(x: Term, shape: Sequence[int]) -> Term:
    return x.broadcast(np.broadcast_shapes(x.shape, tuple(shape)))


def split(x: Term, sizes: int | Sequence[int], axis: int) -> list[Term]:
    """Into parts of the given sizes, or of one size with a shorter last part."""
    total = x.shape[axis]
    if isinstance(sizes, int):
        sizes = [min(sizes, total - start) for start in range(0, total, sizes)]
    if sum(sizes) != total:
        raise ValueError(f"parts of {list(sizes)} do not make up an axis of {total}")
    return [x.slice(axis, *ends) for ends in pairwise(accumulate(sizes, initial=0))]


def tile(x: Term, repeats: Sequence[int]) -> Term:
    x = x.reshape((1,) * (len(repeats) - x.ndim) + x.shape)
    for axis, count in enumerate(repeats, x.ndim - len(repeats)):
        x = (
            concat([x] * count, axis)
            if count < 3
            else take(x, np.tile(np.arange(x.shape[axis]), count), axis)
        )
    return x


def take(x: Term, indices: Operand, axis: int) -> Term:
    """Select along an axis, as `numpy.take` does."""
    indices, size = x.lift(indices), x.shape[axis := x.axis(axis)]
    if indices.dtype.kind not in "iu":
        raise ValueError(f"expected integer indices, found {indices.dtype}")
    if (known := indices.known) is not None:
        if x.known is not None:
            return x.like(np.take(x.known, known, axis))
        flat = np.arange(size)[known.reshape(-1)]
        step = int(flat[1] - flat[0]) if flat.size > 1 else 1
        if flat.size and step > 0 and (np.diff(flat) == step).all():
            picked = x.slice(axis, int(flat[0]), int(flat[-1]) + 1, step)
            return picked.reshape(x.resized(axis, *known.shape))
    picked = x.trace.gather(x.ssa, indices.ssa, axis)
    return Term(x.trace, picked, np.float32 if x.dtype == np.float16 else x.dtype)


def pick(x: Term, indices: Sequence[Term], axis: int = 0) -> Term:
    """numpy's `x[:, i, j]`, where the indices broadcast and begin at `axis`."""
    if len(indices) == 1:
        return take(x, indices[0], axis)
    sizes = x.shape[axis : axis + len(indices)]
    total, flat = math.prod(sizes), x.lift(0)
    for index, size in zip(indices, sizes, strict=True):
        index = index.astype(np.int64)
        index = (index < 0).where(index + size, index)
        # An index that leaves its own axis must not land in a neighbouring row.
        flat = flat * size + ((index < 0) | (index > size - 1)).where(total, index)
    return take(x.reshape((*x.shape[:axis], total, *x.shape[axis + len(sizes) :])), flat, axis)


def take_along(x: Term, indices: Term, axis: int) -> Term:
    grid = [x.lift(places) for places in np.indices(indices.shape, sparse=True)]
    grid[axis] = indices
    return pick(x, grid)


def places(x: Term) -> Term:
    """The flat position of each element. Index it as you would `x` to find what `put` needs."""
    return x.lift(np.arange(x.size).reshape(x.shape))


def put(x: Term, positions: Tensor, values: Operand) -> Term:
    """`x` with new values at the given flat positions."""
    if not positions.size:
        return x
    new, flat = x.lift(values).astype(x.dtype).broadcast(positions.shape), positions.reshape(-1)
    if np.array_equal(flat, (source := np.arange(x.size))):
        return new.reshape(x.shape)
    ends = np.unravel_index([flat[0], flat[-1]], x.shape) if x.ndim else ()
    for axis, (first, last) in enumerate(np.array(ends).tolist()):
        band = places(x).slice(axis, first, last + 1)
        if np.array_equal(band.array.reshape(-1), flat):
            parts = x.slice(axis, 0, first), new.reshape(band.shape), x.slice(axis, last + 1, None)
            return concat(parts, axis)
    source[flat] = x.size + np.arange(flat.size)
    return take(concat([x.reshape([-1]), new.reshape([-1])], 0), source, 0).reshape(x.shape)


def accumulate_at(op: str, x: Term, positions: Tensor, values: Term) -> Term:
    """As `put`, but `op` combines each value with what is there. Positions may repeat."""
    flat, values = positions.reshape(-1), values.broadcast(positions.shape).reshape([-1])
    left = np.arange(flat.size)
    while left.size:
        targets, first = np.unique(flat[left], return_index=True)
        combined = take(x.reshape([-1]), targets, 0).apply(op, take(values, left[first], 0))
        x, left = put(x, targets, combined), np.delete(left, first)
    return x


def pad(
    x: Term, widths: Sequence[tuple[int, int]], mode: str = "constant", fill: Operand = 0
) -> Term:
    """`widths` are for the last axes, and crop where negative. `mode` is one of numpy's."""
    if mode not in ("constant", "edge", "reflect", "wrap"):
        raise ValueError(f"there is no padding mode '{mode}'")
    for axis, (before, after) in enumerate(widths, x.ndim - len(widths)):
        total = x.shape[axis] + before + after
        x = x.slice(axis, max(0, -before), max(0, x.shape[axis] + min(0, after)))
        # Cropping more than there is eats into the padding on the other side.
        before, after = (min(max(0, side), total - x.shape[axis]) for side in (before, after))
        if not before + after:
            continue
        if mode == "constant":
            value = x.lift(fill).astype(x.dtype).reshape(())
            head, tail = (value.broadcast(x.resized(axis, n)) for n in (before, after))
            x = concat([head, x, tail], axis)
        else:
            x = take(x, np.pad(np.arange(x.shape[axis]), (before, after), mode), axis)
    return x


def triangle(x: Term, diagonal: int, upper: bool) -> Term:
    lower = np.tri(x.shape[-2], x.shape[-1], diagonal - upper, bool)
    return x.lift(~lower if upper else lower).where(x, np.zeros((), x.dtype))


def depth_to_space(x: Term, block: int, channels_first: bool = True) -> Term:
    batch, channels, rows, columns = x.shape
    if channels_first:
        x = x.reshape((batch, -1, block, block, rows, columns)).transpose((0, 1, 4, 2, 5, 3))
    else:
        x = x.reshape((batch, block, block, -1, rows, columns)).transpose((0, 3, 4, 1, 5, 2))
    return x.reshape((batch, channels // block**2, rows * block, columns * block))


def space_to_depth(x: Term, block: int, channels_first: bool = True) -> Term:
    batch, channels, rows, columns = x.shape
    x = x.reshape((batch, channels, rows // block, block, columns // block, block))
    x = x.transpose((0, 1, 3, 5, 2, 4) if channels_first else (0, 3, 5, 1, 2, 4))
    return x.reshape((batch, -1, rows // block, columns // block))
