"""nmc compiles a trained model to neuromorphic chips and CPUs."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .backends.interface import Backend, BackendInfo, Config, Option
    from .driver.api import Model, Program, compile, load
    from .driver.data_files import read_inputs, stream_inputs
    from .driver.events import bin_events
    from .driver.telemetry import export_telemetry
    from .runtime.stream import Stream
    from .support.diagnostics import NmcError
    from .tools.estimate import Estimate, estimate
    from .tools.finetune import finetune, trainable
    from .tools.tune.chat import Endpoint
    from .tools.tune.run import Tuning, tune
    from .tools.verify.check import verify
    from .tools.verify.results import Verification

__version__ = "0.1.0"
__all__ = [
    "Backend",
    "BackendInfo",
    "Config",
    "Endpoint",
    "Estimate",
    "Model",
    "NmcError",
    "Option",
    "Program",
    "Stream",
    "Tuning",
    "Verification",
    "bin_events",
    "compile",
    "estimate",
    "export_telemetry",
    "finetune",
    "load",
    "read_inputs",
    "stream_inputs",
    "trainable",
    "tune",
    "verify",
]

_HOMES = {
    "backends.interface": ("Backend", "BackendInfo", "Config", "Option"),
    "support.diagnostics": ("NmcError",),
    "driver.api": ("Model", "Program", "compile", "load"),
    "tools.estimate": ("Estimate", "estimate"),
    "driver.data_files": ("read_inputs", "stream_inputs"),
    "driver.events": ("bin_events",),
    "driver.telemetry": ("export_telemetry",),
    "tools.verify.check": ("verify",),
    "tools.verify.results": ("Verification",),
    "tools.tune.run": ("Tuning", "tune"),
    "tools.finetune": ("finetune", "trainable"),
    "runtime.stream": ("Stream",),
    "tools.tune.chat": ("Endpoint",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"nmc.{module}"), name)
    raise AttributeError(f"module 'nmc' has no attribute '{name}'")
