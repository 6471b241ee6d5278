"""Reading an artifact: each key goes through the routing tables, to the rows where it arrives."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Attribute, Operation

from ...artifact.networks import Document, StoredPopulation, load_chip
from ...artifact.store import loading, read_file
from ...dialects.arrays import Array, Tensor
from ...dialects.core import from_spans
from ...dialects.neuron.projections import LABEL, PLASTICITY
from ...dialects.neuron.rules import FLOAT_RULES, Reward
from ...dialects.neuron.weights import sparse_module
from ...dialects.spinnaker import NeuronsOp, RowsOp
from ...dialects.spinnaker.models import MOST_WEIGHT, WEIGHT_BITS, Fixed, Float, Saturating
from ...dialects.spinnaker.routing import CORE_NEURONS, Chip, RouterOp, Row
from ...dialects.spinnaker.rules import FIXED_RULES
from ...lowering.neuron import algebra
from .files import DELAY_BIT, MACHINE, MEMORY, RECEPTOR_BIT
from .learning import plastic_weights
from .mesh import deliver

_CELLS = {cell.name: cell for cell in (Fixed, Saturating, Float)}
_RULES = {rule.name: rule for rule in (*FIXED_RULES.values(), *FLOAT_RULES.values())}


def load(folder: Path) -> ModuleOp:
    return load_chip(folder / MACHINE, partial(_build, folder))


def _build(
    folder: Path, machine: Document, stored: Sequence[StoredPopulation]
) -> Iterator[Operation]:
    memory = _read_memory(folder / MEMORY)
    tables = {_chip(router): list(map(_entry, router["entries"])) for router in machine["routers"]}
    for population in stored:
        yield _population(population, machine, memory)
    yield from _projections(machine, tables, memory)
    for chip, entries in tables.items():
        yield RouterOp.of(chip, machine["router_entries"], entries)


def _read_memory(path: Path) -> Tensor:
    with loading(path, "an image of 32-bit words"):
        return np.frombuffer(read_file(path), "<u4")


def _chip(entry: Document) -> Chip:
    x, y = entry["chip"]
    return x, y


def _entry(text: str) -> Row:
    key, mask, route = (int(word, 16) for word in text.split())
    return key, mask, route


def _neurons(sender: Document) -> Tensor:
    spans: Any = np.array(sender["neurons"])
    return from_spans(spans[:, 0], spans[:, 1])


def _population(stored: StoredPopulation, machine: Document, memory: Tensor) -> NeuronsOp:
    model = machine["models"][stored.name]
    cell = _CELLS[model["name"]]
    cores = [core for core in machine["cores"] if core["source"] == stored.name]
    neurons = [_neurons(core) for core in cores]
    order, dtype = np.argsort(np.concatenate(neurons)), np.float32 if cell is Float else np.int32
    params: dict[str, Array] = {}
    for name in cores[0]["parameters"]:
        parts = zip((core["parameters"][name] for core in cores), neurons, strict=True)
        words = np.concatenate([memory[address : address + own.size] for address, own in parts])
        params[name] = Array.per_neuron(words.view(dtype)[order], dtype)
    return NeuronsOp(
        stored.name, stored.shape, cell.of(model["reset"]), params, stored.tier, stored.origin
    )


class _Keys:
    """Every key that is sent, in rising order, with the source and neuron that sends it."""

    def __init__(self, senders: Sequence[Document]) -> None:
        ordered = sorted(senders, key=lambda sender: sender["key"])
        neurons = [_neurons(sender) for sender in ordered]
        self.senders = [
            (sender, sender["key"] + np.arange(own.size))
            for sender, own in zip(ordered, neurons, strict=True)
        ]
        self.keys = np.concatenate([keys for _, keys in self.senders])
        if np.any(np.diff(self.keys) <= 0):
            raise ValueError("two neurons have the same key")
        self.names: list[str] = list(dict.fromkeys(sender["source"] for sender in ordered))
        sources = [self.names.index(sender["source"]) for sender in ordered]
        self.sources = np.repeat(sources, [own.size for own in neurons])
        self.neurons = np.concatenate(neurons)
        self.sizes = dict(zip(self.names, np.bincount(self.sources).tolist(), strict=True))


def _arrivals(
    keys: _Keys, tables: dict[Chip, list[Row]], size: Chip
) -> dict[tuple[Chip, int], list[Tensor]]:
    """The keys that reach each core. Those that no mask tells apart travel together."""
    seen = int(np.bitwise_or.reduce([0, *(row[1] for table in tables.values() for row in table)]))
    arrivals: dict[tuple[Chip, int], list[Tensor]] = defaultdict(list)
    for sender, own in keys.senders:
        for key in np.unique(own & seen).tolist():
            alike = own[own & seen == key]
            for core in deliver(int(alike[0]), _chip(sender), tables, size):
                arrivals[core].append(alike)
    return arrivals


def _block(block: Document, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The keys and lengths of its rows, and their words."""
    start, count = block["address"], block["rows"]
    keys, lengths = memory[start : start + 2 * count].astype(np.int64).reshape(2, count)
    words = memory[start + 2 * count :][: lengths.sum()]
    if words.size != lengths.sum():
        raise ValueError("a synaptic row ends beyond the memory")
    return keys, lengths, words


def _projections(
    machine: Document, tables: dict[Chip, list[Row]], memory: Tensor
) -> Iterator[RowsOp]:
    keys = _Keys(machine["inputs"] + machine["cores"])
    arrivals = _arrivals(keys, tables, tuple(machine["size"]))
    found: dict[tuple[int, str, str, int], list[tuple[Tensor, Tensor, Tensor]]] = defaultdict(list)
    for core in machine["cores"]:
        arrived = np.concatenate([keys.keys[:0], *arrivals.pop((_chip(core), core["core"]), [])])
        blocks = [_block(block, memory) for block in core["blocks"]]
        _check_arrivals(core, arrived, np.concatenate([arrived[:0], *(b[0] for b in blocks)]))
        for block, (rows, lengths, words) in zip(core["blocks"], blocks, strict=True):
            reached = np.isin(rows, arrived)
            words = words[np.repeat(reached, lengths)]
            sent = np.repeat(np.searchsorted(keys.keys, rows[reached]), lengths[reached])
            signs = np.where(words >> RECEPTOR_BIT & 1, np.int32(-1), np.int32(1))
            weights = (words >> WEIGHT_BITS).astype(np.int32) * signs
            targets = _neurons(core)[words % CORE_NEURONS]
            kinds = keys.sources[sent] << WEIGHT_BITS | (words & MOST_WEIGHT) >> DELAY_BIT
            for kind in np.unique(kinds).tolist():
                pre, delay, own = kind >> WEIGHT_BITS, (kind & MOST_WEIGHT) + 1, kinds == kind
                found[block["projection"], keys.names[pre], core["source"], delay].append(
                    (weights[own], targets[own], keys.neurons[sent[own]])
                )
    for chip, number in arrivals:
        raise ValueError(f"packets reach core {number} of the chip {list(chip)}, which is idle")
    for (index, pre, post, delay), parts in sorted(found.items()):
        weights, targets, sources = map(np.concatenate, zip(*parts, strict=True))
        shape = keys.sizes[post], keys.sizes[pre]
        matrix = sparse_module().csr_array((weights, (targets, sources)), shape=shape)
        learning = machine["learning"].get(str(index))
        stored = plastic_weights(matrix) if learning else algebra.from_matrix(matrix)
        op = RowsOp(pre, post, stored, delay, bits=WEIGHT_BITS)
        op.attributes.update(_plasticity(learning) if learning else {})
        yield op


def _plasticity(entry: Document) -> dict[str, Attribute]:
    if entry["rule"] == Reward.name:
        return {PLASTICITY: Reward()}
    rule = _RULES[entry["rule"]].of(**entry["settings"])
    return {PLASTICITY: rule, LABEL: StringAttr(entry["weights"])}


def _check_arrivals(core: Document, arrived: Tensor, rows: Tensor) -> None:
    place = f"core {core['core']} of the chip {core['chip']}"
    if (stray := arrived[~np.isin(arrived // CORE_NEURONS, rows // CORE_NEURONS)]).size:
        raise ValueError(f"the key {stray[0]:#x} reaches {place}, which has no rows for its sender")
    rising = np.sort(arrived)
    if (twice := rising[1:][np.diff(rising) == 0]).size:
        raise ValueError(f"the key {twice[0]:#x} reaches {place} twice")
