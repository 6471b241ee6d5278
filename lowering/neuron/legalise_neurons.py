"""Refusing, or giving up, the parts of a neuron model that a chip lacks."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.meta import change_model
from ...dialects.neuron import Lif, NetworkOp, Population, ProbeOp, ProjectionOp
from ..rewriting import ChipPass, add_to
from . import algebra

# Time constants are stored in f32, so a decay of 0 may arrive as -1e-7.
_NOISE = 1e-5
_LACKED_RESETS = {
    "none": "never resets",
    "late_zero": "resets to zero a step after its spike",
    "late_subtract": "resets by subtraction a step after its spike",
    "hold": "is held at zero for the step after its spike",
    "guarded_subtract": "resets by subtraction, and needs twice its threshold while above it",
}


@dataclass(frozen=True)
class LegaliseNeurons(ChipPass):
    """Leave only neurons that fire once a step, reset to a fixed voltage, and decay within 0..1.

    `subtract`, `several_spikes` and `floor` say that the chip has that feature as well. A late
    subtraction becomes a prompt one and synapses from each neuron to itself, with the same spikes.
    """

    name = "legalise-neurons"
    approximate: bool = False
    subtract: bool = False
    several_spikes: bool = False
    floor: bool = False

    def is_exact(self) -> bool:
        return not self.approximate

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        probed = {op.watched for op in network.all(ProbeOp) if op.variable == "voltage"}
        for op in network.all(Population):
            if not isinstance(model := op.model, Lif):
                continue
            reset = model.reset.data
            # The constructions below keep the spikes, but not the voltage between two steps.
            exact = op.symbol not in probed and op.param("threshold").min() >= 0
            forgets = not op.param("decay").any()
            if exact and reset == "late_subtract" and (self.subtract or forgets):
                _subtract_late(network, rewriter, op)
                reset = "subtract"
            elif exact and (reset == "late_zero" or (reset == "none" and forgets)):
                reset = "zero"
            elif reset in _LACKED_RESETS:
                reset = self._give_up_reset(op, reset)
            self._legalise(op, reset, model.max_spikes.data)

    def _give_up_reset(self, op: Population, reset: str) -> str:
        subtracts = self.subtract and reset.endswith("subtract")
        can = "within the step of a spike" if self.subtract else "to a fixed voltage, at once"
        change_model(
            op,
            op.symbol,
            allowed=self.approximate,
            code="UNSUPPORTED_RESET",
            lacks=f"{_LACKED_RESETS[reset]} (reset {reset}), but the chip can only reset {can}",
            instead="it subtracts at once" if subtracts else "it resets to zero",
        )
        return "subtract" if subtracts else "zero"

    def _legalise(self, op: Population, reset: str, max_spikes: int) -> None:
        change = partial(change_model, op, op.symbol, allowed=self.approximate)
        if reset == "subtract" and not self.subtract:
            if op.param("decay").any():
                change(
                    code="UNSUPPORTED_RESET",
                    lacks="resets by subtraction, but the chip can only reset to a fixed voltage",
                    instead="it resets to zero",
                )
            reset = "zero"
        if max_spikes > 1 and not self.several_spikes:
            change(
                code="UNSUPPORTED_SPIKE_COUNT",
                lacks=f"fires up to {max_spikes} times a step, but the chip's neurons fire once",
                instead="it fires at most once",
            )
            max_spikes = 1
        if "floor" in op.params and not self.floor:
            change(
                code="UNSUPPORTED_FLOOR",
                lacks="has a voltage floor, which the chip lacks",
                instead="the floor is dropped",
            )
            op.set_params(floor=None)
        for key in ("decay", "syn_decay"):
            least, most = op.param(key).min(), op.param(key).max()
            if least < -_NOISE or most > 1 + _NOISE:
                change(
                    code="UNSUPPORTED_DECAY",
                    lacks=f"has a {key} of {least if least < 0 else most:.4g} a step, but the "
                    "chip's lies in 0..1",
                    instead="it is clipped to that range",
                )
            op.set_params(**{key: np.clip(op.param(key), 0, 1)})
        op.set_model(Lif.of(reset, max_spikes))


def _subtract_late(network: NetworkOp, rewriter: PatternRewriter, op: Population) -> None:
    """Subtracted at once, a threshold decays for a step. Synapses to itself take what it lost."""
    gain = op.param("gain") * op.param("syn_gain")
    lost = (op.param("decay") - 1) * op.param("threshold")
    weight = np.divide(lost, gain, out=np.zeros(op.size), where=gain != 0)
    # The second synapse cancels what the synaptic filter keeps of the first.
    for delay, weights in enumerate((weight, -op.param("syn_decay") * weight), 1):
        if weights.any():
            own = ProjectionOp(op.symbol, op.symbol, algebra.diagonal(weights, op.size), delay)
            add_to(network, rewriter, [own], op)
