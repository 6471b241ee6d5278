"""Ops that combine many elements into each result: products, convolution, pooling and sums."""

from __future__ import annotations

from abc import ABC
from collections.abc import Mapping
from typing import ClassVar, Self

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException

from .. import syntax
from ..arrays import Shape
from ..syntax import Int, Ints, integer, integers, shape_text
from ..window import Window, convolved_shape
from .base import AxisOp, TensorOp, broadcast_shape, shape_of


@irdl_op_definition
class LinearOp(TensorOp):
    """Multiplies the last axis by an [outputs, inputs] matrix."""

    name = "nn.linear"
    input = operand_def(TensorType)
    weight = operand_def(TensorType)

    def result_shape(self) -> Shape:
        shape, weight = shape_of(self.input), shape_of(self.weight)
        if len(weight) != 2:
            raise VerifyException(f"expected a weight matrix, found shape {shape_text(weight)}")
        if shape[-1:] != weight[1:]:
            raise VerifyException(
                f"a {shape_text(weight)} weight expects {weight[1]} inputs, "
                f"found shape {shape_text(shape)}"
            )
        return (*shape[:-1], weight[0])


@irdl_op_definition
class MatmulOp(TensorOp):
    """Multiplies [..., rows, inner] by [..., inner, columns]. The leading axes broadcast."""

    name = "nn.matmul"
    lhs = operand_def(TensorType)
    rhs = operand_def(TensorType)

    def result_shape(self) -> Shape:
        lhs, rhs = shape_of(self.lhs), shape_of(self.rhs)
        found = f"[{shape_text(lhs)}] and [{shape_text(rhs)}]"
        if min(len(lhs), len(rhs)) < 2:
            raise VerifyException(f"expected two matrices, found shapes {found}")
        if lhs[-1] != rhs[-2]:
            raise VerifyException(f"cannot multiply {found}: {lhs[-1]} columns meet {rhs[-2]} rows")
        return (*broadcast_shape(lhs[:-2], rhs[:-2]), lhs[-2], rhs[-1])


@irdl_op_definition
class Conv2dOp(TensorOp):
    """Cross-correlates [..., C, H, W] with an [outputs, C / groups, rows, columns] kernel."""

    name = "nn.conv2d"
    input = operand_def(TensorType)
    kernel = operand_def(TensorType)
    stride = prop_def(Ints)
    padding = prop_def(Ints)
    dilation = prop_def(Ints)
    groups = prop_def(Int)

    @classmethod
    def over(cls, input: SSAValue, kernel: SSAValue, window: Window, groups: int) -> Self:
        steps = {key: integers(getattr(window, key)) for key in ("stride", "padding", "dilation")}
        return cls.of(input, kernel, **steps, groups=integer(groups))

    @property
    def window(self) -> Window:
        steps = (self.stride, self.padding, self.dilation)
        return Window(shape_of(self.kernel)[2:], *(attr.get_values() for attr in steps))

    def result_shape(self) -> Shape:
        return convolved_shape(
            shape_of(self.input), shape_of(self.kernel), self.window, self.groups.value.data
        )

    @classmethod
    def parse_properties(cls, parser: Parser) -> Mapping[str, Attribute]:
        return {
            "stride": syntax.parse_integers(parser, "stride", (1, 1)),
            "padding": syntax.parse_integers(parser, "padding", (0, 0, 0, 0)),
            "dilation": syntax.parse_integers(parser, "dilation", (1, 1)),
            "groups": integer(syntax.value_of(syntax.parse_clause(parser, "groups"), 1)),
        }


def _pooled_shape(shape: Shape, window: Window) -> Shape:
    if len(shape) < 2:
        raise VerifyException(f"expected rows and columns, found shape {shape_text(shape)}")
    return (*shape[:-2], *window.output(shape[-2:]))


class PoolOp(TensorOp, ABC):
    input = operand_def(TensorType)
    size = prop_def(Ints)
    stride = prop_def(Ints)
    padding = prop_def(Ints)

    @classmethod
    def over(cls, input: SSAValue, window: Window) -> Self:
        keys = ("size", "stride", "padding")
        return cls.of(input, **{key: integers(getattr(window, key)) for key in keys})

    @property
    def window(self) -> Window:
        return Window(self.size.get_values(), self.stride.get_values(), self.padding.get_values())

    def result_shape(self) -> Shape:
        return _pooled_shape(shape_of(self.input), self.window)

    @classmethod
    def parse_properties(cls, parser: Parser) -> Mapping[str, Attribute]:
        size = syntax.parse_integers(parser, "size")
        return {
            "size": size,
            "stride": syntax.parse_integers(parser, "stride", size.get_values()),
            "padding": syntax.parse_integers(parser, "padding", (0, 0, 0, 0)),
        }


@irdl_op_definition
class SumPool2dOp(PoolOp):
    """Sums each window of the last two axes."""

    name = "nn.sum_pool2d"


@irdl_op_definition
class AvgPool2dOp(PoolOp):
    """Averages each window of the last two axes. Padding counts toward the average."""

    name = "nn.avg_pool2d"


def max_pooled_shape(shape: Shape, window: Window) -> Shape:
    if any(pad >= size for pad, size in zip(window.padding, window.size * 2, strict=True)):
        raise VerifyException(
            f"expected less padding than the {shape_text(window.size)} window, so that each "
            f"holds a value; found {list(window.padding)}"
        )
    return _pooled_shape(shape, window)


@irdl_op_definition
class MaxPool2dOp(PoolOp):
    """The greatest value in each window of the last two axes. Padding is minus infinity."""

    name = "nn.max_pool2d"

    def result_shape(self) -> Shape:
        return max_pooled_shape(shape_of(self.input), self.window)


class _AlongAxis(AxisOp, ABC):
    input = operand_def(TensorType)
    DEFAULT_AXIS: ClassVar[int] = -1

    @classmethod
    def along(cls, input: SSAValue, axis: int = -1) -> Self:
        return cls.of(input, axis=integer(axis))


class ReduceOp(_AlongAxis, ABC):
    def result_shape(self) -> Shape:
        shape = self.checked_shape()
        return shape[: self.dimension] + shape[self.dimension + 1 :]


@irdl_op_definition
class ReduceSumOp(ReduceOp):
    """The sum along an axis, by default the last, which the result lacks."""

    name = "nn.reduce_sum"


@irdl_op_definition
class ReduceMaxOp(ReduceOp):
    """The greatest value along an axis, by default the last, which the result lacks."""

    name = "nn.reduce_max"


@irdl_op_definition
class SoftmaxOp(_AlongAxis):
    """`exp(x) / sum(exp(x))` along an axis, by default the last."""

    name = "nn.softmax"

    def result_shape(self) -> Shape:
        return self.checked_shape()
