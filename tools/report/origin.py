"""The artifact that a report is about, and finding the float model that compiles to it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from xdsl.dialects.builtin import ModuleOp, StringAttr

from ...artifact import folder as artifact
from ...artifact import mapping
from ...artifact.checksums import SOURCE
from ...artifact.store import MANIFEST, loading
from ...backends.registry import get_backend
from ...dialects.models import models_in, only_model
from ...dialects.neuron import ProbeOp
from ...dialects.ports.tensors import tensor_ports
from ...driver import api
from ...driver.data_files import read_inputs
from ...frontend.files import is_nir
from ...frontend.nir import read_graph
from ...frontend.nir.exporters import AmbiguousFile, every_reading
from ...frontend.notes import Notes
from ...interpreter.execution.runner import runnable, takes_tensors
from ...lowering.mapping.layout import Layout
from ...lowering.quantise.calibration import takes_no_input
from ...support.diagnostics import NmcError, quietly
from ...targets import built_in_targets
from ..finetune.settings import FINETUNING


@dataclass(frozen=True)
class Subject:
    """An artifact. `module` is read from the target's own files, with the mapping put back."""

    folder: Path
    manifest: dict[str, Any]
    module: ModuleOp
    layouts: dict[int, Layout]

    @classmethod
    def read(cls, folder: Path, allow_edits: bool = False) -> Self:
        module, manifest = artifact.read(folder, get_backend, allow_edits)
        return cls(folder, manifest, module, mapping.restore(module, folder))

    @property
    def files(self) -> list[str]:
        return self.manifest.get("files", [])

    @property
    def place(self) -> str:
        return "chip" if self.layouts else "artifact"


@dataclass(frozen=True)
class Hints:
    """The user's options for finding the float model, which override the manifest's."""

    model: Path | None
    calibrate: Path | None
    binning: Mapping[str, Any]
    imports: dict[str, Any]


@dataclass(frozen=True)
class Origin:
    """The float model, with the arguments of `compile` that give the artifact or why none do."""

    model: ModuleOp | None
    recipe: dict[str, Any] | None = None
    doubt: str | None = None


def find_origin(subject: Subject, hints: Hints, scratch: Path) -> Origin:
    with loading(subject.folder / MANIFEST, "an artifact's manifest"):
        source = subject.manifest.get(SOURCE, {})
        imports, calibration = dict(source.get("imports", {})), dict(source.get("calibration", {}))
        path = hints.model or _locate(source.get("model"), subject)
        data = hints.calibrate or _locate(calibration.get("file"), subject)
    if path is None:
        return Origin(None, doubt="The float model was not found: give it with --model.")
    with quietly():
        readings = _readings(path, subject, imports, hints)
        if (first := next(readings, None)) is None:
            return Origin(None, doubt=f"{path.name} cannot be read with these import options.")
        if FINETUNING in subject.manifest:
            doubt = f"This artifact was fine-tuned, so it is compared with {path.name} directly."
            return Origin(first, doubt=doubt)
        recipe = _recipe(subject, scratch)
        if data is not None:
            given = {"bin_width": hints.binning["bin_width"]} if calibration else hints.binning
            recorded = {k: calibration[k] for k in hints.binning if calibration.get(k) is not None}
            recipe["calibrate"] = read_inputs(data, first, **{**given, **recorded})
        elif subject.manifest.get("lowering", {}).get("calibrated") and not takes_no_input(
            only_model(first)[1]
        ):
            doubt = (
                "This artifact was calibrated, so the rows for each pass need that data: give it "
                f"with --calibrate. It is compared with {path.name} directly, with no check that "
                "it was made from that model."
            )
            if is_nir(path) and not ("imports" in source or hints.imports):
                doubt += " The file is read in the likeliest way; --from and --reset change that."
            return Origin(first, doubt=doubt)
        for model in chain([first], readings):
            if _reproduces(model, recipe, subject, scratch / "again"):
                return Origin(model, recipe)
    doubt = f"{path.name} does not compile to this artifact"
    if hints.model is None:
        return Origin(None, doubt=f"{doubt}. Give the float model with --model.")
    return Origin(first, doubt=f"{doubt}, so they are compared directly, not pass by pass.")


def _locate(name: str | None, subject: Subject) -> Path | None:
    """Where the file was, or else by the end of its path: here, in the artifact or beside it."""
    if name is None:
        return None
    parts, near = Path(name).parts, (subject.folder, subject.folder.resolve().parent, Path())
    places = (home.joinpath(*parts[k:]) for k in range(len(parts)) for home in near)
    return next((place for place in places if place.is_file()), None)


def _readings(
    path: Path, subject: Subject, imports: dict[str, Any], hints: Hints
) -> Iterator[ModuleOp]:
    """The model as it was imported; in each usual way, if nothing says which it was."""
    manifest = subject.manifest
    if takes_tensors(stored := runnable(subject.module)) and path.suffix.lower() == ".onnx":
        # The artifact has the shapes that the file may leave open.
        imports["example"] = {
            p.name: np.zeros(p.shape, np.float32) for p in tensor_ports(stored)[0]
        }
    imports |= hints.imports
    assumed = {entry["subject"] for entry in manifest["assumptions"]}
    if "dt" not in assumed and not takes_tensors(stored):
        imports.setdefault("dt", manifest["dt"])
    choices: list[Mapping[str, Any]] = [imports]
    if is_nir(path) and "exporter" not in imports:
        # The artifact may come from a release that knew no exporters, so each is tried.
        others = [each.options for each in every_reading(read_graph(path, Notes()))]
        choices += [{"exporter": "nir", **imports}, *({**each, **imports} for each in others)]
    for index, choice in enumerate(choices):
        try:
            module = api.load(path, **choice).module
        except NmcError as error:
            if index or isinstance(error, AmbiguousFile):
                continue
            raise
        function = manifest["graph"] if len(models_in(module)) > 1 else None
        module = api.working_copy(module, function, None)
        # A model is named after its file, which may have been renamed.
        only_model(module)[1].properties["sym_name"] = StringAttr(manifest["graph"])
        yield module


def _recipe(subject: Subject, scratch: Path) -> dict[str, Any]:
    manifest, lowering = subject.manifest, subject.manifest.get("lowering", {})
    target: str | Path = manifest["target"] if manifest["target"] in built_in_targets() else "cpu"
    # The recorded manifest lacks the features that were switched off, and needs no file at hand.
    recorded = get_backend(manifest["backend"]).stored_target(subject.module, manifest["target"])
    if recorded is not None:
        entries = recorded.model_dump(exclude_none=True).items()
        target = scratch / "target.toml"
        target.write_text("\n".join(map(_toml_pair, entries)), encoding="utf-8")
    return {
        "target": target,
        "opt_level": manifest["opt_level"],
        "approximate": lowering.get("approximate", False),
        "options": lowering.get("options", {}),
    }


def _toml_pair(pair: tuple[str, Any]) -> str:
    return f"{_toml(pair[0])} = {_toml(pair[1])}"


def _toml(value: Any) -> str:
    if hasattr(value, "items"):
        return f"{{{', '.join(map(_toml_pair, value.items()))}}}"
    if hasattr(value, "append"):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def _reproduces(model: ModuleOp, recipe: dict[str, Any], subject: Subject, folder: Path) -> bool:
    probes = [op.port for op in subject.module.walk() if isinstance(op, ProbeOp)]
    with suppress(NmcError):
        api.compile(model, probes=probes, **recipe).save(folder)
        # xDSL compares the parents too, which clones lack.
        again = only_model(Subject.read(folder).module)[1].clone()
        return again.is_structurally_equivalent(only_model(subject.module)[1].clone())
    return False
