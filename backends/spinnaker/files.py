"""Writing and reading an artifact: spinnaker.json with the routing tables, and the cores' memory.

On reading, each key goes through the routing tables to the synaptic rows where it arrives.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Attribute, Operation

from ...artifact.networks import Document, StoredPopulation, load_chip, require_converted, save_chip
from ...artifact.store import copy_scripts, loading, read_file
from ...dialects.arrays import Array, Tensor
from ...dialects.core import from_spans, to_spans
from ...dialects.loops import dtype_of
from ...dialects.models import networks_in
from ...dialects.neuron import InFixedPoint, NetworkOp, Population, Projection
from ...dialects.neuron.network import learners_of
from ...dialects.neuron.projections import LABEL, PLASTICITY, Synapses
from ...dialects.neuron.rules import FLOAT_RULES, Reward
from ...dialects.neuron.weights import Matrix
from ...dialects.spinnaker import (
    CORE_NEURONS,
    FIXED_RULES,
    INDEX_BITS,
    MOST_WEIGHT,
    WEIGHT_BITS,
    Cell,
    Chip,
    Fixed,
    FixedCurrents,
    Float,
    NeuronsOp,
    RouterOp,
    Row,
    RowsOp,
    Saturating,
)
from ...lowering.mapping.layout import read_layout
from ...support.diagnostics import NmcError
from ...targets import target_of
from . import c_source
from .conversion import DECAYS
from .mapping import MONITOR, deliver, keys_of, senders_of
from .scaling import cell_of, plastic_weights, section_of

MACHINE, MEMORY = "spinnaker.json", "sdram.bin"
RECEPTOR_BIT, DELAY_BIT = INDEX_BITS, INDEX_BITS + 1
_DENDRITIC = "PyNN's STDP counts a delay as dendritic, so it pairs spikes two delays further apart"
_SCRIPTS = Path(__file__).parent / "scripts"
_PYNN = [_SCRIPTS / f"{name}.py" for name in ("run", "pynn_network", "board_cells", "memory_image")]
_SPINNAKER2 = [_SCRIPTS / f"{name}.py" for name in ("run_spinnaker2", "memory_image")]
_STOCK_DELAY = 8
_UNTRIED = "no board has run it, and it holds the neurons' update alone"

_CELLS = {cell.name: cell for cell in (Fixed, FixedCurrents, Saturating, Float)}
_RULES = {rule.name: rule for rule in (*FIXED_RULES.values(), *FLOAT_RULES.values())}


class _Memory:
    """The image of the cores' memory as it is being written, in words of 32 bits."""

    def __init__(self) -> None:
        self.content = bytearray()

    def add(self, *parts: Tensor) -> int:
        """Append arrays, and give the address of their first word."""
        address = len(self.content) // 4
        for part in parts:
            self.content += part.astype("<f4" if part.dtype.kind == "f" else "<u4").tobytes()
        return address


def _rows(
    op: Projection, matrix: Matrix, neurons: Tensor, keys: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The key and the length of each row into one core, and the words of all of them."""
    synapses = matrix[neurons].tocoo()
    order = np.argsort(keys[synapses.col], kind="stable")
    delay = np.full(order.size, op.delay)
    delay += op.delays.at(neurons[synapses.row], synapses.col)[order] if op.delays else 0
    weights = synapses.data[order].astype(np.int64)
    words = abs(weights) << WEIGHT_BITS | delay - 1 << DELAY_BIT | (weights < 0) << RECEPTOR_BIT
    present, lengths = np.unique(keys[synapses.col], return_counts=True)
    return present, lengths, words | synapses.row[order]


def _learning(op: Projection, name: str | None) -> Document:
    if (rule := op.rule) is None:
        return {"rule": Reward.name}
    return {"rule": rule.name, "weights": name, "settings": rule.settings}


def _functions(network: NetworkOp) -> dict[str, Population]:
    return {f"update{index}": op for index, op in enumerate(network.all(Population))}


def _model(op: Population, function: str) -> Document:
    model = op.model
    assert isinstance(model, Cell | InFixedPoint)
    own = {"reset": model.reset.data} if isinstance(model, Cell) else {"text": model.text.data}
    arrays = {"inputs": model.inputs, "states": model.states(op.params)}
    return {"name": model.name, **own, "function": function, **arrays}


def _describe(network: NetworkOp, memory: _Memory) -> Document:
    layout, routers, sources = read_layout(network), network.all(RouterOp), network.sources
    if layout.allocation.cores and not routers:
        hint = "run --spinnaker-build-trees --spinnaker-compress-tables first"
        raise NmcError("the chips have no routing tables", network, hint=hint)
    senders = senders_of(layout)
    first_keys = keys_of(network, senders)
    keys = {name: np.zeros(op.size, np.int64) for name, op in sources.items()}
    for sender in senders:
        keys[sender.source][sender.neurons] = first_keys[sender] + np.arange(sender.neurons.size)
    projections = [(op, op.weights.matrix()) for op in network.all(Projection)]
    names = {learner.op: learner.name for learner in learners_of(network)}
    cores: list[Document] = []
    for sender in senders:
        core: Document = {
            "chip": sender.chip,
            "core": sender.core,
            "key": first_keys[sender],
            "source": sender.source,
            "neurons": to_spans(sender.neurons).tolist(),
        }
        cores.append(core)
        if not isinstance(op := sources[sender.source], Population):
            continue
        core["parameters"] = {
            name: memory.add(np.broadcast_to(array.values, op.size)[sender.neurons])
            for name, array in op.params.items()
        }
        core["blocks"] = [
            {"projection": index, "rows": rows[0].size, "address": memory.add(*rows)}
            for index, (edge, matrix) in enumerate(projections)
            if edge.post == sender.source
            and (rows := _rows(edge, matrix, sender.neurons, keys[edge.pre]))[0].size
        ]
    return {
        "dt": network.dt.value.data,
        "size": layout.board.shape[::-1],
        "router_entries": section_of(network).router_entries,
        "models": {op.symbol: _model(op, name) for name, op in _functions(network).items()},
        "receptors": {str(k): op.receptor for k, (op, _) in enumerate(projections) if op.receptor},
        "learning": {
            str(index): _learning(op, names.get(op))
            for index, (op, _) in enumerate(projections)
            if op.is_plastic
        },
        "inputs": [core for core in cores if core["core"] == MONITOR],
        "cores": [core for core in cores if core["core"] != MONITOR],
        "routers": [
            {"chip": op.chip, "entries": ["{:08x} {:08x} {:06x}".format(*row) for row in op.rows]}
            for op in routers
        ],
    }


def _why_no_script(network: NetworkOp) -> str | None:
    for op in network.all(Population):
        if isinstance(op.model, InFixedPoint):
            return f"'{op.symbol}' has a model of its own, which PyNN's standard cells lack"
        if "floor" in op.params:
            return f"'{op.symbol}' has a voltage floor, which PyNN's standard cells lack"
        if (
            isinstance(op.model, Cell)
            and op.model.reset.data == "subtract"
            and op.param("decay").any()
        ):
            return f"'{op.symbol}' resets by subtraction, which PyNN's standard cells cannot"
    for learner in learners_of(network):
        target = network.source(learner.op.post)
        assert isinstance(target, Population)
        if learner.rule.REWARDED:
            return f"'{learner.name}' learns by reward, which PyNN's standard synapses cannot"
        if learner.rule.bounds[0]:
            return f"'{learner.name}' has a w_min other than 0, which PyNN's STDP lacks in NEST"
        if target.param("syn_decay").any() and any(np.ptp(target.param(k)) for k in DECAYS):
            return f"'{learner.name}' would need bounds for each neuron, which PyNN's STDP lacks"
    return None


def _why_not_stock(network: NetworkOp) -> str | None:
    """What py-spinnaker2's LIF models lack. Their widest weights hold the 16 bits of a row."""
    if (dram := section_of(network).dram_kib) and (
        dram == target_of(network).capabilities.core_memory_kib
    ):
        return "a neuron's rows exceed a core's SRAM, and the stock neurons read none from DRAM"
    for op in network.all(Population):
        if isinstance(op.model, InFixedPoint):
            return f"'{op.symbol}' is no LIF; --option keep_on_host=true leaves it to the host"
        if "floor" in op.params:
            return f"'{op.symbol}' has a voltage floor, which the stock neurons lack"
    for op in network.all(Projection):
        if op.is_plastic:
            return f"the synapses into '{op.post}' learn, which the stock ones cannot"
        if op.longest_delay > _STOCK_DELAY:
            return f"a delay into '{op.post}' exceeds the {_STOCK_DELAY} ticks of a stock synapse"
    return None


def write(module: ModuleOp, folder: Path) -> dict[str, Any]:
    (network,) = networks_in(module)
    require_converted(network)
    memory, reason = _Memory(), _why_no_script(network)
    document = _describe(network, memory)
    (folder / MEMORY).write_bytes(memory.content)
    populations, scripts = network.all(Population), [] if reason else _PYNN
    program = {"file": c_source.FILE, "untried": _UNTRIED}
    if programmed := any(isinstance(op.model, InFixedPoint) for op in populations):
        (folder / c_source.FILE).write_bytes(c_source.source_of(_functions(network)).encode())
        if not document["learning"] and not any(op.model.ACCUMULATOR for op in populations):
            copy_scripts(folder, run=_SCRIPTS / "run_c.py")
            scripts, program["script"] = [_SCRIPTS / "memory_image.py"], "run.py"
    stock: dict[str, Any] = {}
    if cell_of(network) is Float:
        if lack := _why_not_stock(network):
            stock["py_spinnaker2"] = {"reason": lack}
        else:
            scripts = [*scripts, *_SPINNAKER2]
            stock["py_spinnaker2"] = {"file": _SPINNAKER2[0].name, "untried": "no board has run it"}
    save_chip(module, folder / MACHINE, lambda _: document, scripts)
    entries = [len(router["entries"]) for router in document["routers"]]
    script = {"file": "run.py"} | ({"differs": _DENDRITIC} if document["learning"] else {})
    return {
        "routing": {"entries": sum(entries), "largest_table": max(entries, default=0)},
        "pynn": {"reason": reason} if reason else script,
        **stock,
        **({"c": program} if programmed else {}),
    }


def read(folder: Path) -> ModuleOp:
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
    if model["name"] == InFixedPoint.name:
        cell = InFixedPoint(StringAttr(model["text"]))
    else:
        cell = _CELLS[model["name"]].of(model["reset"])
    cores = [core for core in machine["cores"] if core["source"] == stored.name]
    neurons = [_neurons(core) for core in cores]
    order, dtype = np.argsort(np.concatenate(neurons)), dtype_of(cell.NUMBER)
    params: dict[str, Array] = {}
    for name in cores[0]["parameters"]:
        parts = zip((core["parameters"][name] for core in cores), neurons, strict=True)
        words = np.concatenate([memory[address : address + own.size] for address, own in parts])
        params[name] = Array.per_neuron(words.view(dtype)[order], dtype)
    return NeuronsOp(stored.name, stored.shape, cell, params, stored.tier, stored.origin)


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
    found: dict[tuple[int, str, str], list[Synapses]] = defaultdict(list)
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
            delays = ((words & MOST_WEIGHT) >> DELAY_BIT).astype(np.int32) + 1
            synapses = Synapses(targets, keys.neurons[sent], weights, delays)
            for pre in np.unique(keys.sources[sent]).tolist():
                own = synapses.subset(keys.sources[sent] == pre)
                found[block["projection"], keys.names[pre], core["source"]].append(own)
    for chip, number in arrivals:
        raise ValueError(f"packets reach core {number} of the chip {list(chip)}, which is idle")
    for (index, pre, post), parts in sorted(found.items()):
        synapses = Synapses(*map(np.concatenate, zip(*parts, strict=True)))
        own = synapses.stored((keys.sizes[post], keys.sizes[pre]))
        learning = machine["learning"].get(str(index))
        stored = plastic_weights(own["weights"].matrix()) if learning else own["weights"]
        receptor = machine.get("receptors", {}).get(str(index), 0)
        op = RowsOp(pre, post, stored, own["delay"], bits=WEIGHT_BITS, receptor=receptor)
        op.delays = own["delays"]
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
