"""A mapped Loihi network, and its chip, in the YAML that the SANA-FE simulator reads."""

import itertools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects.arrays import Tensor
from ...dialects.core import CoreOp, to_spans
from ...dialects.loihi.neurons import DECAY_UNIT, STATE_SHIFT, Cuba
from ...dialects.models import networks_in
from ...dialects.neuron import InputOp, Population, Projection
from ...interpreter.execution.signals import Watch, stream_signals
from ...lowering.mapping.layout import Layout, read_layout
from ...lowering.mapping.resources import NEURONS
from ...support.diagnostics import NmcError
from ...support.writing import replacing_all
from ...targets.schema import Cost, Costs
from ..interface import SANAFE_FILES
from .netx import always_fires, bias_of

_LONGEST_DELAY = 6
_INPUTS_PER_CORE = 1024
_PLAIN, _DELAYING = "loihi_dendrites", "loihi_dendrites_delay"


def export(module: ModuleOp, x: Any, folder: Path) -> None:
    """Write network.yaml, with the first sample of `x`, and architecture.yaml."""
    mapped = [pair for pair in enumerate(networks_in(module)) if pair[1].all(CoreOp)]
    if len(mapped) != 1:
        _refuse(f"runs one network, but the model has {len(mapped)} stages on the chip", module)
    stage, network = mapped[0]
    watches = [Watch(stage, op.symbol) for op in network.all(InputOp)]
    signals = next(stream_signals(module, x, watches))
    writer = _Writer(read_layout(network), {w.source: signals[w][0] for w in watches})
    with replacing_all(*(folder / name for name in SANAFE_FILES)) as paths:
        for path, lines in zip(paths, (writer.network(), writer.architecture()), strict=True):
            with path.open("w", encoding="utf-8") as file:
                file.writelines(f"{line}\n" for line in lines)


def _refuse(lacks: str, at: Operation, hint: str | None = None) -> NoReturn:
    raise NmcError(f"SANA-FE {lacks}", at, code="CANNOT_EXPORT", hint=hint)


@dataclass(frozen=True)
class _Train:
    """Spikes that are known beforehand, as [tick, wire]. They need no dendrite to delay them."""

    group: str
    spikes: Tensor


class _Writer:
    def __init__(self, layout: Layout, sample: Mapping[str, Tensor]) -> None:
        self.layout, self.wiring = layout, layout.allocation.wiring
        network, self.mesh = self.wiring.network, self.wiring.target.mesh
        self.ticks = len(next(iter(sample.values()))) + network.latency
        # SANA-FE splits a name at its dots, and would read some as numbers.
        self.groups = {
            name: f"g{index}_{re.sub(r'[^A-Za-z0-9_]', '_', name)}"
            for index, name in enumerate(self.wiring.sources)
        }
        self.edges = [part for op in network.all(Projection) for part in op.by_delay()]
        self._check(sample)
        self.trains = {
            (op.pre, op.delay): train for op in self.edges if (train := self._train(op, sample))
        }
        delayed = [op for op in self.edges if op.delay > 1 and not self._train_of(op)]
        for op in delayed:
            if op.delay > _LONGEST_DELAY:
                found = f"'{op.pre}' takes {op.delay} to reach '{op.post}'"
                _refuse(f"delays a spike by at most {_LONGEST_DELAY} ticks, but {found}", op)
        self.dendrite = _DELAYING if delayed else _PLAIN
        self.spare = np.setdiff1d(np.arange(self.mesh.cores), layout.sites)
        wires = sum(train.spikes.shape[1] for train in self.trains.values())
        if wires > self.spare.size * _INPUTS_PER_CORE:
            found = f"{self.spare.size} spare cores are too few for {wires} inputs"
            _refuse(f"keeps inputs on cores of their own, and {found}", network)

    def _check(self, sample: Mapping[str, Tensor]) -> None:
        if (chips := self.layout.board.chips) > 1:
            _refuse(f"models one chip, but the network takes {chips}", self.wiring.network)
        for name, op in self.wiring.populations.items():
            if not isinstance(op.model, Cuba):
                _refuse(f"has only binary LIF neurons, but '{name}' is {op.model}", op)
        for edge in (edge for edge in self.edges if not edge.delay):
            _refuse(f"cannot write an input straight to '{edge.post}'", edge)
        for name, values in sample.items():
            if (graded := values[(values != 0) & (values != 1)]).size:
                _refuse(
                    f"has no graded spikes, but input '{name}' carries {graded[0]:g}",
                    self.wiring.sources[name],
                    "use a binary sample, or a target without graded spikes",
                )

    def _train(self, op: Projection, sample: Mapping[str, Tensor]) -> _Train | None:
        source, late = self.wiring.sources[op.pre], op.delay - 1
        if not isinstance(source, Population):
            spikes = sample[op.pre] != 0
        elif late and always_fires(source) and not self.wiring.incoming[op.pre]:
            spikes = np.ones((self.ticks, source.size), bool)
        else:
            return None
        name = self.groups[op.pre] + (f"_late{late}" if late else "")
        return _Train(name, np.pad(spikes, ((late, 0), (0, 0)))[: self.ticks])

    def _train_of(self, op: Projection) -> _Train | None:
        return self.trains.get((op.pre, op.delay))

    def network(self) -> Iterator[str]:
        yield f"# Written by nmc. Simulate it for {self.ticks} ticks."
        yield from (f"# {group} is {json.dumps(name)}" for name, group in self.groups.items())
        yield "network:\n  name: nmc\n  groups:"
        head = "    - name: {}\n      attributes: {{log_spikes: true}}\n      neurons:"
        for train in self.trains.values():
            yield head.format(train.group)
            for wire, spikes in enumerate(train.spikes.T.astype(int)):
                yield f"        - {wire}: {{spikes: {spikes.tolist()}}}"
        for name, op in self.wiring.populations.items():
            yield head.format(self.groups[name])
            yield from _neurons(op)
        yield "  edges:"
        for op in self.edges:
            yield from self._synapses(op)
        yield "mappings:"
        yield from self._mappings()

    def _synapses(self, op: Projection) -> Iterator[str]:
        train, post, matrix = self._train_of(op), self.groups[op.post], op.weights.matrix().tocoo()
        pre = train.group if train else self.groups[op.pre]
        delay = f", delay: {0 if train else op.delay - 1}" if self.dendrite == _DELAYING else ""
        for i, j, weight in zip(
            matrix.col, matrix.row, matrix.data * 2.0**op.exponent, strict=True
        ):
            if weight:
                yield f"    - {pre}.{i} -> {post}.{j}: {{weight: {weight}{delay}}}"

    def _cores(self, sites: Tensor) -> list[str]:
        """SANA-FE's name for each site. It numbers its tiles column by column."""
        addresses = self.layout.board.address(sites).tolist()
        return [f"{x * self.mesh.height + y}.{slot}" for _, x, y, slot in addresses]

    def _mappings(self) -> Iterator[str]:
        spare = self._cores(self.spare)
        wires = ((t.group, wire) for t in self.trains.values() for wire in range(t.spikes.shape[1]))
        for index, (group, wire) in enumerate(wires):
            core, unit = divmod(index, _INPUTS_PER_CORE)
            yield f'  - {group}.{wire}: {{core: "{spare[core]}", soma: "loihi_inputs[{unit}]"}}'
        units = f"soma: loihi_lif, synapse: loihi_dense_synapse, dendrite: {self.dendrite}"
        for core, at in zip(
            self.layout.allocation.cores, self._cores(self.layout.sites), strict=True
        ):
            for tile in core.tiles:
                for start, stop in to_spans(tile.neurons).tolist():
                    neurons = f"{self.groups[tile.population]}.{_span(start, stop)}"
                    yield f'  - {neurons}: {{core: "{at}", {units}}}'

    def architecture(self) -> Iterator[str]:
        """The lines of architecture.yaml, whose units are named as in SANA-FE's own Loihi."""
        mesh, costs, free = self.mesh, self.wiring.target.costs or Costs(), Cost()
        delays = self.dendrite == _DELAYING
        soma = {
            "access_neuron": costs.neuron_access,
            "update_neuron": costs.neuron_update,
            "spike_out": costs.spike,
        }
        most = max(_INPUTS_PER_CORE, int(self.layout.allocation.usage[:, NEURONS].max()))
        core = {
            "name": f"core[0..{mesh.cores_per_tile - 1}]",
            "attributes": {
                "buffer_position": "dendrite" if delays else "soma",
                "buffer_inside_unit": delays,
                "max_neurons_supported": most,
            },
            "axon_in": [_unit("loihi_in", None, message_in=costs.packet_in)],
            "synapse": [_unit("loihi_dense_synapse", "current_based", process_spike=costs.synapse)],
            "dendrite": [_unit(self.dendrite, "accumulator" + "_with_delay" * delays, update=free)],
            "soma": [
                _unit("loihi_lif", "leaky_integrate_fire", **soma),
                _unit(
                    f"loihi_inputs[0..{_INPUTS_PER_CORE - 1}]", "input", **dict.fromkeys(soma, free)
                ),
            ],
            "axon_out": [_unit("loihi_out", None, message_out=costs.packet_out)],
        }
        hops = {"east_hop": costs.hop_x, "west_hop": costs.hop_x}
        hops |= {"north_hop": costs.hop_y, "south_hop": costs.hop_y}
        tile = _unit(f"tile[0..{mesh.width * mesh.height - 1}]", None, **hops) | {"core": [core]}
        attributes = {
            "topology": "mesh",
            "width": mesh.width,
            "height": mesh.height,
            "link_buffer_size": 16,
            "sync_model": "fixed",
            "latency_sync": costs.barrier.ns / 1e9,
        }
        chip = {"name": "nmc_chip", "attributes": attributes, "tile": [tile]}
        yield f"# Written by nmc from the manifest of {json.dumps(self.wiring.target.name)}."
        yield f"architecture: {json.dumps(chip, indent=2)}".replace("\n", "\n  ")


def _unit(name: str, model: str | None, **costs: Cost) -> dict[str, Any]:
    attributes: dict[str, Any] = {"model": model} if model else {}
    for event, cost in costs.items():
        attributes |= {f"energy_{event}": cost.pj / 1e12, f"latency_{event}": cost.ns / 1e9}
    return {"name": name, "attributes": attributes}


def _span(start: int, stop: int) -> str:
    return str(start) if stop == start + 1 else f"{start}..{stop - 1}"


def _neurons(op: Population) -> Iterator[str]:
    kept = 1 - op.param("dv") / DECAY_UNIT, 1 - (op.param("du") + 1) / DECAY_UNIT
    rows, start = (
        np.stack([op.param("vth"), *kept, bias_of(op) / 2**STATE_SHIFT], axis=1).tolist(),
        0,
    )
    for (threshold, leak, synaptic, bias), alike in itertools.groupby(rows):
        stop = start + len(list(alike))
        yield (
            f"        - {_span(start, stop)}: {{threshold: {threshold}, leak_decay: {leak}, "
            f"input_decay: {synaptic}, bias: {bias}, reset: 0, reset_mode: hard}}"
        )
        start = stop
