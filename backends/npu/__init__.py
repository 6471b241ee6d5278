"""A simulated accelerator: a systolic array, a vector unit, two memories and a DMA engine."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ...dialects import npu
from ...dialects.functions import is_tensor_model
from ...dialects.models import only_model
from ...dialects.ports.interface import refuse_scalar_programs
from ...dialects.text import new_context
from ...lowering.quantise.tensors import QuantiseTensors
from ...lowering.tensor.steps import FixSteps
from ...support.diagnostics import NmcError
from ...targets import Target, npu_of, recorded_target
from ..interface import Backend, BackendInfo, Config, Option, integer_in, one_of, truth
from ..reporting import ReportSection, Usage
from ..search_space import Metrics, SearchSpace
from . import costs, files
from .passes import ConvertNnToNpu, ScheduleNpu
from .placement import PlaceOnNpu
from .schedule import CHOICES
from .simulator import Simulator


def _switch(text: str) -> int:
    """A schedule stores 1 and 0."""
    return int(truth(text))


_SIZE = integer_in(1, 2**24)
_SCHEDULE = {
    "tile_m": Option(_SIZE, None, "rows, or pixels, in a tile of a product"),
    "tile_n": Option(_SIZE, None, "output channels in a tile"),
    "tile_k": Option(_SIZE, None, "input channels in a tile"),
    "order": Option(one_of(*CHOICES["order"]), None, "mnk or nmk: the tile loops, outermost first"),
    "dataflow": Option(one_of(*CHOICES["dataflow"]), None, " or ".join(npu.DATAFLOWS)),
    "hold": Option(_switch, None, "1 keeps the outer loop's factor whole on the chip"),
    "buffers": Option(
        one_of(*CHOICES["buffers"]), None, "slots for each tile in the scratchpad, 1 to 3"
    ),
    "sum_buffers": Option(
        one_of(*CHOICES["sum_buffers"]), None, "slots in the accumulator, 1 or 2"
    ),
    "fuse": Option(_switch, None, "0 gives the ops after a product a kernel of their own"),
}


class NpuBackend(Backend):
    info: ClassVar = BackendInfo(
        "npu",
        "1",
        default_target="npu",
        options={
            "host": Option(truth, False, "true lets the host run the ops that the NPU lacks"),
            "steps": Option(_SIZE, None, "the length of sequence for a model over time"),
            **{key: replace(option, scoped=True) for key, option in _SCHEDULE.items()},
        },
    )

    def validate(self, module: ModuleOp, config: Config) -> None:
        super().validate(module, config)
        refuse_scalar_programs(module, config.target.name)
        model = only_model(module)[1]
        if model.name == "func.func" and (is_tensor_model(model) or config.options["steps"]):
            return
        hint = (
            "give it a length with --option steps=N"
            if model.name == "func.func"
            else "split it with --target loihi2+npu, or compile it for loihi2 or cpu"
        )
        raise NmcError(
            "the NPU runs tensor models, but this is a model over time", model, hint=hint
        )

    def passes(self, config: Config) -> Sequence[ModulePass]:
        options = config.options
        return [
            *([FixSteps(options["steps"])] if options["steps"] else []),
            QuantiseTensors(),
            PlaceOnNpu(options["host"]),
            ScheduleNpu(
                **{key: options[key] for key in _SCHEDULE},
                ops=tuple(f"{key}={value}" for key, value in options.items() if "." in key),
            ),
            ConvertNnToNpu(),
        ]

    def search_space(self, module: ModuleOp, config: Config) -> SearchSpace:
        from .space import search_space

        for step in self.passes(config)[:-1]:
            step.apply(new_context(), module)
        return search_space(module)

    def measure(self, module: ModuleOp, x: Mapping[str, Any]) -> Metrics:
        reports = [Simulator(op).report for op in module.walk() if isinstance(op, npu.Program)]
        cost = costs.totals(reports)
        return {
            "latency": cost["cycles"],
            "bound": cost["roofline_cycles"],
            "utilisation": cost["array_utilisation"],
        }

    def stored_target(self, module: ModuleOp, name: str) -> Target | None:
        machines = (npu_of(op.machine) for op in module.walk() if isinstance(op, npu.Program))
        return recorded_target(module) or Target(name=name, family="npu", npu=next(machines, None))

    def usage(self, manifest: Mapping[str, Any]) -> Usage | None:
        return costs.usage(manifest)

    def report_sections(self, manifest: Mapping[str, Any]) -> Sequence[ReportSection]:
        return costs.report_sections(manifest)

    def describe_stage(self, program: Operation) -> Mapping[str, Any]:
        assert isinstance(program, npu.Program)
        return {"simulated": Simulator(program).report}

    def emit(self, module: ModuleOp, folder: Path, config: Config) -> Mapping[str, Any]:
        if not isinstance(program := module.body.block.last_op, npu.Program):
            raise NmcError("nothing in this model runs on the NPU", module, hint="use --target cpu")
        files.write(program, folder)
        return {}

    def load(self, folder: Path) -> ModuleOp:
        return ModuleOp([files.read(folder)])
