"""Neurons and learning rules as `.nmc` models and graph descriptions write them."""

import math
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects.builtin import f32
from xdsl.ir import Block, Region
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import region_dce
from xdsl.utils.exceptions import VerifyException

from ..dialects.arrays import Array, Shape, Tensor
from ..dialects.neuron import ModelOp, Poisson, Projection, Rule, YieldOp
from ..dialects.neuron.distributions import Distribution
from ..dialects.neuron.library import Integrator, Lif, without_neutral
from ..dialects.neuron.models import OUTPUT, NeuronModel
from ..dialects.neuron.poisson import MOST_MEAN
from ..dialects.neuron.rules import FLOAT_RULES
from ..dialects.noise import generator
from ..dialects.scalar import Scalar
from ..support.diagnostics import NmcError
from ..support.limits import MAX_DELAY
from ..support.memory import require_memory
from .options import ImportOptions

DEFAULT_DT = 1e-3
_INPUT = ("r", "bias")
_LEAK = ("tau", "decay", "v_leak")
_SYNAPSE = ("tau_syn", "syn_decay")
_FIRING = ("threshold", "v_reset", "floor")
PARAMETERS = {
    "if": (*_INPUT, *_FIRING),
    "lif": (*_LEAK, *_INPUT, *_FIRING),
    "cuba_lif": (*_LEAK, *_SYNAPSE, *_INPUT, *_FIRING),
    "integrator": _INPUT,
    "li": (*_LEAK, *_INPUT),
    "cuba_li": (*_LEAK, *_SYNAPSE, *_INPUT),
}

METHODS = "euler", "exact"

REWARD = "reward"
"""The source of a reward, where a rule names none."""
_SPELLINGS = {
    "stdp": "stdp",
    **dict.fromkeys(("rstdp", "rewardstdp", "rewardmodulatedstdp"), "r_stdp"),
}


def fires(kind: str) -> bool:
    return "threshold" in PARAMETERS[kind]


def neurons(
    kind: str,
    given: Mapping[str, Tensor],
    shape: Shape,
    dt: float,
    firing: ImportOptions,
    exact: bool = False,
) -> tuple[NeuronModel, dict[str, Array]]:
    """A neuron model and its parameters per step, from parameters whose times are in seconds.

    Unless `exact`, it uses forward Euler, as for NIR. Without `r`, input is added unscaled.
    """
    values = {key: spread(key, value, shape) for key, value in given.items()}
    params: dict[str, Tensor | float] = {"bias": values.get("bias", 0.0)}
    rate: Tensor | float = dt
    if "tau" in PARAMETERS[kind]:
        params["decay"] = decay = _decay(values, "tau", "decay", dt, exact)
        rate = 1 - decay
        params["drift"] = rate * values.get("v_leak", 0.0)
    if "tau_syn" in PARAMETERS[kind]:
        params["syn_decay"] = _decay(values, "tau_syn", "syn_decay", dt, exact)
    if "r" in values:
        if exact and "syn_decay" in params:
            rate = charge(np.asarray(params["decay"]), np.asarray(params["syn_decay"]))
        params["gain"] = rate * values["r"]
    params["v_init"] = values.get("v_init", 0.0)
    model: NeuronModel = Integrator()
    if fires(kind):
        model = Lif.of(firing.reset or "zero", firing.max_spikes or 1)
        params["threshold"] = values.get("threshold", 1.0)
        params["v_reset"] = values.get("v_reset", 0.0)
        if (floor := values.get("floor", firing.v_floor)) is not None:
            params["floor"] = floor
    with np.errstate(over="ignore"):
        arrays = {key: Array.per_neuron(value) for key, value in params.items()}
    kept = without_neutral(arrays)
    model.check(kept, shape)
    return model, kept


def charge(decay: Tensor, syn_decay: Tensor) -> Tensor:
    """What a current of 1, which decays meanwhile, adds to the voltage in a step."""
    if min(decay.min(), syn_decay.min()) <= 0:
        raise NmcError("exact integration needs decays above 0")
    leak, gap = -np.log(decay), np.log(syn_decay / decay)
    return leak * decay * np.divide(np.expm1(gap), gap, out=np.ones_like(gap), where=gap != 0)


def poisson(rate: Tensor, shape: Shape, dt: float, seed: int) -> tuple[Poisson, dict[str, Array]]:
    """Sources that fire at `rate`, in hertz."""
    mean = spread("rate", rate, shape) * dt
    if mean.min() < 0 or mean.max() > MOST_MEAN:
        raise NmcError(
            f"expected a rate of 0 to {MOST_MEAN / dt:g} Hz, which is {MOST_MEAN} spikes a step; "
            f"found {(mean.min() if mean.min() < 0 else mean.max()) / dt:g}",
            hint=None if mean.min() < 0 else "share it among several sources, or shorten the step",
        )
    return Poisson.of(mean, shape, seed)


def seed_of(seed: int, label: str) -> int:
    """The seed of one part of a file. It comes from names, so that other parts leave it alone."""
    return zlib.crc32(f"{label} {seed}".encode(errors="replace"))


def checked_seed(number: float) -> int:
    if number % 1 or not 0 <= number < 2**32:
        raise NmcError(f"expected a seed that is a whole number in 0..2^32 - 1, found {number:g}")
    return int(number)


def drawn_for_each(values: Distribution, shape: Shape, seed: int) -> Tensor:
    count = math.prod(shape)
    require_memory(16 * count, f"a draw of {count:,} numbers")
    return values.draw(generator(seed), count).reshape(shape)


def delay_distribution(steps: Distribution) -> Distribution:
    """As delays are drawn: a normal one that states no `min` gives at least one step."""
    if steps.kind == "normal" and steps.low == -math.inf and not steps.is_constant:
        steps = steps.at_least(0.5)
    whole_steps(np.array(steps.bounds), 1)
    return steps


def with_refractory_period(
    model: NeuronModel, params: Mapping[str, Array], steps: Tensor
) -> tuple[ModelOp, dict[str, Array]]:
    """The same neurons, which hold their voltage so that spikes lie at least `steps` apart."""
    states, params = (
        (*model.states(params), "wait"),
        {**params, "held": Array.per_neuron(steps - 1)},
    )
    block = Block(arg_types=[f32] * (1 + len(states) + len(params)))
    x, *rest = (Scalar(Builder(InsertPoint.at_end(block)), arg) for arg in block.args)
    given = dict(zip((*states, *params), rest, strict=True))
    results, free = dict(model.update(x, given, {k: given[k] for k in params})), given["wait"] < 0.5
    counts = model.firing.max_spikes if model.firing and model.firing.max_spikes > 1 else None
    spikes = (
        free.select(results[OUTPUT], results[OUTPUT].like(0)) if counts else results[OUTPUT] & free
    )
    results["voltage"] = free.select(results["voltage"], given["voltage"])
    fired = spikes > 0 if counts else spikes
    results["wait"] = fired.select(given["held"], (given["wait"] - 1).at_least(0))
    block.add_op(YieldOp([spikes.value, *(results[key].value for key in states)]))
    region_dce(body := Region(block))
    return ModelOp("refractory", [(key, 0) for key in states], [*params], body, counts), params


def whole_steps(seconds: Tensor | float, dt: float) -> tuple[Tensor, float]:
    """Delays in steps, and the most that rounding moved one."""
    exact = np.asarray(seconds, np.float64) / dt
    if not (exact.min() >= 0 and exact.max() <= MAX_DELAY):
        raise NmcError(
            f"expected delays of 0 to {MAX_DELAY} steps, found {exact.min():g} to {exact.max():g}"
        )
    steps = np.floor(exact + 0.5 + 1e-6)
    moved = float(np.abs(steps - exact).max())
    return steps.astype(np.int32), moved if moved > 1e-4 else 0.0


def spread(key: str, value: Tensor, shape: Shape) -> Tensor:
    """A parameter as one number, or broadcast to the shape of the layer."""
    values = np.asarray(value, np.float64)
    if values.size == 1:
        return values.reshape(())
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise NmcError(
            f"expected '{key}' to be one number or to fit {list(shape)} neurons, "
            f"found shape {list(values.shape)}"
        ) from None


def _decay(values: Mapping[str, Tensor], tau: str, decay: str, dt: float, exact: bool) -> Tensor:
    if (tau in values) == (decay in values):
        found = "both" if tau in values else "neither"
        raise NmcError(f"expected either '{tau}' or '{decay}', found {found}")
    if decay in values:
        if np.abs(values[decay]).max() > 1:
            raise NmcError(
                f"expected '{decay}' of at most 1, found {np.abs(values[decay]).max():g}"
            )
        return values[decay]
    if exact and values[tau].min() > 0:
        return np.exp(-dt / values[tau])
    if (least := values[tau].min()) < dt * (1 - 1e-6):
        raise NmcError(
            f"expected '{tau}' of at least one step of {dt:g} s, found {least:g} s",
            hint="choose a shorter dt" if least > 0 else None,
        )
    return np.maximum(0, 1 - dt / values[tau])


def rule_name(word: str) -> str:
    return _SPELLINGS.get(re.sub(r"[-_ ]", "", word).lower(), word.lower())


def rule_with_defaults(name: str, weights: Tensor, given: Mapping[str, float]) -> tuple[Rule, str]:
    """The rule with its defaults filled in, and a note that lists those defaults."""
    low, high = float(weights.min()), float(weights.max())
    try:
        rule = FLOAT_RULES[name].for_weights(low, high, **given)
    except VerifyException as error:
        raise NmcError(str(error)) from None
    defaults = [
        f"{key} = {rule[key]:g}{' s' if key.startswith('tau') else ''}"
        for key in rule.SETTINGS
        if key not in given
    ]
    return rule, f"{name} with {', '.join(defaults)}" if defaults else ""


def share_rewards(rewards: Iterable[Sequence[Projection]]) -> None:
    """Keep one set of reward projections into each layer. Refuses rules whose rewards differ."""
    first: dict[str, object] = {}
    for edges in filter(None, rewards):
        post, meaning = edges[0].post, [(op.pre, op.delay, op.weights) for op in edges]
        if post not in first:
            first[post] = meaning
            continue
        if first[post] != meaning:
            raise NmcError(f"expected all rules into '{post}' to have the same reward", edges[0])
        for op in edges:
            op.detach()
