"""Replacing the ReLU layers of a plan by networks, with the host's encoding and decoding."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ...dialects import nn
from ...dialects.arrays import Shape
from ...dialects.device import LaunchOp
from ...dialects.functions import returned
from ...dialects.meta import add_note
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
from ...dialects.tensors import Tensors
from ...support.diagnostics import log
from ..neuron import algebra
from ..quantise.calibration import observe
from ..quantise.judging import GROSS
from ..tensor.constants import compact
from . import neurons, ranges
from .layers import Layer, Plan
from .linear import Affine
from .ranges import Code

# The model has no time of its own. This is the usual tick, which bandwidth is checked against.
_DT = 1e-3


@dataclass(frozen=True)
class Coding:
    steps: int
    levels: int
    """The counts a step that span an input's calibrated range."""
    counts: tuple[int, int]
    """The counts that an input may carry."""


class Converter:
    """`stages` has the stage of each op, and a layer's is that of the op that gives its output."""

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
        self.seen = {value: ranges.without_outliers(rows) for value, rows in seen.items()}

    def _from_host(self, layer: Layer, form: Affine) -> list[SSAValue]:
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
        self, build: Tensors, layers: Sequence[Layer], wanted: set[SSAValue]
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
        return ranges.input_code(self.seen[value], self._channels(value), self.coding.levels)

    def _layer(
        self, layer: Layer, names: dict[SSAValue, str], codes: dict[SSAValue, Code]
    ) -> list[Operation]:
        form, seen, steps = self.forms[layer], self.seen[layer.input], self.coding.steps
        kernels = [len(weights.values) for _, weights in form.terms if isinstance(weights, Conv)]
        channels = math.gcd(*kernels) if kernels else self._channels(layer.input)
        code = codes[layer.output] = ranges.layer_code(seen, channels, steps, layer.ceiling)
        feeds, bias = list[neurons.Feed](), form.offset
        for value, weights in form.terms:
            source = codes[value]
            bias = bias + (algebra.times(weights, source.low) if source.low.any() else 0)
            scaled = algebra.compose(weights, algebra.diagonal(source.unit, source.unit.size))
            scaled = algebra.scale_rows(scaled, 1 / code.unit)
            feeds.append(neurons.Feed(names[value], scaled, source.mean))
        extremes = ranges.extremes(seen, code, channels)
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
