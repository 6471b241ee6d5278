"""Spending the memory that a network leaves free on its chips on wider weights."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import Conv
from ...targets import Target
from ..mapping.resources import MEMORY, NEURONS, SYNAPSES, Storage, core_kinds, index_bits
from .fitting import Fit, Fitter
from .grids import takes_slices, wider
from .layers import Layer

# Below this error, as a share of the threshold, a layer has nothing to gain.
_NEGLIGIBLE = 2e-4
# Packing never fills every core.
_USABLE = 0.5


def _loss(layer: Layer, fit: Fit) -> float:
    """The error that a neuron's voltage gathers, as a share of its threshold, over the layer."""
    leaks = [1 - np.minimum(layer.op.param(key), 0.95) for key in ("syn_decay", "decay")]
    return math.sqrt(
        np.mean(fit.error / (leaks[0] * leaks[1] * np.maximum(layer.threshold, 1e-9)) ** 2)
    )


def _footprint(layer: Layer, target: Target, neurons_per_core: float) -> Tensor:
    """About the synapses and the memory bits of one slice of a layer's weights."""
    synapses = bits = 0.0
    for op in (*layer.synapses, *layer.biases):
        weights, entry = op.weights, Storage(target.capabilities).entry_bits(None, op.delay + 1)
        stored = int(np.count_nonzero(weights.values))
        if isinstance(weights, Conv):
            stored *= min(
                math.prod(weights.result[1:]), math.ceil(layer.op.size / neurons_per_core)
            )
        elif stored < math.prod(weights.shape) / 2:
            entry += index_bits(layer.op.size)
        synapses, bits = synapses + stored, bits + stored * entry
    return np.array([synapses, bits])


def widened(
    fitters: Mapping[Layer, Fitter], fits: Mapping[Layer, Fit], bits: int, target: Target
) -> dict[Layer, Fit]:
    """Finer fits for the layers that gain most for their size, within the chips they need."""
    chip = np.sum([kind.capacity * kind.count for kind in core_kinds(target)], axis=0)
    per_core = min(chip[NEURONS] / target.mesh.cores, 2.0**30)
    costs = {layer: _footprint(layer, target, per_core) for layer in fits}
    used, room = np.sum([np.zeros(2), *costs.values()], axis=0), chip[[SYNAPSES, MEMORY]]
    neurons = sum(layer.op.size for layer in fits)
    chips = max(1, math.ceil(max(neurons / chip[NEURONS], *(used / room))))
    spare = _USABLE * chips * room - used
    losses = {layer: _loss(layer, fit) for layer, fit in fits.items()}
    finer: dict[Layer, Fit] = {}
    for layer in sorted(fits, key=lambda layer: -losses[layer] / max(1, costs[layer][1])):
        grid = fits[layer].grid
        if losses[layer] < _NEGLIGIBLE or np.any(costs[layer] > spare):
            continue
        # A layer that has its second synapses already gets the bit that they have left.
        grid = wider(grid) if grid.bits == bits else replace(grid, bits=grid.bits + 1)
        if not takes_slices(layer, target, grid.bits):
            continue
        fit = fitters[layer].best(grid)
        if _loss(layer, fit) < 0.75 * losses[layer]:
            finer[layer], spare = fit, spare - costs[layer]
    return finer
