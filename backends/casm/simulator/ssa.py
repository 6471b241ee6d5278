"""Running `casm` in SSA form, by writing each function in Python.

Numbers are plain integers here, so a wrap in the field would show as a difference from the VM.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ....dialects.casm import ops as casm
from .host import Failed, Stopped
from .vm import INPUTS, OUTPUTS, SCRATCH, STATE, first_memory

_EXPRESSIONS: dict[type[Operation], str] = {
    casm.MovOp: "{}",
    casm.AddOp: "{} + {}",
    casm.SubOp: "{} - {}",
    casm.MulOp: "{} * {}",
    casm.DivOp: "{} // {}",
    casm.AndOp: "{} & {}",
    casm.SelectOp: "{1} if {0} else {2}",
}


class _Source:
    """No name from the IR enters the text: all are numbered."""

    def __init__(self, function: casm.FunctionOp, symbols: Mapping[str, int]) -> None:
        self.symbols, self.names = symbols, dict[SSAValue, int]()
        self.blocks = [*function.body.blocks]
        self.index = {block: k for k, block in enumerate(self.blocks)}
        head = f"def f{symbols[function.symbol]}(memory, {self._listed(function.entry.args)}):"
        self.text = "\n".join([head, " at = 0", " while True:", *self._choice(0, len(self.blocks))])

    def _name(self, x: SSAValue) -> str:
        number = casm.constant_of(x)
        return f"v{self.names.setdefault(x, len(self.names))}" if number is None else f"({number})"

    def _listed(self, values: Sequence[SSAValue]) -> str:
        return "".join(f"{self._name(x)}," for x in values)

    def _choice(self, first: int, stop: int, indent: str = "  ") -> Iterator[str]:
        if stop == first + 1:
            ops = (op for op in self.blocks[first].ops if not isinstance(op, casm.ConstantOp))
            yield from (indent + self._statement(op) for op in ops)
            return
        yield f"{indent}if at < {(middle := (first + stop) // 2)}:"
        yield from self._choice(first, middle, f"{indent} ")
        yield from self._choice(middle, stop, indent)

    def _statement(self, op: Operation) -> str:
        x, takes = [*map(self._name, op.operands)], self._listed(op.operands)
        ways = [self.index[block] for block in op.successors]
        match op:
            case casm.JumpOp():
                return f"at, {self._listed(op.target.args)} = {ways[0]}, {takes}; continue"
            case casm.BranchOp():
                return f"at = {ways[0]} if {x[0]} else {ways[1]}; continue"
            case casm.CallOp():
                callee = self.symbols[op.callee.string_value()]
                return f"[{self._listed(op.results)}] = f{callee}(memory, {takes})"
            case casm.ReturnOp():
                return f"return ({takes})"
            case casm.FailOp():
                return f"raise Failed({x[0]})"
            case casm.LoadOp():
                return f"{self._name(op.result)} = memory[{x[0]} + {op.offset.value.data}]"
            case casm.StoreOp():
                return f"memory[{x[0]} + {op.offset.value.data}] = {x[1]}"
            case casm.AddressOp():
                return f"{self._name(op.result)} = {self.symbols[op.table.string_value()]}"
            case _:
                return f"{self._name(op.results[0])} = {_EXPRESSIONS[type(op)].format(*x)}"


class OverValues:
    def __init__(self, module: ModuleOp) -> None:
        functions = [op for op in module.ops if isinstance(op, casm.FunctionOp)]
        symbols, self._tables = {op.symbol: k for k, op in enumerate(functions)}, dict[int, int]()
        for op in module.ops:
            if isinstance(op, casm.TableOp):
                symbols[op.sym_name.data] = len(self._tables)
                numbers: list[int] = op.value.values.tolist()
                self._tables.update(enumerate(numbers, len(self._tables)))
        scope: dict[str, Any] = {"Failed": Failed}
        exec("\n".join(_Source(op, symbols).text for op in functions), scope)
        self._main = scope[f"f{symbols[casm.MAIN]}"]

    def __call__(
        self, count: int, inputs: list[int], state: list[int], gives: range, keeps: range
    ) -> list[list[int]]:
        memory = self._tables | first_memory(inputs, state)
        try:
            self._main(memory, count, INPUTS, STATE, SCRATCH, OUTPUTS)
            return [[memory[OUTPUTS + k] for k in gives], [memory[STATE + k] for k in keeps]]
        except (KeyError, UnboundLocalError):
            raise Stopped("the program reads a cell that has no value") from None
        except RecursionError:
            raise Stopped("its calls nest too deep to run before --casm-allocate-slots") from None
