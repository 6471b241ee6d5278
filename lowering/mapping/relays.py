"""Neurons that repeat spikes: for delays that are too long, and for fan-out that is too wide."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects.builtin import StringAttr, SymbolRefAttr, f32, i32
from xdsl.ir import Block, Region
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.arrays import Array, Tensor
from ...dialects.levels import FIXED_POINT
from ...dialects.neuron import (
    Lif,
    ModelOp,
    NetworkOp,
    NeuronModel,
    Population,
    PopulationOp,
    Projection,
    ProjectionOp,
    Signal,
    Source,
    Sparse,
    Sum,
    YieldOp,
)
from ...dialects.neuron.models import BINARY
from ...dialects.neuron.weights import sparse_module
from ...dialects.syntax import integer
from ...support.diagnostics import UsageError
from ...targets import target_of
from ..analysis.rest import is_clock
from ..neuron import algebra
from ..neuron.models import define
from ..neuron.networks import ROLE, is_balanced
from ..neuron.plasticity import keep_whole
from ..neuron.timing import earliest_tiers
from ..rewriting import ChipPass, add_to, apply_patterns
from .checks import exceeded, fan_out, widest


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


def passing_on(
    network: NetworkOp, rewriter: PatternRewriter, edges: Sequence[Projection]
) -> NeuronModel:
    """A model that gives its input, for the targets of `edges`: in integers if any sums those."""
    targets = {edge.post for edge in edges}
    if all(f32 == op.model.NUMBER for op in network.all(Population) if op.symbol in targets):
        return Sum()
    block, able = Block(arg_types=[i32]), target_of(network).capabilities
    block.add_op(YieldOp(block.args))
    definition = ModelOp("relay", (), (), Region(block))
    definition.graded = integer(max(2, able.graded_spike_bits, able.payload_bits))
    return define(definition, network, rewriter)


def _repeater(
    network: NetworkOp,
    rewriter: PatternRewriter,
    source: Source,
    edges: Sequence[Projection],
    role: str,
    copied: Tensor,
    delay: int,
    tier: int | None,
) -> Population:
    """Add repeaters of a source. `copied` is [copies, neurons], and says which are wired up."""
    name, shape = network.fresh_name(f"{source.symbol}.{role}"), (copied.size,)
    binary = source.signal.range == BINARY
    if binary:
        zero = Array.of(0, np.float32)
        op = PopulationOp(name, shape, Lif.of(), {"decay": zero, "threshold": zero}, tier)
    else:
        op = PopulationOp(name, shape, passing_on(network, rewriter, edges), tier=tier)
    sources = np.tile(np.arange(source.size), len(copied))
    settings = {"delay": delay, "exponent": int(binary)}
    feed = copying(network, source.symbol, name, sources, source.size, copied.ravel(), **settings)
    add_to(network, rewriter, [op, feed], source)
    return op


def _relay(
    network: NetworkOp,
    rewriter: PatternRewriter,
    source: Source,
    edges: list[Projection],
    used: Tensor,
    delay: int,
) -> Population:
    """Move `delay` ticks of each edge to before a relay of the `used` neurons of their source."""
    tier = source.lag + 1 if is_balanced(network) else None
    relay = _repeater(network, rewriter, source, edges, "relay", used[None], delay, tier)
    for op in edges:
        op.source, op.delay_steps = SymbolRefAttr(relay.symbol), integer(op.delay - delay)
        rewriter.notify_op_modified(op)
    return relay


@dataclass
class RelayBeforeLearning(RewritePattern):
    """Leaves a projection that learns one tick of its delay, and gives the rest to a relay."""

    network: NetworkOp

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Projection, rewriter: PatternRewriter, /) -> None:
        if op.rule_name and op.delay > 1:
            source = self.network.source(op.pre)
            _relay(self.network, rewriter, source, [op], np.ones(source.size, bool), op.delay - 1)


class RelayLongDelays(RewritePattern):
    """Gives a source a chain of relays, as long as its longest delay needs."""

    def __init__(self, network: NetworkOp, longest: int | None, role: str | None = None) -> None:
        limits = longest, target_of(network).capabilities.max_delay_ticks
        self.longest = min(filter(None, limits), default=2**62)
        self.network, self.outgoing, self.role = network, network.outgoing(), role

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Source, rewriter: PatternRewriter, /) -> None:
        source, edges = op, self.outgoing[op.symbol]
        while edges := [far for edge in edges if (far := self._beyond(edge, rewriter))]:
            # Only neurons with such a synapse are relayed, so no fan-out grows.
            used = np.any([fan_out(edge.weights) for edge in edges], axis=0)
            source = _relay(self.network, rewriter, source, edges, used, self.longest)
            if self.role:
                source.attributes[ROLE] = StringAttr(self.role)

    def _beyond(self, op: Projection, rewriter: PatternRewriter) -> Projection | None:
        """The synapses of `op` that take too long, moved to a projection of their own."""
        if op.delay > self.longest or op.longest_delay <= self.longest:
            return op if op.delay > self.longest else None
        late = (synapses := op.synapses()).delays > self.longest
        parts = {far: op.holding(synapses.subset(late == far)) for far in np.unique(late).tolist()}
        rewriter.replace(op, [*parts.values()])
        return parts.get(True)


@dataclass(frozen=True)
class RelayDelays(ChipPass):
    """Break each delay beyond the target's longest, or beyond `longest` ticks, at relay neurons.

    With `before_learning`, relays take all but one tick of a learning projection's delay.
    """

    name = "relay-delays"
    leaves = (FIXED_POINT,)
    longest: int | None = None
    before_learning: bool = False

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if self.longest is not None and self.longest < 0:
            raise UsageError(f"expected a longest delay of at least 1, found {self.longest}")
        if self.before_learning:
            apply_patterns(network, RelayBeforeLearning(network))
        apply_patterns(network, RelayLongDelays(network, self.longest))


@dataclass
class WidenClock(RewritePattern):
    """Gives a clock with too many synapses more neurons, and deals the synapses out among them."""

    network: NetworkOp
    limit: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        outs = self.network.out_of(op.symbol) if is_clock(op) else []
        if (copies := -(-widest(outs) // self.limit)) > 1:
            _deal_out(rewriter, outs, op.symbol, op.size, self.limit, copies)
            op.signal = Signal.of((copies * op.size,), BINARY)


@dataclass
class RepeatSpikes(RewritePattern):
    """Moves a population's synapses to repeaters, until no neuron has more than `limit`."""

    network: NetworkOp
    limit: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        while not is_clock(op) and widest(outs := self.network.out_of(op.symbol)) > self.limit:
            self._repeat(op, outs, rewriter)

    def _repeat(self, op: Population, outs: list[Projection], rewriter: PatternRewriter) -> None:
        network, limit, need = self.network, self.limit, widest(outs)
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
            repeater = _repeater(network, rewriter, op, moved, "repeater", copied, 0, None)
            _deal_out(rewriter, moved, repeater.symbol, op.size, limit, copies)
            if not balanced or isinstance(earliest_tiers(network), dict):
                return
        hint = "repeaters cost a tick, which this loop lacks: prune it, or lengthen its delay"
        raise exceeded(
            op, need, limit, "synapses out", "max_fan_out", hint if limit > 1 else "raise the limit"
        )


@dataclass(frozen=True)
class SplitFanOut(ChipPass):
    """Spread the synapses out of a neuron over repeaters, where they exceed `max_fan_out`.

    A clock gets more neurons instead, also to keep within a core's output axons. With `in_order`,
    it allows for cores that hold a single neuron.
    """

    name = "split-fan-out"
    leaves = (FIXED_POINT,)
    in_order: bool = False

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if is_balanced(network):
            return
        able = target_of(network).capabilities
        # A clock reaches every core that has a bias, and must keep within one core's axons.
        per_core = 1 if self.in_order else max(1, (able.max_neurons_per_core or 0) // 64)
        axons = (able.max_output_axons_per_core or 2**40) * per_core
        patterns: list[RewritePattern] = [
            WidenClock(network, min(able.max_fan_out or axons, axons))
        ]
        patterns += [RepeatSpikes(network, able.max_fan_out)] if able.max_fan_out else []
        apply_patterns(network, *patterns, reverse=True)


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
        delays = edge.delays and Sparse.of(
            sparse_module().csr_array(
                (edge.delays.at(matrix.indices, source), entries[1]), shape=weights.shape
            )
        )
        rewriter.replace(edge, edge.changed(pre=pre, weights=weights, delays=delays))
