"""The artifact holds what docs/artifacts.md promises."""

import ast
import json
from typing import Any

import numpy as np

from ...artifact.readme import README
from ...backends.registry import get_backend
from ...dialects.models import networks_in, only_model
from ...dialects.neuron import Population
from ...driver import pipelines
from ...support.diagnostics import NmcError
from .trial import Trial, Violation, require, unpacked

_MANIFEST, MAPPING = "manifest.json", "mapping.json"
_KEYS = {
    "format_version": int,
    "target": str,
    "backend": str,
    "graph": str,
    "compiler_version": str,
    "latency_steps": int,
    "resources": dict,
    "approximations": list,
}
_RESOURCES = ("chips", "cores", "neurons", "synapses")


def check_layout(trial: Trial) -> None:
    _check_manifest(trial)
    if trial.config.target.capabilities.max_neurons_per_core or MAPPING in trial.files:
        _check_mapping(trial)
    for name, data in trial.files.items():
        if name.endswith(".py"):
            require("nmc" not in _imports(data), f"{name} imports nmc, so it is no outside check")
    with unpacked({name: trial.files[name] for name in (_MANIFEST, README)}) as folder:
        try:
            get_backend(trial.config.target.family).load(folder)
        except NmcError:
            return
        except Exception as error:
            raise Violation(f"a missing file raises {error!r}, not an NmcError") from error
    raise Violation("the artifact loads without the target's own files")


def _check_manifest(trial: Trial) -> None:
    manifest = trial.manifest
    for key, kind in _KEYS.items():
        require(
            isinstance(manifest.get(key), kind),
            f"expected '{key}' in {_MANIFEST} to be of type {kind.__name__}, "
            f"found {manifest.get(key)!r}",
        )
    counts = {key: manifest["resources"].get(key) for key in _RESOURCES}
    for key, count in (counts | {"latency_steps": manifest["latency_steps"]}).items():
        require(
            isinstance(count, int) and count >= 0,
            f"expected a count of {key} in {_MANIFEST}, found {count!r}",
        )
    names = {"target": trial.config.target.name, "graph": only_model(trial.model.module)[0]}
    for key, name in names.items():
        require(manifest[key] == name, f"{_MANIFEST} has the {key} '{manifest[key]}', not '{name}'")


def _check_mapping(trial: Trial) -> None:
    require(MAPPING in trial.files, f"the target has cores, but the artifact has no {MAPPING}")
    cores: list[Any] = json.loads(trial.files[MAPPING]).get("cores", [])
    placed: dict[str, list[int]] = {}
    sites: set[tuple[int, ...]] = set()
    for core in cores:
        match core:
            case {"chip": int(chip), "position": [int(x), int(y)], "neurons": list()}:
                site = core.get("stage", 0), chip, x, y
            case _:
                raise Violation(f"expected a core's chip, position and neurons, found {core}")
        require(site not in sites, f"two cores are at [{x}, {y}] on chip {chip}")
        sites.add(site)
        spans: Any = core["neurons"]  # pyright: ignore[reportUnknownVariableType]
        for name, start, stop in spans:
            placed.setdefault(name, []).extend(range(start, stop))
    stages = [site[0] for site in sites]
    most, stated = max(map(stages.count, stages), default=0), trial.manifest["resources"]["cores"]
    require(most == stated > 0, f"{MAPPING} has {most} cores, and {_MANIFEST} says {stated}")
    if "stages" in trial.manifest:
        return  # Some layers may be the host's.
    for name, indices in _layers(trial).items():
        found = placed.get(name, [])
        require(found, f"{MAPPING} places no neuron of '{name}'")
        require(len(set(found)) == len(found), f"{MAPPING} places a neuron of '{name}' twice")
        require(np.isin(found, indices).all(), f"{MAPPING} places neurons that '{name}' lacks")


def _layers(trial: Trial) -> dict[str, Any]:
    """The source model's indices of the neurons in each layer that fires."""
    pipelines.run_passes(module := trial.model.module.clone(), pipelines.shared_passes())
    layers = (op for network in networks_in(module) for op in network.all(Population))
    return {op.symbol: op.source_indices for op in layers if "threshold" in op.params}


def _imports(source: bytes) -> set[str]:
    names: list[str] = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return {name.partition(".")[0] for name in names}
