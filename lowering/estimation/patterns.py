"""Where a sparse matrix has its weights, and what a few sampled tiles of it take from a core."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.core import from_spans
from ..mapping.resources import Storage

_DIFFUSION_STEPS = 8
_DIFFUSED_PER_ROW = 24
_SAMPLED_ROWS, _SAMPLED_TILES = 128, (2, 16)
_SIZES_PER_OCTAVE = 4


@dataclass(frozen=True, eq=False)
class Pattern:
    """Compressed rows without their values."""

    starts: Tensor
    sources: Tensor
    columns: int

    @staticmethod
    def of(present: Tensor) -> Pattern:
        (rows, columns), flat = present.shape, np.flatnonzero(present)
        firsts: Tensor = np.arange(int(rows) + 1) * int(columns)
        starts = np.searchsorted(flat, firsts)
        flat -= np.repeat(firsts[:-1], np.diff(starts))
        return Pattern(starts, flat, columns)

    @cached_property
    def fan_in(self) -> Tensor:
        return np.diff(self.starts)

    @cached_property
    def fan_out(self) -> Tensor:
        return np.bincount(self.sources, minlength=self.columns)

    def sources_of(self, rows: Tensor) -> Tensor:
        if np.all(np.diff(rows) == 1):
            return self.sources[self.starts[rows[0]] : self.starts[rows[-1] + 1]]
        return self.sources[from_spans(self.starts[rows], self.starts[rows + 1])]

    def reaching(self, targets: Tensor) -> Tensor:
        """A mask of the sources with a weight into a mask of targets."""
        if targets.all():
            return self.fan_out > 0
        mask = np.zeros(self.columns, bool)
        mask[self.sources[np.repeat(targets, self.fan_in)]] = True
        return mask

    def select(self, targets: Tensor, sources: Tensor) -> Pattern:
        starts = np.append(0, np.cumsum(self.fan_in[targets]))
        found = self.sources[np.repeat(targets, self.fan_in)]
        if not sources.all():
            kept = np.flatnonzero(sources[found])
            starts, found = np.searchsorted(kept, starts), (np.cumsum(sources) - 1)[found[kept]]
        return Pattern(starts, found, int(sources.sum()))

    @cached_property
    def clustered_order(self) -> Tensor:
        """Rows that share sources come close, as averaging over shared sources evens out noise."""
        size = self.fan_in.size
        taken = np.minimum(self.fan_in, _DIFFUSED_PER_ROW)
        rows, firsts = np.repeat(np.arange(size), taken), np.cumsum(taken) - taken
        rng, fed = np.random.default_rng(0), np.flatnonzero(taken)
        rank = np.arange(rows.size) - np.repeat(firsts, taken)
        along = (rank + rng.random(rows.size, np.float32)) / taken[rows] * self.fan_in[rows]
        sources = self.sources[self.starts[rows] + along.astype(np.int64)].astype(np.intp)
        readers, value = np.bincount(sources).clip(1), rng.standard_normal(size) * (taken > 0)
        for _ in range(_DIFFUSION_STEPS):
            heard = np.bincount(sources, np.repeat(value, taken)) / readers
            value[fed] = np.add.reduceat(heard[sources], firsts[fed]) / taken[fed]
        return np.argsort(value)


class Samples:
    """The entries, bits and input axons of a tile of any size, cut from rows in a given order."""

    def __init__(
        self, pattern: Pattern, order: Tensor, surviving: float, storage: Storage, entry_bits: float
    ) -> None:
        self.pattern, self.order, self.surviving = pattern, order, surviving
        self.storage, self.entry_bits = storage, entry_bits
        self._measured: dict[int, Tensor] = {}

    def at(self, neurons: float) -> Tensor:
        """Few sizes are measured, and those between are interpolated."""
        rung = math.floor(math.log2(neurons) * _SIZES_PER_OCTAVE)
        low = math.floor(2 ** (rung / _SIZES_PER_OCTAVE))
        high = min(self.order.size, math.ceil(2 ** ((rung + 1) / _SIZES_PER_OCTAVE)))
        if neurons in (low, high):
            return self._measure(int(neurons))
        share = (neurons - low) / (high - low)
        return (1 - share) * self._measure(low) + share * self._measure(high)

    def _measure(self, size: int) -> Tensor:
        if size not in self._measured:
            count = min(
                int(np.clip(_SAMPLED_ROWS // size, *_SAMPLED_TILES)), self.order.size // size
            )
            spare, lists = self.order.size - size, np.zeros(size + 1)
            for first in (spare * (2 * k + 1) // (2 * count) for k in range(count)):
                sources = self.pattern.sources_of(self.order[first : first + size])
                filled = np.bincount(sources)
                if dropped := round(sources.size * (1 - self.surviving)):
                    # Sources rise along each row, so evenly spaced drops fall on all of them alike.
                    lost = sources[np.arange(dropped) * sources.size // dropped]
                    filled -= np.bincount(lost, minlength=filled.size)
                lists += np.bincount(filled, minlength=size + 1) / count
            lengths = np.flatnonzero(lists[1:]) + 1
            taken = self.storage.lists(lengths, lists[lengths], size, self.entry_bits)
            self._measured[size] = np.array([*taken, lists[lengths].sum()])
        return self._measured[size]
