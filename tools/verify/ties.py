"""Telling a spike that float rounding flipped from one that a fault did."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron.models import THRESHOLD
from .comparison import Divergence
from .watching import Batch, Watcher

# Rounding errors add up like a random walk, so the allowance grows with the root of the steps.
_PER_STEP = 16 * float(np.finfo(np.float32).eps)
# Voltages on so coarse a grid are sums that no order of addition rounds.
_EXACT_GRID = 2.0**-10


class Flip(NamedTuple):
    """A neuron on its threshold, and the `threshold` that would decide it the other way."""

    distance: float
    layer: str
    neuron: int
    threshold: float


def is_tie(before: Watcher, after: Watcher, x: Batch, at: Divergence) -> bool:
    """Whether, in both stages, each neuron that differs stood within rounding of its threshold."""
    if at.layer not in before.layers or all(w.layers[at.layer].whole for w in (before, after)):
        return False
    so_far = {name: array[:, : at.step + 1] for name, array in x.items()}
    levels = [_threshold_met(watcher, so_far, at) for watcher in (before, after)]
    return levels[0] is not None and levels[0] == levels[1]


def near_threshold(watcher: Watcher, name: str, x: Batch) -> Iterator[Flip]:
    """Each step of one sample at which rounding may have decided a spike of the layer."""
    if not (firing := (layer := watcher.layers[name]).model.firing):
        return
    voltage, multiple, distance = _standing(watcher, name, x)
    rounded = np.logical_or.accumulate(voltage % _EXACT_GRID != 0)
    for step, neuron in np.argwhere((distance <= 1) & rounded).tolist():
        level = np.float32(voltage[step, neuron] / multiple[step, neuron])
        old = layer.param("threshold")[neuron]
        fired = level > old if firing.max_spikes == 1 else level >= old
        beyond = float(level + (2 if fired else -2) * abs(np.spacing(level)))
        yield Flip(distance[step, neuron], name, neuron, beyond)


def _threshold_met(watcher: Watcher, x: Batch, at: Divergence) -> list[float] | None:
    """For each neuron, the multiple of its threshold that it stands on. None if one is off it."""
    layer = watcher.layers[at.layer]
    if THRESHOLD not in layer.model.step(layer.params).results:
        return None
    columns = [int(np.flatnonzero(layer.indices == neuron)[0]) for neuron in at.neurons]
    _, multiple, distance = (array[-1, columns] for array in _standing(watcher, at.layer, x))
    return multiple.tolist() if np.all(distance <= 1) else None


def _standing(watcher: Watcher, name: str, x: Batch) -> tuple[Tensor, Tensor, Tensor]:
    """As [steps, neurons]: the voltage, the nearest multiple of the threshold at which a spike
    is decided, and how far apart they are, as a share of what rounding explains."""
    firing = watcher.layers[name].model.firing
    voltage, threshold = (array.astype(np.float64) for array in watcher.compared(name, x))
    multiple = np.ones_like(voltage)
    if firing and (most := firing.max_spikes) > 1:
        multiple = np.clip(np.rint(voltage / threshold), 1, most)
    scale = np.maximum(np.abs(threshold), np.maximum.accumulate(np.abs(voltage)))
    allowed = _PER_STEP * np.sqrt(np.arange(1, len(voltage) + 1))[:, None] * scale
    return voltage, multiple, np.abs(voltage - multiple * threshold) / np.maximum(allowed, 1e-300)
