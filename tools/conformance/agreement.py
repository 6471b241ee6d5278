"""The artifact computes what the float model does, or says how it differs."""

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.models import only_model
from ...interpreter.execution.engines import takes_tensors
from .results import FLOAT_ROUNDING, require_same_ports
from .trial import Trial, require

_FEW_SPIKES = 20
_SHIFTS = (-3, -2, -1, 1, 2, 3)


def model_changes(trial: Trial) -> list[str]:
    return [note["text"] for note in trial.manifest["approximations"] if note["kind"] == "model"]


def check_agreement(trial: Trial) -> str:
    approximations, settings = trial.manifest["approximations"], trial.settings
    changes = model_changes(trial)
    require(
        settings.approximate or not changes,
        f"the model is changed without approximate: {'; '.join(changes)}",
    )
    expected, found = trial.run(trial.model, "reference"), trial.run(trial.loaded, "reference")
    require_same_ports(found, expected, "the artifact")
    over_time, worst = not takes_tensors(only_model(trial.model.module)[1]), 0.0
    for name, y in expected.items():
        spikes = over_time and y.ndim > 2 and np.array_equal(y, np.abs(y).round())
        require(
            y.sum() >= _FEW_SPIKES if spikes else y.any(),
            f"the float model's '{name}' is all but silent on these inputs, so they test nothing",
        )
        require(found[name].any(), f"'{name}' is silent, though the float model's is not")
        stepwise = _error(found[name], y)
        if spikes:
            _check_timing(name, found[name], y)
        require(
            approximations or stepwise <= FLOAT_ROUNDING,
            f"'{name}' is off by {stepwise:.2%}, but the manifest lists no approximation",
        )
        error = _error(found[name].sum(axis=1), y.sum(axis=1)) if spikes else stepwise
        require(
            error <= settings.tolerance,
            f"'{name}' is off by {error:.1%}, above the tolerance of {settings.tolerance:.1%}",
        )
        worst = max(worst, error)
    return f"off by {worst:.1%}"


def _error(found: Tensor, expected: Tensor) -> float:
    return float(np.abs(found - expected).sum() / np.abs(expected).sum())


def _check_timing(name: str, found: Tensor, expected: Tensor) -> None:
    """Counts hide a wrong latency, and noise moves single spikes, so compare the layer's rhythm."""
    rhythm, wanted = (y.reshape(*y.shape[:2], -1).sum(axis=2) for y in (found, expected))
    errors = {shift: _error(np.roll(rhythm, -shift, axis=1), wanted) for shift in _SHIFTS}
    shift = min(errors, key=errors.__getitem__)
    require(
        errors[shift] >= 0.6 * _error(rhythm, wanted),
        f"'{name}' comes {abs(shift)} step{'s' * (abs(shift) > 1)} "
        f"{'late' if shift > 0 else 'early'}: step t must answer input step t",
    )
