"""The reference engine, as the group `nmc.engines` knows it. It ignores `opt_level`."""

from xdsl.dialects.func import FuncOp

from ..dialects.neuron import NetworkOp
from ..dialects.ports.loops import is_loop_level
from .execution.executable import Executable, Function
from .loops import LoopInterpreter
from .model import ModelInterpreter
from .network import NetworkInterpreter
from .scalars import interpret_scalars
from .tensors import interpret


def over_time(op: FuncOp | NetworkOp, opt_level: int) -> Executable:
    if isinstance(op, NetworkOp):
        return NetworkInterpreter(op)
    return LoopInterpreter(op) if is_loop_level(op) else ModelInterpreter(op)


def on_tensors(op: FuncOp, opt_level: int) -> Function:
    return interpret(op)


def on_scalars(op: FuncOp, opt_level: int) -> Function:
    return interpret_scalars(op)
