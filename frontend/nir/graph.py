"""A NIR graph as it was read: its nodes' fields, flattening it, and the order of its nodes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from xdsl.dialects.builtin import NameLoc

from ...dialects.arrays import Shape, Tensor
from ...lowering.analysis.graphs import depth_first, reachable
from ...support.diagnostics import NmcError, node_location, suggest
from ...support.limits import MAX_NEURONS
from ..notes import Notes

Edge: TypeAlias = tuple[str, str]

_LEAKY = ("tau", "r", "v_leak")
_CUBA = ("tau_syn", "tau_mem", "r", "v_leak", "w_in")
_FIRING = ("v_threshold", "v_reset")
_CONV = ("weight", "bias", "stride", "padding", "dilation", "groups", "input_shape")
_POOL = ("kernel_size", "stride", "padding")
NEURON_FIELDS = {
    "Threshold": ("threshold",),
    "I": ("r",),
    "IF": ("r", *_FIRING),
    "LI": _LEAKY,
    "LIF": (*_LEAKY, *_FIRING),
    "CubaLI": _CUBA,
    "CubaLIF": (*_CUBA, *_FIRING),
}
FIELDS: dict[str, tuple[str, ...]] = {
    "Input": ("shape",),
    "Output": ("shape",),
    "Linear": ("weight",),
    "Affine": ("weight", "bias"),
    "Scale": ("scale",),
    "Conv1d": _CONV,
    "Conv2d": _CONV,
    "SumPool2d": _POOL,
    "AvgPool2d": _POOL,
    "Flatten": ("start_dim", "end_dim"),
    "Delay": ("delay",),
    **NEURON_FIELDS,
}
"""The fields that are read, for each type of node."""
PORT = "Port"
"""The kind that a nested graph's Input and Output nodes take once it is flattened."""


@dataclass(frozen=True)
class Node:
    file: str
    name: str
    kind: str
    fields: Mapping[str, Tensor | str]

    @property
    def location(self) -> NameLoc:
        return node_location(self.file, self.name)

    @property
    def membrane(self) -> str | None:
        """The field that holds the voltage's time constant."""
        return next((k for k in ("tau", "tau_mem") if k in FIELDS.get(self.kind, ())), None)

    def error(self, message: str, hint: str | None = None) -> NmcError:
        return NmcError(message, self.location, hint=hint)

    def numbers(self, key: str, default: float | None = None, *, finite: bool = True) -> Tensor:
        value = self.fields.get(key)
        if value is None:
            if default is None:
                found = ", ".join(sorted(self.fields)) or "no fields"
                raise self.error(f"expected {self.kind} to have the field '{key}', found {found}")
            return np.array(default)
        if isinstance(value, str):
            raise self.error(f"expected numbers in '{key}', found the text {value[:40]!r}")
        if not value.size:
            raise self.error(f"expected numbers in '{key}', found an empty array {value.shape}")
        if np.isnan(value).any():
            raise self.error(f"expected finite numbers in '{key}', found NaN")
        if finite and np.isinf(value).any():
            raise self.error(f"expected finite numbers in '{key}', found infinity")
        return value

    def single(self, key: str, values: Tensor) -> Tensor:
        """`values` in float32."""
        with np.errstate(over="ignore"):
            narrow = np.asarray(values, np.float32)
        if not np.isfinite(narrow).all():
            raise self.error(f"expected '{key}' to fit float32, found {np.abs(values).max():.3g}")
        return narrow

    def integers(self, key: str, count: int | None = None, default: int | None = None) -> Shape:
        """A short list of integers. Given `count`, one number stands for them all."""
        values = self.numbers(key, default).reshape(-1).astype(np.float64)
        wrong_count = values.size not in (1, count) if count else values.size > 16
        if wrong_count or np.any(values % 1) or np.abs(values).max() > MAX_NEURONS:
            wanted = {None: "a few whole numbers", 1: "one whole number"}
            raise self.error(
                f"expected '{key}' to be {wanted.get(count, f'1 or {count} whole numbers')} "
                f"up to {MAX_NEURONS}, found {', '.join(f'{v:g}' for v in values[:17])}"
            )
        return tuple(int(v) for v in np.broadcast_to(values, count or values.size))

    def declared_shape(self, key: str) -> Shape | None:
        """A shape that the file may state, if it states a usable one."""
        try:
            shape = self.integers(key)
        except NmcError:
            return None
        return shape if min(shape) >= 1 and math.prod(shape) <= MAX_NEURONS else None


@dataclass(frozen=True)
class Nested:
    """A graph that may hold others. Its keys and edges use names local to it."""

    file: str
    name: str
    nodes: Mapping[str, Node | Nested]
    edges: list[Edge]
    dt: float | None = None
    late: frozenset[Edge] = frozenset()

    def error(self, message: str, hint: str | None = None) -> NmcError:
        return NmcError(message, place(self.file, self.name), hint=hint)


@dataclass(frozen=True)
class Graph:
    """A flat graph, with its nodes and edges in name order."""

    file: str
    nodes: Mapping[str, Node]
    edges: list[Edge]
    late: frozenset[Edge] = frozenset()
    """The edges that the file says cost a step."""
    dt: float | None = None
    """The step, in a file that nmc wrote."""

    def named(self, kind: str) -> list[str]:
        return [name for name, node in self.nodes.items() if node.kind == kind]

    @cached_property
    def neurons(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.kind in NEURON_FIELDS]

    @cached_property
    def firing(self) -> list[Node]:
        """The neurons that have a reset."""
        return [node for node in self.neurons if "v_threshold" in FIELDS[node.kind]]

    @cached_property
    def linear(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.kind in ("Linear", "Affine")]

    def targets(self, name: str) -> list[Node]:
        """What a node feeds, through the ports of nested graphs."""
        found, pending, seen = list[Node](), [name], {name}
        while pending:
            for target in self._targets.get(pending.pop(), ()):
                if target.kind != PORT:
                    found.append(target)
                elif target.name not in seen:
                    seen.add(target.name)
                    pending.append(target.name)
        return found

    @cached_property
    def _targets(self) -> dict[str, list[Node]]:
        targets: dict[str, list[Node]] = {}
        for source, target in self.edges:
            targets.setdefault(source, []).append(self.nodes[target])
        return targets

    def before_outputs(self) -> list[str]:
        """The spiking layers that feed an Output."""
        fed = ((node.name, self.targets(node.name)) for node in self.firing)
        return [name for name, targets in fed if any(n.kind == "Output" for n in targets)]


def place(file: str, name: str) -> NameLoc | str:
    return node_location(file, name) if name else file


def joined(outer: str, inner: str) -> str:
    return f"{outer}.{inner}" if outer else inner


def flatten(top: Nested, notes: Notes) -> Graph:
    """Inline nested graphs, and check that the edges and the ports make sense."""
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
    """The edges of a graph, with one misspelt name fixed where only one node can be meant."""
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


class Tap(NamedTuple):
    """A node's output, computed from the spikes of `lag` steps ago."""

    node: str
    lag: int = 0


class Schedule:
    """The order of work within one step, and where each loop keeps its one step of delay.

    The spikes of the `late` nodes are seen a step later, which is also the step of their loops.
    """

    def __init__(self, graph: Graph, late: Iterable[str] = ()) -> None:
        self._late = set(late)
        self._sources: dict[str, list[str]] = {name: [] for name in graph.nodes}
        self._targets: dict[str, list[str]] = {name: [] for name in graph.nodes}
        for source, target in graph.edges:
            self._sources[target].append(source)
            self._targets[source].append(target)
        prompt = {
            a: [b for b in ends if (a, b) not in graph.late] for a, ends in self._targets.items()
        }
        self.order, back = depth_first([*graph.named("Input"), *graph.nodes], prompt)
        self.back = back | (graph.late & set(graph.edges))
        emitters = {n for n, node in graph.nodes.items() if node.kind in ("Input", *NEURON_FIELDS)}
        # In a loop of linear nodes alone, there are no spikes for the delay to move up to.
        self._holders = emitters | {
            source for source, target in self.back if self._reaches(target, source, emitters)
        }
        self._wanted = [*emitters, *graph.named("Output")]

    def feeding(self, tap: Tap) -> list[Tap]:
        """What is summed into a node, with the edges that close no loop first."""
        sources = self._sources[tap.node]
        taps = [
            Tap(source, max(tap.lag + ((source, tap.node) in self.back), source in self._late))
            for source in sources
        ]
        return sorted(taps, key=lambda source: source.lag)

    def is_held(self, tap: Tap) -> bool:
        """Whether the value is state, which follows the same node at one step less of lag."""
        return tap.lag > 0 and tap.node in self._holders

    def taps(self) -> list[Tap]:
        """Every value that a step needs, each after those it is computed from."""
        pending = [Tap(name) for name in self._wanted]
        needed = set(pending)
        while pending:
            tap = pending.pop()
            sources = [Tap(tap.node, tap.lag - 1)] if self.is_held(tap) else self.feeding(tap)
            pending += set(sources) - needed
            needed.update(sources)
        position = {name: index for index, name in enumerate(self.order)}
        return sorted(needed, key=lambda tap: (-tap.lag, position[tap.node]))

    def _reaches(self, start: str, goal: str, avoiding: set[str]) -> bool:
        edges = {name: ends for name, ends in self._targets.items() if name not in avoiding}
        return goal not in avoiding and goal in reachable([start], edges)
