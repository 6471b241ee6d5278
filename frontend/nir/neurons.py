"""NIR's neurons, stepped as their exporter steps them."""

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import nn, ssm
from ...dialects.arrays import Array, Tensor
from ...dialects.neuron.library import Integrator, Lif, without_neutral
from ...dialects.neuron.models import NeuronModel
from . import metadata
from .graph import NEURON_FIELDS, Node
from .step import Step, per_element

_DEFAULTS = {"v_reset": 0, "w_in": 1}
_MAY_BE_INFINITE = ("tau", "tau_mem", "tau_syn", "r", "w_in")


def build_neurons(step: Step, node: Node, x: SSAValue) -> SSAValue:
    keys = NEURON_FIELDS[node.kind]
    raw = [(k, node.numbers(k, _DEFAULTS.get(k), finite=k not in _MAY_BE_INFINITE)) for k in keys]
    raw += [(k, node.numbers(k)) for k in (metadata.V_FLOOR, metadata.V_INIT) if k in node.fields]
    x, aligned = step.align(node, x, raw)
    fields = {key: values.astype(np.float64) for (key, _), values in zip(raw, aligned, strict=True)}
    with np.errstate(all="ignore"):
        model, discrete = _discretise(step, node, fields)
    shape = nn.shape_of(x)
    params = without_neutral(
        {k: Array.per_neuron(per_element(node.single(k, v), shape)) for k, v in discrete.items()}
    )
    names = model.states(params)
    states = [step.argument(shape) for _ in names]
    op = step.emit(node, ssm.NeuronsOp(node.name, x, states, model, params))
    step.next_states.update(zip(states, op.next_states, strict=True))
    if node.name in step.options.voltage:
        fires = model.firing is not None
        step.voltages[node.name] = op.next_states[names.index("voltage")] if fires else op.output
    return op.output


def _discretise(
    step: Step, node: Node, fields: dict[str, Tensor]
) -> tuple[NeuronModel, dict[str, Tensor]]:
    if node.kind == "Threshold":
        return Lif.of("zero"), {"threshold": fields["threshold"], "decay": np.zeros(())}
    options, exporter, graph = step.options, step.exporter, step.graph
    params = exporter.dynamics(node, fields, graph, step.clock.written)
    if exporter.name == "nir" and any(np.isinf(fields.get(k, 0)).any() for k in ("r", "w_in")):
        step.notes.add(node.name, "inf / inf is snnTorch's decay of 1: no leak, and a gain of 1")
    if metadata.V_INIT in fields:
        params["v_init"] = fields[metadata.V_INIT]
    if "v_threshold" not in fields:
        return Integrator(), params

    reset = _reset(step, node)
    if options.v_floor is not None:
        params["floor"] = np.array(float(options.v_floor))
    elif metadata.V_FLOOR in fields:
        params["floor"] = fields[metadata.V_FLOOR]
    heard = any(target.kind != "Output" for target in graph.targets(node.name))
    if reset == "none" and node.name in options.voltage and not heard and "floor" not in params:
        return Integrator(), params
    if reset == "zero":
        params["v_reset"] = fields["v_reset"]
    elif fields["v_reset"].any():
        step.notes.add(node.name, f"v_reset is not used by the reset '{reset}'")
    stored = node.integers(metadata.MAX_SPIKES, 1, exporter.default_max_spikes)[0]
    most = int(options.max_spikes or stored)
    params["threshold"] = threshold = node.single("v_threshold", fields["v_threshold"])
    if exporter.fires_at_threshold and most == 1:
        # In float32, reaching a threshold is exceeding the number just below it.
        params["threshold"] = np.nextafter(threshold, np.float32(-np.inf))
    return Lif.of(reset, most), params


def _reset(step: Step, node: Node) -> str:
    options, exporter = step.options, step.exporter
    if not (word := options.reset_of(node.name)):
        if metadata.RESET in node.fields:
            return str(node.fields[metadata.RESET])
        if exporter.name == "nir":
            step.notes.add(
                "reset", "zero (to v_reset); if it was trained so, pass --reset subtract"
            )
    word = word or exporter.default_reset
    return exporter.reset(word, node, step.graph, node.name in options.voltage)
