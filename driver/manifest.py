"""What an artifact's manifest says of the lowered module: resources, latency and notes."""

from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from .. import __version__
from ..artifact import mapping, program
from ..backends.interface import Config
from ..backends.registry import get_backend
from ..dialects import nn
from ..dialects.core import ActivityOp
from ..dialects.device import is_partitioned, is_step, runs_on_host, timing
from ..dialects.meta import from_attribute, notes
from ..dialects.models import networks_in, only_model
from ..dialects.neuron import NetworkOp, Poisson, Population, Projection
from ..dialects.ports.interface import SUMMARY
from ..dialects.ssm import RecurOp
from ..lowering.neuron.networks import ROLE
from ..support.reading import FORMAT_VERSION


def manifest_of(module: ModuleOp, config: Config) -> dict[str, Any]:
    """The manifest of a lowered module, before its backend has added to it."""
    backend, networks = get_backend(config.target.family), networks_in(module)
    name, model = only_model(module)
    on_target = [network for network in networks if not runs_on_host(network)]
    entries = [
        {"kind": op.kind.data, "subject": op.subject.data, "text": op.text.data}
        for op in notes(module)
    ]
    kept: Any = from_attribute(model.attributes[SUMMARY]) if SUMMARY in model.attributes else {}
    return {
        "format_version": FORMAT_VERSION,
        "compiler_version": __version__,
        "target": config.target.name,
        "backend": backend.info.name,
        "backend_version": backend.info.version,
        "graph": name,
        "opt_level": config.opt_level,
        "lowering": {
            "approximate": config.approximate,
            "calibrated": kept["calibrated"]
            if kept
            else any(network.all(ActivityOp) for network in networks)
            or (not networks and any(entry["kind"] == "rounding" for entry in entries)),
            "options": {
                key: value if isinstance(value, int | float | str) else str(value)
                for key, value in config.options.items()
                if key not in backend.info.options or value != backend.info.options[key].default
            },
        },
        "dt": networks[0].dt.value.data if networks else kept.get("dt"),
        "latency_steps": timing(model)[1]
        if is_step(model)
        else sum(net.latency for net in networks),
        "resources": {
            **mapping.totals(networks),
            **_neurons(on_target),
            **_added_neurons(on_target),
            "synapses": sum(op.wired.count for net in on_target for op in net.all(Projection)),
            **(program.transfers(networks) if is_partitioned(model) and networks else {}),
            **({} if networks or is_partitioned(model) else _tensor_counts(model)),
            **kept.get("resources", {}),
            **backend.resources(module, config),
        },
        **({"stages": program.describe(model, backend)} if is_partitioned(model) else {}),
        "assumptions": [entry for entry in entries if entry["kind"] == "assumed"],
        "approximations": [entry for entry in entries if entry["kind"] != "assumed"],
    }


def _neurons(networks: list[NetworkOp]) -> dict[str, int]:
    counts = {"neurons": 0}
    for op in (op for network in networks for op in network.all(Population)):
        key = "poisson_sources" if isinstance(op.model, Poisson) else "neurons"
        counts[key] = counts.get(key, 0) + op.size
    return counts


def _added_neurons(networks: list[NetworkOp]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for op in (op for network in networks for op in network.all(Population)):
        if ROLE in op.attributes:
            key = f"{from_attribute(op.attributes[ROLE])}_neurons"
            counts[key] = counts.get(key, 0) + op.size
    return counts


def _tensor_counts(model: Operation) -> dict[str, int]:
    ops = [op for op in model.walk() if not isinstance(op.parent_op(), nn.FusedOp)]
    arrays = {op.value for op in ops if isinstance(op, nn.ConstantOp)}
    computing = (op for op in ops if op.results and not isinstance(op, nn.ConstantOp | RecurOp))
    return {"ops": len(list(computing)), "constants": sum(array.values.size for array in arrays)}
