"""The `loihi` dialect: compartments and synapses, in the fixed-point arithmetic of Lava."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute, Dialect
from xdsl.irdl import irdl_attr_definition, irdl_op_definition
from xdsl.utils.exceptions import VerifyException

from ..support.diagnostics import NmcError
from .arrays import Tensor
from .loihi_rules import LoihiRewardedStdp, LoihiRule, LoihiStdp
from .neuron import Dense, NetworkOp, NeuronModel, Population, Projection
from .neuron.models import BINARY, HARMS, OUTPUT, SINKS, Range, Values, require_within
from .neuron.projections import PLASTICITY
from .scalar import Scalar, decayed
from .ssm import Mode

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
DELAYS: Range = (1, 63)
EXPONENTS: Range = (-8, 7)
WEIGHT_BITS: Range = (1, 8)


def _outside(value: Scalar, limit: int) -> Scalar:
    return (value < -limit) | (value > limit - 1)


@irdl_attr_definition
class Cuba(NeuronModel):
    """Lava's bit-accurate LIF: a 24-bit current that wraps, and a 24-bit voltage that clips."""

    name = "loihi.cuba"
    NUMBER: ClassVar[Attribute] = i32
    REQUIRED: ClassVar = ("du", "dv", "vth")
    OPTIONAL: ClassVar = ("bias_mant", "bias_exp")
    RANGES: ClassVar = PARAMETER_RANGES
    FAULTS: ClassVar = ("overflow", "saturation")

    @property
    def output_range(self) -> Range:
        return BINARY

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return "current", "voltage"

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        charge = decayed(state["current"], DECAY_UNIT - 1 - params["du"], DECAY_BITS)
        charge = charge + (x << STATE_SHIFT)
        # Unlike two's complement, Lava keeps +2^23 and wraps once only.
        above, below = charge > STATE_LIMIT, charge <= -STATE_LIMIT
        span = 2 * STATE_LIMIT
        current = above.select(charge - span, below.select(charge + span, charge))

        total = decayed(state["voltage"], DECAY_UNIT - params["dv"], DECAY_BITS) + current
        if "bias_mant" in params:
            total = total + (params["bias_mant"] << params.get("bias_exp", 0))
        voltage = total.at_least(1 - STATE_LIMIT).at_most(STATE_LIMIT - 1)
        fired = voltage > (params["vth"] << STATE_SHIFT)
        return {
            OUTPUT: fired,
            "current": current,
            "voltage": fired.select(0, voltage),
            "overflow": above | below | _outside(x, SUM_LIMIT),
            "saturation": voltage.differs(total),
        }

    def hazards(self, x: Scalar, results: Values, params: Values) -> Values:
        # A voltage that clips at the top fires and resets, as it would have anyway.
        return {HARMS: results["overflow"], SINKS: results["voltage"] <= 1 - STATE_LIMIT}


@irdl_attr_definition
class Graded(NeuronModel):
    """Lava's GradedVec with threshold 0: sends its summed input on as a graded spike."""

    name = "loihi.graded"
    NUMBER: ClassVar[Attribute] = i32
    FAULTS: ClassVar = ("overflow",)

    @property
    def output_range(self) -> Range:
        return GRADED

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        return {OUTPUT: x, "overflow": _outside(x, STATE_LIMIT)}


@irdl_op_definition
class CompartmentsOp(Population):
    """A population of Loihi's neurons."""

    name = "loihi.compartments"

    def verify_(self) -> None:
        if not isinstance(self.model, Cuba | Graded | Mode):
            raise VerifyException(
                f"expected #loihi.cuba, #loihi.graded or #ssm.mode, found {self.model}"
            )
        super().verify_()

    @classmethod
    def verify_network(cls, network: NetworkOp) -> None:
        for op in network.all(SynapsesOp):
            if op.rule_name and (signal := network.sources[op.pre].signal).range != BINARY:
                raise NmcError(f"expected spikes on synapses that learn, found {signal.text}", op)


def set_bits(values: Tensor) -> int:
    """The bits that are set in any of the values. Reducing needs no temporary array."""
    return int(np.bitwise_or.reduce(values, axis=None))


@irdl_op_definition
class SynapsesOp(Projection):
    """Weight mantissas that Lava takes unchanged.

    `bits` is Lava's num_weight_bits and `exponent` its weight_exp. `delay` counts whole ticks, so
    it is one more than Lava's.
    """

    name = "loihi.synapses"

    def verify_(self) -> None:
        if not self.weights.is_integer:
            raise VerifyException(f"expected integer mantissas, found {self.weights.values.dtype}")
        if self.bits is None:
            raise VerifyException("expected 'bits' in 1..8, found none")
        require_within("'bits'", self.bits, WEIGHT_BITS)
        require_within("a delay", self.delay, DELAYS)
        require_within("an exponent", self.exponent, EXPONENTS)

        low, high = self.weights.array.bounds
        learns = self.is_plastic and not self.is_reward
        least, most = self._learning_bounds() if learns else (low, high)
        mixed = least < 0 < most
        kind = "mixed-sign mantissas" if mixed else "single-sign mantissas"
        require_within(kind, (low, high), (-256, 254) if mixed else (-255, 255))
        step = 1 << (8 - self.bits + mixed)
        if set_bits(self.weights.values) % step:
            found = next(value for value in self.weights.values.flat if int(value) % step)
            raise VerifyException(
                f"expected {kind} of {self.bits} bits to be multiples of {step}, found {found}"
            )

    def _learning_bounds(self) -> Range:
        if not isinstance(rule := self.rule, LoihiRule):
            found = self.attributes[PLASTICITY]
            raise VerifyException(f"expected #loihi.stdp or #loihi.r_stdp, found {found}")
        if not isinstance(self.weights, Dense) or (self.delay, self.bits) != (1, 8):
            raise VerifyException(
                "expected synapses that learn to be dense, with delay 1 and bits 8"
            )
        require_within("mantissas", self.weights.array.bounds, rule.bounds)
        return rule.bounds


DIALECT = Dialect(
    "loihi", [CompartmentsOp, SynapsesOp], [Cuba, Graded, LoihiStdp, LoihiRewardedStdp]
)
