"""The stored forms of a projection's weights. Each is a [post, pre] matrix over flat indices."""

from __future__ import annotations

import copy
import importlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from xdsl.ir import Attribute, ParametrizedAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from .. import syntax
from ..arrays import Array, Shape, Tensor
from ..syntax import Int, Ints, integer, integers, shape_text
from ..window import Window, convolved_shape

Matrix: TypeAlias = Any
"""A scipy sparse array."""

_BLOCK = 1 << 20
_DENSE_FROM = 0.25


def sparse_module() -> Any:
    """scipy.sparse, imported on first use because it would double the start-up time."""
    return importlib.import_module("scipy.sparse")


class Weights(ParametrizedAttribute, ABC):
    """A projection's matrix in some storage format. Its first parameter holds the values."""

    @property
    def array(self) -> Array:
        array = self.parameters[0]
        assert isinstance(array, Array)
        return array

    @property
    def values(self) -> Tensor:
        return self.array.values

    @property
    @abstractmethod
    def shape(self) -> Shape:
        """The number of targets, then of sources."""

    @abstractmethod
    def matrix(self) -> Matrix:
        """Every synapse, in compressed rows. It may share memory with the attribute."""

    @abstractmethod
    def fan_in(self) -> Tensor:
        """The number of weights other than zero into each target."""

    def at(self, targets: Tensor, sources: Tensor) -> Tensor:
        """The entry for each of these pairs."""
        if isinstance(self, Dense):
            return self.values[targets, sources]
        return self.matrix()[targets, sources] if targets.size else np.zeros(0, self.values.dtype)

    def with_values(self, values: Tensor) -> Self:
        """The same connections with other stored weights."""
        return self.new((Array.of(values), *self.parameters[1:]))

    @property
    def is_integer(self) -> bool:
        return self.values.dtype.kind != "f"

    @property
    def bounds(self) -> tuple[float, float]:
        """No value lies outside these."""
        return self.array.bounds

    @property
    def magnitude(self) -> float:
        return max(map(abs, self.bounds))

    @property
    def count(self) -> int:
        """The number of synapses."""
        return int(self.fan_in().sum())


@irdl_attr_definition
class Dense(Weights):
    """A full matrix."""

    name = "neuron.dense"
    entries: Array

    @property
    def shape(self) -> Shape:
        return self.values.shape

    def verify(self) -> None:
        super().verify()
        if self.values.ndim != 2:
            raise VerifyException(f"expected a matrix, found shape {self.values.shape}")

    def matrix(self) -> Matrix:
        return sparse_module().csr_array(self.values)

    def fan_in(self) -> Tensor:
        return np.count_nonzero(self.values, axis=1)

    def print_parameters(self, printer: Printer) -> None:
        self.entries.print_parameter(printer)

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        return [Array(Array.parse_parameter(parser))]


@irdl_attr_definition
class Sparse(Weights):
    """Compressed rows: target i owns entries `starts[i]` to `starts[i + 1]`, by rising source."""

    name = "neuron.sparse"
    entries: Array
    sources: Array
    starts: Array
    columns: Int

    @staticmethod
    def of(matrix: Matrix) -> Sparse:
        rows = matrix.tocsr()
        if not (rows.has_canonical_format and rows.data.all()):
            rows = rows.copy()
            rows.sum_duplicates()
            rows.eliminate_zeros()
        indices = Array.of(rows.indices, np.int32), Array.of(rows.indptr, np.int32)
        return Sparse(Array.of(rows.data), *indices, integer(rows.shape[1]))

    @property
    def shape(self) -> Shape:
        return self.starts.values.size - 1, self.columns.value.data

    def blocks(self) -> Iterator[tuple[slice, slice]]:
        """Runs of whole rows and their entries, so that temporaries stay small."""
        starts, first = self.starts.values, 0
        while first < self.shape[0]:
            reach = int(np.searchsorted(starts, int(starts[first]) + _BLOCK, side="right")) - 1
            last = max(first + 1, reach)
            yield slice(first, last), slice(int(starts[first]), int(starts[last]))
            first = last

    def with_values(self, values: Tensor) -> Self:
        # The indices were checked when this attribute was made, and may be very long.
        assert values.shape == self.values.shape
        twin = copy.copy(self)
        object.__setattr__(twin, "entries", Array.of(values))
        return twin

    def verify(self) -> None:
        super().verify()
        sources, starts = self.sources.values, self.starts.values
        if {sources.dtype, starts.dtype} != {np.dtype(np.int32)} or starts.ndim != 1:
            raise VerifyException("expected 'sources' and 'starts' to be lists of i32")
        if self.values.ndim != 1 or sources.shape != self.values.shape:
            raise VerifyException(
                f"expected a source for each of {self.values.size} weights, found {sources.size}"
            )
        if (
            starts.size < 2
            or starts[0]
            or starts[-1] != sources.size
            or np.any(np.diff(starts) < 0)
        ):
            raise VerifyException(f"expected 'starts' to rise from 0 to {sources.size}")
        least, most = self.sources.bounds
        if least < 0 or most >= self.shape[1]:
            raise VerifyException(
                f"expected sources in 0..{self.shape[1] - 1}, found {least}..{most}"
            )
        for rows, span in self.blocks():
            falls = np.flatnonzero(np.diff(sources[span]) <= 0) + span.start + 1
            if not np.isin(falls, starts[rows]).all():
                raise VerifyException("expected each target's sources in rising order, each once")

    def matrix(self) -> Matrix:
        parts = self.values, self.sources.values, self.starts.values
        return sparse_module().csr_array(parts, shape=self.shape)

    def reduce_rows(self, operation: np.ufunc, rows: slice, entries: Tensor) -> Tensor:
        """Reduce one block's entries to a number per row, which is 0 for an empty row."""
        starts = self.starts.values[rows.start : rows.stop + 1]
        filled = np.diff(starts) > 0
        result = np.zeros(filled.size, entries.dtype)
        result[filled] = operation.reduceat(entries, starts[:-1][filled] - starts[0])
        return result

    def fan_in(self) -> Tensor:
        return np.concatenate(
            [
                self.reduce_rows(np.add, rows, (self.values[span] != 0).astype(np.int32))
                for rows, span in self.blocks()
            ]
        ).astype(np.int64)

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_string(shape_text(self.shape))
            for key, array in zip(
                _SPARSE_PARTS, (self.entries, self.sources, self.starts), strict=True
            ):
                printer.print_string(f" {key} ")
                syntax.print_array(printer, array)

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            shape = syntax.parse_shape(parser)
            parts: list[Array] = []
            for key in _SPARSE_PARTS:
                parser.parse_keyword(key)
                parts.append(syntax.parse_array(parser))
            if shape[:-1] != (parts[2].values.size - 1,):
                parser.raise_error(f"{parts[2].values.size} starts do not fit {shape_text(shape)}")
        return [*parts, integer(shape[1])]


_SPARSE_PARTS = ("values", "sources", "starts")


def from_matrix(matrix: Matrix) -> Weights:
    """A scipy matrix as dense or sparse weights, whichever suits how full it is."""
    if matrix.count_nonzero() >= _DENSE_FROM * math.prod(matrix.shape) and min(matrix.shape) > 0:
        return Dense(Array.of(matrix.toarray()))
    return Sparse.of(matrix)


@irdl_attr_definition
class Conv(Weights):
    """A PyTorch-style kernel over the sources, read as a channels x rows x columns image."""

    name = "neuron.conv"
    kernel: Array
    image_dims: Ints
    stride: Ints
    padding: Ints
    dilation: Ints
    group_count: Int

    @staticmethod
    def of(kernel: Tensor, image: Shape, window: Window, groups: int = 1) -> Conv:
        steps = map(integers, (image, window.stride, window.padding, window.dilation))
        return Conv.new((Array.of(kernel), *steps, integer(groups)))

    @property
    def image(self) -> Shape:
        return self.image_dims.get_values()

    @property
    def groups(self) -> int:
        return self.group_count.value.data

    @property
    def window(self) -> Window:
        steps = (self.stride, self.padding, self.dilation)
        return Window(self.values.shape[2:], *(attr.get_values() for attr in steps))

    @property
    def result(self) -> Shape:
        """The targets, as an image."""
        return convolved_shape(self.image, self.values.shape, self.window, self.groups)

    @property
    def shape(self) -> Shape:
        return math.prod(self.result), math.prod(self.image)

    def verify(self) -> None:
        super().verify()
        if len(self.image) != 3 or min(self.image) < 1 or min(self.result) < 1:
            raise VerifyException(f"expected channels x rows x columns, found {self.image}")

    def taps(self, axis: int) -> Tensor:
        """The image row (or column) under each [output, tap], or -1 where that is padding."""
        window = self.window
        outputs = np.arange(self.result[1 + axis])[:, None] * window.stride[axis]
        under = (
            outputs + np.arange(window.size[axis]) * window.dilation[axis] - window.padding[axis]
        )
        return np.where((under >= 0) & (under < self.image[1 + axis]), under, -1)

    def matrix(self) -> Matrix:
        kernel, (_, height, width) = self.values, self.image
        pixels = math.prod(self.result[1:])
        rows, columns = self.taps(0), self.taps(1)
        parts: list[tuple[Tensor, Tensor, Tensor]] = []
        for i, j in np.ndindex(*kernel.shape[2:]):
            inside = (rows[:, i, None] >= 0) & (columns[:, j] >= 0)
            under = (rows[:, i, None] * width + columns[:, j])[inside]
            outs, ins = np.nonzero(kernel[:, :, i, j])
            channels = ins + outs // (kernel.shape[0] // self.groups) * kernel.shape[1]
            parts.append(
                (
                    np.repeat(kernel[outs, ins, i, j], under.size),
                    (outs[:, None] * pixels + np.flatnonzero(inside)).ravel(),
                    (channels[:, None] * height * width + under).ravel(),
                )
            )
        values, targets, sources = (np.concatenate(part) for part in zip(*parts, strict=True))
        return sparse_module().csr_array((values, (targets, sources)), shape=self.shape)

    def fan_in(self) -> Tensor:
        per_tap = np.count_nonzero(self.values, axis=1)
        rows, columns = ((self.taps(axis) >= 0).astype(np.int64) for axis in (0, 1))
        return (rows @ per_tap @ columns.T).reshape(-1)

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            syntax.print_array(printer, self.kernel)
            printer.print_string(f" over {shape_text(self.image)}")
            for key, default in _CONV_DEFAULTS.items():
                if getattr(self, key).get_values() != default:
                    syntax.print_integers(printer, key, getattr(self, key))
            syntax.print_clause(printer, "groups", self.group_count if self.groups > 1 else None)

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            kernel = syntax.parse_array(parser)
            parser.parse_keyword("over")
            image = integers(syntax.parse_shape(parser))
            steps = [syntax.parse_integers(parser, *entry) for entry in _CONV_DEFAULTS.items()]
            groups = syntax.parse_clause(parser, "groups")
        return [kernel, image, *steps, integer(syntax.value_of(groups, 1))]


_CONV_DEFAULTS = {"stride": (1, 1), "padding": (0, 0, 0, 0), "dilation": (1, 1)}
