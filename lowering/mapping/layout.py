"""Reading a mapping out of the IR."""

from dataclasses import dataclass

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.core import CoreOp, TileOp
from ...dialects.neuron import NetworkOp
from ...dialects.syntax import value_of
from ...support.diagnostics import NmcError, suggest
from ...targets import target_of
from .board import Board
from .census import Census, Core
from .wiring import Tile, Wiring


def wiring_of(network: NetworkOp) -> Wiring:
    return Wiring(network, target_of(network))


def read_tiles(wiring: Wiring, ops: list[TileOp]) -> list[Tile]:
    """The tiles, once it is sure that they hold every neuron exactly once."""
    held = np.zeros(wiring.size, np.int32)
    tiles: list[Tile] = []
    for op in ops:
        name = op.population
        if name not in wiring.populations:
            raise NmcError(
                f"@{name} is not a population", op, hint=suggest(name, wiring.populations)
            )
        if op.spans.bounds[1] > (size := wiring.populations[name].size):
            raise NmcError(f"@{name} has {size} neurons, found a span to {op.spans.bounds[1]}", op)
        tiles.append(
            wiring.tile(name, op.neurons, None if op.cluster is None else value_of(op.cluster))
        )
        held[wiring.indices(tiles[-1])] += 1
    for name, population in wiring.populations.items():
        counts = held[wiring.spans[name]]
        if (wrong := np.flatnonzero(counts != 1)).size:
            raise NmcError(
                f"expected neuron {wrong[0]} of '{name}' in one tile, found it in "
                f"{counts[wrong[0]]}",
                population,
                hint=None if ops else "run --partition first",
            )
    return tiles


def read_census(network: NetworkOp) -> Census:
    wiring, ops = wiring_of(network), network.all(CoreOp)
    if network.all(TileOp):
        raise NmcError("some tiles are in no core", network, hint="run --pack first")
    kinds = {kind.name: kind for kind in wiring.kinds}
    tiles = iter(read_tiles(wiring, [tile for op in ops for tile in op.tiles]))
    cores: list[Core] = []
    for op in ops:
        if (kind := kinds.get(op.kind.data)) is None:
            raise NmcError(
                f"the target has no '{op.kind.data}' core", op, hint=suggest(op.kind.data, kinds)
            )
        cores.append(Core(kind, wiring.merged([next(tiles) for _ in op.tiles])))
    return Census(wiring, cores)


def slot_kinds(wiring: Wiring) -> Tensor:
    return np.repeat(np.arange(len(wiring.kinds)), [kind.count for kind in wiring.kinds])


@dataclass(frozen=True)
class Layout:
    """A placed network."""

    census: Census
    board: Board
    sites: Tensor


def read_layout(network: NetworkOp) -> Layout:
    census, ops = read_census(network), network.all(CoreOp)
    wiring, mesh = census.wiring, census.wiring.target.mesh
    addresses: list[tuple[int, ...]] = []
    for op in ops:
        if op.site is None:
            raise NmcError("this core has no site", op, hint="run --place first")
        addresses.append(address := op.site.get_values())
        if np.any(np.array(address) >= (2**20, mesh.width, mesh.height, mesh.cores_per_tile)):
            raise NmcError(
                f"the mesh is {mesh.width}x{mesh.height} with {mesh.cores_per_tile} slots, "
                f"found {list(address)}",
                op,
                code="BAD_SITE",
            )
    board = Board(mesh, max((address[0] + 1 for address in addresses), default=0))
    sites = board.sites(np.array(addresses, np.int64).reshape(-1, 4))
    kinds, taken = slot_kinds(wiring), set[int]()
    for op, core, site in zip(ops, census.cores, sites.tolist(), strict=True):
        if site in taken:
            raise NmcError("another core has this site", op, code="BAD_SITE")
        if (kind := wiring.kinds[kinds[site % mesh.cores]]) is not core.kind:
            raise NmcError(
                f"this site has a '{kind.name}' core, found '{core.kind.name}'", op, code="BAD_SITE"
            )
        taken.add(site)
    return Layout(census, board, sites)
