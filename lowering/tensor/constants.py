"""Computing at compile time what does not depend on the inputs, and folding it into weights."""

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
from .fusion import is_int8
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


def _with_constant(op: object) -> tuple[SSAValue, Tensor] | None:
    """The operand of a sum or product that only this op reads, and the constant beside it."""
    if not isinstance(op, nn.AddOp | nn.MulOp | nn.DivOp):
        return None
    swapped = [] if isinstance(op, nn.DivOp) else [(op.rhs, op.lhs)]
    for value, other in [(op.lhs, op.rhs), *swapped]:
        known = nn.constant_value(other)
        if known is not None and value.type == op.result.type and value.has_one_use():
            return value, 1 / known.values if isinstance(op, nn.DivOp) else known.values
    return None


def _reshaped(constant: Tensor, seen: Shape, own: Shape) -> Tensor:
    """A constant that broadcasts to `seen`, as one that does so to its reshaping `own`."""
    return compact(np.broadcast_to(constant, seen), own)


def _scaled(new: Tensors, value: SSAValue, factor: Tensor) -> SSAValue | None:
    """`value * factor` at no cost at run time, if its weights can take the factor."""
    op, shape = value.owner, nn.shape_of(value)
    if not value.has_one_use():
        return None
    if isinstance(op, nn.ReshapeOp):
        inner = _scaled(new, op.input, _reshaped(factor, shape, nn.shape_of(op.input)))
        return inner and new.reshape(inner, shape)
    if isinstance(op, nn.AddOp) and (parts := _with_constant(op)):
        inner = _scaled(new, parts[0], factor) if np.isfinite(parts[1] * factor).all() else None
        return inner and new.add(inner, parts[1] * factor)
    if not isinstance(op, nn.Conv2dOp | nn.LinearOp) or is_int8(op.input):
        return None
    weights, axis = nn.constant_value(op.operands[1]), -3 if isinstance(op, nn.Conv2dOp) else -1
    factor = factor.reshape((1,) * (len(shape) - factor.ndim) + factor.shape)
    if weights is None or factor.size != factor.shape[axis]:
        return None
    scaled = weights.values * factor.reshape(-1, *[1] * (weights.values.ndim - 1))
    if not np.isfinite(scaled).all():
        return None
    return new.insert(op.clone({op.operands[1]: new.value(scaled)})).result


def _shifted(new: Tensors, value: SSAValue, shift: Tensor) -> SSAValue | None:
    """`value + shift`, if there is a bias to add it to."""
    op, shape = value.owner, nn.shape_of(value)
    if isinstance(op, nn.ReshapeOp) and op.input.has_one_use():
        inner = _shifted(new, op.input, _reshaped(shift, shape, nn.shape_of(op.input)))
        return inner and new.reshape(inner, shape)
    if isinstance(op, nn.AddOp) and (parts := _with_constant(op)):
        bias = parts[1] + shift
        after_weights = isinstance(parts[0].owner, nn.Conv2dOp | nn.LinearOp | nn.ReshapeOp)
        if after_weights and bias.size == max(parts[1].size, shift.size):
            return new.add(parts[0], bias) if np.isfinite(bias).all() else None
    return None


class FoldScale(RewritePattern):
    """Moves a constant factor or divisor into the weights, and the bias, that come before it."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.MulOp | nn.DivOp, rewriter: PatternRewriter, /) -> None:
        with np.errstate(all="ignore"):
            if (parts := _with_constant(op)) and (result := _scaled(Tensors(rewriter), *parts)):
                rewriter.replace(op, [], [result])


class FoldShift(RewritePattern):
    """Adds a constant to the bias that comes before it."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.AddOp, rewriter: PatternRewriter, /) -> None:
        with np.errstate(all="ignore"):
            if (parts := _with_constant(op)) and (result := _shifted(Tensors(rewriter), *parts)):
                rewriter.replace(op, [], [result])


@dataclass(frozen=True)
class FoldBatchNorm(TensorPass):
    """Fold a constant scale and shift per channel into the convolution or linear op before it."""

    name = "fold-batch-norm"
    needs, leaves = (TENSOR,), ()

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        return [FoldScale(), FoldShift()]
