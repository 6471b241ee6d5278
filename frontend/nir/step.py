"""The block that holds one step, while it is being built."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from ...dialects import nn
from ...dialects.arrays import Array, Shape, Tensor
from ...dialects.syntax import shape_text
from ...support.limits import MAX_NEURONS
from ..notes import Notes
from ..options import ImportOptions
from .exporters import Clock, Exporter
from .graph import Graph, Node

_Op = TypeVar("_Op", bound=Operation)


def squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


class Step:
    """Emits verified ops, each located at the NIR node that it comes from."""

    def __init__(
        self, graph: Graph, exporter: Exporter, clock: Clock, options: ImportOptions, notes: Notes
    ) -> None:
        self.graph, self.exporter, self.clock = graph, exporter, clock
        self.options, self.notes = options, notes
        self.voltages: dict[str, SSAValue] = {}
        """Of the layers whose voltage is an output."""
        self.block = Block()
        self.next_states: dict[SSAValue, SSAValue] = {}
        self.remainders: dict[SSAValue, Tensor] = {}
        """For a Delay's output, the fraction of a step that rounding still owes each element."""

    def emit(self, node: Node, op: _Op) -> _Op:
        op.location = node.location
        self.block.add_op(op)
        op.verify_()
        if math.prod(shape := nn.shape_of(op.results[0])) > MAX_NEURONS:
            raise node.error(f"expected at most {MAX_NEURONS} elements, found {shape_text(shape)}")
        return op

    def argument(self, shape: Shape) -> BlockArgument:
        return self.block.insert_arg(nn.tensor(shape), len(self.block.args))

    def constant(self, node: Node, key: str, values: Tensor) -> SSAValue:
        return self.emit(node, nn.ConstantOp(Array.of(node.single(key, values)))).result

    def reshape(self, node: Node, x: SSAValue, shape: Shape) -> SSAValue:
        return x if nn.shape_of(x) == shape else self.emit(node, nn.ReshapeOp.to(x, shape)).result

    def reinterpret(self, node: Node, x: SSAValue, shape: Shape) -> SSAValue:
        """A reshape that the graph implies, noted unless the order of elements is beyond doubt."""
        before, after = squeezed(nn.shape_of(x)), squeezed(shape)
        if before != after and min(len(before), len(after)) > 1:
            found = shape_text(nn.shape_of(x))
            self.notes.add(node.name, f"its {found} input is read as {shape_text(shape)}")
        return self.reshape(node, x, shape)

    def align(
        self, node: Node, x: SSAValue, fields: Sequence[tuple[str, Tensor]]
    ) -> tuple[SSAValue, list[Tensor]]:
        """`x` and per-element fields, reshaped so that each field broadcasts to `x`."""
        largest = max((values for _, values in fields), key=lambda values: values.size)
        shape = nn.shape_of(x)
        own = squeezed(largest.shape)
        if largest.size == math.prod(shape) and len(own) > 1 and own != squeezed(shape):
            x = self.reinterpret(node, x, largest.shape)
        return x, [_fitted(node, key, values, nn.shape_of(x)) for key, values in fields]


def per_element(values: Tensor, shape: Shape) -> Tensor:
    """Aligned values in full, or a single one if they agree."""
    first = values.reshape(-1)[0]
    return np.asarray(first) if np.all(values == first) else np.broadcast_to(values, shape)


def _fitted(node: Node, key: str, values: Tensor, shape: Shape) -> Tensor:
    if values.size == 1:
        return values.reshape(())
    if values.size == math.prod(shape):
        return values.reshape(shape)
    own = values.shape[-len(shape) :]
    pairs = zip(reversed(own), reversed(shape), strict=False)
    if math.prod(own) != values.size or any(size not in (1, full) for size, full in pairs):
        raise node.error(
            f"expected '{key}' to match the input of shape {shape_text(shape)}, "
            f"found shape {shape_text(values.shape)}"
        )
    return values.reshape(own)
