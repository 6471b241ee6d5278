"""Kernels that combine many elements into one: reductions, pools and depthwise convolutions."""

import functools
import math
import operator
from collections.abc import Callable, Sequence

import numpy as np
from xdsl.dialects import arith, vector

from ...dialects.polynomials import multiply_add
from ...dialects.scalar import Scalar, call
from ...dialects.window import Window
from ..loops.code import Code
from ..loops.views import View
from .maps import COPY, Formula, elementwise, map_into, mapped, padded, row_major
from .program import Access, Program, nest

_MOST_UNROLLED_TAPS = 49
# Longer sums are taken in blocks, so that their rounding errors stay small.
_BLOCK = 2048
_COMBINE: dict[str, Callable[[Scalar, Scalar], Scalar]] = {
    "add": operator.add,
    "maximumf": functools.partial(call, arith.MaximumfOp),
}


def _all_of(kind: str) -> Formula:
    def compute(*values: Scalar) -> list[Scalar]:
        return [functools.reduce(_COMBINE[kind], values)]

    return Formula(("all", kind), compute)


def reduced(program: Program, view: View, axis: int, kind: str) -> View:
    """`kind` is add or maximumf."""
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


def _along(code: Code, accesses: Sequence[Access], kind: str) -> None:
    """Vectors run along the axis that is reduced."""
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


def _across(code: Code, accesses: Sequence[Access], kind: str) -> None:
    """Vectors run along the result's last axis."""
    with nest(code, accesses, max(0, len(accesses[0].view.shape) - 1)) as (result, source):
        slices = Access(source.memory, source.view.move(-1, 0), source.at)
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
