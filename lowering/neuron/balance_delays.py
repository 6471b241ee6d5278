"""Timing for chips, on which every hop takes a tick."""

from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.meta import change_model
from ...dialects.neuron import Lif, NetworkOp, Population, Projection
from ...dialects.syntax import integer
from ...support.diagnostics import NmcError
from ..rewriting import ChipPass
from .networks import is_balanced, is_clock
from .normalise_neurons import NormaliseNeurons


@dataclass(frozen=True)
class BalanceDelays(ChipPass):
    """Give each population a tier, and pad delays so that all paths into it still line up.

    A loop with more hops than steps of delay cannot be balanced. With `approximate` it is slowed.
    """

    name = "balance-delays"
    approximate: bool = False

    def is_exact(self) -> bool:
        return not self.approximate

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if is_balanced(network):
            return
        NormaliseNeurons().rewrite(network, rewriter)
        while isinstance(tiers := earliest_tiers(network), list):
            self._slow_down(tiers)
        for op in network.all(Projection):
            op.delay_steps = integer(op.delay + tiers[op.post] - tiers[op.pre])
        for op in network.all(Population):
            op.tier = integer(tiers[op.symbol])
            if op.lag and not is_clock(op) and _wakes_early(op):
                raise NmcError(
                    f"'{op.symbol}' is active at rest (its threshold lies below its reset, or its "
                    f"floor above), so it cannot wait {op.lag} ticks for its input",
                    op,
                    code="ACTIVE_AT_REST",
                )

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


def _wakes_early(op: Population) -> bool:
    if not isinstance(op.model, Lif):
        return False
    return bool(
        op.param("threshold").min() < 0 or ("floor" in op.params and op.param("floor").max() > 0)
    )
