"""What every run.py does: read the artifact's files and a user's arrays, and write results."""

import argparse
import codecs
import contextlib
import functools
import hashlib
import json
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Generator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import model_inputs
import numpy as np

RunError = model_inputs.NmcError


@functools.cache
def _checksums() -> dict:
    """Each file of the artifact that this script is in, or is in a stage of, with its SHA-256."""
    folder = Path(__file__).resolve().parent
    is_stage = re.fullmatch(r"stage\d+", folder.name) and not (folder / "manifest.json").exists()
    if not (path := (folder.parent if is_stage else folder) / "manifest.json").exists():
        return {}
    try:
        manifest = json.loads(path.read_bytes())
        content = {k: v for k, v in manifest.items() if k not in ("sha256", "source")}
        found = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
        if found == manifest["sha256"]:
            return {
                path.parent / name: manifest["checksums"].get(name) for name in manifest["files"]
            }
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise RunError(f"{path} has changed since it was written")


def _has_changed(path: Path, data: bytes) -> bool:
    """A text may have gained a byte-order mark, or CRLF line endings."""
    if not (expected := _checksums().get(path)) or hashlib.sha256(data).hexdigest() == expected:
        return False
    plain = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return b"\0" in data or hashlib.sha256(plain).hexdigest() != expected


def read_unchanged(path: Path) -> bytes:
    """A file of the artifact, which is refused if it differs from its checksum in the manifest."""
    if _has_changed(path, data := path.read_bytes()):
        raise RunError(f"{path} has changed since it was written")
    return data


def load_document(path: Path) -> dict:
    try:
        return json.loads(read_unchanged(path))
    except ValueError as error:
        raise RunError(f"cannot read {path}: {error}") from None


def load_array(folder: Path, entry: Any) -> Any:
    """An array that a document names, or the lone number that stands in its place."""
    if not isinstance(entry, dict):
        return np.array(entry, np.int32 if isinstance(entry, int) else np.float32)
    read_unchanged(folder / entry["file"])
    return load(folder / entry["file"])


def load(path: Path) -> Any:
    try:
        loaded = np.load(path, allow_pickle=False)
        return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise RunError(f"cannot read {path}: {error.strerror or error}") from None
    except Exception:  # numpy and zipfile fail in many ways on a damaged file
        raise RunError(f"cannot read {path}: expected a .npy or .npz file of numbers") from None


def check_outputs(source: Path, *outputs: Path) -> None:
    """Refuse a name that promises another format, and a file that the run reads."""
    read = [path for path in (source, *_checksums()) if path.is_file()]
    for path in outputs:
        if path.suffix.lower() not in ("", ".npy", ".npz"):
            raise RunError(f"expected a .npy or .npz file to write, found {path}")
        if path.is_file() and any(map(path.samefile, read)):
            raise RunError(f"this script reads {path}, so it will not write over it")


def check_destination(path: Path, results: int) -> None:
    if results > 1 and path.suffix.lower() != ".npz":
        raise RunError(f"expected a .npz file for {results} results, found {path}")
    if not path.parent.is_dir():
        raise RunError(f"cannot write {path}: its folder does not exist")


def save(path: Path, arrays: dict) -> None:
    """An earlier file stays whole until the new one is."""
    final = Path(os.path.realpath(path))
    is_device = path.exists() and not path.is_file()
    draft = path if is_device else final.with_name(f".{final.name[:48]}.new-{os.getpid()}")
    try:
        with draft.open("wb") as file:
            if path.suffix.lower() == ".npz":
                _save_by_name(file, arrays)
            else:
                # Given a real file, numpy can miss that the disk is full.
                np.save(SimpleNamespace(write=file.write), *arrays.values())
        if not is_device:
            os.replace(draft, final)
    finally:
        if not is_device:
            draft.unlink(missing_ok=True)


def _save_by_name(file: Any, arrays: dict) -> None:
    if any("\0" in name for name in arrays):
        raise RunError("a .npz file cannot hold a name with a NUL in it")
    # np.savez would take an array called "file" for its own argument.
    with zipfile.ZipFile(file, "w") as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values)


def run_stage(folder: Path, inputs: dict, script: str = "run.py") -> dict:
    """The results of a script in a stage's folder."""
    with tempfile.TemporaryDirectory() as scratch:
        x, y = Path(scratch, "x.npz"), Path(scratch, "y.npz")
        save(x, inputs)
        if subprocess.run([sys.executable, folder / script, x, y]).returncode:
            raise RunError(f"the stage in {folder} failed")
        return load(y)


def _warn_of_changes(folder: Path) -> None:
    """Files that are not read through `read_unchanged` may be edited, but not unnoticed."""
    for path in _checksums() if (folder / "manifest.json").exists() else ():
        if _has_changed(path, path.read_bytes() if path.is_file() else b""):
            print(f"warning: {path} has changed since it was written", file=sys.stderr)


@contextlib.contextmanager
def input_or_steps(source: Path | None, steps: int | None) -> Generator[Path, None, None]:
    """The input's file. For a model that has none, one with the unused input of so many steps."""
    if (source is None) == (steps is None):
        raise RunError("expected an input's file and an output's, or --steps N and an output's")
    if source is not None:
        yield source
        return
    if not 0 < steps < 2**31:
        raise RunError(f"expected a number of steps from 1 to 2^31 - 1, found {steps}")
    with tempfile.TemporaryDirectory() as scratch:
        save(path := Path(scratch, "steps.npz"), {"_steps": np.zeros((steps, 1), np.uint8)})
        yield path


def main(
    run: Callable[[Path, Path, Path], None],
    takes: str,
    *errors: type,
    install: str = "pip install scipy",
) -> None:
    """`python run.py X Y`, which calls `run` with the artifact's folder and the two paths."""
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("input", type=Path, nargs="?", help=f"{takes} as .npy, or .npz by name")
    parser.add_argument("output", type=Path, help=".npy, or .npz for several results")
    parser.add_argument("--steps", type=int, help="in place of the input, if the model has none")
    args = parser.parse_intermixed_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _warn_of_changes(folder := Path(__file__).resolve().parent)
        with input_or_steps(args.input, args.steps) as source:
            check_outputs(source, args.output)
            run(folder, source, args.output)
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}; run: {install}")
    except (RunError, OSError, *errors) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("error: interrupted")


def ports_of(entries: list) -> list:
    """A document's inputs, as `model_inputs` takes them."""
    return [
        SimpleNamespace(
            name=entry["name"],
            shape=tuple(entry["shape"]),
            range=None if entry.get("unit") else entry.get("accepts", entry.get("range")) or None,
            clipped=entry.get("clipped", False),
            unit=entry.get("unit", 0),
            most=entry["range"][1] if entry.get("unit") else 0,
        )
        for entry in entries
    ]


def over_time(x: Any, entries: list) -> tuple[list, bool]:
    """Each input as [batch, time, *shape], and whether the user gave a batch axis.

    One with a `unit` comes back as counts of that.
    """
    arrays, batched = model_inputs.over_time(ports := ports_of(entries), x)
    arrays = map(model_inputs.as_counts, ports, arrays)
    return [a.reshape(*a.shape[:2], *p.shape) for p, a in zip(ports, arrays, strict=True)], batched


def as_samples(x: Any, model: dict) -> tuple[list, model_inputs.Layout]:
    """Each input of a tensor model as [samples, *shape], and how to lay its results out."""
    return model_inputs.as_samples(ports_of(model["inputs"]), model["batched"], x)


def as_result(folder: Path, result: dict, source: dict, record: np.ndarray) -> np.ndarray:
    """From a [..., neurons] record of `source`. A probe gets the model's own shape and units."""
    leading = record.shape[:-1]
    origin = {key: load_array(folder, entry) for key, entry in source.get("origin", {}).items()}
    if "probe" not in result:
        if "output_unit" in origin:
            record = record * np.float32(origin["output_unit"])
        return record.reshape(*leading, *result["shape"])
    shape = tuple(origin.get("shape", source["shape"]))
    unit, offset = (f"{result['probe']}_{key}" for key in ("unit", "offset"))
    # Neurons that were removed give NaN.
    whole = np.full((*leading, math.prod(shape)), np.nan, np.float32)
    indices = np.atleast_1d(origin.get("indices", np.arange(record.shape[-1])))
    whole[..., indices] = record * np.float32(origin.get(unit, 1)) + np.float32(
        origin.get(offset, 0)
    )
    return whole.reshape(*leading, *shape)
