"""STDP in integers, for the cores that have no floats."""

from __future__ import annotations

from abc import ABC
from typing import ClassVar

from xdsl.dialects.builtin import DictionaryAttr, i32, i64
from xdsl.ir import Attribute
from xdsl.irdl import irdl_attr_definition

from ..neuron.models import Values
from ..neuron.rules import REWARD, SPIKE, WEIGHT, Clock, Rule
from ..scalar import Scalar
from .models import DECAY_BITS, FRACTION_BITS, MOST_WEIGHT, leaked

TRACE_BITS = 20
"""The fractional bits of a trace, and the size of the larger amplitude."""
_DECAY, _AMPLITUDE = (0, 1 << DECAY_BITS), (-(1 << TRACE_BITS), 1 << TRACE_BITS)


def _times(trace: Scalar, amplitude: int) -> Scalar:
    return ((trace.to(i64) * amplitude) >> TRACE_BITS).to(i32)


class FixedRule(Rule, ABC):
    """An amplitude times 2^exponent is a change of weight in s16.15.

    A synapse sends the nearest whole weight and keeps the `rest`, so that small changes add up.
    """

    NUMBER: ClassVar[Attribute] = i32
    RANGES: ClassVar = {
        "a_plus": _AMPLITUDE,
        "a_minus": _AMPLITUDE,
        "exponent": (-62, 14),
        "decay_plus": _DECAY,
        "decay_minus": _DECAY,
        "w_min": (-MOST_WEIGHT, MOST_WEIGHT),
        "w_max": (-MOST_WEIGHT, MOST_WEIGHT),
    }
    SETTINGS: ClassVar[tuple[str, ...]] = tuple(RANGES)
    PRE: ClassVar = ("trace",)
    POST: ClassVar = ("trace",)
    SYNAPSE: ClassVar[tuple[str, ...]] = ("rest",)

    @property
    def bounds(self) -> tuple[float, float]:
        return self["w_min"], self["w_max"]

    def decayed(self, value: Scalar, key: str, added: Scalar) -> Scalar:
        return leaked(value, value.like(self[key]), added)[0]

    def pre(self, given: Values, clock: Clock) -> Values:
        trace = self.decayed(given["trace"], "decay_plus", given[SPIKE] << TRACE_BITS)
        return {"trace": trace, SPIKE: given[SPIKE], "gain": _times(trace, self["a_plus"])}

    def post(self, given: Values, clock: Clock) -> Values:
        spike = given[SPIKE] << TRACE_BITS
        trace = self.decayed(given["trace"], "decay_minus", spike)
        return {**given, "trace": trace, "loss": _times(trace - spike, self["a_minus"])}

    def changed(self, state: Values, *changes: Scalar) -> Values:
        """The weight after each of the changes in turn, held within its bounds."""
        fine, power = (
            (state[WEIGHT].to(i64) << FRACTION_BITS) + state["rest"].to(i64),
            self["exponent"],
        )
        for change in (change.to(i64) for change in changes):
            fine += change << power if power >= 0 else (change + (1 << -power - 1)) >> -power
            fine = fine.at_least(self["w_min"] << FRACTION_BITS)
            fine = fine.at_most(self["w_max"] << FRACTION_BITS)
        weight = (fine + (1 << FRACTION_BITS - 1)) >> FRACTION_BITS
        return {WEIGHT: weight, "rest": fine - (weight << FRACTION_BITS)}


@irdl_attr_definition
class FixedStdp(FixedRule):
    """`#neuron.stdp` with fixed-point traces."""

    name = "spinnaker.stdp"
    KIND: ClassVar = "stdp"
    stored: DictionaryAttr

    def synapse(self, pre: Values, post: Values, state: Values, clock: Clock) -> Values:
        return self.changed(state, 0 - pre[SPIKE] * post["loss"], post[SPIKE] * pre["gain"])


@irdl_attr_definition
class FixedRewardedStdp(FixedRule):
    """`#neuron.r_stdp` with fixed-point traces and eligibility."""

    name = "spinnaker.r_stdp"
    KIND: ClassVar = "r_stdp"
    RANGES: ClassVar = {**FixedRule.RANGES, "decay_eligibility": _DECAY}
    SETTINGS: ClassVar = tuple(RANGES)
    SYNAPSE: ClassVar = ("rest", "eligibility")
    REWARDED: ClassVar = True
    stored: DictionaryAttr

    def synapse(self, pre: Values, post: Values, state: Values, clock: Clock) -> Values:
        pairs = (post[SPIKE] * pre["gain"]).to(i64) - (pre[SPIKE] * post["loss"]).to(i64)
        eligibility = self.decayed(state["eligibility"], "decay_eligibility", pairs)
        change = post[REWARD].to(i64) * eligibility.to(i64)
        return {**self.changed(state, change), "eligibility": eligibility}


FIXED_RULES = {rule.KIND: rule for rule in (FixedStdp, FixedRewardedStdp)}
