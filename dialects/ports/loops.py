"""How a loop-level function is called. One call advances one sample.

Its arguments are, in order:
- the first tick, the number of ticks, and how many of those have input;
- for each input, its [steps, wires] values as unsigned bytes, the same as floats, and a flag that
  is 1 if the bytes are the ones to read;
- for each result, room for [ticks, wires] floats;
- buffers that last from call to call. The first `loops.zeroed` of them hold zeros at tick 0.
  Some of those then hold learned weights: `loops.learned` describes them, and `loops.weights`
  gives their places among the buffers.

A port that is `listed` can travel as events. An input then has two more arguments: where each
step's events start, and their wires. With the flag at 2 it reads those, and their values from the
floats. A result is i32: the number of its events, and then the step, wire and value of each.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import DYNAMIC_INDEX, ArrayAttr, IndexType, MemRefType, f32, i8, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute
from xdsl.utils.hints import isa

from ...support.diagnostics import NmcError
from ..syntax import Int, Ints, integer, integers, value_of
from .networks import Port, ports_attribute

INDEX = IndexType()
_BYTES, _FLOATS = MemRefType(i8, [DYNAMIC_INDEX]), MemRefType(f32, [DYNAMIC_INDEX])
_WORDS = MemRefType(i32, [DYNAMIC_INDEX])
AS_EVENTS, EVENT_WORDS = 2, 3
_INPUTS, _OUTPUTS, _ZEROED = "loops.inputs", "loops.outputs", "loops.zeroed"
_LEARNED, _WEIGHTS = "loops.learned", "loops.weights"


def is_loop_level(function: FuncOp) -> bool:
    return _INPUTS in function.attributes


def input_forms(port: Port) -> dict[str, Attribute]:
    forms: dict[str, Attribute] = {"bytes": _BYTES, "floats": _FLOATS, "in_bytes": INDEX}
    return forms | {"starts": _WORDS, "wires": _WORDS} if port.listed else forms


def leading_arguments(
    inputs: Sequence[Port], outputs: Sequence[Port]
) -> list[tuple[str, Attribute]]:
    """The name and type of each argument before the buffers."""
    arguments: list[tuple[str, Attribute]] = [("first", INDEX), ("ticks", INDEX), ("steps", INDEX)]
    for port in inputs:
        arguments += [(f"{port.name}_{form}", type) for form, type in input_forms(port).items()]
    return arguments + [(port.name, _WORDS if port.listed else _FLOATS) for port in outputs]


def describe(
    function: FuncOp, inputs: Sequence[Port], outputs: Sequence[Port], zeroed: int
) -> None:
    function.attributes[_INPUTS] = ports_attribute(inputs)
    function.attributes[_OUTPUTS] = ports_attribute(outputs)
    function.attributes[_ZEROED] = integer(zeroed)


def describe_learning(function: FuncOp, ports: Sequence[Port], buffers: Sequence[int]) -> None:
    if ports:
        function.attributes[_LEARNED] = ports_attribute(ports)
        function.attributes[_WEIGHTS] = integers(buffers)


def learned_buffers(function: FuncOp) -> dict[Port, int]:
    """The learned weights, each with its place among the buffers."""
    ports, places = map(function.attributes.get, (_LEARNED, _WEIGHTS))
    if not (isa(ports, ArrayAttr) and isa(places, Ints)):
        return {}
    return dict(zip(map(Port.from_attribute, ports), places.get_values(), strict=False))


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    buffers: tuple[MemRefType, ...]
    zeroed: int

    @staticmethod
    def of(function: FuncOp) -> Signature:
        takes, gives, zeroed = map(function.attributes.get, (_INPUTS, _OUTPUTS, _ZEROED))
        if not (isa(takes, ArrayAttr) and takes and isa(gives, ArrayAttr) and isa(zeroed, Int)):
            raise NmcError(f"expected the attributes {_INPUTS}, {_OUTPUTS} and {_ZEROED}", function)
        try:
            inputs, outputs = (tuple(map(Port.from_attribute, ports)) for ports in (takes, gives))
        except (TypeError, KeyError, IndexError):
            raise NmcError("expected each port to be a dictionary with a shape", function) from None
        leading = [type for _, type in leading_arguments(inputs, outputs)]
        types = [*function.function_type.inputs]
        buffers = [t for t in types[len(leading) :] if isa(t, MemRefType) and t.has_static_shape()]
        if types != leading + buffers or not function.body.blocks:
            raise NmcError(
                f"expected a body with the arguments ({', '.join(map(str, leading))}) and then "
                f"memrefs of static shape, found ({', '.join(map(str, types))})",
                function,
            )
        return Signature(inputs, outputs, tuple(buffers), value_of(zeroed))
