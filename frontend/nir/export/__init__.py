"""Exports a network as NIR. docs/importing.md says what is kept, and how."""

from collections.abc import Iterable

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ....dialects.device import launch_around
from ....dialects.functions import is_tensor_model
from ....dialects.models import networks_in, only_model
from ....dialects.neuron import InputOp, NetworkOp, Population, Result, Transform
from ....dialects.neuron.models import OUTPUT
from ....lowering.analysis.rest import is_clock
from ....lowering.neuron.models import RecogniseNeurons
from ....lowering.neuron.networks import is_balanced
from ....lowering.neuron.plasticity import refuse_learning
from ....lowering.neuron.ssm_to_neuron import ConvertSsmToNeuron
from ....lowering.tensor.constants import FoldConstants
from ....support.diagnostics import NmcError, log
from .. import metadata
from .graph import GraphBuilder
from .host import host_work
from .nodes import beyond_nir
from .writing import Fields, to_bytes

_EARLIER = "export the model as it was before it was lowered for a chip"


def export_nir(module: ModuleOp) -> bytes:
    """The contents of a `.nir` file. What NIR cannot say is logged. `module` is left as it is."""
    network = _only_network(module.clone())
    _check_expressible(network)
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
        elif isinstance(op, InputOp) and (op.copies or op.clipped):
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
