"""The `nmc verify` command."""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from . import options as flags

if TYPE_CHECKING:
    from ..tools.verify.miscompilation import Miscompilation
    from ..tools.verify.results import Verification

_PASSES: dict[str, Any] = {"rich_help_panel": "Working on passes"}


def verify(
    model: flags.ModelPath,
    target: flags.TargetName,
    input: flags.AnyInputPath = None,
    labels: Annotated[
        Path | None,
        Option(metavar="L", help="Each sample's class: .npy, .npz, or one number a line."),
    ] = None,
    reference: Annotated[
        Path | None,
        Option(metavar="Y", help="The framework's own output for X: .npy or .npz."),
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(metavar="F", help="The loss allowed, as a fraction: 0.05 with labels, else 0.15."),
    ] = None,
    draws: Annotated[
        int | None,
        Option(metavar="N", help="For an analogue target, the chips to draw: 5 by default."),
    ] = None,
    as_json: flags.Json = False,
    threads: flags.Threads = 1,
    scheduler: flags.Scheduler = None,
    add_pass: flags.AddPass = None,
    after: flags.After = None,
    passes: Annotated[
        str | None,
        Option("--passes", "-p", metavar="PIPELINE", help="Run only these passes.", **_PASSES),
    ] = None,
    crash_reproducer: flags.CrashReproducer = None,
    output: Annotated[
        Path | None,
        Option("--reduce", metavar="OUT", help="Shrink a miscompilation into OUT.", **_PASSES),
    ] = None,
    *,
    lowering: flags.Compiling,
    imports: flags.Imports,
) -> None:
    """Run every stage and the artifact on your inputs, and show where results change."""
    if "numpy" not in sys.modules:
        # The interpreter's products are small, and BLAS threads stall on them when cores are busy.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from ..support.writing import check_suffix, protecting_inputs
    from ..tools.verify.miscompilation import input_paths
    from .workbench import Workbench

    written = [path for path in (output, crash_reproducer) if path]
    for path in written:
        check_suffix(path, ".mlir")
    workbench = Workbench(crash_reproducer=crash_reproducer)
    with protecting_inputs(*written, *(each for path in written for each in input_paths(path))):
        result = _verified(
            model,
            target,
            input,
            reference,
            lowering,
            imports,
            labels=labels,
            tolerance=tolerance,
            draws=draws,
            add_passes=",".join(add_pass or ()),
            after=after,
            only_passes=passes,
            instruments=[workbench.reproducing] if crash_reproducer else [],
            threads=threads,
            scheduler=scheduler,
        )
    print(result.to_json() if as_json else result, flush=True)
    say = partial(print, file=sys.stderr if as_json else sys.stdout, flush=True)
    words = ["--target", target, *_lowering_flags(lowering)]
    if (wrong := result.miscompilation) is None:
        if written:
            say(f"\nno pass is wrong, so nothing is written to {' or '.join(map(str, written))}")
    else:
        if crash_reproducer:
            say(_write_reproducer(wrong, crash_reproducer, words))
        if output:
            given = {"--add-pass": add_pass or (), "--after": [after], "--passes": [passes]}
            words += [x for k, each in given.items() for v in each if v is not None for x in (k, v)]
            _write_reduced(wrong, output, words, say)
    if not result.ok:
        sys.exit(1)


def _verified(
    model: Path,
    target: str,
    input: Path | None,
    reference: Path | None,
    lowering: flags.Compiling,
    imports: flags.Imports,
    **options: Any,
) -> "Verification":
    from ..driver import api
    from ..frontend.nir.exporters import AmbiguousFile
    from ..tools.verify import check, findings
    from ..tools.verify.reference import matching_readings

    try:
        loaded = imports.load(model, input)
    except AmbiguousFile as error:
        if reference is not None:
            x = lowering.read(input, api.load(model, **error.readings[0].options))
            error.hint = findings.about_readings(matching_readings(model, x, reference))
        raise
    chosen = api.Model(api.working_copy(loaded, lowering.function, None), loaded.nir_source)
    settings = lowering.arguments(loaded)
    del settings["function"]
    x = lowering.given(input, loaded)
    return check.verify(chosen, target, x, reference=reference, **options, **settings)


def _lowering_flags(lowering: flags.Compiling) -> list[str]:
    """Those that a file of IR does not hold itself, as it does its calibration data."""
    return [
        *[f"-O{lowering.opt_level}"] * (lowering.opt_level != flags.Compiling.opt_level),
        *["--approximate"] * lowering.approximate,
        *(f"--option={option}" for option in lowering.option or ()),
        *(f"--feature={feature}" for feature in lowering.feature or ()),
    ]


def _write_reproducer(wrong: "Miscompilation", path: Path, words: list[str]) -> str:
    from ..driver.pass_flags import pass_text
    from ..driver.reproducer import write_reproducer
    from ..tools.verify.miscompilation import write_input

    (before, steps), name = wrong.since_last_run(), wrong.stage.result.name
    own = ["--input", write_input(path, wrong.x), "--passes", ",".join(map(pass_text, steps))]
    command = write_reproducer(path, before, name, ["nmc", "verify", path, *words, *own])
    return f"\nthe IR from before {name} is in {path}; to replay it:\n  {command}"


def _write_reduced(
    wrong: "Miscompilation", path: Path, words: list[str], say: Callable[[str], None]
) -> None:
    from ..artifact.printed_ir import write_text
    from ..driver.reproducer import with_plugins
    from ..tools.reduce.samples import split_input
    from ..tools.reduce.search import Size, readable
    from ..tools.verify.miscompilation import write_input

    reducer = wrong.reducer()
    try:
        reducer.run()
    finally:
        # Also after Ctrl-C, with the smallest so far.
        module, x = split_input(reducer.best)
        write_text(path, readable(module), None)
        command = with_plugins(["nmc", "verify", path, *words, "--input", write_input(path, x)])
        say(f"\nreduced to {Size.of(module)}, in {path}; to see the fault again:\n  {command}")
