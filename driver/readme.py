"""An artifact's README.txt: how it was made, and how to run it."""

import json
import os
import re
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from xdsl.dialects.builtin import FileLineColLoc, ModuleOp

from .. import __version__
from ..support.printable import printable

README = "README.txt"


class Provenance(NamedTuple):
    """What README.txt says of an artifact's making. No other file may depend on it."""

    words: list[str]
    """The command, or nothing if it was made from Python."""
    folder: str | None
    model: str | None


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
    other_ways = script if has_script else caveat * ("npu" in places)
    made = f"{manifest['graph']}, compiled for {manifest['target']} by nmc {__version__}:"
    heading = printable(made).lstrip()
    return (
        f"{heading}\n\n    {made_by}\n\n"
        f"Run it on an array of {layout}, or a .npz file of them by name:\n\n"
        f"    nmc run . --input X.npy --output Y.npy\n{other_ways}\n"
        f"manifest.json lists what it uses and what was approximated.\n"
    )


def whereabouts(module: ModuleOp) -> str:
    places = (op.location for op in module.walk())
    if place := next((at for at in places if isinstance(at, FileLineColLoc)), None):
        with suppress(OSError):
            if Path(name := place.filename.data).is_file():
                return (
                    "\n`nmc report . --input X.npy` compares it with the model that was read:\n\n"
                    f"    model: {json.dumps(name)}\n    folder: {json.dumps(os.getcwd())}\n"
                )
    return ""


def provenance(folder: Path) -> Provenance:
    """As much as README.txt still says: users may edit or delete it."""
    words: list[str] = []
    places: dict[str, str] = {}
    with suppress(OSError, ValueError):
        text = (folder / README).read_text(encoding="utf-8")
        for key, value in re.findall(r'^    (model|folder): (".*")$', text, re.MULTILINE):
            places[key] = json.loads(value)
        if command := re.search(r"^    nmc (compile|tune) .*$", text, re.MULTILINE):
            words = shlex.split(command[0])
    return Provenance(words, places.get("folder"), places.get("model"))
