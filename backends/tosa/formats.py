"""Choosing the bits, scale and zero point of each tensor, from the calibration data."""

import math
from dataclasses import dataclass, field

import numpy as np
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import OpResult, SSAValue

from ...dialects import nn
from ...dialects.arrays import Tensor
from ...dialects.turns import giving
from ...interpreter.execution.offloading import in_chunks
from ...interpreter.execution.signals import calibration_samples
from ...lowering.tensor.constants import constant_of
from ...lowering.tensor.int8 import KEEPS_VALUES, affine_scale
from ...support.diagnostics import NmcError
from .writer import Format

Product = nn.Conv2dOp | nn.LinearOp | nn.MatmulOp
WIDE_HEADROOM = 4
_RESULT_HEADROOM = 1.25
# What the float model may spend on calibration, and what is kept of it.
_MOST_ROWS, _FEWEST_ROWS = 1024, 16
_OPS_RUN, _VALUES_COMPUTED, _VALUES_KEPT = 1 << 16, 1 << 29, 1 << 25


@dataclass
class Seen:
    low: float = math.inf
    high: float = -math.inf
    nearest_zero: float = math.inf
    parts: list[Tensor] = field(default_factory=list[Tensor])
    """An even selection of the values."""
    means: list[Tensor] = field(default_factory=list[Tensor])
    """If a product reads it: the mean over samples, for each chunk of them."""

    @property
    def peak(self) -> float:
        return max(-self.low, self.high)


def survey(function: FuncOp) -> dict[SSAValue, Seen]:
    """Every value of the float model. Few are held at once, so large models get many samples."""
    values: list[SSAValue] = [*function.args, *(v for op in function.body.ops for v in op.results)]
    seen = {value: Seen() for value in values if constant_of(value) is None}
    total = sum(math.prod(nn.shape_of(value)) for value in seen)
    rows = max(_FEWEST_ROWS, min(_MOST_ROWS, _OPS_RUN // len(seen), _VALUES_COMPUTED // total))
    samples = calibration_samples(function, rows)
    random, kept = np.random.default_rng(0), min(1 << 20, _VALUES_KEPT // len(seen))
    for chunk in in_chunks(giving(function, list(seen)), samples, "reference"):
        for (value, known), x in zip(seen.items(), chunk, strict=True):
            if not np.isfinite(x).all():
                raise NmcError(
                    "the calibration data drives the float model to infinity or NaN",
                    value.op if isinstance(value, OpResult) else function,
                )
            known.low, known.high = min(known.low, float(x.min())), max(known.high, float(x.max()))
            known.nearest_zero = min(known.nearest_zero, float(np.abs(x).min()))
            share = max(1, kept * len(x) // len(samples[0]))
            known.parts.append(x.ravel() if x.size <= share else random.choice(x.ravel(), share))
            if any(isinstance(use.operation, Product) for use in value.uses):
                known.means.append(x.mean(axis=0))
    return seen


def _reaches(value: SSAValue, reader: object) -> bool:
    """Whether an op of that kind reads `value`, with at most its elements moved in between."""
    for use in value.uses:
        op = use.operation
        if reader is ReturnOp and isinstance(op, ReturnOp):
            return True
        if reader is Product and isinstance(op, Product):
            return True
        moves = isinstance(op, KEEPS_VALUES) or (
            isinstance(op, nn.ConcatOp) and value.has_one_use()
        )
        if moves and _reaches(op.results[0], reader):
            return True
    return False


def feeds_product(value: SSAValue) -> bool:
    return _reaches(value, Product)


def is_result(value: SSAValue) -> bool:
    return _reaches(value, ReturnOp)


def _joined_into(value: SSAValue, bits: int) -> SSAValue:
    """Parts that take the format of their whole need no rescale to be joined."""
    for use in value.uses:
        if isinstance(op := use.operation, nn.ConcatOp) and (bits == 16 or value.has_one_use()):
            return _joined_into(op.result, bits)
    return value


class Formats:
    """8 bits have a zero point, and clip rare values. 16 leave room above all that was seen."""

    def __init__(self, function: FuncOp) -> None:
        self.seen = survey(function)
        self._chosen: dict[tuple[SSAValue, int], Format] = {}

    def of(self, value: SSAValue, bits: int, reach: float = math.inf) -> Format:
        """`reach` is a size that the value cannot exceed."""
        if (whole := _joined_into(value, bits)) is not value or isinstance(
            whole.owner, nn.ConcatOp
        ):
            reach = math.inf
        if (whole, bits) not in self._chosen:
            self._chosen[whole, bits] = self._choose(whole, bits, reach)
        return self._chosen[whole, bits]

    def _choose(self, value: SSAValue, bits: int, reach: float) -> Format:
        if (known := constant_of(value)) is not None:
            return constant_format(known, bits)
        seen = self.seen[value]
        if not seen.peak:
            return Format(bits, (reach if 0 < reach < math.inf else 1) / (2 ** (bits - 1) - 1))
        if bits == 16:
            return Format(16, min(reach or math.inf, WIDE_HEADROOM * seen.peak) / 32767)
        if is_result(value) and not feeds_product(value):
            # The greatest score is the one that matters most, so none is clipped.
            room = min(_RESULT_HEADROOM, max(1, reach / seen.peak))
            return Format(8, *affine_scale(np.zeros(0), room * seen.low, room * seen.high))
        return Format(8, *affine_scale(np.concatenate(seen.parts), seen.low, seen.high))


def constant_format(values: Tensor, bits: int) -> Format:
    return Format(bits, (float(np.abs(values).max()) or 1) / (2 ** (bits - 1) - 1))
