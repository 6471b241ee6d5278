"""Machine code for a tensor model, and for a model over time whose step is not a network."""

import struct
from collections.abc import Sequence

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ...dialects import nn, ssm
from ...dialects.arrays import Array, Tensor, aligned_empty
from ...dialects.functions import callees, is_tensor_model
from ...dialects.ports.tensors import arena_size, step_ports, tensor_ports
from ...interpreter.execution.executable import Executable, State
from ...interpreter.execution.pieces import Pace
from ...lowering.kernels import ConvertNnToLoops
from ...lowering.scalars.control import scf_to_cf
from ...lowering.tensor.constants import FoldBatchNorm, FoldConstants
from ...lowering.tensor.steps import one_step, widened
from .calls import Compiled, address_of
from .jit import host_lanes

# Each length is compiled when first needed. Longer chunks read the weights less often.
_LENGTHS = (64, 8, 1)


class NativeFunction:
    """A compiled tensor model. Those that share `tables` keep one copy of common weights."""

    def __init__(
        self, op: FuncOp, opt_level: int, tables: dict[Array, Tensor] | None = None
    ) -> None:
        module = ModuleOp([function.clone() for function in (op, *callees(op))])
        for step in (FoldConstants(), FoldBatchNorm(), ConvertNnToLoops(host_lanes())):
            step.apply(Context(), module)
        scf_to_cf(module)
        function, *kernels = (op for op in module.ops if isinstance(op, FuncOp))
        self._outputs = tensor_ports(function)[1]
        sizes, checked = [arena_size(function)], not is_tensor_model(op)
        self._code = Compiled(function, sizes, 0, opt_level, kernels, tables, checked)
        self._room = 1
        """The samples that are known to take only a moment. More go in pieces, for Ctrl-C."""

    def __call__(self, inputs: Sequence[Tensor], threads: int) -> list[Tensor]:
        samples = len(inputs[0]) if inputs else 1
        given = [np.require(x, np.float32, ["C", "A"]) for x in inputs]
        results = [
            aligned_empty(samples * port.size, np.float32).reshape(samples, *port.shape)
            for port in self._outputs
        ]
        arrays = [(address_of(x), x.nbytes // samples) for x in (*given, *results)]
        pace = None if samples <= max(self._room, threads) else Pace(self._room, samples)
        for span in pace.spans(threads) if pace else [slice(0, samples)]:
            words = [word for at, step in arrays for word in (at + span.start * step, step)]
            self._code.call(struct.pack(f"{len(words)}q", *words), span.stop - span.start, threads)
        self._room = pace.room if pace else self._room
        return results


class SteppedExecutable(Executable):
    def __init__(self, model: FuncOp, opt_level: int) -> None:
        self.inputs, self.outputs = step_ports(model)
        self._states = [nn.shape_of(state) for state in ssm.unpack_model(model)[0].states]
        self._step, self._opt_level = one_step(model), opt_level
        can_widen = widened(self._step, len(self._states), 2) is not None
        self._lengths = _LENGTHS if can_widen else (1,)
        self._functions: dict[int, NativeFunction] = {}
        self._tables: dict[Array, Tensor] = {}

    def _function(self, steps: int) -> NativeFunction:
        if steps not in self._functions:
            model = self._step if steps == 1 else widened(self._step, len(self._states), steps)
            assert model is not None
            self._functions[steps] = NativeFunction(model, self._opt_level, self._tables)
        return self._functions[steps]

    def _new_memory(self, batch: int) -> list[Tensor]:
        return [np.zeros((batch, *shape), np.float32) for shape in self._states]

    def _advance(
        self, inputs: Sequence[Tensor], ticks: int, state: State | None, threads: int
    ) -> list[Tensor]:
        batch, steps = inputs[0].shape[:2]
        state, done = state or self.new_state(batch), 0
        inputs = [np.pad(x, ((0, 0), (0, ticks - steps), (0, 0))) for x in inputs]
        results = [np.empty((batch, ticks, port.size), np.float32) for port in self.outputs]
        while done < ticks:
            length = next(length for length in self._lengths if done + length <= ticks)
            span = slice(done, done + length)
            answers = self._function(length)(
                [*(x[:, span] for x in inputs), *state.memory], threads
            )
            for result, answer in zip(results, answers, strict=False):
                result[:, span] = answer.reshape(batch, length, -1)
            state.memory, done = answers[len(results) :], done + length
        return results
