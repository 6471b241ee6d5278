"""Loops that add a projection's events to its target's sums, for each form of weights."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Attribute

from ...dialects.arrays import Tensor
from ...dialects.loops import dtype_of
from ...dialects.neuron import Conv, Dense, Weights
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import Scalar
from .code import Code, Index, Memory, round_up
from .events import Events
from .gathering import fewest_to_gather, gather
from .layout import Bands, Edge, Sums

# Machines with 128-bit vectors have few registers, and need as many again to load the weights.
_TILE_REGISTERS, _NARROW_TILE_REGISTERS = 8, 6
# NIR stores pruned layers in full. Single synapses beat vectors of zeros below about this share.
_SPARSE_BELOW = 1 / 32
_ALWAYS_DENSE = 2**16
_WORTH_TWO_LOOPS, _LINE = 2**14, 16
# Where one source in five is active, it pays to keep a slice of a tile in the first cache.
_SLICE_BYTES, _BUSY_ONE_IN = 24 * 2**10, 5

Ticks: TypeAlias = Callable[[], AbstractContextManager[tuple[Index, Events]]]
"""Opens a loop over the ticks of a block, which gives each one's place in it and its events."""


def runs_densely(weights: Weights) -> bool:
    if not isinstance(weights, Dense):
        return False
    size = weights.values.size
    return size <= _ALWAYS_DENSE or int(np.count_nonzero(weights.values)) >= _SPARSE_BELOW * size


def sum_densely(edge: Edge, block: int, ticks: Ticks) -> Sums:
    """Sum a dense matrix tile by tile, using each tile for all ticks of the block."""
    tiles, code = _Tiles(edge, block, ticks), edge.code
    if block == 1 or edge.source.size < 3 * tiles.slice:
        tiles.each(tiles.add_all)
    else:
        code.branch(tiles.are_busy(), tiles.add_in_slices, lambda: tiles.each(tiles.add_all))
    return Sums(tiles.sums, edge.format, edge.target.row_size, scattered=False, stride=tiles.width)


def sum_now(edge: Edge, events: Events) -> Sums:
    """The same for one tick."""
    return sum_densely(edge, 1, lambda: nullcontext((0, events)))


def tile_span(code: Code) -> int:
    """The targets of a tile. Threads share a matrix by whole tiles."""
    usual = _NARROW_TILE_REGISTERS if code.lanes == 4 else _TILE_REGISTERS
    return code.lanes * code.choices.get("tile", usual)


class _Tiles:
    def __init__(self, edge: Edge, block: int, ticks: Ticks) -> None:
        self._edge, self._code, self._block, self._ticks = edge, edge.code, block, ticks
        source, target, lanes = edge.source, edge.target, edge.code.lanes
        matrix = edge.format.weights.values
        if not (source.is_plain and target.is_plain):
            matrix = matrix[np.ix_(target.neurons, source.neurons)]
        self.width = width = round_up(target.size, lanes)
        self._span = span = tile_span(edge.code)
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
        share = self._edge.share
        start, stop = (share.start, share.stop.at_most(whole)) if share else (0, whole)
        if whole:
            with code.loop(start, stop, self._span) as first:
                tile(first, self._span // code.lanes)
        if self.width > whole:
            with (
                code.only_if((share.start <= whole) & (share.stop > whole))
                if share
                else nullcontext()
            ):
                tile(code.index(whole), (self.width - whole) // code.lanes)

    def _add(
        self,
        first: Scalar,
        place: Index,
        events: Events,
        totals: Sequence[Scalar],
        busy: bool = False,
    ) -> None:
        add = partial(self._add_rows, first, place, totals=totals, busy=busy)
        if events.ones is None or self._edge.format.weights.values.size < _WORTH_TWO_LOOPS:
            return add(events)
        spikes = replace(events, values=None)
        self._code.branch(events.ones, partial(add, spikes), partial(add, events))

    def _add_rows(
        self, first: Scalar, place: Index, events: Events, totals: Sequence[Scalar], busy: bool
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

        start = events.start
        if busy and events.values is None:
            # From the first cache, the loop's own instructions count. Two events share them.
            start += (events.stop - start) & -2
            totals = code.fold(events.start, start, totals, lambda e, t: add(e + 1, add(e, t)), 2)
        for k, total in enumerate(code.fold(start, events.stop, totals, add)):
            self.sums[at + k * lanes] = total

    def add_all(self, first: Scalar, registers: int) -> None:
        code = self._code
        with self._ticks() as (place, events):
            zero = code.splat(code.constant(0, self._edge.format.type), code.lanes)
            self._add(first, place, events, [zero] * registers)

    def _scratch(self, name: str, element: Attribute, size: int) -> tuple[Memory, Index]:
        """Room that no other member of a team uses, and where it starts."""
        share, name = self._edge.share, f"{self._edge.name}_{name}"
        if share is None:
            return self._code.buffer(name, element, size, zeroed=False), 0
        size = round_up(size, _LINE)
        memory = self._code.buffer(name, element, size * share.cuts.size, zeroed=False)
        return memory, share.first * size

    def are_busy(self) -> Scalar:
        surplus, own = self._scratch("surplus", i64, 1)
        surplus[own] = 0
        with self._ticks() as (_, events):
            count = (events.stop - events.start).to(i64)
            surplus[own] = surplus[own] + count - self._edge.source.size // _BUSY_ONE_IN
        return surplus[own] > 0

    def add_in_slices(self) -> None:
        """The same sums in the same order, by one slice of sources after another."""
        code, count = self._code, -(-self._edge.source.size // self.slice)
        ends, base = self._scratch("ends", i32, (count + 1) * self._block)
        with self._ticks() as (place, events):
            own = code.index(place * (count + 1)) + base
            with code.loop(0, count + 1) as k:
                ends[own + k] = events.start
            with code.loop(events.start, events.stop) as event:
                ends[own + divmod(events.position(event), self.slice)[0] + 1] = event + 1
            with code.loop(0, count) as k:
                ends[own + k + 1] = ends[own + k + 1].at_least(ends[own + k])

        def tile(first: Scalar, registers: int) -> None:
            with self._ticks() as (place, _), code.loop(0, registers * code.lanes) as target:
                self.sums[first + target + place * self.width] = 0
            with code.loop(0, count) as k, self._ticks() as (place, events):
                own = k + place * (count + 1) + base
                start, stop = (ends[own + end].to(INDEX) for end in (0, 1))
                at, lanes = first + place * self.width, code.lanes
                totals = [self.sums.vector(at + r * lanes, lanes) for r in range(registers)]
                self._add(first, place, replace(events, start=start, stop=stop), totals, busy=True)

        self.each(tile)


_MOST_UNROLLED = 32


def sum_convolution(edge: Edge, conv: Conv, events: Events, bands: Bands | None) -> Sums:
    """Add each event's patch of the kernel. With `bands`, also record which were reached."""
    code, format, lanes = edge.code, edge.format, edge.code.lanes
    down, across = _Axis(conv, 0), _Axis(conv, 1)
    channels, run = edge.target.channels, edge.target.channels // conv.groups
    pitch = across.length * channels
    patches = _patches(conv, down, across).astype(dtype_of(format.type))
    taps = (down.taps[:, None] * pitch + across.taps * channels).reshape(-1)

    row, column = np.indices(conv.image[1:]).reshape(2, -1)
    corner = down.cells[row] * pitch + across.cells[column] * channels
    phase = (down.phases[row] * across.stride + across.phases[column]) * taps.size * run
    index_type = np.int32 if max(down.length * pitch, patches.size) < 2**31 else np.int64
    places = edge.table("places", np.stack([corner, phase], 1).astype(index_type))
    reach = bands and edge.table("reach", _reach(bands, down, across))
    table, sums = edge.table("weights", patches), edge.sums(down.length * pitch, zeroed=True)

    def add_patch(event: Scalar, touched: Sequence[Scalar]) -> list[Scalar]:
        channel, pixel = _channel_and_pixel(edge, conv, events.position(event))
        value, first_sum = events.value(event, format.type), places[pixel * 2].to(INDEX)
        first_weight = places[pixel * 2 + 1].to(INDEX) + channel * patches[0].size
        if conv.groups > 1:
            first_sum += divmod(channel, conv.values.shape[1])[0] * run

        def add(to: Index, weight: Index, count: int) -> None:
            at = first_sum + to
            weights = format.weighted(table, first_weight + weight, count, value)
            sums[at] = sums.vector(at, count) + weights

        if taps.size * -(-run // lanes) <= code.choices.get("unroll", _MOST_UNROLLED):
            for tap, offset in enumerate(taps.tolist()):
                for k in range(0, run, lanes):
                    add(offset + k, tap * run + k, min(lanes, run - k))
        else:
            offsets, whole = edge.table("taps", taps), run - run % lanes
            with code.loop(0, taps.size) as tap:
                to, weight = offsets[tap].to(INDEX), tap * run
                with code.loop(0, whole, lanes) as k:
                    add(to + k, weight + k, lanes)
                if run > whole:
                    add(to + whole, weight + whole, run - whole)
        return [touched[0] | reach[pixel]] if reach else []

    result = Sums(sums, format, pitch, down.margin * pitch + across.margin * channels)
    stop, touched = events.stop, [code.constant(0, i64)] if bands else []
    if fewest := fewest_to_gather(edge, conv, events, taps.size):
        with code.only_if(busy := events.stop - events.start > fewest - 1):
            gather(edge, conv, events, result)
        stop = busy.select(events.start, stop)
        touched = [busy.select(bands.all, touched[0])] if bands else []
    touched = code.fold(events.start, stop, touched, add_patch)
    return replace(result, touched=touched[0] if bands else None)


def _channel_and_pixel(edge: Edge, conv: Conv, position: Scalar) -> tuple[Scalar, Scalar]:
    if not edge.source.is_plain:
        if edge.source.channels == conv.image[0]:
            pixel, channel = divmod(position, conv.image[0])
            return channel, pixel
        position = edge.table("sources", edge.source.neurons)[position].to(INDEX)
    return divmod(position, conv.image[1] * conv.image[2])


class _Axis:
    """A convolution along rows or columns, as one source sees it.

    With `cell, phase = divmod(coordinate + padding, stride)`, kernel element k reaches an output
    only if `k * dilation % stride == phase`, and then it is output `cell - k * dilation // stride`.
    """

    def __init__(self, conv: Conv, axis: int) -> None:
        window = conv.window
        padded = np.arange(conv.image[1 + axis]) + window.padding[axis]
        self.stride = window.stride[axis]
        self.cells, self.phases = np.divmod(padded, self.stride)
        reach = np.arange(window.size[axis]) * window.dilation[axis]
        back, self.kernel_phases = np.divmod(reach, self.stride)
        self.margin = int(back.max())
        self.taps, self.kernel_taps = np.unique(self.margin - back, return_inverse=True)
        self.length = self.margin + max(int(self.cells.max()) + 1, conv.result[1 + axis])


def _patches(conv: Conv, down: _Axis, across: _Axis) -> Tensor:
    """The kernel as [source channel, row phase, column phase, row tap, column tap, target]."""
    kernel, groups = conv.values, conv.groups
    by_group = kernel.reshape(groups, -1, *kernel.shape[1:])
    by_source = np.moveaxis(by_group, 1, -1).reshape(conv.image[0], *kernel.shape[2:], -1)
    sizes = (down.stride, across.stride, down.taps.size, across.taps.size)
    patches = np.zeros((conv.image[0], *sizes, by_source.shape[-1]), kernel.dtype)
    phases = down.kernel_phases[:, None], across.kernel_phases
    patches[:, *phases, down.kernel_taps[:, None], across.kernel_taps] = by_source
    return patches


def _reach(bands: Bands, down: _Axis, across: _Axis) -> Tensor:
    """For each pixel of the source, the bands that its patch lies in."""
    layout = bands.layout
    left, right = (
        np.clip(across.cells + tap - across.margin, 0, layout.columns - 1) * layout.channels
        for tap in across.taps[[0, -1]]
    )
    masks = np.zeros((down.cells.size, across.cells.size), np.int64)
    for tap in down.taps:
        start = np.clip(down.cells + tap - down.margin, 0, layout.rows - 1) * layout.row_size
        masks |= bands.masks(start[:, None] + left, start[:, None] + right + layout.channels - 1)
    return masks
