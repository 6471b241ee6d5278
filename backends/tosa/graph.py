"""The integer graph while it is written: the format and the counts of each float value."""

import math

import numpy as np
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import SSAValue

from ...dialects import nn, tosa
from ...dialects.arrays import Tensor
from ...lowering.quantise.calibration import summarise
from ...lowering.quantise.formats import FixedPoint
from ...lowering.tensor.constants import constant_of
from ...lowering.tensor.int8 import KEEPS_VALUES
from .writer import Counts, Writer

Product = nn.Conv2dOp | nn.LinearOp | nn.MatmulOp
WIDE_HEADROOM = 4
_RESULT_HEADROOM = 1.25


def _reaches(value: SSAValue, reader: object) -> bool:
    """Whether an op of that kind reads `value`, with at most its elements moved in between."""
    for use in value.uses:
        op = use.operation
        if reader is ReturnOp and isinstance(op, ReturnOp):
            return True
        if reader is Product and isinstance(op, Product):
            return True
        moves = isinstance(op, KEEPS_VALUES) or (
            isinstance(op, nn.ConcatOp) and value.has_one_use()
        )
        if moves and _reaches(op.results[0], reader):
            return True
    return False


def feeds_product(value: SSAValue) -> bool:
    return _reaches(value, Product)


def is_result(value: SSAValue) -> bool:
    return _reaches(value, ReturnOp)


def _joined_into(value: SSAValue, bits: int) -> SSAValue:
    """Parts that take the format of their whole need no rescale to be joined."""
    for use in value.uses:
        if isinstance(op := use.operation, nn.ConcatOp) and (bits == 16 or value.has_one_use()):
            return _joined_into(op.result, bits)
    return value


class Formats:
    """8 bits have a zero point, and clip rare values. 16 leave room above all that was seen."""

    def __init__(self, function: FuncOp) -> None:
        values = [*function.args, *(v for op in function.body.ops for v in op.results)]
        watched = [value for value in values if constant_of(value) is None]
        read = (v for v in watched if any(isinstance(use.operation, Product) for use in v.uses))
        self.seen = summarise(function, watched, averaged=read)
        self._chosen: dict[tuple[SSAValue, int], FixedPoint] = {}

    def of(self, value: SSAValue, bits: int, reach: float = math.inf) -> FixedPoint:
        """`reach` is a size that the value cannot exceed."""
        if (whole := _joined_into(value, bits)) is not value or isinstance(
            whole.owner, nn.ConcatOp
        ):
            reach = math.inf
        if (whole, bits) not in self._chosen:
            self._chosen[whole, bits] = self._choose(whole, bits, reach)
        return self._chosen[whole, bits]

    def _choose(self, value: SSAValue, bits: int, reach: float) -> FixedPoint:
        if (known := constant_of(value)) is not None:
            return constant_format(known, bits)
        seen = self.seen[value]
        if not seen.peak:
            return FixedPoint.spanning(reach if reach < math.inf else 1, bits)
        if bits == 16:
            return FixedPoint.spanning(min(reach or math.inf, WIDE_HEADROOM * seen.peak), 16)
        if is_result(value) and not feeds_product(value):
            # The greatest score is the one that matters most, so none is clipped.
            room = min(_RESULT_HEADROOM, max(1, reach / seen.peak))
            return FixedPoint.affine(np.zeros(0), 8, room * seen.low, room * seen.high)
        return FixedPoint.affine(np.concatenate(seen.parts), 8, seen.low, seen.high)


def constant_format(values: Tensor, bits: int) -> FixedPoint:
    return FixedPoint.spanning(float(np.abs(values).max()), bits)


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
