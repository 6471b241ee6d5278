"""What a target cannot hold is refused, and what is accepted stays within its manifest."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...dialects.device import runs_on_host
from ...dialects.models import networks_in
from ...dialects.neuron import Projection
from ...lowering.mapping.resources import RESOURCES, STANDARD, core_kinds
from ...targets import Target
from .agreement import check_agreement, model_changes
from .layout import MAPPING
from .samples import Sample, wide_network, wide_tensors
from .trial import Inapplicable, Refused, Trial, Violation, require

_TIGHT = {"max_neurons_per_core": 6, "max_fan_in": 8, "max_delay_ticks": 2}
"""Limits that the suite's models exceed."""
_MOST_NEURONS = 4096
"""A target that holds more takes too long to fill."""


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
            within(op.delay, "ticks of delay", able.max_delay_ticks, "max_delay_ticks")
            fan_in[op.post] = fan_in.get(op.post, 0) + op.weights.fan_in()
        for name, counts in fan_in.items():
            within(
                counts.max(), f"synapses into a neuron of '{name}'", able.max_fan_in, "max_fan_in"
            )
