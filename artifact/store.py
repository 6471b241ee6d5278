"""The JSON, arrays and scripts in an artifact's folder, and the errors of reading them."""

import json
import re
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ..dialects.arrays import Array
from ..interpreter.execution import inputs
from ..support.diagnostics import NmcError
from ..support.numpy_files import read_arrays, write_npy
from ..support.reading import FORMAT_VERSION, decode, reading, require_version

MANIFEST, README = "manifest.json", "README.txt"
SCRIPTS = Path(__file__).parent / "scripts"
"""What the scripts of all backends share."""
_ARRAYS = "arrays"


class Emitter(Protocol):
    """What an artifact needs of a backend. `Backend` describes each method."""

    def emit(self, module: ModuleOp, folder: Path, config: Any) -> Mapping[str, Any]: ...

    def load(self, folder: Path) -> ModuleOp: ...

    def describe_stage(self, program: Operation) -> Mapping[str, Any]: ...

    def for_device(self, device: str) -> "Emitter": ...


@contextmanager
def loading(path: Path, what: str) -> Generator[None]:
    """Blame `path`, which should hold `what`, for whatever goes wrong in building ops from it."""
    try:
        with reading(path), np.errstate(all="ignore"):
            yield
    except NmcError:
        raise
    except KeyError as error:
        raise NmcError(f"the entry {error} is missing or unknown", str(path)) from None
    # xDSL's constructors have no one error for a value of the wrong type.
    except Exception as error:
        raise NmcError(f"this is not {what}: {error}", str(path)) from None


def read_file(path: Path) -> bytes:
    with reading(path):
        if path.exists() and not path.is_file():
            raise NmcError("expected a plain file")
        return path.read_bytes()


def read_text(path: Path) -> str:
    """Read a text file, ignoring a byte-order mark or CRLF that an editor may have added."""
    return decode(read_file(path), path)


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_file(path))
    except (ValueError, RecursionError) as error:
        raise NmcError(f"expected JSON: {error}", str(path)) from None


def save_document(path: Path, document: Mapping[str, Any], version: int = FORMAT_VERSION) -> None:
    text = json.dumps({"format_version": version, **document}, indent=1)
    path.write_bytes(f"{text}\n".encode())


def load_document(path: Path, newest: int = FORMAT_VERSION) -> dict[str, Any]:
    document = read_json(path)
    with loading(path, "a JSON object"):
        require_version(path, document["format_version"], newest)
    return document


def copy_scripts(folder: Path, *scripts: Path, **renamed: Path) -> None:
    """Copy scripts and their shared helpers into `folder`. `renamed` are named by keyword."""
    named = {path.name: path for path in scripts} | {f"{k}.py": v for k, v in renamed.items()}
    if any(path.parent == SCRIPTS for path in named.values()):
        named |= {
            "stage_files.py": SCRIPTS / "stage_files.py",
            "model_inputs.py": Path(inputs.__file__),
        }
    for name, path in named.items():
        (folder / name).write_bytes(path.read_bytes())


class ArrayStore:
    """Numbered .npy files. A lone 32-bit number stands in the JSON itself."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._saved: dict[Array, str] = {}

    def save(self, array: Array) -> Any:
        values = array.values
        if values.ndim == 0 and values.dtype.name in ("int32", "float32"):
            return values.item()
        if array not in self._saved:
            self._saved[array] = f"{_ARRAYS}/{len(self._saved)}.npy"
            (self._folder / _ARRAYS).mkdir(exist_ok=True)
            with (self._folder / self._saved[array]).open("wb") as file:
                write_npy(file, values)
        return {"file": self._saved[array], "dtype": values.dtype.name, "shape": list(values.shape)}

    def save_all(self, arrays: Mapping[str, Array]) -> dict[str, Any]:
        return {key: self.save(array) for key, array in arrays.items()}

    def load_all(self, entries: Any) -> dict[str, Array]:
        return {key: self.load(entry) for key, entry in dict(entries).items()}

    def load(self, entry: Any) -> Array:
        if isinstance(entry, int | float):
            with np.errstate(over="raise"):
                return Array.of(entry, np.int32 if isinstance(entry, int) else np.float32)
        if not re.fullmatch(rf"{_ARRAYS}/\d+\.npy", entry["file"]):
            raise ValueError(f"expected a file in {_ARRAYS}/, found '{entry['file']}'")
        path, dtype, shape = self._folder / entry["file"], entry["dtype"], list(entry["shape"])
        found = read_arrays(path)
        if isinstance(found, dict) or (found.dtype.name, list(found.shape)) != (dtype, shape):
            raise NmcError(f"expected a {dtype} array of shape {shape}", str(path))
        return Array.of(found)
