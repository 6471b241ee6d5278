"""Running a partitioned model: stage after stage, each over a whole chunk of time."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue

from ...dialects import nn
from ...dialects.arrays import Tensor
from ...dialects.device import (
    LaunchOp,
    is_step,
    launches_network,
    next_states,
    step_inputs,
    step_outputs,
    timing,
)
from ...dialects.functions import outline
from ...dialects.neuron import NetworkOp
from ...dialects.ports.networks import Port
from ...dialects.ports.tensors import tensor_ports
from ...support.diagnostics import NmcError
from .executable import Executable, Function, State
from .inputs import checked_values

_Key: TypeAlias = SSAValue | str
"""A value of the model, or the name of a probe."""

# What passes between the stages of a tensor model, such as spikes, can dwarf its inputs.
_HELD_VALUES = 1 << 25


def _size(value: SSAValue) -> int:
    return math.prod(nn.shape_of(value))


class _Call:
    """A stage that is a function on tensors. Without states, all steps are samples of one call."""

    def __init__(
        self,
        function: Function | None,
        args: Sequence[SSAValue],
        results: Sequence[SSAValue],
        states: Mapping[SSAValue, SSAValue],
    ) -> None:
        self._function, self._args, self._results, self._states = function, args, results, states
        outer = (v for v in (*args, *states.values()) if v not in states and v not in results)
        self.takes = list(dict.fromkeys(outer))
        self.gives: dict[_Key, Port] = {v: Port("", nn.shape_of(v)) for v in (*results, *states)}

    def new_memory(self, batch: int, lasting: bool) -> dict[SSAValue, Tensor]:
        return {state: np.zeros((batch, _size(state)), np.float32) for state in self._states}

    def advance(
        self, inputs: Sequence[Tensor], batch: int, ticks: int, memory: Any, threads: int
    ) -> list[Tensor]:
        arrays = {v: np.asarray(x, np.float32) for v, x in zip(self.takes, inputs, strict=True)}
        if not ticks:
            return [np.zeros((batch, 0, port.size), np.float32) for port in self.gives.values()]
        if not self._states:
            self._call(arrays, batch * ticks, threads)
            return [arrays[value].reshape(batch, ticks, -1) for value in self._results]
        history: list[list[Tensor]] = []
        for tick in range(ticks):
            self._call(now := {v: x[:, tick] for v, x in arrays.items()} | memory, batch, threads)
            history.append([now[v].reshape(batch, -1) for v in (*self._results, *self._states)])
            memory |= {state: now[value] for state, value in self._states.items()}
        return [np.stack(trace, axis=1) for trace in zip(*history, strict=True)]

    def _call(self, values: dict[SSAValue, Tensor], count: int, threads: int) -> None:
        if self._function:
            given = [values[v].reshape(count, *nn.shape_of(v)) for v in self._args]
            for value, y in zip(self._results, self._function(given, threads), strict=True):
                values[value] = np.broadcast_to(y, (count, *y.shape[1:]))


class _Network:
    """A stage that is a network within a step. It keeps its state from tick to tick."""

    def __init__(self, op: LaunchOp, executable: Executable, sent: Mapping[_Key, Port]) -> None:
        self.executable, self.takes = executable, list(op.inputs)
        values = dict(zip((port.port for port in op.output_ports), op.outputs, strict=True))
        self.gives: dict[_Key, Port] = {values.get(p.name, p.name): p for p in executable.outputs}
        pairs = zip(executable.inputs, self.takes, strict=True)
        self._unsure = [not _is_within(sent.get(value), port) for port, value in pairs]

    def new_memory(self, batch: int, lasting: bool) -> State | None:
        return self.executable.new_state(batch) if lasting else None

    def advance(
        self, inputs: Sequence[Tensor], batch: int, ticks: int, memory: Any, threads: int
    ) -> list[Tensor]:
        feeds = zip(self.executable.inputs, inputs, self._unsure, strict=True)
        arrays = [checked_values(port, x) if unsure else x for port, x, unsure in feeds]
        silence = ticks - arrays[0].shape[1]
        return self.executable.advance(arrays, extra_steps=silence, state=memory, threads=threads)


def _is_within(sent: Port | None, port: Port) -> bool:
    """Whether all that `sent` may carry is known to suit `port`."""
    if port.range is None or sent is None or sent.range is None:
        return port.range is None
    return port.range[0] <= sent.range[0] and sent.range[1] <= port.range[1]


@dataclass
class _Memory:
    """A stage's state, and a queue for each operand that arrives before the stage can use it."""

    own: Any
    queues: list[Tensor]

    def delayed(self, arrays: Sequence[Tensor], ticks: int) -> list[Tensor]:
        """Pass each array, and the silence after it, through its queue."""
        due: list[Tensor] = []
        for index, x in enumerate(arrays):
            if self.queues[index].size or x.shape[1] < ticks:
                x = np.concatenate([self.queues[index], _padded(x, ticks)], axis=1)
                self.queues[index] = x[:, ticks:].copy()
            due.append(x[:, :ticks])
        return due


def _padded(x: Tensor, ticks: int, start: int = 0) -> Tensor:
    """`x` from tick `start`, with silence around it. np.pad would take longer than a short run."""
    if x.shape[1] == ticks:
        return x
    whole = np.zeros((len(x), ticks, x.shape[2]), x.dtype)
    whole[:, start : start + x.shape[1]] = x
    return whole


class Partitioned(Executable):
    """Runs the stages on one count of ticks. Each starts when its operands answer step 0.

    A tensor model is the case of one tick: its networks run from rest, within a call.
    """

    def __init__(
        self,
        function: FuncOp,
        on_host: Callable[[FuncOp], Function],
        on_device: Callable[[Operation], Function],
        network: Callable[[NetworkOp], Executable],
    ) -> None:
        takes, gives = tensor_ports(function)
        self._takes, results = step_inputs(function), step_outputs(function)
        self._ports: dict[_Key, Port] = dict(zip(self._takes, takes, strict=False))
        """Each value that passes between stages, with the tick at which it answers step 0."""
        self._constants: dict[_Key, Tensor] = {}
        self._stages: list[tuple[_Call | _Network, int]] = []

        over_time, states, waiting = is_step(function), next_states(function), list[Operation]()
        starts = timing(function)[0] if over_time else dict.fromkeys(function.body.ops, 0)
        for op in function.body.ops:
            # A step's other launches may lie on a loop through a state, so they go with the host.
            is_stage = launches_network(op) if over_time else isinstance(op, LaunchOp)
            if isinstance(op, nn.ConstantOp):
                self._constants[op.result] = op.value.values.reshape(1, 1, -1)
            elif not (is_stage or isinstance(op, ReturnOp)):
                waiting.append(op)
            else:
                part, args, made = outline(function.sym_name.data, waiting)
                own = self._first_read(states, [*waiting, op], made)
                if made or own:
                    call = _Call(on_host(part) if made else None, args, made, own)
                    self._add(call, starts[waiting[0] if waiting else op])
                waiting = []
            if not (is_stage and isinstance(op, LaunchOp)):
                continue
            if not launches_network(op):
                self._add(_Call(on_device(op.program), op.inputs, op.outputs, {}), 0)
            elif over_time:
                self._add(_Network(op, network(op.network.clone()), self._ports), starts[op])
            else:
                call = _from_rest(op, network(op.network.clone()))
                self._add(_Call(call, op.inputs, op.outputs, {}), 0)

        named: dict[str, _Key] = {port.name: v for port, v in zip(gives, results, strict=False)}
        # A probe of a layer that is a result under its own name adds nothing.
        named |= {key: key for key in self._ports if isinstance(key, str) and key not in named}
        declared = {port.name: port for port in gives}
        self._gives, self.inputs = list(named.values()), takes[: len(self._takes)]
        self.outputs = tuple(
            replace(self._ports.get(key) or declared[name], name=name, origin=None)
            for name, key in named.items()
        )
        self._learners = {
            port.name: (index, stage.executable, replace(port, lag=start + port.lag))
            for index, (stage, start) in enumerate(self._stages)
            if isinstance(stage, _Network)
            for port in stage.executable.learned
        }
        self.learned = tuple(port for _, _, port in self._learners.values())
        self.work = sum(x.executable.work for x, _ in self._stages if isinstance(x, _Network))

    def _add(self, stage: _Call | _Network, start: int) -> None:
        self._stages.append((stage, start))
        self._ports |= {key: replace(p, lag=start + p.lag) for key, p in stage.gives.items()}

    def _first_read(
        self, states: Mapping[SSAValue, SSAValue], ops: list[Operation], made: Sequence[SSAValue]
    ) -> dict[SSAValue, SSAValue]:
        """The states that these ops are the first to read, each with its next value."""
        own: dict[SSAValue, SSAValue] = {}
        pending = [value for op in ops for value in op.operands]
        while pending:
            if (state := pending.pop()) in states and state not in self._ports and state not in own:
                own[state] = value = states[state]
                pending.append(value)
                known = value in self._ports or value in made or value in states
                if not known and nn.constant_value(value) is None:
                    raise NmcError("a state is fed back around a stage of the chip", ops[-1])
        return own

    def synapses(self, state: State, name: str) -> Tensor:
        index, executable, _ = self._learners[name]
        return executable.synapses(state.memory[index].own, name)

    def _new_memory(self, batch: int, *, lasting: bool = True) -> list[_Memory]:
        def queue(value: SSAValue, start: int) -> Tensor:
            wait = start - self._ports[value].lag if value in self._ports else 0
            return np.zeros((batch, wait, _size(value)), np.uint8)

        return [
            _Memory(stage.new_memory(batch, lasting), [queue(v, start) for v in stage.takes])
            for stage, start in self._stages
        ]

    def _advance(
        self, inputs: Sequence[Tensor], ticks: int, state: State | None, threads: int
    ) -> list[Tensor]:
        batch = len(inputs[0]) if inputs else 1
        memories = state.memory if state else self._new_memory(batch, lasting=False)
        values = dict[_Key, Tensor](zip(self._takes, inputs, strict=True))

        def read(key: _Key) -> Tensor:
            if key in values:
                return values[key]
            return np.broadcast_to(self._constants[key], (batch, ticks, self._constants[key].size))

        for (stage, start), memory in zip(self._stages, memories, strict=True):
            arrays = list(map(read, stage.takes))
            # A network that reads only the model's inputs runs on through their silence by itself.
            if start or isinstance(stage, _Call) or not set(stage.takes) <= set(self._takes):
                arrays = memory.delayed(arrays, ticks)
            asleep = min(ticks, max(0, start - (state.tick if state else 0)))
            arrays = [x[:, asleep:] for x in arrays]
            answers = stage.advance(arrays, batch, ticks - asleep, memory.own, threads)
            for key, y in zip(stage.gives, answers, strict=True):
                values[key] = _padded(y, ticks, asleep)
        results = [_padded(read(key), ticks) for key in self._gives]
        # No result may share memory with an input or a constant.
        return [
            y.astype(np.float32, copy=key in self._takes or not y.flags.writeable)
            for key, y in zip(self._gives, results, strict=True)
        ]

    def as_function(self) -> Function:
        """A tensor model as a function over samples, of which it holds a few at a time."""
        count = max(1, _HELD_VALUES // sum(port.size for port in self._ports.values()))

        def run(inputs: Sequence[Tensor], threads: int) -> list[Tensor]:
            size, chunks = max(count, threads), list[list[Tensor]]()
            for first in range(0, len(inputs[0]) if inputs else 1, size):
                pairs = zip(inputs, self.inputs, strict=True)
                some = [x[first : first + size].reshape(-1, 1, port.size) for x, port in pairs]
                chunks.append(self._advance(some, 1, None, threads))
            columns = zip(self.outputs, *chunks, strict=True)
            return [np.concatenate(parts).reshape(-1, *port.shape) for port, *parts in columns]

        return run


def _from_rest(op: LaunchOp, network: Executable) -> Function:
    """The launch of a network in a tensor model. Each row of its operands is a run of its own."""
    steps, names = op.leading[-1], [port.name for port in network.outputs]
    wanted = [names.index(port.port) for port in op.output_ports]
    lags = [network.outputs[index].lag for index in wanted]
    shapes = list(map(nn.shape_of, op.outputs))

    def run(inputs: Sequence[Tensor], threads: int) -> list[Tensor]:
        pairs = zip(network.inputs, inputs, strict=True)
        rows = [checked_values(port, x.reshape(-1, steps, port.size)) for port, x in pairs]
        ticks = network.advance(rows, extra_steps=max(lags), threads=threads)
        return [
            ticks[index][:, lag : lag + steps].reshape(-1, *shape)
            for index, lag, shape in zip(wanted, lags, shapes, strict=True)
        ]

    return run
