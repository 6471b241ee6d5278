"""Kernels for `ssm.scan`. Real and imaginary parts are kept in planes of their own."""

from collections.abc import Sequence

import numpy as np

from ...dialects import ssm
from ...dialects.polynomials import multiply_add
from ...dialects.scalar import Scalar
from ..loops.code import Code
from ..loops.views import View
from .maps import COPY, Formula, elementwise, map_into, mapped, reshaped, row_major
from .products import multiplied
from .program import Access, Program, nest


def _product(x: Scalar, y: Scalar) -> list[Scalar]:
    return [x * y]


def scanned(program: Program, op: ssm.ScanOp, operands: Sequence[View]) -> list[View]:
    u, a, b, c, state = operands
    (groups, states, inputs, pair), dense = op.systems, op.transition.data == "dense"
    if not pair:
        a, b, c, state = (view.repeat(-1, 1) for view in (a, b, c, state))
    else:
        conjugate = View.of(np.array([1, -1]))
        known = c.values
        c = (
            mapped(program, Formula("nn.mul", _product), c, conjugate)
            if known is None
            else View.of(known * [1, -1])
        )
    *batch, time, _ = u.shape
    planes, axes = state.shape[-1], len(batch)
    if inputs == c.shape[1] == 1 and not dense:
        system = [row_major(program, v.transpose(1, 2, 0)) for v in (a, b.pick(2, 0), c.pick(1, 0))]
        y, h = View.new(u.shape), View.new((*batch, states, planes, groups))
        map_into(program, COPY, [final := h.move(-1, -3)], state)
        shared = [view.broadcast(h.shape) for view in system]
        program.launch(_scan_channels, [y, u, h, *shared], axes)
        return [y, final if pair else final.pick(-1, 0)]

    width = planes * states
    into = reshaped(program, b.transpose(0, 2, 3, 1), (groups, inputs, width))
    out_of = reshaped(program, c.transpose(0, 3, 2, 1), (groups, width, c.shape[1]))
    h = multiplied(program, u.split(-1, groups, inputs).move(-2, -3), into)
    each = h.split(-1, planes, states)
    a = row_major(program, a.pick(-1, 0).move(1, 2) if dense else a.move(1, 2))
    views = [each, state.move(-1, -2), a.broadcast((*batch, *a.shape))]
    program.launch(_scan_states, views, axes + 1, dense)
    y = multiplied(program, h, out_of).move(-3, -2)
    final = each.pick(-3, time - 1).move(-1, -2)
    return [reshaped(program, y, op.output_shape()), final if pair else final.pick(-1, 0)]


def _advanced(a: Sequence[Scalar], h: Sequence[Scalar], drive: Sequence[Scalar]) -> list[Scalar]:
    """`a * h + drive`, in one plane or two."""
    sums = [multiply_add(a[0], old, new) for old, new in zip(h, drive, strict=True)]
    if len(h) == 1:
        return sums
    return [multiply_add(0 - a[1], h[1], sums[0]), multiply_add(a[1], h[0], sums[1])]


def _scan_channels(code: Code, accesses: Sequence[Access], batch: int) -> None:
    """A system for each channel, with vectors across the channels."""
    with nest(code, accesses, batch) as (y, u, *system), code.loop(0, y.view.shape[0]) as t:
        now, given = y[t], u[t]
        elementwise(code, [now, given], Formula("zero", _zero))
        planes, channels = system[0].view.shape[1:]
        with nest(code, system, 1) as (h, a, b, c), code.loop(0, channels) as k:
            old, decay, gain, read = ([x[p][k].load() for p in range(planes)] for x in (h, a, b, c))
            total, x = now[k].load(), given[k].load()
            for p, new in enumerate(_advanced(decay, old, [part * x for part in gain])):
                h[p][k].store(new)
                total = multiply_add(read[p], new, total)
            now[k].store(total)


def _zero(x: Scalar) -> list[Scalar]:
    return [x.like(0)]


def _scan_states(code: Code, accesses: Sequence[Access], outer: int, dense: bool) -> None:
    """Turns each step's drive into its state, with vectors across the states."""
    with nest(code, accesses, outer) as (h, initial, a):
        time, planes, states = h.view.shape

        def step(now: Access, before: Access) -> None:
            with code.loop(0, states if dense else 1) as m, code.loop(0, states) as n:
                decay = [a[m if dense else p][n].load() for p in range(planes)]
                old = [before[p][m if dense else n].load() for p in range(planes)]
                drive = [now[p][n].load() for p in range(planes)]
                for p, new in enumerate(_advanced(decay, old, drive)):
                    now[p][n].store(new)

        step(h[0], initial)
        with code.loop(1, time) as t:
            step(h[t], h[t - 1])
