"""Writing TOSA ops on tensors of counts, each of which stands for a real number."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects.builtin import BoolAttr, DenseArrayBase, IntegerAttr, LocationAttr, i32
from xdsl.dialects.tosa import RoundingMode, RoundingModeAttr
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialects import tosa
from ...dialects.arrays import Shape
from ...dialects.tosa import bits_of, shape_of
from ...lowering.quantise.formats import FixedPoint

ROOM = 2**28
"""A rescale is defined only while its result, before it saturates, stays below twice this."""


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
        """Broadcasts as numpy does."""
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
        """`ratio` is one number, or one for each entry of the last axis."""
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
        """A graph has no tensors without axes."""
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
