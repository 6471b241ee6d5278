"""Between a network and the contents of the chip's tables."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ...artifact.networks import StoredPopulation
from ...dialects.arrays import Tensor
from ...dialects.asic import NeuronsOp, SynapsesOp
from ...dialects.asic.chip import Chip
from ...dialects.asic.crossbars import Crossbar
from ...dialects.core import from_spans
from ...dialects.neuron import NetworkOp, Population, Sparse
from ...dialects.neuron.weights import sparse_module
from ..indices import first_indices

Unit: TypeAlias = dict[str, dict[str, Tensor]]
"""The columns of each table."""


def _ends_run(owners: Tensor) -> Tensor:
    return np.diff(owners, append=-1) != 0


def fill_units(network: NetworkOp, chip: Chip, cores: Sequence[Crossbar], wires: int) -> list[Unit]:
    """Each core, and then the input port."""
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
            "neurons": _neuron_table(chip, [(populations[n], at) for n, at in core.tiles]),
            "axons": {"first": np.searchsorted(core.words[:, 0], core.axons)},
            "crossbar": {
                "weights": core.weights,
                "delay": core.words[:, 1],
                "shift": core.words[:, 2],
                "block": core.words[:, 4],
                "last": _ends_run(core.words[:, 0]),
            },
            **_sending_tables(routes, core.neurons),
        }
        for core in cores
    ]
    return [*units, _sending_tables(routes, np.arange(wires))]


def _neuron_table(chip: Chip, tiles: Sequence[tuple[Population, Tensor]]) -> dict[str, Tensor]:
    def column(op: Population, key: str) -> Tensor:
        if key in op.params:
            return op.param(key)
        return np.full(op.size, chip.somas.index(op.model) if key == "kind" else 0)

    return {
        key: np.concatenate([column(op, key)[neurons] for op, neurons in tiles])
        for key in ("kind", *chip.parameters(chip.neuron))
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
    """Follow the routes as packets do. Gives rows of [source, target, delay, shift, weight]."""
    packets: list[Tensor] = []
    for unit, sources in zip(units, members, strict=True):
        if unit["fanout"]["used"].size != sources.size:
            raise ValueError(f"expected {sources.size} entries in a fanout table")
        used, routes = np.flatnonzero(unit["fanout"]["used"]), unit["routes"]
        at, owner = _walk(unit["fanout"]["first"][used], routes["last"])
        packets.append(np.stack([sources[used[owner]], routes["core"][at], routes["axon"][at]]))
    sent = np.concatenate(packets, axis=1)
    source, core, axon = sent[0], sent[1], sent[2]
    found = [np.zeros((0, 5), np.int64)]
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
        found.append(np.stack([*ends, *rest], axis=1))
    return np.concatenate(found)


def _projections(synapses: Tensor, sizes: Mapping[str, int], bits: int) -> Iterator[SynapsesOp]:
    names, starts = list(sizes), np.cumsum([0, *sizes.values()])
    synapses = synapses[np.lexsort(synapses[:, 3::-1].T)]
    # Parallel synapses go to separate projections, since their sum need not fit a weight.
    index, opens = (
        np.arange(len(synapses)),
        np.diff(synapses[:, :4], axis=0, prepend=-1).any(axis=1),
    )
    layer = index - np.maximum.accumulate(index * opens)
    owners = np.searchsorted(starts, synapses[:, :2], "right") - 1
    keys = np.column_stack([owners, synapses[:, 2:4], layer])
    order = np.lexsort(keys[:, ::-1].T)
    cuts = np.flatnonzero(np.diff(keys[order], axis=0, prepend=-1).any(axis=1))
    for group in np.split(order, cuts)[1:]:
        (pre, post, delay, shift, _), own = map(int, keys[group[0]]), synapses[group]
        matrix: Any = sparse_module().csr_array(
            (own[:, 4].astype(np.int16), (own[:, 1] - starts[post], own[:, 0] - starts[pre])),
            shape=(sizes[names[post]], sizes[names[pre]]),
        )
        yield SynapsesOp(names[pre], names[post], Sparse.of(matrix), delay, shift, bits)


def rebuild(
    chip: Chip,
    units: Sequence[Unit],
    inputs: Mapping[str, int],
    spans: Sequence[Sequence[tuple[str, int, int]]],
    stored: Sequence[StoredPopulation],
) -> Iterator[Population | SynapsesOp]:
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
            if np.ptp(kinds := table["kind"][own]) or kinds[0] >= len(chip.somas):
                raise ValueError(f"expected the neurons of '{op.name}' to be of one known kind")
            soma = chip.somas[int(kinds[0])]
            yield op.build(NeuronsOp, soma, {key: table[key][own] for key in chip.parameters(soma)})
    synapses = _synapses(units, [*members, np.arange(wires)], chip.lanes)
    yield from _projections(synapses, sizes, chip.weight_bits)
