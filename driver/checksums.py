"""The SHA-256 of each file of an artifact, which its manifest records."""

import codecs
import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..backends import store
from ..support.diagnostics import NmcError, log

_MACHINE_CODE = ".wasm", ".o"
_BINARY = ".bin", ".npy", ".npz", *_MACHINE_CODE
_HINT = "compile the model again; to run an edit of your own, pass --allow-edits (allow_edits=True)"


def of_files(folder: Path, names: Iterable[str]) -> dict[str, str]:
    return {name: _of_file(folder / name) for name in names}


def _of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def verify(path: Path, manifest: Mapping[str, Any], allow_edits: bool) -> None:
    """Refuse an artifact that differs from its manifest at `path`, or warn if that is allowed."""
    faults: list[NmcError] = []
    if store.checksum({**manifest}) != manifest["sha256"]:
        faults.append(store.changed(path, _HINT))
        if not allow_edits:
            raise faults[0]
    for name, expected in manifest["checksums"].items():
        if Path(name).anchor or ".." in Path(name).parts:
            raise NmcError(f"expected a file in the artifact, found '{name}'", str(path))
        if fault := _fault_in(file := path.parent / name, expected):
            if not (allow_edits and _may_be_edited(file, path.parent)):
                raise fault
            faults.append(fault)
    for fault in faults:
        log.warning("%s: warning: %s", fault.place, fault.message)


def _may_be_edited(path: Path, folder: Path) -> bool:
    if not path.exists():
        return True  # The loader says so if it needs the file.
    inside = path.resolve().is_relative_to(folder.resolve())
    return inside and path.is_file() and path.suffix not in _MACHINE_CODE


def _fault_in(path: Path, expected: str) -> NmcError | None:
    if not path.is_file():
        found = "is not a plain file" if path.exists() else "is missing"
        return NmcError(
            f"this file of the artifact {found}", str(path), hint="copy the folder whole"
        )
    try:
        if _of_file(path) == expected:
            return None
        data = path.read_bytes()
    except OSError as error:
        return NmcError(f"cannot read this file: {error.strerror}", str(path))
    plain = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    is_binary = path.suffix in _BINARY or b"\0" in data
    if not is_binary and hashlib.sha256(plain).hexdigest() == expected:
        return None
    if is_binary and b"\r\n" in data and b"\n" not in data.replace(b"\r\n", b""):
        return store.changed(
            path, "its line endings seem converted to CRLF, but it is binary; copy it unconverted"
        )
    return store.changed(path) if path.suffix in _MACHINE_CODE else store.changed(path, _HINT)
