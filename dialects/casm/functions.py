"""Functions and tables, and the instructions of a function as plain records."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from xdsl.dialects.builtin import ArrayAttr, LocationAttr, StringAttr, UnitAttr
from xdsl.ir import Block, Region
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def, region_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoTerminator, SymbolOpInterface
from xdsl.utils.exceptions import VerifyException

from ...support.diagnostics import NmcError
from .. import syntax
from ..arrays import Array
from ..functions import KERNEL
from .operands import Cell, Operand, from_attribute, listed, to_attribute
from .ops import INSTRUCTIONS, InstructionOp, parse_inputs

MAIN = "nmc.main"
ENDS = ("jump", "branch", "return", "fail")


class Instruction(NamedTuple):
    kind: str
    inputs: tuple[Operand, ...] = ()
    outputs: tuple[Operand, ...] = ()
    targets: tuple[str, ...] = ()
    location: LocationAttr | None = None

    @property
    def falls_through(self) -> bool:
        return self.kind not in ENDS or (self.kind == "branch" and len(self.targets) == 1)


@irdl_op_definition
class TableOp(IRDLOperation):
    """Whole numbers that are stored behind the program's instructions."""

    name = "casm.table"
    sym_name = prop_def(StringAttr)
    value = prop_def(Array)
    traits = traits_def(SymbolOpInterface())

    def __init__(self, name: str, value: Array) -> None:
        properties = {"sym_name": StringAttr(name), "value": value}
        super().__init__(properties=properties, attributes={KERNEL: UnitAttr()})

    def verify_(self) -> None:
        if self.value.values.ndim != 1 or self.value.values.dtype.kind == "f":
            raise VerifyException("expected a list of whole numbers")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name.data)
        printer.print_string(" ")
        syntax.print_array(printer, self.value)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls(parser.parse_symbol_name().data, syntax.parse_array(parser))


@irdl_op_definition
class FunctionOp(IRDLOperation):
    """Instructions, over variables or else over cells, with labels for blocks."""

    name = "casm.func"
    sym_name = prop_def(StringAttr)
    arguments = prop_def(ArrayAttr[StringAttr])
    body = region_def("single_block")
    traits = traits_def(SymbolOpInterface(), NoTerminator())

    def __init__(self, name: str, arguments: Sequence[Operand], code: Iterable[Instruction]):
        super().__init__(
            properties={"sym_name": StringAttr(name), "arguments": to_attribute(arguments)},
            attributes={KERNEL: UnitAttr()},
            regions=[Region(Block())],
        )
        for each in code:
            op = INSTRUCTIONS[each.kind](each.targets, each.inputs, each.outputs)
            op.location = each.location or op.location
            self.body.block.add_op(op)

    @property
    def symbol(self) -> str:
        return self.sym_name.data

    @property
    def parameters(self) -> list[str]:
        return [name.data for name in self.arguments]

    @property
    def code(self) -> list[Instruction]:
        return [
            Instruction(
                op.name.removeprefix("casm."),
                from_attribute(op.inputs),
                from_attribute(op.outputs),
                op.targets,
                op.location,
            )
            for op in self.body.ops
            if isinstance(op, InstructionOp)
        ]

    @property
    def is_allocated(self) -> bool:
        return any(
            each.kind == "reserve" or any(isinstance(x, Cell) for x in each.inputs + each.outputs)
            for each in self.code
        )

    def verify_(self) -> None:
        code, ops = self.code, [*self.body.ops]
        if len(code) < len(ops):
            raise VerifyException("expected only instructions in a casm.func")
        if not code or code[-1].falls_through:
            raise VerifyException("expected a function to end in a jump, a return or a failure")
        labels = {each.targets[0]: len(each.outputs) for each in code if each.kind == "label"}
        if len(labels) < sum(each.kind == "label" for each in code):
            raise VerifyException("expected each label to have its own name")
        around = self.parent.ops if self.parent else ()
        named = {op.sym_name.data: op for op in around if isinstance(op, FunctionOp | TableOp)}
        known = {*self.parameters, *(x for each in code for x in each.outputs)}
        allocated = self.is_allocated
        for before, each, op in zip([Instruction("label"), *code], code, ops, strict=False):
            for name in (x for x in each.inputs + each.outputs if isinstance(x, str)):
                if allocated or name not in known:
                    why = "has no cell" if allocated else "is never written"
                    raise NmcError(f"the variable {name} {why}", op)
            if each.kind == "label" and each.outputs and before.falls_through:
                raise NmcError("a label with arguments can only be reached by a jump", op)
            for target in each.targets:
                expected, found = labels.get(target), named.get(target)
                if each.kind == "address":
                    expected = len(each.inputs) if isinstance(found, TableOp) else None
                elif each.kind == "call" and isinstance(found, FunctionOp):
                    expected = len(found.arguments)
                if expected is None:
                    raise NmcError(f"@{target} is not defined", op)
                given = 0 if each.kind == "branch" else len(each.inputs)
                if each.kind != "label" and given != expected:
                    raise NmcError(f"expected {expected} values for @{target}, found {given}", op)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.symbol)
        printer.print_string(f"({listed(self.parameters)}) ")
        printer.print_region(self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = cls(parser.parse_symbol_name().data, parse_inputs(parser), ())
        syntax.parse_body(parser, op.body)
        return op


def refuse_block_arguments(function: FunctionOp) -> None:
    for each in function.code:
        if each.kind == "label" and each.outputs:
            raise NmcError(
                f"@{each.targets[0]} in @{function.symbol} still has block arguments",
                each.location,
                hint="run --casm-destruct-ssa first",
            )
