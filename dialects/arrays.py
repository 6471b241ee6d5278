"""The one attribute that holds bulk numbers, and its text form."""

from __future__ import annotations

import base64
import binascii
import hashlib
import math
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from xdsl.dialects.builtin import AnyFloat, f32, f64
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ..support.diagnostics import NmcError
from ..support.reading import file_within

Tensor: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]

CACHE_LINE = 64

_HEX = re.compile(r"-?\s*0[xX]")

DTYPES: dict[str, np.dtype[Any]] = {
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
    "ui8": np.dtype(np.uint8),
    "i8": np.dtype(np.int8),
    "i16": np.dtype(np.int16),
    "i32": np.dtype(np.int32),
    "i64": np.dtype(np.int64),
}
_TYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_HASHED = 512
_LONGEST_LITERAL = 16
_LONGEST_INLINE = 64
LONGEST_STABLE = 64
"""In a golden file, an array of more numbers than this is shown by its digest."""


class _Payload:
    """A read-only array that compares by content, hashing it at most once."""

    def __init__(self, values: Tensor) -> None:
        self.values = values

    @cached_property
    def digest(self) -> str:
        return digest_of(raw_bytes(self.values))

    @cached_property
    def bounds(self) -> tuple[float, float]:
        if not self.values.size:
            return 0, 0
        return self.values.min().item(), self.values.max().item()

    @cached_property
    def _sampled(self) -> int:
        """Enough to tell like layers' weights apart, without reading all of a large one."""
        return zlib.crc32(self.values.reshape(-1)[:: self.values.size // _HASHED | 1].tobytes())

    def __hash__(self) -> int:
        return hash((self.values.shape, self.values.dtype, self._sampled))

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, _Payload)
            and (self.values.shape, self.values.dtype) == (other.values.shape, other.values.dtype)
            and self.digest == other.digest
        )


@irdl_attr_definition
class Array(Data[_Payload]):
    """Numbers of one type and shape, all finite: `#nmc.array<2xf32: [0.5, 1.0]>`."""

    name = "nmc.array"

    @staticmethod
    def of(values: ArrayLike, dtype: DTypeLike | None = None) -> Array:
        """Wrap `values` without a copy where possible. The caller must not change them later."""
        view = np.asarray(values, dtype, order="C").view()
        view.flags.writeable = False
        return Array(_Payload(view))

    @staticmethod
    def per_neuron(values: ArrayLike, dtype: DTypeLike = np.float32) -> Array:
        """One number for each neuron, or a single one if all agree."""
        flat = np.asarray(values, dtype).reshape(-1)
        return Array.of(flat[0] if flat.size and np.all(flat == flat[0]) else flat)

    @property
    def values(self) -> Tensor:
        return self.data.values

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value."""
        return self.data.bounds

    def is_all(self, value: float) -> bool:
        return self.bounds == (value, value)

    def verify(self) -> None:
        if self.values.dtype not in _TYPE_NAMES:
            raise VerifyException(f"arrays hold {', '.join(DTYPES)}; found {self.values.dtype}")
        if self.values.dtype.kind == "f" and not all(map(math.isfinite, self.bounds)):
            raise VerifyException("expected finite numbers, found NaN or infinity")

    def print_parameter(self, printer: Printer) -> None:
        values = self.values
        with printer.in_angle_brackets():
            printer.print_string("x".join([*map(str, values.shape), _TYPE_NAMES[values.dtype]]))
            style = printer if isinstance(printer, ArrayPrinter) else ArrayPrinter()
            # xDSL attaches the printed module to each error; weights would swamp it.
            if values.ndim and (style.elide or printer.diagnostic.op_messages):
                return
            if values.size <= (LONGEST_STABLE if style.stable else style.numbers):
                printer.print_string(f": {nested_list(values)}")
            elif style.stable:
                printer.print_string(f' sha256 "{self.data.digest}"')
            elif style.side_file is None or values.size <= _LONGEST_INLINE:
                printer.print_string(f': "{base64.b64encode(raw_bytes(values)).decode()}"')
            else:
                printer.print_string(" in ")
                printer.print_string_literal(style.side_file.name)
                offset = style.side_file.add(self)
                printer.print_string(f' at {offset} sha256 "{self.data.digest}"')

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> _Payload:
        with parser.in_angle_brackets():
            if parser.lexer.input.content.startswith("[", parser.pos):
                parser.raise_error("expected the type first, as in <1x2xf32: [[0.5, 1.0]]>")
            shape, element = parser.parse_ranked_shape()
            dtype = DTYPES.get(str(element))
            if dtype is None or min(shape, default=0) < 0:
                parser.raise_error(f"expected a static shape of one of {', '.join(DTYPES)}")
            if parser.parse_optional_keyword("in"):
                return _parse_stored(parser, tuple(shape), dtype)
            if parser.parse_optional_keyword("sha256"):
                parser.raise_error("this array has no values: a golden file holds only its digest")
            if parser.parse_optional_punctuation(">"):
                parser.raise_error("this array has no values: it was printed with --elide-weights")
            parser.parse_punctuation(":")
            start, values = parser.pos, _parse_inline(parser, dtype)
            if values.size != math.prod(shape):
                parser.raise_error(
                    f"expected {math.prod(shape)} values, found {values.size}", start
                )
            if values.ndim == len(shape) and values.shape != tuple(shape):
                parser.raise_error(f"expected lists of {shape}, found {[*values.shape]}", start)
            return Array.of(values.reshape(shape)).data


class SideFile:
    """The large arrays of a printed module, each stored once, aligned for memory mapping."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.offsets: dict[Array, int] = {}
        self._size = 0

    def add(self, array: Array) -> int:
        if array not in self.offsets:
            self.offsets[array] = self._size
            self._size += -(-array.values.nbytes // 64) * 64
        return self.offsets[array]


@dataclass(eq=False, repr=False)
class ArrayPrinter(Printer):
    """A printer that can leave arrays out, or give the large ones a digest or a side file."""

    elide: bool = False
    stable: bool = False
    numbers: int = _LONGEST_LITERAL
    """The longest array that is written out as numbers."""
    side_file: SideFile | None = None


def raw_bytes(values: Tensor) -> memoryview:
    return values.reshape(-1).view(np.uint8).data


def _aligned(make: Callable[..., Tensor], count: int, dtype: DTypeLike) -> Tensor:
    size = count * np.dtype(dtype).itemsize
    room = make(size + CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % CACHE_LINE :][:size].view(dtype)


aligned_empty, aligned_zeros = partial(_aligned, np.empty), partial(_aligned, np.zeros)
"""So many numbers of a type, which start on a cache line."""


def digest_of(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def format_number(number: Any) -> str:
    """The shortest text that reads back as the same number under MLIR's lexer."""
    if np.asarray(number).dtype.kind != "f":
        return str(number)
    if number == 0 or 1e-4 <= abs(number) < 1e9:
        return np.format_float_positional(number, trim="0")
    return np.format_float_scientific(number, trim="0")


def narrowest_integer(low: float, high: float) -> np.dtype[Any]:
    fits = (
        t
        for t in (np.int8, np.int16, np.int32)
        if np.iinfo(t).min <= low <= high <= np.iinfo(t).max
    )
    return np.dtype(next(fits, np.int64))


def nested_list(values: Tensor) -> str:
    if values.ndim == 0:
        return format_number(values[()])
    return f"[{', '.join(nested_list(np.asarray(row)) for row in values)}]"


def as_float(parser: AttrParser, number: float, start: int, type: AnyFloat) -> float:
    """A `number` that was written at `start` where a float is meant. In hex it is a bit pattern."""
    if isinstance(number, float):
        return number
    is_hex = _HEX.match(parser.lexer.input.content, start)
    try:
        if is_hex:
            return next(type.iter_unpack(number.to_bytes(type.compile_time_size, "little")))
        return float(number)
    except OverflowError:
        parser.raise_error(
            f"this {'bit pattern' if is_hex else 'number'} does not fit {type}", start
        )


def parse_real(parser: AttrParser, type: AnyFloat = f64) -> float:
    start = parser.pos
    return as_float(parser, parser.parse_number(), start, type)


def _parse_numbers(parser: AttrParser, number: Callable[[], float]) -> tuple[list[float], Shape]:
    """Numbers in nested lists, and the shape of those."""
    start = parser.pos
    rows = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: _parse_numbers(parser, number)
    )
    if rows is None:
        return [number()], ()
    if len(shapes := {shape for _, shape in rows}) > 1:
        parser.raise_error("expected rows of one length", start)
    return [n for row, _ in rows for n in row], (len(rows), *next(iter(shapes), ()))


def _parse_inline(parser: AttrParser, dtype: np.dtype[Any]) -> Tensor:
    if (text := parser.parse_optional_str_literal()) is not None:
        try:
            return np.frombuffer(base64.b64decode(text, validate=True), dtype)
        except (binascii.Error, ValueError):
            parser.raise_error(f"expected base64 text holding whole {_TYPE_NAMES[dtype]} values")
    start, real = parser.pos, partial(parse_real, parser, f32 if dtype.itemsize == 4 else f64)
    numbers, shape = _parse_numbers(parser, real if dtype.kind == "f" else parser.parse_number)
    limits: Any = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    for number in numbers:
        fraction = dtype.kind != "f" and not isinstance(number, int)
        if fraction or not float(limits.min) <= number <= float(limits.max):
            parser.raise_error(f"{number} does not fit {_TYPE_NAMES[dtype]}", start)
    return np.array(numbers, dtype).reshape(shape)


def _parse_stored(parser: AttrParser, shape: Shape, dtype: np.dtype[Any]) -> _Payload:
    name = parser.parse_str_literal()
    parser.parse_keyword("at")
    offset = parser.parse_integer(allow_negative=False)
    parser.parse_keyword("sha256")
    digest = parser.parse_str_literal()
    if Path(name).name != name:
        parser.raise_error(f"a side file must lie beside the module, found '{name}'")
    try:
        path = file_within(Path(parser.lexer.input.name).parent, name)
    except NmcError as error:
        parser.raise_error("; ".join(filter(None, (error.message, error.hint))))
    try:
        payload = Array.of(np.memmap(path, dtype, "r", offset, shape)).data
    except OSError as error:
        parser.raise_error(f"cannot read the side file '{path}': {error.strerror}")
    except (ValueError, OverflowError):
        parser.raise_error(f"the side file '{path}' is too short for this array")
    if payload.digest != digest:
        parser.raise_error(f"the side file '{path}' has changed since this module was written")
    return payload
