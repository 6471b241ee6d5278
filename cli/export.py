"""`nmc export`."""

from pathlib import Path
from typing import Annotated

import typer

from . import options as flags


def export(
    model: flags.ModelPath,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The .nir file.")],
    optimise: Annotated[
        bool, typer.Option("--optimise", help="Fold linear layers, and drop dead neurons.")
    ] = False,
    target: flags.TargetName = "loihi2",
    calibrate: flags.Calibrate = None,
    approximate: flags.Approximate = False,
    option: flags.Settings = None,
    function: flags.Function = None,
    *,
    imports: flags.Imports,
) -> None:
    """Write a model as NIR. A ReLU network is first converted to spikes, as for the target."""
    from ..driver.data_files import read_inputs

    loaded = imports.load(model)
    loaded.to_nir(
        output,
        optimise=optimise,
        function=function,
        target=target,
        calibrate=calibrate and read_inputs(calibrate, loaded, function=function),
        approximate=approximate,
        options=flags.parse_settings(option),
    )
