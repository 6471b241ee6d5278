"""Opening an artifact of an earlier format. Nothing here writes to its folder.

Format 1 differs in three ways. Its JSON files hold checksums of their own, which are ignored, since
the manifest's cover them too. Only README.txt says where its model was read from. And a row of
networks has a stages.json, whether it is the whole model or the segments of one launch.
"""

import json
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue

from ..dialects.device import CHIP, NetworkStage, launch_in_sequence, step_function
from ..dialects.neuron import NetworkOp
from . import program
from .checksums import SOURCE
from .networks import verified
from .store import README, Emitter, load_document, loading

_STAGES = "stages.json"
_FLAGS = {
    "from": ("exporter", str),
    "dt": ("dt", float),
    "v-floor": ("v_floor", float),
    "max-spikes": ("max_spikes", int),
}


def is_older(manifest: dict[str, Any]) -> bool:
    return manifest["format_version"] == 1


def complete_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    """Add as much of its `source` as README.txt still says: users may edit or delete that."""
    with suppress(OSError, ValueError, KeyError):
        text = (folder / README).read_text(encoding="utf-8")
        found = re.findall(r'^    (model|folder): (".*")$', text, re.MULTILINE)
        places: dict[str, str] = {key: json.loads(value) for key, value in found}
        source: dict[str, Any] = manifest.setdefault(SOURCE, {}) if places else {}
        if "model" in places:
            source["model"] = str(Path(places.get("folder", ""), places["model"]))
        if command := re.search(r"^    nmc (compile|tune) .*$", text, re.MULTILINE):
            manifest[SOURCE] = source | _from_command(command[0], places.get("folder", ""))


def _from_command(command: str, home: str) -> dict[str, Any]:
    words, flags = shlex.split(command), dict[str, list[str]]()
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if word.startswith("--"):
            flag, _, value = word[2:].partition("=")
            flags.setdefault(flag, []).append(value or following)
    imports: dict[str, Any] = {
        key: parse(flags[flag][-1]) for flag, (key, parse) in _FLAGS.items() if flag in flags
    }
    if resets := [text.rpartition("=") for text in flags.get("reset", ())]:
        imports["reset"] = {layer or "*": word for layer, _, word in resets}
    if "voltage" in flags:
        imports["voltage"] = flags["voltage"]
    if "calibrate" not in flags:
        return {"imports": imports}
    calibration = {
        "file": str(Path(home, flags["calibrate"][-1])),
        "bin_width": float(flags["bin-width"][-1]) if "bin-width" in flags else None,
        "steps": int(flags["steps"][-1]) if "steps" in flags else None,
    }
    return {"imports": imports, "calibration": calibration}


def read_partitioned(folder: Path, manifest: dict[str, Any], backend: Emitter) -> ModuleOp:
    """A model in stages, from either of the layouts of format 1."""
    if program.PROGRAM not in manifest["files"]:
        document, stages = _read_stages(folder, backend)
        with loading(folder / _STAGES, "a valid list of stages"):
            inputs = {port["name"]: tuple(port["shape"]) for port in document["inputs"]}
            function = step_function(document["name"], inputs, stages, document["results"])
            return verified(function, folder / _STAGES)

    def launch(step: Any, operands: Sequence[SSAValue], block: Block) -> Sequence[SSAValue]:
        own = program.stage_folder(folder, step["folder"])
        if not (own / _STAGES).exists():
            # Each device had an op of its own, in the dialect of that name.
            device = CHIP if step["op"] == "neuron.run" else step["op"].partition(".")[0]
            step = step | {"device": device, "reason": None}
            return program.launcher(folder, backend)(step, operands, block)
        inputs = dict(zip((name for name, _ in step["takes"]), operands, strict=True))
        launches, outputs = launch_in_sequence(_read_stages(own, backend)[1], inputs)
        block.add_ops(launches)
        return [outputs[name] for name in step["gives"]]

    return program.read(folder, load_document(folder / program.PROGRAM), launch)


def _read_stages(folder: Path, backend: Emitter) -> tuple[dict[str, Any], list[NetworkStage]]:
    document, stages = load_document(folder / _STAGES, 1), list[NetworkStage]()
    with loading(folder / _STAGES, "a valid list of stages"):
        for index, entry in enumerate(document["stages"]):
            network = program.read_stage(folder / f"stage{index}", entry["place"], backend)
            assert isinstance(network, NetworkOp), "expected a network"
            stages.append(NetworkStage(network, entry["place"], entry["reason"]))
    return document, stages
