"""All that a plug-in imports from nmc. See write-a-pass.md and add-a-backend.md in docs/guides.

These names keep working in later releases. The modules that they come from may move.
"""

import inspect
from typing import Any

from xdsl.passes import ModulePass

from .artifact.networks import StoredPopulation, load_chip, save_chip
from .backends.chips import CHIP_OPTIONS, ChipBackend, ChipConversion
from .backends.interface import (
    Backend,
    BackendInfo,
    Config,
    Knob,
    Option,
    ReportSection,
    SearchSpace,
    Usage,
    integer_in,
)
from .dialects.meta import add_note, change_model
from .dialects.neuron import (
    AlwaysOn,
    InputOp,
    Lif,
    NetworkOp,
    NeuronModel,
    OutputOp,
    Population,
    Projection,
)
from .dialects.neuron.models import require_within
from .dialects.scalar import Scalar
from .lowering.neuron.algebra import dense
from .lowering.quantise.formats import NumberFormat
from .lowering.rewriting import ChipPass, Pass
from .support import diagnostics, plugins
from .support.diagnostics import NmcError

__all__ = [
    "CHIP_OPTIONS",
    "AlwaysOn",
    "Backend",
    "BackendInfo",
    "ChipBackend",
    "ChipConversion",
    "ChipPass",
    "Config",
    "InputOp",
    "Knob",
    "Lif",
    "NetworkOp",
    "NeuronModel",
    "NmcError",
    "NumberFormat",
    "Option",
    "OutputOp",
    "Pass",
    "Population",
    "Projection",
    "ReportSection",
    "Scalar",
    "SearchSpace",
    "StoredPopulation",
    "Usage",
    "add_note",
    "change_model",
    "dense",
    "find_pass",
    "integer_in",
    "load_chip",
    "require_within",
    "save_chip",
]


def find_pass(name: str, **options: Any) -> ModulePass:
    """A pass by the name and options that it has under `nmc-opt`."""
    known = plugins.installed().all_passes
    if name not in known:
        raise NmcError(f"there is no pass '{name}'", hint=diagnostics.suggest(name, known))
    kind = known[name]()
    takes = inspect.signature(kind).parameters
    for key in options:
        if key not in takes and not any(x.kind is x.VAR_KEYWORD for x in takes.values()):
            raise NmcError(f"{name} has no option '{key}'", hint=diagnostics.suggest(key, takes))
    return kind(**options)
