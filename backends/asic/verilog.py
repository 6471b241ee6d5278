"""The Verilog that depends on the design. The files in rtl/ take their sizes from it."""

from collections.abc import Mapping, Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, IntegerType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.hints import isa

from ...dialects.asic import Chip
from ...dialects.neuron.models import OUTPUT
from ...lowering.mapping.resources import index_bits
from ...support.diagnostics import NmcError
from .registers import Design, image_name

_SOMA = """`include "asic_config.vh"

module asic_soma (
    input wire [`SUM_BITS-1:0] sum,
    input wire [`STATE_WIDTH-1:0] state,
    input wire [`NEURONS_WIDTH-1:0] neuron,
    output wire [`STATE_WIDTH-1:0] next_state,
    output wire [`SEEN_WIDTH-1:0] seen
);
  wire [1:0] kind = neuron[`NEURONS_KIND];
"""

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


def seen_fields(chip: Chip) -> dict[str, int]:
    """What a core shows of each update, from the lowest bit up. Only `saturation` is unsigned."""
    level = max(chip.sum_bits, chip.state_bits)
    return {OUTPUT: chip.value_bits, "current": level, "voltage": level, "saturation": 1}


def _states(chip: Chip) -> tuple[str, ...]:
    return chip.neuron.states(chip.parameters(chip.neuron))


def configuration(design: Design) -> str:
    chip = design.chip
    macros: dict[str, object] = {
        "CORES": design.cores,
        "LANES": chip.lanes,
        "BLOCKS": design.blocks,
        "WEIGHT_BITS": chip.weight_bits,
        "VALUE_BITS": chip.value_bits,
        "SUM_BITS": chip.sum_bits,
        "STATE_WIDTH": chip.state_bits * len(_states(chip)),
        "SEEN_WIDTH": sum(seen_fields(chip).values()),
        "DATA_WIDTH": design.data_bits,
    }
    for number, name in enumerate(design.core_tables):
        macros[f"{name}_TABLE"] = f"4'd{number}"
    inputs = {f"input_{name}": table for name, table in design.input_tables.items()}
    for name, table in (design.core_tables | inputs).items():
        macros[f"{name}_DEPTH"], macros[f"{name}_WIDTH"] = table.depth, table.width
        macros[f"{name}_INDEX_BITS"] = index_bits(table.depth)
        for field, first in zip(table.fields, table.offsets.values(), strict=True):
            macros[f"{name}_{field.name}"] = f"{first + field.bits * field.count - 1}:{first}"
            macros[f"{name}_{field.name}_BITS"] = field.bits
    lines = "".join(f"`define {key.upper()} {value}\n" for key, value in macros.items())
    return (
        "// The sizes of this chip, and the fields of its tables as in registers.json.\n"
        f"`ifndef ASIC_CONFIG\n`define ASIC_CONFIG\n{lines}`endif\n"
    )


def soma(design: Design) -> str:
    """A datapath for each neuron model, and `asic_soma`, which picks one by a neuron's kind."""
    chip, table = design.chip, design.core_tables["neurons"]
    seen, bits = seen_fields(chip), chip.state_bits
    operands = {"x": resized("sum", chip.sum_bits, 32, signed=True)}
    for k, key in enumerate(_states(chip)):
        operands[key] = resized("state", bits, 32, signed=True, first=k * bits)
    for field, first in zip(table.fields, table.offsets.values(), strict=True):
        operands[field.name] = resized("neuron", field.bits, 32, signed=field.signed, first=first)

    modules, body = list[str](), list[str]()
    choices = {key: f"{width}'d0" for key, width in seen.items()}
    for kind, model in enumerate(chip.somas):
        name, step = model.name.removeprefix("asic."), model.step(chip.parameters(model))
        inputs = ("x", *step.states, *step.params)
        results = {key: value for key, value in step.results.items() if key in seen}
        ports = [f"in_{key}" for key in inputs], {f"out_{k}": v for k, v in results.items()}
        modules.append(f"// {model}\n" + write_module(f"asic_{name}", step.block, *ports))
        links = [f".in_{key}({operands[key]})" for key in inputs]
        for key, value in results.items():
            wire, width = f"{name}_{key}", width_of(value)
            body.append(f"wire [{width - 1}:0] {wire};")
            links.append(f".out_{key}({wire})")
            sized = resized(wire, width, seen[key], signed=width > 1)
            choices[key] = f"kind == 2'd{kind} ? {sized} : {choices[key]}"
        body.append(f"asic_{name} as_{name} (\n      " + ",\n      ".join(links) + "\n  );")
    body += [f"wire [{seen[key] - 1}:0] new_{key} = {choice};" for key, choice in choices.items()]
    kept = ", ".join(f"new_{key}[{bits - 1}:0]" for key in reversed(_states(chip)))
    body.append(f"assign next_state = {{{kept}}};")
    body.append(f"assign seen = {{{', '.join(f'new_{key}' for key in reversed(seen))}}};")
    return "\n".join([*modules, _SOMA + "".join(f"  {line}\n" for line in body) + "endmodule\n"])


def loading(design: Design, lengths: Mapping[str, int]) -> str:
    """The statements by which the testbench writes each image over the configuration bus."""
    lines = [f"localparam LONGEST_IMAGE = {max(lengths.values())};", ""]
    lines += ["reg [`DATA_WIDTH-1:0] image[0:LONGEST_IMAGE-1];", "", "task load_images;", "  begin"]
    for k, (unit, tables) in enumerate(design.units.items()):
        for table in tables:
            if count := lengths[name := image_name(unit, table)]:
                lines.append(f'    $readmemh("{name}", image, 0, {count - 1});')
                lines.append(f"    write_image(40'h{design.address(k, table):010x}, {count});")
    return "\n".join([*lines, "  end", "endtask", ""])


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
