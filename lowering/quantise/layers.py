"""A spiking layer as the quantiser sees it: its grid, its calibration, and its headroom.

Headroom is how far the layer can be scaled up before a chip's sum or states overflow.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import Conv, Dense, NetworkOp, Population, Projection, Source, Weights
from ...dialects.neuron.library import reached_level
from ...dialects.neuron.models import Range
from ..analysis.rest import is_clock
from ..neuron import algebra
from . import calibration
from .input_range import expected_range, is_open_ended
from .kinds import subtracted_share
from .quantiser import ratio
from .rounding import OBSERVATIONS, Block, Statistics

# A reset wipes the voltage, so even a neuron without leak forgets.
_LONGEST_MEMORY = 0.95
_LARGE_COUNT = 15

# A range that saturates has room for this share of the sources firing, plus four deviations.
_LIKELY_ACTIVITY = 0.25
# With data, it has room for this many times the largest value seen.
_HEADROOM = 1.5
# A voltage that is never reset is itself a result, and gets this many times as much again.
_READOUT = 4
# A programmed neuron whose threshold has so many steps gets up to so many times more room instead.
_FINE, _SPARE = 2**16, 8
# Without a leak a voltage can sink forever. It gets room for this many thresholds below rest when
# there is no data, and at most for the second number when there is.
_LEAST_DEPTH, _GREATEST_DEPTH = 16, 64
# Room that a layer has to spare goes first to this many steps of its strongest inhibition.
_INHIBITED_STEPS = 16
# Lasting inhibition gets room for this many steps, up to so many thresholds, as long as the largest
# weight keeps so many levels, and a bias that is made finer one.
_LONG_RUN, _ROOMY_DEPTH, _FEWEST_LEVELS = 1000, 256, 64


@dataclass(frozen=True)
class Grid:
    """The numbers that a chip can hold. Weights are multiples of 2^exponent."""

    bits: int
    exponent: int
    sum_bits: int
    state_bits: int
    per_neuron: bool
    wraps: bool = False
    """The sum and the current wrap, where otherwise they would saturate."""
    decay_bits: int = 30
    truncation: float = 0.0
    """The step in which a decaying state is rounded toward zero."""
    roomy: bool = False
    """The voltage has room to sink as far as lasting inhibition would take it."""
    fine_bias: bool = False
    """A bias has steps of 1, whatever the weights have."""
    level_step: float = 1.0
    """The step of a threshold or a floor."""
    subtraction_bits: int = 0
    """A spike adds twice a number of so many bits to a second state."""
    synapse_bits: int = 0
    """Of a programmed neuron, whose sum is wider than this: the most that one weight can have."""
    bias_bits: int = 0
    """The width of a bias, if it is narrower than the sum."""

    @property
    def widest(self) -> int:
        return self.synapse_bits or self.sum_bits

    @property
    def step(self) -> float:
        return 2.0**self.exponent

    @property
    def levels(self) -> int:
        # Beyond 8 bits a weight is sliced, and its upper slice must still fit after rounding.
        return 2 ** (self.bits - 1) - 2 ** max(0, self.bits - 8)

    @property
    def clock_exponent(self) -> int:
        """A bias errs the same way at every step, so narrow weights do not coarsen it."""
        return 0 if self.fine_bias or self.exponent <= 0 else 1

    @property
    def clock_step(self) -> float:
        return 2.0**self.clock_exponent

    @property
    def decay_step(self) -> float:
        return 2.0**-self.decay_bits


@dataclass(eq=False)
class SpikingLayer:
    """A population with its inputs. Neurons that share a kernel form a group, with one scale."""

    op: Population
    synapses: list[Projection]
    biases: list[Projection]
    sources: Mapping[str, Source]
    least_exponent: int | None = None
    """If given, a projection may have an exponent of its own, down to this."""

    @staticmethod
    def of(
        sources: Mapping[str, Source],
        op: Population,
        incoming: list[Projection],
        least_exponent: int | None = None,
    ) -> "SpikingLayer":
        biases = [edge for edge in incoming if is_clock(sources[edge.pre])]
        synapses = [edge for edge in incoming if not is_clock(sources[edge.pre])]
        return SpikingLayer(op, synapses, biases, sources, least_exponent)

    @cached_property
    def graded(self) -> list[Projection]:
        """The synapses that carry large counts, and so have small weights."""
        return [op for op in self.synapses if max(map(abs, self.counts(op))) > _LARGE_COUNT]

    @property
    def apart(self) -> list[Projection]:
        """The `graded` ones, if a grid that suits the others would drown them."""
        is_mixed = self.least_exponent is not None and len(self.graded) < len(self.synapses)
        return self.graded if is_mixed else []

    @property
    def groups(self) -> int:
        kernels = [len(op.weights.values) for op in self.synapses if isinstance(op.weights, Conv)]
        return math.gcd(*kernels) if kernels else self.op.size

    @property
    def bundles(self) -> list[list[Projection]]:
        """The synapses as they are rounded: all dense ones together, and each other alone."""
        apart, dense, others = set(self.apart), list[Projection](), list[list[Projection]]()
        for op in (op for op in self.synapses if op not in apart):
            if isinstance(op.weights, Dense) and not op.receptor:
                dense.append(op)
            else:
                others.append([op])
        return [dense] * bool(dense) + others

    def share(self, op: Projection) -> float:
        """How much of the input it decides. The taps of a max pool take turns."""
        return 1 / (len(self.op.model.inputs) - 1) if op.receptor else 1

    def blocks(self) -> list[Block]:
        """A block for each bundle, without statistics."""
        return [Block.of(*map(algebra.real_weights, ops), diffuse=True) for ops in self.bundles]

    @property
    def steady_bias(self) -> Projection | None:
        """A bias that acts from the first step, and so can absorb a constant error."""
        return next((op for op in self.biases if not op.delay and not op.receptor), None)

    @property
    def gain(self) -> Tensor:
        return self.op.param("gain") * self.op.param("syn_gain")

    @property
    def threshold(self) -> Tensor:
        """The threshold, in units of summed input."""
        return reached_level(self.op.param("threshold")) / self.gain

    @property
    def shares_thresholds(self) -> bool:
        """Whether the neurons of each group have one threshold."""
        return bool(np.all(self.threshold == self.over_group(np.maximum, self.threshold)))

    @property
    def piles_up(self) -> bool:
        """Whether the voltage can stay far above the threshold."""
        firing = self.op.model.firing
        return bool(firing and firing.max_spikes == 1 and firing.reset.endswith("subtract"))

    @property
    def never_resets(self) -> bool:
        return bool((firing := self.op.model.firing) and firing.reset == "none")

    def level_step(self, grid: Grid) -> Tensor:
        """The step between the thresholds that the chip can hold."""
        share = subtracted_share(self.op) if grid.subtraction_bits else None
        return np.ones(self.op.size) if share is None else 2 / share

    def counts(self, op: Projection) -> Range:
        return expected_range(self.sources[op.pre])

    def reach(
        self, weights: Mapping[Projection, Weights], steps: Mapping[Projection, float] = {}
    ) -> Tensor:
        """How far up and how far down these synapses can move a step's sum, as [2, neurons]."""
        reach = np.zeros((len(self.op.model.inputs), 2, self.op.size))
        for op, part in weights.items():
            size, net = (algebra.reduce_rows(part, np.add, each) for each in (abs, np.positive))
            low, high = self.counts(op)
            ends = (high - low) * size + np.array([[1], [-1]]) * (high + low) * net
            reach[op.receptor] += steps.get(op, 1) * ends / 2
        return reach[0] + reach[1:].max(axis=0, initial=0)

    @cached_property
    def bias_reach(self) -> Tensor:
        """The `reach` of the biases, each of which starts at its delay and never ends."""
        ordered = sorted(self.biases, key=lambda op: op.delay)
        levels = np.cumsum([np.zeros(self.op.size), *(self.total([op], 1) for op in ordered)], 0)
        return np.stack([levels.max(axis=0), -levels.min(axis=0)])

    @cached_property
    def extremes(self) -> Tensor:
        """The `reach` of all its input, before rounding."""
        return self.reach({op: algebra.real_weights(op) for op in self.synapses}) + self.bias_reach

    @cached_property
    def strongest(self) -> Tensor:
        """Each neuron's largest excitatory weight and largest inhibitory one, as [2, neurons]."""
        found = [np.zeros((2, self.op.size))]
        for weights in map(algebra.real_weights, self.synapses):
            ends = (
                algebra.reduce_rows(weights, end, np.asarray) for end in (np.maximum, np.minimum)
            )
            found.append(np.stack([next(ends), -next(ends)]))
        return np.max(found, axis=0)

    def over_group(self, operation: np.ufunc, values: Tensor) -> Tensor:
        """Reduce over each group, and hand the result to each of its neurons."""
        reduced = operation.reduce(values.reshape(self.groups, -1), axis=1)
        return np.repeat(reduced, self.op.size // self.groups)

    def peak(self, edges: list[Projection]) -> Tensor:
        peaks = (algebra.reduce_rows(algebra.real_weights(op), np.maximum, abs) for op in edges)
        return np.max([np.zeros(self.op.size), *peaks], axis=0)

    def total(self, edges: list[Projection], power: int) -> Tensor:
        sums = (
            algebra.reduce_rows(algebra.real_weights(op), np.add, lambda w: w**power)
            * self.share(op)
            for op in edges
        )
        return sum(sums, np.zeros(self.op.size))


def absorb_gains(op: Population, unit: Tensor, **levels: Tensor | float) -> None:
    """Drop the gains of neurons whose weights now count the voltage in `unit`, and set `levels`."""
    op.rescale("voltage", unit)
    op.rescale("current", unit / op.param("gain"))
    op.set_params(**levels, gain=None, syn_gain=None)


def calibrate(
    network: NetworkOp, layers: Mapping[SpikingLayer, list[Block]]
) -> dict[SpikingLayer, Tensor]:
    """Give each block the statistics of its sources, smoothed as its layer smooths them.

    Gives each layer's largest summed input, current and voltage, as [3, neurons] in units of summed
    input; or nothing, without calibration data.
    """
    if not calibration.is_calibrated(network):
        return {}
    extent, sources = calibration.extent(network), network.sources
    meters = [
        _Meter(layer, edges, block, *extent)
        for layer, blocks in layers.items()
        for edges, block in zip(layer.bundles, blocks, strict=True)
    ]
    feeding = [sources[op.pre] for layer in layers for op in layer.synapses]
    states = [(layer.op, key) for layer in layers for key in ("current", "voltage")]
    peaks = {layer: np.zeros((3, layer.op.size)) for layer in layers}
    for chunk in calibration.signals([*feeding, *states]):
        for meter in meters:
            meter.add([chunk[sources[op.pre]] for op in meter.edges])
        for layer in layers:
            found = _peaks(layer.op, chunk[layer.op, "current"], chunk[layer.op, "voltage"])
            calibration.require_finite(found, layer.op)
            peaks[layer] = np.maximum(peaks[layer], found)
    for meter in meters:
        meter.statistics.finish(centred=meter.layer.steady_bias is not None)
    return peaks


class _Meter:
    """Feeds a block's statistics with its smoothed sources, at some of the steps."""

    def __init__(
        self, layer: SpikingLayer, edges: list[Projection], block: Block, batch: int, steps: int
    ) -> None:
        self.layer, self.edges, first = layer, edges, edges[0].weights
        positions = math.prod(first.result[1:]) if isinstance(first, Conv) else 1
        looks = min(steps, max(4, -(-OBSERVATIONS // (batch * positions))))
        self.times = ((np.arange(looks) + 1) * steps) // looks - 1
        self.statistics = Statistics(block, batch * looks)
        # The impulse response of a typical neuron, scaled so that a steady input stays as it is.
        decays = (np.median(layer.op.param(key)) for key in ("syn_decay", "decay"))
        kept = (min(float(decay), _LONGEST_MEMORY) for decay in decays)
        synapse, membrane = ((1 - decay) * decay ** np.arange(min(steps, 512)) for decay in kept)
        response = np.pad(np.convolve(synapse, membrane), (0, steps))[:steps]
        self.response = response.astype(np.float32)

    def add(self, signals: list[Tensor]) -> None:
        traces: list[Tensor] = []
        for op, signal in zip(self.edges, signals, strict=True):
            age = self.times[:, None] - op.delay - np.arange(self.response.size)
            traces.append(np.where(age >= 0, self.response[age.clip(0)], 0) @ signal)
        rows = np.concatenate(traces, axis=2)
        self.statistics.add(rows.reshape(-1, rows.shape[2]))


def _peaks(op: Population, current: Tensor, voltage: Tensor) -> Tensor:
    def largest(values: Tensor) -> Tensor:
        return np.maximum(values.max(axis=(0, 1)), -values.min(axis=(0, 1)))

    peak = summed = largest(current)
    if "syn_decay" in op.params:
        arrivals = current.copy()
        arrivals[:, 1:] -= op.param("syn_decay").astype(np.float32) * current[:, :-1]
        summed = largest(arrivals)
    return np.stack([summed, peak, largest(voltage) / op.param("gain")]) / op.param("syn_gain")


def safe_scale(layer: SpikingLayer, grid: Grid, peaks: Tensor | None) -> Tensor:
    """The greatest scale at which the sum, the current, the voltage and the bias all fit.

    A sum or a current that wraps fits whatever arrives. `peaks` size only what saturates.
    """
    if peaks is None:
        voltage = np.minimum(
            _deepest(layer, np.inf) if grid.wraps else np.inf, _likely_depth(layer)
        )
        if grid.roomy:
            unit = layer.strongest.max(axis=0) / _FEWEST_LEVELS
            if grid.fine_bias:
                unit = np.minimum(unit, np.median(layer.peak(layer.biases)))
            coarsest = 2 ** (grid.state_bits - 1) * unit
            voltage = np.maximum(voltage, np.minimum(_inhibited_depth(layer), coarsest))
        voltage = np.maximum(voltage, _likely_height(layer))
    else:
        # A neuron that the sample left quiet may yet be driven as hard as a typical one.
        peaks = _HEADROOM * np.maximum(peaks, np.median(peaks, axis=1, keepdims=True))
        deepest = np.maximum(_likely_depth(layer), _GREATEST_DEPTH * layer.threshold)
        if layer.piles_up:
            deepest = np.maximum(deepest, _GREATEST_DEPTH * peaks[1])
        voltage = _READOUT * peaks[2] if layer.never_resets else np.minimum(peaks[2], deepest)
        if grid.synapse_bits:
            # The peak was taken after the reset.
            voltage = np.maximum(voltage, layer.threshold + peaks[1])
    if grid.subtraction_bits:
        # What was subtracted stays in the voltage too, and is most when it fires at every step.
        subtracted = 2 * layer.threshold / layer.level_step(grid)
        voltage = voltage + subtracted * _memory(layer, "decay", np.inf)
    if grid.wraps:
        largest = np.maximum(*layer.extremes)
        if peaks is not None and any(is_open_ended(layer.sources[x.pre]) for x in layer.synapses):
            largest = np.maximum(largest, peaks[0])
        inflow = ratio(input_limit(layer, grid), largest)
    else:
        summed, current = _likely_input(layer) if peaks is None else peaks[:2]
        inflow = np.minimum(
            ratio(2 ** (grid.sum_bits - 1), summed), ratio(2 ** (grid.state_bits - 1), current)
        )
    limits = [
        inflow,
        ratio(2 ** (grid.state_bits - 1), np.maximum(voltage, 2 * layer.threshold)),
        ratio(2 ** (grid.widest - 2), layer.peak(layer.biases)),
    ]
    if grid.bias_bits:
        # With room for the correction that rounding the weights may add.
        limits.append(ratio(15 * 2 ** (grid.bias_bits - 5), abs(layer.total(layer.biases, 1))))
    if grid.synapse_bits:
        limits.append(ratio(0.99 * 2 ** (grid.widest - 1), layer.strongest.max(axis=0)))
    if grid.subtraction_bits:
        most = (2**grid.subtraction_bits - 1) * layer.level_step(grid)
        limits.append(ratio(most, layer.threshold))
    scale = np.min(limits, axis=0)
    if grid.synapse_bits and not grid.wraps:
        # The small weights of graded spikes need the finer steps more.
        roomy = scale / (2 if layer.graded else _SPARE)
        scale = np.minimum(scale, np.maximum(roomy, ratio(_FINE, layer.threshold)))
    return scale


def burst_scale(layer: SpikingLayer, grid: Grid) -> Tensor:
    """The greatest scale at which the voltage outlasts a burst of inhibition."""
    return ratio(2 ** (grid.state_bits - 1), _deepest(layer, _INHIBITED_STEPS))


def input_limit(layer: SpikingLayer, grid: Grid) -> Tensor:
    """The largest sum that fits, and that may arrive at every step without filling the current."""
    # The decay is yet to be rounded, perhaps upward.
    leak = np.maximum(1 - layer.op.param("syn_decay") - grid.decay_step / 2, grid.decay_step)
    return np.minimum(2 ** (grid.sum_bits - 1), 2 ** (grid.state_bits - 1) * leak) - 2


def _memory(layer: SpikingLayer, key: str, longest: float) -> Tensor:
    return np.minimum(ratio(1, 1 - layer.op.param(key)), longest)


def _deepest(layer: SpikingLayer, steps: float) -> Tensor:
    """How far below rest the voltage can sink in so many steps."""
    memory = _memory(layer, "syn_decay", 2**20) * _memory(layer, "decay", min(steps, 2**20))
    depth = layer.extremes[1] * memory
    if "floor" in layer.op.params:
        return np.minimum(depth, abs(layer.op.param("floor")) / layer.gain + layer.extremes[1])
    return depth


def _likely_depth(layer: SpikingLayer) -> Tensor:
    """How far the voltage is likely to sink: some thresholds, or two strong inhibitory spikes."""
    memory = np.minimum(_memory(layer, "syn_decay", _LEAST_DEPTH), _memory(layer, "decay", np.inf))
    return np.maximum(_LEAST_DEPTH * layer.threshold, 2 * memory * layer.strongest[1])


def _likely_height(layer: SpikingLayer) -> Tensor:
    """How far the voltage is likely to rise, where a spike does not clear it."""
    if not (layer.piles_up or layer.never_resets):
        return np.zeros(layer.op.size)
    memory = _memory(layer, "syn_decay", _LONG_RUN) * _memory(layer, "decay", _LONG_RUN)
    if layer.never_resets:
        return _LIKELY_ACTIVITY * np.maximum(*layer.extremes) * np.maximum(memory, _LEAST_DEPTH)
    # The same room below rest is `_likely_depth`.
    likely = np.maximum(_LEAST_DEPTH * layer.threshold, 2 * layer.strongest[0])
    return np.minimum(layer.extremes[0] * memory, likely)


def _inhibited_depth(layer: SpikingLayer) -> Tensor:
    """Where inhibition outweighs excitation, how far the voltage sinks in a long run."""
    up, down = layer.extremes
    memory = _memory(layer, "syn_decay", _LONG_RUN) * _memory(layer, "decay", _LONG_RUN)
    depth = np.minimum(_LIKELY_ACTIVITY * (down - up) * memory, _deepest(layer, np.inf))
    return np.minimum(depth, _ROOMY_DEPTH * layer.threshold)


def _likely_input(layer: SpikingLayer) -> tuple[Tensor, Tensor]:
    """The largest sum and current that independent sources are likely to cause."""
    memory = np.minimum(layer.op.param("syn_decay"), 0.999)
    mean = abs(_LIKELY_ACTIVITY * layer.total(layer.synapses, 1))
    mean += abs(layer.total(layer.biases, 1))
    spread = 4 * np.sqrt(_LIKELY_ACTIVITY * layer.total(layer.synapses, 2))
    return mean + spread, mean / (1 - memory) + spread / np.sqrt(1 - memory**2)
