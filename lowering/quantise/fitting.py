"""Rounding a spiking layer: to integer thresholds, with sums that cannot wrap.

`LayerQuantiser` fits a layer to one grid. `GridSearch` finds the cheapest exponent and width with
which rounding keeps what the layer does.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import Conv, Projection, Weights
from ...dialects.neuron.network import UNSUPPORTED
from ...dialects.neuron.projections import PLASTICITY
from ...dialects.neuron.rules import PairRule
from ...support.diagnostics import NmcError
from ...targets import Target
from ..mapping.resources import (
    MEMORY,
    NEURONS,
    SYNAPSES,
    Storage,
    core_kinds,
    index_bits,
    synapse_limits,
)
from ..mapping.wiring import widths
from ..neuron import algebra
from .formats import Integers
from .judging import GROSS, NOTABLE, ON_BIAS, SLIGHT, Neurons, Verdict, judge, rows_of, sample_of
from .layers import Grid, SpikingLayer, burst_scale, input_limit, safe_scale
from .quantiser import Quantised, Quantiser, ratio
from .rounding import Block

_TRIALS = 24
# Fewer scales are tried on a large layer, down to one, to round about this many weights in all.
_EFFORT = 2**22
_LARGEST_CORRECTION = 1.25

_EXTRA_BITS = 6
_WIDEST = 22
_FEW_WEIGHTS, _FEW_STEPS = 2**15, 16
_USUAL_LIFT, _GREATEST_LIFT = 3, 7
# Another grid must leave less than this share of the change to be worth its cost.
_GAIN = 0.75
# Below this error, as a share of the threshold, a layer has nothing to gain.
_NEGLIGIBLE = 2e-4
# Packing never fills every core.
_USABLE = 0.5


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
        level = np.rint(fitted * threshold)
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


def _wider(grid: Grid) -> Grid:
    """The grid with bits for one more synapse, at the low end as far as its exponent allows."""
    exponent = max(min(0, grid.exponent), grid.exponent - _EXTRA_BITS)
    return replace(grid, bits=grid.bits + _EXTRA_BITS, exponent=exponent)


def takes_slices(layer: SpikingLayer, target: Target, bits: int) -> bool:
    """Whether a core can bring a neuron the synapses that weights of `bits` take."""
    inputs = sum(int(op.weights.fan_in().max()) for op in (*layer.synapses, *layer.biases))
    widest = min(8, max(target.capabilities.weight_precisions))
    return math.ceil((bits - 1) / max(1, widest - 1)) * inputs <= synapse_limits(target)[0]


def has_room_for(layer: SpikingLayer, target: Target, bits: int) -> bool:
    """Whether the layer needs no partial sums, even with weights of `bits`."""
    inputs = sum(int(widths(op.weights).max()) for op in (*layer.synapses, *layer.biases))
    synapses, axons = synapse_limits(target)
    return inputs <= axons and inputs * math.ceil(bits / 7) <= synapses


class Choice:
    """The best fit of a layer among the grids that have been tried."""

    def __init__(self, fitter: Fitter, grid: Grid) -> None:
        self.fitter, self.tried = fitter, {grid}
        self.fit: Fit = fitter.best(grid)
        self.verdict: Verdict = verdict_on(fitter.layer, self.fit)

    def consider(self, grid: Grid, above: float = SLIGHT) -> None:
        """Try another grid, if the change is still `above` that."""
        if self.verdict.change > above and grid not in self.tried:
            self.tried.add(grid)
            verdict = verdict_on(self.fitter.layer, fit := self.fitter.best(grid))
            # Where all fail, the last and finest shows the true cause.
            hopeless = min(verdict.change, self.verdict.change) > 1 - GROSS
            if hopeless or verdict.change < _GAIN * self.verdict.change:
                self.fit, self.verdict = fit, verdict


@dataclass(frozen=True)
class GridSearch:
    """Tries finer grids for a layer that rounding harms. Its fields say what may be changed."""

    least_exponent: int | None
    """None if the exponent is fixed."""
    lift: bool
    """Every bias is made finer, and not just one that needs it."""
    fine_bias: bool
    slices: bool
    target: Target | None

    def choose(self, fitter: Fitter, grid: Grid, shared: Grid | None) -> Choice:
        """The best fit. It gives up headroom, or `shared` thresholds, only for a real gain."""
        layer, options = fitter.layer, list[Grid]()
        for each in (shared, grid) if shared and _is_uniform(layer) else (grid,):
            roomy = replace(each, roomy=self.least_exponent is not None)
            room = [safe_scale(layer, x, fitter.peaks) for x in (roomy, each)]
            options += [roomy, each] if np.any(room[0] < room[1]) else [each]
        best = self._refined(fitter, options[0])
        for option in options[1:]:
            # A scale for each neuron is never coarser, so it needs no comparing.
            if option.per_neuron > best.fit.grid.per_neuron:
                best = self._refined(fitter, option) if best.verdict.change > NOTABLE else best
            elif best.verdict.change > SLIGHT:
                other = self._refined(fitter, option)
                best = other if other.verdict.change < _GAIN * best.verdict.change else best
        return best

    def _refined(self, fitter: Fitter, grid: Grid) -> Choice:
        layer = fitter.layer
        if grid.synapse_bits or layer.apart:
            # A programmed neuron's states, and small weights, count as finely as there is room for.
            grid = _shifted(grid, _spare_bits(fitter, grid)[0])
        if (
            self.lift
            and layer.biases
            and not grid.synapse_bits
            and (spare := _spare_bits(fitter, grid)[0])
        ):
            first = _shifted(grid, min(spare, _USUAL_LIFT))
        else:
            first = grid if self.least_exponent is None else _lowered(fitter, grid, 0)
        choice = Choice(fitter, first := self._resolving(fitter, first))
        if self.least_exponent is None or choice.verdict.change <= SLIGHT:
            return choice
        if self.fine_bias and layer.biases:
            grid, first = (replace(each, fine_bias=True) for each in (grid, first))
            spare, most = _spare_bits(fitter, grid)
            # These cost no memory, only the voltage's room to sink.
            for lift in range(spare, most + 1):
                if _bias_error(layer, choice.fit) > SLIGHT / 3:
                    choice.consider(_shifted(grid, lift) if lift else first, SLIGHT / 3)
        choice.consider(_lowered(fitter, first, self.least_exponent))
        while self.slices and first.bits < min(_WIDEST, grid.widest):
            first = replace(_wider(first), bits=min(_wider(first).bits, _WIDEST, grid.widest))
            choice.consider(first, self._worth_slices(layer, first.bits))
        return choice

    def _resolving(self, fitter: Fitter, grid: Grid) -> Grid:
        """A first grid for two kinds of error that rates alone do not show.

        The weights of wide graded spikes are small, and must not drown. And where a spike does not
        clear the voltage, errors add up, so a small or coarse layer gets more bits at once.
        """
        layer, widest = fitter.layer, min(_WIDEST, grid.widest) if self.slices else grid.bits
        if layer.graded and not layer.apart and self.least_exponent is not None:
            grid = _lowered(fitter, grid, self.least_exponent)
        wider, is_small = _wider(grid), _stored(layer) <= _FEW_WEIGHTS
        if (
            (layer.piles_up and (grid.subtraction_bits or grid.synapse_bits))
            and wider.bits <= widest
            and grid.exponent >= 0
            and (not self.target or takes_slices(layer, self.target, wider.bits))
            and (is_small or _is_coarse(fitter, grid))
        ):
            return wider
        return grid

    def _worth_slices(self, layer: SpikingLayer, bits: int) -> float:
        """The change that justifies more synapses: the more they cost, the larger."""
        if self.target and not takes_slices(layer, self.target, bits):
            return GROSS
        return SLIGHT if _stored(layer) <= _FEW_WEIGHTS else NOTABLE


def _stored(layer: SpikingLayer) -> int:
    return sum(op.weights.values.size for op in layer.synapses)


def _is_coarse(fitter: Fitter, grid: Grid) -> bool:
    """Whether a typical neuron's weights span few steps, as they do beside an outlier."""
    layer, scale = fitter.layer, LayerQuantiser(fitter, grid).widest
    count = np.sum([layer.share(op) * op.weights.fan_in() for op in layer.synapses], axis=0)
    sizes = np.sqrt(layer.total(layer.synapses, 2) / np.maximum(count, 1)) * scale
    return bool(np.median(sizes) < _FEW_STEPS * grid.step)


def _is_uniform(layer: SpikingLayer) -> bool:
    """Whether the neurons decay alike, and those that share a kernel fire alike."""
    decays = (layer.op.param(key) for key in ("decay", "syn_decay"))
    return not any(map(np.ptp, decays)) and layer.shares_thresholds


def _bias_error(layer: SpikingLayer, fit: Fit) -> float:
    """The rounding error of the layer's biases, as a share of their size."""
    steps = layer.total(layer.biases, 1) * fit.scale / fit.grid.clock_step
    return float(abs(steps - np.rint(steps)).sum() / max(abs(steps).sum(), 1e-30))


def _shifted(grid: Grid, bits: int) -> Grid:
    return replace(grid, exponent=grid.exponent + bits)


def _room(fitter: Fitter, grid: Grid, limit: Tensor) -> float:
    """The bits by which a typical neuron's weights can be shifted up within a scale of `limit`."""
    layer, full = fitter.layer, LayerQuantiser(fitter, grid).full_scale
    if not grid.per_neuron:
        threshold = np.maximum(layer.threshold, 1e-30)
        limit, full = ((scale * threshold).min(keepdims=True) for scale in (limit, full))
    known = np.isfinite(limit) & np.isfinite(full)
    return float(np.median(np.log2(limit[known] / full[known]))) if known.any() else 0


def _spare_bits(fitter: Fitter, grid: Grid) -> tuple[int, int]:
    """The bits by which weights can be shifted up for a finer bias: comfortably, and at most."""
    safe = safe_scale(fitter.layer, grid, fitter.peaks)
    easy = np.minimum(safe, burst_scale(fitter.layer, grid)) if fitter.peaks is None else safe
    spare, most = math.floor(_room(fitter, grid, easy)), math.ceil(_room(fitter, grid, safe))
    return min(max(spare, 0), _GREATEST_LIFT), min(max(most, 0), _GREATEST_LIFT)


def _lowered(fitter: Fitter, grid: Grid, least: int) -> Grid:
    """The grid with a lower exponent, if headroom keeps the weights from filling their bits."""
    room = _room(fitter, grid, safe_scale(fitter.layer, grid, fitter.peaks))
    return _shifted(grid, min(0, max(least - grid.exponent, math.ceil(room))))


def _loss(layer: SpikingLayer, fit: Fit) -> float:
    """The error that a neuron's voltage gathers, as a share of its threshold, over the layer."""
    leaks = [1 - np.minimum(layer.op.param(key), 0.95) for key in ("syn_decay", "decay")]
    return math.sqrt(
        np.mean(fit.error / (leaks[0] * leaks[1] * np.maximum(layer.threshold, 1e-9)) ** 2)
    )


def _footprint(layer: SpikingLayer, target: Target, neurons_per_core: float) -> Tensor:
    """About the synapses and the memory bits of one slice of a layer's weights."""
    synapses = bits = 0.0
    for op in (*layer.synapses, *layer.biases):
        weights, entry = (
            op.weights,
            Storage(target.capabilities).entry_bits(None, op.longest_delay + 1),
        )
        stored = int(np.count_nonzero(weights.values))
        if isinstance(weights, Conv):
            stored *= min(
                math.prod(weights.result[1:]), math.ceil(layer.op.size / neurons_per_core)
            )
        elif stored < math.prod(weights.shape) / 2:
            entry += index_bits(layer.op.size)
        synapses, bits = synapses + stored, bits + stored * entry
    return np.array([synapses, bits])


def widened(
    fitters: Mapping[SpikingLayer, Fitter],
    fits: Mapping[SpikingLayer, Fit],
    bits: int,
    target: Target,
) -> dict[SpikingLayer, Fit]:
    """Spend the memory that the chips have to spare on the layers that gain most for their size."""
    chip = np.sum([kind.capacity * kind.count for kind in core_kinds(target)], axis=0)
    per_core = min(chip[NEURONS] / target.mesh.cores, 2.0**30)
    costs = {layer: _footprint(layer, target, per_core) for layer in fits}
    used, room = np.sum([np.zeros(2), *costs.values()], axis=0), chip[[SYNAPSES, MEMORY]]
    neurons = sum(layer.op.size for layer in fits)
    chips = max(1, math.ceil(max(neurons / chip[NEURONS], *(used / room))))
    spare = _USABLE * chips * room - used
    fits = dict(fits)
    # A programmed neuron can use a third synapse, since its sum is as fine as its states.
    for layers in (list(fits), [layer for layer, fit in fits.items() if fit.grid.synapse_bits]):
        losses = {layer: _loss(layer, fits[layer]) for layer in layers}
        for layer in sorted(layers, key=lambda layer: -losses[layer] / max(1, costs[layer][1])):
            grid = fits[layer].grid
            least = _NEGLIGIBLE / 2**_EXTRA_BITS if grid.synapse_bits else _NEGLIGIBLE
            if losses[layer] < least or np.any(costs[layer] > spare):
                continue
            # A layer that has its second synapses already gets the bit that they have left.
            is_new = grid.bits == bits or grid.synapse_bits
            grid = _wider(grid) if is_new else replace(grid, bits=grid.bits + 1)
            if grid.bits > _WIDEST or not takes_slices(layer, target, grid.bits):
                continue
            fit = fitters[layer].best(grid)
            if _loss(layer, fit) < _GAIN * losses[layer]:
                fits[layer], spare = fit, spare - costs[layer]
    return fits
