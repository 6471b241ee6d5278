"""A block of integer `arith` ops as a combinational Verilog module."""

from collections.abc import Mapping, Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, IntegerType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.hints import isa

from ...support.diagnostics import NmcError

# Every wire is signed, and one unsigned operand makes a whole Verilog expression unsigned.
_EXPRESSIONS = {
    "arith.addi": "{0} + {1}",
    "arith.subi": "{0} - {1}",
    "arith.muli": "{0} * {1}",
    "arith.divsi": "{0} / {1}",
    "arith.divui": "$unsigned({0}) / $unsigned({1})",
    "arith.remsi": "{0} % {1}",
    "arith.remui": "$unsigned({0}) % $unsigned({1})",
    "arith.andi": "{0} & {1}",
    "arith.ori": "{0} | {1}",
    "arith.xori": "{0} ^ {1}",
    "arith.shli": "{0} << {1}",
    "arith.shrsi": "{0} >>> {1}",
    "arith.shrui": "{0} >> {1}",
    "arith.minsi": "{0} < {1} ? {0} : {1}",
    "arith.maxsi": "{0} > {1} ? {0} : {1}",
    "arith.minui": "$unsigned({0}) < $unsigned({1}) ? {0} : {1}",
    "arith.maxui": "$unsigned({0}) > $unsigned({1}) ? {0} : {1}",
    "arith.select": "{0} ? {1} : {2}",
}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


def width_of(value: SSAValue) -> int:
    if not isa(value.type, IntegerType):
        raise NmcError(f"a datapath holds only integers, found {value.type}")
    return value.type.bitwidth


def resized(name: str, found: int, wanted: int, *, signed: bool, first: int = 0) -> str:
    """`found` bits of a vector, from bit `first` on, extended or cut to `wanted` bits."""
    kept = f"{name}[{first + min(found, wanted) - 1}:{first}]"
    if wanted <= found:
        return kept
    fill = f"{name}[{first + found - 1}]" if signed else "1'b0"
    return f"{{{{{wanted - found}{{{fill}}}}}, {kept}}}"


def _expression(op: Operation, operands: Sequence[str]) -> str:
    if op.name in _EXPRESSIONS:
        return _EXPRESSIONS[op.name].format(*operands)
    if isinstance(op, arith.ConstantOp) and isa(op.value, IntegerAttr):
        width = width_of(op.result)
        return f"{width}'sh{op.value.value.data % (1 << width):x}"
    if isinstance(op, arith.CmpiOp):
        predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
        sides = (f"$unsigned({name})" if predicate[0] == "u" else name for name in operands)
        return f" {_RELATIONS[predicate[-2:]]} ".join(sides)
    if isinstance(op, arith.ExtSIOp | arith.ExtUIOp | arith.TruncIOp):
        widths = width_of(op.input), width_of(op.result)
        return resized(operands[0], *widths, signed=isinstance(op, arith.ExtSIOp))
    raise NmcError(f"a datapath cannot hold {op.name}")


def write_module(
    name: str, block: Block, inputs: Sequence[str], outputs: Mapping[str, SSAValue]
) -> str:
    """The block's arguments become the ports `inputs`, and each op that `outputs` needs a wire."""

    def declared(value: SSAValue, label: str) -> str:
        return f"wire signed [{width_of(value) - 1}:0] {label}"

    needed = set(outputs.values())
    for op in reversed(block.ops):
        if needed.intersection(op.results):
            needed.update(op.operands)
    names: dict[SSAValue, str] = dict(zip(block.args, inputs, strict=True))
    ports = [f"input {declared(*pair)}" for pair in names.items()]
    ports += [f"output {declared(value, label)}" for label, value in outputs.items()]
    body: list[str] = []
    for op in block.ops:
        if needed.intersection(op.results):
            expression = _expression(op, [names[operand] for operand in op.operands])
            names[op.results[0]] = label = f"_{len(body)}"
            body.append(f"{declared(op.results[0], label)} = {expression};")
    body += [f"assign {label} = {names[value]};" for label, value in outputs.items()]
    header = ",\n".join(f"    {port}" for port in ports)
    return f"module {name} (\n{header}\n);\n" + "".join(f"  {s}\n" for s in body) + "endmodule\n"
