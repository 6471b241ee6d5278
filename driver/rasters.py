"""A table as a model's input: a raster with a row for each step, or a list of events."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..dialects.arrays import Tensor
from ..dialects.ports.networks import Port
from ..support.diagnostics import NmcError
from .events import TIME, UNIT, event_fields
from .tables import Table, read_table

_COUNTER = r"index|(?:time[ _]?)?steps?|ticks?|unnamed: 0"
_ID = r"s?(?:[ _]?(?:id|idx|index|number|no)s?)?"
_NEURON = rf"(?:neuron|sender|address|addr|gid){_ID}"
_PERHAPS_NEURON = rf"(?:unit|channel|cell|source|node|input){_ID}|i|n|ids?|idx|index"
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_TOLERANCE = 0.01


class Clock(NamedTuple):
    over_time: bool
    dt: float | None
    """The step in seconds. Some targets' code does not record it."""


def read_text_input(
    path: Path, ports: Sequence[Port], clock: Clock, binned: bool
) -> Tensor | dict[str, Tensor]:
    """`binned` says whether a bin width was given."""
    lone = len(ports) == 1 and ports[0].size == 1 and not binned
    table = read_table(path, lambda names: bool(_step_columns(names)), lone=lone)
    if len(ports) != 1:
        names = ", ".join(port.name for port in ports)
        raise NmcError(f"expected the inputs {names} by name in a .npz file, found a table")
    fields, spare = event_fields(table.header), table.width - ports[0].size
    # "time, x, y, z" is an accelerometer's raster if it fits the model.
    if fields and (binned or "p" in fields or spare != 1):
        columns = table.read([[table.header.index(name)] for name in fields.values()])
        return {field: column[:, 0] for field, column in zip(fields, columns, strict=True)}
    if clock.over_time:
        _refuse_spike_list(table, spare)
    if binned and spare not in (0, 1) and table.width <= 4:
        found = ", ".join(table.header) or "none"
        raise NmcError(f"expected a header that names the events' x, y, p and t, found {found}")
    columns, counters = range(table.width), _step_columns(table.header)
    if counters and spare == 1:
        others = [column for column in columns if column != counters[0]]
        # The step column shows whether an empty row stands for a step.
        times, raster = table.read([counters[:1], others])
        _check_steps(table, counters[0], times[:, 0], clock)
        return raster
    (raster,) = table.read([columns], skip_empty=False)
    for column in counters if spare == 0 else ():
        if _may_count(table.header[column], raster[:, column], clock):
            raise NmcError(
                f"column {column + 1} seems to count the steps, which leaves {table.width - 1} "
                f"for an input of {table.width}",
                hint="if it is an input, give it another name",
            )
    return raster


def _matching(pattern: str, header: list[str]) -> list[int]:
    return [k for k, name in enumerate(header) if re.fullmatch(pattern, name, re.IGNORECASE)]


def _step_columns(header: list[str]) -> list[int]:
    return [0] * (header[:1] == [""]) + _matching(f"{_COUNTER}|{TIME}", header)


def _may_count(name: str, values: Tensor, clock: Clock) -> bool:
    """Whether a column with the name of a step column behaves as one, and not as an input."""
    gaps = np.diff(values)
    if not clock.over_time:
        return len(gaps) > 1 and gaps[0] > 0 and np.allclose(gaps, gaps[0], rtol=_TOLERANCE, atol=0)
    # Among columns called s, t and u, it is an input unless it only rises, or passes 1.
    return name.lower() != "t" or bool((gaps.any() and gaps.min() >= 0) or values.max() > 1)


def _refuse_spike_list(table: Table, spare: int) -> None:
    """Its neurons may count from 0 or from 1, and its times have no stated origin."""
    named, is_pair = _matching(_NEURON, table.header), table.width == 2
    perhaps = _matching(_PERHAPS_NEURON, table.header) if is_pair else []
    hint = (
        "call its columns t and x, number the neurons from 0, and give --bin-width; step 0 then "
        "starts at the first spike. If it is a raster, head its columns with other names"
    )
    for column in named or perhaps:
        times = {*_step_columns(table.header), *_matching(".*time.*", table.header)} - {column}
        if times and not np.any(table.numbers([column]) % 1):
            raise NmcError(f"'{', '.join(table.header)}' heads a list of spikes", hint=hint)
    if is_pair and spare == 0 and not table.header:
        pair = table.numbers([0, 1]).T
        for times, neurons in (pair, pair[::-1]):
            rises = times.max() > 1 and np.diff(times).min(initial=0) >= 0
            if rises and len(np.unique(times)) > 2 and np.isin(neurons, (0, 1)).all():
                raise NmcError("this may be a raster, or a list of spikes", hint=hint)


def _check_steps(table: Table, column: int, times: Tensor, clock: Clock) -> None:
    """Each row must lie one step after the last."""
    if not len(gaps := np.diff(times)):
        return
    name, gap = table.header[column], float(gaps[0])
    if (uneven := (gaps <= 0) | ~np.isclose(gaps, gap, rtol=_TOLERANCE, atol=0)).any():
        raise NmcError(
            f"expected a row for every step, but column {column + 1} does not rise evenly",
            table.place(int(uneven.argmax()) + 1),
        )
    is_time = bool(_matching(TIME, [name])) or bool(np.any(times % 1))
    unit = _unit(name, "".join(table.units[column : column + 1]))
    if not clock.over_time or (gap == 1 and unit is None):
        return
    if not (is_time or unit):
        raise NmcError(
            f"expected a row for every step, but column {column + 1} rises by {gap:g}",
            table.place(1),
            hint="add the rows that are missing; if none is, delete the column",
        )
    dt, lengths = clock.dt, [gap * _SECONDS[each] for each in ([unit] if unit else _SECONDS)]
    if dt is None or not np.isclose(lengths, dt, rtol=_TOLERANCE, atol=0).any():
        raise NmcError(
            f"the rows are {gap:g}{f' {unit}' if unit else ''} apart, but the model's step is "
            + (f"{dt:g} s" if dt else "not recorded"),
            table.place(1),
            hint="resample the input or change dt; to take each row as a step, delete the column",
        )


def _unit(name: str, below: str) -> str | None:
    """As in 'time_ms', or in a row of units."""
    for pattern, text in ((TIME, name), (UNIT, below)):
        if (found := re.fullmatch(pattern, text, re.IGNORECASE)) and found["unit"]:
            unit = found["unit"].lower()
            spelt = {"millis": "ms", "nanos": "ns"}.get(unit, unit)
            return spelt if spelt in _SECONDS else "us"
    return None
