"""Each population's update as C99 for a core: its step, in a loop over the core's neurons."""

import re
from collections.abc import Iterator, Mapping, Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32, i1, i32, i64
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialects.neuron import Population
from ...dialects.neuron.models import OUTPUT
from ...dialects.scalar import predicate_of
from ...interpreter.arithmetic import function_of
from ...support.diagnostics import NmcError

FILE = "neurons.c"
_HEAD = """\
/* One tick of each population, for the `count` neurons of a core.
 *
 * Each array holds `count` values for its first name, then as many for the next. `parameters` is
 * the core's block in sdram.bin, `inputs` is what the ring buffers hold for this tick, and `states`
 * starts as zeros. A function returns how many of its neurons exceeded a number format.
 *
 * Compile with -ffp-contract=off. A right shift must keep the sign, as it does in GCC and Clang.
 */
#include <stdbool.h>
#include <stdint.h>
"""

_TYPES: dict[Attribute, str] = {i1: "bool", i32: "int32_t", i64: "int64_t", f32: "float"}
# Integers wrap, which C allows only to unsigned ones.
_WRAPPING = "({type})((u{type}){0} SIGN (u{type}){1})"
_EXPRESSIONS = {
    "arith.addi": _WRAPPING.replace("SIGN", "+"),
    "arith.subi": _WRAPPING.replace("SIGN", "-"),
    "arith.muli": _WRAPPING.replace("SIGN", "*"),
    "arith.shli": "({type})((u{type}){0} << {1})",
    "arith.shrsi": "{0} >> {1}",
    "arith.andi": "{0} & {1}",
    "arith.ori": "{0} | {1}",
    "arith.xori": "{0} ^ {1}",
    "arith.minsi": "{0} < {1} ? {0} : {1}",
    "arith.maxsi": "{0} > {1} ? {0} : {1}",
    "arith.addf": "{0} + {1}",
    "arith.subf": "{0} - {1}",
    "arith.mulf": "{0} * {1}",
    "arith.select": "{0} ? {1} : {2}",
    "arith.extsi": "{0}",
    "arith.extui": "{0}",
    "arith.trunci": "({type}){0}",
}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


def _plain(name: str) -> str:
    """A name is the user's text, which must not end a comment."""
    return re.sub(r"[^\w.]", "_", name, flags=re.ASCII)


def _constant(op: arith.ConstantOp) -> str:
    value = function_of(op)()
    if op.result.type == f32:
        return f"{float(value).hex()}f"
    if int(value) == -(2**31):
        return "INT32_MIN"
    return f"INT64_C({value})" if op.result.type == i64 else str(int(value))


def _expression(op: Operation, operands: Sequence[str]) -> str:
    if isinstance(op, arith.CmpiOp | arith.CmpfOp):
        return f" {_RELATIONS[predicate_of(op)[-2:]]} ".join(operands)
    if op.name not in _EXPRESSIONS or op.results[0].type not in _TYPES:
        raise NmcError(f"a core's C cannot hold {op.name} of {op.results[0].type}")
    return _EXPRESSIONS[op.name].format(*operands, type=_TYPES[op.results[0].type])


def _function(name: str, op: Population) -> Iterator[str]:
    step, number = op.model.step(op.params), _TYPES[op.model.NUMBER]
    arrays = {"inputs": step.inputs, "states": step.states, "parameters": step.params}
    yield f"/* {_plain(op.symbol)} */"
    yield f"uint32_t {name}(uint32_t count, const {number} *inputs, {number} *states,"
    yield f"        const {number} *parameters, int32_t *output) {{"
    yield "    (void)inputs, (void)states, (void)parameters;"
    yield "    uint32_t faults = 0;"
    yield "    for (uint32_t n = 0; n < count; n++) {"
    needed = {step.results[key] for key in (OUTPUT, *step.states, *op.model.FAULTS)}
    for inner in reversed(step.block.ops):
        if inner.results[0] in needed:
            needed.update(inner.operands)
    names = dict[SSAValue, str]()
    places = ((array, k, key) for array, keys in arrays.items() for k, key in enumerate(keys))
    for arg, (array, k, key) in zip(step.block.args, places, strict=True):
        names[arg] = f"{array[0]}{k}"
        if arg in needed:
            yield f"        {number} {names[arg]} = {array}[{k} * count + n]; /* {_plain(key)} */"
    for inner in step.block.ops:
        if isinstance(inner, arith.ConstantOp):
            names[inner.result] = _constant(inner)
        elif (result := inner.results[0]) in needed:
            text = _expression(inner, [names[value] for value in inner.operands])
            names[result] = f"t{len(names)}"
            yield f"        {_TYPES[result.type]} {names[result]} = {text};"
    for k, key in enumerate(step.states):
        yield f"        states[{k} * count + n] = {names[step.results[key]]};"
    yield f"        output[n] = {names[step.results[OUTPUT]]};"
    if op.model.FAULTS:
        yield f"        faults += {' | '.join(names[step.results[k]] for k in op.model.FAULTS)};"
    yield "    }\n    return faults;\n}"


def source_of(functions: Mapping[str, Population]) -> str:
    """The text of `FILE`, with a function of each name."""
    bodies = ("\n".join(_function(name, op)) + "\n" for name, op in functions.items())
    return "\n".join([_HEAD, *bodies])
