"""Settings that follow from the model, its samples, and how far the target is from it."""

import math
from collections.abc import Sequence

import numpy as np

from ...dialects import nn, ssm
from ...dialects.neuron import Source
from .anchors import Batch
from .compiling import Job
from .dataflow import Value, torch
from .module import Trainable
from .objective import Objective

_BATCH, _BATCH_VALUES = 64, 1 << 24
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 25, 600, 2000
# The distance from the float model for which the usual run and rate are meant.
_FAR = 0.4
_HEIGHTS = 1.0, 0.5, 0.25, 0.125


def batch_size(job: Job, steps: int) -> int:
    """As many samples as keep what is held for the backward pass within bounds."""
    ops = list(job.module.walk())
    layers = (op.results[0] for op in ops if isinstance(op, ssm.NeuronsOp | nn.ReluOp))
    held = sum(op.size for op in ops if isinstance(op, Source))
    held += sum(math.prod(nn.shape_of(value)) for value in layers)
    return min(max(_BATCH_VALUES // (steps * max(held, 1)), 4), _BATCH)


def way_to_go(job: Job, distance: float, has_budget: bool) -> float:
    """The distance that the length and the rate of training go by."""
    # Mismatch that does real harm takes longer to learn around, as each batch shows only one chip.
    is_noisy = job.config.varies and distance > _FAR / 2
    return max(distance * (2 if is_noisy else 1), _FAR * has_budget)


def steps(batches: int, distance: float) -> int:
    whole = min(max(_EPOCHS * batches, _FEWEST_STEPS), _MOST_STEPS)
    return round(whole * max(0.2, min(distance / _FAR, math.sqrt(distance / _FAR), 2)))


def learning_rate(distance: float) -> float:
    """As a share of a parameter's size."""
    return min(max(0.025 * math.sqrt(distance / _FAR), 0.003), 0.035)


def sizes(job: Job) -> list[float]:
    """How far each parameter moves at a rate of 1, so that no model's units matter."""
    found = {
        name: float(abs(x).sum() / max(np.count_nonzero(x), 1)) for name, x in job.first.items()
    }
    weights = [size for name, size in found.items() if job.places[name].kind == "weight" and size]
    usual = float(np.median(weights or [1]))
    for name, place in job.places.items():
        if place.kind == "decay":
            found[name] = max(1 - found[name], 0.01) / 4
        elif place.kind != "weight":
            found[name] = max(found[name], usual) / 4
    return [size or usual for size in found.values()]


def surrogate_height(
    module: Trainable, objective: Objective, batches: Sequence[tuple[Batch, Value | None]]
) -> float:
    """The greatest height at which batches agree about as well as they can on the way to go.

    Around a loop of strong weights, a gradient grows at every step until it is only noise.
    """
    taught, agreements = [objective.teach(batch) for batch, _ in batches], list[float]()
    true = [module.anchor.observe(module.rounded(), batch) for batch, _ in batches]
    for height in _HEIGHTS:
        module.anchor.use_surrogate(height)
        total = 0
        for (batch, labels), theirs, seen in zip(batches, taught, true, strict=True):
            found = module.anchor.follow(seen, module.rounded(), batch, False)
            loss = objective.loss(found, theirs, batch, labels)
            own = torch.autograd.grad(loss, module.own_parameters(), materialize_grads=True)
            total += torch.cat([(each / each.norm()).nan_to_num(0, 0, 0).flatten() for each in own])
        agreements.append(float(torch.linalg.norm(total)))
    return next(h for h, a in zip(_HEIGHTS, agreements, strict=True) if a >= 0.97 * max(agreements))
