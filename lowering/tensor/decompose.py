"""Compound ops in terms of simpler ones, for lowerings that have no kernel of their own."""

import math
from collections.abc import Sequence

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ...dialects import nn, ssm
from ...dialects.nn import shape_of
from ...dialects.scans import Scans
from .writing import apply_rules


def _softmax(new: Scans, op: nn.SoftmaxOp) -> list[SSAValue]:
    peak = new.reduce("max", op.input, op.dimension, keep=True)
    powers = new.apply("exp", new.sub(op.input, peak))
    return [new.div(powers, new.reduce("sum", powers, op.dimension, keep=True))]


def _causal_conv(new: Scans, op: ssm.CausalConvOp) -> list[SSAValue]:
    steps, line = shape_of(op.input)[-2], new.concat([op.state, op.input], -2)
    taps = new.swap(op.kernel)
    total, *rest = (
        new.mul(new.slice(line, -2, k, k + steps), new.slice(taps, 0, k, k + 1))
        for k in range(shape_of(taps)[0])
    )
    for term in rest:
        total = new.add(total, term)
    return [total, new.slice(line, -2, steps, None)]


def _delay(new: Scans, op: ssm.DelayOp) -> list[SSAValue]:
    size = math.prod(shape := shape_of(op.input))
    line = new.concat([new.reshape(op.input, (1, *shape)), op.history], 0)
    places = op.steps.values.astype(np.int64) * size + np.arange(size)
    delayed = new.gather(new.reshape(line, (-1,)), places.reshape(shape))
    return [delayed, new.slice(line, 0, 0, -1)]


def _scan(new: Scans, op: ssm.ScanOp) -> list[SSAValue] | None:
    """Products by B and C, around a scan in which each state has its own input and output."""
    (groups, states, inputs, pair), (*batch, time, _) = op.systems, shape_of(op.input)
    outputs, parts = shape_of(op.c)[1], math.prod(pair)
    if op.transition.data == "dense" or inputs == outputs == 1 or states == 1:
        return None
    into = new.reshape(new.swap(op.b, 1, 2), (groups, inputs, states * parts))
    signed = new.mul(op.c, np.array([1, -1])) if pair else op.c
    out_of = new.swap(new.reshape(signed, (groups, outputs, states * parts)))

    def product(x: SSAValue, matrices: SSAValue) -> SSAValue:
        if groups == 1:
            return new.matmul(x, new.reshape(matrices, shape_of(matrices)[1:]))
        y = new.matmul(new.swap(new.reshape(x, (*batch, time, groups, -1)), -3, -2), matrices)
        return new.reshape(new.swap(y, -3, -2), (*batch, time, -1))

    count = groups * states
    b, c = (np.eye(2), np.diag([1, -1])) if pair else (np.ones(1), np.ones(1))
    h, final = new.scan(
        op.transition.data,
        product(op.input, into),
        new.reshape(op.a, (count, 1, *pair)),
        np.broadcast_to(b, (count, 1, parts, *pair)),
        np.broadcast_to(c, (count, parts, *pair))[:, :, None],
        state=new.reshape(op.state, (*batch, count, 1, *pair)),
    )
    return [product(h, out_of), new.reshape(final, shape_of(op.state))]


def decompose(module: ModuleOp, *kinds: type[Operation]) -> None:
    """Replace the ops of `kinds`: any of softmax, average pool, causal convolution and delay.

    A diagonal scan with several inputs or outputs gives up its products.
    """

    def rule(new: Scans, op: Operation) -> Sequence[SSAValue] | None:
        match op if isinstance(op, kinds) else None:
            case nn.SoftmaxOp() as softmax:
                return _softmax(new, softmax)
            case nn.AvgPool2dOp() as pool:
                total = new.pool2d("sum", pool.input, pool.window)
                return [new.mul(total, 1 / math.prod(pool.window.size))]
            case ssm.CausalConvOp() as conv:
                return _causal_conv(new, conv)
            case ssm.ScanOp() as scan:
                return _scan(new, scan)
            case ssm.DelayOp() as delay:
                return _delay(new, delay)
            case _:
                return None

    apply_rules(module, rule)
