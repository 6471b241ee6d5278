"""A formula for one element, as StableHLO ops on whole tensors."""

import math as real
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import FloatAttr, TensorType, f32
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.utils.hints import isa

from ...dialects import stablehlo as hlo
from ...dialects.dense import dense
from ...dialects.scalar import Scalar, call
from ...dialects.syntax import integers
from ...dialects.tensors import Tensors
from ...support.diagnostics import NmcError

Formula: TypeAlias = Callable[..., Scalar]

_NAMES = {
    "arith.addf": "add",
    "arith.subf": "subtract",
    "arith.mulf": "multiply",
    "arith.divf": "divide",
    "arith.maximumf": "maximum",
    "arith.minimumf": "minimum",
    "arith.andi": "and",
    "math.absf": "abs",
    "math.exp": "exponential",
    "math.log": "log",
    "math.log1p": "log_plus_one",
    "math.sqrt": "sqrt",
    "math.sin": "sine",
    "math.cos": "cosine",
    "math.tanh": "tanh",
    "math.floor": "floor",
    "math.roundeven": "round_nearest_even",
    "math.powf": "power",
}
_SERIES = [2 / real.sqrt(real.pi) * (-1) ** n / (real.factorial(n) * (2 * n + 1)) for n in range(7)]
# Abramowitz and Stegun, formula 7.1.26.
_TAIL = (0, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)
_TAIL_SCALE = 0.3275911


def _polynomial(x: Scalar, coefficients: Sequence[float]) -> Scalar:
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _erf(x: Scalar) -> Scalar:
    """StableHLO has none. The series keeps the digits of small values."""
    size, square = call(math.AbsFOp, x), x * x
    tail = _polynomial(x.like(1) / (size * _TAIL_SCALE + 1), _TAIL) * call(math.ExpOp, 0 - square)
    return (size < 0.6).select(_polynomial(square, _SERIES) * x, (x < 0).select(tail - 1, 1 - tail))


def signed_like(size: Scalar, x: Scalar) -> Scalar:
    return (x < 0).select(size * -1, size)


def spread(new: Tensors, x: SSAValue, shape: Sequence[int], first: int | None = None) -> SSAValue:
    """Broadcast `x`, whose axes become those from `first` on: by default the last ones."""
    if (given := hlo.dims(x)) == tuple(shape):
        return x
    first = len(shape) - len(given) if first is None else first
    axes = integers(range(first, first + len(given)))
    op = hlo.BroadcastInDimOp.of(x, like=TensorType(f32, shape), broadcast_dimensions=axes)
    return new.insert(op).result


def mapped(new: Tensors, formula: Formula, operands: Sequence[SSAValue]) -> SSAValue:
    """Apply `formula` to each element of f32 tensors of one shape."""
    block = Block(arg_types=[f32] * len(operands))
    builder = Builder(InsertPoint.at_end(block))
    result = formula(*(Scalar(builder, arg) for arg in block.args)).value
    values = dict[SSAValue, SSAValue](zip(block.args, operands, strict=True))
    for op in block.ops:
        given = [values[value] for value in op.operands]
        values[op.results[0]] = _on_tensors(new, op, given, hlo.dims(operands[0]))
    return values[result]


def _on_tensors(
    new: Tensors, op: Operation, x: Sequence[SSAValue], shape: Sequence[int]
) -> SSAValue:
    match op:
        case arith.ConstantOp() if isa(op.value, FloatAttr):
            number = hlo.ConstantOp.of(value=dense(np.array(op.value.value.data, np.float32)))
            return spread(new, new.insert(number).result, shape)
        case math.ErfOp():
            return mapped(new, _erf, x)
        case arith.CmpfOp():
            relation = arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data][1:].upper()
            direction = hlo.DirectionAttr(hlo.Direction(relation))
            return new.insert(hlo.CompareOp.of(*x, comparison_direction=direction)).result
        case arith.SelectOp():
            return new.insert(hlo.SelectOp.of(*x)).result
        case arith.FPToSIOp():
            return new.insert(hlo.ConvertOp.of(*x, like=hlo.INDEX)).result
        case _ if op.name in _NAMES:
            return new.insert(hlo.ELEMENTWISE[_NAMES[op.name]].of(*x)).result
        case _:
            raise NmcError(f"{op.name} has no form in StableHLO")
