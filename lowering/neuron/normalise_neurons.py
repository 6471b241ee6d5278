"""Bringing neurons to the form that chips have: at rest at zero until a spike arrives."""

from dataclasses import dataclass

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.neuron import Integrator, Lif, NetworkOp, Population, Projection, Sum
from ...dialects.neuron.models import PROMPT_RESETS, reached_level
from ..rewriting import ChipPass
from . import algebra
from .networks import drive, is_balanced
from .plasticity import keep_whole


@dataclass(frozen=True)
class NormaliseNeurons(ChipPass):
    """Move bias, drift, and the first and reset voltages onto synapses from an always-on neuron.

    They then pass through the synaptic filter as the model says, and start at the population's own
    tick rather than at tick 0.
    """

    name = "normalise-neurons"

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if is_balanced(network):
            return
        incoming = network.incoming()
        for op in network.all(Population):
            if isinstance(op.model, Sum | Integrator | Lif):
                _make_gains_positive(op, incoming[op.symbol])
                _move_constants(network, rewriter, op)


def _make_gains_positive(op: Population, incoming: list[Projection]) -> None:
    gain, syn_gain = op.param("gain"), op.param("syn_gain")
    if min(gain.min(), syn_gain.min()) > 0:
        return
    sign = np.sign(gain * syn_gain)
    for edge in incoming:
        keep_whole(edge, "feed neurons whose gain is not above 0")
        edge.weights, edge.power = algebra.scale_rows(algebra.real_weights(edge), sign), None
    op.rescale("current", np.where(gain < 0, -1, 1))
    op.set_params(
        bias=op.param("bias") * sign,
        gain=np.where(sign, abs(gain), 1),
        syn_gain=np.where(sign, abs(syn_gain), 1),
    )


def _move_constants(network: NetworkOp, rewriter: PatternRewriter, op: Population) -> None:
    decay, syn_decay, level = op.param("decay"), op.param("syn_decay"), op.param("v_reset")
    if op.model in [*map(Lif.of, PROMPT_RESETS)]:
        # Without memory the reset does not matter, so any threshold can be lifted above zero.
        threshold = op.param("threshold")
        level = np.where((decay == 0) & (threshold < level), threshold - 1, level)
        floor = op.param("floor") - level if "floor" in op.params else None
        reached = reached_level(threshold)
        below = np.nextafter((reached - level).astype(np.float32), -np.inf, dtype=np.float32)
        threshold = np.where(reached > threshold, below, threshold - level)
        op.set_params(threshold=threshold, floor=floor, v_reset=None)
    else:
        level = np.zeros(op.size)
    # Measured from `level`, the voltage gains `steady` at each step and `kick` at the first.
    gain = op.param("gain") * op.param("syn_gain")
    steady = (op.param("drift") - (1 - decay) * level) / gain
    kick = decay * (op.param("v_init") - level) / gain
    # The input that gives just that after the synaptic filter: a constant and two pulses.
    drive(network, rewriter, op, op.param("bias") + (1 - syn_decay) * steady, 0)
    for step, pulse in enumerate((syn_decay * steady + kick, -syn_decay * kick)):
        drive(network, rewriter, op, pulse, step)
        drive(network, rewriter, op, -pulse, step + 1)
    op.rescale("voltage", offset=level)
    op.rescale("current", offset=-steady * op.param("syn_gain"))
    op.set_params(bias=None, drift=None, v_init=None)
