"""Running a Cairo program: an artifact's bytecode, or the IR at any stage on the way there.

Bytecode runs on a Cairo VM with the bitwise builtin, which counts steps as StarkWare's does. SSA
form is translated to Python, whose plain integers would show a wrap in the field as a difference.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ....dialects.arrays import Tensor
from ....dialects.casm import ops as casm
from ....dialects.casm.encoding import assemble
from ....dialects.casm.instructions import PRIME
from ....dialects.casm.ops import MAIN, FunctionOp
from ....dialects.meta import from_attribute, module_of, to_attribute
from ....dialects.neuron import NeuronModel
from ....dialects.ports.interface import Interface, code_of
from ....interpreter.execution.executable import Executable, Function, State, raise_alarm
from ....support.diagnostics import NmcError
from .host import Failed, Host, Machine, Stopped

_CELLS, _CODE = "casm.cells", "nmc.code"

# One flat memory, in which segments lie far apart. The program is at 0.
STACK, INPUTS, STATE, SCRATCH, OUTPUTS, BITWISE, _END = (k << 26 for k in range(1, 8))
MOST_CELLS = 2**24
_ASSERT, _RET, _CALL = 4, 2, 1

_EXPRESSIONS: dict[type[Operation], str] = {
    casm.MovOp: "{}",
    casm.AddOp: "{} + {}",
    casm.SubOp: "{} - {}",
    casm.MulOp: "{} * {}",
    casm.DivOp: "{} // {}",
    casm.AndOp: "{} & {}",
    casm.SelectOp: "{1} if {0} else {2}",
}


def stand_in(interface: Interface, cells: Mapping[str, Any], code: bytes = b"") -> FuncOp:
    """A function without a body that stands for `code` (JSON words), or else for the module's."""
    op = interface.stand_in("casm", code or b" ")
    op.attributes[_CELLS] = to_attribute(cells)
    if not code:
        del op.attributes[_CODE]
    return op


def cells_of(op: Operation) -> Any:
    if _CELLS not in op.attributes:
        raise NmcError(f"expected the attribute {_CELLS}", op, hint="run --lower-to-casm")
    return from_attribute(op.attributes[_CELLS])


def _machine(op: Operation) -> Machine:
    if _CODE in op.attributes:
        return Vm([int(word, 16) for word in json.loads(code_of(op))])
    module = module_of(op)
    for main in module.ops:
        if isinstance(main, FuncOp) and main.sym_name.data == MAIN:
            from .loops import OverLoops

            return OverLoops(main, cells_of(op))
        if isinstance(main, FunctionOp) and main.symbol == MAIN and not main.is_allocated:
            return OverValues(module)
    return Vm([word for line in assemble(module) for word in line.words])


def host(op: Operation) -> Host:
    return Host(Interface.of(op).to_data() | {"cells": cells_of(op)}, _machine(op))


def _run(
    op: FuncOp, loaded: Host, inputs: Sequence[Tensor], count: int, first: int = 0, sample: int = 0
) -> list[Tensor]:
    """Run `count` steps, each in a fresh machine, since write-once memory is never freed."""
    cells, parts = loaded.interface["cells"], list[list[Tensor]]()
    try:
        for k in range(count):
            parts.append(loaded.step([x[k] for x in inputs], 1))
            newest = loaded.state[len(loaded.state) - cells["state"] :]
            for layer, start, stop, limit in cells.get("clipped", ()):
                if max(map(abs, newest[start:stop]), default=0) >= limit:
                    raise_alarm(f"{NeuronModel.HOLDS} '{layer}'", first + k, sample)
        parts = parts or [loaded.step(inputs, 0)]
    except Stopped as error:
        raise NmcError(str(error), op, code="FAULT") from None
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


def function(op: FuncOp) -> Function:
    loaded = host(op)
    return lambda inputs, threads: _run(op, loaded, inputs, len(inputs[0]) if inputs else 1)


class _OverTime(Executable):
    def __init__(self, op: FuncOp) -> None:
        interface, self._op, self._host = Interface.of(op), op, host(op)
        self.inputs, self.outputs = interface.inputs, interface.outputs

    def _new_memory(self, batch: int) -> Tensor:
        return np.zeros((batch, len(self._host.state)), np.int64)

    def _advance(
        self, inputs: Sequence[Tensor], ticks: int, state: State | None, threads: int
    ) -> list[Tensor]:
        inputs = [np.pad(x, ((0, 0), (0, ticks - x.shape[1]), (0, 0))) for x in inputs]
        memory = self._new_memory(len(inputs[0])) if state is None else state.memory
        own, answers = Host(self._host.interface, self._host.machine), list[list[Tensor]]()
        for k, sample in enumerate(zip(*inputs, strict=True)):
            own.state = memory[k].tolist()
            outputs = _run(self._op, own, sample, ticks, state.tick if state else 0, k)
            answers.append([y.reshape(ticks, -1) for y in outputs])
            memory[k] = own.state
        return [np.stack(answer) for answer in zip(*answers, strict=True)]


def executable(op: FuncOp) -> Executable:
    return _OverTime(op)


def first_memory(inputs: Sequence[int], state: Sequence[int]) -> dict[int, int]:
    return dict(enumerate(inputs, INPUTS)) | dict(enumerate(state, STATE))


def out_of_memory() -> Stopped:
    return Stopped(f"one step or call wrote more than {MOST_CELLS} cells; it may never end")


def _decoded(word: int) -> tuple[int, ...]:
    """The three offsets, then the fields of the flags from the lowest."""
    offsets = ((word >> 16 * k) % 2**16 - 2**15 for k in range(3))
    fields = ((48, 1), (49, 1), (50, 3), (53, 2), (55, 3), (58, 2), (60, 3))
    return (*offsets, *((word >> at) % 2**bits for at, bits in fields))


def _solved(total: int, known: int, logic: int) -> int:
    """The operand that makes a sum or a product come to `total`."""
    if logic == 1:
        return (total - known) % PRIME
    quotient, rest = divmod(total, known)
    return total * pow(known, -1, PRIME) % PRIME if rest else quotient


class Vm:
    def __init__(self, words: Sequence[int]) -> None:
        self._program, self._decoded = dict(enumerate(words)), dict[int, tuple[int, ...]]()
        self.steps = 0
        """Of all runs so far."""

    def __call__(
        self, count: int, inputs: list[int], state: list[int], gives: range, keeps: range
    ) -> list[list[int]]:
        memory = self._program | first_memory(*([x % PRIME for x in xs] for xs in (inputs, state)))
        frame = count, INPUTS, STATE, SCRATCH, OUTPUTS, BITWISE, 0, _END
        memory.update(enumerate(frame, STACK))
        try:
            self._run(memory, STACK + len(frame))
            return [
                [(memory[base + k] + PRIME // 2) % PRIME - PRIME // 2 for k in cells]
                for base, cells in ((OUTPUTS, gives), (STATE, keeps))
            ]
        except (KeyError, TypeError):
            raise Stopped("the program reads a cell that has no value") from None

    def _run(self, memory: dict[int, int], ap: int) -> None:
        """Execute instructions to the end. A call for each would double the time."""
        pc, fp, steps, decoded, get = 0, ap, 0, self._decoded, memory.get
        while pc != _END:
            if (fields := decoded.get(pc)) is None:
                fields = decoded[pc] = _decoded(memory[pc])
            to, left, right, dst_fp, op0_fp, source, logic, jump, advance, opcode = fields
            to += fp if dst_fp else ap
            left += fp if op0_fp else ap
            if source == 1:
                right, size = pc + 1, 2
            else:
                right, size = right + (ap if source == 4 else fp if source else memory[left]), 1
            result, steps = get(right), steps + 1
            if result is None:
                if BITWISE <= right < _END and (right - BITWISE) % 5 == 2:
                    if (x := memory[right - 2]) >> 251 or (y := memory[right - 1]) >> 251:
                        raise Stopped("the bitwise builtin was given a negative number")
                    result = x & y
                else:
                    result = _solved(memory[to], memory[left], logic) if logic else memory[to]
                memory[right] = result
            if logic:
                if (x := get(left)) is None:
                    x = memory[left] = _solved(memory[to], result, logic)
                result = (x + result if logic == 1 else x * result) % PRIME
            if opcode == _ASSERT:
                if memory.setdefault(to, result) != result:
                    raise Failed(get(ap - 1))
            elif opcode == _CALL:
                memory[to], memory[left] = fp, pc + size
                fp = ap = ap + 2
            elif opcode == _RET:
                fp = memory[to]
            if advance:
                ap += 1 if advance == 2 else result
            if not jump or (jump == 4 and not memory[to]):
                pc += size
                continue
            pc = result if jump == 1 else (pc + result) % PRIME
            if len(memory) > MOST_CELLS:
                raise out_of_memory()
        self.steps += steps


class _Source:
    """A function as Python source. Values and symbols are numbered, so no IR name enters it."""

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
