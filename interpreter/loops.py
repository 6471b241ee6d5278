"""Interprets the loop level, an op at a time. It is slow, and checks every memory access."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.dialects import func, memref, scf, vector
from xdsl.ir import Block, Operation, SSAValue

from ..dialects import loops
from ..dialects.arrays import Tensor
from ..dialects.functions import callees
from ..dialects.loops import dtype_of, lanes_of
from ..dialects.ports.loops import Signature, learned_buffers
from ..support.diagnostics import NmcError
from .arithmetic import Function, function_of
from .execution.executable import Interpreter, State


def _span(op: Operation, memory: Tensor, at: int, lanes: int) -> int | slice:
    if not 0 <= at <= memory.size - max(lanes, 1):
        raise NmcError(f"{op.name} at {at} leaves its memref of {memory.size} elements", op)
    return slice(at, at + lanes) if lanes else at


def _function(op: Operation) -> Function:
    match op:
        case memref.LoadOp() | vector.LoadOp():
            lanes = lanes_of(op.results[0].type)

            def load(memory: Tensor, at: int) -> Any:
                return memory[_span(op, memory, at, lanes)].copy()

            return load
        case memref.StoreOp() | vector.StoreOp():
            lanes = lanes_of(op.operands[0].type)

            def store(value: Any, memory: Tensor, at: int) -> None:
                memory[_span(op, memory, at, lanes)] = value

            return store
        case vector.BroadcastOp() | loops.ConvertOp():
            lanes, dtype = lanes_of(op.results[0].type), dtype_of(op.results[0].type)

            def fill(value: Any) -> Tensor:
                return np.full(lanes, value).astype(dtype)

            return fill
        case memref.ViewOp():
            dtype, size = dtype_of(op.result.type), op.result.type.element_count()

            def view(memory: Tensor, at: int) -> Tensor:
                return memory[_span(op, memory, at, size * dtype.itemsize)].view(dtype)

            return view
        case vector.ReductionOp() if op.acc is None and op.kind.data.value in ("add", "maximumf"):
            return np.sum if op.kind.data.value == "add" else np.max
        case loops.NonzeroOp():
            return _nonzero
        case loops.PrefetchOp() | loops.BarrierOp():
            return _nothing
        case loops.ExceedsOp():
            return _exceeds
        case loops.TableOp():
            table = op.value.values.view(dtype_of(op.result.type))
            return lambda: table
        case _:
            return function_of(op)


def _nothing(*operands: Any) -> None:
    pass


def _exceeds(lanes: Tensor, bounds: Tensor) -> np.bool_:
    return np.any(lanes > bounds)


def _nonzero(lanes: Tensor) -> np.int64:
    return np.bitwise_or.reduce(np.int64(1) << np.flatnonzero(lanes))


class Machine:
    """Runs the blocks of functions, which may call one another."""

    def __init__(self, functions: Sequence[func.FuncOp]) -> None:
        self._bodies = {function.sym_name.data: function.body.blocks[0] for function in functions}
        self._functions = {
            op: _function(op)
            for function in functions
            for op in function.body.walk()
            if not isinstance(op, scf.ForOp | scf.IfOp | scf.YieldOp | func.ReturnOp | func.CallOp)
            and not isinstance(op, loops.TeamOp)
        }

    def run(self, block: Block, arguments: Sequence[Any], values: dict[SSAValue, Any]) -> list[Any]:
        """Run a block, and give the operands of its terminator."""
        values.update(zip(block.args, arguments, strict=True))
        operands: list[Any] = []
        for op in block.ops:
            operands = [values[operand] for operand in op.operands]
            results: list[Any] = []
            if function := self._functions.get(op):
                results = [function(*operands)]
            elif isinstance(op, loops.TeamOp):
                results = [np.int64(0), np.int64(1)]
            elif isinstance(op, scf.ForOp):
                if operands[2] <= 0:
                    raise NmcError(f"scf.for: expected a step above 0, found {operands[2]}", op)
                results = operands[3:]
                for counter in map(np.int64, range(*operands[:3])):
                    results = self.run(op.body.block, [counter, *results], values)
            elif isinstance(op, func.CallOp):
                if (callee := self._bodies.get(op.callee.string_value())) is None:
                    raise NmcError(f"there is no kernel {op.callee}", op)
                self.run(callee, operands, {})
            elif isinstance(op, scf.IfOp):
                for taken in (op.true_region if operands[0] else op.false_region).blocks:
                    results = self.run(taken, [], values)
            values.update(zip(op.results, results, strict=False))
        return operands


class LoopInterpreter(Interpreter):
    def __init__(self, function: func.FuncOp) -> None:
        self._signature = Signature.of(function)
        self.inputs, self.outputs = self._signature.inputs, self._signature.outputs
        self._body = function.body.blocks[0]
        self._machine = Machine([function, *callees(function)])
        buffers = learned_buffers(function)
        self.learned, self._weights = tuple(buffers), {p.name: k for p, k in buffers.items()}

    def synapses(self, state: State, name: str) -> Tensor:
        return state.memory[self._weights[name]]

    def _new_memory(self, batch: int) -> list[Tensor]:
        # Buffers that may hold anything start at -1, so that code which relies on zeros shows.
        return [
            np.full(
                (batch, t.element_count()), 0 if k < self._signature.zeroed else -1, dtype_of(t)
            )
            for k, t in enumerate(self._signature.buffers)
        ]

    def _run(
        self, inputs: Sequence[Tensor], ticks: int, state: State, results: list[Tensor]
    ) -> None:
        batch, steps = inputs[0].shape[:2]
        for sample in range(batch):
            arguments: list[Any] = [*map(np.int64, (state.tick, ticks, steps))]
            for x in inputs:
                flat = x[sample].reshape(-1)
                arguments += [flat.view(np.int8), flat, np.int64(x.itemsize == 1)]
            arguments += [array[sample].reshape(-1) for array in (*results, *state.memory)]
            self._machine.run(self._body, arguments, {})
