"""Energy and latency on a mesh of cores: from a simulation of every spike, or from mean rates."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects.arrays import Tensor
from ..dialects.core import CoreOp
from ..dialects.models import networks_in
from ..dialects.neuron import InFixedPoint, NetworkOp
from ..dialects.neuron.models import OUTPUT
from ..interpreter.execution.runner import TensorRunner, runnable, takes_tensors
from ..interpreter.execution.signals import Watch, stream_signals
from ..lowering.mapping.costs import CORE_EVENTS, CostModel
from ..lowering.mapping.layout import Layout, read_layout
from ..support.diagnostics import NmcError
from ..targets import target_of

_VOLTAGE = "voltage"
DIRECTIONS = "+x", "-x", "+y", "-y"


@dataclass(frozen=True)
class InferenceCost:
    """The energy, time and events of one inference on the chips, as means over the samples."""

    samples: int
    ticks: int
    energy_j: float
    latency_s: float
    events: dict[str, float]
    energy_by_event_j: dict[str, float]
    activity: list[dict[str, Any]]
    cores: list[dict[str, Any]]
    links: list[dict[str, Any]]


@dataclass(frozen=True)
class StepCost:
    """One step of all stages at the rates that the mapper expected."""

    events: dict[str, float]
    energy_by_event_j: dict[str, float]
    seconds: float
    link_packets: list[Tensor]
    """For each stage, as [direction, y, x]."""


def step_cost(layouts: Iterable[Layout]) -> StepCost:
    events, energy, seconds, loads = dict[str, float](), dict[str, float](), 0.0, list[Tensor]()
    for layout in layouts:
        work = (model := CostModel(layout)).work(layout.allocation.wiring.rates[None])
        seconds, loads = seconds + float(work.tick_ns[0]) * 1e-9, [*loads, work.link_packets]
        for event, count in work.events.items():
            events[event] = events.get(event, 0) + count
            energy[event] = events[event] * model.cost(event).pj * 1e-12
    return StepCost(events, energy, seconds, loads)


class _Stage:
    """Running totals for one mapped network."""

    def __init__(self, index: int, network: NetworkOp) -> None:
        self.index, self.latency = index, network.latency
        self.model = CostModel(layout := read_layout(network))
        self.wiring = wiring = layout.allocation.wiring
        self.watches = [Watch(index, name) for name in wiring.sources] + [
            Watch(index, name, key)
            for name, op in wiring.populations.items()
            for key in op.model.states(op.params)
            if key == _VOLTAGE or (isinstance(op.model, InFixedPoint) and key[0] != "_")
        ]
        self.events: dict[str, float] = {}
        self.nanoseconds = 0.0
        self.steps = self.runs = 0
        self.spikes = np.zeros(wiring.size, np.int64)
        self.core_events = np.zeros((len(CORE_EVENTS), len(layout.sites)))
        self.link_packets = np.zeros((len(DIRECTIONS), *layout.board.shape))

    def add(self, signals: Mapping[Watch, Tensor], sample: int) -> None:
        ticks, self.runs = self.steps + self.latency, self.runs + 1
        spikes, charged = np.zeros((2, ticks, self.wiring.size), bool)
        for watch in self.watches:
            lag = min(ticks, self.wiring.sources[watch.source].lag)
            marks = spikes if watch.variable == OUTPUT else charged
            marks[lag:, self.wiring.spans[watch.source]] |= (
                signals[watch][sample, : ticks - lag] != 0
            )
        # A neuron is updated in a tick if it fires, or holds a voltage before or after. In a
        # model of its own, any state counts.
        awake = spikes | charged
        awake[1:] |= charged[:-1]
        work = self.model.work(spikes, awake)
        self.events = {key: self.events.get(key, 0) + n for key, n in work.events.items()}
        self.nanoseconds += float(work.tick_ns.sum())
        self.spikes += np.count_nonzero(spikes, axis=0)
        self.core_events += work.core_events
        self.link_packets += work.link_packets

    def activity_rows(self, samples: int) -> list[dict[str, Any]]:
        return [
            {
                "stage": self.index,
                "name": name,
                "neurons": counts.size,
                "spikes": float(counts.sum()) / samples,
                "rate": float(counts.mean()) / self.runs / (self.steps + self.latency),
                "silent": int(np.count_nonzero(counts == 0)),
            }
            for name, counts in ((k, self.spikes[span]) for k, span in self.wiring.spans.items())
        ]

    def core_rows(self, samples: int) -> list[dict[str, Any]]:
        layout, counts = self.model.layout, self.core_events.T / samples
        prices = np.array([self.model.cost(event).pj for event in CORE_EVENTS]) * 1e-12
        return [
            {
                "stage": self.index,
                "chip": chip,
                "router": [x, y],
                "slot": slot,
                "energy_j": float(count @ prices),
                "events": dict(zip(CORE_EVENTS, count.tolist(), strict=True)),
            }
            for (chip, x, y, slot), count in zip(
                layout.board.address(layout.sites).tolist(), counts, strict=True
            )
        ]

    def link_rows(self, samples: int) -> list[dict[str, Any]]:
        """`router` is on the grid of the whole board."""
        return [
            {
                "stage": self.index,
                "router": [x, y],
                "direction": DIRECTIONS[direction],
                "packets": float(self.link_packets[direction, y, x]) / samples,
            }
            for direction, y, x in np.argwhere(self.link_packets).tolist()
        ]


def _inferences(module: ModuleOp, x: Any) -> int | None:
    """The number of inferences in `x` for a tensor model, or None for a model over time."""
    if not takes_tensors(model := runnable(module)):
        return None
    runner = TensorRunner(model, "reference")
    return len(runner.samples(x)[0]) * (runner.inputs[0].shape[0] if runner.batched else 1)


def inference_cost(module: ModuleOp, x: Any) -> InferenceCost:
    """Simulate `x` and price each spike. Stages run in sequence, each with its own latency."""
    if (target := target_of(module)).costs is None:
        raise NmcError(
            f"{target.name} has no [costs], so energy and latency are unknown",
            hint="add them to a copy of its manifest, or leave out --input",
        )
    stages = [_Stage(*pair) for pair in enumerate(networks_in(module)) if pair[1].all(CoreOp)]
    if not stages:
        raise NmcError("no part of the model runs on the chip, so it has no cost there", module)
    watches = [watch for stage in stages for watch in stage.watches]
    extra = max(stage.latency for stage in stages)
    for signals in stream_signals(module, x, watches, extra_steps=extra):
        for stage in (stage for stage in stages if stage.watches[0] in signals):
            batch, padded = signals[stage.watches[0]].shape[:2]
            stage.steps = padded - extra
            for sample in range(batch):
                stage.add(signals, sample)
    samples = _inferences(module, x) or stages[0].runs
    events = {key: sum(stage.events[key] for stage in stages) / samples for key in stages[0].events}
    energy = {key: count * stages[0].model.cost(key).pj * 1e-12 for key, count in events.items()}
    return InferenceCost(
        samples,
        sum((stage.steps + stage.latency) * stage.runs for stage in stages) // samples,
        sum(energy.values()),
        sum(stage.nanoseconds for stage in stages) * 1e-9 / samples,
        events,
        energy,
        [row for stage in stages for row in stage.activity_rows(samples)],
        [row for stage in stages for row in stage.core_rows(samples)],
        [row for stage in stages for row in stage.link_rows(samples)],
    )
