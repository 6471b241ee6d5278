"""The `xbar` dialect: weights as conductances in resistive arrays, and the converters at them."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from xdsl.dialects import math as math_ops
from xdsl.dialects.builtin import DictionaryAttr, IntAttr, f32, i32
from xdsl.ir import Attribute, Dialect
from xdsl.irdl import irdl_attr_definition, irdl_op_definition, prop_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from . import noise, syntax
from .arrays import Array, Tensor, format_number
from .meta import from_attribute, to_attribute
from .neuron import Conv, NetworkOp, NeuronModel, Projection, Weights
from .neuron.models import OUTPUT, Range, Values, require_within
from .scalar import Scalar
from .syntax import require_one_of

UNUSED = -1
SOUND, STUCK_OFF, STUCK_ON = range(3)
MOST_LINES = 1024
FINEST_STEP = 1 / 8
LIMITS: Mapping[str, tuple[float, float]] = {
    "first": (0, 2**31 - 1),
    "levels": (2, 256),
    "slices": (1, 8),
    "dac_bits": (2, 8),
    "adc_bits": (2, 20),
    "g_max_us": (1e-3, 1e4),
    "read_volts": (1e-3, 10),
    "seed": (0, 2**31 - 1),
    "time": (0, 1e10),
    "wire_ohms": (0, 1e4),
    "programming_noise": (0, 4),
    "read_noise": (0, 4),
    "drift": (0, 4),
}


def largest_code(bits: int) -> int:
    """Converters are symmetric, and one of their bits is the sign."""
    return 2 ** (bits - 1) - 1


@dataclass(frozen=True)
class Devices:
    """What a layer's arrays are made of, and how they are read. The defaults are ideal."""

    first: int = 0
    """The number of the layer's first array on the chip."""
    levels: int = 8
    slices: int = 2
    dac_bits: int = 8
    adc_bits: int = 8
    g_max_us: float = 25.0
    read_volts: float = 0.2
    seed: int = 0
    time: float = 0.0
    wire_ohms: float = 0.0
    programming_noise: float = 0.0
    read_noise: float = 0.0
    drift: float = 0.0
    knows_faults: bool = False
    corrects_drift: bool = False

    @classmethod
    def of(cls, given: Mapping[str, object]) -> Devices:
        kinds: dict[str, Any] = {field.name: type(field.default) for field in fields(cls)}
        for key, value in given.items():
            require_one_of("one of", key, kinds)
            if not isinstance(value, int | float) or not isinstance(value, kinds[key] | int):
                raise VerifyException(f"expected '{key}' of type {kinds[key].__name__}")
            low, high = LIMITS.get(key, (0, 1))
            if not low <= value <= high:
                raise VerifyException(f"expected '{key}' in {low:g}..{high:g}, found {value}")
        return cls(**{key: kinds[key](value) for key, value in given.items()})

    @property
    def level_us(self) -> float:
        return self.g_max_us / (self.levels - 1)

    @property
    def significances(self) -> Tensor:
        """What a level is worth in each slice, from the most significant."""
        return float(self.levels) ** np.arange(self.slices)[::-1]


@dataclass(frozen=True)
class Arrays:
    """A layer's arrays, along the first axis. Columns 2k and 2k + 1 are the + and - of pair k."""

    cells: Tensor
    """[arrays, rows, columns]: the level that each cell is programmed to."""
    faults: Tensor
    """Likewise: `SOUND`, `STUCK_OFF` or `STUCK_ON`."""
    rows: Tensor
    """[arrays, rows]: the input that drives each row."""
    pairs: Tensor
    """[arrays, pairs]: `output * slices + slice`."""
    steps: Tensor
    """[arrays, pairs]: an ADC's step, in levels times counts of the input."""
    scales: Tensor
    """[arrays, pairs]: the weight that a level stands for."""

    TYPES: ClassVar = {
        "cells": np.int16,
        "faults": np.int8,
        "rows": np.int32,
        "pairs": np.int32,
        "steps": np.float32,
        "scales": np.float32,
    }

    def __len__(self) -> int:
        return len(self.cells)

    def copy(self) -> Arrays:
        return Arrays(**{key: values.copy() for key, values in vars(self).items()})

    def with_faults(self, index: int, values: Tensor, on: float) -> Tensor:
        """`values` for the cells of one array, with 0 or `on` where they are stuck."""
        faults = self.faults[index]
        return np.where(faults == SOUND, values, (faults == STUCK_ON) * on)


def matrix_shape(weights: Weights) -> tuple[int, int]:
    """Outputs and inputs of the matrix in the arrays. A kernel is there once for all positions."""
    if isinstance(weights, Conv):
        return len(weights.values), weights.image[0] * math.prod(weights.values.shape[2:])
    return weights.shape[0], weights.shape[1]


@irdl_op_definition
class SynapsesOp(Projection):
    """A projection that resistive arrays compute, with ADCs whose results are added digitally.

    The weights say what the arrays are meant to hold. A run takes only their shape, and computes
    from the arrays in `with` and the devices in `on`.
    """

    name = "xbar.synapses"
    EXPANDED_BY: ClassVar = "convert-xbar-to-neuron"
    settings = prop_def(DictionaryAttr)
    contents = prop_def(DictionaryAttr)

    @property
    def devices(self) -> Devices:
        return Devices.of(from_attribute(self.settings))

    @property
    def arrays(self) -> Arrays:
        return Arrays(**{key: a.values for key, a in syntax.arrays_of(self.contents).items()})

    def program(self, devices: Devices, arrays: Arrays) -> Self:
        self.properties["settings"] = to_attribute(asdict(devices))
        self.contents = syntax.dictionary(
            {key: Array.of(values, Arrays.TYPES[key]) for key, values in vars(arrays).items()}
        )
        return self

    def verify_(self) -> None:
        super().verify_()
        syntax.require_names("the arrays", self.contents.data, Arrays.TYPES)
        if self.bits is not None or self.exponent:
            raise VerifyException("expected no 'bits' or 'exponent': 'scales' take their place")
        devices, arrays = self.devices, self.arrays
        _check_shapes(arrays)
        outputs, inputs = matrix_shape(self.weights)
        require_within("levels", arrays.cells, (0, devices.levels - 1))
        require_within("faults", arrays.faults, (SOUND, STUCK_ON))
        for what, lines, count in (
            ("rows", arrays.rows, inputs),
            ("pairs", arrays.pairs, outputs * devices.slices),
        ):
            require_within(what, lines, (UNUSED, count - 1))
            ordered = np.sort(lines, axis=1)
            twice = (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != UNUSED)
            if twice.any() or (ordered[:, -1] == UNUSED).any():
                raise VerifyException(f"expected each array to use some {what}, none of them twice")
        if not np.all((arrays.steps > 0) & (arrays.steps < 2**19)) or np.any(
            arrays.steps % FINEST_STEP
        ):
            raise VerifyException(f"expected ADC steps that are multiples of {FINEST_STEP}")
        if not np.isfinite(arrays.scales).all():
            raise VerifyException("expected finite scales")
        self._check_source(largest_code(devices.dac_bits))

    def _check_source(self, most: int) -> None:
        network, source = self.parent_op(), None
        with suppress(KeyError):
            source = network.source(self.pre) if isinstance(network, NetworkOp) else None
        if source and not (source.signal.range and max(map(abs, source.signal.range)) <= most):
            raise VerifyException(
                f"expected counts in {-most}..{most} for the DACs, found {source.signal.text}"
            )

    def print(self, printer: Printer) -> None:
        super().print(printer)
        entries = (
            f"{key} = {str(value).lower() if isinstance(value, int) else format_number(value)}"
            for key, value in vars(self.devices).items()
            if value != getattr(Devices, key)
        )
        printer.print_string(f" on({', '.join(entries)})")
        syntax.print_arrays(printer, "with", self.contents)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def setting() -> object:
            truth = parser.parse_optional_boolean()
            return parser.parse_number() if truth is None else truth

        op = super().parse(parser)
        parser.parse_keyword("on")
        given = syntax.parse_entries(parser, parser.Delimiter.PAREN, "on", setting)
        op.properties["settings"] = to_attribute(given)
        op.contents = syntax.parse_arrays(parser, "with")
        return op


def _check_shapes(arrays: Arrays) -> None:
    shape = arrays.cells.shape
    if len(shape) != 3 or min(shape) < 1 or shape[2] % 2 or max(shape[1:]) > MOST_LINES:
        raise VerifyException(
            f"expected arrays of at most {MOST_LINES} rows and columns, with the columns in "
            f"pairs, found cells of shape {syntax.shape_text(shape)}"
        )
    for key, values in vars(arrays).items():
        wanted = {"cells": shape, "faults": shape, "rows": shape[:2]}.get(
            key, (shape[0], shape[2] // 2)
        )
        if values.shape != wanted or values.dtype != Arrays.TYPES[key]:
            raise VerifyException(
                f"expected '{key}' as {syntax.shape_text(wanted)} of {np.dtype(Arrays.TYPES[key])}"
                f", found {syntax.shape_text(values.shape)} of {values.dtype}"
            )


def _rounded(x: Scalar) -> Scalar:
    return x.emit(math_ops.RoundEvenOp(x.value))


class _Converter(NeuronModel):
    REQUIRED: ClassVar = ("step",)
    FAULTS: ClassVar = ("saturation",)

    @property
    def width(self) -> int:
        bits: Any = self.parameters[0]
        return bits.data

    @property
    def output_range(self) -> Range:
        return -largest_code(self.width), largest_code(self.width)

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        low, high = self.output_range
        code = _rounded(x.to(f32) / params["step"].to(f32))
        return {
            OUTPUT: code.at_least(low).at_most(high).to(i32),
            "saturation": (code < low) | (code > high),
        }

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<{self.width}>")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> list[Attribute]:
        with parser.in_angle_brackets():
            start, bits = parser.pos, parser.parse_integer()
            if not 2 <= bits <= 20:
                parser.raise_error(f"expected 2..20 bits, found {bits}", start)
        return [IntAttr(bits)]


@irdl_attr_definition
class Dac(_Converter):
    """Rounds a real value to an integer of `step`s, and clips it to its bits."""

    name = "xbar.dac"
    HOLDS: ClassVar = "the DAC"
    bits: IntAttr


@irdl_attr_definition
class Adc(_Converter):
    """Rounds a current to an integer of `step`s, and clips it to its bits."""

    name = "xbar.adc"
    HOLDS: ClassVar = "the ADC"
    NUMBER: ClassVar[Attribute] = i32
    RANGES: ClassVar = {"step": (1, 2**31 - 1)}
    bits: IntAttr


@irdl_attr_definition
class Square(NeuronModel):
    """The square of a DAC's count, which the variance of read noise grows with."""

    name = "xbar.square"
    NUMBER: ClassVar[Attribute] = i32

    @property
    def output_range(self) -> Range:
        return 0, largest_code(8) ** 2

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        return {OUTPUT: x * x}


@irdl_attr_definition
class ReadNoise(NeuronModel):
    """Noise whose variance is its input times `gain` squared.

    The draw follows from the `key`, the step and the input, so samples differ in their noise.
    """

    name = "xbar.read_noise"
    NUMBER: ClassVar[Attribute] = i32
    REQUIRED: ClassVar = ("gain", "key")

    @property
    def output_range(self) -> Range:
        return -(2**30), 2**30

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return ("tick",)

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        draw = noise.normal(noise.bits(noise.bits(params["key"], state["tick"]), x))
        spread = x.emit(math_ops.SqrtOp(x.to(f32).value)) * params["gain"].to(f32)
        return {OUTPUT: _rounded(spread * draw).to(i32), "tick": state["tick"] + 1}


DIALECT = Dialect("xbar", [SynapsesOp], [Dac, Adc, Square, ReadNoise])
