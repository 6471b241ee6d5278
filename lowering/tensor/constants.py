"""Computing at compile time what does not depend on the inputs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ...dialects import nn
from ...dialects.arrays import Array, Shape, Tensor
from ...dialects.canonical import TENSOR_PATTERNS
from ...dialects.scans import Scans
from ...interpreter.evaluation import can_evaluate, evaluate
from ..rewriting import Pass
from .writing import apply_rules

# A result may be this large, or twice what it is made from. Beyond that, storing it costs more.
_ALWAYS_STORED = 1 << 22


def _stored(value: SSAValue) -> Array | None:
    maker = value.owner
    return nn.constant_value(maker.input if isinstance(maker, nn.BroadcastOp) else value)


def constant_of(value: SSAValue) -> Tensor | None:
    """The value of a constant, or of a broadcast of one."""
    stored = _stored(value)
    return None if stored is None else np.broadcast_to(stored.values, nn.shape_of(value))


def compact(values: Tensor, shape: Shape) -> Tensor:
    """Reshaped, and with size 1 on each axis along which nothing changes."""
    values = values.reshape(shape)
    for axis in range(len(shape)):
        if np.all(values == (first := values.take([0], axis))):
            values = first
    return values


def fold(new: Scans, op: Operation) -> Sequence[SSAValue] | None:
    if isinstance(op, nn.ConstantOp | nn.BroadcastOp) or not can_evaluate(op):
        return None
    operands = [x for value in op.operands if (x := constant_of(value)) is not None]
    if len(operands) < len(op.operands):
        return None
    held = sum(array.values.size for value in op.operands if (array := _stored(value)))
    if sum(math.prod(nn.shape_of(value)) for value in op.results) > max(_ALWAYS_STORED, 2 * held):
        return None
    results = evaluate(op, operands)
    return [*map(new.value, results)] if all(np.isfinite(x).all() for x in results) else None


def simplify(new: Scans, op: Operation) -> Sequence[SSAValue] | None:
    """Forms with a constant operand that have a plainer one."""
    if not isinstance(op, nn.MatmulOp | nn.SubOp | nn.PowOp):
        return None
    if (known := nn.constant_value(op.rhs)) is None:
        return None
    match op:
        case nn.MatmulOp() if known.values.ndim == 2:
            return [new.linear(op.lhs, known.values.T)]
        case nn.SubOp():
            return [new.add(op.lhs, -known.values)]
        case nn.PowOp() if op.lhs.type == op.result.type and known.is_all(2):
            return [new.mul(op.lhs, op.lhs)]
        case nn.PowOp() if op.lhs.type == op.result.type and known.is_all(3):
            return [new.mul(new.mul(op.lhs, op.lhs), op.lhs)]
        case _:
            return None


@dataclass(frozen=True)
class FoldConstants(Pass):
    """Compute each op whose operands are constants, and simplify some that have one.

    A broadcast, a much larger result and one that is not finite are left for run time.
    """

    name = "fold-constants"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_rules(op, fold, simplify, *TENSOR_PATTERNS)
