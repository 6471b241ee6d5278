"""A convolution whose source is so busy that each target had better gather its own sum.

The terms are those that the events would add, in the same order, so the sums have the same bits.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from ...dialects.loops import dtype_of
from ...dialects.neuron import Conv
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import Scalar
from .code import Index
from .events import Events
from .layout import Edge, Sums
from .views import pieces

_PANEL_VECTORS = 2
# What an event costs, for itself and for each vector of its patch, in a gathering target's terms.
_PER_EVENT, _PER_VECTOR = 12, 2
_WORTH_ITS_CODE = 2**11


def fewest_to_gather(edge: Edge, conv: Conv, events: Events, taps: int) -> int | None:
    """From how many events on gathering is faster, if it is worth its code. Each has `taps`.

    Only graded sources, such as inputs, tend to be busy, and small processors lack the room.
    """
    source, lanes = edge.source, edge.code.lanes
    in_order = source.is_plain or source.channels == conv.image[0]
    if events.values is None or lanes < 8 or conv.groups > 1 or not in_order:
        return None
    vectors = -(-conv.result[0] // lanes)
    terms = math.prod(conv.result[1:]) * conv.values[0].size * vectors
    fewest = terms // (_PER_EVENT + _PER_VECTOR * taps * vectors) + 1
    return fewest if fewest < source.size and terms >= _WORTH_ITS_CODE else None


def gather(edge: Edge, conv: Conv, events: Events, sums: Sums) -> None:
    """Draw the events in a padded image, and add each target's window of it to its sum."""
    code, format, window, lanes = edge.code, edge.format, conv.window, edge.code.lanes
    (depth, height, width), (top, left, bottom, right) = conv.image, window.padding
    shape = depth, top + height + bottom, left + width + right
    spots = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    (tall, wide), (down, across) = window.extent, window.dilation
    order = (0, 1, 2) if edge.source.is_plain else (1, 2, 0)
    inside = edge.table("spots", spots[:, top : top + height, left : left + width].transpose(order))
    reach = edge.table("window", spots[:, :tall:down, :wide:across].transpose(order))
    kernel = np.moveaxis(conv.values, 0, -1).transpose(*order, 3)
    weights = edge.table("kernel", kernel.astype(dtype_of(format.type)))
    image = code.buffer(f"{edge.name}_image", format.type, spots.size, zeroed=False)
    with code.loop(0, spots.size) as spot:
        image[spot] = 0
    with code.loop(events.start, events.stop) as event:
        # Were this a plain store, LLVM would use scatter instructions, which are slow on AMD.
        spot = inside[events.position(event)].to(INDEX)
        image[spot] = image[spot] + (events.value(event, format.type) or 1)

    (channels, rows, columns), registers = conv.result, 16 if lanes >= 16 else 8

    def tile(row: Scalar, column: Scalar, pixels: int, first: Index, count: int) -> None:
        corner = row * (window.stride[0] * shape[2]) + column * window.stride[1]
        vectors = [(k, min(lanes, count - k)) for k in range(0, count, lanes)]
        cells = list(itertools.product(range(pixels), vectors))
        start = sums.place(row, column * channels + first)

        def add(tap: Scalar, totals: Sequence[Scalar]) -> list[Scalar]:
            at, own = corner + reach[tap].to(INDEX), tap * channels + first
            values = [image[at + pixel * window.stride[1]] for pixel in range(pixels)]
            return [
                total + format.weighted(weights, own + k, length, values[pixel])
                for total, (pixel, (k, length)) in zip(totals, cells, strict=True)
            ]

        places = [(start + (pixel * channels + k), length) for pixel, (k, length) in cells]
        before = [sums.memory.vector(*place) for place in places]
        after = code.fold(0, conv.values[0].size, before, add)
        for (at, _), total in zip(places, after, strict=True):
            sums.memory[at] = total

    for first, panels, count in pieces(channels, _PANEL_VECTORS * lanes):
        with code.loop(first, first + panels * count, count) as panel, code.loop(0, rows) as row:
            for start, tiles, pixels in pieces(columns, registers // -(-count // lanes)):
                with code.loop(start, start + tiles * pixels, pixels) as column:
                    tile(row, column, pixels, panel, count)
