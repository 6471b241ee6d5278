"""Finding the layers of a tensor model, rounding them, and launching them as Akida's sequences."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np
from xdsl.dialects.builtin import IntAttr, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ...dialects import akida, nn
from ...dialects.arrays import Array, Tensor
from ...dialects.device import LaunchOp, is_partitioned, is_step
from ...dialects.levels import STATIC
from ...dialects.meta import add_note
from ...dialects.neuron import Conv, Dense, InputOp, NetworkOp, OutputOp, Signal, Weights
from ...dialects.ports.tensors import keeps_rows
from ...dialects.tensors import Tensors
from ...dialects.window import Window
from ...interpreter.kernels import convolve, max_pool
from ...lowering.neuron import algebra
from ...lowering.partition.placement import Placement, TensorDevice, tensor_models
from ...lowering.quantise.calibration import observe, require_calibration, warn_unless_varied
from ...lowering.quantise.formats import CLIPPINGS, FixedPoint, Integers
from ...lowering.quantise.judging import Deviation, report_harm
from ...lowering.quantise.quantiser import Quantiser
from ...lowering.quantise.rounding import MOST_MOMENTS, Block, Statistics
from ...lowering.spiking.layers import WEIGHTED, Forms, Plan, is_linear
from ...lowering.spiking.neurons import RATE
from ...support.diagnostics import NmcError, UsageError
from . import geometry
from .geometry import Fit, Frame, Margins

_MOST_WEIGHTS = 1 << 23

# The model has no time of its own. This is the usual tick.
_DT = 1e-3
# Sums that are off by their whole spread say nothing about the input.
_NOTABLE, _GROSS = 0.5, 0.8
_NO_FIT = "fits none of Akida's kernels, and is too large for a fully connected layer"


@dataclass(eq=False)
class WeightedLayer:
    """`ops` lead from `input` to `sums`. `link` leads to `input` from the ReLU of `before`."""

    name: str
    ops: list[Operation]
    input: SSAValue
    sums: SSAValue
    ceiling: float = math.inf
    before: "WeightedLayer | None" = None
    pool: nn.MaxPool2dOp | None = None
    link: list[Operation] = field(default_factory=list[Operation])
    """The linear ops between that ReLU, or else the `pool` after it, and `input`."""


class LayerFinder:
    def __init__(self, function: FuncOp) -> None:
        plan = Plan(function)
        self._constants = plan.constants
        relus = {relu.input: relu for relu in plan.layers.values() if relu.input.has_one_use()}
        self.all: list[WeightedLayer] = []
        activations: dict[SSAValue, WeightedLayer] = {}
        for op in function.body.ops:
            if isinstance(op, WEIGHTED) and (value := self._operand(op)) is not None:
                kind = "conv" if isinstance(op, nn.Conv2dOp) else "dense"
                self.all.append(layer := self._grown(f"{kind}{len(self.all) + 1}", op, value))
                self._link(layer, activations)
                if relu := relus.get(layer.sums):
                    activations[relu.output], layer.ceiling = layer, relu.ceiling
        self.forms = Forms(self._constants, self._rows())

    def _operand(self, op: Operation) -> SSAValue | None:
        """The only operand that is not constant, if `op` is linear in it."""
        variables = [value for value in op.operands if value not in self._constants]
        return variables[0] if len(variables) == 1 and is_linear(op, self._constants) else None

    def _grown(self, name: str, op: Operation, value: SSAValue) -> WeightedLayer:
        ops = [op]
        while (user := ops[-1].results[0].get_user_of_unique_use()) is not None:
            if not isinstance(user, nn.BinaryOp | nn.ReshapeOp) or self._operand(user) is None:
                break
            if math.prod(nn.shape_of(user.result)) != math.prod(nn.shape_of(op.results[0])):
                break
            ops.append(user)
        return WeightedLayer(name, ops, value, ops[-1].results[0])

    def _link(self, layer: WeightedLayer, activations: dict[SSAValue, WeightedLayer]) -> None:
        value, link, pool = layer.input, list[Operation](), None
        while value.has_one_use() and isinstance(op := value.owner, Operation):
            if value in activations:
                layer.before, layer.pool, layer.link = activations[value], pool, link
                return
            if isinstance(op, nn.MaxPool2dOp) and op.window == akida.POOL and pool is None:
                pool, value = op, op.input
            elif isinstance(op, WEIGHTED) or (operand := self._operand(op)) is None:
                return
            elif pool is None or isinstance(op, nn.ReshapeOp):
                link, value = link if pool else [op, *link], operand
            else:
                return

    def _rows(self) -> int:
        """The size of the first axis, if all layers treat each entry along it alike."""
        ops = [op for layer in self.all for op in (*layer.link, *layer.ops)]
        values = [self._operand(op) or op.operands[0] for op in ops]
        counts = {nn.shape_of(value)[:1] for value in values}
        if len(counts) != 1 or () in counts:
            return 1
        kept = all(keeps_rows(op, [value]) for op, value in zip(ops, values, strict=True))
        return counts.pop()[0] if kept else 1

    def weights(self, layer: WeightedLayer, *, linked: bool) -> Conv | Weights:
        """The linear map to the layer's sums from its input, or if `linked` from its link."""
        ops = [*layer.link, *layer.ops] if linked else layer.ops
        start = self._operand(ops[0])
        assert start is not None
        form = self.forms.source(start)
        for op in ops:
            form = self.forms.after(op, dict.fromkeys(op.operands, form))
        weights = form.terms[0][1]
        if isinstance(weights, Conv):
            offsets = form.offset.reshape(len(weights.values), -1)
            # A filter has one threshold.
            if not np.allclose(offsets, offsets[:, :1], atol=1e-6 * abs(offsets).max()):
                return algebra.from_matrix(weights.matrix())
        return weights


def in_full(weights: Weights) -> Dense | None:
    """The weights as a dense matrix, or None if that alone would fill most of the chip."""
    if math.prod(weights.shape) > _MOST_WEIGHTS:
        return None
    return weights if isinstance(weights, Dense) else algebra.dense(weights.matrix().toarray())


class _ClippingQuantiser(Quantiser):
    """Tries clipping each filter's largest weights, which at few bits leaves the rest finer."""

    def factors(self) -> Iterable[float]:
        return 1 / CLIPPINGS

    def peaks(self) -> Tensor:
        return np.where((peaks := super().peaks()) > 0, peaks, peaks.max() or 1)


@dataclass(frozen=True)
class Rounded:
    """For each filter, `sums = gain * (weights @ centred codes) + bias`."""

    weights: Conv | Dense
    gain: Tensor
    bias: Tensor
    deviation: Deviation
    potentials: Tensor
    """On the calibration data, as [samples, filters, positions]."""
    missed: float
    """There, the error of a typical filter's sums, as a share of how much they vary."""

    def taking(self, zero: int) -> "Rounded":
        """The same layer for input codes that are not centred, but `zero` higher."""
        shift = zero * self.weights.values.reshape(len(self.gain), -1).sum(axis=1, dtype=np.int64)
        potentials = self.potentials + shift[:, None]
        return replace(self, bias=self.bias - self.gain * shift, potentials=potentials)

    def activation(self, coding: FixedPoint) -> tuple[Tensor, Tensor]:
        """The threshold and step at which the chip rounds each filter's sums to `coding`."""
        threshold = np.rint((coding.scale / 2 - self.bias) / self.gain).clip(-(2**23), 2**23)
        return threshold, (coding.scale / self.gain).astype(np.float32)

    def codes(self, coding: FixedPoint) -> Tensor:
        threshold, step = (x[:, None] for x in self.activation(coding))
        steps = np.ceil((self.potentials - threshold) / step).clip(0, 2**coding.bits - 1)
        return steps.reshape(len(steps), -1).astype(np.float32)


def round_layer(
    weights: Conv | Dense, codes: Tensor, unit: float, sums: Tensor, bits: int
) -> Rounded:
    """Round a layer to `bits`, given its centred input `codes` and the float model's `sums`."""
    filters, block = len(weights.values), Block.of(weights, diffuse=True)
    statistics = Statistics(block, len(codes), 2 * MOST_MOMENTS)
    statistics.add(codes.astype(np.float64), about_mean=True)
    statistics.finish(centred=False, shrink=True)
    result = _ClippingQuantiser([block], Integers(*akida.weight_range(bits))).quantise()
    whole, found = weights.with_values(result.weights[0].values), block.products(result.weights)
    # Each filter's gain is fitted by least squares to what it is fed.
    worth = np.where(found.qw > 0, found.qw / np.maximum(found.qq, 1e-30), 1 / result.scale)
    deviation = replace(result, scale=1 / worth).deviation()
    worth = worth.reshape(filters, -1)[:, 0]

    potentials = _potentials(whole, codes).reshape(len(codes), filters, -1)
    left = sums.reshape(potentials.shape) - (unit * worth)[:, None] * potentials
    spread = sums.reshape(potentials.shape).std(axis=(0, 2), dtype=np.float64)
    varies = spread > 1e-6 * abs(sums).max()
    missed = np.median(left.std(axis=(0, 2))[varies] / spread[varies]) if varies.any() else 0
    bias = left.mean(axis=(0, 2))
    return Rounded(whole, unit * worth, bias, deviation, potentials, float(missed))


def _potentials(weights: Conv | Dense, codes: Tensor) -> Tensor:
    values, codes = weights.values.astype(np.float32), codes.astype(np.float32)
    if isinstance(weights, Dense):
        return codes @ values.T
    return convolve(codes.reshape(-1, *weights.image), values, weights.window, weights.groups)


class _Placed(NamedTuple):
    layer: WeightedLayer
    weights: Conv | Dense
    fit: Fit


@dataclass
class _Sequence:
    """Layers that run without the host between them."""

    coding: FixedPoint
    margins: Margins
    layers: list[_Placed] = field(default_factory=list[_Placed])


@dataclass(frozen=True)
class ConvertNnToAkida(Placement):
    """Put the linear layers and convolutions of a tensor model on Akida, in `device.launch` ops.

    It needs calibration data. With `image_layer`, a first convolution on 1 or 3 channels takes 8
    bits for both its image and its weights. All else stays with the host. A layer whose sums no
    longer follow the model's is refused if `strict`, and else warned of.
    """

    name = "convert-nn-to-akida"
    needs, leaves = (STATIC,), ("akida",)
    exact: ClassVar[bool] = False
    weight_bits: int = 4
    act_bits: int = 4
    image_layer: bool = True
    strict: bool = False

    def devices(self, module: ModuleOp) -> list[TensorDevice]:
        if not {self.weight_bits, self.act_bits} <= {*akida.BITS}:
            raise UsageError("expected weight_bits and act_bits of 1, 2 or 4")
        return [_Akida(self, model) for model in tensor_models(module) if not is_partitioned(model)]


class _Akida(TensorDevice):
    """Akida for the partitioner: it takes the first op of each layer that fits a sequence."""

    def __init__(self, options: ConvertNnToAkida, model: FuncOp) -> None:
        super().__init__(model)
        self.options, self.layers = options, LayerFinder(model)
        self.seen = self._observe() if self.layers.all else {}
        ends: dict[WeightedLayer, _Sequence] = {}
        for layer in self.layers.all:
            before = ends.get(layer.before) if layer.before else None
            if before and layer.before and (placed := self._joined(layer, before.layers[-1].fit)):
                before.layers.append(placed)
                ends[layer] = ends.pop(layer.before)
            elif sequence := self._started(layer):
                ends[layer] = sequence
        self.sequences = list(ends.values())
        self.fitting = {layer.ops[0]: False for layer in self.layers.all}
        self.fitting |= {x.layer.ops[0]: True for each in self.sequences for x in each.layers}

    @property
    def name(self) -> str:
        return "Akida"

    def takes(self, op: Operation) -> bool:
        return self.fitting.get(op, False)

    def why_not(self, op: Operation) -> str | None:
        if self.fitting and isinstance(op, nn.ReluOp | nn.MaxPool2dOp):
            return "stands outside Akida's sequences of layers"
        return _NO_FIT if op in self.fitting else None

    def why_nothing(self) -> tuple[str, Operation]:
        return super().why_nothing()[0] or "it has no weights", self.model

    def launch(self) -> None:
        # From the last, so that each sequence still finds its input.
        for number, sequence in reversed([*enumerate(self.sequences, 1)]):
            self._replace(sequence, f"sequence{number}")

    def _observe(self) -> dict[SSAValue, Tensor]:
        require_calibration(self.model, "the ranges of Akida's activations come from")
        values = list(dict.fromkeys(v for x in self.layers.all for v in (x.input, x.sums)))
        seen = observe(self.model, values, self.layers.forms.rows, settled=True)
        warn_unless_varied(seen.values(), "ranges")
        return seen

    def _joined(self, layer: WeightedLayer, last: Fit) -> _Placed | None:
        frame: Frame | None = last.result
        if layer.pool:
            image = self.layers.forms.shape(layer.pool.input)
            fits = last.window and (math.prod(image[:-2]), *image[-2:]) == last.result.model
            frame = last.result.pooled() if fits else None
        if frame is None:
            return None
        weights = self.layers.weights(layer, linked=True)
        if isinstance(weights, Conv):
            if fit := geometry.convolution(frame, weights):
                return _Placed(layer, weights, fit)
            # The host can pad for it, or pool, which costs less than unrolling it.
            if self._started(layer, unroll=False):
                return None
        return _fully_connected(layer, weights, frame)

    def _started(self, layer: WeightedLayer, *, unroll: bool = True) -> _Sequence | None:
        weights, seen = self.layers.weights(layer, linked=False), self.seen[layer.input]
        # An input is never narrower than it has to be: `act_bits` is for the chip's own layers.
        coding = FixedPoint.unsigned(
            seen, self.options.act_bits if layer.before else max(akida.BITS)
        )
        if isinstance(weights, Conv):
            image = geometry.on_image(weights) if self.options.image_layer else None
            coding = FixedPoint.unsigned(seen, akida.IMAGE_BITS) if image else coding
            if found := image or geometry.from_host(weights, not coding.zero):
                return _Sequence(coding, found[1], [_Placed(layer, weights, found[0])])
        flat = Frame.around((weights.shape[1], 1, 1))
        placed = _fully_connected(layer, weights, flat) if unroll else None
        return _Sequence(coding, ((0, 0), (0, 0)), [placed]) if placed else None

    def _replace(self, sequence: _Sequence, name: str) -> None:
        first, last = sequence.layers[0], sequence.layers[-1]
        ops, rounded = self._chip_ops(sequence)
        shape = last.fit.result.chip
        network = NetworkOp(name, _DT, [*ops, OutputOp("sums", last.layer.name, shape)])
        build = Tensors(InsertPoint.after(last.layer.ops[-1]), first.layer.ops[0].location)
        leading = () if is_step(self.model) else (self.layers.forms.rows, 1)
        image = build.reshape(first.layer.input, (*leading, *first.fit.source.model))
        for axis, (_, after) in zip((-2, -1), sequence.margins, strict=True):
            image = build.slice(image, axis, None, after) if after < 0 else image
        image = build.pad(image, [(before, max(0, after)) for before, after in sequence.margins])
        coding = sequence.coding
        codes = build.apply("round", build.div(image, coding.scale))
        codes = build.add(codes, coding.zero) if coding.zero else codes
        run = LaunchOp.of(network, [build.clip(codes, 0, 2**coding.bits - 1)])
        # It is valid only once it stands in its function.
        run.location, sums = first.layer.ops[0].location, build.builder.insert(run).outputs[0]
        for axis, (size, start, step, count) in zip((-2, -1), last.fit.result.axes, strict=True):
            if count < size:
                sums = build.slice(sums, axis, start, start + (count - 1) * step + 1, step)
        gain, bias = (x.astype(np.float32)[:, None, None] for x in (rounded.gain, rounded.bias))
        sums = build.reshape(build.add(build.mul(sums, gain), bias), nn.shape_of(last.layer.sums))
        last.layer.sums.replace_all_uses_with(sums)

    def _chip_ops(self, sequence: _Sequence) -> tuple[list[Operation], Rounded]:
        coding, first = sequence.coding, sequence.layers[0]
        source, codes = "codes", coding.centred(self.seen[first.layer.input])
        ops: list[Operation] = [
            InputOp(source, Signal.of(first.fit.source.chip, (0, 2**coding.bits - 1)))
        ]
        rounded, frame = None, first.fit.source
        for layer, weights, fit in sequence.layers:
            new: list[Operation] = []
            if layer.pool and rounded:
                pooled = max_pool(codes.reshape(-1, *frame.model), akida.POOL)
                codes = pooled.reshape(len(codes), -1)
                source, new = _pooling(source, frame, fit, coding.bits)
            bits = self._weight_bits(layer, weights, coding)
            rounded = round_layer(weights, codes, coding.scale, self.seen[layer.sums], bits)
            rounded = rounded.taking(coding.zero)
            new.append(
                akida.WeightsOp(source, layer.name, fit.embedded(rounded.weights), bits=bits)
            )
            text = f"weights rounded to {bits} bits, off by {rounded.deviation}"
            text += f", on inputs of {coding.bits} bits"
            add_note(self.model, "rounding", layer.name, text)
            self._check_drive(layer, rounded, bits)
            source, frame = layer.name, fit.result
            if layer is sequence.layers[-1].layer:
                new.append(akida.LayerOp(source, frame.chip, akida.Potential()))
            else:
                active = np.maximum(self.seen[layer.sums], 0)
                coding = FixedPoint.unsigned(active, self.options.act_bits, layer.ceiling)
                codes = rounded.codes(coding)
                neurons = _activation(source, frame, coding.bits, *rounded.activation(coding))
                neurons.rescale(RATE, coding.scale)
                new.append(neurons)
            for op in new:
                op.location = layer.ops[0].location
            ops += new
        assert rounded is not None
        return ops, rounded

    def _check_drive(self, layer: WeightedLayer, rounded: Rounded, bits: int) -> None:
        text = (
            f"once rounded to {bits} bits, its sums on the calibration data are off by "
            f"{rounded.missed:.0%} of their spread"
        )
        remedy = "clip the largest weights and activations, in it and before it"
        if rounded.missed > _NOTABLE:
            refuse = self.options.strict and rounded.missed > _GROSS
            report_harm(layer.ops[0], layer.name, text, remedy, refuse=refuse)

    def _weight_bits(self, layer: WeightedLayer, weights: Weights, coding: FixedPoint) -> int:
        if coding.bits == akida.IMAGE_BITS:
            return akida.IMAGE_BITS
        if self.options.weight_bits == 1 and weights.array.bounds[0] < 0:
            raise NmcError(
                f"'{layer.name}' has negative weights, but Akida's of 1 bit are 0 or 1",
                layer.ops[0],
                hint="weights of 2 bits are -1, 0 or 1",
            )
        return self.options.weight_bits


def _fully_connected(layer: WeightedLayer, weights: Weights, source: Frame) -> _Placed | None:
    fit = geometry.fully_connected(source, weights.shape[0])
    matrix = in_full(weights) if fit else None
    return _Placed(layer, matrix, fit) if fit and matrix else None


def _activation(
    name: str, frame: Frame, bits: int, threshold: Tensor, step: Tensor
) -> akida.LayerOp:
    given = {"threshold": threshold, "act_step": step}
    params = {
        k: Array.per_neuron(np.repeat(v, math.prod(frame.chip[1:]))) for k, v in given.items()
    }
    return akida.LayerOp(name, frame.chip, akida.Activation(IntAttr(bits)), params)


def _pooling(source: str, frame: Frame, reader: Fit, bits: int) -> tuple[str, list[Operation]]:
    """A max pool, and the layer from which `reader` takes it."""
    pool, image = f"{source}.pool", reader.source.chip
    ops: list[Operation] = [
        akida.WeightsOp(source, pool, akida.pool_weights(frame.chip), bits=1),
        akida.LayerOp(pool, image, akida.Maximum(IntAttr(bits))),
    ]
    if reader.window:
        return pool, ops
    # Only a convolution may follow a max pool.
    copy, channels = f"{source}.copy", image[0]
    identity = Conv.of(np.eye(channels, dtype=np.int8)[:, :, None, None], image, Window((1, 1)))
    return copy, [
        *ops,
        akida.WeightsOp(pool, copy, identity, bits=2),
        _activation(copy, reader.source, bits, np.zeros(channels), np.ones(channels)),
    ]
