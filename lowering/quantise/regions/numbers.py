"""Arithmetic in fixed point, in which each result gets its range and the finest scale that fits."""

import math
import re
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import i32
from xdsl.ir import Block, Operation
from xdsl.rewriter import InsertPoint

from ....dialects.arrays import Array, Tensor
from ....dialects.neuron.fixed_point import ClipOp, ProductOp, RoundOp
from ....dialects.scalar import Scalar, call, predicate_of

FINEST = 120
"""The fractional bits of a number that no power of two holds exactly."""
# A factor may be off by this share of itself, or of its distance from 1, which is a decay's leak.
_FACTOR_ERROR = 2.0**-15
_MIRRORED = {"gt": "lt", "ge": "le", "lt": "gt", "le": "ge", "eq": "eq", "ne": "ne"}


@dataclass(frozen=True)
class Number:
    """An `i32` within `low`..`high`, which stands for itself times 2^-`fraction`."""

    scalar: Scalar
    fraction: int
    low: int
    high: int
    factors: "tuple[Number, Constant] | None" = None
    """What it is the product of, so that a chain of constant factors takes one multiplier."""

    @property
    def bounds(self) -> tuple[float, float]:
        return math.ldexp(self.low, -self.fraction), math.ldexp(self.high, -self.fraction)


@dataclass(frozen=True, eq=False)
class Constant:
    """A real number for all neurons, or one for each. It is rounded where it is used."""

    values: Tensor
    name: str = "constant"

    @staticmethod
    def of(values: Tensor | float, name: str = "constant") -> "Constant":
        finite = np.nan_to_num(np.asarray(values, np.float64)).clip(-1e38, 1e38)
        return Constant(Array.per_neuron(finite, np.float64).values, name)

    @property
    def bounds(self) -> tuple[float, float]:
        return float(self.values.min()), float(self.values.max())

    @property
    def fraction(self) -> int:
        """The fewest fractional bits that hold it exactly."""
        mantissa, exponent = np.frexp(self.values[self.values != 0])
        whole = np.ldexp(abs(mantissa), 53).astype(np.int64)
        needs = 53 - exponent - np.log2(whole & -whole)
        return int(np.clip(needs.max(initial=0), 0, FINEST))

    def times(self, other: "Constant") -> "Constant":
        return Constant.of(self.values * other.values, (other if other.values.ndim else self).name)

    def within(self, low: float, high: float) -> "Constant":
        return Constant.of(self.values.clip(low, high), self.name)


Real: TypeAlias = Number | Constant


def peak_of(x: Real) -> float:
    return max(map(abs, x.bounds))


def fraction_for(peak: float, bits: int) -> int:
    """The most fractional bits with which `peak` fits a signed number of `bits`."""
    return min(bits - 1 - math.frexp(peak)[1], FINEST) if peak else FINEST


def name_for(name: str, fraction: int) -> str:
    """The name of a value in the IR, which shows its scale: `v_q12` counts in 2^-12."""
    plain = re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII)
    return f"{plain}{'_' * bool(name)}q{fraction}"


def _rounded(value: int, shift: int) -> int:
    return (value + (1 << shift - 1)) >> shift if shift > 0 else value << -shift


class Arithmetic:
    """Writes a block. Its values have at most `wide` bits, and its factors `narrow`."""

    def __init__(self, narrow: int, wide: int) -> None:
        self.narrow, self.wide, self.block = narrow, wide, Block()
        self.builder = Builder(InsertPoint.at_end(self.block))
        self.params: dict[str, Array] = {}
        self.taken: set[str] = set()
        """Names that no parameter may have."""
        self._stored: dict[bytes, Scalar] = {}

    def argument(self, name: str, fraction: int, low: int, high: int) -> Number:
        value = self.block.insert_arg(i32, len(self.block.args))
        value.name_hint = name_for(name, fraction)
        return Number(Scalar(self.builder, value), fraction, low, high)

    def emit(self, op: Operation | Scalar, fraction: int, *ends: int) -> Number:
        value = op.value if isinstance(op, Scalar) else self.builder.insert(op).results[0]
        value.name_hint = name_for("", fraction)
        return Number(Scalar(self.builder, value), fraction, min(ends), max(ends))

    def whole(self, values: Tensor, fraction: int, name: str) -> Number:
        """Integers as a constant, or as a parameter if the neurons differ."""
        array = Array.per_neuron(values, np.int32)
        low, high = map(int, array.bounds)
        if (key := array.values.tobytes()) not in self._stored:
            if low == high:
                self._stored[key] = Scalar.constant(self.builder, low, i32)
            else:
                names = (f"{name}{k}" if k > 1 else name for k in range(1, len(self.taken) + 2))
                self.taken.add(name := next(each for each in names if each not in self.taken))
                self.params[name] = array
                self._stored[key] = self.argument(name, fraction, low, high).scalar
        return Number(self._stored[key], fraction, low, high)

    def integer(self, value: int) -> Scalar:
        return self.whole(np.array(value), 0, "").scalar

    def at(self, x: Real, fraction: int) -> Number:
        """`x` with that many fractional bits. It must fit."""
        if isinstance(x, Constant):
            return self.whole(np.rint(np.ldexp(x.values, fraction)), fraction, x.name)
        if not (shift := x.fraction - fraction):
            return x
        if not any(ends := [_rounded(end, shift) for end in (x.low, x.high)]):
            return self.whole(np.array(0), fraction, "")
        if shift > 0:
            return self.emit(RoundOp.of(x.scalar.value, shift=shift), fraction, *ends)
        return self.emit(x.scalar << self.integer(-shift), fraction, *ends)

    def number(self, x: Real) -> Number:
        return self.at(x, min(x.fraction, fraction_for(peak_of(x), self.wide)))

    def _aligned(self, a: Real, b: Real, peak: float = 0) -> tuple[Number, Number]:
        room = fraction_for(max(peak, peak_of(a), peak_of(b)), self.wide)
        fraction = min(max(a.fraction, b.fraction), room)
        return self.at(a, fraction), self.at(b, fraction)

    def add(self, a: Real, b: Real) -> Real:
        if not (peak_of(a) and peak_of(b)):
            return a if peak_of(a) else b
        a, b = self._aligned(a, b, peak_of(a) + peak_of(b))
        return self.emit(a.scalar + b.scalar, a.fraction, a.low + b.low, a.high + b.high)

    def subtract(self, a: Real, b: Real) -> Real:
        if not peak_of(b):
            return a
        a, b = self._aligned(a, b, peak_of(a) + peak_of(b))
        return self.emit(a.scalar - b.scalar, a.fraction, a.low - b.high, a.high - b.low)

    def negate(self, x: Real) -> Real:
        return self.multiply(x, Constant.of(-1))

    def multiply(self, a: Real, b: Real) -> Real:
        a, b = (b, a) if isinstance(a, Constant) else (a, b)
        if not (peak_of(a) and peak_of(b)):
            return Constant.of(0)
        if isinstance(b, Number):
            return self._product(self.number(a), b)
        if isinstance(a, Constant):
            return a.times(b)
        a, b = (a.factors[0], a.factors[1].times(b)) if a.factors else (a, b)
        return replace(self._product(a, self._factor(b)), factors=(a, b))

    def _product(self, a: Number, b: Number) -> Number:
        exact = a.fraction + b.fraction
        if b.low == b.high and abs(b.low).bit_count() == 1:
            fraction = exact - abs(b.low).bit_length() + 1
            if b.low > 0:
                return Number(a.scalar, fraction, a.low, a.high)
            return self.emit(self.integer(0) - a.scalar, fraction, -a.low, -a.high)
        for gate, other in ((a, b), (b, a)):
            if (gate.low, gate.high) == (0, 1):
                gated = self.truth(gate).select(other.scalar, self.integer(0))
                return self.emit(gated, exact, 0, other.low, other.high)
        ends = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        if a.scalar.value is b.scalar.value:
            ends = [max(end, 0) for end in ends]
        if (shift := max(map(abs, ends)).bit_length() + 1 - self.wide) <= 0:
            return self.emit(a.scalar * b.scalar, exact, *ends)
        product = ProductOp.of(a.scalar.value, b.scalar.value, shift=shift)
        return self.emit(product, exact - shift, *(_rounded(end, shift) for end in ends))

    def _factor(self, x: Constant) -> Number:
        """A constant in as few bits as keep it, since they set the width of a multiplier."""
        most, size = fraction_for(peak_of(x), self.narrow), abs(x.values)
        allowed = _FACTOR_ERROR * np.minimum(size, abs(1 - size))
        for fraction in range(most - self.narrow + 2, most):
            if np.all(
                abs(np.ldexp(np.rint(np.ldexp(size, fraction)), -fraction) - size) <= allowed
            ):
                return self.at(x, fraction)
        return self.at(x, most)

    def extreme(self, a: Real, b: Real, *, greater: bool) -> Real:
        """The maximum, or the minimum."""
        for x, y in ((a, b), (b, a)):
            if x.bounds[0] >= y.bounds[1]:
                return x if greater else y
        a, b = (b, a) if isinstance(a, Constant) else (a, b)
        if isinstance(b, Constant):
            b = b.within(*((a.bounds[0], np.inf) if greater else (-np.inf, a.bounds[1])))
        (a, b), pick = self._aligned(a, b), max if greater else min
        result = call(arith.MaxSIOp if greater else arith.MinSIOp, a.scalar, b.scalar)
        return self.emit(result, a.fraction, pick(a.low, b.low), pick(a.high, b.high))

    def absolute(self, x: Real) -> Real:
        size = self.extreme(x, self.negate(x), greater=True)
        return replace(size, low=max(size.low, 0)) if isinstance(size, Number) else size

    def select(self, condition: Scalar, a: Real, b: Real) -> Number:
        a, b = self._aligned(a, b)
        chosen = condition.select(a.scalar, b.scalar)
        return self.emit(chosen, a.fraction, a.low, a.high, b.low, b.high)

    def compare(self, relation: str, a: Real, b: Real) -> Scalar:
        """`relation` is one of gt, ge, lt, le, eq and ne."""
        if isinstance(a, Constant):
            relation, a, b = _MIRRORED[relation], b, a
        a = self.number(a)
        if isinstance(b, Constant):
            step = math.ldexp(1, -a.fraction)
            b = b.within(a.bounds[0] - step, a.bounds[1] + step)
            if relation not in ("eq", "ne"):
                # Rounded this way, the constant decides as it did.
                toward = np.floor if relation in ("gt", "le") else np.ceil
                b = self.whole(toward(b.values / step), a.fraction, b.name)
        a, b = self._aligned(a, b)
        predicate = relation if relation in ("eq", "ne") else f"s{relation}"
        return a.scalar.emit(arith.CmpiOp(a.scalar.value, b.scalar.value, predicate))

    def truth(self, x: Number) -> Scalar:
        """Whether `x` is other than zero."""
        if isinstance(op := x.scalar.value.owner, arith.ExtUIOp):
            return Scalar(self.builder, op.input)
        return x.scalar.differs(self.integer(0))

    def count(self, truth: Scalar) -> Number:
        return self.emit(truth.to(i32), 0, 0, 1)

    def floor(self, x: Real) -> Number:
        if (x := self.number(x)).fraction <= 0:
            return x
        shift = min(x.fraction, 31)
        return self.emit(x.scalar >> self.integer(shift), 0, x.low >> shift, x.high >> shift)

    def truncate(self, x: Real) -> Number:
        if (x := self.number(x)).low >= 0 or x.fraction <= 0:
            return self.floor(x)
        upward = self.negate(self.floor(self.negate(x)))
        return self.select(x.scalar < self.integer(0), upward, self.floor(x))

    def clip(self, x: Real, low: float, high: float, *, report: bool = True) -> Number:
        """`x` within real bounds. Without `report`, exceeding them is no fault."""
        x = self.number(x)
        least, most = (math.ldexp(end, x.fraction) for end in (low, high))
        least, most = math.floor(max(least, x.low)), math.ceil(min(most, x.high))
        if (least, most) == (x.low, x.high):
            return x
        least, most = min(least, x.high), max(most, x.low)
        if report:
            held = ClipOp.of(x.scalar.value, low=least, high=most)
            return self.emit(held, x.fraction, least, most)
        scalar = x.scalar
        if least > x.low:
            scalar = call(arith.MaxSIOp, scalar, self.integer(least))
        if most < x.high:
            scalar = call(arith.MinSIOp, scalar, self.integer(most))
        return self.emit(scalar, x.fraction, least, most)


def given(condition: Scalar, holds: bool, x: Real) -> Real:
    """`x` with the range that it has on one side of a comparison of it with a constant."""
    test = condition.value.owner
    if not (
        isinstance(x, Number) and isinstance(test, arith.CmpiOp) and test.lhs is x.scalar.value
    ):
        return x
    if not isinstance(bound := test.rhs.owner, arith.ConstantOp):
        return x
    # The least value on the upper side.
    relation, level = predicate_of(test)[-2:], int(getattr(bound.value, "value").data)  # noqa: B009
    if relation in ("eq", "ne"):
        return x
    level += relation in ("gt", "le")
    if holds == (relation[0] == "g"):
        return replace(x, low=min(max(x.low, level), x.high))
    return replace(x, high=max(min(x.high, level - 1), x.low))
