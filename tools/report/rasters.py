"""What each layer does on the first sample, in the float model and in the artifact."""

from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.arrays import Tensor
from ...dialects.core import to_spans
from ...dialects.models import networks_in
from ...dialects.neuron import Population, Transform
from ...dialects.neuron.models import OUTPUT
from ...driver.api import runner_for
from ...driver.pipelines import run_passes
from ...interpreter.execution.runner import Runner, named_inputs
from ...lowering.analysis.rest import is_clock
from ...lowering.neuron.ssm_to_neuron import ConvertSsmToNeuron
from ...support.formatting import counted
from .markup import Markup, amount, legend, note, section, svg, tag

_MOST_NEURONS, _MOST_TRACES, _MOST_STEPS = 64, 8, 300
_MOST_CELLS = 400_000
"""Over all layers, which bounds the size of the page."""


def raster_section(artifact: ModuleOp, model: ModuleOp | None, x: Any, place: str) -> Markup:
    layers = _layers(artifact)
    if model is not None:
        run_passes(model := model.clone(), [ConvertSsmToNeuron()])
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
