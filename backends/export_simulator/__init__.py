"""Running a model that has been exported to StableHLO or linalg. Both engines interpret it."""

import importlib
from collections.abc import Sequence

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.utils.exceptions import VerifyException

from ...dialects.arrays import Tensor
from ...dialects.ports.exports import signature_of
from ...interpreter.execution.executable import Executable, Function, State
from ...support.diagnostics import NmcError
from .machine import Routine, for_all

# Samples are taken together, but only so many elements of input at once.
_ELEMENTS = 1 << 20


def function(model: FuncOp) -> Function:
    for name in ("stablehlo", "linalg"):
        importlib.import_module(f"{__name__}.{name}")
    signature_of(model)
    try:
        routine = Routine(model.body.block)
    except VerifyException as error:
        raise NmcError(str(error), model) from None

    @np.errstate(all="ignore")
    def run(inputs: Sequence[Tensor], threads: int) -> list[Tensor]:
        samples = max(map(len, inputs), default=1)
        most = max(1, _ELEMENTS // (1 + sum(x[0].size for x in inputs)))
        parts: list[list[Tensor]] = []
        for first in range(0, samples, most):
            results = routine(*(x[first : first + most] if len(x) > 1 else x for x in inputs))
            parts.append([for_all(min(most, samples - first), y) for y in results])
        return [np.concatenate(result) for result in zip(*parts, strict=True)]

    return run


class ExportedExecutable(Executable):
    """Fills the function's fixed block of samples and steps as often as it takes."""

    def __init__(self, model: FuncOp) -> None:
        _, self.inputs, self.outputs, block, self._states = signature_of(model)
        assert block is not None
        self._block, self._function = block, function(model)

    def _new_memory(self, batch: int) -> list[Tensor]:
        groups = -(-batch // self._block.batch)
        return [np.zeros((groups, *shape), np.float32) for shape in self._states]

    def _advance(
        self, inputs: Sequence[Tensor], ticks: int, state: State | None, threads: int
    ) -> list[Tensor]:
        rows, steps, batch = self._block.batch, self._block.steps, len(inputs[0])
        if not self._block.resumes and (state is not None or ticks > steps):
            raise NmcError(
                f"this model was exported for whole runs of up to {steps} steps, "
                f"so it cannot {'stream' if state else f'take {ticks}'}",
                hint="without --option steps, it takes any number",
            )
        state = state or self.new_state(batch)
        results = [np.empty((batch, ticks, port.size), np.float32) for port in self.outputs]
        for first in range(0, ticks, steps):
            live, given = min(steps, ticks - first), list[Tensor]()
            for port, x in zip(self.inputs, inputs, strict=True):
                part = x[:, first : first + steps].astype(np.float32)
                padding = (0, -batch % rows), (0, steps - part.shape[1]), (0, 0)
                given.append(np.pad(part, padding).reshape(-1, rows, steps, *port.shape))
            count = [np.array([live], np.int32)] * self._block.resumes
            answers = self._function([*given, *state.memory, *count], threads)
            for result, y in zip(results, answers, strict=False):
                result[:, first : first + live] = y.reshape(-1, steps, result.shape[2])[
                    :batch, :live
                ]
            state.memory = answers[len(results) :]
        return results


def executable(model: FuncOp) -> Executable:
    return ExportedExecutable(model)
