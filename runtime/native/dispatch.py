"""A main function that hands thousands of tables or results on to its kernels.

LLVM's time grows with the values that are live times the blocks that they span. Such a function
does no work of its own, so it keeps its pointers on the stack, and is not optimised.
"""

from collections.abc import Mapping

from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation, SSAValue

from ...dialects.loops import TableOp
from .llvm_text import FunctionWriter

MOST_ARGUMENTS = 256
AS_WRITTEN = "noinline optnone"


def _is_passed_on(value: SSAValue) -> bool:
    users = (use.operation for use in value.uses)
    return isinstance(value.type, MemRefType) and all(isinstance(op, CallOp) for op in users)


class DispatchWriter(FunctionWriter):
    def __init__(
        self, function: FuncOp, symbol: str, callees: Mapping[str, str], index: str, team: bool
    ) -> None:
        tables = (op.result for op in function.body.blocks[0].ops if isinstance(op, TableOp))
        passed = [*filter(_is_passed_on, (*function.args, *tables))]
        is_many = len(passed) > MOST_ARGUMENTS
        self._slots = {value: f"%slot{k}" for k, value in enumerate(passed) if is_many}
        super().__init__(function, symbol, callees, index, team)
        if is_many:
            head, label, rest = self.text.split("\n", 2)
            saves = (
                f"{slot} = alloca ptr\nstore {self._typed(value)}, ptr {slot}"
                for value, slot in self._slots.items()
            )
            self.text = "\n".join([head.replace("noinline", AS_WRITTEN), label, *saves, rest])

    def _statement(self, op: Operation) -> str:
        saved = {value: self._name(value) for value in op.operands if value in self._slots}
        for value in saved:
            self._names[value] = self._temporary(f"load ptr, ptr {self._slots[value]}")
        text = super()._statement(op)
        self._names.update(saved)
        return text
