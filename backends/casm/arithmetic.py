"""Each integer op of `arith` in the field, with the meaning that its type gives it."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, IntegerType
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

from ...dialects.casm.ops import FunctionOp
from ...dialects.neuron.models import Range
from .numbers import Number, Writer, new_block

DIVIDE, POWERS = "nmc.divide", "nmc.powers"
_DIVISION_FAULT = 1

_Rule: TypeAlias = Callable[[str, Sequence[Number], int], Number]


def bits_of(type: Attribute) -> int:
    return type.bitwidth if isa(type, IntegerType) else 64


def range_of(type: Attribute) -> Range:
    """Numbers are held signed, and truth values as 0 and 1."""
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
    """Its size, and its sign as 1 or -1."""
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
