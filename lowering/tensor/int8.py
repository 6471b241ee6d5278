"""Telling which tensors hold 8-bit integers."""

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...dialects import nn

KEEPS_VALUES = nn.ReshapeOp | nn.TransposeOp | nn.SliceOp | nn.BroadcastOp | nn.MaxPool2dOp


def is_int8(value: SSAValue) -> bool:
    """Whether `value` comes from an `nn.to_int8`, with only its elements moved or chosen since."""
    while isinstance(op := value.owner, KEEPS_VALUES | nn.FusedOp):
        value = op.yielded if isinstance(op, nn.FusedOp) else op.input
    return isinstance(op, nn.ToInt8Op)


def has_int8_operands(product: Operation) -> bool:
    def fits(value: SSAValue) -> bool:
        if (known := nn.constant_value(value)) is None:
            return is_int8(value)
        low, high = known.bounds
        return low >= -128 and high <= 127 and not np.any(known.values % 1)

    return any(map(is_int8, product.operands)) and all(map(fits, product.operands))
