"""Refusing a job that would not fit in memory, before any of it is done."""

import contextlib
import os
from pathlib import Path

from .diagnostics import NmcError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_NEGLIGIBLE = 2**26


class TooLargeError(NmcError):
    """It is the model as a whole that is to blame, so a command names that."""


def memory_limit() -> int:
    """The bytes that the machine, its container and `ulimit -v` allow."""
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with contextlib.suppress(OSError, ValueError):
        limits.append(int(_CONTAINER_LIMIT.read_text()))
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def require_memory(size: int, what: str, hint: str | None = None) -> None:
    if size > _NEGLIGIBLE and os.name == "posix" and size > (limit := memory_limit()):
        sizes = f"{size / 1e9:,.1f} GB of memory, and there is {limit / 1e9:,.1f} GB"
        raise TooLargeError(f"out of memory: {what} needs {sizes}", hint=hint)
