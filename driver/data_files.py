"""Reading a model's inputs from arrays, rasters, events or recordings, and writing its results."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ..dialects.arrays import Shape, Tensor
from ..dialects.models import only_model
from ..dialects.neuron import NetworkOp
from ..dialects.ports.interface import is_scalar_program
from ..dialects.ports.networks import Port
from ..dialects.ssm import RecurOp
from ..frontend.files import binary_format, read_bytes
from ..interpreter.execution.runner import input_ports, runner_over_time, takes_tensors
from ..interpreter.execution.sparse import FIELDS, are_events
from ..lowering.select_function import SelectFunction
from ..support import hdf5
from ..support.diagnostics import NmcError, UsageError, log
from ..support.numpy_files import NUMPY_MAGIC, Spool, read_arrays, write_npy, write_npz
from ..support.reading import reading
from ..support.writing import replacing
from .events import TIME, UNIT, Binning, Events, Frames, event_fields, frames_of, listed_of
from .recordings import only_port, read_data_set, recording_in
from .tables import Table, read_table

if TYPE_CHECKING:
    from .api import Model, PathLike

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": " "}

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


def read_inputs(
    path: "PathLike",
    model: "Model | ModuleOp",
    bin_width: float | None = None,
    steps: int | None = None,
    function: str | None = None,
    *,
    start: float | None = None,
    crop: Sequence[int] | None = None,
    downscale: int = 1,
) -> Tensor | dict[str, Tensor]:
    """A model's inputs, from any file that `--input` takes. The options are `bin_events`'s."""
    found = open_inputs(
        Path(path), model, Binning(bin_width, steps, start, crop, downscale), function
    )
    with reading(Path(path)):
        return found.whole() if isinstance(found, Frames) else found


def stream_inputs(
    path: "PathLike", model: "Model", bin_width: float | None = None, **options: Any
) -> Iterator[Tensor | dict[str, Tensor]]:
    """As `read_inputs`, in chunks for a `Stream`. A camera's recording is never held whole."""
    function = options.pop("function", None)
    found = open_inputs(Path(path), model, Binning(bin_width, **options), function)
    return iter(found if isinstance(found, Frames) else [found])


def open_inputs(
    path: Path,
    model: "Model | ModuleOp",
    binning: Binning,
    function: str | None,
    *,
    listed: bool = False,
) -> Any:
    """Arrays or `Frames`. With `listed`, events that a file holds whole stay a list."""
    module = model if isinstance(model, ModuleOp) else model.module
    if function is not None:
        SelectFunction(function).apply(Context(), module := module.clone())
    ports = cache(lambda: input_ports(module))
    clock = cache(lambda: _clock(module, getattr(model, "manifest", {})))
    with reading(path):
        if _is_numpy(path):
            data = read_arrays(path)
        elif is_hdf5(path):
            _refuse_nan(data := read_data_set(path, ports(), binning, clock().dt), module)
            return data
        elif path.is_file() and (recording := recording_in(path)):
            return Frames(*recording, only_port(ports()).shape, binning)
        else:
            data = read_text_input(path, ports(), clock(), binning.bin_width is not None)
        if isinstance(data, dict) and len(data) == 1 and len(ports()) == 1:
            (data,) = data.values()
        elif not isinstance(data, dict) and not _is_numpy(path) and _is_tensor_model(module):
            data = _unflattened(data, ports()[0].shape)
        if are_events(data):
            if replace(binning, steps=None) != Binning():
                raise UsageError("these events are in steps already, so only --steps applies")
            if listed:
                return data
            named = runner_over_time(module).as_frames(data, binning.steps)
            return named if len(named) > 1 else named.popitem()[1]
        if _holds_events(data, ports):
            shape, _ = only_port(ports()).shape, binning.width
            binned = listed_of if listed and clock().over_time else frames_of
            return binned(Events.of(data), shape, binning)
        if replace(binning, bin_width=None, steps=None) != Binning():
            raise UsageError(
                "--start, --crop and --downscale are for events, but this file holds steps"
            )
        if binning.steps is not None:
            log.warning("%s: warning: --steps is for events, so every step is kept", path)
        _refuse_nan(data, module)
        return data


def is_hdf5(path: Path) -> bool:
    is_named = path.suffix.lower() in (".h5", ".hdf5")
    return is_named or (path.is_file() and read_bytes(path, len(hdf5.MAGIC)) == hdf5.MAGIC)


def example_in(sample: Path | None, model: Path) -> Any:
    """The arrays in `sample`, if `model` is of the one format that may leave shapes open."""
    if sample is None or not (model.is_file() and sample.is_file()):
        return None
    if binary_format(read_bytes(model, 8), model.name) != "onnx":
        return None
    with reading(sample):
        if not _is_numpy(sample):
            table = read_table(sample, lambda names: False)
            return table.numbers(list(range(table.width)))
    data = read_arrays(sample)
    return next(iter(data.values())) if isinstance(data, dict) and len(data) == 1 else data


def _is_tensor_model(module: ModuleOp) -> bool:
    return takes_tensors(only_model(module)[1])


def _clock(module: ModuleOp, manifest: Mapping[str, Any]) -> Clock:
    if _is_tensor_model(module) or is_scalar_program(only_model(module)[1]):
        return Clock(over_time=False, dt=None)
    steps = (op.dt.value.data for op in module.walk() if isinstance(op, NetworkOp | RecurOp))
    return Clock(over_time=True, dt=next(steps, manifest.get("dt")))


def _refuse_nan(data: Tensor | dict[str, Tensor], module: ModuleOp) -> None:
    """Refuse NaN here, where the error can name the file. A tensor model accepts it."""
    arrays: Mapping[str | None, Tensor] = {**data} if isinstance(data, dict) else {None: data}
    for name, x in arrays.items():
        if x.dtype.kind == "f" and np.isnan(x.max(initial=0)) and not _is_tensor_model(module):
            name = input_ports(module)[0].name if name is None else name
            raise NmcError(f"expected numbers in input '{name}', found NaN")


def _unflattened(rows: Tensor, shape: Shape) -> Tensor:
    """Reshape a table to a tensor model's input: a matrix, or a flattened sample per row."""
    for sample in (shape[1:], shape):
        if rows.shape[1] == math.prod(sample) and sample:
            return rows.reshape(-1, *sample)
    return rows


def _holds_events(data: Tensor | dict[str, Tensor], ports: Callable[[], Sequence[Port]]) -> bool:
    if not isinstance(data, dict):
        return data.dtype.names is not None
    return bool(event_fields(data)) and set(data) != {port.name for port in ports()}


def _is_numpy(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(6).startswith(NUMPY_MAGIC) or path.suffix.lower() in (".npy", ".npz")


def check_result_path(path: Path, names: list[str]) -> None:
    """Refuse a suffix that cannot hold these results. No suffix, as in /dev/stdout, means .npy."""
    if (suffix := path.suffix.lower()) not in ("", ".npy", ".npz", *_SEPARATORS):
        hint = f"choose from: .npy, .npz, {', '.join(_SEPARATORS)}"
        raise UsageError(f"results cannot be written as '{path.suffix}'", str(path), hint=hint)
    if len(names) > 1 and suffix != ".npz":
        raise UsageError(
            f"there are several results ({', '.join(names)}), so expected a .npz file", str(path)
        )


def write_arrays(path: Path, arrays: Mapping[str, Tensor | Spool]) -> None:
    check_result_path(path, list(arrays))
    if (suffix := path.suffix.lower()) == ".npz" and any("\0" in name for name in arrays):
        raise NmcError("a .npz file cannot hold a name with a NUL in it", str(path))
    with replacing(path) as temporary, temporary.open("wb") as file:
        if suffix == ".npz":
            write_npz(file, arrays)
        elif suffix in _SEPARATORS:
            (values,) = arrays.values()
            for row in _table_rows(values.mapped() if isinstance(values, Spool) else values):
                file.write(f"{_SEPARATORS[suffix].join(row)}\n".encode())
        else:
            write_npy(file, *arrays.values())


def write_chunks(path: Path, chunks: Iterable[Mapping[str, Tensor]]) -> None:
    """Write results that come a chunk of time after another. They wait on disk, not in memory."""
    with ExitStack() as stack:
        spools: dict[str, Spool] = {}
        for chunk in chunks:
            for name, values in chunk.items():
                if name not in spools:
                    spools[name] = Spool(stack.enter_context(TemporaryFile()))
                spools[name].append(values)
        write_arrays(path, spools)


def _table_rows(values: Tensor) -> Iterator[list[str]]:
    """The cells of a table with the last axis across. Several other axes get index columns."""
    if names := values.dtype.names:
        yield [*names]
        yield from map(list, zip(*(values[name].astype(str) for name in names), strict=True))
        return
    values = np.asarray(values, np.uint8 if values.dtype == bool else None)
    while values.ndim > 2 and len(values) == 1:
        values = values[0]
    *down, width = values.shape if values.ndim > 1 else (values.size, 1)
    if is_indexed := len(down) > 1:
        yield [*(f"axis{k}" for k in range(len(down))), *(f"y{k}" for k in range(width))]
    for index, row in zip(np.ndindex(*down), values.reshape(math.prod(down), width), strict=True):
        # numpy gives the shortest text that reads back as the same number.
        yield [*map(str, index if is_indexed else ()), *row.astype(str).tolist()]


def read_text_input(
    path: Path, ports: Sequence[Port], clock: Clock, binned: bool
) -> Tensor | dict[str, Tensor]:
    """Read a table as a raster or a list of events. `binned` says if a bin width was given."""
    lone = len(ports) == 1 and ports[0].size == 1 and not binned
    table = read_table(path, lambda names: bool(_step_columns(names)), lone=lone)
    if len(ports) != 1:
        names = ", ".join(port.name for port in ports)
        raise NmcError(f"expected the inputs {names} by name in a .npz file, found a table")
    if tuple(table.header) in (FIELDS, FIELDS[1:]):
        columns = table.read([[index] for index in range(table.width)])
        return np.hstack(columns, dtype=float).view([(name, float) for name in table.header])[:, 0]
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
    """Refuse a list of (time, neuron) pairs, as the origin of both columns is ambiguous."""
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
    """Check by the step column that each row lies one step after the last."""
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
    """The unit of a time column, from a name such as 'time_ms' or from a row of units."""
    for pattern, text in ((TIME, name), (UNIT, below)):
        if (found := re.fullmatch(pattern, text, re.IGNORECASE)) and found["unit"]:
            unit = found["unit"].lower()
            spelt = {"millis": "ms", "nanos": "ns"}.get(unit, unit)
            return spelt if spelt in _SECONDS else "us"
    return None
