"""From structured control flow to branches."""

from dataclasses import dataclass

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects import cf, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import BlockInsertPoint, InsertPoint
from xdsl.transforms.convert_scf_to_cf import ForLowering, IfLowering, SwitchLowering

from ...dialects.levels import LOOPS
from ...dialects.scalar import Scalar
from ...support.garbage import rarely_collected
from ..rewriting import Pass, apply_pattern, apply_patterns, require_lowered


class WhileLowering(RewritePattern):
    """Inlines an `scf.while` as a block that tests and one that repeats."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scf.WhileOp, rewriter: PatternRewriter, /) -> None:
        start, test, body = op.parent, op.before_region.blocks[0], op.after_region.blocks[0]
        assert start is not None
        condition, repeat = op.before_region.blocks[-1].last_op, op.after_region.blocks[-1].last_op
        assert isinstance(condition, scf.ConditionOp) and repeat is not None
        done = start.split_before(op, arg_types=op.result_types)
        passed = condition.operands[1:]
        rewriter.replace(
            condition, cf.ConditionalBranchOp(condition.operands[0], body, passed, done, passed)
        )
        rewriter.replace(repeat, cf.BranchOp(test, *repeat.operands))
        rewriter.insert(cf.BranchOp(test, *op.operands), InsertPoint.at_end(start))
        for region in op.regions:
            rewriter.inline_region(region, BlockInsertPoint.before(done))
        rewriter.replace(op, [], done.args)


class SwitchToTests(RewritePattern):
    """Turns a `cf.switch` into a comparison and a branch for each case."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: cf.SwitchOp, rewriter: PatternRewriter, /) -> None:
        block, numbers = op.parent, op.case_values.get_values() if op.case_values else ()
        assert block is not None and block.parent is not None
        for number, case, given in zip(numbers, op.case_blocks, op.case_operand, strict=True):
            rest = block.split_before(op)
            chosen = Scalar(Builder(InsertPoint.at_end(block)), op.flag).equals(number)
            block.add_op(cf.ConditionalBranchOp(chosen.value, case, given, rest, []))
            block = rest
        rewriter.replace(op, cf.BranchOp(op.default_block, *op.default_operands))


class SeparateTargets(RewritePattern):
    """Gives a branch two different targets, so that each edge can have its own arguments."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: cf.ConditionalBranchOp, rewriter: PatternRewriter, /) -> None:
        if op.then_block is op.else_block:
            assert op.parent is not None and op.parent.parent is not None
            other = Block([cf.BranchOp(op.else_block, *op.else_arguments)])
            op.parent.parent.insert_block_after(other, op.parent)
            rewriter.replace(
                op, cf.ConditionalBranchOp(op.cond, op.then_block, op.then_arguments, other, [])
            )


@rarely_collected()
def scf_to_cf(module: ModuleOp) -> None:
    """Inner and later ops go first, so that splitting a block passes few ops and blocks."""
    patterns = {
        scf.WhileOp: WhileLowering(),
        scf.IndexSwitchOp: SwitchLowering(),
        scf.IfOp: IfLowering(),
        scf.ForOp: ForLowering(),
    }
    for op in [op for op in module.walk(reverse=True, region_first=True) if op.regions]:
        if pattern := patterns.get(type(op)):
            apply_pattern(pattern, op)


@dataclass(frozen=True)
class FlattenControlFlow(Pass):
    """xDSL's `convert-scf-to-cf`, and `scf.while` as well. Only `cf.br` and `cf.cond_br` remain."""

    name = "flatten-control-flow"
    needs, leaves = (LOOPS,), ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        scf_to_cf(op)
        apply_patterns(op, SwitchToTests())
        apply_patterns(op, SeparateTargets())
        require_lowered(op, self.name, "scf")
