"""How two stages differ, gathered over batches of samples."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...dialects.arrays import Tensor
from .results import Change, Place
from .watching import Trace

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
