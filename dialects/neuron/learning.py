"""The projections of a network that learn, checked, and the synapses that they have."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...support.diagnostics import NmcError, suggest
from ..arrays import Tensor
from .network import NetworkOp
from .projections import LABEL, Projection
from .rules import FLOAT_RULES, Rule
from .sources import Population
from .weights import Conv, Sparse

UNSUPPORTED = "UNSUPPORTED_PLASTICITY"


@dataclass(frozen=True, eq=False)
class Learner:
    """A projection with its rule, the `name` of its weights, and what rewards its target."""

    op: Projection
    rule: Rule
    name: str
    rewards: tuple[Projection, ...]

    def synapses(self) -> tuple[Tensor, Tensor, Tensor]:
        """The source, target and first weight of each, by rising source and then target.

        Every entry of a dense matrix is a synapse, and every stored entry of a sparse one.
        """
        weights = self.op.weights
        if not isinstance(weights, Sparse):
            sources, targets = np.indices(weights.shape[::-1], np.int32).reshape(2, -1)
            return sources, targets, weights.values.T.reshape(-1)
        rows = np.arange(weights.shape[0], dtype=np.int32).repeat(np.diff(weights.starts.values))
        order = np.argsort(weights.sources.values, kind="stable")
        return weights.sources.values[order], rows[order], weights.values[order]


def learners_of(network: NetworkOp) -> list[Learner]:
    """Refuses a rule that cannot run. A network that names one still parses and prints."""
    plastic = [op for op in network.all(Projection) if op.is_plastic]
    sources, found = network.sources, dict[str, Learner]()
    for op in plastic:
        if (kind := op.rule_name) is None:
            continue
        if (rule := op.rule) is None:
            hint = suggest(kind, FLOAT_RULES)
            raise NmcError(f"there is no learning rule '{kind}'", op, code=UNSUPPORTED, hint=hint)
        target = sources[op.post]
        assert isinstance(target, Population)
        rewards = tuple(edge for edge in plastic if edge.is_reward and edge.post == op.post)
        _check(op, rule, target, bool(rewards))
        name = wish = getattr(op.attributes.get(LABEL), "data", f"{op.pre}->{op.post}")
        count = 1
        while name in found:
            name = f"{wish}#{(count := count + 1)}"
        found[name] = Learner(op, rule, name, rewards if rule.REWARDED else ())
    return list(found.values())


def _check(op: Projection, rule: Rule, target: Population, rewarded: bool) -> None:
    def refusal(but: str, hint: str | None = None) -> NmcError:
        message = f"'{op.post}' learns by {rule.KIND}, but {but}"
        return NmcError(message, op, code=UNSUPPORTED, hint=hint)

    if target.signal.range is None:
        raise refusal("never fires", "plastic weights must feed spiking neurons directly")
    if isinstance(op.weights, Conv):
        raise refusal("a convolution shares its weights")
    if rule.NUMBER != target.model.NUMBER:
        raise refusal(f"the rule counts in {rule.NUMBER} and the neurons in {target.model.NUMBER}")
    if rule.REWARDED and not rewarded:
        raise refusal("has no reward", "name its source as 'reward'")
    (low, high), (least, most) = op.weights.array.bounds, rule.bounds
    if op.weights.values.size and (low < least or high > most):
        raise refusal(f"its weights span {low:g}..{high:g}, beyond the bounds {least:g}..{most:g}")
