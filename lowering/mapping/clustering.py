"""Finding groups of neurons that talk mostly among themselves."""

import importlib
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import Conv, Projection
from ...dialects.neuron.weights import Matrix, sparse_module
from ...support.plugins import require
from .cutting import Plan, Runs
from .wiring import Wiring

_SAMPLED_SYNAPSES = 4_000_000
_LOCAL_SHARE = 0.6
STRUCTURED_BELOW = 0.6
"""The density above which every cut of a matrix costs the same."""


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
