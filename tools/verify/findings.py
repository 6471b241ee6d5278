"""Turning the measured stages into the pass and layer to blame, failures and warnings."""

from dataclasses import dataclass, replace
from itertools import pairwise

from ...backends.interface import Config
from ...backends.registry import get_backend
from ...support.formatting import counted
from .measuring import Run
from .results import Change, Culprit, ImportCheck, LayerResult, StageResult
from .stages import ARTIFACT
from .watching import output_key, upstream_of

_WIDER_BITS = (8, 12, 15)
_RESET_ADVICE = "train the model with a reset to zero, which the chip has"


@dataclass(frozen=True)
class Request:
    """What the user asked for, from which suggestions are made."""

    config: Config
    calibrated: bool
    largest_input: float


def find_culprit(runs: list[Run], request: Request) -> Culprit | None:
    """The stage and layer to blame: one that should be exact, or else the one that lost most."""

    def cost(pair: tuple[Run, Run]) -> tuple[bool, float, float]:
        before, result = (run.stage.result for run in pair)
        added = (result.loss or 0) - (before.loss or 0)
        return not result.ok, max(0, added), max(change.error for change in result.layers)

    if not (pairs := [pair for pair in pairwise(runs) if pair[1].first_fault]):
        return None
    run = max(pairs, key=cost)[1]
    result = run.stage.result
    assert result.layer is not None and result.first is not None
    if not result.ok:
        return Culprit(result.name, result.layer, result.first, _why_exact(result), [])
    change = _worst_layer(run)
    cause, suggestions = _explain(run, change.layer, request)
    effect = "the layer goes silent" if change.silenced else f"it is off by {change.error:.1%}"
    return Culprit(
        result.name,
        change.layer,
        change.first or result.first,
        "; ".join(filter(None, (effect, cause))),
        suggestions,
    )


def with_training(culprit: Culprit) -> Culprit:
    """Suggest fine-tuning too, for a loss that the options may not recover."""
    last = "if that is not enough, " * bool(culprit.suggestions)
    advice = f"{last}`nmc finetune` with the same options trains the model through the target"
    return replace(culprit, suggestions=[*culprit.suggestions, advice])


def _why_exact(result: StageResult) -> str:
    if result.name == ARTIFACT:
        return "the backend's emit or load does not keep the lowered module"
    return {
        "exact": "the pass is declared exact",
        "inexact": "the pass recorded no note, so it must be exact",
        "undeclared": "the pass declares nothing, so it must be exact",
    }[result.declared]


def _worst_layer(run: Run) -> Change:
    """The layer that adds the most error to what reaches it, among those that the pass touched."""
    result, changes = run.stage.result, run.to_previous.changes()
    order = [name for name in changes if name in run.watcher.layers]

    def added(name: str) -> float:
        earlier = upstream_of(run.watcher.module, name).intersection(order[: order.index(name)])
        return changes[name].error - max((changes[other].error for other in earlier), default=0)

    differing = [name for name in order if changes[name].first]
    touched = {note.subject for note in result.notes} | {fault.layer for fault in result.faults}
    if candidates := [name for name in differing if name in touched] or differing:
        return changes[max(candidates, key=added)]
    return max(changes.values(), key=lambda change: change.error)


def _explain(run: Run, layer: str, request: Request) -> tuple[str, list[str]]:
    result, config = run.stage.result, request.config
    notes = [note for note in result.notes if note.subject == layer]
    notes = notes or [note for note in result.notes if note.kind == "model"]
    faults = [fault for fault in result.faults if fault.layer == layer]
    causes = [f"{f.count:,} x {f.kind} in '{f.population}' from {f.first}" for f in faults]
    cause = "; ".join([*causes, *(note.text for note in notes)])
    if changed := " ".join(note.text for note in notes if note.kind == "model"):
        return cause, _for_model_change(changed, request)
    if result.name == "quantise-tensors":
        cause = "; ".join(note.text for note in result.notes)
        return cause, ["--option int8=false keeps the NPU in f32"] * ("int8" in config.options)
    suggestions: list[str] = []
    bits = getattr(run.stage.step, "bits", None)
    if faults and request.calibrated:
        suggestions.append("give --calibrate data as strong as these inputs, for more headroom")
    elif faults:
        suggestions.append("--calibrate X leaves the headroom that your data needs")
    elif isinstance(bits, int):
        if not request.calibrated:
            suggestions.append("--calibrate X chooses scales and rounding from your data")
        if "weight_bits" in config.options:
            if config.options["weight_bits"] is None and _gains_at_level_3(config):
                suggestions.append("-O3 spends spare memory on precision")
            if wider := next((width for width in _WIDER_BITS if width > bits), None):
                suggestions.append(f"--option weight_bits={wider} rounds weights more finely")
    return cause, suggestions


def _gains_at_level_3(config: Config) -> bool:
    passes = get_backend(config.target.family).passes
    return passes(config) != passes(replace(config, opt_level=3))


def _for_model_change(text: str, request: Request) -> list[str]:
    if "resets by subtraction" in text:
        return [_RESET_ADVICE]
    if "counts above 1 are clipped" in text:
        most = round(request.largest_input)
        known = request.calibrated or request.config.options.get("input_max") is not None
        option = "" if known else f" and give --option input_max={most}"
        return [f"leave out --approximate{option}, so that copies of the axons carry the counts"]
    return ["choose a target that needs no such change"]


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
