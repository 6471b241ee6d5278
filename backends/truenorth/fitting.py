"""The float neurons that are nearest to TrueNorth's."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.arrays import Tensor
from ...dialects.meta import change_model
from ...dialects.neuron import Lif, NetworkOp, Population, Projection
from ...lowering.neuron import algebra
from ...lowering.neuron.networks import drive
from ...lowering.rewriting import ChipPass
from .leaks import charge_gain, gains_and_leaks

_NOISE = 1e-5


@dataclass(frozen=True)
class FitNeurons(ChipPass):
    """Leave only neurons that keep all of their voltage or none, with instant synapses.

    With `approximate`, exponential decay becomes a constant leak that stops at rest. Calibration
    data, if the module has any, chooses each neuron's leak and gain.
    """

    name = "truenorth-fit-neurons"
    approximate: bool = False

    def is_exact(self) -> bool:
        return not self.approximate

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        spiking = [op for op in network.all(Population) if isinstance(op.model, Lif)]
        for op in spiking:
            _unfold_rate_code(network, rewriter, op)
            self._check_decays(op)
        # All are fitted before any changes, so that each learns from the model's own spikes.
        fits = {op: gains_and_leaks(network, op) for op in spiking if _leaky(op).any()}
        for op in spiking:
            op.set_params(syn_gain=op.param("syn_gain") * charge_gain(op), syn_decay=None)
            if op in fits:
                _leak_linearly(network, rewriter, op, *fits[op])
            op.set_params(decay=op.param("decay") > _NOISE)
            self._fit_reset(op)

    def _change(self, op: Population) -> partial[None]:
        return partial(change_model, op, op.symbol, allowed=self.approximate)

    def _check_decays(self, op: Population) -> None:
        if op.param("syn_decay").max() > _NOISE:
            self._change(op)(
                code="UNSUPPORTED_DECAY",
                lacks="has a synaptic current that decays, which TrueNorth lacks",
                instead="a spike's whole charge arrives at once",
            )
        if (kept := op.param("decay")[_leaky(op)]).size:
            self._change(op)(
                code="UNSUPPORTED_DECAY",
                lacks=f"decays exponentially, to {kept.min():.4g} of its voltage a step, but "
                "TrueNorth's leak is linear",
                instead="it leaks a constant amount, which --calibrate fits, and never falls "
                "below rest",
            )

    def _fit_reset(self, op: Population) -> None:
        if op.model != Lif.of("subtract"):
            return
        if not op.param("decay").any():
            op.set_model(Lif.of("zero"))
        elif "floor" in op.params:
            self._change(op)(
                code="UNSUPPORTED_RESET",
                lacks="resets by subtraction and needs a floor, which TrueNorth cannot combine",
                instead="it resets to zero",
            )
            op.set_model(Lif.of("zero"))


def _leaky(op: Population) -> Tensor:
    return (op.param("decay") > _NOISE) & (op.param("decay") < 1 - _NOISE)


def _leak_linearly(
    network: NetworkOp, rewriter: PatternRewriter, op: Population, gain: Tensor, leak: Tensor
) -> None:
    leaky = _leaky(op)
    op.set_params(gain=op.param("gain") * np.where(leaky, gain, 1), floor=0)
    drive(network, rewriter, op, -leak * leaky / (op.param("gain") * op.param("syn_gain")), 0)


def _unfold_rate_code(network: NetworkOp, rewriter: PatternRewriter, op: Population) -> None:
    """A converted ReLU subtracts through a synapse to itself. TrueNorth's reset does the same."""
    if op.param("decay").any() or np.any(op.param("syn_decay") != 1):
        return
    resets = [edge for edge in network.incoming()[op.symbol] if edge.pre == op.symbol]
    parts = [algebra.as_diagonal(algebra.real_weights(e)) for e in resets if e.delay == 1]
    diagonals = [part for part in parts if part is not None]
    if not resets or len(diagonals) < len(resets) or resets[0].bits is None:
        return
    for edge in resets:
        rewriter.erase(edge)
    threshold, known = -np.sum(diagonals, axis=0), set(network.all(Projection))
    head_start = threshold - op.param("threshold")
    op.set_model(Lif.of("subtract"))
    op.set_params(threshold=threshold, decay=None, syn_decay=None)
    drive(network, rewriter, op, head_start, 0)
    drive(network, rewriter, op, -head_start, 1)
    for edge in set(network.all(Projection)) - known:
        edge.weights = edge.weights.with_values(edge.weights.values.astype(np.int32))
        edge.precision = resets[0].precision
