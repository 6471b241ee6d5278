"""Writing a file whole or not at all: a draft takes the old one's place when it is complete."""

import os
import secrets
import shutil
import zlib
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .diagnostics import NmcError, UsageError

_FORMATS = (
    *(".npy", ".npz", ".safetensors", ".csv", ".tsv", ".xlsx", ".pdf", ".png", ".svg", ".html"),
    *(".nir", ".h5", ".onnx", ".pt", ".pt2", ".nmc", ".mlir", ".json", ".yaml", ".yml"),
)


def check_suffix(path: Path, *own: str) -> None:
    """Refuse a name that promises another format than one of `own`."""
    if (suffix := path.suffix.lower()) in _FORMATS and suffix not in own:
        raise UsageError(f"this cannot be written as '{path.suffix}'", str(path))


@contextmanager
def writing(path: Path) -> Generator[None]:
    """Blame `path` for what the system refuses."""
    try:
        yield
    except OSError as error:
        raise NmcError(f"cannot write it: {error.strerror or error}", str(path)) from None


@contextmanager
def replacing(path: Path) -> Generator[Path]:
    """Gives a path to write a file at, which takes the place of `path` on success."""
    with writing(path):
        if path.is_dir():
            raise NmcError("expected the name of a file to write, found a folder", str(path))
        if path.exists() and not path.is_file():
            yield path  # A pipe or a device must be written to, not replaced.
            return
        final = Path(os.path.realpath(path))
        final.parent.mkdir(parents=True, exist_ok=True)
        prefix = f".nmc-draft-{zlib.crc32(os.fsencode(final.name)):08x}-"
        for left_by_a_kill in final.parent.glob(f"{prefix}*"):
            _remove(left_by_a_kill)
        draft = final.with_name(prefix + secrets.token_hex(4))
        try:
            yield draft
            with suppress(OSError):
                shutil.copymode(final, draft)
            os.replace(draft, final)
        finally:
            _remove(draft)


@contextmanager
def replacing_all(*paths: Path) -> Generator[list[Path]]:
    """As `replacing`, but none is replaced until all are written. The first is replaced last."""
    with ExitStack() as stack, writing(paths[0]):
        yield [stack.enter_context(replacing(path)) for path in paths]


def _remove(draft: Path) -> None:
    with suppress(OSError):
        draft.unlink()
