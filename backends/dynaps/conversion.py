"""The passes that fit a network to DYNAP-SE2: its fan-in, its biases, and then its weights."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects.analogue import STRONGEST
from ...dialects.arrays import Array, Tensor
from ...dialects.core import TileOp, to_spans
from ...dialects.dynaps import MASKS, BoardOp
from ...dialects.levels import FIXED_POINT, NETWORK
from ...dialects.meta import change_model
from ...dialects.neuron import NetworkOp, Population, Projection, ProjectionOp, Signal
from ...dialects.neuron.models import BINARY
from ...dialects.neuron.weights import Matrix, sparse_module
from ...lowering.analogue.conversion import Conversion
from ...lowering.analogue.feeds import Feed, firing_rates, steady_sources
from ...lowering.mapping.fan_in import SplitFanIn, SumInParts
from ...lowering.neuron import algebra
from ...lowering.neuron.algebra import entry_rows
from ...lowering.neuron.networks import is_balanced
from ...lowering.quantise.codebooks import fit_codebook
from ...lowering.rewriting import ChipPass, add_to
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
        while edges := network.into(op.symbol):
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
    leaves = (NETWORK, FIXED_POINT)
    remedy: str = "auto"

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        try:
            parse_remedy(self.remedy)
        except ValueError as error:
            raise UsageError(f"{error}, found '{self.remedy}'") from None
        if is_balanced(network):
            return []
        return [FitCam(network, self.approximate, self.largest_part, self.remedy)]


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


def _fit(core: int, weights: Tensor, importance: Tensor) -> tuple[Tensor, Tensor]:
    currents = fit_codebook(np.abs(weights), importance, MASKS, STRONGEST)
    return currents, np.append(MASKS @ currents, -MASKS @ currents)


@dataclass(frozen=True)
class ConvertNeuronToDynaps(ChipPass):
    """Fit four base currents to each core, and round each weight to a sum of some of them."""

    name = "convert-neuron-to-dynaps"
    leaves = ("dynaps",)
    exact: ClassVar[bool] = False
    strict: bool = False
    """Refuse a rounding that changes a layer's rates grossly, rather than warn of it."""

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if network.all(BoardOp):
            return
        work = Conversion(network, self.strict)
        work.round_weights(_fit, "4-bit masks over a core's base currents")
        grid, sites = work.layout.board, work.layout.sites
        x, y = grid.chip_cells(sites).T
        cores = {"x": x, "y": y, "index": sites % grid.mesh.cores, **work.settings()}
        neurons = {"core": work.core, "slot": work.slot}
        work.finish(rewriter, BoardOp({"cores": cores, "neurons": neurons}), {})
