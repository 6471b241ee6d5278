"""The graph of a model, read without building any IR, which would take most of the time."""

import math
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...dialects import nn, ssm
from ...dialects.arrays import Array
from ...dialects.device import runs_on_host
from ...dialects.meta import NoteOp
from ...dialects.neuron import InputOp, NetworkOp, OutputOp, PopulationOp, ProjectionOp, Sum
from ...dialects.neuron.models import NeuronModel
from ...dialects.neuron.signal import BINARY
from ...support.diagnostics import NmcError
from ..neuron.linear_ops import linear_map
from ..neuron.networks import is_committed
from .links import Kernel, Link, Uncertain, identity, kernel_link, link_of, matrix_link

_SUM = Sum()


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
        and all(op.signal.range in (None, BINARY) for op in network.all(InputOp))
    )


def _network_graph(network: NetworkOp) -> Graph:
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
    """Each linear op becomes a sum of its own, for folding to remove."""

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
            for state, result in zip(op.operands[1:], op.results[1:], strict=True)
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
