"""WebAssembly with SIMD, for wasmtime, Node and browsers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialects.models import only_model
from ...dialects.ports.interface import Interface
from ...lowering.kernels import ConvertNnToLoops
from ...lowering.loops.conversion import ConvertNeuronToLoops
from ...support.diagnostics import file_location
from ..interface import Backend, BackendInfo, Config
from ..store import (
    changed,
    copy_scripts,
    digest,
    load_document,
    read_file,
    reading,
    save_document,
    shared_scripts,
)
from .module import LANES, build

MODULE, DOCUMENT = "model.wasm", "interface.json"
FORMAT_VERSION = 1
_SCRIPTS = {
    "run.py": ("nmc.backends.wasm", "scripts/run.py"),
    "model.mjs": ("nmc.backends.wasm", "scripts/model.mjs"),
    "wasm_host.py": ("nmc.backends.wasm", "host.py"),
    **shared_scripts("stage_files.py", "interface_driver.py"),
}


class WasmBackend(Backend):
    info: ClassVar = BackendInfo("wasm", "1", default_target="wasm")

    def passes(self, config: Config) -> Sequence[ModulePass]:
        return []

    def load_time_passes(self) -> Sequence[ModulePass]:
        return [ConvertNeuronToLoops(LANES), ConvertNnToLoops(LANES)]

    def emit(self, module: ModuleOp, folder: Path, config: Config) -> Mapping[str, Any]:
        code, about = build(only_model(module)[1], config.opt_level)
        (folder / MODULE).write_bytes(code)
        about |= {"faults": {str(status): text for status, text in about["faults"].items()}}
        document = {"format_version": FORMAT_VERSION, **about, "module_sha256": digest(code)}
        save_document(folder / DOCUMENT, document)
        copy_scripts(folder, _SCRIPTS)
        return {"module_bytes": len(code)}

    def load(self, folder: Path) -> ModuleOp:
        document, path = load_document(folder / DOCUMENT, FORMAT_VERSION), folder / MODULE
        # Machine code cannot be checked as a table can, so not even allowed edits may change it.
        if digest(code := read_file(path)) != document.get("module_sha256"):
            raise changed(path)
        with reading(folder / DOCUMENT, "a valid interface"):
            function = Interface.from_data(document).stand_in("wasm", code)
        function.location = file_location(str(path))
        return ModuleOp([function])
