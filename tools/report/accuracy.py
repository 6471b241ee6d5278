"""The artifact against the float model: the tables of `verify`, and rasters of each layer."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.arrays import Tensor
from ...dialects.core import to_spans
from ...dialects.models import networks_in
from ...dialects.neuron import Population, Transform
from ...dialects.neuron.models import OUTPUT
from ...dialects.ports.interface import is_scalar_program
from ...driver.api import runner_for
from ...driver.pipelines import run_passes
from ...interpreter.execution.runner import (
    Runner,
    TensorRunner,
    named_inputs,
    named_results,
    runnable,
    takes_tensors,
)
from ...lowering.analysis.rest import is_clock
from ...lowering.neuron.ssm_to_neuron import ConvertSsmToNeuron
from ...support.diagnostics import NmcError, log
from ...support.formatting import counted
from ..verify.check import verify
from ..verify.labels import checked_labels
from ..verify.results import Verification
from .markup import Markup, amount, legend, note, section, svg, table, tag
from .origin import Hints, Subject, find_origin

_MOST_NEURONS, _MOST_TRACES, _MOST_STEPS = 64, 8, 300
_MOST_CELLS = 400_000
"""Over all layers, which bounds the size of the page."""


def accuracy_sections(subject: Subject, x: Any, labels: Path | None, hints: Hints) -> list[Markup]:
    if is_scalar_program(runnable(subject.module)):
        log.warning(
            "warning: %s", doubt := "a scalar program is not verified, so --input is unused"
        )
        return [section("verify", "Verification", _notice(doubt))]
    with TemporaryDirectory() as scratch:
        origin = find_origin(subject, hints, Path(scratch))
        if origin.model is not None and origin.recipe is not None:
            parts = _verified(verify(origin.model, x=x, labels=labels, **origin.recipe))
        else:
            log.warning("warning: %s", origin.doubt)
            parts = [_notice(origin.doubt), _direct(subject, origin.model, x, labels)]
    verified = section("verify", "Verification", *parts)
    # Only the layers of a network can be recorded, and a tensor model has none of its own.
    if takes_tensors(runnable(subject.module)) or not _layers(subject.module):
        return [verified]
    return [verified, _raster_section(subject.module, origin.model, x, subject.place)]


def _notice(text: object) -> Markup:
    return tag("p", text, class_="notice")


def _percent(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"


def _count(value: int | None) -> str:
    return "" if value is None else f"{value:,}"


def _verified(result: Verification) -> list[Markup]:
    verdict = (
        f"{'Passed' if result.ok else 'Failed'}: a loss of {result.loss:.1%} "
        f"({result.loss_measure}) "
        f"on {counted(result.samples, 'sample')}, with {result.tolerance:.0%} allowed."
    )
    parts = [tag("p", tag("b", verdict)), *map(_notice, [*result.failures, *result.warnings])]
    if culprit := result.culprit:
        blame = f"{culprit.stage} costs the most, in '{culprit.layer}': {culprit.cause}"
        parts += [tag("p", blame), *(note(text) for text in culprit.suggestions)]
    head = "stage", "result", "first difference", "accuracy", "same class", "output error"
    rows = [
        (
            stage.name,
            stage.status,
            f"{stage.layer}: {stage.first}" if stage.first else stage.reason or "",
            *map(_percent, (stage.accuracy, stage.agreement, stage.output_error)),
        )
        for stage in result.stages
        if stage.status != "unchanged"
    ]
    parts.append(table(head, rows, range(3, 6)))
    if idle := [stage.name for stage in result.stages if stage.status == "unchanged"]:
        parts.append(note(f"Left the computation as it was: {', '.join(idle)}."))
    head = "layer", "first difference", "faults", "float spikes", "spikes", "error"
    layers = [
        (
            layer.name,
            layer.first or "",
            ", ".join(
                ["silenced"] * layer.silenced + [f"{f.kind}: {f.count:,}" for f in layer.faults]
            ),
            _count(layer.float_spikes),
            _count(layer.spikes),
            _percent(layer.error),
        )
        for layer in result.layers
    ]
    return [*parts, table(head, layers, range(3, 6))]


def _totals(module: ModuleOp, x: Any) -> dict[str, Any]:
    """Each result summed over time, as [sample, element]."""
    if takes_tensors(model := runnable(module)):
        return _tensor_results(TensorRunner(model), x)
    runner = Runner(module)
    named = named_results(runner, runner.run(named_inputs(runner, x)))
    return {name: y.sum(axis=1).reshape(len(y), -1) for name, y in named.items()}


def _tensor_results(runner: TensorRunner, x: Any) -> dict[str, Any]:
    rows = runner.outputs[0].shape[0] if runner.batched else 1
    named = named_results(runner, runner.run(x))
    return {port.name: named[port.name].reshape(-1, port.size // rows) for port in runner.outputs}


def _direct(subject: Subject, model: ModuleOp | None, x: Any, labels: Path | None) -> Markup:
    sides = {subject.place: _totals(subject.module, x)}
    if model is not None:
        sides = {"float": _totals(model, x)} | sides
    name, expected = next(iter(sides.get("float", sides[subject.place]).items()))
    truth = None if labels is None else checked_labels(labels, len(expected), expected.shape[1])
    rows: list[tuple[str, ...]] = []
    for side, totals in sides.items():
        if name not in totals or totals[name].shape != expected.shape:
            raise NmcError(f"the artifact has no output like the model's '{name}'")
        classes: Any = totals[name].argmax(axis=1)
        accuracy = None if truth is None else float((classes == truth).mean())
        same = None if model is None else float((classes == expected.argmax(axis=1)).mean())
        rows.append((side, _percent(accuracy), _percent(same), f"{totals[name].sum():,.0f}"))
    return table(("stage", "accuracy", "same class", f"sum of {name}"), rows, range(1, 4))


def _raster_section(artifact: ModuleOp, model: ModuleOp | None, x: Any, place: str) -> Markup:
    layers = _layers(artifact)
    if model is not None:
        run_passes(model := model.clone(), [ConvertSsmToNeuron(partial=True)])
        model = model if networks_in(model) else None
    if model is not None:
        layers = {name: spiking for name, spiking in _layers(model).items() if name in layers}
    first = {name: a[:1] for name, a in named_inputs(Runner(artifact, "reference"), x).items()}
    found = _record(artifact, first, list(layers))
    expected = None if model is None else _record(model, first, list(layers))
    figures: list[Markup] = []
    for name, is_spiking in layers.items():
        sides = {place: found[name]}
        if expected is not None and expected[name].shape == found[name].shape:
            sides = {"float": expected[name]} | sides
        draw = _rasters if is_spiking else _traces
        heading, panels = draw(sides, _MOST_CELLS // len(layers))
        figures.append(
            tag(
                "div",
                tag("h3", name),
                note(heading),
                tag("div", *panels, class_="pair"),
                class_="raster",
            )
        )
    keys = [("same", "in both"), ("lost", "float only"), ("extra", f"{place} only")]
    return section(
        "rasters",
        f"Float against {place}" if model else "Activity",
        note("The first sample. Time runs to the right, and a row is a neuron."),
        legend(*keys) if model else "",
        *figures,
    )


def _layers(module: ModuleOp) -> dict[str, bool]:
    """Each layer, and whether it gives spikes or counts."""
    return {
        op.symbol: op.signal.range is not None
        for network in networks_in(module)
        for op in network.step_order()
        if isinstance(op, Transform) or (isinstance(op, Population) and not is_clock(op))
    }


def _record(module: ModuleOp, x: dict[str, Tensor], layers: list[str]) -> dict[str, Tensor]:
    """[step, neuron] by the source model's indices. A neuron that was removed is NaN."""
    probes = {name: f"{name}:{OUTPUT}" for name in layers}
    results = runner_for(module, "native", list(probes.values())).run(x)
    signals = {k: results[p] if hasattr(results, "keys") else results for k, p in probes.items()}
    return {name: signal[0].reshape(signal.shape[1], -1) for name, signal in signals.items()}


def _spread(indices: Tensor, most: int) -> Tensor:
    return indices[np.linspace(0, indices.size - 1, min(indices.size, most)).astype(int)]


def _panel(caption: str, width: int, height: int, *paths: Markup) -> Markup:
    drawing = svg(width, height, caption, *paths, preserveAspectRatio="none")
    return tag("figure", drawing, tag("figcaption", caption))


def _kept(sides: dict[str, Tensor]) -> Tensor:
    return np.flatnonzero(~np.isnan(np.stack(list(sides.values()))).all(axis=1).any(axis=0))


def _extent(neurons: int, steps: int, whole: Tensor, kept: int) -> str:
    text = (
        f"{neurons} of {counted(whole.shape[1], 'neuron')}, {steps} of "
        f"{counted(len(whole), 'step')}."
    )
    removed = whole.shape[1] - kept
    return text + (f" {removed:,} were removed as dead, and are not counted." if removed else "")


def _rasters(sides: dict[str, Tensor], cells: int) -> tuple[str, list[Markup]]:
    kept, whole = _kept(sides), next(iter(sides.values()))
    signals = [signal[:, kept] for signal in sides.values()]
    steps = min(len(whole), _MOST_STEPS)
    most = min(_MOST_NEURONS, max(4, cells // steps))
    active = np.flatnonzero(np.any(signals, axis=(0, 1)))
    rows = _spread(active if kept.size > most and active.size else np.arange(kept.size), most)
    heading = _extent(rows.size, steps, whole, kept.size)
    if len(signals) == 2:
        differing = np.argwhere(signals[0] != signals[1])
        heading += (
            f" First difference: step {differing[0, 0]}, neuron {kept[differing[0, 1]]}."
            if differing.size
            else " Every spike agrees."
        )
    panels: list[Markup] = []
    for label, own, other in zip(sides, signals, reversed(signals), strict=True):
        mine, theirs = own[:steps, rows].T, other[:steps, rows].T
        alone = abs(mine) > abs(theirs)
        paths = (
            tag("path", d=_marks((mine != 0) & ~alone), class_="same"),
            tag("path", d=_marks(alone), class_="lost" if label == "float" else "extra"),
        )
        panels.append(
            _panel(f"{label}: {counted(int(own.sum()), 'spike')}", steps, rows.size, *paths)
        )
    return heading, panels


def _marks(fired: Tensor) -> str:
    return "".join(
        f"M{start} {row}.5h{stop - start}"
        for row, steps in enumerate(fired)
        for start, stop in to_spans(np.flatnonzero(steps)).tolist()
    )


def _traces(sides: dict[str, Tensor], cells: int) -> tuple[str, list[Markup]]:
    kept, whole = _kept(sides), next(iter(sides.values()))
    steps = min(len(whole), _MOST_STEPS)
    rows = _spread(kept, min(_MOST_TRACES, max(1, cells // steps)))
    shown = np.nan_to_num(np.stack([signal[:steps, rows].T for signal in sides.values()]))
    low, high = float(shown.min(initial=0)), float(shown.max(initial=0))
    levels = 98 - 96 * (shown.astype(np.float64) - low) / (high - low or 1)
    panels: list[Markup] = []
    for label, lines in zip(sides, levels, strict=True):
        path = "".join("M" + " ".join(f"{t} {y:.0f}" for t, y in enumerate(line)) for line in lines)
        panels.append(_panel(label, max(1, steps - 1), 100, tag("path", d=path, class_="trace")))
    extent = _extent(rows.size, steps, whole, kept.size)
    return f"{extent} Real values, from {low:.3g} to {amount(high)}.", panels
