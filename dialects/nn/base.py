"""Constants, and what all ops on tensors have in common."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import ClassVar, Self

import numpy as np
from xdsl.dialects.builtin import FunctionType, TensorType, f32
from xdsl.ir import Attribute, OpResult, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.pattern_rewriter import RewritePattern
from xdsl.printer import Printer
from xdsl.traits import HasCanonicalizationPatternsTrait, Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ...support.limits import MAX_AXES, MAX_ELEMENTS
from .. import syntax
from ..arrays import Array, Shape
from ..syntax import Int, Ints, integer, shape_text


def tensor(shape: Sequence[int]) -> TensorType:
    return _tensor(*shape)


@lru_cache(4096, typed=True)
def _tensor(*shape: int) -> TensorType:
    """xDSL takes long to build a type, and a deep model has few."""
    return TensorType(f32, shape)


def shape_of(value: SSAValue) -> Shape:
    if not isa(value.type, TensorType) or value.type.element_type != f32:
        raise VerifyException(f"expected a tensor of f32, found {value.type}")
    return value.type.get_shape()


def constant_value(value: SSAValue) -> Array | None:
    return (
        value.op.value if isinstance(value, OpResult) and isinstance(value.op, ConstantOp) else None
    )


def check_axis(axis: int, shape: Shape) -> None:
    if not -len(shape) <= axis < len(shape):
        raise VerifyException(f"shape [{shape_text(shape)}] has no axis {axis}")


def check_static(values: Sequence[SSAValue]) -> None:
    for shape in map(shape_of, values):
        if min(shape, default=1) < 1:
            raise VerifyException("expected operands of static, non-empty shape")
        if len(shape) > MAX_AXES:
            raise VerifyException(f"expected at most {MAX_AXES} axes, found {len(shape)}")
        if math.prod(shape) > MAX_ELEMENTS:
            raise VerifyException(
                f"expected at most {MAX_ELEMENTS} elements, found shape {shape_text(shape)}"
            )


def broadcast_shape(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        found = " and ".join(map(shape_text, shapes))
        raise VerifyException(f"shapes {found} do not broadcast") from None


class _Canonical(HasCanonicalizationPatternsTrait):
    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        from ..canonical import TENSOR_PATTERNS

        return TENSOR_PATTERNS


@irdl_op_definition
class ConstantOp(IRDLOperation):
    """A tensor known at compile time."""

    name = "nn.constant"
    value = prop_def(Array)
    result = result_def(TensorType)
    traits = traits_def(Pure())

    def __init__(self, value: Array) -> None:
        super().__init__(properties={"value": value}, result_types=[tensor(value.values.shape)])

    def verify_(self) -> None:
        values = self.value.values
        if values.dtype != np.float32 or values.shape != shape_of(self.result):
            raise VerifyException(
                f"expected {self.result.type}, found {values.dtype} of shape {values.shape}"
            )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        syntax.print_array(printer, self.value)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls(syntax.parse_array(parser, floats=True))


class TensorOp(IRDLOperation, ABC):
    """An op whose result shape follows from its operands and properties."""

    result = result_def(TensorType)
    traits = traits_def(Pure(), _Canonical())

    @abstractmethod
    def result_shape(self) -> Shape: ...

    @classmethod
    def of(cls, *operands: SSAValue, **properties: Attribute) -> Self:
        """Build the op, inferring its result type."""
        trial = cls.create(operands=operands, properties=properties, result_types=[tensor(())])
        try:
            result = tensor(trial.result_shape())
        finally:
            trial.drop_all_references()
        return cls.create(operands=operands, properties=properties, result_types=[result])

    def verify_(self) -> None:
        check_static(self.operands)
        if (expected := self.result_shape()) != shape_of(self.result):
            raise VerifyException(f"expected result {tensor(expected)}, found {self.result.type}")
        check_static(self.results)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_operand)
        for key, attr in self.properties.items():
            if isa(attr, Ints):
                syntax.print_integers(printer, key, attr)
            elif isa(attr, Int):
                syntax.print_clause(printer, key, attr)
        syntax.print_extra(printer, self)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)

    @classmethod
    def parse_properties(cls, parser: Parser) -> Mapping[str, Attribute]:
        return {}

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = syntax.parse_operands(parser)
        properties, extra = cls.parse_properties(parser), syntax.parse_extra(parser)
        parser.parse_punctuation(":")
        start, types = parser.pos, [parser.parse_type()]
        if isinstance(types[0], FunctionType):
            parser.raise_error("expected only the type of the result", start)
        return cls.create(
            operands=operands, properties=properties, attributes=extra, result_types=types
        )


class AxisOp(TensorOp, ABC):
    """An op along one axis of its first operand. A negative axis counts from the end."""

    DEFAULT_AXIS: ClassVar[int] = 0
    axis = prop_def(Int)

    @property
    def dimension(self) -> int:
        return self.axis.value.data % len(shape_of(self.operands[0]))

    def checked_shape(self) -> Shape:
        """The shape of the first operand, which must have the axis."""
        check_axis(self.axis.value.data, shape := shape_of(self.operands[0]))
        return shape

    @classmethod
    def parse_properties(cls, parser: Parser) -> Mapping[str, Attribute]:
        axis = syntax.parse_clause(parser, "axis")
        return {"axis": integer(syntax.value_of(axis, cls.DEFAULT_AXIS))}
