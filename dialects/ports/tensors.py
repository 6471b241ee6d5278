"""The inputs and outputs of a tensor model, and whether their first axis is a batch."""

from collections.abc import Collection, Iterable, Sequence

from xdsl.dialects.builtin import ArrayAttr, MemRefType, UnitAttr, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.utils.hints import isa

from ...support.diagnostics import NmcError
from .. import nn, ssm
from ..device import input_ranges, is_step
from ..functions import is_tensor_model, port_names, returned
from ..loops import element_of
from ..neuron.models import Range
from ..nn import shape_of
from .networks import Port, ports_attribute

_BATCHED, _TAKES, _GIVES = "nmc.batched", "nmc.takes", "nmc.gives"
OVER_TIME = "nmc.over_time"
"""Marks a function of static shape that takes a block of steps of a model over time."""


def index_range(value: SSAValue) -> Range | None:
    """The indices that `value` may hold, if a gather reads it as such."""
    sizes: list[int] = []
    for use in value.uses:
        if isinstance(op := use.operation, nn.GatherOp) and use.index == 1:
            sizes.append(op.entries)
        elif isinstance(op, nn.ReshapeOp) and (inner := index_range(op.result)):
            sizes.append(inner[1] + 1)
    return (-min(sizes), min(sizes) - 1) if sizes else None


def tensor_ports(function: FuncOp) -> tuple[tuple[Port, ...], tuple[Port, ...]]:
    """The inputs and the outputs, of a tensor model or of what it has been lowered to."""
    if (is_tensor_model(function) or is_step(function)) and _GIVES not in function.attributes:
        for type in (*function.function_type.inputs, *function.function_type.outputs):
            if element_of(type) != f32:
                raise NmcError(f"expected a model to take and give f32, found {type}", function)
        takes, gives = port_names(function)
        ranges = input_ranges(function) if is_step(function) else {}
        return (
            tuple(
                Port(n, nn.shape_of(v), index_range(v) or ranges.get(v))
                for n, v in zip(takes, function.args, strict=True)
            ),
            tuple(Port(n, nn.shape_of(v)) for n, v in zip(gives, returned(function), strict=True)),
        )
    recorded = [function.attributes.get(key) for key in (_TAKES, _GIVES)]
    try:
        takes, gives = (
            tuple(map(Port.from_attribute, ports)) for ports in recorded if isa(ports, ArrayAttr)
        )
    except (TypeError, KeyError, IndexError, ValueError):
        raise NmcError(f"expected {_TAKES} and {_GIVES} to list ports", function) from None
    return takes, gives


def step_ports(model: FuncOp) -> tuple[tuple[Port, ...], tuple[Port, ...]]:
    """The inputs and the outputs of a model over time."""
    _, takes, gives = ssm.unpack_model(model)
    inputs = tuple(Port(name, nn.shape_of(x), index_range(x)) for name, x in takes.items())
    if isa(recorded := model.attributes.get(_TAKES), ArrayAttr):
        try:
            declared = [*map(Port.from_attribute, recorded)]
        except (TypeError, KeyError, IndexError, ValueError):
            raise NmcError(f"expected {_TAKES} to list ports", model) from None
        if [(p.name, p.shape) for p in declared] != [(p.name, p.shape) for p in inputs]:
            raise NmcError(f"expected {_TAKES} to list the inputs", model)
        inputs = tuple(declared)
    return inputs, tuple(Port(name, nn.shape_of(value)) for name, value in gives.items())


def record_step_inputs(model: FuncOp, inputs: Sequence[Port]) -> None:
    """Keep the ranges of a network's inputs, for which a function's types have no place."""
    model.attributes[_TAKES] = ports_attribute(inputs)


def record_step_ports(model: FuncOp, lowered: FuncOp) -> None:
    set_ports(lowered, *step_ports(model), batched=False)


def arena_size(lowered: FuncOp) -> int:
    """The bytes that a lowered tensor model works in. This checks its arguments, too."""
    types = [*lowered.function_type.inputs]
    expected = [MemRefType(f32, [port.size]) for ports in tensor_ports(lowered) for port in ports]
    if not types or types[:-1] != expected or not isa(arena := types[-1], MemRefType):
        listed = ", ".join(map(str, expected))
        raise NmcError(f"expected the arguments ({listed}) and then an arena", lowered)
    return arena.element_count()


def has_tensor_ports(function: FuncOp) -> bool:
    recorded = _GIVES in function.attributes
    return OVER_TIME not in function.attributes and (is_tensor_model(function) or recorded)


def is_batched(function: FuncOp) -> bool:
    """Whether the first axis of every input and output counts samples that do not mix."""
    if {_BATCHED, _GIVES} & function.attributes.keys() or not is_tensor_model(function):
        return _BATCHED in function.attributes
    counts = {nn.shape_of(value)[:1] for value in (*function.args, *returned(function))}
    if len(counts) > 1 or () in counts or not function.args:
        return False
    # With one row there is nothing to mix, whatever the ops.
    if counts == {(1,)} and min(len(nn.shape_of(value)) for value in function.args) > 1:
        return True
    rowed = follow_rows(function.body.ops, function.args)
    return rowed is not None and rowed.issuperset(returned(function))


def remember_batch(function: FuncOp) -> None:
    """Record whether the model is batched, before a rewrite that would hide that."""
    if is_batched(function):
        function.attributes[_BATCHED] = UnitAttr()


def set_ports(
    function: FuncOp, takes: Sequence[Port], gives: Sequence[Port], batched: bool
) -> None:
    for key, ports in ((_TAKES, takes), (_GIVES, gives)):
        function.attributes[key] = ports_attribute(ports)
    if batched:
        function.attributes[_BATCHED] = UnitAttr()


def record_ports(model: FuncOp, lowered: FuncOp) -> None:
    set_ports(lowered, *tensor_ports(model), is_batched(model))


def keeps_rows(op: Operation, rowed: Collection[SSAValue]) -> bool:
    """Whether row k of each result depends on row k alone of the operands that are `rowed`."""
    flags = [value in rowed for value in op.operands]
    count = next(shape_of(value)[0] for value in op.operands if value in rowed)
    if any(shape_of(result)[:1] != (count,) for result in op.results):
        return False
    rank = len(shape_of(op.results[0]))

    def fits(value: SSAValue) -> bool:
        """Whether it broadcasts over the rows, or has them."""
        shape = shape_of(value)
        return len(shape) == rank if value in rowed else len(shape) < rank or shape[0] == 1

    def same_in_each_row(value: SSAValue) -> bool:
        return count == 1 or (
            isinstance(maker := value.owner, nn.BroadcastOp) and fits(maker.input)
        )

    match op:
        case nn.ElementwiseOp() | nn.BroadcastOp():
            return all(map(fits, op.operands))
        case nn.ReshapeOp():
            return True
        case nn.LinearOp():
            return rank > 1 and not flags[1]
        case nn.MatmulOp():
            return all(map(fits, op.operands)) if rank > 2 else not flags[1]
        case nn.Conv2dOp():
            return rank > 3 and not flags[1]
        case nn.PoolOp():
            return rank > 2
        case nn.TransposeOp():
            return op.order.get_values()[0] == 0
        case nn.ReduceOp() | nn.SoftmaxOp() | nn.SliceOp():
            return op.dimension > 0
        case nn.ConcatOp():
            return op.dimension > 0 and all(v in rowed or same_in_each_row(v) for v in op.inputs)
        case nn.GatherOp():
            return flags == ([True, False] if op.dimension else [False, True])
        case ssm.SequenceOp():
            own = {*op.per_step, op.initial}
            return op.time_axis > 0 and all(
                (value in rowed or same_in_each_row(value)) if value in own else value not in rowed
                for value in op.operands
            )
        case _:
            return False


def follow_rows(ops: Iterable[Operation], start: Iterable[SSAValue]) -> set[SSAValue] | None:
    """All the values that have the rows of `start`, or None if some op mixes them."""
    rowed = set(start)
    for op in ops:
        if op.results and not rowed.isdisjoint(op.operands):
            if not keeps_rows(op, rowed):
                return None
            rowed.update(op.results)
    return rowed
