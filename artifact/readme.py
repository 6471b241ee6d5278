"""An artifact's README.txt: how it was made, and how to run it."""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import __version__
from ..support.formatting import printable
from .checksums import SOURCE

README = "README.txt"


def instructions(manifest: Mapping[str, Any], has_script: bool, of_tensors: bool) -> str:
    layout = "the shape that the model declares" if of_tensors else "[batch, time, *shape]"
    program, *words = sys.argv or [""]
    made_by = (
        shlex.join(["nmc", *map(printable, words)])
        if Path(program).name == "nmc"
        else "nmc.compile(...).save(...), in Python"
    )
    script = (
        "\nor, in the vendor's own software and without nmc:\n\n    python run.py X.npy Y.npy\n"
    )
    places = {stage["place"] for stage in manifest.get("stages", ())}
    caveat = (
        "\nIts NPU is simulated, and only nmc has that simulator, so there is no run.py.\n"
        + "Each stage on the chip has one for itself, in its folder.\n" * ("chip" in places)
    )
    other_ways = script if has_script else caveat * bool(places - {"chip", "host"})
    made = f"{manifest['graph']}, compiled for {manifest['target']} by nmc {__version__}:"
    heading = printable(made).lstrip()
    return (
        f"{heading}\n\n    {made_by}\n\n"
        f"Run it on an array of {layout}, or a .npz file of them by name:\n\n"
        f"    nmc run . --input X.npy --output Y.npy\n{other_ways}\n"
        f"manifest.json lists what it uses and what was approximated.\n"
        + "`nmc report . --input X.npy` compares it with its model.\n"
        * (SOURCE in manifest)
    )
