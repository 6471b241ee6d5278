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
    *,
    lowering: flags.Lowering,
    imports: flags.Imports,
) -> None:
    """Write a model as NIR. A ReLU network is first converted to spikes, as for the target."""
    loaded = imports.load(model)
    loaded.to_nir(output, optimise=optimise, target=target, **lowering.arguments(loaded))
