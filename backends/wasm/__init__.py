"""WebAssembly with SIMD, for wasmtime, Node and browsers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...artifact.store import (
    SCRIPTS,
    copy_scripts,
    load_document,
    loading,
    read_file,
    save_document,
)
from ...dialects.models import only_model
from ...dialects.ports.interface import Interface
from ...lowering.kernels import ConvertNnToLoops
from ...lowering.loops.conversion import ConvertNeuronToLoops
from ...support.diagnostics import file_location
from ..interface import Backend, BackendInfo, Config
from .module import LANES, build

MODULE, DOCUMENT = "model.wasm", "interface.json"
_HERE = Path(__file__).parent
_SCRIPTS = [_HERE / "scripts" / name for name in ("run.py", "model.mjs")]


class WasmBackend(Backend):
    info: ClassVar = BackendInfo("wasm", "1", default_target="wasm")
    synaptic_delays: ClassVar = True
    integer_neurons: ClassVar = True

    def passes(self, config: Config) -> Sequence[ModulePass]:
        return []

    def load_time_passes(self) -> Sequence[ModulePass]:
        return [ConvertNeuronToLoops(LANES), ConvertNnToLoops(LANES)]

    def emit(self, module: ModuleOp, folder: Path, config: Config) -> Mapping[str, Any]:
        code, about = build(only_model(module)[1], config.opt_level)
        (folder / MODULE).write_bytes(code)
        about |= {"faults": {str(status): text for status, text in about["faults"].items()}}
        save_document(folder / DOCUMENT, about)
        copy_scripts(
            folder, *_SCRIPTS, SCRIPTS / "interface_driver.py", wasm_host=_HERE / "host.py"
        )
        return {"module_bytes": len(code)}

    def load(self, folder: Path) -> ModuleOp:
        document, path = load_document(folder / DOCUMENT), folder / MODULE
        code = read_file(path)
        with loading(folder / DOCUMENT, "a valid interface"):
            function = Interface.from_data(document).stand_in("wasm", code)
        function.location = file_location(str(path))
        return ModuleOp([function])
