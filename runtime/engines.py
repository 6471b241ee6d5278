"""Choosing the executable for an op's level and an engine."""

import importlib
from typing import Any, TypeGuard

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ..dialects.functions import entry_points
from ..dialects.neuron import NetworkOp, StagesOp
from ..dialects.stepping import is_step
from ..lowering.export.signature import is_exported
from ..lowering.interface import MACHINE
from ..lowering.loops.ports import Port
from ..lowering.models import only_model
from ..lowering.scalars.programs import check_program, is_scalar_program, scalar_ports
from ..lowering.tensors.ports import has_tensor_ports, tensor_ports
from ..support.diagnostics import NmcError, UsageError, suggest
from .executable import Executable
from .exported import ExportedExecutable, exported_function
from .functions import Function, in_turns
from .staged import StagedExecutable
from .stepping import StepExecutable

ENGINES = ("native", "reference")
_MACHINES = ("wasm", "casm")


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


def _check_request(engine: str, opt_level: int) -> None:
    if engine not in ENGINES:
        raise UsageError(f"there is no engine '{engine}'", hint=suggest(engine, ENGINES))
    if opt_level not in range(4):
        raise UsageError(f"expected an optimisation level in 0..3, found {opt_level}")


def _machine_of(op: Operation) -> Any:
    """The module of `nmc.runtime` that runs an artifact's own code, if `op` stands for that."""
    if not isinstance(name := op.attributes.get(MACHINE), StringAttr):
        return None
    if name.data not in _MACHINES:
        raise NmcError(f"there is no machine '{name.data}'", op)
    return importlib.import_module(f".{name.data}", __package__)


def scalar_function(op: FuncOp, engine: str = "native", opt_level: int = 2) -> Function:
    """Prepare a scalar program. Its arrays are [calls], each in the type of its port."""
    _check_request(engine, opt_level)
    if machine := _machine_of(op):
        return machine.function(op)
    check_program(op)
    if engine == "native":
        from .native.scalars import NativeScalars

        return NativeScalars(op, opt_level)
    from .reference.scalars import interpret_scalars

    return interpret_scalars(op)


def tensor_function(op: FuncOp, engine: str = "native", opt_level: int = 2) -> Function:
    """Prepare a tensor model, leaving it as it is."""
    _check_request(engine, opt_level)
    if machine := _machine_of(op):
        return machine.function(op)
    if is_exported(op):
        return exported_function(op)
    if "nmc.codings" in op.attributes:
        from .tosa import interpret

        return interpret(op)

    def on_host(part: FuncOp) -> Function:
        if engine == "native":
            from .native.tensors import NativeFunction

            return NativeFunction(part, opt_level)
        from .reference.tensors import interpret

        return interpret(part)

    return in_turns(op, on_host, engine, opt_level)


def executable(op: Operation, engine: str = "native", opt_level: int = 2) -> Executable:
    """Prepare a model function, a network, stages or a loop-level function, leaving it as it is."""
    _check_request(engine, opt_level)
    if takes_tensors(op):
        raise NmcError("expected a model over time, found a tensor model", op)
    if is_scalar_program(op):
        raise NmcError("expected a model over time, found a scalar program", op)
    if machine := _machine_of(op):
        return machine.executable(op)
    if is_exported(op):
        return ExportedExecutable(op)
    if is_step(op):
        return StepExecutable(
            op,
            lambda part: tensor_function(part, engine, opt_level),
            lambda network: executable(network, engine, opt_level),
        )
    if isinstance(op, StagesOp):
        return StagedExecutable(op, lambda network: executable(network, engine, opt_level))
    if not isinstance(op, FuncOp | NetworkOp):
        raise NmcError(f"expected a func.func or a neuron.network to run, found {op.name}", op)
    if isinstance(op, NetworkOp) and any(x.dialect_name() == "xbar" for x in op.body.ops):
        from .xbar.expansion import expanded

        op = expanded(op)
    if engine == "native":
        from .native import compiled

        return compiled(op, opt_level)
    from .reference import interpreter

    return interpreter(op)


def input_ports(module: ModuleOp) -> tuple[Port, ...]:
    if is_scalar_program(model := only_model(module)[1]):
        return scalar_ports(model)[0]
    return tensor_ports(model)[0] if takes_tensors(model) else executable(model, "reference").inputs
