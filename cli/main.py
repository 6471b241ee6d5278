"""The `nmc` command. Each subcommand imports what it needs when it runs, so that help is quick."""

import inspect
import json
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import is_dataclass
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from .. import __version__
from ..driver.telemetry import profiling
from ..support.diagnostics import UsageError
from ..support.plugin_files import with_files
from . import options as flags
from .completion import target_names
from .finetune import finetune
from .terminal import reporting
from .tune import tune
from .verify import verify

app = typer.Typer(
    help="Compile a trained network for neuromorphic chips and CPUs, and run it.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def root(
    version: Annotated[bool, Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(f"nmc {__version__}")
        raise typer.Exit


def _command(command: Callable[..., None], *, profiled: bool = True, to: typer.Typer = app) -> None:
    """Register a command, with its dataclasses' flags, plug-ins and perhaps --profile-jsonl.

    The files that it is told to write are kept from being read.
    """
    signature, keyword = inspect.signature(command, eval_str=True), inspect.Parameter.KEYWORD_ONLY
    kinds = {name: each.annotation for name, each in signature.parameters.items()}
    groups = {
        k: inspect.signature(kinds[k]).parameters for k, kind in kinds.items() if is_dataclass(kind)
    }

    @wraps(command)
    def guarded(
        *, plugins: list[Path] | None, profile_jsonl: Path | None = None, **arguments: Any
    ) -> None:
        outputs = [arguments.get(key) for key in ("output", "weights", "crash_reproducer")]
        modules = outputs[2], arguments.get("stop_after") and outputs[0]
        outputs += [path.parent / f"{path.name}.bin" for path in modules if path]
        for name, fields in groups.items():
            arguments[name] = kinds[name](**{key: arguments.pop(key) for key in fields})
        if command.__name__ == "export":
            outputs.append(Path(f"{outputs[0]}.npz"))
        if folder := arguments.get("sanafe"):
            from ..backends.interface import SANAFE_FILES

            outputs += [folder / name for name in SANAFE_FILES]
        with reporting(), profiling(profile_jsonl, outputs), with_files(plugins or ()):
            command(**arguments)

    parameters = [each for name, each in signature.parameters.items() if name not in groups]
    parameters += [
        each.replace(kind=keyword) for group in groups.values() for each in group.values()
    ]
    parameters.append(inspect.Parameter("plugins", keyword, default=None, annotation=flags.Plugins))
    if profiled:
        flag = inspect.Parameter("profile_jsonl", keyword, default=None)
        parameters.append(flag.replace(annotation=flags.ProfileJsonl))
    vars(guarded)["__signature__"] = signature.replace(parameters=parameters)
    guarded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    to.command()(guarded)


def standalone(command: Callable[..., None]) -> typer.Typer:
    """A program of its own, whose flags are made like a subcommand's."""
    own = typer.Typer(pretty_exceptions_enable=False)
    own.info.context_settings = app.info.context_settings
    _command(command, profiled=False, to=own)
    return own


@_command
def compile(
    model: flags.ModelPath,
    output: Annotated[
        Path,
        Option(
            "--output", "-o", metavar="DIR", help="The artifact; with --stop-after, a file of IR."
        ),
    ],
    target: Annotated[
        str | None,
        Option(
            "--target",
            "-t",
            metavar="T",
            help=f"{flags.TARGETS} By default, the IR's own.",
            autocompletion=target_names,
        ),
    ] = None,
    probe: flags.Probes = None,
    schedule: Annotated[
        Path | None, Option(metavar="FILE", help="A schedule from `nmc tune`.")
    ] = None,
    debug_info: Annotated[
        bool, Option("--debug-info", "-g", help="Keep source locations.")
    ] = False,
    *,
    lowering: flags.Compiling,
    imports: flags.Imports,
    passes: flags.Passes,
) -> None:
    """Lower a model for a target, and write the artifact."""
    from ..artifact import folder as artifact
    from ..artifact.printed_ir import write_module
    from ..driver.api import Compilation
    from ..targets import recorded_target
    from . import summaries

    if passes.stop_after is None:
        artifact.check_replaceable(output, model)
    loaded = imports.load(model)
    if target is None and recorded_target(loaded.module) is None:
        raise UsageError("it names no target", str(model), hint="give --target; see `nmc targets`")
    own: dict[str, Any] = {"schedule": schedule, "probes": probe or (), "debug_info": debug_info}
    job = Compilation.of(loaded, target, **own, **lowering.arguments(loaded))
    added = ",".join(passes.add_pass or ())
    pipeline = job.pipeline_with(added, passes.after, passes.start_after, passes.stop_after)
    passes.workbench().run(pipeline, job.module)
    if passes.stop_after is None:
        (program := job.program()).save(output)
        print(summaries.compiled(program.manifest))
    else:
        write_module(job.module, output, locations=debug_info)
        print(f"{output}: compile it with the same options and --start-after {passes.stop_after}")


@_command
def run(
    model: Annotated[Path, Argument(metavar="MODEL|DIR", help="A model, or an artifact.")],
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="Y", help="A .npy or .csv file, or .npz by name."),
    ],
    input: flags.AnyInputPath = None,
    result: Annotated[
        flags.ResultName, Option(help="Every step, the sum over time, or a list of events.")
    ] = flags.ResultName.dense,
    engine: Annotated[
        flags.EngineName, Option(help="JIT-compiled, or plain numpy.")
    ] = flags.EngineName.native,
    threads: flags.Threads = 1,
    scheduler: flags.Scheduler = None,
    weights: Annotated[
        Path | None,
        Option(metavar="W", help="Write the learned weights, in the same formats."),
    ] = None,
    allow_edits: flags.AllowEdits = False,
    probe: flags.Probes = None,
    *,
    reading: flags.Reading,
    imports: flags.Imports,
) -> None:
    """Run a model, or an artifact as its target would."""
    from ..driver import api
    from ..driver.data_files import check_result_path, open_inputs, write_arrays, write_chunks
    from ..driver.events import Binning, Frames
    from ..interpreter.execution.runner import Runner, named_results
    from ..interpreter.execution.sparse import are_events
    from ..runtime.stream import Stream

    loaded = imports.load(model, input, allow_edits)
    module = api.with_probes(api.working_copy(loaded, reading.function, None), probe or ())
    if weights and scheduler:
        raise UsageError("--weights cannot be read from a cluster", hint="leave out --scheduler")
    runner = api.runner_for(module, "reference" if scheduler else engine.value)
    check_result_path(output, [port.name for port in runner.outputs])
    if weights:
        check_result_path(weights, [port.name for port in api.learner(runner).executable.learned])
        if result != flags.ResultName.dense:
            raise UsageError("--weights needs a dense result")
    binning = Binning(**reading.binning())
    x = input and open_inputs(input, loaded, binning, reading.function, listed=True)
    streams = result == flags.ResultName.dense and not scheduler
    if isinstance(x, Frames) and isinstance(runner, Runner) and streams:
        stream = Stream(runner, threads)
        write_chunks(output, (named_results(runner, y) for y in stream.through(x)))
        return write_arrays(weights, stream.weights()) if weights else None
    if isinstance(x, Frames):
        x = x.listed() if isinstance(runner, Runner) else x.whole()
    steps = reading.steps if x is None or are_events(x) else None
    if weights:
        results, learned = api.learning_run(runner, x, threads, steps)
        write_arrays(weights, learned)
    elif scheduler:
        results = api.shared_run(scheduler, module, engine.value, x, threads, steps, result.value)
    else:
        results = api.plain_run(runner, x, threads, steps, result.value)
    write_arrays(output, named_results(runner, results))


@_command
def estimate(
    model: flags.ModelPath,
    target: flags.TargetName,
    input: Annotated[
        Path | None,
        Option("--input", "-i", metavar="X", help="Map, and give the cost of these inputs."),
    ] = None,
    sanafe: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write the mapping and the first sample for SANA-FE."),
    ] = None,
    as_json: flags.Json = False,
    *,
    lowering: flags.Compiling,
    imports: flags.Imports,
) -> None:
    """Say whether a model fits a target, on how many cores, and what binds; or try `all`."""
    from ..driver import api
    from ..tools.estimate import estimate as estimate_for
    from . import summaries, survey

    loaded = imports.load(model)
    if target == survey.ALL and (sanafe or lowering.feature):
        raise UsageError("--sanafe and --feature need one target")
    read = lowering.given if lowering.steps and not lowering.calibrate else lowering.read
    x, settings = read(input, loaded), lowering.arguments(loaded)
    if target == survey.ALL:
        module = api.working_copy(loaded, lowering.function, None)
        rows = survey.survey(
            module, x, lowering.opt_level, settings["calibrate"], settings["options"]
        )
        print(json.dumps(rows, indent=2) if as_json else survey.survey_text(rows))
        return
    result = estimate_for(loaded, target, x=x, sanafe=sanafe, **settings)
    data = result.as_dict()
    print(json.dumps(data, indent=2) if as_json else summaries.estimated(data, result.details))


@_command
def export(
    model: flags.ModelPath,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A .nir file, or .py for PyNN.")
    ],
    optimise: Annotated[
        bool, Option("--optimise", help="Fold linear layers, and drop dead neurons.")
    ] = False,
    target: flags.TargetName = "loihi2",
    *,
    lowering: flags.Lowering,
    imports: flags.Imports,
) -> None:
    """Write a model as NIR or as a PyNN script. For NIR, a ReLU network becomes a spiking one."""
    loaded = imports.load(model)
    if output.suffix.lower() == ".py":
        if optimise or lowering.calibrate or lowering.approximate or lowering.option:
            raise UsageError("--optimise, --calibrate, --approximate and --option are for NIR")
        return loaded.to_pynn(output, function=lowering.function)
    loaded.to_nir(output, optimise=optimise, target=target, **lowering.arguments(loaded))


_command(verify)


@_command
def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="An artifact.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="DIR/report.html by default.")
    ] = None,
    input: Annotated[
        Path | None,
        Option("--input", "-i", metavar="X", help="Inputs, for rasters and the verify table."),
    ] = None,
    labels: Annotated[Path | None, Option(metavar="L", help="Each sample's class.")] = None,
    model: Annotated[
        Path | None,
        Option("--model", metavar="MODEL", help="The float model, if it is not where it was."),
    ] = None,
    calibrate: Annotated[
        Path | None, Option(metavar="X", help="The calibration data, if it is not where it was.")
    ] = None,
    allow_edits: flags.AllowEdits = False,
    bin_width: flags.BinWidth = None,
    steps: flags.Steps = None,
    start: flags.Start = None,
    crop: flags.Crop = None,
    downscale: flags.Downscale = 1,
    *,
    imports: flags.Imports,
) -> None:
    """Write one HTML page: an artifact's network, floor plan, cost and accuracy."""
    from ..artifact.printed_ir import write_text
    from ..artifact.store import loading
    from ..tools.report.origin import Hints, Subject
    from ..tools.report.page import page

    if input is None and (labels or model or calibrate):
        raise UsageError("--labels, --model and --calibrate need --input")
    subject, path = Subject.read(folder, allow_edits), output or folder / "report.html"
    if path.resolve() in {(folder / name).resolve() for name in subject.files}:
        raise UsageError("this file is part of the artifact", str(path))
    reading = flags.Reading(None, bin_width, steps, start, crop, downscale)
    x = reading.read(input, subject.module)
    # No loader checks the figures in the manifest, so an edit there shows only now.
    with loading(folder, "a valid artifact") if allow_edits else nullcontext():
        hints = Hints(model, calibrate, reading.binning(), imports.arguments())
        text = page(subject, x, labels, hints, steps)
    write_text(path, text, None)
    print(path)


_command(tune, profiled=False)
_command(finetune, profiled=False)


@partial(_command, profiled=False)
def targets(as_json: flags.Json = False) -> None:
    """List the built-in targets and their options."""
    from ..support.plugins import installed
    from .targets import listing_text, target_listing

    installed()  # For its warnings about broken plug-ins.
    listing = target_listing()
    print(json.dumps(listing, indent=2) if as_json else listing_text(listing))


@app.command()
def new_plugin(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new folder, which names the package.")],
) -> None:
    """Write a starter package: a pass, a FileCheck test and a golden test."""
    from ..tools.starter import write_starter

    with reporting():
        write_starter(folder)
        print(f"{folder}: its README.md says how to run the pass and its tests")


def main() -> None:
    app()
