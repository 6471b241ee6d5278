"""The user's constraints on placement: ops kept off the chip, and whether the host may run any."""

from collections import Counter
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, NameLoc, StringAttr
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ...dialects import nn, ssm
from ...dialects.device import (
    HOST,
    REASON,
    LaunchOp,
    computing_ops,
    is_partitioned,
    launches_network,
    reason_of,
)
from ...dialects.levels import ANY_NETWORK, TENSOR
from ...dialects.models import networks_in
from ...support.diagnostics import NmcError, UsageError, log, suggest
from ..rewriting import Pass, PatternPass
from ..tensor.fusion import unfuse

_NAMEABLE = nn.TensorOp | ssm.SequenceOp | ssm.NeuronsOp | ssm.HistoryOp


def _names(module: ModuleOp) -> dict[str, list[Operation]]:
    named, seen = dict[str, list[Operation]](), Counter[str]()
    for op in module.walk():
        if isinstance(op, _NAMEABLE):
            seen[kind := op.name.partition(".")[2]] += 1
            names = [kind, f"{kind}{seen[kind]}"]
            names += [op.layer.data] if isinstance(op, ssm.NeuronsOp) else []
            names += [op.location.desc.data] if isinstance(op.location, NameLoc) else []
            for name in names:
                named.setdefault(name, []).append(op)
    return named


@dataclass
class GiveReason(RewritePattern):
    kept_off: set[Operation]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if op in self.kept_off:
            op.attributes[REASON] = StringAttr("is kept off the chip by the option npu")
            rewriter.notify_op_modified(op)


@dataclass(frozen=True)
class KeepOffChip(PatternPass):
    """Give the ops that `layers` name a `reason`, with which no pass puts them on the chip.

    A name is a kind of op (`conv2d`), the nth of a kind (`linear2`), or a layer or node by name.
    """

    name = "keep-off-chip"
    needs, leaves = (TENSOR, *ANY_NETWORK), ()
    layers: tuple[str, ...] = ()

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        if not self.layers:
            return []
        if networks_in(module):
            raise NmcError(
                "this model is given as populations and projections, so it has no ops for the NPU",
                module,
                hint="--convert-neuron-to-ssm gives it some, unless it learns or has been lowered",
            )
        unfuse(module)
        named = _names(module)
        for name in self.layers:
            if name not in named:
                raise UsageError(
                    f"the model has no op or layer '{name}'", hint=suggest(name, named)
                )
        return [GiveReason({op for name in self.layers for op in named[name]})]


@dataclass(frozen=True)
class CheckPlaces(Pass):
    """Refuse the host's stages of a network that is split over a chip and an NPU, unless `host`."""

    name = "check-places"
    leaves = ()
    host: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        launches = [inner for inner in op.walk() if isinstance(inner, LaunchOp)]
        for launch in launches:
            if launch.device.data == HOST and not self.host:
                raise NmcError(
                    f"neither the chip nor the NPU takes this stage: {reason_of(launch)}",
                    launch,
                    code="UNSUPPORTED_OP",
                    hint="let the host run it with --option host=true",
                )
        ops = (x for model in op.ops if is_partitioned(model) for x in computing_ops(model))
        if all(map(launches_network, ops)):
            log.warning("warning: nothing in this model runs on the NPU")
