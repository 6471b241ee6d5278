"""The loops of a graph, in the order in which they feed one another."""

import graphlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from ...dialects.neuron import NetworkOp, Projection, Transform

_Node = TypeVar("_Node", bound=Hashable)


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
    reads, wanted = feeders(network), set(names)
    pairs = [(pre, post) for post in reads for pre in reads[post]]
    pairs += [pair for first, second in tied for pair in ((first, second), (second, first))]
    return _components(names, [pair for pair in pairs if wanted.issuperset(pair)])


def strongly_connected(reads: Mapping[_Node, Sequence[object]]) -> list[list[_Node]]:
    """Each loop of nodes, and each node on none, after all that it reads."""
    number: dict[Any, int] = {node: index for index, node in enumerate(reads)}
    pairs: list[Any] = [(pre, post) for post in reads for pre in reads[post] if pre in number]
    if all(number[pre] <= number[post] for pre, post in pairs):
        return [[node] for node in reads]  # Most graphs come in order, and keep it.
    return _components(list(reads), pairs)


def _components(nodes: Sequence[_Node], pairs: Sequence[tuple[_Node, _Node]]) -> list[list[_Node]]:
    forward: dict[_Node, list[_Node]] = {node: [] for node in nodes}
    backward: dict[_Node, list[_Node]] = {node: [] for node in nodes}
    for pre, post in pairs:
        forward[pre].append(post)
        backward[post].append(pre)
    # Kosaraju's algorithm: in this order, what leads to a node and is still free is on its loop.
    labels: dict[_Node, _Node] = {}
    for root in depth_first(nodes, forward)[0]:
        pending = [root]
        while pending:
            if (node := pending.pop()) not in labels:
                labels[node] = root
                pending += backward[node]

    members: dict[_Node, list[_Node]] = {}
    for node in nodes:
        members.setdefault(labels[node], []).append(node)
    order = graphlib.TopologicalSorter({label: list[_Node]() for label in members})
    for pre, post in pairs:
        if labels[pre] != labels[post]:
            order.add(labels[post], labels[pre])
    return [members[label] for label in order.static_order()]


def depth_first(
    roots: Iterable[_Node], edges: Mapping[_Node, Iterable[_Node]]
) -> tuple[list[_Node], set[tuple[_Node, _Node]]]:
    """A topological order, and the back edges that it leaves out."""
    finished: list[_Node] = []
    back: set[tuple[_Node, _Node]] = set()
    on_path: dict[_Node, bool] = {}
    for root in roots:
        if root in on_path:
            continue
        on_path[root] = True
        path = [(root, iter(edges[root]))]
        while path:
            node, targets = path[-1]
            if (target := next(targets, None)) is None:
                on_path[node] = False
                finished.append(path.pop()[0])
            elif target not in on_path:
                on_path[target] = True
                path.append((target, iter(edges[target])))
            elif on_path[target]:
                back.add((node, target))
    return finished[::-1], back


def reachable(starts: Iterable[_Node], edges: Mapping[_Node, Iterable[_Node]]) -> set[_Node]:
    """The `starts`, and every node that a path of `edges` leads to from them."""
    seen = set(starts)
    frontier = list(seen)
    while frontier:
        fresh = set(edges.get(frontier.pop(), ())) - seen
        seen |= fresh
        frontier += fresh
    return seen
