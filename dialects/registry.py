"""Our dialects by name, loaded on first use, and a context that knows every installed one."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

from xdsl.context import Context
from xdsl.ir import Dialect

from ..support.plugins import installed

_MODULES = {
    "nmc": "meta",
    "nn": "nn",
    "ssm": "ssm",
    "neuron": "neuron",
    "core": "core",
    "loops": "loops",
    "loihi": "loihi",
    "npu": "npu",
    "akida": "akida",
    "xbar": "xbar",
    "casm": "casm",
    "truenorth": "truenorth",
    "asic": "asic",
    "dynaps": "dynaps",
    "neurogrid": "neurogrid",
    "spinnaker": "spinnaker",
}


def lazy(module: str, name: str) -> Callable[[], Any]:
    """A function that imports `name` from one of nmc's modules."""
    return partial(_load, module, name)


def _load(module: str, name: str) -> Any:
    return getattr(importlib.import_module(f"nmc.{module}"), name)


DIALECTS: dict[str, Callable[[], Dialect]] = {
    name: lazy(f"dialects.{module}", "DIALECT") for name, module in _MODULES.items()
}
# Other packages register these names too, and xDSL's registry refuses a name that comes twice.
SUBSETS: dict[str, Callable[[], Dialect]] = {
    name: lazy(f"dialects.{name}", "DIALECT") for name in ("stablehlo", "tosa")
}


def new_context() -> Context:
    context = Context()
    for name, factory in (installed().all_dialects | SUBSETS).items():
        context.register_dialect(name, factory)
    return context
