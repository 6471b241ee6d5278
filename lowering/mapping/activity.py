"""Measuring how often each neuron fires, so that the mapper can weigh its traffic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects.arrays import Array, Tensor
from ...dialects.core import ActivityOp
from ...dialects.device import runs_on_host
from ...dialects.levels import ANY_NETWORK, MAPPED
from ...dialects.models import networks_in
from ...dialects.neuron import NetworkOp, Source
from ..quantise.calibration import spike_rates
from ..rewriting import PatternPass


@dataclass
class RecordActivity(RewritePattern):
    """Adds a `core.activity` to a network for each source whose rates were measured."""

    rates: Mapping[Source, Tensor]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: NetworkOp, rewriter: PatternRewriter, /) -> None:
        for name, source in op.sources.items():
            if source in self.rates:
                activity = ActivityOp(name, Array.per_neuron(self.rates[source]))
                activity.location = source.location
                rewriter.insert(activity, InsertPoint.at_end(op.body.block))


@dataclass(frozen=True)
class MeasureActivity(PatternPass):
    """Run the calibration data, and record the share of steps in which each neuron sends a spike.

    A graded value other than zero is one spike. Without calibration data, nothing changes.
    """

    name = "measure-activity"
    needs, leaves = ANY_NETWORK, (MAPPED,)

    def patterns(self, module: ModuleOp) -> Sequence[RewritePattern]:
        networks = (op for op in networks_in(module) if not runs_on_host(op))
        unmeasured = (op for op in networks if not op.all(ActivityOp))
        return [RecordActivity(spike_rates(x for op in unmeasured for x in op.sources.values()))]
