"""Loihi's learning rules: those of Lava's LearningDense, with an epoch of one tick.

Lava sees a spike a tick before it reaches its target. So what it does at one tick, these rules do
at the next: with the spike that arrives then, and the target's spike of the tick before.
"""

from __future__ import annotations

import math
from abc import ABC
from collections.abc import Mapping, Sequence
from typing import ClassVar

from xdsl.dialects.builtin import DictionaryAttr, i32
from xdsl.ir import Attribute
from xdsl.irdl import irdl_attr_definition
from xdsl.utils.exceptions import VerifyException

from .. import noise
from ..neuron import Rule
from ..neuron.models import Range, Values
from ..neuron.rules import REWARD, SPIKE, WEIGHT, Clock
from ..scalar import Scalar

TRACE_LIMIT = 127
FRACTION_BITS = 7
"""A weight or tag is shifted up by this much while products are added to it."""
PRODUCT_SHIFT = 5
"""A product of a tag and a trace is shifted down by this much, to fit 15 bits."""
REWARD_LIMIT = 63
SIGN_MODES: Mapping[Range, str] = {
    (0, 255): "EXCITATORY",
    (-255, 0): "INHIBITORY",
    (-256, 255): "MIXED",
}
"""The bounds that weights can have, with Lava's names for them."""
MANTISSAS: Range = (-7, 7)
SHIFTS: Range = (0, 9)
TAUS: Range = (1, 2**30)

_ACCUMULATOR: Range = (-(2**15) - 1, 2**15 - 1)
_TAGS: Range = (-257, 255)
_DECAY_BITS = 24
_STREAMS = ("x", "y", "synapse")


def _within(value: Scalar, limits: Range) -> Scalar:
    return value.at_least(limits[0]).at_most(limits[1])


def _rounded(value: Scalar, bits: int, random: Scalar) -> Scalar:
    """`value / 2^bits`, rounded up with the probability of its fraction."""
    mask = (1 << bits) - 1
    return (value >> bits) + ((random & mask) < (value & mask)).to(i32)


class LoihiRule(Rule, ABC):
    NUMBER: ClassVar[Attribute] = i32
    RANGES: ClassVar[Mapping[str, Range]] = {
        "x_impulse": (0, TRACE_LIMIT),
        "x_tau": TAUS,
        "y_impulse": (0, TRACE_LIMIT),
        "y_tau": TAUS,
        "plus_mant": MANTISSAS,
        "plus_exp": SHIFTS,
        "minus_mant": MANTISSAS,
        "minus_exp": SHIFTS,
        "w_min": (-256, 0),
        "w_max": (0, 255),
        "seed": (0, 2**30),
    }
    PRE: ClassVar = ("x1",)

    @property
    def bounds(self) -> Range:
        return self["w_min"], self["w_max"]

    def verify(self) -> None:
        super().verify()
        if self.bounds not in SIGN_MODES:
            legal = ", ".join(f"{low}..{high}" for low, high in SIGN_MODES)
            raise VerifyException(f"expected the bounds {legal}, found {self.bounds}")

    def _random(self, stream: str, clock: Clock) -> Scalar:
        """This tick's random bits. As in Lava, they serve all neurons, or all synapses."""
        key = noise.keys(len(_STREAMS), self["seed"])[_STREAMS.index(stream)]
        return noise.bits(clock.tick.like(int(key)), clock.tick)

    def _trace(self, side: str, trace: Scalar, spike: Scalar, clock: Clock) -> Scalar:
        kept = round(math.exp(-1 / self[f"{side}_tau"]) * 2**_DECAY_BITS)
        decayed = _rounded(trace * kept, _DECAY_BITS, self._random(side, clock))
        return (decayed + spike * self[f"{side}_impulse"]).at_most(TRACE_LIMIT)

    def pre(self, given: Values, clock: Clock) -> Values:
        x0 = given[SPIKE]
        x1 = self._trace("x", given["x1"], x0, clock)
        return {"x0": x0, "x1": x1, "x2": x0 * self["x_impulse"]}

    def post(self, given: Values, clock: Clock) -> Values:
        y0 = given["fired"]
        return {"fired": given[SPIKE], "y0": y0, "y1": self._trace("y", given["y1"], y0, clock)}

    def _pairings(self, pre: Values, post: Values) -> list[Scalar]:
        """STDP's products. x2 takes out of x1 a spike that arrives after the target fired."""
        plus, minus = (self[f"{key}_mant"] << self[f"{key}_exp"] for key in ("plus", "minus"))
        y0 = post["y0"]
        return [pre["x0"] * post["y1"] * -minus, y0 * pre["x2"] * -plus, y0 * pre["x1"] * plus]

    def _changed(
        self, value: Scalar, products: Sequence[Scalar], limits: Range, clock: Clock
    ) -> Scalar:
        total = value << FRACTION_BITS
        for product in products:
            total = _within(total + _within(product, _ACCUMULATOR), _ACCUMULATOR)
        return _within(_rounded(total, FRACTION_BITS, self._random("synapse", clock)), limits)


@irdl_attr_definition
class LoihiStdp(LoihiRule):
    """`128 dw = plus y0 (x1 - x2) - minus x0 y1`, over 7-bit traces that round at random."""

    name = "loihi.stdp"
    KIND: ClassVar = "stdp"
    SETTINGS: ClassVar = (*LoihiRule.RANGES,)
    POST: ClassVar = ("fired", "y1")
    LAG: ClassVar = 1
    stored: DictionaryAttr

    def synapse(self, pre: Values, post: Values, state: Values, clock: Clock) -> Values:
        return {WEIGHT: self._changed(state[WEIGHT], self._pairings(pre, post), self.bounds, clock)}


@irdl_attr_definition
class LoihiRewardedStdp(LoihiRule):
    """STDP's changes go to a 9-bit tag, which loses `tag_mant * tag_decay / 4096` at each tick.

    `4096 dw = reward_mant * 2^reward_exp * tag * reward`, for a reward within ±63.
    """

    name = "loihi.r_stdp"
    KIND: ClassVar = "r_stdp"
    RANGES: ClassVar = {
        **LoihiRule.RANGES,
        "tag_decay": (0, TRACE_LIMIT),
        "tag_mant": (1, MANTISSAS[1]),
        "reward_mant": MANTISSAS,
        "reward_exp": SHIFTS,
    }
    SETTINGS: ClassVar = (*RANGES,)
    POST: ClassVar = ("fired", "y1", "received", "waiting")
    SYNAPSE: ClassVar = ("tag",)
    REWARDED: ClassVar = True
    LAG: ClassVar = 2
    stored: DictionaryAttr

    def post(self, given: Values, clock: Clock) -> Values:
        # The reward waits a tick more than the spike, until the tag holds that spike's pairings.
        received = _within(given[REWARD], (-REWARD_LIMIT, REWARD_LIMIT))
        queue = {"received": received, "waiting": given["received"], REWARD: given["waiting"]}
        return {**super().post(given, clock), **queue}

    def synapse(self, pre: Values, post: Values, state: Values, clock: Clock) -> Values:
        tag = state["tag"]
        decay = tag * (-self["tag_mant"] * self["tag_decay"]) >> PRODUCT_SHIFT
        change = (tag * post[REWARD] * self["reward_mant"] >> PRODUCT_SHIFT) << self["reward_exp"]
        return {
            WEIGHT: self._changed(state[WEIGHT], [change], self.bounds, clock),
            "tag": self._changed(tag, [decay, *self._pairings(pre, post)], _TAGS, clock),
        }
