"""The `nn` ops as torch calls. Each value has a leading axis of samples, of 1 for a constant."""

import math
from collections.abc import Callable, Sequence

from xdsl.ir import Operation

from ...dialects import nn
from ...dialects.arrays import Shape
from ...dialects.window import Window
from ...interpreter.evaluation import keywords_of
from ...support.diagnostics import NmcError
from .dataflow import Call, Node, Value, torch
from .steps import follow
from .synapses import convolve, padded

_F = torch.nn.functional


def rounded(x: Value) -> Value:
    return follow(x, x.detach().round())


def _floor(x: Value) -> Value:
    return follow(x, x.detach().floor())


def _to_int8(x: Value) -> Value:
    return rounded(x.clamp(-128, 127))


def _greater(a: Value, b: Value) -> Value:
    return (a > b).float()


def _equal(a: Value, b: Value) -> Value:
    return (a == b).float()


def _select(test: Value, a: Value, b: Value) -> Value:
    return torch.where(test != 0, a, b)


_SAME = "add sub mul div fmod maximum minimum abs relu pow exp log sqrt sin cos tanh erf sigmoid"
_ELEMENTWISE: dict[str, Callable[..., Value]] = {
    **{name: getattr(torch, name) for name in _SAME.split()},
    **{name: getattr(_F, name) for name in ("silu", "gelu", "softplus")},
    "greater": _greater,
    "equal": _equal,
    "select": _select,
    "floor": _floor,
    "round": rounded,
    "to_int8": _to_int8,
}


def reshaped(x: Value, shape: Shape) -> Value:
    return x.reshape(-1, *shape)


def _broadcast(x: Value, shape: Shape) -> Value:
    return x.expand(-1, *shape)


def _concat(axis: int, *parts: Value) -> Value:
    count = max(map(len, parts))
    return torch.cat([part.expand(count, *part.shape[1:]) for part in parts], axis)


def _slice(x: Value, axis: int, start: int, count: int, step: int) -> Value:
    return x.index_select(axis, start + step * torch.arange(count, device=x.device))


def _gather(x: Value, indices: Value, axis: int, shape: Shape) -> Value:
    count, at = max(len(x), len(indices)), indices.reshape(len(indices), -1).long() % x.shape[axis]
    rows = x.movedim(axis, 1)
    samples = torch.arange(count, device=x.device)[:, None] % len(x)
    return rows[samples, at].movedim(1, axis).reshape(count, *shape)


def _conv2d(x: Value, kernel: Value, window: Window, groups: int, shape: Shape) -> Value:
    return convolve(x.reshape(-1, *x.shape[-3:]), kernel[0], window, groups).reshape(-1, *shape)


def max_pool(x: Value, window: Window, shape: Shape) -> Value:
    images = padded(x.reshape(-1, 1, *x.shape[-2:]), window, -math.inf)
    return _F.max_pool2d(images, window.size, window.stride).reshape(-1, *shape)


def _sum_pool(x: Value, window: Window, divisor: int, shape: Shape) -> Value:
    images = padded(x.reshape(-1, 1, *x.shape[-2:]), window)
    sums = _F.avg_pool2d(images, window.size, window.stride, divisor_override=divisor)
    return sums.reshape(-1, *shape)


def aligned(op: Operation, operands: Sequence[Node], rank: int) -> list[Node]:
    """The operands with `rank` axes each, so that they broadcast as they would without samples."""
    return [
        node if len(shape) >= rank else Call(reshaped, node, (1,) * (rank - len(shape)) + shape)
        for node, shape in zip(operands, map(nn.shape_of, op.operands), strict=True)
    ]


def tensor_node(op: Operation, operands: Sequence[Node]) -> Node:
    shape, x = nn.shape_of(op.results[0]), operands[0]
    if (kind := op.name.removeprefix("nn.")) in _ELEMENTWISE:
        return Call(_ELEMENTWISE[kind], *aligned(op, operands, len(shape)))
    match op:
        case nn.LinearOp() if not operands[1].varies:
            return Call(_F.linear, x, Call(torch.squeeze, operands[1], 0))
        case nn.LinearOp():
            rows = Call(reshaped, x, (math.prod(shape[:-1]), nn.shape_of(op.input)[-1]))
            products = Call(torch.matmul, rows, Call(torch.transpose, operands[1], 1, 2))
            return Call(reshaped, products, shape)
        case nn.MatmulOp():
            return Call(torch.matmul, *aligned(op, operands, len(shape)))
        case nn.Conv2dOp() if not operands[1].varies:
            return Call(_conv2d, *operands, op.window, op.groups.value.data, shape)
        case nn.MaxPool2dOp():
            return Call(max_pool, x, op.window, shape)
        case nn.PoolOp():
            divisor = math.prod(op.window.size) if isinstance(op, nn.AvgPool2dOp) else 1
            return Call(_sum_pool, x, op.window, divisor, shape)
        case nn.ReshapeOp():
            return Call(reshaped, x, shape)
        case nn.BroadcastOp():
            return Call(_broadcast, *aligned(op, operands, len(shape)), shape)
        case nn.TransposeOp():
            return Call(torch.permute, x, (0, *(1 + axis for axis in keywords_of(op)["order"])))
        case nn.ReduceOp():
            reduce = torch.sum if isinstance(op, nn.ReduceSumOp) else torch.amax
            return Call(reduce, x, 1 + op.dimension)
        case nn.SoftmaxOp():
            return Call(torch.softmax, x, 1 + op.dimension)
        case nn.ConcatOp():
            return Call(_concat, 1 + op.dimension, *operands)
        case nn.SliceOp():
            given = keywords_of(op)
            return Call(_slice, x, 1 + op.dimension, given["start"], given["count"], given["step"])
        case nn.GatherOp():
            return Call(_gather, *operands, 1 + op.dimension, shape)
        case _:
            raise NmcError(f"{op.name} cannot be trained through", op, code="UNSUPPORTED_OP")
