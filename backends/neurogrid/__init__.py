"""Stanford's Neurogrid: sheets of analogue neurons with shared synapses, on a multicast tree."""

from typing import ClassVar

from xdsl.passes import ModulePass

from ...dialects.neurogrid import MOST_REPEATS, SLOTS, BoardOp
from ...lowering.mapping.checks import CheckResources
from ...lowering.mapping.passes import Schedule
from ...targets.schema import Neurogrid
from ..analogue import ANALOGUE_OPTIONS, AnalogueBackend
from ..interface import BackendInfo, Config, Option, integer_in
from .conversion import ConvertNeuronToNeurogrid, RouteTree

_OPTIONS = {
    **ANALOGUE_OPTIONS,
    "repeats": Option(integer_in(1, MOST_REPEATS), 4, "the most table entries that build a weight"),
}


class NeurogridBackend(AnalogueBackend):
    info: ClassVar = BackendInfo("neurogrid", "1", "neurogrid", options=_OPTIONS)
    board: ClassVar = BoardOp
    cores_per_chip: ClassVar = 1
    core_size: ClassVar = SLOTS

    def passes(self, config: Config) -> list[ModulePass]:
        return [
            *self.model_passes(config),
            *self.number_passes(config),
            *self.timing_passes(config),
            *self.core_passes(config),
            ConvertNeuronToNeurogrid(config.options["repeats"], config.strict),
            RouteTree(),
            Schedule(),
            CheckResources(),
            self.mismatch(config, (config.target.neurogrid or Neurogrid()).mismatch),
        ]
