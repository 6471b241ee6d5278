"""Writing an integer TOSA graph, with the format and the counts that stand for each float value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import UnionType
from typing import Any

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects.builtin import BoolAttr, DenseArrayBase, IntegerAttr, LocationAttr, i32
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.dialects.tosa import RoundingMode, RoundingModeAttr
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialects import nn, tosa
from ...dialects.arrays import Shape, Tensor
from ...dialects.tosa import bits_of, shape_of
from ...lowering.quantise.calibration import summarise
from ...lowering.quantise.formats import FixedPoint
from ...lowering.tensor.constants import constant_of
from ...lowering.tensor.fusion import KEEPS_VALUES, Product

ROOM = 2**28
"""A rescale is defined only while its result, before it saturates, stays below twice this."""

WIDE_HEADROOM = 4
_RESULT_HEADROOM = 1.25


@dataclass(frozen=True)
class Counts:
    value: SSAValue
    format: FixedPoint
    bound: float
    """No input can make `|count - zero|` exceed this, so no sum overflows."""

    @property
    def reach(self) -> float:
        return self.bound * self.format.scale

    def moved(self, value: SSAValue) -> "Counts":
        return replace(self, value=value)


class Writer:
    """Inserts ops, with one copy of each constant. Moves that change nothing are left out."""

    def __init__(self, builder: Builder, location: LocationAttr | None = None) -> None:
        self.builder, self.location = builder, location
        self._constants: dict[Attribute, SSAValue] = {}

    def _insert(self, op: Operation) -> SSAValue:
        if self.location is not None:
            op.location = self.location
        return self.builder.insert(op).results[0]

    def _once(self, op: tosa.ConstOp | tosa.ConstShapeOp) -> SSAValue:
        if op.values not in self._constants:
            self._constants[op.values] = self._insert(op)
        return self._constants[op.values]

    def constant(self, values: Any, bits: int) -> SSAValue:
        return self._once(tosa.ConstOp.holding(np.atleast_1d(values), bits))

    def sizes(self, sizes: Sequence[int]) -> SSAValue:
        return self._once(tosa.ConstShapeOp(sizes))

    def op(self, kind: type[tosa.TosaOp], *operands: SSAValue, **properties: Attribute) -> SSAValue:
        return self._insert(kind.of(*operands, bits=32, **properties))

    def binary(self, kind: type[tosa.BinaryOp], x: SSAValue | int, y: SSAValue | int) -> SSAValue:
        """Insert an op on two operands, which broadcast as in numpy."""
        values = [self.constant(v, 32) if isinstance(v, int) else v for v in (x, y)]
        operands = [self.ranked(v, max(len(shape_of(v)) for v in values)) for v in values]
        if kind is tosa.MulOp:
            operands.append(self.constant(0, 8))
        if kind is tosa.RightShiftOp:
            return self.op(kind, *operands, round=BoolAttr.from_bool(not isinstance(y, int)))
        return self.op(kind, *operands)

    def limited(self, x: SSAValue, low: int, high: int) -> SSAValue:
        if (bits := bits_of(x)) == 32:
            return self.binary(tosa.MinimumOp, self.binary(tosa.MaximumOp, x, low), high)
        if high - low == 2**bits - 1:
            return x
        return self.op(
            tosa.ClampOp, x, min_val=IntegerAttr(low, bits), max_val=IntegerAttr(high, bits)
        )

    def rescale(
        self, x: SSAValue, ratio: Any, bits: int, before: int = 0, after: int = 0
    ) -> SSAValue:
        """Multiply by `ratio`, which is one number or one for each entry of the last axis."""
        ratios = np.atleast_1d(np.asarray(ratio, np.float64))
        fraction, exponent = np.frexp(ratios[:1] if ratios.min() == ratios.max() else ratios)
        shift = np.clip(31 - exponent, *tosa.SHIFTS)
        multiplier = np.minimum(np.rint(np.ldexp(fraction, exponent + shift)), 2**31 - 1)
        no = BoolAttr.from_bool(False)
        op = tosa.RescaleOp.of(
            x,
            self.constant(multiplier, 32),
            self.constant(shift, 8),
            self.constant(before, bits_of(x)),
            self.constant(after, bits),
            bits=bits,
            scale32=BoolAttr.from_bool(True),
            rounding_mode=RoundingModeAttr(RoundingMode.SINGLE_ROUND),
            per_channel=BoolAttr.from_bool(shift.size > 1),
            input_unsigned=no,
            output_unsigned=no,
        )
        return self._insert(op)

    def convert(self, x: Counts, to: FixedPoint) -> Counts:
        """The same numbers in another format, rounded and saturated."""
        if x.format == to:
            return x
        ratio, value, zero = x.format.scale / to.scale, x.value, x.format.zero
        if x.bound * ratio > ROOM:
            # Whatever this limits would saturate anyway.
            ratio = min(ratio, ROOM / 4)
            most = int(ROOM / ratio)
            value = value if x.format.bits == 32 else self.rescale(value, 1, 32, zero)
            value, zero = self.limited(value, -most, most), 0
        bound = min(x.bound * ratio + 1, 2 ** (to.bits - 1) + abs(to.zero))
        return Counts(self.rescale(value, ratio, to.bits, zero, to.zero), to, bound)

    def reshape(self, x: SSAValue, shape: Shape) -> SSAValue:
        """Reshape `x`. A scalar gets one axis, as a graph has no tensors without."""
        if (shape := shape or (1,)) == shape_of(x):
            return x
        if (known := tosa.constant_value(x)) is not None:
            return self.constant(known.reshape(shape), bits_of(x))
        if isinstance(x.owner, tosa.ReshapeOp):
            return self.reshape(x.owner.input, shape)
        return self.op(tosa.ReshapeOp, x, self.sizes(shape))

    def ranked(self, x: SSAValue, rank: int) -> SSAValue:
        return self.reshape(x, (1,) * (rank - len(shape_of(x))) + shape_of(x))

    def transpose(self, x: SSAValue, order: Sequence[int]) -> SSAValue:
        if list(order) == sorted(order):
            return x
        if (known := tosa.constant_value(x)) is not None:
            return self.constant(known.transpose(order), bits_of(x))
        if isinstance(before := x.owner, tosa.TransposeOp):
            return self.transpose(before.input, [before.order[axis] for axis in order])
        return self.op(tosa.TransposeOp, x, perms=DenseArrayBase.from_list(i32, order))

    def slice(self, x: SSAValue, axis: int, start: int, count: int) -> SSAValue:
        if (shape := shape_of(x))[axis] == count:
            return x
        first = [start * (k == axis) for k in range(len(shape))]
        size = (*shape[:axis], count, *shape[axis + 1 :])
        return self.op(tosa.SliceOp, x, self.sizes(first), self.sizes(size))

    def broadcast(self, x: SSAValue, shape: Shape) -> SSAValue:
        if shape_of(x := self.ranked(x, len(shape))) == (shape or (1,)):
            return x
        times = [whole // n for whole, n in zip(shape, shape_of(x), strict=True)]
        return self.op(tosa.TileOp, x, self.sizes(times))

    def along(self, kind: type[tosa.TosaOp], axis: int, *operands: SSAValue) -> SSAValue:
        return self.op(kind, *operands, axis=IntegerAttr(axis, i32))

    def concat(self, parts: Sequence[SSAValue], axis: int) -> SSAValue:
        if len(parts) > (most := tosa.MAX_TENSORS):
            groups = (parts[k : k + most] for k in range(0, len(parts), most))
            return self.concat([self.concat(group, axis) for group in groups], axis)
        return parts[0] if len(parts) == 1 else self.along(tosa.ConcatOp, axis, *parts)


def _reaches(value: SSAValue, reader: type | UnionType) -> bool:
    """Whether an op of that kind reads `value`, with at most its elements moved in between."""
    for use in value.uses:
        if isinstance(use.operation, reader):
            return True
        op = use.operation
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
    """The concatenation that `value` ends up in. Sharing its format spares a rescale."""
    for use in value.uses:
        if isinstance(op := use.operation, nn.ConcatOp) and (bits == 16 or value.has_one_use()):
            return _joined_into(op.result, bits)
    return value


class Formats:
    """Chooses formats from calibration: 8 bits with a zero point and clipping, 16 with headroom."""

    def __init__(self, function: FuncOp) -> None:
        values = [*function.args, *(v for op in function.body.ops for v in op.results)]
        watched = [value for value in values if constant_of(value) is None]
        read = (v for v in watched if any(isinstance(use.operation, Product) for use in v.uses))
        self.seen = summarise(function, watched, averaged=read)
        self._chosen: dict[tuple[SSAValue, int], FixedPoint] = {}

    def of(self, value: SSAValue, bits: int, reach: float = math.inf) -> FixedPoint:
        """The format of a value in `bits`. `reach` is a size that the value cannot exceed."""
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
    """The counts of each float value: in 8 or 16 bits, or in 32 if it has only one reader."""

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
        """A value's counts in the format in which they were computed."""
        return self.counts[value] if value in self.counts else self.narrow(value, 16)

    def stored(self, value: SSAValue) -> Counts:
        """A value's counts in 8 or 16 bits."""
        if value in self.counts and self.counts[value].format.bits < 32:
            return self.counts[value]
        return self.narrow(value, self.bits_for(value))

    def narrow(self, value: SSAValue, bits: int) -> Counts:
        """A value's counts in `bits`, converted unless they have that width already."""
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
