"""Rounding a spiking layer on one grid: to integer thresholds, with sums that cannot wrap."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import Projection, Weights
from ...dialects.neuron.network import UNSUPPORTED
from ...dialects.neuron.projections import PLASTICITY
from ...dialects.neuron.rules import PairRule
from ...support.diagnostics import NmcError
from ..neuron import algebra
from .formats import Integers
from .judging import ON_BIAS, Neurons, Verdict, judge, rows_of, sample_of
from .layers import Grid, SpikingLayer, input_limit, safe_scale
from .quantiser import Quantised, Quantiser, ratio
from .rounding import Block

_TRIALS = 24
# Fewer scales are tried on a large layer, down to one, to round about this many weights in all.
_EFFORT = 2**22
_LARGEST_CORRECTION = 1.25


@dataclass(frozen=True)
class Fit:
    """A layer's rounded weights, and the `scale` at which they best stand for the exact ones."""

    grid: Grid
    weights: dict[Projection, Weights]
    scale: Tensor
    correction: Tensor
    """What to add to the steady bias."""
    error: Tensor
    """The mean square error of each neuron's smoothed input."""
    exponents: dict[Projection, int]

    @property
    def steps(self) -> dict[Projection, float]:
        return {op: 2.0**exponent for op, exponent in self.exponents.items()}


@dataclass(frozen=True, eq=False)
class Fitter:
    """A layer with what is known of its input, ready to be rounded on any grid."""

    layer: SpikingLayer
    blocks: list[Block]
    peaks: Tensor | None
    """The layer's extremes on the calibration data, if there is any."""
    measured: bool = False
    """Whether the blocks hold statistics of that data, or only assumptions."""
    clipping: bool = False

    def best(self, grid: Grid) -> Fit:
        quantiser = LayerQuantiser(self, grid)
        return quantiser.fit(quantiser.quantise())


class LayerQuantiser(Quantiser):
    """Picks scales that give integer thresholds, by the error in a neuron's smoothed input."""

    def __init__(self, fitter: Fitter, grid: Grid) -> None:
        self.fitter, self.layer, self.grid, self.step = fitter, fitter.layer, grid, grid.step
        self.corrects = fitter.measured
        """Whether the threshold and the bias make up for what rounding did to the weights."""
        self._last: tuple[Quantised, Fit] | None = None
        super().__init__(fitter.blocks, Integers.within(grid.levels), self.layer.op.size)

    def peaks(self) -> Tensor:
        return self.layer.strongest.max(axis=0)

    def limit(self) -> Tensor:
        return safe_scale(self.layer, self.grid, self.fitter.peaks)

    def allowed(self, scale: Tensor) -> Tensor:
        """Scales that the neurons of a group can share, and that give whole thresholds."""
        layer, grid = self.layer, self.grid
        threshold = layer.over_group(np.maximum, layer.threshold)
        scale = layer.over_group(np.minimum, scale)
        scale = np.where(np.isfinite(scale), scale, 1)
        level = scale * threshold
        if not grid.per_neuron and (level > 0).any():
            level = np.where(level > 0, level[level > 0].min(), 0)
        if layer.biases and (grid.fine_bias or np.all(layer.op.param("decay") == 1)):
            bias = layer.total(layer.biases, 1) * ratio(1, threshold).clip(max=1e30)
            even = level_for_bias(level, bias / grid.clock_step, 1 if grid.fine_bias else 3)
            shared = layer.over_group(np.maximum, even) if grid.per_neuron else even[0]
            level = even if np.all(even == shared) else level
        step = layer.level_step(grid)
        level = np.where(level >= step, np.floor(level / step + 1e-9) * step, level)
        return np.where(level > 0, ratio(level, threshold), scale)

    def factors(self) -> Iterable[float]:
        clipping, size = self.fitter.clipping, sum(part.values.size for part in self.exact)
        trials = min(_TRIALS, _EFFORT * (8 if self.fitter.measured else 1) // (size + self.outputs))
        # A programmed neuron's wide weights have nothing to gain.
        if self.grid.synapse_bits and self.grid.bits > 8:
            return ()
        # A smaller scale may suit the weights a little better, but it coarsens the bias.
        if trials <= 2 or (self.grid.fine_bias and not clipping):
            return ()
        # The coarser the grid, the more a clipped weight buys for the rest.
        return np.geomspace(1 + 6 / np.sqrt(self.grid.levels) if clipping else 1, 0.75, trials)

    def error(self, scale: Tensor) -> Tensor:
        error = self.fit(self.at(scale)).error
        if self.grid.per_neuron:
            return self.layer.over_group(np.add, error)
        return np.full(error.shape, np.sum(error * self.widest**2))

    def excess(self, result: Quantised, attempt: int) -> Tensor:
        layer, grid = self.layer, self.grid
        if not grid.wraps:
            return np.ones(self.outputs)
        fit = self.fit(result)
        biases = (layer.bias_reach + abs(fit.correction)) * fit.scale
        biases += len(layer.biases) * grid.clock_step / 2
        largest = (layer.reach(fit.weights, fit.steps) + biases).max(axis=0)
        over = largest / input_limit(layer, grid)
        return np.where(over > 1, over * 1.01**attempt, 1)

    def best_scale(self) -> Tensor:
        if not self._is_exact(dyadic := 2.0 ** np.floor(np.log2(self.widest))):
            return super().best_scale()
        self.corrects = False
        return dyadic

    def _is_exact(self, scale: Tensor) -> bool:
        """Whether nothing needs rounding at these powers of two."""
        layer, grid, levels = self.layer, self.grid, self.layer.threshold * scale
        if np.any(levels % layer.level_step(grid)) or (not grid.per_neuron and np.ptp(levels)):
            return False
        for op in (*layer.synapses, *layer.biases):
            weights = algebra.real_weights(op)
            # A glance at a few weights spares most layers the full check.
            if np.any(weights.values.flat[:256] * scale.max() % 1):
                return False
            step = grid.clock_step if op in layer.biases else grid.step
            if algebra.scale_rows(weights, scale / step, lambda w: w % 1 != 0, np.int8).magnitude:
                return False
        return True

    def fit(self, result: Quantised) -> Fit:
        """The rounded weights with their corrections, and the error that is left."""
        if self._last is None or self._last[0] is not result:
            self._last = result, self._fitted(result)
        return self._last[1]

    def _fitted(self, result: Quantised) -> Fit:
        layer, grid, scale = self.layer, self.grid, result.scale
        totals, parts = np.zeros((5, self.outputs)), iter(result.weights)
        for block, edges in zip(self.blocks, layer.bundles, strict=True):
            products = block.products([next(parts) for _ in block.weights])
            totals += layer.share(edges[0]) * np.array(products)
        w, q, ww, qw, qq = totals
        if self.corrects and grid.per_neuron:
            gained, power = (layer.over_group(np.add, total) for total in (qw, ww))
            scale = self._corrected(scale, gained * grid.step, power)
        unit = grid.step / scale
        error, drift = np.maximum(qq * unit**2 - 2 * qw * unit + ww, 0), q * unit - w
        correction = np.zeros(self.outputs)
        if (bias := layer.steady_bias) is not None:
            correction = -drift if self.corrects else correction
            exact, step = layer.total([bias], 1) + correction, grid.clock_step / scale
            error = error + (np.rint(exact / step) * step - exact) ** 2
        if not self.fitter.measured:
            error = error + drift**2
        edges = (op for bundle in layer.bundles for op in bundle)
        weights = dict(zip(edges, result.weights, strict=True))
        exponents = dict.fromkeys(weights, grid.exponent)
        for op in layer.apart:
            peak = float((layer.peak([op]) * scale).max()) or 1
            exponents[op] = max(layer.least_exponent or 0, math.ceil(math.log2(peak / grid.levels)))
            block = Block.of(algebra.real_weights(op), diffuse=True)
            (weights[op],) = block.rounded(scale / 2.0 ** exponents[op], self.integers)
        return Fit(grid, weights, scale, correction, error, exponents)

    def _corrected(self, scale: Tensor, gained: Tensor, power: Tensor) -> Tensor:
        """Clipping weakens a neuron's input, and its threshold should follow, in whole steps."""
        fitted = np.divide(gained, power, out=scale.copy(), where=power > 0)
        fitted = np.clip(fitted, scale / _LARGEST_CORRECTION, scale * _LARGEST_CORRECTION)
        threshold = self.layer.over_group(np.maximum, self.layer.threshold)
        step = self.layer.level_step(self.grid)
        level = np.rint(fitted * threshold / step) * step
        return np.where(level >= 1, ratio(level, threshold), scale)


def level_for_bias(level: Tensor, bias: Tensor, fewest: int) -> Tensor:
    """The whole threshold just below `level` at which a `bias`, given in thresholds, is whole too.

    A bias errs the same way at every step. One of under `fewest` steps is left as it is, since the
    weights would lose too much.
    """
    steps = np.floor(level * abs(bias) + 1e-6)
    even = np.rint(np.divide(steps, abs(bias), out=np.zeros(steps.shape), where=steps > 0))
    return np.where((steps >= fewest) & (even >= 1), even, level)


def fit_learning(
    layer: SpikingLayer, plastic: Sequence[Projection], grid: Grid, levels: int
) -> Fit:
    """One scale for all neurons, at which the widest bound is `levels` times a power of two.

    `layer` holds the fixed projections. The `plastic` ones are rescaled, and left in floats.
    """
    if not grid.per_neuron and np.ptp(layer.threshold) > 1e-6 * abs(layer.threshold).max():
        raise NmcError(
            f"'{layer.op.symbol}' learns, so its neurons share a scale, but their thresholds "
            "differ and the chip has one for a layer",
            layer.op,
            code=UNSUPPORTED,
        )
    rules = {op: rule for op in plastic if isinstance(rule := op.rule, PairRule)}
    reach = {op: max(map(abs, rule.bounds)) for op, rule in rules.items()}
    # Calibration data cannot say what will be learned, so there is room for full-grown weights.
    grown = [
        op.changed(
            weights=op.weights.with_values(np.full_like(op.weights.values, bound, np.float32))
        )
        for op, rule in rules.items()
        for bound in rule.bounds
    ]
    safe = safe_scale(replace(layer, synapses=[*layer.synapses, *grown]), grid, None)
    full = ratio(grid.levels * grid.step, layer.peak(layer.synapses))
    exact = levels / max(reach.values())
    scale = exact * 2.0 ** min(0, math.floor(math.log2(np.minimum(safe, full).min() / exact)))
    for op, rule in rules.items():
        rule, weights = rule.scaled(scale), algebra.real_weights(op)
        op.weights = weights.with_values(np.clip(weights.values * np.float32(scale), *rule.bounds))
        op.attributes[PLASTICITY], op.power = rule, None
    quantiser = LayerQuantiser(Fitter(layer, layer.blocks(), None), grid)
    return quantiser.fit(quantiser.at(np.full(layer.op.size, scale)))


def verdict_on(layer: SpikingLayer, fit: Fit) -> Verdict:
    """What the fit does to the layer's rates."""
    grid = fit.grid
    stored = sum(algebra.stored_synapses(op.weights) for op in layer.synapses)
    picked = sample_of(layer.op.size, stored // layer.op.size)
    scale = fit.scale[picked]
    exact, rounded = [np.zeros((picked.size, 0))], [np.zeros((picked.size, 0))]
    # One tap stands for a max pool.
    for op, whole in (pair for pair in fit.weights.items() if pair[0].receptor <= 1):
        # Counts are mostly well below their bound.
        count = np.sqrt(max(map(abs, layer.counts(op))))
        exact.append(count * scale[:, None] * rows_of(algebra.real_weights(op), picked))
        rounded.append(count * fit.steps[op] * rows_of(whole, picked))
    biases = {op: layer.total([op], 1)[picked] * scale for op in layer.biases}
    bias, held = np.zeros((2, picked.size))
    for op, wanted in biases.items():
        corrected = wanted + fit.correction[picked] * scale * (op is layer.steady_bias)
        bias += wanted
        held += np.rint(corrected / grid.clock_step) * grid.clock_step
    threshold = layer.threshold[picked] * scale
    decays = layer.op.param("decay")[picked], layer.op.param("syn_decay")[picked]
    decay, syn_decay = (np.rint(d / grid.decay_step) * grid.decay_step for d in decays)
    level = np.rint(threshold / grid.level_step) * grid.level_step
    floored = sum(max(0, 1 - step) for step in fit.steps.values()) / 2
    after = np.hstack(rounded), held, level, decay, syn_decay, floored, grid.truncation
    return judge(Neurons(np.hstack(exact), bias, threshold, *decays), Neurons(*after))


def explain(layer: SpikingLayer, fit: Fit, verdict: Verdict) -> tuple[str, str]:
    """Why a layer's numbers do not fit the chip's, and what would help."""
    grid, op = fit.grid, layer.op
    picked = sample_of(op.size, op.size)
    threshold = np.maximum(layer.threshold[picked], 1e-30)
    level = float(np.median(threshold * fit.scale[picked]))
    for key in ("syn_decay", "decay"):
        if 0 < np.median(1 - op.param(key)) < 3 * grid.decay_step:
            return f"its {key} is too near 1 for {grid.decay_bits} bits", "use a longer time step"
    if verdict.when == ON_BIAS:
        bias = np.median(abs(layer.total(layer.biases, 1))[picked] / threshold)
        cause = (
            f"its bias is about {bias:.2g} thresholds, in steps of {grid.clock_step / level:.2g}"
        )
    else:
        rows = [rows_of(algebra.real_weights(edge), picked) for edge in layer.synapses]
        sizes = abs(np.hstack([np.zeros((picked.size, 0)), *rows])) / threshold[:, None]
        cause = (
            f"its weights are about {np.median(sizes[sizes > 0]) if sizes.any() else 0:.2g} "
            f"thresholds, in steps of {grid.step / level:.2g}"
        )
    largest = np.maximum(*layer.extremes)
    if grid.wraps and (largest * fit.scale > 0.6 * input_limit(layer, grid)).any():
        cause += (
            f", as the sum and the current must hold {np.max(largest[picked] / threshold):.3g} "
            "thresholds a step without wrapping"
        )
        counts = any(max(map(abs, layer.counts(edge))) > 1 for edge in layer.synapses)
        remedies = [
            *["lower --option input_max"] * counts,
            "clip its largest weights",
            *["shorten its synaptic time constant"] * bool(op.param("syn_decay").max() > 0.75),
            "choose a chip with wider numbers",
        ]
        return cause, ", or ".join(remedies)
    peak = np.max(layer.peak(layer.synapses)[picked] / threshold)
    return (
        f"{cause}, beside a largest weight of {peak:.3g}, with {grid.bits} bits",
        "clip its largest weights, or choose more weight_bits or a chip with wider numbers",
    )
