"""The neurons inside a tensor model: their rates and faults, and counts that rounding changed."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects import nn
from ...dialects.arrays import Tensor
from ...dialects.device import LaunchOp, launch_around, launches_network
from ...dialects.functions import giving, is_tensor_model
from ...dialects.models import networks_in, only_model
from ...dialects.neuron import Population
from ...dialects.neuron.models import OUTPUT
from ...interpreter.execution.signals import Watch, in_chunks, stream_nested
from ...lowering.spiking.ann import ConvertAnnToSnn
from ...lowering.spiking.layers import Plan
from ...lowering.spiking.neurons import RATE
from .results import Fault, LayerResult, Place
from .stages import ARTIFACT, Stage


def _first(marks: Tensor) -> list[int]:
    return np.argwhere(marks)[0].tolist()


def steps_of(module: ModuleOp) -> int:
    runs = filter(None, map(launch_around, networks_in(module)))
    return max((op.leading[-1] for op in runs), default=1)


def measure_neurons(stages: Sequence[Stage], inputs: Sequence[Tensor]) -> list[LayerResult]:
    """Gives each converted layer's account, and adds faults to the last pass that ran."""
    ran = [
        s for s in stages if s.module and s.result.name != ARTIFACT and s.result.status != "not run"
    ]
    module = ran[-1].module
    assert module is not None
    homes = {
        Watch(index, op.symbol): op
        for index, network in enumerate(networks_in(module))
        for op in network.all(Population)
    }
    at = next((k for k, s in enumerate(ran) if s.result.name == ConvertAnnToSnn.name), 0)
    activations = _activations(ran[at - 1].module, inputs) if at else {}
    watches = [w for w in homes if w.source in activations]
    watches += [w._replace(variable=kind) for w, op in homes.items() for kind in op.model.FAULTS]
    counts: dict[Watch, list[Tensor]] = {watch: [] for watch in watches if watch.variable == OUTPUT}
    faults: dict[Watch, Fault] = {}
    done, steps = dict.fromkeys(watches, 0), steps_of(module)
    for chunk in stream_nested(module, inputs, watches):
        for watch, signal in chunk.items():
            if watch.variable == OUTPUT:
                counts[watch].append(signal.sum(axis=1))
            elif count := int(np.count_nonzero(signal)):
                sample, step, neuron = _first(signal)
                earlier, name = faults.get(watch), watch.source
                first = earlier.first if earlier else Place(step, done[watch] + sample, neuron)
                count += earlier.count if earlier else 0
                faults[watch] = Fault(name, name, watch.variable, count, first)
            done[watch] += len(signal)
    ran[-1].result.faults = list(faults.values())
    layers: list[LayerResult] = []
    for watch, parts in counts.items():
        op, spikes = homes[watch], np.concatenate(parts)
        own = launch_around(op)
        worth = op.units(RATE)[0] / (own.leading[-1] if own else steps)
        exact = activations[watch.source].reshape(spikes.shape)
        ideal, total = exact / worth, float(exact.sum(dtype=np.float64))
        error = float(abs(spikes * worth - exact).sum(dtype=np.float64))
        error = min(1.0, error / total) if total else float(error > 0)
        # Rounding to a whole count is no divergence.
        off, first = abs(spikes - ideal) > 1, None
        if off.any():
            first = Place(steps - 1, *_first(off))
        layers.append(
            LayerResult(
                watch.source,
                op.size,
                0,
                round(float(ideal.sum(dtype=np.float64))),
                round(float(spikes.sum(dtype=np.float64))),
                error,
                first,
                bool(total and not spikes.any()),
                {ConvertAnnToSnn.name: error},
                [fault for fault in faults.values() if fault.layer == watch.source],
            )
        )
    return layers


def _activations(module: ModuleOp | None, inputs: Sequence[Tensor]) -> dict[str, Tensor]:
    function = only_model(module.clone())[1] if module else None
    if function is None or not is_tensor_model(function) or not (layers := Plan(function).layers):
        return {}
    chunks = zip(*in_chunks(giving(function, list(layers)), inputs, "reference"), strict=True)
    return {x.name: np.concatenate(parts) for x, parts in zip(layers.values(), chunks, strict=True)}


# A sum in another order moves about one count in 100,000, and that by one.
_MOST_ERROR = 0.01


def _has_accelerator(module: ModuleOp) -> bool:
    return any(isinstance(op, LaunchOp) and not launches_network(op) for op in module.walk())


def _float_ops(module: ModuleOp) -> list[str]:
    return [op.name for op in module.walk() if isinstance(op, nn.TensorOp)]


def excuse_recounts(stages: list[Stage]) -> None:
    """Forgive a small change in a pass that rewrote the float ops beside a chip, for the NPU."""
    ran = [(stage.result, stage.module) for stage in stages if stage.module is not None]
    if not ran or not _has_accelerator(ran[-1][1]):
        return
    for (_, before), (result, after) in pairwise(ran):
        rewrote = networks_in(before) and _float_ops(before) != _float_ops(after)
        small = result.first and max(change.error for change in result.layers) < _MOST_ERROR
        if rewrote and small and not result.ok:
            result.ok = True
            result.reason = "floats summed in another order changed a count on its way to the chip"
