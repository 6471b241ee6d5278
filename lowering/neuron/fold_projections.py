"""Folding chains of linear ops into single projections."""

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.levels import NETWORK
from ...dialects.neuron import NetworkOp, Population, Projection, ProjectionOp, Source
from ...dialects.neuron.recorders import Recorder
from ..analysis.rest import is_clock
from ..rewriting import NetworkPass, add_to, apply_patterns
from . import algebra
from .networks import drive

# A 2x2 pooling quadruples the weights after it, at no cost per spike.
_GROWTH = 4
_SMALL = 4096


class EraseZeroProjection(RewritePattern):
    """Erase a projection whose weights are all zero, and stay so."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Projection, rewriter: PatternRewriter, /) -> None:
        if not op.is_plastic and op.weights.array.is_all(0):
            rewriter.erase(op)


class MergeParallel(RewritePattern):
    """Add a projection to an earlier one with the same ends and delay."""

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self.sources, self.first = sources, dict[tuple[str, str, int], Projection]()

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Projection, rewriter: PatternRewriter, /) -> None:
        if op.is_plastic:
            return
        twin = self.first.setdefault((op.pre, op.post, op.delay), op)
        # A clock's pulses must be rounded apart from its steady part, or they would not cancel.
        if twin is op or is_clock(self.sources[op.pre]):
            return
        if (total := algebra.add(algebra.real_weights(twin), algebra.real_weights(op))) is not None:
            twin.weights, twin.power = total, None
            rewriter.notify_op_modified(twin)
            rewriter.erase(op)


@dataclass(frozen=True)
class FoldProjections(NetworkPass):
    """Fold scaling, pooling and other stateless sums into the projections around them.

    A fold that would multiply the synapses, as through a narrow bottleneck, needs `force`.
    """

    name = "fold-projections"
    needs, leaves = (NETWORK,), ()
    force: bool = False

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        recorded = {op.watched for op in network.all(Recorder)}
        apply_patterns(network, EraseZeroProjection(), MergeParallel(network.sources))
        # From the outputs backward, so that a chain narrows before it meets a wide layer.
        for node in reversed(network.step_order()):
            if isinstance(node, Population) and node.model.only_sums:
                self._fold(network, rewriter, node, keep=node.symbol in recorded)

    def _fold(
        self, network: NetworkOp, rewriter: PatternRewriter, node: Population, keep: bool
    ) -> None:
        ins, outs = network.incoming()[node.symbol], network.outgoing()[node.symbol]
        if any(op.pre == node.symbol or op.is_plastic for op in ins):
            return
        if any(op.is_plastic and (not op.is_reward or "bias" in node.params) for op in outs):
            return
        before = sum(algebra.stored_synapses(op.weights) for op in (*ins, *outs))
        after = sum(algebra.composed_size(out.weights, op.weights) for out in outs for op in ins)
        if not self.force and (keep or after > max(_GROWTH * before, _SMALL)):
            return
        for out in outs:
            outer, target = algebra.real_weights(out), network.sources[out.post]
            assert isinstance(target, Population)
            joined = [
                ProjectionOp(
                    op.pre,
                    out.post,
                    algebra.compose(outer, algebra.real_weights(op)),
                    op.delay + out.delay,
                )
                for op in ins
            ]
            for op in joined if out.is_reward else ():
                op.attributes = dict(out.attributes)
            add_to(network, rewriter, joined, out)
            if "bias" in node.params:
                bias = algebra.times(outer, node.param("bias"))
                if out.delay or "bias" not in target.model.OPTIONAL:
                    drive(network, rewriter, target, bias, out.delay)
                else:
                    target.set_params(bias=target.param("bias") + bias)
            rewriter.erase(out)
        for op in () if keep else (*ins, node):
            rewriter.erase(op)
        apply_patterns(network, EraseZeroProjection(), MergeParallel(network.sources))
