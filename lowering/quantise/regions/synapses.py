"""Rounding the weights into one input of a neuron in fixed point, so that their sum fits."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....dialects.arrays import Tensor
from ....dialects.neuron import Conv, Weights
from ....dialects.neuron.fixed_point import signed_range
from ....dialects.neuron.models import Range
from ...neuron import algebra
from ..formats import Integers
from ..judging import Deviation
from ..quantiser import Quantised, Quantiser, ratio
from ..rounding import Block, Statistics
from .conversion import Sum

# A sum of real numbers has room for this many times what was seen. Any other fits whatever comes.
_HEADROOM = 8
_UNIT_BITS = 8
# Weights that keep this many levels can afford one power of two as the scale of all neurons.
_AMPLE_LEVELS = 2**11


@dataclass(frozen=True)
class Crossbar:
    """A chip's synapses: weights of `bits`, shifted by one of `exponents`, into `sum_bits`."""

    bits: int
    sum_bits: int
    exponents: Range


class Feed(NamedTuple):
    """Real weights on the integers that a source sends."""

    weights: Weights
    expected: Range | None
    """What the sum must have room for. None for real numbers."""
    admitted: Range
    rates: Tensor | None
    """Means over a few steps of the calibration data, as [observations, sources]."""


class RoundedInput(NamedTuple):
    weights: list[Weights]
    exponents: list[int]
    total: Sum
    deviation: Deviation


def _reach(parts: Iterable[tuple[Weights, Range, int]], size: int) -> Tensor:
    """The least and the greatest sum, as [2, neurons]."""
    reach = np.zeros((2, size))
    for weights, (low, high), exponent in parts:
        both, net = (algebra.reduce_rows(weights, np.add, each) for each in (abs, np.positive))
        reach += ((high + low) * net + np.array([[-1], [1]]) * (high - low) * both) * 2.0**exponent
    return reach / 2


class _InputQuantiser(Quantiser):
    """Gives each neuron a scale whose inverse is a short factor, or all of them a power of two."""

    def __init__(
        self, feeds: Sequence[Feed], exponents: Sequence[int], room: Tensor, crossbar: Crossbar
    ) -> None:
        self.feeds, self.exponents, self.crossbar, self._room = feeds, exponents, crossbar, room
        blocks: list[Block] = []
        for feed, exponent in zip(feeds, exponents, strict=True):
            shifted = feed.weights.with_values(feed.weights.values * np.float32(2.0**-exponent))
            blocks.append(block := Block.of(shifted, diffuse=True))
            if feed.rates is not None:
                statistics = Statistics(block, len(feed.rates))
                statistics.add(feed.rates)
                statistics.finish(centred=False, shrink=True)
        super().__init__(blocks, Integers.within(levels_of(crossbar.bits)))
        kernels = [len(part.values) for part in self.exact if isinstance(part, Conv)]
        self.groups = math.gcd(*kernels) if kernels else self.outputs

    def limit(self) -> Tensor:
        return self._room

    def allowed(self, scale: Tensor) -> Tensor:
        scale = scale.reshape(self.groups, -1).min(axis=1).repeat(self.outputs // self.groups)
        scale = super().allowed(scale)
        shared = 2.0 ** math.floor(math.log2(scale.min()))
        if shared * self.peaks()[self.peaks() > 0].min(initial=np.inf) >= _AMPLE_LEVELS:
            return np.full(self.outputs, shared)
        mantissa, exponent = np.frexp(1 / scale)
        return 1 / np.ldexp(np.ceil(np.ldexp(mantissa, _UNIT_BITS) - 1e-9), exponent - _UNIT_BITS)

    def best_scale(self) -> Tensor:
        """The least power of two at which no weight needs rounding, if there is one."""
        shared, used = 2.0 ** math.floor(math.log2(self.widest.min())), 0
        for part in self.exact:
            if np.any((whole := part.values * shared) % 1):
                return self.widest
            used |= int(np.bitwise_or.reduce(whole.astype(np.int64), axis=None))
        spare = 1 if min(self.exponents) < 0 else used & -used or 1
        return np.full(self.outputs, shared / spare)

    def excess(self, result: Quantised, attempt: int) -> Tensor:
        parts = zip(result.weights, self.feeds, self.exponents, strict=True)
        reach = _reach(((w, f.expected, k) for w, f, k in parts if f.expected), self.outputs)
        over = (abs(reach).max(axis=0) + len(self.feeds)) / signed_range(self.crossbar.sum_bits)[1]
        return np.where(over > 1, over * 1.01 ** (attempt + 1), 1)


def levels_of(bits: int) -> int:
    # Beyond 8 bits a weight may be sliced, and its upper slice must still fit after rounding.
    return 2 ** (bits - 1) - 2 ** max(0, bits - 8)


def round_input(
    feeds: Sequence[Feed], bias: Tensor, seen: Tensor, crossbar: Crossbar
) -> RoundedInput:
    """`seen` is the largest input of each neuron on the calibration data or the stimulus."""
    if not feeds:
        return RoundedInput([], [], Sum(1, 0, 0, np.ones(()), bias), Deviation())
    size, (least, most) = bias.size, signed_range(crossbar.sum_bits)
    sure = _reach(((feed.weights, feed.expected, 0) for feed in feeds if feed.expected), size)
    real = _reach(((feed.weights, feed.admitted, 0) for feed in feeds if not feed.expected), size)
    likely = _HEADROOM * (np.maximum(seen, np.median(seen)) + abs(bias))
    likely = np.minimum(abs(real).max(axis=0), np.where(likely > 0, likely, np.inf))
    room = ratio(most - len(feeds), abs(sure).max(axis=0) + likely)
    exponents = _exponents(feeds, room, crossbar)
    result = _InputQuantiser(feeds, exponents, room, crossbar).quantise()
    parts = zip(result.weights, (feed.admitted for feed in feeds), exponents, strict=True)
    reach, floored = _reach(parts, size), sum(exponent < 0 for exponent in exponents)
    low, high = math.floor(reach.min()) - floored, math.ceil(reach.max())
    low, high = (low, high) if least <= low and high <= most else (least, most)
    total = Sum(max(high, -low - 1).bit_length() + 1, low, high, 1 / result.scale, bias)
    return RoundedInput(result.weights, exponents, total, result.deviation())


def _exponents(feeds: Sequence[Feed], room: Tensor, crossbar: Crossbar) -> list[int]:
    """The shifts with which each projection's weights fill their bits, if the sum has room."""
    wanted: list[int] = []
    for feed in feeds:
        peaks = algebra.reduce_rows(feed.weights, np.maximum, abs)
        full = peaks[peaks > 0] * room[peaks > 0] / levels_of(crossbar.bits)
        wanted.append(math.ceil(math.log2(np.median(full))) if full.size else 0)
    low, high = crossbar.exponents
    spare = max(0, min(wanted), max(wanted) - high)
    return [min(max(exponent - spare, low), high) for exponent in wanted]
