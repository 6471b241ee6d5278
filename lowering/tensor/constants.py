"""Computing at compile time what does not depend on the inputs."""

import math
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import nn
from ...dialects.arrays import Array, Shape, Tensor
from ...dialects.canonical import TENSOR_PATTERNS
from ...dialects.levels import TENSOR
from ...dialects.tensors import Tensors
from ...interpreter.evaluation import can_evaluate, evaluate
from .rewriting import TensorPass

# A result may be this large, or twice what it is made from. Beyond that, storing it costs more.
_ALWAYS_STORED = 1 << 22


def _stored(value: SSAValue) -> Array | None:
    maker = value.owner
    return nn.constant_value(maker.input if isinstance(maker, nn.BroadcastOp) else value)


def constant_of(value: SSAValue) -> Tensor | None:
    """The value of a constant, or of a broadcast of one."""
    stored = _stored(value)
    return None if stored is None else np.broadcast_to(stored.values, nn.shape_of(value))


def compact(values: Tensor, shape: Shape) -> Tensor:
    """Reshaped, and with size 1 on each axis along which nothing changes."""
    values = values.reshape(shape)
    for axis in range(len(shape)):
        if np.all(values == (first := values.take([0], axis))):
            values = first
    return values


class Evaluate(RewritePattern):
    """Replaces an op whose operands are all constants by its results."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if isinstance(op, nn.ConstantOp | nn.BroadcastOp) or not can_evaluate(op):
            return
        operands = [x for value in op.operands if (x := constant_of(value)) is not None]
        if len(operands) < len(op.operands):
            return
        held = sum(array.values.size for value in op.operands if (array := _stored(value)))
        if sum(math.prod(nn.shape_of(y)) for y in op.results) > max(_ALWAYS_STORED, 2 * held):
            return
        results = evaluate(op, operands)
        if all(np.isfinite(x).all() for x in results):
            rewriter.replace(op, [], [*map(Tensors(rewriter).value, results)])


class MatmulToLinear(RewritePattern):
    """A product by a constant matrix is a linear layer."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.MatmulOp, rewriter: PatternRewriter, /) -> None:
        if (known := nn.constant_value(op.rhs)) is not None and known.values.ndim == 2:
            rewriter.replace(op, [], [Tensors(rewriter).linear(op.lhs, known.values.T)])


class SubtractConstant(RewritePattern):
    """`x - c` is `x + -c`, which can join a bias."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.SubOp, rewriter: PatternRewriter, /) -> None:
        if (known := nn.constant_value(op.rhs)) is not None:
            rewriter.replace(op, [], [Tensors(rewriter).add(op.lhs, -known.values)])


class PowerToProduct(RewritePattern):
    """A square or a cube is a product."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.PowOp, rewriter: PatternRewriter, /) -> None:
        new, x, known = Tensors(rewriter), op.lhs, nn.constant_value(op.rhs)
        if known is not None and x.type == op.result.type and any(map(known.is_all, (2, 3))):
            square = new.mul(x, x)
            rewriter.replace(op, [], [square if known.is_all(2) else new.mul(square, x)])


@dataclass(frozen=True)
class FoldConstants(TensorPass):
    """Compute each op whose operands are constants, and simplify some that have one.

    A broadcast, a much larger result and one that is not finite are left for run time.
    """

    name = "fold-constants"
    needs, leaves = (TENSOR,), ()

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        return [
            Evaluate(),
            MatmulToLinear(),
            SubtractConstant(),
            PowerToProduct(),
            *TENSOR_PATTERNS,
        ]
