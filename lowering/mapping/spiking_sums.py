"""Partial sums on a chip without graded spikes: neurons whose rates stand for them."""

import math
from collections.abc import Mapping

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.arrays import Array
from ...dialects.meta import calibration_of, module_of
from ...dialects.models import stage_of
from ...dialects.neuron import Lif, NetworkOp, Population, PopulationOp, Projection
from ...interpreter.execution.signals import Watch
from ...targets import target_of
from ..neuron import algebra
from ..rewriting import add_to
from .activity import spike_rates
from .relays import copying
from .wiring import widths

# Without data, a spiking partial sum is sized for this share of its sources firing in a step.
_ASSUMED_ACTIVITY = 0.1
# Half of a 16-bit sum.
_LARGEST_WORTH = 2**14


def measured_activity(network: NetworkOp, edges: list[Projection]) -> dict[str, float]:
    """The share of each source that fires in a step, if the module has calibration data."""
    module = module_of(network)
    if not calibration_of(module):
        return {}
    stage = stage_of(network)
    rates = spike_rates(module, list(dict.fromkeys(Watch(stage, op.pre) for op in edges)))
    return {watch.source: float(rate.mean()) for watch, rate in rates.items()}


def spiking_budget(edges: list[Projection], activity: Mapping[str, float]) -> int:
    """The synapses whose sum one spike a step can still stand for."""
    typical = [
        activity.get(op.pre, _ASSUMED_ACTIVITY)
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
        p.changed(post=name, weights=p.weights.with_values(np.maximum(p.weights.values * sign, 0)))
        for p in pieces
    ]
    if not (halves := [half for half in halves if half.weights.magnitude]):
        return
    mean, variance = (
        np.sum(
            [
                activity.get(h.pre, _ASSUMED_ACTIVITY)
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
    )
    add_to(network, rewriter, [relay, *halves, onward], op)
