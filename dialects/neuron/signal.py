"""What travels along an edge at each step."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ...support.limits import MAX_AXES, MAX_NEURONS
from ..arrays import Shape
from ..syntax import Ints, integers, parse_shape, shape_text

Range: TypeAlias = tuple[int, int]
BINARY: Range = (0, 1)


@irdl_attr_definition
class Signal(ParametrizedAttribute, TypeAttribute):
    """A shape and a range: `spikes<38>`, `counts<2x34x34, 0 to 3>` or `real<7>`."""

    name = "neuron.signal"
    dims: Ints
    limits: Ints

    @staticmethod
    def of(shape: Shape, range: Range | None = None) -> Signal:
        return Signal(integers(shape), integers(range or ()))

    @property
    def shape(self) -> Shape:
        return self.dims.get_values()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def range(self) -> Range | None:
        """The least and greatest whole number carried, or None for real numbers."""
        limits = self.limits.get_values()
        return (limits[0], limits[1]) if limits else None

    def holds(self, other: Signal) -> bool:
        """Whether every value of `other` lies in this signal's range."""
        outer, inner = self.range, other.range
        return not outer or bool(inner and outer[0] <= inner[0] and inner[1] <= outer[1])

    def verify(self) -> None:
        super().verify()
        if min(self.shape, default=0) < 1 or self.size > MAX_NEURONS:
            raise VerifyException(
                f"expected 1 to {MAX_NEURONS} elements, found shape {shape_text(self.shape)}"
            )
        if len(self.shape) > MAX_AXES:
            raise VerifyException(f"expected at most {MAX_AXES} axes, found {len(self.shape)}")
        if self.range and not -(2**31) <= self.range[0] <= 0 < self.range[1] < 2**31:
            raise VerifyException(f"expected a 32-bit range with 0 and 1, found {self.range}")

    @property
    def text(self) -> str:
        shape = shape_text(self.shape)
        if self.range in (None, BINARY):
            return f"{'spikes' if self.range else 'real'}<{shape}>"
        assert self.range is not None
        return f"counts<{shape}, {self.range[0]} to {self.range[1]}>"

    @staticmethod
    def parse_text(parser: AttrParser) -> Signal:
        kind = parser.parse_keyword_in(("spikes", "counts", "real"))
        with parser.in_angle_brackets():
            shape = parse_shape(parser)
            if kind != "counts":
                return Signal.of(shape, BINARY if kind == "spikes" else None)
            parser.parse_punctuation(",")
            low = parser.parse_integer()
            parser.parse_keyword("to")
            return Signal.of(shape, (low, parser.parse_integer()))

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<{self.text}>")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            return cls.parse_text(parser).parameters
