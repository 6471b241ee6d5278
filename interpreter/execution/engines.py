"""Choosing the executable for an op's level and an engine."""

from collections.abc import Callable
from typing import Any, Protocol, TypeGuard

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ...dialects.device import is_partitioned, is_step
from ...dialects.functions import entry_points
from ...dialects.models import only_model
from ...dialects.neuron import NetworkOp
from ...dialects.ports.interface import MACHINE
from ...dialects.ports.networks import Port
from ...dialects.ports.scalars import check_program, is_scalar_program, scalar_ports
from ...dialects.ports.tensors import has_tensor_ports, tensor_ports
from ...support.diagnostics import NmcError, UsageError, suggest
from ...support.plugins import named_entries
from .executable import Executable, Function
from .partitioned import Partitioned


def runnable(module: ModuleOp) -> Operation:
    """The one op of a module that is there to be run."""
    unnamed = (op for op in module.ops if "sym_name" not in op.properties)
    ops = [*entry_points(module), *(op for op in unnamed if op.dialect_name() != "nmc")]
    if len(ops) != 1:
        found = ", ".join(op.name for op in ops) or "none"
        raise NmcError(f"expected one function or network to run, found {found}", module)
    return ops[0]


def takes_tensors(op: Operation) -> TypeGuard[FuncOp]:
    """Whether `op` is a tensor model at some level, rather than a model over time."""
    return isinstance(op, FuncOp) and has_tensor_ports(op) and not is_step(op)


class Engine(Protocol):
    """A module in the entry-point group `nmc.engines`. It runs models of shared ops alone."""

    def over_time(self, op: FuncOp | NetworkOp, opt_level: int) -> Executable: ...
    def on_tensors(self, op: FuncOp, opt_level: int) -> Function: ...
    def on_scalars(self, op: FuncOp, opt_level: int) -> Function: ...


def _engine(name: str, opt_level: int) -> Callable[[], Engine]:
    """Checks the request at once, but loads nothing that a simulator makes needless."""
    if name not in (known := named_entries("nmc.engines")):
        raise UsageError(f"there is no engine '{name}'", hint=suggest(name, known))
    if opt_level not in range(4):
        raise UsageError(f"expected an optimisation level in 0..3, found {opt_level}")
    return known[name].load


def _simulator(op: Operation, hook: str) -> Callable[[Any], Any] | None:
    """A function of the backend's simulator that `op` asks for, from the group `nmc.simulators`.

    An op asks by its `nmc.machine`, an attribute, its dialect, or that of an op within it. The
    hooks are `function` and `executable` for a whole model, `launch` for a launched program, and
    `expanded`, which rewrites a network in shared ops.
    """
    known, marks = named_entries("nmc.simulators"), [*op.attributes, op.dialect_name()]
    if isinstance(machine := op.attributes.get(MACHINE), StringAttr):
        if machine.data not in known:
            raise NmcError(f"there is no machine '{machine.data}'", op)
        marks.insert(0, machine.data)
    if isinstance(op, NetworkOp):
        marks += dict.fromkeys(inner.dialect_name() for inner in op.body.ops)
    hooks = (getattr(known[mark].load(), hook, None) for mark in marks if mark in known)
    return next(filter(None, hooks), None)


def scalar_function(op: FuncOp, engine: str = "native", opt_level: int = 2) -> Function:
    """Prepare a scalar program. Its arrays are [calls], each in the type of its port."""
    load = _engine(engine, opt_level)
    if simulate := _simulator(op, "function"):
        return simulate(op)
    check_program(op)
    return load().on_scalars(op, opt_level)


def tensor_function(op: FuncOp, engine: str = "native", opt_level: int = 2) -> Function:
    """Prepare a tensor model, leaving it as it is."""
    load = _engine(engine, opt_level)
    if simulate := _simulator(op, "function"):
        return simulate(op)
    if is_partitioned(op):
        return _partitioned(op, engine, opt_level).as_function()
    return load().on_tensors(op, opt_level)


def _partitioned(op: FuncOp, engine: str, opt_level: int) -> Partitioned:
    def on_device(program: Operation) -> Function:
        if simulate := _simulator(program, "launch"):
            return simulate(program)
        raise NmcError(f"no engine can run {program.name}", program)

    return Partitioned(
        op,
        lambda part: tensor_function(part, engine, opt_level),
        on_device,
        lambda network: executable(network, engine, opt_level),
    )


def executable(op: Operation, engine: str = "native", opt_level: int = 2) -> Executable:
    """Prepare a model function, a network, a step or a loop-level function, leaving it as it is."""
    load = _engine(engine, opt_level)
    if takes_tensors(op):
        raise NmcError("expected a model over time, found a tensor model", op)
    if is_scalar_program(op):
        raise NmcError("expected a model over time, found a scalar program", op)
    if simulate := _simulator(op, "executable"):
        return simulate(op)
    if is_step(op):
        return _partitioned(op, engine, opt_level)
    if not isinstance(op, FuncOp | NetworkOp):
        raise NmcError(f"expected a func.func or a neuron.network to run, found {op.name}", op)
    expand = _simulator(op, "expanded")
    return load().over_time(expand(op) if expand else op, opt_level)


def input_ports(module: ModuleOp) -> tuple[Port, ...]:
    if is_scalar_program(model := only_model(module)[1]):
        return scalar_ports(model)[0]
    return tensor_ports(model)[0] if takes_tensors(model) else executable(model, "reference").inputs
