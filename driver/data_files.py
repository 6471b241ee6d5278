"""Arrays in and out of files."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ..dialects.arrays import Shape, Tensor
from ..dialects.models import only_model
from ..dialects.neuron import NetworkOp
from ..dialects.ports.networks import Port
from ..dialects.ports.scalars import is_scalar_program
from ..dialects.ssm import RecurOp
from ..frontend.files import binary_format, read_bytes
from ..interpreter.execution.engines import input_ports, takes_tensors
from ..lowering.select_function import SelectFunction
from ..support.diagnostics import NmcError, UsageError, log
from ..support.drafts import replacing
from ..support.numpy_files import NUMPY_MAGIC, read_arrays, write_npy, write_npz
from ..support.reading import reading
from .events import bin_events, event_fields
from .rasters import Clock, read_text_input
from .tables import read_table

if TYPE_CHECKING:
    from .api import Model

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": " "}


def read_inputs(
    path: Path,
    model: "Model | ModuleOp",
    bin_width: float | None = None,
    steps: int | None = None,
    function: str | None = None,
) -> Tensor | dict[str, Tensor]:
    """A model's inputs, from a file of arrays, a CSV raster or a list of events."""
    module = model if isinstance(model, ModuleOp) else model.module
    if function is not None:
        SelectFunction(function).apply(Context(), module := module.clone())
    ports = cache(lambda: input_ports(module))
    with reading(path):
        if _is_numpy(path):
            data = read_arrays(path)
        else:
            clock = _clock(module, getattr(model, "manifest", {}))
            data = read_text_input(path, ports(), clock, bin_width is not None)
        if isinstance(data, dict) and len(data) == 1 and len(ports()) == 1:
            (data,) = data.values()
        elif not isinstance(data, dict) and not _is_numpy(path) and _is_tensor_model(module):
            data = _unflattened(data, ports()[0].shape)
        if not _holds_events(data, ports):
            if steps is not None:
                log.warning("%s: warning: --steps is for events, so every step is kept", path)
            _refuse_nan(data, module)
            return data
        if len(ports()) != 1:
            raise NmcError(
                f"events feed a model with one input, found {len(ports())}",
                hint="bin them with nmc.bin_events, and save the frames by name in a .npz file",
            )
        if bin_width is None:
            raise UsageError(
                "a list of events needs --bin-width",
                hint="give the length of a step in the units of t, such as 1000 for 1 ms in µs",
            )
        return bin_events(data, ports()[0].shape, bin_width, steps)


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
    """As a run would, but while the file is known. NaN passes through a tensor model."""
    arrays: Mapping[str | None, Tensor] = {**data} if isinstance(data, dict) else {None: data}
    for name, x in arrays.items():
        if x.dtype.kind == "f" and np.isnan(x.max(initial=0)) and not _is_tensor_model(module):
            name = input_ports(module)[0].name if name is None else name
            raise NmcError(f"expected numbers in input '{name}', found NaN")


def _unflattened(rows: Tensor, shape: Shape) -> Tensor:
    """A table holds a matrix as it is, and anything larger as a flattened sample in each row."""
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
    """The suffix chooses the format. A name without one, such as /dev/stdout, gets .npy."""
    if (suffix := path.suffix.lower()) not in ("", ".npy", ".npz", *_SEPARATORS):
        hint = f"choose from: .npy, .npz, {', '.join(_SEPARATORS)}"
        raise UsageError(f"results cannot be written as '{path.suffix}'", str(path), hint=hint)
    if len(names) > 1 and suffix != ".npz":
        raise UsageError(
            f"there are several results ({', '.join(names)}), so expected a .npz file", str(path)
        )


def write_arrays(path: Path, arrays: Mapping[str, Tensor]) -> None:
    check_result_path(path, list(arrays))
    if (suffix := path.suffix.lower()) == ".npz" and any("\0" in name for name in arrays):
        raise NmcError("a .npz file cannot hold a name with a NUL in it", str(path))
    with replacing(path) as draft, draft.open("wb") as file:
        if suffix == ".npz":
            write_npz(file, arrays)
        elif suffix in _SEPARATORS:
            for row in _table_rows(*arrays.values()):
                file.write(f"{_SEPARATORS[suffix].join(row)}\n".encode())
        else:
            write_npy(file, *arrays.values())


def _table_rows(values: Tensor) -> Iterator[list[str]]:
    """The last axis runs across. If several others run down, the first columns index them."""
    values = np.asarray(values, np.uint8 if values.dtype == bool else None)
    while values.ndim > 2 and len(values) == 1:
        values = values[0]
    *down, width = values.shape if values.ndim > 1 else (values.size, 1)
    if is_indexed := len(down) > 1:
        yield [*(f"axis{k}" for k in range(len(down))), *(f"y{k}" for k in range(width))]
    for index, row in zip(np.ndindex(*down), values.reshape(math.prod(down), width), strict=True):
        # numpy gives the shortest text that reads back as the same number.
        yield [*map(str, index if is_indexed else ()), *row.astype(str).tolist()]
