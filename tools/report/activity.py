"""The spikes of a network that takes no input: a raster of each output, over its rate."""

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.arrays import Tensor
from ...driver.api import plain_run
from ...interpreter.execution.runner import named_results, runner_of
from ...support.formatting import counted
from .markup import Markup, amount, note, scaled, section, svg, tag

_COLUMNS, _BINS, _MOST_ROWS = 2000, 400, 1000
_MOST_DOTS, _MOST_OUTPUTS = 60_000, 32
"""Over all outputs, which bounds the size of the page."""
_DOTS_THAT_FIT = 8000


def activity_section(module: ModuleOp, steps: int, dt: float) -> Markup:
    runner = runner_of(module)
    events = named_results(runner, plain_run(runner, None, 1, steps, "events"))
    ports = [port for port in runner.outputs if port.range and port.range[0] >= 0]
    shown = ports[:_MOST_OUTPUTS]
    figures = (
        _figure(port.name, events[port.name], port.size, steps, dt, _MOST_DOTS // len(shown))
        for port in shown
    )
    text = (
        f"{counted(steps, 'step')}, or {scaled(steps * dt, 's')}. Time runs to the right, and a "
        "row is a neuron. Under each raster is the rate of all its neurons."
    )
    if left := len(runner.outputs) - len(shown):
        text += f" Left out, as too many or as no spikes: {counted(left, 'output')}."
    return section("rasters", "Activity", note(text), *figures)


def _figure(name: str, events: Tensor, size: int, steps: int, dt: float, dots: int) -> Markup:
    step, spikes = events["step"].astype(np.int64), float(events["value"].sum(dtype=np.float64))
    columns, bins = min(steps, _COLUMNS), min(steps, _BINS)
    count = int(
        np.clip(min(dots, _DOTS_THAT_FIT) * size / max(1, len(events)), 1, min(size, _MOST_ROWS))
    )
    rows = np.full(size, -1)
    rows[np.linspace(0, size - 1, count).astype(int)] = np.arange(count)
    kept = (row := rows[events["neuron"]]) >= 0
    cells = np.unique(row[kept] * columns + step[kept] * columns // steps)
    # A few neurons may hold most of the spikes.
    count = max(1, int(cells[dots]) // columns) if cells.size > dots else count
    marks = "".join(f"M{k % columns}.5 {k // columns}.5h0" for k in cells[cells < count * columns])
    edges = -(-np.arange(bins + 1) * steps // bins)
    rates = np.bincount(step * bins // steps, events["value"], bins) / (np.diff(edges) * dt * size)
    # A first volley would flatten all that follows.
    top = min(rates.max(), 2 * np.percentile(rates, 95) or rates.max())
    levels = np.rint(100 - 96 * rates.clip(max=top) / (top or 1)).astype(int)
    outline = "M0 100" + "".join(f"V{level}h1" for level in levels) + "V100z"
    text = (
        f"{amount(spikes / (size * steps * dt))} Hz, from {counted(round(spikes), 'spike')}. "
        f"{count:,} of {counted(size, 'neuron')}; the rate is drawn up to {amount(top)} Hz."
    )
    stretched = {"preserveAspectRatio": "none"}
    return tag(
        "div",
        tag("h3", name),
        note(text),
        svg(
            columns,
            count,
            f"The spikes of {name}",
            tag("path", d=marks),
            class_="dots",
            **stretched,
        ),
        svg(bins, 100, f"The rate of {name}", tag("path", d=outline), class_="rate", **stretched),
        class_="raster",
    )
