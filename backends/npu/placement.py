"""Where each op of a tensor model runs: on the NPU, or on the host."""

import itertools
from dataclasses import dataclass
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ...dialects import nn, ssm
from ...dialects.device import HOST, LaunchOp, computing_ops, reason_of
from ...dialects.levels import STATIC
from ...dialects.npu import DEVICE
from ...dialects.ports.tensors import remember_batch
from ...lowering.partition.placement import (
    Placement,
    TensorDevice,
    grouped,
    reasons_for,
    tensor_models,
)
from ...lowering.tensor.constants import FoldConstants
from ...lowering.tensor.decompose import decompose
from ...lowering.tensor.fusion import PLACE, FuseElementwise
from ...support.diagnostics import NmcError
from ...targets import Npu, target_of
from .kernels import steps_of

_SOURCE_DIALECTS = ("nn", "ssm", "arith", "math", "func")
_HOST, _NPU = StringAttr(HOST), StringAttr(DEVICE)


def machine_of(op: Operation) -> Npu:
    return target_of(op).npu or Npu()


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
class PlaceOnNpu(Placement):
    """Mark each op of a tensor model with its `npu.place`, unless it has one.

    An op that the NPU lacks goes to the host only with `host`. Compound ops are taken apart first.
    """

    name = "place-on-npu"
    needs, leaves = (STATIC,), ()
    required: ClassVar[bool] = False
    host: bool = False

    def devices(self, module: ModuleOp) -> list[TensorDevice]:
        for function in tensor_models(module):
            _require_unlowered(function)
            remember_batch(function)
        decompose(module, nn.AvgPool2dOp, ssm.CausalConvOp, ssm.ScanOp)
        for step in (FoldConstants(), FuseElementwise()):
            step.apply(Context(), module)
        return [_Npu(function, self.host) for function in tensor_models(module)]


class _Npu(TensorDevice):
    def __init__(self, model: FuncOp, may_use_host: bool) -> None:
        super().__init__(model)
        machine, self.lacking = machine_of(model), dict[Operation, str]()
        for op in self.ops():
            if (place := op.attributes.get(PLACE)) not in (None, _HOST, _NPU):
                raise NmcError(f'expected {PLACE} to be "host" or "npu", found {place}', op)
            if place != _HOST and (lack := _lacks(op, machine)):
                self.lacking[op] = lack
        if self.lacking and not may_use_host:
            raise NmcError(
                f"the NPU has no {', '.join(dict.fromkeys(self.lacking.values()))}",
                next(iter(self.lacking)),
                code="UNSUPPORTED_OP",
                hint="let the host run these with --option host=true",
            )

    def ops(self) -> list[Operation]:
        return [op for op in super().ops() if not isinstance(op, LaunchOp)]

    def takes(self, op: Operation) -> bool:
        return op not in self.lacking and op.attributes.get(PLACE) != _HOST

    def why_not(self, op: Operation) -> str | None:
        if op in self.lacking:
            return f"needs {self.lacking[op]}, which the NPU lacks"
        return reason_of(op) or "was placed on the host by hand"

    def launch(self) -> None:
        for op in self.ops():
            op.attributes[PLACE] = _NPU if self.takes(op) else _HOST

    def left_behind(self) -> list[tuple[str, str]]:
        return grouped(reasons_for(self.lacking))


def npu_runs(function: FuncOp) -> list[list[Operation]]:
    """The longest runs of ops on the NPU."""
    ops = computing_ops(function)
    if unplaced := [
        op for op in ops if PLACE not in op.attributes and not isinstance(op, LaunchOp)
    ]:
        raise NmcError(
            f"{unplaced[0].name} has no {PLACE}", unplaced[0], hint="run --place-on-npu first"
        )
    groups = itertools.groupby(ops, lambda op: op.attributes.get(PLACE) == _NPU)
    return [list(group) for on_npu, group in groups if on_npu]
