"""Lowering an op to machine code, and calling that code."""

import struct
from array import array
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.transforms.convert_scf_to_cf import ConvertScfToCf

from ...dialects.arrays import Tensor
from ...dialects.functions import callees
from ...dialects.loops import dtype_of
from ...dialects.neuron import NetworkOp
from ...dialects.ports.loops import Signature, is_loop_level, leading_arguments, learned_buffers
from ...dialects.ports.networks import network_ports, weight_ports
from ...interpreter.execution.executable import Executable, State, report, watched_in
from ...lowering.loops.conversion import ConvertNeuronToLoops, best_block
from ...lowering.loops.populations import narrowed
from ...lowering.neuron.simplify import FoldProjections
from ...lowering.neuron.ssm_to_neuron import ConvertSsmToNeuron
from ...lowering.tensor.constants import FoldConstants
from .calls import Compiled, address_of
from .jit import host_lanes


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


class _Kernel:
    """The loops for one length of block, compiled when first called."""

    def __init__(self, op: FuncOp | NetworkOp, block: int, opt_level: int) -> None:
        module, self._opt_level = _alone(op), opt_level
        for step in (ConvertNeuronToLoops(host_lanes(), block, watch=True), ConvertScfToCf()):
            step.apply(Context(), module)
        self.function, *self._callees = (op for op in module.ops if isinstance(op, FuncOp))
        self.signature = Signature.of(self.function)
        self._checked = not isinstance(op, NetworkOp)

    @cached_property
    def code(self) -> Compiled:
        sizes = [t.element_count() * dtype_of(t).itemsize for t in self.signature.buffers]
        zeroed, level = self.signature.zeroed, self._opt_level
        return Compiled(self.function, sizes, zeroed, level, self._callees, checked=self._checked)


class NativeExecutable(Executable):
    def __init__(self, op: FuncOp | NetworkOp, opt_level: int) -> None:
        self._op, self._opt_level = _as_network(op), opt_level
        self._block = best_block(self._op) if isinstance(self._op, NetworkOp) else 1
        if isinstance(self._op, NetworkOp):
            self.inputs, self.outputs = network_ports(self._op)
            self.learned, self._watched = weight_ports(self._op), watched_in(self._op)
            self._narrowed = narrowed(self._op)
        else:
            self.inputs, self.outputs = self._whole.signature.inputs, self._whole.signature.outputs
            self.learned, self._watched = tuple(learned_buffers(self._whole.function)), []
            self._narrowed = None
        if not self._narrowed:
            _ = self._whole  # What cannot be lowered is refused here, rather than in a run.
        self._wires = [port.wires for port in self.outputs]
        arguments = len(leading_arguments(self.inputs, self.outputs)) + bool(self._watched)
        self._words = struct.Struct(f"{2 * arguments}q")

    @cached_property
    def _whole(self) -> _Kernel:
        return _Kernel(self._op, self._block, self._opt_level)

    @cached_property
    def _for_small_counts(self) -> _Kernel:
        """The kernel without overflow checks, for inputs on which nothing can overflow."""
        assert self._narrowed
        return _Kernel(self._narrowed[1], self._block, self._opt_level)

    def _kernel(self, inputs: Sequence[Tensor], state: State | None) -> _Kernel:
        if state:
            return self._lasting
        if not self._narrowed:
            return self._whole
        for x in inputs:
            if x.size and x.item(x.argmax()) > self._narrowed[0]:  # Quicker to call than `max`.
                return self._whole
        return self._for_small_counts

    @cached_property
    def _lasting(self) -> _Kernel:
        """The kernel for samples that keep state. It has no blocks, which would multiply that."""
        return self._whole if self._block == 1 else _Kernel(self._op, 1, self._opt_level)

    def synapses(self, state: State, name: str) -> Tensor:
        kernel = self._lasting
        index = next(k for port, k in learned_buffers(kernel.function).items() if port.name == name)
        return kernel.code.buffer(state.memory, index).view(
            dtype_of(kernel.signature.buffers[index])
        )

    def _new_memory(self, batch: int) -> Tensor:
        return self._lasting.code.new_memory(batch)

    def _advance(
        self, inputs: Sequence[Tensor], ticks: int, state: State | None, threads: int
    ) -> list[Tensor]:
        batch, steps = inputs[0].shape[:2]
        values = [state.tick if state else 0, 0, ticks, 0, steps, 0]
        results: list[Tensor] = []
        for x in inputs:
            values += [address_of(x), x.nbytes // batch] * 2 + [x.itemsize == 1, 0]
        for wires in self._wires:
            results.append(y := np.empty((batch, ticks, wires), np.float32))
            values += [address_of(y), 4 * ticks * wires]
        # A numpy array would take longer to make and to look at than a short run does.
        alarms = array("B", silence := bytes(batch * (width := 4 * len(self._watched))))
        if width:
            values += [alarms.buffer_info()[0], width]
        code = self._kernel(inputs, state).code
        code.call(self._words.pack(*values), batch, threads, state and state.memory)
        if alarms.tobytes() != silence:
            codes = np.frombuffer(alarms, np.float32).reshape(batch, -1)
            for op, column in zip(self._watched, codes.T, strict=True):
                report(op, column, (state.tick if state else 0) + steps)
        return results
