"""What `nmc tune` may change in a chip's mapping, and what an inference then costs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects.core import CoreOp
from ..dialects.models import networks_in
from ..dialects.neuron import Population, Projection
from ..targets import Target, target_of
from .interface import Backend, Config, Knob, Metrics, SearchSpace

_MENU = (
    "Put fewer neurons in each core: a tick lasts as long as its busiest core.",
    "Put fewer synapses in each core, so that heavy layers spread and light ones do not.",
    "Use fewer cores, so that each spike goes out in fewer packets.",
    "Cut layers in the order of their neurons, or by which neurons talk to each other.",
    "Place cores row by row, or so that packets travel least.",
    "Use narrower weights, so that more synapses fit a core.",
)
_MOST_CORES = 512


def _limits(total: int, least: int, most: int | None) -> tuple[int | None, ...]:
    """Limits that spread `total` over more and more cores."""
    counts = np.geomspace(2, _MOST_CORES, 17)
    sizes = {int(np.ceil(total / round(count))) for count in counts}
    return *sorted(size for size in sizes if least <= size < (most or total)), None


def search_space(module: ModuleOp, config: Config) -> SearchSpace:
    """The mapping options worth tuning for a mapped module, among those that the backend has."""
    able, networks = config.target.capabilities, [n for n in networks_in(module) if n.all(CoreOp)]
    neurons = sum(op.size for network in networks for op in network.all(Population))
    fans = [op.weights.fan_in() for network in networks for op in network.all(Projection)]
    synapses, widest = sum(int(x.sum()) for x in fans), sum(int(x.max()) for x in fans)
    bits = tuple(bits for bits in sorted(able.weight_precisions) if 2 <= bits <= 8)
    knobs = [
        Knob("core_neurons", _limits(neurons, 2, able.max_neurons_per_core), None),
        Knob("core_synapses", _limits(synapses, 2 * widest, able.max_synapses_per_core), None),
        Knob("cut_in_order", (False, True), False),
        Knob("place_in_order", (False, True), False),
        Knob("weight_bits", (*bits[:-1], None), None, changes_results=True),
    ]
    offered = [k for k in knobs if k.option in config.options and len(k.choices) > 1]
    return SearchSpace(offered if networks else [], _MENU, "s" if config.target.costs else "ticks")


def measure(backend: Backend, module: ModuleOp, x: Mapping[str, Any]) -> Metrics:
    """The latency, energy and cores of a mapping. Without [costs], only ticks and cores."""
    networks, costs = networks_in(module), target_of(module).costs
    cores = max((len(network.all(CoreOp)) for network in networks), default=0)
    if costs is None:
        ticks = 1 + sum(network.latency for network in networks)
        return {"latency": ticks, "bound": 1, "cores": cores}
    cost = backend.inference_cost(module, x)
    # Even with a core of its own, a neuron is read at each tick, before the barrier.
    bound = cost.ticks * (costs.barrier.ns + costs.neuron_access.ns) * 1e-9
    return {"latency": cost.latency_s, "bound": bound, "energy": cost.energy_j, "cores": cores}


def tightened(target: Target, neurons: int | None, synapses: int | None) -> Target:
    """The target, with cores that hold no more than that."""
    wanted = {"max_neurons_per_core": neurons, "max_synapses_per_core": synapses}

    def within(limits: Any, usual: Any) -> Any:
        own = {key: getattr(limits, key) or getattr(usual, key) for key in wanted}
        return limits.model_copy(update={k: min(n, own[k] or n) for k, n in wanted.items() if n})

    able = target.capabilities
    cores = [within(kind, able) for kind in target.cores]
    return target.model_copy(update={"capabilities": within(able, able), "cores": cores})
