"""Deciding what leaves the chip, and in which stage each source runs."""

from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.device import HOST
from ...dialects.neuron import (
    InputOp,
    MaxPoolOp,
    NetworkOp,
    OutputOp,
    Population,
    SoftmaxOp,
    Source,
)
from ...dialects.neuron.transforms import before_pooling
from ...support.diagnostics import NmcError, log
from ...targets import Target, target_of
from ...targets.schema import NEURON_MODELS
from ..analysis.components import feeders
from ..analysis.rest import is_clock
from ..neuron.networks import is_committed
from ..rewriting import ChipPass
from .cut import Group, cut, units

# Time constants are stored in f32, so a decay of 0 may arrive as 1e-7.
_NOISE = 1e-6


@dataclass(frozen=True)
class SplitStages(ChipPass):
    """Move what the chip cannot run to stages on the host, using as few stages as possible.

    A network that the chip can run whole is left as it is.
    """

    name = "split-stages"

    def accepts(self, network: NetworkOp) -> bool:
        return super().accepts(network) and not is_committed(network)

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        target, sources = target_of(network), network.sources
        reasons = {name: why for name, op in sources.items() if (why := unsupported(op, target))}
        wired = [
            op.watched for op in network.all(OutputOp) if isinstance(sources[op.watched], InputOp)
        ]
        reasons |= dict.fromkeys(wired, "goes straight from an input to an output")
        if not reasons:
            return
        ordered = units(network)
        _spread(network, ordered, reasons)
        if all(unit[0] in reasons for unit in ordered):
            raise NmcError(
                f"nothing in this model can run on {target.name}: {_listed(reasons)}",
                sources[next(iter(reasons))],
                code="UNSUPPORTED_NEURON_MODEL",
                hint="compile it with --target cpu",
            )
        reads, through = feeders(network), [[name] for name in dict.fromkeys(wired)]
        plans = [_plan([*ordered, *through], reads, reasons, first) for first in (False, True)]
        groups: list[Group] = []
        for names in min(plans, key=len):
            own = {name: reasons[name] for name in names if name in reasons}
            groups.append(Group(names, HOST, _listed(own)) if own else Group(names))
            for name, why in own.items():
                log.warning("on the host: %s: %s", name, why)
        cut(network, rewriter, groups)


def _listed(reasons: dict[str, str]) -> str:
    return "; ".join(f"'{name}' {why}" for name, why in reasons.items())


def unsupported(op: Source, target: Target) -> str | None:
    if isinstance(op, SoftmaxOp | MaxPoolOp):
        return (
            f"is a {'softmax' if isinstance(op, SoftmaxOp) else 'max pool'}, which the chip lacks"
        )
    if not isinstance(op, Population) or is_clock(op):
        return None
    if not op.model.LINEAR:
        return f"is of the model {op.model.label}, and the chip has only LIF neurons and their kin"
    if not op.model.firing:
        return "gives real numbers, but the chip's neurons give spikes"
    leaks = abs(op.param("decay") - 1).max() > _NOISE
    kind = 2 if abs(op.param("syn_decay")).max() > _NOISE else int(leaks)
    has = target.capabilities.neuron_models
    if set(has).isdisjoint(NEURON_MODELS[kind:]):
        return (
            f"needs {NEURON_MODELS[kind]} neurons, but the chip has "
            f"{', '.join(has) or 'none'} (neuron_models)"
        )
    return None


def _spread(network: NetworkOp, ordered: list[list[str]], reasons: dict[str, str]) -> None:
    """Add whatever reads real numbers from the host, and the rest of each loop that is there."""
    sources, reads = network.sources, feeders(network)
    # An input, pooled or not, is given a range later.
    real = {
        name
        for name, op in sources.items()
        if op.signal.range is None and not isinstance(before_pooling(op, sources), InputOp)
    }
    for unit in ordered:
        for name in unit:
            if pre := next((pre for pre in reads[name] if pre in real), None):
                reasons.setdefault(name, f"reads real numbers from '{pre}'")
        if cause := next((name for name in unit if name in reasons), None):
            for name in unit:
                reasons.setdefault(name, f"lies on a loop with '{cause}'")


def _plan(
    ordered: list[list[str]], reads: dict[str, list[str]], reasons: dict[str, str], host_first: bool
) -> list[list[str]]:
    """Chip and host take turns, and each unit runs at the first turn that it can."""
    turns: dict[str, int] = {}
    groups: dict[int, list[str]] = {}
    for unit in ordered:
        turn = max((turns.get(pre, 0) for name in unit for pre in reads[name]), default=0)
        turn += (turn + host_first + (unit[0] in reasons)) % 2
        turns |= dict.fromkeys(unit, turn)
        groups.setdefault(turn, []).extend(unit)
    return [groups[turn] for turn in sorted(groups)]
