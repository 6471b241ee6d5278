"""From a placed network to sheets of neurons with four synapse types."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.analogue import STRONGEST, Table
from ...dialects.arrays import Tensor
from ...dialects.meta import add_note
from ...dialects.neurogrid import MOST_REPEATS, NODES, TYPES, BoardOp
from ...dialects.neuron import NetworkOp, Weights
from ...lowering.analogue.conversion import Conversion
from ...lowering.rewriting import ChipPass
from ...support.diagnostics import NmcError
from .arbors import Arbor, Sheets
from .recipes import fit_types, recipes


@dataclass(frozen=True)
class ConvertNeuronToNeurogrid(ChipPass):
    """Lay out each Neurocore, and share its four synapse types among the projections into it.

    One that is a local arbor takes a type to itself. The other types are fitted to the remaining
    weights, each of which becomes at most `repeats` events.
    """

    name = "convert-neuron-to-neurogrid"
    exact: ClassVar[bool] = False
    repeats: int = 4
    strict: bool = False
    """Refuse a rounding that changes a layer's rates grossly, rather than warn of it."""

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        self.check_ranges(repeats=(1, MOST_REPEATS))
        if network.all(BoardOp):
            return
        work = Conversion(network, self.strict)
        if (nodes := work.layout.sites).max(initial=0) >= NODES:
            raise NmcError(
                f"the network needs {nodes.max() + 1} Neurocores, but the tree has {NODES}",
                network,
                code="MAX_CHIPS_EXCEEDED",
            )
        sheets, wires = Sheets(network, nodes[work.core], work.slot), work.numbering.wires
        arbors = [sheets.arbors.get(node, []) for node in nodes.tolist()]

        def fit(core: int, weights: Tensor, importance: Tensor) -> tuple[Tensor, Tensor]:
            local = np.array([_strength(arbor) for arbor in arbors[core]], np.int64)
            rest = fit_types(weights, importance, TYPES - local.size, self.repeats)
            return np.append(local, rest), recipes(rest, self.repeats) @ rest

        kept = {arbor.op: _weights(arbor) for own in arbors for arbor in own}
        work.round_weights(fit, f"shared synapses (repeats = {self.repeats})", kept)
        tables = {
            "cores": {"node": nodes, **work.settings()},
            "neurons": {"core": work.core, "slot": sheets.slot[wires:]},
            "wires": {"source": sheets.source[:wires], "slot": sheets.slot[:wires]},
            **_arbor_tables(arbors),
        }
        work.finish(rewriter, BoardOp(tables), kept)


def _strength(arbor: Arbor) -> int:
    return int(np.clip(np.rint(arbor.weights.mean()), -STRONGEST, STRONGEST))


def _weights(arbor: Arbor) -> Weights:
    op, strength = arbor.op, _strength(arbor)
    if error := np.abs(strength / arbor.weights - 1).max():
        add_note(op, "rounding", op.post, f"the arbor from '{op.pre}' is off by up to {error:.3%}")
    return op.weights.with_values((op.weights.values != 0) * np.int32(strength))


def _arbor_tables(arbors: list[list[Arbor]]) -> dict[str, Table]:
    keys = (*BoardOp.COLUMNS["arbors"], "source")
    rows = [
        [core, kind, *arbor.extent, arbor.source]
        for core, own in enumerate(arbors)
        for kind, arbor in enumerate(own)
    ]
    table = dict(zip(keys, np.array(rows, np.int64).reshape(-1, len(keys)).T, strict=True))
    return {"arbors": table, "accepts": table}
