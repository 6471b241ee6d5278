"""From the nominal chip to one that was made."""

from dataclasses import dataclass
from typing import ClassVar

from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.analogue import LAST, MOST_MISMATCH, Board, Numbering, board_of
from ...dialects.levels import TARGET
from ...dialects.meta import add_note
from ...dialects.neuron import NetworkOp
from ...support.diagnostics import NmcError, UsageError
from ..rewriting import ChipPass
from .conversion import rebuild


@dataclass(frozen=True)
class DrawMismatch(ChipPass):
    """Scale each circuit of an analogue board by a factor drawn from `seed`.

    The factors are log-normal, with a standard deviation of `spread`. The tables stay nominal.
    """

    name = "draw-mismatch"
    needs, leaves = (TARGET,), ()
    exact: ClassVar[bool] = False
    seed: int = 0
    spread: float | int = 0.1

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if not (0 <= self.seed <= LAST and 0 <= self.spread <= MOST_MISMATCH):
            raise UsageError(
                f"expected a seed in 0..{LAST} and a spread in 0..{MOST_MISMATCH}, "
                f"found {self.seed} and {self.spread}"
            )
        board, numbering = board_of(network, Board), Numbering.of(network)
        if not board.is_routed:
            raise NmcError("expected routing tables", board, hint="route the network first")
        board.draw(self.seed, float(self.spread))
        rebuild(network, rewriter, board, list(numbering.blocks(board.delivered(numbering))))
        if self.spread:
            text = f"thresholds, time constants and synapses vary by {100 * self.spread:g}%"
            add_note(network, "rounding", "mismatch", f"{text} (seed {self.seed})")
