"""Convolutions, linear layers, matrix products and max pools in integers, channels last."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialects import nn, tosa
from ...dialects.arrays import Tensor
from ...dialects.syntax import integers
from ...dialects.window import Window
from ...lowering.neuron import algebra
from ...lowering.quantise.formats import FixedPoint, Integers
from ...lowering.quantise.quantiser import Quantiser
from ...lowering.quantise.rounding import Block
from ...lowering.tensor.constants import constant_of
from ...support.diagnostics import NmcError
from .graph import ROOM, Counts, Graph, Writer, feeds_product, full, is_result
from .legalisation import limits_of

_CHANNELS_LAST, _CHANNELS_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


class Epilogue(NamedTuple):
    """The ops behind a product that its bias, rescale and clamp stand for."""

    ops: Sequence[Operation]
    result: SSAValue
    bias: Tensor
    limits: tuple[float, float]


def epilogue_of(op: nn.Conv2dOp | nn.LinearOp) -> Epilogue:
    shape, axis = nn.shape_of(op.result), -3 if isinstance(op, nn.Conv2dOp) else -1
    ops, result, bias = list[Operation](), op.result, np.zeros(shape[axis])
    if isinstance(add := result.get_user_of_unique_use(), nn.AddOp):
        known = constant_of(add.rhs if add.lhs is result else add.lhs)
        if known is not None and add.result.type == result.type:
            rows = np.moveaxis(np.broadcast_to(known, shape), axis, -1).reshape(-1, shape[axis])
            if (rows == rows[0]).all():
                ops, result, bias = [add], add.result, rows[0].astype(np.float64)
    clip = result.get_user_of_unique_use()
    if clip and (limits := limits_of(clip)):
        return Epilogue([*ops, clip], clip.results[0], bias, limits)
    return Epilogue(ops, result, bias, (-math.inf, math.inf))


def _fitted(new: Writer, image: SSAValue, window: Window) -> tuple[SSAValue, dict[str, Attribute]]:
    """Crop an image and its padding to end with the last window, as TOSA requires."""
    size, padding = tosa.shape_of(image)[1:3], list(window.padding)
    for axis, spare in enumerate(tosa.leftover(window, size)):
        cut = min(max(0, spare - padding[axis + 2]), size[axis] - 1)
        image = new.slice(image, axis + 1, 0, size[axis] - cut)
        padding[axis + 2] -= spare - cut
        if padding[axis + 2] < 0:
            raise NmcError("every window of this op lies in its padding")
    pad = [padding[side] for side in (0, 2, 1, 3)]
    return image, {"pad": integers(pad), "stride": integers(window.stride)}


def _image(new: Writer, x: SSAValue) -> SSAValue:
    shape = (1, *tosa.shape_of(x))
    return new.transpose(new.reshape(x, (math.prod(shape[:-3]), *shape[-3:])), _CHANNELS_LAST)


def max_pool(graph: Graph, op: nn.MaxPool2dOp) -> Counts:
    new, x = graph.new, graph.stored(op.input)
    image, steps = _fitted(new, _image(new, x.value), op.window)
    y = new.op(tosa.MaxPool2dOp, image, kernel=integers(op.window.size), **steps)
    return x.moved(new.reshape(new.transpose(y, _CHANNELS_FIRST), nn.shape_of(op.result)))


class _ChannelQuantiser(Quantiser):
    """Rounds each channel to int8, at a scale at which its bias still fits the accumulator."""

    def __init__(self, rows: Tensor, bias: Tensor, x: FixedPoint, to: FixedPoint) -> None:
        super().__init__([Block.of(algebra.dense(rows))], Integers.symmetric(8))
        self._limit = x.scale * ROOM / np.maximum(np.abs(bias), to.scale)

    def limit(self) -> Tensor:
        return self._limit


def _rounded(
    graph: Graph,
    op: nn.Conv2dOp | nn.LinearOp,
    weights: Tensor,
    bias: Tensor,
    x: FixedPoint,
    to: FixedPoint,
) -> tuple[Tensor, Tensor, Tensor]:
    """Integer weights and biases, and what a count of each channel's sum stands for."""
    flat = weights.reshape(len(weights), -1)
    result = _ChannelQuantiser(flat, bias, x, to).quantise()
    whole, units = result.weights[0].values.astype(np.float64), 1 / result.scale
    error = whole * units[:, None] - flat
    graph.weight_errors.append(result.deviation().relative)
    if seen := graph.formats.seen.get(op.input):
        # Rounded weights shift the mean of each output, which its bias can take back.
        mean = np.moveaxis(
            np.mean(seen.means, axis=0), -3 if isinstance(op, nn.Conv2dOp) else -1, 0
        )
        mean = mean.reshape(len(mean), -1).mean(axis=1).reshape(-1, weights.shape[1])
        taps = error.reshape(len(mean), -1, *weights.shape[1:]).sum(axis=(-2, -1))
        bias = bias - (taps * mean[:, None]).sum(axis=2).reshape(-1)
    return whole.reshape(weights.shape), np.rint(bias / (units * x.scale)), units * x.scale


def _bits(graph: Graph, op: Operation, result: SSAValue) -> int:
    """The width of a product's result. Images are large, so they get 8 bits unless `precise`."""
    narrow = not graph.precise and (isinstance(op, nn.Conv2dOp) or is_result(result))
    return 8 if narrow or feeds_product(result) else 16


def weighted(graph: Graph, op: nn.Conv2dOp | nn.LinearOp, after: Epilogue) -> Counts:
    """Convert a convolution or a linear layer, as a 1x1 convolution, together with its epilogue."""
    new, x, weights = graph.new, graph.narrow(op.input, 8), constant_of(op.operands[1])
    assert weights is not None
    if isinstance(op, nn.Conv2dOp):
        image, window, groups = _image(new, x.value), op.window, op.groups.value.data
    else:
        rows = math.prod(nn.shape_of(op.input)[:-1])
        image = new.reshape(x.value, (1, rows, 1, weights.shape[1]))
        window = Window((1, 1))
        groups = 1
        weights = weights[..., None, None]
    to = graph.formats.of(after.result, _bits(graph, op, after.result))
    whole, bias, units = _rounded(graph, op, weights, after.bias, x.format, to)
    bounds = np.abs(whole).sum(axis=(1, 2, 3)) * x.bound + np.abs(bias)
    if bounds.max() >= 2**31:
        raise NmcError(f"a sum of {whole[0].size} products could overflow TOSA's 32 bits", op)
    to = FixedPoint(to.bits, max(to.scale, float((bounds * units).max()) / ROOM), to.zero)
    image, steps = _fitted(new, image, window)
    steps |= {"dilation": integers(window.dilation), "acc_type": i32}

    def convolve(
        kind: type[tosa.ConvolutionOp], part: SSAValue, kernel: Tensor, kept: slice
    ) -> SSAValue:
        points = new.constant(x.format.zero, 8), new.constant(0, 8)
        sums = new.op(
            kind, part, new.constant(kernel, 8), new.constant(bias[kept], 32), *points, **steps
        )
        y = full(new.rescale(sums, units[kept] / to.scale, to.bits, 0, to.zero), to)
        return graph.clipped(y, *after.limits).value

    inputs, outputs = whole.shape[1], len(whole) // groups
    if inputs == 1 and groups > 1:
        kernel = whole.reshape(groups, outputs, *window.size).transpose(2, 3, 0, 1)
        parts = [convolve(tosa.DepthwiseConv2dOp, image, kernel, slice(None))]
    else:
        parts: list[SSAValue] = []
        for group in range(groups):
            kept = slice(group * outputs, (group + 1) * outputs)
            part = new.slice(image, 3, group * inputs, inputs)
            parts.append(convolve(tosa.Conv2dOp, part, whole[kept].transpose(_CHANNELS_LAST), kept))
    y = new.concat(parts, 3)
    y = new.transpose(y, _CHANNELS_FIRST) if isinstance(op, nn.Conv2dOp) else y
    return full(new.reshape(y, nn.shape_of(op.result)), to)


def matmul(graph: Graph, op: nn.MatmulOp) -> Counts:
    new, (*batch, _, _) = graph.new, nn.shape_of(op.result)
    x, y = (graph.narrow(value, 8) for value in op.operands)

    def stacked(value: SSAValue) -> SSAValue:
        matrix = tosa.shape_of(value)[-2:]
        return new.reshape(new.broadcast(value, (*batch, *matrix)), (math.prod(batch), *matrix))

    points = (new.constant(side.format.zero, 8) for side in (x, y))
    product = new.op(tosa.MatmulOp, stacked(x.value), stacked(y.value), *points)
    if (bound := x.bound * y.bound * (inner := nn.shape_of(op.lhs)[-1])) >= 2**31:
        raise NmcError(f"a sum of {inner} products could overflow TOSA's 32 bits", op)
    sums = Counts(product, FixedPoint(32, x.format.scale * y.format.scale), bound)
    result = new.convert(sums, graph.formats.of(op.result, _bits(graph, op, op.result), sums.reach))
    return result.moved(new.reshape(result.value, nn.shape_of(op.result)))
