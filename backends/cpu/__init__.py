"""The host. An artifact is the optimised network, compiled for whichever CPU loads it.

On request it also holds an object file for a chosen processor.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...artifact.printed_ir import write_module
from ...artifact.store import read_text
from ...dialects import text
from ...dialects.models import only_model
from ...dialects.neuron.rules import FLOAT_RULES
from ...dialects.text import new_context
from ...lowering.kernels import ConvertNnToLoops
from ...lowering.loops.conversion import ConvertNeuronToLoops
from ...lowering.loops.tuned import LARGEST, TuneLoops
from ...lowering.tensor.networks import ConvertNeuronToNn
from ..c_names import c_name
from ..interface import (
    Backend,
    BackendInfo,
    Config,
    Metrics,
    Option,
    SearchSpace,
    integer_in,
    truth,
)

_MODEL = "model.mlir"


def _plain(text: str) -> str:
    if not re.fullmatch(r"[\w.,+-]+", text, re.ASCII):
        raise ValueError("expected LLVM's names")
    return text


class CpuBackend(Backend):
    info: ClassVar = BackendInfo(
        "cpu",
        "1",
        default_target="cpu",
        options={
            "triple": Option(
                str,
                None,
                "write an object file: host, aarch64, cortex-m4, riscv64… or an LLVM triple",
            ),
            "cpu": Option(_plain, None, "the object's processor, by LLVM's name"),
            "features": Option(_plain, None, "LLVM features to add or drop, such as +avx2,-fma"),
            "prefix": Option(
                c_name, None, "the start of the object's symbols; the model's name by default"
            ),
            "tile": Option(integer_in(1, LARGEST), None, "registers of sums that lie side by side"),
            "unroll": Option(
                integer_in(1, LARGEST), None, "the most rows, taps or states unrolled"
            ),
            "events": Option(truth, True, "false multiplies whole matrices, and lists no spikes"),
        },
    )

    learning_rules: ClassVar = frozenset(FLOAT_RULES)
    learns_in_software: ClassVar = True
    synaptic_delays: ClassVar = True
    keeps_rules: ClassVar = True
    integer_neurons: ClassVar = True

    def passes(self, config: Config) -> Sequence[ModulePass]:
        tile, unroll = config.options.get("tile"), config.options.get("unroll")
        dense = (
            [] if config.options.get("events", True) else [ConvertNeuronToNn(config.approximate)]
        )
        return [*dense, *([TuneLoops(tile, unroll)] if tile or unroll else [])]

    def search_space(self, module: ModuleOp, config: Config) -> SearchSpace:
        from . import tuning

        return tuning.search_space(module)

    def measure(self, module: ModuleOp, x: Mapping[str, Any]) -> Metrics:
        from . import tuning

        return tuning.measure(module, x)

    def load_time_passes(self) -> Sequence[ModulePass]:
        return [ConvertNeuronToLoops(), ConvertNnToLoops()]

    def emit(self, module: ModuleOp, folder: Path, config: Config) -> Mapping[str, Any]:
        write_module(module, folder / _MODEL, locations=config.debug_info)
        triple, cpu, features, prefix = map(
            config.options.get, ("triple", "cpu", "features", "prefix")
        )
        if not (triple or cpu or features or prefix):
            return {}
        from . import objects

        processor = objects.processor_for(triple or "host", cpu, features)
        model = only_model(module)[1]
        return {"object": objects.write(model, folder, processor, config.opt_level, prefix)}

    def load(self, folder: Path) -> ModuleOp:
        path = folder / _MODEL
        return text.parse(new_context(), read_text(path), str(path))
