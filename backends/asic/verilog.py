"""A chip's design: its register map, and the Verilog from which the files in rtl/ take sizes."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, IntegerType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.hints import isa

from ...dialects.arrays import Tensor
from ...dialects.asic import SHIFTS, Chip
from ...dialects.neuron.models import OUTPUT
from ...lowering.mapping.resources import index_bits
from ...support.diagnostics import NmcError

ADDRESS = {"index": 20, "table": 4, "unit": 16}
"""The bits of a configuration address, from the lowest."""


@dataclass(frozen=True)
class Field:
    name: str
    bits: int
    meaning: str
    signed: bool = False
    count: int = 1


@dataclass(frozen=True)
class Table:
    """A memory. Its fields stand from the lowest bit up."""

    name: str
    depth: int
    indexed_by: str
    fields: Sequence[Field]

    @property
    def width(self) -> int:
        return sum(field.bits * field.count for field in self.fields)

    @property
    def offsets(self) -> dict[str, int]:
        ends = np.cumsum([field.bits * field.count for field in self.fields]).tolist()
        return {f.name: end - f.bits * f.count for f, end in zip(self.fields, ends, strict=True)}

    def pack(self, columns: Mapping[str, Any]) -> list[str]:
        """A word in hexadecimal for each row of the columns."""
        rows, digits = len(columns[self.fields[0].name]), -(-self.width // 4)
        bits = np.zeros((rows, digits * 4), np.uint8)
        for field, first in zip(self.fields, self.offsets.values(), strict=True):
            values = np.asarray(columns[field.name], np.int64).reshape(rows, field.count)
            for bit in range(field.bits):
                stop = first + field.bits * field.count
                bits[:, first + bit : stop : field.bits] = values >> bit & 1
        packed = np.packbits(bits, axis=1, bitorder="little")[:, ::-1]
        return [row.tobytes().hex()[-digits:] for row in packed]

    def unpack(self, words: Sequence[str]) -> dict[str, Tensor]:
        """The inverse of `pack`. A field with a `count` has an axis for it."""
        size, numbers = -(-self.width // 8), [int(word, 16) for word in words]
        if len(words) > self.depth or any(number >> self.width for number in numbers):
            raise ValueError(f"expected {self.name} to be {self.depth} x {self.width} bits at most")
        data = np.frombuffer(b"".join(n.to_bytes(size, "little") for n in numbers), np.uint8)
        bits = np.unpackbits(data.reshape(-1, size), axis=1, bitorder="little")
        columns: dict[str, Tensor] = {}
        for field, first in zip(self.fields, self.offsets.values(), strict=True):
            worth = 1 << np.arange(field.bits, dtype=np.int64)
            worth[-1] *= -1 if field.signed else 1
            own = bits[:, first : first + field.bits * field.count]
            values = own.reshape(-1, field.count, field.bits) @ worth
            columns[field.name] = values if field.name == "weights" else values[:, 0]
        return columns


@dataclass(frozen=True)
class Design:
    """A chip with the cores and the input port that one network needs."""

    chip: Chip
    cores: int
    wires: int
    input_routes: int

    @property
    def blocks(self) -> int:
        return -(-self.chip.neurons // self.chip.lanes)

    @property
    def core_tables(self) -> dict[str, Table]:
        """The tables of a core, in the order of their addresses."""
        chip = self.chip
        parameters = {
            "threshold": (chip.state_bits, "fires above this", True),
            "decay": (chip.decay_bits + 1, "the share of the voltage that is kept", False),
            "syn_decay": (chip.decay_bits + 1, "the share of the current that is kept", False),
            "subtract": (1, "0 resets to zero, and 1 subtracts the threshold", False),
            "floor": (chip.state_bits, "the least voltage", True),
        }
        neuron = [
            Field("kind", 2, "0 neuron, 1 gate, 2 relay"),
            *(Field(key, *parameters[key]) for key in chip.parameters(chip.neuron)),
        ]
        word = [
            Field("weights", chip.weight_bits, "one for each lane", True, chip.lanes),
            Field("block", index_bits(self.blocks), "lane k feeds neuron block * lanes + k"),
            Field("shift", SHIFTS[1].bit_length(), "the weights are shifted left by this"),
            Field("delay", chip.delay.bit_length(), "the ticks until they count"),
            Field("last", 1, "ends its axon's words"),
        ]
        first = Field("first", index_bits(chip.words), "its first word in the crossbar")
        count = Field("count", chip.neurons.bit_length(), "the neurons in use")
        tables = [
            Table("control", 1, "0", [count]),
            Table("neurons", chip.neurons, "neuron", neuron),
            Table("axons", chip.axons, "axon", [first]),
            Table("crossbar", chip.words, "word", word),
        ]
        return {t.name: t for t in tables} | self._sending(chip.neurons, "neuron", chip.routes)

    @property
    def input_tables(self) -> dict[str, Table]:
        return self._sending(self.wires, "input wire", max(1, self.input_routes))

    def _sending(self, sources: int, source: str, routes: int) -> dict[str, Table]:
        entry = [
            Field("first", index_bits(routes), "its first route"),
            Field("used", 1, "0 if it has none"),
        ]
        route = [
            Field("axon", index_bits(self.chip.axons), "the axon that gets the packet"),
            Field("core", index_bits(self.cores), "the core of that axon"),
            Field("last", 1, "ends its source's routes"),
        ]
        return {
            "fanout": Table("fanout", sources, source, entry),
            "routes": Table("routes", routes, "route", route),
        }

    @property
    def units(self) -> dict[str, dict[str, Table]]:
        """What the configuration bus reaches, in the order of the addresses."""
        cores = dict.fromkeys((f"core{k}" for k in range(self.cores)), self.core_tables)
        return cores | {"input": self.input_tables}

    @property
    def data_bits(self) -> int:
        return max(t.width for t in (*self.core_tables.values(), *self.input_tables.values()))

    def address(self, unit: int, table: str) -> int:
        number = list(self.core_tables).index(table)
        return (unit << ADDRESS["table"] | number) << ADDRESS["index"]

    def register_map(self) -> dict[str, Any]:
        def describe(tables: Mapping[str, Table]) -> list[dict[str, Any]]:
            return [
                asdict(table)
                | {
                    "offset": f"0x{self.address(0, name):06x}",
                    "width": table.width,
                    "fields": [asdict(f) | {"lsb": table.offsets[f.name]} for f in table.fields],
                }
                for name, table in tables.items()
            ]

        return {
            "address_bits": sum(ADDRESS.values()),
            "data_bits": self.data_bits,
            "units": {n: f"0x{self.address(k, 'control'):010x}" for k, n in enumerate(self.units)},
            "core_tables": describe(self.core_tables),
            "input_tables": describe(self.input_tables),
        }


def image_name(unit: str, table: str) -> str:
    return f"memories/{unit}.{table}.hex"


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
