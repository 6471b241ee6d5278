"""The fewest cores that any mapping could use."""

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import Conv, Dense, Projection
from .layout import Allocation, Core
from .resources import AXONS_IN, AXONS_OUT, MEMORY, NEURONS, RESOURCES, SYNAPSES, Storage


def lower_bounds(allocation: Allocation) -> dict[str, int]:
    """For each resource, the network's least need over the largest core's capacity."""
    wiring, need = allocation.wiring, np.zeros(len(RESOURCES))
    largest = np.max([kind.capacity for kind in wiring.kinds], axis=0)
    need[NEURONS] = sum(op.size for op in wiring.populations.values())
    need[MEMORY] = wiring.storage.neuron_bits(int(need[NEURONS]), 0, 0)
    reach = (allocation.fan_out > 0).astype(np.float32)
    for op in (op for edges in wiring.incoming.values() for op in edges):
        stored = int(np.count_nonzero(op.weights.values))
        need[SYNAPSES] += stored
        need[MEMORY] += _least_bits(op, stored, wiring.storage)
        own = reach[wiring.spans[op.pre]]
        own[:] = np.maximum(own, (own > 0) * _least_reach(op, wiring.storage, largest))
    need[AXONS_IN], need[AXONS_OUT] = (
        reach.sum(dtype=float),
        reach[allocation.core_of >= 0].sum(dtype=float),
    )
    bounds: Tensor = np.ceil(need / largest)
    if bounds.max() <= 1:
        # There is only one way to use one core, so that case can be counted exactly.
        whole = [wiring.tile(name, np.arange(op.size)) for name, op in wiring.populations.items()]
        bounds[Allocation(wiring, [Core(wiring.kinds[0], whole)]).usage[0] > largest] = 2
    return {resource.name: int(cores) for resource, cores in zip(RESOURCES, bounds, strict=True)}


def lower_bound(allocation: Allocation) -> int:
    return max(1, *lower_bounds(allocation).values())


def _least_bits(op: Projection, stored: int, storage: Storage) -> float:
    """Weights other than zero and the headers that they need, with no index and no padding."""
    able = storage.able
    headers = stored / able.synapse_group_size if able.synapse_group_size else 0
    return stored * storage.entry_bits(op.bits, op.delay) + headers * able.synapse_header_bits


def _least_reach(op: Projection, storage: Storage, capacity: Tensor) -> Tensor | int:
    """The cores that a source must reach, since its targets' weights overflow fewer."""
    weights = op.weights
    if not isinstance(weights, Dense | Conv):
        return 1
    groups = weights.groups if isinstance(weights, Conv) else 1
    rows = weights.values.reshape(groups, len(weights.values) // groups, -1)
    filled = np.count_nonzero(rows, axis=2)
    if isinstance(weights, Conv):
        held = np.repeat(filled.sum(axis=1), weights.shape[1] // groups)
    else:
        held = filled[0].astype(np.float32) @ (rows[0] != 0)
    bits = held * storage.entry_bits(op.bits, op.delay)
    return np.ceil(np.maximum(bits / capacity[MEMORY], held / capacity[SYNAPSES]) - 1e-6)
