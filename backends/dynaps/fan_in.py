"""Bringing each neuron's synapses within its CAM."""

import math
from dataclasses import dataclass

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.arrays import Tensor
from ...dialects.levels import FIXED_POINT
from ...dialects.meta import change_model
from ...dialects.neuron import NetworkOp, Population, ProjectionOp
from ...dialects.neuron.weights import Matrix
from ...lowering.analogue.feeds import Feed, firing_rates
from ...lowering.mapping.fan_in import SplitFanIn, SumInParts
from ...lowering.neuron.algebra import entry_rows
from ...lowering.neuron.networks import is_balanced
from ...lowering.rewriting import add_to
from ...support.diagnostics import NmcError, UsageError
from ...targets import target_of
from ...targets.schema import Dynaps
from ..interface import one_of

_CODE = "MAX_FAN_IN_EXCEEDED"
# The share of a layer's input (RMS) beyond which relays lose less than pruning.
_MOST_PRUNED = 0.4


parse_remedy = one_of("auto", "prune", "relay")


def _weakest(matrix: Matrix, rates: Tensor, keep: int) -> tuple[Tensor, float]:
    """The entries beyond the `keep` that bring each neuron most, and their share of the input."""
    rows, power = entry_rows(matrix), matrix.data**2 * rates[matrix.indices]
    dropped = np.lexsort((-power, rows))[np.arange(rows.size) - matrix.indptr[rows] >= keep]
    return dropped, math.sqrt(power[dropped].sum() / power.sum())


@dataclass
class FitCam(SumInParts):
    """Prunes a population's synapses or sums them in parts, until each neuron's fit its CAM."""

    remedy: str

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        network = self.network
        limit, last = (target_of(network).dynaps or Dynaps()).cam_entries, math.inf
        while edges := network.incoming()[op.symbol]:
            feed = Feed(edges)
            if (need := int(np.diff(feed.matrix.indptr).max())) <= limit:
                return
            lacks = f"needs {need} CAM entries in one neuron, but the limit is {limit}"
            dropped, share = _weakest(feed.matrix, feed.rates(firing_rates(network))[0], limit)
            if self.remedy == "prune" or (self.remedy == "auto" and share <= _MOST_PRUNED):
                change_model(
                    op,
                    op.symbol,
                    allowed=self.approximate,
                    code=_CODE,
                    lacks=lacks,
                    instead=f"the weakest {dropped.size} of its {feed.matrix.nnz} synapses are "
                    f"dropped, which bring {share:.1%} of its input (RMS)",
                )
                feed.matrix.data[dropped] = 0
                for edge in edges:
                    rewriter.erase(edge)
                kept = feed.projections(np.float32)
                add_to(
                    network, rewriter, [ProjectionOp(p, op.symbol, w, d) for p, d, w in kept], op
                )
            elif need >= last:
                raise NmcError(
                    f"'{op.symbol}' {lacks}, and relays would need as many",
                    op,
                    code=_CODE,
                    hint="try --option fan_in=prune",
                )
            else:
                self.split(op, rewriter, limit, lacks)
            last = need


@dataclass(frozen=True)
class FitFanIn(SplitFanIn):
    """With `approximate`, fit a neuron that needs more CAM entries than it has.

    Sources with equal weights need only one. The `remedy` is to `prune` the weakest synapses, or to
    `relay` partial sums as rates; `auto` prunes if that costs at most 40% of the input (RMS).
    """

    name = "dynaps-fit-fan-in"
    leaves = (FIXED_POINT,)
    remedy: str = "auto"

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        try:
            parse_remedy(self.remedy)
        except ValueError as error:
            raise UsageError(f"{error}, found '{self.remedy}'") from None
        if is_balanced(network):
            return []
        return [FitCam(network, self.approximate, self.largest_part, self.remedy)]
