"""The `quantise` pass: rounding the weights and thresholds of spiking layers to integers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import UnitAttr, i32
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.arrays import Tensor
from ...dialects.core import CoreOp
from ...dialects.levels import FIXED_POINT, MAPPED, NETWORK
from ...dialects.meta import add_note, module_of
from ...dialects.neuron import (
    Conv,
    NetworkOp,
    Population,
    Projection,
    Source,
    Weights,
)
from ...dialects.neuron.library import reached_level
from ...dialects.neuron.recorders import Recorder
from ...dialects.neuron.rules import UNIT
from ...dialects.syntax import integer, optional_integer
from ...targets import recorded_target, target_of
from ..neuron import algebra
from ..neuron.timing import NormaliseNeurons
from ..rewriting import ChipPass, apply_patterns
from . import calibration
from .fitting import Fit, Fitter, explain, fit_learning, verdict_on
from .formats import Integers, NumberFormat
from .input_range import EXPECTED
from .judging import NOTABLE, Deviation, enforce
from .kinds import HALVED, decays_alike, is_plain, subtracted_share
from .layers import Grid, SpikingLayer, absorb_gains, calibrate
from .search import GridSearch, has_room_for, widened

_BIASES = Integers.within(2**30)
_OPTION_RANGES = {
    "bits": (2, 16),
    "exponent": (-30, 30),
    "least_exponent": (-30, 30),
    "sum_bits": (2, 64),
    "state_bits": (2, 64),
    "decay_bits": (1, 30),
    "subtraction_bits": (0, 30),
    "fine_decay_bits": (0, 30),
    "bias_bits": (0, 32),
    "learning_levels": (1, 2**31),
}


@dataclass(frozen=True)
class Quantise(ChipPass):
    """Rescale each neuron so that its weights fill `bits`, and round them and its threshold.

    Weights become multiples of 2^`exponent`. Scales leave room in a synaptic sum of `sum_bits` and
    a state of `state_bits`: for any input if they would wrap (`wraps`), and else for likely input.
    A layer gets one threshold without `per_neuron`, and with `share` wherever that does no harm.
    Calibration data, if the module has any, steers the scales and the rounding. Widths that are
    not given come from the manifest's `[numbers]`; without those, sums have 16 bits and states 18.
    With `bias_bits`, scales also keep each bias within so many.

    Each rounding is judged by its effect on the layer's rates, given decays of `decay_bits` that
    round a state toward zero in steps of `truncation`. If the effect is more than slight and there
    is a `least_exponent`, the layer tries other exponents, a finer bias unless `fine_bias` is
    false, and with `slices` wider weights. A gross effect that remains is refused if `strict`, and
    else warned of.

    With `fine_bias`, or with data and without `per_neuron`, every bias gets finer steps. With
    `widen`, memory that the target's chips have to spare goes into wider weights. A layer that
    learns gets one scale, at which its widest bound is `learning_levels` times a power of two; its
    plastic projections stay floats, for the chip's conversion to round.

    `subtraction_bits` and `fine_decay_bits` are for a chip whose own neuron only resets to zero.
    With `share`, a layer that subtracts is rounded for Lava's ATRLIF, with half its threshold in so
    many bits. Any other is programmed: its sum is as wide and as fine as its states.
    """

    name = "quantise"
    needs, leaves = (NETWORK, FIXED_POINT, MAPPED), (FIXED_POINT,)
    exact: ClassVar[bool] = False
    bits: int = 8
    exponent: int = 0
    per_neuron: bool = True
    sum_bits: int | None = None
    state_bits: int | None = None
    fine_bias: bool | None = None
    widen: bool = False
    learning_levels: int = 255
    wraps: bool = False
    decay_bits: int | None = None
    truncation: float | None = None
    least_exponent: int | None = None
    slices: bool = False
    share: bool = False
    strict: bool = False
    subtraction_bits: int = 0
    fine_decay_bits: int = 0
    bias_bits: int = 0

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        self.check_ranges(**_OPTION_RANGES)
        if not _is_rounded(network):
            NormaliseNeurons().rewrite(network, rewriter)
            apply_patterns(network, RoundLayer(self._fits(network), self.strict))
            apply_patterns(network, EraseZeroWeights())
        for op in network.all(Source):
            op.attributes.pop(EXPECTED, None)

    def _grid(self, network: NetworkOp) -> Grid:
        stated = NumberFormat.of(recorded_target(module_of(network)))
        return Grid(
            self.bits,
            self.exponent,
            self.sum_bits or stated.sum_bits,
            self.state_bits or stated.state_bits,
            self.per_neuron,
            self.wraps,
            self.decay_bits or stated.decay_bits,
            stated.truncation if self.truncation is None else self.truncation,
            bias_bits=self.bias_bits,
        )

    def _grids(
        self, layer: SpikingLayer, grid: Grid, *, measured: bool
    ) -> tuple[Grid, Grid | None]:
        """The layer's grid, and one with a single threshold that it had better take."""
        shared = replace(grid, per_neuron=False) if self.share and grid.per_neuron else None
        if not self.fine_decay_bits or is_plain(layer.op):
            return grid, shared
        # A programmed neuron counts its sum as finely as its states.
        shift = round(-math.log2(grid.truncation or 1))
        target = recorded_target(module_of(layer.op))
        # Only the neuron itself, and no partial sum, can shift its largest weights up.
        is_whole = target is None or has_room_for(layer, target, grid.sum_bits + shift)
        programmed = replace(
            grid,
            exponent=grid.exponent + shift,
            sum_bits=grid.state_bits + shift,
            state_bits=grid.state_bits + shift,
            synapse_bits=grid.sum_bits + shift * is_whole,
            decay_bits=self.fine_decay_bits,
            truncation=0,
            wraps=grid.wraps and not measured,
        )
        if not self.subtraction_bits or (share := subtracted_share(layer.op)) is None:
            return programmed, None
        halved = replace(
            grid, level_step=grid.truncation or 1, subtraction_bits=self.subtraction_bits
        )
        if decays_alike(layer.op):
            one = replace(halved, per_neuron=False)
            return (programmed, shared and one) if grid.per_neuron else (one, None)
        is_even = np.all(share == layer.over_group(np.maximum, share))
        return halved if shared and is_even else programmed, None

    def _fits(self, network: NetworkOp) -> dict[Population, tuple[SpikingLayer, Fit]]:
        sources, incoming, grid = network.sources, network.incoming(), self._grid(network)
        fixed, learning = list[SpikingLayer](), dict[SpikingLayer, list[Projection]]()
        for op in network.all(Population):
            if op.model.firing:
                edges = incoming[op.symbol]
                layer = SpikingLayer.of(
                    sources,
                    op,
                    [edge for edge in edges if not edge.is_plastic],
                    self.least_exponent,
                )
                if plastic := [edge for edge in edges if edge.rule_name]:
                    learning[layer] = plastic
                else:
                    fixed.append(layer)
        fits = self._search(network, fixed, grid)
        for layer, plastic in learning.items():
            own = self._grids(layer, grid, measured=False)[0]
            own = replace(own, exponent=grid.exponent)
            fits[layer] = fit_learning(layer, plastic, own, self.learning_levels)
        return {layer.op: (layer, fit) for layer, fit in fits.items()}

    def _search(
        self, network: NetworkOp, layers: list[SpikingLayer], grid: Grid
    ) -> dict[SpikingLayer, Fit]:
        for layer in () if self.per_neuron else layers:
            _unshare_kernels(layer)
        blocks = {layer: layer.blocks() for layer in layers}
        peaks = calibrate(network, blocks)
        target = recorded_target(module_of(network))
        lift = bool(peaks) and not self.per_neuron if self.fine_bias is None else self.fine_bias
        fine = self.fine_bias is not False
        search = GridSearch(self.least_exponent, lift, fine, self.slices, target)
        fitters = {k: Fitter(k, k.blocks() if peaks else blocks[k], peaks.get(k)) for k in layers}
        plain = {
            k: search.choose(fitter, *self._grids(k, grid, measured=bool(peaks)))
            for k, fitter in fitters.items()
        }
        candidates = [self._widened(network, fitters, {k: plain[k].fit for k in layers})]
        for clipping in (True, False) if peaks else ():
            fitters = {k: Fitter(k, blocks[k], peaks[k], True, clipping) for k in layers}
            fits = {k: fitter.best(plain[k].fit.grid) for k, fitter in fitters.items()}
            for layer, choice in plain.items():
                # What suits the sample may ruin what the sample lacks.
                if choice.verdict.change <= NOTABLE < verdict_on(layer, fits[layer]).change:
                    fits[layer] = choice.fit
            candidates.append(self._widened(network, fitters, fits))
        return _closest(network, candidates) if peaks and network.all(Recorder) else candidates[0]

    def _widened(
        self, network: NetworkOp, fitters: dict[SpikingLayer, Fitter], fits: dict[SpikingLayer, Fit]
    ) -> dict[SpikingLayer, Fit]:
        return fits | widened(fitters, fits, self.bits, target_of(network)) if self.widen else fits


@dataclass
class RoundLayer(RewritePattern):
    """Write a population and the projections into it in the integers that were fitted to them."""

    fits: Mapping[Population, tuple[SpikingLayer, Fit]]
    strict: bool

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        if op not in self.fits:
            return
        layer, fit = self.fits[op]
        if (verdict := verdict_on(layer, fit)).change > NOTABLE:
            cause, remedy = explain(layer, fit, verdict)
            enforce(op, verdict, strict=self.strict, cause=cause, remedy=remedy)
        if fit.grid.subtraction_bits:
            op.attributes[HALVED] = UnitAttr()
        if changes := _write(layer, fit):
            add_note(op, "rounding", op.symbol, changes)
        rewriter.notify_op_modified(op)


class EraseZeroWeights(RewritePattern):
    """Erase a fixed projection whose weights were all rounded to zero."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Projection, rewriter: PatternRewriter, /) -> None:
        if op.weights.array.is_all(0) and not op.is_plastic:
            rewriter.erase(op)


def _write(layer: SpikingLayer, fit: Fit) -> str:
    """Store a fit in the layer's ops, and describe what the rounding changed."""
    op, grid, scale = layer.op, fit.grid, fit.scale

    def store(edge: Projection, rounded: Weights, exponent: int) -> Deviation:
        exact = algebra.scale_rows(algebra.real_weights(edge), scale / 2.0**exponent)
        edge.weights, edge.power = rounded, optional_integer(exponent or None)
        edge.precision = integer(max(grid.bits, int(rounded.magnitude).bit_length() + 1))
        return Deviation.between(exact.values, rounded.values, 2.0**exponent)

    weights = sum(
        (store(e, whole, fit.exponents[e]) for e, whole in fit.weights.items()), Deviation()
    )
    if (steady := layer.steady_bias) is not None and fit.correction.any():
        column = algebra.selection(np.zeros(op.size, int), steady.weights.shape[1], fit.correction)
        total = algebra.real_weights(steady).matrix() + column.matrix()
        steady.weights, steady.power = algebra.dense(total.toarray()), None
    biases, factor = Deviation(), scale / grid.clock_step
    for edge in layer.biases:
        whole = algebra.scale_rows(algebra.real_weights(edge), factor, _BIASES.nearest, np.int32)
        biases += store(edge, whole, grid.clock_exponent)
    exact, step = layer.threshold * scale, grid.level_step
    threshold = np.rint(exact / step) * step
    levels = {
        key: np.rint(op.param(key) / layer.gain * scale / step) * step
        for key in ("floor", "v_reset")
        if key in op.params
    }
    # Integers reach a level by exceeding the one below it.
    below = step * (
        (reached_level(op.param("threshold")) > op.param("threshold")) & (threshold > 0)
    )
    absorb_gains(op, layer.gain / scale, threshold=threshold - below, **levels)
    drift = np.divide(abs(threshold - exact), exact, out=np.zeros(op.size), where=exact > 0).max()
    findings = {
        f"weights rounded to {grid.bits} bits, off by {weights}": weights,
        f"bias off by {biases.relative:.2%} (RMS)": biases,
        f"thresholds off by up to {drift:.2%}": drift > 1e-6,
    }
    return "; ".join(finding for finding, applies in findings.items() if applies)


def _closest(
    network: NetworkOp, candidates: Sequence[dict[SpikingLayer, Fit]]
) -> dict[SpikingLayer, Fit]:
    """The first candidate whose results on the calibration data lie nearest the float network's.

    A fit is scored on a linear model of a neuron, which misjudges some recurrent networks.
    """
    recorded = [network.source(op.watched) for op in network.all(Recorder)]

    def counts() -> Tensor:
        chunks = calibration.signals(recorded)
        return np.vstack([np.hstack([x.sum(axis=1) for x in chunk.values()]) for chunk in chunks])

    exact, saved = counts(), {op: dict(op.properties) for op in network.body.ops}

    def error(fits: dict[SpikingLayer, Fit]) -> float:
        try:
            for layer, fit in fits.items():
                _write(layer, fit)
            return float(abs(counts() - exact).sum())
        finally:
            for op, properties in saved.items():
                op.properties = dict(properties)

    return min(candidates, key=error)


def _is_rounded(network: NetworkOp) -> bool:
    # An analogue chip's weights are floats again once its cores share one threshold.
    target = recorded_target(module_of(network))
    if target and target.capabilities.analog and network.all(CoreOp):
        return True
    done = {op.symbol for op in network.all(Population) if i32 == op.model.NUMBER}
    edges = (op for op in network.all(Projection) if op.post not in done)
    return any(op.bits is not None or _is_rescaled(op) for op in edges)


def _is_rescaled(op: Projection) -> bool:
    return (rule := op.rule) is not None and UNIT in rule.settings


def _unshare_kernels(layer: SpikingLayer) -> None:
    """Unroll convolutions whose neurons need different scales to reach one threshold."""
    if not layer.shares_thresholds:
        for op in layer.synapses:
            if isinstance(op.weights, Conv):
                op.weights = algebra.from_matrix(op.weights.matrix())
