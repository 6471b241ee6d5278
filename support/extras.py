"""Packages that only some features need."""

import importlib
from typing import Any

from .diagnostics import NmcError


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
