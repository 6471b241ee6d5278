"""Gathering elementwise ops into `nn.fused`, and taking them out again."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import nn
from ...dialects.arrays import Array
from ...dialects.tensors import Tensors
from ..rewriting import Pass
from .writing import apply_rules

PLACE = "npu.place"
"""Where an op is to run. Only ops of the same place are fused."""


def unfuse(root: Operation) -> None:
    """Put the ops of each `nn.fused` under `root` back in its place, with its attributes."""
    for op in [op for op in root.walk() if isinstance(op, nn.FusedOp)]:
        new = Tensors(InsertPoint.before(op), op.location)
        values: dict[SSAValue, SSAValue] = dict(zip(op.body.block.args, op.inputs, strict=True))
        for step in op.steps:
            operands = [values[value] for value in step.operands]
            copy = type(step).of(*operands) if isinstance(step, nn.ElementwiseOp) else step.clone()
            values[step.results[0]] = new.insert(copy).results[0]
            copy.location = step.location
            if isinstance(copy, nn.ElementwiseOp):
                copy.attributes.update(op.attributes)
        Rewriter.replace_op(op, [], [new.broadcast(values[op.yielded], nn.shape_of(op.result))])


def _alike(a: nn.ElementwiseOp, b: nn.ElementwiseOp) -> bool:
    return a.result.type == b.result.type and a.attributes.get(PLACE) == b.attributes.get(PLACE)


def _groups(block: Block) -> list[list[nn.ElementwiseOp]]:
    """An op joins the group that holds all its readers, unless it would be computed more often."""
    roots: dict[Operation, nn.ElementwiseOp] = {}
    groups: dict[nn.ElementwiseOp, list[nn.ElementwiseOp]] = {}
    for op in reversed(block.ops):
        if isinstance(op, nn.ElementwiseOp):
            readers = {roots.get(use.operation) for use in op.result.uses}
            root = readers.pop() if len(readers) == 1 else None
            roots[op] = root if root is not None and _alike(root, op) else op
            groups.setdefault(roots[op], []).append(op)
    return [group[::-1] for group in groups.values() if len(group) > 1]


def _fuse(group: Sequence[nn.ElementwiseOp]) -> None:
    last, body = group[-1], Block()
    inputs: list[SSAValue] = []
    inside: dict[SSAValue, SSAValue] = {}
    for op in group:
        for value in op.operands:
            if value in inside:
                continue
            known = nn.constant_value(value)
            if known is not None and not known.values.ndim:
                body.add_op(constant := nn.ConstantOp(Array.of(known.values)))
                inside[value] = constant.result
            else:
                inside[value] = body.insert_arg(nn.tensor(()), len(inputs))
                inputs.append(value)
        body.add_op(step := type(op).of(*(inside[value] for value in op.operands)))
        step.location, inside[op.result] = op.location, step.result
    if not inputs:
        return
    body.add_op(nn.YieldOp(inside[last.result]))
    fused = nn.FusedOp.create(
        operands=inputs, result_types=[last.result.type], regions=[Region(body)]
    )
    fused.location = last.location
    if PLACE in last.attributes:
        fused.attributes.update(last.attributes)
    Rewriter.replace_op(last, fused)


@dataclass(frozen=True)
class FuseElementwise(Pass):
    """Turn each tree of elementwise ops into one `nn.fused`, which stores nothing in between."""

    name = "fuse-elementwise"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        unfuse(op)
        apply_rules(op)
        for block in list(op.walk_blocks()):
            for group in _groups(block):
                _fuse(group)
        apply_rules(op)
