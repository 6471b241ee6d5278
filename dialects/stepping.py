"""A function that is one step of a model over time, in which devices take turns.

Its last `states` results are its last `states` arguments at the next step, and start at zero. Each
`neuron.run` in it takes one step, and its network keeps its state. To passes on tensors it is a
tensor model like any other.
"""

from collections.abc import Sequence
from typing import Any, TypeGuard

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ..support.diagnostics import NmcError
from .functions import returned
from .meta import from_attribute, to_attribute

_STATES = "nmc.step_states"


def is_step(op: Operation | None) -> TypeGuard[FuncOp]:
    return isinstance(op, FuncOp) and _STATES in op.attributes


def mark_step(function: FuncOp, states: int) -> None:
    function.attributes[_STATES] = to_attribute(states)


def state_count(function: FuncOp) -> int:
    count: Any = from_attribute(function.attributes[_STATES])
    takes, gives = function.function_type.inputs.data, function.function_type.outputs.data
    if not isinstance(count, int) or not 0 <= count < min(len(takes), len(gives)):
        raise NmcError(f"expected {_STATES} to leave an input and an output", function)
    if takes[len(takes) - count :] != gives[len(gives) - count :]:
        raise NmcError("expected each state to be followed by one of its type", function)
    return count


def step_inputs(function: FuncOp) -> Sequence[SSAValue]:
    return function.args[: len(function.args) - state_count(function)]


def step_outputs(function: FuncOp) -> Sequence[SSAValue]:
    results = returned(function)
    return results[: len(results) - state_count(function)]


def next_states(function: FuncOp) -> dict[SSAValue, SSAValue]:
    states = function.args[len(step_inputs(function)) :]
    return dict(zip(states, returned(function)[len(step_outputs(function)) :], strict=True))
