"""What the measured stages amount to: each layer's account, failures and warnings."""

from ...support.formatting import counted
from .measuring import Run
from .results import ImportCheck, LayerResult, StageResult
from .stages import ARTIFACT
from .watching import output_key


def layers(runs: list[Run]) -> list[LayerResult]:
    original, final = runs[0].to_float.changes(), runs[-1].to_float.changes()
    lowered = [run for run in runs if run.stage.result.name != ARTIFACT][-1]
    results: list[LayerResult] = []
    for name, layer in runs[0].watcher.layers.items():
        kept, change = runs[-1].watcher.layers.get(name), final.get(name)
        by_pass: dict[str, float] = {}
        for run in runs:
            if (own := run.to_previous.changes().get(name)) and own.first:
                key = run.stage.result.name
                by_pass[key] = by_pass.get(key, 0) + own.error
        results.append(
            LayerResult(
                name,
                layer.indices.size,
                layer.indices.size - (kept.indices.size if kept else 0),
                (change or original[name]).spikes_before,
                change.spikes if change else None,
                change.error if change else None,
                change.first if change else None,
                bool(change and change.silenced),
                by_pass,
                [fault for fault in lowered.watcher.faults if fault.layer == name],
            )
        )
    return results


def failures(stages: list[StageResult]) -> list[str]:
    return [
        f"{stage.name} must be exact, but changes '{stage.layer}' at {stage.first}"
        + (f" ({stage.reason})" if stage.reason else "")
        if stage.first
        else f"{stage.name} cannot be checked: {stage.reason}"
        for stage in stages
        if not stage.ok
    ]


def import_failures(check: ImportCheck | None) -> list[str]:
    if check is None or check.first is None:
        return []
    return [
        f"the imported model differs from the reference in {check.samples_changed} of "
        f"{counted(check.samples, 'sample')}, as in '{check.output}' at {check.first}"
        + ("" if check.matches is None else f". {about_readings(check.matches)}")
    ]


def about_readings(matches: list[str]) -> str:
    if matches:
        return f"The file gives the reference with {'; or with '.join(matches)}"
    return (
        "No usual reading of the file gives the reference. Its layers may differ in their resets, "
        "or the exporter may have left a parameter out"
    )


def warnings(stages: list[StageResult], runs: list[Run]) -> list[str]:
    source, original = runs[0].watcher, runs[0].to_float.changes()
    found: list[str] = []
    if not runs[0].output_is_active:
        found.append(
            "the float model's output is silent on these inputs, so agreement with it means "
            "nothing; check the inputs and --dt"
        )
    for name in source.layers:
        if original[name].spikes == 0:
            found.append(f"'{name}' is silent in the float model, so these inputs do not test it")
    outputs = set(map(output_key, source.outputs))
    for stage in stages:
        found += [
            f"'{change.layer}' goes silent in {stage.name}, from {change.first}"
            for change in stage.layers
            if change.silenced and change.layer not in outputs
        ]
    return found + about_passes(stages)


def about_passes(stages: list[StageResult]) -> list[str]:
    found: list[str] = []
    for stage in stages:
        if stage.status == "not run" and stage.ok:
            found.append(f"{stage.name} was not run: {stage.reason}")
        if stage.declared == "undeclared":
            found.append(
                f"{stage.name} needs `exact: ClassVar[bool] = True` or `False` in its class; "
                "until then it is held to be exact"
            )
    return found
