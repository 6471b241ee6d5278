"""The `plasticity` of a description's connections."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import StringAttr

from ...dialects.neuron import InputOp, NetworkOp, Projection, ProjectionOp, Reward, Signal, Sparse
from ...dialects.neuron.projections import PLASTICITY
from ...dialects.neuron.rules import FLOAT_RULES
from ...lowering.neuron import algebra
from .. import rules
from .entries import Entry, plain, spellings
from .units import IMPLIED, Time

_RULE_KEYS = ("rule", "kind", "type", "name", "model")
_KEYS = spellings(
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


def _rule(connection: Entry) -> tuple[str | None, Entry | None]:
    """Its name, if there is one, and its parameters, if nmc knows it."""
    name, given = _named(connection)
    if plain(name) in ("", "none", "false", "static"):
        return None, None
    if (name := rules.named(name)) not in FLOAT_RULES:
        return name, None
    path = f"{connection.path}.plasticity"
    return name, Entry(connection.document, path, given, _KEYS, "parameter")


def times(connection: Entry) -> list[Time]:
    name, entry = _rule(connection)
    if name is None or entry is None:
        return []
    keys = [key for key in FLOAT_RULES[name].SETTINGS if key.startswith("tau")]
    return [Time.at(entry, key, "tau") if key in entry else IMPLIED for key in keys]


def set_rule(connection: Entry, op: Projection) -> Entry | None:
    """Gives the rule's entry if it still needs a reward."""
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
    settings = {key: _setting(entry, key) for key in kind.SETTINGS if key in entry}
    if isinstance(op.weights, Sparse):
        op.weights = _with_every_pair(op.weights)
    with entry.blaming():
        op.attributes[PLASTICITY], assumed = rules.completed(name, op.weights.values, settings)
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


def _setting(entry: Entry, key: str) -> float:
    if not key.startswith("tau"):
        return entry.number(key)
    if (seconds := entry.seconds(key)).size > 1:
        raise entry.refuse(key, "one number")
    return seconds.item()


def _with_every_pair(diagonal: Sparse) -> Sparse:
    """One to one, a weight that starts at zero is a synapse too."""
    return algebra.diagonal(1, diagonal.shape[0]).with_values(diagonal.matrix().diagonal())


def add_rewards(network: NetworkOp, rewarded: Sequence[tuple[Entry, Projection]]) -> None:
    added: list[list[Projection]] = []
    sources = network.sources
    for entry, op in rewarded:
        if "reward" not in entry and rules.REWARD not in sources:
            network.body.block.add_op(port := InputOp(rules.REWARD, Signal.of((1,))))
            port.location, sources[rules.REWARD] = entry.location, port
            entry.document.notes.add(op.post, f"its reward is a new input, '{rules.REWARD}'")
        name = entry.name_among("reward", sources) if "reward" in entry else rules.REWARD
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
    rules.share_rewards(added)
