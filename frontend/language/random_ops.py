"""The language's functions that draw: distributions, connection rules and Poisson sources."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...dialects import ssm
from ...dialects.neuron import Drawn
from ...dialects.neuron.distributions import Distribution
from ...dialects.neuron.drawn import RULES
from ...dialects.tensors import Value
from ...support.diagnostics import NmcError
from ...support.limits import MAX_NEURONS
from .. import dynamics
from .builder import ModelBuilder, with_keywords
from .values import Parameter, is_constant


def uniform(b: ModelBuilder, low: float, high: float) -> Distribution:
    return Distribution("uniform", low, high)


def normal(
    b: ModelBuilder, mean: float, sd: float, min: float = -math.inf, max: float = math.inf
) -> Distribution:
    return Distribution("normal", mean, sd, min, max)


def _size(size: int) -> int:
    if not 1 <= size <= MAX_NEURONS:
        raise NmcError(f"expected a size from 1 to 2^30, found {size}")
    return size


def _for_all(what: str, given: Parameter) -> Distribution:
    if isinstance(given, Distribution):
        return given
    if given.size != 1:
        raise NmcError(f"expected '{what}' to be one number or a distribution")
    return Distribution.constant(float(given.item()))


def connect(
    b: ModelBuilder,
    x: Value,
    size: int,
    weight: Parameter,
    delay: Parameter | None = None,
    **rules: float,
) -> Value:
    b.step_length()
    if len(rules) != 1:
        raise NmcError(f"expected one of {', '.join(f'{rule}=' for rule in RULES)}")
    if is_constant(x):
        raise NmcError("expected a source that varies")
    ((rule, amount),), shape = rules.items(), (_size(size), math.prod(b.shape(x)))
    b.rules += 1
    seed = b.seed_of(f"rule {b.rules}")
    weights = Drawn.of(shape, rule, amount, seed, _for_all("weight", weight))
    steps = dynamics.delay_distribution(_for_all("delay", np.zeros(()) if delay is None else delay))
    if steps.is_constant and dynamics.whole_steps(steps.a, 1)[1]:
        raise NmcError("expected whole steps")
    delays = weights.delays(steps)
    history = b.argument((int(delays.bounds[1]), *b.shape(x)))
    op = b.insert(ssm.DelayedLinearOp(b.value(x), history, weights, delays))
    b.next_states[history] = op.next_history
    return op.output


def poisson(b: ModelBuilder, size: int, rate: Parameter, name: str | None = None) -> Value:
    dt, layer, shape = b.step_length(), b.new_layer(name, "poisson"), (_size(size),)
    rates = b.drawn(layer, shape, {"rate": rate})["rate"]
    model, params = dynamics.poisson(rates, shape, dt, b.seed_of(layer))
    b.layers[layer] = b.neurons(layer, b.value(np.zeros(shape, np.float32)), model, params).output
    return b.layers[layer]


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "uniform": uniform,
    "normal": normal,
    "connect": with_keywords(connect, dict.fromkeys(RULES, "float")),
    "poisson": poisson,
}
"""As with the library's neurons, a file's own neuron of the same name takes their place."""
