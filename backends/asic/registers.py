"""The register map: the tables of a core, and the fields of their words."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.asic import SHIFTS, Chip
from ...lowering.mapping.resources import index_bits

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
