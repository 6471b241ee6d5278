"""Cutting the tensors of an unrolled model into cells: the elements of one sample at one step.

An element's step is that of the latest input that it depends on. Ops that only move elements are
seen through: each element has a number, which stays with it wherever it is moved.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ...dialects import nn
from ...dialects.arrays import Shape, Tensor
from ...dialects.syntax import integer, integers
from ...dialects.window import Window
from ...interpreter.evaluation import evaluate, keywords_of
from ...interpreter.kernels import KERNELS
from ...support.diagnostics import NmcError

FIXED, FOREIGN = -1, 2**30
"""The step of an element that no input reaches, and of one that another sample does."""
_MOVES = nn.ReshapeOp | nn.BroadcastOp | nn.TransposeOp | nn.SliceOp | nn.ConcatOp | nn.GatherOp


class RollError(NmcError):
    """The steps are not all alike."""


class MixingError(RollError):
    """The samples of a batch affect each other."""


class TooShortError(RollError):
    """More steps might show that they are alike."""


class Axes(NamedTuple):
    time: int
    batch: int | None


class Cell(NamedTuple):
    value: SSAValue
    step: int


@dataclass(frozen=True, eq=False)
class Fixed:
    """An operand that no input reaches. Its `values` broadcast to its `shape`."""

    values: Tensor
    shape: Shape
    source: SSAValue | None = None


Use: TypeAlias = Fixed | Tensor
"""An operand: fixed, or the number of each of its elements."""


class Part(NamedTuple):
    """The flat places `where` of an operand hold these `elements` of a cell."""

    cell: Cell
    where: Tensor
    elements: Tensor


class Recipe(NamedTuple):
    """The op that gives a cell, on operands that hold just what the cell needs."""

    kind: type[nn.TensorOp]
    properties: Mapping[str, Attribute]
    operands: Sequence[Use]


class Unrolled:
    def __init__(self, block: Block, axes: Sequence[Axes], looped: Container[SSAValue]) -> None:
        """`looped` are the values that are known to belong to one round of a loop."""
        self.inputs, self.length = block.args, nn.shape_of(block.args[0])[axes[0].time]
        self.steps: dict[SSAValue, Tensor] = {
            arg: _steps(nn.shape_of(arg), at) for arg, at in zip(block.args, axes, strict=True)
        }
        """The step of each element, for the values that an input reaches."""
        self._numbers, self._values = dict[SSAValue, Tensor](), dict[SSAValue, Tensor]()
        # Number 0 is a zero, for padding.
        self._sources: list[SSAValue | None] = [None]
        self._starts = [0, 1]
        for op in block.ops:
            if any(value in self.steps for value in op.operands):
                result = op.results[0]
                self.steps[result] = steps = self._step_of(op)
                if (
                    result in looped
                    and isinstance(op, nn.ReduceOp)
                    and self.length not in steps.shape
                ):
                    self.steps[result] = _in_one_step(steps)
        self.elements, self.recipe = cache(self._elements), cache(self._recipe)

    def _given(self, value: SSAValue) -> Tensor:
        known = self.steps.get(value)
        return np.broadcast_to(np.int32(FIXED), nn.shape_of(value)) if known is None else known

    def _is_move(self, op: object) -> bool:
        looks_up = isinstance(op, nn.GatherOp) and op.operands[1] in self.steps
        return isinstance(op, _MOVES) and not looks_up

    def _moved(self, op: Operation, arrays: Sequence[Tensor]) -> Tensor:
        if not isinstance(op, nn.GatherOp):
            return KERNELS[op.name](*arrays, **keywords_of(op))
        return np.take(arrays[0], self.value(op.operands[1]).astype(np.int64), op.dimension)

    def _step_of(self, op: Operation) -> Tensor:
        given, shape = [self._given(value) for value in op.operands], nn.shape_of(op.results[0])
        x, y = given[0], given[-1]
        match op:
            case _ if self._is_move(op):
                return self._moved(op, given)
            case nn.ElementwiseOp():
                found = reduce(np.maximum, given)
            case nn.LinearOp():
                found = np.maximum(x.max(-1, keepdims=True), y.max(-1))
            case nn.MatmulOp():
                found = np.maximum(x.max(-1, keepdims=True), y.max(-2, keepdims=True))
            case nn.Conv2dOp():
                found = np.maximum(
                    _latest(x.max(-3, keepdims=True), op.window, self.length), y.max()
                )
            case nn.PoolOp():
                found = _latest(x, op.window, self.length)
            case nn.ReduceOp() | nn.SoftmaxOp():
                found = x.max(op.dimension, keepdims=isinstance(op, nn.SoftmaxOp))
            case nn.GatherOp() if not op.dimension:
                found = np.maximum(y.reshape(y.shape + (1,) * (x.ndim - 1)), x.max())
            case _:
                found = max(each.max() for each in given)
        return np.broadcast_to(found, shape)

    def value(self, value: SSAValue) -> Tensor:
        """What it holds for an input of zeros, and so for any input where it is fixed."""
        pending, known = [value], self._values
        while pending:
            if pending[-1] in known:
                pending.pop()
            elif not isinstance(op := pending[-1].owner, Operation):
                known[pending[-1]] = np.zeros(nn.shape_of(pending[-1]), np.float32)
            elif missing := [operand for operand in op.operands if operand not in known]:
                pending += missing
            else:
                (known[pending[-1]],) = evaluate(op, [known[operand] for operand in op.operands])
        return known[value]

    def numbers(self, value: SSAValue) -> Tensor:
        pending, known = [value], self._numbers
        while pending:
            op = (top := pending[-1]).owner
            if top in known:
                pending.pop()
            elif top not in self.steps or not isinstance(op, Operation) or not self._is_move(op):
                self._sources.append(top)
                self._starts.append(self._starts[-1] + math.prod(nn.shape_of(top)))
                known[top] = np.arange(*self._starts[-2:]).reshape(nn.shape_of(top))
            else:
                moved = op.operands[:1] if isinstance(op, nn.GatherOp) else op.operands
                if missing := [operand for operand in moved if operand not in known]:
                    pending += missing
                else:
                    known[top] = self._moved(op, [known[operand] for operand in moved])
        return known[value]

    def _elements(self, cell: Cell) -> Tensor:
        return np.flatnonzero(self.steps[cell.value] == cell.step)

    def parts(self, use: Use) -> tuple[list[Part], Tensor, Tensor]:
        """The cells in an operand; then the places that are fixed, and their values."""
        if isinstance(use, Fixed):
            values = np.broadcast_to(use.values, use.shape).reshape(-1)
            return [], np.arange(values.size), values
        flat, parts = use.reshape(-1), list[Part]()
        is_fixed, values = np.zeros(flat.size, bool), np.zeros(flat.size, np.float32)
        # All the starts, of every layer at every step, would take long to become an array.
        first, last = (bisect.bisect(self._starts, end) for end in (flat.min(), flat.max()))
        owners = np.searchsorted(self._starts[first:last], flat, "right") + first - 1
        for owner, where in _groups(owners):
            if (source := self._sources[owner]) is None:
                is_fixed[where] = True
                continue
            own = flat[where] - self._starts[owner]
            for step, among in _groups(self._given(source).flat[own]):
                if step == FIXED:
                    is_fixed[where[among]] = True
                    values[where[among]] = self.value(source).flat[own[among]]
                else:
                    cell = Cell(source, step)
                    index = np.searchsorted(self.elements(cell), own[among])
                    parts.append(Part(cell, where[among], index))
        parts.sort(key=lambda part: part.where[0])
        return parts, np.flatnonzero(is_fixed), values[is_fixed]

    def _box(self, cell: Cell) -> list[Tensor] | None:
        """The indices along each axis, if the cell holds every combination of them."""
        inside = self.steps[cell.value] == cell.step
        axes = range(inside.ndim)
        box = [np.flatnonzero(inside.any(tuple(a for a in axes if a != axis))) for axis in axes]
        return box if math.prod(map(len, box)) == self.elements(cell).size else None

    def shape(self, cell: Cell) -> Shape:
        """Its shape, without the axes of batch and time, nor any other of size 1."""
        box = self._box(cell)
        return (self.elements(cell).size,) if box is None else _squeezed(box) or (1,)

    def _use(self, value: SSAValue, box: Sequence[Tensor], shape: Shape | None = None) -> Use:
        """A box of an operand, whose axes of size 1 broadcast. It gets the `shape`."""
        whole = self.numbers(value) if value in self.steps else self.value(value)
        sizes = tuple(map(len, box))
        taken = whole.reshape((1,) * (len(box) - whole.ndim) + whole.shape)
        for axis, index in enumerate(box):
            if taken.shape[axis] > 1 and not np.array_equal(index, range(taken.shape[axis])):
                taken = taken.take(index, axis)
        shape = sizes if shape is None else shape
        if value not in self.steps and taken.size == 1:
            return Fixed(taken.reshape(()), shape, value)
        taken = np.broadcast_to(taken, sizes).reshape(shape)
        return taken if value in self.steps else Fixed(taken, shape, value)

    def _recipe(self, cell: Cell) -> Recipe:
        op, box, shape = cell.value.owner, self._box(cell), self.shape(cell)
        assert isinstance(op, nn.TensorOp)
        x, y = op.operands[0], op.operands[-1]
        match op:
            case nn.ElementwiseOp() if box is not None:
                return Recipe(type(op), {}, [self._use(v, box, shape) for v in op.operands])
            case nn.ElementwiseOp():
                whole, at = nn.shape_of(op.result), self.elements(cell)
                picked = [np.broadcast_to(self.numbers(v), whole).flat[at] for v in op.operands]
                return Recipe(type(op), {}, picked)
            case nn.LinearOp() | nn.MatmulOp() if box is not None:
                return self._product(op, box)
            case nn.Conv2dOp() | nn.PoolOp() if box is not None:
                return self._windowed(op, box)
            case nn.ReduceOp() if box is not None:
                along = np.arange(nn.shape_of(x)[op.dimension])
                use = self._use(x, [*box[: op.dimension], along, *box[op.dimension :]])
                assert not isinstance(use, Fixed)
                rows = np.moveaxis(use, op.dimension, -1).reshape(*_squeezed(box), -1)
                return Recipe(type(op), {"axis": integer(-1)}, [rows])
            case nn.SoftmaxOp() if box is not None and len(box[op.dimension]) > 1:
                axis = len(_squeezed(box[: op.dimension]))
                return Recipe(type(op), {"axis": integer(axis)}, [self._use(x, box, shape)])
            case nn.GatherOp() if box is not None and not op.dimension and x not in self.steps:
                rows = self._use(y, box[: len(nn.shape_of(y))])
                return Recipe(type(op), op.properties, [self._whole(x), rows])
            case _:
                raise RollError(f"its {op.name} cannot be taken a step at a time", op)

    def _whole(self, value: SSAValue) -> Use:
        return self._use(value, [np.arange(size) for size in nn.shape_of(value)])

    def _product(self, op: nn.LinearOp | nn.MatmulOp, box: list[Tensor]) -> Recipe:
        (x, y), inner = op.operands, np.arange(nn.shape_of(op.operands[0])[-1])
        left = self._use(x, [*box[:-1], inner], (*_squeezed(box[:-1]), inner.size))
        if isinstance(op, nn.LinearOp):
            return Recipe(nn.LinearOp, {}, [left, self._use(y, [box[-1], inner])])
        columns = [*box[:-2], inner, box[-1]]
        if _squeezed(box[:-2]):
            return Recipe(
                nn.MatmulOp, {}, [self._use(x, [*box[:-1], inner]), self._use(y, columns)]
            )
        right = self._use(y, columns, (inner.size, len(box[-1])))
        if isinstance(left, Fixed) and not isinstance(right, Fixed) and len(box[-1]) == 1:
            return Recipe(
                nn.LinearOp, {}, [right[:, 0], replace(left, shape=(len(box[-2]), inner.size))]
            )
        if isinstance(right, Fixed):
            right = replace(right, values=right.values.T, shape=right.shape[::-1])
        return Recipe(nn.LinearOp, {}, [left, right if isinstance(right, Fixed) else right.T])

    def _windowed(self, op: nn.Conv2dOp | nn.PoolOp, box: list[Tensor]) -> Recipe:
        """A window that slides along time takes the steps under it, and no longer slides."""
        image, window = nn.shape_of(op.input), op.window
        depth = 3 if isinstance(op, nn.Conv2dOp) else 2
        lead = _squeezed(box[:-depth]) or (1,) * (3 - depth)
        whole = [*box[:-depth], *map(np.arange, image[-depth:])]
        use = self._use(op.input, whole, (*lead, *image[-depth:]))
        if isinstance(use, Fixed):
            raise RollError(f"its {op.name} has a kernel that depends on the input", op)
        stride, padding, dilation = map(list, (window.stride, window.padding, window.dilation))
        for axis in (0, 1):
            if len(at := box[axis - 2]) == nn.shape_of(op.result)[axis - 2]:
                continue
            if len(at) > 1:
                raise RollError(f"its {op.name} gives several results for one step", op)
            taps = at * stride[axis] - padding[axis] + np.arange(window.size[axis]) * dilation[axis]
            inside = (taps >= 0) & (taps < image[axis - 2])
            use = use.take(np.clip(taps, 0, image[axis - 2] - 1), axis - 2)
            if not isinstance(op, nn.MaxPool2dOp):
                use = use * inside.reshape(-1, *[1] * (1 - axis))
            stride[axis], dilation[axis], padding[axis], padding[axis + 2] = 1, 1, 0, 0
        steps: dict[str, Any] = {"stride": integers(stride), "padding": integers(padding)}
        if isinstance(op, nn.PoolOp):
            return Recipe(type(op), {**op.properties, **steps}, [use])
        kernel = self._whole(op.kernel)
        is_one_window = not lead and use.shape[-2:] == window.size and not any(padding)
        if isinstance(kernel, Fixed) and is_one_window:
            matrix = _ungrouped(np.broadcast_to(kernel.values, kernel.shape), op)
            return Recipe(nn.LinearOp, {}, [use.reshape(-1), Fixed(matrix, matrix.shape)])
        steps["dilation"] = integers(dilation)
        return Recipe(nn.Conv2dOp, {**op.properties, **steps}, [use, kernel])


def _ungrouped(kernel: Tensor, op: nn.Conv2dOp) -> Tensor:
    groups, rows = op.groups.value.data, np.arange(len(kernel))
    matrix = np.zeros((len(kernel), groups, kernel[0].size), np.float32)
    matrix[rows, rows * groups // len(kernel)] = kernel.reshape(len(kernel), -1)
    return matrix.reshape(len(kernel), -1)


def _steps(shape: Shape, axes: Axes) -> Tensor:
    grid = np.indices(shape, np.int32, sparse=True)
    own = True if axes.batch is None else grid[axes.batch] == 0
    return np.broadcast_to(np.where(own, grid[axes.time], np.int32(FOREIGN)), shape)


def _in_one_step(steps: Tensor) -> Tensor:
    """Within a round, neurons whose synapses are all delayed stay in the step of the others."""
    own: Any = ()
    if steps.max() == FOREIGN:
        rows = (k for k in range(steps.ndim) if steps.take(0, k).max() < FOREIGN)
        if (batch := next(rows, None)) is None:
            return steps
        own = (*[slice(None)] * batch, 0)
    if steps[own].min() < steps[own].max():
        steps = steps.copy()
        steps[own] = steps[own].max()
    return steps


def _latest(steps: Tensor, window: Window, length: int) -> Tensor:
    """The step of each window. Those that go on past the last have steps beyond it."""
    for axis in (0, 1):
        sides = [(0, 0)] * steps.ndim
        sides[axis - 2] = window.padding[axis], window.padding[axis + 2]
        padded = np.pad(steps, sides, constant_values=FIXED)
        room = padded.shape[axis - 2] - window.extent[axis]
        starts = np.array(range(0, room + 1, window.stride[axis]))
        taps = range(0, window.extent[axis], window.dilation[axis])
        steps = reduce(np.maximum, (padded.take(starts + tap, axis - 2) for tap in taps))
        last = steps == length - 1
        along_time = ((steps >= 0) & (steps < length - 1)).any(axis - 2, keepdims=True)
        steps = steps + (last & along_time) * (last.cumsum(axis - 2, np.int32) - 1)
    return steps


def _squeezed(box: Sequence[Tensor]) -> Shape:
    return tuple(len(index) for index in box if len(index) > 1)


def _groups(keys: Tensor) -> list[tuple[int, Tensor]]:
    """Each key, with its places."""
    if keys.min() == keys.max():
        return [(int(keys[0]), np.arange(keys.size))]
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(order, starts[1:]), strict=True))
