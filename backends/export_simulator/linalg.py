"""What the named ops of `linalg` compute, and those of `tensor` and `scf` around them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import arith, scf, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseIntOrFPElementsAttr
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Operation
from xdsl.utils.hints import isa

from ...dialects.arrays import Tensor
from ...dialects.dense import dense_values
from ...dialects.nn import shape_of
from ...dialects.window import Window
from ...interpreter.arithmetic import function_of
from ...interpreter.kernels import convolve, max_pool
from ...support.diagnostics import NmcError
from .machine import Kernel, Routine, Spans, each_sample, kernel_of, product, shared_number, updated


def _checked(op: Operation, function: Callable[..., Tensor]) -> Kernel:
    """xDSL's verifiers compare few shapes, so each result is held against its type."""
    shape = shape_of(op.results[0])

    def run(*operands: Tensor) -> list[Tensor]:
        if (y := function(*operands)).shape[1:] != shape:
            raise NmcError(f"{op.name} gives {list(y.shape[1:])}, but declares {list(shape)}", op)
        return [y]

    return run


@kernel_of.register
def constant(op: arith.ConstantOp) -> Kernel:
    attr = op.value
    value = dense_values(attr) if isa(attr, DenseIntOrFPElementsAttr) else function_of(op)()
    return lambda: [np.asarray(value)[None]]


@kernel_of.register
def scalar(op: arith.IndexCastOp | arith.MinSIOp) -> Kernel:
    function = function_of(op)

    def run(*operands: Tensor) -> list[Tensor]:
        return [function(*operands)]

    return run


@kernel_of.register
def extract(op: tensor.ExtractOp) -> Kernel:
    def run(x: Tensor, *indices: Tensor) -> list[Tensor]:
        return [x[:, *map(shared_number, indices)]]

    return run


@kernel_of.register
def fill(op: tensor.EmptyOp | linalg.FillOp) -> Kernel:
    shape = shape_of(op.results[0])
    # An empty tensor holds NaN, so that code which reads what it has not written shows.
    unset = np.full(1, np.nan, np.float32)

    def run(number: Tensor = unset, _: Tensor | None = None) -> Tensor:
        return np.broadcast_to(number.reshape(-1, *[1] * len(shape)), (len(number), *shape))

    return _checked(op, run)


@kernel_of.register
def same_elements(op: tensor.CollapseShapeOp | tensor.ExpandShapeOp | linalg.CopyOp) -> Kernel:
    shape = shape_of(op.results[0])

    def run(x: Tensor, *_: Tensor) -> Tensor:
        return x.reshape(len(x), *shape)

    return _checked(op, run)


@kernel_of.register
def transpose(op: linalg.TransposeOp) -> Kernel:
    order = [0, *(int(axis) + 1 for axis in op.permutation.get_values())]

    def run(x: Tensor, _: Tensor) -> Tensor:
        return x.transpose(order)

    return _checked(op, run)


@kernel_of.register
def sliced(op: tensor.ExtractSliceOp | tensor.InsertSliceOp) -> Kernel:
    lists: list[Any] = [
        a.get_values() for a in (op.static_offsets, op.static_sizes, op.static_strides)
    ]
    if op.sizes or op.strides:
        raise NmcError("expected a slice of static sizes and strides", op)

    def spans(offsets: Iterator[Tensor]) -> Spans:
        firsts = [shared_number(next(offsets)) if k == DYNAMIC_INDEX else k for k in lists[0]]
        return [slice(k, k + n * step, step) for k, n, step in zip(firsts, *lists[1:], strict=True)]

    def run(x: Tensor, *rest: Tensor) -> Tensor:
        if isinstance(op, tensor.ExtractSliceOp):
            return x[:, *spans(iter(rest))]
        return updated(rest[0], x, spans(iter(rest[1:])))

    return _checked(op, run)


@kernel_of.register
def matmul(op: linalg.MatmulOp) -> Kernel:
    if [attr.data for attr in op.indexing_maps] != list(op.get_default_indexing_maps()):
        raise NmcError("expected a linalg.matmul with its usual indexing maps", op)

    def run(lhs: Tensor, rhs: Tensor, into: Tensor) -> Tensor:
        return into + product(lhs, rhs)

    return _checked(op, run)


@kernel_of.register
def windowed(
    op: linalg.Conv2DNchwFchwOp | linalg.Conv2DNgchwGfchwOp | linalg.PoolingNchwMaxOp,
) -> Kernel:
    stride, dilation = (tuple(map(int, attr.get_values())) for attr in (op.strides, op.dilations))
    window = Window(shape_of(op.inputs[1])[-2:], stride, dilation=dilation)
    groups = shape_of(op.inputs[1])[0] if isinstance(op, linalg.Conv2DNgchwGfchwOp) else 1

    def convolved(x: Tensor, kernel: Tensor) -> Tensor:
        images = x.reshape(*x.shape[:2], -1, *x.shape[-2:])
        y = convolve(images, kernel.reshape(-1, *kernel.shape[-3:]), window, groups)
        return y.reshape(*x.shape[:-3], -1, *y.shape[-2:])

    def run(x: Tensor, kernel: Tensor, into: Tensor) -> Tensor:
        if isinstance(op, linalg.PoolingNchwMaxOp):
            return np.maximum(into, max_pool(x, window))
        return into + each_sample(convolved, x, kernel)

    return _checked(op, run)


@kernel_of.register
def loop(op: scf.ForOp) -> Kernel:
    body, count = Routine(op.body.block), len(op.iter_args)

    def run(*given: Tensor) -> Sequence[Tensor]:
        carried, outer = given[3 : 3 + count], given[3 + count :]
        for index in range(*map(shared_number, given[:3])):
            carried = body(np.array([index]), *carried, *outer)
        return carried

    return run
