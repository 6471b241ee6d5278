"""Trying several ways to cut a network, and keeping the best."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from ...dialects.neuron import Conv
from ...support.diagnostics import NmcError, log
from .bounds import lower_bound
from .clustering import Clusters
from .cutting import Plan, by_shape, cut_network, in_order
from .layout import Allocation
from .packing import pack
from .placement import placer_for
from .resources import largest_first
from .wiring import Tile, Wiring

_NEAR_BOUND = 1.15
# Halving the packets is worth a fifth more cores.
_PACKET_WEIGHT = 0.25
# Only a network this small is cut in every way.
_FEW_CORES = 256
_FEW_NEURONS = 2**16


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
        for count in _counts_to_try(fewest, parts) if small else ():
            trial = (
                plan
                if count == parts
                else by_shape(wiring, clusters.plan(count, partitioner, natural))
            )
            search.attempt(trial, carry=False)
    return search.best(plain)


def _counts_to_try(fewest: int, first: int) -> Iterator[int]:
    return (
        count
        for count in sorted({first, fewest, fewest + 1, math.ceil(1.15 * fewest)})
        if count > 1
    )
