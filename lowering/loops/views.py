"""Tensors as strided views of buffers, so that moving elements about seldom needs a copy."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ...dialects import nn
from ...dialects.arrays import Shape, Tensor
from ...dialects.window import Window

Loops: TypeAlias = list[tuple[int, Shape]]
"""From the outermost in: each loop's size, and the stride of each view that it walks."""


@dataclass(eq=False)
class Buffer:
    """Room for `size` floats, which are `values` if they are known when compiling."""

    size: int
    values: Tensor | None = None


@dataclass(frozen=True)
class View:
    buffer: Buffer
    shape: Shape
    strides: Shape
    offset: int = 0
    drift: Shape = ()
    """How far it moves with each of the loops that repeat a kernel."""

    @staticmethod
    def new(shape: Shape, order: Sequence[int] | None = None) -> View:
        """A view of a whole new buffer. `order` lists the axes from the slowest to the fastest."""
        strides, size = [0] * len(shape), 1
        for axis in reversed(range(len(shape)) if order is None else order):
            strides[axis], size = size, size * shape[axis]
        return View(Buffer(size), shape, tuple(strides))

    @staticmethod
    def of(values: Tensor) -> View:
        flat = np.ascontiguousarray(values, np.float32).reshape(-1)
        return replace(View.new(values.shape), buffer=Buffer(flat.size, flat))

    @property
    def values(self) -> Tensor | None:
        if (flat := self.buffer.values) is None:
            return None
        strides = [flat.itemsize * stride for stride in self.strides]
        return np.lib.stride_tricks.as_strided(flat[self.offset :], self.shape, strides)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def order(self) -> list[int]:
        """The axes from the slowest to the fastest."""
        return sorted(range(len(self.shape)), key=lambda axis: -abs(self.strides[axis]))

    @property
    def is_row_major(self) -> bool:
        flat = self.reshape((self.size,))
        return flat is not None and (self.size == 1 or flat.strides == (1,))

    def transpose(self, *order: int) -> View:
        shape, strides = (
            tuple(each[axis] for axis in order) for each in (self.shape, self.strides)
        )
        return replace(self, shape=shape, strides=strides)

    def move(self, axis: int, to: int) -> View:
        order = list(range(len(self.shape)))
        order.insert(to % len(self.shape), order.pop(axis))
        return self.transpose(*order)

    def with_axes(self, axis: int, shape: Shape, strides: Shape, skip: int = 0) -> View:
        """Replace one axis by others, starting `skip` elements along it."""
        axis %= len(self.shape)
        return View(
            self.buffer,
            (*self.shape[:axis], *shape, *self.shape[axis + 1 :]),
            (*self.strides[:axis], *strides, *self.strides[axis + 1 :]),
            self.offset + skip * self.strides[axis],
            self.drift,
        )

    def slice(self, axis: int, start: int, count: int, step: int = 1) -> View:
        return self.with_axes(axis, (count,), (self.strides[axis] * step,), start)

    def pick(self, axis: int, index: int) -> View:
        return self.with_axes(axis, (), (), index)

    def split(self, axis: int, *sizes: int, start: int = 0) -> View:
        strides = [self.strides[axis] * math.prod(sizes[k + 1 :]) for k in range(len(sizes))]
        return self.with_axes(axis, sizes, tuple(strides), start)

    def repeat(self, axis: int, count: int) -> View:
        """Repeat the view along a new axis, which is `axis` in the result."""
        axis %= len(self.shape) + 1
        shape, strides = [*self.shape], [*self.strides]
        shape.insert(axis, count)
        strides.insert(axis, 0)
        return replace(self, shape=tuple(shape), strides=tuple(strides))

    def in_turns(self, axes: int) -> View:
        """One entry of the first `axes` axes at a time."""
        return View(
            self.buffer, self.shape[axes:], self.strides[axes:], self.offset, self.strides[:axes]
        )

    def broadcast(self, shape: Shape) -> View:
        own = (
            stride if size > 1 else 0 for size, stride in zip(self.shape, self.strides, strict=True)
        )
        return replace(self, shape=shape, strides=(*[0] * (len(shape) - len(self.shape)), *own))

    def seen_by(self, op: nn.BroadcastOp | nn.TransposeOp | nn.SliceOp) -> View:
        """The result of an op that needs no copy."""
        if isinstance(op, nn.SliceOp):
            return self.slice(op.dimension, op.indices.start, len(op.indices), op.indices.step)
        if isinstance(op, nn.TransposeOp):
            return self.transpose(*op.order.get_values())
        return self.broadcast(nn.shape_of(op.result))

    def windows(self, window: Window) -> View:
        """Padded [..., rows, columns] as [..., rows out, columns out, tap row, tap column]."""
        view = self
        for k, axis in enumerate((-2, -1)):
            stride = self.strides[axis]
            count = (self.shape[axis] - window.extent[k]) // window.stride[k] + 1
            steps = stride * window.stride[k], stride * window.dilation[k]
            view = view.with_axes(axis, (count, window.size[k]), steps)
        return view.move(-3, -2)

    def reshape(self, shape: Shape) -> View | None:
        """The view under another shape, or None if the elements would have to move."""
        runs = [(size, strides[0]) for size, strides in merged(self.shape, [self.strides])]
        strides: list[int] = []
        left, stride = 1, 1
        for size in reversed(shape):
            if left == 1 and size > 1:
                left, stride = runs.pop()
            if left % size:
                return None
            strides.append(stride)
            left, stride = left // size, stride * size
        return replace(self, shape=shape, strides=tuple(reversed(strides)))


def merged(shape: Shape, strides: Sequence[Shape]) -> Loops:
    """The fewest loops that walk several views in step."""
    loops: Loops = []
    for size, *steps in zip(shape, *strides, strict=True):
        if loops and loops[-1][1] == tuple(step * size for step in steps):
            loops[-1] = loops[-1][0] * size, tuple(steps)
        elif size > 1:
            loops.append((size, tuple(steps)))
    return loops


def pieces(length: int, size: int) -> list[tuple[int, int, int]]:
    """The start, count and size of the whole tiles, and of the one that is left."""
    count, rest = divmod(length, size)
    return [piece for piece in ((0, count, size), (length - rest, 1, rest)) if piece[1] * piece[2]]


def plan_buffers(
    uses: Sequence[Sequence[Buffer]], sizes: Mapping[Buffer, int]
) -> tuple[dict[Buffer, int], int]:
    """Give each buffer the first gap that is free from its first use to its last, and the total."""
    last = {buffer: now for now, buffers in enumerate(uses) for buffer in buffers}
    offsets, live, total = dict[Buffer, int](), list[tuple[int, int, int]](), 0
    for now, buffers in enumerate(uses):
        live = [span for span in live if span[2] >= now]
        for buffer in buffers:
            if buffer in offsets:
                continue
            start, size = 0, sizes[buffer]
            for begin, end, _ in sorted(live):
                if begin - start >= size:
                    break
                start = end
            offsets[buffer], total = start, max(total, start + size)
            live.append((start, start + size, last[buffer]))
    return offsets, total
