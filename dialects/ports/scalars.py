"""What a scalar program is, and what goes in and out of it."""

from typing import Any, TypeGuard

import numpy as np
from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ...support.diagnostics import NmcError
from ..functions import callees, entry_points, port_names
from ..loops import dtype_of
from .networks import Port

MOST_CALLS = 4096
FAULTS = {
    1: "a division by zero, or one that overflows",
    2: f"calls nested more than {MOST_CALLS} deep",
    3: "a failed cf.assert",
}
"""What ends a run, by the status that compiled code gives."""


def is_scalar_program(op: Operation) -> TypeGuard[FuncOp]:
    if not isinstance(op, FuncOp) or not op.function_type.outputs:
        return False
    types = [*op.function_type.inputs, *op.function_type.outputs]
    return all(isa(type, IntegerType | IndexType | AnyFloat) for type in types)


def refuse_scalar_programs(module: ModuleOp, target: str) -> None:
    """For a target that takes only networks and tensor models."""
    if program := next(filter(is_scalar_program, entry_points(module)), None):
        raise NmcError(
            f"{target} cannot run a scalar program",
            program,
            code="UNSUPPORTED_MODEL",
            hint="compile it for cpu, wasm or casm",
        )


def scalar_ports(function: FuncOp) -> tuple[tuple[Port, ...], tuple[Port, ...]]:
    takes, gives = port_names(function)
    return tuple(Port(name, ()) for name in takes), tuple(Port(name, ()) for name in gives)


def scalar_dtypes(function: FuncOp) -> tuple[list[np.dtype[Any]], list[np.dtype[Any]]]:
    signature = function.function_type
    try:
        return [*map(dtype_of, signature.inputs)], [*map(dtype_of, signature.outputs)]
    except VerifyException as error:
        raise NmcError(str(error), function) from None


def check_program(function: FuncOp) -> None:
    """Refuse what is not func, arith, math, scf and cf over the types that have a dtype."""
    for part in (function, *callees(function)):
        if not part.body.blocks:
            raise NmcError(f"@{part.sym_name.data} has no body", part)
        for op in part.walk():
            if op.dialect_name() not in ("func", "arith", "math", "scf", "cf"):
                raise NmcError(f"a scalar program cannot hold {op.name}", op)
            blocks = (block for region in op.regions for block in region.blocks)
            for value in (*op.results, *(arg for block in blocks for arg in block.args)):
                if str(value.type) not in ("i1", "i8", "i16", "i32", "i64", "index", "f32", "f64"):
                    raise NmcError(f"a scalar program cannot hold values of {value.type}", op)
