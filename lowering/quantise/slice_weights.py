"""Building weights that are wider than a chip's synapses from several narrow ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.arrays import Tensor
from ...dialects.levels import FIXED_POINT, MAPPED
from ...dialects.neuron import Dense, ProjectionOp, Weights
from ...support.diagnostics import UsageError
from ..neuron import algebra
from ..rewriting import PatternPass


@dataclass
class SplitWideWeights(RewritePattern):
    """Replace a projection by its upper bits and the rest, each at a precision that is listed."""

    precisions: tuple[int, ...]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ProjectionOp, rewriter: PatternRewriter, /) -> None:
        if op.bits is None or op.bits in self.precisions:
            return
        limit, magnitude = 2 ** (max(self.precisions) - 1) - 1, int(op.weights.magnitude)
        shift = next(k for k in range(32) if magnitude <= limit << k)
        values = op.weights.values.astype(np.int32)
        upper = np.rint(values / 2**shift).astype(np.int32)
        slices = [(upper, op.exponent + shift), (values - (upper << shift), op.exponent)]
        rewriter.replace(op, [self._plane(op, *part) for part in slices if part[0].any()], [])

    def _plane(self, op: ProjectionOp, values: Tensor, exponent: int) -> ProjectionOp:
        need = int(abs(values).max()).bit_length() + 1
        bits = min((bits for bits in self.precisions if bits >= need), default=need)
        weights: Weights = op.weights.with_values(values.astype(np.int8 if need <= 8 else np.int32))
        if isinstance(weights, Dense) and weights.shape[1] > 1:
            weights = algebra.from_matrix(weights.matrix())
        return op.changed(weights=weights, exponent=exponent, bits=bits)


@dataclass(frozen=True)
class SliceWeights(PatternPass):
    """Store each quantised projection at one of `precisions`, as a sum of slices if it is wider."""

    name = "slice-weights"
    needs, leaves = (FIXED_POINT, MAPPED), ()
    repeat: ClassVar[bool] = True
    precisions: tuple[int, ...] = (8,)

    def patterns(self, module: ModuleOp) -> Sequence[RewritePattern]:
        if not 2 <= max(self.precisions, default=0) <= 32:
            raise UsageError(f"expected a widest precision in 2..32, found {list(self.precisions)}")
        return [SplitWideWeights(self.precisions)]
