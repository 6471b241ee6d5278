"""Summing a convolution: each event adds a patch to an image whose margins save bounds checks."""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects.builtin import i64

from ...dialects.arrays import Tensor
from ...dialects.loops import dtype_of
from ...dialects.neuron import Conv
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import Scalar
from .bands import Bands
from .code import Index
from .events import Events
from .sums import Edge, Sums

_MOST_UNROLLED = 32


def sum_convolution(edge: Edge, conv: Conv, events: Events, bands: Bands | None) -> Sums:
    """With `bands`, the sums also tell which of them the events have reached."""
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

    none = [code.constant(0, i64)] if reach else []
    touched = code.fold(events.start, events.stop, none, add_patch)
    offset = down.margin * pitch + across.margin * channels
    return Sums(sums, format, pitch, offset, touched=touched[0] if reach else None)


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
