"""A module as boxes and arrows, for the page to draw or as Graphviz's DOT."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.traits import IsTerminator

from ...dialects.core import CoreOp, TileOp
from ...dialects.device import LaunchOp, is_partitioned, launches_network, runs_on_host, stages_of
from ...dialects.functions import port_names, returned
from ...dialects.neuron import (
    Conv,
    Defined,
    Drawn,
    InputOp,
    ModelOp,
    NetworkOp,
    Population,
    ProbeOp,
    Projection,
    Result,
    Source,
    Transform,
)
from ...dialects.nn import shape_of
from ...dialects.ssm import RecurOp
from ...dialects.syntax import shape_text
from ...lowering.partition.placement import reasons_for
from ...support.formatting import counted, printable

Kind: TypeAlias = Literal["port", "layer", "host", "core"]
_MOST_CORE_NODES = 64

_LOOP_DIALECTS = {"scf", "memref", "loops"}
_COMMONEST = 4

_LONGEST_LINE = 200
_STYLES = {
    "port": 'shape=ellipse, fillcolor="#ffffff"',
    "layer": 'fillcolor="#dbeafe"',
    "host": 'fillcolor="#fef3c7"',
    "core": 'fillcolor="#eeeeee"',
}


@dataclass(frozen=True)
class Node:
    name: str
    details: list[str]
    kind: Kind = "layer"
    group: int | None = None


@dataclass(frozen=True)
class Edge:
    start: int
    end: int
    label: str = ""
    dashed: bool = False


@dataclass
class Graph:
    """Nodes, edges and groups. They are known by number, so no name is ever an identifier."""

    nodes: list[Node] = field(default_factory=list[Node])
    edges: list[Edge] = field(default_factory=list[Edge])
    groups: list[str] = field(default_factory=list[str])

    def add(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def add_group(self, label: str) -> int:
        self.groups.append(label)
        return len(self.groups) - 1


def graph_of(module: ModuleOp, *, cores: bool = False, models: bool = True) -> Graph:
    """The graph of a module. With `cores`, those of a small mapping are nodes too.

    Without `models`, the definitions of neurons are left out.
    """
    graph = Graph()
    for op in module.ops:
        if isinstance(op, NetworkOp):
            _add_network(graph, op, {}, None, cores)
        elif is_partitioned(op):
            _add_stages(graph, op, cores)
        elif op.regions and (models or not isinstance(op, ModelOp)):
            _add_function(graph, op)
    return graph


def _add_stages(graph: Graph, function: FuncOp, cores: bool) -> None:
    """A partitioned model, with one node for each run of the host's ops."""
    (takes, gives), reasons = port_names(function), reasons_for(function.body.ops)
    makers: dict[SSAValue, int] = {
        value: graph.add(Node(name, [f"input {shape_text(shape_of(value))}"], "port"))
        for name, value in zip(takes, function.args, strict=True)
    }
    for index, ops in enumerate(stages_of(function)):
        if launches_network(run := ops[0]) and makers.keys() >= set(run.inputs):
            feeds = {x.symbol: makers[v] for x, v in zip(run.input_ports, run.inputs, strict=True)}
            nodes = _add_network(
                graph, run.network, feeds, f"stage {index}, {run.device.data}", cores
            )
            makers.update(
                zip(run.outputs, (nodes[x.watched] for x in run.output_ports), strict=True)
            )
            continue
        names = [reasons[op][0] for op in ops if op in reasons]
        if isinstance(ops[0], LaunchOp):
            node = graph.add(Node(f"stage {index}", [ops[0].device.data]))
        else:
            node = graph.add(Node(f"stage {index}", [", ".join(names) or "arithmetic"], "host"))
        reads = dict.fromkeys(makers[v] for op in ops for v in op.operands if v in makers)
        graph.edges += [Edge(start, node) for start in reads]
        makers |= {value: node for op in ops for value in op.results}
    for name, value in zip(gives, returned(function), strict=True):
        port = graph.add(Node(name, ["output"], "port"))
        graph.edges += [Edge(makers[value], port)] if value in makers else []


def _add_network(
    graph: Graph,
    network: NetworkOp,
    feeds: dict[str, int],
    stage: str | None,
    cores: bool,
) -> dict[str, int]:
    """Gives the node of each source. In a `stage`, `feeds` has those of its inputs."""
    group = graph.add_group(stage or network.sym_name.data)
    tiles = Counter(op.population for op in network.walk() if isinstance(op, TileOp))
    unit = "core" if network.all(CoreOp) else "tile"
    nodes: dict[str, int] = {}
    for name, op in network.sources.items():
        if isinstance(op, InputOp) and name in feeds:
            nodes[name] = feeds[name]
            continue
        node = _source(op, tiles[name], unit)
        kind = "host" if runs_on_host(network) else node.kind
        nodes[name] = graph.add(Node(name, node.details + ([stage] if stage else []), kind, group))
    for op in network.all(Projection):
        graph.edges.append(Edge(nodes[op.pre], nodes[op.post], _synapses(op)))
    graph.edges += [Edge(nodes[op.watched], nodes[op.symbol]) for op in network.all(Transform)]
    for op in network.all(Result):
        if isinstance(op, ProbeOp) or not stage:
            role = "probe" if isinstance(op, ProbeOp) else "output"
            graph.edges.append(Edge(nodes[op.watched], graph.add(Node(op.port, [role], "port"))))
    if cores and len(network.all(CoreOp)) <= _MOST_CORE_NODES:
        for index, op in enumerate(network.all(CoreOp)):
            site = [] if op.site is None else [f"at {list(op.site.get_values())}"]
            core = graph.add(Node(f"core {index}", [op.kind.data, *site], "core", group))
            graph.edges += [
                Edge(nodes[tile.population], core, counted(tile.neurons.size, "neuron"), True)
                for tile in op.tiles
                if tile.population in nodes
            ]
    return nodes


def _source(op: Source, parts: int, unit: str = "") -> Node:
    if isinstance(op, InputOp):
        return Node(op.symbol, [f"input {shape_text(op.given.shape)}"], "port")
    name = (op.model.name if isinstance(op, Population) else op.name).removeprefix("neuron.")
    if isinstance(op, Population) and isinstance(op.model, Defined):
        name = op.model.label.removeprefix("@")
    details = [f"{name} {shape_text(op.signal.shape)}"]
    return Node(op.symbol, details + ([counted(parts, unit)] if parts else []))


def _synapses(op: Projection) -> str:
    weights = op.weights
    shape = weights.values.shape[2:] if isinstance(weights, Conv) else weights.shape
    parts = [f"{type(weights).__name__.lower()} {shape_text(shape)}"]
    if isinstance(weights, Drawn):
        parts = [f"{weights.rule.data} {weights.amount.value.data:.12g}"]
    parts += [f"{op.bits} bits"] if op.bits else []
    delay = f"delays {op.delay} to {op.longest_delay}" if op.delays else f"delay {op.delay}"
    return ", ".join(parts + [delay] * bool(op.longest_delay))


def _add_function(graph: Graph, function: Operation) -> None:
    group = graph.add_group(_name(function))
    is_low = any(op.dialect_name() in _LOOP_DIALECTS for op in function.walk())
    if is_low or not isinstance(function, FuncOp) or len(function.body.blocks) != 1:
        _add_nest(graph, function, group)
    else:
        _add_values(graph, function, group)


def _name(op: Operation) -> str:
    names = (value.data for value in op.properties.values() if isinstance(value, StringAttr))
    return next(names, op.name)


def _add_nest(graph: Graph, op: Operation, group: int) -> int:
    """A node for each op with regions, which counts the plain ops directly inside it."""
    inner = [child for region in op.regions for block in region.blocks for child in block.ops]
    plain = Counter(c.name for c in inner if not (c.regions or c.has_trait(IsTerminator)))
    common = plain.most_common(_COMMONEST)
    rest = plain.total() - sum(count for _, count in common)
    details = [f"{count} {name}" for name, count in common] + ([f"{rest} more"] if rest else [])
    node = graph.add(Node(_name(op), details, "layer", group))
    for order, child in enumerate(child for child in inner if child.regions):
        graph.edges.append(Edge(node, _add_nest(graph, child, group), str(order + 1)))
    return node


def _add_values(graph: Graph, function: FuncOp, group: int) -> None:
    block = function.body.block
    makers: dict[SSAValue, int] = {}
    aliases: dict[SSAValue, SSAValue] = {}
    carried: set[SSAValue] = set()
    uses: list[tuple[SSAValue, int]] = []

    def port(attrs: ArrayAttr[DictionaryAttr] | None, index: int, role: str) -> int:
        name = attrs.data[index].data.get("nmc.name") if attrs else None
        title = name.data if isinstance(name, StringAttr) else f"{role}{index}"
        return graph.add(Node(title, [role], "port"))

    for index, argument in enumerate(block.args):
        makers[argument] = port(function.arg_attrs, index, "input")
    for op in function.body.walk():
        if isinstance(op, RecurOp):
            aliases |= dict(zip(op.regions[0].block.args, op.operands, strict=False))
            aliases |= dict(zip(op.results, op.yielded, strict=False))
            aliases |= dict(zip(op.states, op.next_states, strict=True))
            carried.update(op.states)
        elif op is block.last_op:
            names = function.res_attrs
            uses += [(value, port(names, k, "output")) for k, value in enumerate(op.operands)]
        elif not op.has_trait(IsTerminator):
            details = [op.name] if _name(op) != op.name else []
            details += [str(result.type) for result in op.results[:1]]
            node = graph.add(Node(_name(op), details, "layer" if op.operands else "core", group))
            makers |= dict.fromkeys(op.results, node)
            uses += [(value, node) for value in op.operands]
    for value, user in uses:
        seen: set[SSAValue] = set()
        while value in aliases and value not in seen:
            seen.add(value)
            value = aliases[value]
        is_late = bool(seen & carried)
        # Every neuron hands its own state to itself, which would only be clutter.
        if value in makers and makers[value] != user:
            graph.edges.append(Edge(makers[value], user, "last step" if is_late else "", is_late))


def to_dot(module: ModuleOp) -> str:
    """The module, at any level, as a Graphviz graph."""
    graph = graph_of(module, cores=True)
    members: dict[int | None, list[str]] = {}
    for index, node in enumerate(graph.nodes):
        members.setdefault(node.group, []).append(_dot_node(index, node))
    lines = [
        'node [shape=box, style="rounded,filled", fontname="sans-serif", fontsize=11];',
        'edge [fontname="sans-serif", fontsize=9];',
        'graph [fontname="sans-serif", color="#999999", labeljust=l];',
        *members.get(None, ()),
    ]
    for index, label in enumerate(graph.groups):
        inner = [f"label={_dot_label(label)};", *members.get(index, ())]
        lines += [f"subgraph cluster{index} {{", *(f"  {line}" for line in inner), "}"]
    for edge in graph.edges:
        style = ", style=dashed" if edge.dashed else ""
        lines.append(f"n{edge.start} -> n{edge.end} [label={_dot_label(edge.label)}{style}];")
    return "\n".join(["digraph nmc {", *(f"  {line}" for line in lines), "}\n"])


def _dot_node(index: int, node: Node) -> str:
    return f"n{index} [label={_dot_label(node.name, *node.details)}, {_STYLES[node.kind]}];"


def _dot_label(*lines: str) -> str:
    """Quoted lines of text, in which Graphviz expands no backslash escape or HTML entity."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    text = "\\n".join(printable(line, _LONGEST_LINE).translate(escapes) for line in lines)
    return f'"{text}"'
