"""How two stages differ, and whether float rounding explains a spike that flipped."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron.models import THRESHOLD
from .results import Change, Place
from .watching import Batch, Trace, Watcher

REAL_ROUNDING = 1e-4
"""Real numbers agree within this share of their layer's largest value in the sample."""


@dataclass(frozen=True, eq=False)
class Divergence:
    """The neurons that differ first in one sample: at the earliest step, in the earliest layer."""

    layer: str
    step: int
    neurons: Tensor


@dataclass
class _Tally:
    spiking: bool
    before: float = 0
    after: float = 0
    distance: float = 0
    first: Place | None = None


class Comparison:
    def __init__(self) -> None:
        self._tallies: dict[str, _Tally] = {}
        self.identical = True

    def add(
        self, before: Mapping[str, Trace], after: Mapping[str, Trace], offset: int
    ) -> dict[int, Divergence]:
        """Take in a batch. Gives the first divergence of each of its samples that has one."""
        found: dict[int, Divergence] = {}
        for name in (name for name in before if name in after):
            old, new = before[name], after[name]
            if not np.array_equal(old.indices, new.indices):
                shared = np.intersect1d(old.indices, new.indices)
                if not shared.size:
                    continue
                old, new = old.only(shared), new.only(shared)
            tally = self._tallies.setdefault(name, _Tally(old.spiking or new.spiking))
            _measure(tally, old, new)
            for sample, (a, b) in enumerate(zip(old.values, new.values, strict=True)):
                if np.array_equal(a, b):
                    continue
                self.identical = False
                wrong = a != b if _is_strict(old, new) else beyond_rounding(a, b)
                step, column = divmod(int(wrong.argmax()), wrong.shape[1])
                if not wrong[step, column]:
                    continue
                place = Place(step, offset + sample, int(old.indices[column]))
                tally.first = min(place, tally.first or place)
                if sample not in found or step < found[sample].step:
                    found[sample] = Divergence(name, step, old.indices[wrong[step]])
        return found

    def changes(self) -> dict[str, Change]:
        return {
            name: Change(
                name,
                round(tally.before) if tally.spiking else None,
                round(tally.after) if tally.spiking else None,
                _share(tally.distance, max(tally.before, tally.after)),
                tally.first,
                tally.before > 0 and tally.after == 0,
            )
            for name, tally in self._tallies.items()
        }


def _measure(tally: _Tally, old: Trace, new: Trace) -> None:
    """Spikes are compared as counts over time, and real numbers step by step."""
    a, b = (old.counts, new.counts) if tally.spiking else (old.values, new.values)
    with np.errstate(invalid="ignore", over="ignore"):
        tally.before += float(np.nansum(np.abs(a), dtype=np.float64))
        tally.after += float(np.nansum(np.abs(b), dtype=np.float64))
        tally.distance += float(np.abs(a - b).sum(dtype=np.float64))


def _share(part: float, whole: float) -> float:
    if not np.isfinite([part, whole]).all():
        return 1.0
    return min(1.0, part / whole) if whole else 0.0


def _is_strict(old: Trace, new: Trace) -> bool:
    return (old.spiking and new.spiking) or (old.whole and new.whole)


@np.errstate(invalid="ignore", over="ignore")
def beyond_rounding(a: Tensor, b: Tensor) -> Tensor:
    allowed = REAL_ROUNDING * np.abs(a).max(where=np.isfinite(a), initial=0)
    return ~((np.abs(a - b) <= allowed) | (a == b) | (np.isnan(a) & np.isnan(b)))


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
