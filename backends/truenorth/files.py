"""Writing and reading RANC's JSON, the program, and truenorth.json, which has the model's names."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...artifact.networks import (
    Document,
    StoredPopulation,
    read_network,
    read_population,
    require_converted,
    save_chip,
)
from ...artifact.store import ArrayStore, load_document, read_json
from ...dialects.arrays import Tensor
from ...dialects.models import networks_in
from ...dialects.neuron import InputOp, NetworkOp, OutputOp, Population
from ...dialects.neuron.models import require_within
from ...dialects.numbering import first_indices, ranks
from ...dialects.truenorth import (
    AXON_TYPES,
    CORE_SIZE,
    LONGEST_DELAY,
    REACH,
    WEIGHTS,
    Neuron,
    NeuronsOp,
    Synapses,
    coordinates,
)
from ...support.diagnostics import NmcError
from . import sanafe_yaml
from .conversion import crossbars, parameters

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


def write(module: ModuleOp, folder: Path) -> Document:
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


def read(folder: Path) -> ModuleOp:
    names, path = load_document(folder / NAMES, 1), folder / RANC
    ranc = read_json(path)

    def build(document: Document, store: ArrayStore) -> Iterator[Operation]:
        return _Reader(ranc, names, [read_population(e, store) for e in document["neurons"]]).ops()

    return read_network(folder, build, blame=path)


def _table(what: str, rows: Any, shape: tuple[int, ...], legal: tuple[int, int]) -> Tensor:
    values = np.array(rows)
    if values.shape != shape or (values.size and values.dtype.kind != "i"):
        raise ValueError(f"expected {what} as whole numbers of shape {list(shape)}")
    require_within(what, values, legal)
    return values.astype(np.int64)


class _Reader:
    def __init__(self, ranc: Any, names: Any, stored: Sequence[StoredPopulation]) -> None:
        self.stored, self.names, self.bus = stored, names, ranc["output_bus"]["coordinates"]
        self.sizes = {name: int(port["wires"]) for name, port in names["inputs"].items()}
        self.sizes |= {op.name: math.prod(op.shape) for op in stored}
        self.starts = first_indices(self.sizes)
        size = sum(self.sizes.values())
        self.fields = {key: np.zeros(size, np.int64) for key in (*FIELDS, *WEIGHTS, "axon_type")}
        self.routes = np.zeros((size, 4), np.int64)
        """The x, y, axon and tick that each neuron sends to."""
        self.cores = {tuple(core["coordinates"]): core for core in ranc["cores"]}
        self.members: dict[tuple[int, ...], Tensor] = {
            tuple(core["coordinates"]): np.concatenate(
                [
                    self.starts[name] + np.arange(int(start), int(stop))
                    for name, start, stop in core["neurons"]
                ]
            )
            for core in names["cores"]
        }
        if self.cores.keys() != self.members.keys() or len(self.cores) != len(ranc["cores"]):
            raise ValueError(f"expected the cores that {NAMES} lists, each once")
        for at, core in self.cores.items():
            self._read_neurons(at, core["neurons"])

    def _read_neurons(self, at: tuple[int, ...], neurons: Any) -> None:
        own = self.members[at]

        def read(key: str, legal: tuple[int, int], *width: int) -> Tensor:
            return _table(f"'{key}'", [n[key] for n in neurons], (own.size, *width), legal)

        for key in FIELDS:
            self.fields[key][own] = read(key, Neuron.RANGES[key])
        four = read("weights", Neuron.RANGES[WEIGHTS[0]], AXON_TYPES)
        for key, values in zip(WEIGHTS, four.T, strict=True):
            self.fields[key][own] = values
        self.routes[own, :2] = read("destination_core_offset", (-REACH, REACH), 2) + at
        self.routes[own, 2] = read("destination_axon", (0, 2**31))
        self.routes[own, 3] = read("destination_tick", (0, LONGEST_DELAY - 1))

    def _senders(self) -> dict[tuple[int, ...], list[tuple[int, int, int]]]:
        """For each core, who sends to which axon, and the delay."""
        neurons = np.concatenate([np.zeros(0, np.int64), *self.members.values()])
        rows = np.column_stack([neurons, self.routes[neurons]]).tolist()
        for name, port in self.names["inputs"].items():
            rows += [[self.starts[name] + wire, *rest] for wire, *rest in port["packets"]]
        found = {at: list[tuple[int, int, int]]() for at in (*self.cores, tuple(self.bus))}
        for sender, x, y, axon, tick in rows:
            if (x, y) not in found:
                raise ValueError(f"a spike is sent to [{x}, {y}], where there is no core")
            found[x, y].append((sender, axon, tick + 1))
        return found

    def _check_bus(self, senders: list[tuple[int, int, int]]) -> None:
        outputs = [(self.starts[name], self.sizes[name]) for name in self.names["outputs"]]
        expected = [index for start, size in outputs for index in range(start, start + size)]
        found = sorted((line, sender) for sender, line, _ in senders if line < len(expected))
        if found != list(enumerate(expected)):
            raise ValueError("expected the output neurons on the output bus, in order")

    def _synapses(self, at: tuple[int, ...], senders: list[tuple[int, int, int]]) -> Tensor:
        core, own = self.cores[at], self.members[at]
        require_within("the number of axons", width := len(core["axons"]), (0, CORE_SIZE))
        types = _table("axon types", core["axons"], (width,), (0, AXON_TYPES - 1))
        crossbar = _table("'connections'", core["connections"], (own.size, width), (0, 1))
        sender, axon, delay = np.array(senders, np.int64).reshape(-1, 3).T
        require_within(f"the axons of the core at {list(at)}", axon, (0, width - 1))
        if np.unique(axon).size < axon.size:
            raise ValueError(
                f"two senders share an axon at {list(at)}, so their spikes would merge"
            )
        self.fields["axon_type"][sender] = types[axon]
        row, column = np.nonzero(crossbar[:, axon])
        four = np.stack([self.fields[key][own] for key in WEIGHTS])
        return np.stack([sender[column], own[row], delay[column], four[types[axon[column]], row]])

    def ops(self) -> Iterator[Operation]:
        senders = self._senders()
        self._check_bus(senders[tuple(self.bus)])
        synapses = [
            np.zeros((4, 0), np.int64),
            *(self._synapses(at, senders[at]) for at in self.cores),
        ]
        for op in self.stored:
            span = slice(self.starts[op.name], self.starts[op.name] + self.sizes[op.name])
            fields = parameters({key: values[span] for key, values in self.fields.items()})
            yield op.build(NeuronsOp, Neuron(), fields)
        yield from crossbars(self.sizes, *np.concatenate(synapses, axis=1))
