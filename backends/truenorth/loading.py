"""Reading RANC's JSON back. Routes and crossbars become projections again."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...artifact.networks import Document, StoredPopulation, read_network, read_population
from ...artifact.store import ArrayStore, load_document, read_json
from ...dialects.arrays import Tensor
from ...dialects.neuron.models import require_within
from ...dialects.truenorth import (
    AXON_TYPES,
    CORE_SIZE,
    LONGEST_DELAY,
    REACH,
    WEIGHTS,
    Neuron,
    NeuronsOp,
)
from ..indices import first_indices
from .circuit import crossbars, parameters
from .files import FIELDS, NAMES, RANC


def load(folder: Path) -> ModuleOp:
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
