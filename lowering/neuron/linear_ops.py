"""The weights that a linear `nn` op amounts to."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...dialects import nn, ssm
from ...dialects.arrays import Shape, Tensor
from ...dialects.neuron import Conv, Sparse, Weights
from ...dialects.neuron.weights import sparse_module
from ...interpreter.evaluation import keywords_of, known_value
from ...interpreter.kernels import KERNELS
from ...support.diagnostics import NmcError
from . import algebra

_WIRING = (
    nn.AddOp | nn.SubOp | nn.ReshapeOp | nn.TransposeOp | nn.SliceOp | nn.BroadcastOp | nn.ConcatOp
)
_STEP_OPS = nn.ConstantOp | ssm.NeuronsOp | ssm.DelayOp | ssm.YieldOp


def linear_map(op: Operation) -> tuple[SSAValue, Weights] | None:
    """The operand that varies and the weights applied to it, or None if the op is not linear."""
    match op:
        case nn.LinearOp():
            return op.input, _on_each_row(op.input, _constant(op, op.weight))
        case nn.MatmulOp() if len(nn.shape_of(op.rhs)) == 2:
            return op.lhs, _on_each_row(op.lhs, _constant(op, op.rhs).T.copy())
        case nn.Conv2dOp():
            return op.input, convolution(op, nn.shape_of(op.input), _constant(op, op.kernel))
        case nn.SumPool2dOp() | nn.AvgPool2dOp():
            return op.input, pooling(op, nn.shape_of(op.input))
        case nn.MulOp():
            varying, factor = (
                (op.rhs, op.lhs) if known_value(op.lhs) is not None else (op.lhs, op.rhs)
            )
            return varying, broadcasting(varying, nn.shape_of(op.result), _constant(op, factor))
        case nn.DivOp():
            return op.lhs, broadcasting(op.lhs, nn.shape_of(op.result), 1 / _constant(op, op.rhs))
        case nn.TransposeOp() | nn.SliceOp() | nn.BroadcastOp() | nn.GatherOp():
            others = [_constant(op, value) for value in op.operands[1:]]
            size = math.prod(shape := nn.shape_of(op.input))
            sources = KERNELS[op.name](np.arange(size).reshape(shape), *others, **keywords_of(op))
            return op.input, algebra.selection(
                sources.astype(np.int64).ravel(), size, np.ones(sources.size)
            )
        case nn.ReduceSumOp():
            shape = nn.shape_of(op.input)
            targets = np.arange(math.prod(nn.shape_of(op.result))).reshape(nn.shape_of(op.result))
            rows = np.broadcast_to(np.expand_dims(targets, op.dimension), shape)
            return op.input, Sparse.of(_matrix(rows, np.arange(rows.size), targets.size, rows.size))
        case _:
            return None


def operand_maps(op: nn.SubOp | nn.ConcatOp) -> list[Any]:
    """For each operand, the sparse matrix that gives its share of the result."""
    size = math.prod(shape := nn.shape_of(op.result))
    places = np.arange(size).reshape(shape)
    owns = [np.arange(math.prod(own)).reshape(own) for own in map(nn.shape_of, op.operands)]
    if isinstance(op, nn.SubOp):
        return [
            sign * _matrix(places, np.broadcast_to(own, shape), size, own.size)
            for sign, own in zip((1, -1), owns, strict=True)
        ]
    ends = np.cumsum([own.shape[op.dimension] for own in owns])
    parts = np.split(places, ends[:-1], op.dimension)
    return [_matrix(part, own, size, own.size) for part, own in zip(parts, owns, strict=True)]


def _matrix(rows: Tensor, columns: Tensor, *shape: int) -> Any:
    ones = np.ones(rows.size, np.float32)
    return sparse_module().csr_array((ones, (rows.ravel(), columns.ravel())), shape)


def why_not_linear(op: Operation, fixed: Sequence[bool]) -> str | None:
    """Why an op of a step is no part of a network. `fixed` says which operands are constants."""
    if isinstance(op, nn.LinearOp | nn.Conv2dOp | nn.DivOp | nn.GatherOp | nn.MulOp | nn.MatmulOp):
        weights = fixed[1] or (isinstance(op, nn.MulOp) and fixed[0])
        if not weights or (isinstance(op, nn.MatmulOp) and len(nn.shape_of(op.rhs)) > 2):
            return f"synapses have fixed weights; expected {op.name} to take an nn.constant"
        return None
    known = isinstance(op, _WIRING | _STEP_OPS | nn.PoolOp | nn.SoftmaxOp | nn.ReduceSumOp)
    return None if known else f"{op.name} has no counterpart among neurons and synapses"


def broadcasting(value: SSAValue, shape: Shape, factors: Tensor | float = 1) -> Weights:
    own = nn.shape_of(value)
    sources = np.broadcast_to(np.arange(math.prod(own)).reshape(own), shape).ravel()
    return algebra.selection(sources, math.prod(own), np.broadcast_to(factors, shape).ravel())


def _on_each_row(value: SSAValue, matrix: Tensor) -> Weights:
    if (rows := math.prod(nn.shape_of(value)[:-1])) == 1:
        return algebra.dense(matrix)
    sparse = sparse_module()
    return Sparse.of(sparse.kron(sparse.eye_array(rows, dtype=np.float32), matrix))


def as_image(shape: Shape) -> Shape:
    """With all leading axes as channels."""
    return math.prod(shape[:-2]), *shape[-2:]


def convolution(op: nn.Conv2dOp, shape: Shape, kernel: Tensor) -> Conv:
    """Each image in `shape` gets groups of its own."""
    images = math.prod(shape[:-3])
    kernels = np.tile(kernel, (images, 1, 1, 1))
    return Conv.of(kernels, as_image(shape), op.window, images * op.groups.value.data)


def pooling(op: nn.PoolOp, shape: Shape) -> Conv:
    """Of a sum or an average."""
    taps, image = op.window.size, as_image(shape)
    weight = 1 / math.prod(taps) if isinstance(op, nn.AvgPool2dOp) else 1
    return Conv.of(np.full((image[0], 1, *taps), weight, np.float32), image, op.window, image[0])


def _constant(op: Operation, value: SSAValue) -> Tensor:
    if (constant := known_value(value)) is None:
        raise NmcError(
            f"synapses have fixed weights; expected {op.name} to take an nn.constant", op
        )
    return constant
