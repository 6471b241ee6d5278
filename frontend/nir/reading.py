"""Reads a NIR graph from HDF5, or from the `nir` package's objects, without that package."""

import mmap
import os
from typing import Any

import numpy as np

from ...dialects.arrays import Tensor
from ...support.diagnostics import NmcError, suggest
from ...support.limits import MAX_NESTING
from ...support.reading import check_expansion
from . import metadata
from .graph import FIELDS, Edge, Nested, Node, joined, place

_SIGNATURE = b"GCOL\x01\x00\x00\x00"
_HEADER_BYTES = 16


def check_string_heaps(file: str, length_bytes: int) -> None:
    """Raise ValueError unless each heap's entries lead from its start to its end."""
    with open(file, "rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:

        def length_at(header: int) -> int:
            return int.from_bytes(data[header + 8 : header + 8 + length_bytes], "little")

        end = 0
        while (start := data.find(_SIGNATURE, end)) >= 0:
            at, end = start + _HEADER_BYTES, min(start + length_at(start), len(data))
            while at + _HEADER_BYTES <= end:
                is_free_space, length = data[at : at + 2] == b"\0\0", length_at(at)
                step = length if is_free_space else _HEADER_BYTES + -(-length // 8) * 8
                if not _HEADER_BYTES <= step <= end - at:
                    raise ValueError(f"its table of strings breaks at byte {at}")
                at += step
            end = max(end, start + _HEADER_BYTES)


_GRAPH = "NIRGraph"
_ALWAYS_READ_BYTES = 2**24
# Deflate, which NIR files use, shrinks data by about 1,000 at best.
_BEST_COMPRESSION = 2000
_AGAIN = "the exporter or a copy stopped before its end: look for its error, and export again"
_OTHER_FORMATS = {
    "layer": "a Lava netx network, which is another HDF5 format",
    "model_weights": "a Keras model, which is another HDF5 format",
    "layers": "Keras weights, which are another HDF5 format",
    "spikes": "a data set of spikes, which is another HDF5 format",
}
_LIBRARY_ERRORS = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError)


def read_file(file: str) -> Nested:
    import h5py  # pyright: ignore[reportMissingTypeStubs]

    try:
        with open(file, "rb") as stream:
            start, size = stream.read(8), os.fstat(stream.fileno()).st_size
    except OSError as error:
        raise NmcError(f"cannot read the file: {error.strerror}", file) from None
    hdf5: Any = h5py
    if not hdf5.is_hdf5(file):
        found = f"one that starts with {start!r}" if start else "an empty one"
        raise NmcError(f"expected a NIR file, which is HDF5, found {found}", file)
    try:
        with hdf5.File(file, "r", locking=False) as root:
            check_string_heaps(file, root.id.get_create_plist().get_sizes()[1])
            _check_format(root, file)
            reader = _Hdf5(hdf5, file, size)
            return _top(reader.node(reader.group(root, "node", ""), "", 0))
    except _LIBRARY_ERRORS as error:
        if "truncated file" in str(error):
            raise NmcError(
                f"this file was cut short, after {size} bytes", file, hint=_AGAIN
            ) from None
        raise NmcError(
            f"expected a whole HDF5 file, found a damaged one of {size} bytes: {error}", file
        ) from None


def _check_format(root: Any, file: str) -> None:
    if "node" in (entries := list(root)):
        return
    if entries in ([], ["version"]):
        raise NmcError("this export was cut short: it holds no graph", file, hint=_AGAIN)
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


class _Hdf5:
    def __init__(self, hdf5: Any, file: str, size: int) -> None:
        self.hdf5, self.file, self.size = hdf5, file, size
        self.graphs: set[Any] = set()
        self.expanded = 0.0

    def error(self, name: str, message: str) -> NmcError:
        return NmcError(message, place(self.file, name))

    def member(self, group: Any, key: str, name: str) -> Any:
        link = group.get(key, getlink=True)
        if link is None:
            found = ", ".join(list(group)[:12]) or "nothing"
            message = f"this export was cut short: expected the entry '{key}', found {found}"
            raise NmcError(message, place(self.file, name), hint=_AGAIN)
        if not isinstance(link, self.hdf5.HardLink):
            raise self.error(name, f"expected '{key}' to be stored in place, found a link")
        return group[key]

    def group(self, parent: Any, key: str, name: str) -> Any:
        group = self.member(parent, key, name)
        if not isinstance(group, self.hdf5.Group):
            raise self.error(name, f"expected '{key}' to be a group, found an array")
        return group

    def array(self, group: Any, key: str, name: str) -> Any:
        data = self.member(group, key, name)
        if not isinstance(data, self.hdf5.Dataset):
            raise self.error(name, f"expected '{key}' to be an array, found a group")
        if data.is_virtual or data.external:
            raise self.error(name, f"expected '{key}' to be stored in place, found a link")
        # The HDF5 library can crash on other variable-length types when they are damaged.
        if data.dtype.hasobject and self.hdf5.check_string_dtype(data.dtype) is None:
            raise self.error(name, f"expected numbers or text in '{key}', found another type")
        if data.shape is None:
            return np.zeros(0)
        claimed = np.prod(data.shape, dtype=np.float64) * data.dtype.itemsize
        if claimed > max(_ALWAYS_READ_BYTES, _BEST_COMPRESSION * self.size):
            raise self.error(
                name,
                f"expected '{key}' to fit a file of {self.size} bytes, found shape {data.shape}",
            )
        self.expanded += float(claimed)
        check_expansion(self.expanded, self.size)
        return data[()]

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
        except _LIBRARY_ERRORS:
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
