"""Functions that are models: the names of their ports, and telling the kinds apart."""

from collections.abc import Sequence
from typing import TypeGuard

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr, TensorType
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.utils.hints import isa

from ..support.diagnostics import NmcError

_PORT_NAME = "nmc.name"
KERNEL = "nmc.kernel"


def name_ports(function: FuncOp, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    function.arg_attrs, function.res_attrs = (
        ArrayAttr([DictionaryAttr({_PORT_NAME: StringAttr(port)}) for port in names])
        for names in (inputs, outputs)
    )


def port_names(function: FuncOp) -> tuple[list[str], list[str]]:
    """The names of the inputs, and of the outputs."""

    def names(attrs: ArrayAttr[DictionaryAttr] | None, count: int, default: str) -> list[str]:
        given = [entry.data.get(_PORT_NAME) for entry in attrs or ()] + [None] * count
        return [
            name.data if isinstance(name, StringAttr) else f"{default}{index if count > 1 else ''}"
            for index, name in enumerate(given[:count])
        ]

    takes = names(function.arg_attrs, len(function.function_type.inputs), "input")
    gives = names(function.res_attrs, len(function.function_type.outputs), "output")
    if len(set(takes)) < len(takes) or len(set(gives)) < len(gives):
        raise NmcError("expected each input and each output to have its own name", function)
    return takes, gives


def is_tensor_model(op: Operation) -> TypeGuard[FuncOp]:
    """Whether `op` is a function from tensors of static shape to others."""
    if not isinstance(op, FuncOp) or len(op.body.blocks) != 1:
        return False
    types = [*op.function_type.inputs, *op.function_type.outputs]
    return bool(op.function_type.outputs) and all(
        isa(type, TensorType) and type.has_static_shape() for type in types
    )


def is_kernel(op: Operation) -> bool:
    """Whether `op` is a function that is there for the model to call."""
    return KERNEL in op.attributes


def callees(function: FuncOp) -> list[FuncOp]:
    """The other functions of its module that it reaches, in their order."""
    ops = function.parent.ops if function.parent else ()
    by_name = {op.sym_name.data: op for op in ops if isinstance(op, FuncOp)}
    reached, pending = {function}, [function]
    while pending:
        names = {op.callee.string_value() for op in pending.pop().walk() if isinstance(op, CallOp)}
        pending += {by_name[name] for name in names if name in by_name} - reached
        reached.update(pending)
    return [op for op in by_name.values() if op in reached and op is not function]


def runnable_symbols(module: ModuleOp) -> dict[str, Operation]:
    """The functions and networks of a module, by name."""
    names = ((op.properties.get("sym_name"), op) for op in module.ops if op.name != "neuron.model")
    return {name.data: op for name, op in names if isinstance(name, StringAttr)}


def entry_points(module: ModuleOp) -> list[Operation]:
    """The ops with a name that no other calls. If all are called, they are the public ones."""
    named = [op for op in runnable_symbols(module).values() if not is_kernel(op)]
    if len(named) < 2:
        return named
    called = {callee for op in named if isinstance(op, FuncOp) for callee in callees(op)}
    public = [op for op in named if op.properties.get("sym_visibility") != StringAttr("private")]
    return [op for op in named if op not in called] or public


def returned(function: FuncOp) -> Sequence[SSAValue]:
    last = function.body.block.last_op
    assert isinstance(last, ReturnOp)
    return last.operands


def function_from(name: str, block: Block, results: Sequence[SSAValue]) -> FuncOp:
    """Make a block that has no terminator yet the body of a function."""
    block.add_op(ReturnOp(*results))
    return FuncOp(name, (block.arg_types, [value.type for value in results]), Region(block))


def outline(name: str, ops: Sequence[Operation]) -> tuple[FuncOp, list[SSAValue], list[SSAValue]]:
    """A function that holds copies of `ops`, with the values that it stands for taking and giving.

    Constants from outside are copied in.
    """
    inside = set(ops)
    read = dict.fromkeys(v for op in ops for v in op.operands if v.owner not in inside)
    constants = [
        v.owner for v in read if isinstance(v.owner, Operation) and v.owner.name == "nn.constant"
    ]
    takes = [value for value in read if value.owner not in constants]
    gives = [v for op in ops for v in op.results if any(u.operation not in inside for u in v.uses)]
    block = Block(arg_types=[value.type for value in takes])
    copies: dict[SSAValue, SSAValue] = dict(zip(takes, block.args, strict=True))
    block.add_ops([op.clone(copies) for op in (*constants, *ops)])
    return function_from(name, block, [copies[value] for value in gives]), takes, [*gives]


def needed_for(function: FuncOp, values: Sequence[SSAValue]) -> list[Operation]:
    """The ops that compute `values`, in order."""
    wanted, ops = set(values), list[Operation]()
    for op in reversed(function.body.block.ops):
        if not wanted.isdisjoint(op.results):
            wanted.update(op.operands)
            ops.append(op)
    return ops[::-1]


def giving(function: FuncOp, values: Sequence[SSAValue]) -> FuncOp:
    """A copy of a tensor model that gives `values`, and computes nothing else."""
    block = Block(arg_types=function.body.block.arg_types)
    copies: dict[SSAValue, SSAValue] = dict(zip(function.args, block.args, strict=True))
    block.add_ops([op.clone(copies) for op in needed_for(function, values)])
    copy = function_from(function.sym_name.data, block, [copies[value] for value in values])
    name_ports(copy, port_names(function)[0], [f"value{k}" for k in range(len(values))])
    return copy
