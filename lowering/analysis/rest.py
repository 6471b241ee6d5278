"""What a neuron model does with no input or a steady one, found by running its step."""

from functools import lru_cache

import numpy as np
from xdsl.dialects import arith

from ...dialects.arrays import Tensor
from ...dialects.neuron import NeuronModel, Population, Source
from ...dialects.neuron.models import BINARY, OUTPUT
from ...interpreter.arithmetic import Update, function_of

# Over two runs of so many steps, only a time constant beyond 12,000 steps grows by this factor.
_LONG_RUN, _STILL_GROWING = 256, 1.98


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


def sums_for_ever(op: Population) -> bool:
    """Whether a steady input makes a state grow without slowing down, as a total does."""
    update = Update(op.model, op.params)
    size = max((array.values.size for array in op.params.values()), default=1)
    steady, sizes = np.ones(size, update.dtype), list[Tensor]()
    states = [0 * steady] * len(update.states)
    for _ in range(2 if states else 0):
        with np.errstate(all="ignore"):
            for _ in range(_LONG_RUN):
                results = update(steady, [steady] * (len(update.inputs) - 1) + states)
                states = [results[key] for key in update.states]
        sizes.append(np.abs(states))
    return bool(sizes and np.any(sizes[1] > _STILL_GROWING * sizes[0]))


def is_clock(source: Source) -> bool:
    """Whether it spikes at every step, whatever it is given."""
    return (
        isinstance(source, Population)
        and not source.parameters.data
        and _always_fires(source.model)
    )


@lru_cache(maxsize=64)
def _always_fires(model: NeuronModel) -> bool:
    if model.output_range != BINARY or model.required:
        return False
    output = model.step(()).results[OUTPUT].owner
    return isinstance(output, arith.ConstantOp) and bool(function_of(output)())
