"""Checking learning rules against a target, and preparing plastic projections for mapping."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.models import networks_in
from ...dialects.neuron import NetworkOp, Projection
from ...dialects.neuron.network import UNSUPPORTED, learners_of
from ...dialects.neuron.projections import LABEL, PLASTICITY
from ...support.diagnostics import NmcError
from ...targets import Target, target_of
from ..rewriting import ChipPass

# The mapper takes a zero for no synapse. Any chip rounds this back to zero.
_PRESENT = 2.0**-100


def refuse_learning(root: Operation, but: str) -> None:
    """Refuse any projection that learns, for a format that holds only fixed weights."""
    for op in root.walk():
        if isinstance(op, Projection) and op.rule_name:
            raise _refusal(op, but)


def check_learning(
    root: Operation,
    target: Target,
    programmed: Collection[str] | None = None,
    in_software: bool = False,
) -> None:
    """Refuse a rule that the target lacks, or that its backend has not `programmed`."""
    able = target.capabilities
    rules = able.on_chip_plasticity_rules if able.on_chip_learning else []
    rules = sorted(programmed or ()) if in_software else rules
    for network in networks_in(root):
        for op in network.all(Projection):
            if op.rule_name and op.rule_name not in rules:
                raise _refusal(op, f"{target.name} has {', '.join(rules) or 'no learning'}")
            if op.rule_name and programmed is not None and op.rule_name not in programmed:
                raise _refusal(op, f"the {target.family} backend does not program that rule")
        learners_of(network)


def keep_whole(op: Projection, need: str, hint: str | None = None) -> None:
    """Refuse a plastic projection, for a pass that would cut, copy or reroute its synapses."""
    if op.is_plastic:
        role = "brings a reward" if op.is_reward else f"learns by {op.rule_name}"
        message = f"'{op.pre}' -> '{op.post}' {role}, so it cannot {need}"
        raise NmcError(message, op, code=UNSUPPORTED, hint=hint)


def _refusal(op: Projection, but: str) -> NmcError:
    return NmcError(
        f"'{op.post}' learns by {op.rule_name}, but {but}",
        op,
        code=UNSUPPORTED,
        hint="remove the rule to keep the weights fixed",
    )


@dataclass(frozen=True)
class CheckPlasticity(ChipPass):
    """Refuse a learning rule that the target lacks, whatever `approximate` says.

    Other rules get their defaults and the name of their weights. A plastic weight of zero becomes
    2^-100, so that the mapper counts and routes its synapse.
    """

    name = "check-plasticity"
    leaves = ()
    approximate: bool = False

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        check_learning(network, target_of(network))
        for learner in learners_of(network):
            op, (low, high) = learner.op, learner.rule.bounds
            op.attributes[PLASTICITY], op.attributes[LABEL] = learner.rule, StringAttr(learner.name)
            if not op.weights.is_integer and not (values := op.weights.values).all():
                least = np.clip(_PRESENT if high > 0 else -_PRESENT, low, high)
                op.weights = op.weights.with_values(np.where(values, values, np.float32(least)))
