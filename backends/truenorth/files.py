"""RANC's JSON, which is the program, and truenorth.json, which ties it to the model's names."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...artifact.networks import Document, require_converted, save_chip
from ...dialects.arrays import Tensor
from ...dialects.models import networks_in
from ...dialects.neuron import InputOp, NetworkOp, OutputOp, Population
from ...dialects.truenorth import (
    AXON_TYPES,
    CORE_SIZE,
    LONGEST_DELAY,
    WEIGHTS,
    Synapses,
    coordinates,
)
from ...support.diagnostics import NmcError
from ..indices import ranks
from . import sanafe_yaml

RANC, NAMES = "ranc.json", "truenorth.json"
FIELDS = (
    "leak",
    "positive_threshold",
    "negative_threshold",
    "reset_potential",
    "reset_mode",
    "current_potential",
)
_HERE = Path(__file__).parent


def save(module: ModuleOp, folder: Path) -> Document:
    (network,) = networks_in(module)
    require_converted(network)
    writer = _Writer(network)
    names, ranc = writer.names(), writer.ranc()
    scripts = [_HERE / "scripts" / "run.py", _HERE / "sanafe_yaml.py"]
    save_chip(module, folder / NAMES, lambda _: names, scripts)
    compact = json.dumps(ranc, separators=(",", ":")).replace('{"coord', '\n{"coord')
    texts = {RANC: compact, "ranc_config.json": json.dumps(writer.config(), indent=1)}
    for name, text in (texts | sanafe_yaml.describe(ranc, names, {})).items():
        (folder / name).write_bytes(f"{text}\n".encode())
    return {}


class _Writer:
    def __init__(self, network: NetworkOp) -> None:
        self.network, self.synapses = network, (synapses := Synapses(network))
        self.at = coordinates(network)
        if len(self.at) < len(synapses.cores) or np.any((synapses.core_of < 0) ^ synapses.is_wire):
            raise NmcError("expected every neuron on a placed core", network, hint="run --place")
        self.bus = [int(self.at[:, 0].max(initial=-1)) + 1, 0]
        self.line = ranks(synapses.axons[0])
        """Each axon's number within its core."""
        shown = dict.fromkeys(op.watched for op in network.all(OutputOp))
        self.outputs = [name for name in shown if isinstance(synapses.sources[name], Population)]

    def _indices(self, name: str) -> Tensor:
        return self.synapses.starts[name] + np.arange(self.synapses.sources[name].size)

    def names(self) -> Document:
        synapses, inputs = self.synapses, dict[str, Any]()
        core, source, delay = synapses.axons
        for op in self.network.all(InputOp):
            wire = source - synapses.starts[op.symbol]
            rows = np.column_stack([wire, self.at[core], self.line, delay - 1])
            inputs[op.symbol] = {
                "wires": op.size,
                "packets": rows[(wire >= 0) & (wire < op.size)].tolist(),
            }
        cores: list[Document] = []
        for op, at in zip(synapses.cores, self.at.tolist(), strict=True):
            tiles = sorted(
                (synapses.starts[tile.population], *span, tile.population)
                for tile in op.tiles
                for span in tile.spans.values.tolist()
            )
            cores.append({"coordinates": at, "neurons": [[t[3], t[1], t[2]] for t in tiles]})
        return {"inputs": inputs, "outputs": self.outputs, "cores": cores}

    def ranc(self) -> Document:
        synapses, (core, source, delay) = self.synapses, self.synapses.axons
        shown = np.concatenate([np.zeros(0, int), *map(self._indices, self.outputs)])
        # RANC has no neuron without a target, so those go to one spare line of the bus.
        routes = np.tile([*self.bus, shown.size, 0], (synapses.size, 1))
        routes[shown, 2] = np.arange(shown.size)
        routes[source] = np.column_stack([self.at[core], self.line, delay - 1])
        table = np.column_stack([synapses.column(key) for key in (*FIELDS, *WEIGHTS)])
        count, slot = len(self.at), ranks(synapses.core_of)
        parts = zip(
            self.at,
            _by_core(synapses.core_of, count),
            _by_core(core, count),
            _by_core(synapses.core_of[synapses.post], count),
            strict=True,
        )
        cores: list[Document] = []
        for at, neurons, axons, points in parts:
            crossbar = np.zeros((neurons.size, axons.size), np.int8)
            crossbar[slot[synapses.post[points]], self.line[synapses.axon[points]]] = 1
            rows = zip(
                table[neurons].tolist(), (routes[neurons] - [*at, 0, 0]).tolist(), strict=True
            )
            cores.append(
                {
                    "coordinates": at.tolist(),
                    "axons": synapses.types[source[axons]].tolist(),
                    "connections": crossbar.tolist(),
                    "neurons": [_neuron(*row) for row in rows],
                }
            )
        bus = {"coordinates": self.bus, "num_outputs": shown.size + 1}
        return {"packets": [[]], "output_bus": bus, "cores": cores}

    def config(self) -> Document:
        traces = ("neuron_block", "core_controller", "scheduler")
        return {
            "num_neurons": CORE_SIZE,
            "num_axons": CORE_SIZE,
            "num_cores_x": self.bus[0] + 1,
            "num_cores_y": int(self.at[:, 1].max(initial=0)) + 1,
            "num_weights": AXON_TYPES,
            "max_tick_offset": LONGEST_DELAY + 1,
            "neuron_reset_type": 0,
            **{f"{part}_trace_verbosity": 0 for part in traces},
        }


def _by_core(homes: Tensor, cores: int) -> list[Tensor]:
    order = np.argsort(homes, kind="stable")
    return np.split(order, np.searchsorted(homes[order], np.arange(cores)))[1:]


def _neuron(values: list[int], route: list[int]) -> Document:
    return {
        "weights": values[len(FIELDS) :],
        **dict(zip(FIELDS, values, strict=False)),
        "destination_core_offset": route[:2],
        "destination_axon": route[2],
        "destination_tick": route[3],
    }
