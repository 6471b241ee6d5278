"""Probes and learning rules, which only the `neuron` dialect has a place for."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...dialects import ssm
from ...dialects.functions import port_names
from ...dialects.models import networks_in
from ...dialects.neuron import ProbeOp
from ...dialects.neuron.models import OUTPUT
from ...lowering.neuron.ssm_to_neuron import ConvertSsmToNeuron
from ...lowering.tensor.constants import FoldConstants
from ...support.diagnostics import NmcError, suggest
from .builder import ModelBuilder
from .expressions import Scope, name_of
from .learning import mark_plastic
from .syntax import Node


@dataclass(frozen=True)
class Probe:
    label: str
    layer: str
    variable: str
    value: SSAValue


def probe_of(scope: Scope, token: Node, word: Node | None) -> Probe:
    b, name = scope.builder, name_of(token)
    with scope.source.blaming(token):
        b.step_length()
    named = [key for key, value in b.layers.items() if value is scope.names.get(name)]
    if (layer := named[0] if named else name) not in b.layers:
        message = f"expected an input or a layer of neurons, found '{name}'"
        raise scope.source.error(token, message, suggest(name, b.layers))
    known: dict[str, SSAValue] = dict.fromkeys((OUTPUT, "spikes"), b.layers[layer])
    if isinstance(op := b.layers[layer].owner, ssm.NeuronsOp):
        known.update(zip(op.model.states(op.params), op.next_states, strict=True))
        if op.model.output_range is None:
            del known["spikes"]
    if (variable := str(word or OUTPUT)) not in known:
        message = f"'{name}' has no variable '{variable}'"
        raise scope.source.error(word, message, suggest(variable, known))
    label = name if word is None else f"{name}:{word}"
    return Probe(label, layer, OUTPUT if variable == "spikes" else variable, known[variable])


def as_network(function: FuncOp, probes: list[Probe], builder: ModelBuilder) -> Operation:
    """The function as a network. If it has ops that no network holds, probes stay its results."""
    module = ModuleOp([_without_last_results(function, len(probes))])
    try:
        for step in (FoldConstants(), ConvertSsmToNeuron()):
            step.apply(Context(), module)
    except NmcError:
        if builder.plastic:
            raise
        return function
    (network,) = networks_in(module)
    for probe in probes:
        network.body.block.add_op(op := ProbeOp(probe.label, probe.layer, probe.variable))
        op.location = network.sources[probe.layer].location
    mark_plastic(network, builder.plastic)
    network.location = function.location
    network.detach()
    return network


def _without_last_results(function: FuncOp, count: int) -> FuncOp:
    recur = ssm.unpack_model(function.clone())[0]
    inputs, outputs = port_names(function)
    kept, step = len(outputs) - count, recur.body.block
    assert step.last_op is not None
    step.last_op.operands = [*recur.yielded[:kept], *recur.next_states]
    recur.body.detach_block(step)
    name, dt = function.sym_name.data, recur.dt.value.data
    return ssm.model_function(name, inputs, outputs[:kept], dt, step)
