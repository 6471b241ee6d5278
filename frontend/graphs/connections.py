"""A description's connections, with their weights, delays and learning rules."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import StringAttr

from ...dialects.arrays import Tensor
from ...dialects.neuron import (
    Drawn,
    InputOp,
    NetworkOp,
    Poisson,
    Population,
    Projection,
    ProjectionOp,
    Reward,
    Signal,
    Source,
    Sparse,
    Weights,
)
from ...dialects.neuron.distributions import Distribution
from ...dialects.neuron.drawn import RULES
from ...dialects.neuron.projections import PLASTICITY, stored_rule
from ...dialects.neuron.rules import FLOAT_RULES
from ...lowering.neuron import algebra
from ...support.limits import MAX_UNIFORM_SYNAPSES
from .. import dynamics
from .entries import IMPLIED, Entry, Time, plain, spellings

KEYS = spellings(
    {
        "pre": "source from src",
        "post": "target to dst",
        "weight": "weights w",
        "delay_ms": "delay",
        "plasticity": "learning learning_rule",
        "pattern": "connectivity",
        "receptor": "input receptor_type",
        "name": "",
        "description": "",
    }
)
_PATTERNS = spellings({"all_to_all": "dense full", "one_to_one": ""})
_RULES = spellings(
    {"probability": "p", "indegree": "fixed_indegree", "total": "fixed_total_number"}
)

_RECEPTORS = spellings({"excitation": "exc excitatory", "inhibition": "inh inhibitory"})

_RULE_KEYS = ("rule", "kind", "type", "name", "model")
_PLASTICITY_KEYS = spellings(
    {
        "rule": " ".join(_RULE_KEYS),
        "a_plus": "a_pre a_ltp",
        "a_minus": "a_post a_ltd",
        "tau_plus": "tau_plus_ms tau_pre tau_pre_ms",
        "tau_minus": "tau_minus_ms tau_post tau_post_ms",
        "tau_eligibility": "tau_eligibility_ms tau_e tau_e_ms tau_c tau_c_ms",
        "w_min": "weight_min",
        "w_max": "weight_max",
        "reward": "reward_source modulator",
        "reward_weight": "reward_weights",
    }
)


def times(connection: Entry) -> list[Time]:
    """Its delay and the time constants of its rule, as evidence of the file's unit of time."""
    found = [Time.at(connection, "delay_ms", "delay")] if "delay_ms" in connection else []
    name, entry = _rule(connection)
    if name is not None and entry is not None:
        keys = [key for key in FLOAT_RULES[name].SETTINGS if key.startswith("tau")]
        found += [Time.at(entry, key, "tau") if key in entry else IMPLIED for key in keys]
    return found


def connection(entry: Entry, sources: Mapping[str, Source], dt: float) -> ProjectionOp:
    pre, post = (sources[entry.name_among(key, sources)] for key in ("pre", "post"))
    if not isinstance(post, Population) or isinstance(post.model, Poisson):
        kind = "input" if isinstance(post, InputOp) else "Poisson source"
        raise entry.error(f"expected neurons as 'post', found the {kind} '{post.symbol}'")
    subject = f"{pre.symbol} -> {post.symbol}"
    label = entry.document.unique(subject)
    if "weight" not in entry:
        entry.document.notes.add(subject, "a weight of 1")
    with entry.blaming():
        if _is_drawn(entry):
            return _drawn_connection(entry, label, pre, post, dt)
        is_paired = entry.choice("pattern", _PATTERNS, "") == "one_to_one"
        entry.draws = label, (post.size,) if is_paired else entry.layout(post.size, pre.size)
        op = ProjectionOp(
            pre.symbol,
            post.symbol,
            _weights(entry, subject, pre, post),
            receptor=_receptor(entry, post),
        )
        return _delayed(op, entry, subject, dt) if "delay_ms" in entry else op


def _is_drawn(entry: Entry) -> bool:
    return hasattr(entry.values.get("pattern"), "items")


def _drawn_connection(
    entry: Entry, label: str, pre: Source, post: Source, dt: float
) -> ProjectionOp:
    pattern = Entry(entry.document, f"{entry.path}.pattern", entry.get("pattern"), _RULES)
    if len(pattern.values) != 1:
        raise pattern.error(f"expected one of {', '.join(RULES)}, found {len(pattern.values)}")
    (rule,), shape = pattern.values, (post.size, pre.size)
    entry.draws = label, shape
    if not (values := entry.distribution("weight")):
        given = entry.numbers("weight") if "weight" in entry else np.ones(())
        values = _single(entry, "weight", given)
    weights = Drawn.of(shape, rule, pattern.number(rule), entry.document.seed_of(label), values)
    if not (steps := _steps(entry, dt)):
        whole = _whole_steps(entry, f"{pre.symbol} -> {post.symbol}", dt)
        steps = _single(entry, "delay_ms", whole)
    op = ProjectionOp(pre.symbol, post.symbol, weights, receptor=_receptor(entry, post))
    op = op.changed(**stored_rule(weights, weights.delays(steps)))
    if _rule(entry)[0] is not None:
        _require_one_delay(entry, op.delays is None)
        op.weights = _with_every_drawn_pair(weights)
    return op


def _with_every_drawn_pair(rule: Drawn) -> Sparse:
    """Its synapses, those of weight zero included, since they can learn."""
    pairs = rule.with_distribution(Distribution.constant(1)).sparse
    return pairs.with_values(rule.at(algebra.entry_rows(pairs.matrix()), pairs.sources.values))


def _single(entry: Entry, key: str, values: Tensor) -> Distribution:
    if values.size != 1:
        raise entry.refuse(key, "one number or a distribution, as a rule draws the pairs")
    return Distribution.constant(values.item())


def _steps(entry: Entry, dt: float) -> Distribution | None:
    seconds = entry.times("delay_ms")
    return seconds and dynamics.delay_distribution(seconds.scaled(1 / dt))


def _whole_steps(entry: Entry, subject: str, dt: float) -> Tensor:
    if "delay_ms" not in entry:
        return np.zeros((), np.int32)
    if drawn := _steps(entry, dt):
        return dynamics.whole_steps(entry.drawn("delay_ms", drawn), 1)[0]
    steps, moved = dynamics.whole_steps(entry.seconds("delay_ms"), dt)
    notes, step = entry.document.notes, f"steps of {1000 * dt:g} ms"
    if moved and steps.size == 1:
        notes.add(subject, f"its delay is rounded to {steps.item()} {step}")
    elif moved:
        notes.add(subject, f"its delays are rounded to {step}, by up to {moved:.2g} of a step")
    return steps


def _require_one_delay(entry: Entry, has_one: bool) -> None:
    if not has_one:
        raise entry.refuse("delay_ms", "one number, as weights that learn share their delay")


def _receptor(entry: Entry, post: Source) -> int:
    inputs = post.model.inputs if isinstance(post, Population) else ()
    if len(inputs) < 2:
        if "receptor" in entry:
            hint = "leave it out, and give an inhibitory connection a negative weight"
            raise entry.error(f"'{post.symbol}' has one input, so no 'receptor' to choose", hint)
        return 0
    if "receptor" not in entry:
        hint = f"add {' or '.join(f'`receptor: {name}`' for name in inputs)}"
        raise entry.error(f"'{post.symbol}' has several inputs, so say which this feeds", hint)
    known = {word: key for word, key in _RECEPTORS.items() if key in inputs}
    return inputs.index(entry.choice("receptor", known | {key: key for key in inputs}, ""))


def _delayed(op: ProjectionOp, entry: Entry, subject: str, dt: float) -> ProjectionOp:
    if (steps := _whole_steps(entry, subject, dt)).size == 1:
        return op.changed(delay=steps.item())
    _require_one_delay(entry, _rule(entry)[0] is None)
    synapses, shape = op.synapses(), op.weights.shape
    if isinstance(op.weights, Sparse) and steps.shape == shape[:1]:
        return op.holding(synapses._replace(delays=steps[synapses.targets]))
    if steps.ndim == 1 and 1 in shape and steps.size == max(shape):
        steps = steps.reshape(shape)
    else:
        steps = entry.matrix("delay_ms", steps, *shape)
    return op.holding(synapses._replace(delays=steps[synapses.targets, synapses.sources]))


def _weights(entry: Entry, subject: str, pre: Source, post: Source) -> Weights:
    notes, shape = entry.document.notes, (post.size, pre.size)
    with np.errstate(over="ignore"):
        values = np.asarray(entry.numbers("weight") if "weight" in entry else 1, np.float32)
    listed = values.ndim == 1 and values.size == pre.size == post.size > 1
    if entry.choice("pattern", _PATTERNS, "one_to_one" if listed else "") == "one_to_one":
        if pre.size != post.size or values.size not in (1, pre.size):
            raise entry.error(
                "one to one, expected as many sources as targets, and one weight or one each; "
                f"found {pre.size}, {post.size} and {values.size}"
            )
        return algebra.diagonal(values.reshape(-1), pre.size)
    if values.size == 1:
        if pre.size * post.size > MAX_UNIFORM_SYNAPSES:
            raise entry.error(f"expected at most 2^29 synapses, found {post.size}x{pre.size}")
        if pre.size == post.size > 1 and "pattern" not in entry:
            notes.add(subject, "all to all; otherwise give 'pattern: one_to_one'")
        return algebra.dense(np.full(shape, values.item(), np.float32))
    if values.ndim == 1 and 1 in shape and values.size == max(shape):
        return algebra.dense(values.reshape(shape))
    values = entry.matrix("weight", values, *shape)
    is_clear = entry.document.weight_rows or entry.distribution("weight")
    if pre.size == post.size and not (is_clear or (values == values.T).all()):
        notes.add(subject, "its square weight has a row for each target; see 'weight_rows'")
    return algebra.dense(values)


def _rule(connection: Entry) -> tuple[str | None, Entry | None]:
    """The name of a connection's learning rule, if any, and its parameters, if nmc knows it."""
    name, given = _named(connection)
    if plain(name) in ("", "none", "false", "static"):
        return None, None
    if (name := dynamics.rule_name(name)) not in FLOAT_RULES:
        return name, None
    path = f"{connection.path}.plasticity"
    return name, Entry(connection.document, path, given, _PLASTICITY_KEYS, "parameter")


def set_rule(connection: Entry, op: Projection) -> Entry | None:
    """Give `op` its connection's learning rule. Returns the rule's entry if it needs a reward."""
    name, entry = _rule(connection)
    if name is None:
        return None
    if entry is None:
        op.attributes[PLASTICITY] = StringAttr(name)
        return None
    kind = FLOAT_RULES[name]
    known = ("rule", *kind.SETTINGS, *(("reward", "reward_weight") if kind.REWARDED else ()))
    if foreign := [word for key, word in entry.spelt.items() if key not in known]:
        raise entry.error(f"{name} has no '{foreign[0]}'", "that is a parameter of r_stdp")
    settings = {
        key: entry.duration(key) if key.startswith("tau") else entry.number(key)
        for key in kind.SETTINGS
        if key in entry
    }
    if isinstance(op.weights, Sparse) and not _is_drawn(connection):
        op.weights = _with_every_pair(op.weights)
    with entry.blaming():
        op.attributes[PLASTICITY], assumed = dynamics.rule_with_defaults(
            name, op.weights.values, settings
        )
    if assumed:
        entry.document.notes.add(f"{op.pre} -> {op.post}", assumed)
    return entry if kind.REWARDED else None


def _named(connection: Entry) -> tuple[str, Mapping[str, Any]]:
    given: Any = connection.values.get("plasticity", "none")
    name: Any = given
    parameters: dict[str, Any] = {}
    if hasattr(given, "items"):
        if named := [given[key] for key in _RULE_KEYS if key in given]:
            name = named[0]
            parameters.update(given)
        elif len(given) == 1 and hasattr(next(iter(given.values())), "items"):
            ((name, inner),) = given.items()
            parameters.update(inner)
        else:
            raise connection.error("expected 'plasticity' to have a 'rule', such as stdp")
    if not isinstance(name, str | bool) or plain(str(name)) == "true":
        raise connection.refuse("plasticity", "the name of a rule, such as stdp")
    for key in ("params", "parameters"):
        if hasattr(parameters.get(key), "items"):
            parameters.update(parameters.pop(key))
    return str(name), parameters


def _with_every_pair(diagonal: Sparse) -> Sparse:
    """A diagonal matrix that stores its zeros too, since those synapses can learn."""
    return algebra.diagonal(1, diagonal.shape[0]).with_values(diagonal.matrix().diagonal())


def add_rewards(network: NetworkOp, rewarded: Sequence[tuple[Entry, Projection]]) -> None:
    """Add the projections that carry each rule's reward, and an input if none is named."""
    added: list[list[Projection]] = []
    sources = network.sources
    for entry, op in rewarded:
        if "reward" not in entry and dynamics.REWARD not in sources:
            network.body.block.add_op(port := InputOp(dynamics.REWARD, Signal.of((1,))))
            port.location, sources[dynamics.REWARD] = entry.location, port
            entry.document.notes.add(op.post, f"its reward is a new input, '{dynamics.REWARD}'")
        name = entry.name_among("reward", sources) if "reward" in entry else dynamics.REWARD
        shape = sources[op.post].size, sources[name].size
        given = entry.numbers("reward_weight") if "reward_weight" in entry else np.ones(())
        if given.ndim == 2:
            given = entry.matrix("reward_weight", given, *shape)
        elif given.shape not in ((), shape[1:]):
            raise entry.refuse("reward_weight", f"a number, or one for each of {shape[1]} sources")
        weights = (
            algebra.diagonal(given, shape[0])
            if not given.ndim and shape[0] == shape[1] > 1
            else algebra.dense(np.broadcast_to(given, shape).astype(np.float32))
        )
        network.body.block.add_op(edge := ProjectionOp(name, op.post, weights))
        edge.attributes[PLASTICITY], edge.location = Reward(), entry.location
        added.append([edge])
    dynamics.share_rewards(added)
