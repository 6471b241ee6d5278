"""Projections whose events add their synapses one by one, to a ring of the sums still to come."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from xdsl.dialects.builtin import i32

from ...dialects.arrays import CACHE_LINE, Tensor, aligned_empty, narrowest_integer
from ...dialects.loops import PrefetchOp
from ...dialects.neuron import Drawn, Population, Projection, Source
from ...dialects.neuron.drawn import Pairs
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import Scalar
from ...support.diagnostics import log
from ..neuron.delays import FEW_DELAYS, SplitByDelay
from .code import Index, Memory
from .events import Events
from .layout import Edge, Sums
from .projections import runs_densely

# Larger tables come from main memory, so all of a tick's synapses are asked for at once.
_CACHED_SYNAPSES = 2**18
_WORTH_A_WORD = 2**22
_TOGETHER, _LONG_ROW = 8, 32
_BAND, _CACHED_RING_BYTES = 8, 2**18

_Aged: TypeAlias = Callable[[Index], Events]
"""Gives the events of a source from so many ticks before those that arrive now."""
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
    """The ticks for which the rings of a layer hold sums, given the projections into it.

    A ring for every delay may outgrow the caches. A shorter one then serves, and an event comes
    back each time it has aged by that many ticks, for the synapses of the next band of delays.
    """
    delayed = [op for op in ops if op.delays]
    rows = 1 + max((op.longest_delay - op.delay for op in delayed), default=0)
    if rows <= _BAND or 4 * rows * delayed[0].weights.shape[0] <= _CACHED_RING_BYTES:
        return rows
    each = sum(synapses_of(op) for op in delayed) // sum(op.weights.shape[1] for op in delayed)
    return max(_BAND, -(-rows // max(1, each // _LONG_ROW)))


def synapses_of(op: Projection) -> int:
    """About how many it stores, without drawing any."""
    return op.weights.expected if isinstance(op.weights, Drawn) else op.weights.values.size


def _bands(op: Projection, rows: int) -> int:
    return (op.longest_delay - op.delay) // rows + 1


def oldest_event(op: Projection, rows: int) -> int:
    """The greatest age at which an event still has synapses to add."""
    return op.delay + (_bands(op, rows) - 1) * rows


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

    def deliver(self, edge: Edge, op: Projection, aged: _Aged, tick: Scalar) -> None:
        """Add each event's synapses to the rows of the ticks at which they arrive."""
        table, shift, now = _table(edge, op, self._rows), edge.format.shift, self._now(tick)
        if not table.places.size:
            return
        each_synapse = _Synapses(edge, table, aged, _bands(op, self._rows), self._rows).each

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
    """Synapses by source, band of delays and target, so that each event walks along the ring."""

    starts: Tensor
    """Where those of each source and band begin, for each part that a thread may take."""
    places: Tensor
    """Unsigned, in a ring whose first row is this tick's."""
    weights: Tensor
    """Just one, if they are all alike."""


def _place_type(op: Projection, rows: int) -> np.dtype[np.signedinteger]:
    places = min(rows, op.longest_delay - op.delay + 1) * op.weights.shape[0]
    return np.dtype(np.int16) if places <= 2**16 else narrowest_integer(0, places)


def _are_alike(rule: Drawn) -> bool:
    return rule.distribution.is_constant and rule.rule.data != "total"


def bytes_of_rule(op: Projection, rows: int, parts: int) -> int:
    """The memory that the synapses of a rule will take."""
    rule = op.weights
    assert isinstance(rule, Drawn)
    each = _place_type(op, rows).itemsize + 4 * (not _are_alike(rule))
    return each * rule.expected + 4 * parts * _bands(op, rows) * rule.shape[1]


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


def _table(edge: Edge, op: Projection, rows: int) -> _Table:
    size, cuts = edge.target.size, np.zeros(1, int) if edge.share is None else edge.share.cuts[:-1]
    rule = edge.format.weights if isinstance(edge.format.weights, Drawn) else None
    most, bands = edge.format.weights.count, _bands(op, rows)
    each = bands * cuts.size
    starts = aligned_empty(edge.source.size * each + 1, narrowest_integer(-(2**31), most))
    places, weights, end = aligned_empty(most, _place_type(op, rows)), None, 0
    positions = None if edge.target.is_plain else edge.target.positions
    for (first, lengths, targets, _), values, delays in _runs(edge, op):
        span, corners = slice(end, end + targets.size), np.arange(lengths.size * bands) * size
        cells = corners[::bands].repeat(lengths) + targets
        at = targets if positions is None else positions[targets]
        if delays is not None:
            band, delays = np.divmod(delays.astype(np.int32), rows)
            at = delays * np.int64(size) + at
            if bands > 1:
                order = np.argsort(cells := cells + band * np.int64(size))
                cells, at, values = (
                    cells[order],
                    at[order],
                    values[order if values[1:].size else ...],
                )
        own = slice(first * each, (first + lengths.size) * each)
        starts[own] = end + np.searchsorted(cells, (corners[:, None] + cuts).reshape(-1))
        places[span] = at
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
    def __init__(self, edge: Edge, table: _Table, aged: _Aged, bands: int, rows: int) -> None:
        self._edge, self._table, self._aged, self._bands, self._rows = (
            edge,
            table,
            aged,
            bands,
            rows,
        )
        self._starts, self._places, self._weights = map(edge.table, table._fields, table)
        self._neurons = None if edge.source.is_plain else edge.table("sources", edge.source.neurons)

    @contextmanager
    def _events(self) -> Generator[tuple[Scalar, Scalar, Scalar | None]]:
        """A loop that gives the first and the end of each event's synapses, and its value."""
        code, share = self._edge.code, self._edge.share
        with code.loop(0, self._bands) if self._bands > 1 else nullcontext(0) as band:
            events = self._aged(band * self._rows)
            with code.loop(events.start, events.stop) as event:
                source = events.position(event)
                source = self._neurons[source].to(INDEX) if self._neurons else source
                row = source * self._bands + band if self._bands > 1 else source
                row = row * (share.cuts.size - 1) if share else row
                ends = (row + share.first, row + share.last) if share else (row, row + 1)
                start, stop = (self._starts[end].to(INDEX) for end in ends)
                yield start, stop, events.value(event, self._edge.format.type)

    def each(self, visit: Callable[[_Run], None]) -> None:
        """Calls `visit` with a few synapses of each event at a time."""
        code, table = self._edge.code, self._table
        if table.places.size > _CACHED_SYNAPSES:
            self._prefetch()
        one = self._weights[0].to(self._edge.format.type) if table.weights.size == 1 else None
        with self._events() as (start, stop, value):
            if table.places.size >= _LONG_ROW * self._edge.source.size:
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

    def _prefetch(self) -> None:
        code, table = self._edge.code, self._table
        with self._events() as (start, stop, _):
            for memory, values in ((self._places, table.places), (self._weights, table.weights)):
                if values.size > 1:
                    with code.loop(start, stop, CACHE_LINE // values.itemsize) as at:
                        code.builder.insert(PrefetchOp(memory.value, at.value, keep=True))
