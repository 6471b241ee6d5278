"""Rewriting a layer in whole numbers."""

import math

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import Projection, Sparse, Weights
from ...dialects.neuron.models import reached_level
from ...dialects.syntax import integer, optional_integer
from ..neuron import algebra
from .fitting import Fit
from .layers import Layer


class _Tally:
    """How far some weights have moved."""

    def __init__(self, scale: Tensor) -> None:
        self.scale = scale
        self.error = self.power = 0.0
        self.lost = self.count = 0

    def store(self, op: Projection, rounded: Weights, exponent: int, bits: int) -> None:
        exact = algebra.scale_rows(algebra.real_weights(op), self.scale / 2.0**exponent)
        spans = [span for _, span in exact.blocks()] if isinstance(exact, Sparse) else [slice(None)]
        for span in spans:
            before, after = exact.values[span], rounded.values[span]
            self.error += 4.0**exponent * float(np.square(after - before).sum(dtype=np.float64))
            self.power += 4.0**exponent * float(np.square(before).sum(dtype=np.float64))
            self.count += int(np.count_nonzero(before))
            self.lost += int(np.count_nonzero(before[after == 0]))
        op.weights, op.power = rounded, optional_integer(exponent or None)
        op.precision = integer(max(bits, int(rounded.magnitude).bit_length() + 1))

    @property
    def relative(self) -> float:
        return math.sqrt(self.error / self.power) if self.power else 0


def _nearest(op: Projection, scale: Tensor) -> Weights:
    return algebra.scale_rows(
        algebra.real_weights(op), scale, lambda w: np.clip(np.rint(w), -(2**30), 2**30), np.int32
    )


def write_layer(layer: Layer, fit: Fit) -> str:
    """Gives what the rounding changed, in words."""
    op, grid, scale = layer.op, fit.grid, fit.scale
    weights, biases = _Tally(scale), _Tally(scale)
    for edge, rounded in fit.weights.items():
        weights.store(edge, rounded, grid.exponent, grid.bits)
    if (steady := layer.steady_bias) is not None and fit.correction.any():
        column = algebra.selection(np.zeros(op.size, int), steady.weights.shape[1], fit.correction)
        total = algebra.real_weights(steady).matrix() + column.matrix()
        steady.weights, steady.power = algebra.dense(total.toarray()), None
    for edge in layer.biases:
        whole = _nearest(edge, scale / grid.clock_step)
        biases.store(edge, whole, grid.clock_exponent, grid.bits)
    exact = layer.threshold * scale
    threshold = np.rint(exact)
    levels = {
        key: np.rint(op.param(key) / layer.gain * scale)
        for key in ("floor", "v_reset")
        if key in op.params
    }
    # Whole numbers reach a level by exceeding the one below it.
    below = reached_level(op.param("threshold")) > op.param("threshold")
    op.rescale("voltage", layer.gain / scale)
    op.rescale("current", op.param("syn_gain") / scale)
    op.set_params(
        threshold=threshold - (below & (threshold > 0)), gain=None, syn_gain=None, **levels
    )
    drift = np.divide(abs(threshold - exact), exact, out=np.zeros(op.size), where=exact > 0).max()
    findings = {
        f"weights rounded to {grid.bits} bits, off by {weights.relative:.2%} (RMS), "
        f"{weights.lost} of {weights.count} lost": weights.error,
        f"bias off by {biases.relative:.2%} (RMS)": biases.error,
        f"thresholds off by up to {drift:.2%}": drift > 1e-6,
    }
    return "; ".join(finding for finding, applies in findings.items() if applies)
