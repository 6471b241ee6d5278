"""Summing a projection over its source's events, in the way that suits its weights."""

from contextlib import nullcontext

from ...dialects.neuron import Conv
from ...dialects.ports.loops import INDEX
from .bands import Bands
from .convolutions import sum_convolution
from .dense import runs_densely, sum_densely
from .events import Events
from .sums import Edge, Sums


def sum_events(edge: Edge, events: Events, bands: Bands | None = None) -> Sums:
    """Writes the code for one projection at one tick."""
    weights, target = edge.format.weights, edge.target
    if runs_densely(weights):
        return sum_densely(edge, 1, lambda: nullcontext((0, events)))
    image = (target.channels, target.rows, target.columns)
    if isinstance(weights, Conv) and weights.result == image:
        return sum_convolution(edge, weights, events, bands)
    return _sum_singly(edge, events)


def _sum_singly(edge: Edge, events: Events) -> Sums:
    """Each event adds its source's synapses, one by one."""
    code, type = edge.code, edge.format.type
    columns = edge.format.weights.matrix().tocsc()
    if not edge.source.is_plain:
        columns = columns[:, edge.source.neurons]
    sums = edge.sums(edge.target.size, zeroed=True)
    if columns.nnz:
        starts = edge.table("starts", columns.indptr)
        targets = edge.table("targets", edge.target.positions[columns.indices])
        weights = edge.table("weights", columns.data)
        with code.loop(events.start, events.stop) as event:
            source, value = events.position(event), events.value(event, type)
            with code.loop(starts[source], starts[source + 1]) as synapse:
                at, weight = targets[synapse].to(INDEX), weights[synapse].to(type)
                sums[at] = sums[at] + (weight if value is None else weight * value)
    return Sums(sums, edge.format, edge.target.row_size)
