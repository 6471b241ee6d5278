"""Measuring how often each neuron fires, so that the mapper can weigh its traffic."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ...dialects.arrays import Array, Tensor
from ...dialects.core import ActivityOp
from ...dialects.meta import calibration_of
from ...dialects.models import networks_in
from ...dialects.neuron import NetworkOp
from ...dialects.neuron.stages import runs_on_host
from ...interpreter.execution.signals import (
    Watch,
    calibration_extent,
    calibration_signals,
    every_source,
)
from ..rewriting import Pass


def _is_unmeasured(network: NetworkOp) -> bool:
    return not runs_on_host(network) and not network.all(ActivityOp)


def spike_rates(module: ModuleOp, watches: Sequence[Watch]) -> dict[Watch, Tensor]:
    """The share of the calibration data's steps in which each neuron sends a spike."""
    counts: dict[Watch, Tensor] = {}
    for signals in calibration_signals(module, watches):
        for watch, signal in signals.items():
            counts[watch] = counts.get(watch, 0) + np.count_nonzero(signal, axis=(0, 1))
    totals = [math.prod(calibration_extent(network)) for network in networks_in(module)]
    return {watch: count / totals[watch.stage] for watch, count in counts.items()}


@dataclass(frozen=True)
class MeasureActivity(Pass):
    """Run the calibration data, and record the share of steps in which each neuron sends a spike.

    A graded value other than zero is one spike. Without calibration data, nothing changes.
    """

    name = "measure-activity"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if not calibration_of(op) or not any(map(_is_unmeasured, networks_in(op))):
            return
        networks = networks_in(op)
        for watch, rates in spike_rates(op, every_source(op, _is_unmeasured)).items():
            network = networks[watch.stage]
            activity = ActivityOp(watch.source, Array.per_neuron(rates))
            activity.location = network.sources[watch.source].location
            network.body.block.add_op(activity)
