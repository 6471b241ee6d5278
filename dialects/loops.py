"""The `loops` dialect: the few ops that the loop level needs beyond xDSL's own."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from xdsl.dialects.builtin import (
    IndexType,
    IntegerType,
    MemRefType,
    UnitAttr,
    VectorType,
    f32,
    f64,
    i1,
)
from xdsl.ir import Attribute, Dialect, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from . import syntax
from .arrays import Array

_DTYPES: dict[str, np.dtype[Any]] = {
    "i1": np.dtype(np.bool_),
    "i8": np.dtype(np.int8),
    "i16": np.dtype(np.int16),
    "i32": np.dtype(np.int32),
    "i64": np.dtype(np.int64),
    "index": np.dtype(np.int64),
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
}


def element_of(type: Attribute) -> Attribute:
    return getattr(type, "element_type", type)


@lru_cache
def dtype_of(type: Attribute) -> np.dtype[Any]:
    """How numpy holds a scalar, or the elements of a vector or memref."""
    if (dtype := _DTYPES.get(str(element_of(type)))) is None:
        raise VerifyException(f"expected elements of {', '.join(_DTYPES)}, found {type}")
    return dtype


def type_of(dtype: np.dtype[Any]) -> Attribute:
    if dtype.kind == "f":
        return f32 if dtype.itemsize == 4 else f64
    return IntegerType(8 * dtype.itemsize)


def lanes_of(type: Attribute) -> int:
    """The length of a vector, or 0 for any other type."""
    return type.element_count() if isa(type, VectorType) else 0


@irdl_op_definition
class TableOp(IRDLOperation):
    """A list of numbers known at compile time, as a memref that is only read."""

    name = "loops.table"
    value = prop_def(Array)
    result = result_def(MemRefType)
    traits = traits_def(Pure())

    def __init__(self, value: Array) -> None:
        super().__init__(properties={"value": value}, result_types=[self._type(value)])

    @staticmethod
    def _type(value: Array) -> MemRefType:
        return MemRefType(type_of(value.values.dtype), [value.values.size])

    def verify_(self) -> None:
        if self.value.values.ndim != 1:
            raise VerifyException(f"expected a list, found shape {self.value.values.shape}")
        if self.result.type != (expected := self._type(self.value)):
            raise VerifyException(f"expected {expected}, found {self.result.type}")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        syntax.print_array(printer, self.value)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls(syntax.parse_array(parser))


@irdl_op_definition
class ConvertOp(IRDLOperation):
    """Converts each lane of signed integers to a float, or to an integer of another width."""

    name = "loops.convert"
    input = operand_def(VectorType)
    result = result_def(VectorType)
    traits = traits_def(Pure())
    assembly_format = "$input attr-dict `:` type($input) `to` type($result)"

    def __init__(self, input: SSAValue, element: Attribute) -> None:
        result = VectorType(element, [lanes_of(input.type)])
        super().__init__(operands=[input], result_types=[result])

    def verify_(self) -> None:
        before, after = self.input.type, self.result.type
        if dtype_of(before).kind != "i" or before == after or lanes_of(before) != lanes_of(after):
            raise VerifyException(
                f"expected integers, and as many lanes of another type, found {before} to {after}"
            )


@irdl_op_definition
class NonzeroOp(IRDLOperation):
    """A mask whose bit k is set where lane k is not zero."""

    name = "loops.nonzero"
    input = operand_def(VectorType)
    result = result_def(IntegerType(64))
    traits = traits_def(Pure())
    assembly_format = "$input attr-dict `:` type($input)"

    def __init__(self, input: SSAValue) -> None:
        super().__init__(operands=[input], result_types=[IntegerType(64)])

    def verify_(self) -> None:
        if (lanes := lanes_of(self.input.type)) > 64:
            raise VerifyException(f"expected at most 64 lanes, found {lanes}")


@irdl_op_definition
class ExceedsOp(IRDLOperation):
    """Whether any lane of the first vector of floats is greater than that of the second."""

    name = "loops.exceeds"
    T: ClassVar = VarConstraint("T", VectorType.constr(f32))
    lhs = operand_def(T)
    rhs = operand_def(T)
    result = result_def(i1)
    traits = traits_def(Pure())
    assembly_format = "$lhs `,` $rhs attr-dict `:` type($lhs)"

    def __init__(self, lhs: SSAValue, rhs: SSAValue) -> None:
        super().__init__(operands=[lhs, rhs], result_types=[i1])


@irdl_op_definition
class PrefetchOp(IRDLOperation):
    """Asks for an element that will soon be read: once, unless the caches should `keep` it.

    It may lie outside the memref.
    """

    name = "loops.prefetch"
    memref = operand_def(MemRefType)
    index = operand_def(IndexType)
    keep = opt_prop_def(UnitAttr)
    assembly_format = "$memref `[` $index `]` (`keep` $keep^)? attr-dict `:` type($memref)"

    def __init__(self, memref: SSAValue, index: SSAValue, keep: bool = False) -> None:
        super().__init__(
            operands=[memref, index], properties={"keep": UnitAttr() if keep else None}
        )


@irdl_op_definition
class TeamOp(IRDLOperation):
    """Which of the threads that share a sample this is, and how many there are.

    Every member runs the same function on the same memory. A thread alone is member 0 of 1.
    """

    name = "loops.team"
    member = result_def(IndexType)
    members = result_def(IndexType)
    traits = traits_def(Pure())
    assembly_format = "attr-dict"

    def __init__(self) -> None:
        super().__init__(result_types=[IndexType(), IndexType()])


@irdl_op_definition
class BarrierOp(IRDLOperation):
    """Waits until every member of the team is at a barrier, and then sees what they all wrote."""

    name = "loops.barrier"
    assembly_format = "attr-dict"


DIALECT = Dialect(
    "loops", [TableOp, ConvertOp, NonzeroOp, ExceedsOp, PrefetchOp, TeamOp, BarrierOp]
)
