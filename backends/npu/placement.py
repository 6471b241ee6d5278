"""Where each op of a tensor model runs: on the NPU, or on the host."""

import itertools
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ...dialects import nn, ssm
from ...dialects.device import REASON, LaunchOp, computing_ops
from ...dialects.functions import is_tensor_model
from ...dialects.ports.tensors import remember_batch
from ...lowering.rewriting import Pass
from ...lowering.tensor.constants import FoldConstants
from ...lowering.tensor.decompose import decompose
from ...lowering.tensor.fusion import PLACE, FuseElementwise
from ...support.diagnostics import NmcError, log
from ...targets import Npu, target_of
from .kernels import steps_of

_SOURCE_DIALECTS = ("nn", "ssm", "arith", "math", "func")


def machine_of(op: Operation) -> Npu:
    return target_of(op).npu or Npu()


def tensor_models(module: ModuleOp) -> list[FuncOp]:
    return [op for op in module.ops if is_tensor_model(op)]


def _require_unlowered(function: FuncOp) -> None:
    """Another backend's ops are not ours to place, even on the host."""
    for op in computing_ops(function):
        if not isinstance(op, LaunchOp) and op.dialect_name() not in _SOURCE_DIALECTS:
            raise NmcError(
                f"expected nn and ssm ops, found {op.name}",
                op,
                code="UNSUPPORTED_OP",
                hint="start from the original model",
            )


def _lacks(op: Operation, machine: Npu) -> str | None:
    if isinstance(op, nn.ElementwiseOp):
        names = (step.name.removeprefix("nn.") for step in steps_of(op))
        return next((name for name in names if name in machine.missing_functions), None)
    needs = {"softmax": ("exp", "div"), "selective_scan": ("exp",)}.get(
        name := op.name.partition(".")[2], ()
    )
    needs += ("sin", "cos") if isinstance(op, ssm.SelectiveScanOp) and op.rotation else ()
    has = isinstance(op, nn.TensorOp | ssm.ScanOp | ssm.SelectiveScanOp) and name != "gather"
    return None if has and set(needs).isdisjoint(machine.missing_functions) else name


@dataclass(frozen=True)
class PlaceOnNpu(Pass):
    """Mark each op of a tensor model with its `npu.place`, unless it has one.

    An op that the NPU lacks goes to the host only with `host`. Compound ops are taken apart first.
    """

    name = "place-on-npu"
    host: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in tensor_models(op):
            _require_unlowered(function)
            remember_batch(function)
        decompose(op, nn.AvgPool2dOp, ssm.CausalConvOp, ssm.ScanOp)
        for step in (FoldConstants(), FuseElementwise()):
            step.apply(ctx, op)
        for function in tensor_models(op):
            self._place(function)

    def _place(self, function: FuncOp) -> None:
        machine, lacking = machine_of(function), dict[Operation, str]()
        for op in computing_ops(function):
            if isinstance(op, LaunchOp):
                continue
            place, lack = op.attributes.get(PLACE), _lacks(op, machine)
            if place not in (None, StringAttr("host"), StringAttr("npu")):
                raise NmcError(f'expected {PLACE} to be "host" or "npu", found {place}', op)
            if place == StringAttr("host"):
                op.attributes.setdefault(REASON, StringAttr("was placed on the host by hand"))
            elif lack:
                lacking[op] = lack
            op.attributes[PLACE] = StringAttr("host") if lack else place or StringAttr("npu")
        names = ", ".join(dict.fromkeys(lacking.values()))
        if lacking and not self.host:
            raise NmcError(
                f"the NPU has no {names}",
                next(iter(lacking)),
                code="UNSUPPORTED_OP",
                hint="let the host run these with --option host=true",
            )
        for op, lack in lacking.items():
            op.attributes[REASON] = StringAttr(f"needs {lack}, which the NPU lacks")
        if lacking:
            log.warning("on the host: %s", names)


def npu_runs(function: FuncOp) -> list[list[Operation]]:
    """The longest runs of ops on the NPU."""
    ops = computing_ops(function)
    if unplaced := [
        op for op in ops if PLACE not in op.attributes and not isinstance(op, LaunchOp)
    ]:
        raise NmcError(
            f"{unplaced[0].name} has no {PLACE}", unplaced[0], hint="run --place-on-npu first"
        )
    groups = itertools.groupby(ops, lambda op: op.attributes.get(PLACE) == StringAttr("npu"))
    return [list(group) for on_npu, group in groups if on_npu]
