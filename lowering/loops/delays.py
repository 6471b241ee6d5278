"""Loops for a projection with a delay for each synapse: events add to the sums of later ticks."""

from collections.abc import Callable, Mapping

import numpy as np

from ...dialects.arrays import narrowest_integer
from ...dialects.neuron import Population, Projection, Source
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import Scalar
from ..neuron.delays import FEW_DELAYS, SplitByDelay
from .events import Events
from .layout import Edge, Sums
from .projections import runs_densely


class SplitWhereBetter(SplitByDelay):
    """Splits what has few delays, and what a target must add one delay after another."""

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self._sources = sources

    def applies(self, op: Projection) -> bool:
        target = self._sources[op.post]
        assert isinstance(target, Population)
        return bool(target.model.ACCUMULATOR) or (
            runs_densely(op.weights)
            and int(np.count_nonzero(np.bincount(op.synapses().delays))) <= FEW_DELAYS
        )


def sum_ahead_in_time(edge: Edge, op: Projection, events: Events, tick: Scalar) -> Sums:
    """Add each event's synapses to the rows of the ticks at which they arrive. Gives this tick's.

    The ring of rows is twice as long as it need be, so that no index has to wrap.
    """
    code, format, size = edge.code, edge.format, edge.target.size
    targets, sources, weights, delays = op.changed(weights=format.weights).synapses()
    rows, sources = op.longest_delay - op.delay + 1, edge.source.positions[sources]
    order = np.argsort(sources, kind="stable")
    places = (delays - op.delay).astype(np.int64) * size + edge.target.positions[targets]
    if not order.size:
        return Sums(edge.sums(size, zeroed=True), format, edge.target.row_size)
    firsts = np.searchsorted(sources[order], np.arange(edge.source.size + 1))
    starts = edge.table("starts", firsts.astype(narrowest_integer(0, order.size)))
    offsets = edge.table("places", places[order].astype(narrowest_integer(0, rows * size)))
    table = edge.table("weights", weights[order])
    ring = code.buffer(f"{edge.name}_ring", format.type, 2 * rows * size, zeroed=True)
    now = code.index(tick % rows) * size

    def each_synapse(visit: Callable[[Scalar, Scalar], None]) -> None:
        with code.loop(events.start, events.stop) as event:
            source, value = events.position(event), events.value(event, format.type)
            with code.loop(starts[source], starts[source + 1]) as synapse:
                weight = table[synapse].to(format.type)
                visit(offsets[synapse].to(INDEX), weight if value is None else weight * value)

    def add(at: Scalar, amount: Scalar) -> None:
        ring[now + at] = ring[now + at] + amount

    if format.shift >= 0:
        each_synapse(add)
    else:
        # Each delay's sum is rounded down by itself, and so is made apart first.
        apart = code.buffer(f"{edge.name}_apart", format.type, rows * size, zeroed=True)

        def gather(at: Scalar, amount: Scalar) -> None:
            apart[at] = apart[at] + amount

        def move(at: Scalar, _: Scalar) -> None:
            add(at, apart[at] >> -format.shift << -format.shift)
            apart[at] = 0

        each_synapse(gather)
        each_synapse(move)
    sums = edge.sums(size, zeroed=False)
    with code.loop(0, size) as target:
        first, second = now + target, now + target + rows * size
        sums[target] = ring[first] + ring[second]
        ring[first], ring[second] = 0, 0
    return Sums(sums, format, edge.target.row_size, scattered=False)
