"""An artifact's own files: memory images, the register map, the Verilog, and asic.json."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...artifact.networks import Document, StoredPopulation, load_chip, require_converted, save_chip
from ...artifact.store import read_text
from ...dialects.asic import ChipOp, chip_of
from ...dialects.asic.chip import MOST_ENTRIES, Chip
from ...dialects.asic.crossbars import crossbars
from ...dialects.core import CoreOp, to_spans
from ...dialects.models import networks_in
from ...dialects.neuron import InputOp, Population
from ...support.diagnostics import NmcError
from . import images, verilog
from .registers import Design, image_name

ASIC = "asic.json"
_HERE = Path(__file__).parent
_FIXED = ("asic_top.v", "asic_router.v", "asic_core.v", "asic_sender.v")


def write(module: ModuleOp, folder: Path) -> dict[str, Any]:
    (network,) = networks_in(module)
    require_converted(network)
    if network.all(Population) and not network.all(CoreOp):
        raise NmcError("the neurons are in no core", network, hint="run --partition --pack first")
    chip, inputs = chip_of(network), {op.symbol: op.size for op in network.all(InputOp)}
    cores, wires = crossbars(network, chip.lanes), sum(inputs.values())
    units = images.fill_units(network, chip, cores, wires)
    design = Design(chip, len(cores), wires, units[-1]["routes"]["last"].size)
    if (need := max(wires, design.input_routes)) > MOST_ENTRIES:
        raise NmcError(f"the input port needs {need} entries, but holds {MOST_ENTRIES}", network)
    memories = {
        image_name(name, key): table.pack(unit[key])
        for (name, tables), unit in zip(design.units.items(), units, strict=True)
        for key, table in tables.items()
    }
    texts = {name: "".join(f"{word}\n" for word in words) for name, words in memories.items()}
    texts["registers.json"] = json.dumps(design.register_map(), indent=1) + "\n"
    if cores:
        texts |= {f"rtl/{name}": (_HERE / "rtl" / name).read_text("utf-8") for name in _FIXED}
        texts |= {
            "rtl/asic_config.vh": verilog.configuration(design),
            "rtl/asic_soma.v": verilog.soma(design),
            "testbench.v": (_HERE / "rtl" / "testbench.v").read_text("utf-8"),
            "images.vh": verilog.loading(design, {n: len(w) for n, w in memories.items()}),
        }
    for name, text in texts.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())
    document = {
        "chip": asdict(chip),
        "inputs": list(inputs.items()),
        "input_routes": design.input_routes,
        "cores": [
            [[name, *span] for name, own in core.tiles for span in to_spans(own).tolist()]
            for core in cores
        ],
        "seen": list(verilog.seen_fields(chip).items()),
        "images": list(memories),
    }
    save_chip(module, folder / ASIC, lambda _: document, [_HERE / "scripts" / "run.py"])
    return {"asic": asdict(chip)}


def read(folder: Path) -> ModuleOp:
    def build(document: Document, stored: Sequence[StoredPopulation]) -> Iterator[Operation]:
        chip, inputs = Chip(**document["chip"]), dict[str, int](document["inputs"])
        chip.check()
        design = Design(
            chip, len(document["cores"]), sum(inputs.values()), document["input_routes"]
        )
        units = [
            {
                key: t.unpack(read_text(folder / image_name(name, key)).split())
                for key, t in tables.items()
            }
            for name, tables in design.units.items()
        ]
        yield ChipOp(chip)
        yield from images.rebuild(chip, units, inputs, document["cores"], stored)

    return load_chip(folder / ASIC, build)
