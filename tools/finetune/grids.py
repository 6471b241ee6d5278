"""The values that a compilation leaves a parameter, and rounding to them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeGuard

import numpy as np

from ...dialects.arrays import Tensor
from .dataflow import Constant, Value, torch
from .parameters import Arrays

# With more levels than this, clipping gains nothing over the compiler's own choice.
_FEW_LEVELS = 15
_CLIPPINGS = np.geomspace(1, 0.08, 64)
# No weight counts for less than this share of its group's mean importance.
_LEAST_IMPORTANCE = 0.02


@dataclass(frozen=True, eq=False)
class Grid(ABC):
    """A parameter on the chip. All arrays have its shape."""

    scale: Tensor
    """The chip's weight for a value of 1. It is 0 for a neuron that was removed, which stays so."""
    held: Tensor
    """The values that the chip has."""
    neuron: Tensor
    """The neuron that each goes into."""

    @cached_property
    def _constants(self) -> list[Constant]:
        return [Constant(x.astype(np.float32)) for x in (self.scale, self.held)]

    @abstractmethod
    def nearest(self, scaled: Value) -> Value:
        """In the chip's units."""

    def round(self, values: Value, start: Value) -> Value:
        """The compiler's rounding stands for each value that is still nearest where it was."""
        scale, held = (each.on(values.device) for each in self._constants)
        level = self.nearest(values * scale)
        rounded = torch.where(level == self.nearest(start * scale), held, level / scale)
        # A weight that has been pruned since is 0, whatever the compiler had made of it.
        return rounded * (values != 0)


@dataclass(frozen=True, eq=False)
class Lattice(Grid):
    """Multiples of `step`, and at most so many either way."""

    step: float
    most: int
    family: object
    """Lattices of one family must keep one step."""
    per_neuron: bool

    def nearest(self, scaled: Value) -> Value:
        return (scaled / self.step).round().clamp(-self.most, self.most) * self.step


@dataclass(frozen=True, eq=False)
class Codebook(Grid):
    """The weights that each neuron has already, as pairs of the neuron and a weight.

    A chip that builds weights from a few shared values has also run out of synapses, as a rule. So
    a weight of 0 stays 0.
    """

    levels: tuple[Tensor, Tensor]

    @cached_property
    def _table(self) -> tuple[float, list[Constant]]:
        neurons, weights = (
            np.append(a, b) for a, b in zip(self.levels, (self.neuron, 0 * self.held), strict=True)
        )
        bound = float(abs(weights).max()) or 1.0
        # Neurons lie far apart on one line, so one search serves them all.
        keys = np.unique(4 * bound * neurons + weights)
        values = keys - 4 * bound * np.rint(keys / (4 * bound))
        arrays = (
            4 * bound * self.neuron,
            (keys[1:] + keys[:-1]) / 2,
            values.astype(np.float32),
            self.held != 0,
        )
        return bound, list(map(Constant, arrays))

    def nearest(self, scaled: Value) -> Value:
        bound, arrays = self._table
        offsets, borders, values, is_used = (each.on(scaled.device) for each in arrays)
        return values[torch.bucketize(scaled.clamp(-bound, bound) + offsets, borders)] * is_used


def best_steps(values: Tensor, groups: Tensor, most: int, importance: Tensor | float = 1) -> Tensor:
    """For each value, the step with which `most` levels either way round its group best."""
    peaks = np.zeros(groups.max(initial=0) + 1)
    np.maximum.at(peaks, groups, abs(values))
    trials = np.where(peaks > 0, peaks, 1) * _CLIPPINGS[:, None] / most

    def error(steps: Tensor) -> Tensor:
        errors = (_snapped(values, steps[groups], most) - values) ** 2
        return np.bincount(groups, importance * errors, len(peaks))

    return trials[np.argmin(list(map(error, trials)), axis=0)[groups], groups]


def _snapped(values: Tensor, steps: Tensor, most: int) -> Tensor:
    return np.rint(values / steps).clip(-most, most) * steps


def is_coarse(grid: Grid | None) -> TypeGuard[Lattice]:
    return isinstance(grid, Lattice) and grid.most <= _FEW_LEVELS


def refitted(grids: Mapping[str, Grid], arrays: Arrays, importance: Arrays) -> Arrays:
    """The arrays, with those that have few levels moved to the lattice that suits them best.

    A compiler spends its levels on the largest weight, which at two bits leaves most others 0.
    `importance` may say how much the error of each weight counts.
    """
    families: dict[object, list[tuple[str, Lattice]]] = {}
    for name, grid in grids.items():
        if is_coarse(grid):
            families.setdefault(grid.family, []).append((name, grid))
    found = dict(arrays)
    for members in families.values():
        found |= _refitted(members, arrays, importance)
    return found


def _refitted(members: Sequence[tuple[str, Lattice]], arrays: Arrays, importance: Arrays) -> Arrays:
    first, known = members[0][1], [grid.scale != 0 for _, grid in members]
    pairs = list(zip(members, known, strict=True))
    values = np.concatenate([(arrays[name] * grid.scale)[at] for (name, grid), at in pairs])
    groups = np.concatenate([grid.neuron[at] for (_, grid), at in pairs]) * first.per_neuron
    counts = np.concatenate(
        [(importance[name] if name in importance else 1.0 * at)[at] for (name, _), at in pairs]
    )
    means = np.bincount(groups, counts) / np.maximum(np.bincount(groups), 1)
    counts = counts + _LEAST_IMPORTANCE * np.where(means > 0, means, 1)[groups]
    snapped = _snapped(values, best_steps(values, groups, first.most, counts), first.most)
    parts, found = np.split(snapped, np.cumsum([at.sum() for at in known])), Arrays()
    for ((name, grid), at), part in zip(pairs, parts, strict=False):
        found[name] = grid.held.astype(np.float32) * (arrays[name] != 0)
        found[name][at] = part / grid.scale[at]
    return found
