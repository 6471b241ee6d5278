"""The order in which a population's neurons lie in memory, and the bands that can be skipped."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from xdsl.dialects import math

from ...dialects.arrays import Tensor
from ...dialects.neuron import Conv, Projection, Source
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import Scalar
from .code import Code
from .events import MASK_BITS


@dataclass(frozen=True)
class Layout:
    """An image stored channels-last, so that a tap of a convolution touches adjacent neurons."""

    channels: int
    rows: int
    columns: int

    @staticmethod
    def of(source: Source, incoming: Sequence[Projection]) -> Layout:
        images = [op.weights.result for op in incoming if isinstance(op.weights, Conv)]
        return Layout(*images[0]) if images else Layout(source.size, 1, 1)

    @property
    def row_size(self) -> int:
        return self.columns * self.channels

    @property
    def size(self) -> int:
        return self.rows * self.row_size

    @property
    def is_plain(self) -> bool:
        return self.channels in (1, self.size)

    @property
    def neurons(self) -> Tensor:
        """The neuron at each position."""
        return np.arange(self.size, dtype=np.int32).reshape(self.channels, -1).T.reshape(-1)

    @property
    def positions(self) -> Tensor:
        """The position of each neuron."""
        return np.arange(self.size, dtype=np.int32).reshape(-1, self.channels).T.reshape(-1)


_LONGEST_RUN = 16


@dataclass(frozen=True)
class Bands:
    layout: Layout

    @cached_property
    def run(self) -> int:
        """The neurons that are looked at, and updated, together. They divide a row."""
        return max(n for n in range(1, _LONGEST_RUN + 1) if not self.layout.row_size % n)

    @property
    def size(self) -> int:
        """The neurons of a band. The last may have fewer."""
        return self.run * -(-self.layout.size // (self.run * MASK_BITS))

    @property
    def all(self) -> int:
        return self.masks(np.array(0), np.array(self.layout.size - 1)).item()

    def masks(self, first: Tensor, last: Tensor) -> Tensor:
        """A bit for each band that holds any position from `first` to `last`."""
        return np.int64(-1) << (first // self.size) & ~(np.int64(-2) << (last // self.size))

    def fold(
        self, code: Code, mask: Scalar, start: Scalar, visit: Callable[[Scalar, Scalar], Scalar]
    ) -> Scalar:
        """Carry a value through `visit`, with the first position of each run in those bands."""

        def run(first: Scalar, carried: Sequence[Scalar]) -> list[Scalar]:
            return [visit(first, carried[0])]

        def band(_: Scalar, carried: Sequence[Scalar]) -> list[Scalar]:
            value, left = carried
            first = code.emit(math.CountTrailingZerosOp(left.value)).to(INDEX) * self.size
            if self.size <= MASK_BITS and not self.layout.size % self.size:
                for offset in range(0, self.size, self.run):
                    value = visit(first + offset, value)
                return [value, left & (left - 1)]
            stop = (first + self.size).at_most(self.layout.size)
            return [*code.fold(first, stop, [value], run, self.run), left & (left - 1)]

        return code.fold(0, code.emit(math.CtPopOp(mask.value)), [start, mask], band)[0]
