"""What an exported function records of its model, in attributes that any MLIR tool can carry."""

from dataclasses import asdict, dataclass
from typing import NamedTuple, TypeGuard

from xdsl.dialects.builtin import StringAttr, TensorType, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation

from ...support.diagnostics import NmcError
from .. import nn
from ..arrays import Shape
from ..meta import from_attribute, to_attribute
from .networks import Port
from .tensors import OVER_TIME, tensor_ports

_EXPORTED = "nmc.exported"
COUNT = TensorType(i32, ())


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
