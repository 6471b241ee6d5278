"""Number formats: ranges of integers, fixed point, and the widths of a chip's arithmetic."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ...dialects.arrays import Tensor
from ...support.diagnostics import NmcError
from ...targets import Target, load_target

CLIPPINGS = np.geomspace(1, 0.15, 14)
"""The shares of the largest magnitude that a format of few bits tries as its largest value."""
_MILD_CLIPPINGS = np.geomspace(1, 0.25, 17)
_MOST_MEASURED = 10**5


class Integers(NamedTuple):
    """The integers from `low` to `high`."""

    low: int
    high: int

    @staticmethod
    def within(largest: int) -> "Integers":
        return Integers(-largest, largest)

    @staticmethod
    def symmetric(bits: int) -> "Integers":
        """Signed integers of `bits`, without the most negative one."""
        return Integers.within(2 ** (bits - 1) - 1)

    def nearest(self, values: Any) -> Tensor:
        """Round to nearest, with ties to even, and saturate."""
        return np.clip(np.rint(values), self.low, self.high)


@dataclass(frozen=True)
class FixedPoint:
    """A real number is stored as an integer `code` of `bits`, and is `scale * (code - zero)`."""

    bits: int
    scale: float
    zero: int = 0
    signed: bool = True

    @property
    def codes(self) -> Integers:
        low = -(2 ** (self.bits - 1)) if self.signed else 0
        return Integers(low, low + 2**self.bits - 1)

    def centred(self, values: Tensor) -> Tensor:
        """The nearest codes, less `zero`."""
        low, high = self.codes
        return Integers(low - self.zero, high - self.zero).nearest(values / self.scale)

    def encode(self, values: Any) -> Tensor:
        """The nearest codes."""
        return self.centred(np.asarray(values, np.float64)) + self.zero

    @staticmethod
    def spanning(peak: float, bits: int) -> "FixedPoint":
        """The symmetric format whose largest code stands for `peak`."""
        return FixedPoint(bits, (peak or 1) / Integers.symmetric(bits).high)

    @staticmethod
    def symmetric(seen: Tensor, bits: int) -> "FixedPoint":
        """The format without a zero point that is expected to err least on values like `seen`."""
        if not (peak := float(np.abs(seen).max(initial=0))):
            return FixedPoint(bits, 1.0)
        errors = _expected_errors(seen, -peak, peak, 2**bits - 2)[1].diagonal()
        scale = peak / Integers.symmetric(bits).high * _MILD_CLIPPINGS[errors.argmin()]
        return FixedPoint(bits, float(np.float32(scale)))

    @staticmethod
    def affine(seen: Tensor, bits: int, low: float, high: float) -> "FixedPoint":
        """The format with a zero point that errs least. `seen` samples the range `low`..`high`."""
        if (low := min(low, 0)) == (high := max(high, 0)):
            return FixedPoint(bits, 1.0)
        scales, errors = _expected_errors(seen, low, high, 2**bits - 1)
        row, column = divmod(int(errors.argmin()), len(errors))
        scale = float(scales[row, column])
        return FixedPoint(bits, scale, round(-low * _MILD_CLIPPINGS[row] / scale) - 2 ** (bits - 1))

    @staticmethod
    def unsigned(seen: Tensor, bits: int, ceiling: float = math.inf) -> "FixedPoint":
        """The unsigned format that errs least on `seen`, clipped at `ceiling`.

        The error is measured, since with few bits rounding is not like uniform noise.
        """
        values = seen[seen != 0].astype(np.float64)
        values = np.minimum(values[:: 1 + values.size // _MOST_MEASURED], ceiling)
        low, high, most = values.min(initial=0), values.max(initial=0), 2**bits - 1
        formats = [
            FixedPoint(bits, scale, min(most, round(-low * share / scale)), signed=False)
            for share in CLIPPINGS
            for scale in [float(np.float32(((high - low) * share or min(1, ceiling)) / most))]
        ]
        return min(formats, key=lambda f: np.square(f.scale * f.centred(values) - values).sum())


def _expected_errors(seen: Tensor, low: float, high: float, steps: int) -> tuple[Tensor, Tensor]:
    """The scale and the squared error of each range within `low`..`high`, as [lows, highs]."""
    values = seen[seen != 0].astype(np.float64)
    lows, highs = low * _MILD_CLIPPINGS, high * _MILD_CLIPPINGS

    def clipped(sizes: Tensor, limits: Tensor) -> Tensor:
        tail = sizes[sizes > limits[-1]]
        return np.array([np.square(np.maximum(tail - limit, 0)).sum() for limit in limits])

    scales = (highs - lows[:, None]) / steps
    noise = values.size * scales**2 / 12
    return scales, clipped(-values, -lows)[:, None] + clipped(values, highs) + noise


def binary_fraction(values: Tensor, bits: int, finest: int = 40) -> tuple[Tensor, int]:
    """A constant as integers of at most `bits`, and its fraction bits: the fewest, if exact."""
    exact = values.astype(np.float64)
    if not (peak := float(np.abs(exact).max())) < 2**31:
        raise NmcError(f"the constant {peak:g} has no form in fixed point of 32 bits")
    most = min(max(0, bits - 1 - math.frexp(peak)[1]), finest)
    fraction = next((k for k in range(most) if not np.any(exact * 2.0**k % 1)), most)
    return np.rint(exact * 2.0**fraction).astype(np.int64), fraction


@dataclass(frozen=True)
class NumberFormat:
    """The widths of a spiking chip's arithmetic. A manifest states them under `[numbers]`."""

    widest_weight: int
    full_scale_bits: int
    """Narrower weights are shifted up to span this many bits."""
    sum_bits: int
    state_bits: int
    longest_delay: int
    fractions: bool = True
    """A weight may have a negative exponent."""
    decay_bits: int = 30
    truncation: float = 0.0
    """The step, in units of the sum, in which a decaying state is rounded toward zero."""
    shared_threshold: bool = False
    """A layer is better off with one threshold, even where the manifest allows more."""
    subtraction_bits: int = 0
    fine_decay_bits: int = 0
    """Of the neurons that stand in where its own only resets to zero. See `quantise`."""
    word_bits: int = 24
    """The most that a state of a programmed neuron has."""

    @staticmethod
    def of(target: Target | None) -> "NumberFormat":
        """What a manifest states, with the usual widths for what it leaves out."""
        target = target or Target(name="none", family="none")
        widest = max(target.capabilities.weight_precisions)
        delay = target.capabilities.max_delay_ticks
        return replace(NumberFormat(widest, widest, 16, 18, delay or 2**15), **_stated(target))

    @staticmethod
    @cache
    def named(target: str) -> "NumberFormat":
        return NumberFormat.of(load_target(target))

    def narrowed_to(self, target: Target) -> "NumberFormat":
        """A backend's format, with the narrower sum or state that a user's manifest may state."""
        for key, value in (stated := _stated(target)).items():
            own, may_narrow = getattr(self, key), key in ("sum_bits", "state_bits")
            if value > own if may_narrow else value != own:
                raise NmcError(
                    f"expected numbers.{key} to be {'at most ' * may_narrow}{str(own).lower()} "
                    f"in the {target.family} family, found {str(value).lower()}",
                    code="BAD_MANIFEST",
                )
        return replace(self, **stated)


def _stated(target: Target) -> dict[str, Any]:
    return target.numbers.model_dump(exclude_none=True) if target.numbers else {}
