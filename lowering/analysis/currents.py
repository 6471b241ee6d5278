"""Whether a neuron is a LIF in which each input has a current of its own, as PyNN's cells are.

Each input alone must give the same LIF but for its current. Running the step with all of them then
shows that the currents only add.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, f32

from ...dialects.arrays import Array, Tensor
from ...dialects.neuron import Drawn, InFloats, NeuronModel, Population, Projection, RefractoryLif
from ...dialects.neuron.library import NEUTRAL
from ...dialects.neuron.models import OUTPUT, Firing
from .linearity import LinearForm, linear_form
from .refractory import (
    TIES,
    after_first_step,
    frozen,
    refractory_form,
    run_steps,
    sources_of,
    trial_inputs,
)

_MEMBRANE = "decay", "drift", "threshold", "v_reset", "v_init", "refractory"


class Current(NamedTuple):
    """`current = decay * current + input`, of which the voltage takes `gain` times as much."""

    decay: Tensor
    gain: Tensor
    state: str | None
    unit: Tensor
    """What the model's own `state` holds for a current of 1."""


class CurrentForm(NamedTuple):
    """Each array has a value for each neuron, or one for all."""

    membrane: dict[str, Tensor]
    """The parameters of a `#neuron.refractory_lif`, apart from those of its current."""
    currents: list[Current]
    voltage: str | None


def current_form(op: Population) -> CurrentForm | None:
    model, params = op.model, op.params
    if len(model.inputs) == 1:
        return _of_one(model, params)
    if not isinstance(model, InFloats):
        return None
    alone = (_of_one(_with_one_input(model, params, key), params) for key in model.inputs)
    if len(forms := list(filter(None, alone))) < len(model.inputs):
        return None
    first = forms[0]
    if not all(np.allclose(x.membrane[k], first.membrane[k]) for x in forms for k in _MEMBRANE):
        return None
    form = first._replace(currents=[x.currents[0] for x in forms])
    return form if _fires_alike(op, form) else None


def _of_one(model: NeuronModel, params: Mapping[str, Array]) -> CurrentForm | None:
    if model.LINEAR:
        form = LinearForm(model, dict(params), {key: key for key in ("voltage", "current")})
    elif not (form := refractory_form(model, params) or _without_rest(model, params)):
        return None
    known = NEUTRAL | {"refractory": 0} | {key: x.values for key, x in form.params.items()}
    if form.model.firing != Firing("zero", 1) or "floor" in known:
        return None
    values = {key: np.asarray(x, np.float64) for key, x in known.items()}
    gain, names = values["gain"] * values["syn_gain"], {v: k for k, v in form.variables.items()}
    if np.any(values["bias"] * values["syn_decay"]):
        return None
    values["drift"] = values["drift"] + gain * values["bias"]
    current = Current(values["syn_decay"], gain, names.get("current"), values["syn_gain"])
    return CurrentForm({key: values[key] for key in _MEMBRANE}, [current], names.get("voltage"))


def _without_rest(model: NeuronModel, params: Mapping[str, Array]) -> LinearForm | None:
    steady, first = after_first_step(model, params) if isinstance(model, InFloats) else (model, {})
    return (form := linear_form(steady, params)) and form.starting_at(first)


def _with_one_input(model: InFloats, params: Mapping[str, Array], name: str) -> InFloats:
    """The model whose other inputs are 0, without the states that only they feed."""
    step = model.step(params)
    sources, others = sources_of(step), set(model.inputs) - {name}
    feeds = {key.data: sources[step.results[key.data]] for key in model.definition.states}
    idle = [key for key, own in feeds.items() if own & others and own <= {key, *others}]
    op = frozen(model, [key for key in idle if key not in model.initial]).definition.clone()
    block = op.body.block
    assert block.first_op is not None
    block.insert_op_before(zero := arith.ConstantOp(FloatAttr(0, f32)), block.first_op)
    for key, arg in zip(model.inputs, block.args, strict=False):
        if key != name:
            arg.replace_all_uses_with(zero.result)
            block.erase_arg(arg)
    op.receptors = None
    return cast(InFloats, op.model)


@np.errstate(all="ignore")
def _fires_alike(op: Population, form: CurrentForm) -> bool:
    own, currents = form.membrane, form.currents
    some, x = trial_inputs(op.size, int(own["refractory"].max()), len(currents))

    def tried(values: Tensor) -> Tensor:
        return np.broadcast_to(values, op.size)[some]

    x *= tried(np.maximum(abs(own["threshold"] - own["v_reset"]), 1e-6))
    drive = np.zeros_like(x[:, 0])
    for index, current in enumerate(currents):
        held, decay = np.zeros_like(drive[0]), tried(current.decay)
        # The second inhibits, so that no voltage runs away from the threshold.
        x[:, index] *= (1 - decay).clip(1e-3) * (-0.5) ** index
        for total, given in zip(drive, x[:, index], strict=True):
            total += (held := held * decay + given)
        x[:, index] /= tried(current.gain)
    step, wanted = op.model.step(op.params), RefractoryLif().step(own)
    ours = run_steps(step, {key: tried(each.values) for key, each in op.params.items()}, x)
    params = {key: tried(values).astype(np.float32) for key, values in own.items()}
    differs = np.zeros(drive.shape[1:], bool)
    for a, b in zip(ours, run_steps(wanted, params, drive[:, None]), strict=True):
        differs |= a[step.results[OUTPUT]] != b[wanted.results[OUTPUT]]
    return bool(differs.mean() <= TIES)


def signs_of(edge: Projection, current: Current) -> set[int]:
    """Whether a projection's spikes raise the voltage (1), lower it (-1), or do both."""
    weights = edge.weights
    low, high = weights.distribution.bounds if isinstance(weights, Drawn) else weights.array.bounds
    gains = np.unique(np.sign(current.gain)).tolist()
    return {int(np.sign(weight * gain)) for weight in (low, high) for gain in gains} - {0}


def exciting_first(form: CurrentForm, edges: Sequence[Projection]) -> tuple[int, int] | None:
    """Of two inputs, one that only excites and then one that only inhibits, if they are such."""
    found = {(e.receptor, sign) for e in edges for sign in signs_of(e, form.currents[e.receptor])}
    return next(((a, b) for a, b in ((0, 1), (1, 0)) if found <= {(a, 1), (b, -1)}), None)
