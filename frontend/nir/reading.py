"""Reads a NIR graph from HDF5, or from the `nir` package's objects, without that package."""

from typing import Any

import numpy as np

from ...dialects.arrays import Tensor
from ...support.diagnostics import NmcError, suggest
from ...support.hdf5 import AGAIN, LIBRARY_ERRORS, Hdf5, open_hdf5
from ...support.limits import MAX_NESTING
from . import metadata
from .graph import FIELDS, Edge, Nested, Node, joined, place

_GRAPH = "NIRGraph"
_OTHER_FORMATS = {
    "model_weights": "a Keras model, which is another HDF5 format",
    "layers": "Keras weights, which are another HDF5 format",
    "spikes": "a data set of spikes, which is another HDF5 format",
    "nodes": "NIR's recorded data, which is for --input",
}


def read_file(file: str) -> Nested:
    with open_hdf5(file, "a NIR file") as opened:
        _check_format(opened.root, file)
        return _top(_Reader(opened).node(opened.group(opened.root, "node"), "", 0))


def _check_format(root: Any, file: str) -> None:
    if "node" in (entries := list(root)):
        return
    if entries in ([], ["version"]):
        raise NmcError("this export was cut short: it holds no graph", file, hint=AGAIN)
    known = next((name for key, name in _OTHER_FORMATS.items() if key in entries), None)
    found = known or f"another HDF5 format, with the entries {', '.join(entries[:12])}"
    raise NmcError(f"expected a NIR file, found {found}", file)


def read_object(graph: Any) -> Nested:
    if not (hasattr(graph, "nodes") and hasattr(graph, "edges")):
        raise NmcError(f"expected a path or a NIRGraph, found {type(graph).__name__}")
    return _top(_from_object(graph, "", 0))


def _top(node: Node | Nested) -> Nested:
    if isinstance(node, Node):
        raise NmcError(f"expected a {_GRAPH}, found a lone {node.kind} node", node.file)
    return node


class _Reader:
    def __init__(self, opened: Hdf5) -> None:
        self.hdf5, self.file, self.error = opened.hdf5, opened.file, opened.error
        self.group, self.array = opened.group, opened.array
        self.graphs: set[Any] = set()

    def node(self, group: Any, name: str, depth: int) -> Node | Nested:
        kind = str(_text(self.array(group, "type", name)))
        if kind != _GRAPH:
            keys = [
                k for k in _fields_of(kind, self.file, name) if group.id.links.exists(k.encode())
            ]
            fields = {key: self.array(group, key, name) for key in keys}
            return _node(
                self.file, name, kind, fields | self.extras(group, name, metadata.OF_NODES)
            )
        _check_depth(depth, self.file, name)
        if group.id in self.graphs:
            raise self.error(name, "expected a graph of its own, found a link to another")
        self.graphs.add(group.id)
        members = self.group(group, "nodes", name)
        nodes: dict[str, Node | Nested] = {}
        for key in members:
            inner = joined(name, key)
            nodes[key] = self.node(self.group(members, key, inner), inner, depth + 1)
        edges = _edges(self.array(group, "edges", name), self.file, name)
        return _graph(self.file, name, nodes, edges, self.extras(group, name, metadata.OF_GRAPHS))

    def extras(self, group: Any, name: str, keys: tuple[str, ...]) -> dict[str, Any]:
        if not isinstance(group.get("metadata", getlink=True), self.hdf5.HardLink):
            return {}
        if not isinstance(held := group["metadata"], self.hdf5.Group):
            return {}
        return {k: self.array(held, k, name) for k in keys if held.id.links.exists(k.encode())}


def _extras(node: Any, keys: tuple[str, ...]) -> dict[str, Any]:
    held: Any = getattr(node, "metadata", None)
    return {key: held[key] for key in keys if key in held} if hasattr(held, "keys") else {}


def _graph(
    file: str, name: str, nodes: dict[str, Node | Nested], edges: list[Edge], extras: dict[str, Any]
) -> Nested:
    dt = None
    if metadata.DT in extras:
        holder = _node(file, name, _GRAPH, {metadata.DT: extras[metadata.DT]})
        if (given := holder.numbers(metadata.DT)).size != 1 or (dt := float(given.item())) <= 0:
            raise holder.error(f"expected '{metadata.DT}' to be one number above 0")
    late = _edges(extras.get(metadata.LATE_EDGES, ()), file, name)
    return Nested(file, name, nodes, edges, dt, frozenset(late))


def _from_object(node: Any, name: str, depth: int) -> Node | Nested:
    file = "<graph>"
    if hasattr(node, "nodes") and hasattr(node, "edges"):
        _check_depth(depth, file, name)
        if not hasattr(node.nodes, "items"):
            found = type(node.nodes).__name__
            raise NmcError(f"expected nodes keyed by name, found {found}", place(file, name))
        nodes = {
            str(key): _from_object(inner, joined(name, str(key)), depth + 1)
            for key, inner in node.nodes.items()
        }
        edges = _edges(node.edges, file, name)
        return _graph(file, name, nodes, edges, _extras(node, metadata.OF_GRAPHS))
    kinds = [base.__name__ for base in node.__class__.__mro__]
    kind = next((kind for kind in kinds if kind in FIELDS), kinds[0])
    fields = {key: getattr(node, key, None) for key in _fields_of(kind, file, name)}
    if kind in ("Input", "Output"):
        ports: Any = getattr(node, f"{kind.lower()}_type", None)
        fields["shape"] = next(iter(ports.values()), None) if hasattr(ports, "values") else ports
    return _node(file, name, kind, fields | _extras(node, metadata.OF_NODES))


def _check_depth(depth: int, file: str, name: str) -> None:
    if depth > MAX_NESTING:
        raise NmcError(
            f"expected at most {MAX_NESTING} nested graphs, found more", place(file, name)
        )


def _fields_of(kind: str, file: str, name: str) -> tuple[str, ...]:
    if kind not in FIELDS:
        message = f"expected a NIR node type, found '{kind[:40]}'"
        raise NmcError(message, place(file, name), hint=suggest(kind, FIELDS))
    return FIELDS[kind]


def _node(file: str, name: str, kind: str, raw: dict[str, Any]) -> Node:
    fields: dict[str, Tensor | str] = {}
    for key, value in raw.items():
        if value is None:
            continue
        if isinstance(value, str | bytes):
            fields[key] = _text(value)
            continue
        try:
            # A copy, since the module must not change with the caller's graph.
            array = np.array(value.detach().cpu().numpy() if hasattr(value, "detach") else value)
        except LIBRARY_ERRORS:
            array = np.array(None)
        if array.dtype.kind not in "biuf":
            message = f"expected real numbers in '{key}', found values of type {array.dtype}"
            raise NmcError(message, place(file, name))
        fields[key] = array
    return Node(file, name, kind, fields)


def _edges(pairs: Any, file: str, name: str) -> list[Edge]:
    try:
        return [(str(_text(source)), str(_text(target))) for source, target in pairs]
    except (TypeError, ValueError):
        found = " ".join(str(pairs).split())[:60]
        message = f"expected edges as pairs of names, found {found}"
        raise NmcError(message, place(file, name)) from None


def _text(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value
