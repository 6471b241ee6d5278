"""Dissolves nested graphs, and checks that every edge joins two nodes."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from ...support.diagnostics import suggest
from ..notes import Notes
from .graph import PORT, Edge, Graph, Nested, Node, joined


def flatten(top: Nested, notes: Notes) -> Graph:
    nodes, edges = _contents(top, notes)
    graph = Graph(top.file, dict(sorted(nodes.items())), sorted(edges), top.late, top.dt)
    for kind in ("Input", "Output"):
        if not graph.named(kind):
            raise top.error(f"expected at least one {kind} node, found none among {len(nodes)}")
    for (source, target), count in Counter(graph.edges).items():
        if count > 1:
            raise nodes[target].error(f"expected one edge from '{source}', found {count}")
        if nodes[target].kind == "Input":
            raise nodes[target].error(f"expected no edge into an Input, found one from '{source}'")
    fed = {target for _, target in edges}
    for name in graph.named("Output"):
        if name not in fed:
            raise nodes[name].error("expected an edge into this Output, found none")
    return graph


def without_example_axes(graph: Graph) -> Graph:
    """Exporters take an Input's shape from their example, with its batch or time axis.

    Such an axis shows in that the first layer of neurons does not have it.
    """
    nodes = dict(graph.nodes)
    for name in graph.named("Input"):
        shape, first = nodes[name].declared_shape("shape") or (), graph.targets(name)
        if not first or any(node.kind not in ("Linear", "Affine") for node in first):
            continue
        after = [n for node in first for n in graph.targets(node.name) if "r" in n.fields]
        is_flat = bool(after) and all(np.squeeze(n.fields["r"]).ndim <= 1 for n in after)
        fits = all(node.numbers("weight").shape[-1:] == shape[-1:] for node in first)
        if is_flat and fits and math.prod(shape[:-1]) > 1:
            nodes[name] = replace(nodes[name], fields={"shape": np.array(shape[-1:])})
            nodes |= {port: replace(nodes[port], fields={}) for port in graph.named("Output")}
    return replace(graph, nodes=nodes)


def _contents(graph: Nested, notes: Notes) -> tuple[dict[str, Node], list[Edge]]:
    nodes: dict[str, Node] = {}
    edges: list[Edge] = []
    for member in graph.nodes.values():
        if isinstance(member, Nested):
            inner, inner_edges = _contents(member, notes)
            edges += inner_edges
        elif graph.name and member.kind in ("Input", "Output"):
            inner = {member.name: replace(member, kind=PORT)}
        else:
            inner = {member.name: member}
        for name, node in inner.items():
            if nodes.setdefault(name, node) is not node:
                raise node.error("expected one node of this name, found two once nesting is undone")
    for source, target in _repaired(graph, notes):
        edges.append((_end(graph, source, "Output"), _end(graph, target, "Input")))
    return nodes, edges


def _find(graph: Nested, name: str) -> Node | Nested | None:
    """The member that an edge names, which may lie within a nested graph: `inner.port`."""
    if name in graph.nodes:
        return graph.nodes[name]
    for dot in (index for index, letter in enumerate(name) if letter == "."):
        inner = graph.nodes.get(name[:dot])
        if isinstance(inner, Nested) and (found := _find(inner, name[dot + 1 :])):
            return found
    return None


def _repaired(graph: Nested, notes: Notes) -> list[Edge]:
    named = {name for edge in graph.edges for name in edge}
    dangling = sorted(name for name in named if _find(graph, name) is None)
    if not dangling:
        return graph.edges
    wrong, unconnected = dangling[0], sorted(set(graph.nodes) - named)
    if not graph.name or len(dangling) > 1 or len(unconnected) != 1:
        source, target = min(edge for edge in graph.edges if wrong in edge)
        raise graph.error(
            f"expected the edge '{source}' -> '{target}' to join two nodes, "
            f"found no node '{wrong}'",
            suggest(wrong, unconnected or graph.nodes),
        )
    right = unconnected[0]
    notes.add(joined(graph.name, right), f"edges that name '{wrong}' mean this unconnected node")
    return [(right if a == wrong else a, right if b == wrong else b) for a, b in graph.edges]


def _end(graph: Nested, name: str, port: str) -> str:
    member = _find(graph, name)
    assert member is not None
    if isinstance(member, Node):
        return member.name
    ports = sorted(n.name for n in member.nodes.values() if isinstance(n, Node) and n.kind == port)
    if len(ports) != 1:
        raise member.error(
            f"an edge names this graph, so expected one {port} in it, found {len(ports)}",
            f"name the port in the edge, as in '{ports[0]}'" if ports else None,
        )
    return ports[0]
