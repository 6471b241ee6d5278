"""The scale of a layer that learns: its weights' bounds must fall on the chip's."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...dialects.neuron import Projection
from ...dialects.neuron.learning import UNSUPPORTED
from ...dialects.neuron.projections import PLASTICITY
from ...dialects.neuron.rules import PairRule
from ...support.diagnostics import NmcError
from ..neuron import algebra
from .blocks import blocks_of
from .fitting import Fit
from .layers import Grid, Layer, ratio
from .scales import safe_scale


def fit_learning(layer: Layer, plastic: Sequence[Projection], grid: Grid, levels: int) -> Fit:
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
    scales, zeros = np.full(layer.op.size, scale), np.zeros(layer.op.size)
    rounded = {
        op: weights
        for block in blocks_of(layer)
        for op, weights in zip(block.edges, block.rounded(scales, grid), strict=True)
    }
    return Fit(grid, rounded, scales, zeros, zeros)
