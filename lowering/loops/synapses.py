"""Projections whose events add their synapses one by one, to a ring of the sums still to come."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from xdsl.dialects.builtin import i32

from ...dialects.arrays import Tensor, aligned_empty, narrowest_integer
from ...dialects.loops import PrefetchOp
from ...dialects.neuron import Drawn, Population, Projection, Source
from ...dialects.neuron.drawn import Pairs
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import Scalar
from ...support.diagnostics import log
from ..neuron.delays import FEW_DELAYS, SplitByDelay
from .code import Memory
from .events import Events
from .layout import Edge, Sums
from .projections import runs_densely

# Larger tables come from main memory, so each event asks for the next one's synapses.
_CACHED_SYNAPSES = 2**18
_LINES_AHEAD, _WORTH_A_WORD = 4, 2**22
_TOGETHER, _LONG_ROW = 8, 32

_Run: TypeAlias = Sequence[tuple[Scalar, Scalar]]
"""The place and the amount of some synapses of one source. No two have the same place."""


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


def rows_for(ops: Sequence[Projection]) -> int:
    """The ticks for which a ring must hold sums."""
    return 1 + max(op.longest_delay - op.delay for op in ops)


class SumRing:
    """A row of sums for each tick to come. The projections into one input of a layer share it."""

    def __init__(self, edge: Edge, rows: int) -> None:
        self._edge, self._rows, self._length = edge, rows, rows * edge.target.size
        self._sums = edge.sums(self._length, zeroed=True)

    def _now(self, tick: Scalar) -> Scalar:
        return tick % self._rows * self._edge.target.size if self._rows > 1 else tick.like(0)

    def due(self, tick: Scalar) -> Sums:
        edge = self._edge
        return Sums(self._sums, edge.format, edge.target.row_size, self._now(tick))

    def deliver(self, edge: Edge, op: Projection, events: Events, tick: Scalar) -> None:
        """Add each event's synapses to the rows of the ticks at which they arrive."""
        table, shift, now = _table(edge, op), edge.format.shift, self._now(tick)
        if not table.places.size:
            return
        each_synapse = _Synapses(edge, table, events).each

        def wrapped(at: Scalar) -> Scalar:
            return (at < self._length).select(at, at - self._length) if op.delays else at

        def add(run: _Run) -> None:
            _add(self._sums, [(wrapped(now + place), amount) for place, amount in run])

        if shift >= 0 or not op.delays:
            return each_synapse(add)
        # Each delay's sum is rounded down by itself, and so is made apart first.
        apart = edge.code.buffer(f"{edge.name}_apart", edge.format.type, self._length, zeroed=True)

        def move(run: _Run) -> None:
            add([(at, apart[at] >> -shift << -shift) for at, _ in run])
            for at, _ in run:
                apart[at] = 0

        each_synapse(partial(_add, apart))
        each_synapse(move)


def _add(sums: Memory, run: _Run) -> None:
    """No load waits for a store, which the processor could not know to be safe."""
    for at, total in [(at, sums[at] + amount) for at, amount in run]:
        sums[at] = total


class _Table(NamedTuple):
    """Synapses by source, and then by target, so that an event walks through the ring in order."""

    starts: Tensor
    """Where those of each source begin, for each part of the targets that a thread may take."""
    places: Tensor
    """Unsigned, in a ring whose first row is this tick's."""
    weights: Tensor
    """Just one, if they are all alike."""


def _place_type(op: Projection) -> np.dtype[np.signedinteger]:
    places = rows_for([op]) * op.weights.shape[0]
    return np.dtype(np.int16) if places <= 2**16 else narrowest_integer(0, places)


def _are_alike(rule: Drawn) -> bool:
    return rule.distribution.is_constant and rule.rule.data != "total"


def bytes_of_rule(op: Projection, parts: int) -> int:
    """The memory that the synapses of a rule will take."""
    rule = op.weights
    assert isinstance(rule, Drawn)
    each = _place_type(op).itemsize + 4 * (not _are_alike(rule))
    return each * rule.expected + 4 * parts * rule.shape[1]


def _runs(edge: Edge, op: Projection) -> Iterator[tuple[Pairs, Tensor, Tensor | None]]:
    """The synapses of some sources at a time, with their weights and their further delays."""
    weights = edge.format.weights
    if isinstance(weights, Drawn):
        if weights.expected > _WORTH_A_WORD:
            log.info("drawing %s synapses from %s to %s", f"{weights.expected:,}", op.pre, op.post)
        delays, alike = op.delays, np.full(1, weights.distribution.bounds[0], np.float32)
        for pairs in weights.pairs():
            values = alike if _are_alike(weights) else weights.values_of(pairs)
            yield pairs, values, delays.values_of(pairs) if isinstance(delays, Drawn) else None
        return
    columns = weights.matrix().tocsc(copy=True)
    columns.eliminate_zeros()
    pairs, values = Pairs(0, np.diff(columns.indptr), columns.indices), columns.data
    sources = np.arange(pairs.lengths.size).repeat(pairs.lengths) if op.delays else pairs.lengths
    is_alike = values.size and values.min() == values.max()
    yield (
        pairs,
        values[:1] if is_alike else values,
        op.delays and op.delays.at(pairs.targets, sources),
    )


def _table(edge: Edge, op: Projection) -> _Table:
    size, cuts = edge.target.size, np.zeros(1, int) if edge.share is None else edge.share.cuts[:-1]
    rule = edge.format.weights if isinstance(edge.format.weights, Drawn) else None
    most = rule.count if rule else edge.format.weights.count
    starts = aligned_empty(edge.source.size * cuts.size + 1, narrowest_integer(-(2**31), most))
    places, weights, end = aligned_empty(most, _place_type(op)), None, 0
    positions = None if edge.target.is_plain else edge.target.positions
    for (first, lengths, targets, _), values, delays in _runs(edge, op):
        span, corners = slice(end, end + targets.size), np.arange(lengths.size) * size
        own = slice(first * cuts.size, (first + lengths.size) * cuts.size)
        cells = corners.repeat(lengths) + targets
        starts[own] = end + np.searchsorted(cells, (corners[:, None] + cuts).reshape(-1))
        at = targets if positions is None else positions[targets]
        places[span] = at if delays is None else delays.astype(np.int64) * size + at
        if rule is None or _are_alike(rule):
            weights = values
        else:
            weights = aligned_empty(most, values.dtype) if weights is None else weights
            weights[span] = values
        end = span.stop
    starts[-1] = end
    assert weights is not None
    return _Table(starts, places[:end], weights[:end])


class _Synapses:
    def __init__(self, edge: Edge, table: _Table, events: Events) -> None:
        self._edge, self._events, self._table = edge, events, table
        self._starts, self._places, self._weights = map(edge.table, table._fields, table)
        self._neurons = None if edge.source.is_plain else edge.table("sources", edge.source.neurons)

    def _span(self, event: Scalar) -> tuple[Scalar, Scalar]:
        source, share = self._events.position(event), self._edge.share
        source = self._neurons[source].to(INDEX) if self._neurons else source
        if share is None:
            return self._starts[source], self._starts[source + 1]
        row = source * (share.cuts.size - 1)
        return self._starts[row + share.first], self._starts[row + share.last]

    def each(self, visit: Callable[[_Run], None]) -> None:
        """Calls `visit` with a few synapses of each event at a time."""
        code, type, events = self._edge.code, self._edge.format.type, self._events
        one = self._weights[0].to(type) if self._table.weights.size == 1 else None
        with code.loop(events.start, events.stop) as event:
            if self._table.places.size > _CACHED_SYNAPSES:
                following = self._span((event + 1).at_most(events.stop - 1))[0].to(INDEX)
                self._prefetch(self._places, following, self._table.places.itemsize)
                if one is None:
                    self._prefetch(self._weights, following, self._table.weights.itemsize)
            value = events.value(event, type)
            start, stop = (end.to(INDEX) for end in self._span(event))
            if self._table.places.size >= _LONG_ROW * self._edge.source.size:
                whole = stop - ((stop - start) & (_TOGETHER - 1))
                with code.loop(start, whole, _TOGETHER) as first:
                    visit([self._read(first + k, one, value) for k in range(_TOGETHER)])
                start = whole
            with code.loop(start, stop) as synapse:
                visit([self._read(synapse, one, value)])

    def _read(self, at: Scalar, one: Scalar | None, value: Scalar | None) -> tuple[Scalar, Scalar]:
        weight, place = one or self._weights[at].to(self._edge.format.type), self._places[at]
        place = place.to(i32, signed=False) if self._table.places.itemsize == 2 else place
        return place.to(INDEX), weight if value is None else weight * value

    def _prefetch(self, table: Memory, first: Scalar, itemsize: int) -> None:
        for line in range(_LINES_AHEAD):
            at = first + line * (64 // itemsize)
            self._edge.code.builder.insert(PrefetchOp(table.value, at.value))
