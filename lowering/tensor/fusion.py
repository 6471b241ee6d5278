"""Fusing elementwise ops, and finding the epilogues and int8 operands of products."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import nn
from ...dialects.arrays import Array
from ...dialects.levels import TENSOR
from ...dialects.tensors import Tensors
from ..rewriting import Pass, apply_patterns
from .rewriting import rewrite_tensors

PLACE = "npu.place"
"""Where an op is to run. Only ops of the same place are fused."""

Product = nn.Conv2dOp | nn.LinearOp | nn.MatmulOp
MOST_DEPTHWISE_TAPS = 49

KEEPS_VALUES = nn.ReshapeOp | nn.TransposeOp | nn.SliceOp | nn.BroadcastOp | nn.MaxPool2dOp


class Unfuse(RewritePattern):
    """Puts the ops of an `nn.fused` back in its place, with its attributes."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.FusedOp, rewriter: PatternRewriter, /) -> None:
        new = Tensors(rewriter)
        values: dict[SSAValue, SSAValue] = dict(zip(op.body.block.args, op.inputs, strict=True))
        for step in op.steps:
            operands = [values[value] for value in step.operands]
            copy = type(step).of(*operands) if isinstance(step, nn.ElementwiseOp) else step.clone()
            values[step.results[0]] = new.insert(copy).results[0]
            copy.location = step.location
            if isinstance(copy, nn.ElementwiseOp):
                copy.attributes.update(op.attributes)
        rewriter.replace(op, [], [new.broadcast(values[op.yielded], nn.shape_of(op.result))])


def unfuse(root: Operation) -> None:
    apply_patterns(root, Unfuse())


def _alike(a: nn.ElementwiseOp, b: nn.ElementwiseOp) -> bool:
    together = a.parent is b.parent and a.attributes.get(PLACE) == b.attributes.get(PLACE)
    return together and a.result.type == b.result.type


def _groups(module: ModuleOp) -> dict[nn.ElementwiseOp, list[nn.ElementwiseOp]]:
    """The ops to fuse, by their last. An op joins the group of all its readers, if shapes agree."""
    roots: dict[Operation, nn.ElementwiseOp] = {}
    groups: dict[nn.ElementwiseOp, list[nn.ElementwiseOp]] = {}
    for op in module.walk(reverse=True):
        if isinstance(op, nn.ElementwiseOp):
            readers = {roots.get(use.operation) for use in op.result.uses}
            root = readers.pop() if len(readers) == 1 else None
            roots[op] = root if root is not None and _alike(root, op) else op
            groups.setdefault(roots[op], []).append(op)
    return {root: group[::-1] for root, group in groups.items() if len(group) > 1}


def _lone_number(value: SSAValue) -> float | None:
    known = nn.constant_value(value)
    return None if known is None or known.values.ndim else known.values.item()


def fused(
    group: Sequence[nn.ElementwiseOp], number_of: Callable[[SSAValue], float | None]
) -> nn.FusedOp:
    """One op that gives what the last of `group` does. Numbers go into its body."""
    body, inputs, inside = Block(), list[SSAValue](), dict[SSAValue, SSAValue]()
    for op in group:
        for value in (value for value in op.operands if value not in inside):
            if (number := number_of(value)) is None:
                inside[value] = body.insert_arg(nn.tensor(()), len(inputs))
                inputs.append(value)
            else:
                body.add_op(constant := nn.ConstantOp(Array.of(number, np.float32)))
                inside[value] = constant.result
        body.add_op(step := type(op).of(*(inside[value] for value in op.operands)))
        step.location, inside[op.result] = op.location, step.result
    body.add_op(nn.YieldOp(inside[result := group[-1].result]))
    return nn.FusedOp.create(operands=inputs, result_types=[result.type], regions=[Region(body)])


@dataclass
class FuseGroup(RewritePattern):
    """Replaces the last op of a group by an `nn.fused` of it all, unless it reads only numbers."""

    groups: dict[nn.ElementwiseOp, list[nn.ElementwiseOp]]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.ElementwiseOp, rewriter: PatternRewriter, /) -> None:
        if op in self.groups and (new := fused(self.groups[op], _lone_number)).inputs:
            if PLACE in op.attributes:
                new.attributes.update(op.attributes)
            rewriter.replace(op, new)


@dataclass(frozen=True)
class FuseElementwise(Pass):
    """Turn each tree of elementwise ops into one `nn.fused`, which stores nothing in between."""

    name = "fuse-elementwise"
    needs, leaves = (TENSOR,), ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        rewrite_tensors(op, Unfuse())
        if groups := _groups(op):
            apply_patterns(op, FuseGroup(groups))
            rewrite_tensors(op)


def is_depthwise(op: Operation) -> bool:
    """Whether `op` gives each channel one small filter, which is work for vectors, not matrices."""
    if not isinstance(op, nn.Conv2dOp):
        return False
    outputs, channels, rows, columns = nn.shape_of(op.kernel)
    return (
        channels == 1 and outputs == op.groups.value.data and rows * columns <= MOST_DEPTHWISE_TAPS
    )


def product_under(op: Operation) -> Product | None:
    """A product that only this elementwise op reads, so that one kernel can compute both."""
    for value in op.operands if isinstance(op, nn.ElementwiseOp) else ():
        if (
            isinstance(maker := value.owner, Product)
            and not is_depthwise(maker)
            and value.type == op.results[0].type
            and all(use.operation is op for use in value.uses)
        ):
            return maker
    return None


def is_int8(value: SSAValue) -> bool:
    """Whether `value` comes from an `nn.to_int8`, with only its elements moved or chosen since."""
    while isinstance(op := value.owner, KEEPS_VALUES | nn.FusedOp):
        value = op.yielded if isinstance(op, nn.FusedOp) else op.input
    return isinstance(op, nn.ToInt8Op)


def has_int8_operands(product: Operation) -> bool:
    def fits(value: SSAValue) -> bool:
        if (known := nn.constant_value(value)) is None:
            return is_int8(value)
        low, high = known.bounds
        return low >= -128 and high <= 127 and not np.any(known.values % 1)

    return any(map(is_int8, product.operands)) and all(map(fits, product.operands))
