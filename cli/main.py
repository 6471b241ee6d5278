"""The `nmc` command."""

import functools
import inspect
import json
from collections.abc import Callable
from dataclasses import is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import __version__
from ..driver.telemetry import profiling
from . import options as flags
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
    """Register a command, with the flags of its dataclasses and perhaps --profile-jsonl.

    The files that it names with `output` and `weights` are kept from being read.
    """
    signature, keyword = inspect.signature(command, eval_str=True), inspect.Parameter.KEYWORD_ONLY
    kinds = {name: each.annotation for name, each in signature.parameters.items()}
    groups = {
        k: inspect.signature(kinds[k]).parameters for k, kind in kinds.items() if is_dataclass(kind)
    }

    @functools.wraps(command)
    def guarded(*, profile_jsonl: Path | None = None, **arguments: Any) -> None:
        for name, fields in groups.items():
            arguments[name] = kinds[name](**{key: arguments.pop(key) for key in fields})
        outputs = [arguments.get(key) for key in ("output", "weights")]
        if folder := arguments.get("sanafe"):
            from ..backends.reporting import SANAFE_FILES

            outputs += [folder / name for name in SANAFE_FILES]
        with reporting(), profiling(profile_jsonl, outputs):
            command(**arguments)

    parameters = [each for name, each in signature.parameters.items() if name not in groups]
    parameters += [
        each.replace(kind=keyword) for group in groups.values() for each in group.values()
    ]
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
    probe: flags.Probes = None,
    schedule: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A schedule from `nmc tune`.")
    ] = None,
    debug_info: Annotated[
        bool, typer.Option("--debug-info", "-g", help="Keep source locations.")
    ] = False,
    *,
    lowering: flags.Compiling,
    imports: flags.Imports,
) -> None:
    """Lower a model for a target, and write the artifact."""
    from ..artifact import folder as artifact
    from ..driver import api
    from . import summaries

    artifact.check_replaceable(output, model)
    loaded = imports.load(model)
    settings: dict[str, Any] = lowering.arguments(loaded) | {
        "schedule": schedule,
        "probes": probe or (),
    }
    program = api.compile(loaded, target, debug_info=debug_info, **settings)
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
    *,
    reading: flags.Reading,
    imports: flags.Imports,
) -> None:
    """Run a model, or an artifact as its target would."""
    from ..driver.api import learning_run, runner_for, working_copy
    from ..driver.data_files import check_result_path, write_arrays
    from ..interpreter.execution.alarms import Alarms
    from ..interpreter.execution.runner import Runner, named_results

    loaded = imports.load(model, input, allow_edits)
    module = working_copy(loaded, reading.function, None)
    runner = runner_for(module, engine.value, probe or ())
    check_result_path(output, [port.name for port in runner.outputs])
    if weights and isinstance(runner, Runner) and runner.executable.learned:
        check_result_path(weights, [port.name for port in runner.executable.learned])
    x = reading.read(input, loaded)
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
    *,
    lowering: flags.Compiling,
    imports: flags.Imports,
) -> None:
    """Say whether a model fits a target, on how many cores, and what binds; or try `all`."""
    from ..driver import api
    from ..support.diagnostics import UsageError
    from ..tools.estimate import estimate as estimate_for
    from . import summaries, survey

    loaded = imports.load(model)
    if target == survey.ALL and (sanafe or lowering.feature):
        raise UsageError("--sanafe and --feature need one target")
    x, settings = lowering.read(input, loaded), lowering.arguments(loaded)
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
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The .nir file.")],
    optimise: Annotated[
        bool, typer.Option("--optimise", help="Fold linear layers, and drop dead neurons.")
    ] = False,
    target: flags.TargetName = "loihi2",
    *,
    lowering: flags.Lowering,
    imports: flags.Imports,
) -> None:
    """Write a model as NIR. A ReLU network is first converted to spikes, as for the target."""
    loaded = imports.load(model)
    loaded.to_nir(output, optimise=optimise, target=target, **lowering.arguments(loaded))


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
