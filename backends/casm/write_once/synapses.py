"""A constant matrix times a vector, in steps that follow the vector's entries other than zero.

A cell cannot be added to, so a tile of sums is carried through the loop over those entries.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
from xdsl.dialects.builtin import i64

from ....dialects.arrays import Tensor
from ....dialects.neuron import Conv, Dense, Weights
from ....dialects.neuron.models import BINARY, Range
from ....dialects.neuron.weights import sparse_module
from ....dialects.ports.loops import INDEX
from ....dialects.scalar import Scalar
from ....lowering.loops.code import Memory
from ....lowering.loops.layout import Layout
from .step import Step, View, bounded, check_size

_DENSE_TILE, _SPARSE_TILE = 32, 8


@dataclass(frozen=True)
class _List:
    """Entries of a vector. Without `values` they are all 1, and need no product."""

    count: Scalar
    positions: View
    values: View | None


Events: TypeAlias = Sequence[_List]


def _events_of(step: Step, x: View, counts: bool) -> Events:
    """List the entries of `x` that are not 0. For `counts`, those that are 1 get their own list."""
    size, graded = x.places.size, [False] if x.limits == BINARY else [False, True][not counts :]
    rooms = [
        (step.new((size,), (0, size - 1)), step.new((size,), x.limits) if has_values else None)
        for has_values in graded
    ]

    def visit(at: Scalar, ends: Sequence[Scalar]) -> list[Scalar]:
        def append(which: int) -> list[Scalar]:
            positions, values = rooms[which]
            positions[ends[which]] = at
            if values is not None:
                values[ends[which]] = value
            return [end + 1 if k == which else end for k, end in enumerate(ends)]

        def sort() -> list[Scalar]:
            return step.when(value - 1, lambda: append(1), lambda: append(0))

        return step.when(value := x[at], sort if rooms[1:] else lambda: append(0), lambda: ends)

    ends = step.fold(0, size, [step.index(0)] * len(rooms), visit)
    return [_List(end, *room) for end, room in zip(ends, rooms, strict=True)]


def sum_limits(weights: Weights, x: Range) -> Range:
    """The limits of the product of weights and a vector within `x`, and of any partial sum."""
    matrix = weights.matrix().astype(np.int64)
    reach = int(abs(matrix).sum(axis=1).max()) * max(map(abs, x))
    return -reach, reach


def _added(
    totals: Sequence[Scalar], table: Memory, row: Scalar, value: Scalar | None
) -> list[Scalar]:
    weights = (table[row + k].to(i64) for k in range(len(totals)))
    return [x + (w if value is None else w * value) for x, w in zip(totals, weights, strict=True)]


def _tiles(step: Step, size: int, widest: int) -> tuple[int, int]:
    count = -(-size // step.choices.get("tile", widest))
    return count, -(-size // count)


def _dense(step: Step, matrix: Tensor, events: Events, limits: Range) -> View:
    (targets, sources), (tiles, width) = matrix.shape, _tiles(step, len(matrix), _DENSE_TILE)
    padded = np.pad(matrix, ((0, tiles * width - targets), (0, 0)))
    table = step.table("weights", padded.reshape(tiles, width, sources).swapaxes(1, 2))
    sums = step.new((tiles * width,), limits)

    def add(each: _List, first: Scalar, event: Scalar, totals: Sequence[Scalar]) -> list[Scalar]:
        row = each.positions[event].to(INDEX) * width + first
        return _added(totals, table, row, each.values[event] if each.values else None)

    with step.loop(0, tiles) as tile:
        first, totals = tile * (sources * width), [step.constant(0, i64)] * width
        for each in events:
            totals = step.fold(0, each.count, totals, partial(add, each, first))
            bounded(totals[0], limits)
        for k, total in enumerate(totals):
            sums[tile * width + k] = total
    return sums.moved(sums.places[:targets])


def _sparse(step: Step, weights: Weights, x: View, limits: Range) -> View:
    """Each tile looks at the sources that reach it, and adds a row for those that are active."""
    targets, sources = weights.shape
    layout = Layout(*weights.result) if isinstance(weights, Conv) else Layout(targets, 1, 1)
    width = _tiles(
        step, layout.channels, _DENSE_TILE if isinstance(weights, Conv) else _SPARSE_TILE
    )[1]
    tiles, entries = -(-targets // width), sparse_module().coo_array(weights.matrix())
    tile_of, lane = np.divmod(layout.positions[entries.row].astype(np.int64), width)
    pairs, pair_of = np.unique(tile_of * sources + entries.col, return_inverse=True)
    check_size(pairs.size * 2)
    rows = np.zeros((pairs.size, width), weights.values.dtype)
    rows[pair_of, lane] = entries.data
    rows, row_of = np.unique(rows, axis=0, return_inverse=True)
    table, firsts = step.table("weights", rows), step.table("rows", row_of * width)
    starts = step.table("starts", np.searchsorted(pairs, np.arange(tiles + 1) * sources))
    read = x.moved(x.places.reshape(-1)[pairs % sources])
    sums = step.new((tiles * width,), limits)

    def add(pair: Scalar, totals: Sequence[Scalar]) -> list[Scalar]:
        value = read[pair]
        factor = None if x.limits == BINARY else value
        new = step.when(
            value, lambda: _added(totals, table, firsts[pair].to(INDEX), factor), lambda: totals
        )
        return [bounded(total, limits) for total in new]

    with step.loop(0, tiles) as tile:
        totals = step.fold(starts[tile], starts[tile + 1], [step.constant(0, i64)] * width, add)
        for k, total in enumerate(totals):
            sums[tile * width + k] = bounded(total, limits)
    return sums.moved(sums.places[layout.positions])


def product(step: Step, weights: Weights, x: View, listed: dict[View, Events]) -> View:
    """The exact sums, with the fraction of `x`. `listed` keeps events for other products."""
    check_size(weights.values.size)
    limits = sum_limits(weights, x.limits)
    if limits == (0, 0):
        sums = step.stored(np.zeros(weights.shape[0]))
    elif isinstance(weights, Dense):
        events = listed[x] = listed.get(x) or _events_of(
            step, x, not x.fraction and x.limits[0] == 0
        )
        sums = _dense(step, weights.values, events, limits)
    else:
        sums = _sparse(step, weights, x, limits)
    return replace(sums, fraction=x.fraction)
