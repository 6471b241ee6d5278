"""Finding backends, ours and other people's alike, through entry points."""

from __future__ import annotations

from functools import cache
from importlib.metadata import EntryPoint
from typing import TYPE_CHECKING

from ..support import plugins
from ..support.diagnostics import NmcError, suggest

if TYPE_CHECKING:
    from .interface import Backend


@cache
def _entries() -> dict[str, EntryPoint]:
    found: dict[str, EntryPoint] = {}
    for entry in plugins.entries_of("nmc.backends"):
        if (first := found.setdefault(entry.name.lower(), entry)) is not entry:
            clash = f"{plugins.package_of(first)} already has the backend '{first.name}'"
            plugins.leave_out(entry, plugins.Unfit(clash))
    return found


@cache
def _works(entry: EntryPoint) -> bool:
    """Whether a backend loads. Built-in ones are not tried, which keeps start-up short."""
    try:
        if not plugins.is_built_in(entry):
            _create(entry)
    except plugins.FAULTS as error:
        plugins.leave_out(entry, error)
        return False
    return True


def _create(entry: EntryPoint) -> Backend:
    from .interface import Backend, BackendInfo

    factory = entry.load()
    if not isinstance(backend := factory() if callable(factory) else None, Backend):
        raise plugins.Unfit(f"expected a subclass of nmc.Backend, found {factory!r}")
    if not isinstance(getattr(backend, "info", None), BackendInfo):
        raise plugins.Unfit("expected its `info` to be an nmc.BackendInfo")
    return backend


def backend_names() -> list[str]:
    """The names of all backends. A plug-in that is broken is left out, with a warning."""
    return sorted(name for name, entry in _entries().items() if _works(entry))


def is_broken(name: str) -> bool:
    """Whether this is a plug-in that has been left out."""
    return (entry := _entries().get(name.lower())) is not None and not _works(entry)


def get_backend(name: str) -> Backend:
    """The backend of that name. One such as `loihi+npu` splits a model over two."""
    if "+" in name:
        from .split import split_backend

        return split_backend(*map(get_backend, name.split("+", 1)))
    if (entry := _entries().get(name.lower())) is None:
        raise NmcError(
            f"there is no backend for the family '{name}'", hint=suggest(name, backend_names())
        )
    try:
        return _create(entry)
    except plugins.FAULTS as error:
        raise NmcError(
            f"the backend '{name}' ({entry.value}) does not load: {plugins.reason_for(error)}"
        ) from error
