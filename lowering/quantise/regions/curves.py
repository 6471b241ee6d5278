"""Functions such as exp, sigmoid and 1/x: finding them in a step, and fitting a table to each.

A curve is all the ops that make one smooth function of one value, however it was written, so the
huge `exp(-x)` within a sigmoid never needs a number format.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue

from ....dialects.arrays import Array, Tensor
from ....dialects.neuron.fixed_point import POSITION_BITS, TableOp
from ....interpreter.arithmetic import function_of
from .numbers import Arithmetic, Number, fraction_for

_MOST_ROWS, _TOLERANCE = 32, 2.0**-11
# An error counts this much where the value has not been seen.
_UNSEEN = 1 / 16
_RESULT_BITS = 16
_NODES = (1 - np.cos(np.linspace(0, np.pi, 33))) / 2
_JUMPS = "math.floor", "math.ceil", "math.roundeven", "arith.select"


@dataclass(frozen=True, eq=False)
class Curve:
    start: SSAValue
    ops: Sequence[Operation]
    constants: Mapping[SSAValue, Tensor]

    @np.errstate(all="ignore")
    def __call__(self, x: Tensor) -> Tensor:
        values = {self.start: x}
        for op in self.ops:
            operands = (values[v] if v in values else self.constants[v] for v in op.operands)
            values[op.results[0]] = function_of(op)(*operands)
        return values[self.ops[-1].results[0]]


def is_curved(op: Operation, constants: Mapping[SSAValue, Tensor]) -> bool:
    if isinstance(op, arith.DivfOp):
        return op.rhs not in constants
    return op.dialect_name() == "math" and op.name not in (*_JUMPS, "math.absf")


def find_curves(
    ops: Sequence[Operation], constants: Mapping[SSAValue, Tensor]
) -> dict[SSAValue, Curve]:
    """For each curved op that is a function of one value, the longest curve that ends in it."""
    # The values of which each is a smooth function, nearest first: its dominators.
    above: dict[SSAValue, list[SSAValue]] = {}
    curves: dict[SSAValue, Curve] = {}
    for op in ops:
        result, varying = op.results[0], [v for v in op.operands if v not in constants]
        shared = not any(constants[v].ndim for v in op.operands if v in constants)
        if not shared or op.name in _JUMPS or any(v.type != f32 for v in (result, *varying)):
            continue
        first, *others = ([v, *above.get(v, ())] for v in varying)
        above[result] = [v for v in first if all(v in other for other in others)]
        if above[result] and is_curved(op, constants):
            cone = _cone(ops, above[result][-1], result)
            bends = [above[each.results[0]] for each in cone if is_curved(each, constants)]
            start = next(v for v in above[result] if all(v in bend for bend in bends))
            curves[result] = Curve(start, _cone(ops, start, result), constants)
    return curves


def _cone(ops: Sequence[Operation], start: SSAValue, end: SSAValue) -> list[Operation]:
    needed, cone = {end}, list[Operation]()
    for op in reversed(ops):
        if op.results[0] in needed and op.results[0] is not start:
            cone.append(op)
            needed.update(op.operands)
    return cone[::-1]


class _Row(NamedTuple):
    error: float
    low: int
    high: int
    bits: int
    coefficients: Tensor


def tabulate(
    new: Arithmetic, curve: Curve, x: Number, seen: Tensor, limit: float, *, report: bool
) -> Number:
    """The curve at `x`, which has been `seen` to take some values.

    `x` is clipped to where the curve is defined and within `limit`, as a fault if `report`.
    """
    unit = math.ldexp(1, -x.fraction)
    seen = seen[abs(curve(seen.astype(np.float64))) <= limit].astype(np.float64) / unit
    usual = np.quantile(seen if seen.size else [0], np.linspace(0, 1, 257)).clip(x.low, x.high)
    sizes = np.geomspace(1, 2.0**31, 1024)
    grid = np.concatenate([usual, sizes, [0], -sizes, np.linspace(x.low, x.high, 1024)])
    grid = np.unique(np.rint(grid).clip(x.low, x.high))
    beyond = grid[~(abs(curve(grid * unit)) <= limit)]
    below, above = beyond[beyond < usual[0]], beyond[beyond > usual[-1]]
    grid = grid[(grid > below.max(initial=-np.inf)) & (grid < above.min(initial=np.inf))]
    grid = grid if grid.size else np.rint(usual[:1])
    x = new.clip(x, grid[0] * unit, grid[-1] * unit, report=report)

    def function(at: Tensor) -> Tensor:
        return np.nan_to_num(curve(at * unit)).clip(-limit, limit)

    heights, margin = abs(function(usual)), (usual[-1] - usual[0]) / 4
    typical = max(float(np.median(heights)), heights.max() / 1024) or abs(function(grid)).max() or 1
    # As a power of two, so that a curve which levels off at 1 does so exactly.
    typical = 2.0 ** math.floor(math.log2(typical))

    def fit(low: int, high: int) -> _Row:
        bits = max(1, (low ^ high).bit_length())
        at = np.concatenate([grid[(low <= grid) & (grid <= high)], low + (high - low) * _NODES])
        at, start = np.unique(np.rint(at)), low >> bits << bits
        t = np.floor(np.ldexp(at - start, POSITION_BITS - bits)) / 2**POSITION_BITS
        y, powers = function(at), t[:, None] ** np.arange(3)
        weight = np.where((usual[0] - margin <= at) & (at <= usual[-1] + margin), 1, _UNSEEN)
        weight /= abs(y) + typical
        # A neuron rests at zero, where an error would act at every step.
        pinned = weight * np.where(at == 0, 1e6, 1)
        found = np.linalg.lstsq(powers * pinned[:, None], y * pinned)[0]
        cramped = 4 * (high - low + 1) < 1 << bits
        error = math.inf if cramped else (abs(powers @ found - y) * weight).max()
        if np.ptp(y) < (step := _TOLERANCE / 16 * typical):
            level = y[at == 0][0] if 0 in at else np.rint(y.mean() / step) * step
            return _Row(0, low, high, bits, np.array([level, 0, 0]))
        return _Row(error * (bits > 1), low, high, bits, found)

    ends = (x.low, min(x.high, -1)), (max(x.low, 0), x.high)
    rows = [fit(low, high) for low, high in ends if low <= high]
    while (worst := max(rows, key=lambda row: row.error)).error > _TOLERANCE:
        if len(_joined(rows)) >= _MOST_ROWS and worst.error < math.inf:
            break
        middle, at = worst.high >> worst.bits - 1 << worst.bits - 1, rows.index(worst)
        if middle <= worst.low:
            rows[at] = worst._replace(error=0)
        else:
            rows[at : at + 1] = fit(worst.low, middle - 1), fit(middle, worst.high)
    return _written(new, x, _joined(rows), typical)


def _joined(rows: Sequence[_Row]) -> list[_Row]:
    """Without each row that only continues a level one."""
    same = (np.array_equal(a.coefficients, b.coefficients) for a, b in pairwise(rows))
    pairs = zip(rows, (False, *same), strict=True)
    return [row for row, again in pairs if not again or row.coefficients[1:].any()]


def _written(new: Arithmetic, x: Number, rows: Sequence[_Row], typical: float) -> Number:
    real = np.array([row.coefficients for row in rows])
    room = fraction_for(float(abs(real).sum(axis=1).max()), new.wide)
    fraction = min(room, fraction_for(typical, _RESULT_BITS + 1))
    whole = np.rint(np.ldexp(real, fraction))
    ends: list[int] = []
    for row, (a, b, c) in zip(rows, whole.tolist(), strict=True):
        first, last = ((end % (1 << row.bits)) / (1 << row.bits) for end in (row.low, row.high))
        first = math.floor(first * 2**POSITION_BITS) / 2**POSITION_BITS
        for t in (first, last, min(max(-b / (2 * c) if c else 0, first), last)):
            ends += [math.floor(y := a + (b + c * t) * t) - 1, math.ceil(y) + 1]
    table = np.column_stack([[(row.low, row.bits) for row in rows], whole])
    op = TableOp.of(x.scalar.value, rows=Array.of(table, np.int32))
    return new.emit(op, fraction, *ends)
