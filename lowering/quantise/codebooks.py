"""Building weights as sums of a few shared values, for chips that store no weight for a synapse.

The shared values are a codebook. A recipe says how often a weight takes each of them.
"""

import itertools

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron.weights import Matrix
from ..neuron.algebra import entry_rows
from .formats import Integers

_BINS, _ROUNDS = 1024, 12
# The fit starts from each ratio between values, and each share of the largest weight to reach.
_RATIOS, _REACHES = (2, 1.4, 4), (1, 0.6, 0.3)
# How much a source's own variation counts against what it has in common with the others.
_INDEPENDENCE = 3


def nearest(levels: Tensor, values: Tensor) -> Tensor:
    """The index of the level nearest each value. Of equal levels it is the first."""
    rising, firsts = np.unique(levels, return_index=True)
    return firsts[np.searchsorted((rising[1:] + rising[:-1]) / 2, values)]


def refit(
    codebooks: Tensor,
    recipes: Tensor,
    wanted: Tensor,
    importance: Tensor | float,
    anchor: float,
) -> Tensor:
    """The codebooks with which `recipes` come nearest to `wanted`, by weighted least squares.

    They are [..., values], [..., weights, values] and [..., weights]. A small pull of `anchor`
    towards the old codebook keeps a value that no recipe takes.
    """
    weighted = np.swapaxes(recipes, -1, -2) * importance
    normal = weighted @ recipes + anchor * np.eye(codebooks.shape[-1])
    pulls = weighted @ wanted[..., None] + anchor * codebooks[..., None]
    return np.linalg.solve(normal, pulls)[..., 0]


def fit_codebook(sizes: Tensor, importance: Tensor, recipes: Tensor, largest: int) -> Tensor:
    """Integers up to `largest`, such that each of `sizes` lies near one of `recipes @ codebook`.

    Each value alone must be one of the recipes. The fit alternates between choosing recipes and
    least squares.
    """
    count, integers = recipes.shape[1], Integers(0, largest)
    if (distinct := np.unique(integers.nearest(sizes))).size <= count:
        return np.pad(distinct, (0, count - distinct.size)).astype(np.int64)
    bins = np.rint(np.sqrt(sizes / sizes.max()) * _BINS).astype(np.int64)
    mass = np.bincount(bins, importance)
    points, mass = np.bincount(bins, importance * sizes)[mass > 0] / mass[mass > 0], mass[mass > 0]

    def refined(ratio: float, reach: float) -> Tensor:
        codebook = np.array([ratio**power for power in range(count)], np.float64)
        codebook *= reach * points[-1] / (recipes @ codebook).max()
        for _ in range(_ROUNDS):
            chosen = recipes[nearest(recipes @ codebook, points)]
            codebook = np.abs(refit(codebook, chosen, points, mass, 1e-9 * mass.sum()))
        return integers.nearest(codebook)

    def error(codebook: Tensor) -> float:
        levels = recipes @ codebook
        return float(mass @ (levels[nearest(levels, points)] - points) ** 2)

    fits = itertools.starmap(refined, itertools.product(_RATIOS, _REACHES))
    return np.sort(min(fits, key=error)).astype(np.int64)


def round_rows(matrix: Matrix, rates: Tensor, is_bias: Tensor, levels: Tensor) -> Tensor:
    """The entries of compressed rows, each moved to one of `levels`.

    A neuron's weights are rounded from the largest down, and each makes up for a share of the mean
    input that the earlier ones lost. Biases are only rounded, since some must cancel each other.
    """
    rows, rate = entry_rows(matrix), np.where(is_bias, 0, rates)[matrix.indices]
    order = np.lexsort((-np.abs(matrix.data), rows))
    lengths, rounded = np.diff(matrix.indptr), np.zeros(matrix.data.size)
    room = np.bincount(rows, rate**2, lengths.size) * (1 + _INDEPENDENCE / np.maximum(lengths, 1))
    owed = np.zeros(lengths.size)
    live: Tensor = np.flatnonzero(lengths)
    for rank in range(int(lengths.max(initial=0))):
        live = live[lengths[live] > rank]
        at = order[matrix.indptr[live] + rank]
        wanted = matrix.data[at] + rate[at] * owed[live] / np.maximum(room[live], 1e-12)
        rounded[at] = levels[nearest(levels, wanted)]
        owed[live] += rate[at] * (matrix.data[at] - rounded[at])
        room[live] -= rate[at] ** 2
    return rounded
