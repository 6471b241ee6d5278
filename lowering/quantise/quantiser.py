"""The one quantiser of weights: choose a scale for each output, round, and shrink on overflow."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import Weights
from ..neuron import algebra
from .formats import Integers
from .judging import Deviation
from .rounding import Block

_SHRINKINGS = 40


def ratio(limit: float | Tensor, need: Tensor) -> Tensor:
    """The scale at which `need` reaches `limit`."""
    return np.divide(limit, need, out=np.full(need.shape, np.inf), where=need > 0)


@dataclass(frozen=True)
class Quantised:
    """Integer `weights`, each about the `exact` one times its output's `scale`, over `step`."""

    exact: list[Weights]
    weights: list[Weights]
    scale: Tensor
    step: float = 1.0

    def deviation(self) -> Deviation:
        """How far the real weights that the integers stand for lie from the exact ones."""
        total = Deviation()
        for exact, whole in zip(self.exact, self.weights, strict=True):
            real = algebra.scale_rows(whole, self.step / self.scale, dtype=np.float64)
            total += Deviation.between(exact.values, real.values)
        return total


class Quantiser:
    """Rounds the weights into some outputs to `integers`.

    As it is, each output's largest weight fills the range. A target states its own constraint by
    overriding any of `limit`, `allowed`, `factors`, `error` and `excess`.
    """

    step = 1.0
    """What an integer of 1 counts for, once the weights are scaled."""

    def __init__(self, blocks: Sequence[Block], integers: Integers, outputs: int = 0) -> None:
        self.blocks, self.integers = blocks, integers
        self.exact = [part for block in blocks for part in block.weights]
        self.outputs = outputs or self.exact[0].shape[0]

    def limit(self) -> Tensor | float:
        """The greatest scale that the target's sums, states and biases have room for."""
        return np.inf

    def allowed(self, scale: Tensor) -> Tensor:
        """The greatest scales within `scale` that the target can express.

        An output without weights comes with an infinite scale.
        """
        finite = np.isfinite(scale)
        return np.where(finite, scale, scale.min() if finite.any() else self.integers.high)

    def factors(self) -> Iterable[float]:
        """The multiples of `full_scale` to try. Above 1, the largest weights are clipped."""
        return ()

    def error(self, scale: Tensor) -> Tensor:
        """For each output, what rounding at `scale` costs. By default, the squared error."""

        def squared(wanted: Tensor) -> Tensor:
            return np.square(self.integers.nearest(wanted) - wanted)

        scaled = (algebra.scale_rows(w, scale / self.step, dtype=np.float64) for w in self.exact)
        return np.sum([algebra.reduce_rows(w, np.add, squared) for w in scaled], axis=0) / scale**2

    def excess(self, result: Quantised, attempt: int) -> Tensor:
        """By what to divide each scale, where weights that were rounded up overfill a sum."""
        return np.ones(self.outputs)

    def peaks(self) -> Tensor:
        rows = (algebra.reduce_rows(part, np.maximum, abs) for part in self.exact)
        return np.max([np.zeros(self.outputs), *rows], axis=0)

    @cached_property
    def full_scale(self) -> Tensor:
        """The scale at which each output's largest weight fills the range."""
        return ratio(self.integers.high * self.step, self.peaks())

    @cached_property
    def room(self) -> Tensor | float:
        return self.limit()

    @cached_property
    def widest(self) -> Tensor:
        """The greatest scale that clips no weight and meets the constraint."""
        return self.allowed(np.minimum(self.full_scale, self.room))

    def best_scale(self) -> Tensor:
        best, least = self.widest, np.full(self.outputs, np.inf)
        for factor in self.factors():
            within = np.minimum(self.full_scale * max(factor, 1), self.room)
            error = self.error(scale := self.allowed(within * min(factor, 1)))
            best, least = np.where(error < least, scale, best), np.minimum(error, least)
        return best

    def at(self, scale: Tensor) -> Quantised:
        """The weights rounded at a given scale."""
        parts = (block.rounded(scale / self.step, self.integers) for block in self.blocks)
        return Quantised(self.exact, [part for own in parts for part in own], scale, self.step)

    def quantise(self) -> Quantised:
        result = self.at(scale := self.best_scale())
        for attempt in range(_SHRINKINGS):
            if (excess := self.excess(result, attempt)).max() <= 1:
                break
            result = self.at(scale := self.allowed(scale / excess))
        return result
