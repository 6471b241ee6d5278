"""Cutting the step of a model over time into the chip's networks and the ops around them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...dialects import ssm
from ...dialects.device import LaunchOp, is_step, stages_of
from ...dialects.levels import ANY_NETWORK, NETWORK, TENSOR
from ...dialects.meta import add_note, calibration_of, module_of
from ...dialects.neuron.signal import Range
from ...dialects.ports.tensors import step_ports
from ...targets import target_of
from ...targets.split import is_split
from ..neuron.ssm_to_neuron import network_of, why_no_network
from ..quantise import calibration
from ..tensor.decompose import DelayToSlices, decompose
from ..tensor.fusion import unfuse
from ..tensor.neurons import NeuronsToTensorOps
from ..tensor.rewriting import rewrite_tensors
from .placement import Device, Placement, TensorDevice
from .step_plan import StepPlan
from .step_writer import Coding, StepWriter

# The counts for the largest calibrated value. They share a 16-bit sum with the weights, which need
# few bits if the value is all that its neurons receive.
_LEVELS, _LEVELS_ALONE = 127, 1023
_HEADROOM = 2


def _peaks(model: FuncOp, values: Sequence[SSAValue]) -> list[float]:
    chunks = calibration.values(model, values)
    return np.max([[abs(x).max() for x in chunk] for chunk in chunks], axis=0).tolist()


@dataclass(frozen=True)
class SplitStep(Placement):
    """Put the spiking layers of a step that does more than a chip can into `device.launch` ops.

    Real numbers that reach them are rounded to graded spikes, by the calibration data. Inputs count
    as real beside an NPU, or if that data has fractions; `counts` declares them whole instead.
    """

    name = "split-step"
    needs, leaves = (TENSOR, *ANY_NETWORK), (NETWORK,)
    exact: ClassVar[bool] = False
    counts: bool = False

    def devices(self, module: ModuleOp) -> Iterator[Device[FuncOp]]:
        for model in list(module.ops):
            if isinstance(model, FuncOp) and ssm.has_recur(model):
                unfuse(model)
                if any(isinstance(inner, ssm.NeuronsOp) for inner in model.walk()):
                    yield _Chip(model, self._whole_inputs(model))

    def _whole_inputs(self, model: FuncOp) -> dict[SSAValue, Range | None]:
        data, takes = calibration_of(module_of(model)), ssm.unpack_model(model)[1]
        whole: dict[SSAValue, Range | None] = {}
        for port in step_ports(model)[0]:
            fractions = port.name in data and np.any(data[port.name].values % 1)
            if port.range or self.counts or not (is_split(target_of(model)) or fractions):
                whole[takes[port.name]] = port.range
        return whole


class _Chip(TensorDevice):
    """It takes layers of neurons. The synapses into each are written from the ops before it."""

    code: ClassVar = "UNSUPPORTED_NEURON_MODEL"

    def __init__(self, model: FuncOp, counts: Mapping[SSAValue, Range | None]) -> None:
        super().__init__(model)
        self.plan = StepPlan(ssm.unpack_model(model)[0], counts, target_of(model))

    @property
    def name(self) -> str:
        return f"the chip of {super().name}"

    def ops(self) -> list[Operation]:
        return self.plan.ops

    def takes(self, op: Operation) -> bool:
        return op in self.plan.layers

    def reads(self, op: Operation) -> Iterable[object]:
        if isinstance(op, ssm.NeuronsOp) and self.takes(op):
            return map(self.plan.maker, self.plan.synapses([op])[1])
        return map(self.plan.maker, op.operands)

    def why_not(self, op: Operation) -> str | None:
        if not isinstance(op, ssm.NeuronsOp):
            return None
        return f"updates '{op.layer.data}', which {self.plan.reasons[op]}"

    def why_nothing(self) -> tuple[str, Operation]:
        listed = "; ".join(f"'{op.layer.data}' {why}" for op, why in self.plan.reasons.items())
        return listed, next(iter(self.plan.reasons))

    def launch(self) -> None:
        model, module, units = self.model, module_of(self.model), self._units(self.model, self.plan)
        function = (writer := StepWriter(model, self.plan, self.stages(), units)).function()
        if not units and not why_no_network(model) and _only_wires(function) and not writer.probes:
            Rewriter.replace_op(model, network_of(model))
            return
        Rewriter.replace_op(model, function)
        self.model = function
        rewrite_tensors(module, NeuronsToTensorOps(), DelayToSlices())
        decompose(module, ssm.DelayOp)

    def left_behind(self) -> list[tuple[str, str]]:
        return super().left_behind() if is_step(self.model) else []

    def _units(self, model: FuncOp, plan: StepPlan) -> dict[SSAValue, Coding]:
        """How each real value that reaches the chip is counted."""
        starts = {layer: plan.synapses([layer])[1] for layer in plan.layers}
        readers = {v: layer for layer in starts for v in starts[layer] if v not in plan.whole}
        if not readers:
            return {}
        first = next(iter(readers.values()))
        calibration.require_calibration(
            first,
            f"'{first.layer.data}' reads real numbers, whose scale as graded spikes comes from",
            hint="give typical ones with --calibrate; if they are spikes or counts, "
            "--option input_max=N sends them straight to the chip",
        )
        units: dict[SSAValue, Coding] = {}
        widest = 2 ** (target_of(model).capabilities.graded_spike_bits - 1) - 1
        for (value, layer), peak in zip(readers.items(), _peaks(model, [*readers]), strict=True):
            alone = all(x.input is value for x in starts if value in starts[x])
            most = min(widest, _HEADROOM * (_LEVELS_ALONE if alone else _LEVELS))
            units[value] = Coding((peak or 1) * _HEADROOM / most, most)
            text = (
                f"real input rounded to graded spikes of {units[value].unit:.3g} each, which "
                f"clip at {_HEADROOM} times what the calibration data reaches"
            )
            add_note(model, "rounding", layer.layer.data, text)
        return units


def _only_wires(function: FuncOp) -> bool:
    """Whether one stage holds the whole model, so that it needs no function around it."""
    names = [op.name for ops in stages_of(function) for op in ops if op.name != "nn.reshape"]
    return names == [LaunchOp.name]
