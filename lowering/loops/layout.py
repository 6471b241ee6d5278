"""Where the neurons of a population, and the sums of a projection, lie in memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from xdsl.dialects import math
from xdsl.dialects.builtin import f32, i32, i64
from xdsl.ir import Attribute

from ...dialects.arrays import Tensor, narrowest_integer
from ...dialects.neuron import Conv, Drawn, Population, Projection, Source, Weights
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import Scalar
from .code import Code, Index, Memory
from .events import MASK_BITS

_LONGEST_RUN = 16


@dataclass(frozen=True)
class Share:
    """A thread's neurons, `start` to `stop`: parts `first` to `last` of those between `cuts`."""

    cuts: Tensor
    first: Scalar
    last: Scalar
    start: Scalar
    stop: Scalar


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

    def columns_of(self, share: Share | None) -> tuple[Index, Index]:
        """What a thread takes of each row. A layout that is shared has one."""
        return (share.start, share.stop) if share else (0, self.row_size)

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


@dataclass(frozen=True)
class Format:
    """The projection gives `weights @ source`, summed in `type`, shifted left by `shift`."""

    weights: Weights
    type: Attribute
    shift: int = 0

    @staticmethod
    def of(op: Projection, source: Source, target: Population) -> Format:
        if isinstance(op.weights, Drawn) and not op.exponent:
            return Format(op.weights, f32)
        values: Tensor = op.weights.values
        if f32 == target.model.NUMBER:
            values = values.astype(np.float32, copy=False)
            scaled = values * np.float32(2.0**op.exponent) if op.exponent else values
            return Format(op.weights.with_values(scaled), f32)
        used_bits = int(np.bitwise_or.reduce(values, axis=None)) or 1
        zeros = min((used_bits & -used_bits).bit_length() - 1, 30 - op.exponent)
        low, high = (int(bound) >> zeros for bound in op.weights.array.bounds)
        weights = op.weights.with_values((values >> zeros).astype(narrowest_integer(low, high)))
        shift = op.exponent + zeros
        if shift >= 0:
            return Format(weights, i32, shift)
        # A right shift brings high bits into the result, so the sum must not have wrapped.
        assert source.signal.range is not None
        largest = max(-low, high) * max(map(abs, source.signal.range))
        return Format(weights, i32 if largest * int(weights.fan_in().max()) < 2**31 else i64, shift)

    def weighted(self, table: Memory, at: Scalar, lanes: int, value: Scalar | None) -> Scalar:
        """A vector of weights, times the value of an event that has one."""
        weights = table.code.convert(table.vector(at, lanes), self.type)
        return weights if value is None else weights * table.code.splat(value, lanes)


@dataclass(frozen=True)
class Edge:
    """A projection whose code is being written."""

    code: Code
    name: str
    format: Format
    source: Layout
    target: Layout
    share: Share | None = None

    def sums(self, size: int, *, zeroed: bool) -> Memory:
        return self.code.buffer(f"{self.name}_sums", self.format.type, size, zeroed=zeroed)

    def table(self, part: str, values: Tensor) -> Memory:
        return self.code.table(f"{self.name}_{part}", values)


@dataclass(frozen=True)
class Sums:
    """One projection's sums. Row r of its target's layout starts at `offset + r * pitch`."""

    memory: Memory
    format: Format
    pitch: int
    offset: Index = 0
    scattered: bool = True
    """The next tick adds to these sums, so whoever takes one must leave a zero."""
    stride: int = 0
    """How far apart the sums of a block's ticks lie."""
    touched: Scalar | None = None
    """A mask of the bands that this tick has added to, if that is known."""

    def of_tick(self, place: Scalar) -> Sums:
        return replace(self, offset=place * self.stride)

    def place(self, row: Scalar, column: Scalar) -> Scalar:
        return row * self.pitch + column + self.offset

    def take(self, row: Scalar, column: Scalar) -> Scalar:
        at = self.place(row, column)
        total, shift = self.memory[at], self.format.shift
        if self.scattered:
            self.memory[at] = 0
        if not shift:
            return total
        return (total << shift if shift > 0 else total >> -shift).to(i32)


@dataclass(frozen=True)
class Paired:
    """What a projection brings one to one from a source's whole output, which is at `offset`."""

    output: Memory
    offset: Scalar
    weights: Memory
    is_alike: bool
    pitch: int

    def take(self, row: Scalar, column: Scalar) -> Scalar:
        at = row * self.pitch + column
        return self.output[self.offset + at] * self.weights[0 if self.is_alike else at]


Summand: TypeAlias = Sums | Paired
