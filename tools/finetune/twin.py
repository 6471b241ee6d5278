"""The float model in torch. It gives the gradients, at the spikes and voltages of the target."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...dialects import nn, ssm
from ...dialects.arrays import Shape, Tensor
from ...dialects.functions import returned
from ...dialects.models import only_model
from ...dialects.neuron import NetworkOp, Population, Projection, Result, Sparse, Sum, Weights
from ...dialects.neuron.models import OUTPUT
from ...dialects.neuron.projections import over_history
from ...dialects.ports.tensors import tensor_ports
from .dataflow import Call, Constant, Dataflow, Given, Node, Past, Value, torch
from .networks import Wiring
from .parameters import Layer, Place, bias_gain, layer_name
from .steps import Choice, Surrogate, follow, soft_step, spike, step_of, surrogate_for
from .synapses import product
from .tensors import aligned, reshaped, rounded, tensor_node

INPUT, PARAMETER, FORCED, RESULT, LAYER = "input", "parameter", "forced", "result", "layer"
"""A dataflow's keys are tuples that start with one of these."""


class Levels(NamedTuple):
    """A ReLU that a chip gives as whole multiples of a `step`, and at most so many."""

    step: Tensor
    most: int


def _on_levels(x: Value, step: Value, most: int) -> Value:
    return rounded((x / step).clamp(0, most)) * step


def _shifted(x: Value, history: Value) -> Value:
    return torch.cat([x.expand(len(history), *x.shape[1:])[:, None], history], 1)


def _picked(x: Value, places: Value, shape: Shape) -> Value:
    return x.flatten(1)[:, places].reshape(-1, *shape)


def _older(line: Value) -> Value:
    return line[:, :-1]


class Likeness(NamedTuple):
    """What the float model takes over from the target."""

    forced: Collection[tuple[str, str]] = ()
    """Each layer and variable whose values a run is given."""
    neurons: Mapping[str, Population] = {}
    """The float neurons that stand in for a layer, where `--approximate` changed it."""
    levels: Mapping[int, Levels] = {}
    """The ReLUs that are rounded, by their index in the module's walk."""


def twin_of(
    module: ModuleOp, places: Mapping[str, Place], surrogate: Choice, like: Likeness, layers: bool
) -> Dataflow:
    """With `layers`, the results include the output of each."""
    twin, model = _Twin(module, places, surrogate, like), only_model(module)[1]
    if isinstance(model, NetworkOp):
        results = twin.network(model)
    else:
        assert isinstance(model, FuncOp)
        results = twin.function(model)
    named = {(RESULT, name): node for name, node in results.items()}
    return Dataflow(named | {(LAYER, name): node for name, node in twin.layers.items() if layers})


class _Twin:
    def __init__(
        self, module: ModuleOp, places: Mapping[str, Place], surrogate: Choice, like: Likeness
    ) -> None:
        self.numbers = {op: index for index, op in enumerate(module.walk())}
        self.names = {(place.index, place.key): name for name, place in places.items()}
        self.places, self.surrogate, self.like = places, surrogate, like
        self.layers: dict[str, Node] = {}

    def array(self, op: Operation, values: Tensor, key: str | None = None) -> Node:
        if (name := self.names.get((self.numbers[op], key))) is None:
            return Constant(values.astype(np.float32))
        return Given((PARAMETER, name), varies=False)

    def _true(self, name: str, variable: str, shape: Shape) -> Node | None:
        given = Given((FORCED, name, variable))
        return Call(reshaped, given, shape) if (name, variable) in self.like.forced else None

    def neurons(self, op: Layer, shape: Shape, operands: Sequence[Node]) -> dict[str, Node]:
        name, step = layer_name(op), step_of(op.model, tuple(op.params))
        params = {
            key: Call(torch.reshape, self.array(op, array.values, key), shape * array.values.ndim)
            for key, array in op.params.items()
        }
        surrogate = surrogate_for(self.surrogate, op.model, op.params)
        sent = self._true(name, OUTPUT, shape)
        results = soft_step(step, [*operands, *params.values()], surrogate, sent)
        for key in step.states:
            if values := self._true(name, key, shape):
                results[key] = Call(follow, results[key], values)
        if name in self.like.neurons:
            results[OUTPUT] = self._stand_in(op, shape, operands[0], params, surrogate)
        if not op.model.only_sums and results[OUTPUT].varies:
            self.layers[name] = results[OUTPUT]
        return results

    def _stand_in(
        self, op: Layer, shape: Shape, x: Node, params: Mapping[str, Node], surrogate: Surrogate
    ) -> Node:
        """The layer's spikes, with the gradient of the neurons that the target has in its place."""
        name, own = layer_name(op), dict[str, Node]()
        other = self.like.neurons[name]

        def each(values: Tensor) -> Node:
            whole = np.full(math.prod(shape), values.mean(), np.float32)
            whole[other.source_indices] = values
            return Constant(whole.reshape(1, *shape))

        for key in other.params:
            own[key] = each(other.param(key))
        for key, node in params.items():
            place = self.places.get(self.names.get((self.numbers[op], key), ""))
            if (
                place
                and place.kind == "bias"
                and (gain := bias_gain(op.model, op.params, key)) is not None
            ):
                gains = Constant(np.resize(gain, shape).astype(np.float32))
                x = Call(torch.add, x, Call(torch.mul, node, gains))
            elif place and key in own:
                own[key] = Call(follow, Call(torch.broadcast_to, node, (1, *shape)), own[key])
        step = step_of(other.model, tuple(own))
        states = {key: Past(shape) for key in step.states}
        sent = self._true(name, OUTPUT, shape)
        results = soft_step(step, [x, *states.values(), *own.values()], surrogate, sent)
        for key, state in states.items():
            state.source = results[key]
        for variable in (key for layer, key in self.like.forced if layer == name and key != OUTPUT):
            true = Call(
                torch.sub, self._true(name, variable, shape), each(other.units("voltage")[1])
            )
            states["voltage"].source = Call(follow, results["voltage"], true)
        return results[OUTPUT]

    def delayed(self, op: Projection | ssm.DelayedLinearOp, depth: int) -> tuple[Weights, Node]:
        """Weights that each have a delay, on the last steps of their source laid end to end."""
        stored = op.weights.values
        places = op.weights.with_values(
            np.arange(1, stored.size + 1, dtype=np.int32).reshape(stored.shape)
        )
        spread: Sparse = over_history(places, op.delays, 0, depth)
        return spread, Call(
            torch.take, self.array(op, stored), Constant(spread.values.astype(np.int64) - 1)
        )

    def network(self, network: NetworkOp) -> dict[str, Node]:
        wiring, incoming = Wiring(network), network.incoming()

        def arriving(op: Projection) -> Node:
            if op.delays:
                ages = range(op.delay, op.longest_delay + 1)
                line = Call(_side_by_side, *(wiring.signal(op.pre, age) for age in ages))
                total = product(line, *self.delayed(op, len(ages)))
            else:
                values = self.array(op, op.weights.values)
                total = product(wiring.signal(op.pre, op.delay), op.weights, values)
            return Call(torch.mul, total, 2.0**op.exponent) if op.exponent else total

        def step(op: Population, states: Sequence[Node]) -> dict[str, Node]:
            sums = [
                total_of([arriving(e) for e in incoming[op.symbol] if e.receptor == k], op.size)
                for k in range(len(op.model.inputs))
            ]
            return self.neurons(op, (op.size,), [*sums, *states])

        wiring.build(lambda op: Given((INPUT, op.symbol)), step)
        return {op.port: wiring.results[op.watched][op.variable] for op in network.all(Result)}

    def function(self, function: FuncOp) -> dict[str, Node]:
        ops, states = list(function.body.ops), dict[SSAValue, SSAValue]()
        if over_time := ssm.has_recur(function):
            recur, inputs, outputs = ssm.unpack_model(function)
            ops = [*(op for op in ops if isinstance(op, nn.ConstantOp)), *recur.body.ops]
            states = dict(zip(recur.states, recur.next_states, strict=True))
        else:
            takes, gives = ([port.name for port in ports] for ports in tensor_ports(function))
            inputs = dict(zip(takes, function.args, strict=True))
            outputs = dict(zip(gives, returned(function), strict=True))
        pasts = {state: Past(nn.shape_of(state)) for state in states}
        nodes: dict[SSAValue, Node] = {
            value: Call(reshaped, Given((INPUT, name)), nn.shape_of(value))
            for name, value in inputs.items()
        }
        nodes |= pasts
        for op in ops[:-1]:
            made = self._results(op, [nodes[value] for value in op.operands], over_time)
            nodes.update(zip(op.results, made, strict=True))
        for state, value in states.items():
            pasts[state].source = nodes[value]
        return {name: nodes[value] for name, value in outputs.items()}

    def _results(self, op: Operation, operands: Sequence[Node], over_time: bool) -> list[Node]:
        shape = nn.shape_of(op.results[0])
        match op:
            case nn.ConstantOp():
                return [Call(torch.unsqueeze, self.array(op, op.value.values), 0)]
            case ssm.NeuronsOp():
                results = self.neurons(op, shape, operands)
                return [results[key] for key in (OUTPUT, *op.model.states(op.params))]
            case ssm.DelayOp():
                line, size = Call(_shifted, *operands), math.prod(shape)
                places = Constant(op.steps.values.astype(np.int64) * size + np.arange(size))
                return [Call(_picked, line, places, shape), Call(_older, line)]
            case ssm.DelayedLinearOp():
                line = Call(_shifted, *operands)
                weights = self.delayed(op, 1 + nn.shape_of(op.history)[0])
                return [product(Call(torch.flatten, line, 1), *weights), Call(_older, line)]
            case nn.GreaterOp() if over_time:
                excess = Call(torch.sub, *aligned(op, operands, len(shape)))
                surrogate = surrogate_for(self.surrogate, Sum(), {})
                return [Call(spike, surrogate, excess, tensor_node(op, operands))]
            case nn.ReluOp() if operands[0].varies:
                node, index = tensor_node(op, operands), self.numbers[op]
                if own := self.like.levels.get(index):
                    step = Constant(np.resize(own.step, shape).astype(np.float32))
                    node = Call(_on_levels, operands[0], step, own.most)
                self.layers[f"relu@{index}"] = node
                return [node]
            case _:
                return [tensor_node(op, operands)]


def _side_by_side(*signals: Value) -> Value:
    return torch.cat(signals, 1)


def total_of(parts: Sequence[Node], size: int) -> Node:
    if not parts:
        return Constant(np.zeros((1, size), np.float32))
    return reduce(_added, parts)


def _added(first: Node, second: Node) -> Node:
    return Call(torch.add, first, second)
