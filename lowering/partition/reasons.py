"""Why an op of a tensor model stays on the host."""

from collections import Counter
from collections.abc import Iterable, Mapping

from xdsl.ir import Operation, SSAValue

from ...dialects import nn
from ...dialects.device import is_step, reason_of

_WEIGHTED = "gives real numbers, which no ReLU on the chip turns into spikes"
_LACKING = "which the chip lacks"
_REASONS = {
    **dict.fromkeys(("nn.linear", "nn.matmul", "nn.conv2d"), _WEIGHTED),
    "nn.relu": "has no weights before it, so spikes would save nothing",
    "nn.max_pool2d": f"is a max pool, {_LACKING}",
    "nn.reduce_max": f"is a maximum, {_LACKING}",
    "nn.softmax": f"is a softmax, {_LACKING}",
    "ssm.scan": "is a scan that has not become neurons",
    "ssm.causal_conv": "is a convolution over time, on real numbers",
    "ssm.discretise": "computes the weights of a scan from the input",
    "ssm.selective_scan": "is a selective scan: its decay and input weights change with the input "
    "at every step, while a chip's are fixed",
}
_IN_A_STEP = {
    **dict.fromkeys(
        ("nn.linear", "nn.matmul", "nn.conv2d"),
        "takes or gives real numbers, while synapses carry spikes to neurons",
    ),
    "nn.relu": "gives real numbers, but the chip's neurons give spikes",
}
# Spikes are encoded and decoded with these, so they need no reason of their own.
_PLAIN = nn.AddOp, nn.SubOp, nn.MulOp, nn.DivOp, nn.MaximumOp, nn.MinimumOp, nn.RoundOp
_NAMED = 3


def reasons_for(ops: Iterable[Operation]) -> dict[Operation, tuple[str, str]]:
    """A name and a reason for each op that is more than arithmetic or layout.

    A pass that knows better leaves a `reason` attribute on the op.
    """
    fixed, found = set[SSAValue](), dict[Operation, str]()
    for op in ops:
        if fixed.issuperset(op.operands):
            fixed.update(op.results)
        elif reason := _reason(op, sum(value not in fixed for value in op.operands)):
            found[op] = reason
    totals, seen = Counter(op.name for op in found), Counter[str]()
    named: dict[Operation, tuple[str, str]] = {}
    for op, reason in found.items():
        seen[op.name] += 1
        number = f" {seen[op.name]}" if totals[op.name] > 1 else ""
        named[op] = op.name.partition(".")[2] + number, reason
    return named


def _reason(op: Operation, variables: int) -> str | None:
    if given := reason_of(op):
        return given
    if variables > 1 and isinstance(op, nn.MulOp | nn.DivOp | nn.MatmulOp | nn.LinearOp):
        return "multiplies two signals, while a synapse has a fixed weight"
    if isinstance(op, nn.GatherOp) and nn.constant_value(op.indices) is None:
        return f"looks up a table, {_LACKING}"
    if isinstance(op, nn.FusedOp):
        return next(filter(None, (_reason(step, 1) for step in op.steps)), None)
    if isinstance(op, nn.ElementwiseOp) and not isinstance(op, (*_PLAIN, nn.ReluOp)):
        return "computes a function that no spike rate follows"
    if is_step(op.parent_op()) and op.name in _IN_A_STEP:
        return _IN_A_STEP[op.name]
    return _REASONS.get(op.name)


def grouped(reasons: Mapping[Operation, tuple[str, str]]) -> list[tuple[str, str]]:
    """Each reason once, after the names of the first few ops that it holds for."""
    names: dict[str, list[str]] = {}
    for name, reason in reasons.values():
        names.setdefault(reason, []).append(name)
    return [
        (", ".join(ops[:_NAMED]) + (f" and {more} more" if more > 0 else ""), reason)
        for reason, ops in names.items()
        for more in [len(ops) - _NAMED]
    ]


def listed(reasons: Mapping[Operation, tuple[str, str]]) -> str:
    return "; ".join(f"{names}: {reason}" for names, reason in grouped(reasons))
