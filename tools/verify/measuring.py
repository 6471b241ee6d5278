"""Running all stages side by side, a few samples at a time, and scoring each."""

from dataclasses import dataclass, field

from ...dialects.arrays import Tensor
from ...support.diagnostics import NmcError, log
from .comparison import Comparison, is_tie
from .results import Change, Place, StageResult
from .stages import ARTIFACT, Stage
from .watching import Batch, Trace, Watcher, output_key

_BATCH_VALUES = 3 << 24
_FEW_SPIKES = 10
"""A layer that fired less than this may fall silent by chance."""


@dataclass
class Run:
    """A stage that has something new to run."""

    stage: Stage
    watcher: Watcher
    to_previous: Comparison = field(default_factory=Comparison)
    to_float: Comparison = field(default_factory=Comparison)
    classes: list[int] = field(default_factory=list[int])
    first_fault: tuple[Place, str] | None = None
    output_is_active: bool = False


def prepare_runs(stages: list[Stage], source: Watcher, threads: int) -> list[Run]:
    """A stage that no engine can run is judged together with the next one that can."""
    runs, skipped = [Run(stages[0], source)], list[StageResult]()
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
        runs.append(Run(stage, watcher))
        skipped = []
    if skipped:
        skipped[-1].ok = False
    return runs


def _ports(watcher: Watcher) -> str:
    sides = watcher.runner.inputs, watcher.outputs.values()
    return " -> ".join(", ".join(sorted(f"{p.name}[{p.size}]" for p in side)) for side in sides)


def measure(runs: list[Run], x: Batch) -> None:
    source = runs[0].watcher
    samples, steps = next(iter(x.values())).shape[:2]
    width = steps * sum(port.size for port in source.runner.outputs)
    stride, outputs = max(1, _BATCH_VALUES // width), list(map(output_key, source.outputs))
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
            original = original or traces
            run.classes += traces[outputs[0]].counts.argmax(axis=1).tolist()
            run.output_is_active |= any(traces[key].values.any() for key in outputs)
            run.to_float.add(original, traces, offset)
            for sample, at in run.to_previous.add(previous, traces, offset).items():
                result = run.stage.result
                one = {name: array[sample : sample + 1] for name, array in batch.items()}
                result.samples_changed += 1
                if result.held_exact and is_tie(before, run.watcher, one, at):
                    result.ties += 1
                    continue
                place = Place(at.step, offset + sample, int(at.neurons[0])), at.layer
                run.first_fault = min(place, run.first_fault or place)
            previous, before = traces, run.watcher


def score(stages: list[Stage], runs: list[Run], labels: Tensor | None) -> None:
    """Fill in each stage's result."""
    for run in runs:
        result = run.stage.result
        result.layers, result.faults = list(run.to_previous.changes().values()), run.watcher.faults
        if run.first_fault:
            result.status, result.ok = "differs", not result.held_exact
            result.first, result.layer = run.first_fault
        elif run is not runs[0]:
            result.status = "exact" if run.to_previous.identical else "rounding"
        if labels is not None:
            result.accuracy = matching(run.classes, labels.tolist())
        if class_count(run.watcher) > 1:
            result.agreement = matching(run.classes, runs[0].classes)
        result.output_error = max(change.error for change in _output_changes(run))
        result.loss = loss_of(run, runs[0])[0]
    last = stages[0].result
    for result in (stage.result for stage in stages):
        if result.status == "unchanged":
            copy_scores(last, result)
        last = result


def copy_scores(source: StageResult, result: StageResult) -> None:
    result.accuracy, result.agreement = source.accuracy, source.agreement
    result.output_error, result.loss = source.output_error, source.loss


def class_count(watcher: Watcher) -> int:
    return next(iter(watcher.outputs.values())).size


def loss_of(run: Run, first: Run) -> tuple[float, str]:
    """A scored stage's loss against the imported model, and what was measured."""
    result = run.stage.result
    if result.accuracy is not None and (best := first.stage.result.accuracy) is not None:
        return round(best - result.accuracy, 12), "drop in accuracy"
    changes = run.to_float.changes()
    losses = [
        (1.0, f"layer '{name}' gone silent")
        for name in run.watcher.layers
        if (c := changes.get(name)) and c.silenced and (c.spikes_before or 0) >= _FEW_SPIKES
    ]
    if result.agreement is not None:
        losses.append((round(1 - result.agreement, 12), "samples that change class"))
    losses.append((result.output_error or 0.0, "error of the output"))
    return max(losses, key=lambda loss: loss[0])


def _output_changes(run: Run) -> list[Change]:
    changes = run.to_float.changes()
    return [changes[output_key(name)] for name in run.watcher.outputs]


def matching(found: list[int], expected: list[int]) -> float:
    return sum(a == b for a, b in zip(found, expected, strict=True)) / len(found)
