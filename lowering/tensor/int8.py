"""Scales for 8-bit tensors, and telling which tensors are such."""

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...dialects import nn
from ...dialects.arrays import Tensor

LARGEST = 127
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
        return low >= -LARGEST - 1 and high <= LARGEST and not np.any(known.values % 1)

    return any(map(is_int8, product.operands)) and all(map(fits, product.operands))


def activation_scale(seen: Tensor, largest: int = LARGEST) -> float:
    """What a count stands for: the choice that clips and rounds `seen` with the least error."""
    sizes = np.abs(seen[seen != 0]).astype(np.float64)
    if not sizes.size:
        return 1.0
    trials = sizes.max() / largest * np.geomspace(1, 0.25, 17)
    clipped = sizes[sizes > trials[-1] * largest]
    errors = [
        np.square(np.maximum(clipped - scale * largest, 0)).sum() + sizes.size * scale**2 / 12
        for scale in trials
    ]
    return float(np.float32(trials[np.argmin(errors)]))


def rounded_weights(weights: Tensor, axis: int = 0) -> tuple[Tensor, Tensor]:
    """Whole weights within ±127, and a scale for each entry of `axis`, with the other axes kept."""
    others = tuple(k for k in range(weights.ndim) if k != axis % weights.ndim)
    peaks = np.abs(weights).max(axis=others, keepdims=True).astype(np.float64)
    scales = np.where(peaks > 0, peaks, 1) / LARGEST
    return np.rint(weights / scales), scales


def affine_scale(seen: Tensor, low: float, high: float) -> tuple[float, int]:
    """The scale and zero point that clip and round `seen` with the least error, in 256 counts.

    `seen` may be a part of the values, whose extremes are `low` and `high`. Zero stays exact.
    """
    values, shrink = seen[seen != 0].astype(np.float64), np.geomspace(1, 0.25, 17)
    lows, highs = min(low, 0) * shrink, max(high, 0) * shrink
    if lows[0] == highs[0]:
        return 1.0, 0

    def clipped(sizes: Tensor, limits: Tensor) -> Tensor:
        tail = sizes[sizes > limits[-1]]
        return np.array([np.square(np.maximum(tail - limit, 0)).sum() for limit in limits])

    scales = (highs - lows[:, None]) / 255
    errors = (
        clipped(-values, -lows)[:, None] + clipped(values, highs) + values.size * scales**2 / 12
    )
    row, column = divmod(int(np.argmin(errors)), len(shrink))
    return float(scales[row, column]), round(-lows[row] / scales[row, column]) - LARGEST - 1
