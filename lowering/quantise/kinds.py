"""Which of a programmable chip's neurons will run a LIF layer, since their numbers differ."""

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import Population
from ...dialects.neuron.models import Firing

HALVED = "nmc.halved"
"""On a layer that was rounded for a neuron that subtracts twice its own threshold."""
# Beyond these decays, what was subtracted outgrows a state, or the threshold has too few steps.
_SLOWEST, _FASTEST_IF_LATE = 1 - 1 / 256, 1 / 16


def is_plain(op: Population) -> bool:
    """Whether it fires once a step and resets to zero, as every chip's own neuron can."""
    return op.model.firing == Firing("zero", 1) and _has_no_extras(op)


def _has_no_extras(op: Population) -> bool:
    return "floor" not in op.params and len(op.model.inputs) == 1


def subtracted_share(op: Population) -> Tensor | None:
    """The thresholds that a spike takes from the voltage at once, if a second state can hold them.

    That state decays as the voltage does, which is then never reset. A subtraction one step late
    is a prompt one of `1 / decay` thresholds.
    """
    firing, decay = op.model.firing, op.param("decay")
    if not _has_no_extras(op) or decay.max() > _SLOWEST:
        return None
    if firing == Firing("subtract", 1):
        return np.ones(op.size)
    if firing == Firing("late_subtract", 1) and decay.min() >= _FASTEST_IF_LATE:
        return 1 / decay
    return None


def decays_alike(op: Population) -> bool:
    return not any(np.ptp(op.param(key)) for key in ("decay", "syn_decay"))
