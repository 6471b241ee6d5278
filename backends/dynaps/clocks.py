"""Biases for more cores than one neuron can reach."""

from dataclasses import dataclass

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from ...dialects.arrays import Array, Tensor
from ...dialects.core import TileOp, to_spans
from ...dialects.neuron import NetworkOp, Population, Signal
from ...dialects.neuron.signal import BINARY
from ...dialects.neuron.weights import sparse_module
from ...lowering.analogue.feeds import steady_sources
from ...lowering.neuron import algebra
from ...lowering.rewriting import ChipPass
from ...targets import target_of
from ...targets.dynaps import Dynaps


@dataclass(frozen=True)
class CopyClocks(ChipPass):
    """Give each tile a clock neuron of its own, if one could not reach all that have a bias.

    The relays that delay the clock are copied with it.
    """

    name = "dynaps-copy-clocks"

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        target, sources, outgoing = target_of(network), network.sources, network.outgoing()
        chain = [op for name in steady_sources(network) if (op := sources[name]).size == 1]
        names = {op.symbol for op in chain}
        edges = [edge for op in chain for edge in outgoing[op.symbol]]
        biased = {edge.post for edge in edges} - names
        tiles = [tile for tile in network.all(TileOp) if tile.population in biased]
        # Each link of the chain needs one more destination, for the next.
        if (copies := len(tiles)) < (target.dynaps or Dynaps()).destinations:
            return
        own: dict[str, Tensor] = {name: np.zeros(sources[name].size, np.int64) for name in biased}
        for copy, tile in enumerate(tiles):
            own[tile.population][tile.neurons] = copy
        for edge in edges:
            column = edge.weights.matrix().toarray()[:, 0]
            copy = own.get(edge.post, np.arange(copies))
            entries = np.broadcast_to(column, copy.shape), (np.arange(copy.size), copy)
            weights = sparse_module().csr_array(entries, shape=(copy.size, copies))
            edge.weights = algebra.from_matrix(weights)
        for tile in network.all(TileOp):
            if tile.population in names:
                rewriter.erase(tile)
        size = target.capabilities.max_neurons_per_core or copies
        for op in chain:
            assert isinstance(op, Population)
            op.signal = Signal.of((copies,), BINARY)
            for part in np.array_split(np.arange(copies), -(-copies // size)):
                (tile := TileOp(op.symbol, Array.of(to_spans(part)))).location = op.location
                rewriter.insert(tile, InsertPoint.at_end(network.body.block))
