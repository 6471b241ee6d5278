"""Neurons that repeat spikes: for delays that are too long, and for fan-out that is too wide."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.arrays import Array, Tensor
from ...dialects.neuron import (
    Lif,
    NetworkOp,
    Population,
    PopulationOp,
    Projection,
    ProjectionOp,
    Signal,
    Source,
    Sparse,
    Sum,
)
from ...dialects.neuron.signal import BINARY
from ...dialects.neuron.weights import sparse_module
from ...dialects.syntax import integer
from ...support.diagnostics import UsageError
from ...targets import target_of
from ..analysis.rest import is_clock
from ..neuron import algebra
from ..neuron.balance_delays import earliest_tiers
from ..neuron.networks import is_balanced
from ..neuron.plasticity import keep_whole
from ..rewriting import ChipPass, add_to
from .checks import exceeded, fan_out


def copying(
    network: NetworkOp,
    pre: str,
    post: str,
    sources: Tensor,
    columns: int,
    factors: Any = 1,
    **rest: int,
) -> ProjectionOp:
    """A projection by which target i takes `factors[i]` times source `sources[i]`."""
    weights = algebra.selection(sources, columns, factors)
    bits = min(8, max(target_of(network).capabilities.weight_precisions))
    return ProjectionOp(
        pre, post, weights.with_values(weights.values.astype(np.int8)), bits=bits, **rest
    )


def _repeater(
    network: NetworkOp,
    rewriter: PatternRewriter,
    source: Source,
    role: str,
    copied: Tensor,
    delay: int,
    tier: int | None,
) -> Population:
    """`copied` is [copies, neurons], and says which of the repeaters are wired up."""
    name, shape = network.fresh_name(f"{source.symbol}.{role}"), (copied.size,)
    binary = source.signal.range == BINARY
    if binary:
        zero = Array.of(0, np.float32)
        op = PopulationOp(name, shape, Lif.of(), {"decay": zero, "threshold": zero}, tier)
    else:
        op = PopulationOp(name, shape, Sum(), tier=tier)
    sources = np.tile(np.arange(source.size), len(copied))
    add_to(
        network,
        rewriter,
        [
            op,
            copying(
                network,
                source.symbol,
                name,
                sources,
                source.size,
                copied.ravel(),
                delay=delay,
                exponent=int(binary),
            ),
        ],
        source,
    )
    return op


@dataclass(frozen=True)
class RelayDelays(ChipPass):
    """Break each delay beyond the target's longest, or beyond `longest` ticks, at relay neurons.

    With `before_learning`, relays take all but one tick of a learning projection's delay.
    """

    name = "relay-delays"
    longest: int | None = None
    before_learning: bool = False

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if self.longest is not None and self.longest < 0:
            raise UsageError(f"expected a longest delay of at least 1, found {self.longest}")
        for op in network.all(Projection) if self.before_learning else ():
            if op.rule_name and op.delay > 1:
                source = network.sources[op.pre]
                tier = source.lag + 1 if is_balanced(network) else None
                every = np.ones((1, source.size), bool)
                relay = _repeater(network, rewriter, source, "relay", every, op.delay - 1, tier)
                op.source, op.delay_steps = SymbolRefAttr(relay.symbol), integer(1)
        limits = [
            limit
            for limit in (self.longest, target_of(network).capabilities.max_delay_ticks)
            if limit
        ]
        if not limits:
            return
        longest, sources = min(limits), network.sources
        for name, edges in network.outgoing().items():
            source = sources[name]
            while edges := [op for op in edges if op.delay > longest]:
                # Only neurons with such a synapse are relayed, so no fan-out grows.
                used = np.any([fan_out(op.weights) for op in edges], axis=0)
                tier = source.lag + 1 if is_balanced(network) else None
                source = _repeater(network, rewriter, source, "relay", used[None], longest, tier)
                for op in edges:
                    op.source, op.delay_steps = (
                        SymbolRefAttr(source.symbol),
                        integer(op.delay - longest),
                    )


@dataclass(frozen=True)
class SplitFanOut(ChipPass):
    """Spread the synapses out of a neuron over repeaters, where they exceed `max_fan_out`.

    A clock gets more neurons instead, also to keep within a core's output axons. With `in_order`,
    it allows for cores that hold a single neuron.
    """

    name = "split-fan-out"
    in_order: bool = False

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if is_balanced(network):
            return
        able = target_of(network).capabilities
        # A clock reaches every core that has a bias, and must keep within one core's axons.
        per_core = 1 if self.in_order else max(1, (able.max_neurons_per_core or 0) // 64)
        clock_limit = (able.max_output_axons_per_core or 2**40) * per_core
        pending = network.all(Population)
        while pending:
            op = pending.pop()
            limit = min(
                filter(None, (able.max_fan_out, clock_limit if is_clock(op) else None)),
                default=None,
            )
            outs = network.outgoing()[op.symbol]
            if (
                limit is None
                or not outs
                or (need := int(np.sum([fan_out(e.weights) for e in outs], axis=0).max())) <= limit
            ):
                continue
            if is_clock(op):
                _deal_out(rewriter, outs, op.symbol, op.size, limit, -(-need // limit))
                op.signal = Signal.of((-(-need // limit) * op.size,), BINARY)
            else:
                self._repeat(network, rewriter, op, outs, need, limit)
                pending.append(op)

    def _repeat(
        self,
        network: NetworkOp,
        rewriter: PatternRewriter,
        op: Population,
        outs: list[Projection],
        need: int,
        limit: int,
    ) -> None:
        balanced = isinstance(earliest_tiers(network), dict)
        # Synapses back onto the population cannot afford the extra tick.
        moved = [edge for edge in outs if edge.post != op.symbol or edge.delay > 1]
        counts = [
            np.sum([np.zeros(op.size), *(fan_out(e.weights) for e in part)], axis=0)
            for part in (moved, outs)
        ]
        copies = -(-int(counts[0].max()) // limit)
        if limit > 1 and (counts[1] - counts[0]).max() + copies < need:
            copied = counts[0] > np.arange(copies)[:, None] * limit
            repeater = _repeater(network, rewriter, op, "repeater", copied, 0, None)
            _deal_out(rewriter, moved, repeater.symbol, op.size, limit, copies)
            if not balanced or isinstance(earliest_tiers(network), dict):
                return
        hint = "repeaters cost a tick, which this loop lacks: prune it, or lengthen its delay"
        raise exceeded(
            op, need, limit, "synapses out", "max_fan_out", hint if limit > 1 else "raise the limit"
        )


def _deal_out(
    rewriter: PatternRewriter, edges: list[Projection], pre: str, size: int, limit: int, copies: int
) -> None:
    """Move each source's first `limit` synapses to its first copy in `pre`, and so on."""
    dealt = np.zeros(size, np.int64)
    for edge in edges:
        keep_whole(edge, "be dealt out over repeaters", "keep its source within max_fan_out")
        matrix = edge.weights.matrix().tocsc(copy=True)
        matrix.eliminate_zeros()
        lengths = np.diff(matrix.indptr)
        source = np.repeat(np.arange(size), lengths)
        copy = (np.arange(source.size) - matrix.indptr[source] + dealt[source]) // limit
        dealt += lengths
        entries = matrix.data, (matrix.indices, copy * size + source)
        weights = Sparse.of(
            sparse_module().csr_array(entries, shape=(matrix.shape[0], copies * size))
        )
        rewriter.replace(edge, edge.changed(pre=pre, weights=weights))
