"""The patterns that xDSL's `canonicalize` applies to `casm`, beside each op's `fold`."""

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..canonical import replace_located
from .ops import AddOp, BranchOp, ConstantOp, JumpOp, MulOp, SubOp, constant_of


def _constant(rewriter: PatternRewriter, number: int) -> SSAValue:
    return rewriter.insert(ConstantOp(number)).result


class SubtractConstant(RewritePattern):
    """`x - c` is `x + -c`, which folds with the sums around it."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: SubOp, rewriter: PatternRewriter, /) -> None:
        if (number := constant_of(op.rhs)) is not None:
            replace_located(rewriter, op, AddOp(op.lhs, _constant(rewriter, -number)))


class ConstantToTheRight(RewritePattern):
    """`c + x` is `x + c`, since only an instruction's second operand can be a number."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: AddOp | MulOp, rewriter: PatternRewriter, /) -> None:
        if constant_of(op.lhs) is not None and constant_of(op.rhs) is None:
            op.operands = op.rhs, op.lhs
            rewriter.notify_op_modified(op)


class MergeConstants(RewritePattern):
    """`(x + c) + d` is `x + (c + d)`, and so for products."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: AddOp | MulOp, rewriter: PatternRewriter, /) -> None:
        if not isinstance(inner := op.lhs.owner, type(op)):
            return
        if (number := op.folded(constant_of(inner.rhs), constant_of(op.rhs))) is not None:
            op.operands = inner.lhs, _constant(rewriter, number)
            rewriter.notify_op_modified(op)


class BranchOnConstant(RewritePattern):
    """A branch whose way is known is a jump."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: BranchOp, rewriter: PatternRewriter, /) -> None:
        if (number := constant_of(op.condition)) is not None:
            replace_located(rewriter, op, JumpOp(op.if_nonzero if number else op.if_zero))


class BranchOnDifference(RewritePattern):
    """A test of `c - x` is one of `x - c`, which needs no cell for the number."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: BranchOp, rewriter: PatternRewriter, /) -> None:
        if not isinstance(test := op.condition.owner, SubOp):
            return
        if constant_of(test.lhs) is not None and constant_of(test.rhs) is None:
            (swapped := SubOp(test.rhs, test.lhs)).location = op.location
            op.operands = rewriter.insert(swapped).results
            rewriter.notify_op_modified(op)


PATTERNS = (
    SubtractConstant(),
    ConstantToTheRight(),
    MergeConstants(),
    BranchOnConstant(),
    BranchOnDifference(),
)
