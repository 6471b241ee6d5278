"""Whether a model fits a target, and what an inference costs there."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...backends.chip_costs import InferenceCost
from ...backends.interface import Config, Sizing, Usage
from ...backends.registry import get_backend
from ...dialects.core import CoreOp
from ...dialects.models import networks_in
from ...dialects.neuron import Population
from ...dialects.text import verify
from ...driver import api
from ...driver.manifest import manifest_of
from ...lowering.mapping.layout import read_allocation
from ...lowering.mapping.resources import AXONS_OUT, RESOURCES
from ...support.diagnostics import NmcError, UsageError
from .neurobench import Metrics, metrics_of

_BINDS = {resource.code: resource.name for resource in RESOURCES} | {
    "MAX_CHIPS_EXCEEDED": "chips",
    "BANDWIDTH_EXCEEDED": "bandwidth",
}


@dataclass(frozen=True)
class LayerEstimate:
    """A layer's share of the chip."""

    name: str
    neurons: int
    cores: float
    """The cores that it fills of the resource that `binds`."""
    binds: str | None
    """None for a layer that is on no core."""


@dataclass(frozen=True)
class Estimate:
    """The result of `nmc.estimate`.

    `method` is "shapes", or "compiling" if the real pipeline ran; the counts are then exact.
    """

    target: str
    fits: bool
    cores: int | None
    """None where compiling was refused."""
    chips: int | None
    binds: str | None
    reason: str
    method: Literal["shapes", "compiling"]
    layers: tuple[LayerEstimate, ...] = ()
    cost: InferenceCost | None = None
    neurobench: Metrics | None = None
    """With inputs, the model's footprint, sparsities and synaptic operations."""
    npu: dict[str, Any] | None = None
    """The NPU's simulated cycles and bytes, in total and for each of its `kernels`."""
    details: str = field(default="", repr=False)
    """What the backend has to add, in words."""

    def as_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "details"}


def estimate(
    model: api.Model | ModuleOp | api.PathLike,
    target: api.PathLike,
    *,
    x: api.Inputs | None = None,
    steps: int | None = None,
    sanafe: api.PathLike | None = None,
    opt_level: int = 2,
    calibrate: api.Inputs | None = None,
    approximate: bool = False,
    options: Mapping[str, Any] | None = None,
    features: Sequence[str] = (),
    function: str | None = None,
) -> Estimate:
    """Whether `compile` would succeed with the same arguments, and on how many cores.

    With inputs `x`, the model is mapped and run, to give the `cost` of an inference. `sanafe` names
    a folder in which to write that mapping for the SANA-FE simulator, with the first sample.
    For a network with no input, `steps` take the place of `x`.
    """
    if sanafe is not None and x is None and steps is None:
        raise UsageError("the export for SANA-FE needs a sample", hint="give one with --input")
    config = api.configure(target, opt_level, approximate, features, options)
    if isinstance(model, ModuleOp):
        verify(model)
    module = api.as_model(model).module
    if function is not None:
        module = api.working_copy(module, function, None)
    x = x if steps is None else api.given_or_silent(module, x, steps)
    backend, doubt = get_backend(config.target.family), ""
    if x is None and calibrate is None:
        if not isinstance(sizing := backend.size_from_shapes(module, config), str):
            return _from_shapes(sizing, config)
        doubt = f"; shapes could not tell, as {sizing}"
    source, module = module, api.working_copy(module, None, calibrate)
    try:
        api.lower(module, config)
    except NmcError as error:
        if isinstance(error, UsageError) or error.code == "BAD_MANIFEST" or sanafe is not None:
            raise
        binds, reason = _BINDS.get(error.code or ""), str(error).replace("error: ", "", 1)
        return Estimate(config.target.name, False, None, None, binds, reason, "compiling")
    manifest = manifest_of(module, config)
    result = _from_mapping(module, manifest, backend.usage(manifest), doubt)
    if x is not None and (result.cores or not result.npu):
        result = replace(result, cost=backend.inference_cost(module, x))
    if x is not None:
        result = replace(result, neurobench=metrics_of(api.working_copy(source, None, None), x))
    if sanafe is not None:
        backend.write_sanafe(module, x, Path(sanafe))
    return result


def _tightest(shares: Sequence[float]) -> str:
    return RESOURCES[shares.index(max(shares))].name


def _layer(name: str, neurons: int, shares: Sequence[float] | None) -> LayerEstimate:
    if shares is None:
        return LayerEstimate(name, neurons, 0, None)
    return LayerEstimate(name, neurons, round(max(shares), 4), _tightest(shares))


def _binding(shares: Sequence[float]) -> str:
    return f"{_tightest(shares).replace('_', ' ')} alone would fill {max(shares):.2f} cores"


def _from_shapes(sizing: Sizing, config: Config) -> Estimate:
    cores, shares, refusal = sizing.cores, sizing.shares, sizing.refusal
    layers = tuple(_layer(name, *entry) for name, entry in sizing.layers.items())
    binds, reason = ("chips", refusal) if refusal else (_tightest(shares), _binding(shares))
    chips = -(-cores // config.target.mesh.cores)
    return Estimate(config.target.name, not refusal, cores, chips, binds, reason, "shapes", layers)


def _from_mapping(
    module: ModuleOp, manifest: Mapping[str, Any], usage: Usage | None, doubt: str
) -> Estimate:
    networks, layers, stages = networks_in(module), list[LayerEstimate](), list[list[float]]()
    for network in networks:
        if not network.all(CoreOp):
            layers += [LayerEstimate(op.symbol, op.size, 0, None) for op in network.all(Population)]
            continue
        allocation = read_allocation(network)
        wiring = allocation.wiring
        shares = {name: np.zeros(len(RESOURCES)) for name in wiring.populations}
        for core in allocation.cores:
            for tile in core.tiles:
                taken = tile.usage.copy()
                taken[AXONS_OUT] = allocation.fan_out[wiring.indices(tile)].sum()
                shares[tile.population] += taken / core.kind.capacity
        layers += [_layer(k, op.size, shares[k].tolist()) for k, op in wiring.populations.items()]
        stages.append((allocation.usage / allocation.capacity).sum(axis=0).tolist())
    totals, fullest = manifest["resources"], max(stages, key=max, default=None)
    usage = usage or Usage("", "it takes no cores")
    return Estimate(
        manifest["target"],
        True,
        totals["cores"],
        totals["chips"],
        _tightest(fullest) if fullest else None,
        _binding(fullest) + doubt if fullest else usage.fit,
        "compiling",
        tuple(layers),
        npu=usage.figures,
        details=usage.details,
    )
