"""Reading named arrays from .npy, .npz and .safetensors files, which cannot hold code."""

import importlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..dialects.arrays import Tensor
from ..support.diagnostics import NmcError, suggest
from ..support.numpy_files import DAMAGE, read_numpy
from ..support.reading import file_within, reading

PICKLES = (".pt", ".pth", ".bin", ".ckpt", ".pkl", ".pickle")
_SAFETENSORS = {
    "BOOL": "?",
    "BF16": "bfloat16",
    **{f"F{8 * n}": f"<f{n}" for n in (2, 4, 8)},
    **{f"{kind}{8 * n}": f"<{kind.lower()}{n}" for kind in "IU" for n in (1, 2, 4, 8)},
    "C64": "<c8",
}


def read_weights(path: Path) -> Mapping[str, Tensor]:
    """The arrays of a .npz or .safetensors file, or that of a .npy file under the name "".

    They keep their type, except that 16-bit floats become float32.
    """
    suffix = path.suffix.lower()
    if suffix not in (".npy", ".npz", ".safetensors"):
        raise NmcError(
            f"expected weights in a .npy, .npz or .safetensors file, found '{path.name}'",
            str(path),
            hint="a pickle can run code, so nmc reads none; save the tensors with "
            "safetensors.torch.save_file"
            if suffix in PICKLES
            else None,
        )
    try:
        with reading(path):
            arrays = _read_safetensors(path) if suffix == ".safetensors" else _read_numpy(path)
    except DAMAGE as error:
        raise NmcError(f"cannot read it as a {suffix} file: {error}", str(path)) from None
    return {k: a.astype(np.float32) if a.dtype == np.float16 else a for k, a in arrays.items()}


def from_bytes(data: bytes | memoryview, dtype: str) -> Tensor:
    """A flat array of a numpy type, or of float32 for "bfloat16", which numpy lacks."""
    if dtype == "bfloat16":
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
    return np.frombuffer(data, dtype)


def _read_numpy(path: Path) -> dict[str, Tensor]:
    arrays = loaded if isinstance(loaded := read_numpy(path), dict) else {"": loaded}
    for name, array in arrays.items():
        if array.dtype.kind not in "biufc":
            raise ValueError(f"{repr(name) if name else 'it'} is not an array of numbers")
    return arrays


def _read_safetensors(path: Path) -> dict[str, Tensor]:
    safetensors: Any = importlib.import_module("safetensors")
    try:
        # This checks the header against the file. The library's own readers panic without memory.
        with safetensors.safe_open(path, "numpy"):
            pass
    except safetensors.SafetensorError as error:
        raise ValueError(f"it is cut short or damaged: {error}") from None
    with path.open("rb") as file:
        entries = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = np.fromfile(file, np.uint8).data
    entries.pop("__metadata__", None)
    arrays: dict[str, Tensor] = {}
    for name, entry in sorted(entries.items()):
        if (dtype := _SAFETENSORS.get(entry["dtype"])) is None:
            raise ValueError(f"'{name}' is of type {entry['dtype']}, which nmc does not read")
        flat = from_bytes(data[slice(*entry["data_offsets"])], dtype)
        arrays[name] = np.require(flat, None, "A").reshape(entry["shape"])
    return arrays


class Folder:
    """Reads and caches the files of weights beside a model, or in the current folder for text."""

    def __init__(self, model: str) -> None:
        self.path = Path(model).parent.resolve()
        self._read: dict[Path, Mapping[str, Tensor]] = {}

    def arrays(self, file: str) -> Mapping[str, Tensor]:
        if not (path := file_within(self.path, file)).is_file():
            kinds = (".npy", ".npz", ".safetensors")
            there = [other.name for other in self.path.glob("*") if other.suffix.lower() in kinds]
            raise NmcError(f"there is no file '{file}'", hint=suggest(file, there))
        if path not in self._read:
            try:
                self._read[path] = read_weights(path)
            except NmcError as error:
                raise NmcError(f"{file}: {error.message}", hint=error.hint) from None
        return self._read[path]


def pick(arrays: Mapping[str, Tensor], key: str | None) -> Tensor:
    """The array called `key`, or the only one."""
    if key is None and len(arrays) == 1:
        (key,) = arrays
    if key is None or key not in arrays:
        problem = "expected the name of an array" if key is None else f"there is no array '{key}'"
        raise NmcError(problem, hint=suggest(key or "", filter(None, arrays)))
    return arrays[key]
