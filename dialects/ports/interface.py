"""What goes into a compiled program and what comes out, for code that runs without nmc."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects.builtin import StringAttr, i1
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, Region

from ...support.diagnostics import NmcError
from ..arrays import Array
from ..functions import name_ports
from ..loops import type_of
from ..meta import from_attribute, to_attribute
from ..neuron import NetworkOp
from .loops import Signature, is_loop_level
from .networks import Port, network_ports
from .scalars import is_scalar_program, scalar_dtypes, scalar_ports
from .tensors import has_tensor_ports, is_batched, set_ports, step_ports, tensor_ports

TIME, TENSORS, SCALARS = "time", "tensors", "scalars"
MACHINE, _CODE, _INTERFACE = "nmc.machine", "nmc.code", "nmc.interface"
SUMMARY = "nmc.summary"
"""On a stand-in: the `dt`, `calibrated` and `resources` of the model that it replaced."""


@dataclass(frozen=True)
class Interface:
    """`kind` says whether successive calls are steps in time, or samples of tensors or scalars."""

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
