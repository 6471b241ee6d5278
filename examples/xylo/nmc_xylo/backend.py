"""The pipeline, and xylo.json, which holds the arguments of xylosim's XyloLayer."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from nmc import plugin

from .conversion import ConvertNeuronToXylo
from .dialect import MATRICES, Hidden, NeuronsOp, Readout, SynapsesOp, kind_of
from .fitting import FitXyloNeurons

_MODELS = {"hidden": Hidden(), "readout": Readout()}
_SHIFT = plugin.Option(plugin.integer_in(0, 7), 4, "weights are shifted left by this much")
_OPTIONS = {"weight_shift": _SHIFT, "input_max": plugin.CHIP_OPTIONS["input_max"]}


class XyloBackend(plugin.ChipBackend):
    info: ClassVar = plugin.BackendInfo("xylo", "1", default_target="xylo", options=_OPTIONS)
    numbers: ClassVar = plugin.NumberFormat(
        widest_weight=8, full_scale_bits=8, sum_bits=16, state_bits=16, longest_delay=1
    )
    neuron_features: ClassVar = frozenset({"subtract", "several_spikes"})

    def passes(self, config: plugin.Config) -> list[ModulePass]:
        shift = config.options["weight_shift"]
        return [
            *self.model_passes(config),
            FitXyloNeurons(config.approximate),
            plugin.find_pass("quantise", exponent=shift, state_bits=16, strict=config.strict),
            plugin.find_pass("balance-delays", approximate=config.approximate),
            ConvertNeuronToXylo(config.approximate),
            *self.mapping_passes(config),
        ]

    def emit(self, module: ModuleOp, folder: Path, config: plugin.Config) -> dict[str, Any]:
        plugin.save_chip(
            module, folder / "xylo.json", _describe, [Path(__file__).with_name("run.py")]
        )
        return {}

    def load(self, folder: Path) -> ModuleOp:
        return plugin.load_chip(folder / "xylo.json", _build)


def _describe(network: plugin.NetworkOp) -> dict[str, Any]:
    sources, chip = network.sources, dict[str, Any]()
    for kind in ("input", *_MODELS):
        ops = [op for op in sources.values() if kind_of(op) == kind]
        ends = np.cumsum([op.size for op in ops]).tolist()
        spans = {op.symbol: [end - op.size, end] for op, end in zip(ops, ends, strict=True)}
        chip[kind] = {"size": ends[-1], "spans": spans}
        for key in Hidden.REQUIRED if kind in _MODELS else ():
            chip[kind][key] = [int(value) for op in ops for value in op.param(key)]
    for (pre, post), name in MATRICES.items():
        rows, columns, shift = chip[pre]["spans"], chip[post]["spans"], 0
        weights = np.zeros((chip[pre]["size"], chip[post]["size"]), int)
        for op in network.all(SynapsesOp):
            if op.pre in rows and op.post in columns:
                at, shift = (slice(*rows[op.pre]), slice(*columns[op.post])), op.exponent
                weights[at] = op.weights.matrix().toarray().T
        synapses = [[[int(to), int(row[to])] for to in np.flatnonzero(row)] for row in weights]
        chip[name] = {"shift": shift, "synapses": synapses}
    return chip


def _build(chip: dict[str, Any], stored: Sequence[plugin.StoredPopulation]) -> Iterator[Any]:
    for op in stored:
        kind = "hidden" if op.name in chip["hidden"]["spans"] else "readout"
        span = slice(*chip[kind]["spans"][op.name])
        yield op.build(NeuronsOp, _MODELS[kind], {k: chip[kind][k][span] for k in Hidden.REQUIRED})
    for (pre, post), name in MATRICES.items():
        weights = np.zeros((chip[pre]["size"], chip[post]["size"]), np.int8)
        for source, synapses in enumerate(chip[name]["synapses"]):
            for target, weight in synapses:
                weights[source, target] = weight
        for source, rows in sorted(chip[pre]["spans"].items(), key=lambda item: item[1]):
            for target, columns in chip[post]["spans"].items():
                if (block := weights[slice(*rows), slice(*columns)].T).any():
                    yield SynapsesOp(source, target, plugin.dense(block), 1, chip[name]["shift"], 8)
