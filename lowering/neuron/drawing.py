"""Writing out the synapses of rules."""

from dataclasses import dataclass

from xdsl.pattern_rewriter import RewritePattern

from ...dialects.levels import NETWORK
from ...dialects.neuron import NetworkOp
from ..rewriting import NetworkPass


@dataclass(frozen=True)
class DrawSynapses(NetworkPass):
    """Replace each rule by the synapses that it draws.

    Any pass that needs synapses does this first, so run it only to see them.
    """

    name = "draw-synapses"
    needs, leaves = (NETWORK,), ()

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        return []
