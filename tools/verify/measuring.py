"""Running all stages side by side, comparing their traces, and scoring each.

A spike that differs is a tie, and no fault, where float rounding explains it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron.models import BINARY, THRESHOLD
from ...dialects.neuron.sources import PACE
from ...support.diagnostics import NmcError, log
from ...support.memory import require_memory
from .results import Change, Place, StageResult
from .stages import ARTIFACT, Stage
from .watching import Batch, Trace, Traces, Watcher, output_key

REAL_ROUNDING = 1e-4
"""Real numbers agree within this share of their layer's largest value in the sample."""

# Rounding errors add up like a random walk, so the allowance grows with the root of the steps.
_PER_STEP = 16 * float(np.finfo(np.float32).eps)
# Voltages on so coarse a grid are sums that no order of addition rounds.
_EXACT_GRID = 2.0**-10

_BATCH_VALUES, _BYTES_A_VALUE = 3 << 24, 16
_FEW_SPIKES = 10
"""A layer that fired less than this may fall silent by chance."""


@dataclass(frozen=True, eq=False)
class Divergence:
    """The neurons that differ first in one sample: at the earliest step, in the earliest layer."""

    layer: str
    step: int
    neurons: Tensor


@dataclass
class _Tally:
    spiking: bool
    before: float = 0
    after: float = 0
    distance: float = 0
    first: Place | None = None


class Comparison:
    """Accumulates, batch by batch, how each layer differs between two stages."""

    def __init__(self) -> None:
        self._tallies: dict[str, _Tally] = {}
        self.identical = True

    def add(self, before: Traces, after: Traces, offset: int) -> dict[int, Divergence]:
        """Take in a batch. Gives the first divergence of each of its samples that has one."""
        found: dict[int, Divergence] = {}
        for name in (name for name in before if name in after):
            old, new = before[name], after[name]
            if not np.array_equal(old.indices, new.indices):
                shared = np.intersect1d(old.indices, new.indices)
                if not shared.size:
                    continue
                old, new = old.only(shared), new.only(shared)
            tally = self._tallies.setdefault(name, _Tally(old.spiking or new.spiking))
            _measure(tally, old, new)
            for sample, (a, b) in enumerate(zip(old.values, new.values, strict=True)):
                if np.array_equal(a, b):
                    continue
                self.identical = False
                wrong = a != b if _is_strict(old, new) else beyond_rounding(a, b)
                step, column = divmod(int(wrong.argmax()), wrong.shape[1])
                if not wrong[step, column]:
                    continue
                place = Place(step, offset + sample, int(old.indices[column]))
                tally.first = min(place, tally.first or place)
                if sample not in found or step < found[sample].step:
                    found[sample] = Divergence(name, step, old.indices[wrong[step]])
        return found

    def rate_change(self, name: str) -> float:
        tally = self._tallies[name]
        return _share(abs(tally.after - tally.before), max(tally.before, tally.after))

    def changes(self) -> dict[str, Change]:
        return {
            name: Change(
                name,
                round(tally.before) if tally.spiking else None,
                round(tally.after) if tally.spiking else None,
                _share(tally.distance, max(tally.before, tally.after)),
                tally.first,
                tally.before > 0 and tally.after == 0,
            )
            for name, tally in self._tallies.items()
        }


def _measure(tally: _Tally, old: Trace, new: Trace) -> None:
    """Spikes are compared as counts over time, and real numbers step by step."""
    a, b = (old.counts, new.counts) if tally.spiking else (old.values, new.values)
    with np.errstate(invalid="ignore", over="ignore"):
        tally.before += float(np.nansum(np.abs(a), dtype=np.float64))
        tally.after += float(np.nansum(np.abs(b), dtype=np.float64))
        tally.distance += float(np.abs(a - b).sum(dtype=np.float64))


def _share(part: float, whole: float) -> float:
    if not np.isfinite([part, whole]).all():
        return 1.0
    return min(1.0, part / whole) if whole else 0.0


def _is_strict(old: Trace, new: Trace) -> bool:
    return (old.spiking and new.spiking) or (old.whole and new.whole)


@np.errstate(invalid="ignore", over="ignore")
def beyond_rounding(a: Tensor, b: Tensor) -> Tensor:
    """A mask of the values of `b` that differ from `a` by more than float rounding."""
    allowed = REAL_ROUNDING * np.abs(a).max(where=np.isfinite(a), initial=0)
    return ~((np.abs(a - b) <= allowed) | (a == b) | (np.isnan(a) & np.isnan(b)))


class Flip(NamedTuple):
    """A neuron on its threshold, and how far that must `rise` to decide it the other way."""

    distance: float
    layer: str
    neuron: int
    rise: float


def is_tie(before: Watcher, after: Watcher, x: Batch, at: Divergence) -> bool:
    """Whether, in both stages, each neuron that differs stood within rounding of its threshold."""
    if at.layer not in before.layers or all(w.layers[at.layer].whole for w in (before, after)):
        return False
    so_far = {name: array[:, : at.step + 1] for name, array in x.items()}
    levels = [_threshold_met(watcher, so_far, at) for watcher in (before, after)]
    return levels[0] is not None and levels[0] == levels[1]


def near_threshold(watcher: Watcher, name: str, x: Batch) -> Iterator[Flip]:
    """Each step of one sample at which rounding may have decided a spike of the layer."""
    layer = watcher.layers[name]
    if THRESHOLD not in layer.model.step(layer.params).results:
        return
    threshold, counts = watcher.compared(name, x)[1], layer.model.output_range != BINARY
    voltage, multiple, distance = _standing(watcher, name, x)
    rounded = np.logical_or.accumulate(voltage % _EXACT_GRID != 0)
    for step, neuron in np.argwhere((distance <= 1) & rounded).tolist():
        level = np.float32(voltage[step, neuron] / multiple[step, neuron])
        old = float(threshold[step, neuron])
        # A model may fire on reaching its threshold, or only beyond it.
        for fired in [level > old] if level != old else [True] if counts else [False, True]:
            beyond = float(level + (2 if fired else -2) * abs(np.spacing(level)))
            yield Flip(distance[step, neuron], name, neuron, beyond - old)


def _threshold_met(watcher: Watcher, x: Batch, at: Divergence) -> list[float] | None:
    """For each neuron, the multiple of its threshold that it stands on. None if one is off it."""
    layer = watcher.layers[at.layer]
    if THRESHOLD not in layer.model.step(layer.params).results:
        return None
    columns = [int(np.flatnonzero(layer.indices == neuron)[0]) for neuron in at.neurons]
    _, multiple, distance = (array[-1, columns] for array in _standing(watcher, at.layer, x))
    return multiple.tolist() if np.all(distance <= 1) else None


def _standing(watcher: Watcher, name: str, x: Batch) -> tuple[Tensor, Tensor, Tensor]:
    """As [steps, neurons]: the voltage, the nearest multiple of the threshold at which a spike
    is decided, and how far apart they are, as a share of what rounding explains."""
    limits = watcher.layers[name].model.output_range
    voltage, threshold = (array.astype(np.float64) for array in watcher.compared(name, x))
    multiple = np.ones_like(voltage)
    if limits and (most := limits[1]) > 1:
        multiple = np.clip(np.rint(voltage / threshold), 1, most)
    scale = np.maximum(np.abs(threshold), np.maximum.accumulate(np.abs(voltage)))
    allowed = _PER_STEP * np.sqrt(np.arange(1, len(voltage) + 1))[:, None] * scale
    return voltage, multiple, np.abs(voltage - multiple * threshold) / np.maximum(allowed, 1e-300)


@dataclass
class Measurement:
    """What running one stage has shown, against the stage before and the imported model."""

    stage: Stage
    outputs: list[str]
    """The traces that are outputs. The first gives a sample its class."""
    to_previous: Comparison = field(default_factory=Comparison)
    to_float: Comparison = field(default_factory=Comparison)
    classes: list[int] = field(default_factory=list[int])
    class_count: int = 0
    first_fault: tuple[Place, str] | None = None
    output_is_active: bool = False
    by_rate: bool = False
    """With no input there are no classes, and the least change moves every later spike."""

    def add(
        self, traces: Traces, previous: Traces, original: Traces, offset: int = 0
    ) -> dict[int, Divergence]:
        """Take in a batch. Gives where each sample first differs from the stage before."""
        counts = traces[self.outputs[0]].counts
        self.classes += counts.argmax(axis=1).tolist()
        self.class_count = counts.shape[1]
        self.output_is_active |= any(traces[key].values.any() for key in self.outputs)
        self.to_float.add(original, traces, offset)
        changed = self.to_previous.add(previous, traces, offset)
        self.stage.result.samples_changed += len(changed)
        return changed


@dataclass(kw_only=True)
class Run(Measurement):
    """The measurement of a stage of a model over time, whose layers are watched too."""

    watcher: Watcher


def prepare_runs(stages: list[Stage], source: Watcher, threads: int) -> list[Run]:
    """A run for each stage that an engine can execute. Others are judged with the next one."""
    outputs = list(map(output_key, source.outputs))
    unfed = [port.name for port in source.runner.inputs] == [PACE]
    runs, skipped = [Run(stages[0], outputs, by_rate=unfed, watcher=source)], list[StageResult]()
    for stage in stages[1:]:
        result = stage.result
        if stage.module is None:
            continue
        try:
            watcher = Watcher(stage.module, source, threads, faults=result.name != ARTIFACT)
        except NmcError as error:
            result.reason, result.ok = error.message, result.name != ARTIFACT
            skipped.append(result)
            continue
        if (found := _ports(watcher)) != (expected := _ports(source)):
            result.ok, result.reason = False, f"expected the ports {expected}, found {found}"
            skipped.append(result)
            continue
        if skipped:
            result.held_exact &= all(other.held_exact for other in skipped)
            result.reason = f"judged together with {', '.join(other.name for other in skipped)}"
        runs.append(Run(stage, outputs, by_rate=unfed, watcher=watcher))
        skipped = []
    if skipped:
        skipped[-1].ok = False
    return runs


def _ports(watcher: Watcher) -> str:
    sides = watcher.runner.inputs, watcher.outputs.values()
    return " -> ".join(", ".join(sorted(f"{p.name}[{p.size}]" for p in side)) for side in sides)


def measure(runs: list[Run], x: Batch) -> None:
    """Run all stages on `x`, a few samples at a time, and find each one's first fault."""
    source = runs[0].watcher
    samples, steps = next(iter(x.values())).shape[:2]
    width = steps * sum(port.size for port in source.runner.outputs)
    require_memory(_BYTES_A_VALUE * width, f"a record of {steps:,} steps", "verify fewer steps")
    stride = max(1, _BATCH_VALUES // width)
    for offset in range(0, samples, stride):
        log.info("verifying from sample %d of %d", offset, samples)
        batch = {name: array[offset : offset + stride] for name, array in x.items()}
        original: dict[str, Trace] = {}
        previous, before = original, source
        for run in runs:
            try:
                traces = run.watcher.run(batch, offset)
            except NmcError as error:
                error.message += f" (after {run.stage.result.name})"
                raise
            original, result = original or traces, run.stage.result
            result.faults = run.watcher.faults
            for sample, at in run.add(traces, previous, original, offset).items():
                one = {name: array[sample : sample + 1] for name, array in batch.items()}
                if result.held_exact and is_tie(before, run.watcher, one, at):
                    result.ties += 1
                    continue
                place = Place(at.step, offset + sample, int(at.neurons[0])), at.layer
                run.first_fault = min(place, run.first_fault or place)
            previous, before = traces, run.watcher


def score(stages: list[Stage], runs: Sequence[Measurement], labels: Tensor | None) -> None:
    """Fill in each stage's result."""
    for run in runs:
        result = run.stage.result
        result.layers, changes = list(run.to_previous.changes().values()), run.to_float.changes()
        if run.first_fault:
            result.status, result.ok = "differs", not result.held_exact
            result.first, result.layer = run.first_fault
        elif run is not runs[0]:
            result.status = "exact" if run.to_previous.identical else "rounding"
        if labels is not None:
            result.accuracy = _matching(run.classes, labels.tolist())
        if run.class_count > 1 and not run.by_rate:
            result.agreement = _matching(run.classes, runs[0].classes)
        result.output_error = max(changes[key].error for key in run.outputs)
        result.loss = loss_of(run, runs[0])[0]
    last = stages[0].result
    for result in (stage.result for stage in stages):
        if result.status == "unchanged":
            result.accuracy, result.agreement = last.accuracy, last.agreement
            result.output_error, result.loss = last.output_error, last.loss
        last = result


def loss_of(run: Measurement, first: Measurement) -> tuple[float, str]:
    """A scored stage's loss against the imported model, and what was measured."""
    result = run.stage.result
    if result.accuracy is not None and (best := first.stage.result.accuracy) is not None:
        return round(best - result.accuracy, 12), "drop in accuracy"
    losses = [
        (1.0, f"layer '{name}' gone silent")
        for name, change in run.to_float.changes().items()
        if name not in run.outputs
        and change.silenced
        and (change.spikes_before or 0) >= _FEW_SPIKES
    ]
    if result.agreement is not None:
        losses.append((round(1 - result.agreement, 12), "samples that change class"))
    if run.by_rate:
        losses.append(
            (max(map(run.to_float.rate_change, run.outputs)), "change in an output's rate")
        )
    else:
        losses.append((result.output_error or 0.0, "error of the output"))
    return max(losses, key=lambda loss: loss[0])


def _matching(found: list[int], expected: list[int]) -> float:
    return sum(a == b for a, b in zip(found, expected, strict=True)) / len(found)
