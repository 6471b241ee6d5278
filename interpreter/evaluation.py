"""Computing an op on tensors with numpy, for the reference engine and for constant folding."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import DenseArrayBase, IntegerType
from xdsl.ir import Operation, SSAValue
from xdsl.utils.hints import isa

from ..dialects import nn
from ..dialects.arrays import Tensor
from ..dialects.meta import from_attribute
from ..support.diagnostics import NmcError
from . import kernels


def can_evaluate(op: Operation) -> bool:
    return isinstance(op, nn.ConstantOp | nn.FusedOp) or op.name in kernels.KERNELS


def keywords_of(op: Operation) -> dict[str, Any]:
    """What the op's kernel takes besides its operands, as plain data."""
    keywords = {
        key: list(attr.get_values())
        if isa(attr, DenseArrayBase[IntegerType])
        else from_attribute(attr)
        for key, attr in op.properties.items()
    }
    return keywords | {"shape": list(nn.shape_of(op.results[0]))}


def evaluate(op: Operation, operands: Sequence[Tensor]) -> list[Tensor]:
    if isinstance(op, nn.ConstantOp):
        return [op.value.values]
    if isinstance(op, nn.FusedOp):
        values: dict[SSAValue, Tensor] = dict(zip(op.body.block.args, operands, strict=True))
        for step in op.steps:
            (values[step.results[0]],) = evaluate(step, [values[v] for v in step.operands])
        return [np.broadcast_to(values[op.yielded], nn.shape_of(op.result))]
    if not can_evaluate(op):
        raise NmcError(f"the reference engine cannot run {op.name}", op)
    try:
        return kernels.evaluate(op.name, operands, keywords_of(op))
    except np.linalg.LinAlgError:
        raise NmcError(f"{op.name} meets a matrix that has no inverse", op) from None


def known_value(value: SSAValue) -> Tensor | None:
    """The value, if constants alone decide it. This computes it anew each time."""
    pending, found = [value], dict[SSAValue, Tensor]()
    while pending:
        if not isinstance(op := pending[-1].owner, Operation) or not can_evaluate(op):
            return None
        if missing := [operand for operand in op.operands if operand not in found]:
            pending += missing
        elif pending.pop() not in found:
            found.update(
                zip(op.results, evaluate(op, [found[v] for v in op.operands]), strict=True)
            )
    return found[value]
