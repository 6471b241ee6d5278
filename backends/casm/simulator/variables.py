"""Running `casm` whose variables have no cells yet, by writing each function in Python.

Numbers are plain integers here, so a wrap in the field would show as a difference from the VM.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ....dialects.casm.functions import MAIN, FunctionOp, Instruction, TableOp
from ....dialects.casm.operands import Operand
from .host import Failed, Stopped
from .vm import INPUTS, OUTPUTS, SCRATCH, STATE, first_memory

_EXPRESSIONS = {
    "mov": "{}",
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "div": "{} // {}",
    "and": "{} & {}",
    "select": "{1} if {0} else {2}",
    "load": "memory[{} + {}]",
}


class _Source:
    """No name from the IR enters the text: all are numbered."""

    def __init__(self, function: FunctionOp, symbols: Mapping[str, int]) -> None:
        self.symbols, self.names = symbols, dict[Operand, int]()
        self.blocks: list[list[Instruction]] = [[]]
        self.labels: dict[str, tuple[int, Sequence[Operand]]] = {}
        for each in function.code:
            if each.kind == "label":
                self.labels[each.targets[0]] = len(self.blocks), each.outputs
                self.blocks[-1].append(Instruction("jump", targets=each.targets))
                self.blocks.append([])
            else:
                self.blocks[-1].append(each)
        head = f"def f{symbols[function.symbol]}(memory, {self._listed(function.parameters)}):"
        self.text = "\n".join([head, " at = 0", " while True:", *self._choice(0, len(self.blocks))])

    def _name(self, x: Operand) -> str:
        return f"({x})" if isinstance(x, int) else f"v{self.names.setdefault(x, len(self.names))}"

    def _listed(self, operands: Sequence[Operand]) -> str:
        return "".join(f"{self._name(x)}," for x in operands)

    def _choice(self, first: int, stop: int, indent: str = "  ") -> Iterator[str]:
        if stop == first + 1:
            yield from (indent + self._statement(each) for each in self.blocks[first])
            return
        yield f"{indent}if at < {(middle := (first + stop) // 2)}:"
        yield from self._choice(first, middle, f"{indent} ")
        yield from self._choice(middle, stop, indent)

    def _statement(self, each: Instruction) -> str:
        x, takes = [*map(self._name, each.inputs)], self._listed(each.inputs)
        match each.kind:
            case "jump":
                block, arguments = self.labels[each.targets[0]]
                return f"at, {self._listed(arguments)} = {block}, {takes}; continue"
            case "branch":
                then, *other = (self.labels[target][0] for target in each.targets)
                if other:
                    return f"at = {then} if {x[0]} else {other[0]}; continue"
                return f"if {x[0]}: at = {then}; continue"
            case "call":
                callee = self.symbols[each.targets[0]]
                return f"[{self._listed(each.outputs)}] = f{callee}(memory, {takes})"
            case "return":
                return f"return ({takes})"
            case "fail":
                return f"raise Failed({x[0]})"
            case "store":
                return "memory[{} + {}] = {}".format(*x)
            case "address":
                return f"{self._name(each.outputs[0])} = {self.symbols[each.targets[0]]}"
            case _:
                return f"{self._name(each.outputs[0])} = {_EXPRESSIONS[each.kind].format(*x)}"


class OverVariables:
    def __init__(self, module: ModuleOp) -> None:
        functions = [op for op in module.ops if isinstance(op, FunctionOp)]
        symbols, self._tables = {op.symbol: k for k, op in enumerate(functions)}, dict[int, int]()
        for op in module.ops:
            if isinstance(op, TableOp):
                symbols[op.sym_name.data] = len(self._tables)
                numbers: list[int] = op.value.values.tolist()
                self._tables.update(enumerate(numbers, len(self._tables)))
        scope: dict[str, Any] = {"Failed": Failed}
        exec("\n".join(_Source(op, symbols).text for op in functions), scope)
        self._main = scope[f"f{symbols[MAIN]}"]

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
