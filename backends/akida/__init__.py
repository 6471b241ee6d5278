"""BrainChip's Akida AKD1000, from its public documentation alone."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from ...dialects import akida
from ...dialects.ssm import has_recur
from ...lowering.neuron.models import RecogniseNeurons
from ...lowering.neuron.plasticity import CheckPlasticity
from ...lowering.neuron.ssm_to_neuron import why_no_network
from ...support.diagnostics import NmcError
from ..chips import CHIP_OPTIONS, ChipBackend
from ..interface import BackendInfo, Config, Option, one_of, truth
from .conversion import ConvertNnToAkida
from .rates import ConvertSnnToRates

_BITS = one_of(*akida.BITS)


class AkidaBackend(ChipBackend):
    info: ClassVar = BackendInfo(
        "akida",
        "1",
        default_target="akida",
        required_features=frozenset({"digital"}),
        options={
            "weight_bits": Option(_BITS, None, "bits per weight: 1, 2 or 4"),
            "act_bits": Option(_BITS, 4, "bits per activation: 1, 2 or 4"),
            "image_layer": Option(truth, True, "false keeps a first convolution out of 8 bits"),
            "max_chips": CHIP_OPTIONS["max_chips"],
        },
    )

    def validate(self, module: ModuleOp, config: Config) -> None:
        super().validate(module, config)
        for model in module.ops:
            if isinstance(model, FuncOp) and has_recur(model) and (why := why_no_network(model)):
                raise NmcError(
                    "Akida takes a tensor model or a network of neurons, but this step is neither: "
                    + why.message,
                    model,
                    code="UNSUPPORTED_MODEL",
                    hint="if its state is all in scans, make a tensor model of it with --fix-steps",
                )

    def passes(self, config: Config) -> list[ModulePass]:
        options, listed = config.options, config.target.capabilities.weight_precisions
        usable = [bits for bits in akida.BITS if bits in listed]
        if (bits := options["weight_bits"] or max(usable, default=4)) not in usable:
            raise NmcError(
                f"expected weight_precisions to hold {bits}, found {listed}", code="BAD_MANIFEST"
            )
        image_layer = options["image_layer"] and akida.IMAGE_BITS in listed
        chosen = options["weight_bits"] or options["act_bits"] < max(akida.BITS)
        return [
            RecogniseNeurons(),
            CheckPlasticity(config.approximate),
            ConvertSnnToRates(config.approximate),
            ConvertNnToAkida(bits, options["act_bits"], image_layer, config.strict and not chosen),
            *self.mapping_passes(config),
        ]

    def emit(self, module: ModuleOp, folder: Path, config: Config) -> Mapping[str, Any]:
        from . import files

        files.write(module, folder)
        return {}

    def load(self, folder: Path) -> ModuleOp:
        from . import files

        return files.read(folder)
