"""Compiling LLVM IR for the host, caching the machine code on disk, and loading it."""

import contextlib
import hashlib
import os
import tempfile
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ... import __version__
from .codegen import llvm, optimised

_LOCK = threading.Lock()

_MOST_FILES = 2000
_SUFFIX, _DIGEST_BYTES = ".kernel", 32


@cache
def host_features() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        return llvm.get_host_cpu_features()
    except RuntimeError:
        return llvm.FeatureMap()


def host_lanes() -> int:
    """How many 32-bit numbers the host's widest vectors hold."""
    features = host_features()
    return 16 if features.get("avx512f") else 8 if features.get("avx") else 4


def attributes(lanes: int, more: str = "") -> str:
    """The definition of `#0`, which our functions use."""
    widths = f'"prefer-vector-width"="{32 * lanes}" "min-legal-vector-width"="{32 * lanes}"'
    return f"\nattributes #0 = {{ nounwind {widths} {more} }}\n"


class Library:
    """Machine code that lasts as long as this object."""

    def __init__(self, text: str, opt_level: int) -> None:
        text += attributes(host_lanes())
        with _LOCK:
            features = host_features().flatten()
            triple, cpu = llvm.get_process_triple(), llvm.get_host_cpu_name()
            machine = llvm.Target.from_triple(triple).create_target_machine(
                cpu, features, opt=opt_level, jit=True
            )
            key = (__version__, str(llvm.llvm_version_info), triple, cpu, features, str(opt_level))
            # The loaded sections may refer to these bytes.
            self._code = cached(
                (*key, text), lambda: machine.emit_object(optimised(text, machine, opt_level))
            )
            self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(self._code))
            self._engine.finalize_object()

    def address(self, name: str) -> int:
        return self._engine.get_function_address(name)


def cached(key: Sequence[str], build: Callable[[], bytes]) -> bytes:
    """What `build` gives, cached on disk by `key`. A failure of the cache costs only a build."""
    if (folder := _folder()) is None:
        return build()
    path = folder / (hashlib.sha256("\0".join(key).encode()).hexdigest() + _SUFFIX)
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:_DIGEST_BYTES] == _digest(path, code := stored[_DIGEST_BYTES:]):
            with contextlib.suppress(OSError):
                os.utime(path)
            return code
    code = build()
    with contextlib.suppress(OSError):
        _store(path, _digest(path, code) + code)
        _drop_oldest(folder)
    return code


def _folder() -> Path | None:
    if (given := os.environ.get("NMC_CACHE")) in ("", "0", "off"):
        return None
    try:
        folder = Path(
            given or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "nmc")
        )
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except (OSError, RuntimeError):
        return None
    # Whoever can write here could have us run their code.
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        return None
    return folder


def _digest(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def _store(path: Path, content: bytes) -> None:
    """Write a cache file by an atomic rename, so readers and other writers need no lock."""
    handle, temporary = tempfile.mkstemp(_SUFFIX, "temporary-", path.parent)
    try:
        with open(handle, "wb") as file:
            file.write(content)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def _drop_oldest(folder: Path) -> None:
    names = [name for name in os.listdir(folder) if name.endswith(_SUFFIX)]
    if len(names) > _MOST_FILES:
        for path in sorted((folder / name for name in names), key=os.path.getmtime)[
            : len(names) // 4
        ]:
            path.unlink(missing_ok=True)
