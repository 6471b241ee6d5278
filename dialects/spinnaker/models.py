"""The neurons that a SpiNNaker core computes in software, and the ring buffers that feed them."""

from __future__ import annotations

from abc import ABC
from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import StringAttr, i32, i64
from xdsl.ir import Attribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ..neuron import NeuronModel
from ..neuron.models import BINARY, OUTPUT, Range, Values
from ..scalar import Scalar

FRACTION_BITS = 15
DECAY_BITS = 30
STATE: Range = (-(2**31), 2**31 - 1)
WEIGHT_BITS = 16
MOST_WEIGHT = 2**WEIGHT_BITS - 1
MOST_SHIFT = 15


class Cell(NeuronModel, ABC):
    """A current and a voltage that both decay. It fires above `threshold`."""

    OPTIONAL: ClassVar = ("floor",)
    RING: ClassVar[int]
    """The most that a slot of a ring buffer holds."""
    reset: StringAttr

    @classmethod
    def of(cls, reset: str = "zero") -> Self:
        return cls.new([StringAttr(reset)])

    @property
    def output_range(self) -> Range:
        return BINARY

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return "current", "voltage"

    def fire(self, voltage: Scalar, params: Values) -> Values:
        fired = voltage > params["threshold"]
        rest = voltage - params["threshold"] if self.reset.data == "subtract" else 0
        voltage = fired.select(rest, voltage)
        if "floor" in params:
            voltage = voltage.at_least(params["floor"])
        return {OUTPUT: fired, "voltage": voltage}

    def verify(self) -> None:
        super().verify()
        if self.reset.data not in ("zero", "subtract"):
            raise VerifyException(f"expected reset zero or subtract, found {self.reset.data}")

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<reset {self.reset.data}>")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            parser.parse_keyword("reset")
            return [StringAttr(parser.parse_identifier())]


def leaked(value: Scalar, keep: Scalar, added: Scalar) -> tuple[Scalar, Scalar]:
    """`value * keep + added`, rounded to nearest and clipped, and whether it was clipped."""
    total = ((value.to(i64) * keep.to(i64) + (1 << DECAY_BITS - 1)) >> DECAY_BITS) + added.to(i64)
    held = total.at_least(STATE[0]).at_most(STATE[1])
    return held.to(i32), held.differs(total)


class _FixedPoint(Cell, ABC):
    NUMBER: ClassVar[Attribute] = i32
    REQUIRED: ClassVar = ("decay", "shift", "syn_decay", "threshold")
    RANGES: ClassVar[Mapping[str, Range]] = {
        "decay": (0, 1 << DECAY_BITS),
        "syn_decay": (0, 1 << DECAY_BITS),
        "shift": (0, MOST_SHIFT),
    }
    RING: ClassVar = MOST_WEIGHT

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        current, first = leaked(state["current"], params["syn_decay"], x << params["shift"])
        voltage, second = leaked(state["voltage"], params["decay"], current)
        return {**self.fire(voltage, params), "current": current, "overflow": first | second}


@irdl_attr_definition
class Fixed(_FixedPoint):
    """A neuron in s16.15, whose ring buffers hold whatever can arrive. `shift` scales them."""

    name = "spinnaker.fixed"
    FAULTS: ClassVar = ("overflow",)


@irdl_attr_definition
class Saturating(_FixedPoint):
    """A neuron in s16.15, whose excitatory and inhibitory ring buffers each stop at 65,535."""

    name = "spinnaker.saturating"
    FAULTS: ClassVar = ("overflow", "saturation")
    ACCUMULATOR: ClassVar = "buffers"

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return "current", "voltage", "buffers"

    def accumulate(self, total: Scalar, amount: Scalar) -> Scalar:
        excitation, inhibition = _halves(total)
        excitation = (excitation + amount.at_least(0)).at_most(self.RING)
        inhibition = (inhibition - amount.at_most(0)).at_most(self.RING)
        return excitation | (inhibition << WEIGHT_BITS)

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        excitation, inhibition = _halves(state["buffers"])
        return {
            **super().update(excitation - inhibition, state, params),
            "buffers": x.like(0),
            "saturation": excitation.equals(self.RING) | inhibition.equals(self.RING),
        }


def _halves(buffers: Scalar) -> tuple[Scalar, Scalar]:
    """The engines accumulate in one state, so the two slots share its word."""
    return buffers & MOST_WEIGHT, (buffers >> WEIGHT_BITS) & MOST_WEIGHT


@irdl_attr_definition
class Float(Cell):
    """SpiNNaker 2's neuron in float32. `scale` is the current that a weight of 1 brings."""

    name = "spinnaker.float"
    REQUIRED: ClassVar = ("decay", "scale", "syn_decay", "threshold")
    RANGES: ClassVar[Mapping[str, Range]] = {"decay": (0, 1), "syn_decay": (0, 1)}
    # Up to here, float32 adds integers exactly in any order.
    RING: ClassVar = 2**24 - 1

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        current = state["current"] * params["syn_decay"] + x * params["scale"]
        return {
            **self.fire(state["voltage"] * params["decay"] + current, params),
            "current": current,
        }
