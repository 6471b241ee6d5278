"""Does a model fit a target, on how many cores, and what does an inference cost?"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...artifact import mapping as mapping_file
from ...artifact.program import describe
from ...backends.interface import Config
from ...backends.registry import get_backend
from ...dialects import xbar
from ...dialects.core import CoreOp
from ...dialects.device import is_partitioned, is_step
from ...dialects.models import networks_in, only_model
from ...dialects.neuron import Population
from ...dialects.verifier import verify
from ...driver import api
from ...lowering.estimation.links import Uncertain
from ...lowering.estimation.margins import fewest_cores
from ...lowering.mapping.layout import read_census
from ...lowering.mapping.resources import AXONS_OUT, RESOURCES
from ...runtime.inference_cost import InferenceCost, inference_cost
from ...support.diagnostics import NmcError, UsageError
from ...support.formatting import counted
from .npu_costs import npu_cost
from .shapes import size_up

_BINDS = {resource.code: resource.name for resource in RESOURCES} | {
    "MAX_CHIPS_EXCEEDED": "chips",
    "BANDWIDTH_EXCEEDED": "bandwidth",
}


@dataclass(frozen=True)
class Layer:
    name: str
    neurons: int
    cores: float
    """The cores that it fills of the resource that `binds`."""
    binds: str | None
    """None for a layer that is on no core."""


@dataclass(frozen=True)
class Estimate:
    """`method` is "shapes", or "compiling" if the real pipeline ran; the counts are then exact."""

    target: str
    fits: bool
    cores: int | None
    """None where compiling was refused."""
    chips: int | None
    binds: str | None
    reason: str
    method: Literal["shapes", "compiling"]
    layers: tuple[Layer, ...] = ()
    cost: InferenceCost | None = None
    npu: dict[str, Any] | None = None
    """The NPU's simulated cycles and bytes, in total and for each of its `kernels`."""

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def estimate(
    model: api.Model | ModuleOp | api.PathLike,
    target: api.PathLike,
    *,
    x: api.Inputs | None = None,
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
    """
    if sanafe is not None and x is None:
        raise UsageError("the export for SANA-FE needs a sample", hint="give one with --input")
    config = api.configure(target, opt_level, approximate, features, options)
    if isinstance(model, ModuleOp):
        verify(module := model)
    else:
        module = (model if isinstance(model, api.Model) else api.load(model)).module
    if function is not None:
        module = api.working_copy(module, function, None)
    doubt = ""
    if x is None and calibrate is None:
        try:
            return _from_shapes(module, config)
        except Uncertain as error:
            doubt = f"; shapes could not tell, as {error}"
    module = api.working_copy(module, None, calibrate)
    try:
        api.lower(module, config)
    except NmcError as error:
        if isinstance(error, UsageError) or error.code == "BAD_MANIFEST" or sanafe is not None:
            raise
        binds, reason = _BINDS.get(error.code or ""), str(error).replace("error: ", "", 1)
        return Estimate(config.target.name, False, None, None, binds, reason, "compiling")
    result = _from_mapping(module, config, doubt)
    if is_partitioned(lowered := only_model(module)[1]):
        stages = describe(lowered, get_backend(config.target.family))
        result = replace(result, npu=npu_cost(stages, is_step(lowered)))
    if result.npu and not result.cores:
        result = replace(result, reason="its tiles fit the scratchpad and the accumulator")
    elif x is not None:
        result = replace(result, cost=inference_cost(module, x))
    if sanafe is not None:
        from .sanafe import export

        export(module, x, Path(sanafe))
    return result


def _tightest(shares: Sequence[float]) -> str:
    return RESOURCES[shares.index(max(shares))].name


def _layer(name: str, neurons: int, shares: Sequence[float]) -> Layer:
    return Layer(name, neurons, round(max(shares), 4), _tightest(shares))


def _binding(shares: Sequence[float]) -> str:
    return f"{_tightest(shares).replace('_', ' ')} alone would fill {max(shares):.2f} cores"


def _from_shapes(module: ModuleOp, config: Config) -> Estimate:
    sizer, allowed = size_up(module, config)
    layers = (
        *(
            _layer(name, op.size, sizer.cuts[name].shares)
            for name, op in sizer.sketch.layers.items()
        ),
        *(Layer(name, size, 0, None) for name, size in sizer.sketch.readouts.items()),
    )
    cores, binds, reason = sizer.cores, _tightest(sizer.shares), _binding(sizer.shares)
    if allowed is not None:
        binds, least = "chips", math.ceil(fewest_cores(sizer))
        reason = (
            f"MAX_CHIPS_EXCEEDED: its neurons alone need {least} cores, "
            f"but the chips allowed have {allowed} (max_chips)"
        )
    chips = -(-cores // config.target.mesh.cores)
    return Estimate(config.target.name, not allowed, cores, chips, binds, reason, "shapes", layers)


def _from_mapping(module: ModuleOp, config: Config, doubt: str) -> Estimate:
    networks, layers, stages = networks_in(module), list[Layer](), list[list[float]]()
    for network in networks:
        if not network.all(CoreOp):
            layers += [Layer(op.symbol, op.size, 0, None) for op in network.all(Population)]
            continue
        census = read_census(network)
        wiring = census.wiring
        shares = {name: np.zeros(len(RESOURCES)) for name in wiring.populations}
        for core in census.cores:
            for tile in core.tiles:
                usage = tile.usage.copy()
                usage[AXONS_OUT] = census.fan_out[wiring.indices(tile)].sum()
                shares[tile.population] += usage / core.kind.capacity
        layers += [_layer(k, op.size, shares[k].tolist()) for k, op in wiring.populations.items()]
        stages.append((census.usage / census.capacity).sum(axis=0).tolist())
    totals, fullest = mapping_file.totals(networks), max(stages, key=max, default=None)
    arrays = sum(len(op.arrays) for op in module.walk() if isinstance(op, xbar.SynapsesOp))
    coreless = f"it takes {counted(arrays, 'array')}" if arrays else "it takes no cores"
    return Estimate(
        config.target.name,
        True,
        totals["cores"],
        totals["chips"],
        _tightest(fullest) if fullest else None,
        _binding(fullest) + doubt if fullest else coreless,
        "compiling",
        tuple(layers),
    )
