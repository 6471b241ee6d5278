"""What every reader of files checks: size limits, format versions, and the folders it may open."""

import os
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from .diagnostics import NmcError
from .limits import MAX_EXPANDED_BYTES, MAX_EXPANSION, MAX_NESTING, MAX_OPS

ALLOWED_FOLDERS = "NMC_ALLOWED_FOLDERS"
TOO_DEEP = f"it nests too deeply: expected at most {MAX_NESTING} levels"
_CHUNK = 2**20

FORMAT_VERSION = 2


@contextmanager
def reading(file: str | Path) -> Generator[None]:
    """Blame `file` for what goes wrong, unless a better place is known."""
    try:
        yield
    except NmcError as error:
        error.locate(str(file))
        raise
    except OSError as error:
        raise NmcError(f"cannot read it: {error.strerror or error}", str(file)) from None
    except MemoryError as error:
        raise out_of_memory(error, str(file)) from None
    except RecursionError:
        raise NmcError(TOO_DEEP, str(file)) from None


def out_of_memory(error: MemoryError, file: str | None) -> NmcError:
    return NmcError(f"out of memory: {error}" if str(error) else "out of memory", file)


def read_whole(path: Path, most: int) -> bytes:
    with reading(path), path.open("rb") as stream:
        check_length(os.fstat(stream.fileno()).st_size, most)
        return read_stream(stream, most)


def read_stream(stream: BinaryIO, most: int) -> bytes:
    """Read up to `most` bytes, in pieces, as a pipe has no size to check beforehand."""
    chunks: list[bytes] = []
    length = 0
    while chunk := stream.read(_CHUNK):
        check_length(length := length + len(chunk), most)
        chunks.append(chunk)
    return b"".join(chunks)


def decode(data: bytes, file: str | Path, errors: str = "strict") -> str:
    """UTF-8, or what a byte-order mark announces, with every line ending made a newline."""
    import webencodings  # pyright: ignore[reportMissingTypeStubs]

    try:
        text: str = webencodings.decode(data, "utf-8", errors)[0]  # pyright: ignore
    except UnicodeDecodeError as error:
        raise NmcError(f"expected UTF-8 text: {error}", str(file)) from None
    return plain_lines(text)


def plain_lines(text: str) -> str:
    # Python's csv module writes the first of these on Windows.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def check_length(length: int, most: int) -> None:
    if length > most:
        raise NmcError(f"it is too large: expected at most {most >> 20} MiB of this kind of file")


def too_many_ops(most: int) -> str:
    return f"it has too many ops: expected at most {most:,}"


def check_op_count(count: int) -> None:
    if count > MAX_OPS:
        raise NmcError(too_many_ops(MAX_OPS))


def check_expansion(expanded: float, stored: int) -> None:
    if expanded > max(MAX_EXPANDED_BYTES, MAX_EXPANSION * stored):
        raise NmcError(
            f"its {stored:,} bytes would expand to {expanded:,.0f}: expected at most "
            f"{MAX_EXPANDED_BYTES >> 30} GiB, or {MAX_EXPANSION} times its size",
            hint="if that is meant, save it without compression",
        )


def check_nesting(data: Any) -> None:
    """Refuse lists and dicts, as JSON, YAML and TOML give them, that nest too deeply."""
    level = {id(data): data}
    for _ in range(MAX_NESTING + 1):
        holders: list[Any] = [x for x in level.values() if type(x) in (list, dict)]
        if not holders:
            return
        rows = (x.values() if hasattr(x, "values") else x for x in holders)
        level = {id(x): x for row in rows for x in row if type(x) in (list, dict)}
    raise NmcError(TOO_DEEP)


def file_within(folder: Path, name: str) -> Path:
    """The path that a model in `folder` means by `name`, unless it or a link leads outside."""
    try:
        real = (folder / name).resolve()
        inside = any(map(real.is_relative_to, _open_folders(folder.resolve())))
        is_special = real.exists() and not real.is_file()
    except (OSError, ValueError, RuntimeError):
        raise NmcError(f"expected the name of a file, found {name[:60]!r}") from None
    if not inside:
        raise NmcError(
            f"'{name}' lies outside the model's folder",
            hint=f"copy it there, or if you trust the model set {ALLOWED_FOLDERS}={real.parent}",
        )
    if is_special:
        raise NmcError(f"expected '{name}' to be a regular file")
    return folder / name


def _open_folders(own: Path) -> list[Path]:
    allowed = filter(None, os.environ.get(ALLOWED_FOLDERS, "").split(os.pathsep))
    # Hugging Face's cache keeps each revision of a model as links into the model's own blobs.
    blobs = [above.parent / "blobs" for above in [*own.parents][:2] if above.name == "snapshots"]
    return [own, *blobs, *(Path(folder).resolve() for folder in allowed)]


def require_version(path: Path, found: object, newest: int = FORMAT_VERSION) -> None:
    if type(found) is not int or found < 1:
        raise NmcError(f"expected a format version from 1, found {found!r}", str(path))
    if found > newest:
        raise NmcError(
            f"this file has format version {found}, but this nmc reads up to {newest}",
            str(path),
            hint="upgrade nmc",
        )
