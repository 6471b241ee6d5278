"""What the text language and graph descriptions do alike with a learning rule."""

import re
from collections.abc import Iterable, Mapping, Sequence

from xdsl.utils.exceptions import VerifyException

from ..dialects.arrays import Tensor
from ..dialects.neuron import Projection, Rule
from ..dialects.neuron.rules import FLOAT_RULES
from ..support.diagnostics import NmcError

REWARD = "reward"
"""The source of a reward, where a rule names none."""
_SPELLINGS = {
    "stdp": "stdp",
    **dict.fromkeys(("rstdp", "rewardstdp", "rewardmodulatedstdp"), "r_stdp"),
}


def named(word: str) -> str:
    return _SPELLINGS.get(re.sub(r"[-_ ]", "", word).lower(), word.lower())


def completed(name: str, weights: Tensor, given: Mapping[str, float]) -> tuple[Rule, str]:
    """The rule with its defaults, and those in words."""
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
    """Each rule has brought its own, but a neuron has one reward, which must count once."""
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
