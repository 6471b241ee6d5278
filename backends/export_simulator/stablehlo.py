"""What StableHLO's ops compute."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...dialects import stablehlo as hlo
from ...dialects.arrays import Shape, Tensor
from ...dialects.dense import DTYPES, dense_values
from ...interpreter.kernels import convolve, max_pool, sum_pool
from ...support.diagnostics import NmcError
from . import (
    Compute,
    Kernel,
    Routine,
    Spans,
    each_sample,
    joined,
    kernel_of,
    product,
    shared_number,
    updated,
)


def _logistic(x: Tensor) -> Tensor:
    return 1 / (1 + np.exp(-x))


_RENAMED: dict[str, Callable[..., Any]] = {
    "exponential": np.exp,
    "log_plus_one": np.log1p,
    "logistic": _logistic,
    "remainder": np.fmod,
    "sine": np.sin,
    "cosine": np.cos,
    "round_nearest_even": np.rint,
    "and": np.logical_and,
}
_RELATIONS: dict[str, Callable[..., Any]] = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}


def _spans(whole: Tensor, sizes: Shape, starts: Sequence[Tensor]) -> Spans:
    room = [full - size for full, size in zip(whole.shape[1:], sizes, strict=True)]
    firsts = [min(max(shared_number(k), 0), most) for k, most in zip(starts, room, strict=True)]
    return [slice(first, first + size) for first, size in zip(firsts, sizes, strict=True)]


def _dot(op: hlo.DotGeneralOp) -> Compute:
    (batch, rows, inner), (other_batch, columns, other_inner) = op.roles(0), op.roles(1)

    def matrices(x: Tensor, *groups: Shape) -> Tensor:
        sizes = [math.prod(x.shape[axis + 1] for axis in axes) for axes in groups]
        return x.transpose(0, *(axis + 1 for axes in groups for axis in axes)).reshape(-1, *sizes)

    shape = hlo.dims(op.result)
    return lambda *x: product(
        matrices(x[0], batch, rows, inner), matrices(x[1], other_batch, other_inner, columns)
    ).reshape(-1, *shape)


@kernel_of.register
def one_result(op: hlo.HloOp) -> Kernel:
    function = _function(op)
    return lambda *x: [function(*x)]


def _function(op: hlo.HloOp) -> Compute:
    shape, name = hlo.dims(op.result), op.name.removeprefix("stablehlo.")
    match op:
        case hlo.ConstantOp():
            value = dense_values(op.value)[None]
            return lambda *x: value
        case hlo.CompareOp():
            return _RELATIONS[op.comparison_direction.data]
        case hlo.ElementwiseOp():
            return _RENAMED.get(name) or getattr(np, name)
        case hlo.SelectOp():
            return lambda *x: np.where(x[0], x[1], x[2])
        case hlo.DotGeneralOp():
            return _dot(op)
        case hlo.ConvertOp():
            return lambda *x: x[0].astype(DTYPES[op.result_element()])
        case hlo.ReshapeOp():
            return lambda *x: x[0].reshape(-1, *shape)
        case hlo.BroadcastInDimOp():
            axes = op.broadcast_dimensions.get_values()
            sizes = dict(zip(axes, hlo.dims(op.inputs[0]), strict=True))
            aligned = [sizes.get(axis, 1) for axis in range(len(shape))]
            return lambda *x: np.broadcast_to(x[0].reshape(-1, *aligned), (len(x[0]), *shape))
        case hlo.TransposeOp():
            order = [0, *(axis + 1 for axis in op.permutation.get_values())]
            return lambda *x: x[0].transpose(order)
        case hlo.SliceOp():
            spans = [slice(*span) for span in op.spans]
            return lambda *x: x[0][:, *spans]
        case hlo.ConcatenateOp():
            axis = op.dimension.value.data + 1
            return lambda *x: joined(x, axis)
        case hlo.DynamicSliceOp():
            return lambda *x: x[0][:, *_spans(x[0], shape, x[1:])]
        case hlo.DynamicUpdateSliceOp():
            return lambda *x: updated(x[0], x[1], _spans(x[0], x[1].shape[1:], x[2:]))
        case hlo.GatherOp():
            axis = op.axis + 1
            return lambda *x: each_sample(lambda table, at: table.take(at, axis, mode="clip"), *x)
        case hlo.ConvolutionOp():
            convolved = partial(
                convolve, window=op.window, groups=op.feature_group_count.value.data
            )
            return lambda *x: each_sample(convolved, *x)
        case hlo.ReduceOp() | hlo.ReduceWindowOp():
            return _reduction(op)
        case _:
            raise NmcError(f"no engine can run {op.name}", op)


def _reduction(op: hlo.ReduceOp | hlo.ReduceWindowOp) -> Callable[..., Tensor]:
    adds = op.kind == "add"
    axes = tuple(k + 1 for k in op.dimensions.get_values()) if isinstance(op, hlo.ReduceOp) else ()
    window = op.window if isinstance(op, hlo.ReduceWindowOp) else None

    def run(x: Tensor, initial: Tensor) -> Tensor:
        # StableHLO leaves open how often the initial value is combined.
        if (initial != (0 if adds else -np.inf)).any():
            raise NmcError(f"expected {op.name} to start from {0 if adds else '-inf'}", op)
        if window is not None:
            return (sum_pool if adds else max_pool)(x, window)
        return x.sum(axes) if adds else x.max(axes)

    return run


@kernel_of.register
def loop(op: hlo.WhileOp) -> Kernel:
    test, body, count = Routine(op.cond.block), Routine(op.body.block), len(op.operands)
    # A loop of ours fills a tensor an entry at a time, so a longer one has been damaged.
    longest = max(max(hlo.dims(value), default=1) for value in op.operands)

    def run(*given: Tensor) -> Sequence[Tensor]:
        carried, outer = given[:count], given[count:]
        for _ in range(longest + 1):
            if not shared_number(test(*carried, *outer)[0]):
                return carried
            carried = body(*carried, *outer)
        raise NmcError(f"expected this loop to end within {longest} turns", op)

    return run
