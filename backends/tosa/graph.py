"""The integer graph while it is written: what stands for each value of the float model."""

import math

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ...dialects import tosa
from ...lowering.quantise.formats import FixedPoint
from ...lowering.tensor.constants import constant_of
from .formats import Formats, constant_format, feeds_product
from .writer import Counts, Writer


class Graph:
    """A result with one reader may stay in 32 bits. Others are stored in 8 or 16."""

    def __init__(self, function: FuncOp, new: Writer, precise: bool) -> None:
        self.new, self.formats, self.precise = new, Formats(function), precise
        self.counts: dict[SSAValue, Counts] = {}
        self.weight_errors: list[float] = []
        self._narrowed: dict[tuple[SSAValue, int], Counts] = {}

    def bits_for(self, value: SSAValue) -> int:
        return 8 if feeds_product(value) else 16

    def define(self, value: SSAValue, counts: Counts) -> None:
        self.counts[value] = counts
        if not value.has_one_use():
            self.counts[value] = self.stored(value)

    def exact(self, value: SSAValue) -> Counts:
        """As it was computed."""
        return self.counts[value] if value in self.counts else self.narrow(value, 16)

    def stored(self, value: SSAValue) -> Counts:
        """In 8 or 16 bits."""
        if value in self.counts and self.counts[value].format.bits < 32:
            return self.counts[value]
        return self.narrow(value, self.bits_for(value))

    def narrow(self, value: SSAValue, bits: int) -> Counts:
        """In `bits`, with a format of its own unless it has one of that width."""
        if (known := constant_of(value)) is not None:
            return self.formatted(value, constant_format(known, bits))
        if (x := self.counts[value]).format.bits == bits:
            return x
        if (value, bits) not in self._narrowed:
            widened = FixedPoint(16, x.format.scale / 128)
            to = widened if x.format.bits < bits else self.formats.of(value, bits, x.reach)
            self._narrowed[value, bits] = self.new.convert(x, to)
        return self._narrowed[value, bits]

    def formatted(self, value: SSAValue, to: FixedPoint) -> Counts:
        if (known := constant_of(value)) is None:
            return self.new.convert(self.counts[value], to)
        counts = to.encode(known)
        return Counts(self.new.constant(counts, to.bits), to, float(abs(counts - to.zero).max()))

    def reach(self, value: SSAValue) -> float:
        known = constant_of(value)
        return self.counts[value].reach if known is None else float(abs(known).max())

    def clipped(self, x: Counts, low: float, high: float) -> Counts:
        least, most = x.format.encode([low, high]).astype(int).tolist()
        bound = max(abs(least - x.format.zero), abs(most - x.format.zero))
        bound = min(bound, x.bound) if low <= 0 <= high else bound
        return Counts(self.new.limited(x.value, least, most), x.format, bound)


def full(value: SSAValue, format: FixedPoint) -> Counts:
    """Counts that may fill their type."""
    return Counts(value, format, math.ldexp(1, tosa.bits_of(value) - 1) + abs(format.zero))
