"""Timing for chips, where each hop takes a tick: neurons must start at rest, and paths line up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.arrays import Array, Tensor
from ...dialects.levels import FIXED_POINT, MAPPED, NETWORK
from ...dialects.loops import dtype_of
from ...dialects.meta import change_model
from ...dialects.neuron import NetworkOp, Population, Projection
from ...dialects.neuron.definitions import WAIT
from ...dialects.neuron.library import PROMPT_RESETS, reached_level
from ...dialects.syntax import dictionary, integer
from ...support.diagnostics import NmcError
from ..analysis.rest import is_at_rest, is_clock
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


@dataclass
class PadDelay(RewritePattern):
    """Lengthen a projection's delay by the ticks that its target starts after its source."""

    tiers: Mapping[str, int]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Projection, rewriter: PatternRewriter, /) -> None:
        op.delay_steps = integer(op.delay + self.tiers[op.post] - self.tiers[op.pre])
        rewriter.notify_op_modified(op)


@dataclass
class SetTier(RewritePattern):
    """Start a population late, if the ticks before leave it unchanged or it can wait them out."""

    tiers: Mapping[str, int]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        op.tier = integer(self.tiers[op.symbol])
        rewriter.notify_op_modified(op)
        if op.lag and not is_clock(op) and not is_at_rest(op):
            if WAIT in op.model.OPTIONAL:
                ticks = Array.of(op.lag, dtype_of(op.model.NUMBER))
                op.parameters = dictionary(op.params | {WAIT: ticks})
                return
            why = " (its threshold lies below its reset, or its floor above)"
            raise NmcError(
                f"'{op.symbol}' is active at rest{why if op.model.firing else ''}, so it cannot "
                f"wait {op.lag} ticks for its input",
                op,
                code="ACTIVE_AT_REST",
            )


@dataclass(frozen=True)
class BalanceDelays(ChipPass):
    """Give each population a tier, and pad delays so that all paths into it still line up.

    A loop with more hops than steps of delay cannot be balanced. With `approximate` it is slowed.
    """

    name = "balance-delays"
    leaves = (FIXED_POINT,)
    approximate: bool = False

    def is_exact(self) -> bool:
        return not self.approximate

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if is_balanced(network):
            return
        NormaliseNeurons().rewrite(network, rewriter)
        while isinstance(tiers := earliest_tiers(network), list):
            self._slow_down(tiers)
        apply_patterns(network, PadDelay(tiers), SetTier(tiers))

    def _slow_down(self, loop: list[Projection]) -> None:
        steps = sum(op.delay for op in loop)
        slowest = max(loop, key=lambda op: op.delay)
        path = " -> ".join([*(op.pre for op in loop), loop[0].pre])
        change_model(
            slowest,
            slowest.post,
            allowed=self.approximate,
            code="LOOP_TOO_FAST",
            lacks=f"lies on the loop {path}, whose {len(loop)} hops take a tick each, "
            f"but which has a delay of {steps}",
            instead=f"the loop's delay becomes {len(loop)}",
        )
        slowest.delay_steps = integer(slowest.delay + len(loop) - steps)


def earliest_tiers(network: NetworkOp) -> dict[str, int] | list[Projection]:
    """The least tiers that leave every hop a tick, or else a loop that is too fast."""
    incoming = network.incoming()
    edges = [op for source in network.step_order() for op in incoming[source.symbol]]
    tiers = dict.fromkeys(incoming, 0)
    cause: dict[str, Projection] = {}
    raised = None
    for _ in range(len(tiers) + 1):
        raised = None
        for op in edges:
            if (need := tiers[op.pre] + 1 - op.delay) > tiers[op.post]:
                tiers[op.post], cause[op.post], raised = need, op, op.post
        if raised is None:
            return tiers
    assert raised is not None
    for _ in tiers:
        raised = cause[raised].pre
    loop = [cause[raised]]
    while loop[0].pre != raised:
        loop.insert(0, cause[loop[0].pre])
    return loop
