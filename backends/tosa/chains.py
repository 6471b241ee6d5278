"""Finding the elementwise ops that together are a function of one tensor, and so one table."""

import math
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import nn
from ...dialects.arrays import Tensor
from ...interpreter.evaluation import evaluate
from ...lowering.tensor.constants import constant_of
from ...lowering.tensor.fusion import fused

CLIPS = nn.ReluOp | nn.MaximumOp | nn.MinimumOp
_POLYNOMIAL = nn.AddOp | nn.SubOp | nn.MulOp


def number_of(value: SSAValue) -> float | None:
    """The one number that fills a constant."""
    known = constant_of(value)
    return None if known is None or known.min() != known.max() else float(known.flat[0])


def variables(op: Operation) -> list[SSAValue]:
    return [value for value in op.operands if number_of(value) is None]


def is_root_divisor(op: object) -> bool:
    """Whether `op` is a square root that only divides, so that it need never be stored."""
    return isinstance(op, nn.SqrtOp) and all(
        isinstance(use.operation, nn.DivOp) and use.index == 1 for use in op.result.uses
    )


def apply_chain(op: nn.FusedOp, x: Tensor) -> Tensor:
    values: dict[SSAValue, Tensor] = {op.body.block.args[0]: x.astype(np.float32)}
    for step in op.steps:
        (values[step.results[0]],) = evaluate(step, [values[value] for value in step.operands])
    return values[op.yielded].astype(np.float64)


def limits_of(op: object) -> tuple[float, float] | None:
    """The least and greatest result, if `op` only clips."""
    if isinstance(op, nn.FusedOp) and all(isinstance(s, CLIPS | nn.ConstantOp) for s in op.steps):
        low, high = apply_chain(op, np.array([-math.inf, math.inf])).tolist()
        return low, high
    return None


def _gather(end: Operation, root: SSAValue, position: dict[Operation, int]) -> list[Operation]:
    found, pending = {end}, [end]
    while pending:
        for value in variables(pending.pop()):
            if value is not root and isinstance(op := value.owner, Operation) and op not in found:
                found.add(op)
                pending.append(op)
    return sorted(found, key=position.__getitem__)


@dataclass
class FuseChain(RewritePattern):
    """Replaces the last op of a chain by an `nn.fused` of it all."""

    chains: dict[Operation, list[nn.ElementwiseOp]]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.ElementwiseOp, rewriter: PatternRewriter, /) -> None:
        if op in self.chains:
            rewriter.replace(op, fused(self.chains[op], number_of))


def chains_of(function: FuncOp) -> dict[Operation, list[nn.ElementwiseOp]]:
    """Each function of one tensor, by its last op. Sums and products alone need no table."""
    roots: dict[Operation | Block, SSAValue] = {}
    for op in function.body.ops:
        if (
            not isinstance(op, nn.ElementwiseOp)
            or isinstance(op, nn.EqualOp)
            or is_root_divisor(op)
        ):
            continue
        # A reciprocal of a wide range is more precise as a division.
        if isinstance(op, nn.DivOp) and op.rhs.owner not in roots:
            continue
        sources = {roots.get(value.owner, value) for value in variables(op)}
        if len(sources) == 1 and (root := sources.pop()).type == op.result.type:
            roots[op] = root
    position = {op: k for k, op in enumerate(function.body.ops)}
    chains: dict[Operation, list[nn.ElementwiseOp]] = {}
    for end, root in roots.items():
        assert isinstance(end, Operation)
        if all(roots.get(use.operation) is root for use in end.results[0].uses):
            continue
        ops = _gather(end, root, position)
        while (
            ops and isinstance(ops[0], _POLYNOMIAL) and all(root not in o.operands for o in ops[1:])
        ):
            root = ops.pop(0).results[0]
        # A table would blur the step of a comparison.
        if not all(isinstance(op, _POLYNOMIAL | nn.GreaterOp) for op in ops):
            chains[end] = [op for op in ops if isinstance(op, nn.ElementwiseOp)]
    return chains
