"""`linalg.generic`, with all turns of its loops taken at once: each loop is an axis."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import TensorType
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.attrs import IteratorType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr
from xdsl.utils.hints import isa

from ...dialects.arrays import Tensor
from ...interpreter import kernels
from ...interpreter.arithmetic import Function, function_of
from ...support.diagnostics import NmcError
from .machine import Kernel, captured, kernel_of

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
        """With an axis for each loop, in their order."""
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
            return [self._whole(values[self._term])]
        if self._factors:
            axes = list(range(self._rank + 1))
            kept = [axis for axis in axes if axis - 1 not in self._reduced]
            lhs, rhs = (self._whole(values[value]) for value in self._factors)
            total = np.einsum(lhs, axes, rhs, axes, kept)
        else:
            axes = tuple(k + 1 for k in self._reduced)
            total = self._combiner.reduce(self._whole(values[self._term]), axes)
        return [self._combiner(given[count - 1], total)]

    def _whole(self, x: Tensor) -> Tensor:
        shape = (len(x) if x.ndim else 1, *(self._sizes[k] for k in range(self._rank)))
        return x if x.shape == shape else np.broadcast_to(x, shape)


@kernel_of.register
def generic(op: linalg.GenericOp) -> Kernel:
    return _Generic(op)
