"""Turning the ReLU layers of a tensor model into neurons whose rates stand for activations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ...dialects.device import REASON, is_partitioned, is_step
from ...dialects.functions import is_kernel, is_tensor_model
from ...dialects.levels import FIXED_POINT, TENSOR
from ...dialects.meta import change_model
from ...dialects.models import networks_in
from ...dialects.ssm import has_recur
from ...support.diagnostics import UsageError
from ...targets import target_of
from ..mapping.resources import carries_sums, synapse_limits
from ..neuron.ssm_to_neuron import why_no_network
from ..partition.placement import Placement, TensorDevice
from ..quantise.calibration import require_calibration, warn_unless_varied
from .layers import Layer, Plan
from .neurons import Numbers
from .stages import Coding, Converter

MOST_STEPS = 1024
# Finer inputs would need finer weights than a chip has, and the steps add precision anyway.
_INPUT_LEVELS = 8
# A neuron's bias and its reset may each take two.
_OWN_SYNAPSES = 4


@dataclass(frozen=True)
class ConvertAnnToSnn(Placement):
    """Turn ReLU layers into integrate-and-fire neurons that are launched to run for `steps`.

    It needs a target, calibration data and `approximate`. Weights are rounded to `bits`, by default
    the target's widest, and thresholds leave room in a sum of `sum_bits` and a state of
    `state_bits`. Without `fractions`, no weight has a negative exponent. All else stays with the
    host. A model with nothing for the chip is refused.
    """

    name = "convert-ann-to-snn"
    needs, leaves = (TENSOR,), (FIXED_POINT,)
    exact: ClassVar[bool] = False
    approximate: bool = False
    steps: int = 64
    bits: int | None = None
    widest: int | None = None
    sum_bits: int = 16
    state_bits: int = 18
    fractions: bool = True

    def devices(self, module: ModuleOp) -> Iterator[TensorDevice]:
        self.check_ranges(steps=(1, MOST_STEPS), sum_bits=(2, 64), state_bits=(2, 64))
        for bits in (self.bits, self.widest):
            if bits is not None and not 2 <= bits <= 16:
                raise UsageError(f"expected weights of 2..16 bits, found {bits}")
        for model in list(module.ops):
            if isinstance(model, FuncOp) and not is_step(model):
                if is_tensor_model(model) and not is_kernel(model):
                    # With its scans on the chip, a model needs no rate code that was not allowed.
                    yield _Chip(self, model, self.approximate or not is_partitioned(model))
                elif not networks_in(model):
                    yield _Chip(self, model, False)


class _Chip(TensorDevice):
    """It takes the op that gives each layer's output. Synapses are written from those before it."""

    def __init__(self, options: ConvertAnnToSnn, model: FuncOp, wanted: bool) -> None:
        super().__init__(model)
        self.options, self.plan = options, _plan(model) if wanted else None
        layers = self.plan.layers if self.plan else {}
        self.layers: dict[object, Layer] = {value.owner: layer for value, layer in layers.items()}

    def takes(self, op: Operation) -> bool:
        return op in self.layers

    def reads(self, op: Operation) -> Iterable[object]:
        if self.plan and op in self.layers:
            return (value.owner for value in self.plan.sources_of(self.layers[op]))
        return super().reads(op)

    def why_nothing(self) -> tuple[str, Operation]:
        if has_recur(self.model):
            cause = why_no_network(self.model)
            why = cause.message if cause else "run --convert-ssm-to-neuron first"
            return f"its step is no network of neurons: {why}", self.model
        reasons = "it has no ReLU layer for the chip", super().why_nothing()[0]
        return "; ".join(filter(None, reasons)), self.model

    def launch(self) -> None:
        if self.plan and self.layers:
            self._check_request(self.model, len(self.layers))
            coding, numbers = self._coding(self.model), self._numbers(self.model)
            converter = Converter(self.plan, self.stages(), coding, numbers)
            warn_unless_varied(converter.seen.values(), "thresholds")
            converter.convert()

    def _check_request(self, function: FuncOp, layers: int) -> None:
        if self.options.approximate:
            require_calibration(function, "the thresholds of a rate code come from")
        change_model(
            function,
            function.sym_name.data,
            allowed=self.options.approximate,
            code="NEEDS_RATE_CODE",
            lacks=f"has {layers} ReLU layer{'s' * (layers > 1)}, but the chip gives spikes",
            instead=f"spike rates over {self.options.steps} steps stand for activations, within "
            "the ranges that --calibrate shows",
        )

    def _coding(self, function: FuncOp) -> Coding:
        bits = target_of(function).capabilities.graded_spike_bits
        if bits < 3:
            return Coding(self.options.steps, 1, (0, 1))
        # Graded spikes leave room for a whole range more on either side.
        levels = min(_INPUT_LEVELS, 2 ** (bits - 2) - 1)
        return Coding(self.options.steps, levels, (-levels, 2 * levels))

    def _numbers(self, function: FuncOp) -> Numbers:
        able = target_of(function).capabilities
        widest = self.options.widest or max(2, *able.weight_precisions)
        return Numbers(
            self.options.bits or widest,
            widest,
            self.options.sum_bits,
            self.options.state_bits,
            able.per_neuron_thresholds,
            self.options.fractions,
        )


def _plan(function: FuncOp) -> Plan:
    """Without graded spikes, partial sums would drown the signal, so wide layers stay off chip."""
    plan, target = Plan(function), target_of(function)
    if carries_sums(target):
        return plan
    limit = min(synapse_limits(target)) - _OWN_SYNAPSES
    for layer in plan.layers.values():
        terms = plan.form_of(layer).terms
        if (need := int(np.sum([weights.fan_in() for _, weights in terms], axis=0).max())) > limit:
            layer.relu.attributes[REASON] = StringAttr(
                f"needs {need} inputs to one neuron, but a core brings it {limit:.0f}, and the "
                "chip has no graded spikes to carry partial sums"
            )
            return _plan(function)
    return plan
