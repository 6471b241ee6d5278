"""A verification as text for a person."""

import textwrap

from ...support.formatting import counted, table
from .results import LayerResult, StageResult, Verification

_WIDTH = 100


def describe(result: Verification) -> str:
    if not result.stages:
        return "\n".join(map(_wrapped, _end(result)))
    size = f"{counted(result.samples, 'sample')} of {counted(result.steps, 'step')}"
    parts = [f"{result.model} for {result.target}, on {size}", table(_stage_rows(result))]
    if result.layers:
        parts.append(table(_layer_rows(result)))
    paragraphs = (_faults(result) + [f"warning: {text}" for text in result.warnings], _end(result))
    for lines in filter(None, paragraphs):
        parts.append("\n".join(map(_wrapped, lines)))
    return "\n\n".join(parts)


def _stage_rows(result: Verification) -> list[list[str]]:
    """The table of stages, headed by its titles."""
    first = result.stages[0]
    scores = {"accuracy": "accuracy", "agreement": "same class", "output_error": "output error"}
    scores = {key: title for key, title in scores.items() if getattr(first, key) is not None}
    rows = [["stage", "declared", "against the stage before", *scores.values()]]
    for stage in result.stages:
        shown = [None if stage.status == "unchanged" else getattr(stage, key) for key in scores]
        declared = "" if stage is first else stage.declared
        rows.append([stage.name, declared, _outcome(stage), *map(_percent, shown)])
    return rows


def _layer_rows(result: Verification) -> list[list[str]]:
    """The table of layers, headed by its titles."""
    titles = ["layer", "float spikes", "spikes", "error", "first divergence", "mostly from"]
    return [titles, *map(_layer_row, result.layers)]


def _outcome(stage: StageResult) -> str:
    match stage.status:
        case "reference":
            return ""
        case "unchanged":
            return "exact, unchanged"
        case "rounding":
            return f"rounding, {counted(stage.ties, 'tie')}" if stage.ties else "rounding"
        case "differs" if not stage.ok:
            return f"WRONG in {counted(stage.samples_changed - stage.ties, 'sample')}"
        case "differs":
            worst = max(change.error for change in stage.layers)
            return f"off by up to {_percent(worst)}" if worst else "spikes move in time"
        case _:
            return stage.status if stage.ok else "FAILED"


def _layer_row(layer: LayerResult) -> list[str]:
    before, after = ("" if n is None else f"{n:,}" for n in (layer.float_spikes, layer.spikes))
    if layer.error is None:
        return [layer.name, before, "", "", "no longer a layer", ""]
    return [
        layer.name,
        before,
        "SILENT" if layer.silenced else after,
        _percent(layer.error),
        str(layer.first or "none"),
        max(layer.by_pass, key=layer.by_pass.__getitem__, default=""),
    ]


def _faults(result: Verification) -> list[str]:
    faults = next((stage.faults for stage in reversed(result.stages) if stage.faults), ())
    return [
        f"{fault.kind}: '{fault.population}', {counted(fault.count, 'time')}, from {fault.first}"
        for fault in faults
    ]


def _import(result: Verification) -> list[str]:
    if (check := result.reference) is None:
        return ["the import itself was not checked: pass the framework's output as --reference"]
    but = f", but for {counted(check.ties, 'tie')}" if check.ties else ""
    but += ", which is all zeros, so that proves little" * check.silent
    return [] if check.first else [f"the imported model gives the reference's output{but}"]


def _end(result: Verification) -> list[str]:
    lines = _import(result)
    if culprit := result.culprit:
        lines.append(f"costs the most: {culprit.stage}, in '{culprit.layer}', from {culprit.first}")
        lines += [f"  {culprit.cause}", *(f"  try: {text}" for text in culprit.suggestions)]
    if draws := result.draws:
        lines.append(
            f"over {len(draws.seeds)} device draws: a loss of {draws.mean:.1%} +/- "
            f"{draws.spread:.1%}, from {min(draws.losses):.1%} to {max(draws.losses):.1%}"
        )
    passed = (
        f"passed: the loss of {result.loss:.1%} ({result.loss_measure}) is within the tolerance "
        f"of {result.tolerance:.1%}"
    )
    return lines + ([f"FAILED: {text}" for text in result.failures] or [passed])


def _percent(share: float | None) -> str:
    return "" if share is None else "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def _wrapped(line: str) -> str:
    return textwrap.fill(line, _WIDTH, subsequent_indent="    ", break_on_hyphens=False)
