"""The native engine: the loop level, compiled by LLVM for the host."""

from xdsl.dialects.func import FuncOp

from ...dialects.neuron import NetworkOp
from ...dialects.ports.loops import is_loop_level
from ...interpreter.execution.executable import Executable, Function
from ...lowering.neuron.ssm_to_neuron import why_no_network
from .executable import NativeExecutable


def over_time(op: FuncOp | NetworkOp, opt_level: int) -> Executable:
    if isinstance(op, FuncOp) and not is_loop_level(op) and why_no_network(op):
        from .tensors import SteppedExecutable

        return SteppedExecutable(op, opt_level)
    return NativeExecutable(op, opt_level)


def on_tensors(op: FuncOp, opt_level: int) -> Function:
    from .tensors import NativeFunction

    return NativeFunction(op, opt_level)


def on_scalars(op: FuncOp, opt_level: int) -> Function:
    from .standalone import NativeScalars

    return NativeScalars(op, opt_level)
