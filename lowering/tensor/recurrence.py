"""One step of a scan as `nn` ops, for targets that loop over it or unroll it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import ssm
from ...dialects.nn import shape_of
from ...dialects.tensors import Tensors

Scan: TypeAlias = ssm.ScanOp | ssm.SelectiveScanOp
Step: TypeAlias = Callable[[Tensors, Sequence[SSAValue], SSAValue], tuple[SSAValue, SSAValue]]
"""Takes one step of each of the op's `per_step`, and the state. Gives the output and next state.

Steps keep their time axis, with size 1. States have the shape of the op's own.
"""


def step_of(new: Tensors, op: Scan) -> Step:
    """Write what all steps share, and give the function that writes one step."""
    step = _linear(new, op) if isinstance(op, ssm.ScanOp) else _selective(op)
    shape, axis = shape_of(op.output), op.time_axis

    def shaped(new: Tensors, now: Sequence[SSAValue], state: SSAValue) -> tuple[SSAValue, SSAValue]:
        y, following = step(new, now, state)
        y = new.reshape(y, (*shape[:axis], 1, *shape[axis + 1 :]))
        return y, new.reshape(following, shape_of(state))

    return shaped


@dataclass
class UnrollScan(RewritePattern):
    """Writes out every step of a scan that has at most `most` of them."""

    most: float = math.inf

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Scan, rewriter: PatternRewriter, /) -> None:
        new = Tensors(rewriter)
        if shape_of(op.output)[op.time_axis] > self.most:
            return
        step, state, axis, outputs = step_of(new, op), op.initial, op.time_axis, list[SSAValue]()
        for t in range(shape_of(op.output)[axis]):
            y, state = step(new, [new.slice(x, axis, t, t + 1) for x in op.per_step], state)
            outputs.append(y)
        rewriter.replace(op, [], [new.concat(outputs, axis), state])


def _times(new: Tensors, matrices: SSAValue, x: SSAValue) -> SSAValue:
    """[groups, outputs, inputs] times the vectors in `x`, as [rows, groups, outputs]."""
    groups, outputs, inputs = shape_of(matrices)
    if groups == 1:
        y = new.linear(new.reshape(x, (-1, inputs)), new.reshape(matrices, (outputs, inputs)))
        return new.reshape(y, (-1, 1, outputs))
    if inputs == 1:
        return new.mul(new.reshape(x, (-1, groups, 1)), new.reshape(matrices, (groups, outputs)))
    return new.reduce("sum", new.mul(new.reshape(x, (-1, groups, 1, inputs)), matrices))


def _rotated(new: Tensors, pairs: SSAValue, real: SSAValue, imaginary: SSAValue) -> SSAValue:
    """Adjacent elements as complex numbers, times others whose parts have a last axis of 1."""
    shape = shape_of(pairs)
    pairs = new.reshape(pairs, (*shape[:-1], -1, 2))
    parts = new.complex_mul((real, imaginary), [new.slice(pairs, -1, k, k + 1) for k in (0, 1)])
    return new.reshape(new.concat(parts, -1), shape)


def _linear(new: Tensors, op: ssm.ScanOp) -> Step:
    (groups, _, inputs, pair), b, c = op.systems, op.b, op.c
    parts = [new.slice(op.a, -1, k, k + 1) for k in range(2 * len(pair))]
    if pair:
        b = new.reshape(new.swap(b), (groups, -1, inputs))
        c = new.reshape(new.mul(c, np.array([1.0, -1.0])), (*shape_of(c)[:2], -1))

    def step(new: Tensors, now: Sequence[SSAValue], state: SSAValue) -> tuple[SSAValue, SSAValue]:
        h = new.reshape(state, (-1, *shape_of(b)[:2]))
        if pair:
            h = _rotated(new, h, *parts)
        else:
            h = _times(new, op.a, h) if op.transition.data == "dense" else new.mul(op.a, h)
        h = new.add(h, _times(new, b, now[0]))
        return _times(new, c, h), h

    return step


def _selective(op: ssm.SelectiveScanOp) -> Step:
    batch, _, rank, channels, heads, groups, states = op.sizes
    rows = math.prod(batch)

    def step(new: Tensors, now: Sequence[SSAValue], state: SSAValue) -> tuple[SSAValue, SSAValue]:
        def spread(x: SSAValue) -> SSAValue:
            """From an entry for each head or group, in the last axis but one, to the channels."""
            *lead, count, width = shape_of(x)
            if count in (1, channels):
                return x
            x = new.reshape(x, (-1, count, 1, width))
            x = new.broadcast(x, (math.prod(lead), count, channels // count, width))
            return new.reshape(x, (*lead, channels, width))

        def over_rank(x: SSAValue) -> SSAValue:
            return new.reduce("sum", x, 1) if rank > 1 else new.reshape(x, (rows, channels, states))

        given = iter(now)
        x = new.reshape(next(given), (rows, rank, channels, 1))
        dt = new.reshape(next(given), (rows, heads, 1))
        a = new.reshape(next(given), (rows, heads, -1)) if len(shape_of(op.a)) > 2 else op.a
        b, c = (spread(new.reshape(next(given), (rows, rank, groups, states))) for _ in "BC")
        h, last = new.reshape(state, (rows, -1, states)), None
        if op.trapezoid is None:
            added = over_rank(new.mul(new.mul(new.reshape(spread(dt), (rows, 1, -1, 1)), x), b))
        else:
            share = new.mul(new.reshape(next(given), (rows, heads, 1)), dt)
            h, before = new.slice(h, 1, 0, channels), new.slice(h, 1, channels, None)
            h = new.add(h, new.mul(spread(new.sub(dt, share)), before))
            last = over_rank(new.mul(x, b))
            added = new.mul(spread(share), last)
        if op.rotation is not None:
            angle = new.mul(dt, new.reshape(next(given), (rows, heads, -1)))
            parts = new.apply("cos", angle), new.mul(new.apply("sin", angle), -1.0)
            real, imaginary = (new.reshape(spread(p), (rows, -1, states // 2, 1)) for p in parts)
            h = _rotated(new, h, real, imaginary)
        h = new.add(new.mul(spread(new.apply("exp", new.mul(dt, a))), h), added)
        y = new.reduce("sum", new.mul(new.reshape(h, (rows, 1, channels, states)), c))
        y = new.add(y, new.mul(op.skip, new.reshape(x, (rows, rank, channels))))
        return y, h if last is None else new.concat([h, last], 1)

    return step
