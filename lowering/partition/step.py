"""Cutting the step of a model over time into the chip's networks and the ops around them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from ...dialects import ssm
from ...dialects.device import REASON, LaunchOp, stages_of
from ...dialects.meta import add_note, calibration_of, module_of
from ...dialects.neuron.signal import Range
from ...dialects.ports.tensors import step_ports
from ...support.diagnostics import NmcError, log
from ...targets import target_of
from ...targets.split import is_split
from ..neuron.ssm_to_neuron import network_of, why_no_network
from ..quantise import calibration
from ..rewriting import Pass
from ..tensor.decompose import decompose
from ..tensor.fusion import unfuse
from ..tensor.writing import apply_rules
from .dynamics import DelayToSlices, NeuronsToTensorOps
from .reasons import grouped, reasons_for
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
class SplitStep(Pass):
    """Put the spiking layers of a step that does more than a chip can into `device.launch` ops.

    Real numbers that reach them are rounded to graded spikes, by the calibration data. Inputs count
    as real beside an NPU, or if that data has fractions; `counts` declares them whole instead.
    """

    name = "split-step"
    exact: ClassVar[bool] = False
    counts: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for model in list(op.ops):
            spiking = any(isinstance(inner, ssm.NeuronsOp) for inner in model.walk())
            if isinstance(model, FuncOp) and ssm.has_recur(model):
                unfuse(model)
                if spiking:
                    self._split(model)

    def _whole_inputs(self, model: FuncOp) -> dict[SSAValue, Range | None]:
        data, takes = calibration_of(module_of(model)), ssm.unpack_model(model)[1]
        whole: dict[SSAValue, Range | None] = {}
        for port in step_ports(model)[0]:
            fractions = port.name in data and np.any(data[port.name].values % 1)
            if port.range or self.counts or not (is_split(target_of(model)) or fractions):
                whole[takes[port.name]] = port.range
        return whole

    def _split(self, model: FuncOp) -> None:
        target, module = target_of(model), module_of(model)
        plan = StepPlan(ssm.unpack_model(model)[0], self._whole_inputs(model), target)
        if not plan.layers:
            listed = "; ".join(f"'{op.layer.data}' {why}" for op, why in plan.reasons.items())
            raise NmcError(
                f"nothing in this model can run on the chip of {target.name}: {listed}",
                next(iter(plan.reasons)),
                code="UNSUPPORTED_NEURON_MODEL",
                hint="compile it with --target cpu",
            )
        units = self._units(model, plan)
        for op, why in plan.reasons.items():
            op.attributes[REASON] = StringAttr(f"updates '{op.layer.data}', which {why}")
        function = (writer := StepWriter(model, plan, units)).function()
        if not units and not why_no_network(model) and _only_wires(function) and not writer.probes:
            Rewriter.replace_op(model, network_of(model))
            return
        Rewriter.replace_op(model, function)
        apply_rules(module, NeuronsToTensorOps(), DelayToSlices())
        decompose(module, ssm.DelayOp)
        if not is_split(target):
            for names, why in grouped(reasons_for(function.body.ops)):
                log.warning("on the host: %s: %s", names, why)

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
