"""The one version of all that nmc stores: artifacts, schedules and the files of a search."""

from pathlib import Path

from .diagnostics import NmcError

FORMAT_VERSION = 2


def require_version(path: Path, found: object, newest: int = FORMAT_VERSION) -> None:
    if type(found) is not int or found < 1:
        raise NmcError(f"expected a format version from 1, found {found!r}", str(path))
    if found > newest:
        raise NmcError(
            f"this file has format version {found}, but this nmc reads up to {newest}",
            str(path),
            hint="upgrade nmc",
        )
