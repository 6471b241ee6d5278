"""Routes on the tree, and the daughterboard's table."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.analogue import Numbering, Table, board_of
from ...dialects.arrays import Tensor
from ...dialects.neurogrid import MOST_REPEATS, ROOT, BoardOp, entry_node
from ...dialects.neuron import NetworkOp, Projection
from ...dialects.neuron.weights import Matrix
from ...lowering.neuron.algebra import entry_rows
from ...lowering.quantise.codebooks import nearest
from ...lowering.rewriting import ChipPass
from ...support.diagnostics import NmcError
from ...targets import target_of
from ...targets.schema import Neurogrid
from .recipes import recipes


def _common(first: str, second: str) -> str:
    return first if second.startswith(first) else _common(first[:-1], second)


def route(start: int, targets: Iterable[int]) -> int:
    """The shortest route to the smallest subtree that holds the targets. See `follow`."""
    # In binary, one more than a node's number is a 1 and then the turns from the root.
    here, paths = f"{start + 1:b}", sorted({f"{node + 1:b}" for node in targets})
    top = _common(paths[0], paths[-1])
    shared = len(_common(here, top))
    return int(f"1{'1' * (len(here) - shared)}0{top[shared:]}{len(paths) > 1:d}", 2)


@dataclass(frozen=True)
class RouteTree(ChipPass):
    """Give each source one multicast route to its arbors, and put other synapses in the table."""

    name = "neurogrid-route"
    needs, leaves = ("neurogrid",), ()

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if (board := board_of(network, BoardOp)).is_routed:
            return
        numbering, columns = Numbering.of(network), BoardOp.COLUMNS["table"]
        board.store({"routes": _routes(board), "table": dict.fromkeys(columns, np.zeros(0))})
        rest = numbering.matrix(network.all(Projection)) - board.delivered(numbering)
        parts = [_entries(board, core, rest) for core in range(len(board.strengths()))]
        sender, *others = np.hstack([np.zeros((5, 0), np.int64), *parts])
        order = np.argsort(sender, kind="stable")
        cells = (*(own[sender] for own in board.addresses()), *others)
        table = {key: column[order] for key, column in zip(columns, cells, strict=True)}
        limit = (target_of(network).neurogrid or Neurogrid()).table_entries
        if (need := table["repeats"].sum()) > limit:
            raise NmcError(
                f"the synapses that no arbor carries need {need} entries in the daughterboard's "
                f"table, but the limit is {limit} (table_entries)",
                network,
                code="MAX_SYNAPSES_EXCEEDED",
                hint="prune the weights, or lower --option repeats",
            )
        board.store({"table": table})


def _routes(board: BoardOp) -> Table:
    accepts = board.table("accepts")
    nodes, sources = board.table("cores")["node"][accepts["core"]], np.unique(accepts["source"])
    words = [route(entry_node(int(s)), nodes[accepts["source"] == s].tolist()) for s in sources]
    return {"source": sources, "route": np.array(words)}


def _entries(board: BoardOp, core: int, weights: Matrix) -> Tensor:
    """The sender, route, target, type and repeats of each entry into a core."""
    neurons, arbors, strengths = (
        board.table("neurons"),
        board.table("arbors"),
        board.strengths()[core],
    )
    strengths[arbors["type"][arbors["core"] == core]] = 0
    block, counts = weights[own := neurons["core"] == core], recipes(strengths, MOST_REPEATS)
    events = counts[nearest(counts @ strengths, block.data)]
    for weight in block.data[events @ strengths != block.data][:1]:
        raise NmcError(
            f"no {MOST_REPEATS} events of the strengths {strengths.tolist()} add up to {weight}",
            board,
            code="UNSUPPORTED_PRECISION",
            hint="let --convert-neuron-to-neurogrid round the weights",
        )
    synapse, kind = np.nonzero(events)
    word = np.full(kind.size, route(ROOT, [int(board.table("cores")["node"][core])]))
    target = neurons["slot"][own][entry_rows(block)[synapse]]
    return np.stack([block.indices[synapse], word, target, kind, events[synapse, kind]])
