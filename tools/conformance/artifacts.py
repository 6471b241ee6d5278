"""An artifact holds what docs/reference/artifacts.md promises, within its target's limits."""

import ast
import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...artifact.store import README
from ...backends.registry import get_backend
from ...dialects.device import runs_on_host
from ...dialects.models import networks_in, only_model
from ...dialects.neuron import Population, Projection
from ...driver import pipelines
from ...lowering.mapping.resources import RESOURCES, STANDARD, core_kinds
from ...support.diagnostics import NmcError
from ...targets import Target
from .agreement import check_agreement, model_changes
from .trial import (
    Inapplicable,
    Refused,
    Sample,
    Trial,
    Violation,
    require,
    unpacked,
    wide_network,
    wide_tensors,
)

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

_TIGHT = {"max_neurons_per_core": 6, "max_fan_in": 8, "max_delay_ticks": 2}
"""Limits that the suite's models exceed."""
_MOST_NEURONS = 4096
"""A target that holds more takes too long to fill."""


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
    for name, indices in _firing_layers(trial).items():
        found = placed.get(name, [])
        require(found, f"{MAPPING} places no neuron of '{name}'")
        require(len(set(found)) == len(found), f"{MAPPING} places a neuron of '{name}' twice")
        require(np.isin(found, indices).all(), f"{MAPPING} places neurons that '{name}' lacks")


def _firing_layers(trial: Trial) -> dict[str, Any]:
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


def check_within_limits(trial: Trial) -> None:
    """A tighter limit must be met, as by more cores or relays, or else the model refused."""
    _check_usage(trial)
    target = trial.config.target
    for limit, tighter in _tighter(target):
        try:
            _check_usage(tight := _on(trial, tighter))
            if not model_changes(tight):
                check_agreement(tight)
        except Refused:
            continue
        except Violation as violation:
            raise Violation(f"with {limit}, {violation}") from violation


def _tighter(target: Target) -> Iterator[tuple[str, Target]]:
    for key, value in _TIGHT.items():
        if (getattr(target.capabilities, key) or 0) > value:
            yield f"{key} = {value}", _limited(target, **{key: value})
    if target.memories:
        small = {"scratchpad_kib": 1, "accumulator_kib": 1, "array_rows": 4, "array_columns": 4}
        yield "memories of 1 KiB", target.with_memories(**small)


def check_beyond_limits(trials: Mapping[str, Trial], beyond: Mapping[str, Trial]) -> str:
    attempts = {**beyond, **dict(_too_much(trials))}
    if not attempts:
        raise Inapplicable("the manifest states no limit to exceed")
    for name, trial in attempts.items():
        try:
            trial.compile()
        except Refused:
            continue
        except Violation:
            raise
        except Exception as error:
            raise Violation(f"{name} raises {error!r}, not an NmcError") from error
        raise Violation(f"{name} is accepted")
    return f"refuses {'; '.join(attempts)}"


def _too_much(trials: Mapping[str, Trial]) -> Iterator[tuple[str, Trial]]:
    kind, trial = next(iter(trials.items()))
    target = trial.config.target
    if target.capabilities.max_neurons_per_core:
        one_core = {"width": 1, "height": 1, "cores_per_tile": 1, "max_chips": 1}
        tiny = _limited(target, max_neurons_per_core=2)
        tiny = tiny.model_copy(update={"mesh": target.mesh.model_copy(update=one_core)})
        yield f"'{kind}' on one core of 2 neurons", _on(trial, tiny)
        if (room := _room(target)) <= _MOST_NEURONS:
            yield f"a network of over {room:.0f} neurons", _of(trial, wide_network(int(room)))
    if target.memories:
        small = target.with_memories(dram_mib=1)
        yield "a tensor larger than the DRAM", _on(_of(trial, wide_tensors(2**20)), small)


def _of(trial: Trial, sample: Sample) -> Trial:
    return replace(trial, sample=sample)


def _on(trial: Trial, target: Target) -> Trial:
    return replace(trial, sample=Sample(trial.model, trial.sample.x), other_target=target)


def _limited(target: Target, **limits: int) -> Target:
    capabilities = target.capabilities.model_copy(update=limits)
    return target.model_copy(update={"capabilities": capabilities, "cores": []})


def _room(target: Target) -> float:
    """The most neurons that the target holds."""
    on_chip = sum(kind.count * kind.capacity[0] for kind in core_kinds(target))
    return on_chip * (target.mesh.max_chips or np.inf)


def _check_usage(trial: Trial) -> None:
    target, resources = trial.config.target, trial.manifest["resources"]

    def within(used: float, what: str, limit: float | None, key: str) -> None:
        require(
            limit is None or used <= limit,
            f"the artifact has {used:g} {what}, though {key} allows {limit or 0:g}",
        )

    within(resources["chips"], "chips", target.mesh.max_chips, "max_chips")
    within(resources["cores"], "cores", resources["chips"] * target.mesh.cores, "the mesh")
    parts: list[Any] = trial.manifest.get("stages", [trial.manifest])
    for used in (part["simulated"] for part in parts if "simulated" in part):
        for memory, (size, key) in target.memories.items():
            within(used.get(f"{memory}_bytes", 0), f"bytes of {memory}", size, key)
    capacities = {kind.name: kind.capacity for kind in core_kinds(target)}
    cores: list[Any] = json.loads(trial.files.get(MAPPING, "{}")).get("cores", [])
    for core in cores:
        neurons = sum(stop - start for _, start, stop in core["neurons"])
        usage = core.get("usage", {}) | {"neurons": neurons}
        for resource, limit in zip(RESOURCES, capacities[core.get("kind", STANDARD)], strict=True):
            within(usage.get(resource.name, 0), f"{resource.name} in a core", limit, resource.key)
    able = target.capabilities
    for network in networks_in(trial.lowered):
        if runs_on_host(network):
            continue
        fan_in: dict[str, Any] = {}
        for op in network.all(Projection):
            within(op.longest_delay, "ticks of delay", able.max_delay_ticks, "max_delay_ticks")
            fan_in[op.post] = fan_in.get(op.post, 0) + op.weights.fan_in()
        for name, counts in fan_in.items():
            within(
                counts.max(), f"synapses into a neuron of '{name}'", able.max_fan_in, "max_fan_in"
            )
