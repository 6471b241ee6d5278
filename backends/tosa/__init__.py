"""Arm's TOSA 1.0 in integers, which Vela compiles for Ethos-U."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from ...dialects import text, tosa
from ...dialects.device import is_partitioned
from ...dialects.functions import is_tensor_model, returned
from ...dialects.models import only_model
from ...dialects.ports.exports import CODINGS, codings_of
from ...dialects.ports.interface import refuse_scalar_programs
from ...dialects.ports.tensors import is_batched, tensor_ports
from ...lowering.export import StripNmc
from ...support.diagnostics import NmcError
from ..exported import read_model, write_model
from ..interface import Backend, BackendInfo, Config, Option, integer_in
from .conversion import ConvertNnToTosa, require_samples
from .legalisation import LegaliseForTosa
from .transposes import CancelTransposes
from .unrolling import MAX_STEPS, UnrollScans

_SCRIPT = Path(__file__).parent / "scripts" / "run.py"


def _ports(function: FuncOp) -> dict[str, list[dict[str, Any]]]:
    takes, gives = tensor_ports(function)
    values = *function.args, *returned(function)
    entries = [
        {
            "name": port.name,
            "shape": list(port.shape),
            "dtype": f"int{tosa.bits_of(value)}",
            "scale": coding.scale,
            "zero_point": coding.zero_point,
            "order": list(coding.order),
        }
        for port, value, coding in zip((*takes, *gives), values, codings_of(function), strict=True)
    ]
    return {"inputs": entries[: len(takes)], "outputs": entries[len(takes) :]}


class TosaBackend(Backend):
    info: ClassVar = BackendInfo(
        "tosa",
        "1",
        default_target="tosa",
        options={
            "max_steps": Option(
                integer_in(1, 2**16), MAX_STEPS, "the longest scan that is unrolled"
            )
        },
    )
    synaptic_delays: ClassVar = True

    def validate(self, module: ModuleOp, config: Config) -> None:
        super().validate(module, config)
        refuse_scalar_programs(module, config.target.name)
        model = only_model(module)[1]
        if not is_tensor_model(model) or is_partitioned(model):
            raise NmcError(
                "TOSA takes a tensor model, but this is a spiking network or a model over time",
                model,
                code="UNSUPPORTED_MODEL",
                hint="write a state-space model as a scan over a fixed number of steps",
            )
        if CODINGS not in model.attributes:
            require_samples(module)

    def passes(self, config: Config) -> Sequence[ModulePass]:
        return [
            UnrollScans(config.options["max_steps"]),
            LegaliseForTosa(),
            ConvertNnToTosa(precise=config.opt_level == 3),
            CancelTransposes(),
        ]

    def load_time_passes(self) -> Sequence[ModulePass]:
        return [StripNmc()]

    def emit(self, module: ModuleOp, folder: Path, config: Config) -> Mapping[str, Any]:
        function = only_model(module)[1]
        if not isinstance(function, FuncOp) or CODINGS not in function.attributes:
            raise NmcError("expected an integer graph", function, hint="run convert-nn-to-tosa")
        ports = _ports(function)
        signature = {
            "batched": is_batched(function),
            "over_time": None,
            "inputs": [port | {"accepts": None} for port in ports["inputs"]],
            "outputs": ports["outputs"],
        }
        write_model(folder, text.to_text(ModuleOp([function.clone()])), signature, _SCRIPT)
        return {"ports": ports}

    def load(self, folder: Path) -> ModuleOp:
        return read_model(folder)
