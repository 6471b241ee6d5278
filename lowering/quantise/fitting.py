"""Choosing each neuron's scale by the error that rounding at it leaves."""

from dataclasses import dataclass

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import Projection, Weights
from ..neuron import algebra
from .blocks import Block
from .drive import Neurons, Verdict, judge, rows_of, sample_of
from .layers import Grid, Layer, ratio
from .scales import exact_scale, overshoot, safe_scale, settled

_TRIALS = 24
# Fewer scales are tried on a large layer, down to one, to round about this many weights in all.
_EFFORT = 2**22
_LARGEST_CORRECTION = 1.25
_SHRINKINGS = 40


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


@dataclass(frozen=True, eq=False)
class Fitter:
    layer: Layer
    blocks: list[Block]
    peaks: Tensor | None
    """The layer's extremes on the calibration data, if there is any."""
    measured: bool
    """Whether the blocks hold statistics of that data, or only assumptions."""
    clipping: bool = False

    @property
    def synapses(self) -> list[Projection]:
        return [op for block in self.blocks for op in block.edges]

    def full_scale(self, grid: Grid) -> Tensor:
        """The scale at which each neuron's largest weight fills the grid."""
        return ratio(grid.levels * grid.step, self.layer.strongest.max(axis=0))

    def best(self, grid: Grid) -> Fit:
        layer, (scale, correct) = self.layer, self._best_scale(grid)
        fit = self.at(grid, scale, correct=correct)
        # Weights that were rounded up may overfill a sum that the exact ones would fit.
        for attempt in range(_SHRINKINGS):
            over = overshoot(layer, grid, fit.scale, fit.weights, fit.correction)
            if over.max() <= 1:
                break
            scale = settled(layer, grid, scale / np.where(over > 1, over * 1.01**attempt, 1))
            fit = self.at(grid, scale, correct=correct)
        return fit

    def _best_scale(self, grid: Grid) -> tuple[Tensor, bool]:
        """Also says whether it leaves anything to correct."""
        layer = self.layer
        safe, full = safe_scale(layer, grid, self.peaks), self.full_scale(grid)
        widest = settled(layer, grid, np.minimum(full, safe))
        if (exact := exact_scale(layer, grid, widest)) is not None:
            return exact, False
        best, least = widest, np.full(layer.op.size, np.inf)
        # A smaller scale may suit the weights a little better, but it coarsens the bias.
        for factor in () if grid.fine_bias and not self.clipping else self._factors(grid):
            scale = settled(
                layer,
                grid,
                np.minimum(full, safe) * factor if factor < 1 else np.minimum(full * factor, safe),
            )
            error = self.at(grid, scale).error
            if grid.per_neuron:
                error = layer.over_group(np.add, error)
            else:
                error = np.full(error.shape, np.sum(error * widest**2))
            best, least = np.where(error < least, scale, best), np.minimum(error, least)
        return best, True

    def _factors(self, grid: Grid) -> Tensor:
        """Multiples of the scale that the largest weight just fits. Above 1, some are clipped."""
        size = sum(op.weights.values.size for op in self.synapses) + self.layer.op.size
        trials = min(_TRIALS, _EFFORT * (8 if self.measured else 1) // size)
        # The coarser the grid, the more a clipped weight buys for the rest.
        most = 1 + 6 / np.sqrt(grid.levels) if self.clipping else 1
        return np.geomspace(most, 0.75, trials) if trials > 2 else np.zeros(0)

    def at(self, grid: Grid, scale: Tensor, *, correct: bool = True) -> Fit:
        layer, correct = self.layer, correct and self.measured
        rounded = [block.rounded(scale, grid) for block in self.blocks]
        totals = np.zeros((5, layer.op.size))
        for block, weights in zip(self.blocks, rounded, strict=True):
            totals += block.products(weights)
        w, q, ww, qw, qq = totals
        if correct and grid.per_neuron:
            scale = self._corrected(
                scale, layer.over_group(np.add, qw) * grid.step, layer.over_group(np.add, ww)
            )
        unit = grid.step / scale
        error, drift = np.maximum(qq * unit**2 - 2 * qw * unit + ww, 0), q * unit - w
        correction = np.zeros(layer.op.size)
        if (bias := layer.steady_bias) is not None:
            correction = -drift if correct else correction
            exact, step = layer.total([bias], 1) + correction, grid.clock_step / scale
            error = error + (np.rint(exact / step) * step - exact) ** 2
        if not self.measured:
            error = error + drift**2
        weights = dict(
            zip(self.synapses, (part for parts in rounded for part in parts), strict=True)
        )
        return Fit(grid, weights, scale, correction, error)

    def _corrected(self, scale: Tensor, gained: Tensor, power: Tensor) -> Tensor:
        """Clipping weakens a neuron's input, and its threshold should follow, in whole steps."""
        fitted = np.divide(gained, power, out=scale.copy(), where=power > 0)
        fitted = np.clip(fitted, scale / _LARGEST_CORRECTION, scale * _LARGEST_CORRECTION)
        threshold = self.layer.over_group(np.maximum, self.layer.threshold)
        level = np.rint(fitted * threshold)
        return np.where(level >= 1, ratio(level, threshold), scale)


def verdict_on(layer: Layer, fit: Fit) -> Verdict:
    """What the fit does to the layer's rates."""
    grid = fit.grid
    stored = sum(algebra.stored_synapses(op.weights) for op in layer.synapses)
    picked = sample_of(layer.op.size, stored // layer.op.size)
    scale = fit.scale[picked]
    exact, rounded = [np.zeros((picked.size, 0))], [np.zeros((picked.size, 0))]
    for op, whole in fit.weights.items():
        # Counts are mostly well below their bound.
        count = np.sqrt(max(map(abs, layer.counts(op))))
        exact.append(count * scale[:, None] * rows_of(algebra.real_weights(op), picked))
        rounded.append(count * grid.step * rows_of(whole, picked))
    biases = {op: layer.total([op], 1)[picked] * scale for op in layer.biases}
    bias, held = np.zeros((2, picked.size))
    for op, wanted in biases.items():
        corrected = wanted + fit.correction[picked] * scale * (op is layer.steady_bias)
        bias += wanted
        held += np.rint(corrected / grid.clock_step) * grid.clock_step
    threshold = layer.threshold[picked] * scale
    decays = layer.op.param("decay")[picked], layer.op.param("syn_decay")[picked]
    decay, syn_decay = (np.rint(d / grid.decay_step) * grid.decay_step for d in decays)
    floored = len(fit.weights) * max(0, 1 - grid.step) / 2
    return judge(
        Neurons(np.hstack(exact), bias, threshold, *decays),
        Neurons(
            np.hstack(rounded),
            held,
            np.rint(threshold),
            decay,
            syn_decay,
            floored,
            grid.truncation,
        ),
    )
