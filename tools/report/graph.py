"""A module as boxes and arrows, for both the page and DOT."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ...dialects.core import CoreOp, TileOp
from ...dialects.device import LaunchOp, is_partitioned, launches_network, runs_on_host, stages_of
from ...dialects.functions import port_names, returned
from ...dialects.neuron import (
    Conv,
    InputOp,
    NetworkOp,
    Population,
    ProbeOp,
    Projection,
    Result,
    Source,
    Transform,
)
from ...dialects.nn import shape_of
from ...dialects.syntax import shape_text
from ...lowering.partition.reasons import reasons_for
from ...support.formatting import counted

Kind: TypeAlias = Literal["port", "layer", "host", "core"]
_MOST_CORE_NODES = 64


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
    """Nodes and groups are known by number, so that no name is ever an identifier."""

    nodes: list[Node] = field(default_factory=list[Node])
    edges: list[Edge] = field(default_factory=list[Edge])
    groups: list[str] = field(default_factory=list[str])

    def add(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def add_group(self, label: str) -> int:
        self.groups.append(label)
        return len(self.groups) - 1


def graph_of(module: ModuleOp, *, cores: bool = False) -> Graph:
    """With `cores`, those of a small mapping are nodes too."""
    from .dataflow import add_function

    graph = Graph()
    for op in module.ops:
        if isinstance(op, NetworkOp):
            _add_network(graph, op, {}, None, cores)
        elif is_partitioned(op):
            _add_stages(graph, op, cores)
        elif op.regions:
            add_function(graph, op)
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
    details = [f"{name} {shape_text(op.signal.shape)}"]
    return Node(op.symbol, details + ([counted(parts, unit)] if parts else []))


def _synapses(op: Projection) -> str:
    weights = op.weights
    shape = weights.values.shape[2:] if isinstance(weights, Conv) else weights.shape
    parts = [f"{type(weights).__name__.lower()} {shape_text(shape)}"]
    parts += [f"{op.bits} bits"] if op.bits else []
    return ", ".join(parts + ([f"delay {op.delay}"] if op.delay else []))
