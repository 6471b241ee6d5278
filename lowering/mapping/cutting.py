"""Cutting populations into tiles that each fit a core: in order, by shape, or by clusters."""

import importlib
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import Conv, Projection
from ...dialects.neuron.weights import Matrix, sparse_module
from ...support.plugins import require
from .checks import fan_out
from .resources import (
    AXONS_IN,
    AXONS_OUT,
    LOOP_ATTEMPTS,
    MEMORY,
    NEURONS,
    RESOURCES,
    SYNAPSES,
    inventory,
    largest_first,
    largest_tile,
    refusal,
    upstream_cores,
    with_headroom,
)
from .wiring import Tile, Wiring

Runs: TypeAlias = Sequence[tuple[int | None, Tensor]]
"""A population's neurons in the order to cut them, in runs that no tile crosses, by cluster."""
Plan: TypeAlias = Callable[[str, Tensor], Runs]
"""Gives the runs of a population, knowing the output axons that each of its neurons needs."""

_TRIAL_TILES = 4

_SAMPLED_SYNAPSES = 4_000_000
_LOCAL_SHARE = 0.6
STRUCTURED_BELOW = 0.6
"""The density above which every cut of a matrix costs the same."""


def in_order(wiring: Wiring) -> Plan:
    return lambda name, demand: [(None, np.arange(wiring.populations[name].size))]


def longest_prefix(
    wiring: Wiring, name: str, order: Tensor, demand: Tensor, room: Tensor, guess: int
) -> Tile | None:
    """The most neurons from the front of `order` that fit `room`, to within a 128th."""
    window = order[: int(min(order.size, room[NEURONS]))]
    axons: Tensor = np.cumsum(demand[window])
    fitting: list[Tile] = []

    def load(size: int) -> float:
        tile = wiring.tile(name, window[:size])
        if (share := float(np.max(tile.usage / np.maximum(room, 1e-9)))) <= 1:
            fitting[:] = [tile]
        return share

    most = int(np.count_nonzero(axons <= room[AXONS_OUT]))
    return fitting[0] if largest_tile(load, most, guess) else None


def by_shape(wiring: Wiring, fallback: Plan) -> Plan:
    """Cuts the target of a convolution into blocks of channels and patches of positions."""
    chosen: dict[str, Tensor] = {}

    def plan(name: str, demand: Tensor) -> Runs:
        convs = [op.weights for op in wiring.incoming[name] if isinstance(op.weights, Conv)]
        if not convs:
            return fallback(name, demand)
        if name not in chosen:
            chosen[name] = _best_order(
                wiring, name, max(convs, key=lambda conv: conv.values.size), demand
            )
        return [(None, chosen[name])]

    return plan


def _blocked_order(
    shape: Sequence[int], channels: int, strip: int, limit: float = math.inf
) -> Tensor:
    """Blocks of channels; in each, strips of columns; in each, position by position."""
    _, rows, columns = shape
    patches: list[Tensor] = []
    for first, left in itertools.product(range(0, shape[0], channels), range(0, columns, strip)):
        positions = np.arange(rows)[:, None] * columns + np.arange(left, min(left + strip, columns))
        planes = np.arange(first, min(first + channels, shape[0])) * rows * columns
        patches.append(np.add.outer(positions, planes).ravel())
        if (limit := limit - patches[-1].size) <= 0:
            break
    return np.concatenate(patches)


def _channel_counts(wiring: Wiring, name: str, conv: Conv, capacity: Tensor) -> list[int]:
    """Halvings of the channels, and even shares of as many as have kernels that fit a core."""
    total, plane = conv.result[0], math.prod(conv.result[1:])
    counts = [2**k for k in range(total.bit_length() + 1)]
    whole = wiring.tile(name, np.arange(total) * plane).usage
    if (banks := float(np.max((whole / capacity)[[SYNAPSES, MEMORY]]))) > 0.9:
        counts += [math.ceil(banks * slack) for slack in (1.02, 1.1, 1.3)]
    return sorted({-(-total // count) for count in counts}, reverse=True)


def _best_order(wiring: Wiring, name: str, conv: Conv, demand: Tensor) -> Tensor:
    capacity = largest_first(wiring.kinds)[0].capacity
    shape, size = conv.result, conv.shape[0]
    most = int(min(size, capacity[NEURONS]))
    counts = _channel_counts(wiring, name, conv, capacity)
    best, least = (1, shape[2]), math.inf
    # Whole planes suit a depthwise kernel, and whole positions any other.
    for channels in counts if conv.groups == 1 else reversed(counts):
        side = max(1, math.isqrt(most // channels))
        for strip in dict.fromkeys((shape[2], -(-shape[2] // -(-shape[2] // side)))):
            order = _blocked_order(shape, channels, strip, _TRIAL_TILES * most)
            cores, axons = _trial_cut(wiring, name, order, demand, capacity) * size
            upstream = upstream_cores(axons, conv.shape[1], capacity)
            if (cost := cores + upstream + 0.02 * axons / most) < least:
                best, least = (channels, strip), cost
            if least <= 1.08 * size / capacity[NEURONS]:
                return _blocked_order(shape, *best)
    return _blocked_order(shape, *best)


def _trial_cut(
    wiring: Wiring, name: str, order: Tensor, demand: Tensor, capacity: Tensor
) -> Tensor:
    """The cores and input axons that a neuron takes, going by the first few tiles."""
    used, done, guess = np.zeros(2), 0, order.size
    for _ in range(_TRIAL_TILES):
        if (tile := longest_prefix(wiring, name, order[done:], demand, capacity, guess)) is None:
            break
        done += (guess := tile.neurons.size)
        used += 1 if done < order.size else np.max(tile.usage / capacity), tile.usage[AXONS_IN]
    return used / done if done else np.full(2, 1e9)


class _Cutter:
    """One pass over the network, from the outputs back, so that most targets are known."""

    def __init__(self, wiring: Wiring, carry: bool) -> None:
        self.wiring, self.carry = wiring, carry
        self.cores = inventory(wiring.kinds)
        self.room = np.zeros(len(RESOURCES))
        self.groups: list[tuple[Tensor, list[Tile]]] = []
        self.fan_out = np.zeros(wiring.size, np.int32)
        self.counted = np.zeros(wiring.size, np.int32)

    def cut(self, name: str, plan: Plan, expected: Tensor) -> None:
        span = self.wiring.spans[name]
        self.counted[span] = self.fan_out[span]
        most = max(kind.capacity[AXONS_OUT] for kind in self.wiring.kinds)
        demand = np.maximum(
            self.counted[span], np.minimum(self.counted[span] + expected[span], most)
        )
        guess = self.wiring.populations[name].size
        runs = plan(name, demand)
        for cluster, order in (
            [(None, np.concatenate([run for _, run in runs]))] if self.carry else runs
        ):
            while order.size:
                tile = (
                    longest_prefix(self.wiring, name, order, demand, self.room, guess)
                    if self.carry
                    else None
                )
                if tile is None:
                    tile = self._open_core(name, order, demand, guess)
                    guess = tile.neurons.size if tile.neurons.size < order.size else guess
                self.room = self.room - tile.usage
                self.room[AXONS_OUT] -= demand[tile.neurons].sum()
                self.groups[-1][1].append(
                    replace(tile, cluster=len(self.groups) - 1 if self.carry else cluster)
                )
                self.fan_out[tile.sources] += 1
                order = order[tile.neurons.size :]
                if order.size:
                    self.room = np.zeros(len(RESOURCES))

    def _open_core(self, name: str, order: Tensor, demand: Tensor, guess: int) -> Tile:
        kinds = largest_first(self.wiring.kinds)
        for kind in dict.fromkeys((next(self.cores), *kinds)):
            if tile := longest_prefix(self.wiring, name, order, demand, kind.capacity, guess):
                self.room = kind.capacity
                self.groups.append((kind.capacity, []))
                return tile
        need = self.wiring.tile(name, order[:1]).usage
        need[AXONS_OUT] = demand[order[0]]
        op = self.wiring.populations[name]
        raise refusal(
            f"neuron {op.source_indices[order[0]]} of '{name}'", need, kinds[0].capacity, op
        )

    def overflow(self) -> tuple[Tile, Tensor, Tensor] | None:
        """A tile whose core has too few output axons, now that every target is known."""
        for capacity, tiles in self.groups:
            need = np.zeros(len(RESOURCES))
            need[AXONS_OUT] = sum(
                int(self.fan_out[self.wiring.indices(tile)].sum()) for tile in tiles
            )
            if need[AXONS_OUT] > capacity[AXONS_OUT]:
                return max(tiles, key=lambda tile: tile.neurons.size), need, capacity
        return None


def cut_network(wiring: Wiring, plan: Plan, *, carry: bool) -> list[Tile]:
    """Tiles for every population. With `carry`, each fills up the core that the last one left."""
    expected, attempt = np.zeros(wiring.size), 0
    most: Tensor | None = None
    while True:
        cutter = _Cutter(wiring, carry)
        for name in reversed(wiring.populations):
            cutter.cut(name, plan, expected)
        if (overflow := cutter.overflow()) is None:
            tiles = [tile for _, group in cutter.groups for tile in group]
            rank: Mapping[str, int] = {name: index for index, name in enumerate(wiring.populations)}
            return sorted(tiles, key=lambda tile: rank[tile.population])
        tile, need, capacity = overflow
        if (attempt := attempt + 1) > LOOP_ATTEMPTS:
            name = tile.population
            raise refusal(f"a core of '{name}'", need, capacity, wiring.populations[name])
        late = with_headroom(cutter.fan_out - cutter.counted, attempt)
        most = _most_late_axons(wiring) if most is None else most
        expected = (
            most if attempt == LOOP_ATTEMPTS else np.minimum(most, np.maximum(expected, late))
        )


def _most_late_axons(wiring: Wiring) -> Tensor:
    """For each neuron, the targets that are cut no earlier than it is. No cut needs more axons."""
    most, rank = np.zeros(wiring.size), {name: k for k, name in enumerate(wiring.populations)}
    for op in (op for edges in wiring.incoming.values() for op in edges):
        if rank[op.post] <= rank.get(op.pre, -1):
            weights = op.weights
            if isinstance(weights, Conv):
                # A kernel takes axons for its zeros too.
                weights = weights.with_values(np.ones(weights.values.shape, np.int8))
            most[wiring.spans[op.pre]] += fan_out(weights)
    return most


def metis(flow: Matrix, parts: int, sizes: Tensor | None = None) -> Tensor:
    """Labels that cut least of a square matrix of flows. Near labels hold near vertices."""
    pymetis: Any = importlib.import_module("pymetis")
    graph = sparse_module().triu(flow + flow.T, k=1)
    graph = (graph + graph.T).tocsr()
    if not graph.nnz:
        return np.linspace(0, parts, int(graph.shape[0]), endpoint=False).astype(np.int64)
    found = pymetis.part_graph(
        parts,
        adjacency=pymetis.CSRAdjacency(
            graph.indptr.astype(np.int64), graph.indices.astype(np.int64)
        ),
        eweights=_integers(graph.data),
        vweights=None if sizes is None else sizes.astype(np.int64),
        recursive=True,
        options=pymetis.Options(seed=1),
    )
    return np.asarray(found.vertex_part)


def _integers(weights: Tensor) -> Tensor:
    return np.ceil(weights * (100 / max(float(weights.max()), 1e-30))).astype(np.int64).clip(1)


@cache
def _mtkahypar() -> tuple[Any, Any]:
    package = require("mtkahypar", "hypergraph")
    return package, package.initialize(1, False)


def hypergraph(flow: Matrix, parts: int, sizes: Tensor) -> Tensor:
    """Like `metis`, but a spike costs once for each part that it reaches, as it does on a chip."""
    package, engine = _mtkahypar()
    context = engine.context_from_preset(package.PresetType.DETERMINISTIC)
    context.set_partitioning_parameters(parts, 0.01, package.Objective.KM1)
    context.logging = False
    by_source = flow.tocsc()
    senders = np.flatnonzero(np.diff(by_source.indptr)).tolist()
    nets = [
        sorted({s, *by_source.indices[by_source.indptr[s] : by_source.indptr[s + 1]].tolist()})
        for s in senders
    ]
    weights = _integers(by_source.data[by_source.indptr[senders]]).tolist()
    graph = engine.create_hypergraph(
        context, flow.shape[0], len(nets), nets, sizes.astype(int).tolist(), weights
    )
    return np.asarray(graph.partition(context).get_partition())


PARTITIONERS: dict[str, Callable[[Matrix, int, Tensor], Tensor]] = {
    "metis": metis,
    "mtkahypar": hypergraph,
}


class Clusters:
    """The graph of the sparsely connected populations, with edges weighted by spike rate."""

    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        edges = [op for ops in wiring.incoming.values() for op in ops if _has_structure(op, ops)]
        self.members = list(dict.fromkeys(op.post for op in edges))
        self.sizes = np.zeros(wiring.size, np.int64)
        for name in self.members:
            self.sizes[wiring.spans[name]] = 1
        per_neuron = int(np.clip(_SAMPLED_SYNAPSES // max(1, int(self.sizes.sum())), 6, 128))
        pairs = [self._sample(op, per_neuron) for op in edges]
        sampled = np.concatenate([np.zeros((2, 0), np.int32), *pairs], axis=1)
        self.targets: Tensor = sampled[0]
        self.senders: Tensor = sampled[1]

    def _sample(self, op: Projection, per_neuron: int) -> Tensor:
        matrix = op.weights.matrix()
        lengths = np.diff(matrix.indptr)
        taken = np.minimum(lengths, per_neuron)
        rows = np.repeat(np.arange(lengths.size, dtype=np.int32), taken)
        rank = np.arange(rows.size) - np.repeat(np.cumsum(taken) - taken, taken)
        # Evenly spaced along each row, from a phase that differs between rows.
        phase = rows * 0.6180339887 % 1
        entries = matrix.indptr[rows] + ((rank + phase) * (lengths[rows] / taken[rows])).astype(
            np.int64
        )
        spans = self.wiring.spans
        pairs = np.stack(
            [rows + spans[op.post].start, matrix.indices[entries] + spans[op.pre].start]
        )
        return pairs[:, matrix.data[entries] != 0].astype(np.int32)

    def is_local(self, cores: int) -> bool:
        """Whether neighbours in the given order are already the ones that talk."""
        inner: Tensor = self.sizes[self.senders] > 0
        if cores < 32 or not inner.any():
            return False
        reach = 2 * int(self.sizes.sum()) // cores
        return (
            float(np.mean(abs(self.targets[inner] - self.senders[inner]) <= reach)) >= _LOCAL_SHARE
        )

    def plan(self, parts: int, partitioner: str, fallback: Plan) -> Plan:
        used = self.sizes > 0
        used[self.senders] = True
        vertex, count = np.cumsum(used) - 1, int(used.sum())
        entries = (
            self.wiring.rates[self.senders] + 1e-9,
            (vertex[self.targets], vertex[self.senders]),
        )
        flow = sparse_module().csr_array(entries, shape=(count, count))
        labels = PARTITIONERS[partitioner](flow, parts, self.sizes[used])[vertex]

        def runs(name: str, demand: Tensor) -> Runs:
            if name not in self.members:
                return fallback(name, demand)
            own = labels[self.wiring.spans[name]]
            order = np.argsort(own, kind="stable")
            return [
                (int(own[run[0]]), run)
                for run in np.split(order, np.flatnonzero(np.diff(own[order])) + 1)
            ]

        return runs


def _has_structure(op: Projection, siblings: list[Projection]) -> bool:
    if any(isinstance(other.weights, Conv) for other in siblings):
        return False
    rows, columns = op.weights.shape
    return (
        columns > 1
        and int(np.count_nonzero(op.weights.values)) <= STRUCTURED_BELOW * rows * columns
    )
