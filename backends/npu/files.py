"""An NPU stage's own files: npu.json with its arrays, and commands.jsonl."""

from pathlib import Path

from xdsl.dialects.builtin import ArrayAttr

from ...artifact.store import ArrayStore, load_document, loading, read_text, save_document
from ...dialects import npu
from ...dialects.meta import from_attribute, to_attribute
from ...support.diagnostics import file_location
from .simulator.stream import Stream, as_array

DOCUMENT, COMMANDS = "npu.json", "commands.jsonl"


def write(op: npu.Program, folder: Path) -> None:
    stream, store = Stream.of(op), ArrayStore(folder)
    (folder / COMMANDS).write_bytes(stream.text)
    constants = [store.save(array) for array in stream.constants]
    save_document(
        folder / DOCUMENT, {"machine": from_attribute(op.machine), "constants": constants}
    )


def read(folder: Path) -> npu.Program:
    document, text = load_document(folder / DOCUMENT), read_text(folder / COMMANDS)
    with loading(folder / DOCUMENT, "a valid NPU stage"):
        op = npu.CommandsOp.create(
            properties={
                "machine": to_attribute(document["machine"]),
                "commands": as_array(text.encode()),
                "constants": ArrayAttr(map(ArrayStore(folder).load, document["constants"])),
            }
        )
    op.location = file_location(str(folder / COMMANDS))
    return op
