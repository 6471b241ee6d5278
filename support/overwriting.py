"""Keeping a command from writing over a file that it reads."""

import os
import sys
from collections.abc import Generator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any

from .diagnostics import UsageError

_outputs: dict[tuple[int, int], Path] = {}


class OutputIsRead(BaseException):
    """Not an `Exception`, which a reader would catch and blame on the file."""


@contextmanager
def protecting_inputs(*paths: Path | None) -> Generator[None]:
    """Refuse to read any of `paths` within the block, under whatever name or link.

    Models name further files, and plug-ins read their own, so this watches every `open`.
    """
    outputs = [path for path in paths if path is not None and (path.is_file() or not path.exists())]
    for first, second in combinations(outputs, 2):
        if _identity(first) == _identity(second) is not None or first.resolve() == second.resolve():
            raise UsageError("two outputs name the same file", str(second))
    _outputs.update({key: path for path in outputs if (key := _identity(path))})
    if _outputs:
        _watch()
    try:
        yield
    except OutputIsRead as error:
        raise UsageError(
            "this command reads this file, so it will not write over it",
            str(error.args[0]),
            hint="name another output",
        ) from None
    finally:
        _outputs.clear()


def _identity(path: Any) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        found = os.stat(path)
        return found.st_dev, found.st_ino
    return None


@cache
def _watch() -> None:
    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        is_read = event == "open" and _outputs and not arguments[2] & os.O_WRONLY
        if is_read and (key := _identity(arguments[0])) and key in _outputs:
            raise OutputIsRead(_outputs[key])

    sys.addaudithook(audit)
