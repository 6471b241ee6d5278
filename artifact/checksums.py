"""The manifest's SHA-256 of each file, which is the only check that an artifact is unchanged."""

import codecs
import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..support.diagnostics import NmcError, log
from ..support.reading import reading

SOURCE = "source"
"""The manifest's entry for where the model was read from. No checksum covers it."""
_MACHINE_CODE = ".wasm", ".o"
_BINARY = ".bin", ".npy", ".npz", *_MACHINE_CODE
_RECOMPILE = "compile the model again"
_OR_ALLOW = f"{_RECOMPILE}; to run an edit of your own, pass --allow-edits (allow_edits=True)"


def of_files(folder: Path, names: Iterable[str]) -> dict[str, str]:
    return {name: _of_file(folder / name) for name in names}


def _of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def of_manifest(manifest: Mapping[str, Any]) -> str:
    """The checksum of a manifest's content, which its layout and line endings do not change."""
    content = {key: value for key, value in manifest.items() if key not in ("sha256", SOURCE)}
    # Through JSON first, which makes every key a string, as a reader will find it.
    text = json.dumps(json.loads(json.dumps(content)), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def verify(path: Path, manifest: Mapping[str, Any], allow_edits: bool) -> None:
    """Refuse an artifact that differs from its manifest at `path`, or warn if that is allowed."""
    faults: list[NmcError] = []
    if of_manifest(manifest) != manifest["sha256"]:
        faults.append(_changed(path, _OR_ALLOW))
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


def _changed(path: Path, hint: str) -> NmcError:
    return NmcError("this file has changed since it was written", str(path), hint=hint)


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
    with reading(path):
        if _of_file(path) == expected:
            return None
        data = path.read_bytes()
    plain = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    is_binary = path.suffix in _BINARY or b"\0" in data
    if not is_binary and hashlib.sha256(plain).hexdigest() == expected:
        return None
    if is_binary and b"\r\n" in data and b"\n" not in data.replace(b"\r\n", b""):
        return _changed(
            path, "its line endings seem converted to CRLF, but it is binary; copy it unconverted"
        )
    return _changed(path, _RECOMPILE if path.suffix in _MACHINE_CODE else _OR_ALLOW)
