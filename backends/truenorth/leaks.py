"""The gain and the constant leak that best stand for a neuron's exponential decays."""

import itertools

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.meta import calibration_of, module_of
from ...dialects.models import networks_in
from ...dialects.neuron import NetworkOp, Population

# A level is the share of the threshold at which the decay would take as much as the leak does.
_GAIN, _LEVEL = 1.0, 0.5
_GAINS, _LEVELS = (0.4, 0.55, 0.7, 0.85, 1.0, 1.2, 1.5), (0, 0.15, 0.3, 0.45, 0.6, 0.8, 1.1, 1.5)
# Spike trains are compared through a filter that keeps this much a step.
_MEMORY = 0.95
_MOST_VALUES = 2**21


def charge_gain(op: Population) -> Tensor:
    """What a synaptic current of 1 adds up to as it decays."""
    return 1 / np.maximum(1 - op.param("syn_decay"), 0.01)


def gains_and_leaks(network: NetworkOp, op: Population) -> tuple[Tensor, Tensor]:
    """For each neuron, with the leak in units of voltage. Without data they are a rule of thumb."""
    full = (1 - op.param("decay")) * op.param("threshold")
    if not calibration_of(module := module_of(network)):
        return np.full(op.size, _GAIN), _LEVEL * full
    from ...interpreter.execution.signals import Watch, calibration_signals

    watches = [
        Watch(networks_in(module).index(network), op.symbol, k) for k in ("current", "output")
    ]
    chunk = next(iter(calibration_signals(module, watches)))
    current, spikes = (chunk[w][: max(1, _MOST_VALUES // chunk[w][0].size)] for w in watches)
    arrivals = current - op.param("syn_decay") * np.pad(current, ((0, 0), (1, 0), (0, 0)))[:, :-1]
    charge = (arrivals * charge_gain(op) * op.param("gain")).astype(np.float32)
    # A neuron that the data leaves undecided keeps the rule of thumb, which comes first.
    gains, levels = np.array([(_GAIN, _LEVEL), *itertools.product(_GAINS, _LEVELS)]).T
    errors = [
        _error(op, charge * np.float32(gain) - (level * full).astype(np.float32), spikes)
        for gain, level in zip(gains, levels, strict=True)
    ]
    best = np.argmin(errors, axis=0)
    return gains[best], levels[best] * full


def _error(op: Population, change: Tensor, spikes: Tensor) -> Tensor:
    """How far from `spikes` each neuron fires, if its voltage moves by `change` above a floor."""
    threshold = op.param("threshold").astype(np.float32)
    voltage, lead, total = np.zeros((3, len(change), op.size), np.float32)
    for step in range(change.shape[1]):
        voltage = np.maximum(voltage + change[:, step], 0)
        fired = voltage > threshold
        voltage *= ~fired
        lead = lead * _MEMORY + fired - spikes[:, step]
        total += lead * lead
    return total.sum(axis=0)
