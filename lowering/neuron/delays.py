"""Projections whose synapses each have a delay: making, joining, composing and splitting them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.levels import NETWORK
from ...dialects.neuron import Conv, NetworkOp, Projection, ProjectionOp, Sparse
from ...dialects.neuron.projections import Synapses
from ...dialects.neuron.weights import sparse_module
from ..rewriting import ChipPass, Simplification, apply_patterns
from . import algebra

FEW_DELAYS = 3
"""Up to this many delays, a full matrix for each runs faster than single synapses."""


def joined(ops: Sequence[Projection]) -> Sequence[Projection]:
    """One projection for many with the same ends, unless two join the same pair of neurons."""
    if len(ops) <= FEW_DELAYS or any(isinstance(op.weights, Conv) for op in ops):
        return ops
    synapses = Synapses(*map(np.concatenate, zip(*(op.synapses() for op in ops), strict=True)))
    pairs = np.sort(synapses.targets.astype(np.int64) * ops[0].weights.shape[1] + synapses.sources)
    return [ops[0].holding(synapses)] if np.diff(pairs).all() else ops


def in_series(outer: Projection, inner: Projection) -> list[ProjectionOp]:
    """Projections that do `inner`, then `outer`. It takes one, if `stays_whole`."""
    if not stays_whole(outer, inner):
        return [op for b in outer.by_delay() for a in inner.by_delay() for op in in_series(b, a)]
    weights = algebra.compose(algebra.real_weights(outer), algebra.real_weights(inner))
    delay = inner.delay + outer.delay
    op = ProjectionOp(inner.pre, outer.post, weights, delay, receptor=outer.receptor)
    if outer.delays or inner.delays:
        (after, later), (before, sooner) = _pattern(outer), _pattern(inner)
        extra, found = Sparse.of(later @ before + after @ sooner), op.synapses()
        delays = found.delays + extra.at(found.targets, found.sources)
        op = op.holding(found._replace(delays=delays))
    return [op]


def stays_whole(outer: Projection, inner: Projection) -> bool:
    """Whether a source reaches a target through both after one delay, with no kernel unrolled."""
    if not (outer.delays or inner.delays):
        return True
    if isinstance(outer.weights, Conv) or (
        isinstance(inner.weights, Conv) and algebra.as_diagonal(outer.weights) is not None
    ):
        return False
    onward = np.bincount(inner.synapses().sources, minlength=1)
    return bool(outer.weights.fan_in().max() <= 1 or onward.max() <= 1)


def _pattern(op: Projection) -> tuple[Any, Any]:
    """A matrix with a one for each synapse, and one with its steps beyond the shared delay."""
    targets, sources, _, delays = op.synapses()
    ones, extra = (
        sparse_module().csr_array((values, (targets, sources)), shape=op.weights.shape)
        for values in (np.ones_like(delays), delays - op.delay)
    )
    return ones, extra


class SplitByDelay(RewritePattern):
    """Replaces a projection by one for each delay that its synapses have."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Projection, rewriter: PatternRewriter, /) -> None:
        if op.delays and self.applies(op):
            rewriter.replace(op, op.by_delay())

    def applies(self, op: Projection) -> bool:
        return True


def split_delays(root: Operation) -> None:
    apply_patterns(root, SplitByDelay())


@dataclass(frozen=True)
class JoinDelays(Simplification):
    """Make one projection of many that join two layers after different delays.

    No two of them may join the same pair of neurons.
    """

    name = "join-delays"
    needs, leaves = (NETWORK,), ()

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        parallel: dict[tuple[str, str, int], list[Projection]] = {}
        for op in network.all(ProjectionOp):
            if not (op.is_plastic or op.exponent or op.bits):
                parallel.setdefault((op.pre, op.post, op.receptor), []).append(op)
        for ops in parallel.values():
            if (whole := joined(ops)) is not ops:
                rewriter.replace(ops[0], whole)
                for op in ops[1:]:
                    rewriter.erase(op)


@dataclass(frozen=True)
class SplitDelays(ChipPass):
    """Give each delay a projection of its own, for a chip whose synapses hold no delay."""

    name = "split-delays"
    leaves = ()

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        return [SplitByDelay()]
