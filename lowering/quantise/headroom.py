"""How far a layer of LIF neurons can be scaled up before a chip's sum or states overflow."""

import numpy as np

from ...dialects.arrays import Tensor
from .layers import Grid, Layer
from .quantiser import ratio

# A range that saturates has room for this share of the sources firing, plus four deviations.
_LIKELY_ACTIVITY = 0.25
# With data, it has room for this many times the largest value seen.
_HEADROOM = 1.5
# Without a leak a voltage can sink forever. It gets room for this many thresholds below rest when
# there is no data, and at most for the second number when there is.
_LEAST_DEPTH, _GREATEST_DEPTH = 16, 64
# Room that a layer has to spare goes first to this many steps of its strongest inhibition.
_INHIBITED_STEPS = 16
# Lasting inhibition gets room for this many steps, up to so many thresholds, as long as the largest
# weight keeps so many levels, and a bias that is made finer one.
_LONG_RUN, _ROOMY_DEPTH, _FEWEST_LEVELS = 1000, 256, 64


def safe_scale(layer: Layer, grid: Grid, peaks: Tensor | None) -> Tensor:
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
    else:
        # A neuron that the sample left quiet may yet be driven as hard as a typical one.
        peaks = _HEADROOM * np.maximum(peaks, np.median(peaks, axis=1, keepdims=True))
        deepest = np.maximum(_likely_depth(layer), _GREATEST_DEPTH * layer.threshold)
        voltage = np.minimum(peaks[2], deepest)
    if grid.wraps:
        inflow = ratio(input_limit(layer, grid), np.maximum(*layer.extremes))
    else:
        summed, current = _likely_input(layer) if peaks is None else peaks[:2]
        inflow = np.minimum(
            ratio(2 ** (grid.sum_bits - 1), summed), ratio(2 ** (grid.state_bits - 1), current)
        )
    limits = [
        inflow,
        ratio(2 ** (grid.state_bits - 1), np.maximum(voltage, 2 * layer.threshold)),
        ratio(2 ** (grid.sum_bits - 2), layer.peak(layer.biases)),
    ]
    return np.min(limits, axis=0)


def burst_scale(layer: Layer, grid: Grid) -> Tensor:
    """The greatest scale at which the voltage outlasts a burst of inhibition."""
    return ratio(2 ** (grid.state_bits - 1), _deepest(layer, _INHIBITED_STEPS))


def input_limit(layer: Layer, grid: Grid) -> Tensor:
    """The largest sum that fits, and that may arrive at every step without filling the current."""
    # The decay is yet to be rounded, perhaps upward.
    leak = np.maximum(1 - layer.op.param("syn_decay") - grid.decay_step / 2, grid.decay_step)
    return np.minimum(2 ** (grid.sum_bits - 1), 2 ** (grid.state_bits - 1) * leak) - 2


def _memory(layer: Layer, key: str, longest: float) -> Tensor:
    return np.minimum(ratio(1, 1 - layer.op.param(key)), longest)


def _deepest(layer: Layer, steps: float) -> Tensor:
    """How far below rest the voltage can sink in so many steps."""
    memory = _memory(layer, "syn_decay", 2**20) * _memory(layer, "decay", min(steps, 2**20))
    depth = layer.extremes[1] * memory
    if "floor" in layer.op.params:
        return np.minimum(depth, abs(layer.op.param("floor")) / layer.gain + layer.extremes[1])
    return depth


def _likely_depth(layer: Layer) -> Tensor:
    """Some thresholds, or two spikes through the strongest inhibitory synapse."""
    memory = np.minimum(_memory(layer, "syn_decay", _LEAST_DEPTH), _memory(layer, "decay", np.inf))
    return np.maximum(_LEAST_DEPTH * layer.threshold, 2 * memory * layer.strongest[1])


def _inhibited_depth(layer: Layer) -> Tensor:
    """Where inhibition outweighs excitation, how far the voltage sinks in a long run."""
    up, down = layer.extremes
    memory = _memory(layer, "syn_decay", _LONG_RUN) * _memory(layer, "decay", _LONG_RUN)
    depth = np.minimum(_LIKELY_ACTIVITY * (down - up) * memory, _deepest(layer, np.inf))
    return np.minimum(depth, _ROOMY_DEPTH * layer.threshold)


def _likely_input(layer: Layer) -> tuple[Tensor, Tensor]:
    """The largest sum and current that independent sources are likely to cause."""
    memory = np.minimum(layer.op.param("syn_decay"), 0.999)
    mean = abs(_LIKELY_ACTIVITY * layer.total(layer.synapses, 1))
    mean += abs(layer.total(layer.biases, 1))
    spread = 4 * np.sqrt(_LIKELY_ACTIVITY * layer.total(layer.synapses, 2))
    return mean + spread, mean / (1 - memory) + spread / np.sqrt(1 - memory**2)
