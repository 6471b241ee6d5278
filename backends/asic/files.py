"""An artifact's own files: memory images, the register map, the Verilog, and asic.json."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation

from ...artifact.networks import Document, StoredPopulation, load_chip, require_converted, save_chip
from ...artifact.store import read_text
from ...dialects.arrays import Tensor
from ...dialects.asic import (
    MOST_ENTRIES,
    Chip,
    ChipOp,
    Crossbar,
    NeuronsOp,
    SynapsesOp,
    chip_of,
    crossbars,
)
from ...dialects.core import CoreOp, from_spans, to_spans
from ...dialects.models import networks_in
from ...dialects.neuron import InFixedPoint, InputOp, NetworkOp, Population, Projection
from ...dialects.neuron.models import require_within
from ...dialects.numbering import first_indices, group_synapses
from ...lowering.neuron.delays import joined
from ...support.diagnostics import NmcError
from . import verilog
from .verilog import FIRST_PROGRAM, Design, Program, image_name

ASIC = "asic.json"
_HERE = Path(__file__).parent
_FIXED = ("asic_top.v", "asic_router.v", "asic_core.v", "asic_sender.v")

Unit: TypeAlias = dict[str, dict[str, Tensor]]
"""The columns of each table."""


def write(module: ModuleOp, folder: Path) -> dict[str, Any]:
    (network,) = networks_in(module)
    require_converted(network)
    if network.all(Population) and not network.all(CoreOp):
        raise NmcError("the neurons are in no core", network, hint="run --partition --pack first")
    chip, inputs = chip_of(network), {op.symbol: op.size for op in network.all(InputOp)}
    cores, wires = crossbars(network, chip.lanes), sum(inputs.values())
    programs, kinds = list[Program](), dict[str, int]()
    for op in network.all(Population):
        if isinstance(op.model, InFixedPoint):
            kinds[op.symbol] = FIRST_PROGRAM + len(programs)
            limits = {key: array.bounds for key, array in op.params.items()}
            programs.append(
                Program(op.model, {k: (int(a), int(b)) for k, (a, b) in limits.items()})
            )
        else:
            kinds[op.symbol] = chip.somas.index(op.model)
    design = Design(chip, len(cores), wires, 0, programs)
    units = fill_units(network, design, kinds, cores)
    design = replace(design, input_routes=units[-1]["routes"]["last"].size)
    if (need := max(wires, design.input_routes)) > MOST_ENTRIES:
        raise NmcError(f"the input port needs {need} entries, but holds {MOST_ENTRIES}", network)
    memories = {
        image_name(name, key): table.pack(unit[key])
        for (name, tables), unit in zip(design.units.items(), units, strict=True)
        for key, table in tables.items()
    }
    texts = {name: "".join(f"{word}\n" for word in words) for name, words in memories.items()}
    texts["registers.json"] = json.dumps(design.register_map(), indent=1) + "\n"
    if cores:
        texts |= {f"rtl/{name}": (_HERE / "rtl" / name).read_text("utf-8") for name in _FIXED}
        texts |= {
            "rtl/asic_config.vh": verilog.configuration(
                design, [{kinds[name] for name, _ in core.tiles} for core in cores]
            ),
            "rtl/asic_soma.v": verilog.soma(design),
            "testbench.v": (_HERE / "rtl" / "testbench.v").read_text("utf-8"),
            "images.vh": verilog.loading(design, {n: len(w) for n, w in memories.items()}),
        }
    for name, text in texts.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())
    document = {
        "chip": asdict(chip),
        "inputs": list(inputs.items()),
        "input_routes": design.input_routes,
        "cores": [
            [[name, *span] for name, own in core.tiles for span in to_spans(own).tolist()]
            for core in cores
        ],
        "programs": [
            {"model": model.text.data, "parameters": list(limits.items())}
            for model, limits in programs
            if isinstance(model, InFixedPoint)
        ],
        "seen": {name: design.kinds[kind].seen(design.output_bits) for name, kind in kinds.items()},
        "images": list(memories),
    }
    save_chip(module, folder / ASIC, lambda _: document, [_HERE / "scripts" / "run.py"])
    paths = {name: design.kinds[k].datapath for name, k in kinds.items() if k >= FIRST_PROGRAM}
    built = {n: {"stages": x.latency, "multipliers": x.multipliers} for n, x in paths.items()}
    return {"asic": asdict(chip)} | ({"datapaths": built} if built else {})


def read(folder: Path) -> ModuleOp:
    def build(document: Document, stored: Sequence[StoredPopulation]) -> Iterator[Operation]:
        chip, inputs = Chip(**document["chip"]), dict[str, int](document["inputs"])
        chip.check()
        programs = [
            Program(InFixedPoint(StringAttr(entry["model"])), dict(entry["parameters"]))
            for entry in document.get("programs", ())
        ]
        cores, routes = len(document["cores"]), document["input_routes"]
        design = Design(chip, cores, sum(inputs.values()), routes, programs)
        units = [
            {
                key: t.unpack(read_text(folder / image_name(name, key)).split())
                for key, t in tables.items()
            }
            for name, tables in design.units.items()
        ]
        yield ChipOp(chip)
        yield from rebuild(design, units, inputs, document["cores"], stored)

    return load_chip(folder / ASIC, build)


def _ends_run(owners: Tensor) -> Tensor:
    return np.diff(owners, append=-1) != 0


def fill_units(
    network: NetworkOp, design: Design, kinds: Mapping[str, int], cores: Sequence[Crossbar]
) -> list[Unit]:
    """The contents of the tables of each core, and then of the input port."""
    reached = [
        np.stack(np.broadcast_arrays(core.axons, k, np.arange(core.axons.size)), axis=1)
        for k, core in enumerate(cores)
    ]
    routes = np.concatenate([np.zeros((0, 3), np.int64), *reached])
    routes = routes[np.argsort(routes[:, 0], kind="stable")]
    populations = {op.symbol: op for op in network.all(Population)}
    units = [
        {
            "control": {"count": np.array([core.neurons.size])},
            "neurons": _neuron_table(design, kinds, [(populations[n], at) for n, at in core.tiles]),
            "axons": {"first": np.searchsorted(core.words[:, 0], core.axons)},
            "crossbar": {
                "weights": core.weights,
                "delay": core.words[:, 1],
                "shift": core.words[:, 2],
                "block": core.words[:, 4],
                "receptor": core.words[:, 5],
                "last": _ends_run(core.words[:, 0]),
            },
            **_sending_tables(routes, core.neurons),
        }
        for core in cores
    ]
    return [*units, _sending_tables(routes, np.arange(design.wires))]


def _neuron_table(
    design: Design, kinds: Mapping[str, int], tiles: Sequence[tuple[Population, Tensor]]
) -> dict[str, Tensor]:
    def column(op: Population, name: str) -> Tensor:
        keys = {field: key for key, field in design.fields_of(kinds[op.symbol]).items()}
        if name in keys:
            return op.param(keys[name])
        return np.full(op.size, kinds[op.symbol] if name == "kind" else 0)

    return {
        field.name: np.concatenate([column(op, field.name)[neurons] for op, neurons in tiles])
        for field in design.core_tables["neurons"].fields
    }


def _sending_tables(routes: Tensor, sources: Tensor) -> Unit:
    starts, stops = (np.searchsorted(routes[:, 0], sources, side) for side in ("left", "right"))
    own, counts = routes[from_spans(starts, stops)], stops - starts
    return {
        "fanout": {"first": (np.cumsum(counts) - counts) * (counts > 0), "used": counts > 0},
        "routes": {"core": own[:, 1], "axon": own[:, 2], "last": _ends_run(own[:, 0])},
    }


def _walk(firsts: Tensor, last: Tensor) -> tuple[Tensor, Tensor]:
    """The entries from each of `firsts` up to one that is marked last, and whose they are."""
    ends = np.flatnonzero(last)
    if firsts.size and firsts.max() > ends.max(initial=-1):
        raise ValueError("a list runs past the end of its table")
    stops = ends[np.searchsorted(ends, firsts)] + 1
    return from_spans(firsts, stops), np.repeat(np.arange(firsts.size), stops - firsts)


def _synapses(units: Sequence[Unit], members: Sequence[Tensor], lanes: int) -> Tensor:
    """Follow each route as packets do. Gives [source, target, receptor, delay, shift, weight]."""
    packets: list[Tensor] = []
    for unit, sources in zip(units, members, strict=True):
        if unit["fanout"]["used"].size != sources.size:
            raise ValueError(f"expected {sources.size} entries in a fanout table")
        used, routes = np.flatnonzero(unit["fanout"]["used"]), unit["routes"]
        at, owner = _walk(unit["fanout"]["first"][used], routes["last"])
        packets.append(np.stack([sources[used[owner]], routes["core"][at], routes["axon"][at]]))
    sent = np.concatenate(packets, axis=1)
    source, core, axon = sent[0], sent[1], sent[2]
    found = [np.zeros((0, 6), np.int64)]
    for k in sorted(set[int](core.tolist())):
        if k >= len(units) - 1 or axon[core == k].max() >= units[k]["axons"]["first"].size:
            raise ValueError(f"a route leads to an axon that core {k} does not have")
        words = units[k]["crossbar"]
        at, owner = _walk(units[k]["axons"]["first"][axon[core == k]], words["last"])
        row, lane = np.nonzero(words["weights"][at])
        word = at[row]
        if (columns := words["block"][word] * lanes + lane).max(initial=0) >= members[k].size:
            raise ValueError(f"a weight of core {k} feeds no neuron")
        ends = source[core == k][owner[row]], members[k][columns]
        rest = words["delay"][word], words["shift"][word], words["weights"][word, lane]
        receptor = words["receptor"][word] if "receptor" in words else 0 * word
        found.append(np.stack([*ends, receptor, *rest], axis=1))
    return np.concatenate(found)


def _projections(synapses: Tensor, sizes: Mapping[str, int], bits: int) -> Iterator[Projection]:
    synapses = synapses[np.lexsort(synapses[:, 4::-1].T)]
    # Parallel synapses go to separate projections, since their sum need not fit a weight.
    index = np.arange(len(synapses))
    opens = np.diff(synapses[:, :5], axis=0, prepend=-1).any(axis=1)
    copy = index - np.maximum.accumulate(index * opens)
    pre, post, receptor, delay, shift, weight = synapses.T
    groups = group_synapses(sizes, pre, post, weight, delay, shift, copy, receptor)
    parallel: dict[tuple[object, ...], list[Projection]] = {}
    for source, target, weights, (ticks, exponent, layer, into) in groups:
        op = SynapsesOp(source, target, weights, ticks, exponent, bits, into)
        parallel.setdefault((source, target, exponent, layer, into), []).append(op)
    for ops in parallel.values():
        yield from joined(ops)


def rebuild(
    design: Design,
    units: Sequence[Unit],
    inputs: Mapping[str, int],
    spans: Sequence[Sequence[tuple[str, int, int]]],
    stored: Sequence[StoredPopulation],
) -> Iterator[Population | Projection]:
    """The network that the tables hold. `spans` names the neurons of each core."""
    sizes = {**inputs, **{op.name: int(np.prod(op.shape)) for op in stored}}
    starts = first_indices(sizes)
    wires = sum(inputs.values())
    members = [np.concatenate([starts[n] + np.arange(a, b) for n, a, b in core]) for core in spans]
    for k, (unit, own) in enumerate(zip(units, members, strict=False)):
        if (
            unit["control"]["count"].tolist() != [own.size]
            or unit["neurons"]["kind"].size != own.size
        ):
            raise ValueError(f"expected {own.size} neurons in core {k}")
    if stored:
        order = np.argsort(np.concatenate(members))
        table = {
            key: np.concatenate([unit["neurons"][key] for unit in units[:-1]])[order]
            for key in units[0]["neurons"]
        }
        for op in stored:
            own = slice(first := starts[op.name] - wires, first + sizes[op.name])
            if np.ptp(kinds := table["kind"][own]) or int(kinds[0]) not in design.kinds:
                raise ValueError(f"expected the neurons of '{op.name}' to be of one known kind")
            kind, names = design.kinds[int(kinds[0])], design.fields_of(int(kinds[0]))
            fields = {key: table[name][own] for key, name in names.items()}
            for key, values in fields.items():
                require_within(f"'{key}'", values, kind.limits[key])
            yield op.build(NeuronsOp, kind.model, fields)
    synapses = _synapses(units, [*members, np.arange(wires)], design.chip.lanes)
    yield from _projections(synapses, sizes, design.chip.weight_bits)
