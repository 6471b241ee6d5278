"""Whole numbers in the field. Each carries an interval, so that none can wrap unnoticed."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import LocationAttr

from ...dialects.casm.functions import Instruction
from ...dialects.neuron.signal import Range
from ...support.diagnostics import NmcError

_LARGEST = 2**250
_FOLD = {"add": int.__add__, "sub": int.__sub__, "mul": int.__mul__}


class Writer:
    """The instructions of one function, in SSA form."""

    def __init__(self) -> None:
        self.code: list[Instruction] = []
        self.location: LocationAttr | None = None
        self._variables, self._labels = itertools.count(), itertools.count()

    def number(self, value: Number | int) -> Number:
        return Number(self, value, value, value) if isinstance(value, int) else value

    def variable(self, limits: Range) -> Number:
        if max(map(abs, limits)) >= _LARGEST:
            raise NmcError("cannot prove that this value stays within the field", self.location)
        return Number(self, f"v{next(self._variables)}", *limits)

    def label(self, role: str) -> str:
        return f"{role}{next(self._labels)}"

    def emit(
        self,
        kind: str,
        inputs: Sequence[Number | int] = (),
        outputs: Sequence[Number] = (),
        *targets: str,
    ) -> None:
        takes, gives = (tuple(self.number(x).operand for x in part) for part in (inputs, outputs))
        self.code.append(Instruction(kind, takes, gives, targets, self.location))

    def compute(self, kind: str, inputs: Sequence[Number | int], limits: Range) -> Number:
        if limits[0] == limits[1]:
            return self.number(limits[0])
        self.emit(kind, inputs, [result := self.variable(limits)])
        return result

    def start(self, label: str, arguments: Sequence[Number] = ()) -> None:
        self.emit("label", (), arguments, label)

    def jump(self, label: str, values: Sequence[Number] = ()) -> None:
        self.emit("jump", values, (), label)

    def branch(self, condition: Number, then: str, otherwise: str) -> None:
        self.emit("branch", [condition], (), then, otherwise)

    def require(self, nonzero: Number, status: int) -> None:
        if nonzero.low <= 0 <= nonzero.high:
            self.branch(nonzero, sound := self.label("sound"), fault := self.label("fault"))
            self.start(fault)
            self.emit("fail", [status])
            self.start(sound)


@dataclass(frozen=True)
class Number:
    writer: Writer
    operand: str | int
    low: int
    high: int

    def within(self, low: int, high: int) -> Number:
        """With an interval that is known for reasons that its operations do not show."""
        low, high = min(max(self.low, low), self.high), max(min(self.high, high), self.low)
        return Number(self.writer, self.operand, low, high)

    def _ring(self, kind: str, given: Number | int) -> Number:
        other = self.writer.number(given)
        ends = [_FOLD[kind](x, y) for x in (self.low, self.high) for y in (other.low, other.high)]
        if other.operand == int(kind == "mul"):
            return self
        if kind != "sub" and self.operand == int(kind == "mul"):
            return other
        return self.writer.compute(kind, [self, other], (min(ends), max(ends)))

    def __add__(self, other: Number | int) -> Number:
        return self._ring("add", other)

    def __sub__(self, other: Number | int) -> Number:
        return self._ring("sub", other)

    def __rsub__(self, other: int) -> Number:
        return self.writer.number(other) - self

    def __mul__(self, other: Number | int) -> Number:
        return self._ring("mul", other)

    def over(self, given: Number | int) -> Number:
        """Divided by a positive number that is known to divide it. Neither is negative."""
        other = self.writer.number(given)
        limits = self.low // other.high, self.high // other.low
        return self.writer.compute("div", [self, other], limits)

    def __and__(self, given: Number | int) -> Number:
        other = self.writer.number(given)
        assert min(self.low, other.low) >= 0, "the bitwise builtin takes no negative numbers"
        if isinstance(self.operand, int) and isinstance(other.operand, int):
            return self.writer.number(self.operand & other.operand)
        if max(self.high, other.high) <= 1:
            return self * other
        return self.writer.compute("and", [self, other], (0, min(self.high, other.high)))

    def select(self, if_nonzero: Number | int, if_zero: Number | int) -> Number:
        x, y = self.writer.number(if_nonzero), self.writer.number(if_zero)
        if self.low > 0 or self.high < 0:
            return x
        if self.low == self.high:
            return y
        return self.writer.compute("select", [self, x, y], (min(x.low, y.low), max(x.high, y.high)))

    def at_least(self, given: Number | int) -> Number:
        """1 or 0, read from the top bit of the difference once that is lifted above zero."""
        other = self.writer.number(given)
        if self.low >= other.high or self.high < other.low:
            return self.writer.number(int(self.low >= other.high))
        difference = self - other
        top = 1 << max(-difference.low, difference.high).bit_length()
        return ((difference + top) & top).over(top)

    def _lift(self, unit: int) -> int:
        """The least multiple of `unit` whose addition leaves no negative value."""
        return max(0, -(self.low // unit) * unit)

    def wrapped(self, bits: int, signed: bool) -> Number:
        """The value of that type which equals this one modulo 2^bits."""
        size = 1 << bits
        least = -size // 2 if signed else 0
        if (turns := (self.low - least) // size) == (self.high - least) // size:
            return self - turns * size
        return ((self + (self._lift(size) - least)) & (size - 1)) + least

    def shifted_right(self, bits: int) -> Number:
        unit, limits = 1 << bits, (self.low >> bits, self.high >> bits)
        if not bits or limits[0] == limits[1]:
            return self.writer.number(limits[0]) if bits else self
        lifted = self + (lift := self._lift(unit))
        mask = (1 << lifted.high.bit_length()) - unit
        return ((lifted & mask).over(unit) - lift // unit).within(*limits)
