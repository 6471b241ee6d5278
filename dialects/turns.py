"""The parts of a tensor model in which the host and devices take turns."""

from collections.abc import Sequence
from typing import TypeGuard

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from . import nn
from .functions import function_from, name_ports, port_names


def takes_turns(op: Operation | None) -> TypeGuard[FuncOp]:
    return isinstance(op, FuncOp) and any(
        isinstance(inner, nn.Offloaded) for block in op.body.blocks for inner in block.ops
    )


def turns_of(function: FuncOp) -> list[list[Operation]]:
    """Each offloaded op alone, and the runs of the host's ops between them, less constants."""
    turns: list[list[Operation]] = []
    for op in function.body.ops:
        if isinstance(op, nn.ConstantOp | ReturnOp):
            continue
        if not turns or isinstance(op, nn.Offloaded) or isinstance(turns[-1][0], nn.Offloaded):
            turns.append([])
        turns[-1].append(op)
    return turns


def needed_for(function: FuncOp, values: Sequence[SSAValue]) -> list[Operation]:
    wanted, ops = set(values), list[Operation]()
    for op in reversed(function.body.block.ops):
        if not wanted.isdisjoint(op.results):
            wanted.update(op.operands)
            ops.append(op)
    return ops[::-1]


def giving(function: FuncOp, values: Sequence[SSAValue]) -> FuncOp:
    """A copy of a tensor model that gives `values`, and computes nothing else."""
    block = Block(arg_types=function.body.block.arg_types)
    copies: dict[SSAValue, SSAValue] = dict(zip(function.args, block.args, strict=True))
    block.add_ops([op.clone(copies) for op in needed_for(function, values)])
    copy = function_from(function.sym_name.data, block, [copies[value] for value in values])
    name_ports(copy, port_names(function)[0], [f"value{k}" for k in range(len(values))])
    return copy
