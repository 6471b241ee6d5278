"""What the backends that export a model.mlir to another toolchain share."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..artifact.store import (
    SCRIPTS,
    copy_scripts,
    load_document,
    loading,
    read_text,
    save_document,
)
from ..dialects import text
from ..dialects.models import only_model
from ..dialects.ports.exports import is_exported, signature_of
from ..dialects.ports.interface import refuse_scalar_programs
from ..dialects.ports.tensors import is_batched
from ..dialects.text import new_context
from ..lowering.export import CHUNK, Export, StripNmc
from ..lowering.tensor.networks import ConvertNeuronToNn
from ..support.diagnostics import NmcError
from .interface import Backend, Config, Option, integer_in

MODEL, SIGNATURE = "model.mlir", "signature.json"

OPTIONS = {
    "batch": Option(integer_in(1, 2**20), 1, "samples that a model over time takes in one call"),
    "chunk": Option(
        integer_in(1, 2**20), CHUNK, "the most steps in one call, which passes state on"
    ),
    "steps": Option(integer_in(0, 2**24), 0, "take whole runs of this many steps, with no state"),
}


def write_model(folder: Path, model: str, signature: Mapping[str, Any], script: Path) -> None:
    """model.mlir, the signature that describes its ports, and the run.py that reads both."""
    (folder / MODEL).write_bytes(model.encode())
    save_document(folder / SIGNATURE, signature)
    copy_scripts(folder, script, SCRIPTS / "export_driver.py")


def read_model(folder: Path) -> ModuleOp:
    load_document(folder / SIGNATURE)  # For its version.
    return text.parse(new_context(), read_text(folder / MODEL), str(folder / MODEL))


class ExportBackend(Backend):
    conversion: ClassVar[type[Export]]
    script: ClassVar[Path]
    """The run.py that is copied into each artifact."""
    synaptic_delays: ClassVar = True

    def validate(self, module: ModuleOp, config: Config) -> None:
        super().validate(module, config)
        refuse_scalar_programs(module, config.target.name)

    def passes(self, config: Config) -> Sequence[ModulePass]:
        sizes = {key: config.options[key] for key in OPTIONS}
        return [ConvertNeuronToNn(config.approximate), self.conversion(**sizes)]

    def load_time_passes(self) -> Sequence[ModulePass]:
        return [StripNmc()]

    def emit(self, module: ModuleOp, folder: Path, config: Config) -> Mapping[str, Any]:
        module = module.clone()
        StripNmc().apply(new_context(), module)
        name, function = only_model(module)
        if not is_exported(function):
            raise NmcError(f"expected what {self.conversion.name} gives", function)
        graph, inputs, outputs, block, states = signature_of(function)
        signature = {
            "function": name,
            "inputs": [
                {"name": p.name, "shape": p.shape, "accepts": p.range, "clipped": p.clipped}
                for p in inputs
            ],
            "outputs": [{"name": port.name, "shape": port.shape} for port in outputs],
            "batched": block is None and is_batched(function),
            "over_time": block and asdict(block),
            "states": states,
        }
        write_model(
            folder, text.to_text(module, locations=config.debug_info), signature, self.script
        )
        return {"graph": graph}

    def load(self, folder: Path) -> ModuleOp:
        module = read_model(folder)
        with loading(folder / MODEL, "an exported model"):
            signature_of(only_model(module)[1])
        return module
