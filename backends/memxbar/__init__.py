"""Resistive crossbars with digital neurons, for networks and for the products of tensor models."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from pydantic import ValidationError
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialects.functions import is_tensor_model
from ...dialects.models import networks_in, only_model
from ...dialects.ports.interface import refuse_scalar_programs
from ...lowering.neuron.models import RecogniseNeurons
from ...lowering.neuron.plasticity import CheckPlasticity
from ...lowering.neuron.simplify import FoldProjections
from ...lowering.tensor.steps import FixSteps
from ...support.diagnostics import NmcError
from ...support.formatting import counted
from ...targets import Target
from ...targets.schema import Crossbar
from ..interface import (
    Backend,
    BackendInfo,
    Config,
    Option,
    ReportSection,
    Usage,
    integer_in,
    truth,
)
from . import files
from .conversion import ConvertNeuronToXbar
from .devices import CompensateDrift, CompensateWires, RemapFaults, SetDevices
from .products import PlaceOnCrossbars
from .quantisation import QuantiseForCrossbars

_SETTINGS = {
    "ideal": "true takes away noise, drift and wire resistance, but for those given as options",
    "seed": "which chip is drawn",
    "time": "seconds since programming",
    "programming_noise": "a multiple of the PCM model's",
    "read_noise": "a multiple of the PCM model's",
    "drift": "a multiple of the PCM model's exponent",
    "wire_ohms": "the resistance of a wire from cell to cell",
    "stuck": "the share of cells that are stuck, half off and half on",
    "fault_map": "a CSV file of array,row,column,state",
    "scale_columns": "false gives a whole layer one scale",
    "remap_faults": "false ignores stuck cells",
    "compensate_wires": "false ignores the drop along wires",
    "compensate_drift": "false leaves drift uncorrected",
}
_PARSERS: dict[Any, Callable[[str], Any]] = {bool: truth, int: int, float: float, str: str}
_COMPENSATIONS = ("scale_columns", "remap_faults", "compensate_wires", "compensate_drift")
_FLAWS = ("programming_noise", "read_noise", "drift", "wire_ohms", "stuck", "fault_map")


def _setting(key: str) -> Option:
    default = getattr(Crossbar(), key)
    convert = _PARSERS[Crossbar.model_fields[key].annotation]

    def parse(text: str) -> Any:
        try:
            return getattr(Crossbar.model_validate({key: convert(text)}), key)
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].lower()) from None

    return Option(parse, default, _SETTINGS[key])


def _positive(text: str) -> float:
    if not 1e-30 < (value := float(text)) < 1e30:
        raise ValueError("expected a number above 0")
    return value


class MemxbarBackend(Backend):
    info: ClassVar = BackendInfo(
        "memxbar",
        "1",
        default_target="memxbar",
        options={
            **{key: _setting(key) for key in _SETTINGS},
            "compensate": Option(truth, True, "false turns off each compensation not given"),
            "dac_range": Option(_positive, None, "the largest real value, if not calibrated"),
            "steps": Option(integer_in(1, 2**24), None, "the length of sequence, if no network"),
        },
    )

    def configure(
        self, target: Target, *, options: Mapping[str, Any] | None = None, **request: Any
    ) -> Config:
        """An option that is not given comes from `ideal` and `compensate`, or else the manifest."""
        config = super().configure(target, options=options, **request)
        given = {key.replace("-", "_") for key in options or {}}
        chip = target.crossbar or Crossbar()
        values = {key: getattr(chip, key) for key in _SETTINGS}
        if config.options["ideal"] if "ideal" in given else chip.ideal:
            values |= {key: type(values[key])() for key in _FLAWS}
        if "compensate" in given:
            values |= dict.fromkeys(_COMPENSATIONS, config.options["compensate"])
        values = {key: value for key, value in values.items() if key not in given}
        return replace(config, options={**config.options, **values})

    def validate(self, module: ModuleOp, config: Config) -> None:
        super().validate(module, config)
        refuse_scalar_programs(module, config.target.name)
        model = only_model(module)[1]
        if not (networks_in(model) or is_tensor_model(model) or config.options["steps"]):
            raise NmcError(
                "this model over time is not a network of neurons",
                model,
                hint="give it a length with --option steps=N, to compile it as a tensor model",
            )

    def passes(self, config: Config) -> Sequence[ModulePass]:
        options = config.options
        compensations = {
            "remap_faults": RemapFaults(),
            "compensate_wires": CompensateWires(),
            "compensate_drift": CompensateDrift(),
        }
        return [
            *([FixSteps(options["steps"])] if options["steps"] else []),
            RecogniseNeurons(),
            CheckPlasticity(config.approximate),
            FoldProjections(),
            PlaceOnCrossbars(),
            QuantiseForCrossbars(options["scale_columns"], options["dac_range"], config.strict),
            ConvertNeuronToXbar(),
            SetDevices(**{key: options[key] for key in ("seed", "time", *_FLAWS)}),
            *(step for key, step in compensations.items() if options[key]),
        ]

    def usage(self, manifest: Mapping[str, Any]) -> Usage | None:
        space = counted(arrays := manifest["resources"].get("arrays", 0), "array")
        return Usage("crossbars", f"it takes {space}", space) if arrays else None

    def report_sections(self, manifest: Mapping[str, Any]) -> Sequence[ReportSection]:
        parts: list[Any] = manifest.get("stages", [manifest])
        if not (layers := [layer for part in parts for layer in part.get("crossbars", ())]):
            return []
        arrays, cells, used, stuck = (
            sum(layer[key] for layer in layers)
            for key in ("arrays", "cells", "cells_used", "stuck_cells")
        )
        figures = (
            (f"{arrays:,}", "array" if arrays == 1 else "arrays"),
            (f"{used / cells:.0%}", "of their cells used"),
            (f"{stuck:,}", "stuck cells"),
        )
        rows = [
            (
                layer["source"],
                layer["target"],
                *(
                    f"{layer[key]:,}"
                    for key in ("first_array", "arrays", "stuck_cells", "cells_used")
                ),
                layer["cells_used"] / layer["cells"],
            )
            for layer in layers
        ]
        head = "from", "to", "first array", "arrays", "stuck cells", "cells used", "share"
        note = "A kernel is stored once, and read at each position. The devices are simulated."
        return [ReportSection("Crossbars", note, figures, head, rows, range(2, 7))]

    def emit(self, module: ModuleOp, folder: Path, config: Config) -> Mapping[str, Any]:
        return files.write(module, folder)

    def load(self, folder: Path) -> ModuleOp:
        return files.read(folder)
