"""The passes that make `casm` take fewer steps: in SSA form, and then on instructions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i32
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint
from xdsl.transforms.canonicalize import CanonicalizePass
from xdsl.transforms.common_subexpression_elimination import OperationInfo
from xdsl.transforms.dead_code_elimination import region_dce, would_be_trivially_dead

from ...dialects.casm import ops as casm
from ...dialects.casm.instructions import OFFSETS, Instruction
from ...dialects.casm.ops import FunctionOp, constant_of, reverse_postorder, successors
from ...lowering.rewriting import Pass, PatternPass, Pipeline, apply_patterns

_Test = casm.BranchOp | casm.SelectOp

Code = list[Instruction]


def ways_in(function: FunctionOp) -> Counter[Block]:
    """How many edges lead to each block, from those that can be reached."""
    return Counter(x for block in reverse_postorder(function.entry) for x in successors(block))


def in_loops(function: FunctionOp) -> set[Block]:
    """The blocks that can run more than once in a call, by Kosaraju's algorithm."""
    order, looping = reverse_postorder(function.entry), set[Block]()
    unseen = set(order)
    for first in order:
        component = [first] if first in unseen else []
        unseen.discard(first)
        for block in component:
            component += (before := unseen.intersection(block.predecessors()))
            unseen -= before
        if len(component) > 1 or first in successors(first):
            looping.update(component)
    return looping


def _functions(module: ModuleOp) -> list[casm.FunctionOp]:
    return [op for op in module.ops if isinstance(op, casm.FunctionOp) and not op.is_allocated]


def _test(op: _Test, value: SSAValue, rewriter: PatternRewriter, *, inverted: bool = False) -> None:
    """Make `op` test `value` in place of its condition."""
    ways = -1 if inverted else 1
    op.operands, op.successors = [value, *op.operands[1:][::ways]], [*op.successors][::ways]
    rewriter.notify_op_modified(op)


def _choices(op: casm.SelectOp) -> tuple[int | None, int | None]:
    return constant_of(op.if_nonzero), constant_of(op.if_zero)


def _is_flag(value: SSAValue) -> bool:
    """Whether it is known to be 0 or 1: a choice of those, or one masked bit moved down."""
    match op := value.owner:
        case casm.SelectOp():
            return {*_choices(op)} <= {0, 1}
        case casm.DivOp() if isinstance(masked := op.lhs.owner, casm.AndOp):
            bit = constant_of(op.rhs) or 0
            return bit > 0 and bit.bit_count() == 1 and bit in map(constant_of, masked.operands)
        case _:
            return False


class TestDividend(RewritePattern):
    """`x / c` is zero when `x` is."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: _Test, rewriter: PatternRewriter, /) -> None:
        if isinstance(quotient := op.condition.owner, casm.DivOp) and constant_of(quotient.rhs):
            _test(op, quotient.lhs, rewriter)


class TestSelector(RewritePattern):
    """`select(x, 1, 0)` is zero when `x` is, and `select(x, 0, 1)` when it is not."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: _Test, rewriter: PatternRewriter, /) -> None:
        if isinstance(flag := op.condition.owner, casm.SelectOp) and {*_choices(flag)} == {0, 1}:
            _test(op, flag.condition, rewriter, inverted=_choices(flag) == (0, 1))


class TestNegatedFlag(RewritePattern):
    """`1 - x` is zero when `x` is not, if `x` is 0 or 1."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: _Test, rewriter: PatternRewriter, /) -> None:
        rest = op.condition.owner
        if isinstance(rest, casm.SubOp) and constant_of(rest.lhs) == 1 and _is_flag(rest.rhs):
            _test(op, rest.rhs, rewriter, inverted=True)


@dataclass(frozen=True)
class FuseBranches(PatternPass):
    """Branch and select on a difference or a masked bit itself, without making it 0 or 1 first."""

    name = "casm-fuse-branches"
    needs, leaves = ("casm",), ()
    repeat: ClassVar[bool] = True

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        return [TestDividend(), TestSelector(), TestNegatedFlag()]


def _is_invariant(value: SSAValue) -> bool:
    """Whether it comes from its function's first block."""
    block = owner if isinstance(owner := value.owner, Block) else owner.parent
    return block is not None and block.prev_block is None


@dataclass
class HoistInvariant(RewritePattern):
    """Moves a number, or a loop's sum or product of invariants, to its function's first block."""

    looping: set[Block]

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self,
        op: casm.ConstantOp | casm.AddOp | casm.SubOp | casm.MulOp | casm.AddressOp,
        rewriter: PatternRewriter,
        /,
    ) -> None:
        if not isinstance(function := op.parent_op(), casm.FunctionOp):
            return
        moves = op.parent in self.looping or isinstance(op, casm.ConstantOp)
        entry = function.entry
        if moves and op.parent is not entry and all(map(_is_invariant, op.operands)):
            assert entry.last_op
            op.detach()
            rewriter.insert(op, InsertPoint.before(entry.last_op))


@dataclass(frozen=True)
class HoistInvariants(PatternPass):
    """Compute once what a loop would compute alike at each iteration, if it cannot fail."""

    name = "casm-hoist-invariants"
    needs, leaves = ("casm",), ()

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        return [HoistInvariant({x for function in _functions(module) for x in in_loops(function)})]


def _maybe_negative(module: ModuleOp) -> set[SSAValue]:
    """Negative numbers, and the sums and products that they are part of."""
    found: set[SSAValue] = set()
    for function in _functions(module):
        for op in (op for block in reverse_postorder(function.entry) for op in block.ops):
            if isinstance(op, casm.AddOp | casm.MulOp) and any(
                x in found or (constant_of(x) or 0) < 0 for x in op.operands
            ):
                found.add(op.result)
    return found


def _terms(value: SSAValue, depth: int = 4) -> tuple[list[SSAValue], int]:
    """A sum as values and a number. An inner sum stays whole unless part of it costs nothing."""
    if (number := constant_of(value)) is not None:
        return [], number
    if depth and isinstance(op := value.owner, casm.AddOp):
        (left, a), (right, b) = _terms(op.lhs, depth - 1), _terms(op.rhs, depth - 1)
        if a or b or depth == 4 or any(map(_is_invariant, left + right)):
            return left + right, a + b
    return [value], 0


@dataclass
class FoldOffset(RewritePattern):
    """Moves the numbers in a pointer into the offset, and adds its invariant terms first."""

    maybe_negative: set[SSAValue]

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: casm.LoadOp | casm.StoreOp, rewriter: PatternRewriter, /
    ) -> None:
        terms, number = _terms(op.pointer)
        offset = op.offset.value.data + number
        # Without the number, the pointer could lie before its segment, which Cairo rejects.
        if not terms or offset not in OFFSETS or not self.maybe_negative.isdisjoint(terms):
            return
        pointer, *others = sorted(terms, key=lambda term: not _is_invariant(term))
        for term in others:
            pointer = rewriter.insert(casm.AddOp(pointer, term)).result
        op.operands[0], op.offset = pointer, IntegerAttr(offset, i32)
        rewriter.notify_op_modified(op)


@dataclass(frozen=True)
class FoldOffsets(PatternPass):
    """Put the numbers of an address into the offset of its load or store, which costs nothing."""

    name = "casm-fold-offsets"
    needs, leaves = ("casm",), ()

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        return [FoldOffset(_maybe_negative(module))]


class ShareRepeats(RewritePattern):
    """Replaces an op by an equal one in the first block, or on the only way to it.

    xDSL's `cse` leaves regions of several blocks alone. A value is not shared past a join, as it
    would cost a copy on each way there.
    """

    @op_type_rewrite_pattern
    def match_and_rewrite(self, function: casm.FunctionOp, rewriter: PatternRewriter, /) -> None:
        ways, inherited = ways_in(function), dict[Block, dict[OperationInfo, Operation]]()
        everywhere: dict[OperationInfo, Operation] = {}
        for block in reverse_postorder(function.entry):
            known = inherited.pop(block, {}) if block.prev_block else everywhere
            for op in filter(would_be_trivially_dead, block.ops):
                first = everywhere.get(key := OperationInfo(op)) or known.setdefault(key, op)
                if first is not op:
                    rewriter.replace(op, [], first.results)
            if known is not everywhere:
                inherited |= {x: {**known} for x in casm.successors(block) if ways[x] == 1}


@dataclass(frozen=True)
class Cse(PatternPass):
    """Compute equal values once."""

    name = "casm-cse"
    needs, leaves = ("casm",), ()

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        return [ShareRepeats()]


@dataclass(frozen=True)
class Peepholes(Pipeline):
    """Fold numbers into offsets and each other, share repeats, and lift sums out of loops."""

    name = "casm-peepholes"
    needs, leaves = ("casm",), ()

    def passes(self) -> Sequence[ModulePass]:
        return [CanonicalizePass(), HoistInvariants(), FoldOffsets(), HoistInvariants(), Cse()]


def _needed(function: casm.FunctionOp) -> set[SSAValue]:
    """The values that an effect depends on. One that only goes round a loop is not among them."""
    sources, pending = dict[SSAValue, list[SSAValue]](), list[SSAValue]()
    for op in function.body.walk():
        if isinstance(op, casm.JumpOp):
            for argument, value in zip(op.target.args, op.arguments, strict=True):
                sources.setdefault(argument, []).append(value)
        elif would_be_trivially_dead(op):
            sources[op.results[0]] = [*op.operands]
        else:
            pending += op.operands
    for value in pending:
        pending += sources.pop(value, ())
    return set(pending)


class RemoveDeadArguments(RewritePattern):
    """Drops the block arguments that nothing needs. The ops that used them are dead too."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, function: casm.FunctionOp, rewriter: PatternRewriter, /) -> None:
        needed, blocks = _needed(function), [*function.body.blocks]
        for jump in (block.last_op for block in blocks):
            if isinstance(jump, casm.JumpOp):
                pairs = zip(jump.arguments, jump.target.args, strict=True)
                jump.operands = [value for value, argument in pairs if argument in needed]
        for argument in [x for block in blocks[1:] for x in block.args if x not in needed]:
            rewriter.erase_block_argument(argument, safe_erase=False)


@dataclass(frozen=True)
class RemoveDeadCode(Pass):
    """Drop the block arguments that nothing needs, and all that xDSL's `dce` drops."""

    name = "casm-remove-dead-code"
    needs, leaves = ("casm",), ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, RemoveDeadArguments())
        region_dce(op.body)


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
