"""Training through a target. torch and the rest are imported only when one of these is called."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp

from ...driver.api import Inputs, Model, PathLike, as_model
from ...driver.pipelines import configure
from ...support.diagnostics import UsageError, suggest
from .settings import Check, Settings

if TYPE_CHECKING:
    from .loop import Finetuned
    from .module import Trainable
    from .parameters import Kind

_ON_REQUEST: dict[str, Kind] = {"decays": "decay", "thresholds": "threshold"}


def _kinds(also: Sequence[str]) -> list[Kind]:
    also = [also] if isinstance(also, str) else also
    for word in also:
        if word not in _ON_REQUEST:
            raise UsageError(f"'{word}' cannot be trained as well", hint=suggest(word, _ON_REQUEST))
    return ["weight", "bias", *(_ON_REQUEST[word] for word in also)]


def trainable(
    model: Model | ModuleOp | PathLike,
    target: PathLike,
    *,
    also: Sequence[str] = (),
    surrogate: Callable[[Any], Any] | None = None,
    opt_level: int = 2,
    calibrate: Inputs | None = None,
    approximate: bool = False,
    options: Mapping[str, Any] | None = None,
    features: Sequence[str] = (),
    function: str | None = None,
) -> Trainable:
    """A torch module with the model's float parameters, whose forward pass is the target's.

    It trains weights and biases, and `also` any of "decays" and "thresholds". A spike has the
    gradient of `surrogate(voltage - threshold)`. The other options are those of `compile`.
    """
    from .compiling import Job
    from .module import Trainable

    config = configure(target, opt_level, approximate, features, options)
    job = Job.of(as_model(model), config, calibrate, function, _kinds(also))
    return Trainable(job, surrogate or 1.0)


def finetune(
    model: Model | ModuleOp | PathLike,
    target: PathLike,
    x: Inputs,
    *,
    labels: ArrayLike | PathLike | None = None,
    epochs: int | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    hold_back: float | None = None,
    spikes: float | None = None,
    synops: float | None = None,
    cores: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    checkpoint: PathLike | None = None,
    progress: Callable[[Check], object] | None = None,
    also: Sequence[str] = (),
    surrogate: Callable[[Any], Any] | None = None,
    opt_level: int = 2,
    calibrate: Inputs | None = None,
    approximate: bool = False,
    options: Mapping[str, Any] | None = None,
    features: Sequence[str] = (),
    function: str | None = None,
) -> Finetuned:
    """Train a model through a target, and give the program that does best on samples held back.

    Without `labels` it learns to match the float model. `spikes` and `synops` are the shares of the
    float model's spikes and synaptic operations to stay within, and `cores` the cores to prune for.
    With a `checkpoint` file, the same call goes on where it was interrupted. `progress` is called
    at each check. The other options are those of `trainable`.
    """
    from .compiling import Job
    from .dataflow import torch
    from .loop import Finetuning

    settings = Settings(epochs, learning_rate, batch_size, hold_back, spikes, synops, cores, seed)
    config = configure(target, opt_level, approximate, features, options)
    job = Job.of(as_model(model), config, calibrate, function, _kinds(also))
    # The caller's random numbers go on as if nothing had been drawn.
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        path = None if checkpoint is None else Path(checkpoint)
        return Finetuning(job, x, labels, settings, device).run(
            surrogate, path, progress or _ignore
        )


def _ignore(check: Check) -> None:
    pass
