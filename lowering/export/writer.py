"""What a dialect must be able to write, for a model to be exported to it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Self

import numpy as np
from xdsl.dialects import math
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint

from ...dialects import nn
from ...dialects.arrays import Tensor
from ...dialects.scalar import Scalar, call
from ...dialects.tensors import Tensors


class Writer(Tensors, ABC):
    """Writes a target's loops and constants, beside `nn` ops that are converted later."""

    DIALECTS: ClassVar[tuple[str, ...]]

    @abstractmethod
    def loop(
        self,
        count: int,
        live: SSAValue | None,
        initial: Sequence[SSAValue],
        body: Callable[[Self, SSAValue, Sequence[SSAValue]], Sequence[SSAValue]],
    ) -> Sequence[SSAValue]:
        """Carry tensors through `count` runs of `body`, or `live` (a tensor<i32>) if fewer."""

    @abstractmethod
    def take(self, x: SSAValue, axis: int, index: SSAValue) -> SSAValue:
        """The entry at a loop's index. The axis stays, with size 1."""

    @abstractmethod
    def put(self, into: SSAValue, x: SSAValue, axis: int, index: SSAValue) -> SSAValue:
        """The inverse of `take`."""

    @abstractmethod
    def constant(self, values: Tensor) -> SSAValue: ...

    def inside(self, block: Block) -> Self:
        return type(self)(InsertPoint.at_end(block), self.location)


def known_places(op: nn.GatherOp) -> Tensor | None:
    """A gather's indices as i32 from the start of the axis, if they are constants."""
    known = nn.constant_value(op.indices)
    return None if known is None else np.asarray(known.values.astype(np.int32) % op.entries)


def place_of(index: Scalar, entries: int) -> tuple[Scalar, Scalar]:
    """Whether an f32 index names an entry, and a place that is safe to read either way."""
    inside = (index.like(-entries) <= index) & (index < entries)
    valid = inside & index.equals(call(math.FloorOp, index))
    return valid, valid.select((index < 0).select(index + entries, index), index.like(0))
