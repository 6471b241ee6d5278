"""What the ops of `linalg` compute, and those of `tensor` and `scf` around them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects import arith, scf, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseIntOrFPElementsAttr, TensorType
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.attrs import IteratorType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr
from xdsl.utils.hints import isa

from ...dialects.arrays import Tensor
from ...dialects.dense import dense_values
from ...dialects.nn import shape_of
from ...dialects.window import Window
from ...interpreter import kernels
from ...interpreter.arithmetic import Function, function_of
from ...interpreter.kernels import convolve, max_pool
from ...support.diagnostics import NmcError
from . import (
    Compute,
    Kernel,
    Routine,
    Spans,
    captured,
    each_sample,
    kernel_of,
    product,
    shared_number,
    updated,
)


def _checked(op: Operation, function: Compute | Callable[..., Tensor]) -> Kernel:
    """A kernel that checks its result's shape, as xDSL's verifiers compare few shapes."""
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
    return lambda *x: [np.asarray(value)[None]]


@kernel_of.register
def scalar(op: arith.IndexCastOp | arith.MinSIOp) -> Kernel:
    function = function_of(op)
    return lambda *x: [function(*x)]


@kernel_of.register
def extract(op: tensor.ExtractOp) -> Kernel:
    return lambda *x: [x[0][:, *map(shared_number, x[1:])]]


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
    return _checked(op, lambda *x: x[0].reshape(len(x[0]), *shape))


@kernel_of.register
def transpose(op: linalg.TransposeOp) -> Kernel:
    order = [0, *(int(axis) + 1 for axis in op.permutation.get_values())]
    return _checked(op, lambda *x: x[0].transpose(order))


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
    return _checked(op, lambda *x: x[2] + product(x[0], x[1]))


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


_COMBINERS: dict[str, np.ufunc] = {"arith.addf": np.add, "arith.maximumf": np.maximum}


def _erf(x: Tensor) -> Tensor:
    return kernels.evaluate("nn.erf", [x], {})[0]


# The loop level expands these into polynomials, so its interpreter lacks them.
_FUNCTIONS: dict[str, Function] = {
    "math.log": np.log,
    "math.log1p": np.log1p,
    "math.tanh": np.tanh,
    "math.erf": _erf,
}


class _Generic:
    def __init__(self, op: linalg.GenericOp) -> None:
        self._op, self._sizes = op, dict[int, int]()
        self._rank = len(op.iterator_types)
        if len(op.outputs) != 1 or len(op.indexing_maps) != len(op.operands):
            raise NmcError("expected one output, and an indexing map for each operand", op)
        maps = [attr.data.results for attr in op.indexing_maps]
        self._loops = [self._loops_of(*pair) for pair in zip(op.operands, maps, strict=True)]
        kinds = enumerate(op.iterator_types)
        self._reduced = [k for k, kind in kinds if kind.data == IteratorType.REDUCTION]
        kept = [k for k in range(self._rank) if k not in self._reduced]
        if self._loops[-1] != kept or sorted(self._sizes) != list(range(self._rank)):
            raise NmcError("expected the output to have each parallel loop, in order", op)
        *ops, last = op.body.block.ops
        self._takes, self._term = [*op.body.block.args, *captured(op)], last.operands[0]
        self._combiner = self._split_combiner(ops) if self._reduced else None
        self._factors: Sequence[SSAValue] = ()
        if self._combiner is np.add and len(ops) == 1 and isinstance(ops[0], arith.MulfOp):
            self._factors = ops.pop().operands
        self._steps = [(inner, self._function(inner)) for inner in ops]

    def _loops_of(self, value: SSAValue, indices: Sequence[AffineExpr]) -> list[int | None]:
        """The loop that indexes each axis, or None for an axis of one entry."""
        loops = [k.position if isinstance(k, AffineDimExpr) else None for k in indices]
        shape = value.type.get_shape() if isa(value.type, TensorType) else ()
        named = [k for k in loops if k is not None]
        if (
            len(shape) != len(loops)
            or len(set(named)) != len(named)
            or any(
                (size, index) != (1, AffineExpr.constant(0))
                if k is None
                else self._sizes.setdefault(k, size) != size
                for k, size, index in zip(loops, shape, indices, strict=True)
            )
        ):
            raise NmcError(f"the indexing map of {value.type} does not fit the loops", self._op)
        return loops

    def _split_combiner(self, ops: list[Operation]) -> np.ufunc:
        total = self._op.body.block.args[-1]
        if not (
            ops
            and ops[-1] is self._term.owner
            and ops[-1].name in _COMBINERS
            and total.has_one_use()
            and total in ops[-1].operands
        ):
            raise NmcError("expected a reduction to end in a sum or a maximum", self._op)
        last = ops.pop()
        self._term = last.operands[last.operands[0] is total]
        return _COMBINERS[last.name]

    def _function(self, op: Operation) -> Function:
        if isinstance(op, linalg.IndexOp):
            if (loop := op.dim.value.data) not in self._sizes:
                raise NmcError(f"there is no loop {loop}", op)
            return partial(self._placed, np.arange(self._sizes[loop])[None], [loop])
        if isinstance(op, tensor.ExtractOp):
            return self._extract
        return _FUNCTIONS.get(op.name) or function_of(op)

    def _extract(self, table: Tensor, *indices: Tensor) -> Tensor:
        return table[np.arange(len(table)).reshape(-1, *[1] * self._rank), *indices]

    def _placed(self, x: Tensor, loops: Sequence[int | None]) -> Tensor:
        """`x` transposed and reshaped to have an axis for each loop, in their order."""
        order = sorted(range(len(loops)), key=lambda axis: loops[axis] or 0)
        sizes = [self._sizes[k] if k in loops else 1 for k in range(self._rank)]
        return x.transpose(0, *(axis + 1 for axis in order)).reshape(len(x), *sizes)

    def __call__(self, *given: Tensor) -> list[Tensor]:
        count = len(self._loops)
        placed = [*map(self._placed, given, self._loops), *given[count:]]
        values: dict[SSAValue, Any] = dict(zip(self._takes, placed, strict=True))
        for value in self._takes[count:]:
            if not isa(value.type, TensorType):
                values[value] = self._placed(values[value], [])
        for op, function in self._steps:
            values[op.results[0]] = function(*[values[value] for value in op.operands])
        if self._combiner is None:
            return [self._broadcast(values[self._term])]
        if self._factors:
            axes = list(range(self._rank + 1))
            kept = [axis for axis in axes if axis - 1 not in self._reduced]
            lhs, rhs = (self._broadcast(values[value]) for value in self._factors)
            total = np.einsum(lhs, axes, rhs, axes, kept)
        else:
            axes = tuple(k + 1 for k in self._reduced)
            total = self._combiner.reduce(self._broadcast(values[self._term]), axes)
        return [self._combiner(given[count - 1], total)]

    def _broadcast(self, x: Tensor) -> Tensor:
        shape = (len(x) if x.ndim else 1, *(self._sizes[k] for k in range(self._rank)))
        return x if x.shape == shape else np.broadcast_to(x, shape)


@kernel_of.register
def generic(op: linalg.GenericOp) -> Kernel:
    return _Generic(op)
