"""Partial sums on a chip without graded spikes: neurons whose rates stand for them."""

import math
from collections.abc import Mapping

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.arrays import Array
from ...dialects.neuron import Lif, NetworkOp, Population, PopulationOp, Projection
from ...targets import target_of
from ..neuron import algebra
from ..quantise.calibration import ASSUMED_RATE, spike_rates
from ..rewriting import add_to
from .relays import copying
from .wiring import widths

# Half of a 16-bit sum.
_LARGEST_WORTH = 2**14


def measured_activity(network: NetworkOp, edges: list[Projection]) -> dict[str, float]:
    """The share of each source that fires in a step, if the module has calibration data."""
    rates = spike_rates(network.sources[op.pre] for op in edges)
    return {op.symbol: float(rate.mean()) for op, rate in rates.items()}


def spiking_budget(edges: list[Projection], activity: Mapping[str, float]) -> int:
    """The synapses whose sum one spike a step can still stand for."""
    typical = [
        activity.get(op.pre, ASSUMED_RATE)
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
                activity.get(h.pre, ASSUMED_RATE)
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
