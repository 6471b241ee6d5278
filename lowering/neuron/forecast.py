"""Saying what the neuron features that a chip lacks will cost, before they are given up."""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ...dialects.arrays import Array
from ...dialects.device import runs_on_host
from ...dialects.levels import NETWORK
from ...dialects.meta import CalibrationOp, add_note, calibration_of, prepend
from ...dialects.models import networks_in
from ...dialects.neuron import Population
from ...dialects.syntax import dictionary
from ...interpreter.execution.engines import runnable, takes_tensors
from ...interpreter.execution.runner import Runner
from ...support.diagnostics import log
from ..quantise.calibration import signals
from ..rewriting import Pass
from .legalise_neurons import LegaliseNeurons

_LOSSES = {
    "subtract": "resetting to zero",
    "several_spikes": "firing once a step",
    "floor": "dropping the floor",
}
_RATES, _STEPS, _SAMPLES = (0.02, 0.1), 100, 16
# A layer must fire this often for its count to mean something, and change by this factor.
_FEWEST_SPIKES, _FACTOR = 20, 2


@dataclass(frozen=True)
class ForecastApproximations(Pass):
    """Warn if a layer's spikes would halve or double once `legalise-neurons` has approximated it.

    The model runs both ways, on calibration data or else on random spikes, and is left as it is.
    `subtract`, `several_spikes` and `floor` say that the chip has that feature.
    """

    name = "forecast-approximations"
    needs, leaves = (NETWORK,), ()
    subtract: bool = False
    several_spikes: bool = False
    floor: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        layers = _layers(op)
        used = {feature for layer in layers.values() for feature in _features(layer)}
        lost = [feature for feature in _LOSSES if feature in used and not getattr(self, feature)]
        if not lost or (trial := _with_inputs(op)) is None:
            return
        before, after = (_counts(ctx, trial, features) for features in ([], lost))
        factors = {
            key: max(before[key], after[key]) / max(1, min(before[key], after[key]))
            for key in layers
            if max(before[key], after[key]) >= _FEWEST_SPIKES
        }
        if not factors or factors[worst := max(factors, key=factors.__getitem__)] < _FACTOR:
            return
        kept = after[worst] / max(1, before[worst])
        effect = f"loses {1 - kept:.0%} of its spikes, and may fall silent"
        text = (
            f"it {effect if kept < 1 else 'wakes up'}: on "
            f"{'the calibration data' if calibration_of(op) else 'random spikes'} it fires "
            f"{after[worst]} times where the model fires {before[worst]}. The cause is not rounding"
        )
        if len(lost) == 1:
            text += f", but {_LOSSES[lost[0]]}"
        else:
            alone = (f"{_counts(ctx, trial, [key])[worst]} by {_LOSSES[key]}" for key in lost)
            text += f": each approximation alone leaves {', '.join(alone)}"
        add_note(layers[worst], "model", layers[worst].symbol, text)


def _layers(module: ModuleOp) -> dict[tuple[int, str], Population]:
    return {
        (stage, op.symbol): op
        for stage, network in enumerate(networks_in(module))
        for op in network.all(Population)
        if op.model.firing and not runs_on_host(network)
    }


def _features(op: Population) -> list[str]:
    firing = op.model.firing
    assert firing
    has = {
        "subtract": not firing.reset.endswith("zero") and op.param("decay").any(),
        "several_spikes": firing.max_spikes > 1,
        "floor": "floor" in op.params,
    }
    return [feature for feature in has if has[feature]]


def _with_inputs(module: ModuleOp) -> ModuleOp | None:
    """A copy whose calibration data is brief. None for a tensor model without any."""
    samples = {name: array.values[:_SAMPLES] for name, array in calibration_of(module).items()}
    if not samples:
        if takes_tensors(runnable(module)):
            return None
        rng, rates = np.random.default_rng(0), np.reshape(_RATES, (-1, 1, 1))
        samples = {
            port.name: (rng.random((len(rates), _STEPS, port.size)) < rates).astype(np.uint8)
            for port in Runner(module, "reference").inputs
        }
    trial = module.clone()
    for op in [op for op in trial.ops if isinstance(op, CalibrationOp)]:
        trial.body.block.erase_op(op)
    arrays = dictionary({name: Array.of(values) for name, values in samples.items()})
    prepend(trial, CalibrationOp.create(properties={"samples": arrays}))
    return trial if samples else None


def _counts(ctx: Context, trial: ModuleOp, lost: list[str]) -> dict[tuple[int, str], int]:
    """Each layer's spikes on a chip that lacks only these features."""
    module, was_disabled = trial.clone(), log.disabled
    log.disabled = True
    try:
        if lost:
            LegaliseNeurons(True, **{key: key not in lost for key in _LOSSES}).apply(ctx, module)
    finally:
        log.disabled = was_disabled
    networks, counts = networks_in(module), dict.fromkeys(_layers(trial), 0)
    layers = {(stage, name): networks[stage].sources[name] for stage, name in counts}
    for chunk in signals(layers.values()):
        for key, op in layers.items():
            counts[key] += int(chunk[op].sum(dtype=np.float64)) if op in chunk else 0
    return counts
