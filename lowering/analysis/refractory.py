"""Whether a step is a LIF's but for a refractory period, however its counter is written.

With the counter held at its first value, the step must be linear until it fires. The counter may
reach the rest only through comparisons. Running the step then gives the length of the period, and
shows that it does what the library's model does through every such comparison.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import cast

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import ArrayAttr, FloatAttr, f32, i1
from xdsl.ir import SSAValue

from ...dialects.arrays import Array, Tensor
from ...dialects.neuron import InFloats, NeuronModel, RefractoryLif
from ...dialects.neuron.library import NEUTRAL
from ...dialects.neuron.models import OUTPUT, Step
from ...dialects.scalar import predicate_of
from ...interpreter.arithmetic import Formula, function_of
from .linearity import LinearForm, linear_form

_LONGEST, _MOST_NEURONS = 4096, 256
_DRIVES = np.array([0.05, 0.3, 1, 5, 1000])[:, None]
"""Inputs to try, in thresholds."""
# Coefficients are rounded to f32, so a few voltages may fall on the other side of the threshold.
TIES = 0.01


def frozen(model: InFloats, states: Collection[str], *, throughout: bool = False) -> InFloats:
    """The model without these states, which keep their first values: `throughout` the step too."""
    op = model.definition.clone()
    block, names = op.body.block, [name.data for name in op.states]
    assert block.first_op is not None and block.last_op is not None
    for index in sorted(map(names.index, states), reverse=True):
        first = arith.ConstantOp(FloatAttr(op.initial.data[index].value.data, f32))
        block.insert_op_before(first, block.first_op)
        (arg := block.args[len(op.inputs) + index]).replace_all_uses_with(first.result)
        if throughout:
            op.yielded[1 + index].replace_all_uses_with(first.result)
        block.erase_arg(arg)
        block.last_op.operands = [v for k, v in enumerate(op.yielded) if k != 1 + index]
    kept = [index for index, name in enumerate(names) if name not in states]
    op.states = ArrayAttr(op.states.data[index] for index in kept)
    op.initial = ArrayAttr(op.initial.data[index] for index in kept)
    return cast(InFloats, op.model)


def after_first_step(
    model: InFloats, params: Mapping[str, Array]
) -> tuple[InFloats, dict[str, Array]]:
    """The model without any flag by which states start at parameters, and those parameters."""
    op = model.definition.clone()
    names = [*op.inputs, *(name.data for name in (*op.states, *op.parameters))]
    args = dict[SSAValue, str](zip(op.body.block.args, names, strict=True))
    for index, after in enumerate(op.yielded[1:]):
        flag = op.body.block.args[len(op.inputs) + index]
        tests = [use.operation for use in flag.uses]
        if _constant(after) != 1 or args[flag] in model.initial or len(tests) != 1:
            continue
        if not isinstance(test := tests[0], arith.CmpfOp) or predicate_of(test) != "ogt":
            continue
        choices = [use.operation for use in test.result.uses]
        first = {
            args[x.lhs]: params[args[x.rhs]]
            for x in choices
            if isinstance(x, arith.SelectOp) and x.lhs in args and args.get(x.rhs) in params
        }
        if _constant(test.rhs) == 0 and len(first) == len(choices):
            ones = (FloatAttr(1, f32) if k == index else x for k, x in enumerate(op.initial))
            op.initial = ArrayAttr(ones)
            return frozen(cast(InFloats, op.model), [args[flag]]), first
    return model, {}


def _constant(value: SSAValue) -> float | None:
    return float(function_of(op)()) if isinstance(op := value.owner, arith.ConstantOp) else None


def sources_of(step: Step) -> dict[SSAValue, frozenset[str]]:
    """The inputs and states from which each value is computed, other than by a truth value."""
    names = (*step.inputs, *step.states)
    found: dict[SSAValue, frozenset[str]] = dict.fromkeys(step.block.args, frozenset())
    found |= {arg: frozenset([key]) for arg, key in zip(step.block.args, names, strict=False)}
    for op in step.block.ops:
        numbers = (found[value] for value in op.operands if value.type != i1)
        found[op.results[0]] = frozenset[str]().union(*numbers)
    return found


def refractory_form(model: NeuronModel, params: Mapping[str, Array]) -> LinearForm | None:
    if not isinstance(model, InFloats) or len(model.inputs) > 1:
        return None
    step = model.step(params)
    sources, (steady, first) = sources_of(step), after_first_step(model, params)
    for counter in (name.data for name in steady.definition.states):
        others = (step.results[key] for key in step.states if key != counter)
        tests = [v for v, own in sources.items() if v.type == i1 and counter in own]
        if not tests or any(counter in sources[value] for value in others):
            continue
        if any(len(sources[test]) > 1 for test in tests):
            continue
        form = (form := linear_form(frozen(steady, [counter]), params)) and form.starting_at(first)
        if not form or not (firing := form.model.firing) or firing.max_spikes > 1:
            continue
        if firing.reset.endswith("zero") and (found := _timed(step, params, form, tests)):
            same = firing.reset == "zero"
            names = {old: new for old, new in form.variables.items() if same or new != "voltage"}
            return LinearForm(RefractoryLif(), found, names)
    return None


def run_steps(
    step: Step, params: Mapping[str, Tensor], inputs: Iterable[Tensor]
) -> Iterator[dict[SSAValue, Tensor]]:
    """Every value of each step. The first axis of an item of `inputs` is that of the receptors."""
    formula, states = Formula(step.block), [np.zeros((), np.float32)] * len(step.states)
    for x in inputs:
        values = formula(*x.astype(np.float32), *states, *(params[key] for key in step.params))
        states = [values[step.results[key]] for key in step.states]
        yield values


def trial_inputs(size: int, rest: int, receptors: int = 1) -> tuple[Tensor, Tensor]:
    """Some neurons, and [steps, receptors, drives, neurons] of input for them, in thresholds."""
    some = (random := np.random.default_rng(0)).choice(size, _MOST_NEURONS)
    shape = 4 * rest + 200, receptors, len(_DRIVES), some.size
    return some, random.normal(0.3, 1, shape) * _DRIVES


@np.errstate(all="ignore")
def _timed(
    step: Step, params: Mapping[str, Array], form: LinearForm, tests: Sequence[SSAValue]
) -> dict[str, Array] | None:
    """The parameters of the library's model, if it gives the same spikes."""
    size = max((array.values.size for array in params.values()), default=1)
    own = {key: np.broadcast_to(array.values, size) for key, array in params.items()}
    found = {key: np.broadcast_to(array.values, size) for key, array in form.params.items()}
    known = NEUTRAL | found
    span = np.maximum(abs(known["threshold"] - known["v_reset"]), 1e-6)
    unit = np.broadcast_to(span / (known["gain"] * known["syn_gain"]), size)
    spikes, held = np.zeros((2, size))
    for values in run_steps(step, own, [unit[None] * 2**20] * _LONGEST):
        spikes += (fired := values[step.results[OUTPUT]] != 0)
        held += (spikes == 1) & ~fired
        if spikes.min() > 1:
            break
    if spikes.min() < 2:
        return None
    found["refractory"] = held.astype(np.float32)
    some, x = trial_inputs(size, int(held.max()))
    x *= unit[some]
    wanted = RefractoryLif().step(found)
    runs = (
        run_steps(each, {key: values[some] for key, values in given.items()}, x)
        for each, given in ((step, own), (wanted, found))
    )
    differs, outcomes = np.zeros(x.shape[2:], bool), set[tuple[SSAValue, bool]]()
    for ours, theirs in zip(*runs, strict=True):
        differs |= ours[step.results[OUTPUT]] != theirs[wanted.results[OUTPUT]]
        outcomes |= {(test, bool(seen)) for test in tests for seen in np.unique(ours[test])}
    if differs.mean() > TIES or (held.any() and len(outcomes) < 2 * len(tests)):
        return None
    return {key: Array.per_neuron(values) for key, values in found.items()}
