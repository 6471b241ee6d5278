"""What the two commands share: messages on stderr, and exit codes."""

import logging
import os
import sys
import time
from collections.abc import Generator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from contextvars import ContextVar

from ..support.diagnostics import NmcError, UsageError, log
from ..support.formatting import Escaping
from ..support.memory import TooLargeError
from ..support.reading import out_of_memory

_PATIENCE_SECONDS = 3
subject = ContextVar[str | None]("subject", default=None)
"""The model that the command works on, to name when memory or the stack runs out."""


class _Messages(logging.Handler):
    """Prints warnings at once, and progress only on a terminal, once the work has proved long."""

    def __init__(self) -> None:
        super().__init__()
        self.start = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        elapsed = time.monotonic() - self.start
        if record.levelno >= logging.WARNING:
            print(record.getMessage(), file=sys.stderr)
        elif elapsed > _PATIENCE_SECONDS and sys.stderr.isatty():
            print(f"[{elapsed:5.0f} s] {record.getMessage()}", file=sys.stderr)


@contextmanager
def reporting() -> Generator[None]:
    """Turn what goes wrong into a message and an exit code. NMC_TRACEBACK=1 keeps the traceback."""
    handler = _Messages()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        out, err = Escaping(sys.stdout), Escaping(sys.stderr)
        with redirect_stdout(out), redirect_stderr(err):
            yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
    except Exception as error:
        if os.environ.get("NMC_TRACEBACK"):
            raise
        print(_describe(error), file=Escaping(sys.stderr))
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        log.removeHandler(handler)
        subject.set(None)


def _describe(error: Exception) -> NmcError:
    if isinstance(error, TooLargeError) and not error.place:
        return NmcError(error.message, subject.get(), hint=error.hint)
    if isinstance(error, NmcError):
        return error
    if isinstance(error, MemoryError):
        return out_of_memory(error, subject.get())
    if isinstance(error, RecursionError):
        return NmcError("the model nests or chains too deeply for this step", subject.get())
    return getattr(error, "diagnosis", None) or NmcError(
        f"internal error: {type(error).__name__}: {error}",
        hint="this is a fault in nmc or a plug-in; NMC_TRACEBACK=1 shows where",
    )
