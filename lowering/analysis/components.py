"""The loops of a network's graph, in the order in which they feed one another."""

import graphlib
import importlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...dialects.neuron import NetworkOp, Projection, Transform
from ...dialects.neuron.weights import sparse_module


def feeders(network: NetworkOp) -> dict[str, list[str]]:
    """The sources that each source reads, at any delay."""
    reads: dict[str, list[str]] = {name: [] for name in network.sources}
    for op in network.all(Projection):
        reads[op.post].append(op.pre)
    for op in network.all(Transform):
        reads[op.symbol].append(op.watched)
    return reads


def components(
    network: NetworkOp, names: Sequence[str], tied: Iterable[tuple[str, str]]
) -> list[list[str]]:
    """Each loop among `names`, and each source on none. `tied` pairs stay together."""
    if not names:
        return []
    number = {name: index for index, name in enumerate(names)}
    pairs = [(pre, post) for post, reads in feeders(network).items() for pre in reads]
    pairs += [pair for first, second in tied for pair in ((first, second), (second, first))]
    edges = [(number[pre], number[post]) for pre, post in pairs if pre in number and post in number]
    ends = tuple(np.array(edges, np.int32).reshape(-1, 2).T)
    graph = sparse_module().csr_array((np.ones(len(edges)), ends), shape=(len(names),) * 2)
    csgraph: Any = importlib.import_module("scipy.sparse.csgraph")
    labels: list[int] = csgraph.connected_components(graph, connection="strong")[1].tolist()
    members: dict[int, list[str]] = {}
    for name, label in zip(names, labels, strict=True):
        members.setdefault(label, []).append(name)
    order = graphlib.TopologicalSorter({label: list[int]() for label in members})
    for pre, post in edges:
        if labels[pre] != labels[post]:
            order.add(labels[post], labels[pre])
    return [members[label] for label in order.static_order()]
