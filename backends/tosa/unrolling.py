"""Writing out the steps of scans, since Vela takes no loops.

Only the recurrence itself is repeated. What drives it and what is read from it are computed for
all steps at once, as [batch, time, ...], and no state passes through an 8-bit product on its way
to the next step.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import ssm
from ...dialects.levels import STATIC
from ...dialects.nn import shape_of
from ...dialects.ports.tensors import remember_batch
from ...dialects.tensors import Tensors
from ...lowering.rewriting import Pass
from ...lowering.tensor.constants import constant_of
from ...lowering.tensor.rewriting import rewrite_tensors
from ...support.diagnostics import NmcError
from .legalisation import tensor_models

MAX_STEPS = 256
# A matrix of fewer entries is cheap to apply element by element, in 16 bits.
_WORTH_A_PRODUCT = 1024

_Parts: TypeAlias = list[SSAValue]
"""A real tensor, or the real and imaginary parts of a complex one."""


def _split(new: Tensors, x: SSAValue, paired: bool) -> _Parts:
    if not paired:
        return [x]
    return [new.reshape(new.slice(x, -1, k, k + 1), shape_of(x)[:-1]) for k in (0, 1)]


def _joined(new: Tensors, parts: _Parts) -> SSAValue:
    return new.concat([new.reshape(x, (*shape_of(x), 1)) for x in parts], -1)


def _product(new: Tensors, a: _Parts, h: _Parts) -> _Parts:
    return [new.mul(a[0], h[0])] if len(a) == 1 else [*new.complex_mul(a, h)]


def _sum(new: Tensors, x: SSAValue, axis: int) -> SSAValue:
    if (shape := shape_of(x))[axis] > 1:
        return new.reduce("sum", x, axis)
    return new.reshape(x, [n for k, n in enumerate(shape) if k != axis % len(shape)])


def _times(new: Tensors, matrices: SSAValue, x: SSAValue, wide: bool = False) -> SSAValue:
    """[groups, outputs, inputs] times [batch, time, groups, inputs]."""
    groups, outputs, inputs = shape_of(matrices)
    if not wide and groups == 1 and outputs * inputs >= _WORTH_A_PRODUCT:
        return new.linear(x, new.reshape(matrices, (outputs, inputs)))
    return _sum(new, new.mul(new.reshape(x, (*shape_of(x)[:-1], 1, inputs)), matrices), -1)


def _recur(
    new: Tensors, carry: Callable[[_Parts, int], _Parts], drive: _Parts, start: _Parts | None
) -> tuple[_Parts, _Parts]:
    """`h = carry(h) + drive`, from `start` or zero. Gives all states, and the last."""
    h, states = start, list[_Parts]()
    for t in range(shape_of(drive[0])[1]):
        now = [new.slice(x, 1, t, t + 1) for x in drive]
        states.append(h := now if h is None else list(map(new.add, carry(h, t), now)))
    return [new.concat(part, 1) for part in zip(*states, strict=True)], states[-1]


def _is_zero(value: SSAValue) -> bool:
    return (known := constant_of(value)) is not None and not known.any()


def _linear(new: Tensors, op: ssm.ScanOp) -> tuple[SSAValue, SSAValue]:
    groups, states, inputs, pair = op.systems
    a, b, c = (_split(new, x, bool(pair)) for x in (op.a, op.b, op.c))
    u = new.reshape(op.input, (-1, shape_of(op.input)[-2], groups, inputs))
    start = _split(new, new.reshape(op.state, (-1, 1, groups, states, *pair)), bool(pair))

    def carry(h: _Parts, t: int) -> _Parts:
        dense = op.transition.data == "dense"
        return [_times(new, a[0], h[0], wide=True)] if dense else _product(new, a, h)

    drive = [_times(new, part, u) for part in b]
    every, last = _recur(new, carry, drive, None if _is_zero(op.state) else start)
    y = [_times(new, *parts) for parts in zip(c, every, strict=True)]
    return new.sub(*y) if pair else y[0], _joined(new, last)


def _selective(new: Tensors, op: ssm.SelectiveScanOp) -> tuple[SSAValue, SSAValue]:
    batch, time, rank, channels, heads, groups, states = op.sizes
    lead, rotates = (math.prod(batch), time), op.rotation is not None
    by_head = (heads, channels // heads, *((states // 2, 2) if rotates else (states,)))

    def per_head(x: SSAValue) -> SSAValue:
        return new.reshape(x, (*lead, heads, 1, -1))

    def parts(x: SSAValue) -> _Parts:
        return _split(new, new.reshape(x, (lead[0], -1, *by_head)), rotates)

    dt, x = per_head(op.dt), new.reshape(op.input, (*lead, rank, groups, -1, 1))
    b, c = (new.reshape(v, (*lead, rank, groups, 1, states)) for v in (op.b, op.c))
    a = per_head(op.a) if len(shape_of(op.a)) > 2 else new.reshape(op.a, (heads, 1, -1))
    decay = [new.apply("exp", new.mul(dt, a))]
    if op.rotation:
        angle = new.mul(dt, per_head(op.rotation))
        rotation = new.apply("cos", angle), new.mul(new.apply("sin", angle), -1.0)
        decay = [new.mul(decay[0], part) for part in rotation]
    state = new.reshape(op.state, (lead[0], -1, channels, states))
    start = None if _is_zero(op.state) else parts(new.slice(state, 1, 0, 1))
    kept: list[SSAValue] = []
    if op.trapezoid:
        u = new.reshape(_sum(new, new.mul(x, b), 2), (*lead, channels, states))
        before = new.slice(new.concat([new.slice(state, 1, 1, 2), u], 1), 1, 0, -1)
        now = new.mul(per_head(op.trapezoid), dt)
        rest = new.sub(dt, now)
        carried = _product(new, decay, [new.mul(part, rest) for part in parts(before)])
        drive = [new.add(new.mul(p, now), q) for p, q in zip(parts(u), carried, strict=True)]
        kept = [new.slice(u, 1, -1, None)]
    else:
        spread = (*lead, 1, heads, 1)
        scaled = new.mul(new.reshape(x, (*lead, rank, heads, -1)), new.reshape(dt, spread))
        drive = parts(_sum(new, new.mul(new.reshape(scaled, shape_of(x)), b), 2))

    def carry(h: _Parts, t: int) -> _Parts:
        return _product(new, [new.slice(part, 1, t, t + 1) for part in decay], h)

    every, last = _recur(new, carry, drive, start)
    h = new.reshape(_joined(new, every), (*lead, 1, groups, -1, states))
    y = new.reshape(_sum(new, new.mul(h, c), -1), shape_of(op.input))
    final = new.reshape(_joined(new, last), (lead[0], 1, channels, states))
    y = y if _is_zero(op.skip) else new.add(y, new.mul(op.input, op.skip))
    return y, new.concat([final, *kept], 1)


@dataclass
class UnrollRecurrence(RewritePattern):
    """Writes a scan's recurrence step by step, and the rest of it for all steps at once."""

    max_steps: int

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: ssm.ScanOp | ssm.SelectiveScanOp, rewriter: PatternRewriter, /
    ) -> None:
        if (steps := shape_of(op.output)[op.time_axis]) > self.max_steps:
            raise NmcError(
                f"{op.name} has {steps} steps, but at most {self.max_steps} are unrolled",
                op,
                hint="compile a shorter piece and pass its final state back in, "
                f"or give --option max_steps={steps}",
            )
        new = Tensors(rewriter)
        y, final = _linear(new, op) if isinstance(op, ssm.ScanOp) else _selective(new, op)
        rewriter.replace(op, [], [*map(new.reshape, (y, final), map(shape_of, op.results))])


@dataclass(frozen=True)
class UnrollScans(Pass):
    """Write each step of each scan as `nn` ops. A scan of more than `max_steps` is refused."""

    name = "unroll-scans"
    needs, leaves = (STATIC,), ()
    max_steps: int = MAX_STEPS

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in tensor_models(op):
            remember_batch(function)
        rewrite_tensors(op, UnrollRecurrence(self.max_steps))
