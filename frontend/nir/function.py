"""Dissolves nested graphs, and wires the nodes into one function over time."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ...dialects import nn, ssm
from ...dialects.arrays import Shape
from ...dialects.syntax import shape_text
from ...support.diagnostics import file_location, fill_locations, suggest
from ..notes import Notes
from .graph import PORT, Edge, Graph, Nested, Node, joined
from .loops import Schedule, Tap
from .nodes import build_node, own_shape
from .step import Step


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


def build_function(name: str, new_step: Callable[[], Step]) -> FuncOp:
    step = new_step()
    graph = step.graph
    late = [node.name for node in graph.firing] if step.exporter.spikes_a_step_later else []
    schedule = Schedule(graph, late)
    # State that closes a loop is read before its node is built, so a rehearsal finds the shapes.
    takes, gives = _infer_shapes(graph, schedule, new_step())
    inputs, outputs = graph.named("Input"), graph.named("Output")
    values: dict[Tap, SSAValue] = {Tap(port): step.argument(gives[port]) for port in inputs}
    taps = [tap for tap in schedule.taps() if tap not in values]
    for tap in taps:
        node = graph.nodes[tap.node]
        if schedule.is_held(tap):
            values[tap] = step.argument(gives[tap.node])
        else:
            terms = [(source.node, values[source]) for source in schedule.feeding(tap)]
            if _only_reaches_outputs(graph, node):
                terms = [(source, step.voltages.get(source, value)) for source, value in terms]
            values[tap] = build_node(step, node, _sum(step, node, terms, takes[tap.node]))
    for tap in filter(schedule.is_held, taps):
        step.next_states[values[tap]] = values[Tap(tap.node, tap.lag - 1)]
    following = [step.next_states[state] for state in step.block.args[len(inputs) :]]
    step.block.add_op(ssm.YieldOp([*(values[Tap(port)] for port in outputs), *following]))
    function = ssm.model_function(name, inputs, outputs, step.clock.dt, step.block)
    fill_locations(function, file_location(graph.file))
    return function


def _only_reaches_outputs(graph: Graph, node: Node) -> bool:
    ends = graph.targets(node.name) if node.kind == PORT else [node]
    return all(end.kind == "Output" for end in ends)


def _infer_shapes(
    graph: Graph, schedule: Schedule, scratch: Step
) -> tuple[dict[str, Shape], dict[str, Shape]]:
    """The shape that each node takes, and the shape that it gives."""
    takes: dict[str, Shape] = {}
    values: dict[str, SSAValue] = {}
    for name in schedule.order:
        node = graph.nodes[name]
        feeds = [tap.node for tap in schedule.feeding(Tap(name))]
        sources = [values[source] for source in feeds if (source, name) not in schedule.back]
        x = sources[0] if sources else scratch.argument(own_shape(node))
        takes[name] = nn.shape_of(x)
        if len(sources) > 1:
            x = scratch.argument(takes[name])
        values[name] = x if node.kind == "Input" else build_node(scratch, node, x)
    return takes, {name: nn.shape_of(value) for name, value in values.items()}


def _sum(step: Step, node: Node, terms: list[tuple[str, SSAValue]], shape: Shape) -> SSAValue:
    total: SSAValue | None = None
    for source, term in terms:
        if math.prod(found := nn.shape_of(term)) != math.prod(shape):
            raise node.error(
                f"edges that meet are summed, so expected shape {shape_text(shape)} "
                f"from '{source}' too, found {shape_text(found)}"
            )
        term = step.reinterpret(node, term, shape)
        total = term if total is None else step.emit(node, nn.AddOp.of(total, term)).result
    return step.constant(node, "input", np.zeros(shape, np.float32)) if total is None else total
