"""Weights as counts of events on a core's shared synapses."""

import itertools
from functools import cache

import numpy as np

from ...dialects.analogue import STRONGEST
from ...dialects.arrays import Tensor
from ...lowering.quantise.codebooks import fit_codebook


@cache
def _counts(types: int, repeats: int) -> Tensor:
    every = itertools.product(range(repeats + 1), repeat=types)
    return np.array(sorted((c for c in every if sum(c) <= repeats), key=sum), np.int64)


def recipes(strengths: Tensor, repeats: int) -> Tensor:
    """Each way to send at most `repeats` events, fewest first, as a count for each type.

    None mixes signs, since mismatch would not cancel as the strengths do.
    """
    counts = _counts(strengths.size, repeats)
    excites, inhibits, idle = (counts[:, np.sign(strengths) == s].any(axis=1) for s in (1, -1, 0))
    return counts[~(excites & inhibits) & ~idle]


def fit_types(weights: Tensor, importance: Tensor, types: int, repeats: int) -> Tensor:
    """The strengths of so many synapse types, which are divided evenly if both signs occur."""
    signs = [sign for sign in (1, -1) if np.any(weights * sign > 0)]
    strengths, shares = np.zeros(types, np.int64), np.array_split(np.arange(types), len(signs) or 1)
    for sign, share in zip(signs, shares, strict=False):
        own, counts = weights * sign > 0, _counts(share.size, repeats)
        strengths[share] = sign * fit_codebook(
            weights[own] * sign, importance[own], counts, STRONGEST
        )
    return strengths
