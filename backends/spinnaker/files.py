"""Writing an artifact: spinnaker.json with the routing tables, and the cores' memory."""

from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...artifact.networks import Document, require_converted, save_chip
from ...dialects.arrays import Tensor
from ...dialects.core import to_spans
from ...dialects.models import networks_in
from ...dialects.neuron import NetworkOp, Population, Projection
from ...dialects.neuron.network import learners_of
from ...dialects.neuron.rules import Reward
from ...dialects.neuron.weights import Matrix
from ...dialects.spinnaker.models import WEIGHT_BITS, Cell
from ...dialects.spinnaker.routing import INDEX_BITS, RouterOp
from ...lowering.mapping.layout import read_layout
from ...support.diagnostics import NmcError
from .scaling import section_of
from .senders import MONITOR, keys_of, senders_of

MACHINE, MEMORY = "spinnaker.json", "sdram.bin"
RECEPTOR_BIT, DELAY_BIT = INDEX_BITS, INDEX_BITS + 1
_DECAYS = ("decay", "syn_decay")
_DENDRITIC = "PyNN's STDP counts a delay as dendritic, so it pairs spikes two delays further apart"
_SCRIPTS = [
    Path(__file__).parent / "scripts" / name
    for name in ("run.py", "pynn_network.py", "board_cells.py")
]


class _Memory:
    """Words of 32 bits."""

    def __init__(self) -> None:
        self.content = bytearray()

    def add(self, *parts: Tensor) -> int:
        """Gives the address of the first word."""
        address = len(self.content) // 4
        for part in parts:
            self.content += part.astype("<f4" if part.dtype.kind == "f" else "<u4").tobytes()
        return address


def _rows(matrix: Matrix, delay: int, keys: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The key and the length of each row into one core, and the words of all of them."""
    synapses = matrix.tocoo()
    order = np.argsort(keys[synapses.col], kind="stable")
    weights = synapses.data[order].astype(np.int64)
    words = abs(weights) << WEIGHT_BITS | delay - 1 << DELAY_BIT | (weights < 0) << RECEPTOR_BIT
    present, lengths = np.unique(keys[synapses.col], return_counts=True)
    return present, lengths, words | synapses.row[order]


def _learning(op: Projection, name: str | None) -> Document:
    if (rule := op.rule) is None:
        return {"rule": Reward.name}
    return {"rule": rule.name, "weights": name, "settings": rule.settings}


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
            and (rows := _rows(matrix[sender.neurons], edge.delay, keys[edge.pre]))[0].size
        ]
    return {
        "dt": network.dt.value.data,
        "size": layout.board.shape[::-1],
        "router_entries": section_of(network).router_entries,
        "models": {
            op.symbol: {"name": op.model.name, "reset": op.model.reset.data}
            for op in network.all(Population)
            if isinstance(op.model, Cell)
        },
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
        if "floor" in op.params:
            return f"'{op.symbol}' has a voltage floor, which PyNN's standard cells lack"
        if (
            isinstance(op.model, Cell)
            and op.model.reset.data == "subtract"
            and op.param("decay").any()
        ):
            return f"'{op.symbol}' resets by subtraction, which PyNN's standard cells cannot"
    for learner in learners_of(network):
        target = network.sources[learner.op.post]
        assert isinstance(target, Population)
        if learner.rule.REWARDED:
            return f"'{learner.name}' learns by reward, which PyNN's standard synapses cannot"
        if learner.rule.bounds[0]:
            return f"'{learner.name}' has a w_min other than 0, which PyNN's STDP lacks in NEST"
        if target.param("syn_decay").any() and any(np.ptp(target.param(k)) for k in _DECAYS):
            return f"'{learner.name}' would need bounds for each neuron, which PyNN's STDP lacks"
    return None


def write(module: ModuleOp, folder: Path) -> dict[str, Any]:
    (network,) = networks_in(module)
    require_converted(network)
    memory, reason = _Memory(), _why_no_script(network)
    document = _describe(network, memory)
    (folder / MEMORY).write_bytes(memory.content)
    save_chip(module, folder / MACHINE, lambda _: document, () if reason else _SCRIPTS)
    entries = [len(router["entries"]) for router in document["routers"]]
    script = {"file": "run.py"} | ({"differs": _DENDRITIC} if document["learning"] else {})
    return {
        "routing": {"entries": sum(entries), "largest_table": max(entries, default=0)},
        "pynn": {"reason": reason} if reason else script,
    }
