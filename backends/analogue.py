"""The lowering that analogue chips share."""

from abc import ABC
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects.analogue import LAST, MOST_MISMATCH, Board
from ..lowering.analogue.conversion import DrawMismatch
from ..lowering.analogue.sharing import ShareParameters
from ..lowering.mapping.activity import MeasureActivity
from ..lowering.mapping.passes import Partition, Place
from ..lowering.quantise.formats import NumberFormat
from ..lowering.quantise.passes import Quantise
from ..support.diagnostics import NmcError
from . import analogue_files
from .chips import CHIP_OPTIONS, ChipBackend
from .interface import Config, Option, integer_in


def _spread(text: str) -> float:
    if not 0 <= (value := float(text)) <= MOST_MISMATCH:
        raise ValueError(f"expected 0..{MOST_MISMATCH}")
    return value


ANALOGUE_OPTIONS = {
    "seed": Option(integer_in(0, LAST // 2), 0, "which board the mismatch is drawn for"),
    "mismatch": Option(_spread, None, "the relative spread of devices, in place of the manifest's"),
    **{key: CHIP_OPTIONS[key] for key in ("input_max", "steps")},
}


class AnalogueBackend(ChipBackend, ABC):
    """A chip whose cores share their settings, and whose artifact is the tables of its `board`."""

    board: ClassVar[type[Board]]
    cores_per_chip: ClassVar[int]
    core_size: ClassVar[int]
    numbers: ClassVar = NumberFormat(
        widest_weight=12, full_scale_bits=12, sum_bits=24, state_bits=24, longest_delay=1
    )

    def validate(self, module: ModuleOp, config: Config) -> None:
        super().validate(module, config)
        target = config.target
        able, mesh = target.capabilities, target.mesh
        if (
            target.cores
            or not mesh.cores == mesh.cores_per_tile <= self.cores_per_chip
            or not 0 < (able.max_neurons_per_core or 0) <= self.core_size
            or able.graded_spike_bits
            or able.on_chip_learning
        ):
            raise NmcError(
                f"expected a mesh of 1 by 1 with at most {self.cores_per_chip} cores of one kind, "
                f"max_neurons_per_core within {self.core_size}, no graded spikes and no learning",
                code="BAD_MANIFEST",
            )

    def number_passes(self, config: Config) -> list[ModulePass]:
        """Integers, on a grid far finer than the strengths that follow."""
        numbers = self.number_format(config)
        sizes = numbers.sum_bits, numbers.state_bits
        return [Quantise(numbers.widest_weight, 0, True, *sizes, False, strict=config.strict)]

    def core_passes(
        self, config: Config, most_sources: int | None = None, on_tiles: Sequence[ModulePass] = ()
    ) -> list[ModulePass]:
        """Mismatch goes by a neuron's place, so every -O maps alike, to give the same spikes."""
        share = ShareParameters(config.approximate, most_sources, config.options.get("max_chips"))
        return [MeasureActivity(), Partition(), *on_tiles, share, Place()]

    def mismatch(self, config: Config, usual: float) -> ModulePass:
        given = config.options["mismatch"]
        return DrawMismatch(config.options["seed"], usual if given is None else given)

    def emit(self, module: ModuleOp, folder: Path, config: Config) -> Mapping[str, Any]:
        return analogue_files.save(module, folder, self.board)

    def load(self, folder: Path) -> ModuleOp:
        return analogue_files.load(folder, self.board)
