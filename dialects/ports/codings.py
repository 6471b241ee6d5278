"""How the floats that users hold become a graph's integers, and come back."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
from xdsl.dialects.builtin import ArrayAttr
from xdsl.dialects.func import FuncOp
from xdsl.utils.hints import isa

from ...support.diagnostics import NmcError
from ..arrays import Shape, Tensor
from ..meta import from_attribute, to_attribute
from ..tosa import integer_type

CODINGS = "nmc.codings"


@dataclass(frozen=True)
class Coding:
    """A port's float is `scale * (count - zero_point)`. The graph has its axes in this `order`."""

    scale: float
    zero_point: int
    order: Shape

    def encode(self, x: Tensor, bits: int) -> Tensor:
        """Of [samples, *shape]."""
        counts = np.rint(x.astype(np.float64) / self.scale) + self.zero_point
        counts = np.clip(counts, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1).astype(integer_type(bits))
        return counts.transpose(0, *(axis + 1 for axis in self.order))

    def decode(self, counts: Tensor) -> Tensor:
        values = ((counts.astype(np.float64) - self.zero_point) * self.scale).astype(np.float32)
        return values.transpose(0, *(np.argsort(self.order) + 1).tolist())


def set_codings(function: FuncOp, codings: Sequence[Coding]) -> None:
    """Those of the inputs, then those of the outputs."""
    function.attributes[CODINGS] = to_attribute([asdict(coding) for coding in codings])


def codings_of(function: FuncOp) -> list[Coding]:
    types = function.function_type
    try:
        listed = function.attributes[CODINGS]
        codings = [
            Coding(float(entry["scale"]), int(entry["zero_point"]), tuple(entry["order"]))
            for entry in (map(from_attribute, listed) if isa(listed, ArrayAttr) else ())
        ]
        if len(codings) == len(types.inputs) + len(types.outputs) and all(
            0 < c.scale < math.inf and sorted(c.order) == list(range(len(c.order))) for c in codings
        ):
            return codings
    except (KeyError, TypeError, ValueError):
        pass
    raise NmcError(
        f"expected {CODINGS} to give each port a scale, a zero point and an order", function
    )
