"""Writing, reading and replacing an artifact's folder, whatever its backend."""

import filecmp
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ..backends import staged, store, tensor_program
from ..backends.interface import Config
from ..backends.registry import get_backend
from ..dialects.models import networks_in, only_model
from ..dialects.neuron import StagesOp
from ..dialects.text import to_text
from ..dialects.turns import takes_turns
from ..interpreter.execution.engines import takes_tensors
from ..support.diagnostics import NmcError
from ..support.drafts import writing
from . import checksums, mapping_file
from .manifest import FORMAT_VERSION
from .readme import README, instructions, whereabouts

_MANIFEST = "manifest.json"
_DRAFT, _NEXT = ".nmc-draft-folder-", ".nmc-next"
"""Within the artifact's folder: its successor while that is written, and once it is complete."""
_SIGNS = {"format_version": int, "compiler_version": str, "backend": str, "target": str}


def write(
    folder: Path, module: ModuleOp, config: Config, manifest: Mapping[str, Any]
) -> dict[str, Any]:
    """Write an artifact. Gives its whole manifest."""
    whole = dict(manifest)

    def fill(draft: Path) -> None:
        backend, model = get_backend(config.target.family), only_model(module)[1]
        if takes_turns(model):
            whole["stages"] = tensor_program.write(model, draft, backend, config)
        elif isinstance(model, StagesOp):
            whole["stages"] = staged.write(model, draft, backend, config)
        else:
            whole.update(backend.emit(module, draft, config))
        mapping_file.write(networks_in(module), draft)
        if config.debug_info:
            lowered = to_text(module, elide=True, locations=True)
            (draft / "debug.mlir").write_text(lowered, encoding="utf-8")
        sums = checksums.of_files(draft, sorted(_entries_in(draft)))
        whole.update(files=sorted({*sums, _MANIFEST, README}), checksums=sums)
        # Through JSON first, which makes every key a string, as a reader will find it.
        whole["sha256"] = store.checksum(json.loads(json.dumps(whole)))
        (draft / _MANIFEST).write_bytes(f"{json.dumps(whole, indent=2)}\n".encode())
        (draft / README).write_text(
            instructions(whole, (draft / "run.py").exists(), takes_tensors(model))
            + whereabouts(module),
            encoding="utf-8",
        )

    _replace(folder, fill)
    return whole


def copy(source: Path, folder: Path) -> None:
    def fill(draft: Path) -> None:
        ignore = shutil.ignore_patterns(f"{_DRAFT}*", "__pycache__")
        shutil.copytree(source, draft, ignore=ignore, dirs_exist_ok=True)
        draft.chmod(0o700)  # copytree has given it the mode of `source`, which may be read-only.

    _settle(source)
    if folder.resolve() != source.resolve():
        _replace(folder, fill)


def read(folder: Path, allow_edits: bool = False) -> tuple[ModuleOp, dict[str, Any]]:
    """The target's own files as a verified module, and the manifest."""
    _settle(folder)
    manifest = read_manifest(folder)
    store.require_version(folder / _MANIFEST, manifest["format_version"], FORMAT_VERSION)
    with store.reading(folder / _MANIFEST, "an artifact's manifest"):
        checksums.verify(folder / _MANIFEST, manifest, allow_edits)
        backend = get_backend(manifest["backend"])
    with store.allowing_edits(allow_edits), store.reading(folder, "a valid artifact"):
        if "stages" not in manifest:
            module = backend.load(folder)
        elif tensor_program.PROGRAM in manifest["files"]:
            module = tensor_program.read(folder)
        else:
            module = staged.read(folder, backend)
        if allow_edits:
            # xDSL's attributes take any Python value, and only printing shows a wrong one.
            to_text(module, elide=True)
    return module, manifest


def read_manifest(folder: Path) -> dict[str, Any]:
    """Checks only what tells our manifest from another tool's, in any format version."""
    if not (path := folder / _MANIFEST).exists():
        raise NmcError(f"expected an artifact, but there is no {_MANIFEST}", str(folder))
    manifest = store.read_json(path)
    with store.reading(path, "an artifact's manifest"):
        for key, kind in _SIGNS.items():
            if not isinstance(manifest[key], kind):
                raise TypeError(f"'{key}' is not of type {kind.__name__}")
    return manifest


def check_replaceable(folder: Path, model: Path | None = None) -> None:
    """Refuse a destination that holds anything but an earlier artifact, or that `model` is in."""
    _settle(folder)
    try:
        if not os.path.lexists(folder) or set(folder.iterdir()) <= set(folder.glob(f"{_DRAFT}*")):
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
    with store.reading(folder / _MANIFEST, "an artifact's manifest"):
        return {_MANIFEST, *map(str, manifest["files"])}


def _replace(folder: Path, fill: Callable[[Path], object]) -> None:
    """One rename decides between the old artifact and the new. The folder itself stays."""
    check_replaceable(folder)
    is_new, draft = not folder.exists(), folder / f"{_DRAFT}{secrets.token_hex(4)}"
    with writing(folder):
        for left_by_a_kill in folder.glob(f"{_DRAFT}*"):
            shutil.rmtree(left_by_a_kill, ignore_errors=True)
        try:
            draft.mkdir(parents=True)
            fill(draft)
            _check_room(folder, draft, _own_files_if_any(folder))
            os.replace(draft, folder / _NEXT)
            _settle(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            if is_new:
                with suppress(OSError):
                    folder.rmdir()


def _settle(folder: Path) -> None:
    """Move a complete successor into place. After a kill, this goes on where it stopped."""
    if not os.path.isdir(successor := folder / _NEXT) or successor.is_symlink():
        return
    with writing(folder):
        # The manifests say whose each file is, so the new one moves last.
        if (successor / _MANIFEST).exists():
            waiting = set(_entries_in(successor))
            arrived = _own_files(successor) - waiting
            _remove_files(folder, _own_files_if_any(folder) - arrived - {_MANIFEST})
            _check_room(folder, successor, {_MANIFEST})
            for name in sorted(waiting, key=lambda name: (name == _MANIFEST, name)):
                if name == _MANIFEST or not os.path.lexists(folder / name):
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    os.replace(successor / name, folder / name)
        shutil.rmtree(successor)


def _own_files_if_any(folder: Path) -> set[str]:
    return _own_files(folder) if (folder / _MANIFEST).exists() else set()


def _entries_in(folder: Path) -> Iterator[str]:
    for path in folder.iterdir():
        if path.is_symlink() or not path.is_dir():
            yield path.name
        elif path.name != "__pycache__":
            yield from (f"{path.name}/{name}" for name in _entries_in(path))


def _remove_files(folder: Path, names: set[str]) -> None:
    """And the folders that this empties. Names that lead out of `folder` are left alone."""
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
