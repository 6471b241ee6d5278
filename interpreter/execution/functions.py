"""What every engine provides for a tensor model: a function over some samples."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue

from ...dialects import nn
from ...dialects.arrays import Tensor
from ...dialects.functions import outline, returned

Function: TypeAlias = Callable[[Sequence[Tensor], int], list[Tensor]]
"""Maps a float32 [samples, *shape] array per input, and a number of threads, to one per output."""


# What passes between turns, such as spike trains, can be far larger than the inputs.
_HELD_VALUES = 1 << 25


def in_turns(
    function: FuncOp,
    on_host: Callable[[FuncOp], Function],
    on_device: Callable[[Operation], Function],
) -> Function:
    """Run a function whose offloaded ops take turns with runs of the host's."""
    ops = [op for op in function.body.ops if not isinstance(op, nn.ConstantOp | ReturnOp)]
    if not any(isinstance(op, nn.Offloaded) for op in ops):
        return on_host(function)
    turns: list[tuple[Function, Sequence[SSAValue], Sequence[SSAValue]]] = []
    waiting: list[Operation] = []
    for op in (*ops, None):
        if op is not None and not isinstance(op, nn.Offloaded):
            waiting.append(op)
            continue
        part, takes, gives = outline(function.sym_name.data, waiting)
        if gives:
            turns.append((on_host(part), takes, gives))
        if op is not None:
            turns.append((on_device(op), op.operands, op.results))
        waiting = []
    constants = [op for op in function.body.ops if isinstance(op, nn.ConstantOp)]

    width = sum(math.prod(nn.shape_of(value)) for _, _, gives in turns for value in gives)
    count = max(1, _HELD_VALUES // width)

    def run(inputs: Sequence[Tensor], threads: int) -> list[Tensor]:
        firsts = range(0, len(inputs[0]) if inputs else 1, size := max(count, threads))
        parts = [run_some([x[first : first + size] for x in inputs], threads) for first in firsts]
        return [np.concatenate(part) for part in zip(*parts, strict=True)]

    def run_some(inputs: Sequence[Tensor], threads: int) -> list[Tensor]:
        samples = len(inputs[0]) if inputs else 1
        values: dict[SSAValue, Tensor] = {op.result: op.value.values[None] for op in constants}
        values.update(zip(function.args, inputs, strict=True))

        def spread(wanted: Sequence[SSAValue]) -> list[Tensor]:
            return [np.broadcast_to(values[v], (samples, *values[v].shape[1:])) for v in wanted]

        for turn, takes, gives in turns:
            values.update(zip(gives, turn(spread(takes), threads), strict=True))
        return spread(returned(function))

    return run
