"""A main function that hands thousands of tables or results on to its kernels.

LLVM's time grows with the values that are live times the blocks that they span. Such a function
does no work of its own, so it keeps its pointers on the stack, and is not optimised.
"""

import itertools
from collections.abc import Mapping

from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation, SSAValue

from ...dialects.loops import TableOp
from .llvm_text import FunctionWriter

MOST_ARGUMENTS = 256
AS_WRITTEN = "noinline optnone"


def _tables(function: FuncOp) -> list[SSAValue]:
    return [op.result for b in function.body.blocks for op in b.ops if isinstance(op, TableOp)]


def passed_on(function: FuncOp) -> list[SSAValue]:
    """The memory that only its kernels use, if that is many pointers, and otherwise none."""
    passed = [
        value
        for value in (*function.args, *_tables(function))
        if isinstance(value.type, MemRefType)
        and all(isinstance(use.operation, CallOp) for use in value.uses)
    ]
    return passed if len(passed) > MOST_ARGUMENTS else []


class DispatchWriter(FunctionWriter):
    """Where `@kernel` has any `passed_on`, it takes the list of its tables in place of each."""

    def __init__(
        self, function: FuncOp, symbol: str, callees: Mapping[str, str], index: str, team: bool
    ) -> None:
        passed = passed_on(function) if symbol == "@kernel" else []
        self._slots = {value: f"%slot{k}" for k, value in enumerate(passed)}
        self._breaks = itertools.count() if passed and len(function.body.blocks) == 1 else None
        super().__init__(function, symbol, callees, index, team)
        if not passed:
            return
        arguments = ", ".join([*map(self._typed, function.args), "ptr %tables", *self._team])
        _, label, rest = self.text.split("\n", 2)
        lines = [f"define internal void {symbol}({arguments}) {AS_WRITTEN} #0 {{", label]
        for k, table in enumerate(_tables(function)):
            lines.append(f"%entry{k} = getelementptr ptr, ptr %tables, i64 {k}")
            lines.append(f"{self._name(table)} = load ptr, ptr %entry{k}")
        for value, slot in self._slots.items():
            lines += [f"{slot} = alloca ptr", f"store {self._typed(value)}, ptr {slot}"]
        self.text = "\n".join([*lines, rest])

    def _statement(self, op: Operation) -> str:
        saved = {value: self._name(value) for value in op.operands if value in self._slots}
        for value in saved:
            self._names[value] = self._temporary(f"load ptr, ptr {self._slots[value]}")
        text = super()._statement(op)
        self._names.update(saved)
        if self._breaks and saved:
            # Its time also grows with the square of a block's length.
            label = f"after{next(self._breaks)}"
            text += f"\nbr label %{label}\n{label}:"
        return text
