"""What fine-tuning lowers: the distance from the labels or the float model, and activity."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...dialects.neuron import InputOp, NetworkOp, Population, Source
from .anchors import Anchor, Batch, run_twin
from .compiling import Job
from .dataflow import Constant, Value, torch
from .twin import INPUT, LAYER, RESULT, Likeness, twin_of

_F = torch.nn.functional
Signals = Mapping[Any, Value]

# Scores are scaled so that the float model's vary by this much over the classes.
_SPREAD = 2.5
# Signals are compared as their means over this many parts of a run, as single spikes may shift.
_WINDOWS = 8
_LAYERS, _LABELS = 0.3, 0.5


class Objective:
    """It is scaled to the float model's results on `sample`, so no unit or rate needs tuning."""

    def __init__(self, job: Job, sample: Batch, rows: int) -> None:
        self._flow = twin_of(job.module, job.places, 1.0, Likeness(), True)
        self._first = {name: Constant(values) for name, values in job.first.items()}
        self._key, self._rows = (RESULT, job.runner.outputs[0].name), rows
        taught = self.teach(sample)
        self._powers = {key: float(_pooled(y, sample).square().mean()) for key, y in taught.items()}
        scores = self.scores(taught, sample)
        spread = float(scores.std(dim=1).mean()) if scores.shape[1] > 1 else 0
        self._sharpness = _SPREAD / spread if spread else 0.0
        self.is_silent = not any(power for key, power in self._powers.items() if key[0] == RESULT)

    def teach(self, batch: Batch) -> Signals:
        """The float model's results and layers, before any training."""
        device = next(iter(batch.inputs.values())).device
        with torch.no_grad():
            return run_twin(
                self._flow, {}, {k: v.on(device) for k, v in self._first.items()}, batch
            )

    def scores(self, found: Signals, batch: Batch) -> Value:
        """The first output, summed over time. A sample's class is its greatest score."""
        return found[self._key].reshape(batch.steps, batch.samples * self._rows, -1).sum(dim=0)

    def _difference(self, found: Signals, taught: Signals, batch: Batch, kind: str) -> Value:
        """The mean squared difference of the results or the layers, as a share of their size."""
        errors = [
            _F.mse_loss(_pooled(found[key], batch), _pooled(y, batch)) / self._powers[key]
            for key, y in taught.items()
            if key[0] == kind and self._powers[key]
        ]
        return torch.stack(errors).mean() if errors else 0.0

    def loss(self, found: Signals, taught: Signals, batch: Batch, labels: Value | None) -> Value:
        """Of the results alone. With labels, the float model's other scores still count."""
        own, theirs = ((self._sharpness or 1) * self.scores(x, batch) for x in (found, taught))
        loss = _F.kl_div(own.log_softmax(1), theirs.softmax(1), reduction="batchmean")
        if labels is None:
            return loss + self._difference(found, taught, batch, RESULT)
        return _LABELS * _F.cross_entropy(own[: len(labels)], labels) + (1 - _LABELS) * loss * bool(
            self._sharpness
        )

    def layer_loss(self, found: Signals, taught: Signals, batch: Batch) -> Value:
        return _LAYERS * self._difference(found, taught, batch, LAYER)


def _pooled(signal: Value, batch: Batch) -> Value:
    whole, width = signal.reshape(batch.steps, -1), math.ceil(batch.steps / _WINDOWS)
    padded = _F.pad(whole, (0, 0, 0, -batch.steps % width)) if batch.steps % width else whole
    return padded.view(-1, width, whole.shape[1]).mean(dim=1)


class Activity:
    """Counts spikes and synaptic operations, by the synapses that an anchor's program has."""

    def __init__(self, anchor: Anchor) -> None:
        self._costs = {
            key: Constant(np.stack(_costs(op, worth), axis=1).astype(np.float32))
            for key, (op, worth) in anchor.senders().items()
        }

    def of(self, found: Signals, batch: Batch) -> Value:
        """The two counts for a sample."""
        signals = {**found, **{(INPUT, name): x.abs() for name, x in batch.inputs.items()}}
        total = next(iter(batch.inputs.values())).new_zeros(2)
        for key, costs in self._costs.items():
            if key in signals and not signals[key][0].numel() % len(
                table := costs.on(total.device)
            ):
                total = total + signals[key].reshape(-1, len(table)).sum(dim=0) @ table
        return total / batch.samples


def _costs(op: Source, worth: Any) -> tuple[Any, Any]:
    """What a value of 1 from each neuron of the model counts for, in spikes and in operations."""
    network = op.parent_op()
    assert isinstance(network, NetworkOp)
    reached = np.zeros(op.size)
    for edge in network.outgoing()[op.symbol]:
        reached += (edge.weights.matrix() != 0).sum(axis=0)
    if isinstance(op, InputOp):
        return np.zeros(op.given.size), reached[: op.given.size]
    if not isinstance(op, Population):
        return np.zeros(op.size), reached
    costs = np.zeros((2, math.prod(op.source_shape)))
    costs[:, op.source_indices] = np.stack([np.ones(op.size), reached]) * worth
    return costs[0], costs[1]
