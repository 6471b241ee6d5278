"""Integers in Cairo's field, each with an interval, and each integer op of `arith` on them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, IntegerType, LocationAttr, UnknownLoc
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.hints import isa

from ...dialects.casm import ops as casm
from ...dialects.casm.ops import FunctionOp
from ...dialects.neuron.models import Range
from ...support.diagnostics import NmcError

POINTER: Range = (0, 2**64)
_LARGEST = 2**250
_Op = TypeVar("_Op", bound=Operation)

DIVIDE, POWERS = "nmc.divide", "nmc.powers"
_DIVISION_FAULT = 1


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
        """The same number, with its interval narrowed to limits that the caller has proved."""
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
        """The exact quotient by a positive number that is known to divide this non-negative one."""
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


_Rule: TypeAlias = Callable[[str, Sequence[Number], int], Number]


def bits_of(type: Attribute) -> int:
    return type.bitwidth if isa(type, IntegerType) else 64


def range_of(type: Attribute) -> Range:
    """The values of an integer type. Numbers are held signed, and truth values as 0 and 1."""
    bits = bits_of(type)
    return (0, 1) if bits == 1 else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def _read(name: str, operands: Sequence[Number], bits: int) -> list[Number]:
    return [x.wrapped(bits, signed=not name.endswith("ui")) for x in operands]


def _ring(name: str, operands: Sequence[Number], bits: int) -> Number:
    x, y = operands
    return x + y if name == "addi" else x - y if name == "subi" else x * y


def _bitwise(name: str, operands: Sequence[Number], bits: int) -> Number:
    x, y = _read("ui", operands, bits)
    both = x & y
    if name == "andi":
        return both
    top = 2 ** max(x.high, y.high).bit_length() - 1
    return (x + y - both * (1 if name == "ori" else 2)).within(0, top)


def _extreme(name: str, operands: Sequence[Number], bits: int) -> Number:
    x, y = _read(name, operands, bits)
    pick, order = (max, (x, y)) if name.startswith("max") else (min, (y, x))
    return x.at_least(y).select(*order).within(pick(x.low, y.low), pick(x.high, y.high))


def _shift(name: str, operands: Sequence[Number], bits: int) -> Number:
    (x,), by, writer = _read(name, operands[:1], bits), operands[1], operands[0].writer
    by = by.wrapped(max(1, (bits - 1).bit_length()), signed=False)
    if isinstance(by.operand, int):
        return x * 2**by.operand if name == "shli" else x.shifted_right(by.operand)
    power = writer.load(writer.address(POWERS) + by, (-(2**63), 2**62)).wrapped(64, signed=False)
    power = power.within(2**by.low, 2**by.high)
    if name == "shli":
        return x * power
    lifted = x + 2**64
    whole = (lifted - (lifted & (power - 1))).within(0, 2**65).over(power)
    return (whole - writer.number(2**64).over(power)).within(min(x.low, 0), max(x.high, 0))


def _unsigned_division(x: Number, y: Number) -> tuple[Number, Number]:
    writer = x.writer
    limits = (0, x.high // max(y.low, 1)), (0, max(0, min(x.high, y.high - 1)))
    if not isinstance(y.operand, int) or not y.operand:
        quotient, rest = writer.call(DIVIDE, [x, y], limits)
        return quotient, rest
    # The reciprocal, rounded up, errs by less than one part in x * y.
    shift = x.high.bit_length() + y.operand.bit_length()
    quotient = (x * -(-(2**shift) // y.operand)).shifted_right(shift)
    return quotient, (x - quotient * y).within(*limits[1])


def _absolute(x: Number) -> tuple[Number, Number]:
    """The magnitude of `x`, and its sign as 1 or -1."""
    sign = x.at_least(0).select(1, -1)
    return (x * sign).within(0, max(-x.low, x.high)), sign


def _division(name: str, operands: Sequence[Number], bits: int) -> Number:
    x, y = _read(name, operands, bits)
    x.writer.require(y, _DIVISION_FAULT)
    (top, x_sign), (bottom, y_sign) = _absolute(x), _absolute(y)
    quotient, rest = _unsigned_division(top, bottom)
    if name.startswith("rem"):
        return rest * x_sign
    quotient = quotient * (sign := x_sign * y_sign)
    if name.endswith("si") and quotient.high >= 2 ** (bits - 1):
        x.writer.require(quotient - 2 ** (bits - 1), _DIVISION_FAULT)
    if name.startswith("floor"):
        return quotient - rest.select((sign - 1).select(1, 0), 0)
    if name.startswith("ceil"):
        return quotient + rest.select((sign + 1).select(1, 0), 0)
    return quotient


def _cast(name: str, operands: Sequence[Number], bits: int) -> Number:
    return operands[0] if name == "trunci" else _read(name, operands, bits)[0]


def _select(name: str, operands: Sequence[Number], bits: int) -> Number:
    return operands[0].select(*operands[1:])


def _absi(name: str, operands: Sequence[Number], bits: int) -> Number:
    return _absolute(_read(name, operands, bits)[0])[0]


_GROUPS: dict[str, _Rule] = {
    "addi subi muli": _ring,
    "andi ori xori": _bitwise,
    "minsi maxsi minui maxui": _extreme,
    "shli shrsi shrui": _shift,
    "divsi divui remsi remui floordivsi ceildivsi ceildivui": _division,
    "extsi extui trunci index_cast index_castui": _cast,
    "select": _select,
    "absi": _absi,
}
_RULES = {name: rule for names, rule in _GROUPS.items() for name in names.split()}


def has_rule(op: Operation) -> bool:
    return op.name.partition(".")[2] in (*_RULES, "constant", "cmpi")


def _compared(relation: str, operands: Sequence[Number], bits: int) -> Number:
    x, y = operands
    if relation in ("eq", "ne"):
        return (x - y).select(int(relation == "ne"), int(relation == "eq"))
    x, y = _read(f"{relation[0]}i", operands, bits)
    holds = x.at_least(y) if relation[1:] in ("ge", "lt") else y.at_least(x)
    return holds if relation.endswith("e") else 1 - holds


def lowered(writer: Writer, op: Operation, operands: Sequence[Number]) -> Number:
    """A number that equals the op's result modulo its width. The caller wraps it if need be."""
    if isinstance(op, arith.ConstantOp):
        assert isa(op.value, IntegerAttr)
        return writer.number(op.value.value.data)
    name, bits = op.name.partition(".")[2], bits_of(op.operands[0].type)
    if isinstance(op, arith.CmpiOp):
        return _compared(arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data], operands, bits)
    return _RULES[name](name, operands, bits)


def division_routine() -> FunctionOp:
    """Long division, a bit for each call: it doubles the divisor until that exceeds the rest."""
    writer, limits = Writer(), (0, 2**66)
    x, y = writer.argument(limits), writer.argument(limits)
    writer.branch(x.at_least(y), more := new_block("more"), none := new_block("none"))
    writer.start(none)
    writer.give(0, x)
    writer.start(more)
    quotient, rest = writer.call(DIVIDE, [x, y * 2], [limits, limits])
    fits = rest.at_least(y)
    writer.give(quotient * 2 + fits, rest - fits * y)
    return writer.function(DIVIDE)
