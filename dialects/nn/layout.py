"""Ops that move elements and compute nothing."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Self

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, var_operand_def
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException

from .. import syntax
from ..arrays import Shape
from ..syntax import Int, Ints, integer, shape_text
from .base import (
    AxisOp,
    TensorOp,
    broadcast_shape,
    check_axis,
    constant_value,
    shape_of,
    tensor,
)


@irdl_op_definition
class ReshapeOp(TensorOp):
    """The same elements in row-major order, under another shape."""

    name = "nn.reshape"
    input = operand_def(TensorType)

    @classmethod
    def to(cls, value: SSAValue, shape: Shape) -> Self:
        return cls.create(operands=[value], result_types=[tensor(shape)])

    def result_shape(self) -> Shape:
        before, after = shape_of(self.input), shape_of(self.result)
        if math.prod(before) != math.prod(after) or min(after, default=1) < 1:
            raise VerifyException(f"cannot reshape {shape_text(before)} to {shape_text(after)}")
        return after


@irdl_op_definition
class BroadcastOp(TensorOp):
    """Repeats a tensor to fill the result's shape, as numpy does."""

    name = "nn.broadcast"
    input = operand_def(TensorType)

    @classmethod
    def to(cls, value: SSAValue, shape: Shape) -> Self:
        return cls.create(operands=[value], result_types=[tensor(shape)])

    def result_shape(self) -> Shape:
        before, after = shape_of(self.input), shape_of(self.result)
        if broadcast_shape(before, after) != after:
            raise VerifyException(f"cannot broadcast {shape_text(before)} to {shape_text(after)}")
        return after


@irdl_op_definition
class TransposeOp(TensorOp):
    """Axis k of the result is axis `order[k]` of the operand."""

    name = "nn.transpose"
    input = operand_def(TensorType)
    order = prop_def(Ints)

    def result_shape(self) -> Shape:
        shape, order = shape_of(self.input), self.order.get_values()
        if sorted(order) != list(range(len(shape))):
            raise VerifyException(
                f"expected each of the {len(shape)} axes once, found order {list(order)}"
            )
        return tuple(shape[axis] for axis in order)

    @classmethod
    def parse_properties(cls, parser: Parser) -> Mapping[str, Attribute]:
        return {"order": syntax.parse_integers(parser, "order")}


@irdl_op_definition
class SliceOp(AxisOp):
    """Along one axis, `count` elements from `start` on, `step` apart. A step may be negative."""

    name = "nn.slice"
    input = operand_def(TensorType)
    start = prop_def(Int)
    count = prop_def(Int)
    step = prop_def(Int)

    @property
    def indices(self) -> range:
        start, step = self.start.value.data, self.step.value.data
        return range(start, start + self.count.value.data * step, step)

    def result_shape(self) -> Shape:
        shape = self.checked_shape()
        if (count := self.count.value.data) < 1 or not self.step.value.data:
            raise VerifyException(
                "expected a slice of at least one element, and a step other than 0"
            )
        first, last, size = self.indices[0], self.indices[-1], shape[self.dimension]
        if not (0 <= first < size and 0 <= last < size):
            raise VerifyException(f"elements {first} to {last} leave an axis of {size}")
        return (*shape[: self.dimension], count, *shape[self.dimension + 1 :])

    @classmethod
    def parse_properties(cls, parser: Parser) -> Mapping[str, Attribute]:
        defaults = {"axis": 0, "start": 0, "count": 1, "step": 1}
        return {
            key: integer(syntax.value_of(syntax.parse_clause(parser, key), default))
            for key, default in defaults.items()
        }


@irdl_op_definition
class ConcatOp(AxisOp):
    """Joins tensors along an axis."""

    name = "nn.concat"
    inputs = var_operand_def(TensorType)

    def result_shape(self) -> Shape:
        if not (shapes := [shape_of(value) for value in self.inputs]):
            raise VerifyException("expected at least one tensor to join")
        check_axis(self.axis.value.data, shapes[0])
        axis = self.dimension
        if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
            found = ", ".join(map(shape_text, shapes))
            raise VerifyException(f"expected shapes that differ only in axis {axis}, found {found}")
        return (*shapes[0][:axis], sum(shape[axis] for shape in shapes), *shapes[0][axis + 1 :])


@irdl_op_definition
class GatherOp(AxisOp):
    """Replaces an axis by the entries that `indices` name, counting from the end if negative.

    Indices are integers in f32. One that leaves the axis gives NaN.
    """

    name = "nn.gather"
    input = operand_def(TensorType)
    indices = operand_def(TensorType)

    @property
    def entries(self) -> int:
        return shape_of(self.input)[self.dimension]

    def result_shape(self) -> Shape:
        shape = self.checked_shape()
        if (size := self.entries) > 2**24:
            raise VerifyException(f"f32 indices reach {2**24} entries, found an axis of {size}")
        if (known := constant_value(self.indices)) is not None:
            values = known.values
            if (wrong := values[(values < -size) | (values >= size) | (values % 1 != 0)]).size:
                raise VerifyException(
                    f"expected whole indices from {-size} to {size - 1}, found {wrong[0]:g}"
                )
        return (*shape[: self.dimension], *shape_of(self.indices), *shape[self.dimension + 1 :])
