"""Summing a dense projection: a tile of sums stays in registers across all of a tick's events."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
from xdsl.dialects.builtin import i32, i64

from ...dialects.neuron import Dense, Weights
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import Scalar
from .code import Index, round_up
from .events import Events
from .sums import Edge, Sums

# Machines with 128-bit vectors have few registers, and need as many again to load the weights.
_TILE_REGISTERS, _NARROW_TILE_REGISTERS = 8, 6
# NIR stores pruned layers in full. Single synapses beat vectors of zeros below about this share.
_SPARSE_BELOW = 1 / 32
_ALWAYS_DENSE = 2**16
_WORTH_TWO_LOOPS = 2**14
# Where one source in five is active, it pays to keep a slice of a tile in the first cache.
_SLICE_BYTES, _BUSY_ONE_IN = 20 * 2**10, 5

Ticks: TypeAlias = Callable[[], AbstractContextManager[tuple[Index, Events]]]
"""Opens a loop over the ticks of a block, which gives each one's place in it and its events."""


def runs_densely(weights: Weights) -> bool:
    if not isinstance(weights, Dense):
        return False
    size = weights.values.size
    return size <= _ALWAYS_DENSE or int(np.count_nonzero(weights.values)) >= _SPARSE_BELOW * size


def sum_densely(edge: Edge, block: int, ticks: Ticks) -> Sums:
    """One tile's weights serve all ticks of the block before the next tile's are read."""
    tiles, code = _Tiles(edge, block, ticks), edge.code
    if block == 1 or edge.source.size < 3 * tiles.slice:
        tiles.each(tiles.add_all)
    else:
        code.branch(tiles.are_busy(), tiles.add_in_slices, lambda: tiles.each(tiles.add_all))
    return Sums(tiles.sums, edge.format, edge.target.row_size, scattered=False, stride=tiles.width)


class _Tiles:
    def __init__(self, edge: Edge, block: int, ticks: Ticks) -> None:
        self._edge, self._code, self._block, self._ticks = edge, edge.code, block, ticks
        source, target, lanes = edge.source, edge.target, edge.code.lanes
        matrix = edge.format.weights.values
        if not (source.is_plain and target.is_plain):
            matrix = matrix[np.ix_(target.neurons, source.neurons)]
        usual = _NARROW_TILE_REGISTERS if lanes == 4 else _TILE_REGISTERS
        self.width = width = round_up(target.size, lanes)
        self._span = span = lanes * edge.code.choices.get("tile", usual)
        self.slice = max(1, _SLICE_BYTES // (min(span, width) * matrix.itemsize))
        """The sources whose part of a tile fits the first cache."""
        rows = np.zeros((source.size, width), matrix.dtype)
        rows[:, : target.size] = matrix.T
        if block > 1:
            # Rows a power of two apart would crowd into a few of the cache's sets.
            rows = np.concatenate([rows[:, k : k + span] for k in range(0, width, span)], axis=None)
        self._table, self.sums = edge.table("weights", rows), edge.sums(block * width, zeroed=False)

    def each(self, tile: Callable[[Scalar, int], None]) -> None:
        """Calls `tile` with its first target and its number of registers."""
        code, whole = self._code, self.width - self.width % self._span
        if whole:
            with code.loop(0, whole, self._span) as first:
                tile(first, self._span // code.lanes)
        if self.width > whole:
            tile(code.index(whole), (self.width - whole) // code.lanes)

    def _add(self, first: Scalar, place: Index, events: Events, totals: Sequence[Scalar]) -> None:
        add = partial(self._add_rows, first, place, totals=totals)
        if events.ones is None or self._edge.format.weights.values.size < _WORTH_TWO_LOOPS:
            return add(events)
        spikes = replace(events, values=None)
        self._code.branch(events.ones, partial(add, spikes), partial(add, events))

    def _add_rows(
        self, first: Scalar, place: Index, events: Events, totals: Sequence[Scalar]
    ) -> None:
        code, format, lanes = self._code, self._edge.format, self._code.lanes
        corner, pitch, at = first, self.width, first
        if self._block > 1:
            corner, pitch = first * self._edge.source.size, len(totals) * lanes
            at = first + place * self.width

        def add(event: Scalar, totals: Sequence[Scalar]) -> list[Scalar]:
            row, value = events.position(event) * pitch + corner, events.value(event, format.type)
            return [
                total + format.weighted(self._table, row + k * lanes, lanes, value)
                for k, total in enumerate(totals)
            ]

        for k, total in enumerate(code.fold(events.start, events.stop, totals, add)):
            self.sums[at + k * lanes] = total

    def add_all(self, first: Scalar, registers: int) -> None:
        code = self._code
        with self._ticks() as (place, events):
            zero = code.splat(code.constant(0, self._edge.format.type), code.lanes)
            self._add(first, place, events, [zero] * registers)

    def are_busy(self) -> Scalar:
        surplus = self._code.buffer(f"{self._edge.name}_surplus", i64, 1, zeroed=False)
        surplus[0] = 0
        with self._ticks() as (_, events):
            count = (events.stop - events.start).to(i64)
            surplus[0] = surplus[0] + count - self._edge.source.size // _BUSY_ONE_IN
        return surplus[0] > 0

    def add_in_slices(self) -> None:
        """The same sums in the same order, by one slice of sources after another."""
        code, count = self._code, -(-self._edge.source.size // self.slice)
        ends = code.buffer(f"{self._edge.name}_ends", i32, (count + 1) * self._block, zeroed=False)
        with self._ticks() as (place, events):
            own = code.index(place * (count + 1))
            with code.loop(0, count + 1) as k:
                ends[own + k] = events.start
            with code.loop(events.start, events.stop) as event:
                ends[own + divmod(events.position(event), self.slice)[0] + 1] = event + 1
            with code.loop(0, count) as k:
                ends[own + k + 1] = ends[own + k + 1].at_least(ends[own + k])
            with code.loop(0, self.width) as target:
                self.sums[target + place * self.width] = 0

        def tile(first: Scalar, registers: int) -> None:
            with code.loop(0, count) as k, self._ticks() as (place, events):
                start, stop = (ends[k + place * (count + 1) + end].to(INDEX) for end in (0, 1))
                at, lanes = first + place * self.width, code.lanes
                totals = [self.sums.vector(at + r * lanes, lanes) for r in range(registers)]
                self._add(first, place, replace(events, start=start, stop=stop), totals)

        self.each(tile)
