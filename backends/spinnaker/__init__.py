"""SpiNNaker 1 and 2: neurons in software on ARM cores, joined by multicast routers."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialects.spinnaker import CORE_NEURONS, FIXED_RULES, WEIGHT_BITS
from ...lowering.mapping.checks import CheckResources
from ...lowering.mapping.passes import MeasureActivity, Schedule
from ...lowering.neuron.timing import BalanceDelays
from ...lowering.partition.networks import SplitStages
from ...lowering.quantise.regions import QuantiseNeurons
from ...support.diagnostics import NmcError
from ...targets.schema import REFRACTORY, Spinnaker
from ..chips import CHIP_OPTIONS, ChipBackend
from ..interface import BackendInfo, Config, Option
from .conversion import ConvertNeuronToSpinnaker, ExtendDelays
from .mapping import AllocateKeys, BuildTrees, CompressTables, PlacePopulations, SliceNeurons
from .matching import MatchCurrents
from .scaling import ScaleBuffers

_WIDEST = 30


def _deviations(text: str) -> float:
    if not 0 <= (value := float(text)) < math.inf:
        raise ValueError("expected a number of 0 or more")
    return value


_OPTIONS = {
    "ring_sigma": Option(
        _deviations,
        None,
        "size ring buffers for the mean input plus this many deviations, not for the worst case",
    ),
    **{key: CHIP_OPTIONS[key] for key in ("input_max", "keep_on_host", "steps", "max_chips")},
}


class SpinnakerBackend(ChipBackend):
    info: ClassVar = BackendInfo(
        "spinnaker", "1", "spinnaker", frozenset({"digital", "per_neuron_thresholds"}), _OPTIONS
    )
    neuron_features: ClassVar = frozenset({"subtract", "floor"})
    learning_rules: ClassVar = frozenset(FIXED_RULES)
    synaptic_delays: ClassVar = True

    def validate(self, module: ModuleOp, config: Config) -> None:
        super().validate(module, config)
        able = config.target.capabilities
        if (
            config.target.cores
            or able.graded_spike_bits
            or WEIGHT_BITS not in able.weight_precisions
            or (able.max_neurons_per_core or 0) > CORE_NEURONS
        ):
            raise NmcError(
                f"expected cores of one kind with at most {CORE_NEURONS} neurons, weights of "
                f"{WEIGHT_BITS} bits and graded_spike_bits = 0",
                code="BAD_MANIFEST",
            )

    def passes(self, config: Config) -> list[ModulePass]:
        numbers = self.number_format(config)
        programs = QuantiseNeurons(
            min(numbers.state_bits, _WIDEST),
            WEIGHT_BITS,
            min(numbers.sum_bits, _WIDEST),
            graded_bits=max(2, config.target.capabilities.payload_bits),
            strict=config.strict,
        )
        return [
            *self.model_passes(config),
            *[programs] * config.target.capabilities.programmable,
            BalanceDelays(config.approximate),
            ExtendDelays(),
            MeasureActivity(),
            ScaleBuffers(config.options["ring_sigma"], config.strict),
            ConvertNeuronToSpinnaker(),
            *self.mapping_passes(config),
        ]

    def model_passes(self, config: Config) -> list[ModulePass]:
        passes, own = super().model_passes(config), config.target.spinnaker or Spinnaker()
        has_cell = {"cuba_lif", REFRACTORY} <= set(config.target.capabilities.neuron_models)
        if has_cell and own.arithmetic != "float32":
            cut = next(k for k, step in enumerate(passes) if isinstance(step, SplitStages))
            passes.insert(cut, MatchCurrents())
        return passes

    def mapping_passes(self, config: Config) -> list[ModulePass]:
        return [
            SliceNeurons(),
            PlacePopulations(config.opt_level == 0, config.options["max_chips"]),
            CheckResources(config.options["max_chips"]),
            AllocateKeys(),
            BuildTrees(),
            CompressTables(),
            Schedule(),
        ]

    def emit(self, module: ModuleOp, folder: Path, config: Config) -> Mapping[str, Any]:
        from . import files

        return files.write(module, folder)

    def load(self, folder: Path) -> ModuleOp:
        from . import files

        return files.read(folder)
