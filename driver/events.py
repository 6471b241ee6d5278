"""Counting lists of events into frames."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from ..dialects.arrays import Shape, Tensor
from ..interpreter.execution.runner import input_ports
from ..interpreter.execution.sparse import Listed
from ..support.diagnostics import NmcError, UsageError, log
from ..support.limits import MAX_BINS, MAX_COUNTS

if TYPE_CHECKING:
    from .api import Model

# A µ that was not saved as UTF-8 arrives as U+FFFD.
UNIT = r"[(\[]?(?P<unit>(?:[numµμ\ufffd]|nano|micro|milli)?s)(?:ec|econd)?s?[)\]]?"
TIME = rf"(?:t|ts|times?|time[ _]?stamps?)(?:[ _/]*(?:in[ _])?{UNIT})?"
_SPELLINGS = {
    "t": TIME,
    "p": r"p|pol|polarity|on",
    "y": r"y",
    "x": r"x",
}
_FIT = "--crop and --downscale make the picture smaller"
_CHUNK_BYTES = 2**24

Columns: TypeAlias = dict[str, Tensor]
Ranges: TypeAlias = dict[str, tuple[int, int]]


def event_fields(names: Iterable[str]) -> dict[str, str]:
    """Which names stand for t, p, y and x. Empty unless they make an event list."""
    matches = {
        key: [name for name in names if re.fullmatch(pattern, name.strip(), re.IGNORECASE)]
        for key, pattern in _SPELLINGS.items()
    }
    if not (matches["t"] and matches["x"]):
        return {}
    for key, found in matches.items():
        if len(found) > 1:
            raise NmcError(f"expected one field for {key}, found {' and '.join(found)}")
    return {key: found[0] for key, found in matches.items() if found}


@dataclass(frozen=True)
class Binning:
    """How events become frames. Times are in the units of t."""

    bin_width: float | None = None
    steps: int | None = None
    start: float | None = None
    """When step 0 begins. By default, at each sample's earliest event."""
    crop: Sequence[int] | None = None
    """The x and y of the first pixel that is kept, then the width and the height."""
    downscale: int = 1
    """How many pixels along x, and along y, become one."""

    def __post_init__(self) -> None:
        if self.bin_width is not None and not 0 < self.bin_width < math.inf:
            raise UsageError(f"expected a positive bin width, found {self.bin_width}")
        if self.steps is not None and self.steps < 1:
            raise UsageError(f"expected at least 1 step, found {self.steps}")
        if self.start is not None and not abs(self.start) < 2**63:
            raise UsageError(f"expected a start time, found {self.start}")
        if not _are_whole([self.downscale], [1]):
            raise UsageError(f"expected a whole downscale of 1 or more, found {self.downscale}")
        if self.crop is not None and not _are_whole(self.crop, [0, 0, 1, 1]):
            raise UsageError(f"expected a crop of x, y, width and height, found {self.crop}")

    @property
    def width(self) -> float:
        if self.bin_width is None:
            raise UsageError(
                "a list of events needs --bin-width",
                hint="give the length of a step in the units of t, such as 1000 for 1 ms in µs",
            )
        return self.bin_width

    def viewed(self, columns: Columns) -> Columns:
        """The events within the crop, at their places in the smaller picture."""
        if self.crop is None and self.downscale == 1:
            return columns
        axes = {key: columns[key].astype(np.int64) for key in "xy" if key in columns}
        kept: Any = slice(None)
        if self.crop is not None:
            corner, sizes = dict(zip("xy", self.crop, strict=False)), self.sensor({}, 1)
            axes = {key: values - corner[key] for key, values in axes.items()}
            kept = np.all([(v >= 0) & (v < sizes[key]) for key, v in axes.items()], axis=0)
        moved = {key: values // self.downscale for key, values in axes.items()}
        return {key: values[kept] for key, values in (columns | moved).items()}

    def sensor(self, sizes: Mapping[str, int], downscale: int | None = None) -> dict[str, int]:
        """What is known of the smaller picture's size, given what is known of the sensor's."""
        known = {**sizes, **dict(zip("xy", (self.crop or ())[2:], strict=False))}
        by = downscale or self.downscale
        return {key: size if key == "p" else -(-size // by) for key, size in known.items()}


def crop_of(text: str | None) -> list[int] | None:
    """The crop that a flag such as 80,0,480,480 gives."""
    if text is not None and not re.fullmatch(r" *[0-9]{1,9}( *, *[0-9]{1,9}){3} *", text):
        raise UsageError(f"expected --crop X,Y,WIDTH,HEIGHT in whole pixels, found '{text}'")
    return None if text is None else [int(word) for word in text.split(",")]


def _are_whole(given: Any, least: Sequence[int]) -> bool:
    values = np.asarray(given)
    is_listed = values.shape == (len(least),) and values.dtype.kind in "iu"
    return is_listed and bool(np.all((values >= least) & (values < 2**31)))


@dataclass(frozen=True)
class Events:
    """The columns of one or more samples, with what their file says about them."""

    columns: Columns
    """p, y, x and t. With `value`, each adds that much in place of 1."""
    offsets: list[int] | None = None
    """Where each sample starts, if there is a batch."""
    sensor: Mapping[str, int] = field(default_factory=dict[str, int])

    @staticmethod
    def of(events: Any) -> "Events":
        return Events(*_gathered(events))


def bin_events(
    events: Any,
    shape: "Model | Sequence[int]",
    bin_width: float,
    steps: int | None = None,
    *,
    start: float | None = None,
    crop: Sequence[int] | None = None,
    downscale: int = 1,
    result: Literal["dense", "events"] = "dense",
) -> Tensor:
    """Count events with fields x, y, p and t into [time, *shape], whose axes are p, y and x.

    `events` is a structured array or a dict of columns. A list of those, or a dict with `offsets`,
    gives [batch, time, *shape]. Each sample starts at `start`, or else at its earliest event, and
    `bin_width` is in the units of t. `steps` cuts or pads the time axis. `shape` may be a model,
    for its input. `crop` is (x, y, width, height), and `downscale` then merges that many pixels
    along each axis. A `result` of "events" lists the counts, as `Model.run` takes them.
    """
    binning = Binning(bin_width, steps, start, crop, downscale)
    if result not in ("dense", "events"):
        raise UsageError(f"expected the result dense or events, found '{result}'")
    given = Events.of(events), _frame_shape(shape), binning
    return frames_of(*given) if result == "dense" else (y := listed_of(*given)).events(y.batched)


def frames_of(events: Events, shape: Shape, binning: Binning) -> Tensor:
    listed = listed_of(events, shape, binning, as_frames=True)
    values = listed.values.astype(np.float32 if "value" in events.columns else np.int32)
    is_small = values.dtype == np.int32 and values.max(initial=0) < 256
    frames = np.zeros(math.prod(listed.shape), np.uint8 if is_small else values.dtype)
    frames[listed.cells] = values
    return frames.reshape(*listed.shape[events.offsets is None : 2], *shape)


def listed_of(events: Events, shape: Shape, binning: Binning, as_frames: bool = False) -> Listed:
    """The count in each bin that has one. Only `as_frames` is their number of bins limited."""
    times, offsets, size = events.columns["t"], events.offsets, math.prod(shape)
    width, spans = binning.width, [*pairwise([0, len(times)] if offsets is None else offsets)]
    samples = [times[first:last] for first, last in spans]
    bins = np.concatenate([_bins(t, binning.start, width) for t in samples])
    ends = (times.min(), times.max()) if times.size else None
    length = _length(binning, ends, float(bins.max(initial=-1)) + 1, len(spans), size * as_frames)
    _report(int((bins >= length).sum()), len(times), length, ends, bins.max(initial=-1) == 0)
    rows = bins + np.repeat(np.arange(len(spans)) * length, [len(t) for t in samples])
    seen = binning.viewed(events.columns | {"t": np.where((bins >= 0) & (bins < length), rows, -1)})
    whole = len(spans), length, size
    if (kept := seen["t"] >= 0).size:
        places = _places(seen, _axes(_ranges(seen), shape, binning.sensor(events.sensor)), shape)
        cells = seen["t"][kept].astype(np.int64) * size + places[kept]
        listed = Listed.summed(whole, cells, seen["value"][kept] if "value" in seen else None)
    else:
        listed = Listed.silent(whole)
        if times.size:
            _warn_of_crop()
    return replace(listed, batched=offsets is not None)


class Frames:
    """One recording as chunks of [time, *shape], in memory that does not grow with its length.

    `packets` reads it from its start. It is read once here, to check it and to find its extent.
    """

    def __init__(
        self,
        packets: Callable[[], Iterator[Columns]],
        sensor: Mapping[str, int],
        shape: Shape,
        binning: Binning,
    ) -> None:
        self._packets, self._shape, self._binning = packets, shape, binning
        width, self._size = binning.width, math.prod(shape)
        if width < 1:
            raise UsageError(f"expected a bin width of 1 or more microseconds, found {width:g}")
        ranges, self._count, (first, last), late, gap = self._survey()
        ends = (first, last) if self._count else None
        self._start = first if binning.start is None else binning.start
        needed = _bins(np.array([last]), self._start, width)[0] + 1 if self._count else 0
        # Without this, one damaged time would have the run wait for ever.
        silence = max(gap, first - self._start) / width
        self.steps = _length(binning, ends, needed if silence > MAX_BINS else min(needed, 1), 1, 1)
        self.steps = binning.steps or int(needed)
        self._ends, self._needed = ends, needed
        self._chunk = max(1, _CHUNK_BYTES // self._size)
        # Events may come out of order, so a step is complete only this much later.
        self._spare = min(math.ceil(late / width), self.steps)
        _length(Binning(width, self._spare + 1), ends, 1, 1, self._size)
        known = binning.sensor(sensor)
        self._axes = _axes(ranges, shape, known) if ranges else {}
        if ranges:
            _places({key: np.array(both) for key, both in ranges.items()}, self._axes, shape, False)
        elif self._count:
            _warn_of_crop()

    def _survey(self) -> tuple[Ranges, int, tuple[int, int], int, int]:
        """The ranges in view, the events, their times' range, and the most that time goes back
        and that it jumps ahead."""
        ranges: Ranges = {}
        count = first = last = late = gap = 0
        for packet in self._packets():
            times = packet["t"].astype(np.int64)
            first, last = (first, last) if count else (int(times[0]),) * 2
            latest = np.maximum(np.maximum.accumulate(times), last)
            late = max(late, int((latest - times).max()))
            gap = max(gap, int(np.diff(latest, prepend=last).max()))
            count, first, last = count + times.size, min(first, int(times.min())), int(latest[-1])
            for key, own in _ranges(self._binning.viewed(packet)).items():
                both = *own, *ranges.get(key, own)
                ranges[key] = min(both), max(both)
        return ranges, count, (first, last), late, gap

    def whole(self) -> Tensor:
        _length(self._binning, self._ends, self._needed, 1, self._size)
        return next(self._chunks(self.steps))

    def listed(self) -> Listed:
        cells = np.concatenate([np.zeros(0, np.int64), *self._cells()])
        return replace(Listed.summed((1, self.steps, self._size), cells, None), batched=False)

    def __iter__(self) -> Iterator[Tensor]:
        return self._chunks(self._chunk)

    def _chunks(self, chunk: int) -> Iterator[Tensor]:
        size, done = self._size, 0
        window = min(chunk + self._spare, self.steps) * size
        frames = np.zeros(window, np.uint8)

        def advance() -> Tensor:
            nonlocal frames, done
            ready, count = frames, min(chunk, self.steps - done)
            frames, done = np.zeros(window, ready.dtype), done + count
            frames[: window - count * size] = ready[count * size :]
            return ready[: count * size].reshape(count, *self._shape)

        for cells in self._cells():
            while (beyond := cells >= done * size + window).any():
                frames, cells = _counted(frames, cells[~beyond] - done * size), cells[beyond]
                yield advance()
            frames = _counted(frames, cells - done * size)
        while done < self.steps:
            yield advance()

    def _cells(self) -> Iterator[Tensor]:
        """For each packet, its events' places in the flattened [time, *shape]."""
        reached = 0
        for packet in self._packets():
            bins = _bins(packet["t"], self._start, self._binning.width)
            reached += int((bins < self.steps).sum())
            seen = self._binning.viewed(packet | {"t": bins})
            if (kept := (seen["t"] >= 0) & (seen["t"] < self.steps)).any():
                places = _places(seen, self._axes, self._shape)[kept]
                yield seen["t"][kept].astype(np.int64) * self._size + places
        _report(self._count - reached, self._count, self.steps, self._ends, self._needed == 1)


def _length(
    binning: Binning, ends: tuple[Any, Any] | None, needed: float, samples: int, size: int
) -> int:
    """The steps of each sample, unless they are none or too many. `ends` is the range of t."""
    steps, (first, last) = binning.steps, ends or (0, 0)
    if ends is None and steps is None:
        raise NmcError("there are no events, so their duration is unknown", hint="give --steps")
    if needed < 1 and ends:
        raise NmcError(
            f"all events lie before the start, {binning.start:.15g}",
            hint=f"it is a value of t, which runs from {first} to {last}",
        )
    length = steps or needed
    if (steps is None and needed > MAX_BINS) or samples * length * size > MAX_COUNTS:
        raise NmcError(
            f"a bin width of {binning.width:g} gives {samples} x {length:,.0f} bins of {size} "
            "counts, which is too many",
            hint=f"the width is in the units of t, which runs from {first} to "
            f"{last}; widen it, or take fewer --steps or samples",
        )
    return int(length)


def _report(dropped: int, count: int, steps: int, ends: tuple[Any, Any] | None, one: bool) -> None:
    if dropped:
        span = f"; t runs from {ends[0]} to {ends[1]}" if ends and dropped == count else ""
        log.warning(
            "dropped %d of %d events, which lie beyond step %d%s", dropped, count, steps, span
        )
    if one and ends and ends[0] < ends[1]:
        log.warning("all events fall into one bin; the bin width is in the units of t")


def _warn_of_crop() -> None:
    log.warning("no event lies within the crop, which is x, y, width and height")


def _counted(frames: Tensor, cells: Tensor) -> Tensor:
    """Add 1 to each of these cells. Bytes become i32 if they would overflow."""
    cells, counts = np.unique(cells, return_counts=True)
    if (totals := frames[cells] + counts).max(initial=0) > np.iinfo(frames.dtype).max:
        frames = frames.astype(np.int32)
    frames[cells] = totals
    return frames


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
    columns = {key: np.asarray(events[name]) for key, name in fields.items()}
    for key, values in columns.items():
        if values.ndim != 1 or values.shape != columns["t"].shape:
            found = ", ".join(f"{key} {list(column.shape)}" for key, column in columns.items())
            raise NmcError(f"expected one value per event in each field, found {found}")
        if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
            raise NmcError(f"expected finite numbers in the events' {key}")
        if key != "t" and values.dtype.kind == "f" and (odd := values % 1 != 0).any():
            raise NmcError(f"expected whole numbers in the events' {key}, found {values[odd][0]}")
    if "p" in columns and (np.abs(columns["p"].astype(np.int64)) == 1).all():
        columns["p"] = columns["p"] > 0
    return columns


def _bins(times: Tensor, start: float | None, width: float) -> Tensor:
    """Bin numbers as floats, which cannot overflow however wrong the width is."""
    if not times.size:
        return np.zeros(0)
    zero: float = times.min().item() if start is None else start
    if times.dtype.kind == "f":
        elapsed = times.astype(np.float64) - zero
        noise = float(np.spacing(np.abs(times).max()))
    else:
        elapsed, noise = (times.astype(np.int64) - int(zero)) - (zero - int(zero)), 0.0
    # 0.003 / 0.001 is just under 3, and belongs in bin 3.
    return np.floor(elapsed / width + 1e-9 + min(noise / width, 1e-3))


def _ranges(columns: Columns) -> Ranges:
    found = {key: values for key in "pyx" if (values := columns.get(key)) is not None}
    return {key: (int(v.min()), int(v.max())) for key, v in found.items() if v.size}


def _places(
    columns: Columns, sizes: Mapping[str, int], shape: Shape, listed: bool = True
) -> Tensor:
    """Each event's index in a flattened frame. Errors give its number if they are all `listed`."""
    indices = [columns[key].astype(np.int64) for key in sizes]
    for (key, size), values in zip(sizes.items(), indices, strict=True):
        if (outside := (values < 0) | (values >= size)).any():
            index, hints = int(outside.argmax()), {"p": "leave out p to merge the polarities"}
            raise NmcError(
                f"expected {key} from 0 to {size - 1} for an input of shape {list(shape)}, "
                f"found {values[index]}" + f" in event {index}" * listed,
                hint=hints.get(key, _FIT) if key != "p" or size == 1 else None,
            )
    places: Any = np.ravel_multi_index(indices, tuple(sizes.values()))
    return places


def _axes(ranges: Ranges, shape: Shape, sensor: Mapping[str, int]) -> dict[str, int]:
    """The size of the axis that each field indexes. A field that says nothing needs none."""
    fields, sizes = list(ranges), [size for size in shape if size > 1] or [1]
    one_polarity = "p" in ranges and ranges["p"][0] == ranges["p"][1]
    if len(fields) == len(shape) and not (one_polarity and shape[0] == 1) and shape[-1] > 1:
        merges = "p" in sensor and shape[0] == 1
        return dict([*zip(fields, shape, strict=True)][merges:])
    idle = {"p": one_polarity or "p" in sensor, "y": ranges.get("y") == (0, 0)}
    for key in "yp" if sizes[0] == 2 else "py":
        if idle[key] and len(fields) > len(sizes):
            fields.remove(key)
    if len(fields) == len(sizes):
        return dict(zip(fields, sizes, strict=True))
    # Unless the file gives the sensor's size, a flat input needs events that reach all its edges.
    extents = {key: sensor.get(key, ranges[key][1] + 1) for key in ranges}
    for kept in (ranges, fields):
        if len(sizes) == 1 and math.prod(extents[key] for key in kept) == sizes[0]:
            return {key: extents[key] for key in kept}
    raise NmcError(
        f"expected events that fill an input of shape {list(shape)}, found "
        f"[{', '.join(extents)}] up to {list(extents.values())}",
        hint=f"{_FIT}; or bin them with nmc.bin_events and the sensor's shape",
    )
