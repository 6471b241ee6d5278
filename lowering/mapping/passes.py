"""The passes that measure, cut, pack, place, route and time a network. Each skips what is done."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects.arrays import Array, Tensor
from ...dialects.core import ActivityOp, CoreOp, RoutesOp, ScheduleOp, TileOp, to_spans
from ...dialects.device import runs_on_host
from ...dialects.levels import ANY_NETWORK, MAPPED
from ...dialects.meta import change_model
from ...dialects.models import networks_in
from ...dialects.neuron import Conv, NetworkOp, Population, Source
from ...dialects.syntax import integers
from ...support.diagnostics import NmcError, UsageError, log, suggest
from ...targets import target_of
from ..quantise.calibration import spike_rates
from ..rewriting import ChipPass, PatternPass, apply_patterns
from .costs import CostModel
from .cutting import PARTITIONERS, Clusters, Plan, by_shape, cut_network, in_order
from .layout import (
    Allocation,
    Layout,
    lower_bound,
    read_allocation,
    read_layout,
    read_tiles,
    wiring_of,
)
from .packing import pack
from .placement import placer_for
from .resources import largest_first, link_mbps
from .wiring import Tile, Wiring

_NEAR_BOUND = 1.15
# Halving the packets is worth a fifth more cores.
_PACKET_WEIGHT = 0.25
# Only a network this small is cut in every way.
_FEW_CORES = 256
_FEW_NEURONS = 2**16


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


def append(network: NetworkOp, rewriter: PatternRewriter, *ops: Operation) -> None:
    """Add ops at the end of a network, where those of its mapping stand."""
    rewriter.insert(ops, InsertPoint.at_end(network.body.block))


def _tile_op(wiring: Wiring, tile: Tile, cluster: int | None) -> TileOp:
    op = TileOp(tile.population, Array.of(to_spans(tile.neurons)), cluster)
    op.location = wiring.populations[tile.population].location
    return op


@dataclass(frozen=True)
class Partition(ChipPass):
    """Cut populations into tiles that each fit a core, keeping together neurons that talk.

    `partitioner` is metis or mtkahypar. With `in_order`, cores are simply filled one by one.
    """

    name = "partition"
    leaves = (MAPPED,)
    in_order: bool = False
    partitioner: str = "metis"

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if self.partitioner not in PARTITIONERS:
            raise UsageError(
                f"there is no partitioner '{self.partitioner}'",
                hint=suggest(self.partitioner, PARTITIONERS),
            )
        if network.all(TileOp) or network.all(CoreOp) or not network.all(Population):
            return
        wiring = wiring_of(network)
        if self.in_order:
            tiles = cut_network(wiring, in_order(wiring), carry=True)
        else:
            tiles = best_tiles(wiring, self.partitioner)
        append(network, rewriter, *[_tile_op(wiring, tile, tile.cluster) for tile in tiles])


@dataclass(frozen=True)
class Pack(ChipPass):
    """Pack tiles into physical cores by best fit, cutting them smaller where that saves a core.

    With `in_order`, each cluster of tiles takes the next core.
    """

    name = "pack"
    needs, leaves = (MAPPED,), ()
    in_order: bool = False

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if not (ops := network.all(TileOp)):
            return
        wiring = wiring_of(network)
        cores: list[CoreOp] = []
        for core in pack(wiring, read_tiles(wiring, ops), best_fit=not self.in_order).cores:
            cores.append(
                CoreOp(core.kind.name, [_tile_op(wiring, tile, None) for tile in core.tiles])
            )
            cores[-1].location = cores[-1].tiles[0].location
        append(network, rewriter, *cores)
        for op in ops:
            rewriter.erase(op)


@dataclass
class AssignSite(RewritePattern):
    """Gives a core the site that was chosen for it."""

    addresses: dict[CoreOp, Tensor]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: CoreOp, rewriter: PatternRewriter, /) -> None:
        op.site = integers(self.addresses[op])
        rewriter.notify_op_modified(op)


@dataclass(frozen=True)
class Place(ChipPass):
    """Give each core a site, on as few chips as hold them, so that packets travel little.

    Tiles that are in no core are packed first. With `in_order`, sites are taken row by row.
    """

    name = "place"
    needs, leaves = (MAPPED,), ()
    in_order: bool = False

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        Pack(self.in_order).rewrite(network, rewriter)
        ops = network.all(CoreOp)
        if ops and all(op.site is not None for op in ops):
            return
        if not (allocation := read_allocation(network)).cores:
            return
        placer = placer_for(allocation)
        sites = placer.in_order() if self.in_order else placer.best(allocation.traffics())
        addresses = dict(zip(ops, placer.board.address(sites), strict=True))
        apply_patterns(network, AssignSite(addresses))


@dataclass(frozen=True)
class Route(ChipPass):
    """Route packets along one axis and then the other, and check each link against the bandwidth.

    With `approximate`, a chip that cannot keep up with `dt` is noted rather than refused.
    """

    name = "route"
    needs, leaves = (MAPPED,), ()
    approximate: bool = False

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if network.all(RoutesOp) or not (layout := read_layout(network)).allocation.cores:
            return
        traffic = layout.allocation.traffic()
        loads = {
            order: layout.board.link_loads(traffic, layout.sites, order) for order in ("xy", "yx")
        }
        order = min(loads, key=lambda order: np.float32(loads[order].max()))
        self._check_bandwidth(network, layout, float(loads[order].max()))
        append(network, rewriter, RoutesOp(order, Array.of(loads[order], np.float32)))

    def _check_bandwidth(self, network: NetworkOp, layout: Layout, packets: float) -> None:
        wiring = layout.allocation.wiring
        able = wiring.target.capabilities
        need = link_mbps(able, packets, network.dt.value.data)
        if (limit := able.interconnect_bandwidth_mbps) is None or need <= limit:
            return
        sent = wiring.rates * layout.allocation.fan_out
        busiest = max(wiring.populations, key=lambda name: sent[wiring.spans[name]].sum())
        try:
            change_model(
                wiring.populations[busiest],
                busiest,
                allowed=self.approximate,
                code="BANDWIDTH_EXCEEDED",
                lacks=f"sends the most packets, and the busiest link needs {need:.4g} Mbit/s, "
                f"but the limit is {limit:g} (interconnect_bandwidth_mbps)",
                instead=f"the chip runs {need / limit:.3g} times slower than real time",
            )
        except NmcError as error:
            error.hint = f"measure the real spike rates with --calibrate; or, {error.hint}"
            raise


@dataclass(frozen=True)
class Schedule(ChipPass):
    """Record the latency in ticks, and the length of a tick at the expected spike rates.

    On a target without [costs], a tick is taken to last the model's own step.
    """

    name = "schedule"
    needs, leaves = (MAPPED,), ()

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if network.all(ScheduleOp):
            return
        target, cores = target_of(network), network.all(CoreOp)
        if target.costs is None and cores and all(op.site is not None for op in cores):
            grain = target.capabilities.time_resolution_ns
            tick_ns = math.ceil(network.dt.value.data * 1e9 / grain - 1e-6) * grain
        elif (layout := read_layout(network)).allocation.cores:
            rates = layout.allocation.wiring.rates
            tick_ns = float(CostModel(layout).work(rates[None]).tick_ns[0])
        else:
            return
        append(
            network, rewriter, ScheduleOp(network.latency, min(max(1, math.ceil(tick_ns)), 2**62))
        )


@dataclass(frozen=True, eq=False)
class _Candidate:
    tiles: list[Tile]
    allocation: Allocation
    score: tuple[bool, float]


class _Search:
    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.found: list[_Candidate] = []
        self.refusal: NmcError | None = None

    def attempt(self, plan: Plan, *, carry: bool) -> list[Tile] | None:
        try:
            tiles = cut_network(self.wiring, plan, carry=carry)
            allocation = pack(self.wiring, tiles)
        except NmcError as error:
            self.refusal = self.refusal or error
            return None
        cores = len(allocation.cores)
        log.info("partition: a cut into %d cores", cores)
        score = (
            cores > _NEAR_BOUND * lower_bound(allocation),
            cores * (allocation.packets + 1e-12) ** _PACKET_WEIGHT,
        )
        self.found.append(_Candidate(tiles, allocation, score))
        return tiles

    def best(self, in_order: list[Tile] | None) -> list[Tile]:
        """The best that is no worse than filling cores in order, where that has been tried."""
        if not self.found:
            assert self.refusal is not None
            raise self.refusal
        ranked = sorted(self.found, key=lambda found: found.score)
        if in_order is None or len(ranked[0].allocation.cores) == 1:
            return ranked[0].tiles
        plain = pack(self.wiring, in_order, best_fit=False)
        halving = [found for found in ranked if 2 * found.allocation.packets < plain.packets]
        within = [found for found in ranked if len(found.allocation.cores) <= len(plain.cores)]
        # More cores are taken only where nothing else halves the packets.
        allowed = within if any(found in within for found in halving) else within + halving
        placer = placer_for(plain)
        limit = placer.hops(plain.traffics(), placer.in_order()) * (1 + 1e-9)
        for found in (found for found in ranked if found in allowed):
            placer, traffics = placer_for(found.allocation), found.allocation.traffics()
            hops = placer.hops(traffics, placer.best(traffics))
            # The floor plan counts only if both are on one chip.
            if all(own <= most for own, most in zip(hops, limit, strict=False)):
                return found.tiles
        return in_order

    def cores_of(self, tiles: list[Tile] | None, names: list[str]) -> int:
        """The cores that some populations fill, or would by their neurons alone."""
        capacity = largest_first(self.wiring.kinds)[0].capacity
        if tiles is None:
            return math.ceil(
                sum(self.wiring.populations[name].size for name in names) / capacity[0]
            )
        own = [tile for tile in tiles if tile.population in names]
        filled = sum(float((tile.usage / capacity).max()) for tile in own)
        return max(math.ceil(filled - 1e-9), len(own) - len(names) + 1)


def best_tiles(wiring: Wiring, partitioner: str) -> list[Tile]:
    search, natural = _Search(wiring), in_order(wiring)
    shaped = by_shape(wiring, natural)
    tiles = search.attempt(shaped, carry=False)
    small = tiles is None or (len(tiles) <= _FEW_CORES and wiring.size <= _FEW_NEURONS)
    plain = None
    if small:
        plain = search.attempt(shaped, carry=True)
        if any(isinstance(op.weights, Conv) for ops in wiring.incoming.values() for op in ops):
            plain = search.attempt(natural, carry=True)
    clusters = Clusters(wiring)
    parts = search.cores_of(tiles, clusters.members)
    if parts > 1 and not clusters.is_local(parts):
        plan = by_shape(wiring, clusters.plan(parts, partitioner, natural))
        # Clustered neurons share more axons, so they may need fewer cores than `parts`.
        fewest = search.cores_of(search.attempt(plan, carry=True), clusters.members)
        for count in sorted({parts, fewest, fewest + 1, math.ceil(1.15 * fewest)}) if small else ():
            if count == parts:
                search.attempt(plan, carry=False)
            elif count > 1:
                other = clusters.plan(count, partitioner, natural)
                search.attempt(by_shape(wiring, other), carry=False)
    return search.best(plain)
