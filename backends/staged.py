"""The artifact of any backend's program in stages: stages.json, and a folder for each."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ..dialects.meta import TargetOp, module_of
from ..dialects.models import networks_in
from ..dialects.neuron import BufferOp, InputOp, NetworkOp, OutputOp, ResultOp, Signal, StagesOp
from ..dialects.neuron.stages import give_reason, reason_of, runs_on_host
from ..dialects.verifier import verify
from ..support.diagnostics import file_location
from . import host_files
from .host_files import build_signal, describe_signal
from .interface import Backend, Config
from .store import KERNELS, copy_scripts, load_document, reading, save_document, shared_scripts

STAGES = "stages.json"
FORMAT_VERSION = 1
SCRIPTS = ("run.py", "stage_files.py", "host_stage.py")


def module_around(network: NetworkOp) -> ModuleOp:
    """A copy of one stage with its target, which is what a backend's `emit` takes."""
    header = [op for op in module_of(network).ops if isinstance(op, TargetOp)]
    return ModuleOp([op.clone() for op in (*header, network)])


def describe(op: StagesOp) -> list[dict[str, Any]]:
    """The manifest's `stages`."""
    return [
        {
            "place": "host" if runs_on_host(network) else "chip",
            "folder": _folder(index),
            "populations": [
                n for n, source in network.sources.items() if not isinstance(source, InputOp)
            ],
            "reason": reason_of(network),
            "latency_steps": network.latency,
        }
        for index, network in enumerate(op.networks)
    ]


def transfers(networks: Sequence[NetworkOp]) -> dict[str, int]:
    """What enters and leaves the chip stages in a step, the model's own ports included."""
    sent: list[Signal] = []
    received: list[Signal] = []
    for network in networks:
        if not runs_on_host(network):
            sources = network.sources
            sent += [port.signal for port in network.all(InputOp)]
            watched = dict.fromkeys(port.watched for port in network.all(OutputOp))
            received += [sources[name].signal for name in watched]
    totals: dict[str, int] = {}
    for way, signals in (("to_chip", sent), ("from_chip", received)):
        totals[f"values_{way}_per_step"] = sum(signal.size for signal in signals)
        totals[f"bytes_{way}_per_step"] = sum(map(_packed_bytes, signals))
    return totals


def write(op: StagesOp, folder: Path, backend: Backend, config: Config) -> list[dict[str, Any]]:
    """Gives the manifest's `stages`, each with its backend's own entries."""
    entries, ranges = describe(op), op.input_ranges()
    stages: list[dict[str, Any]] = []
    for network, entry in zip(op.networks, entries, strict=True):
        (own := folder / entry["folder"]).mkdir()
        if runs_on_host(network):
            host_files.write(network, own)
        else:
            entry.update(backend.emit(module_around(network), own, config))
        reads = [port.symbol for port in network.all(InputOp)]
        stages.append(
            {key: entry[key] for key in ("place", "folder", "reason")} | {"inputs": reads}
        )
    document = {
        "format_version": FORMAT_VERSION,
        "name": op.sym_name.data,
        "inputs": [describe_signal(x) | {"accepts": ranges[x.symbol]} for x in op.all(InputOp)],
        "buffers": list(map(describe_signal, op.all(BufferOp))),
        "stages": stages,
        "results": op.result_names,
    }
    save_document(folder / STAGES, document)
    if all((folder / e["folder"] / "run.py").exists() for e in entries if e["place"] == "chip"):
        copy_scripts(folder, shared_scripts(*SCRIPTS) | KERNELS)
    return entries


def read(folder: Path, backend: Backend) -> ModuleOp:
    """The program that `write` stored, verified."""
    path = folder / STAGES
    document = load_document(path, FORMAT_VERSION)
    with reading(path, "a valid list of stages"):
        ops: list[Operation] = [
            *(InputOp(entry["name"], build_signal(entry)) for entry in document["inputs"]),
            *(BufferOp(entry["name"], build_signal(entry)) for entry in document["buffers"]),
            *(
                _read_stage(folder / _folder(k), e, backend)
                for k, e in enumerate(document["stages"])
            ),
            *map(ResultOp.of, document["results"]),
        ]
        module = ModuleOp([StagesOp(document["name"], ops)])
        module.location = file_location(str(path))
        verify(module)
    return module


def _read_stage(folder: Path, entry: Any, backend: Backend) -> NetworkOp:
    if entry["place"] == "host":
        network = host_files.read(folder)
    else:
        (network,) = networks_in(backend.load(folder))
        network.detach()
    if entry["reason"]:
        give_reason(network, entry["reason"])
    return network


def _folder(index: int) -> str:
    return f"stage{index}"


def _packed_bytes(signal: Signal) -> int:
    bits = (signal.range[1] - signal.range[0]).bit_length() if signal.range else 32
    return -(-signal.size * bits // 8)
