"""The passes that cut, pack, place, route and time a network. Each skips what is already done."""

import math
from dataclasses import dataclass

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects.arrays import Array, Tensor
from ...dialects.core import CoreOp, RoutesOp, ScheduleOp, TileOp, to_spans
from ...dialects.levels import MAPPED
from ...dialects.meta import change_model
from ...dialects.neuron import NetworkOp
from ...dialects.syntax import integers
from ...support.diagnostics import NmcError, UsageError, suggest
from ...targets import target_of
from ..rewriting import ChipPass, apply_patterns
from .clustering import PARTITIONERS
from .costs import CostModel
from .cutting import cut_network, in_order
from .layout import Layout, read_allocation, read_layout, read_tiles, wiring_of
from .packing import pack
from .placement import placer_for
from .resources import link_mbps
from .search import best_tiles
from .wiring import Tile, Wiring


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
        if (
            network.all(TileOp)
            or network.all(CoreOp)
            or not (wiring := wiring_of(network)).populations
        ):
            return
        tiles = (
            cut_network(wiring, in_order(wiring), carry=True)
            if self.in_order
            else best_tiles(wiring, self.partitioner)
        )
        rewriter.insert(
            [_tile_op(wiring, tile, tile.cluster) for tile in tiles],
            InsertPoint.at_end(network.body.block),
        )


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
        rewriter.insert(cores, InsertPoint.at_end(network.body.block))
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
        if (ops and all(op.site is not None for op in ops)) or not (
            allocation := read_allocation(network)
        ).cores:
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
        rewriter.insert(
            RoutesOp(order, Array.of(loads[order], np.float32)),
            InsertPoint.at_end(network.body.block),
        )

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
        rewriter.insert(
            ScheduleOp(network.latency, min(max(1, math.ceil(tick_ns)), 2**62)),
            InsertPoint.at_end(network.body.block),
        )
