"""The three things that a neuron of the chip can be. The Verilog is generated from these."""

from __future__ import annotations

from abc import ABC
from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar, cast

from xdsl.dialects.builtin import IntAttr, StringAttr, i32
from xdsl.ir import Attribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ..arrays import Array, Shape
from ..neuron import NeuronModel
from ..neuron.models import BINARY, HARMS, OUTPUT, SINKS, Range, Values, require_within
from ..scalar import Scalar, decayed

RESETS = ("zero", "subtract", "both")
WIDTHS: Range = (8, 30)
"""Two such numbers add up within the 32 bits in which models are written."""


def signed_range(bits: int) -> Range:
    return -(1 << (bits - 1)), (1 << (bits - 1)) - 1


def _clipped(value: Scalar, bits: int) -> Scalar:
    low, high = signed_range(bits)
    return value.at_least(low).at_most(high)


def _wrapped(value: Scalar, bits: int) -> Scalar:
    return (value << (32 - bits)) >> (32 - bits)


class Soma(NeuronModel, ABC):
    """A model that prints as `<key value, ...>`."""

    NUMBER: ClassVar[Attribute] = i32
    FAULTS: ClassVar[tuple[str, ...]] = ("overflow", "saturation")
    KEYS: ClassVar[Mapping[str, Range | None]]
    """The attribute's parameters in order, each with its legal range unless it is a word."""

    def ranges(self) -> Mapping[str, Range]:
        return {}

    def verify(self) -> None:
        super().verify()
        for key, value in self._settings().items():
            if legal := self.KEYS[key]:
                require_within(f"the bits of '{key}'", value, legal)

    def _settings(self) -> dict[str, int | str]:
        values = cast(tuple[IntAttr | StringAttr, ...], self.parameters)
        return {key: value.data for key, value in zip(self.KEYS, values, strict=True)}

    def check(self, params: Mapping[str, Array], shape: Shape) -> None:
        super().check(params, shape)
        for key, array in params.items():
            require_within(f"'{key}'", array.bounds, self.ranges()[key])

    def print_parameters(self, printer: Printer) -> None:
        text = ", ".join(f"{key} {value}" for key, value in self._settings().items())
        printer.print_string(f"<{text}>")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        values: list[Attribute] = []
        with parser.in_angle_brackets():
            for key, legal in cls.KEYS.items():
                if values:
                    parser.parse_punctuation(",")
                parser.parse_keyword(key)
                values.append(
                    IntAttr(parser.parse_integer())
                    if legal
                    else StringAttr(parser.parse_identifier())
                )
        return values


@irdl_attr_definition
class Neuron(Soma):
    """Integrates and fires. Its sum wraps, and its current and voltage saturate.

    `decay` and `syn_decay` are the shares kept at each tick, in units of 2^-`decay` bits. With
    `reset both`, the parameter `subtract` chooses for each neuron.
    """

    name = "asic.neuron"
    REQUIRED: ClassVar = ("threshold",)
    OPTIONAL: ClassVar = ("decay", "syn_decay", "subtract", "floor")
    KEYS: ClassVar = {"reset": None, "sum": WIDTHS, "state": WIDTHS, "decay": (1, 15)}
    reset: StringAttr
    sum_bits: IntAttr
    state_bits: IntAttr
    decay_bits: IntAttr

    @property
    def output_range(self) -> Range:
        return BINARY

    def ranges(self) -> Mapping[str, Range]:
        level, share = signed_range(self.state_bits.data), (0, 1 << self.decay_bits.data)
        return {
            "threshold": level,
            "decay": share,
            "syn_decay": share,
            "subtract": BINARY,
            "floor": level,
        }

    def verify(self) -> None:
        super().verify()
        if self.reset.data not in RESETS:
            raise VerifyException(f"expected reset zero, subtract or both, found {self.reset.data}")

    def check(self, params: Mapping[str, Array], shape: Shape) -> None:
        super().check(params, shape)
        if ("subtract" in params) != (self.reset.data == "both"):
            raise VerifyException("expected the parameter 'subtract' with reset both only")

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return ("current", "voltage") if "syn_decay" in params else ("voltage",)

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        bits, fraction, threshold = self.state_bits.data, self.decay_bits.data, params["threshold"]
        charge = current = summed = _wrapped(x, self.sum_bits.data)
        if "syn_decay" in params:
            charge = decayed(state["current"], params["syn_decay"], fraction) + summed
            current = _clipped(charge, bits)
        kept = state["voltage"]
        if "decay" in params:
            kept = decayed(kept, params["decay"], fraction)
        total = kept + current
        voltage = _clipped(total, bits)
        fired = voltage > threshold
        if self.reset.data == "zero":
            rest = x.like(0)
        else:
            rest = (voltage - threshold).at_most(signed_range(bits)[1])
            if "subtract" in params:
                rest = params["subtract"].equals(0).select(0, rest)
        after = fired.select(rest, voltage)
        return {
            OUTPUT: fired,
            "current": current,
            "voltage": after.at_least(params["floor"]) if "floor" in params else after,
            "overflow": summed.differs(x),
            "saturation": voltage.differs(total) | current.differs(charge),
        }

    def hazards(self, x: Scalar, results: Values, params: Values) -> Values:
        (least, most), (low, high) = (
            signed_range(n.data) for n in (self.sum_bits, self.state_bits)
        )
        harms, sinks = (x < least) | (x > most), results["voltage"] <= low
        if "syn_decay" in params:
            harms, sinks = (
                harms | (results["current"] > high - 1),
                sinks | (results["current"] <= low),
            )
        if self.reset.data != "zero":
            harms |= results["saturation"] & results[OUTPUT]
        return {HARMS: harms, SINKS: sinks}


@irdl_attr_definition
class Gate(Soma):
    """Has no memory, and fires when its sum exceeds its threshold. Below 0, that is a clock."""

    name = "asic.gate"
    REQUIRED: ClassVar = ("threshold",)
    FAULTS: ClassVar = ("overflow",)
    KEYS: ClassVar = {"sum": WIDTHS, "state": WIDTHS}
    sum_bits: IntAttr
    state_bits: IntAttr

    @property
    def output_range(self) -> Range:
        return BINARY

    def ranges(self) -> Mapping[str, Range]:
        return {"threshold": signed_range(self.state_bits.data)}

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        summed = _wrapped(x, self.sum_bits.data)
        fired = summed > params["threshold"]
        return {
            OUTPUT: fired,
            "current": summed,
            "voltage": fired.select(0, summed),
            "overflow": summed.differs(x),
        }


@irdl_attr_definition
class Relay(Soma):
    """Sends its sum on as a graded spike, which saturates at the payload's width."""

    name = "asic.relay"
    KEYS: ClassVar = {"sum": WIDTHS, "payload": (2, 24)}
    sum_bits: IntAttr
    payload_bits: IntAttr

    @property
    def output_range(self) -> Range:
        return signed_range(self.payload_bits.data)

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        summed = _wrapped(x, self.sum_bits.data)
        sent = _clipped(summed, self.payload_bits.data)
        return {OUTPUT: sent, "overflow": summed.differs(x), "saturation": sent.differs(summed)}
