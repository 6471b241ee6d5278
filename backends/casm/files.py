"""The program as Cairo 0 JSON and as a listing, and reading it back."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import FileLineColLoc, ModuleOp, NameLoc, UnknownLoc

from ...artifact.store import (
    SCRIPTS,
    copy_scripts,
    load_document,
    loading,
    read_json,
    save_document,
)
from ...dialects.casm.encoding import Line, assemble
from ...dialects.casm.instructions import PRIME
from ...dialects.models import only_model
from ...dialects.ports.interface import Interface
from ...support.diagnostics import file_location
from .simulator import cells_of, stand_in

PROGRAM, LISTING, DOCUMENT = "program.json", "program.casm", "interface.json"
_MOST_CELLS = 2**28
_HERE = Path(__file__).parent
_HEADER = (
    "// The entry takes (count, inputs, state, scratch, output_ptr, bitwise_ptr), and gives the",
    "// last two back, advanced. A name ends in its address.",
)


def _source(line: Line) -> str:
    match line.location:
        case None | UnknownLoc():
            return ""
        case FileLineColLoc() as at:
            return f"{at.filename.data}:{at.line.data}:{at.column.data}"
        case NameLoc() as at:
            return at.desc.data
        case at:
            return str(at)


def _listing(lines: Sequence[Line], debug_info: bool) -> str:
    sources = (" ".join(_source(line).splitlines()) if debug_info else "" for line in lines)
    texts = (f"{x.text}  // {at}" if at else x.text for x, at in zip(lines, sources, strict=True))
    return "\n".join([*_HEADER, *texts, ""])


def _debug_info(lines: Sequence[Line]) -> dict[str, Any]:
    """Each instruction's place in the source if that is text, or else in the listing."""
    places, pc = dict[str, Any](), 0
    for number, line in enumerate(lines, len(_HEADER) + 1):
        name, row, column = LISTING, number, 5
        if isinstance(at := line.location, FileLineColLoc) and at.line.data:
            name, row, column = at.filename.data, at.line.data, max(1, at.column.data)
        if line.words and line.location is not None:
            span = {"start_line": row, "start_col": column, "end_line": row, "end_col": column + 1}
            places[str(pc)] = {
                "inst": span | {"input_file": {"filename": name}},
                "hints": [],
                "accessible_scopes": ["__main__"],
                "flow_tracking_data": None,
            }
        pc += len(line.words)
    return {"instruction_locations": places, "file_contents": {}}


def write(module: ModuleOp, folder: Path, debug_info: bool) -> dict[str, Any]:
    lines, model = assemble(module), only_model(module)[1]
    words = [hex(word) for line in lines for word in line.words]
    program: dict[str, Any] = {
        "prime": hex(PRIME),
        "builtins": ["output", "bitwise"],
        "main_scope": "__main__",
        "identifiers": {"__main__.main": {"type": "function", "pc": 0, "decorators": []}},
        "hints": {},
        "attributes": [],
        "reference_manager": {"references": []},
        "debug_info": _debug_info(lines) if debug_info else None,
        "data": words,
    }
    (folder / PROGRAM).write_bytes(f"{json.dumps(program, indent=1)}\n".encode())
    (folder / LISTING).write_bytes(_listing(lines, debug_info).encode())
    save_document(folder / DOCUMENT, Interface.of(model).to_data() | {"cells": cells_of(model)})
    copy_scripts(
        folder,
        _HERE / "scripts/run.py",
        SCRIPTS / "interface_driver.py",
        casm_host=_HERE / "simulator/host.py",
    )
    return {"program_words": len(words)}


def read(folder: Path) -> ModuleOp:
    document, path = load_document(folder / DOCUMENT), folder / PROGRAM
    program = read_json(path)
    with loading(path, "a Cairo program"):
        code = json.dumps([hex(int(word, 16)) for word in program["data"]]).encode()
    with loading(folder / DOCUMENT, "a valid interface"):
        _check_cells(interface := Interface.from_data(document), document["cells"])
        function = stand_in(interface, document["cells"], code)
    function.location = file_location(str(path))
    return ModuleOp([function])


def _check_cells(interface: Interface, cells: Any) -> None:
    """Refuse a damaged layout of cells, since the host uses it to address the machine's memory."""
    counts = cells["history"], cells["state"], cells["scratch"], cells["history"] * cells["state"]
    if not all(type(count) is int and 0 <= count <= _MOST_CELLS for count in counts):
        raise ValueError(f"expected from 0 to {_MOST_CELLS} cells of state and scratch")
    for side, ports in (("inputs", interface.inputs), ("outputs", interface.outputs)):
        for port, coding in zip(ports, cells[side], strict=True):
            if not 0 < port.size <= _MOST_CELLS:
                raise ValueError(f"'{port.name}' cannot have the shape {list(port.shape)}")
            used = np.empty(port.shape, bool).reshape(-1)[coding.get("indices", slice(None))]
            if type(coding["cells"]) is not int or used.shape != (coding["cells"],):
                raise ValueError(f"expected {used.size} cells for '{port.name}'")
            for key in ("unit", "offset"):
                np.broadcast_to(np.array(coding.get(key, 0), np.float32), used.shape)
            if side == "inputs" and not (
                np.array(coding["limits"], np.int64).shape == (2,) and 0 < coding["unit"] < np.inf
            ):
                raise ValueError(f"expected a unit and two limits for '{port.name}'")
