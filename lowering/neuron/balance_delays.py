"""Timing for chips, on which every hop takes a tick."""

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.levels import FIXED_POINT
from ...dialects.meta import change_model
from ...dialects.neuron import NetworkOp, Population, Projection
from ...dialects.syntax import integer
from ...support.diagnostics import NmcError
from ..analysis.rest import is_at_rest, is_clock
from ..rewriting import ChipPass, apply_patterns
from .networks import is_balanced
from .normalise_neurons import NormaliseNeurons


@dataclass
class PadDelay(RewritePattern):
    """Lengthen a projection's delay by the ticks that its target starts after its source."""

    tiers: Mapping[str, int]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Projection, rewriter: PatternRewriter, /) -> None:
        op.delay_steps = integer(op.delay + self.tiers[op.post] - self.tiers[op.pre])
        rewriter.notify_op_modified(op)


@dataclass
class SetTier(RewritePattern):
    """Start a population late, which it can only if the ticks before leave it unchanged."""

    tiers: Mapping[str, int]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        op.tier = integer(self.tiers[op.symbol])
        rewriter.notify_op_modified(op)
        if op.lag and not is_clock(op) and not is_at_rest(op):
            why = " (its threshold lies below its reset, or its floor above)"
            raise NmcError(
                f"'{op.symbol}' is active at rest{why if op.model.firing else ''}, so it cannot "
                f"wait {op.lag} ticks for its input",
                op,
                code="ACTIVE_AT_REST",
            )


@dataclass(frozen=True)
class BalanceDelays(ChipPass):
    """Give each population a tier, and pad delays so that all paths into it still line up.

    A loop with more hops than steps of delay cannot be balanced. With `approximate` it is slowed.
    """

    name = "balance-delays"
    leaves = (FIXED_POINT,)
    approximate: bool = False

    def is_exact(self) -> bool:
        return not self.approximate

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if is_balanced(network):
            return
        NormaliseNeurons().rewrite(network, rewriter)
        while isinstance(tiers := earliest_tiers(network), list):
            self._slow_down(tiers)
        apply_patterns(network, PadDelay(tiers), SetTier(tiers))

    def _slow_down(self, loop: list[Projection]) -> None:
        steps = sum(op.delay for op in loop)
        slowest = max(loop, key=lambda op: op.delay)
        path = " -> ".join([*(op.pre for op in loop), loop[0].pre])
        change_model(
            slowest,
            slowest.post,
            allowed=self.approximate,
            code="LOOP_TOO_FAST",
            lacks=f"lies on the loop {path}, whose {len(loop)} hops take a tick each, "
            f"but which has a delay of {steps}",
            instead=f"the loop's delay becomes {len(loop)}",
        )
        slowest.delay_steps = integer(slowest.delay + len(loop) - steps)


def earliest_tiers(network: NetworkOp) -> dict[str, int] | list[Projection]:
    """The least tiers that leave every hop a tick, or else a loop that is too fast."""
    incoming = network.incoming()
    edges = [op for source in network.step_order() for op in incoming[source.symbol]]
    tiers = dict.fromkeys(incoming, 0)
    cause: dict[str, Projection] = {}
    raised = None
    for _ in range(len(tiers) + 1):
        raised = None
        for op in edges:
            if (need := tiers[op.pre] + 1 - op.delay) > tiers[op.post]:
                tiers[op.post], cause[op.post], raised = need, op, op.post
        if raised is None:
            return tiers
    assert raised is not None
    for _ in tiers:
        raised = cause[raised].pre
    loop = [cause[raised]]
    while loop[0].pre != raised:
        loop.insert(0, cause[loop[0].pre])
    return loop
