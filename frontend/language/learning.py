"""Learning rules, and marking the projections that they end up on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute

from ...dialects.neuron import Dense, NetworkOp, Projection, Reward
from ...dialects.neuron.projections import PLASTICITY
from ...dialects.neuron.rules import FLOAT_RULES
from ...dialects.tensors import Value
from ...support.diagnostics import NmcError, node_location
from .. import rules
from .builder import ModelBuilder, function
from .values import Plasticity, is_constant


@dataclass(frozen=True)
class Plastic:
    """One call of `linear` that learns. Its projections are found again by their locations."""

    rule: Attribute
    location: Attribute | None
    reward_location: Attribute | None


def _given(**settings: float | None) -> dict[str, float]:
    return {key: value for key, value in settings.items() if value is not None}


@function("stdp")
def stdp(
    b: ModelBuilder,
    *,
    a_plus: float | None = None,
    a_minus: float | None = None,
    tau_plus: float | None = None,
    tau_minus: float | None = None,
    w_min: float | None = None,
    w_max: float | None = None,
) -> Plasticity:
    sizes = _given(a_plus=a_plus, a_minus=a_minus, w_min=w_min, w_max=w_max)
    return Plasticity("stdp", sizes | _given(tau_plus=tau_plus, tau_minus=tau_minus))


@function("r_stdp")
def r_stdp(
    b: ModelBuilder,
    reward: Value,
    *,
    a_plus: float | None = None,
    a_minus: float | None = None,
    tau_plus: float | None = None,
    tau_minus: float | None = None,
    tau_eligibility: float | None = None,
    w_min: float | None = None,
    w_max: float | None = None,
) -> Plasticity:
    sizes = _given(a_plus=a_plus, a_minus=a_minus, w_min=w_min, w_max=w_max)
    times = _given(tau_plus=tau_plus, tau_minus=tau_minus, tau_eligibility=tau_eligibility)
    return Plasticity("r_stdp", sizes | times, reward)


def plastic_linear(
    b: ModelBuilder, x: Value, weight: Value, bias: Value | None, given: Plasticity
) -> Value:
    b.step_length()
    if not is_constant(weight) or is_constant(x) or len(b.shape(x)) != 1:
        raise NmcError("expected plastic weights to be constants, on a vector that varies")
    result, location, name = b.linear(x, weight, bias), b.location, rules.named(given.rule)
    if name not in FLOAT_RULES:
        b.plastic.append(Plastic(StringAttr(name), location, None))
        return result
    rule, assumed = rules.completed(name, np.asarray(weight), given.settings)
    if assumed:
        b.notes.add(b.wish or name, assumed)
    marker = None
    if rule.REWARDED:
        reward = b.layers.get(rules.REWARD) if given.reward is None else given.reward
        if reward is None or is_constant(reward):
            raise NmcError(
                "expected a reward that varies with time",
                hint="give the model an input called 'reward', or write r_stdp(reward=...)",
            )
        size, targets = int(np.prod(b.shape(reward))), b.shape(result)[0]
        if size not in (1, targets):
            raise NmcError(f"expected one reward or one for each of {targets} rows, found {size}")
        b.location = marker = node_location(rules.REWARD, str(len(b.plastic)))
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
    rules.share_rewards(rewards)
