"""The language's functions with state: scans, neurons, delays and learning rules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute, SSAValue

from ...dialects.neuron import Dense, NetworkOp, Projection, Reward
from ...dialects.neuron.projections import PLASTICITY
from ...dialects.neuron.rules import FLOAT_RULES
from ...dialects.syntax import require_one_of
from ...dialects.tensors import Value
from ...support.diagnostics import NmcError, node_location
from .. import dynamics
from .builder import ModelBuilder, function
from .values import Constant, Plasticity, Several, System, is_constant


def _sequences(b: ModelBuilder, *values: Any) -> Sequence[Any]:
    """In a model over time, give each value a time axis of one step."""
    if b.dt is None:
        return values
    return [None if x is None else b.reshape(x, (1, *b.shape(x))) for x in values]


def _scanned(b: ModelBuilder, y: SSAValue, final: SSAValue, state: Value | None) -> Several:
    if b.dt is not None:
        y = b.reshape(y, b.shape(y)[1:])
        if state is None:
            b.carry(final)
    return Several((y, final), optional=True)


@function("scan")
def scan(
    b: ModelBuilder,
    u: Value,
    A: System,
    B: System,
    C: System,
    D: Value | None = None,
    transition: str | None = None,
    step: Value | None = None,
    method: str = "zoh",
    state: System | None = None,
) -> Several:
    parts: list[Any] = [A, B, C, state]
    if any(not isinstance(x, SSAValue) and np.iscomplexobj(x) for x in parts):
        if transition not in (None, "complex"):
            raise NmcError(f"expected real numbers for a {transition} transition")
        transition = "complex"
        parts = [x.astype(np.complex128) if isinstance(x, np.ndarray) else x for x in parts]
    (u,) = _sequences(b, u)
    a, into, out, first = parts
    y, final = b.scan(
        transition or "diagonal", u, a, into, out, D, state=first, step=step, method=method
    )
    return _scanned(b, y, final, state)


@function("selective_scan")
def selective_scan(
    b: ModelBuilder,
    x: Value,
    dt: Value,
    A: Value,
    B: Value,
    C: Value,
    D: Value | None = None,
    state: Value | None = None,
    trapezoid: Value | None = None,
    rotation: Value | None = None,
    mimo: bool = False,
) -> Several:
    x, dt, into, out, trapezoid, rotation = _sequences(b, x, dt, B, C, trapezoid, rotation)
    y, final = b.selective_scan(
        x, dt, A, into, out, D, state=state, trapezoid=trapezoid, rotation=rotation, mimo=mimo
    )
    return _scanned(b, y, final, state)


@function("causal_conv")
def causal_conv(b: ModelBuilder, x: Value, weight: Value, state: Value | None = None) -> Several:
    (x,) = _sequences(b, x)
    return _scanned(b, *b.causal_conv(x, weight, state), state)


@function("delay")
def delay(b: ModelBuilder, x: Value, steps: Constant) -> Value:
    whole = _whole(b, np.broadcast_to(steps, b.shape(x)))
    return b.delay(b.value(x), whole) if whole.any() else x


def _whole(b: ModelBuilder, steps: Constant) -> Constant:
    b.step_length()
    whole, moved = dynamics.whole_steps(steps, 1)
    if moved:
        raise NmcError("expected whole steps")
    return whole


def delayed_linear(
    b: ModelBuilder, x: Value, weight: Value, bias: Value | None, steps: Constant
) -> Value:
    if not is_constant(weight) or is_constant(x) or len(b.shape(x)) != 1:
        raise NmcError("expected weights with delays to be constants, on a vector that varies")
    if (matrix := np.asarray(weight)).shape[1:] != b.shape(x):
        raise NmcError(
            f"expected a weight of {b.shape(x)[0]} columns, found shape {list(matrix.shape)}"
        )
    if steps.shape not in ((), matrix.shape):
        raise NmcError(
            f"expected one delay, or one for each weight as {list(matrix.shape)}, "
            f"found shape {list(steps.shape)}",
            hint="delay(x, steps) gives each source or each target its own",
        )
    y = b.delayed_linear(b.value(x), matrix, _whole(b, np.broadcast_to(steps, matrix.shape)))
    return y if bias is None else b.add(y, bias)


def _register_neurons(kind: str) -> None:
    firing = {"reset": "str", "max_spikes": "int"} if dynamics.fires(kind) else {}

    keywords = dict.fromkeys((*dynamics.PARAMETERS[kind], "v_init"), "Parameter")
    keywords |= {"refractory": "Parameter"} if firing else {}

    @function(kind, keywords | firing | {"method": "str", "name": "str"})
    def _(b: ModelBuilder, x: Value, **given: Any) -> Value:
        dt, name = b.step_length(), b.new_layer(given.pop("name", None), kind)
        options = replace(b.options, **{key: given.pop(key) for key in firing if key in given})
        require_one_of("the method", method := given.pop("method", "euler"), dynamics.METHODS)
        given = b.drawn(name, shape := b.shape(x), given)
        seconds = dynamics.spread("refractory", given.pop("refractory", 0), shape)
        model, params = dynamics.neurons(kind, given, shape, dt, options, method == "exact")
        if (steps := dynamics.whole_steps(seconds, dt)[0]).max() > 1:
            definition, params = dynamics.with_refractory_period(model, params, steps.clip(1))
            model = b.definitions.define(definition)
        b.layers[name] = b.neurons(name, b.value(x), model, params).output
        return b.layers[name]


for _kind in dynamics.PARAMETERS:
    _register_neurons(_kind)


@dataclass(frozen=True)
class Plastic:
    """One call of `linear` that learns. Its projections are found again by their locations."""

    rule: Attribute
    location: Attribute | None
    reward_location: Attribute | None


@function("stdp", dict.fromkeys(FLOAT_RULES["stdp"].SETTINGS, "float"))
def stdp(b: ModelBuilder, **settings: float) -> Plasticity:
    return Plasticity("stdp", settings)


@function("r_stdp", dict.fromkeys(FLOAT_RULES["r_stdp"].SETTINGS, "float"))
def r_stdp(b: ModelBuilder, reward: Value, **settings: float) -> Plasticity:
    return Plasticity("r_stdp", settings, reward)


def plastic_linear(
    b: ModelBuilder, x: Value, weight: Value, bias: Value | None, given: Plasticity
) -> Value:
    b.step_length()
    if not is_constant(weight) or is_constant(x) or len(b.shape(x)) != 1:
        raise NmcError("expected plastic weights to be constants, on a vector that varies")
    result, location, name = b.linear(x, weight, bias), b.location, dynamics.rule_name(given.rule)
    if name not in FLOAT_RULES:
        b.plastic.append(Plastic(StringAttr(name), location, None))
        return result
    rule, assumed = dynamics.rule_with_defaults(name, np.asarray(weight), given.settings)
    if assumed:
        b.notes.add(b.wanted_name or name, assumed)
    marker = None
    if rule.REWARDED:
        reward = b.layers.get(dynamics.REWARD) if given.reward is None else given.reward
        if reward is None or is_constant(reward):
            raise NmcError(
                "expected a reward that varies with time",
                hint="give the model an input called 'reward', or write r_stdp(reward=...)",
            )
        size, targets = int(np.prod(b.shape(reward))), b.shape(result)[0]
        if size not in (1, targets):
            raise NmcError(f"expected one reward or one for each of {targets} rows, found {size}")
        b.location = marker = node_location(dynamics.REWARD, str(len(b.plastic)))
        flat, ones = b.reshape(reward, [size]), np.ones((targets, 1), np.float32)
        spread = b.linear(flat, ones if size == 1 else np.eye(size, dtype=np.float32))
        b.location = location
        result = b.add(result, spread)
    b.plastic.append(Plastic(rule, location, marker))
    return result


def mark_plastic(network: NetworkOp, calls: list[Plastic]) -> None:
    projections, rewards = network.all(Projection), list[list[Projection]]()
    for call in calls:
        found = [op for op in projections if op.location == call.location]
        found = [op for op in found if isinstance(op.weights, Dense)]
        if len(found) > 1:
            raise NmcError(
                f"plastic weights must join one source to one layer, found {len(found)} pairs",
                found[0],
                hint="give each pair a linear of its own",
            )
        for op in found:
            op.attributes[PLASTICITY] = call.rule
            rewards.append([edge for edge in projections if edge.location == call.reward_location])
            for edge in rewards[-1]:
                edge.attributes[PLASTICITY], edge.location = Reward(), op.location
    dynamics.share_rewards(rewards)
