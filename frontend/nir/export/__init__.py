"""Exports a network as NIR. docs/guides/importing.md says what is kept, and how."""

import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ....dialects import nn
from ....dialects.device import LaunchOp, launch_around
from ....dialects.functions import function_from, is_tensor_model, name_ports, port_names, returned
from ....dialects.models import networks_in, only_model
from ....dialects.neuron import InputOp, NetworkOp, Population, Result, Transform
from ....dialects.neuron.models import OUTPUT
from ....dialects.text import to_text
from ....lowering.analysis.rest import is_clock
from ....lowering.neuron.delays import split_delays
from ....lowering.neuron.models import RecogniseNeurons
from ....lowering.neuron.networks import is_balanced
from ....lowering.neuron.plasticity import refuse_learning
from ....lowering.neuron.ssm_to_neuron import ConvertSsmToNeuron
from ....lowering.quantise.calibration import takes_no_input
from ....lowering.tensor.constants import FoldConstants
from ....support.diagnostics import NmcError, log
from .. import metadata
from .graph import GraphBuilder
from .nodes import Fields, beyond_nir

_EARLIER = "export the model as it was before it was lowered for a chip"

_VERSION = "1.0.8"
_COMPRESSED_FROM = 1024


def export_nir(module: ModuleOp) -> bytes:
    """The contents of a `.nir` file. What NIR cannot say is logged. `module` is left as it is."""
    network = _only_network(module.clone())
    _check_expressible(network)
    split_delays(network)
    graph = GraphBuilder(network).build()
    remarks = list(_remarks(network, graph))
    if run := launch_around(network):
        extras, lines = host_work(run)
        graph["metadata"] |= extras
        remarks += lines
    for line in remarks:
        log.warning("exported: %s", line)
    return to_bytes(graph)


def _only_network(module: ModuleOp) -> NetworkOp:
    name, model = only_model(module)
    if isinstance(model, FuncOp) and not is_tensor_model(model):
        for step in (FoldConstants(), ConvertSsmToNeuron()):
            step.apply(Context(), module)
    for network in filter(takes_no_input, networks_in(module)):
        hint = "give it one, or write it as a PyNN script, with -o NAME.py"
        raise NmcError("a NIR graph needs an input, but this network has none", network, hint=hint)
    RecogniseNeurons().apply(Context(), module)
    if not (networks := networks_in(module)):
        raise NmcError(
            f"NIR holds networks of neurons, but @{name} has none at this level",
            model,
            hint="a ReLU network becomes one with: nmc export --calibrate X --approximate"
            if is_tensor_model(model)
            else _EARLIER,
        )
    if len(networks) > 1:
        names = ", ".join(f"@{network.sym_name.data}" for network in networks)
        raise NmcError(f"a NIR file holds one network, but the host joins several: {names}", model)
    return networks[0]


def _check_expressible(network: NetworkOp) -> None:
    if is_balanced(network) or any(op.dialect_name() != "neuron" for op in network.body.ops):
        raise NmcError("NIR cannot hold a chip's numbers or timing", network, hint=_EARLIER)
    refuse_learning(network, "NIR has no learning rules")
    lacking: dict[str, Operation] = {}
    for op in network.body.ops:
        if isinstance(op, Transform):
            lacking[f"{op.name} '{op.symbol}'"] = op
        elif isinstance(op, Population) and not (op.model.LINEAR or is_clock(op)):
            lacking[f"the {op.model.label.removeprefix('#')} neurons '{op.symbol}'"] = op
        elif isinstance(op, InputOp) and (op.copies or op.clipped or op.unit):
            lacking[f"the copied or clipped input '{op.symbol}'"] = op
    if lacking:
        raise NmcError(f"NIR has no node for {', '.join(lacking)}", next(iter(lacking.values())))
    if not any(op.variable == OUTPUT for op in network.all(Result)):
        raise NmcError("a NIR graph needs an output, but there are only probes of state", network)


def _remarks(network: NetworkOp, graph: Fields) -> Iterable[str]:
    yield f"run it with dt = {network.dt.value.data:g} s, which only its metadata says"
    users: dict[str, list[str]] = {}
    for op in network.all(Population):
        for feature in beyond_nir(op):
            users.setdefault(feature, []).append(op.symbol)
    for feature, names in users.items():
        yield f"{', '.join(names)}: {feature} is only in the metadata, which other tools ignore"
    if edges := graph["metadata"].get(metadata.LATE_EDGES):
        listed = ", ".join(f"{start} -> {end}" for start, end in edges)
        yield f"only the metadata says that these edges take the step that closes a loop: {listed}"
    for result in network.all(Result):
        if result.variable != OUTPUT:
            yield f"the probe '{result.port}' is left out, as NIR has none"


def to_bytes(graph: Fields) -> bytes:
    """The graph as HDF5, laid out as the `nir` package writes it."""
    import h5py  # pyright: ignore[reportMissingTypeStubs]

    hdf5: Any = h5py

    def write(group: Any, entries: Mapping[str, Any]) -> None:
        for key, value in entries.items():
            if hasattr(value, "items"):
                write(group.create_group(key), value)
            elif type(value) in (str, list):
                group.create_dataset(key, data=value, dtype=hdf5.string_dtype())
            else:
                large = np.size(value) >= _COMPRESSED_FROM
                group.create_dataset(key, data=value, compression="gzip" if large else None)

    buffer = io.BytesIO()
    with hdf5.File(buffer, "w") as root:
        write(root, {"version": _VERSION, "node": graph})
    return buffer.getvalue()


def host_work(run: LaunchOp) -> tuple[dict[str, str | int], list[str]]:
    """The host's work before and after a converted network, as metadata and as remarks."""
    model = run.parent_op()
    assert isinstance(model, FuncOp)
    inputs, outputs = port_names(model)
    given = dict(zip(model.args, inputs, strict=True))
    feeds = {port.symbol: x for port, x in zip(run.input_ports, run.inputs, strict=True)}
    spikes = {y: port.port for port, y in zip(run.output_ports, run.outputs, strict=True)}
    results = dict(zip(outputs, returned(model), strict=True))
    parts = {
        metadata.BEFORE: _part("before", model, {**given}, feeds),
        metadata.AFTER: _part("after", model, {**spikes, **given}, results),
    }
    remarks = [f"the network runs for {run.leading[-1]} steps from rest, for each sample"]
    for key, part in parts.items():
        names = [op.name.partition(".")[2] for op in part.body.ops if isinstance(op, nn.TensorOp)]
        work = ", ".join(dict.fromkeys(n for n in names if n not in ("constant", "reshape")))
        remarks.append(
            f"{part.sym_name.data} it, the host does {work or 'nothing'}: "
            f"nmc.load(graph.metadata['{key}']) runs that"
        )
    texts = {key: to_text(ModuleOp([part])) for key, part in parts.items()}
    return {metadata.STEPS: run.leading[-1], **texts}, remarks


def _part(
    name: str, model: FuncOp, known: Mapping[SSAValue, str], results: Mapping[str, SSAValue]
) -> FuncOp:
    """The ops that lead from the `known` values to the results."""
    needed, ops = set(results.values()), list[Operation]()
    for op in reversed(list(model.body.ops)):
        if any(value in needed and value not in known for value in op.results):
            ops.insert(0, op)
            needed.update(op.operands)
    takes: Sequence[SSAValue] = [value for value in known if value in needed]
    block = Block(arg_types=[value.type for value in takes])
    copies: dict[SSAValue, SSAValue] = dict(zip(takes, block.args, strict=True))
    block.add_ops([op.clone(copies) for op in ops])
    part = function_from(name, block, [copies[value] for value in results.values()])
    name_ports(part, [known[value] for value in takes], list(results))
    return part
