"""A mapping as the mapper holds it: the board, what its cores use and send, and the least possible.

It is read from the `core` ops of a network.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.core import CoreOp, TileOp
from ...dialects.neuron import Conv, Dense, NetworkOp, Projection
from ...dialects.neuron.weights import Matrix, sparse_module
from ...dialects.syntax import value_of
from ...support.diagnostics import NmcError, suggest
from ...targets import Mesh, target_of
from ..analysis.rest import is_clock
from .resources import AXONS_IN, AXONS_OUT, MEMORY, NEURONS, RESOURCES, SYNAPSES, Kind, Storage
from .wiring import Tile, Wiring, union


@dataclass(frozen=True)
class Board:
    """Chips in a square grid. A site numbers a core by chip, router along rows, and slot."""

    mesh: Mesh
    chips: int

    @property
    def columns(self) -> int:
        return math.isqrt(max(1, self.chips) - 1) + 1

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of routers."""
        return -(-self.chips // self.columns) * self.mesh.height, self.columns * self.mesh.width

    def address(self, sites: Tensor) -> Tensor:
        """Rows of [chip, x, y, slot]."""
        chip, rest = np.divmod(sites, self.mesh.cores)
        router, slot = np.divmod(rest, self.mesh.cores_per_tile)
        return np.stack([chip, router % self.mesh.width, router // self.mesh.width, slot], axis=1)

    def sites(self, address: Tensor) -> Tensor:
        chip, x, y, slot = address.T
        return chip * self.mesh.cores + (y * self.mesh.width + x) * self.mesh.cores_per_tile + slot

    def chip_cells(self, sites: Tensor) -> Tensor:
        chip = sites // self.mesh.cores
        return np.stack([chip % self.columns, chip // self.columns], axis=1)

    def routers(self, sites: Tensor) -> Tensor:
        """Rows of [x, y] over the whole board."""
        return (
            self.chip_cells(sites) * (self.mesh.width, self.mesh.height)
            + self.address(sites)[:, 1:3]
        )

    def positions(self, sites: Tensor) -> Tensor:
        """Rows of [x, y] on a chip's floor plan, where a router's cores form a small block."""
        _, x, y, slot = self.address(sites).T
        across = math.isqrt(self.mesh.cores_per_tile - 1) + 1
        down = -(-self.mesh.cores_per_tile // across)
        return np.stack([x * across + slot % across, y * down + slot // across], axis=1)

    def link_loads(self, traffic: Matrix, sites: Tensor, order: str) -> Tensor:
        """The packets that leave each router, as [+x -x +y -y, y, x], under dimension-order
        routing.
        """
        rows, columns = self.shape
        x, y = self.routers(sites).astype(np.int32).T
        to = np.repeat(np.arange(len(sites), dtype=np.int32), np.diff(traffic.indptr))
        origin = traffic.indices
        row, column = (y[origin], x[to]) if order == "xy" else (y[to], x[origin])
        along_x = _line_loads(row, x[origin], x[to], traffic.data, rows, columns)
        along_y = _line_loads(column, y[origin], y[to], traffic.data, columns, rows)
        return np.concatenate([along_x, along_y.transpose(0, 2, 1)])


def _line_loads(
    line: Tensor, start: Tensor, stop: Tensor, packets: Tensor, lines: int, length: int
) -> Tensor:
    """Loads forward and backward along parallel lines, by summing where paths begin and end."""
    backward = (stop < start).astype(np.int32)
    base, cells = (backward * lines + line) * (length + 1) + backward, 2 * lines * (length + 1)
    changes = np.bincount(base + np.minimum(start, stop), packets, cells)
    changes = changes - np.bincount(base + np.maximum(start, stop), packets, cells)
    loads = np.cumsum(changes.reshape(2, lines, length + 1), axis=2)[:, :, :length]
    return np.where(loads > 1e-9 * packets.max(initial=0), loads, 0)


@dataclass(eq=False)
class Core:
    kind: Kind
    tiles: list[Tile]


class Allocation:
    """Tiles in cores, and their usage. A source takes an axon in each core that it reaches."""

    def __init__(self, wiring: Wiring, cores: list[Core]) -> None:
        self.wiring, self.cores = wiring, cores
        self.axons = [union(tile.sources for tile in core.tiles) for core in cores]
        self.core_of = np.full(wiring.size, -1, np.int32)
        """For each global index, or -1 for an input."""
        self.fan_out = np.zeros(wiring.size, np.int32)
        """The cores that each source reaches."""
        self.usage = np.zeros((len(cores), len(RESOURCES)))
        for index, core in enumerate(cores):
            self.fan_out[self.axons[index]] += 1
            for tile in core.tiles:
                self.core_of[wiring.indices(tile)] = index
                self.usage[index] += tile.usage
        placed = self.core_of >= 0
        self.usage[:, AXONS_IN] = [axons.size for axons in self.axons]
        self.usage[:, AXONS_OUT] = np.bincount(
            self.core_of[placed], self.fan_out[placed], len(cores)
        )
        self.capacity = np.array([core.kind.capacity for core in cores]).reshape(self.usage.shape)

    @property
    def fits(self) -> bool:
        return bool(np.all(self.usage <= self.capacity))

    @cached_property
    def packets(self) -> float:
        """Packets a step from one core to another."""
        total = 0.0
        for index, axons in enumerate(self.axons):
            home = self.core_of[axons]
            total += float(
                self.wiring.rates[axons[(home >= 0) & (home != index)]].sum(dtype=np.float64)
            )
        return total

    def traffics(self) -> list[Matrix]:
        """All traffic; then that of spikes alone, which a clock's could otherwise drown."""
        wiring, found = self.wiring, [self.traffic()]
        if clocks := [name for name, op in wiring.populations.items() if is_clock(op)]:
            rates = wiring.rates.copy()
            for name in clocks:
                rates[wiring.spans[name]] = 0
            found.append(self.traffic(rates))
        return found

    def traffic(self, rates: Tensor | None = None) -> Matrix:
        """Packets a step between different cores, as compressed rows of [receiver, sender]."""
        rates = self.wiring.rates if rates is None else rates
        senders: list[Tensor] = [np.zeros(0, np.int32)]
        packets: list[Tensor] = [np.zeros(0)]
        for index, axons in enumerate(self.axons):
            sent = np.bincount(self.core_of[axons] + 1, rates[axons], index + 2)[1:]
            sent[index] = 0
            senders.append(np.flatnonzero(sent).astype(np.int32))
            packets.append(sent[senders[-1]])
        starts = np.cumsum([part.size for part in senders])
        parts = np.concatenate(packets), np.concatenate(senders), starts
        return sparse_module().csr_array(parts, shape=(len(self.cores), len(self.cores)))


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


def read_allocation(network: NetworkOp) -> Allocation:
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
    return Allocation(wiring, cores)


def slot_kinds(wiring: Wiring) -> Tensor:
    return np.repeat(np.arange(len(wiring.kinds)), [kind.count for kind in wiring.kinds])


@dataclass(frozen=True)
class Layout:
    """A placed network."""

    allocation: Allocation
    board: Board
    sites: Tensor


def read_layout(network: NetworkOp) -> Layout:
    allocation, ops = read_allocation(network), network.all(CoreOp)
    wiring, mesh = allocation.wiring, allocation.wiring.target.mesh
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
    for op, core, site in zip(ops, allocation.cores, sites.tolist(), strict=True):
        if site in taken:
            raise NmcError("another core has this site", op, code="BAD_SITE")
        if (kind := wiring.kinds[kinds[site % mesh.cores]]) is not core.kind:
            raise NmcError(
                f"this site has a '{kind.name}' core, found '{core.kind.name}'", op, code="BAD_SITE"
            )
        taken.add(site)
    return Layout(allocation, board, sites)


def lower_bounds(allocation: Allocation) -> dict[str, int]:
    """For each resource, the network's least need over the largest core's capacity."""
    wiring, need = allocation.wiring, np.zeros(len(RESOURCES))
    largest = np.max([kind.capacity for kind in wiring.kinds], axis=0)
    need[NEURONS] = sum(op.size for op in wiring.populations.values())
    need[MEMORY] = wiring.storage.neuron_bits(int(need[NEURONS]), 0, 0)
    reach = (allocation.fan_out > 0).astype(np.float32)
    for op in (op for edges in wiring.incoming.values() for op in edges):
        stored = int(np.count_nonzero(op.weights.values))
        need[SYNAPSES] += stored
        need[MEMORY] += _least_bits(op, stored, wiring.storage)
        own = reach[wiring.spans[op.pre]]
        own[:] = np.maximum(own, (own > 0) * _least_reach(op, wiring.storage, largest))
    need[AXONS_IN] = reach.sum(dtype=float)
    need[AXONS_OUT] = reach[allocation.core_of >= 0].sum(dtype=float)
    bounds: Tensor = np.ceil(need / largest)
    if bounds.max() <= 1:
        # There is only one way to use one core, so that case can be counted exactly.
        whole = [wiring.tile(name, np.arange(op.size)) for name, op in wiring.populations.items()]
        bounds[Allocation(wiring, [Core(wiring.kinds[0], whole)]).usage[0] > largest] = 2
    return {resource.name: int(cores) for resource, cores in zip(RESOURCES, bounds, strict=True)}


def lower_bound(allocation: Allocation) -> int:
    return max(1, *lower_bounds(allocation).values())


def _least_bits(op: Projection, stored: int, storage: Storage) -> float:
    """Weights other than zero and the headers that they need, with no index and no padding."""
    able = storage.able
    headers = stored / able.synapse_group_size if able.synapse_group_size else 0
    return (
        stored * storage.entry_bits(op.bits, op.longest_delay) + headers * able.synapse_header_bits
    )


def _least_reach(op: Projection, storage: Storage, capacity: Tensor) -> Tensor | int:
    """The cores that a source must reach, since its targets' weights overflow fewer."""
    weights = op.weights
    if not isinstance(weights, Dense | Conv):
        return 1
    groups = weights.groups if isinstance(weights, Conv) else 1
    rows = weights.values.reshape(groups, len(weights.values) // groups, -1)
    filled = np.count_nonzero(rows, axis=2)
    if isinstance(weights, Conv):
        held = np.repeat(filled.sum(axis=1), weights.shape[1] // groups)
    else:
        held = filled[0].astype(np.float32) @ (rows[0] != 0)
    bits = held * storage.entry_bits(op.bits, op.longest_delay)
    return np.ceil(np.maximum(bits / capacity[MEMORY], held / capacity[SYNAPSES]) - 1e-6)
