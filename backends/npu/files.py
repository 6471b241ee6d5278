"""An NPU stage's own files: npu.json with its arrays, and commands.jsonl."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import SSAValue

from ...dialects import nn, npu
from ...dialects.meta import from_attribute, to_attribute
from ...support.diagnostics import file_location
from ..interface import Backend, Config
from ..offloaded import Device
from ..store import (
    ArrayStore,
    digest_of_lines,
    load_document,
    read_text,
    reading,
    require_unchanged,
    save_document,
)
from .simulator import Simulator
from .simulator.stream import Stream, as_array

DOCUMENT, COMMANDS = "npu.json", "commands.jsonl"
FORMAT_VERSION = 1


class NpuDevice(Device):
    place: ClassVar = "npu"

    def describe(self, op: nn.Offloaded) -> dict[str, Any]:
        assert isinstance(op, npu.Program)
        return {"simulated": Simulator(op).report}

    def ports(self, op: nn.Offloaded) -> tuple[dict[str, list[int]], list[str]]:
        takes = {f"input{k}": list(nn.shape_of(value)) for k, value in enumerate(op.operands)}
        return takes, [f"output{k}" for k in range(len(op.results))]

    def write(
        self, op: nn.Offloaded, folder: Path, backend: Backend, config: Config
    ) -> Mapping[str, Any]:
        assert isinstance(op, npu.Program)
        stream, store = Stream.of(op), ArrayStore(folder)
        (folder / COMMANDS).write_bytes(text := stream.text)
        document = {
            "format_version": FORMAT_VERSION,
            "machine": from_attribute(op.machine),
            "outputs": [nn.shape_of(value) for value in op.outputs],
            "constants": [store.save(array) for array in stream.constants],
            "commands_sha256": digest_of_lines(text),
        }
        save_document(folder / DOCUMENT, document)
        return {}

    def read(self, folder: Path, operands: Sequence[SSAValue], backend: Backend) -> nn.Offloaded:
        document, path = load_document(folder / DOCUMENT, FORMAT_VERSION), folder / COMMANDS
        text = read_text(path).encode()
        require_unchanged(path, digest_of_lines(text), document.get("commands_sha256"))
        with reading(folder / DOCUMENT, "a valid NPU stage"):
            op = npu.StreamOp.create(
                operands=operands,
                result_types=[nn.tensor(shape) for shape in document["outputs"]],
                properties={
                    "machine": to_attribute(document["machine"]),
                    "commands": as_array(text),
                    "constants": ArrayAttr(map(ArrayStore(folder).load, document["constants"])),
                },
            )
        op.location = file_location(str(path))
        return op
