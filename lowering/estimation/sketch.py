"""A network as it will be once its linear ops are folded, in shapes and densities alone.

The model is read without building any IR, which would take most of the time.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...dialects import nn, ssm
from ...dialects.arrays import Array, Tensor
from ...dialects.device import runs_on_host
from ...dialects.meta import NoteOp
from ...dialects.neuron import InputOp, NetworkOp, OutputOp, PopulationOp, ProjectionOp, Sum
from ...dialects.neuron.models import BINARY, NeuronModel
from ...support.diagnostics import NmcError
from ...targets import Target
from ..analysis.graphs import reachable
from ..mapping.resources import band_count, carries_sums, first_fit, synapse_limits
from ..neuron.networks import is_committed
from ..neuron.ssm_to_neuron import linear_map
from .links import Kernel, Link, Uncertain, composed, identity, kernel_link, link_of, matrix_link

_SUM = Sum()

_MOST_LINKS = 2000


@dataclass(frozen=True)
class Node:
    symbol: str
    size: int
    model: NeuronModel
    params: dict[str, Array]


@dataclass(frozen=True)
class Graph:
    dt: float
    inputs: list[str]
    nodes: list[Node]
    """In step order."""
    links: list[Link]
    recorded: set[str]


def read_graph(module: ModuleOp) -> Graph:
    try:
        match [op for op in module.ops if not isinstance(op, NoteOp)]:
            case [FuncOp() as function]:
                return _StepReader(function).graph()
            case [NetworkOp() as network] if _is_plain(network):
                return _network_graph(network)
            case _:
                raise Uncertain(
                    "the model is partly lowered, or has more than neurons and synapses"
                )
    except NmcError as error:
        raise Uncertain(error.message) from None


def _is_plain(network: NetworkOp) -> bool:
    return (
        not (is_committed(network) or runs_on_host(network))
        and {type(op) for op in network.body.ops} <= {InputOp, PopulationOp, ProjectionOp, OutputOp}
        and not any(op.attributes for op in network.body.ops)
        and not any(op.delays for op in network.all(ProjectionOp))
        and all(op.signal.range in (None, BINARY) for op in network.all(InputOp))
    )


def _network_graph(network: NetworkOp) -> Graph:
    if network.rules or not network.all(InputOp):
        raise Uncertain("a rule draws its synapses" if network.rules else "it takes no input")
    populations = (op for op in network.step_order() if isinstance(op, PopulationOp))
    return Graph(
        network.dt.value.data,
        [op.symbol for op in network.all(InputOp)],
        [Node(op.symbol, op.size, op.model, op.params) for op in populations],
        [link_of(op.pre, op.post, op.delay, op.weights) for op in network.all(ProjectionOp)],
        {op.watched for op in network.all(OutputOp)},
    )


def _size(value: SSAValue) -> int:
    return math.prod(nn.shape_of(value))


class _StepReader:
    """Reads the step of a model over time. Each linear op becomes a sum, for folding to remove."""

    def __init__(self, function: FuncOp) -> None:
        self.recur, self.inputs, self.outputs = ssm.unpack_model(function)
        self.names: dict[SSAValue, str] = {arg: name for name, arg in self.inputs.items()}
        self.nodes: list[Node] = []
        self.links: list[Link] = []

    def graph(self) -> Graph:
        ops = list(self.recur.body.ops)
        fed_back = dict(zip(self.recur.states, self.recur.next_states, strict=True))
        owned = {
            state: result
            for op in ops
            if isinstance(op, ssm.NeuronsOp | ssm.DelayOp)
            for state, result in zip(op.states, op.results[1:], strict=True)
        }
        if not owned.items() <= fed_back.items():
            raise Uncertain("a neuron's state is not its own")
        loops = [(self._sum(old), new) for old, new in fed_back.items() if old not in owned]
        for op in ops:
            self._read(op)
        self.links += [identity(self._name(new), name, _size(new), 1) for name, new in loops]
        names = [*self.inputs, *(node.symbol for node in self.nodes)]
        if len(set(names)) < len(names):
            raise Uncertain("two layers have one name")
        recorded = set(map(self._name, self.outputs.values()))
        return Graph(self.recur.dt.value.data, list(self.inputs), self.nodes, self.links, recorded)

    def _name(self, value: SSAValue) -> str:
        if value not in self.names:
            raise Uncertain("a constant or a neuron's state is used as a signal")
        return self.names[value]

    def _sum(self, value: SSAValue, bias: Array | None = None) -> str:
        results = (port for port, result in self.outputs.items() if result is value)
        name = self.names[value] = f"{next(results, 'sum')}.{len(self.nodes)}"
        params = {} if bias is None or bias.is_all(0) else {"bias": bias}
        self.nodes.append(Node(name, _size(value), _SUM, params))
        return name

    def _read(self, op: Operation) -> None:
        match op:
            case nn.ConstantOp() | ssm.YieldOp():
                pass
            case nn.ReshapeOp():
                self.names[op.result] = self._name(op.input)
            case ssm.NeuronsOp() if len(op.inputs) > 1:
                raise Uncertain("a neuron has several inputs")
            case ssm.NeuronsOp():
                name, size = op.layer.data, _size(op.input)
                self.links.append(identity(self._name(op.input), name, size))
                self.nodes.append(Node(name, size, op.model, op.params))
                self.names[op.output] = name
            case ssm.DelayOp():
                self._delay(op)
            case nn.AddOp():
                self._add(op)
            case _:
                self.links.append(self._linear(op))

    def _delay(self, op: ssm.DelayOp) -> None:
        pre, post, (least, most) = self._name(op.input), self._sum(op.output), op.steps.bounds
        if least != most:
            raise Uncertain("delays differ within a layer")
        self.links.append(identity(pre, post, _size(op.input), int(most)))

    def _add(self, op: nn.AddOp) -> None:
        constants = [array for v in op.operands if (array := nn.constant_value(v)) is not None]
        signals = [value for value in op.operands if nn.constant_value(value) is None]
        if not signals or any(_size(value) != _size(op.result) for value in signals):
            raise Uncertain("a sum is broadcast")
        name = self._sum(op.result, next(iter(constants), None))
        self.links += [identity(self._name(value), name, _size(value)) for value in signals]

    def _linear(self, op: Operation) -> Link:
        if not op.operands or len(op.results) != 1:
            raise Uncertain(f"{op.name} is not a linear op")
        first, post = op.operands[0], self._sum(op.results[0])
        image, result = nn.shape_of(first), nn.shape_of(op.results[0])
        match op:
            case nn.LinearOp() if len(image) == 1 and (weights := nn.constant_value(op.weight)):
                return matrix_link(self._name(first), post, 0, weights)
            case nn.Conv2dOp() if len(image) == 3 and (weights := nn.constant_value(op.kernel)):
                kernel = Kernel(image, result, op.window, op.groups.value.data)
                return kernel_link(self._name(first), post, 0, kernel, weights)
            case nn.SumPool2dOp() | nn.AvgPool2dOp() if len(image) == 3:
                kernel = Kernel(image, result, op.window, image[0])
                return kernel_link(self._name(first), post, 0, kernel, 1.0)
            case _ if mapped := linear_map(op):
                return link_of(self._name(mapped[0]), post, 0, mapped[1])
            case _:
                raise Uncertain(f"{op.name} is not a linear op")


@dataclass(frozen=True)
class Sketch:
    layers: dict[str, Node]
    """The spiking populations that a result depends on, in step order."""
    readouts: dict[str, int]
    """The sizes of real-valued results that feed nothing, and so are left to the host."""
    links: list[Link]
    """Those into `layers`."""
    biased: set[str]
    late_biases: Counter[str]
    """For each layer, the biases that reach it through a delay."""
    whole: bool
    """Every neuron of `layers` is sure to be kept."""

    def with_copies(self, copies: int) -> Sketch:
        """With each input on so many wires."""
        links = [
            k if k.pre in self.layers or copies == 1 else k.repeated(copies) for k in self.links
        ]
        return replace(self, links=links)

    def into(self, name: str) -> list[Link]:
        return [link for link in self.links if link.post == name]

    def out_of(self, name: str) -> list[Link]:
        return [link for link in self.links if link.pre == name]

    def is_in_loop(self, name: str) -> bool:
        targets = [link.post for link in self.out_of(name)]
        return name in reachable(targets, _neighbours(self.links, "pre", "post"))


def _neighbours(links: list[Link], start: str, end: str) -> dict[str, list[str]]:
    edges: dict[str, list[str]] = {}
    for link in links:
        edges.setdefault(getattr(link, start), []).append(getattr(link, end))
    return edges


def _keeps_a_layer(graph: Graph, links: list[Link], layers: set[str]) -> bool:
    """Whether a weight at some layer surely lies on a path from an input to a result."""
    pairs = Counter((link.pre, link.post) for link in links)
    lone = [link for link in links if pairs[link.pre, link.post] == 1]
    solid = [link for link in lone if link.solid]
    fed = reachable(graph.inputs, _neighbours(solid, "pre", "post"))
    heard = reachable(graph.recorded, _neighbours(solid, "post", "pre"))
    return any(
        (link.solid or (link.magnitude > 1e-6 and not link.product))
        and link.pre in fed
        and link.post in heard
        and {link.pre, link.post} & layers
        for link in lone
    )


def sketch(graph: Graph, *, whole: bool = False) -> Sketch:
    """Fold the sums of a graph into its projections, and drop what no result depends on.

    With `whole`, readouts are layers on the chip.
    """
    order, links, recorded = graph.nodes, graph.links, graph.recorded
    observed = reachable(recorded, _neighbours(links, "post", "pre"))
    if odd := [op.symbol for op in order if not op.model.LINEAR]:
        raise Uncertain(f"'{odd[0]}' has an unusual neuron model")
    biased = {op.symbol for op in order if {"bias", "drift", "v_reset"} & op.params.keys()}
    late = Counter[str]()
    for op in reversed(order):
        if op.model.only_sums and (name := op.symbol) not in recorded:
            ins = [link for link in links if link.post == name]
            outs = [link for link in links if link.pre == name]
            if any(link.pre == name for link in ins):
                raise Uncertain(f"'{name}' feeds itself with no neuron between")
            late.update(link.post for link in outs if name in biased and link.delay)
            if not ins:
                raise Uncertain(f"nothing feeds '{name}'")
            biased |= {link.post for link in outs if name in biased}
            links = [link for link in links if name not in (link.pre, link.post)]
            links += [composed(outer, inner) for outer in outs for inner in ins]
            if len(links) > _MOST_LINKS:
                raise Uncertain("folding gives very many projections")
    biases = (max(map(abs, op.params["bias"].bounds)) for op in order if "bias" in op.params)
    if max([0, *biases, *(link.magnitude for link in links)]) > 1e12:
        raise Uncertain("some weights are near the limits of floating point")
    links = [link for link in links if link.post in observed]
    kept = [op for op in order if op.symbol in (recorded if op.model.only_sums else observed)]
    layers = {op.symbol: op for op in kept if op.model.firing}
    readouts = {op.symbol: op.size for op in kept if op.symbol not in layers}
    if feeding := [link.pre for link in links if link.pre in readouts]:
        raise Uncertain(f"'{feeding[0]}' does not spike, and feeds other layers")
    fed = reachable(graph.inputs, _neighbours(links, "pre", "post"))
    if not (recorded & layers.keys() or _keeps_a_layer(graph, links, set(layers))):
        raise Uncertain("it may have no spiking neuron that a result depends on")
    if whole:
        layers, readouts = {op.symbol: op for op in kept}, {}
    is_solid = (
        all(link.solid for link in links)
        and len({(link.pre, link.post) for link in links}) == len(links)
        and fed >= layers.keys()
    )
    restless = biased | {name for name, op in layers.items() if "floor" in op.params}
    layers, links = _without_dead_neurons(layers, links, recorded, restless)
    return Sketch(layers, readouts, [k for k in links if k.post in layers], biased, late, is_solid)


def _without_dead_neurons(
    layers: dict[str, Node], links: list[Link], kept: set[str], restless: set[str]
) -> tuple[dict[str, Node], list[Link]]:
    """Less what `remove-dead-neurons` takes out of sparse layers, but for those that are `kept`.

    It makes one sweep each way, so it never removes more than the pass does.
    """
    if not any(link.pattern and not link.solid for link in links):
        return layers, links
    opaque = [link for link in links if link.kernel or link.scales or link.product]
    kept = kept | {name for link in opaque for name in (link.pre, link.post)}
    alive = {link.pre: np.ones(link.shape[1], bool) for link in links}
    alive |= {link.post: np.ones(link.shape[0], bool) for link in links}

    def narrow(name: str, masks: list[Tensor | None]) -> None:
        known = [mask for mask in masks if mask is not None]
        if name in kept or not known or len(known) < len(masks):
            return
        if (mask := alive[name] & np.any(known, axis=0)).any():
            alive[name] = mask

    for name in layers.keys() - restless:
        narrow(name, [k.pattern and k.pattern.fan_in > 0 for k in links if k.post == name])
    for name in reversed(layers):
        outs = (link for link in links if link.pre == name)
        narrow(name, [k.pattern and k.pattern.reaching(alive[k.post]) for k in outs])
    return (
        {
            k: replace(op, size=int(alive[k].sum())) if k in alive else op
            for k, op in layers.items()
        },
        [link.between(alive[link.post], alive[link.pre]) for link in links],
    )


def with_partial_sums(sketch: Sketch, target: Target) -> Sketch:
    """The sketch with the layers that `split-fan-in` adds on a chip with graded spikes."""
    budget = min(synapse_limits(target))
    wide = [k for k in sketch.layers if sum(link.fan_in for link in sketch.into(k)) > budget]
    if not wide or budget < 2 or not carries_sums(target):
        return sketch
    layers, links = dict[str, Node](), [link for link in sketch.links if link.post not in wide]
    for name, op in sketch.layers.items():
        if name in wide and sketch.is_in_loop(name):
            raise Uncertain(f"'{name}' may need partial sums, within a loop")
        pieces = [p for k in sketch.into(name) if name in wide for p in _pieces(k, int(budget))]
        for index, group in enumerate(first_fit(((k, k.fan_in) for k in pieces), budget)):
            part = f"{name}.partial{index or ''}"
            layers[part] = Node(part, op.size, Sum(), {})
            links += [*(replace(k, post=part) for k in group), identity(part, name, op.size)]
        layers[name] = op
    # Weights that round to zero could make the sums needless, so their neurons are not certain.
    return replace(sketch, layers=layers, links=links, whole=False)


def _pieces(link: Link, budget: int) -> list[Link]:
    """Bands of sources, or of a kernel's input channels."""
    if link.fan_in <= budget:
        return [link]
    count = -(-link.fan_in // budget)
    fan_in, kernel = -(-link.fan_in // count), link.kernel
    if kernel:
        depth = kernel.image[0] // kernel.groups
        if (taps := kernel.length // depth) > budget:
            raise Uncertain(f"a window of '{link.post}' is wider than a core")
        count = band_count(depth, taps, budget)
        kernel = replace(kernel, image=(-(-depth // count) * kernel.groups, *kernel.image[1:]))
        fan_in = kernel.length
    shape = link.shape[0], -(-link.shape[1] // count)
    band = replace(
        link, shape=shape, fill=link.fill / count, fan_in=fan_in, kernel=kernel, pattern=None
    )
    return [replace(band) for _ in range(count)]
