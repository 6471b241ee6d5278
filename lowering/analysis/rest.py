"""What a neuron model does with no input, found by running its step."""

from functools import lru_cache

import numpy as np
from xdsl.dialects import arith

from ...dialects.arrays import Tensor
from ...dialects.neuron import NeuronModel, Population, Source
from ...dialects.neuron.models import BINARY, OUTPUT
from ...interpreter.arithmetic import Update, function_of


def _unfed(op: Population, steps: int) -> list[Tensor]:
    """After each step: the output and the states, as rows with a column for each neuron or all."""
    update = Update(op.model, op.params)
    zero = np.zeros(
        max((array.values.size for array in op.params.values()), default=1), update.dtype
    )
    rows, states = list[Tensor](), [zero] * len(update.states)
    for _ in range(steps):
        with np.errstate(all="ignore"):
            results = update(zero, [zero] * (len(update.inputs) - 1) + states)
        states = [results[key] for key in update.states]
        rows.append(np.array([results[OUTPUT], *states]))
    return rows


def is_at_rest(op: Population) -> bool:
    """Whether steps with no input leave every neuron silent, and as it began."""
    return not _unfed(op, 1)[0].any()


def may_fire_unfed(op: Population) -> Tensor:
    """For each neuron: whether it gives something with no input, or has not settled in a step."""
    first, second = _unfed(op, 2)
    return np.broadcast_to((first[0] != 0) | (first != second).any(axis=0), op.size)


def is_clock(source: Source) -> bool:
    """Whether it spikes at every step, whatever it is given."""
    return isinstance(source, Population) and not source.params and _always_fires(source.model)


@lru_cache(maxsize=64)
def _always_fires(model: NeuronModel) -> bool:
    if model.output_range != BINARY or model.required:
        return False
    output = model.step(()).results[OUTPUT].owner
    return isinstance(output, arith.ConstantOp) and bool(function_of(output)())
