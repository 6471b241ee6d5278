"""The `nmc` command."""

import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import __version__
from ..driver.telemetry import profiling
from . import options as flags
from .export import export
from .report import report
from .terminal import reporting
from .tune import tune
from .verify import verify

app = typer.Typer(
    help="Compile a trained network for neuromorphic chips and CPUs, and run it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def root(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(f"nmc {__version__}")
        raise typer.Exit


def _command(command: Callable[..., None], *, profiled: bool = True) -> None:
    """Register a command, with the flags of its `imports` and perhaps --profile-jsonl.

    The files that it names with `output` and `weights` are kept from being read.
    """
    import_flags = inspect.signature(flags.Imports).parameters

    @functools.wraps(command)
    def guarded(*, profile_jsonl: Path | None = None, **arguments: Any) -> None:
        imports = flags.Imports(**{key: arguments.pop(key) for key in import_flags})
        outputs = [arguments.get(key) for key in ("output", "weights")]
        if folder := arguments.get("sanafe"):
            from ..tools.estimate.sanafe import FILES

            outputs += [folder / name for name in FILES]
        with reporting(), profiling(profile_jsonl, outputs):
            command(**arguments, imports=imports)

    signature, keyword = inspect.signature(command, eval_str=True), inspect.Parameter.KEYWORD_ONLY
    parameters = [each for each in signature.parameters.values() if each.name != "imports"]
    parameters += [each.replace(kind=keyword) for each in import_flags.values()]
    if profiled:
        flag = inspect.Parameter("profile_jsonl", keyword, default=None)
        parameters.append(flag.replace(annotation=flags.ProfileJsonl))
    vars(guarded)["__signature__"] = signature.replace(parameters=parameters)
    guarded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command()(guarded)


@_command
def compile(
    model: flags.ModelPath,
    target: flags.TargetName,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The artifact's folder.")
    ],
    opt_level: flags.OptLevel = 2,
    calibrate: flags.Calibrate = None,
    approximate: flags.Approximate = False,
    option: flags.Settings = None,
    feature: flags.Features = None,
    function: flags.Function = None,
    probe: flags.Probes = None,
    schedule: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A schedule from `nmc tune`.")
    ] = None,
    debug_info: Annotated[
        bool, typer.Option("--debug-info", "-g", help="Keep source locations.")
    ] = False,
    bin_width: flags.BinWidth = None,
    steps: flags.Steps = None,
    *,
    imports: flags.Imports,
) -> None:
    """Lower a model for a target, and write the artifact."""
    from ..driver import api, artifact
    from ..driver.data_files import read_inputs
    from . import summaries

    artifact.check_replaceable(output, model)
    loaded = imports.load(model)
    read = functools.partial(
        read_inputs, model=loaded, bin_width=bin_width, steps=steps, function=function
    )
    program = api.compile(
        loaded,
        target,
        opt_level=opt_level,
        calibrate=None if calibrate is None else read(calibrate),
        approximate=approximate,
        options=flags.parse_settings(option),
        features=feature or (),
        debug_info=debug_info,
        schedule=schedule,
        probes=probe or (),
        function=function,
    )
    program.save(output)
    print(summaries.compiled(program.manifest))


@_command
def run(
    model: Annotated[Path, typer.Argument(metavar="MODEL|DIR", help="A model, or an artifact.")],
    input: flags.InputPath,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="Y", help="A .npy or .csv file, or .npz by name."),
    ],
    engine: Annotated[
        flags.EngineName, typer.Option(help="JIT-compiled, or plain numpy.")
    ] = flags.EngineName.native,
    threads: flags.Threads = 1,
    weights: Annotated[
        Path | None,
        typer.Option(metavar="W", help="Write the learned weights, in the same formats."),
    ] = None,
    allow_edits: flags.AllowEdits = False,
    probe: flags.Probes = None,
    function: flags.Function = None,
    bin_width: flags.BinWidth = None,
    steps: flags.Steps = None,
    *,
    imports: flags.Imports,
) -> None:
    """Run a model, or an artifact as its target would."""
    from ..driver.api import learning_run, runner_for, working_copy
    from ..driver.by_name import named_results
    from ..driver.data_files import check_result_path, read_inputs, write_arrays
    from ..interpreter.execution.alarms import Alarms
    from ..interpreter.execution.runner import Runner

    loaded = imports.load(model, input, allow_edits)
    module = working_copy(loaded, function, None)
    runner = runner_for(module, engine.value, probe or ())
    check_result_path(output, [port.name for port in runner.outputs])
    if weights and isinstance(runner, Runner) and runner.executable.learned:
        check_result_path(weights, [port.name for port in runner.executable.learned])
    x = read_inputs(input, loaded, bin_width, steps, function)
    if weights:
        results, learned = learning_run(runner, x, threads)
        write_arrays(weights, learned)
    else:
        with Alarms():
            results = runner.run(x, threads=threads)
    write_arrays(output, named_results(runner, results))


@_command
def estimate(
    model: flags.ModelPath,
    target: flags.TargetName,
    input: Annotated[
        Path | None,
        typer.Option("--input", "-i", metavar="X", help="Map, and give the cost of these inputs."),
    ] = None,
    sanafe: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write the mapping and the first sample for SANA-FE."),
    ] = None,
    as_json: flags.Json = False,
    opt_level: flags.OptLevel = 2,
    calibrate: flags.Calibrate = None,
    approximate: flags.Approximate = False,
    option: flags.Settings = None,
    feature: flags.Features = None,
    function: flags.Function = None,
    bin_width: flags.BinWidth = None,
    steps: flags.Steps = None,
    *,
    imports: flags.Imports,
) -> None:
    """Say whether a model fits a target, on how many cores, and what binds; or try `all`."""
    from ..driver import api
    from ..driver.data_files import read_inputs
    from ..support.diagnostics import UsageError
    from ..tools.estimate import estimates
    from . import summaries, survey

    loaded = imports.load(model)
    read = functools.partial(
        read_inputs, model=loaded, bin_width=bin_width, steps=steps, function=function
    )
    if target == survey.ALL:
        if sanafe or feature:
            raise UsageError("--sanafe and --feature need one target")
        rows = survey.survey(
            api.working_copy(loaded, function, None),
            None if input is None else read(input),
            opt_level,
            None if calibrate is None else read(calibrate),
            flags.parse_settings(option),
        )
        print(json.dumps(rows, indent=2) if as_json else survey.survey_text(rows))
        return
    result = estimates.estimate(
        loaded,
        target,
        x=None if input is None else read(input),
        sanafe=sanafe,
        opt_level=opt_level,
        calibrate=None if calibrate is None else read(calibrate),
        approximate=approximate,
        options=flags.parse_settings(option),
        features=feature or (),
        function=function,
    ).as_dict()
    print(json.dumps(result, indent=2) if as_json else summaries.estimated(result))


_command(export)
_command(verify)
_command(report)
_command(tune, profiled=False)


@app.command()
def targets(as_json: flags.Json = False) -> None:
    """List the built-in targets and their options."""
    from ..support.plugins import installed
    from .targets import listing_text, target_listing

    with reporting():
        installed()  # For its warnings about broken plug-ins.
        listing = target_listing()
        print(json.dumps(listing, indent=2) if as_json else listing_text(listing))


def main() -> None:
    app()
