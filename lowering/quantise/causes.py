"""Why a layer's numbers do not fit a chip's, and what would help."""

import numpy as np

from ..neuron import algebra
from .drive import ON_BIAS, Verdict, rows_of, sample_of
from .fitting import Fit
from .layers import Layer
from .scales import input_limit


def explain(layer: Layer, fit: Fit, verdict: Verdict) -> tuple[str, str]:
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
