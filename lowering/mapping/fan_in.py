"""Partial sums, for neurons with more inputs than one core can bring them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.arrays import Array, Tensor
from ...dialects.levels import FIXED_POINT
from ...dialects.meta import change_model
from ...dialects.neuron import (
    Conv,
    Lif,
    NetworkOp,
    Population,
    PopulationOp,
    Projection,
    Sparse,
    Weights,
)
from ...support.diagnostics import NmcError
from ...targets import target_of
from ..analysis.graphs import reachable
from ..analysis.rest import is_clock
from ..neuron import algebra
from ..neuron.networks import is_balanced
from ..neuron.plasticity import keep_whole
from ..neuron.timing import earliest_tiers
from ..quantise.calibration import ASSUMED_RATE, spike_rates
from ..rewriting import ChipPass, add_to
from .relays import copying, passing_on
from .resources import band_count, carries_sums, first_fit, synapse_limits
from .wiring import widths

# Half of a 16-bit sum.
_LARGEST_WORTH = 2**14


def measured_activity(network: NetworkOp, edges: list[Projection]) -> dict[str, float]:
    """The share of each source that fires in a step, if the module has calibration data."""
    rates = spike_rates(network.source(op.pre) for op in edges)
    return {op.symbol: float(rate.mean()) for op, rate in rates.items()}


def spiking_budget(edges: list[Projection], activity: Mapping[str, float]) -> int:
    """The synapses whose sum one spike a step can still stand for."""
    typical = [
        activity.get(op.pre, ASSUMED_RATE)
        * np.max(
            algebra.reduce_rows(algebra.real_weights(op), np.add, np.abs)
            / np.maximum(widths(op.weights), 1)
        )
        for op in edges
    ]
    return max(2, int(_LARGEST_WORTH / (2 * max([1, *typical]))))


def add_spiking_sum(
    network: NetworkOp,
    rewriter: PatternRewriter,
    op: Population,
    pieces: list[Projection],
    sign: int,
    activity: Mapping[str, float],
) -> None:
    name = network.fresh_name(f"{op.symbol}.{'excite' if sign > 0 else 'inhibit'}")
    halves = [
        p.changed(post=name, receptor=0, weights=p.weights.with_values(values))
        for p in pieces
        for values in [np.maximum(p.weights.values * sign, 0)]
    ]
    if not (halves := [half for half in halves if half.weights.magnitude]):
        return
    mean, variance = (
        np.sum(
            [
                activity.get(h.pre, ASSUMED_RATE)
                * algebra.reduce_rows(algebra.real_weights(h), np.add, power)
                for h in halves
            ],
            axis=0,
        )
        for power in (np.abs, np.square)
    )
    # What a spike stands for: the threshold, plus the overshoot that the reset throws away.
    overshoot = (mean**2 + variance) / np.maximum(2 * mean, 1e-9)
    worth = np.minimum(2 * overshoot + mean, _LARGEST_WORTH)
    levels = 2 ** (min(8, max(target_of(network).capabilities.weight_precisions)) - 1) - 1
    exponent = max(1, math.ceil(math.log2(max(1, worth.max()) / levels)))
    mantissa = np.clip(np.rint(worth / 2**exponent), 1, levels)
    threshold = Array.per_neuron(np.rint(np.maximum(mantissa * 2**exponent - overshoot, 0)))
    relay = PopulationOp(name, op.signal.shape, Lif.of(), {"threshold": threshold})
    onward = copying(
        network, name, op.symbol, np.arange(op.size), op.size, sign * mantissa, exponent=exponent
    ).changed(receptor=pieces[0].receptor)
    add_to(network, rewriter, [relay, *halves, onward], op)


_CODE = "MAX_FAN_IN_EXCEEDED"


def _excess(edges: list[Projection], limits: tuple[float, float]) -> tuple[int, int] | None:
    """The need and the limit, if some neuron's inputs are too many."""
    by_edge = {op: widths(op.weights) for op in edges}
    axons: list[Tensor] = []
    for key in dict.fromkeys((op.pre, op.delay) for op in edges):
        first, *slices = (op for op in edges if (op.pre, op.delay) == key)
        total = np.sum([by_edge[op] for op in (first, *slices)], axis=0)
        if isinstance(first.weights, Conv) and all(
            _same_windows(first.weights, op.weights) for op in slices
        ):
            total = np.minimum(total, math.prod(first.weights.values.shape[1:]))
        axons.append(np.minimum(total, first.weights.shape[1]))
    for counts, limit in zip((list(by_edge.values()), axons), limits, strict=True):
        if counts and (need := int(np.sum(counts, axis=0).max())) > limit:
            return need, int(limit)
    return None


def _same_windows(first: Weights, second: Weights) -> bool:
    return (
        first.parameters[1:] == second.parameters[1:] and first.values.shape == second.values.shape
    )


def _pieces(op: Projection, budget: int) -> list[Projection]:
    """Projections that sum to `op`, each within the budget."""
    weights, width = op.weights, int(widths(op.weights).max())
    if width <= budget:
        return [op.changed()]
    if isinstance(weights, Conv) and (taps := math.prod(weights.window.size)) <= budget:
        channels: int = weights.values.shape[1]
        count = band_count(channels, taps, budget)
        part: Tensor = (np.arange(int(channels)) * count // channels)[:, None, None]
        return [
            op.changed(weights=weights.with_values(weights.values * (part == k)))
            for k in range(count)
        ]
    matrix = Sparse.of(weights.matrix()).matrix()
    count = -(-width // budget)
    lengths: Tensor = np.diff(matrix.indptr)
    # Bands of sources share their axons best; failing that, each row is dealt out on its own.
    part = matrix.indices.astype(np.int64) * count // matrix.shape[1]
    rows = algebra.entry_rows(matrix)
    if np.bincount(rows * count + part).max() > budget:
        part = (np.arange(rows.size) - matrix.indptr[rows]) * count // lengths[rows]
    whole = Sparse.of(matrix)
    matrices = (whole.with_values(whole.values * (part == k)).matrix() for k in range(count))
    return [op.changed(weights=algebra.from_matrix(each)) for each in matrices]


@dataclass
class SumInParts(RewritePattern):
    """Puts partial sums before a population, until none of its neurons has too many inputs."""

    network: NetworkOp
    approximate: bool
    largest_part: int | None

    @cached_property
    def _incoming(self) -> dict[str, list[Projection]]:
        """As it was before the pass, which is enough to pass over most populations."""
        return self.network.incoming()

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        network, limits = self.network, synapse_limits(target_of(self.network))
        if op.symbol in self._incoming and not _excess(self._incoming[op.symbol], limits):
            return
        last = math.inf
        while excess := _excess(network.into(op.symbol), limits):
            lacks = f"needs {excess[0]} inputs to one neuron, but a core's limit is {excess[1]}"
            if excess[0] >= last or min(limits) < 2:
                raise NmcError(
                    f"'{op.symbol}' {lacks}",
                    op,
                    code=_CODE,
                    hint="raise the limit: partial sums would not fit either",
                )
            last = excess[0]
            self.split(op, rewriter, int(min(limits)), lacks)

    def split(self, op: Population, rewriter: PatternRewriter, budget: int, lacks: str) -> None:
        """Add one level of sums, each of at most `budget` inputs. `lacks` says why, for errors."""
        network, edges = self.network, self.network.into(op.symbol)
        for edge in edges:
            keep_whole(edge, f"be summed in parts, though '{op.symbol}' {lacks}")
        if not (graded := carries_sums(target_of(network))):
            change_model(
                op,
                op.symbol,
                allowed=self.approximate,
                code=_CODE,
                lacks=f"{lacks}, and no graded spikes to carry partial sums",
                instead="spiking relays stand for them by rate, which --calibrate measures; "
                "pooling or pruning its inputs would avoid that",
            )
        was_feasible = isinstance(earliest_tiers(network), dict)
        activity = {} if graded else measured_activity(network, edges)
        moved = _edges_to_move(network, op, edges, budget, 1 if graded else 2)
        if not graded:
            budget = min(
                budget, spiking_budget(moved, activity), max(2, self.largest_part or budget)
            )
        pieces = [piece for edge in moved for piece in _pieces(edge, budget)]
        for edge in moved:
            rewriter.erase(edge)
        wide = [(piece, width) for piece in pieces if (width := int(widths(piece.weights).max()))]
        apart = ([x for x in wide if x[0].receptor == k] for k in range(len(op.model.inputs)))
        for group in (group for own in apart for group in first_fit(own, budget)):
            if graded:
                _add_graded_sum(network, rewriter, op, group)
            else:
                for sign in (1, -1):
                    add_spiking_sum(network, rewriter, op, group, sign, activity)
        if was_feasible and not self.approximate and isinstance(earliest_tiers(network), list):
            raise NmcError(
                f"'{op.symbol}' {lacks}, and partial sums would add a tick that its loop lacks",
                op,
                code=_CODE,
                hint="prune the loop or lengthen its delay; with --approximate, it is slowed "
                "by a step",
            )


@dataclass(frozen=True)
class SplitFanIn(ChipPass):
    """Sum the inputs of an overfull neuron in parts, at the cost of a tick.

    Graded spikes carry the partial sums exactly. Otherwise `approximate` lets a pair of
    integrating neurons stand for each, by their rates, and `largest_part` bounds their sources.
    """

    name = "split-fan-in"
    leaves = (FIXED_POINT,)
    approximate: bool = False
    largest_part: int | None = None

    def is_exact(self) -> bool:
        return not self.approximate

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        if is_balanced(network):
            return []
        return [SumInParts(network, self.approximate, self.largest_part)]


def _edges_to_move(
    network: NetworkOp, op: Population, edges: list[Projection], budget: int, relays: int
) -> list[Projection]:
    """All but the biases and the edges of loops, as far as those can stay."""
    sources = network.sources
    downstream = reachable(
        [op.symbol], {pre: [e.post for e in outs] for pre, outs in network.outgoing().items()}
    )
    width = {edge: int(widths(edge.weights).max()) for edge in edges}
    looping = [edge for edge in edges if edge.pre in downstream]
    for staying in ([*looping, *(edge for edge in edges if is_clock(sources[edge.pre]))], looping):
        moved = [edge for edge in edges if edge not in staying]
        sums = sum(-(-width[edge] // budget) for edge in moved)
        sums = min(sums, 2 * sum(width[edge] for edge in moved) // budget + 1)
        if sum(width[edge] for edge in staying) + relays * sums <= budget:
            return moved
    return edges


def _add_graded_sum(
    network: NetworkOp, rewriter: PatternRewriter, op: Population, pieces: list[Projection]
) -> None:
    name = network.fresh_name(f"{op.symbol}.partial")
    receptor = pieces[0].receptor
    onward = copying(network, name, op.symbol, np.arange(op.size), op.size, receptor=receptor)
    total = PopulationOp(name, op.signal.shape, passing_on(network, rewriter, pieces))
    moved = (piece.changed(post=name, receptor=0) for piece in pieces)
    add_to(network, rewriter, [total, *moved, onward], op)
