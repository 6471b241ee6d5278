"""Writing, reading and replacing an artifact's folder, whatever its backend."""

import filecmp
import json
import os
import secrets
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from .. import __version__
from ..dialects.device import is_partitioned
from ..dialects.models import networks_in, only_model
from ..dialects.text import to_text
from ..interpreter.execution.runner import takes_tensors
from ..support.diagnostics import NmcError
from ..support.formatting import printable
from ..support.reading import require_version
from ..support.writing import writing
from . import checksums, mapping, migrations, program
from .checksums import SOURCE
from .store import MANIFEST, README, Emitter, load_document, loading, read_json

_TEMPORARY, _NEXT = ".nmc-draft-folder-", ".nmc-next"
"""The subfolders that hold a new artifact while it is written, and once it is complete."""
_SIGNS = {"format_version": int, "compiler_version": str, "backend": str, "target": str}


def write(
    folder: Path, module: ModuleOp, manifest: Mapping[str, Any], backend: Emitter, config: Any
) -> dict[str, Any]:
    """Write an artifact, with `config` as the backend takes it. Gives its whole manifest."""
    whole, model = dict(manifest), only_model(module)[1]

    def fill(temporary: Path) -> None:
        if is_partitioned(model):
            own = program.write(model, temporary, backend, config)
            whole["stages"] = [{**x, **own.get(x["folder"], {})} for x in whole["stages"]]
        else:
            whole.update(backend.emit(module, temporary, config))
        mapping.write(networks_in(module), temporary)
        if config.debug_info:
            lowered = to_text(module, elide=True, locations=True)
            (temporary / "debug.mlir").write_text(lowered, encoding="utf-8")
        sums = checksums.of_files(temporary, sorted(_entries_in(temporary)))
        whole.update(files=sorted({*sums, MANIFEST, README}), checksums=sums)
        whole["sha256"] = checksums.of_manifest(whole)
        (temporary / MANIFEST).write_bytes(f"{json.dumps(whole, indent=2)}\n".encode())
        readme = _readme_text(whole, (temporary / "run.py").exists(), takes_tensors(model))
        (temporary / README).write_text(readme, encoding="utf-8")

    _replace(folder, fill)
    return whole


def copy(source: Path, folder: Path) -> None:
    def fill(temporary: Path) -> None:
        ignore = shutil.ignore_patterns(f"{_TEMPORARY}*", "__pycache__")
        shutil.copytree(source, temporary, ignore=ignore, dirs_exist_ok=True)
        temporary.chmod(
            0o700
        )  # copytree has given it the mode of `source`, which may be read-only.

    _settle(source)
    if folder.resolve() != source.resolve():
        _replace(folder, fill)


def read(
    folder: Path, backend_named: Callable[[str], Emitter], allow_edits: bool = False
) -> tuple[ModuleOp, dict[str, Any]]:
    """The target's own files as a verified module, and the manifest."""
    _settle(folder)
    manifest = read_manifest(folder)
    require_version(folder / MANIFEST, manifest["format_version"])
    with loading(folder / MANIFEST, "an artifact's manifest"):
        checksums.verify(folder / MANIFEST, manifest, allow_edits)
        backend = backend_named(manifest["backend"])
    with loading(folder, "a valid artifact"):
        if older := migrations.is_older(manifest):
            migrations.complete_manifest(folder, manifest)
        if "stages" not in manifest:
            module = backend.load(folder)
        elif older:
            module = migrations.read_partitioned(folder, manifest, backend)
        else:
            document = load_document(folder / program.PROGRAM)
            module = program.read(folder, document, program.launcher(folder, backend))
        if allow_edits:
            # xDSL's attributes take any Python value, and only printing shows a wrong one.
            to_text(module, elide=True)
    return module, manifest


def read_manifest(folder: Path) -> dict[str, Any]:
    """Read manifest.json of any format version, checking only that nmc wrote it."""
    if not (path := folder / MANIFEST).exists():
        raise NmcError(f"expected an artifact, but there is no {MANIFEST}", str(folder))
    manifest = read_json(path)
    with loading(path, "an artifact's manifest"):
        for key, kind in _SIGNS.items():
            if not isinstance(manifest[key], kind):
                raise TypeError(f"'{key}' is not of type {kind.__name__}")
    return manifest


def check_replaceable(folder: Path, model: Path | None = None) -> None:
    """Refuse a destination that holds anything but an earlier artifact, or that `model` is in."""
    _settle(folder)
    try:
        if not os.path.lexists(folder) or set(folder.iterdir()) <= set(
            folder.glob(f"{_TEMPORARY}*")
        ):
            return
        own = _own_files(folder)
    except (NmcError, OSError):
        raise NmcError(
            "it exists and is not an artifact, so it will not be replaced", str(folder)
        ) from None
    if model and model.resolve() in {(folder / name).resolve() for name in (".", *own)}:
        raise NmcError(
            "the model is read from this artifact, so it will not be replaced", str(folder)
        )


def _own_files(folder: Path) -> set[str]:
    manifest = read_manifest(folder)
    with loading(folder / MANIFEST, "an artifact's manifest"):
        return {MANIFEST, *map(str, manifest["files"])}


def _replace(folder: Path, fill: Callable[[Path], object]) -> None:
    """Replace the artifact in `folder` by what `fill` writes. One rename commits the change."""
    check_replaceable(folder)
    is_new, temporary = not folder.exists(), folder / f"{_TEMPORARY}{secrets.token_hex(4)}"
    with writing(folder):
        for leftover in folder.glob(f"{_TEMPORARY}*"):
            shutil.rmtree(leftover, ignore_errors=True)
        try:
            temporary.mkdir(parents=True)
            fill(temporary)
            _check_room(folder, temporary, _own_files_if_any(folder))
            os.replace(temporary, folder / _NEXT)
            _settle(folder)
        finally:
            shutil.rmtree(temporary, ignore_errors=True)
            if is_new:
                with suppress(OSError):
                    folder.rmdir()


def _settle(folder: Path) -> None:
    """Move a complete successor into place. After a kill, this goes on where it stopped."""
    if not os.path.isdir(successor := folder / _NEXT) or successor.is_symlink():
        return
    with writing(folder):
        # The manifests say whose each file is, so the new one moves last.
        if (successor / MANIFEST).exists():
            waiting = set(_entries_in(successor))
            arrived = _own_files(successor) - waiting
            _remove_files(folder, _own_files_if_any(folder) - arrived - {MANIFEST})
            _check_room(folder, successor, {MANIFEST})
            for name in sorted(waiting, key=lambda name: (name == MANIFEST, name)):
                if name == MANIFEST or not os.path.lexists(folder / name):
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    os.replace(successor / name, folder / name)
        shutil.rmtree(successor)


def _own_files_if_any(folder: Path) -> set[str]:
    return _own_files(folder) if (folder / MANIFEST).exists() else set()


def _entries_in(folder: Path) -> Iterator[str]:
    for path in folder.iterdir():
        if path.is_symlink() or not path.is_dir():
            yield path.name
        elif path.name != "__pycache__":
            yield from (f"{path.name}/{name}" for name in _entries_in(path))


def _remove_files(folder: Path, names: set[str]) -> None:
    """Delete the named files and the folders that this empties, but nothing outside `folder`."""
    real = folder.resolve()
    paths = [real / name for name in names if (real / name).parent.is_relative_to(real)]
    paths = [path for path in paths if os.path.realpath(path.parent) == str(path.parent)]
    for path in paths:
        if path.is_symlink() or path.is_file():
            path.unlink()
    homes = {home for path in paths for home in path.parents if home.is_relative_to(real)}
    for home in sorted(homes, reverse=True):
        shutil.rmtree(home / "__pycache__", ignore_errors=True)
        if home != real:
            with suppress(OSError):
                home.rmdir()


def _check_room(folder: Path, new: Path, own: set[str]) -> None:
    """Refuse to put the files of `new` where the user has put something else."""
    for name in _entries_in(new):
        for place in map(Path.as_posix, (Path(name), *Path(name).parents[:-1])):
            if place in own or not os.path.lexists(there := folder / place):
                continue
            if place == name:
                is_harmless = there.is_file() and filecmp.cmp(there, new / name, shallow=False)
            else:
                is_harmless = there.is_dir() and not there.is_symlink()
            if not is_harmless:
                message = f"'{place}' was added to this artifact, and would be overwritten"
                raise NmcError(message, str(folder))


def _readme_text(manifest: Mapping[str, Any], has_script: bool, of_tensors: bool) -> str:
    layout = "the shape that the model declares" if of_tensors else "[batch, time, *shape]"
    program, *words = sys.argv or [""]
    made_by = (
        shlex.join(["nmc", *map(printable, words)])
        if Path(program).name == "nmc"
        else "nmc.compile(...).save(...), in Python"
    )
    script = (
        "\nor, in the vendor's own software and without nmc:\n\n    python run.py X.npy Y.npy\n"
    )
    places = {stage["place"] for stage in manifest.get("stages", ())}
    caveat = (
        "\nIts NPU is simulated, and only nmc has that simulator, so there is no run.py.\n"
        + "Each stage on the chip has one for itself, in its folder.\n" * ("chip" in places)
    )
    other_ways = script if has_script else caveat * bool(places - {"chip", "host"})
    made = f"{manifest['graph']}, compiled for {manifest['target']} by nmc {__version__}:"
    heading = printable(made).lstrip()
    return (
        f"{heading}\n\n    {made_by}\n\n"
        f"Run it on an array of {layout}, or a .npz file of them by name:\n\n"
        f"    nmc run . --input X.npy --output Y.npy\n{other_ways}\n"
        f"manifest.json lists what it uses and what was approximated.\n"
        + "`nmc report . --input X.npy` compares it with its model.\n"
        * (SOURCE in manifest)
    )
