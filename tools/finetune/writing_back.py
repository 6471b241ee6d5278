"""Putting trained values into the torch module that a model was loaded from."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...dialects.arrays import Tensor
from ...driver.api import Model
from ...frontend.files import import_object
from ...interpreter.execution.runner import named_results
from ...support.diagnostics import NmcError, UsageError, quietly
from .compiling import Job
from .dataflow import Value, torch
from .parameters import Arrays

_TRIAL_STEPS = 24


def write_back(job: Job, trained: Arrays, module: Any) -> None:
    """Tensors are found by their values, since importing may rename, transpose or add them.

    The module is then imported again, and left as it was unless that gives the trained model.
    """
    if job.source.options.example is None or not isinstance(module, torch.nn.Module):
        raise UsageError(
            "only a model that `nmc.load` took from a torch module can be written back"
        )
    tensors = {**dict(module.named_buffers()), **dict(module.named_parameters())}
    held = {
        key: x.detach().cpu().float().numpy() for key, x in tensors.items() if x.is_floating_point()
    }
    changes: dict[str, Tensor] = {}
    for name, values in trained.items():
        if not np.array_equal(values, first := job.first[name]):
            free = {key: x for key, x in held.items() if key not in changes}
            if (found := next(_homes(name, first, values, free), None)) is None:
                raise NmcError(
                    f"no tensor of the module holds what '{name}' was before training",
                    hint="the module has changed, or importing folded several tensors into it",
                )
            changes[found[0]] = found[1]
    before = {key: tensors[key].detach().clone() for key in changes}
    _assign(tensors, changes)
    try:
        _check(job, trained, module)
    except BaseException:
        _assign(tensors, before)
        raise


def _assign(tensors: Mapping[str, Value], values: Mapping[str, Any]) -> None:
    with torch.no_grad():
        for key, new in values.items():
            tensors[key].copy_(torch.as_tensor(new))


def _homes(name: str, first: Tensor, values: Tensor, held: Arrays) -> Iterator[tuple[str, Tensor]]:
    """Tensors that hold the `first` values, the likeliest first, with what each should hold."""
    scope = name.rpartition(".")[0]
    keys = sorted(held, key=lambda key: not key.startswith(f"{scope}."))
    layouts = [(first, values), *[(first.T, values.T)] * (first.ndim == 2)]
    for key, (old, new) in itertools.product(keys, layouts):
        if held[key].size == old.size and np.allclose(held[key].ravel(), old.ravel(), 1e-6, 0):
            yield key, new.reshape(held[key].shape)
    # The biases of two layers that feed one are added up. One of them takes the whole change.
    for key, other in itertools.combinations(
        (key for key in keys if held[key].size == first.size), 2
    ):
        if np.allclose(held[key].ravel() + held[other].ravel(), first.ravel(), 1e-5, 1e-7):
            yield key, held[key] + (values - first).reshape(held[key].shape)


def _check(job: Job, trained: Arrays, module: Any) -> None:
    leading, rng = (4, _TRIAL_STEPS) if job.is_over_time else (4,), np.random.default_rng(0)
    x = {port.name: rng.random((*leading, *port.shape)) < 0.4 for port in job.runner.inputs}
    with quietly():
        models = Model(import_object(module, job.source.options)), job.model(trained)
        found, wanted = (
            named_results(job.runner, model.run(x, engine="reference")) for model in models
        )
    # A tie may fall either way, as a sum of biases is rounded anew.
    if any(np.mean(np.isclose(found[key], y, 1e-3, 1e-3)) < 0.99 for key, y in wanted.items()):
        raise NmcError(
            "the module would not compute what was trained, so it is left as it was",
            hint="it may use a parameter in a way that importing hid; train its weights alone",
        )
