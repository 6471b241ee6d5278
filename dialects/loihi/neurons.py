"""Loihi's neurons: Lava's stock processes bit for bit, and a LIF that needs microcode."""

from __future__ import annotations

from abc import ABC
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from typing import ClassVar

from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Attribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..arrays import Array, Shape, Tensor
from ..neuron import Lif, NeuronModel
from ..neuron.library import MOST_TAPS, fire, pooled, tap_names
from ..neuron.models import (
    BINARY,
    HARMS,
    INPUT,
    OUTPUT,
    POTENTIAL,
    SINKS,
    Floats,
    Range,
    Values,
    require_within,
)
from ..scalar import Scalar, decayed
from ..syntax import Int, value_of

DECAY_BITS = 12
DECAY_UNIT = 1 << DECAY_BITS
STATE_SHIFT = 6
"""Current and voltage count in 64ths of the summed input."""
STATE_LIMIT = 1 << 23
SUM_LIMIT = 1 << 15
GRADED: Range = (-STATE_LIMIT, STATE_LIMIT - 1)

PARAMETER_RANGES: Mapping[str, Range] = {
    "du": (0, DECAY_UNIT - 1),
    "dv": (0, DECAY_UNIT - 1),
    "vth": (0, (1 << 17) - 1),
    "bias_mant": (-4096, 4095),
    "bias_exp": (0, 7),
}
HALF_THRESHOLDS: Range = (1, (1 << 12) - 1)
"""ATRLIF's `theta_0`."""
FINE_DECAY_BITS = 23
"""The decays of a neuron in microcode."""
_STATES: Range = (1 - STATE_LIMIT, STATE_LIMIT - 1)
_SHIFTS: Range = (0, 7)


def _outside(value: Scalar, limit: int) -> Scalar:
    return (value < -limit) | (value > limit - 1)


def _clipped(value: Scalar) -> Scalar:
    return value.at_least(_STATES[0]).at_most(_STATES[1])


class Stock(NeuronModel, ABC):
    """A process that comes with Lava."""

    NUMBER: ClassVar[Attribute] = i32
    PROCESS: ClassVar[str]
    SHARED: ClassVar[tuple[str, ...]] = ()
    """The parameters of which Lava declares one value for all neurons."""

    def in_floats(self, params: Mapping[str, Tensor]) -> Floats | None:
        from .floats import floats_of

        return floats_of(self, params)


class _Compartment(Stock, ABC):
    OPTIONAL: ClassVar[tuple[str, ...]] = ("bias_mant", "bias_exp")
    FAULTS: ClassVar[tuple[str, ...]] = ("overflow", "saturation")

    @property
    def output_range(self) -> Range:
        return BINARY

    def integrate(
        self, x: Scalar, current: Scalar, voltage: Scalar, params: Values
    ) -> dict[str, Scalar]:
        """A 24-bit current that wraps, and a 24-bit voltage that clips."""
        charge = decayed(current, DECAY_UNIT - 1 - params["du"], DECAY_BITS)
        charge = charge + (x << STATE_SHIFT)
        # Unlike two's complement, Lava keeps +2^23 and wraps once only.
        above, below = charge > STATE_LIMIT, charge <= -STATE_LIMIT
        span = 2 * STATE_LIMIT
        current = above.select(charge - span, below.select(charge + span, charge))

        total = decayed(voltage, DECAY_UNIT - params["dv"], DECAY_BITS) + current
        if "bias_mant" in params:
            total = total + (params["bias_mant"] << params.get("bias_exp", 0))
        voltage = _clipped(total)
        return {
            "current": current,
            "voltage": voltage,
            "overflow": above | below | _outside(x, SUM_LIMIT),
            "saturation": voltage.differs(total),
        }


@irdl_attr_definition
class Cuba(_Compartment):
    """Lava's bit-accurate LIF: a 24-bit current that wraps, and a 24-bit voltage that clips."""

    name = "loihi.cuba"
    PROCESS: ClassVar = "LIF"
    REQUIRED: ClassVar = ("du", "dv", "vth")
    SHARED: ClassVar = REQUIRED
    # Lava and SLAYER go a little beyond what `loihi.compartments` holds.
    RANGES: ClassVar = {
        **PARAMETER_RANGES,
        "du": (-1, DECAY_UNIT - 1),
        "dv": (0, DECAY_UNIT),
        "vth": (0, (1 << 18) - 1),
    }

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return "current", "voltage"

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        results = self.integrate(x, state["current"], state["voltage"], params)
        fired = results["voltage"] > (params["vth"] << STATE_SHIFT)
        return {OUTPUT: fired, **results, "voltage": fired.select(0, results["voltage"])}

    def hazards(self, x: Scalar, results: Values, params: Values) -> Values:
        # A voltage that clips at the top fires and resets, as it would have anyway.
        return {HARMS: results["overflow"], SINKS: results["voltage"] <= _STATES[0]}


@irdl_attr_definition
class AtrLif(_Compartment):
    """Lava's ATRLIF, set up to subtract: its `r` decays as `v` does, and its threshold is fixed.

    `v` starts at `v_init` and is never reset. The neuron fires when `v - r >= 64 * theta_0`, and
    then adds twice that to `r`. Its `voltage` is `v - r - v_init`, with this step's subtraction
    unless it is `late`.
    """

    name = "loihi.atrlif"
    PROCESS: ClassVar = "ATRLIF"
    REQUIRED: ClassVar = ("du", "dv", "theta_0", "v_init")
    OPTIONAL: ClassVar = (*_Compartment.OPTIONAL, "late")
    SHARED: ClassVar = ("du", "dv", "theta_0")
    RANGES: ClassVar = {
        **PARAMETER_RANGES,
        "theta_0": HALF_THRESHOLDS,
        "v_init": _STATES,
        "late": BINARY,
    }

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return "current", "_risen", "_r"

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        start, theta = params["v_init"], params["theta_0"] << STATE_SHIFT
        results = self.integrate(x, state["current"], state["_risen"] + start, params)
        before = decayed(state["_r"], DECAY_UNIT - params["dv"], DECAY_BITS)
        fired = theta <= results["voltage"] - before
        after, risen = fired.select(before + (theta << 1), before), results["voltage"] - start
        taken = (params["late"] > 0).select(before, after) if "late" in params else after
        return {OUTPUT: fired, **results, "voltage": risen - taken, "_risen": risen, "_r": after}

    def hazards(self, x: Scalar, results: Values, params: Values) -> Values:
        v = results["_risen"] + params["v_init"]
        return {HARMS: results["overflow"] | (v > _STATES[1] - 1), SINKS: v <= _STATES[0]}


@irdl_attr_definition
class Graded(Stock):
    """Lava's GradedVec with threshold 0: sends its summed input on as a graded spike."""

    name = "loihi.graded"
    PROCESS: ClassVar = "GradedVec"
    FAULTS: ClassVar = ("overflow",)

    @property
    def output_range(self) -> Range:
        return GRADED

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        return {OUTPUT: x, "overflow": _outside(x, STATE_LIMIT)}


def _change(act: Scalar, state: Values, params: Values) -> dict[str, Scalar]:
    delta = act - state["act"] + state["residue"]
    sent = ((delta < params["vth"]) & (0 - params["vth"] < delta)).select(0, delta)
    return {
        OUTPUT: sent >> params["state_exp"] if "state_exp" in params else sent,
        "act": act,
        "residue": delta - sent,
        "overflow": _outside(delta, STATE_LIMIT),
    }


@irdl_attr_definition
class Sigma(Stock):
    """Lava's Sigma: it adds its input to `sigma`, and sends that."""

    name = "loihi.sigma"
    PROCESS: ClassVar = "Sigma"
    FAULTS: ClassVar = ("overflow",)

    @property
    def output_range(self) -> Range:
        return GRADED

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return ("sigma",)

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        sigma = state["sigma"] + x
        return {OUTPUT: sigma, "sigma": sigma, "overflow": _outside(sigma, STATE_LIMIT)}


@irdl_attr_definition
class Delta(Stock):
    """Lava's Delta: it shifts its input up by both exponents, and sends changes as SigmaDelta."""

    name = "loihi.delta"
    PROCESS: ClassVar = "Delta"
    REQUIRED: ClassVar = ("vth", "spike_exp", "state_exp")
    SHARED: ClassVar = REQUIRED
    RANGES: ClassVar = {"vth": (0, GRADED[1]), "spike_exp": _SHIFTS, "state_exp": _SHIFTS}
    FAULTS: ClassVar = ("overflow",)

    @property
    def output_range(self) -> Range:
        return GRADED

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return "act", "residue"

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        return _change(x << (params["spike_exp"] + params["state_exp"]), state, params)


@irdl_attr_definition
class SigmaDelta(Stock):
    """Lava's SigmaDelta: it adds its input to `sigma`, and sends the changes of its activation.

    That is `sigma + bias`, cut off at zero with `relu`. A change waits as `residue` until it
    reaches `vth`, and is then sent, shifted down by `state_exp`.
    """

    name = "loihi.sigma_delta"
    PROCESS: ClassVar = "SigmaDelta"
    REQUIRED: ClassVar = ("vth",)
    OPTIONAL: ClassVar = ("bias", "state_exp", "relu")
    SHARED: ClassVar = ("vth", "state_exp", "relu")
    RANGES: ClassVar = {"vth": (0, GRADED[1]), "bias": GRADED, "state_exp": _SHIFTS, "relu": BINARY}
    FAULTS: ClassVar = ("overflow",)

    @property
    def output_range(self) -> Range:
        return GRADED

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return "sigma", "act", "residue"

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        act = sigma = state["sigma"] + x
        if "bias" in params:
            act = act + params["bias"]
        if "relu" in params:
            act = (params["relu"] > 0).select(act.at_least(0), act)
        results = _change(act, state, params)
        overflow = _outside(sigma, STATE_LIMIT) | results["overflow"]
        return {**results, "sigma": sigma, "overflow": overflow}


class _Resonator(Stock, ABC):
    REQUIRED: ClassVar[tuple[str, ...]] = ("sin_decay", "cos_decay", "vth", "state_exp")
    SHARED: ClassVar[tuple[str, ...]] = REQUIRED
    RANGES: ClassVar[Mapping[str, Range]] = {
        "sin_decay": (-DECAY_UNIT, DECAY_UNIT),
        "cos_decay": (-DECAY_UNIT, DECAY_UNIT),
        "vth": GRADED,
        "state_exp": _SHIFTS,
    }
    FAULTS: ClassVar[tuple[str, ...]] = ("saturation",)

    @property
    def output_range(self) -> Range:
        return BINARY

    @property
    def inputs(self) -> tuple[str, ...]:
        return INPUT, "imag_input"

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return "real", "imag"

    def turn(self, x: Scalar, state: Values, params: Values) -> dict[str, Scalar]:
        def times(key: str, part: str) -> Scalar:
            factor, value = params[f"{key}_decay"], state[part]
            negative = factor < 0
            size = negative.select(0 - factor, factor)
            return decayed(negative.select(0 - value, value), size, DECAY_BITS)

        shift = params["state_exp"]
        real = times("cos", "real") - times("sin", "imag") + (x << shift)
        imag = times("sin", "real") + times("cos", "imag") + (state["imag_input"] << shift)
        held = {"real": _clipped(real), "imag": _clipped(imag)}
        return held | {"saturation": held["real"].differs(real) | held["imag"].differs(imag)}


@irdl_attr_definition
class Rf(_Resonator):
    """Lava's RF: a complex state that turns, and fires on crossing the real axis beyond `vth`."""

    name = "loihi.rf"
    PROCESS: ClassVar = "RF"

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        results = self.turn(x, state, params)
        crossed = (results["imag"] > -1) & (state["imag"] < 0)
        return {OUTPUT: crossed & (params["vth"] <= results["real"]), **results}


@irdl_attr_definition
class RfIz(_Resonator):
    """Lava's RF_IZ: it fires when `imag >= vth`, and goes on from `real = 0, imag = vth - 1`."""

    name = "loihi.rf_iz"
    PROCESS: ClassVar = "RF_IZ"

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        results = self.turn(x, state, params)
        fired = params["vth"] <= results["imag"]
        real = fired.select(0, results["real"])
        imag = fired.select(params["vth"] - 1, results["imag"])
        return {OUTPUT: fired, **results, "real": real, "imag": imag}


def _kept(value: Scalar, share: Scalar) -> Scalar:
    return ((value.to(i64) * share.to(i64) + (1 << FINE_DECAY_BITS - 1)) >> FINE_DECAY_BITS).to(i32)


@irdl_attr_definition
class ProgrammedLif(NeuronModel):
    """Any `#neuron.lif` or `#neuron.pooled_lif` in 24 bits, which needs microcode.

    States clip. Decays count in 2^-23, and round to nearest. With `coarse` 1, each input has a twin
    that counts 64 times, for weights beyond the largest exponent. The twins come last.
    """

    name = "loihi.lif"
    NUMBER: ClassVar[Attribute] = i32
    REQUIRED: ClassVar = ("threshold",)
    OPTIONAL: ClassVar = ("syn_decay", "decay", "v_reset", "floor")
    RANGES: ClassVar = {
        **dict.fromkeys(("syn_decay", "decay"), (0, 1 << FINE_DECAY_BITS)),
        **dict.fromkeys(("threshold", "v_reset", "floor"), _STATES),
    }
    FAULTS: ClassVar = ("overflow", "saturation")
    lif: Lif
    taps: Int
    coarse: Int

    @property
    def output_range(self) -> Range:
        return self.lif.output_range

    @property
    def inputs(self) -> tuple[str, ...]:
        fine = INPUT, *tap_names(value_of(self.taps))
        return *fine, *(f"coarse_{key}" for key in fine if value_of(self.coarse))

    def verify(self) -> None:
        super().verify()
        require_within("taps", value_of(self.taps), (0, MOST_TAPS))
        require_within("coarse", value_of(self.coarse), BINARY)

    def check(self, params: Mapping[str, Array], shape: Shape) -> None:
        super().check(params, shape)
        self.lif.check_firing(params)

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return self.lif.states(params)

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        sums = [x, *(state[key] for key in self.inputs[1:])]
        wrapped = reduce(Scalar.__or__, (_outside(each, STATE_LIMIT) for each in sums))
        if value_of(self.coarse):
            half = len(sums) // 2
            sums = [a + (b << STATE_SHIFT) for a, b in zip(sums, sums[half:], strict=False)]

        def integrate(now: Values) -> dict[str, Scalar]:
            charge = pooled(sums[0], sums[1:])
            if "syn_decay" in params:
                charge = charge + _kept(now["current"], params["syn_decay"])
            kept = _kept(now["voltage"], params["decay"]) if "decay" in params else now["voltage"]
            current = _clipped(charge) if "syn_decay" in params else charge
            voltage = _clipped(total := kept + current)
            return {
                "current": current,
                "voltage": voltage,
                "overflow": wrapped | current.differs(charge),
                "saturation": voltage.differs(total),
            }

        return fire(self.lif.firing, integrate, state, params)

    def hazards(self, x: Scalar, results: Values, params: Values) -> Values:
        harms, sinks = results["overflow"], results["voltage"] <= _STATES[0]
        if self.lif.firing not in (("zero", 1), ("late_zero", 1), ("hold", 1)):
            harms = harms | (results["saturation"] & (results[POTENTIAL] > 0))
        return {HARMS: harms, SINKS: sinks}

    def print_parameters(self, printer: Printer) -> None:
        self.lif.print_settings(printer, taps=value_of(self.taps), coarse=value_of(self.coarse))

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        lif, counts = Lif.parse_settings(parser, "taps", "coarse")
        return lif, *counts


STOCK: tuple[type[Stock], ...] = Cuba, AtrLif, Graded, Sigma, Delta, SigmaDelta, Rf, RfIz
