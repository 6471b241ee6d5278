"""Turning the ReLU layers of a tensor model into neurons whose rates stand for activations."""

from dataclasses import dataclass
from typing import ClassVar, NoReturn

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp

from ...dialects.device import REASON, is_partitioned, is_step
from ...dialects.functions import is_kernel, is_tensor_model
from ...dialects.meta import change_model
from ...dialects.models import networks_in
from ...dialects.ports.tensors import remember_batch
from ...dialects.ssm import has_recur
from ...support.diagnostics import NmcError, UsageError, log
from ...targets import target_of
from ...targets.split import is_split
from ..mapping.resources import carries_sums, synapse_limits
from ..neuron.ssm_to_neuron import why_no_network
from ..partition.reasons import grouped, listed, reasons_for
from ..quantise.calibration import require_calibration, warn_unless_varied
from ..rewriting import Pass
from .layers import Plan
from .neurons import Numbers
from .stages import Coding, Converter

MOST_STEPS = 1024
# Finer inputs would need finer weights than a chip has, and the steps add precision anyway.
_INPUT_LEVELS = 8
# A neuron's bias and its reset may each take two.
_OWN_SYNAPSES = 4


@dataclass(frozen=True)
class ConvertAnnToSnn(Pass):
    """Turn ReLU layers into integrate-and-fire neurons that are launched to run for `steps`.

    It needs a target, calibration data and `approximate`. Weights are rounded to `bits`, by default
    the target's widest, and thresholds leave room in a sum of `sum_bits` and a state of
    `state_bits`. Without `fractions`, no weight has a negative exponent. All else stays with the
    host. A model with nothing for the chip is refused.
    """

    name = "convert-ann-to-snn"
    exact: ClassVar[bool] = False
    approximate: bool = False
    steps: int = 64
    bits: int | None = None
    widest: int | None = None
    sum_bits: int = 16
    state_bits: int = 18
    fractions: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        self.check_ranges(steps=(1, MOST_STEPS), sum_bits=(2, 64), state_bits=(2, 64))
        for bits in (self.bits, self.widest):
            if bits is not None and not 2 <= bits <= 16:
                raise UsageError(f"expected weights of 2..16 bits, found {bits}")
        for function in list(op.ops):
            if is_step(function):
                continue
            if is_tensor_model(function) and not is_kernel(function):
                self._convert(function)
            elif isinstance(function, FuncOp) and not networks_in(function):
                _refuse(function)

    def _convert(self, function: FuncOp) -> None:
        remember_batch(function)
        # With its scans on the chip, a model needs no rate code that the user has not allowed.
        wanted = self.approximate or not is_partitioned(function)
        if wanted and (plan := _plan(function)).layers:
            self._check_request(function, len(plan.layers))
            converter = Converter(plan, self._coding(function), self._numbers(function))
            warn_unless_varied(converter.seen.values(), "thresholds")
            converter.convert()
        if not is_partitioned(function):
            _refuse(function)
        on_host = () if is_split(target_of(function)) else function.body.ops
        for names, reason in grouped(reasons_for(on_host)):
            log.warning("on the host: %s: %s", names, reason)

    def _check_request(self, function: FuncOp, layers: int) -> None:
        if self.approximate:
            require_calibration(function, "the thresholds of a rate code come from")
        change_model(
            function,
            function.sym_name.data,
            allowed=self.approximate,
            code="NEEDS_RATE_CODE",
            lacks=f"has {layers} ReLU layer{'s' * (layers > 1)}, but the chip gives spikes",
            instead=f"spike rates over {self.steps} steps stand for activations, within the ranges "
            "that --calibrate shows",
        )

    def _coding(self, function: FuncOp) -> Coding:
        bits = target_of(function).capabilities.graded_spike_bits
        if bits < 3:
            return Coding(self.steps, 1, (0, 1))
        # Graded spikes leave room for a whole range more on either side.
        levels = min(_INPUT_LEVELS, 2 ** (bits - 2) - 1)
        return Coding(self.steps, levels, (-levels, 2 * levels))

    def _numbers(self, function: FuncOp) -> Numbers:
        able = target_of(function).capabilities
        widest = self.widest or max(2, *able.weight_precisions)
        return Numbers(
            self.bits or widest,
            widest,
            self.sum_bits,
            self.state_bits,
            able.per_neuron_thresholds,
            self.fractions,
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


def _refuse(function: FuncOp) -> NoReturn:
    if has_recur(function):
        cause = why_no_network(function)
        why = cause.message if cause else "run --convert-ssm-to-neuron first"
        reasons = f"its step is no network of neurons: {why}"
    else:
        others = listed(reasons_for(function.body.walk()))
        reasons = "; ".join(filter(None, ("it has no ReLU layer for the chip", others)))
    raise NmcError(
        f"nothing in this model can run on {target_of(function).name}: {reasons}",
        function,
        code="UNSUPPORTED_OP",
        hint="compile it with --target cpu",
    )
