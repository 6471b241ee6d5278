"""The ports of a scalar program, and of any compiled program that runs without nmc."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np
from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType, ModuleOp, StringAttr, i1
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, Region
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ...support.diagnostics import NmcError
from ..arrays import Array
from ..functions import callees, entry_points, name_ports, port_names
from ..loops import dtype_of, type_of
from ..meta import from_attribute, to_attribute
from ..neuron import NetworkOp
from .loops import Signature, is_loop_level
from .networks import Port, network_ports
from .tensors import has_tensor_ports, is_batched, set_ports, step_ports, tensor_ports

MOST_CALLS = 4096
FAULTS = {
    1: "a division by zero, or one that overflows",
    2: f"calls nested more than {MOST_CALLS} deep",
    3: "a failed cf.assert",
}
"""What ends a run, by the status that compiled code gives."""

TIME, TENSORS, SCALARS = "time", "tensors", "scalars"
MACHINE, _CODE, _INTERFACE = "nmc.machine", "nmc.code", "nmc.interface"
SUMMARY = "nmc.summary"
"""On a stand-in: the `dt`, `calibrated` and `resources` of the model that it replaced."""


def is_scalar_program(op: Operation) -> TypeGuard[FuncOp]:
    if not isinstance(op, FuncOp) or not op.function_type.outputs:
        return False
    types = [*op.function_type.inputs, *op.function_type.outputs]
    return all(isa(type, IntegerType | IndexType | AnyFloat) for type in types)


def refuse_scalar_programs(module: ModuleOp, target: str) -> None:
    """Refuse a scalar program, for a target that takes only networks and tensor models."""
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


@dataclass(frozen=True)
class Interface:
    """A program's ports. `kind` says if calls are steps in time, or tensor or scalar samples."""

    name: str
    kind: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    batched: bool = False
    dtypes: tuple[str, ...] = ()
    """For scalars, those of the inputs and then of the outputs. All else is float32."""

    @staticmethod
    def of(model: Operation) -> Interface:
        if _INTERFACE in model.attributes:
            return Interface.from_data(from_attribute(model.attributes[_INTERFACE]))
        if not isinstance(model, FuncOp | NetworkOp):
            raise NmcError(f"expected one function or network, found {model.name}", model)
        name = model.sym_name.data
        if isinstance(model, NetworkOp):
            return Interface(name, TIME, *network_ports(model))
        if is_loop_level(model):
            return Interface(
                name, TIME, (signature := Signature.of(model)).inputs, signature.outputs
            )
        if has_tensor_ports(model):
            return Interface(name, TENSORS, *tensor_ports(model), is_batched(model))
        if is_scalar_program(model):
            dtypes = tuple(dtype.name for side in scalar_dtypes(model) for dtype in side)
            return Interface(name, SCALARS, *scalar_ports(model), dtypes=dtypes)
        return Interface(name, TIME, *step_ports(model))

    @property
    def ports(self) -> list[tuple[Port, np.dtype[Any]]]:
        ports = [*self.inputs, *self.outputs]
        return [*zip(ports, map(np.dtype, self.dtypes or ["float32"] * len(ports)), strict=True)]

    def to_data(self) -> dict[str, Any]:
        ports = [
            {
                "name": p.name,
                "shape": [*p.shape],
                "dtype": dtype.name,
                "accepts": [*(p.range or ())],
            }
            for p, dtype in self.ports
        ]
        inputs, outputs = ports[: len(self.inputs)], ports[len(self.inputs) :]
        return {
            "name": self.name,
            "kind": self.kind,
            "batched": self.batched,
            "inputs": inputs,
            "outputs": outputs,
        }

    @staticmethod
    def from_data(data: Any) -> Interface:
        sides = data["inputs"], data["outputs"]
        inputs, outputs = (tuple(map(_port_from, side)) for side in sides)
        if data["kind"] not in (TIME, TENSORS, SCALARS) or not isinstance(data["name"], str):
            raise NmcError(f"expected a name and a kind, found {data['name']} and {data['kind']}")
        dtypes = tuple(port["dtype"] for side in sides for port in side if data["kind"] == SCALARS)
        return Interface(data["name"], data["kind"], inputs, outputs, data["batched"], dtypes)

    def stand_in(self, machine: str, code: bytes) -> FuncOp:
        """A function without a body, which the engines hand to the simulator of `machine`."""
        types = [i1 if name == "bool" else type_of(np.dtype(name)) for name in self.dtypes]
        function = FuncOp(
            self.name, (types[: len(self.inputs)], types[len(self.inputs) :]), Region(), "private"
        )
        if self.kind == SCALARS:
            name_ports(
                function, *([port.name for port in side] for side in (self.inputs, self.outputs))
            )
        if self.kind == TENSORS:
            set_ports(function, self.inputs, self.outputs, self.batched)
        function.attributes[MACHINE] = StringAttr(machine)
        function.attributes[_INTERFACE] = to_attribute(self.to_data())
        function.attributes[_CODE] = Array.of(np.frombuffer(code, np.uint8))
        return function


def _port_from(data: Any) -> Port:
    name, shape, accepts = data["name"], tuple(data["shape"]), tuple(data["accepts"])
    whole = all(type(number) is int for number in (*shape, *accepts))
    if not (
        isinstance(name, str) and whole and min(shape, default=0) >= 0 and len(accepts) in (0, 2)
    ):
        raise NmcError(f"expected a port's name, shape and range, found {data}")
    return Port(name, shape, accepts or None)


def code_of(stand_in: Operation) -> bytes:
    if not isinstance(code := stand_in.attributes.get(_CODE), Array):
        raise NmcError(f"expected the attribute {_CODE}", stand_in)
    return code.values.tobytes()
