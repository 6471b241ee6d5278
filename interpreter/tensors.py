"""Interprets a tensor model, a sample and an op at a time."""

from collections.abc import Callable, Sequence

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ..dialects.arrays import Tensor
from ..dialects.functions import callees, is_tensor_model, returned
from ..dialects.ports.tensors import arena_size, tensor_ports
from ..support.diagnostics import NmcError
from .evaluation import can_evaluate, evaluate
from .execution.executable import Function
from .loops import Machine


def interpret(function: FuncOp) -> Function:
    one = _on_tensors(function) if is_tensor_model(function) else _on_loops(function)

    def run(inputs: Sequence[Tensor], threads: int) -> list[Tensor]:
        answers = [one(sample) for sample in zip(*inputs, strict=True)] if inputs else [one(())]
        return [np.stack(answer) for answer in zip(*answers, strict=True)]

    return run


def _on_loops(function: FuncOp) -> Callable[[Sequence[Tensor]], list[Tensor]]:
    machine, size = Machine([function, *callees(function)]), arena_size(function)

    @np.errstate(all="ignore")
    def one(sample: Sequence[Tensor]) -> list[Tensor]:
        # Memory starts as NaN, so that code which reads what it has not written shows.
        results = [np.full(port.shape, np.nan, np.float32) for port in tensor_ports(function)[1]]
        flat = [np.reshape(x, -1) for x in (*sample, *results)]
        machine.run(function.body.blocks[0], [*flat, np.full(size, -1, np.int8)], {})
        return results

    return one


def _on_tensors(function: FuncOp) -> Callable[[Sequence[Tensor]], list[Tensor]]:
    *ops, _ = function.body.ops
    for op in ops:
        if not can_evaluate(op):
            raise NmcError(f"expected an op on tensors in a tensor model, found {op.name}", op)
    results = returned(function)
    last_reader = {value: op for op in function.body.ops for value in op.operands}

    def one(sample: Sequence[Tensor]) -> list[Tensor]:
        values: dict[SSAValue, Tensor] = dict(zip(function.args, sample, strict=True))
        for op in ops:
            computed = evaluate(op, [values[value] for value in op.operands])
            values.update(zip(op.results, computed, strict=True))
            for value in set(op.operands):
                if last_reader[value] is op:
                    del values[value]
        return [values[value] for value in results]

    return one
