"""The loops for one tick of a softmax or a max pool."""

import math

import numpy as np
from xdsl.dialects.builtin import f32
from xdsl.dialects.math import ExpOp

from ...dialects.arrays import Tensor
from ...dialects.neuron import MaxPoolOp, SoftmaxOp, Transform
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import Scalar
from .code import Code, Memory


def apply_transform(code: Code, op: Transform, given: Memory) -> Memory:
    result = code.buffer(f"{op.symbol}_output", f32, op.size, zeroed=False)
    if isinstance(op, SoftmaxOp):
        _softmax(code, op, given, result)
    else:
        assert isinstance(op, MaxPoolOp)
        _max_pool(code, op, given, result)
    return result


def _softmax(code: Code, op: SoftmaxOp, given: Memory, result: Memory) -> None:
    length, stride = op.signal.shape[op.axis], math.prod(op.signal.shape[op.axis + 1 :])
    with code.loop(0, op.size, length * stride) as block, code.loop(0, stride) as offset:
        start = block + offset
        stop = start + length * stride
        (peak,) = code.fold(
            start, stop, [given[start]], lambda at, best: [best[0].at_least(given[at])], stride
        )

        def exponentiate(at: Scalar) -> Scalar:
            result[at] = value = code.emit(ExpOp((given[at] - peak).value))
            return value

        (total,) = code.fold(
            start, stop, [peak.like(0)], lambda at, sums: [sums[0] + exponentiate(at)], stride
        )
        with code.loop(start, stop, stride) as at:
            result[at] = result[at] / total


def _max_pool(code: Code, op: MaxPoolOp, given: Memory, result: Memory) -> None:
    *planes, rows, columns = op.operand_shape
    under = _taps(op, 0)[:, None, :, None] * columns + _taps(op, 1)[:, None, :]
    pixels, taps = math.prod(under.shape[:2]), math.prod(under.shape[2:])
    table = code.table(f"{op.symbol}_taps", under.astype(np.int32))
    with code.loop(0, math.prod(planes)) as plane, code.loop(0, pixels) as pixel:
        base, first = plane * (rows * columns), pixel * taps

        def value(tap: Scalar) -> Scalar:
            return given[base + table[tap].to(INDEX)]

        (result[plane * pixels + pixel],) = code.fold(
            first + 1,
            first + taps,
            [value(first)],
            lambda tap, best: [best[0].at_least(value(tap))],
        )


def _taps(op: MaxPoolOp, axis: int) -> Tensor:
    """The row (or column) under each [output, tap]. Padding repeats the edge, which is in reach."""
    window = op.window
    corners = np.arange(op.signal.shape[axis - 2]) * window.stride[axis] - window.padding[axis]
    return np.clip(
        corners[:, None] + np.arange(window.size[axis]), 0, op.operand_shape[axis - 2] - 1
    )
