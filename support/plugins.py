"""Loading plug-ins and optional packages. A broken plug-in costs a warning and nothing else."""

import importlib
from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from xdsl.ir import Dialect
from xdsl.universe import Universe

from .diagnostics import NmcError, log

FAULTS = Exception, SystemExit
"""What a plug-in's code may raise. Some modules exit when a library is missing."""

_warned: set[tuple[str, str]] = set()


class Unfit(Exception):
    """An entry point loads, but cannot be used."""


def package_of(entry: EntryPoint) -> str:
    return (entry.dist and entry.dist.name) or entry.module


def is_built_in(entry: EntryPoint) -> bool:
    return package_of(entry) in ("xdsl", "nmc")


def entries_of(group: str) -> list[EntryPoint]:
    """The entry points of a group by priority: xDSL's and ours, then the rest by package."""
    return sorted(entry_points(group=group), key=lambda e: (not is_built_in(e), package_of(e)))


@cache
def named_entries(group: str) -> dict[str, EntryPoint]:
    """The entry points of a group by name. Of two with one name, the first has priority."""
    return {entry.name: entry for entry in reversed(entries_of(group))}


def reason_for(error: BaseException) -> str:
    text = error.message if isinstance(error, NmcError) else str(error)
    text = text if isinstance(error, Unfit) else f"{type(error).__name__}: {text}"
    return " ".join(text.split())


def leave_out(entry: EntryPoint, error: BaseException) -> None:
    """Warn, but once only where one fault breaks several entry points of a package."""
    if (key := (package_of(entry), reason_for(error))) not in _warned:
        _warned.add(key)
        log.warning(
            "warning: the plug-in '%s' (%s, from the package %s) is left out: %s",
            *(entry.name, entry.value, *key),
        )


@cache
def installed() -> Universe:
    """The dialects and passes of xDSL, nmc and every plug-in that works."""
    whole, owners = Universe(), dict[tuple[str, str], str]()
    for entry in entries_of("xdsl.universe"):
        try:
            if not isinstance(part := entry.load(), Universe):
                raise Unfit(f"expected an xDSL Universe, found {part!r}")
            dialects, passes = {**part.all_dialects}, {**part.all_passes}
            names = [
                *(("dialect", name) for name in dialects),
                *(("pass", name) for name in passes),
            ]
            for kind, name in filter(owners.__contains__, names):
                raise Unfit(f"{owners[kind, name]} already has the {kind} '{name}'")
        except FAULTS as error:
            if is_built_in(entry):
                raise
            leave_out(entry, error)
            continue
        owners |= dict.fromkeys(names, package_of(entry))
        whole.all_passes |= passes
        for name, factory in dialects.items():
            whole.all_dialects[name] = (
                factory if is_built_in(entry) else _guarded(name, factory, entry)
            )
    return whole


def _guarded(name: str, factory: Callable[[], object], entry: EntryPoint) -> Callable[[], Dialect]:
    """Wrap a plug-in's lazy dialect factory, so that its failure names the plug-in."""

    def load() -> Dialect:
        try:
            if not isinstance(dialect := factory(), Dialect):
                raise Unfit(f"expected a Dialect, found {dialect!r}")
        except FAULTS as error:
            raise NmcError(
                f"the dialect '{name}' of the plug-in '{entry.name}' does not load: "
                f"{reason_for(error)}"
            ) from error
        return dialect

    return load


def require(module: str, extra: str) -> Any:
    """Import `module`, or say which of nmc's extras installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        missing = error.name is not None and f"{module}.".startswith(f"{error.name}.")
        state = "is not installed" if missing else f"fails to load: {error}"
        raise NmcError(
            f"this needs the package {module.partition('.')[0]}, which {state}",
            hint=f"pip install 'nmc[{extra}]'",
        ) from None
