"""Finding the cheapest exponent and width with which rounding keeps what a layer does."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import Conv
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
from .fitting import Fit, Fitter, LayerQuantiser, verdict_on
from .judging import GROSS, NOTABLE, SLIGHT, Verdict
from .kinds import decays_alike
from .layers import Grid, SpikingLayer, burst_scale, safe_scale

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


def _wider(layer: SpikingLayer, grid: Grid) -> Grid:
    """The grid with bits for one more synapse, at the low end as far as its exponent allows."""
    least = (layer.least_exponent or 0) if layer.graded and not layer.apart else 0
    exponent = max(min(least, grid.exponent), grid.exponent - _EXTRA_BITS)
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
            first = replace(
                _wider(layer, first), bits=min(_wider(layer, first).bits, _WIDEST, grid.widest)
            )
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
        wider, is_small = _wider(layer, grid), _stored(layer) <= _FEW_WEIGHTS
        if (
            (layer.piles_up and (grid.subtraction_bits or grid.synapse_bits))
            and wider.bits <= widest
            and (grid.exponent >= 0 or wider.exponent < grid.exponent)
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
    return decays_alike(layer.op) and layer.shares_thresholds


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
            grid = _wider(layer, grid) if is_new else replace(grid, bits=grid.bits + 1)
            if grid.bits > _WIDEST or not takes_slices(layer, target, grid.bits):
                continue
            fit = fitters[layer].best(grid)
            if _loss(layer, fit) < _GAIN * losses[layer]:
                fits[layer], spare = fit, spare - costs[layer]
    return fits
