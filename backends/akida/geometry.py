"""Fitting a model's convolution into one of the few that Akida has.

A kernel is padded with zeros to a legal size, and a stride may be replaced by a smaller one. The
chip's image then holds more than the model's, which later layers or the host leave out.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from ...dialects import akida
from ...dialects.arrays import Shape, Tensor
from ...dialects.neuron import Conv, Dense
from ...dialects.window import Window
from ...lowering.neuron import algebra

Margins = tuple[tuple[int, int], ...]
"""What the host adds before and after the rows, and the columns. Less than 0 crops."""


class Axis(NamedTuple):
    """The model's `length` rows lie among the chip's `size`, from `first` at every `step`."""

    size: int
    first: int
    step: int
    length: int


@dataclass(frozen=True)
class Frame:
    """Where a model's value lies in the chip's image."""

    channels: int
    axes: tuple[Axis, ...]

    @staticmethod
    def around(image: Shape, margins: Margins = ((0, 0), (0, 0))) -> "Frame":
        pairs = zip(image[1:], margins, strict=True)
        return Frame(image[0], tuple(Axis(a + n + b, a, 1, n) for n, (a, b) in pairs))

    @property
    def chip(self) -> Shape:
        return self.channels, *(axis.size for axis in self.axes)

    @property
    def model(self) -> Shape:
        return self.channels, *(axis.length for axis in self.axes)

    @property
    def places(self) -> Tensor:
        """The chip's flat index for each of the model's."""
        rows, columns = (slice(a.first, None, a.step) for a in self.axes)
        every = np.arange(np.prod(self.chip)).reshape(self.chip)
        return every[:, rows, columns][:, : self.model[1], : self.model[2]].ravel()

    def pooled(self) -> "Frame | None":
        """The frame after a max pool, or None if the chip's windows are not the model's."""
        if any(a.step > 1 or a.first % 2 or a.size % 2 for a in self.axes):
            return None
        halved = (Axis(a.size // 2, a.first // 2, 1, a.length // 2) for a in self.axes)
        return Frame(self.channels, tuple(halved))


@dataclass(frozen=True)
class Fit:
    """A layer on the chip. Without a `window`, it is fully connected."""

    source: Frame
    result: Frame
    window: Window | None = None
    corner: Shape = (0, 0)
    """Where the model's kernel starts in the chip's."""

    def embedded(self, weights: Conv | Dense) -> Conv | Dense:
        values = weights.values
        if self.window is None:
            matrix = np.zeros((len(values), int(np.prod(self.source.chip))), values.dtype)
            matrix[:, self.source.places] = values
            return algebra.dense(matrix)
        assert isinstance(weights, Conv)
        kernel = np.zeros((len(values), self.source.channels, *self.window.size), values.dtype)
        spans = zip(self.corner, weights.window.extent, weights.window.dilation, strict=True)
        rows, columns = (slice(start, start + extent, gap) for start, extent, gap in spans)
        kernel[:, :, rows, columns] = algebra.ungrouped(weights)
        return Conv.of(kernel, self.source.chip, self.window)


def fully_connected(source: Frame, outputs: int) -> Fit | None:
    fits = np.prod(source.chip) <= akida.MOST_INPUTS
    return Fit(source, Frame.around((outputs, 1, 1))) if fits else None


def convolution(source: Frame, conv: Conv, *, padded: bool = False) -> Fit | None:
    """The cheapest legal layer. `padded` says that the host has filled the frame with zeros."""
    if conv.image != source.model:
        return None
    choices = [(size, stride) for size, strides in akida.KERNELS.items() for stride in strides]
    for size, stride in sorted(choices, key=lambda choice: choice[0] / choice[1]):
        window = Window((size,) * 2, (stride,) * 2, akida.same_padding(source.chip, size, stride))
        found = [_along(k, source.axes[k], conv, window, padded) for k in (0, 1)]
        if found[0] and found[1]:
            result = Frame(len(conv.values), (found[0][0], found[1][0]))
            return Fit(source, result, window, (found[0][1], found[1][1]))
    return None


def _along(k: int, axis: Axis, conv: Conv, chip: Window, padded: bool) -> tuple[Axis, int] | None:
    own, count, stride = conv.window, conv.result[1 + k], chip.stride[k]
    beyond = (count - 1) * own.stride[k] + own.extent[k] - own.padding[k] > axis.length
    # Where the model reads padding, the chip's image may hold other activations.
    dirty = (own.padding[k] and axis.first) or (beyond and axis.first + axis.length < axis.size)
    if axis.step > 1 or own.stride[k] % stride or (dirty and not padded):
        return None
    size, step = -(-axis.size // stride), own.stride[k] // stride
    for corner in reversed(range(chip.size[k] - own.extent[k] + 1)):
        first, rest = divmod(axis.first - own.padding[k] + chip.padding[k] - corner, stride)
        if not rest and first >= 0 and first + (count - 1) * step < size:
            return Axis(size, first, step, count), corner
    return None


def from_host(conv: Conv, zero_is_zero: bool) -> tuple[Fit, Margins] | None:
    """A first convolution. The host pads its image if the chip's own padding will not do."""
    top, left, bottom, right = conv.window.padding
    wanted = [
        ((top + a, bottom + b), (left + a, right + b)) for a, b in product(range(3), repeat=2)
    ]
    for margins in [((0, 0), (0, 0))] * zero_is_zero + wanted:
        if fit := convolution(Frame.around(conv.image, margins), conv, padded=True):
            return fit, margins
    return None


def on_image(conv: Conv) -> tuple[Fit, Margins] | None:
    """A first convolution as the 8-bit image layer, without padding of its own."""
    own = conv.window
    size, stride = max(3, max(own.extent) | 1), own.stride[0]
    margins = tuple(
        (before, (count - 1) * stride + size - before - n)
        for before, count, n in zip(own.padding, conv.result[1:], conv.image[1:], strict=False)
    )
    source, window = Frame.around(conv.image, margins), Window((size, size), (stride, stride))
    problem = akida.image_problem(source.chip, len(conv.values), size, stride, window.padding)
    if problem or own.stride != window.stride:
        return None
    return Fit(source, Frame.around(conv.result), window), margins
