"""Energy, time and traffic: at the rates that the mapper expected, or from a simulation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...backends.chip_costs import DIRECTIONS, step_cost
from ...backends.interface import Backend
from ...dialects.core import ActivityOp
from ...dialects.device import launch_around
from ...lowering.mapping.layout import Layout
from ...support.formatting import counted
from ...targets import target_of
from .floor_plan import traffic_section
from .markup import Markup, amount, bar, note, scaled, section, table, tag, tiles

_CAVEAT = "A model, not a measurement. It leaves out static power, the host, and reloading chips."


def cost_sections(
    backend: Backend, module: ModuleOp, layouts: Mapping[int, Layout], x: Any
) -> list[Markup]:
    """The link traffic and the cost."""
    if x is None or target_of(module).costs is None:
        return _expected(module, layouts)
    cost = backend.inference_cost(module, x)
    latencies = {k: layout.allocation.wiring.network.latency for k, layout in layouts.items()}
    shared = (cost.ticks - sum(latencies.values())) // len(layouts)
    runs = {k: launch_around(layout.allocation.wiring.network) for k, layout in layouts.items()}
    steps = {k: op.leading[-1] if op and op.leading else shared for k, op in runs.items()}
    loads = {k: np.zeros((len(DIRECTIONS), *each.board.shape)) for k, each in layouts.items()}
    for link in cost.links:
        (column, row), stage = link["router"], link["stage"]
        packets = link["packets"] / (steps[stage] + latencies[stage])
        loads[stage][DIRECTIONS.index(link["direction"]), row, column] = packets
    basis = f"simulated on {counted(cost.samples, 'sample')}"
    figures = tiles(
        (scaled(cost.energy_j, "J"), "energy of an inference"),
        (scaled(cost.latency_s, "s"), "time of an inference"),
        (f"{cost.ticks:,}", "ticks"),
    )
    details = _events(cost.events, cost.energy_by_event_j)
    return [
        traffic_section(layouts, loads, basis),
        section("cost", "Cost", note(f"Means, {basis}. {_CAVEAT}"), figures, details),
    ]


def _expected(module: ModuleOp, layouts: Mapping[int, Layout]) -> list[Markup]:
    target, cost = target_of(module), step_cost(layouts.values())
    loads, energy = dict(zip(layouts, cost.link_packets, strict=True)), cost.energy_by_event_j
    basis = f"at an assumed rate of {target.capabilities.default_spike_rate_hz:g} Hz"
    if any(layout.allocation.wiring.network.all(ActivityOp) for layout in layouts.values()):
        basis = "at the rates of the calibration data"
    parts = [tag("p", f"{target.name} has no [costs], so energy and time are unknown.")]
    if target.costs is not None:
        parts = [
            note(f"For one step, {basis}; --input simulates your own data. {_CAVEAT}"),
            tiles(
                (scaled(sum(energy.values()), "J"), "energy of a step"),
                (scaled(cost.seconds, "s"), "time of a step"),
            ),
            _events(cost.events, energy),
        ]
    return [traffic_section(layouts, loads, basis), section("cost", "Cost", *parts)]


def _events(events: Mapping[str, float], energy: Mapping[str, float]) -> Markup:
    total = sum(energy.values()) or 1
    rows = [
        (key.replace("_", " "), amount(count), scaled(energy[key], "J"), bar(energy[key] / total))
        for key, count in events.items()
        if count
    ]
    return table(("event", "count", "energy", "share"), rows, range(1, 4))
