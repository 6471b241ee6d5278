"""What a neuron model has that a chip with only LIF neurons and their kin lacks."""

from collections.abc import Collection, Mapping
from itertools import combinations

from xdsl.dialects import arith
from xdsl.dialects.builtin import i1
from xdsl.ir import SSAValue

from ...dialects.arrays import Array
from ...dialects.neuron import InFloats, NeuronModel
from ...dialects.neuron.models import OUTPUT, Step
from .linearity import linear_form
from .refractory import frozen, refractory_form, sources_of

_MOST_STATES = 6
"""Beyond this many, no search is made for the states that are too many."""


def lacked(model: NeuronModel, params: Mapping[str, Array], *, has_refractory: bool) -> str:
    """Words that follow "which", for a model that `recognise-neurons` has left as it is."""
    if len(model.inputs) > 1:
        return f"has the inputs {_listed(model.inputs)}, but the chip's neurons have one"
    if not isinstance(model, InFloats):
        return "the chip lacks"
    if not has_refractory and refractory_form(model, params):
        return "has a refractory period, but the chip's neurons have none"
    if linear_form(model, params) or refractory_form(model, params):
        return "has a probe on a state that the chip's neurons do not keep"
    step = model.step(params, expand=False)
    sources, states = sources_of(step), [name.data for name in model.definition.states]
    if operation := _nonlinear_operation(step, sources):
        return f"{operation}, but the chip's neurons are linear until they fire"
    feeds = {key: sources[step.results[key]] for key in states}
    # A state that the input does not reach is the likelier addition.
    states.sort(key=lambda key: step.inputs[0] in feeds[key])
    for count in range(1, len(states) if len(states) <= _MOST_STATES else 0):
        for extra in combinations(states, count):
            without = (frozen(model, extra, throughout=each) for each in (False, True))
            if any(linear_form(rest, params) for rest in without):
                return (
                    f"has the state{'s' * (count > 1)} {_listed(extra)}, but the chip's neurons "
                    "have only a voltage, and a current that feeds it"
                )
    for a, b in combinations(states, 2):
        if a in feeds[b] and b in feeds[a]:
            return (
                f"feeds its states {_listed((a, b))} into each other, but in the chip's neurons a "
                "voltage has no effect on a current"
            )
    if step.results[OUTPUT].type != i1 and model.output_range is None:
        return "gives real numbers, but the chip's neurons give spikes"
    whose = f"its state{'s' * (len(states) > 1)} {_listed(states)}" if states else "its input"
    return f"compares or resets {whose} in a way that the chip's neurons cannot"


def _listed(names: Collection[str]) -> str:
    *others, last = (f"'{name}'" for name in names)
    return f"{', '.join(others)} and {last}" if others else last


def _nonlinear_operation(step: Step, sources: Mapping[SSAValue, frozenset[str]]) -> str | None:
    # A state that only truth values set is a spike or a flag, and a product with it a choice.
    flags = {key for key in step.states if not sources[step.results[key]]}
    for op in step.block.ops:
        reads = [sorted(sources[value] - flags) for value in op.operands]
        if isinstance(op, arith.MulfOp) and all(reads):
            if op.lhs is op.rhs or len({*reads[0], *reads[1]}) == 1:
                return f"has a square of {_listed(reads[0])}"
            return f"multiplies {_listed(reads[0])} by {_listed(reads[1])}"
        if isinstance(op, arith.DivfOp) and reads[1]:
            return f"divides by {_listed(reads[1])}"
        if op.dialect_name() == "math" and op.name not in ("math.absf", "math.floor") and reads[0]:
            return f"takes {op.name.removeprefix('math.')} of {_listed(reads[0])}"
    return None
