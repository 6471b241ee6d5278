"""What an exported function records of its model: ports, steps and integer scales."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple, TypeGuard

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, StringAttr, TensorType, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

from ...support.diagnostics import NmcError
from .. import nn
from ..arrays import Shape, Tensor
from ..meta import from_attribute, to_attribute
from ..tosa import integer_type
from .networks import Port
from .tensors import OVER_TIME, tensor_ports

_EXPORTED = "nmc.exported"
COUNT = TensorType(i32, ())

CODINGS = "nmc.codings"


@dataclass(frozen=True)
class Block:
    """A model over time takes [batch, steps, *shape] for each input, and gives the like.

    If it `resumes`, its states follow both, and a last argument counts the steps to take.
    """

    batch: int
    steps: int
    resumes: bool


class Signature(NamedTuple):
    graph: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    block: Block | None
    states: list[Shape]


def is_exported(op: Operation) -> TypeGuard[FuncOp]:
    return isinstance(op, FuncOp) and _EXPORTED in op.attributes


def mark_exported(function: FuncOp, block: Block | None) -> None:
    function.attributes[_EXPORTED] = function.sym_name
    if block is not None:
        function.attributes[OVER_TIME] = to_attribute(asdict(block))


def signature_of(function: Operation) -> Signature:
    """What the attributes say, checked against the function's type."""
    if not is_exported(function) or len(function.body.blocks) != 1:
        raise NmcError(f"expected a function with a body, marked {_EXPORTED}", function)
    (inputs, outputs), name = tensor_ports(function), function.attributes[_EXPORTED]
    takes, gives = [*function.function_type.inputs], [*function.function_type.outputs]
    block, leading, carried = None, (), list[Attribute]()
    if OVER_TIME in function.attributes:
        try:
            block = Block(**from_attribute(function.attributes[OVER_TIME]))
            leading = int(block.batch), int(block.steps)
        except (TypeError, ValueError):
            raise NmcError(f"expected batch, steps and resumes in {OVER_TIME}", function) from None
        carried = gives[len(outputs) :] if block.resumes else []
    counted = [COUNT] if block and block.resumes else []
    for ports, rest, found in ((inputs, [*carried, *counted], takes), (outputs, carried, gives)):
        expected = [*(nn.tensor((*leading, *port.shape)) for port in ports), *rest]
        if found != expected:
            raise NmcError(
                f"the recorded ports call for ({', '.join(map(str, expected))}), "
                f"found ({', '.join(map(str, found))})",
                function,
            )
    states = [nn.shape_of(arg) for arg in function.args[len(inputs) :][: len(carried)]]
    graph = name if isinstance(name, StringAttr) else function.sym_name
    return Signature(graph.data, inputs, outputs, block, states)


@dataclass(frozen=True)
class Coding:
    """A port's float is `scale * (count - zero_point)`. The graph has its axes in this `order`."""

    scale: float
    zero_point: int
    order: Shape

    def encode(self, x: Tensor, bits: int) -> Tensor:
        """Quantise [samples, *shape] floats to integers of `bits`, in the graph's axis order."""
        counts = np.rint(x.astype(np.float64) / self.scale) + self.zero_point
        counts = np.clip(counts, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1).astype(integer_type(bits))
        return counts.transpose(0, *(axis + 1 for axis in self.order))

    def decode(self, counts: Tensor) -> Tensor:
        values = ((counts.astype(np.float64) - self.zero_point) * self.scale).astype(np.float32)
        return values.transpose(0, *(np.argsort(self.order) + 1).tolist())


def set_codings(function: FuncOp, codings: Sequence[Coding]) -> None:
    """Record the codings of the inputs, and then those of the outputs."""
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
