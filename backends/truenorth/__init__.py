"""IBM's TrueNorth: binary crossbars, written for the RANC and SANA-FE simulators."""

from pathlib import Path
from typing import Any, ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialects.truenorth import AXON_TYPES, CORE_SIZE, LONGEST_DELAY
from ...lowering.mapping.fan_in import SplitFanIn
from ...lowering.mapping.relays import RelayDelays
from ...lowering.neuron.timing import BalanceDelays
from ...lowering.quantise.passes import Quantise
from ...support.diagnostics import NmcError
from ..chips import CHIP_OPTIONS, ChipBackend
from ..interface import BackendInfo, Config, Option, integer_in
from . import files
from .conversion import ConvertNeuronToTruenorth
from .fitting import FitNeurons, ReserveSplitterTicks
from .layers import MOST_AXONS

_OPTIONS = {
    "axons_per_weight": Option(
        integer_in(1, MOST_AXONS), None, "the most axons that build a weight: 8, or 12 at -O3"
    ),
    **{key: CHIP_OPTIONS[key] for key in ("input_max", "max_chips")},
}


class TruenorthBackend(ChipBackend):
    info: ClassVar = BackendInfo(
        "truenorth", "1", "truenorth", frozenset({"digital", "per_neuron_thresholds"}), _OPTIONS
    )
    neuron_features: ClassVar = frozenset({"subtract", "floor"})

    def validate(self, module: ModuleOp, config: Config) -> None:
        super().validate(module, config)
        target = config.target
        if target.cores or target.mesh.cores_per_tile != 1 or "graded_spikes" in target.features:
            raise NmcError(
                "expected cores of one kind, cores_per_tile = 1 and graded_spike_bits = 0",
                code="BAD_MANIFEST",
            )

    def passes(self, config: Config) -> list[ModulePass]:
        approximate = config.approximate
        chosen = config.options["axons_per_weight"]
        axons = chosen or (MOST_AXONS if config.opt_level == 3 else 8)
        bits, numbers = self._precisions(config)[-1], self.number_format(config)
        return [
            *self.model_passes(config),
            FitNeurons(approximate),
            Quantise(
                bits, 0, True, numbers.sum_bits, numbers.state_bits, False, strict=config.strict
            ),
            SplitFanIn(approximate, CORE_SIZE // AXON_TYPES),
            BalanceDelays(approximate),
            ReserveSplitterTicks(),
            RelayDelays(LONGEST_DELAY),
            ConvertNeuronToTruenorth(approximate, axons, config.strict and not chosen),
            *self.mapping_passes(config),
        ]

    def emit(self, module: ModuleOp, folder: Path, config: Config) -> dict[str, Any]:
        return files.write(module, folder)

    def load(self, folder: Path) -> ModuleOp:
        return files.read(folder)
