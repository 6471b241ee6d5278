"""The one unit of a description's bare times."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...dialects.arrays import Tensor
from .entries import SECONDS, Entry, spellings

_UNITS = spellings({"s": "sec seconds", "ms": "msec milliseconds", "us": "µs microseconds"})
_SHORTEST_STEP, _LONGEST_STEP = 1e-5, 1.0
_PLAUSIBLE = {"tau": (1.0, 10.0), "delay": (0.1, 1.0)}
"""The fewest steps, and the seconds that it stays below."""
_SLACK = 1 - 1e-6


@dataclass(frozen=True)
class Time:
    """A time constant, or a delay or the like. It is in `unit`, or else in the file's."""

    kind: Literal["tau", "delay"]
    values: Tensor
    unit: str | None
    label: str = ""

    @staticmethod
    def at(entry: Entry, key: str, kind: Literal["tau", "delay"]) -> "Time":
        values, unit = entry.time(key)
        return Time(kind, values[values > 0], unit, f"{entry.spelt[key]}: {values.max():g}")

    def seconds(self, unit: str) -> Tensor:
        return self.values * SECONDS[self.unit or unit]

    def is_too_short(self, unit: str, step: float) -> bool:
        return bool(self.seconds(unit).min() < _PLAUSIBLE[self.kind][0] * step * _SLACK)

    def is_too_long(self, unit: str) -> bool:
        return bool(self.seconds(unit).max() >= _PLAUSIBLE[self.kind][1] * _SLACK)


IMPLIED = Time("tau", np.array([20.0]), "ms")
"""Stands for what is in real time without saying so, such as a default time constant."""


def unit_of(top: Entry, times: Sequence[Time], usual_step: float, is_given: bool) -> str:
    """As stated, or the only one that is plausible for all bare times together.

    `usual_step` is the step of a file that has none, and `is_given` whether the user chose it.
    """
    if "time_unit" in top:
        return top.choice("time_unit", _UNITS, "")
    dt = Time.at(top, "dt", "tau") if "dt" in top else Time("tau", np.array([usual_step]), "s")
    if dt.values.size != 1:
        raise top.refuse("dt", "one number above 0")
    times = [time for time in times if time.values.size]
    if not (bare := [time for time in (dt, *times) if time.unit is None]):
        return "s"
    steps = {unit: dt.seconds(unit).item() for unit in ("ms", "s")}
    if dt.unit is None and is_given:
        for unit, step in steps.items():
            if np.isclose(step, usual_step, atol=0):
                return unit
    fitting = [unit for unit, step in steps.items() if _is_plausible(dt, times, unit, step)]
    if len(fitting) != 1 and len(bare) > len(times) and dt.unit is None:
        # Only ratios count. But 'dt: 0.001' beside 'tau: 20', or the reverse, mixes two units.
        is_mixed = any(time.is_too_short("s", steps["s"]) for time in times)
        is_mixed |= steps["ms"] < _SHORTEST_STEP and any(time.is_too_long("s") for time in times)
        if fitting or not is_mixed:
            fitting = ["ms" if steps["s"] >= 0.05 else "s"]
    if len(fitting) != 1:
        found = ", ".join(list(dict.fromkeys(time.label for time in bare))[:4])
        doubt = "may be in ms or in seconds" if fitting else "fit no one unit"
        raise top.error(
            f"the times without a unit ({found}) {doubt}",
            "add the line 'time_unit: ms' or 'time_unit: s' at the top, or give each its unit, "
            "as in '20 ms'",
        )
    text = f"bare times are in {fitting[0]}; state it with 'time_unit: {fitting[0]}'"
    top.document.notes.add("time_unit", text)
    return fitting[0]


def _is_plausible(dt: Time, times: Sequence[Time], unit: str, step: float) -> bool:
    if dt.unit is None and not _SHORTEST_STEP * _SLACK <= step <= _LONGEST_STEP:
        return False
    # A time with a unit is evidence only about a step that has none.
    doubtful = [time for time in times if None in (time.unit, dt.unit)]
    return not any(
        time.is_too_short(unit, step) or (time.unit is None and time.is_too_long(unit))
        for time in doubtful
    )
