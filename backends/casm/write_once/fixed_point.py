"""Elementwise ops on numbers of 32 bits with a binary point, computed in 64."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xdsl.dialects import arith, cf

from ....dialects.arrays import Tensor
from ....dialects.casm.neurons import clamped
from ....dialects.neuron.models import Range
from ....dialects.scalar import Scalar
from ....support.diagnostics import NmcError
from .step import Step, bounded

WORD: Range = (-(2**31), 2**31 - 1)
_KNOT_BITS, _REACH = 6, 12
_erf = np.vectorize(math.erf)
_FLATTENING: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": np.tanh,
    "erf": _erf,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}
_NEAR_RELU: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "softplus": lambda x: np.logaddexp(0, x),
}


class Fixed(NamedTuple):
    """`value` times 2^-fraction. It lies within `limits`."""

    value: Scalar
    limits: Range
    fraction: int

    def at(self, fraction: int) -> "Fixed":
        """With another binary point. Halves round up."""
        (low, high), by = self.limits, abs(fraction - self.fraction)
        if fraction >= self.fraction:
            return Fixed(
                self.value * 2**by if by else self.value, (low << by, high << by), fraction
            )
        half = 1 << (by - 1)
        return Fixed((self.value + half) >> by, ((low + half) >> by, (high + half) >> by), fraction)

    def clipped(self, low: int, high: int) -> "Fixed":
        limits = min(max(self.limits[0], low), high), max(min(self.limits[1], high), low)
        return Fixed(clamped(self.value, low, high), limits, self.fraction)


def _aligned(*operands: Fixed) -> list[Fixed]:
    return [x.at(max(y.fraction for y in operands)) for x in operands]


@dataclass(frozen=True)
class Arithmetic:
    step: Step
    fraction: int

    def _require(self, holds: Scalar) -> None:
        self.step.builder.insert(cf.AssertOp(holds.value, "a value leaves its fixed-point range"))

    def narrowed(self, x: Fixed) -> Fixed:
        """Fit to be stored. Where its limits do not prove that, the program checks."""
        x = x.at(min(x.fraction, self.fraction))
        if x.limits[0] < WORD[0] or x.limits[1] > WORD[1]:
            self._require(((x.value - WORD[0]) >> 32).equals(0))
        return x._replace(limits=(max(x.limits[0], WORD[0]), min(x.limits[1], WORD[1])))

    def apply(self, name: str, operands: Sequence[Fixed]) -> Fixed:
        match name, *operands:
            case "mul", x, y:
                ends = [a * b for a in x.limits for b in y.limits]
                return Fixed(x.value * y.value, (min(ends), max(ends)), x.fraction + y.fraction)
            case "div", x, y:
                x, y = _aligned(x, y)
                x = self.narrowed(x).at(x.fraction + self.fraction)
                reach, value = max(map(abs, x.limits)), arith.DivSIOp(x.value.value, y.value.value)
                return Fixed(self.step.emit(value), (-reach, reach), self.fraction)
            case "select", test, x, y:
                x, y = _aligned(x, y)
                limits = min(x.limits[0], y.limits[0]), max(x.limits[1], y.limits[1])
                return Fixed(test.value.differs(0).select(x.value, y.value), limits, x.fraction)
            case _, x, y:
                return self._binary(name, *_aligned(x, y))
            case _:
                return self._unary(name, operands[0])

    def _binary(self, name: str, x: Fixed, y: Fixed) -> Fixed:
        (a, (low, high), fraction), (b, (least, most), _) = x, y
        match name:
            case "add":
                return Fixed(a + b, (low + least, high + most), fraction)
            case "sub":
                return Fixed(a - b, (low - most, high - least), fraction)
            case "fmod":
                rest = a - self.step.emit(arith.DivSIOp(a.value, b.value)) * b
                return Fixed(rest, (min(low, 0), max(high, 0)), fraction)
            case "maximum":
                return Fixed(a.at_least(b), (max(low, least), max(high, most)), fraction)
            case "minimum":
                return Fixed(a.at_most(b), (min(low, least), min(high, most)), fraction)
            case "greater" | "equal":
                return Fixed((a > b if name == "greater" else a.equals(b)).to(a.type), (0, 1), 0)
            case _:
                raise _unsupported(name)

    def _unary(self, name: str, x: Fixed) -> Fixed:
        value, (low, high), bits = x
        match name:
            case "relu":
                return Fixed(clamped(value, 0, None), (max(low, 0), max(high, 0)), bits)
            case "abs":
                return Fixed(value.at_least(0 - value), (0, max(-low, high)), bits)
            case "floor":
                return Fixed(value >> bits, (low >> bits, high >> bits), 0)
            case "round":
                if not bits:
                    return x
                nearest = (value + (2 ** (bits - 1) - 1) + ((value >> bits) & 1)) >> bits
                return Fixed(nearest, (low >> bits, (high >> bits) + 1), 0)
            case "to_int8":
                return self._unary("round", x).clipped(-128, 127)
            case "sqrt":
                return self._root(x)
            case "log":
                return self._logarithm(x)
            case "exp":
                top = math.floor(math.log(2) * (31 - self.fraction) * 2**_KNOT_BITS) / 2**_KNOT_BITS
                self._require(value <= math.floor(top * 2**bits))
                return self._interpolated(x, np.exp, -2 * _REACH, top)
            case "sin" | "cos":
                turns = Fixed((value * round(2**31 / math.tau) >> bits) & (2**31 - 1), WORD, 28)
                wave = np.sin if name == "sin" else np.cos
                return self._interpolated(turns, lambda t: wave(t * math.tau / 8), 0, 8)
            case _ if name in _FLATTENING:
                return self._interpolated(x, _FLATTENING[name], -_REACH, _REACH)
            case _ if name in _NEAR_RELU:
                rest = self._interpolated(
                    x, lambda t: _NEAR_RELU[name](t) - np.maximum(t, 0), -_REACH, _REACH
                )
                return self.apply("add", [self._unary("relu", x), rest])
            case _:
                raise _unsupported(name)

    def _interpolated(
        self, x: Fixed, function: Callable[[Tensor], Tensor], low: float, high: float
    ) -> Fixed:
        """Straight lines between 64 knots to the unit, and flat beyond `low` and `high`."""
        bits, unit = self.fraction - _KNOT_BITS, 2**self.fraction
        knots = low + np.arange(round((high - low) * 2**_KNOT_BITS) + 2) / 2**_KNOT_BITS
        table = self.step.stored(np.rint(function(knots) * unit))
        start = round(low * unit)
        offset = x.at(self.fraction).clipped(start, round(high * unit)).value - start
        left, right = table[offset >> bits], table[(offset >> bits) + 1]
        rise = ((right - left) * (offset & (2**bits - 1)) + 2**bits // 2) >> bits
        return Fixed(left + rise, table.limits, self.fraction)

    def _logarithm(self, x: Fixed) -> Fixed:
        """That of the top bit, plus that of the number scaled to lie from 1 to 2."""
        self._require(x.value > 0)
        bits = np.arange(31)
        powers, unit = self.step.stored(2**bits), 2**self.fraction
        of_top = self.step.stored(np.rint((bits - x.fraction) * math.log(2) * unit))

        def count(at: Scalar, tops: Sequence[Scalar]) -> list[Scalar]:
            return [tops[0] + (powers[at] <= x.value).to(x.value.type)]

        top = bounded(self.step.fold(1, 31, [x.value.like(0)], count)[0], (0, 30))
        rest = self._interpolated(Fixed(x.value * powers[30 - top], WORD, 30), np.log, 1, 2)
        return self._binary("add", rest, Fixed(of_top[top], of_top.limits, self.fraction))

    def _root(self, x: Fixed) -> Fixed:
        """Rounded down, by trying each bit from the top."""
        self._require(x.value > -1)
        square = x.at(2 * self.fraction)
        bits = (max(square.limits[1], 1).bit_length() + 1) // 2
        if bits > 31:
            square, bits = self.narrowed(x.at(self.fraction)).at(2 * self.fraction), 31
        weights = self.step.stored(2 ** np.arange(bits)[::-1])

        def refine(at: Scalar, roots: Sequence[Scalar]) -> list[Scalar]:
            trial = roots[0] + weights[at]
            return [(trial * trial <= square.value).select(trial, roots[0])]

        (root,) = self.step.fold(0, bits, [x.value.like(0)], refine)
        return Fixed(bounded(root, (0, 2**bits - 1)), (0, 2**bits - 1), self.fraction)


def _unsupported(name: str) -> NmcError:
    return NmcError(f"casm has no fixed-point form of nn.{name}", code="UNSUPPORTED_OP")
