"""Running a Cairo program: an artifact's bytecode, or the IR at any stage on the way there."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ....dialects.arrays import Tensor
from ....dialects.casm.encoding import assemble
from ....dialects.casm.ops import MAIN, FunctionOp
from ....dialects.meta import from_attribute, module_of, to_attribute
from ....dialects.neuron import NeuronModel
from ....dialects.ports.interface import Interface, code_of
from ....interpreter.execution.executable import Executable, Function, State, raise_alarm
from ....support.diagnostics import NmcError
from .host import Host, Machine, Stopped
from .ssa import OverValues
from .vm import Vm

_CELLS, _CODE = "casm.cells", "nmc.code"


def stand_in(interface: Interface, cells: Mapping[str, Any], code: bytes = b"") -> FuncOp:
    """Without `code`, a list of words in JSON, it stands for the functions beside it."""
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
    """A run for each step, since memory that is written once is never freed."""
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
