"""Class labels, from a file or an array."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from ...dialects.arrays import Tensor
from ...driver.data_files import is_hdf5
from ...driver.recordings import read_data_set_labels
from ...driver.tables import read_table
from ...support.diagnostics import NmcError
from ...support.numpy_files import read_arrays
from ...support.reading import reading


def read_labels(path: Path) -> Tensor:
    if is_hdf5(path):
        return read_data_set_labels(path)
    if path.suffix.lower() not in (".npy", ".npz"):
        return _from_text(path)
    if not isinstance(found := read_arrays(path), dict):
        return found
    if "labels" not in found and len(found) != 1:
        raise NmcError(
            f"expected one array, or one called 'labels', found {', '.join(found) or 'none'}",
            str(path),
        )
    return found.get("labels", next(iter(found.values())))


def _from_text(path: Path) -> Tensor:
    table = read_table(path, lambda names: bool(_label_columns(names)))
    columns = _label_columns(table.header) or list(range(table.width))
    if len(columns) != 1:
        raise NmcError(
            f"expected one number a line or one column called 'label', found {len(columns)} columns"
        )
    return table.numbers(columns)[:, 0]


def _label_columns(header: list[str]) -> list[int]:
    return [k for k, name in enumerate(header) if name.lower() in ("label", "labels", "class")]


def checked_labels(given: Any, samples: int, classes: int) -> Tensor:
    if isinstance(given, str) or hasattr(given, "__fspath__"):
        with reading(path := Path(os.fspath(given))):
            return checked_labels(read_labels(path), samples, classes)
    labels = np.asarray(given)
    if classes < 2:
        raise NmcError("the model's output has one value, so no class", hint="leave out the labels")
    if labels.shape not in ((samples,), (samples, 1), *([()] if samples == 1 else [])):
        raise NmcError(
            f"expected {samples} labels, one for each sample, found shape {list(labels.shape)}"
        )
    if labels.dtype.kind not in "biuf":
        raise NmcError(f"expected labels to be numbers, found {labels.dtype}")
    if (wrong := labels[~np.isin(labels, np.arange(classes))]).size:
        raise NmcError(f"expected whole labels from 0 to {classes - 1}, found {wrong[0]}")
    return labels.reshape(-1).astype(np.int64)
