"""Biases for more cores than one neuron can reach."""

from dataclasses import dataclass

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects.arrays import Array, Tensor
from ...dialects.core import TileOp, to_spans
from ...dialects.neuron import NetworkOp, Population, Projection, Signal
from ...dialects.neuron.models import BINARY
from ...dialects.neuron.weights import sparse_module
from ...lowering.analogue.feeds import steady_sources
from ...lowering.neuron import algebra
from ...lowering.rewriting import ChipPass
from ...targets import target_of
from ...targets.schema import Dynaps


@dataclass
class ReadOwnCopy(RewritePattern):
    """Makes each target of a clock, or of its relay, read the copy that is its `own`."""

    clocks: set[str]
    own: dict[str, Tensor]
    copies: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Projection, rewriter: PatternRewriter, /) -> None:
        if op.pre in self.clocks:
            column, copy = op.weights.matrix().toarray()[:, 0], self.own[op.post]
            entries = np.broadcast_to(column, copy.shape), (np.arange(copy.size), copy)
            weights = sparse_module().csr_array(entries, shape=(copy.size, self.copies))
            op.weights = algebra.from_matrix(weights)
            rewriter.notify_op_modified(op)


@dataclass
class WidenAndRetile(RewritePattern):
    """Gives a clock, or its relay, a neuron for each copy, in new tiles of at most `size`."""

    clocks: set[str]
    copies: int
    size: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population | TileOp, rewriter: PatternRewriter, /) -> None:
        if isinstance(op, TileOp):
            if op.population in self.clocks:
                rewriter.erase(op)
        elif op.symbol in self.clocks and op.parent:
            op.signal = Signal.of((self.copies,), BINARY)
            parts = np.array_split(np.arange(self.copies), -(-self.copies // self.size))
            tiles = [TileOp(op.symbol, Array.of(to_spans(part))) for part in parts]
            rewriter.insert(tiles, InsertPoint.at_end(op.parent))


@dataclass(frozen=True)
class CopyClocks(ChipPass):
    """Give each tile a clock neuron of its own, if one could not reach all that have a bias.

    The relays that delay the clock are copied with it.
    """

    name = "dynaps-copy-clocks"
    leaves = ()

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        target, sources, outgoing = target_of(network), network.sources, network.outgoing()
        names = {name for name in steady_sources(network) if sources[name].size == 1}
        biased = {edge.post for name in names for edge in outgoing[name]} - names
        tiles = [tile for tile in network.all(TileOp) if tile.population in biased]
        # Each link of the chain needs one more destination, for the next.
        if (copies := len(tiles)) < (target.dynaps or Dynaps()).destinations:
            return []
        own: dict[str, Tensor] = {name: np.zeros(sources[name].size, np.int64) for name in biased}
        for copy, tile in enumerate(tiles):
            own[tile.population][tile.neurons] = copy
        own |= dict.fromkeys(names, np.arange(copies))
        size = target.capabilities.max_neurons_per_core or copies
        return [ReadOwnCopy(names, own, copies), WidenAndRetile(names, copies, size)]
