"""The `loihi` dialect: compartments, synapses and learning, in Lava's fixed-point arithmetic."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import i32
from xdsl.ir import Dialect
from xdsl.irdl import irdl_op_definition
from xdsl.utils.exceptions import VerifyException

from ...support.diagnostics import NmcError
from ..arrays import Tensor
from ..neuron import Dense, InputOp, NetworkOp, Population, Projection, Sparse
from ..neuron.models import BINARY, Range, require_within
from ..neuron.projections import PLASTICITY
from .neurons import GRADED, PARAMETER_RANGES, STOCK, AtrLif, Cuba, ProgrammedLif, Stock
from .rules import LoihiRewardedStdp, LoihiRule, LoihiStdp

DELAYS: Range = (1, 63)
EXPONENTS: Range = (-8, 7)
WEIGHT_BITS: Range = (1, 8)


@irdl_op_definition
class CompartmentsOp(Population):
    """A population of Loihi's neurons: a stock process of Lava, or any other model of integers."""

    name = "loihi.compartments"
    NEEDS_TIER: ClassVar = True

    def verify_(self) -> None:
        model, sent = self.model, self.model.output_range
        if i32 != model.NUMBER or model.ACCUMULATOR or not sent:
            raise VerifyException(f"expected a model of integers, found {model.label}")
        require_within("graded spikes", sent, GRADED)
        # Where their neurons differ, these two run as processes that declare arrays.
        for key in (
            model.SHARED if isinstance(model, Stock) and model not in (Cuba(), AtrLif()) else ()
        ):
            if key in self.params and np.ptp(self.params[key].values):
                raise VerifyException(f"expected one '{key}' for all neurons of {model.label}")
        for key in sorted(self.params.keys() & PARAMETER_RANGES) if model == Cuba() else ():
            require_within(f"'{key}'", self.params[key].bounds, PARAMETER_RANGES[key])
        super().verify_()

    @classmethod
    def verify_network(cls, network: NetworkOp) -> None:
        for op in network.all(SynapsesOp):
            if op.rule_name and (signal := network.source(op.pre).signal).range != BINARY:
                raise NmcError(f"expected spikes on synapses that learn, found {signal.text}", op)


def is_direct(op: Projection) -> bool:
    """Whether it only hands each element of an input to its own neuron, as the host can."""
    weights, network = op.weights, op.parent_op()
    if op.longest_delay or not (isinstance(weights, Sparse) and isinstance(network, NetworkOp)):
        return False
    return (
        isinstance(network.sources.get(op.pre), InputOp)
        and weights.array.is_all(2.0**-op.exponent)
        and weights.shape == (weights.values.size,) * 2
        and bool(weights.matrix().diagonal().all())
    )


def set_bits(values: Tensor) -> int:
    """The bits that are set in any of the values. Reducing needs no temporary array."""
    return int(np.bitwise_or.reduce(values, axis=None))


@irdl_op_definition
class SynapsesOp(Projection):
    """Weight mantissas that Lava takes unchanged.

    `bits` is Lava's num_weight_bits and `exponent` its weight_exp. `delay` counts whole ticks, so
    it is one more than Lava's. With no delay, it wires an input straight to its neurons.
    """

    name = "loihi.synapses"
    HAS_DELAYS: ClassVar = True

    def verify_(self) -> None:
        if not self.weights.is_integer:
            raise VerifyException(f"expected integer mantissas, found {self.weights.values.dtype}")
        if self.bits is None:
            raise VerifyException("expected 'bits' in 1..8, found none")
        require_within("'bits'", self.bits, WEIGHT_BITS)
        if not is_direct(self):
            require_within("a delay", (self.delay, self.longest_delay), DELAYS)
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
    "loihi", [CompartmentsOp, SynapsesOp], [*STOCK, ProgrammedLif, LoihiStdp, LoihiRewardedStdp]
)
