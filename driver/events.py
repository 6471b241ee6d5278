"""Counting lists of events into frames."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from ..dialects.arrays import Shape, Tensor
from ..interpreter.execution.runner import input_ports
from ..support.diagnostics import NmcError, UsageError, log
from ..support.limits import MAX_BINS, MAX_COUNTS

if TYPE_CHECKING:
    from .api import Model

# A µ that was not saved as UTF-8 arrives as U+FFFD.
UNIT = r"[(\[]?(?P<unit>(?:[numµμ\ufffd]|nano|micro|milli)?s)(?:ec|econd)?s?[)\]]?"
TIME = rf"(?:t|ts|times?|time[ _]?stamps?)(?:[ _/]*(?:in[ _])?{UNIT})?"
_SPELLINGS = {
    "t": TIME,
    "p": r"p|pol|polarity",
    "y": r"y",
    "x": r"x",
}


def event_fields(names: Iterable[str]) -> dict[str, str]:
    """Which names stand for t, p, y and x. Empty unless they make an event list."""
    matches = {
        field: [name for name in names if re.fullmatch(pattern, name.strip(), re.IGNORECASE)]
        for field, pattern in _SPELLINGS.items()
    }
    if not (matches["t"] and matches["x"]):
        return {}
    for field, found in matches.items():
        if len(found) > 1:
            raise NmcError(f"expected one field for {field}, found {' and '.join(found)}")
    return {field: found[0] for field, found in matches.items() if found}


def bin_events(
    events: Any, shape: "Model | Sequence[int]", bin_width: float, steps: int | None = None
) -> Tensor:
    """Count events with fields x, y, p and t into [time, *shape], whose axes are p, y and x.

    `events` is a structured array or a dict of columns. A list of those, or a dict with `offsets`,
    gives [batch, time, *shape]. Each sample starts at its earliest event, and `bin_width` is in the
    units of t. `steps` cuts or pads the time axis. `shape` may be a model, for its input.
    """
    if not 0 < bin_width < math.inf:
        raise UsageError(f"expected a positive bin width, found {bin_width}")
    if steps is not None and steps < 1:
        raise UsageError(f"expected at least 1 step, found {steps}")
    columns, offsets = _gathered(events)
    times = columns.pop("t")
    if not times.size and steps is None:
        raise NmcError("there are no events, so their duration is unknown", hint="give --steps")
    size = math.prod(shape := _frame_shape(shape))
    places = _places(columns, shape) if times.size else np.zeros(0, np.int64)
    spans = [slice(*pair) for pair in pairwise([0, len(times)] if offsets is None else offsets)]
    bins = [_bins(times[span], bin_width) for span in spans]
    needed = max((float(sample.max(initial=0)) for sample in bins), default=0) + 1
    length = steps or needed
    if (steps is None and needed > MAX_BINS) or len(spans) * length * size > MAX_COUNTS:
        first, last = (times.min(), times.max()) if times.size else (0, 0)
        raise NmcError(
            f"a bin width of {bin_width:g} gives {len(spans)} x {length:,.0f} bins of {size} "
            "counts, which is too many",
            hint=f"the width is in the units of t, which runs from {first} to "
            f"{last}; widen it, or take fewer --steps or samples",
        )
    frames = np.zeros((len(spans), int(length) * size), np.uint8)
    dropped = 0
    for index, (span, sample) in enumerate(zip(spans, bins, strict=True)):
        kept = sample < length
        cells = sample[kept].astype(np.int64) * size + places[span][kept]
        dropped += len(sample) - len(cells)
        cells, counts = np.unique(cells, return_counts=True)
        if counts.max(initial=0) > np.iinfo(frames.dtype).max:
            frames = frames.astype(np.int32)
        frames[index, cells] = counts
    if dropped:
        log.warning(
            "dropped %d of %d events, which lie beyond step %d", dropped, len(times), length
        )
    if needed == 1 and times.size and times.min() < times.max():
        log.warning("all events fall into one bin; the bin width is in the units of t")
    frames = frames.reshape(len(spans), int(length), *shape)
    return frames[0] if offsets is None else frames


def _frame_shape(given: Any) -> Shape:
    if not hasattr(given, "module"):
        return tuple(np.atleast_1d(given).tolist())
    if len(ports := input_ports(given.module)) != 1:
        raise NmcError(f"events feed a model with one input, found {len(ports)}")
    return ports[0].shape


def _gathered(events: Any) -> tuple[dict[str, Tensor], list[int] | None]:
    """The columns of all samples, and where each sample starts if there are several."""
    if type(events) in (list, tuple):
        samples = [_columns(sample) for sample in events]
        if len({tuple(sample) for sample in samples}) != 1:
            raise NmcError("expected one or more samples of events, all with the same fields")
        joined = {key: np.concatenate([sample[key] for sample in samples]) for key in samples[0]}
        return joined, [0, *np.cumsum([len(sample["t"]) for sample in samples]).tolist()]
    columns = _columns(events)
    if "offsets" not in _names(events):
        return columns, None
    given, total = np.asarray(events["offsets"]), len(columns["t"])
    offsets: list[int] = given.tolist() if given.ndim == 1 and given.dtype.kind in "iu" else []
    if len(offsets) < 2 or (offsets[0], offsets[-1]) != (0, total) or offsets != sorted(offsets):
        raise NmcError(
            f"expected offsets to be whole numbers that rise from 0 to the {total} events, "
            f"found {np.array2string(given, threshold=8)}"
        )
    return columns, offsets


def _names(events: Any) -> list[str]:
    names: Any = events.keys() if hasattr(events, "keys") else np.asarray(events).dtype.names
    return [str(name) for name in (() if names is None else names)]


def _columns(events: Any) -> dict[str, Tensor]:
    if not (fields := event_fields(names := _names(events))):
        raise NmcError(
            "expected events with the fields x, y, p and t, found "
            f"{', '.join(names) or 'no fields'}"
        )
    columns = {field: np.asarray(events[name]) for field, name in fields.items()}
    for field, values in columns.items():
        if values.ndim != 1 or values.shape != columns["t"].shape:
            found = ", ".join(f"{key} {list(column.shape)}" for key, column in columns.items())
            raise NmcError(f"expected one value per event in each field, found {found}")
        if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
            raise NmcError(f"expected finite numbers in the events' {field}")
        if field != "t" and values.dtype.kind == "f" and (odd := values % 1 != 0).any():
            raise NmcError(f"expected whole numbers in the events' {field}, found {values[odd][0]}")
    return columns


def _bins(times: Tensor, width: float) -> Tensor:
    """Bin numbers as floats, which cannot overflow however wrong the width is."""
    if not times.size:
        return np.zeros(0)
    if times.dtype.kind == "f":
        elapsed = times.astype(np.float64) - float(times.min())
        noise = float(np.spacing(np.abs(times).max()))
    else:
        elapsed, noise = (times.astype(np.int64) - int(times.min())).astype(np.float64), 0.0
    # 0.003 / 0.001 is just under 3, and belongs in bin 3.
    return np.floor(elapsed / width + 1e-9 + min(noise / width, 1e-3))


def _places(given: dict[str, Tensor], shape: Shape) -> Tensor:
    """Each event's index in a flattened frame."""
    columns = {field: values.astype(np.int64) for field, values in given.items()}
    if "p" in columns and (np.abs(columns["p"]) == 1).all():
        columns["p"] = np.maximum(columns["p"], 0)
    sizes = _axes(columns, shape)
    for field, size in sizes.items():
        if (outside := (columns[field] < 0) | (columns[field] >= size)).any():
            index = int(outside.argmax())
            raise NmcError(
                f"expected {field} from 0 to {size - 1} for an input of shape {list(shape)}, "
                f"found {columns[field][index]} in event {index}",
                hint="leave out p to merge the polarities" if field == "p" and size == 1 else None,
            )
    places: Any = np.ravel_multi_index([columns[field] for field in sizes], tuple(sizes.values()))
    return places


def _axes(columns: dict[str, Tensor], shape: Shape) -> dict[str, int]:
    """The size of the axis that each field indexes. A field that says nothing needs none."""
    fields, sizes = list(columns), [size for size in shape if size > 1] or [1]
    one_polarity = "p" in columns and np.ptp(columns["p"]) == 0
    if len(fields) == len(shape) and not (one_polarity and shape[0] == 1) and shape[-1] > 1:
        return dict(zip(fields, shape, strict=True))
    idle = {"p": one_polarity, "y": "y" in columns and not columns["y"].any()}
    for field in "yp" if sizes[0] == 2 else "py":
        if idle[field] and len(fields) > len(sizes):
            fields.remove(field)
    if len(fields) == len(sizes):
        return dict(zip(fields, sizes, strict=True))
    # A flat input fixes the sensor's size only if the events reach all of its edges.
    extents = {field: int(columns[field].max()) + 1 for field in fields}
    if len(sizes) == 1 and math.prod(extents.values()) == sizes[0]:
        return extents
    raise NmcError(
        f"expected events that fill an input of shape {list(shape)}, found "
        f"[{', '.join(extents)}] up to {list(extents.values())}",
        hint="bin them with nmc.bin_events and the sensor's shape, then reshape the frames",
    )
