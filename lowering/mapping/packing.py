"""Packing tiles into physical cores, under every limit at once."""

import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import Conv
from .layout import Allocation, Core, lower_bound
from .resources import AXONS_OUT, NEURONS, RESOURCES, Kind, chips_needed, largest_first, refusal
from .wiring import Tile, Wiring

_Choice: TypeAlias = Callable[[Tensor], int]
"""Picks a core, from the share of each limit that each would have left."""

_REFINEMENTS = (1, 2, 4)
_FILLER_PIECES = 8
# Cutting finer sends more packets, so it stops this near the lower bound.
_NEAR_ENOUGH = 1.08


class _Bins:
    """Open cores and their room. Tiles count in full, though they may turn out to share axons."""

    def __init__(self, wiring: Wiring, fan_out: Tensor, taken: list[Core], most: int) -> None:
        self.wiring, self.fan_out = wiring, fan_out
        self.cores: list[Core] = []
        self.room = np.zeros((most, len(RESOURCES)))
        self.used = {
            kind: sum(core.kind is kind for core in taken) for kind in largest_first(wiring.kinds)
        }
        self.scale = np.max([kind.capacity for kind in wiring.kinds], axis=0)
        self.limited = np.isfinite(self.scale)

    def need(self, tiles: list[Tile]) -> Tensor:
        need = np.sum([tile.usage for tile in tiles], axis=0)
        need[AXONS_OUT] = sum(int(self.fan_out[self.wiring.indices(tile)].sum()) for tile in tiles)
        return need

    def kinds_for(self, need: Tensor) -> list[Kind]:
        return [kind for kind in self.used if np.all(need <= kind.capacity)]

    def open(self, kinds: list[Kind]) -> int:
        """Take a core of one of `kinds`, from the first chip that has any left."""
        kind = min(kinds, key=lambda kind: self.used[kind] // kind.count)
        self.used[kind] += 1
        self.room[len(self.cores)] = kind.capacity
        self.cores.append(Core(kind, []))
        return len(self.cores) - 1

    def put(self, tiles: list[Tile], need: Tensor, choose: _Choice | None) -> None:
        room = self.room[: len(self.cores) if choose else 0]
        fitting = np.flatnonzero(np.all(need <= room, axis=1))
        while choose and fitting.size:
            pick = choose((room[fitting] - need)[:, self.limited] / self.scale[self.limited])
            if self._join(int(fitting[pick]), tiles):
                return
            fitting = np.delete(fitting, pick)
        if not (kinds := self.kinds_for(need)):
            name, largest = tiles[0].population, next(iter(self.used))
            raise refusal(
                f"a tile of '{name}'", need, largest.capacity, self.wiring.populations[name]
            )
        self._join(self.open(kinds), tiles)

    def _join(self, index: int, tiles: list[Tile]) -> bool:
        """Add tiles to a core if they fit once merged, which may take more than their sum."""
        core = self.cores[index]
        merged = self.wiring.merged([*core.tiles, *tiles])
        if fits := bool(np.all((left := core.kind.capacity - self.need(merged)) >= 0)):
            core.tiles, self.room[index] = merged, left
        return fits

    def fill(self, items: list[list[Tile]], choose: _Choice | None) -> list[Core]:
        """The largest first, each where `choose` says. Without that, a core for each in turn."""
        needs = list(map(self.need, items))
        sizes = [-float(np.max(need / self.scale)) if choose else 0 for need in needs]
        for index in sorted(range(len(items)), key=sizes.__getitem__):
            self.put(items[index], needs[index], choose)
        return [core for core in self.cores if core.tiles]


def _tightest(left: Tensor) -> int:
    return int(np.argmin(np.square(left).sum(axis=1)))


def _most_even(left: Tensor) -> int:
    return int(np.argmin(((1 - left) ** 4).sum(axis=1)))


def pack(wiring: Wiring, tiles: list[Tile], *, best_fit: bool = True) -> Allocation:
    """Cores for the tiles. Without `best_fit`, each cluster takes a core of its own."""
    bins = _Bins(wiring, _fan_out(wiring, tiles), [], len(tiles))
    clusters: dict[object, list[Tile]] = {}
    for tile in tiles:
        clusters.setdefault(tile if tile.cluster is None else tile.cluster, []).append(tile)
    items: list[list[Tile]] = []
    for members in clusters.values():
        whole = wiring.merged(members)
        items += [whole] if bins.kinds_for(bins.need(whole)) else [[tile] for tile in members]
    plain = Allocation(wiring, bins.fill(items, None))
    if not best_fit:
        return plain
    bins = _Bins(wiring, bins.fan_out, [], len(tiles))
    allocation = Allocation(wiring, bins.fill(items, _tightest))
    first, enough = allocation, _NEAR_ENOUGH * lower_bound(allocation)
    for pieces in _REFINEMENTS:
        if len(allocation.cores) > enough:
            allocation = min(
                allocation, _remixed(first, pieces), key=lambda trial: len(trial.cores)
            )
    return _in_flow_order(allocation) if _size(allocation) < _size(plain) else plain


def _size(allocation: Allocation) -> tuple[int, int]:
    used = [core.kind for core in allocation.cores]
    return chips_needed(allocation.wiring.kinds, used), len(used)


def _fan_out(wiring: Wiring, tiles: list[Tile]) -> Tensor:
    fan_out = np.zeros(wiring.size, np.int32)
    for tile in tiles:
        fan_out[tile.sources] += 1
    return fan_out


def _remixed(allocation: Allocation, pieces: int) -> Allocation:
    """Cut tiles smaller and repack them, so that those short of different resources share cores."""
    wiring, shares = allocation.wiring, allocation.usage / allocation.capacity
    loose = np.flatnonzero(shares[:, NEURONS] < 0.9)
    others = np.delete(shares, NEURONS, axis=1).max(axis=1)
    roomy = [
        i
        for i in np.argsort(others, kind="stable")
        if others[i] < 0.6 and shares[i, NEURONS] >= 0.9
    ]
    best = allocation
    # First the cores with neurons to spare, alone; then with some that have all else to spare.
    for chosen in dict.fromkeys((tuple(loose), (*loose, *roomy[: loose.size]))):
        fewest = math.ceil(shares[list(chosen)].sum(axis=0).max())
        populations = {tile.population for i in chosen for tile in allocation.cores[i].tiles}
        if len(chosen) - fewest < max(1, 0.02 * len(allocation.cores)) or len(populations) < 2:
            continue
        for cores in _repackings(allocation, set(map(int, chosen)), pieces):
            if len(cores) < len(best.cores) and (trial := Allocation(wiring, cores)).fits:
                best = trial
    return best


def _repackings(allocation: Allocation, chosen: set[int], pieces: int) -> Iterator[list[Core]]:
    wiring, capacity = allocation.wiring, largest_first(allocation.wiring.kinds)[0].capacity
    kept = [core for i, core in enumerate(allocation.cores) if i not in chosen]
    items: list[list[Tile]] = []
    for tile in (tile for i in sorted(chosen) for tile in allocation.cores[i].tiles):
        need = tile.usage.copy()
        need[AXONS_OUT] = allocation.fan_out[wiring.indices(tile)].sum()
        load = float(np.max(need / capacity))
        # A tile that only takes up neurons is the filler, and is cheap to cut fine.
        filler = np.max(np.delete(need / capacity, NEURONS)) < 0.6 * load
        count = math.ceil(load * (_FILLER_PIECES if filler else pieces))
        items += [[part] for part in _split(wiring, tile, count, capacity)]
    fan_out = _fan_out(
        wiring, [tile for tiles in (*items, *(core.tiles for core in kept)) for tile in tiles]
    )
    bins = _Bins(wiring, fan_out, kept, len(items))
    needs = [bins.need(item) for item in items]
    if not all(map(bins.kinds_for, needs)):
        return
    yield kept + bins.fill(items, _tightest)
    fewest = float(np.max(np.sum(needs, axis=0) / capacity))
    for count in dict.fromkeys(math.ceil(slack * fewest) for slack in (1, 1.04, 1.08)):
        bins = _Bins(wiring, fan_out, kept, len(items) + count)
        for _ in range(count):
            bins.open(list(bins.used))
        yield kept + bins.fill(items, _most_even)


def _split(wiring: Wiring, tile: Tile, pieces: int, capacity: Tensor) -> list[Tile]:
    if (pieces := min(pieces, tile.neurons.size)) < 2:
        return [tile]

    def orders() -> Iterator[Tensor]:
        yield tile.neurons
        for op in wiring.incoming[tile.population]:
            if isinstance(op.weights, Conv):
                yield tile.neurons[
                    np.argsort(tile.neurons % math.prod(op.weights.result[1:]), kind="stable")
                ]
                return

    ways = (
        [wiring.tile(tile.population, part) for part in np.array_split(order, pieces)]
        for order in orders()
    )
    return min(ways, key=lambda parts: sum(float(np.max(part.usage / capacity)) for part in parts))


def _in_flow_order(allocation: Allocation) -> Allocation:
    wiring = allocation.wiring

    def first(core: Core) -> tuple[int, int]:
        tile = max(core.tiles, key=lambda tile: tile.neurons.size)
        return wiring.populations[tile.population].lag, int(wiring.indices(tile)[0])

    return Allocation(wiring, sorted(allocation.cores, key=first))
