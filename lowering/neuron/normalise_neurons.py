"""Bringing neurons to the form that chips have: at rest at zero until a spike arrives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.arrays import Tensor
from ...dialects.levels import FIXED_POINT, MAPPED, NETWORK
from ...dialects.neuron import NetworkOp, Population, Projection
from ...dialects.neuron.library import PROMPT_RESETS, reached_level
from ..rewriting import ChipPass, apply_patterns
from . import algebra
from .networks import drive, is_balanced
from .plasticity import keep_whole


@dataclass
class MakeGainsPositive(RewritePattern):
    """Move the sign of each neuron's gains into its weights."""

    incoming: Mapping[str, Sequence[Projection]]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        if not op.model.LINEAR:
            return
        gain, syn_gain = op.param("gain"), op.param("syn_gain")
        if min(gain.min(), syn_gain.min()) > 0:
            return
        sign = np.sign(gain * syn_gain)
        for edge in self.incoming[op.symbol]:
            keep_whole(edge, "feed neurons whose gain is not above 0")
            edge.weights, edge.power = algebra.scale_rows(algebra.real_weights(edge), sign), None
            rewriter.notify_op_modified(edge)
        op.rescale("current", np.where(gain < 0, -1, 1))
        op.set_params(
            bias=op.param("bias") * sign,
            gain=np.where(sign, abs(gain), 1),
            syn_gain=np.where(sign, abs(syn_gain), 1),
        )
        rewriter.notify_op_modified(op)


@dataclass
class MoveConstantsToClock(RewritePattern):
    """Measure the voltage from its reset, and take what is constant from an always-on neuron."""

    network: NetworkOp

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        if not op.model.LINEAR:
            return
        decay, syn_decay, level = op.param("decay"), op.param("syn_decay"), _lower_reset(op)
        # Measured from `level`, the voltage gains `steady` at each step and `kick` at the first.
        gain = op.param("gain") * op.param("syn_gain")
        steady = (op.param("drift") - (1 - decay) * level) / gain
        kick = decay * (op.param("v_init") - level) / gain
        # The input that gives just that after the synaptic filter: a constant and two pulses.
        drive(self.network, rewriter, op, op.param("bias") + (1 - syn_decay) * steady, 0)
        for step, pulse in enumerate((syn_decay * steady + kick, -syn_decay * kick)):
            drive(self.network, rewriter, op, pulse, step)
            drive(self.network, rewriter, op, -pulse, step + 1)
        op.rescale("voltage", offset=level)
        op.rescale("current", offset=-steady * op.param("syn_gain"))
        op.set_params(bias=None, drift=None, v_init=None)
        rewriter.notify_op_modified(op)


def _lower_reset(op: Population) -> Tensor:
    """Shift the threshold and the floor so that the reset is to zero. Gives the shift."""
    firing = op.model.firing
    if not firing or firing.max_spikes > 1 or firing.reset not in PROMPT_RESETS:
        return np.zeros(op.size)
    threshold, level = op.param("threshold"), op.param("v_reset")
    # Without memory the reset does not matter, so any threshold can be lifted above zero.
    level = np.where((op.param("decay") == 0) & (threshold < level), threshold - 1, level)
    floor = op.param("floor") - level if "floor" in op.params else None
    reached = reached_level(threshold)
    below = np.nextafter((reached - level).astype(np.float32), -np.inf, dtype=np.float32)
    threshold = np.where(reached > threshold, below, threshold - level)
    op.set_params(threshold=threshold, floor=floor, v_reset=None)
    return level


@dataclass(frozen=True)
class NormaliseNeurons(ChipPass):
    """Move bias, drift, and the first and reset voltages onto synapses from an always-on neuron.

    They then pass through the synaptic filter as the model says, and start at the population's own
    tick rather than at tick 0.
    """

    name = "normalise-neurons"
    needs, leaves = (NETWORK, FIXED_POINT, MAPPED), ()

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if not is_balanced(network):
            apply_patterns(network, MakeGainsPositive(network.incoming()))
            apply_patterns(network, MoveConstantsToClock(network))
