"""Arrays and JSON in an artifact's folder, each with a checksum, and the errors of reading them."""

import hashlib
import json
import math
import re
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from ..dialects.arrays import Array
from ..support.diagnostics import NmcError
from ..support.drafts import write_npy

_ARRAYS = "arrays"
_edits_allowed = ContextVar("edits_allowed", default=False)


@contextmanager
def allowing_edits(allowed: bool) -> Generator[None]:
    """Loaders then pass over their checksums, and check all the rest."""
    token = _edits_allowed.set(allowed)
    try:
        yield
    finally:
        _edits_allowed.reset(token)


def changed(path: Path, hint: str = "compile the model again") -> NmcError:
    return NmcError("this file has changed since it was written", str(path), hint=hint)


def require_unchanged(path: Path, found: str, expected: object) -> None:
    if found != expected and not _edits_allowed.get():
        raise changed(path)


def require_version(path: Path, found: object, newest: int) -> None:
    if type(found) is not int or found < 1:
        raise NmcError(f"expected a format version from 1, found {found!r}", str(path))
    if found > newest:
        raise NmcError(
            f"this file has format version {found}, but this nmc reads up to {newest}",
            str(path),
            hint="upgrade nmc",
        )


@contextmanager
def reading(path: Path, what: str) -> Generator[None]:
    """Blame `path`, which should hold `what`, for whatever goes wrong in building ops from it."""
    try:
        with np.errstate(all="ignore"):
            yield
    except NmcError as error:
        error.locate(str(path))
        raise
    except KeyError as error:
        raise NmcError(f"the entry {error} is missing or unknown", str(path)) from None
    except MemoryError as error:
        raise NmcError(f"it needs more memory than there is: {error}", str(path)) from None
    # xDSL's constructors have no one error for a value of the wrong type.
    except Exception as error:
        raise NmcError(f"this is not {what}: {error}", str(path)) from None


def read_file(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise NmcError("expected a plain file", str(path))
        return path.read_bytes()
    except OSError as error:
        raise NmcError(f"cannot read this file: {error.strerror}", str(path)) from None


def read_text(path: Path) -> str:
    """As it was written, whether or not an editor has added a byte-order mark or CRLF."""
    try:
        return read_file(path).decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise NmcError(f"expected UTF-8 text: {error}", str(path)) from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_file(path))
    except (ValueError, RecursionError) as error:
        raise NmcError(f"expected JSON: {error}", str(path)) from None


KERNELS = {"kernels.py": ("nmc.interpreter", "kernels.py")}
"""For `copy_scripts`: the numpy that a host's part of an artifact computes with."""


def shared_scripts(*names: str, run: str | None = None) -> dict[str, tuple[str, str]]:
    """Files of backends/scripts, for `copy_scripts`. The one that `run` names becomes run.py."""
    sources = {name: name for name in names} | ({"run.py": run} if run else {})
    return {name: ("nmc.backends", f"scripts/{source}") for name, source in sources.items()}


def copy_scripts(folder: Path, scripts: Mapping[str, tuple[str, str]]) -> None:
    """Each script is given as its package and its path there."""
    for name, (package, source) in scripts.items():
        (folder / name).write_bytes((resources.files(package) / source).read_bytes())


def digest(data: bytes) -> str:
    """The form of every checksum in a backend's files."""
    return hashlib.sha256(data).hexdigest()[:16]


def digest_of_lines(data: bytes) -> str:
    """Covers the lines, not their endings."""
    return digest(b"\n".join(data.splitlines()))


def checksum(document: dict[str, Any]) -> str:
    """Covers the content, not the layout, so a change of line endings does no harm."""
    content = {key: value for key, value in document.items() if key != "sha256"}
    return digest(json.dumps(content, sort_keys=True).encode())


def save_document(path: Path, document: dict[str, Any]) -> None:
    text = json.dumps(document | {"sha256": checksum(document)}, indent=1)
    path.write_bytes(f"{text}\n".encode())


def load_document(path: Path, version: int) -> dict[str, Any]:
    document = read_json(path)
    try:
        found, expected = document["format_version"], document["sha256"]
    except (KeyError, TypeError):
        raise NmcError(
            "expected a JSON object with 'format_version' and 'sha256'", str(path)
        ) from None
    require_version(path, found, version)
    require_unchanged(path, checksum(document), expected)
    return document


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
        return {
            "file": self._saved[array],
            "dtype": values.dtype.name,
            "shape": list(values.shape),
            "sha256": array.data.digest,
        }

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
        path = self._folder / entry["file"]
        dtype, shape = np.dtype(str(entry["dtype"])), tuple(entry["shape"])
        try:
            with path.open("rb") as file:
                # The header is compared first, so that a damaged one cannot claim all memory.
                np.lib.format.read_magic(file)
                header = np.lib.format.read_array_header_1_0(file)
                stored = path.stat().st_size - file.tell()
                if header != (shape, False, dtype) or stored != math.prod(shape) * dtype.itemsize:
                    raise ValueError
                array = Array.of(np.fromfile(file, dtype).reshape(shape))
        except OSError as error:
            raise NmcError(f"cannot read this file: {error.strerror}", str(path)) from None
        except Exception:  # numpy evaluates the header as text, which fails in many ways
            raise NmcError(
                f"this file has changed: expected a {dtype} array of shape {list(shape)}", str(path)
            ) from None
        require_unchanged(path, array.data.digest, entry["sha256"])
        return array
