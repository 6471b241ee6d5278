"""Signals that are mostly zero, and the lists of events as which users give and get them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, cast

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.ports.networks import Port
from ...support.diagnostics import NmcError, suggest
from .inputs import checked_values

FIELDS: tuple[str, ...] = "sample", "step", "neuron", "value"
_LARGEST = 2**31 - 1


@dataclass(frozen=True)
class Listed:
    """A [batch, steps, size] signal as its `values` other than zero, by rising flat `cells`."""

    shape: tuple[int, int, int]
    cells: Tensor
    values: Tensor
    batched: bool = True
    """Otherwise it is one sample, which the user gave without an axis for that."""

    @staticmethod
    def of(signal: Signal) -> Listed:
        if isinstance(signal, Listed):
            return signal
        # NaN stands for a neuron that was removed.
        cells = np.flatnonzero(np.abs(flat := signal.reshape(-1)) > 0)
        return Listed((*signal.shape[:2], math.prod(signal.shape[2:])), cells, flat[cells])

    @staticmethod
    def silent(shape: tuple[int, int, int]) -> Listed:
        return Listed(shape, np.zeros(0, np.int64), np.zeros(0, np.uint8))

    @staticmethod
    def summed(shape: tuple[int, int, int], cells: Tensor, values: Tensor | None) -> Listed:
        """From cells in any order. Each adds its value, or else 1."""
        cells, which = np.unique(cells, return_inverse=True)
        totals = np.bincount(which, values, cells.size)
        return Listed(shape, cells[totals != 0], totals[totals != 0])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, spans: tuple[slice, slice]) -> Listed:
        """Some samples, and some steps of those."""
        (batch, steps, size), (samples, span) = self.shape, spans
        samples, span = range(batch)[samples], range(steps)[span]
        corners = (np.arange(samples.start, samples.stop) * steps + span.start) * size
        first, last = np.searchsorted(self.cells, [corners, corners + len(span) * size])
        counts: Tensor = last - first
        skipped: Tensor = np.asarray(first) - counts.cumsum() + counts
        chosen = np.arange(int(counts.sum())) + skipped.repeat(counts)
        moves = (np.arange(len(samples)) * len(span) * size - corners).repeat(counts)
        return Listed(
            (len(samples), len(span), size), self.cells[chosen] + moves, self.values[chosen]
        )

    @property
    def indices(self) -> tuple[Tensor, ...]:
        """The sample, the step and the neuron of each value."""
        rows, neurons = np.divmod(self.cells, self.shape[2])
        return *np.divmod(rows, max(1, self.shape[1])), neurons

    def events(self, batched: bool) -> Tensor:
        columns = dict(zip(FIELDS, (*self.indices, self.values), strict=True))
        types = [(key, np.float32 if key == "value" else np.int32) for key in FIELDS[not batched :]]
        events = np.empty(self.cells.size, types)
        for key, _ in types:
            events[key] = columns[key]
        return events


Signal: TypeAlias = Tensor | Listed


def frames(signal: Signal, dtype: type[np.generic] | None = None) -> Tensor:
    """Without a `dtype`, a list gives bytes if they can hold it."""
    if not isinstance(signal, Listed):
        return signal
    if dtype is None:
        with np.errstate(invalid="ignore"):
            are_bytes = np.array_equal(signal.values.astype(np.uint8), signal.values)
        dtype = np.uint8 if are_bytes else np.float32
    whole = np.zeros(math.prod(signal.shape), dtype)
    whole[signal.cells] = signal.values
    return whole.reshape(signal.shape)


def are_events(x: Any) -> bool:
    """Whether a user's input is events, or of several by name any is."""
    if isinstance(x, np.ndarray):
        names = cast("Tensor", x).dtype.names
        return names is not None and {"step", "neuron"} <= set(names)
    return any(are_events(x[name]) for name in x) if hasattr(x, "keys") else isinstance(x, Listed)


def listed_inputs(
    ports: Sequence[Port], given: Sequence[Any], steps: int | None
) -> tuple[list[Listed], bool]:
    """Each port's events, within its range; and whether they name samples.

    Without `steps`, the run ends with the last event.
    """
    if not all(map(are_events, given)):
        raise NmcError("expected all inputs as events, or none")
    if isinstance(given[0], Listed):
        signals, batched = list(given), given[0].batched
    else:
        tables = [*map(_columns, ports, given)]
        ends = [max(int(t[key].max(initial=-1)) for t in tables) + 1 for key in FIELDS[:2]]
        if steps is not None and ends[1] > steps:
            raise NmcError(f"expected events within {steps} steps, found one at step {ends[1] - 1}")
        if not (steps := steps or ends[1]):
            raise NmcError("there are no events, so their duration is unknown", hint="give steps")
        signals, batched = list[Listed](), any("sample" in x.dtype.names for x in given)
        for port, table in zip(ports, tables, strict=True):
            if math.prod(shape := (max(1, ends[0]), steps, port.size)) >= 2**63:
                raise NmcError(f"events over {list(shape)} samples, steps and neurons are too many")
            cells = (table["sample"] * steps + table["step"]) * port.size + table["neuron"]
            signals.append(Listed.summed(shape, cells, table.get("value")))
    pairs = zip(ports, signals, strict=True)
    return [replace(x, values=checked_values(port, x.values)) for port, x in pairs], batched


def _columns(port: Port, events: Tensor) -> dict[str, Tensor]:
    columns: dict[str, Tensor] = {"sample": np.zeros(events.size, np.int64)}
    for key in events.dtype.names or ():
        if key not in FIELDS:
            raise NmcError(f"events have no field '{key}'", hint=suggest(key, FIELDS))
        values: Tensor = events[key]
        if values.ndim != 1 or values.dtype.kind not in "biuf":
            raise NmcError(f"expected a number for each event in '{key}'")
        most = port.size - 1 if key == "neuron" else _LARGEST - 1
        if key != "value":
            with np.errstate(invalid="ignore"):
                wrong = values[~((values >= 0) & (values <= most) & (values % 1 == 0))]
            if wrong.size:
                raise NmcError(
                    f"expected each {key} of input '{port.name}' to be a whole number from 0 to "
                    f"{most}, found {wrong[0]}"
                )
        columns[key] = values.astype(np.float64 if key == "value" else np.int64)
    return columns
