"""From a placed network to base currents and masks."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.analogue import STRONGEST
from ...dialects.arrays import Tensor
from ...dialects.dynaps import MASKS, BoardOp
from ...dialects.neuron import NetworkOp
from ...lowering.analogue.conversion import Conversion
from ...lowering.quantise.codebooks import fit_codebook
from ...lowering.rewriting import ChipPass


def _fit(core: int, weights: Tensor, importance: Tensor) -> tuple[Tensor, Tensor]:
    currents = fit_codebook(np.abs(weights), importance, MASKS, STRONGEST)
    return currents, np.append(MASKS @ currents, -MASKS @ currents)


@dataclass(frozen=True)
class ConvertNeuronToDynaps(ChipPass):
    """Fit four base currents to each core, and round each weight to a sum of some of them."""

    name = "convert-neuron-to-dynaps"
    leaves = ("dynaps",)
    exact: ClassVar[bool] = False
    strict: bool = False
    """Refuse a rounding that changes a layer's rates grossly, rather than warn of it."""

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if network.all(BoardOp):
            return
        work = Conversion(network, self.strict)
        work.round_weights(_fit, "4-bit masks over a core's base currents")
        grid, sites = work.layout.board, work.layout.sites
        x, y = grid.chip_cells(sites).T
        cores = {"x": x, "y": y, "index": sites % grid.mesh.cores, **work.settings()}
        neurons = {"core": work.core, "slot": work.slot}
        work.finish(rewriter, BoardOp({"cores": cores, "neurons": neurons}), {})
