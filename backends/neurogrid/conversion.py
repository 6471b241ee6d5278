"""From a placed network to sheets of neurons with four synapse types, and routes on the tree."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.analogue import STRONGEST, Numbering, Table, board_of, meeting
from ...dialects.arrays import Shape, Tensor
from ...dialects.meta import add_note
from ...dialects.neurogrid import (
    ARBOR_REACH,
    MOST_REPEATS,
    NODES,
    ROOT,
    SIDE,
    SLOTS,
    TYPES,
    BoardOp,
    catchment,
    entry_node,
)
from ...dialects.neuron import Conv, InputOp, NetworkOp, Population, Projection, Weights
from ...dialects.neuron.weights import Matrix
from ...lowering.analogue.conversion import Conversion
from ...lowering.neuron.algebra import entry_rows
from ...lowering.quantise.codebooks import fit_codebook, nearest
from ...lowering.rewriting import ChipPass
from ...support.diagnostics import NmcError
from ...targets import target_of
from ...targets.schema import Neurogrid

# Rows and columns left empty between channels, so that an arbor stays within its own.
_GUTTERS = (4, 2, 1, 0)
# Equal weights may differ by this share, once each neuron's have been rounded on its own scale.
_UNIFORM = 0.01


@dataclass(frozen=True, eq=False)
class Arbor:
    """A projection in which each target takes one weight from all sources in a window around it."""

    op: Projection
    source: int
    extent: Tensor

    @property
    def weights(self) -> Tensor:
        values = self.op.weights.values
        return values[values != 0].astype(np.float64) * 2.0**self.op.exponent


def _tiled(shape: Shape) -> Tensor | None:
    """The slots of an image whose channels lie side by side, if they fit a sheet."""
    channels, height, width = shape
    for gutter in _GUTTERS:
        down, across = ((SIDE + gutter) // (size + gutter) for size in (height, width))
        if channels <= down * across:
            channel, y, x = np.indices(shape).reshape(3, -1)
            row, column = np.divmod(channel, across)
            return (row * (height + gutter) + y) * SIDE + column * (width + gutter) + x
    return None


def _is_uniform(op: Projection) -> bool:
    weights = op.weights.values[op.weights.values != 0]
    return bool(weights.size) and bool(np.ptp(weights) <= _UNIFORM * abs(weights[0]))


def _pattern(op: Projection) -> Matrix:
    return (op.weights.matrix() != 0).astype(np.int64)


def _anchors(op: Projection) -> Tensor | None:
    """For each target, the source above which it should lie."""
    if not (pattern := _pattern(op)).nnz or not np.diff(pattern.indptr).all():
        return None
    firsts = pattern.indices[pattern.indptr[:-1]]
    if not isinstance(conv := op.weights, Conv):
        return firsts
    # Padding cuts windows short at the borders, but not at their middles.
    _, height, width = conv.image
    rows, columns = (conv.taps(axis)[:, (conv.window.size[axis] - 1) // 2] for axis in (0, 1))
    middles = np.tile((rows[:, None] * width + columns).reshape(-1), conv.result[0])
    inside = min(rows.min(), columns.min()) >= 0
    return firsts - firsts % (height * width) + middles if inside else None


class Sheets:
    """The `source` and `slot` of every wire and neuron, and the arbors that those allow."""

    def __init__(self, network: NetworkOp, nodes: Tensor, slots: Tensor) -> None:
        self.network, self.numbering = network, Numbering.of(network)
        wires = [np.arange(op.size) for op in network.all(InputOp)]
        sheets = np.cumsum([NODES, *(-(-own.size // SLOTS) for own in wires)])
        hosts = [first + own // SLOTS for first, own in zip(sheets, wires, strict=False)]
        self.source = np.concatenate([*hosts, nodes])
        self.slot = np.concatenate([*(own % SLOTS for own in wires), slots])
        incoming, outgoing = network.incoming(), network.outgoing()
        pairs = Counter((op.pre, op.post) for op in network.all(Projection))
        uniform = [
            op for op in network.all(Projection) if pairs[op.pre, op.post] == 1 and _is_uniform(op)
        ]
        for op in (*network.all(InputOp), *sorted(network.all(Population), key=lambda op: op.lag)):
            ins, outs = ([e for e in by[op.symbol] if e in uniform] for by in (incoming, outgoing))
            self._lay_out(op.symbol, ins, outs)
        self.arbors: dict[int, list[Arbor]] = {}
        """By target node, in the order of the synapse types that they take."""
        for op in uniform:
            self._add_arbor(op, len(incoming[op.post]))

    def _sheet(self, name: str) -> int | None:
        """The one sheet that holds all of a source."""
        own = self.source[self.numbering.spans[name]]
        return None if np.ptp(own) else int(own[0])

    def _fills_sheet(self, name: str) -> bool:
        return bool(np.sum(self.source == self._sheet(name)) == self.network.source(name).size)

    def _lay_out(self, name: str, ins: list[Projection], outs: list[Projection]) -> None:
        if not self._fills_sheet(name):
            return
        span = self.numbering.spans[name]
        usual = self.slot[span].copy()
        for op in ins:
            if op.pre != name and (anchors := _anchors(op)) is not None:
                self.slot[span] = self.slot[self.numbering.spans[op.pre]][anchors]
                if np.unique(self.slot[span]).size == usual.size and self._extent(op) is not None:
                    return
        images = (op.weights.image for op in outs if isinstance(op.weights, Conv))
        shape = next(images, self.network.source(name).signal.shape)
        tiled = _tiled(shape) if len(shape) == 3 else None
        self.slot[span] = usual if tiled is None else tiled

    def _extent(self, op: Projection) -> Tensor | None:
        """The window that gives just the synapses of `op`, out of all on its source's sheet."""
        if (sheet := self._sheet(op.pre)) is None:
            return None
        pattern, spans = _pattern(op), self.numbering.spans
        pre, post = self.slot[spans[op.pre]], self.slot[spans[op.post]]
        down, across = np.subtract(
            np.divmod(pre[pattern.indices], SIDE), np.divmod(post[entry_rows(pattern)], SIDE)
        )
        extent = np.array([down.min(), down.max(), across.min(), across.max()])
        if np.abs(extent).max() > ARBOR_REACH:
            return None
        (targets, heard), sent = catchment(post, extent), self.slot[self.source == sheet]
        listeners = heard, targets, np.ones_like(heard)
        senders = sent, np.arange(sent.size), np.ones_like(sent)
        # The window holds every synapse, so it is exact if it holds no more.
        exact = meeting(listeners, senders, (post.size, sent.size)).nnz == pattern.nnz
        return extent if exact else None

    def _add_arbor(self, op: Projection, edges: int) -> None:
        node, source = self._sheet(op.post), self._sheet(op.pre)
        if node is None or source is None or not self._fills_sheet(op.post):
            return
        taken = self.arbors.setdefault(node, [])
        # The table needs a type for each sign.
        room = TYPES if len(taken) == edges - 1 else TYPES - 2
        free = len(taken) < room and all(arbor.source != source for arbor in taken)
        if free and (extent := self._extent(op)) is not None:
            taken.append(Arbor(op, source, extent))


@dataclass(frozen=True)
class ConvertNeuronToNeurogrid(ChipPass):
    """Lay out each Neurocore, and share its four synapse types among the projections into it.

    One that is a local arbor takes a type to itself. The other types are fitted to the remaining
    weights, each of which becomes at most `repeats` events.
    """

    name = "convert-neuron-to-neurogrid"
    leaves = ("neurogrid",)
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


@cache
def _counts(types: int, repeats: int) -> Tensor:
    every = itertools.product(range(repeats + 1), repeat=types)
    return np.array(sorted((c for c in every if sum(c) <= repeats), key=sum), np.int64)


def recipes(strengths: Tensor, repeats: int) -> Tensor:
    """Each way to send at most `repeats` events, fewest first, as a count for each type.

    None mixes signs, since mismatch would not cancel as the strengths do.
    """
    counts = _counts(strengths.size, repeats)
    excites, inhibits, idle = (counts[:, np.sign(strengths) == s].any(axis=1) for s in (1, -1, 0))
    return counts[~(excites & inhibits) & ~idle]


def fit_types(weights: Tensor, importance: Tensor, types: int, repeats: int) -> Tensor:
    """The strengths of so many synapse types, which are divided evenly if both signs occur."""
    signs = [sign for sign in (1, -1) if np.any(weights * sign > 0)]
    strengths, shares = np.zeros(types, np.int64), np.array_split(np.arange(types), len(signs) or 1)
    for sign, share in zip(signs, shares, strict=False):
        own, counts = weights * sign > 0, _counts(share.size, repeats)
        strengths[share] = sign * fit_codebook(
            weights[own] * sign, importance[own], counts, STRONGEST
        )
    return strengths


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
    neurons = board.table("neurons")
    arbors = board.table("arbors")
    strengths = board.strengths()[core]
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
