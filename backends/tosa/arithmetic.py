"""Sums, products, quotients and reductions in integers. Each gives 32 bits that cannot overflow."""

import math
from dataclasses import replace

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import nn, tosa
from ...lowering.quantise.formats import FixedPoint
from ...lowering.tensor.constants import constant_of
from .chains import is_root_divisor, number_of
from .graph import Graph
from .writer import ROOM, Counts

_ALIGNED: dict[type[nn.BinaryOp], type[tosa.BinaryOp]] = {
    nn.AddOp: tosa.AddOp,
    nn.SubOp: tosa.SubOp,
    nn.GreaterOp: tosa.SubOp,
    nn.EqualOp: tosa.SubOp,
    nn.MaximumOp: tosa.MaximumOp,
    nn.MinimumOp: tosa.MinimumOp,
}
# A divisor counts as at least this part of the smallest that was seen.
_SMALLEST_DIVISOR = 1 / 16


def _shared(graph: Graph, *values: SSAValue, room: float = ROOM / 2) -> list[Counts]:
    """The values in one 32-bit format. One that is in 32 bits already is left so, if it can be."""
    scale = (max(map(graph.reach, values)) or 1) / room
    own = (graph.counts[value].format for value in values if value in graph.counts)
    fitting = (
        format for format in own if format.bits == 32 and scale / 4 <= format.scale <= scale * 16
    )
    to = next(fitting, FixedPoint(32, scale))
    return [graph.formatted(value, to) for value in values]


def aligned(graph: Graph, op: nn.BinaryOp) -> Counts:
    """An op whose operands must have the same scale."""
    new, (x, y) = graph.new, _shared(graph, op.lhs, op.rhs, room=ROOM / 4)
    result = new.binary(kind := _ALIGNED[type(op)], x.value, y.value)
    if isinstance(op, nn.GreaterOp | nn.EqualOp):
        # Equal numbers may have been rounded apart, by half a count each.
        counts = (graph.counts[v].format.scale for v in op.operands if v in graph.counts)
        slack = min(math.ceil(sum(counts) / 2 / x.format.scale) + 1, ROOM)
        if isinstance(op, nn.GreaterOp):
            result = new.binary(tosa.SubOp, result, slack)
        else:
            result = new.binary(tosa.SubOp, slack + 1, new.op(tosa.AbsOp, result))
        return Counts(new.limited(result, 0, 1), FixedPoint(32, 1), 1)
    adds = kind in (tosa.AddOp, tosa.SubOp)
    return Counts(result, x.format, x.bound + y.bound if adds else max(x.bound, y.bound))


def select(graph: Graph, op: nn.SelectOp) -> Counts:
    """`y + (x - y) * chosen`, since Ethos-U55 has no truth values."""
    new = graph.new
    if (known := constant_of(op.condition)) is not None:
        chosen = new.constant(known != 0, 32)
    else:
        flag = graph.exact(op.condition)
        chosen = new.convert(flag, FixedPoint(32, flag.format.scale)).value
        if not isinstance(op.condition.owner, nn.GreaterOp | nn.EqualOp) or flag.bound > 1:
            # A 0 that was computed, as 1 - 1 is, may be a few counts off.
            size = new.binary(tosa.SubOp, new.op(tosa.AbsOp, chosen), int(flag.bound) >> 13)
            chosen = new.limited(size, 0, 1)
    x, y = _shared(graph, op.if_true, op.if_false, room=ROOM / 4)
    change = new.binary(tosa.MulOp, new.binary(tosa.SubOp, x.value, y.value), chosen)
    return Counts(new.binary(tosa.AddOp, y.value, change), x.format, max(x.bound, y.bound))


def multiply(graph: Graph, op: nn.MulOp) -> Counts:
    for value, other in ((op.lhs, op.rhs), (op.rhs, op.lhs)):
        if (factor := number_of(other) or 0) > 0 and value.type == op.result.type:
            x = graph.exact(value)
            return replace(x, format=replace(x.format, scale=x.format.scale * factor))
    x, y = graph.narrow(op.lhs, 16), graph.narrow(op.rhs, 16)
    product = graph.new.binary(tosa.MulOp, x.value, y.value)
    return Counts(product, FixedPoint(32, x.format.scale * y.format.scale), x.bound * y.bound)


def divide(graph: Graph, op: nn.DivOp) -> Counts:
    """`x / y` or `x / sqrt(y)`. A table takes the leading bits of y, and a shift its magnitude."""
    new, x, maker = graph.new, graph.narrow(op.lhs, 16), op.rhs.owner
    root, divisor = 1, op.rhs
    if isinstance(maker, nn.SqrtOp) and is_root_divisor(maker):
        root, divisor = 2, maker.input
    y, seen = graph.exact(divisor), graph.formats.seen.get(divisor)
    size, scale = new.convert(y, FixedPoint(32, y.format.scale)).value, y.format.scale
    sign = None if seen and seen.low >= 0 else new.limited(size, -1, 1)
    least = max(1, int((seen.nearest_zero if seen else 0) * _SMALLEST_DIVISOR**root / scale))
    size = new.binary(tosa.MaximumOp, size if sign is None else new.op(tosa.AbsOp, size), least)
    lift = octaves = new.binary(tosa.SubOp, new.op(tosa.ClzOp, size), 1)
    if root == 2:
        octaves = new.binary(tosa.RightShiftOp, lift, 1)
        lift = new.binary(tosa.AddOp, octaves, octaves)
    leading = new.rescale(new.binary(tosa.LeftShiftOp, size, lift), 2.0**-16, 16)
    first, most = 2 ** (15 - root), (31 - least.bit_length()) // root
    entries = 32767 * (first / np.maximum(np.arange(-256, 257) * 128, first)) ** (1 / root)
    inverse = new.op(tosa.TableOp, leading, new.constant(np.rint(entries), 16))
    inverse = inverse if sign is None else new.binary(tosa.MulOp, inverse, sign)
    product = new.binary(tosa.MulOp, x.value, new.rescale(inverse, 2.0**-7, 16))
    quotient = new.binary(tosa.RightShiftOp, product, new.binary(tosa.SubOp, most, octaves))
    unit = x.format.scale * 2**most / 32767 / (scale * first * 2**16) ** (1 / root)
    return Counts(quotient, FixedPoint(32, unit), x.bound * 32767)


def reduce(graph: Graph, op: nn.ReduceOp) -> Counts:
    new, count = graph.new, nn.shape_of(op.input)[op.dimension]
    if isinstance(op, nn.ReduceSumOp):
        (x,) = _shared(graph, op.input, room=ROOM / 2 / count)
        x = Counts(new.along(tosa.ReduceSumOp, op.dimension, x.value), x.format, x.bound * count)
    else:
        x = graph.stored(op.input)
        x = x.moved(new.along(tosa.ReduceMaxOp, op.dimension, x.value))
    return x.moved(new.reshape(x.value, nn.shape_of(op.result)))
