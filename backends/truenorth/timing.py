"""Making time for splitter neurons."""

import graphlib
from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.levels import FIXED_POINT, MAPPED, NETWORK
from ...dialects.neuron import NetworkOp, Population, Projection
from ...dialects.syntax import integer
from ...lowering.analysis.graphs import components
from ...lowering.neuron.networks import has_chip_ops, is_balanced
from ...lowering.rewriting import ChipPass
from ...support.diagnostics import NmcError


@dataclass
class Postpone(RewritePattern):
    """Moves a population to a tier that is some `ticks` later."""

    ticks: dict[str, int]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        op.tier = integer(op.lag + self.ticks[op.symbol])
        rewriter.notify_op_modified(op)


@dataclass
class StretchDelay(RewritePattern):
    """Lengthens a delay by as much as its target was postponed more than its source."""

    ticks: dict[str, int]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Projection, rewriter: PatternRewriter, /) -> None:
        op.delay_steps = integer(op.delay + self.ticks[op.post] - self.ticks[op.pre])
        rewriter.notify_op_modified(op)


@dataclass(frozen=True)
class ReserveSplitterTicks(ChipPass):
    """Move populations to later tiers, until each hop outside a loop has a tick for a splitter."""

    name = "truenorth-reserve-ticks"
    needs, leaves = (FIXED_POINT, NETWORK, MAPPED), (FIXED_POINT,)

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        if has_chip_ops(network):
            return []
        edges = network.all(Projection)
        if network.all(Population) and not is_balanced(network):
            raise NmcError("expected tiers", network, hint="run --balance-delays first")
        group = loops(network)
        entering: dict[int, list[Projection]] = {number: [] for number in group.values()}
        for op in edges:
            if group[op.pre] != group[op.post]:
                entering[group[op.post]].append(op)
        feeds = {number: [group[op.pre] for op in ops] for number, ops in entering.items()}
        later: dict[int, int] = {}
        for number in graphlib.TopologicalSorter(feeds).static_order():
            later[number] = max([0, *(later[group[e.pre]] + 2 - e.delay for e in entering[number])])
        ticks = {name: later[number] for name, number in group.items()}
        return [Postpone(ticks), StretchDelay(ticks)]


def loops(network: NetworkOp) -> dict[str, int]:
    """A number for each source, which those that lie on a loop together share."""
    found = components(network, [*network.sources], ())
    return {name: number for number, names in enumerate(found) for name in names}
