"""Intel's Loihi 1 and 2, in the arithmetic of Lava's fixed-point simulation."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialects.loihi.neurons import FINE_DECAY_BITS, HALF_THRESHOLDS
from ...dialects.models import networks_in
from ...lowering.mapping.relays import RelayDelays
from ...lowering.mapping.resources import carries_sums
from ...lowering.neuron.timing import BalanceDelays
from ...lowering.quantise.formats import NumberFormat
from ..chips import CHIP_OPTIONS, ChipBackend
from ..interface import BackendInfo, Config, Option, integer_in, truth
from .conversion import ConvertNeuronToLoihi
from .matching import MatchProcesses


class LoihiBackend(ChipBackend):
    info: ClassVar = BackendInfo(
        "loihi",
        "1",
        default_target="loihi2",
        required_features=frozenset({"digital"}),
        options=CHIP_OPTIONS
        | {
            "learning_seed": Option(integer_in(0, 2**20), 0, "seeds the rounding in learning"),
            "one_threshold": Option(
                truth, None, "one a layer, as Lava's LIF has: true, but false at -O3"
            ),
        },
    )
    learning_rules: ClassVar = frozenset({"stdp", "r_stdp"})
    sure_passes: ClassVar = frozenset({"loihi-match-processes", "convert-neuron-to-loihi"})
    synaptic_delays: ClassVar = True
    integer_neurons: ClassVar = True

    def numbers_for(self, config: Config) -> NumberFormat:
        asked = config.options.get("one_threshold")
        shared = config.opt_level < 3 if asked is None else asked
        numbers = replace(super().numbers_for(config), shared_threshold=shared)
        if not config.target.capabilities.programmable:
            return numbers
        half = HALF_THRESHOLDS[1].bit_length()
        return replace(numbers, subtraction_bits=half, fine_decay_bits=FINE_DECAY_BITS)

    def features_for(self, config: Config) -> frozenset[str]:
        able = config.target.capabilities
        counts = ["several_spikes"] * carries_sums(config.target)
        return frozenset(["subtract", "any_reset", "floor", *counts] * able.programmable)

    def passes(self, config: Config) -> list[ModulePass]:
        seed = config.options.get("learning_seed", 0)
        return [*super().passes(config), ConvertNeuronToLoihi(config.approximate, seed)]

    def number_passes(self, config: Config) -> list[ModulePass]:
        able, chosen = config.target.capabilities, config.options.get("weight_bits")
        stock = MatchProcesses(chosen or self._precisions(config)[-1], slices=not chosen)
        return [
            *[stock] * (able.programmable and carries_sums(config.target)),
            *super().number_passes(config),
        ]

    def timing_passes(self, config: Config) -> list[ModulePass]:
        # Lava's LearningDense has no delay.
        relays = RelayDelays(self.number_format(config).longest_delay, before_learning=True)
        return [BalanceDelays(config.approximate), relays]

    def write_sanafe(self, module: ModuleOp, x: Any, folder: Path) -> None:
        from .sanafe import export

        export(module, x, folder)

    def emit(self, module: ModuleOp, folder: Path, config: Config) -> Mapping[str, Any]:
        from . import files

        return files.write(networks_in(module)[0], folder)

    def load(self, folder: Path) -> ModuleOp:
        from . import files

        return files.read(folder)
