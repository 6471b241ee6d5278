"""Copies before jumps, so that a block's argument and the values for it can share a cell."""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.casm.ops import JumpOp, MovOp
from ...lowering.rewriting import PatternPass


def _has_copies(jump: JumpOp) -> bool:
    """Whether each value is the argument itself, or a copy that comes after its last use."""
    pairs = zip(jump.arguments, jump.target.args, strict=True)
    awaited = [(value, argument) for value, argument in pairs if value is not argument]
    if not all(value.has_one_use() for value, _ in awaited):
        return False
    copies, read, op = dict(awaited), set[SSAValue](), jump.prev_op
    while copies and isinstance(op, MovOp):
        if copies.pop(op.result, None) in read:
            return False
        read.add(op.input)
        op = op.prev_op
    return not copies


class CopyArguments(RewritePattern):
    """Copies a jump's values one by one, each when its argument's old value is needed no more."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: JumpOp, rewriter: PatternRewriter, /) -> None:
        if _has_copies(op):
            return
        given: dict[SSAValue, SSAValue] = dict(zip(op.target.args, op.arguments, strict=True))
        pending: dict[SSAValue, SSAValue] = {
            to: value for to, value in given.items() if to is not value
        }
        while pending:
            read = set(pending.values())
            if unread := [to for to in pending if to not in read]:
                given |= {to: rewriter.insert(MovOp(pending.pop(to))).result for to in unread}
                continue
            # Only cycles are left. Saving one value opens its cycle.
            copy = rewriter.insert(MovOp(saved := next(iter(pending)))).result
            pending = {to: copy if value is saved else value for to, value in pending.items()}
        op.operands = [*given.values()]
        rewriter.notify_op_modified(op)


@dataclass(frozen=True)
class DestructSsa(PatternPass):
    """Copy the values of each jump, in an order in which each copy can overwrite its argument.

    This is conventional SSA form. Only jumps carry values, so no copy lies on a path that does not
    need it.
    """

    name = "casm-destruct-ssa"
    needs, leaves = ("casm",), ()

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        return [CopyArguments()]
