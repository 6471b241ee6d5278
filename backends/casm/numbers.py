"""Integers in the field. Each carries an interval, so that none can wrap unnoticed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from xdsl.dialects.builtin import LocationAttr, UnknownLoc
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects.casm import ops as casm
from ...dialects.neuron.models import Range
from ...support.diagnostics import NmcError

POINTER: Range = (0, 2**64)
_LARGEST = 2**250
_Op = TypeVar("_Op", bound=Operation)


def new_block(role: str) -> Block:
    (block := Block()).name_hint = role
    return block


class Writer:
    """Builds the body of a `casm.func`, a block at a time."""

    def __init__(self) -> None:
        self.block = Block()
        self.body = Region(self.block)
        self.location: LocationAttr = UnknownLoc()
        self._constants: dict[int, casm.ConstantOp] = {}

    def function(self, name: str) -> casm.FunctionOp:
        Rewriter.insert_op([*self._constants.values()], InsertPoint.at_start(self.body.blocks[0]))
        return casm.FunctionOp(name, self.body)

    def number(self, value: Number | int) -> Number:
        return Number(self, value, value, value) if isinstance(value, int) else value

    def value(self, number: Number | int) -> SSAValue:
        if not isinstance(operand := self.number(number).operand, int):
            return operand
        if operand not in self._constants:
            self._constants[operand] = casm.ConstantOp(operand)
        return self._constants[operand].result

    def bounded(self, value: SSAValue, limits: Range) -> Number:
        if max(map(abs, limits)) >= _LARGEST:
            raise NmcError("cannot prove that this value stays within the field", self.location)
        return Number(self, value, *limits)

    def argument(self, limits: Range) -> Number:
        """A new argument of the current block."""
        return self.bounded(self.block.insert_arg(casm.felt, len(self.block.args)), limits)

    def insert(self, op: _Op) -> _Op:
        op.location = self.location
        self.block.add_op(op)
        return op

    def compute(
        self, kind: type[Operation], inputs: Sequence[Number | int], limits: Range
    ) -> Number:
        if limits[0] == limits[1]:
            return self.number(limits[0])
        op = kind.create(operands=[*map(self.value, inputs)], result_types=[casm.felt])
        return self.bounded(self.insert(op).results[0], limits)

    def load(self, pointer: Number, limits: Range) -> Number:
        if limits[0] == limits[1]:
            return self.number(limits[0])
        return self.bounded(self.insert(casm.LoadOp(self.value(pointer))).result, limits)

    def address(self, table: str) -> Number:
        return self.bounded(self.insert(casm.AddressOp(table)).result, POINTER)

    def call(self, name: str, inputs: Sequence[Number], limits: Sequence[Range]) -> list[Number]:
        op = self.insert(casm.CallOp(name, [*map(self.value, inputs)], len(limits)))
        return [*map(self.bounded, op.results, limits)]

    def start(self, block: Block) -> None:
        self.body.add_block(block)
        self.block = block

    def jump(self, block: Block, values: Sequence[Number] = ()) -> None:
        self.insert(casm.JumpOp(block, [*map(self.value, values)]))

    def branch(self, condition: Number, then: Block, otherwise: Block) -> None:
        self.insert(casm.BranchOp(self.value(condition), then, otherwise))

    def give(self, *values: Number | int) -> None:
        self.insert(casm.ReturnOp(*map(self.value, values)))

    def require(self, nonzero: Number, status: int) -> None:
        if nonzero.low <= 0 <= nonzero.high:
            self.branch(nonzero, sound := new_block("sound"), fault := new_block("fault"))
            self.start(fault)
            self.insert(casm.FailOp(self.value(status)))
            self.start(sound)


@dataclass(frozen=True)
class Number:
    writer: Writer
    operand: SSAValue | int
    low: int
    high: int

    def within(self, low: int, high: int) -> Number:
        """With an interval that is known for reasons that its operations do not show."""
        low, high = min(max(self.low, low), self.high), max(min(self.high, high), self.low)
        return Number(self.writer, self.operand, low, high)

    def _ring(self, kind: type[casm.BinaryOp], given: Number | int) -> Number:
        function, other = kind.FUNCTION, self.writer.number(given)
        assert function is not None
        ends = [function(x, y) for x in (self.low, self.high) for y in (other.low, other.high)]
        if other.operand == kind.IDENTITY:
            return self
        if kind is not casm.SubOp and self.operand == kind.IDENTITY:
            return other
        return self.writer.compute(kind, [self, other], (min(ends), max(ends)))

    def __add__(self, other: Number | int) -> Number:
        return self._ring(casm.AddOp, other)

    def __sub__(self, other: Number | int) -> Number:
        return self._ring(casm.SubOp, other)

    def __rsub__(self, other: int) -> Number:
        return self.writer.number(other) - self

    def __mul__(self, other: Number | int) -> Number:
        return self._ring(casm.MulOp, other)

    def over(self, given: Number | int) -> Number:
        """Divided by a positive number that is known to divide it. Neither is negative."""
        other = self.writer.number(given)
        limits = self.low // other.high, self.high // other.low
        return self.writer.compute(casm.DivOp, [self, other], limits)

    def __and__(self, given: Number | int) -> Number:
        other = self.writer.number(given)
        assert min(self.low, other.low) >= 0, "the bitwise builtin takes no negative numbers"
        if isinstance(self.operand, int) and isinstance(other.operand, int):
            return self.writer.number(self.operand & other.operand)
        if max(self.high, other.high) <= 1:
            return self * other
        return self.writer.compute(casm.AndOp, [self, other], (0, min(self.high, other.high)))

    def select(self, if_nonzero: Number | int, if_zero: Number | int) -> Number:
        x, y = self.writer.number(if_nonzero), self.writer.number(if_zero)
        if self.low > 0 or self.high < 0:
            return x
        if self.low == self.high:
            return y
        return self.writer.compute(
            casm.SelectOp, [self, x, y], (min(x.low, y.low), max(x.high, y.high))
        )

    def at_least(self, given: Number | int) -> Number:
        """1 or 0, read from the top bit of the difference once that is lifted above zero."""
        other = self.writer.number(given)
        if self.low >= other.high or self.high < other.low:
            return self.writer.number(int(self.low >= other.high))
        difference = self - other
        top = 1 << max(-difference.low, difference.high).bit_length()
        return ((difference + top) & top).over(top)

    def _lift(self, unit: int) -> int:
        """The least multiple of `unit` whose addition leaves no negative value."""
        return max(0, -(self.low // unit) * unit)

    def wrapped(self, bits: int, signed: bool) -> Number:
        """The value of that type which equals this one modulo 2^bits."""
        size = 1 << bits
        least = -size // 2 if signed else 0
        if (wraps := (self.low - least) // size) == (self.high - least) // size:
            return self - wraps * size
        return ((self + (self._lift(size) - least)) & (size - 1)) + least

    def shifted_right(self, bits: int) -> Number:
        unit, limits = 1 << bits, (self.low >> bits, self.high >> bits)
        if not bits or limits[0] == limits[1]:
            return self.writer.number(limits[0]) if bits else self
        lifted = self + (lift := self._lift(unit))
        mask = (1 << lifted.high.bit_length()) - unit
        return ((lifted & mask).over(unit) - lift // unit).within(*limits)
