"""The one placement pass. A device says which ops it takes, and all others stay with the host."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...dialects import nn
from ...dialects.device import REASON, LaunchOp, computing_ops, is_partitioned, is_step, reason_of
from ...dialects.functions import is_kernel, is_tensor_model, needed_for, returned
from ...dialects.meta import module_of
from ...dialects.ports.tensors import remember_batch
from ...support.diagnostics import NmcError, log
from ...targets import recorded_target, target_of
from ...targets.manifest import is_split
from ..analysis.graphs import strongly_connected
from ..rewriting import Pass

_Model = TypeVar("_Model", bound=Operation)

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


class Device(ABC, Generic[_Model]):
    """Says which ops of one model a device takes, and launches them. See `TensorDevice`."""

    code: ClassVar[str] = "UNSUPPORTED_OP"
    """The code of the error for a model of which it takes nothing."""

    def __init__(self, model: _Model) -> None:
        self.model = model

    @property
    def name(self) -> str:
        return target_of(self.model).name

    @abstractmethod
    def ops(self) -> list[Operation]:
        """The ops to be placed."""

    @abstractmethod
    def takes(self, op: Operation) -> bool: ...

    @abstractmethod
    def launch(self) -> None:
        """Put the ops that it takes into launches, or mark them for a later pass that will."""

    def why_not(self, op: Operation) -> str | None:
        """The `reason` for an op that it does not take, if it knows better than `reasons_for`."""
        return None

    @abstractmethod
    def why_nothing(self) -> tuple[str, Operation]:
        """Why it takes no op at all, and the op to blame."""

    @abstractmethod
    def left_behind(self) -> list[tuple[str, str]]:
        """After `launch`: the names of what the host runs, each with its reason."""

    def reads(self, op: Operation) -> Iterable[object]:
        """The ops that must run no later than this one."""
        return (value.owner for value in op.operands)

    def stages(self, first: int = 0) -> dict[Operation, int]:
        """The earliest stage for each op. Even stages are the host's, and odd ones the device's.

        Each loop must lie wholly on one of the two.
        """
        reads = {op: list(self.reads(op)) for op in self.ops()}
        found: dict[Operation, int] = {}
        for loop in strongly_connected(reads):
            earlier = (found.get(x) for op in loop for x in reads[op] if isinstance(x, Operation))
            stage = max(filter(None, earlier), default=first)
            found |= dict.fromkeys(loop, stage + (stage + self.takes(loop[0])) % 2)
        return found


class TensorDevice(Device[FuncOp], ABC):
    """A device for the ops of a function on tensors."""

    def __init__(self, model: FuncOp) -> None:
        super().__init__(model)
        if not is_step(model):
            remember_batch(model)

    def ops(self) -> list[Operation]:
        return computing_ops(self.model)

    def why_nothing(self) -> tuple[str, Operation]:
        return listed(reasons_for(self.model.body.walk())), self.model

    def left_behind(self) -> list[tuple[str, str]]:
        # Beside an NPU, what a chip leaves has yet to be placed.
        target = recorded_target(module_of(self.model))
        return [] if target and is_split(target) else grouped(reasons_for(self.model.body.ops))


@dataclass(frozen=True)
class Placement(Pass, ABC):
    """Gives a device the ops that it takes. A subclass names the device, and has its options."""

    required: ClassVar[bool] = True
    """Refuse a model that leaves every device idle."""

    @abstractmethod
    def devices(self, module: ModuleOp) -> Iterable[Device[Any]]:
        """A device for each model that is to be placed."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for device in self.devices(op):
            others = [inner for inner in device.ops() if not device.takes(inner)]
            is_idle = len(others) == len(device.ops())
            for inner, reason in [(inner, device.why_not(inner)) for inner in others]:
                if reason:
                    inner.attributes[REASON] = StringAttr(reason)
            if is_idle and self.required and not is_partitioned(device.model):
                reasons, culprit = device.why_nothing()
                raise NmcError(
                    f"nothing in this model can run on {device.name}: {reasons}",
                    culprit,
                    code=device.code,
                    hint="compile it with --target cpu",
                )
            device.launch()
            if is_partitioned(device.model):
                _remove_replaced(device.model)
            for names, reason in device.left_behind():
                log.warning("on the host: %s: %s", names, reason)


def tensor_models(module: ModuleOp) -> list[FuncOp]:
    return [op for op in module.ops if is_tensor_model(op) and not is_kernel(op)]


def _remove_replaced(function: FuncOp) -> None:
    """Erase the ops that no result or launch needs any more."""
    *ops, _ = function.body.ops
    launches = [op for op in ops if isinstance(op, LaunchOp)]
    read = [*returned(function), *(value for op in launches for value in op.operands)]
    kept = {*launches, *needed_for(function, read)}
    for op in reversed(ops):
        if op not in kept:
            function.body.block.erase_op(op, safe_erase=False)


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
