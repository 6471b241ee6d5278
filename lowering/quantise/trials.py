"""Choosing between whole roundings of a network by running each on the calibration data.

A fit is scored on a linear model of a neuron, which misjudges some recurrent networks.
"""

from collections.abc import Sequence

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.meta import module_of
from ...dialects.models import stage_of
from ...dialects.neuron import NetworkOp
from ...dialects.neuron.recorders import Recorder
from ...interpreter.execution.signals import Watch, calibration_signals
from .fitting import Fit
from .layers import Layer
from .writing import write_layer


def _result_counts(network: NetworkOp) -> Tensor:
    """For each sample, the spikes of each neuron whose signal leaves the network."""
    module = module_of(network)
    stage = stage_of(network)
    watches = list(dict.fromkeys(Watch(stage, op.watched) for op in network.all(Recorder)))
    chunks = calibration_signals(module, watches)
    return np.vstack(
        [np.hstack([signal.sum(axis=1) for signal in chunk.values()]) for chunk in chunks]
    )


def closest(network: NetworkOp, candidates: Sequence[dict[Layer, Fit]]) -> dict[Layer, Fit]:
    """The first of the candidates whose results lie nearest the float network's.

    The network is left as it is.
    """
    if not network.all(Recorder):
        return candidates[0]
    exact, saved = _result_counts(network), {op: dict(op.properties) for op in network.body.ops}

    def error(fits: dict[Layer, Fit]) -> float:
        try:
            for layer, fit in fits.items():
                write_layer(layer, fit)
            return float(abs(_result_counts(network) - exact).sum())
        finally:
            for op, properties in saved.items():
                op.properties = dict(properties)

    return min(candidates, key=error)
