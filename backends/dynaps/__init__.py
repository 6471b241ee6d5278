"""DYNAP-SE2: analogue neurons that listen for tags."""

from typing import ClassVar

from xdsl.passes import ModulePass

from ...dialects.dynaps import CORE_SIZE, CORES, BoardOp
from ...lowering.mapping.checks import CheckResources
from ...lowering.mapping.passes import Route, Schedule
from ...targets.schema import Dynaps
from ..analogue import ANALOGUE_OPTIONS, AnalogueBackend
from ..chips import CHIP_OPTIONS
from ..interface import BackendInfo, Config, Option
from .conversion import ConvertNeuronToDynaps, CopyClocks, FitFanIn, parse_remedy
from .tags import AllocateTags

_OPTIONS = {
    **ANALOGUE_OPTIONS,
    "fan_in": Option(parse_remedy, "auto", "prune, relay or auto, for a neuron beyond its CAM"),
    "max_chips": CHIP_OPTIONS["max_chips"],
}


class DynapsBackend(AnalogueBackend):
    info: ClassVar = BackendInfo("dynaps", "1", "dynaps", options=_OPTIONS)
    board: ClassVar = BoardOp
    cores_per_chip: ClassVar = CORES
    core_size: ClassVar = CORE_SIZE

    def passes(self, config: Config) -> list[ModulePass]:
        chip = config.target.dynaps or Dynaps()
        return [
            *self.model_passes(config),
            *self.number_passes(config),
            FitFanIn(config.approximate, remedy=config.options["fan_in"]),
            *self.timing_passes(config),
            *self.core_passes(config, chip.tags, [CopyClocks()]),
            ConvertNeuronToDynaps(config.strict),
            AllocateTags(),
            Route(config.approximate),
            Schedule(),
            CheckResources(config.options["max_chips"]),
            self.mismatch(config, chip.mismatch),
        ]
