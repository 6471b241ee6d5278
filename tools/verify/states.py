"""What each state of a neuron loses once its model is in fixed point."""

from collections.abc import Collection, Sequence

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.arrays import Tensor
from ...dialects.models import networks_in
from ...dialects.neuron import InFixedPoint, Population
from ...interpreter.execution.signals import Watch, stream_signals
from .measuring import Run
from .results import StateLoss
from .watching import Batch, Variable


def state_losses(runs: Sequence[Run], x: Batch) -> list[StateLoss]:
    """The worst first. The last stage stands against the last one before the conversion."""
    converted = [
        {name: layer for name, layer in layers if isinstance(layer.model, InFixedPoint)}
        for layers in (run.watcher.layers.items() for run in runs)
    ]
    if converted[0] or not converted[-1]:
        return []
    floats = [run for run, layers in zip(runs, converted, strict=True) if not layers][-1].watcher
    variables = [
        (name, key)
        for name, layer in converted[-1].items()
        for key in layer.model.states(layer.params)
        if key[0] != "_" and key in floats.layers[name].model.states(floats.layers[name].params)
    ]
    before, after = (_means(each.module, variables, x) for each in (floats, runs[-1].watcher))
    losses: list[StateLoss] = []
    for variable in (each for each in variables if each in before and each in after):
        old, new = before[variable], after[variable]
        moved, size = abs(new - old).max(axis=0).sum(), max(old[1].sum(), new[1].sum())
        error = float(moved / size) if size else 0.0
        losses.append(StateLoss(*variable, min(1.0, error) if np.isfinite(error) else 1.0))
    return sorted(losses, key=lambda loss: -loss.error)


def _means(module: ModuleOp, variables: Collection[Variable], x: Batch) -> dict[Variable, Tensor]:
    """Each state's mean over time and its mean size, as [2, samples, neurons].

    A spike that comes a step late moves neither, though it moves the voltage at many steps.
    """
    watched = {
        Watch(stage, name, key): op
        for stage, network in enumerate(networks_in(module))
        for name, key in variables
        if isinstance(op := network.sources.get(name), Population)
    }
    parts: dict[Variable, list[Tensor]] = {(w.source, w.variable): [] for w in watched}
    for chunk in stream_signals(module, x, list(watched)) if watched else ():
        for watch, values in chunk.items():
            unit, offset = watched[watch].units(watch.variable)
            real = values * unit + offset
            means = [each.mean(axis=1, dtype=np.float64) for each in (real, abs(real))]
            parts[watch.source, watch.variable].append(np.stack(means))
    return {variable: np.concatenate(own, axis=1) for variable, own in parts.items()}
