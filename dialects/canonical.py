"""The patterns that xDSL's `canonicalize` applies to our ops."""

import numpy as np
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from . import nn
from .arrays import Array


def replace_located(rewriter: PatternRewriter, old: Operation, new: Operation) -> None:
    """Replace an op and keep its location, which xDSL's `canonicalize` would drop."""
    new.location = old.location
    rewriter.replace(old, new)


class FoldReshape(RewritePattern):
    """Drops a reshape that changes nothing, and merges one into a reshape or constant before it."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.ReshapeOp, rewriter: PatternRewriter, /) -> None:
        shape = nn.shape_of(op.result)
        if op.input.type == op.result.type:
            rewriter.replace(op, [], [op.input])
        elif isinstance(before := op.input.owner, nn.ReshapeOp):
            replace_located(rewriter, op, nn.ReshapeOp.to(before.input, shape))
        elif (constant := nn.constant_value(op.input)) is not None:
            replace_located(rewriter, op, nn.ConstantOp(Array.of(constant.values.reshape(shape))))


class FoldElementwise(RewritePattern):
    """Drops `x + 0` and `x * 1`, and computes what has only constant operands."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.AddOp | nn.MulOp, rewriter: PatternRewriter, /) -> None:
        function = np.add if isinstance(op, nn.AddOp) else np.multiply
        lhs, rhs = nn.constant_value(op.lhs), nn.constant_value(op.rhs)
        if lhs is not None and rhs is not None:
            with np.errstate(over="ignore"):
                values = function(lhs.values, rhs.values)
            if np.isfinite(values).all():
                replace_located(rewriter, op, nn.ConstantOp(Array.of(values)))
            return
        for constant, other in ((lhs, op.rhs), (rhs, op.lhs)):
            if (
                constant is not None
                and constant.is_all(function.identity)
                and other.type == op.result.type
            ):
                rewriter.replace(op, [], [other])
                return


TENSOR_PATTERNS = (FoldReshape(), FoldElementwise())
