"""Giving cores their sites, so that packets travel little and cross few chip borders."""

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron.weights import Matrix, sparse_module
from .cutting import metis
from .layout import Allocation, Board, slot_kinds
from .resources import chips_needed

# A chip border counts as this many hops, and a step within a router's block as a fraction of one.
_BORDER = 8
_WITHIN_ROUTER = 0.125
_BLOCK = 256
_STRONGEST_FLOWS = 32


class Placer:
    """Chooses sites. `kinds` numbers each core's kind, and `slot_kinds` that of a chip's slots."""

    def __init__(self, board: Board, kinds: Tensor, slot_kinds: Tensor) -> None:
        self.board, self.kinds = board, kinds
        self.site_kinds = np.tile(slot_kinds, board.chips)
        sites = np.arange(self.site_kinds.size)
        self.points = (
            board.routers(sites)
            + _BORDER * board.chip_cells(sites)
            + _WITHIN_ROUTER * board.positions(sites)
        )

    def in_order(self) -> Tensor:
        return self._deal(np.arange(self.kinds.size), np.arange(self.site_kinds.size))

    def best(self, traffics: list[Matrix]) -> Tensor:
        """Best for the first traffic, and no worse for any than the sites in order."""
        flow = _strongest(traffics[0])
        flow = (flow + flow.T).tocsr()
        starts = [self.in_order()]
        if self.board.chips > 1:
            starts.append(self._arrange_chips(flow, self._by_chip(flow)))
        elif self.kinds.size > 2:
            compact = np.argsort(
                self.points.max(axis=1) + self.points.sum(axis=1) / 64, kind="stable"
            )
            order = np.argsort(metis(flow, -(-self.kinds.size // 2)), kind="stable")
            starts += [self._deal(cores, compact) for cores in (np.arange(order.size), order)]
        refined = [self._refine(flow, sites) for sites in starts]
        plain = self.hops(traffics, starts[0])
        ranked = sorted([starts[0], *refined], key=lambda sites: self.cost(traffics[0], sites))
        return next(sites for sites in ranked if np.all(self.hops(traffics, sites) <= plain))

    def hops(self, traffics: list[Matrix], sites: Tensor) -> Tensor:
        """Traffic times distance: between routers, and on the floor plan if there is one chip."""
        plans = [self.board.routers(sites)]
        if self.board.chips == 1:
            plans.append(self.board.positions(sites))
        return np.array([_travel(traffic, at) for at in plans for traffic in traffics])

    def cost(self, flow: Matrix, sites: Tensor) -> float:
        return _travel(flow, self.points[sites])

    def _deal(self, cores: Tensor, sites: Tensor) -> Tensor:
        """Hand out `sites` to `cores`, each in the given order, kind by kind."""
        dealt = np.empty(self.kinds.size, np.int64)
        for kind in np.unique(self.kinds):
            takers = cores[self.kinds[cores] == kind]
            dealt[takers] = sites[self.site_kinds[sites] == kind][: takers.size]
        return dealt

    def _by_chip(self, flow: Matrix) -> Tensor:
        """Cut where least traffic crosses. What overfills a chip goes to the nearest with room."""
        per_chip, labels = self.board.mesh.cores, metis(flow, self.board.chips)
        rows = np.repeat(np.arange(labels.size), np.diff(flow.indptr))
        loyalty = np.bincount(rows, flow.data * (labels[rows] == labels[flow.indices]), labels.size)
        free = {
            int(kind): [
                list(sites)
                for sites in np.flatnonzero(self.site_kinds == kind).reshape(self.board.chips, -1)
            ]
            for kind in np.unique(self.kinds)
        }
        sites, evicted = np.empty(labels.size, np.int64), list[int]()
        for core in np.argsort(-loyalty, kind="stable").tolist():
            if room := free[int(self.kinds[core])][labels[core]]:
                sites[core] = room.pop(0)
            else:
                evicted.append(core)
        for core in evicted:
            pull = np.bincount(labels[flow[[core]].indices], flow[[core]].data, self.board.chips)
            rooms = free[int(self.kinds[core])]
            sites[core] = rooms[
                max((c for c, room in enumerate(rooms) if room), key=pull.__getitem__)
            ].pop(0)
        return self._deal(np.lexsort((np.arange(sites.size), sites // per_chip)), np.sort(sites))

    def _arrange_chips(self, flow: Matrix, sites: Tensor) -> Tensor:
        per_chip, chips = self.board.mesh.cores, self.board.chips
        if chips > _BLOCK:
            return sites
        home = sparse_module().csr_array(
            (np.ones(sites.size), (sites // per_chip, np.arange(sites.size))),
            shape=(chips, sites.size),
        )
        between = (home @ flow @ home.T).toarray()
        np.fill_diagonal(between, 0)
        cells = self.board.chip_cells(np.arange(chips) * per_chip).astype(np.float64)
        moved = _descend(between, cells, np.zeros((chips, chips)), np.zeros(chips, np.int64))
        return moved[sites // per_chip] * per_chip + sites % per_chip

    def _refine(self, flow: Matrix, sites: Tensor) -> Tensor:
        """Swap within each chip, or each block of a large one, while the rest stay put."""
        sites, per_chip = sites.copy(), self.board.mesh.cores
        for chip in range(self.board.chips):
            for start in range(0, per_chip, _BLOCK):
                block = np.arange(start, min(start + _BLOCK, per_chip)) + chip * per_chip
                cores = np.flatnonzero((sites >= block[0]) & (sites <= block[-1]))
                if cores.size:
                    sites[cores] = self._refine_block(flow[cores], sites, cores, block)
        return sites

    def _refine_block(self, rows: Matrix, sites: Tensor, cores: Tensor, block: Tensor) -> Tensor:
        slots = sites[cores] - block[0]
        inner, outer = np.zeros((2, block.size, block.size))
        inner[np.ix_(slots, slots)] = rows[:, cores].toarray()
        others = np.setdiff1d(rows.indices, cores)
        distances = abs(self.points[sites[others]][:, None] - self.points[block]).sum(axis=2)
        outer[slots] = rows[:, others] @ distances
        return block[_descend(inner, self.points[block], outer, self.site_kinds[block])[slots]]


def placer_for(allocation: Allocation) -> Placer:
    wiring, used = allocation.wiring, [core.kind for core in allocation.cores]
    board = Board(wiring.target.mesh, chips_needed(wiring.kinds, used))
    return Placer(board, np.array([wiring.kinds.index(kind) for kind in used]), slot_kinds(wiring))


def _travel(flow: Matrix, points: Tensor) -> float:
    lengths = np.diff(flow.indptr)
    return sum(
        float((abs(np.repeat(axis, lengths) - axis[flow.indices]) * flow.data).sum())
        for axis in points.T
    )


def _strongest(traffic: Matrix) -> Matrix:
    """Only the heavier flows, when there are many: the faint ones go everywhere alike."""
    most = _STRONGEST_FLOWS * traffic.shape[0]
    if traffic.nnz <= most:
        return traffic
    strong = traffic.copy()
    strong.data[np.argpartition(strong.data, -most)[:-most]] = 0
    strong.eliminate_zeros()
    return strong


def _descend(flow: Tensor, points: Tensor, outside: Tensor, kinds: Tensor) -> Tensor:
    """Make the best swap until none helps. Item i starts at point i; gives where each ends."""
    distance = abs(points[:, None] - points).sum(axis=2)
    at = np.arange(len(points))
    cost = sparse_module().csr_array(flow) @ distance + outside
    barred = np.where(kinds[:, None] == kinds, 0, np.inf)
    for _ in range(4 * len(points)):
        moving = cost[:, at] - cost[np.arange(at.size), at][:, None]
        change = moving + moving.T + 2 * flow * distance[np.ix_(at, at)] + barred
        i, j = divmod(int(np.argmin(change)), at.size)
        if change[i, j] >= -1e-9 * cost.max():
            break
        cost += np.outer(flow[:, i] - flow[:, j], distance[at[j]] - distance[at[i]])
        at[[i, j]] = at[[j, i]]
    return at
