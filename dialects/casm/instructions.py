"""Cairo's own instructions, which read and write cells of memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple, Self, TypeAlias, TypeVar

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Data
from xdsl.irdl import IRDLOperation, irdl_attr_definition, irdl_op_definition, prop_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

PRIME = 2**251 + 17 * 2**192 + 1
OFFSETS = range(-(2**15), 2**15)
_COUNTS = {
    **dict.fromkeys(("add", "sub", "mul", "div", "load"), (0, 2, 1)),
    **dict.fromkeys(("label", "jump", "call"), (1, 0, 0)),
    **dict.fromkeys(("reserve", "fail"), (0, 1, 0)),
    "mov": (0, 1, 1),
    "store": (0, 3, 0),
    "address": (1, 1, 1),
    "branch": (1, 1, 0),
    "return": (0, 0, 0),
}
"""How many symbols, inputs and outputs each kind has."""
_Item = TypeVar("_Item")


class Cell(NamedTuple):
    register: str
    offset: int

    def __str__(self) -> str:
        sign = "-" if self.offset < 0 else "+"
        return f"[{self.register}{f' {sign} {abs(self.offset)}' if self.offset else ''}]"


Operand: TypeAlias = int | Cell
TOP = Cell("ap", 0)
"""Writing this cell advances ap."""


class Instruction(NamedTuple):
    kind: str
    targets: tuple[str, ...] = ()
    inputs: tuple[Operand, ...] = ()
    outputs: tuple[Operand, ...] = ()
    location: LocationAttr | None = None

    @property
    def falls_through(self) -> bool:
        return self.kind not in ("jump", "return", "fail")


def check_number(number: int) -> None:
    if abs(number) > PRIME // 2:
        raise VerifyException(f"the number {number} would wrap in the field")


def check_offset(offset: Operand) -> None:
    if isinstance(offset, Cell) or offset not in OFFSETS:
        raise VerifyException(f"expected an offset of 16 bits, found {offset}")


def parse_operand(parser: AttrParser) -> Operand:
    if not parser.parse_optional_punctuation("["):
        return parser.parse_integer()
    register = parser.parse_keyword_in(("fp", "ap"))
    parser.parse_optional_punctuation("+")
    offset = parser.parse_optional_integer(allow_boolean=False) or 0
    parser.parse_punctuation("]")
    return Cell(register, offset)


def parse_fields(
    parser: AttrParser, operand: Callable[[], _Item]
) -> tuple[tuple[str, ...], tuple[_Item, ...], tuple[_Item, ...]]:
    """`@symbols (inputs) -> outputs`, of which any may be absent."""
    symbols = [name.data for name in iter(parser.parse_optional_symbol_name, None) if name]
    inputs = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, operand) or ()
    outputs: list[_Item] = []
    if parser.parse_optional_punctuation("->"):
        outputs = parser.parse_comma_separated_list(parser.Delimiter.NONE, operand)
    return tuple(symbols), tuple(inputs), tuple(outputs)


def _parse(parser: AttrParser) -> Instruction:
    kind = parser.parse_keyword_in(_COUNTS)
    return Instruction(kind, *parse_fields(parser, lambda: parse_operand(parser)))


def _print(printer: Printer, instruction: Instruction) -> None:
    def listed(operands: Iterable[Operand]) -> str:
        return ", ".join(map(str, operands))

    printer.print_string(instruction.kind)
    for symbol in instruction.targets:
        printer.print_string(" ")
        printer.print_symbol_name(symbol)
    if instruction.inputs:
        printer.print_string(f"({listed(instruction.inputs)})")
    if instruction.outputs:
        printer.print_string(f" -> {listed(instruction.outputs)}")


@irdl_attr_definition
class InstructionAttr(Data[Instruction]):
    """An instruction, as `kind @symbol(inputs) -> output`."""

    name = "casm.instruction"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Instruction:
        with parser.in_angle_brackets():
            return _parse(parser)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            _print(printer, self.data)

    def verify(self) -> None:
        kind, targets, inputs, outputs, _ = self.data
        parts = {"symbols": targets, "inputs": inputs, "outputs": outputs}
        for (what, part), count in zip(parts.items(), _COUNTS[kind], strict=True):
            if count != len(part):
                raise VerifyException(f"expected {count} {what}, found {len(part)}")
        if any(isinstance(operand, int) for operand in outputs):
            raise VerifyException("expected to write a cell, found a number")
        for operand in (*inputs, *outputs):
            check_number(operand) if isinstance(operand, int) else check_offset(operand.offset)
        if kind in ("load", "store"):
            check_offset(inputs[1])
        if kind == "div" and inputs[1] == 0:
            raise VerifyException("expected a divisor other than 0")


_attribute = lru_cache(1 << 12)(InstructionAttr)


@irdl_op_definition
class AsmOp(IRDLOperation):
    """One instruction of a function whose values have been given cells.

    Most kinds mean what the ops of their names do. `label` names the place where it stands,
    `branch` goes to a label if its input is not zero and otherwise onward, and `reserve` advances
    ap. The input of `address` holds the address of that instruction.
    """

    name = "casm.asm"

    value = prop_def(InstructionAttr)

    def __init__(self, instruction: Instruction) -> None:
        super().__init__(properties={"value": _attribute(instruction._replace(location=None))})
        self.location = instruction.location or self.location

    @property
    def instruction(self) -> Instruction:
        return self.value.data._replace(location=self.location)

    def verify_(self) -> None:
        if getattr(self.parent_op(), "name", None) != "casm.func":
            raise VerifyException("expected to be inside a casm.func")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        _print(printer, self.value.data)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls(_parse(parser))
