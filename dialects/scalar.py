"""Writing `arith` ops with Python's operators."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    AnyFloat,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    VectorType,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.utils.hints import isa

Operand: TypeAlias = "Scalar | int | float"
_Maker: TypeAlias = Callable[..., Operation]


@dataclass(frozen=True, eq=False)
class Scalar:
    """An SSA value whose operators insert `arith` ops. Integers count as signed."""

    builder: Builder
    value: SSAValue

    @staticmethod
    def constant(builder: Builder, number: float, type: Attribute) -> Scalar:
        return Scalar(builder, *insert_like(builder, _constant(repr(number), number, type), ()))

    @property
    def type(self) -> Attribute:
        return self.value.type

    @property
    def is_float(self) -> bool:
        return _holds_floats(self.type)

    def emit(self, op: Operation) -> Scalar:
        return type(self)(self.builder, self.builder.insert(op).results[0])

    def _apply(self, make: _Maker, *others: Scalar, then: Hashable = None) -> Scalar:
        """Emits `make(self, *others)`, or `make(self, *others, then)`."""
        operands = self.value, *[other.value for other in others]
        like = _example(make, then, *[value.type for value in operands])
        return type(self)(self.builder, *insert_like(self.builder, like, operands))

    def like(self, other: Operand) -> Scalar:
        """`other` as a value of this one's type."""
        return other if isinstance(other, Scalar) else self.constant(self.builder, other, self.type)

    def _binary(
        self, other: Operand, on_integers: _Maker, on_floats: _Maker | None = None
    ) -> Scalar:
        make = on_floats if self.is_float else on_integers
        assert make is not None, "this operator needs integers"
        return self._apply(make, self.like(other))

    def _compare(self, other: Operand, on_integers: str, on_floats: str) -> Scalar:
        make, test = (arith.CmpfOp, on_floats) if self.is_float else (arith.CmpiOp, on_integers)
        return self._apply(make, self.like(other), then=test)

    def __add__(self, other: Operand) -> Scalar:
        return self._binary(other, arith.AddiOp, arith.AddfOp)

    def __sub__(self, other: Operand) -> Scalar:
        return self._binary(other, arith.SubiOp, arith.SubfOp)

    def __radd__(self, other: Operand) -> Scalar:
        return self + other

    def __rsub__(self, other: Operand) -> Scalar:
        return self.like(other) - self

    def __mul__(self, other: Operand) -> Scalar:
        return self._binary(other, arith.MuliOp, arith.MulfOp)

    def __truediv__(self, other: Operand) -> Scalar:
        return self.emit(arith.DivfOp(self.value, self.like(other).value))

    def __mod__(self, other: Operand) -> Scalar:
        """The remainder of a value that is not negative."""
        return self._binary(other, arith.RemUIOp)

    def __divmod__(self, other: Operand) -> tuple[Scalar, Scalar]:
        """The quotient and the remainder of a value that is not negative."""
        quotient = self._binary(other, arith.DivUIOp)
        return quotient, self - quotient * other

    def __lshift__(self, other: Operand) -> Scalar:
        return self._binary(other, arith.ShLIOp)

    def __rshift__(self, other: Operand) -> Scalar:
        return self._binary(other, arith.ShRSIOp)

    def __and__(self, other: Operand) -> Scalar:
        return self._binary(other, arith.AndIOp)

    def __or__(self, other: Operand) -> Scalar:
        return self._binary(other, arith.OrIOp)

    def __gt__(self, other: Operand) -> Scalar:
        return self._compare(other, "sgt", "ogt")

    def __lt__(self, other: Operand) -> Scalar:
        return self._compare(other, "slt", "olt")

    def __le__(self, other: Operand) -> Scalar:
        return self._compare(other, "sle", "ole")

    def equals(self, other: Operand) -> Scalar:
        return self._compare(other, "eq", "oeq")

    def differs(self, other: Operand) -> Scalar:
        return self._compare(other, "ne", "une")

    def select(self, if_true: Operand, if_false: Scalar) -> Scalar:
        return self._apply(arith.SelectOp, if_false.like(if_true), if_false)

    def at_least(self, bound: Operand) -> Scalar:
        return (self < bound).select(bound, self)

    def at_most(self, bound: Operand) -> Scalar:
        return (self > bound).select(bound, self)

    def to(self, type: Attribute, *, signed: bool = True) -> Scalar:
        """Convert to another type. Floats round toward zero, and a truth value gives 0 or 1."""
        if self.type == type:
            return self
        return self._apply(_cast(self.type, type, signed), then=type)


def copy_of(like: Operation, operands: Sequence[SSAValue]) -> Operation:
    """An op like this one, which has no regions. It is much quicker than xDSL's constructors."""
    types, properties = like.result_types, like.properties
    return like.create(operands=operands, result_types=types, properties=properties)


def insert_like(
    builder: Builder, like: Operation, operands: Sequence[SSAValue]
) -> Sequence[SSAValue]:
    """The results of a copy of an op. A builder that has a `note` need not build it."""
    note = getattr(builder, "note", None)
    return note(like, operands) if note else builder.insert(copy_of(like, operands)).results


@lru_cache(4096)
def _example(make: _Maker, then: Hashable, *types: Attribute) -> Operation:
    return make(*Block(arg_types=types).args, *[then] * (then is not None))


@lru_cache(4096)
def _constant(text: str, number: float, type: Attribute) -> Operation:
    """The `text` tells 0.0 from -0.0, which are equal as keys."""
    if isa(type, AnyFloat):
        return arith.ConstantOp(FloatAttr(float(number), type))
    assert isa(type, IntegerType | IndexType)
    return arith.ConstantOp(IntegerAttr(int(number), type))


@lru_cache
def _holds_floats(type: Attribute) -> bool:
    return isa(type.element_type if isa(type, VectorType) else type, AnyFloat)


@lru_cache
def _cast(source: Attribute, type: Attribute, signed: bool) -> _Maker:
    if isinstance(source, IndexType) or isinstance(type, IndexType):
        return arith.IndexCastOp
    if not isa(source, IntegerType):
        assert isa(type, IntegerType)
        return arith.FPToSIOp
    signed = signed and source.bitwidth > 1
    if isa(type, AnyFloat):
        return arith.SIToFPOp if signed else arith.UIToFPOp
    assert isa(type, IntegerType)
    if type.bitwidth < source.bitwidth:
        return arith.TruncIOp
    return arith.ExtSIOp if signed else arith.ExtUIOp


def call(op: Callable[..., Operation], *operands: Scalar) -> Scalar:
    """The result of any op with one, such as `math.ExpOp`."""
    return operands[0].emit(op(*(operand.value for operand in operands)))


def predicate_of(op: arith.CmpfOp | arith.CmpiOp) -> str:
    """The predicate of a comparison as it is printed, such as `ogt`."""
    floats = isinstance(op, arith.CmpfOp)
    names = arith.CMPF_COMPARISON_OPERATIONS if floats else arith.CMPI_COMPARISON_OPERATIONS
    return names[op.predicate.value.data]


def decayed(value: Scalar, keep: Scalar, bits: int) -> Scalar:
    """`value * keep / 2^bits`, rounded toward zero. The whole product would not fit 32 bits."""
    fraction = (1 << bits) - 1
    low = (value & fraction) * keep + ((value >> 31) & fraction)
    return (value >> bits) * keep + (low >> bits)
