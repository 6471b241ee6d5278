"""Kernels that combine many elements into one: products, convolutions, reductions and pools.

Matrix products and convolutions are one kernel, which keeps a tile of sums in registers.
"""

import functools
import itertools
import math
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import f32

from ...dialects.arrays import Shape
from ...dialects.loops import PrefetchOp
from ...dialects.polynomials import multiply_add
from ...dialects.scalar import Scalar, call
from ...dialects.window import Window
from ..loops.views import Loops, View, merged, pieces
from .program import (
    COPY,
    Access,
    Formula,
    Kernel,
    Program,
    at_turn,
    elementwise,
    loops_of,
    map_into,
    mapped,
    nest,
    padded,
    row_major,
    turns,
)

_PANEL_VECTORS = 2
# With fewer rows than this, a tile waits for its own multiply-adds.
_FEWEST_BUSY_ROWS = 4
# Rows whose addresses differ by multiples of 4 KiB share a set of the cache, which has few ways.
_CACHE_SETS, _LINE, _CACHE_WAYS = 64, 16, 8
# More weights than this do not stay in the second cache.
_CACHED = 2**17

_MOST_UNROLLED_TAPS = 49
# Longer sums are taken in blocks, so that their rounding errors stay small.
_BLOCK = 2048
_COMBINE: dict[str, Callable[[Scalar, Scalar], Scalar]] = {
    "add": operator.add,
    "maximumf": partial(call, arith.MaximumfOp),
}


@dataclass(frozen=True)
class Epilogue:
    """An elementwise op that is applied to each tile while it is still in the cache.

    Its operands are as broadcast to the product's shape, with None for the product itself.
    """

    formula: Formula
    operands: Sequence[View | None]

    def views(self, product: View) -> list[View]:
        return [product if x is None else x.broadcast(product.shape) for x in self.operands]


def _panel(program: Program) -> int:
    return program.choices.get("tile", _PANEL_VECTORS)


def _tile(shape: Shape, strides: Shape, program: Program) -> tuple[int, int]:
    """The rows and columns of pixels whose sums are held at once."""
    registers, panel = 32 if program.lanes == 16 else 16, _panel(program)
    most = program.choices.get("unroll", max(1, (registers - panel - 1) // panel))

    def cost(tile: tuple[int, int]) -> tuple[bool, float, int, int]:
        places = (r * strides[0] + c * strides[1] for r, c in np.ndindex(tile))
        crowded = max(Counter(line % _CACHE_SETS for line in {p // _LINE for p in places}).values())
        parts = list(itertools.product(*map(pieces, shape, tile)))
        work = sum(r[1] * c[1] * (max(r[2] * c[2], _FEWEST_BUSY_ROWS) + 0.5) for r, c in parts)
        return crowded > _CACHE_WAYS, work, len(parts), tile[0]

    rows = range(1, min(most, shape[0]) + 1)
    return min(((r, c) for r in rows for c in range(1, min(most // r, shape[1]) + 1)), key=cost)


def contract(
    program: Program, left: View, right: View, results: Sequence[View], formula: Formula | None
) -> None:
    """[..., rows, columns, *inner] by [..., *inner, outputs], as [..., rows, columns, outputs].

    The first of `results` takes the sums, and the others are the operands of `formula`.
    """
    batch = results[0].shape[:-3]
    axis = len(batch)
    pixels, inner = left.shape[axis : axis + 2], left.shape[axis + 2 :]
    tile = _tile(pixels, left.strides[axis : axis + 2], program)
    for first, panels, width in pieces(right.shape[-1], _panel(program) * program.lanes):
        weights = right.split(-1, panels, width, start=first).move(-2, axis)
        if weights.values is not None or weights.strides[-1] != 1 or pixels != tile:
            weights = row_major(program, weights)
        views = [weights.broadcast((*batch, panels, *inner, width))]
        sliced = [view.split(-1, panels, width, start=first).move(-2, axis) for view in results]
        parts = list(itertools.product(*map(pieces, pixels, tile)))
        # The weights are repeated for each tile, so that the views tell how much work there is.
        views[0] = views[0].repeat(axis + 1, sum(r[1] * c[1] for r, c in parts))
        views += [
            view.split(axis + 2, *columns[1:], start=columns[0])
            .split(axis + 1, *rows[1:], start=rows[0])
            .move(axis + 3, axis + 2)
            for rows, columns in parts
            for view in (left.repeat(axis, panels), *sliced)
        ]
        program.launch(_product, views, axis + 1, len(parts), formula)


def _product(
    code: Kernel, accesses: Sequence[Access], outer: int, parts: int, formula: Formula | None
) -> None:
    """Each panel of weights meets all its tiles, of up to four sizes, while it is in the cache."""
    loops, each = loops_of(accesses, outer), len(accesses[1:]) // parts
    tiles, *_, width = accesses[0].view.shape[outer:]
    with code.share(turns(loops) * tiles) as turn:
        panel, tile = divmod(turn, tiles)
        weights, *rest = (access.inside(outer) for access in at_turn(accesses, loops, panel))
        weights, ahead = weights.inside(1), None
        if weights.view.buffer.size > _CACHED and weights.view.is_row_major and tiles > 1:
            step = -(-width // tiles)
            strides = tuple(stride // width * step for stride in weights.view.strides)
            at = weights.at + weights.view.size + tile * (weights.view.size // width * step)
            ahead = Access(weights.memory, replace(weights.view, strides=strides), at)

        def write(own: Sequence[Access], first: int) -> None:
            placed = at_turn(own, loops_of(own, 2), tile - first)
            _one_tile(code, weights, ahead, [access.inside(2) for access in placed], formula)

        def choose(left: Sequence[Access], first: int) -> None:
            own, stop = left[:each], first + turns(loops_of(left[:each], 2))
            if stop == tiles:
                return write(own, first)
            code.branch(tile < stop, partial(write, own, first), partial(choose, left[each:], stop))

        choose(rest, 0)


def _one_tile(
    code: Kernel,
    weights: Access,
    ahead: Access | None,
    accesses: Sequence[Access],
    formula: Formula | None,
) -> None:
    """While it sums, a tile fetches its part of the next panel, which is `ahead`."""
    patches, result, *operands = accesses
    *pixels, width = result.view.shape
    vectors = [(k, min(code.lanes, width - k)) for k in range(0, width, code.lanes)]
    tile, lengths = list(np.ndindex(*pixels)), sorted({lanes for _, lanes in vectors})
    walked = [patches, weights, *filter(None, [ahead])]
    strides = [patches.view.strides[2:], *(access.view.strides[:-1] for access in walked[1:])]

    def add(loops: Loops, now: Sequence[Access], sums: Sequence[Scalar]) -> Sequence[Scalar]:
        if loops:
            return code.fold(
                0,
                loops[0][0],
                sums,
                lambda k, held: add(loops[1:], at_turn(now, loops[:1], k), held),
            )
        x, w, *later = now
        for access in later:
            code.builder.insert(PrefetchOp(access.memory.value, access.at.value))
        row = [w.memory.vector(w.moved(start, 1).at, lanes) for start, lanes in vectors]
        before, after = iter(sums), list[Scalar]()
        for r, c in tile:
            value = x[r][c].load()
            factors = {n: code.splat(value, n).value for n in lengths}
            for part, (_, n) in zip(row, vectors, strict=True):
                after.append(code.emit(vector.FMAOp(factors[n], part.value, next(before).value)))
        return after

    zeros = [code.splat(code.constant(0, f32), lanes) for _, lanes in vectors]
    sums = iter(add(merged(patches.view.shape[2:], strides), walked, zeros * len(tile)))
    for (r, c), (start, _) in itertools.product(tile, vectors):
        result[r][c][start].store(next(sums))
    if formula is not None:
        elementwise(code, [result, *operands], formula)


def multiplied(program: Program, lhs: View, rhs: View, epilogue: Epilogue | None = None) -> View:
    """[..., rows, inner] by [..., inner, columns]."""
    batch = np.broadcast_shapes(lhs.shape[:-2], rhs.shape[:-2])
    result = View.new((*batch, lhs.shape[-2], rhs.shape[-1]))
    views = [lhs.broadcast((*batch, *lhs.shape[-2:])), result]
    views += epilogue.views(result) if epilogue else []
    rhs = rhs.broadcast((1,) * (len(result.shape) - len(rhs.shape)) + rhs.shape)
    flat = [
        part
        for view in views
        if (part := view.reshape((view.size // view.shape[-1], view.shape[-1])))
    ]
    if set(rhs.shape[:-2]) <= {1} and len(flat) == len(views):
        views, rhs = flat, replace(rhs, shape=rhs.shape[-2:], strides=rhs.strides[-2:])
    left, *results = (view.repeat(-3, 1) for view in views)
    contract(program, left, rhs, results, epilogue and epilogue.formula)
    return result


def convolved(
    program: Program, x: View, kernel: View, window: Window, groups: int, epilogue: Epilogue | None
) -> View:
    """Convolve `x`, which may have any layout. The result has its channels last in memory."""
    axis, (outputs, channels, *_) = len(x.shape) - 3, kernel.shape
    patches = padded(program, x, window.padding, 0).windows(window)
    shape = (*x.shape[:axis], outputs, *patches.shape[-4:-2])
    result = View.new(shape, [*range(axis), axis + 1, axis + 2, axis])
    right = kernel.split(0, groups, outputs // groups).move(1, -1)
    left = patches.split(axis, groups, channels).move(axis + 1, -3)
    if abs(x.strides[axis]) < abs(x.strides[-1]):
        left, right = left.move(-3, -1), right.move(1, 3)
    results = [
        view.split(axis, groups, outputs // groups).move(axis + 1, -1)
        for view in (result, *(epilogue.views(result) if epilogue else ()))
    ]
    right = right.broadcast((1,) * axis + right.shape)
    contract(program, left, right, results, epilogue and epilogue.formula)
    return result


def _all_of(kind: str) -> Formula:
    def compute(*values: Scalar) -> list[Scalar]:
        return [functools.reduce(_COMBINE[kind], values)]

    return Formula(("all", kind), compute)


def reduced(program: Program, view: View, axis: int, kind: str) -> View:
    """Reduce along an axis. `kind` is add or maximumf."""
    view = view.move(axis, -1)
    blocks, rest = divmod(length := view.shape[-1], _BLOCK)
    if kind == "add" and blocks > 1:
        parts = [reduced(program, view.split(-1, blocks, _BLOCK), -1, kind)]
        parts += [view.slice(-1, length - rest, rest)] if rest else []
        return mapped(program, _all_of(kind), *(reduced(program, p, -1, kind) for p in parts))
    order = view.pick(-1, 0).order
    result = View.new(view.shape[:-1], order)
    views = [result.transpose(*order), view.transpose(*order, -1)]
    program.launch(
        _along if view.strides[-1] == 1 and length >= program.lanes else _across, views, kind
    )
    return result


def _along(code: Kernel, accesses: Sequence[Access], kind: str) -> None:
    """Write a reduction whose vectors run along the axis that is reduced."""
    lanes, combine, length = code.lanes, _COMBINE[kind], accesses[1].view.shape[-1]
    whole = length - length % lanes
    with nest(code, accesses) as (result, row):
        (partial,) = code.fold(
            lanes,
            whole,
            [row.memory.vector(row.at, lanes)],
            lambda k, held: [combine(held[0], row.memory.vector(row[k].at, lanes))],
            lanes,
        )
        how = vector.CombiningKindAttr(vector.CombiningKindFlag(kind))
        first = code.emit(
            vector.ReductionOp.build(
                operands=[partial.value, None],
                result_types=[row.memory.element],
                properties={"kind": how},
            )
        )
        (total,) = code.fold(
            whole, length, [first], lambda k, held: [combine(held[0], row[k].load())]
        )
        result.store(total)


def _across(code: Kernel, accesses: Sequence[Access], kind: str) -> None:
    """Write a reduction whose vectors run along the result's last axis."""
    with nest(code, accesses, max(0, len(accesses[0].view.shape) - 1)) as (result, source):
        slices = replace(source, view=source.view.move(-1, 0))
        elementwise(code, [result, slices[0]], COPY)
        with code.loop(1, slices.view.shape[0]) as k:
            elementwise(code, [result, result, slices[k]], _all_of(kind))


def _taps(patches: View) -> list[View]:
    return [
        patches.pick(-2, row).pick(-1, column) for row, column in np.ndindex(patches.shape[-2:])
    ]


def pooled(program: Program, view: View, window: Window, kind: str) -> View:
    fill = 0 if kind == "add" else -math.inf
    patches = padded(program, view, window.padding, fill).windows(window)
    if math.prod(window.size) > _MOST_UNROLLED_TAPS:
        return reduced(program, reduced(program, patches, -1, kind), -1, kind)
    result = View.new(patches.shape[:-2], view.order)
    map_into(program, _all_of(kind), [result], *_taps(patches))
    return result


def _weighted_sum(*values: Scalar) -> list[Scalar]:
    count = len(values) // 2
    total = values[0] * values[count]
    for k in range(1, count):
        total = multiply_add(values[k], values[count + k], total)
    return [total]


def depthwise(program: Program, view: View, kernel: View, window: Window) -> View:
    """Each channel of [..., channels, rows, columns] meets its own small filter."""
    patches = padded(program, view, window.padding, 0).windows(window)
    filters = row_major(program, kernel.move(0, -1)).move(-1, 0).repeat(1, 1)
    result = View.new(patches.shape[:-2], view.order)
    map_into(
        program, Formula("weighted", _weighted_sum), [result], *_taps(patches), *_taps(filters)
    )
    return result
