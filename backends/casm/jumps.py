"""Jump threading, on instructions over cells."""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.casm.instructions import Instruction
from ...dialects.casm.ops import FunctionOp
from ...lowering.rewriting import PatternPass

Code = list[Instruction]


def _tail(code: Code, start: int, longest: int) -> Code | None:
    """What runs from a label up to the next jump or exit, if that is short."""
    tail: Code = []
    for each in code[start:]:
        if each.kind != "label":
            tail.append(each)
        if len(tail) > longest:
            break
        if not each.falls_through:
            return tail
    return None


def _threaded(code: Code, longest: int) -> Code:
    starts = {each.targets[0]: at for at, each in enumerate(code) if each.kind == "label"}

    def followed(each: Instruction, depth: int) -> Code:
        follows = each.kind == "jump" and depth
        tail = _tail(code, starts[each.targets[0]], longest) if follows else None
        if tail is None:
            return [each]
        # A second jump behind a branch is the way out of a loop, which is seldom taken.
        further = all(x.kind != "branch" for x in tail)
        return [*tail[:-1], *followed(tail[-1], (depth - 1) * further)]

    return [new for each in code for new in followed(each, 3)]


def _reachable(code: Code) -> Code:
    named = {target for each in code if each.kind != "label" for target in each.targets}
    kept: Code = []
    for each in code:
        if each.targets[0] in named if each.kind == "label" else not kept or kept[-1].falls_through:
            kept.append(each)
    return kept if len(kept) == len(code) else _reachable(kept)


@dataclass
class CopyJumpTargets(RewritePattern):
    """Replaces a function's jumps by the short code that they lead to, and drops what is left."""

    longest: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: FunctionOp, rewriter: PatternRewriter, /) -> None:
        if op.is_allocated:
            code = _reachable(_threaded(op.code, self.longest))
            rewriter.replace(op, FunctionOp.of(op.symbol, code))


@dataclass(frozen=True)
class ThreadJumps(PatternPass):
    """Replace a jump to a short block by a copy of it, so that a loop tests at its end."""

    name = "casm-thread-jumps"
    needs, leaves = ("casm",), ()

    longest: int = 12

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        return [CopyJumpTargets(self.longest)]
