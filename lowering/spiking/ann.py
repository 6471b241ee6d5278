"""Turning the ReLU layers of a tensor model into neurons whose rates stand for activations."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ...dialects import nn
from ...dialects.arrays import Shape
from ...dialects.device import REASON, LaunchOp, is_partitioned, is_step
from ...dialects.functions import is_kernel, is_tensor_model, returned
from ...dialects.levels import FIXED_POINT, TENSOR
from ...dialects.meta import add_note, change_model
from ...dialects.models import networks_in
from ...dialects.neuron import (
    AlwaysOn,
    Conv,
    InputOp,
    NetworkOp,
    OutputOp,
    PopulationOp,
    Projection,
    Signal,
)
from ...dialects.ssm import has_recur
from ...dialects.tensors import Tensors
from ...support.diagnostics import UsageError, log
from ...support.formatting import counted
from ...targets import target_of
from ..mapping.resources import carries_sums, synapse_limits
from ..neuron import algebra
from ..neuron.ssm_to_neuron import why_no_network
from ..partition.placement import Placement, TensorDevice
from ..quantise.calibration import observe, require_calibration, warn_unless_varied
from ..quantise.judging import GROSS
from ..tensor.constants import compact
from . import neurons
from .layers import Affine, Plan, ReluLayer
from .neurons import Code, Numbers

MOST_STEPS = 1024
# Finer inputs would need finer weights than a chip has, and the steps add precision anyway.
_INPUT_LEVELS = 8
# A neuron's bias and its reset may each take two.
_OWN_SYNAPSES = 4

# The model has no time of its own. This is the usual tick, which bandwidth is checked against.
_DT = 1e-3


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


@dataclass(frozen=True)
class Coding:
    """How the host encodes an input as counts of spikes over `steps`."""

    steps: int
    levels: int
    """The counts a step that span an input's calibrated range."""
    counts: tuple[int, int]
    """The counts that an input may carry."""


class _Chip(TensorDevice):
    """The chip as a device for placement. It takes the op that gives each layer's output."""

    def __init__(self, options: ConvertAnnToSnn, model: FuncOp, wanted: bool) -> None:
        super().__init__(model)
        self.options, self.plan = options, _plan(model) if wanted else None
        layers = self.plan.layers if self.plan else {}
        self.layers: dict[object, ReluLayer] = {
            value.owner: layer for value, layer in layers.items()
        }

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
            lacks=f"has {counted(layers, 'ReLU layer')}, but the chip gives spikes",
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
    """The plan, with layers that need partial sums left to the host if spikes are not graded."""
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


class Converter:
    """Replaces a plan's layers by networks, with the host's encoding and decoding around them.

    `stages` has the stage of each op, and a layer's is that of the op that gives its output.
    """

    def __init__(
        self, plan: Plan, stages: Mapping[Operation, int], coding: Coding, numbers: neurons.Numbers
    ) -> None:
        self.plan, self.stages, self.coding, self.numbers = plan, stages, coding, numbers
        self.stage_of: dict[SSAValue, int] = {
            v: stage for op, stage in stages.items() for v in op.results
        }
        self.forms = {layer: plan.form_of(layer) for layer in plan.layers.values()}
        fed = [v for layer, form in self.forms.items() for v in self._from_host(layer, form)]
        watched = dict.fromkeys([*(layer.input for layer in self.forms), *fed])
        seen = observe(plan.function, list(watched), plan.forms.rows)
        self.seen = {value: neurons.without_outliers(rows) for value, rows in seen.items()}

    def _from_host(self, layer: ReluLayer, form: Affine) -> list[SSAValue]:
        return [v for v, _ in form.terms if self.stage_of.get(v) != self.stage_of[layer.output]]

    def convert(self) -> None:
        block, wanted = self.plan.function.body.block, self._read_by_host()
        *ops, ending = block.ops
        order = {op: self.stages.get(op, 0) for op in ops}
        decoded: dict[SSAValue, SSAValue] = {}
        for stage in sorted({self.stage_of[layer.output] for layer in self.forms}):
            layers = [layer for layer in self.forms if self.stage_of[layer.output] == stage]
            if not wanted.isdisjoint(layer.output for layer in layers):
                build = Tensors(InsertPoint.at_end(new := Block()), layers[0].relu.location)
                decoded |= self._stage(build, layers, wanted)
                order |= dict.fromkeys(new.ops, stage)
        for old, value in decoded.items():
            old.replace_all_uses_with(value)
        for op in order:
            op.detach()
        block.insert_ops_before(sorted(order, key=order.__getitem__), ending)

    def _read_by_host(self) -> set[SSAValue]:
        """The values that the host must have, for the results or for a later stage."""
        wanted, on_chip = set(returned(self.plan.function)), set[SSAValue]()
        for op in reversed(self.plan.function.body.block.ops):
            layer = self.plan.layers.get(op.results[0]) if op.results else None
            if layer and (layer.output in wanted or layer.output in on_chip):
                wanted.update(self._from_host(layer, self.forms[layer]))
                on_chip.update(value for value, _ in self.forms[layer].terms)
            elif not wanted.isdisjoint(op.results):
                wanted.update(op.operands)
        return wanted

    def _stage(
        self, build: Tensors, layers: Sequence[ReluLayer], wanted: set[SSAValue]
    ) -> dict[SSAValue, SSAValue]:
        fed = dict.fromkeys(v for x in layers for v in self._from_host(x, self.forms[x]))
        names = {value: f"input{index}" for index, value in enumerate(fed, 1)}
        codes = {value: self._input_code(value) for value in fed}
        ops: list[Operation] = [
            InputOp(name, Signal.of(self._shape(value), self.coding.counts))
            for value, name in names.items()
        ]
        for layer in layers:
            names[layer.output] = layer.name
            ops += self._layer(layer, names, codes)
        if any(isinstance(op, Projection) and op.pre == neurons.CLOCK for op in ops):
            ops.insert(len(fed), PopulationOp(neurons.CLOCK, (1,), AlwaysOn()))
        given = [layer for layer in layers if layer.output in wanted]
        ops += [OutputOp(x.name, x.name, self._shape(x.output)) for x in given]
        network = NetworkOp(f"stage{(self.stage_of[layers[0].output] + 1) // 2}", _DT, ops)
        run = build.insert(LaunchOp.of(network, [self._encode(build, v, codes[v]) for v in fed]))
        return {
            layer.output: self._decode(build, spikes, layer.output, codes[layer.output])
            for layer, spikes in zip(given, run.outputs, strict=True)
        }

    def _shape(self, value: SSAValue) -> Shape:
        shape = self.plan.forms.shape(value)
        return (shape[1:] if shape[:1] == (1,) else shape) or (1,)

    def _channels(self, value: SSAValue) -> int:
        shape = self.plan.forms.shape(value)
        return math.prod(shape[:-2] if len(shape) > 2 else shape)

    def _input_code(self, value: SSAValue) -> Code:
        return neurons.input_code(self.seen[value], self._channels(value), self.coding.levels)

    def _layer(
        self, layer: ReluLayer, names: dict[SSAValue, str], codes: dict[SSAValue, Code]
    ) -> list[Operation]:
        form, seen, steps = self.forms[layer], self.seen[layer.input], self.coding.steps
        kernels = [len(weights.values) for _, weights in form.terms if isinstance(weights, Conv)]
        channels = math.gcd(*kernels) if kernels else self._channels(layer.input)
        code = codes[layer.output] = neurons.layer_code(seen, channels, steps, layer.ceiling)
        feeds, bias = list[neurons.Feed](), form.offset
        for value, weights in form.terms:
            source = codes[value]
            bias = bias + (algebra.times(weights, source.low) if source.low.any() else 0)
            scaled = algebra.compose(weights, algebra.diagonal(source.unit, source.unit.size))
            scaled = algebra.scale_rows(scaled, 1 / code.unit)
            feeds.append(neurons.Feed(names[value], scaled, source.mean))
        extremes = neurons.extremes(seen, code, channels)
        threshold = neurons.thresholds(feeds, *extremes, steps, self.numbers)
        shape = self._shape(layer.output)
        ops, error = neurons.population(
            layer.name, shape, code, threshold, feeds, bias / code.unit, steps, self.numbers
        )
        for op in ops:
            op.location = layer.relu.location
        text = f"weights rounded to {self.numbers.bits} bits, drive off by {error:.2%} (RMS)"
        add_note(self.plan.function, "rounding", layer.name, text)
        if error > GROSS:
            remedy = "clip its largest weights, or give --option weight_bits=15"
            log.warning(
                "rounding: %s: %s, which changes what it does; %s", layer.name, text, remedy
            )
        return ops

    def _encode(self, build: Tensors, value: SSAValue, code: Code) -> SSAValue:
        """Counts whose running sum follows the value, so that no rounding is repeated."""
        shape, steps = self._shape(value), self.coding.steps
        rate = build.reshape(value, (self.plan.forms.rows, 1, *shape))
        rate = build.add(rate, compact(-code.low, shape)) if code.low.any() else rate
        rate = build.clip(build.div(rate, compact(code.unit, shape)), *self.coding.counts)
        elapsed = np.arange(steps + 1, dtype=np.float32).reshape(-1, *[1] * len(shape))
        total = build.apply("round", build.mul(rate, elapsed))
        return build.sub(build.slice(total, 1, 1, None), build.slice(total, 1, None, -1))

    def _decode(self, build: Tensors, spikes: SSAValue, like: SSAValue, code: Code) -> SSAValue:
        worth = compact(code.unit / self.coding.steps, self._shape(like))
        return build.reshape(build.mul(build.reduce("sum", spikes, 1), worth), nn.shape_of(like))
