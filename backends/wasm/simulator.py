"""Running the module of a `wasm` artifact, in wasmtime."""

import threading
from collections.abc import Generator, Sequence
from contextlib import contextmanager

import numpy as np
from xdsl.dialects.func import FuncOp

from ...dialects.arrays import Tensor
from ...dialects.ports.interface import Interface, code_of
from ...interpreter.execution.executable import Executable, Function, State
from ...support.diagnostics import NmcError
from .host import Host, Stopped


class _Guarded:
    """A wasmtime instance behind a lock, since all its callers share one memory."""

    def __init__(self, op: FuncOp) -> None:
        self._op, self._lock = op, threading.Lock()
        try:
            self._host = Host(code_of(op))
        except ImportError:
            raise NmcError(
                "a wasm artifact runs in wasmtime, which is not installed",
                op,
                hint="pip install 'nmc[wasm]'",
            ) from None
        except Stopped as error:
            raise NmcError(str(error), op) from None

    @contextmanager
    def locked(self) -> Generator[Host]:
        try:
            with self._lock:
                yield self._host
        except Stopped as error:
            raise NmcError(str(error), self._op, code="FAULT") from None


def function(op: FuncOp) -> Function:
    module = _Guarded(op)

    def run(inputs: Sequence[Tensor], threads: int) -> list[Tensor]:
        with module.locked() as host:
            return host.step(inputs, len(inputs[0]) if inputs else 1)

    return run


class _OverTime(Executable):
    def __init__(self, op: FuncOp) -> None:
        interface, self._module = Interface.of(op), _Guarded(op)
        self.inputs, self.outputs = interface.inputs, interface.outputs

    def _new_memory(self, batch: int) -> Tensor:
        with self._module.locked() as host:
            return np.zeros((batch, host.state.size), np.uint8)

    def _advance(
        self, inputs: Sequence[Tensor], ticks: int, state: State | None, threads: int
    ) -> list[Tensor]:
        if (silence := ticks - inputs[0].shape[1]) > 0:
            inputs = [np.pad(x, ((0, 0), (0, silence), (0, 0))) for x in inputs]
        answers: list[list[Tensor]] = []
        with self._module.locked() as host:
            for k, sample in enumerate(zip(*inputs, strict=True)):
                # Quicker than a call of `reset` through wasmtime.
                host.state[:] = 0 if state is None else state.memory[k]
                answers.append([y.reshape(ticks, -1) for y in host.step(sample, ticks)])
                if state is not None:
                    state.memory[k] = host.state
        return [np.stack(answer) for answer in zip(*answers, strict=True)]


def executable(op: FuncOp) -> Executable:
    return _OverTime(op)
