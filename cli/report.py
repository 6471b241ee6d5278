"""The `nmc report` command."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..support.diagnostics import UsageError
from . import options as flags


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
    *,
    imports: flags.Imports,
) -> None:
    """Write one HTML page: an artifact's network, floor plan, cost and accuracy."""
    from ..artifact.printed_ir import write_text
    from ..artifact.store import loading
    from ..driver.data_files import read_inputs
    from ..tools.report.origin import Hints, Subject
    from ..tools.report.page import page

    if input is None and (labels or model or calibrate):
        raise UsageError("--labels, --model and --calibrate need --input")
    subject, path = Subject.read(folder, allow_edits), output or folder / "report.html"
    if path.resolve() in {(folder / name).resolve() for name in subject.files}:
        raise UsageError("this file is part of the artifact", str(path))
    x = None if input is None else read_inputs(input, subject.module, bin_width)
    # No loader checks the figures in the manifest, so an edit there shows only now.
    with loading(folder, "a valid artifact") if allow_edits else nullcontext():
        text = page(subject, x, labels, Hints(model, calibrate, bin_width, imports.arguments()))
    write_text(path, text, None)
    print(path)
