"""What every conversion to an analogue chip's dialect shares, and drawing device mismatch."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects.analogue import (
    DECAY_UNIT,
    LAST,
    MOST_MISMATCH,
    SETTINGS,
    STRENGTHS,
    Board,
    Numbering,
    Table,
    board_of,
    parameters,
)
from ...dialects.arrays import Tensor
from ...dialects.core import CoreOp, from_spans
from ...dialects.levels import TARGET
from ...dialects.meta import add_note
from ...dialects.neuron import InputOp, NetworkOp, Population, Projection, Source, Weights
from ...dialects.neuron.models import BINARY
from ...support.diagnostics import NmcError, UsageError
from ..analysis.rest import is_clock
from ..mapping.layout import read_layout
from ..quantise.codebooks import round_rows
from ..quantise.judging import Deviation, enforce, judge_weights
from ..rewriting import ChipPass, add_to, apply_patterns
from .feeds import Feed, firing_rates
from .sharing import DECAYS, MARGIN, THRESHOLD

Fit: TypeAlias = Callable[[int, Tensor, Tensor], tuple[Tensor, Tensor]]
"""From a core, its weights and their importance: its strengths, and the weights that they allow."""


@dataclass(frozen=True)
class _Rounding:
    feed: Feed
    rates: Tensor
    is_bias: Tensor
    exact: Tensor


class Conversion:
    """The conversion of a placed network. `core` and `slot` say where each neuron is."""

    def __init__(self, network: NetworkOp, strict: bool) -> None:
        self._strict = strict
        for op in network.all(Source):
            _check_source(op)
        for op in network.all(Projection):
            if op.delay != 1 or op.delays:
                raise NmcError(
                    f"expected a delay of 1, found {op.longest_delay}",
                    op,
                    hint="run --balance-delays and --relay-delays first",
                )
        self.network, self.numbering = network, (numbering := Numbering.of(network))
        self.layout, self.cores = read_layout(network), network.all(CoreOp)
        self.core, self.slot = np.zeros((2, numbering.size - numbering.wires), np.int64)
        for index, op in enumerate(self.cores):
            own = np.concatenate([t.neurons + numbering.rows(t.population).start for t in op.tiles])
            self.core[own], self.slot[own] = index, np.arange(own.size)
        self._strengths = np.zeros((len(self.cores), len(STRENGTHS)), np.int64)
        self._weights: list[tuple[str, str, Weights]] = []

    def round_weights(self, fit: Fit, what: str, leave: Collection[Projection] = ()) -> None:
        """Fit each core's strengths to the projections into it, but for those to `leave`."""
        rates, layers = firing_rates(self.network), dict[str, _Rounding]()
        for name, edges in self.network.incoming().items():
            if edges := [op for op in edges if op not in leave]:
                feed = Feed(edges)
                layers[name] = _Rounding(feed, *feed.rates(rates), feed.matrix.data.copy())
        for index, core in enumerate(self.cores):
            parts = [
                (layers[t.population], t.neurons) for t in core.tiles if t.population in layers
            ]
            blocks = [layer.feed.matrix[neurons] for layer, neurons in parts]
            weights, importance = [np.zeros(0)], [np.zeros(0)]
            for (layer, _), block in zip(parts, blocks, strict=True):
                weights.append(block.data)
                importance.append(layer.rates[block.indices])
            self._strengths[index], levels = fit(index, *map(np.concatenate, (weights, importance)))
            for (layer, neurons), block in zip(parts, blocks, strict=True):
                starts = layer.feed.matrix.indptr
                entries = from_spans(starts[neurons], starts[neurons + 1])
                layer.feed.matrix.data[entries] = round_rows(
                    block, layer.rates, layer.is_bias, levels
                )
        for name, layer in layers.items():
            self._report(name, layer, what)
            if not any(op.post == name for op in leave):
                self._judge(name, layer, what)
            self._weights += [(pre, name, w) for pre, _, w in layer.feed.projections(np.int32)]

    def _report(self, name: str, layer: _Rounding, what: str) -> None:
        exact, rounded = layer.exact, layer.feed.matrix.data
        is_bias, findings = layer.is_bias[layer.feed.matrix.indices], list[str]()
        for kind, own in (("weights", ~is_bias), ("biases", is_bias)):
            if deviation := Deviation.between(exact[own], rounded[own]):
                findings.append(f"{kind} off by {deviation}")
        if findings:
            add_note(self.network, "rounding", name, f"as {what}, {'; '.join(findings)}")

    def _judge(self, name: str, layer: _Rounding, what: str) -> None:
        op, exact = self.network.source(name), layer.feed.matrix.copy()
        assert isinstance(op, Population)
        exact.data = layer.exact
        enforce(
            op,
            judge_weights(op, [exact], [layer.feed.matrix], layer.is_bias),
            strict=self._strict,
            cause=f"its weights and biases must be {what}",
            remedy="train it with weights and biases of like sizes, or choose a digital chip",
        )

    def settings(self) -> Table:
        """The columns of `cores` that every analogue chip has."""
        rows = np.zeros((self.core.size, len(SETTINGS)), np.int64)
        for op in self.network.all(Population):
            rows[self.numbering.rows(op.symbol)] = _settings(op)
        shared = np.zeros((len(self.cores), len(SETTINGS)), np.int64)
        shared[self.core] = rows
        for core in self.core[(shared[self.core] != rows).any(axis=1)][:1].tolist():
            raise NmcError(
                "expected the neurons of a core to have the same parameters",
                self.cores[int(core)],
                hint="run --share-parameters in place of --pack",
            )
        return dict(zip((*SETTINGS, *STRENGTHS), (*shared.T, *self._strengths.T), strict=True))

    def finish(
        self, rewriter: PatternRewriter, board: Board, kept: Mapping[Projection, Weights]
    ) -> None:
        """Put the chip's ops in place. `kept` has the weights of what `round_weights` left."""
        weights = [*((op.pre, op.post, own) for op, own in kept.items()), *self._weights]
        _rebuild(self.network, rewriter, board, weights)
        board.location = self.network.location
        rewriter.insert(board, InsertPoint.at_end(self.network.body.block))


class ConvertNeurons(RewritePattern):
    """Replaces a population by the chip's neurons, with the parameters of their cores."""

    def __init__(self, board: Board, numbering: Numbering) -> None:
        self.board, self.numbering, self.somas = board, numbering, board.somas()

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        board, params = self.board, parameters(self.somas, self.numbering.rows(op.symbol))
        new = board.NEURONS(op.symbol, op.signal.shape, board.MODEL(), params, None, op.origin)
        new.tier, new.attributes = op.tier, dict(op.attributes)
        rewriter.replace(op, new)


class EraseProjection(RewritePattern):
    """Drops a projection. Those into a layer are rounded together, and written anew."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Projection, rewriter: PatternRewriter, /) -> None:
        rewriter.erase(op)


def _rebuild(
    network: NetworkOp,
    rewriter: PatternRewriter,
    board: Board,
    weights: Collection[tuple[str, str, Weights]],
) -> None:
    """Give the neurons the board's parameters, and replace all projections."""
    apply_patterns(network, ConvertNeurons(board, Numbering.of(network)), EraseProjection())
    sources = network.sources
    for pre, post, own in weights:
        add_to(network, rewriter, [board.SYNAPSES(pre, post, own, 1)], sources[post])


def _check_source(op: Source) -> None:
    ready = op.signal.range == BINARY and (
        isinstance(op, InputOp)
        or is_clock(op)
        or (
            isinstance(op, Population)
            and op.model.firing == ("zero", 1)
            and op.params.keys() <= {"threshold", *DECAYS}
            and not np.any(op.param("threshold") % 1)
        )
    )
    if not ready:
        raise NmcError(
            f"expected '{op.symbol}' to give binary spikes, with whole thresholds and no gains",
            op,
            hint="run --split-stages, --set-input-range and --share-parameters first",
        )


def _settings(op: Population) -> Tensor:
    if is_clock(op):
        return np.array([THRESHOLD, 0, 0, MARGIN * THRESHOLD])
    decays = (np.rint(op.param(key) * DECAY_UNIT) for key in DECAYS)
    return np.column_stack([op.param("threshold"), *decays, np.zeros(op.size)])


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
        _rebuild(network, rewriter, board, list(numbering.blocks(board.delivered(numbering))))
        if self.spread:
            text = f"thresholds, time constants and synapses vary by {100 * self.spread:g}%"
            add_note(network, "rounding", "mismatch", f"{text} (seed {self.seed})")
