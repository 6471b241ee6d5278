"""Turning arrays into a Cairo program's cells and back. Artifacts carry a copy of this file."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Machine = Callable[[int, list[int], list[int], range, range], Sequence[list[int]]]
"""Takes the count, inputs and state, and gives the cells asked for of the outputs and state."""


class Stopped(Exception):
    """The inputs do not fit, or the program met a fault."""


class Failed(Exception):
    """The program asserted what is false. The argument is the status that it wrote before."""


def _cells(port: Any, coding: Any, x: NDArray[Any], count: int) -> NDArray[np.int64]:
    x, (low, high), unit = x.reshape(count, coding["cells"]), coding["limits"], coding["unit"]
    whole = np.rint(x.astype(np.float64) / unit) if x.dtype.kind == "f" or unit != 1 else x
    if (wrong := x[~((whole >= np.int64(low)) & (whole <= np.int64(high)))]).size:
        raise Stopped(
            f"expected values from {low * unit:g} to {high * unit:g} in '{port['name']}', "
            f"found {wrong[0]:g}"
        )
    return whole.astype(np.int64)


def _values(port: Any, coding: Any, cells: NDArray[np.int64]) -> NDArray[Any]:
    shape = (len(cells), *port["shape"])
    if port["dtype"] != "float32":
        return cells.astype(port["dtype"]).reshape(shape)
    y = np.full((len(cells), math.prod(port["shape"])), np.nan, np.float32)
    unit, offset = (np.array(coding.get(key, 0), np.float32) for key in ("unit", "offset"))
    y[:, coding.get("indices", slice(None))] = cells.astype(np.float32) * unit + offset
    return y.reshape(shape)


class Host:
    def __init__(self, interface: Any, machine: Machine) -> None:
        self.interface, self.machine, self._cells = interface, machine, interface["cells"]
        self.reset()

    def reset(self) -> None:
        self.state: list[int] = [0] * (self._cells["history"] * self._cells["state"])

    def step(self, inputs: Sequence[NDArray[Any]], count: int) -> list[NDArray[Any]]:
        """One run of the program. Each array holds `count` steps, samples or calls."""
        takes, gives = (
            [*zip(self.interface[side], self._cells[side], strict=True)]
            for side in ("inputs", "outputs")
        )
        columns = [_cells(*port, x, count) for port, x in zip(takes, inputs, strict=True)]
        flat: list[int] = np.hstack(columns).reshape(-1).tolist() if columns else []
        ends = np.cumsum([coding["cells"] for _, coding in gives]).tolist()
        first = count * self._cells["state"]
        wanted = range(count * ends[-1]), range(first, first + len(self.state))
        try:
            outputs, self.state = self.machine(count, flat, self.state, *wanted)
        except Failed as failure:
            raise Stopped(f"the program stopped at {self._cause(*failure.args)}") from None
        parts = np.hsplit(np.array(outputs, np.int64).reshape(count, ends[-1]), ends[:-1])
        return [_values(*port, part) for port, part in zip(gives, parts, strict=True)]

    def _cause(self, status: object) -> str:
        if status == 1:
            return "a division by zero, or one that overflows"
        if status != 3:
            return "an assertion that does not hold"
        if self.interface["kind"] == "scalars":
            return "a failed cf.assert"
        return "a value beyond the range of its fixed point (see fraction_bits), or of log or sqrt"
