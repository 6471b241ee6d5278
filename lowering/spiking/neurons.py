"""A ReLU layer as integrate-and-fire neurons: what a spike stands for, and the integer weights.

Chips reset to zero, which would throw away charge. So the membrane is held in the synaptic current,
which no reset touches, and a synapse from each neuron to itself takes off a threshold for each
spike. The neuron fires at half a threshold, so that its count is rounded rather than floored.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.ir import Operation

from ...dialects.arrays import Array, Tensor
from ...dialects.neuron import Lif, PopulationOp, ProjectionOp, Weights
from ..neuron import algebra
from ..quantise.calibration import is_varied
from ..quantise.formats import Integers

_QUANTILE = 0.999
_FREAK = 5
# A membrane has little room below zero, so a step may lower it by about this many thresholds.
_DEEPEST = 6

CLOCK = "clock"
RATE = "rate"
"""The variable whose `units` turn a population's spikes per step into the model's activation."""
_HEADROOM = 2
# A single step's input strays further from its mean than the calibration data shows.
_STEP_HEADROOM = 8
_FINE_THRESHOLD, _GREATEST_THRESHOLD = 256, 2048


@dataclass(frozen=True)
class Code:
    """For each element, `value = low + unit * spikes per step`, and the `mean` of those spikes."""

    low: Tensor
    unit: Tensor
    mean: Tensor


def without_outliers(seen: Tensor) -> Tensor:
    """Drop the rows with extreme peaks, which a quantile of a small sample would not ignore."""
    peaks = abs(seen).max(axis=1)
    usual = float(np.quantile(peaks, 0.9))
    return seen[peaks <= _FREAK * usual] if usual else seen


def _by_channel(seen: Tensor, channels: int) -> Tensor:
    return seen.reshape(len(seen), channels, -1).transpose(1, 0, 2).reshape(channels, -1)


def _typical(values: Tensor) -> float:
    return float(np.median(values[values > 0])) if (values > 0).any() else 0.0


def input_code(seen: Tensor, channels: int, levels: int) -> Code:
    """The code of an input, whose counts of 0..`levels` span the range seen in each channel."""
    table = _by_channel(seen, channels).astype(np.float64)
    low: Tensor = table.min(axis=1)
    span: Tensor = table.max(axis=1) - low
    if is_varied(seen) and span.any():
        # A channel that seldom moves, such as a pixel near the edge, may yet move as others do.
        seldom: Tensor = table.std(axis=1) <= span / 8
        span = np.where(seldom, np.maximum(span, _typical(span)), span)
    else:
        low = np.full(channels, least := min(0.0, float(table.min())))
        span = np.full(channels, float(table.max()) - least or -least or 1.0)
    low, unit = (np.repeat(x, seen.shape[1] // channels) for x in (low, span / levels))
    low, unit = low.astype(np.float32), unit.astype(np.float32)
    return Code(low, unit, (seen.mean(axis=0, dtype=np.float64) - low) / unit)


def layer_code(seen: Tensor, channels: int, steps: int, ceiling: float) -> Code:
    """The activation at which each channel fires at every step, given what its ReLU was `seen` fed.

    A larger one clips less, and a smaller one rounds more finely.
    """
    table = _by_channel(seen, channels)
    if is_varied(seen):
        top = np.maximum(np.quantile(table, _QUANTILE, axis=1), 0).astype(np.float64)
        trials = top * np.geomspace(1.15, 0.4, 8)[:, None]
        errors = [_error(table, unit, steps) for unit in trials]
        unit = trials[np.argmin(errors, axis=0), np.arange(channels)]
        # The fewer activations a channel showed, the further other data will exceed them.
        unit = unit * (1 + 3 / np.sqrt(np.maximum((table > 0).sum(axis=1), 9)))
        # One that seldom fired may still swing as far up as its input varies.
        unit = np.maximum(unit, 2 * table.std(axis=1))
        unit = np.maximum(unit, (_typical(unit) or float(abs(table).max())) / 2)
        unit = np.maximum(unit, -np.quantile(table, 1 - _QUANTILE, axis=1) / _DEEPEST)
    else:
        unit = np.full(channels, abs(table).max(), np.float64)
    unit = np.repeat(np.minimum(np.where(unit > 0, unit, 1), ceiling), seen.shape[1] // channels)
    unit = unit.astype(np.float32)
    return Code(
        np.zeros_like(unit), unit, np.clip(seen / unit, 0, 1).mean(axis=0, dtype=np.float64)
    )


def _error(table: Tensor, unit: Tensor, steps: int) -> Tensor:
    clipped = np.square(np.maximum(table - unit[:, None].astype(np.float32), 0)).mean(axis=1)
    # Uneven spike times make a count err by more than rounding alone would.
    return clipped + (table > 0).mean(axis=1) * (unit / steps) ** 2 / 2


def extremes(seen: Tensor, code: Code, channels: int) -> tuple[Tensor, Tensor]:
    """For each channel, in thresholds: a step's largest input, and what a membrane keeps."""
    table = _by_channel(seen / code.unit, channels)
    low, high = table.min(axis=1), table.max(axis=1)
    largest, kept = np.maximum(-low, high), np.maximum(-low, high - 1)
    return np.maximum(largest, 1), np.maximum(kept, max(1, float(np.median(kept))))


@dataclass(frozen=True)
class Numbers:
    bits: int
    widest: int
    """The bits of one synapse. Wider weights take several."""
    sum_bits: int
    state_bits: int
    per_neuron: bool
    fractions: bool = True
    """A weight may have a negative exponent."""


@dataclass(frozen=True)
class Feed:
    """Weights from a source's spikes to a layer's input, in thresholds."""

    source: str
    weights: Weights
    mean: Tensor


def thresholds(
    feeds: Sequence[Feed], largest: Tensor, kept: Tensor, steps: int, numbers: Numbers
) -> Tensor:
    """A threshold for each channel, at which nothing overflows and the weights fill their bits."""
    safe = np.minimum(
        2 ** (numbers.sum_bits - 1) / (_STEP_HEADROOM * largest),
        2 ** (numbers.state_bits - 1) / (_HEADROOM * kept * steps + _STEP_HEADROOM * largest),
    ).clip(1, _GREATEST_THRESHOLD)
    rows = [algebra.reduce_rows(feed.weights, np.maximum, abs) for feed in feeds]
    peaks = [row.reshape(safe.size, -1).max(axis=1) for row in rows if row.any()]
    if not numbers.per_neuron:
        safe = np.full(safe.size, safe.min())
    if peaks:
        # The feed with the most synapses decides; a shortcut's few weights round well anyway.
        counts = [
            algebra.stored_synapses(f.weights) for f, r in zip(feeds, rows, strict=True) if r.any()
        ]
        peak = np.maximum(peaks[int(np.argmax(counts))], 1e-30)
        peak = peak if numbers.per_neuron else np.full(peak.size, peak.max())
        levels = _levels(min(numbers.bits, numbers.widest))
        full = levels * 2.0 ** math.floor(math.log2(np.median(safe * peak) / levels))
        if (least := np.minimum(safe, _FINE_THRESHOLD) * peak).max() > full:
            full = levels * 2.0 ** math.ceil(math.log2(least.max() / levels))
        safe = np.minimum(safe, full / peak)
    step = 2.0 ** max(0, math.ceil(math.log2(safe.max() / _levels(numbers.widest))))
    return np.maximum(np.floor(safe / step), 1) * step


def _levels(bits: int) -> int:
    return Integers.symmetric(bits).high


def _slices(
    pre: str, post: str, exact: Weights, bits: int, widest: int, least_exponent: int | None = None
) -> tuple[list[ProjectionOp], Weights]:
    """Projections of integers that sum to about `exact`, and what they leave over."""
    ops: list[ProjectionOp] = []
    while bits > 1 and exact.magnitude:
        own = min(bits, widest)
        exponent = math.ceil(math.log2(exact.magnitude / _levels(own)) - 1e-6)
        exponent = max(exponent, 1 - own if least_exponent is None else least_exponent)
        # A weight beyond the range of the sum has long since decided what the neuron does.
        exponent = min(exponent, 16 - own)
        whole = Integers.symmetric(own).nearest(exact.values / 2.0**exponent)
        if whole.any():
            stored = exact.with_values(whole.astype(np.int8 if own <= 8 else np.int32))
            ops.append(ProjectionOp(pre, post, stored, 0, exponent, own))
        exact = exact.with_values((exact.values - whole * 2.0**exponent).astype(np.float32))
        bits -= own if bits <= own else own - 1
    return ops, exact


def population(
    name: str,
    shape: tuple[int, ...],
    code: Code,
    threshold: Tensor,
    feeds: Sequence[Feed],
    bias: Tensor,
    steps: int,
    numbers: Numbers,
) -> tuple[list[Operation], float]:
    """The neurons and all synapses into them, and the relative error of a typical one's drive."""
    size, widest = bias.size, numbers.widest
    threshold = np.repeat(threshold, size // threshold.size)
    ops: list[ProjectionOp] = []
    bias, error, power = bias * threshold, np.zeros(size), np.zeros(size)
    for feed in feeds:
        exact = algebra.scale_rows(feed.weights, threshold)
        least = None if numbers.fractions else 0
        slices, rest = _slices(feed.source, name, exact, numbers.bits, widest, least)
        ops += slices
        # The bias makes up for the mean of what rounding the weights, and then their sum, loses.
        bias = bias + algebra.times(rest, feed.mean)
        for op in slices:
            bias = bias + _floored(op, feed.mean)
        error, power = error + _power(rest, feed.mean), power + _power(exact, feed.mean)
    column = algebra.dense(bias.astype(np.float32)[:, None])
    clocked, rest = _slices(CLOCK, name, column, 2 * widest, widest, 0)
    # What the bias lacks over all steps is made up for by firing that much earlier.
    lacking = rest.values[:, 0] * steps if numbers.per_neuron else 0
    firing = np.rint(threshold / 2 - np.clip(lacking, -threshold / 4, threshold / 4))
    params = {"threshold": firing, "syn_decay": 1, "decay": 0}
    neurons = PopulationOp(
        name, shape, Lif.of(), {key: Array.per_neuron(value) for key, value in params.items()}
    )
    neurons.rescale(RATE, code.unit)
    resets, _ = _slices(name, name, algebra.diagonal(-threshold, size), 2 * widest, widest, 0)
    missed = math.sqrt(np.median(error[power > 0] / power[power > 0])) if power.any() else 0
    return [neurons, *ops, *clocked, *(op.changed(delay=1) for op in resets)], missed


def _power(weights: Weights, mean: Tensor) -> Tensor:
    """The variance of each neuron's drive, were its sources independent."""
    return algebra.times(weights.with_values(np.square(weights.values)), abs(mean))


def _floored(op: ProjectionOp, mean: Tensor) -> Tensor | float:
    """The mean that is lost when a sum with fractions is rounded down."""
    if op.exponent >= 0:
        return 0.0
    arrivals = algebra.times(
        op.weights.with_values((op.weights.values != 0).astype(np.float32)), mean
    )
    return (1 - np.exp(-np.maximum(arrivals, 0))) * (1 - 2.0**op.exponent) / 2
