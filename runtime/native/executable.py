"""Lowering an op to machine code, and calling that code."""

import struct
from array import array
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ...dialects.arrays import Tensor
from ...dialects.functions import callees
from ...dialects.loops import dtype_of
from ...dialects.neuron import Drawn, NetworkOp, Projection, Sparse
from ...dialects.ports.loops import (
    AS_EVENTS,
    EVENT_WORDS,
    Signature,
    is_loop_level,
    leading_arguments,
    learned_buffers,
)
from ...dialects.ports.networks import network_ports, weight_ports
from ...interpreter.execution.executable import Alarms, Bound, Executable, State, report, watched_in
from ...interpreter.execution.sparse import Listed, Signal, frames
from ...lowering.loops.conversion import ConvertNeuronToLoops, best_block
from ...lowering.loops.populations import narrowed
from ...lowering.neuron.algebra import stored_synapses
from ...lowering.neuron.simplify import FoldProjections
from ...lowering.neuron.ssm_to_neuron import ConvertSsmToNeuron
from ...lowering.scalars.control import scf_to_cf
from ...lowering.tensor.constants import FoldConstants
from ...support.memory import require_memory
from .calls import Compiled, address_of
from .jit import host_lanes

_MOST_WORK_WITH_GIL = 2**28


def _alone(op: FuncOp | NetworkOp) -> ModuleOp:
    """A copy of a model, with the kernels that it calls."""
    return ModuleOp(
        [each.clone() for each in (op, *(callees(op) if isinstance(op, FuncOp) else ()))]
    )


def _as_network(op: FuncOp | NetworkOp) -> FuncOp | NetworkOp:
    """A copy, which is a network unless it is at the loop level already."""
    module = _alone(op)
    if isinstance(op, FuncOp) and not is_loop_level(op):
        for step in (FoldConstants(), ConvertSsmToNeuron(), FoldProjections()):
            step.apply(Context(), module)
    return next(op for op in module.ops if isinstance(op, FuncOp | NetworkOp))


class _ConvertForLists(ConvertNeuronToLoops):
    listed = True


class _Kernel:
    """The loops for one length of block and one form of ports, compiled when first called."""

    def __init__(self, op: FuncOp | NetworkOp, block: int, listed: bool, opt_level: int) -> None:
        module, self._opt_level, self.listed = _alone(op), opt_level, listed
        convert = _ConvertForLists if listed else ConvertNeuronToLoops
        convert(host_lanes(), block, watch=True, team=True).apply(Context(), module)
        scf_to_cf(module)
        self.function, *self._callees = (op for op in module.ops if isinstance(op, FuncOp))
        self.signature = Signature.of(self.function)
        self._checked = not isinstance(op, NetworkOp)
        arguments = leading_arguments(self.signature.inputs, self.signature.outputs)
        self.words = struct.Struct(f"{2 * len(arguments)}q")

    @cached_property
    def code(self) -> Compiled:
        sizes = [t.element_count() * dtype_of(t).itemsize for t in self.signature.buffers]
        require_memory(sum(sizes), "a sample's state")
        zeroed, level = self.signature.zeroed, self._opt_level
        return Compiled(self.function, sizes, zeroed, level, self._callees, checked=self._checked)


class _Memory(NamedTuple):
    """The buffers of each sample, as one kernel lays them out."""

    kernel: _Kernel
    bytes: Tensor


class _Call:
    """The arguments of a kernel for a batch, with the arrays that it will fill."""

    def __init__(
        self, kernel: _Kernel, inputs: Sequence[Signal], first: int, ticks: int, watched: int
    ) -> None:
        batch, steps = inputs[0].shape[:2]
        self.values, self._held = [first, 0, ticks, 0, steps, 0], [*inputs]
        self._ports, self._ticks = kernel.signature.outputs[: -1 if watched else None], ticks
        values, no_events = self.values, (0, 0, 0, 0) if kernel.listed else ()
        for x in inputs:
            if isinstance(x, Listed):
                self._take_events(x)
            else:
                at, step = address_of(x), x.nbytes // batch
                values += (at, step, at, step, x.itemsize == 1, 0, *no_events)
        self.results: list[Tensor] = []
        for port in self._ports:
            if port.listed:
                # Room for every neuron to fire at every tick. Memory that is not touched is free.
                y = np.empty((batch, 1 + EVENT_WORDS * ticks * port.wires), np.int32)
                y[:, 0] = 0
            else:
                y = np.empty((batch, ticks, port.wires), np.float32)
            self.results.append(y)
            values += (address_of(y), y.nbytes // batch)
        if watched:
            # A numpy array would take longer to make and to look at than a short run does.
            self.silence = bytes(4 * batch * watched)
            self.alarms = array("B", self.silence)
            values += (self.alarms.buffer_info()[0], 4 * watched)

    def _take_events(self, x: Listed) -> None:
        (batch, steps, size), values = x.shape, x.values.astype(np.float32)
        starts = np.searchsorted(x.cells, np.arange(batch * steps + 1) * size).astype(np.int32)
        self._held += [values, starts, wires := (x.cells % size).astype(np.int32)]
        self.values += [0, 0, address_of(values), 0, AS_EVENTS, 0]
        self.values += [address_of(starts), 4 * steps, address_of(wires), 0]

    def answers(self) -> list[Signal]:
        pairs = zip(self._ports, self.results, strict=True)
        return [self._listed(y, port.wires) if port.listed else y for port, y in pairs]

    def _listed(self, words: Tensor, size: int) -> Listed:
        counts = words[:, 0]
        parts = [own[1 : 1 + EVENT_WORDS * count] for own, count in zip(words, counts, strict=True)]
        steps, wires, values = np.concatenate(parts).reshape(-1, EVENT_WORDS).T
        cells = (np.arange(len(words)).repeat(counts) * self._ticks + steps) * size + wires
        order = np.argsort(cells, kind="stable")
        return Listed(
            (len(words), self._ticks, size), cells[order], values[order].astype(np.float32)
        )


class NativeExecutable(Executable):
    def __init__(self, op: FuncOp | NetworkOp, opt_level: int) -> None:
        self._op, self._opt_level = _as_network(op), opt_level
        self._kernels: dict[tuple[int, bool, bool], _Kernel] = {}
        if isinstance(self._op, NetworkOp):
            self._block, self.work = best_block(self._op), _work(self._op)
            # One kernel then serves every run, so that rules are drawn and held once.
            self.lists, self.reads_lists = bool(self._op.rules), True
            self.inputs, self.outputs = network_ports(self._op)
            self.learned, self._watched = weight_ports(self._op), watched_in(self._op)
            self._narrowed = narrowed(self._op)
        else:
            self._block, self._narrowed, self._watched = 1, None, []
            whole = self._kernel(1, False)
            self.inputs, self.outputs = whole.signature.inputs, whole.signature.outputs
            self.learned = tuple(learned_buffers(whole.function))
        if not (self._narrowed or self.lists):
            self._kernel(self._block, False)  # What cannot be lowered is refused here.

    def _kernel(self, block: int, listed: bool, for_small_counts: bool = False) -> _Kernel:
        listed = (listed or self.lists) and isinstance(self._op, NetworkOp)
        if (key := (block, listed, for_small_counts)) not in self._kernels:
            op = self._narrowed[1] if self._narrowed and for_small_counts else self._op
            self._kernels[key] = _Kernel(op, block, listed, self._opt_level)
        return self._kernels[key]

    def _are_small(self, inputs: Sequence[Signal]) -> bool:
        """Whether nothing can overflow on these inputs, so that a kernel need not watch for it."""
        if not self._narrowed:
            return False
        for x in inputs:
            x = x.values if isinstance(x, Listed) else x
            if x.size and x.item(x.argmax()) > self._narrowed[0]:  # Quicker to call than `max`.
                return False
        return True

    def synapses(self, state: State, name: str) -> Tensor:
        kernel, memory = state.memory
        index = next(k for port, k in learned_buffers(kernel.function).items() if port.name == name)
        return kernel.code.buffer(memory, index).view(dtype_of(kernel.signature.buffers[index]))

    def _new_memory(self, batch: int) -> _Memory:
        """Without blocks, which would multiply the state of a stream."""
        return _Memory(kernel := self._kernel(1, False), kernel.code.new_memory(batch))

    def new_run(self, batch: int, listed: bool) -> State:
        kernel = self._kernel(self._block, listed)
        return State(self, batch, _Memory(kernel, kernel.code.new_memory(batch)))

    def _advance(
        self, inputs: Sequence[Tensor], ticks: int, state: State | None, threads: int
    ) -> list[Tensor]:
        answers: list[Any] = self._run(inputs, ticks, state, threads, listed=False)
        return [frames(y, np.float32) for y in answers] if self.lists or state else answers

    def _advance_listed(
        self, inputs: Sequence[Signal], ticks: int, state: State | None, threads: int
    ) -> list[Signal]:
        return self._run(inputs, ticks, state, threads, listed=True)

    def _run(
        self, inputs: Sequence[Signal], ticks: int, state: State | None, threads: int, listed: bool
    ) -> list[Signal]:
        kernel, memory = (
            state.memory
            if state
            else (self._kernel(self._block, listed, self._are_small(inputs)), None)
        )
        inputs = inputs if kernel.listed or not listed else [*map(frames, inputs)]
        (batch, steps), first = inputs[0].shape[:2], state.tick if state else 0
        call = _Call(kernel, inputs, first, ticks, len(self._watched))
        kernel.code.call(kernel.words.pack(*call.values), batch, threads, memory)
        if self._watched and call.alarms.tobytes() != call.silence:
            self._report(call, batch, first + steps)
        return call.answers() if kernel.listed else [*call.results]

    def _report(self, call: _Call, batch: int, steps: int) -> None:
        codes = np.frombuffer(call.alarms, np.float32).reshape(batch, -1)
        for op, column in zip(self._watched, codes.T, strict=True):
            report(op, column, steps)
        codes[:] = 0

    def bind(
        self,
        inputs: Sequence[Tensor],
        buffer: Tensor,
        guard: Tensor,
        state: State,
        threads: int,
        alarms: Alarms,
    ) -> Bound | None:
        (kernel, memory), steps = state.memory, inputs[0].shape[1]
        if steps * state.batch * self.work > _MOST_WORK_WITH_GIL:
            return None
        call, held = _Call(kernel, inputs, state.tick, steps, len(self._watched)), (buffer, guard)
        if (run := kernel.code.bound(call.values, state.batch, threads, memory, *held)) is None:
            return None

        def watching(x: Any) -> bool:
            done = run(x)
            if call.alarms.tobytes() != call.silence:
                with alarms:
                    self._report(call, state.batch, state.tick + steps)
            return done

        def answers() -> list[Tensor]:
            whole = [frames(y, np.float32).copy() for y in call.answers()]
            for port, y in zip(kernel.signature.outputs, call.results, strict=False):
                if port.listed:
                    y[:, 0] = 0
            return whole

        advance = watching if self._watched else run
        return Bound(advance, None if kernel.listed else call.results, answers)


def _work(network: NetworkOp) -> int:
    """A neuron costs as much as many products in a full matrix, and a single synapse as a few."""
    total = 16 * sum(source.size for source in network.sources.values())
    for op in network.all(Projection):
        if isinstance(op.weights, Drawn):
            total += 4 * op.weights.expected
        else:
            each = 64 if op.is_plastic else 4 if isinstance(op.weights, Sparse) else 1
            total += each * stored_synapses(op.weights)
    return total
