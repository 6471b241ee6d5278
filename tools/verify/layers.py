"""The layers of a module at any level, and a copy of it that gives their variables as results."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from ...dialects import nn, ssm, syntax
from ...dialects.arrays import Array, Tensor
from ...dialects.models import networks_in
from ...dialects.neuron import NeuronModel, Population, ProbeOp, Transform
from ...dialects.neuron.library import NEUTRAL
from ...dialects.neuron.models import OUTPUT

Variable: TypeAlias = tuple[str, str]
"""A layer's name, and one of its variables."""
INPUT = "input"


@dataclass(frozen=True, eq=False)
class Layer:
    model: NeuronModel
    params: Mapping[str, Array]
    source_size: int
    indices: Tensor
    """Where its neurons stand in the source model's layer."""
    whole: bool = False
    """Its inputs are summed as whole numbers, so their order cannot matter."""
    units: tuple[Tensor, Tensor] | None = None

    @property
    def spiking(self) -> bool:
        return self.model.output_range is not None and self.model.output_range[0] >= 0

    def param(self, key: str) -> Tensor:
        values = self.params[key].values if key in self.params else NEUTRAL[key]
        return np.broadcast_to(np.asarray(values, np.float64), self.indices.shape)


def layers_of(module: ModuleOp) -> dict[str, Layer]:
    """By name, each after those that feed it within a step."""
    layers: dict[str, Layer] = {}
    for op in module.walk():
        if isinstance(op, ssm.NeuronsOp):
            size = math.prod(nn.shape_of(op.input))
            layers[op.layer.data] = Layer(op.model, op.params, size, np.arange(size))
    for network in networks_in(module):
        incoming = network.incoming()
        for op in network.step_order():
            if isinstance(op, Population):
                rounded = all(edge.bits is not None for edge in incoming[op.symbol])
                rescaled = any(key.startswith(OUTPUT) for key in op.origin)
                layers[op.symbol] = Layer(
                    op.model,
                    op.params,
                    math.prod(op.source_shape),
                    np.atleast_1d(op.source_indices),
                    rounded or f32 != op.model.NUMBER,
                    op.units(OUTPUT) if rescaled else None,
                )
    return layers


def changed_threshold(module: ModuleOp, name: str, neuron: int, threshold: float) -> ModuleOp:
    """A copy in which one neuron of a float layer has another threshold."""
    thresholds = layers_of(module)[name].param("threshold").copy()
    thresholds[neuron] = threshold
    for op in (changed := module.clone()).walk():
        if (isinstance(op, ssm.NeuronsOp) and op.layer.data == name) or (
            isinstance(op, Population) and op.symbol == name
        ):
            new = {"threshold": Array.per_neuron(thresholds)}
            op.parameters = syntax.dictionary(op.params | new)
    return changed


def upstream_of(module: ModuleOp, name: str) -> set[str]:
    """Everything whose signal reaches a layer, through any stages."""
    feeds: dict[str, set[str]] = {}
    for network in networks_in(module):
        for post, edges in network.incoming().items():
            feeds.setdefault(post, set()).update(edge.pre for edge in edges)
        for op in network.all(Transform):
            feeds[op.symbol].add(op.watched)
    found, fresh = set[str](), {name}
    while fresh := {pre for post in fresh for pre in feeds.get(post, ())} - found:
        found |= fresh
    return found


def port_of(variable: Variable) -> str:
    return f"verify {variable!r}"


def is_over_time(module: ModuleOp) -> bool:
    return any(isinstance(op, ssm.RecurOp) for op in module.walk())


def exposing(module: ModuleOp, variables: Iterable[Variable]) -> ModuleOp:
    """A copy with a result for each variable, in the module's own indices and units.

    In `ssm` these are a layer's output, its states and its `INPUT`.
    """
    watched = module.clone()
    if is_over_time(watched):
        _yield_more(next(op for op in watched.ops if isinstance(op, FuncOp)), list(variables))
        return watched
    homes = {op.symbol: (net, op) for net in networks_in(watched) for op in net.all(Population)}
    for name, variable in variables:
        network, population = homes[name]
        network.body.block.add_op(ProbeOp(port_of((name, variable)), name, variable))
        population.provenance = syntax.dictionary({})
    return watched


def _yield_more(function: FuncOp, variables: list[Variable]) -> None:
    recur, takes, gives = ssm.unpack_model(function)
    values: dict[Variable, SSAValue] = {}
    for op in recur.body.ops:
        if isinstance(op, ssm.NeuronsOp):
            names = (INPUT, OUTPUT, *op.model.states(op.params))
            for variable, value in zip(names, (op.input, *op.results), strict=True):
                values[op.layer.data, variable] = value
    gives |= {port_of(variable): values[variable] for variable in variables}
    step, ending = recur.body.block, ssm.YieldOp([*gives.values(), *recur.next_states])
    assert step.first_op is not None and step.last_op is not None
    constants = [op for op in function.body.ops if isinstance(op, nn.ConstantOp)]
    for op in constants:
        op.detach()
    step.insert_ops_before(constants, step.first_op)
    Rewriter.replace_op(step.last_op, ending)
    name, dt = function.sym_name.data, recur.dt.value.data
    step = recur.body.detach_block(step)
    Rewriter.replace_op(function, ssm.model_function(name, list(takes), list(gives), dt, step))
