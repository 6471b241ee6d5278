"""Cairo 0 bytecode, for a VM whose runs can be proved."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..interface import Backend, BackendInfo, Config, Metrics, Option, SearchSpace, integer_in

_WEIGHT_BITS, _INPUT_BITS = 14, 24


class CasmBackend(Backend):
    info: ClassVar = BackendInfo(
        "casm",
        "1",
        default_target="casm",
        options={
            "weight_bits": Option(
                integer_in(2, 16),
                None,
                "bits per weight of a spiking layer: 14, or more where it needs them",
            ),
            "input_min": Option(integer_in(-(2**23), 0), None, "the least count of an input"),
            "input_max": Option(integer_in(1, 2**23 - 1), None, "the greatest count of an input"),
            "fraction_bits": Option(integer_in(8, 24), 16, "of a tensor's 32 bits"),
            "tile": Option(integer_in(1, 256), None, "the sums that one loop carries"),
            "longest_copy": Option(integer_in(0, 256), 12, "instructions copied to save a jump"),
        },
    )

    def passes(self, config: Config) -> Sequence[ModulePass]:
        from ...lowering.loops.tuned import TuneLoops
        from ...lowering.neuron.models import RecogniseNeurons
        from ...lowering.neuron.simplify import FoldProjections
        from ...lowering.quantise.formats import NumberFormat
        from ...lowering.quantise.input_range import SetInputRange
        from ...lowering.quantise.passes import Quantise
        from ...lowering.quantise.tensors import QuantiseTensors
        from .conversion import ConvertToCasm
        from .models import ConvertToWriteOnce, Legalise, RoundNeurons
        from .optimisation import FuseBranches, Peepholes, RemoveDeadCode, ThreadJumps
        from .slots import AllocateSlots, DestructSsa

        options, level, bits = config.options, config.opt_level, config.options["weight_bits"]
        numbers = NumberFormat.named("casm").narrowed_to(config.target)
        return [
            RecogniseNeurons(),
            FoldProjections(force=True),
            Legalise(config.approximate),
            SetInputRange(options["input_min"], options["input_max"], _INPUT_BITS),
            Quantise(
                bits or _WEIGHT_BITS,
                sum_bits=numbers.sum_bits,
                state_bits=numbers.state_bits,
                least_exponent=0,
                slices=not bits,
                strict=config.strict and not bits,
            ),
            RoundNeurons(),
            QuantiseTensors(),
            *([TuneLoops(options["tile"])] if options["tile"] else []),
            ConvertToWriteOnce(options["fraction_bits"]),
            ConvertToCasm(),
            *([FuseBranches(), Peepholes(), RemoveDeadCode()] if level else []),
            DestructSsa(),
            AllocateSlots(coalesce=level >= 2),
            *([ThreadJumps(options["longest_copy"])] if level >= 2 else []),
        ]

    def search_space(self, module: ModuleOp, config: Config) -> SearchSpace:
        from . import tuning

        return tuning.search_space()

    def measure(self, module: ModuleOp, x: Mapping[str, Any]) -> Metrics:
        from . import tuning

        return tuning.measure(module, x)

    def emit(self, module: ModuleOp, folder: Path, config: Config) -> Mapping[str, Any]:
        from . import files

        return files.write(module, folder, config.debug_info)

    def load(self, folder: Path) -> ModuleOp:
        from . import files

        return files.read(folder)
