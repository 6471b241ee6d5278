"""Running the calibration data through the float network, to learn what each layer is fed."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.meta import calibration_of, module_of
from ...dialects.models import stage_of
from ...dialects.neuron import Conv, NetworkOp
from ...interpreter.execution.signals import Watch, calibration_extent, calibration_signals
from ...support.diagnostics import NmcError
from .blocks import Block, Table
from .layers import Layer

_OBSERVATIONS = 20_000
WIDEST_IN_FULL = 2048
# A reset wipes the voltage, so even a neuron without leak forgets.
_LONGEST_MEMORY = 0.95


class _Moments:
    """Sums over a block's sources, smoothed as its layer smooths them, at some of the steps."""

    def __init__(self, layer: Layer, block: Block, batch: int, steps: int) -> None:
        self.block, self.centred = block, layer.steady_bias is not None
        first = block.edges[0].weights
        self.conv = first if isinstance(first, Conv) else None
        self.positions = math.prod(self.conv.result[1:]) if self.conv else 1
        looks = min(steps, max(4, -(-_OBSERVATIONS // (batch * self.positions))))
        self.patches = min(self.positions, -(-_OBSERVATIONS // (batch * looks)))
        self.times = ((np.arange(looks) + 1) * steps) // looks - 1
        self.response = _impulse_response(layer, steps)
        self.rng = np.random.default_rng(0)
        groups, width = block.mean.shape
        self.full = isinstance(block, Table) and groups * width**2 <= WIDEST_IN_FULL**2
        self.count, self.first = 0, np.zeros((groups, width))
        self.second = np.zeros((groups, width, width) if self.full else (groups, width))

    def add(self, signals: Mapping[str, Tensor]) -> None:
        traces: list[Tensor] = []
        for op in self.block.edges:
            age = self.times[:, None] - op.delay - np.arange(self.response.size)
            traces.append(np.where(age >= 0, self.response[age.clip(0)], 0) @ signals[op.pre])
        rows = np.concatenate(traces, axis=2)
        rows = rows.reshape(-1, rows.shape[2])
        seen = rows[None]
        if self.conv:
            picked = self.rng.choice(self.positions, self.patches, replace=False)
            seen = kernel_windows(self.conv, rows, picked)
        self.count += seen.shape[1]
        self.first += seen.sum(axis=1)
        self.second += seen.transpose(0, 2, 1) @ seen if self.full else np.square(seen).sum(axis=1)

    def finish(self) -> None:
        mean, second = self.first / self.count, self.second / self.count
        if self.centred:
            second = second - (mean[:, :, None] * mean[:, None] if self.full else mean**2)
        self.block.learn(mean, second)


def kernel_windows(conv: Conv, images: Tensor, positions: Tensor) -> Tensor:
    """What the kernel sees at some positions, as [groups, observations, inputs]."""
    y, x = np.divmod(positions, conv.result[2])
    # Padding has the index -1, which is the zero added here.
    padded = np.pad(images.reshape(-1, *conv.image), ((0, 0), (0, 0), (0, 1), (0, 1)))
    windows = padded[:, :, conv.taps(0)[y][:, :, None], conv.taps(1)[x][:, None, :]]
    by_position = windows.transpose(0, 2, 1, 3, 4).reshape(-1, conv.groups, conv.values[0].size)
    return by_position.transpose(1, 0, 2)


def _impulse_response(layer: Layer, steps: int) -> Tensor:
    """Of the layer's typical neuron, scaled so that a steady input comes out as it is."""
    decays = [
        min(float(np.median(layer.op.param(key))), _LONGEST_MEMORY)
        for key in ("syn_decay", "decay")
    ]
    synapse, membrane = ((1 - decay) * decay ** np.arange(min(steps, 512)) for decay in decays)
    return np.pad(np.convolve(synapse, membrane), (0, steps))[:steps].astype(np.float32)


def calibrate(network: NetworkOp, layers: Mapping[Layer, Sequence[Block]]) -> dict[Layer, Tensor]:
    """Teach each block its statistics. Gives each layer's largest summed input, current and
    voltage, as [3, neurons] in units of summed input; or nothing, without calibration data.
    """
    module = module_of(network)
    if not calibration_of(module):
        return {}
    stage, (batch, steps) = stage_of(network), calibration_extent(network)
    moments = [
        _Moments(layer, block, batch, steps) for layer, blocks in layers.items() for block in blocks
    ]
    sources = dict.fromkeys(op.pre for layer in layers for op in layer.synapses)
    states = {
        layer: [Watch(stage, layer.op.symbol, key) for key in ("current", "voltage")]
        for layer in layers
    }
    watches = [
        *(Watch(stage, name) for name in sources),
        *(w for pair in states.values() for w in pair),
    ]
    peaks = {layer: np.zeros((3, layer.op.size)) for layer in layers}
    for chunk in calibration_signals(module, watches):
        for sums in moments:
            sums.add({name: chunk[Watch(stage, name)] for name in sources})
        for layer, (current, voltage) in states.items():
            peaks[layer] = np.maximum(peaks[layer], _peaks(layer, chunk[current], chunk[voltage]))
    if not all(np.isfinite(peak).all() for peak in peaks.values()):
        raise NmcError("the calibration data drives the float model to infinity", network)
    for sums in moments:
        sums.finish()
    return peaks


def _peaks(layer: Layer, current: Tensor, voltage: Tensor) -> Tensor:
    def largest(values: Tensor) -> Tensor:
        return np.maximum(values.max(axis=(0, 1)), -values.min(axis=(0, 1)))

    peak = summed = largest(current)
    if "syn_decay" in layer.op.params:
        arrivals = current.copy()
        arrivals[:, 1:] -= layer.op.param("syn_decay").astype(np.float32) * current[:, :-1]
        summed = largest(arrivals)
    return np.stack([summed, peak, largest(voltage) / layer.op.param("gain")]) / layer.op.param(
        "syn_gain"
    )
