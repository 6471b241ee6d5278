"""The samples to train on, and those that are held back."""

import hashlib
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ...dialects.arrays import Array, Tensor
from ...interpreter.execution.inputs import as_samples
from ...interpreter.execution.runner import Runner
from ...support.diagnostics import NmcError
from ..verify.labels import checked_labels
from .anchors import Batch
from .compiling import Job
from .dataflow import Value, torch

_FEWEST = 10
_ENOUGH_HELD, _MOST_HELD = 32, 1024
_SHIFT = 0.04


class Samples:
    """Each input as [samples, steps, size]. A tensor model's sample is one step of `rows` rows."""

    def __init__(self, job: Job, x: Any, labels: Any, hold_back: float | None, seed: int) -> None:
        runner, self.rows = job.runner, 1
        if isinstance(runner, Runner):
            arrays = [
                a.reshape(*a.shape[:2], port.size)
                for port, a in zip(runner.inputs, runner.checked(x)[0], strict=True)
            ]
            count = given = len(arrays[0])
        else:
            arrays, layout = as_samples(runner.inputs, runner.batched, x)
            self.rows = runner.inputs[0].shape[0] if runner.batched else 1
            given = (
                layout.rows if layout.rows and not layout.extra_axes else len(arrays[0]) * self.rows
            )
            count, arrays = given // self.rows, [a.reshape(len(a), 1, -1) for a in arrays]
        if not arrays[0].shape[1]:
            raise NmcError("expected samples of at least one step, found none")
        if count < _FEWEST:
            raise NmcError(
                f"expected at least {_FEWEST} samples, so that some can be held back, "
                f"found {count}",
                hint="a few hundred are usual; they lie along the first axis",
            )
        self.arrays = {port.name: a[:count] for port, a in zip(runner.inputs, arrays, strict=True)}
        self.steps, self.labels = arrays[0].shape[1], None
        for name, array in self.arrays.items():
            if not np.isfinite(array).all():
                raise NmcError(f"expected finite numbers in input '{name}'")
        if labels is not None:
            labels = labels.detach().cpu() if hasattr(labels, "detach") else labels
            classes = runner.outputs[0].size // self.rows
            self.labels = checked_labels(labels, given, classes)[: count * self.rows].reshape(
                count, -1
            )
        order = np.random.default_rng(seed).permutation(count)
        # On a handful of samples, a poor program does best by chance.
        usual = min(max(count / 10, min(count / 4, _ENOUGH_HELD)), _MOST_HELD)
        held = min(math.ceil(hold_back * count if hold_back else usual), count - 1)
        self.held, self.training = np.sort(order[:held]), order[held:]

    @cached_property
    def is_binary(self) -> bool:
        return all(np.all((array == 0) | (array == 1)) for array in self.arrays.values())

    def calibration(self, count: int) -> dict[str, Array]:
        """Some samples to train on, among which are those with the extremes of each input."""
        rows = [array.reshape(len(array), -1) for array in self.arrays.values()]
        ends = [end // x.shape[1] for x in rows for end in (x.argmin(), x.argmax())]
        chosen = np.union1d(self.training[:count], [] if self.is_binary else ends).astype(int)
        dtype = np.uint8 if self.is_binary else np.float32
        return {name: Array.of(array[chosen].astype(dtype)) for name, array in self.arrays.items()}

    def batch(self, chosen: Tensor, device: Any) -> tuple[Batch, Value | None]:
        inputs = {
            name: torch.from_numpy(array[chosen].swapaxes(0, 1).astype(np.float32, order="C"))
            .flatten(0, 1)
            .to(device)
            for name, array in self.arrays.items()
        }
        labels = (
            None
            if self.labels is None
            else torch.from_numpy(self.labels[chosen].ravel()).to(device)
        )
        return Batch(inputs, self.steps, len(chosen)), labels

    def varied(self, chosen: Tensor, device: Any) -> tuple[Batch, Value | None]:
        """A batch whose second half is new: each starts as one sample and ends as another.

        They are also shifted in time. No label fits them, but the float model still has an answer,
        and learning that keeps a network from learning its few samples by heart.
        """
        (batch, labels), kept = self.batch(chosen, device), (len(chosen) + 1) // 2
        count, steps, inputs = len(chosen) - kept, self.steps, dict[str, Value]()
        cuts, reach = torch.rand(count, 1), round(_SHIFT * steps)
        times = torch.arange(steps)[:, None] + torch.randint(-reach, reach + 1, (count,))
        for name, x in batch.inputs.items():
            x = x.view(steps, len(chosen), -1)
            places = torch.arange(x[:, 0].numel()).view(steps, 1, -1) / x[:, 0].numel()
            new = torch.where((places < cuts).to(device), x[:, kept:], x[:, :count])
            new = new[times.clamp(0, steps - 1), torch.arange(count)]
            inputs[name] = torch.cat([x[:, :kept], new], 1).flatten(0, 1)
        return batch._replace(inputs=inputs), None if labels is None else labels[: kept * self.rows]

    def shuffled(self, size: int, seed: int) -> Iterator[Tensor]:
        """The samples of each batch, for epoch after epoch."""
        rng = np.random.default_rng([seed, 1])
        while True:
            yield from np.array_split(
                rng.permutation(self.training), -(-len(self.training) // size)
            )

    def digest(self) -> str:
        whole = hashlib.sha256()
        for array in (*self.arrays.values(), *([] if self.labels is None else [self.labels])):
            whole.update(np.ascontiguousarray(array).data)
        return whole.hexdigest()
