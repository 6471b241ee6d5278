"""The arguments that several `nmc` subcommands take.

A command with a parameter of one of these dataclasses gets each of its fields as a flag.
"""

import os
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from .completion import pass_names, target_names
from .pass_help import HELP, SWITCHES

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from ..driver.api import Model
    from .workbench import Workbench


class EngineName(StrEnum):
    native = "native"
    reference = "reference"


class ResultName(StrEnum):
    dense = "dense"
    counts = "counts"
    events = "events"


_EXPORTERS = "snntorch, spikingjelly, sinabs, norse, rockpool, spyx or nir"
_RESETS = "zero, subtract, none, zero-nodelay or subtract-nodelay"
_IMPORT: dict[str, Any] = {"rich_help_panel": "Import"}
_EVENTS: dict[str, Any] = {"rich_help_panel": "Event lists"}
_LOWER: dict[str, Any] = {"rich_help_panel": "Lowering"}
_PASSES: dict[str, Any] = {"rich_help_panel": "Working on passes"}

ModelPath = Annotated[
    Path,
    Argument(
        metavar="MODEL", help="NIR, netx, ONNX, .pt2, .nmc, JSON, YAML, MLIR or a checkpoint."
    ),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, whose workers do the runs.")
]
TARGETS = "A built-in target, a manifest's path, or CHIP+npu."
TargetName = Annotated[
    str, Option("--target", "-t", metavar="T", help=TARGETS, autocompletion=target_names)
]
Probes = Annotated[
    list[str] | None,
    Option("--probe", metavar="LAYER:VARIABLE", help="Record spikes, current or voltage."),
]
_INPUT = Option("--input", "-i", metavar="X", help="Arrays, a table, or a recording of events.")
InputPath = Annotated[Path, _INPUT]
AnyInputPath = Annotated[Path | None, _INPUT]
BinWidth = Annotated[
    float | None, Option(metavar="W", help="The length of a step, in the units of t.", **_EVENTS)
]
Steps = Annotated[
    int | None,
    Option(
        metavar="N",
        ge=1,
        help="Cut or pad events to N steps, or run so long with no input.",
        **_EVENTS,
    ),
]
Start = Annotated[
    float | None, Option(metavar="T", help="The value of t at which step 0 begins.", **_EVENTS)
]
Crop = Annotated[
    str | None, Option(metavar="X,Y,W,H", help="Keep this part of the picture.", **_EVENTS)
]
Downscale = Annotated[
    int, Option(metavar="N", ge=1, help="Merge N by N pixels, after any crop.", **_EVENTS)
]
ProfileJsonl = Annotated[
    Path | None, Option(metavar="FILE", help="Append timers and counters, as JSON lines.")
]
Threads = Annotated[int, Option(ge=1, help="Threads that share the batch, or one large sample.")]
AllowEdits = Annotated[
    bool, Option("--allow-edits", help="Only warn of an artifact's files that have changed.")
]
Plugins = Annotated[
    list[Path] | None,
    Option("--load-pass-plugin", metavar="FILE.py", help=HELP["plugin"], **_PASSES),
]
AddPass = Annotated[
    list[str] | None,
    Option(
        metavar="PASS",
        autocompletion=pass_names,
        help="Add a registered pass: NAME or NAME{k=v}.",
        **_PASSES,
    ),
]
After = Annotated[
    str | None,
    Option(
        metavar="PASS",
        autocompletion=pass_names,
        help="Add it here, not after the shared passes.",
        **_PASSES,
    ),
]
CrashReproducer = Annotated[
    Path | None, Option(metavar="FILE", help=HELP["crash_reproducer"], **_PASSES)
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


@dataclass(frozen=True)
class Imports:
    """How to read a model."""

    exporter: Annotated[
        str | None,
        Option("--from", metavar="NAME", help=f"Whose NIR file: {_EXPORTERS}.", **_IMPORT),
    ] = None
    dt: Annotated[
        float | None, Option(metavar="SECONDS", help="The length of a step.", **_IMPORT)
    ] = None
    reset: Annotated[
        list[str] | None,
        Option(metavar="[LAYER=]MODE", help=f"What a spike does: {_RESETS}.", **_IMPORT),
    ] = None
    voltage: Annotated[
        list[str] | None,
        Option(metavar="LAYER", help="Its voltage is the output, not its spikes.", **_IMPORT),
    ] = None
    max_spikes: Annotated[
        int | None, Option(metavar="N", help="Spikes that a neuron may fire in a step.", **_IMPORT)
    ] = None
    v_floor: Annotated[float | None, Option(metavar="V", help="The least voltage.", **_IMPORT)] = (
        None
    )
    shape: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]1x3x8x8", help="An input that the file leaves open.", **_IMPORT),
    ] = None
    time_axis: Annotated[
        int | None,
        Option(metavar="K", help="The axis that an ONNX or .pt2 file loops over.", **_IMPORT),
    ] = None

    def arguments(self) -> dict[str, Any]:
        """The options that were given, as keyword arguments of `nmc.load`."""
        from ..frontend.options import example_of, resets_of

        found = asdict(self) | {"reset": resets_of(self.reset), "example": example_of(self.shape)}
        del found["shape"]
        return {key: value for key, value in found.items() if value is not None}

    def load(self, path: Path, sample: Path | None = None, allow_edits: bool = False) -> "Model":
        """Load a model. Shapes that it leaves open come from `shape`, or else from `sample`."""
        from ..driver.api import load
        from ..driver.data_files import example_in
        from .terminal import subject

        subject.set(str(path))
        example = {} if self.shape else {"example": example_in(sample, path)}
        return load(path, **self.arguments(), **example, allow_edits=allow_edits)


@dataclass(frozen=True)
class Reading:
    """How to read a file of inputs for a model."""

    function: Annotated[
        str | None, Option(metavar="NAME", help="The function of the module to take.", **_LOWER)
    ] = None
    bin_width: BinWidth = None
    steps: Steps = None
    start: Start = None
    crop: Crop = None
    downscale: Downscale = 1

    def binning(self) -> dict[str, Any]:
        """The keyword arguments of `read_inputs` that say how events become frames."""
        from ..driver.events import crop_of

        view = {"start": self.start, "crop": crop_of(self.crop), "downscale": self.downscale}
        return {"bin_width": self.bin_width, "steps": self.steps, **view}

    def read(self, path: Path | None, model: "Model | ModuleOp") -> Any:
        from ..driver.data_files import read_inputs

        return path and read_inputs(path, model, function=self.function, **self.binning())

    def given(self, path: Path | None, model: "Model") -> Any:
        """As `read`. Without a file, the silence of `steps` for a network that has no input."""
        from ..driver.api import given_or_silent, working_copy

        if path is not None:
            return self.read(path, model)
        return given_or_silent(working_copy(model, self.function, None), None, self.steps)


@dataclass(frozen=True)
class Lowering(Reading):
    """The options of every command that lowers a model."""

    calibrate: Annotated[Path | None, Option(metavar="X", help="Sample inputs.", **_LOWER)] = None
    approximate: Annotated[
        bool, Option("--approximate", help="Allow changes to the model.", **_LOWER)
    ] = False
    option: Annotated[
        list[str] | None,
        Option("--option", metavar="K=V", help="A backend's option; see `nmc targets`.", **_LOWER),
    ] = None

    def arguments(self, model: "Model") -> dict[str, Any]:
        """The keyword arguments of `nmc.compile`. Also records the calibration file in `model`."""
        from ..driver.pipelines import settings_of

        options = settings_of(self.option or ())
        if self.calibrate:
            file = os.path.abspath(self.calibrate)
            model.source["calibration"] = {"file": file, **self.binning()}
        return {
            "function": self.function,
            "calibrate": self.read(self.calibrate, model),
            "approximate": self.approximate,
            "options": options,
        }


@dataclass(frozen=True)
class Compiling(Lowering):
    """The options of commands that also choose the optimisation level and features."""

    opt_level: Annotated[
        int, Option("-O", "--opt-level", ge=0, le=3, help="The optimisation level.", **_LOWER)
    ] = 2
    feature: Annotated[
        list[str] | None,
        Option("--feature", metavar="-NAME", help="Do without a feature of the target.", **_LOWER),
    ] = None

    def arguments(self, model: "Model") -> dict[str, Any]:
        own = {"opt_level": self.opt_level, "features": self.feature or ()}
        return super().arguments(model) | own


def _switch(key: str) -> Any:
    return Option(f"--{key.replace('_', '-')}", help=HELP[key], **_PASSES)


@dataclass(frozen=True)
class Passes:
    """The options that change, cut and show a pipeline."""

    add_pass: AddPass = None
    after: After = None
    start_after: Annotated[
        str | None,
        Option(metavar="PASS", autocompletion=pass_names, help=HELP["start_after"], **_PASSES),
    ] = None
    stop_after: Annotated[
        str | None,
        Option(metavar="PASS", autocompletion=pass_names, help=HELP["stop_after"], **_PASSES),
    ] = None
    crash_reproducer: CrashReproducer = None
    print_ir_after: Annotated[
        list[str] | None,
        Option(metavar="PASS", autocompletion=pass_names, help=HELP["print_ir_after"], **_PASSES),
    ] = None
    print_ir_after_all: Annotated[bool, _switch("print_ir_after_all")] = False
    print_ir_after_change: Annotated[bool, _switch("print_ir_after_change")] = False
    dump_pass_pipeline: Annotated[bool, _switch("dump_pass_pipeline")] = False
    pass_statistics: Annotated[bool, _switch("pass_statistics")] = False
    timing: Annotated[bool, _switch("timing")] = False

    def workbench(self) -> "Workbench":
        from .workbench import Workbench

        switches = {key: getattr(self, key) for key in SWITCHES}
        printed = self.print_ir_after or ()
        return Workbench(**switches, print_ir_after=printed, crash_reproducer=self.crash_reproducer)
