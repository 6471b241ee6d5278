"""Kernels for scans. Real and imaginary parts are kept in planes of their own."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from xdsl.dialects.builtin import i32
from xdsl.dialects.math import AbsFOp, CosOp, SinOp

from ...dialects import ssm
from ...dialects.polynomials import MODEST, exp2, modest_exp2, multiply_add
from ...dialects.scalar import Scalar, call
from ..loops.views import View
from .products import multiplied, reduced
from .program import (
    COPY,
    Access,
    Formula,
    Kernel,
    Program,
    elementwise,
    map_into,
    mapped,
    nest,
    reshaped,
    row_major,
)

# A team shares out blocks of this many systems. Narrower ones would slow a thread that is alone.
_CHANNELS = 256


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
        width = _CHANNELS if not groups % _CHANNELS else groups
        views = [v.split(-1, groups // width, width).move(-2, axes) for v in (y, u, h, *shared)]
        program.launch(_scan_channels, views, axes + 1)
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


def _scan_channels(code: Kernel, accesses: Sequence[Access], batch: int) -> None:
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


def _scan_states(code: Kernel, accesses: Sequence[Access], outer: int, dense: bool) -> None:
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


_STEPS, _TILE, _UNROLLED = 8, 64, 8
# So few states stay in the second cache, and it is better to read the inputs in their order.
_CACHED_STATES = 2**15
# Over fewer steps, finding each channel's largest rate costs more than it saves.
_WORTH_PEAKS = 32


def _tile_width(run: int, program: Program) -> int:
    lanes = program.lanes
    widest = program.choices["tile"] * lanes if "tile" in program.choices else _TILE
    return max((w for w in range(lanes, widest + 1, lanes) if not run % w), default=run)


def _in_base_two(rate: Scalar) -> list[Scalar]:
    return [rate * math.log2(math.e)]


def _size(x: Scalar) -> list[Scalar]:
    return [call(AbsFOp, x)]


def _rotation(step: Scalar, speed: Scalar) -> list[Scalar]:
    return [call(CosOp, step * speed), call(SinOp, step * speed)]


def selectively_scanned(
    program: Program, op: ssm.SelectiveScanOp, operands: Sequence[View]
) -> list[View]:
    """Takes channels a tile at a time for a few steps, so that their state stays in the cache.

    Vectors run across the tile, with the states unrolled.
    """
    x, dt, a, b, c, skip, state, *optional = operands
    batch, time, rank, channels, heads, groups, states = op.sizes
    per_head, per_group, at = channels // heads, heads // groups, len(batch)
    run = per_group if per_head == 1 else per_head
    width = _tile_width(run, program)

    def tiled(view: View) -> View:
        """[..., channels or heads or groups, p, q] as [*batch, *tiles, p, q, lanes]."""
        count = view.shape[-3]
        sizes = groups, per_group if count > groups else 1, per_head if count > heads else 1
        view = view.split(-3, *sizes).broadcast(
            (*batch, groups, per_group, per_head, *view.shape[-2:])
        )
        view = view.pick(at + 2, 0).repeat(at, 1) if per_head == 1 else view
        return view.split(at + 2, run // width, width).move(at + 3, -1)

    def scratch(first: int, second: int) -> View:
        return View.new((*tiled(skip.repeat(1, 1).repeat(1, 1)).shape[:-3], first, second, width))

    y, final = View.new(x.shape), View.new(state.shape)
    both = [view.move(-3, -2) if op.trapezoid else view.repeat(-2, 1) for view in (state, final)]
    h = scratch(*both[0].shape[-2:])
    map_into(program, COPY, [h], tiled(both[0]))

    peaks: list[View] = []
    if len(a.shape) == 2 and per_head == 1:
        rates = scratch(1, a.shape[1])
        map_into(program, Formula("base two", _in_base_two), [rates], tiled(a.repeat(1, 1)))
        if time >= _WORTH_PEAKS:
            sizes = mapped(program, Formula("size", _size), rates.pick(-3, 0))
            peaks.append(reduced(program, sizes, -2, "maximumf"))
    else:
        map_into(program, Formula("base two", _in_base_two), [rates := View.new(a.shape)], a)
        rates = tiled(rates.repeat(1, 1) if len(a.shape) == 2 else rates.move(-3, -2))
    rates = rates.broadcast((*h.shape[:-3], time, states, width))

    def per_step(view: View) -> View:
        return tiled(view.move(-1, -2).repeat(-1, 1)).pick(-2, 0)

    def coupling(view: View) -> View:
        """[..., time, rank, groups, states] as [*batch, *tiles, time, rank, states]."""
        view = view.move(-2, at).repeat(at + 1, 1).repeat(at + 1, 1)
        view = view.move(at, at + 1) if per_head == 1 else view
        return view.broadcast((*h.shape[:-3], time, rank, states))

    views = [h, tiled(y.move(-1, -3)), tiled(x.move(-1, -3)), per_step(dt), rates]
    views += [
        coupling(b),
        coupling(c),
        tiled(skip.repeat(1, 1).repeat(1, 1)).pick(-2, 0).pick(-2, 0),
    ]
    if op.trapezoid:
        views.append(per_step(optional[0]))
    if op.rotation:
        rotations = [View.new(optional[-1].shape), View.new(optional[-1].shape)]
        map_into(program, Formula("rotation", _rotation), rotations, dt.repeat(-1, 1), optional[-1])
        views += [tiled(view.move(-3, -2)) for view in rotations]
    settings = op.trapezoid is not None, op.rotation is not None, bool(peaks)
    program.launch(_selective_scan, [*views, *peaks], *settings)
    map_into(program, COPY, [tiled(both[1])], h)
    return [y, final]


def _selective_scan(
    code: Kernel, accesses: Sequence[Access], trapezoid: bool, rotates: bool, has_peaks: bool
) -> None:
    time, state = accesses[1].view.shape[-3], accesses[0].view
    steps = 1 if state.size <= _CACHED_STATES else _STEPS
    with (
        code.loop(0, time, steps) as first,
        nest(code, accesses, len(state.shape) - 3) as (h, *rest),
        code.loop(first, (first + steps).at_most(time)) as t,
    ):
        peaks, skip = rest.pop() if has_peaks else None, rest.pop(6)
        now = [access[t] for access in rest]
        advance = partial(_selective_step, code, [h, skip, *now], trapezoid, rotates)
        if peaks is None:
            return advance(exp2)

        def look(k: Scalar, found: Sequence[Scalar]) -> list[Scalar]:
            largest = call(AbsFOp, now[2][k].load()) * peaks[k].load()
            return [found[0] + (largest <= MODEST).to(i32)]

        (modest,) = code.fold(0, width := state.shape[-1], [code.constant(0, i32)], look)
        code.branch(modest.equals(width), partial(advance, modest_exp2), partial(advance, exp2))


def _selective_step(
    code: Kernel,
    accesses: Sequence[Access],
    trapezoid: bool,
    rotates: bool,
    power: Callable[[Scalar], Scalar],
) -> None:
    """One step of one tile."""
    h, skip, y, x, dt, rates, b, c, *optional = accesses
    rank, (states, width) = y.view.shape[0], h.view.shape[-2:]
    # A decay for each state takes registers, of which narrower processors have half as many.
    usual = _UNROLLED // 2 if code.lanes < 16 and rates.view.strides[0] else _UNROLLED
    most = max(1 + rotates, code.choices.get("unroll", usual))
    unrolled = max(n for n in range(1 + rotates, most + 1, 1 + rotates) if not states % n)
    if unrolled < states:
        with code.loop(0, width) as k:
            for r in range(rank):
                y[r][k].store(skip[k].load() * x[r][k].load())
    with code.loop(0, states // unrolled) as block, code.loop(0, width) as k:
        step, given = dt[k].load(), [x[r][k].load() for r in range(rank)]
        sums = [
            y[r][k].load() if unrolled < states else skip[k].load() * given[r] for r in range(rank)
        ]
        places = [block * unrolled + n for n in range(unrolled)]
        old = [h[0][n][k].load() for n in places]
        now = step * optional[0][k].load() if trapezoid else step
        if trapezoid:
            old = [
                multiply_add(step - now, h[1][n][k].load(), v)
                for n, v in zip(places, old, strict=True)
            ]
        if rotates:
            for pair in range(unrolled // 2):
                cos, sin = (z[block * (unrolled // 2) + pair][k].load() for z in optional[-2:])
                real, imaginary = old[2 * pair : 2 * pair + 2]
                old[2 * pair] = multiply_add(real, cos, imaginary * sin)
                old[2 * pair + 1] = imaginary * cos - real * sin
        given = given if trapezoid else [value * step for value in given]
        decay = None
        for n, value in zip(places, old, strict=True):
            if decay is None or rates.view.strides[0]:
                decay = power(step * rates[n][k].load())
            drive = given[0] * b[0][n].load()
            for r in range(1, rank):
                drive = multiply_add(given[r], b[r][n].load(), drive)
            if trapezoid:
                h[1][n][k].store(drive)
            new = multiply_add(decay, value, drive * now if trapezoid else drive)
            h[0][n][k].store(new)
            sums = [multiply_add(new, c[r][n].load(), sums[r]) for r in range(rank)]
        for r in range(rank):
            y[r][k].store(sums[r])
