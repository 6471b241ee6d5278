"""Running a step in which devices take turns, over whole chunks of time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from ...dialects import nn
from ...dialects.arrays import Tensor
from ...dialects.functions import function_from
from ...dialects.neuron import RunOp
from ...dialects.ports.networks import Port
from ...dialects.ports.tensors import tensor_ports
from ...dialects.stepping import next_states, step_inputs, step_outputs
from ...support.diagnostics import NmcError
from .executable import Executable, State
from .functions import Function
from .inputs import checked_values

_Key: TypeAlias = SSAValue | str
"""A value, or the name of a probe."""


class _Between:
    """The ops between the chip's stages. Without state, all steps are samples of one call."""

    lag = 0

    def __init__(
        self,
        ops: Sequence[Operation],
        states: dict[SSAValue, SSAValue],
        prepare: Callable[[FuncOp], Function],
    ) -> None:
        inside = set(ops)
        read = dict.fromkeys(v for op in ops for v in op.operands if v.owner not in inside)
        constants = [v.owner for v in read if isinstance(v.owner, nn.ConstantOp)]
        self._args = [value for value in read if value.owner not in constants]
        self._made = [
            v for op in ops for v in op.results if any(u.operation not in inside for u in v.uses)
        ]
        self._states = states
        outer = (v for v in (*self._args, *states.values()) if v not in (*states, *self._made))
        self.takes: list[SSAValue] = list(dict.fromkeys(outer))
        self.gives: list[_Key] = [*self._made, *states]
        block = Block(arg_types=[value.type for value in self._args])
        copies = dict[SSAValue, SSAValue](zip(self._args, block.args, strict=True))
        block.add_ops([op.clone(copies) for op in (*constants, *ops)])
        results = [copies[value] for value in self._made]
        self._function = prepare(function_from("step", block, results)) if results else None

    def new_memory(self, batch: int) -> dict[SSAValue, Tensor]:
        return {s: np.zeros((batch, *nn.shape_of(s)), np.float32) for s in self._states}

    def _once(self, values: dict[SSAValue, Tensor], count: int, threads: int) -> None:
        if self._function:
            given = [values[v].reshape(count, *nn.shape_of(v)) for v in self._args]
            for value, y in zip(self._made, self._function(given, threads), strict=True):
                values[value] = np.broadcast_to(y, (count, *y.shape[1:]))

    def advance(
        self, inputs: Sequence[Tensor], size: tuple[int, int], memory: "_Memory", threads: int
    ) -> list[Tensor]:
        (batch, steps), arrays = size, [np.asarray(x, np.float32) for x in inputs]
        if not self._states:
            self._once(values := dict(zip(self.takes, arrays, strict=True)), batch * steps, threads)
            return [values[value].reshape(batch, steps, -1) for value in self._made]
        history: list[list[Tensor]] = []
        for step in range(steps):
            values = {
                v: x[:, step] for v, x in zip(self.takes, arrays, strict=True)
            } | memory.states
            self._once(values, batch, threads)
            history.append([values[v].reshape(batch, -1) for v in (*self._made, *self._states)])
            memory.states = {state: values[value] for state, value in self._states.items()}
        return [np.stack(trace, axis=1) for trace in zip(*history, strict=True)]


class _Chip:
    def __init__(self, op: RunOp, executable: Executable) -> None:
        self.executable, self.takes = executable, list(op.inputs)
        values = dict(zip((port.port for port in op.output_ports), op.outputs, strict=True))
        self.gives: list[_Key] = [values.get(port.name, port.name) for port in executable.outputs]
        self.probes = [port for port in executable.outputs if port.name not in values]
        self.lag = max(port.lag for port in executable.outputs)

    def advance(
        self, inputs: Sequence[Tensor], size: tuple[int, int], memory: "_Memory", threads: int
    ) -> list[Tensor]:
        inner = self.executable
        state = memory.chip = memory.chip or inner.new_state(size[0])
        start, counts = state.tick, list(map(checked_values, inner.inputs, inputs))
        ticks = inner.advance(counts, state=state, threads=threads)
        return [y[:, max(0, p.lag - start) :] for p, y in zip(inner.outputs, ticks, strict=True)]


@dataclass
class _Memory:
    """`waiting` holds the steps of each operand that came before the turn could use them."""

    states: dict[SSAValue, Tensor]
    waiting: list[Tensor | None]
    chip: State | None = None

    def take(self, arrivals: Sequence[Tensor | None], steps: int) -> list[Tensor]:
        taken: list[Tensor] = []
        for index, new in enumerate(arrivals):
            if parts := [x for x in (self.waiting[index], new) if x is not None]:
                x = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
                self.waiting[index] = x[:, steps:].copy() if x.shape[1] > steps else None
                taken.append(x[:, :steps])
        return taken


class StepExecutable(Executable):
    """Each turn runs behind the input by the latencies of the chip's stages before it."""

    def __init__(
        self,
        function: FuncOp,
        on_tensors: Callable[[FuncOp], Function],
        on_chip: Callable[[Operation], Executable],
    ) -> None:
        function = function.clone()
        self._takes, self._turns = step_inputs(function), list[_Between | _Chip]()
        states, known, ops = next_states(function), set(self._takes), list[Operation]()
        self._constants: dict[_Key, Tensor] = {}
        for op in function.body.ops:
            if isinstance(op, nn.ConstantOp):
                self._constants[op.result] = op.value.values.reshape(1, 1, -1)
            elif not isinstance(op, RunOp | ReturnOp):
                ops.append(op)
            else:
                known.update(value for inner in ops for value in inner.results)
                own = _first_read(states, [*ops, op], known)
                self._turns += [_Between(ops, own, on_tensors)] if ops or own else []
                self._turns += [_Chip(op, on_chip(op.network))] if isinstance(op, RunOp) else []
                known.update(own, op.results)
                ops = []
        chips = [turn for turn in self._turns if isinstance(turn, _Chip)]
        takes, gives = tensor_ports(function)
        results, probes = step_outputs(function), [port for chip in chips for port in chip.probes]
        # A probe of a layer that is a result under its own name adds nothing.
        probes = [port for port in probes if all(port.name != other.name for other in gives)]
        self._gives: list[_Key] = [*results, *(port.name for port in probes)]
        self._lag = sum(chip.lag for chip in chips)
        self.inputs = tuple(takes[: len(self._takes)])
        ports: list[Port] = [*gives[: len(results)], *probes]
        self.outputs = tuple(replace(port, lag=self._lag, origin=None) for port in ports)

    def _new_memory(self, batch: int) -> list[_Memory]:
        turns = [
            _Memory(x.new_memory(batch) if isinstance(x, _Between) else {}, [None] * len(x.takes))
            for x in self._turns
        ]
        return [*turns, _Memory({}, [None] * len(self._gives))]

    def _advance(
        self, inputs: Sequence[Tensor], ticks: int, state: State | None, threads: int
    ) -> list[Tensor]:
        batch, given = inputs[0].shape[:2]
        state, behind = state or self.new_state(batch), 0
        padded = (np.pad(x, ((0, 0), (0, ticks - given), (0, 0))) for x in inputs)
        values = dict[_Key, Tensor](zip(self._takes, padded, strict=True))

        def due(keys: Sequence[_Key], memory: _Memory) -> tuple[list[Tensor], int]:
            steps = min(ticks, max(0, state.tick + ticks - behind))
            for key in self._constants.keys() & keys:
                constant = self._constants[key]
                values[key] = np.broadcast_to(constant, (batch, steps, constant.size))
            return memory.take([values.get(key) for key in keys], steps), steps

        for turn, memory in zip(self._turns, state.memory, strict=False):
            operands, steps = due(turn.takes, memory)
            if steps:
                results = turn.advance(operands, (batch, steps), memory, threads)
                values.update(zip(turn.gives, results, strict=True))
            behind += turn.lag
        answers, steps = due(self._gives, state.memory[-1])
        outputs = [np.zeros((batch, ticks, port.size), np.float32) for port in self.outputs]
        for output, answer in zip(outputs, answers, strict=True) if steps else ():
            output[:, ticks - steps :] = answer
        return outputs


def _first_read(
    states: dict[SSAValue, SSAValue], ops: Sequence[Operation], known: set[SSAValue]
) -> dict[SSAValue, SSAValue]:
    """The states that these ops are the first to read, each with its next value."""
    own: dict[SSAValue, SSAValue] = {}
    pending = [value for op in ops for value in op.operands]
    while pending:
        if (state := pending.pop()) in states and state not in known and state not in own:
            own[state] = value = states[state]
            pending.append(value)
            if value not in known and value not in states and nn.constant_value(value) is None:
                raise NmcError("a state is fed back around a stage of the chip", ops[-1])
    return own
