"""The loops for one tick of a population. LLVM vectorises them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from typing import TypeAlias

from xdsl.dialects.builtin import f32, i1, i32, i64
from xdsl.ir import SSAValue

from ...dialects.arrays import Array, Tensor
from ...dialects.loops import ExceedsOp, dtype_of
from ...dialects.neuron import (
    InFixedPoint,
    InputOp,
    NetworkOp,
    NeuronModel,
    Population,
    Projection,
    Signal,
)
from ...dialects.neuron.models import HARMS, OUTPUT, SINKS, Step
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import Scalar
from ...interpreter.execution.executable import LAST_TICK, watched_in
from ..analysis.ranges import Settled, settled_truths
from .code import Code, Index, Memory
from .events import Events, EventWriter
from .layout import Bands, Layout, Share, Summand, Sums
from .learning import PlasticSynapses
from .ports import Recording

_SMALL_COUNTS = 15, 3, 1
ALARMS = "alarms"

Arrival: TypeAlias = tuple[Projection, Events] | PlasticSynapses

_VOLTAGE = "voltage"
_FEWEST_TO_SKIP, _SHORTEST_RUN = 256, 8


def narrowed(network: NetworkOp) -> tuple[int, NetworkOp] | None:
    """A small count and a copy whose inputs stay within it, if that rules out every overflow."""
    ranges = [op.signal.range for op in network.all(InputOp)]
    if not all(each and each[0] >= 0 for each in ranges) or not _may_overflow(network):
        return None
    copy = network.clone()
    for most in _SMALL_COUNTS:
        for op in copy.all(InputOp):
            low, high = op.signal.range or (0, 0)
            op.signal = Signal.of(op.signal.shape, (min(low, most), min(high, most)))
        if not _may_overflow(copy):
            return most, copy
    return None


def _may_overflow(network: NetworkOp) -> bool:
    whole = (op for op in watched_in(network) if not isinstance(op.model, InFixedPoint))
    return any(
        HARMS in step.results and known.get(step.results[HARMS], True)
        for _, (step, known) in settled_truths(network, whole)
    )


@lru_cache
def _step_of(model: NeuronModel, *params: str) -> Step:
    return model.step(params)


class OverflowCheck:
    """Records in `alarms[index]` the first tick at which an overflow can change a result.

    Checks that the range of the input has `settled` are left out, and with them the model's own
    wrapping and clipping, which pays for those that remain.
    """

    def __init__(
        self, code: Code, op: Population, settled: Settled, tick: Scalar, alarms: Memory, index: int
    ) -> None:
        self._code, self._alarms, self._index = code, alarms, index
        self.step, self.known = settled
        given = (key for key in (HARMS, SINKS) if key in self.step.results)
        self._hazards = {key for key in given if self.known.get(self.step.results[key], True)}
        self._now = (LAST_TICK - tick).at_least(1).to(i32)
        self._sunk = None
        if SINKS in self._hazards:
            self._sunk = code.buffer(f"{op.symbol}_sunk", i32, op.size, zeroed=True)

    @property
    def is_needed(self) -> bool:
        return bool(self._hazards)

    def over_row(
        self, size: int, update: Callable[[Scalar], tuple[Mapping[str, Scalar], Scalar]]
    ) -> None:
        """Update and check a row. `update` maps a column to its neuron's results and position."""
        none = self._now.like(0)

        def watched(column: Scalar, carried: Sequence[Scalar]) -> list[Scalar]:
            (results, at), worst = update(column), carried[0]
            if self._sunk:
                since = self._sunk[at].at_least(results[SINKS].select(self._now, none))
                self._sunk[at] = since
                worst = worst.at_least(results[OUTPUT].differs(0).select(since, none))
            if HARMS in self._hazards:
                worst = worst.at_least(results[HARMS].select(self._now, none))
            return [worst]

        (worst,) = self._code.fold(0, size, [none], watched)
        self._alarms[self._index] = self._alarms[self._index].at_least(worst.to(f32))


def kept_in_order(network: NetworkOp) -> set[str]:
    """The sources that must be stored by index: such populations, and whatever feeds them.

    So must both ends of a plastic projection.
    """
    ordered = {op.symbol for op in network.all(Population) if op.model.ACCUMULATOR}
    edges = [op for op in network.all(Projection) if op.post in ordered or op.is_plastic]
    return ordered | {name for op in edges for name in (op.pre, op.post)}


def accumulate(code: Code, model: NeuronModel, arrivals: Sequence[Arrival], totals: Memory) -> None:
    block, result = model.accumulation()
    for arrival in arrivals:
        if isinstance(arrival, PlasticSynapses):
            arrival.accumulate(model, totals)
            continue
        op, events = arrival
        columns = op.weights.matrix().tocsc(copy=True)
        columns.eliminate_zeros()
        if not columns.nnz:
            continue
        parts = {"starts": columns.indptr, "targets": columns.indices, "weights": columns.data}
        starts, targets, weights = (
            code.table(f"{op.pre}_to_{op.post}_{key}", values) for key, values in parts.items()
        )
        with code.loop(events.start, events.stop) as event:
            source, value = events.position(event), events.value(event, i32)
            with code.loop(starts[source], starts[source + 1]) as synapse:
                at, weight = targets[synapse].to(INDEX), weights[synapse].to(i32) << op.exponent
                amount = weight if value is None else weight * value
                totals[at] = Scalar(code.builder, code.inline(block, [totals[at], amount])[result])


@dataclass(frozen=True)
class _Uniform:
    """Stands for a table whose entries are all alike."""

    code: Code
    value: Scalar

    def __getitem__(self, at: Index) -> Scalar:
        return self.value

    def vector(self, at: Index, lanes: int) -> Scalar:
        return self.code.splat(self.value, lanes)


def _common_states(step: Step, params: Mapping[str, Array]) -> list[str]:
    """The states that are the same in all neurons, such as a count of steps."""
    given = dict(zip((*step.inputs, *step.states, *step.params), step.block.args, strict=True))
    own, count = {*step.inputs, *(key for key in step.params if params[key].values.ndim)}, -1
    while count < len(own):
        count, varying = len(own), set[SSAValue](map(given.__getitem__, own))
        for op in step.block.ops:
            varying.update(() if varying.isdisjoint(op.operands) else op.results)
        own |= {key for key in step.states if step.results[key] in varying}
    return [key for key in step.states if key not in own]


class Neurons:
    """Writes one tick of a population. Call one of the `update` methods.

    With a `share` it updates only those neurons, and leaves their events marked but not listed.
    """

    def __init__(
        self,
        code: Code,
        op: Population,
        layout: Layout,
        outlet: EventWriter | None,
        recordings: Sequence[Recording],
        tick: Scalar,
        watch: OverflowCheck | None = None,
        share: Share | None = None,
    ) -> None:
        self._tick, self._share = tick, share
        self._code, self._op, self._layout, self._outlet = code, op, layout, outlet
        self._recordings, self._step = (
            [*recordings],
            watch.step if watch else _step_of(op.model, *op.params),
        )
        self._watch = watch

    def keep_output(self) -> Memory:
        """A buffer that the update fills with the output, by neuron."""
        fired = self._code.buffer(f"{self._op.symbol}_fired", f32, self._op.size, zeroed=False)
        self._recordings.append(Recording(OUTPUT, fired, self._code.index(0)))
        return fired

    def update_in_order(self, arrivals: Sequence[Arrival]) -> None:
        model = self._op.model
        assert model.ACCUMULATOR
        totals = (states := self._states())[model.ACCUMULATOR]
        assert isinstance(totals, Memory)
        accumulate(self._code, model, arrivals, totals)
        self._update_all(lambda row, column, at: self._advance([self._zero()], states, at, at))

    def update(self, *incoming: Sequence[Summand]) -> None:
        """Update neurons from the sums of the projections into each of their inputs."""
        code, op, common = self._code, self._op, _common_states(self._step, self._op.params)
        # Each is kept twice, since one member may end the tick before another has begun it.
        pairs = {
            key: code.buffer(f"{op.symbol}_{key}", op.model.NUMBER, 2, zeroed=True)
            for key in common
        }
        now = self._tick % 2 if pairs else self._tick
        states = self._states({key: _Uniform(code, pair[now]) for key, pair in pairs.items()})

        def total(parts: Sequence[Summand], row: Scalar, column: Scalar) -> Scalar:
            first, *others = [sums.take(row, column) for sums in parts] or [self._zero()]
            return sum(others, first)

        def advance(row: Scalar, column: Scalar, at: Scalar) -> Mapping[str, Scalar]:
            return self._advance([total(parts, row, column) for parts in incoming], states, at, at)

        self._update_all(advance)
        if pairs:
            zero, inputs = self._zero(), len(self._step.inputs)
            given = [states[key][0] if key in pairs else zero for key in states]
            following = self._evaluate([*[zero] * inputs, *given], code.index(0))
            with code.only_if(self._share.first.equals(0)) if self._share else nullcontext():
                for key, pair in pairs.items():
                    pair[1 - now] = following[key]

    def update_scattered(self, scatter: Callable[[Bands | None], Sums]) -> None:
        """Update neurons that have one projection, whose events add to their sums in memory.

        If the neurons only add up their input, those sums are their voltages, and all but those
        that have left their resting range can be passed over.
        """
        op, bands = self._op, Bands(self._layout)
        rest = op.model.resting_range(op.params)
        if rest is None or op.size < _FEWEST_TO_SKIP:
            return self.update([scatter(None)])
        skips = bands.run >= _SHORTEST_RUN and not self._recordings
        sums = scatter(bands if skips else None)
        # Were this zero not added, LLVM would reset by masked stores, which are slow on AMD.
        nothing, states = self._zero(), {_VOLTAGE: sums.memory}
        probed = {recording.variable for recording in self._recordings} - {OUTPUT, _VOLTAGE}
        apart = scatter(None) if probed else None

        def advance(row: Scalar, column: Scalar, at: Scalar) -> Mapping[str, Scalar]:
            results = self._advance([nothing], states, sums.place(row, column), at)
            if apart:
                others = self._evaluate([apart.take(row, column), nothing], at)
                results |= {key: others[key] for key in probed}
            return results

        if skips:
            self._update_active(advance, sums, rest, bands)
        else:
            self._update_all(advance)

    def _zero(self) -> Scalar:
        return self._code.constant(0, self._op.model.NUMBER)

    def _states(self, known: Mapping[str, _Uniform] = {}) -> dict[str, Memory | _Uniform]:
        op = self._op
        return {
            key: known.get(key)
            or self._code.buffer(f"{op.symbol}_{key}", op.model.NUMBER, op.size, zeroed=True)
            for key in self._step.states
        }

    def _parameter(self, key: str, values: Tensor) -> Memory | _Uniform:
        code, number = self._code, self._op.model.NUMBER
        array = values.astype(dtype_of(number))
        if not array.ndim:
            return _Uniform(code, code.constant(array.item(), number))
        return code.table(f"{self._op.symbol}_{key}", array[self._layout.neurons])

    def _evaluate(self, given: Sequence[Scalar], at: Scalar) -> dict[str, Scalar]:
        code, step = self._code, self._step
        params = [self._parameter(key, self._op.params[key].values)[at] for key in step.params]
        copies = code.inline(
            step.block, [*given, *params], self._watch.known if self._watch else {}
        )
        return {key: Scalar(code.builder, copies[value]) for key, value in step.results.items()}

    def _advance(
        self,
        inputs: Sequence[Scalar],
        states: Mapping[str, Memory | _Uniform],
        place: Scalar,
        at: Scalar,
    ) -> dict[str, Scalar]:
        """Update the neuron at position `at`, whose state lies at `place`."""
        results = self._evaluate([*inputs, *(state[place] for state in states.values())], at)
        for key, state in states.items():
            if isinstance(state, Memory):
                state[place] = results[key]
        return results

    def _update_all(
        self, advance: Callable[[Scalar, Scalar, Scalar], Mapping[str, Scalar]]
    ) -> None:
        code, layout, name, size = self._code, self._layout, self._op.symbol, self._op.size
        flags, values = self._outlet.ring.marks if self._outlet else (None, None)
        staged = recordings = self._recordings
        if not layout.is_plain:
            kept = (code.buffer(f"{name}_kept", f32, size, zeroed=False) for _ in recordings)
            staged = [Recording(r.variable, next(kept), code.index(0)) for r in recordings]

        def update(row: Scalar, column: Scalar) -> tuple[Mapping[str, Scalar], Scalar]:
            at = row * layout.row_size + column
            results = advance(row, column, at)
            _mark(flags, values, at, results[OUTPUT])
            for recording in staged:
                recording.result[recording.start + at] = results[recording.variable]
            return results, at

        with code.loop(0, layout.rows) as row:
            if self._watch and self._watch.is_needed:
                self._watch.over_row(layout.row_size, partial(update, row))
            else:
                with code.loop(*layout.columns_of(self._share)) as column:
                    update(row, column)

        if self._outlet and not self._share:
            self._outlet.write_marked()
        if recordings and not layout.is_plain:
            positions = code.table(f"{name}_positions", layout.positions)
            with code.loop(0, size) as neuron:
                for recording, kept in zip(recordings, staged, strict=True):
                    recording.result[recording.start + neuron] = kept.result[positions[neuron]]

    def _update_active(
        self,
        advance: Callable[[Scalar, Scalar, Scalar], Mapping[str, Scalar]],
        voltages: Sums,
        rest: tuple[Tensor | None, Tensor],
        bands: Bands,
    ) -> None:
        """List the runs of neurons in which some voltage is outside `rest`, and update those."""
        code, layout = self._code, self._layout
        if not (outlet := self._outlet):
            return
        name, run = self._op.symbol, bands.run
        low = None if rest[0] is None else self._parameter("low", rest[0])
        high = self._parameter("high", rest[1])
        stirred = code.buffer(f"{name}_stirred", i32, layout.size // run, zeroed=False)
        # A neuron that has just been updated may still be outside, and so may one at the start.
        settled = code.buffer(f"{name}_settled", i64, 1, zeroed=True)
        every = code.constant(bands.all, i64)
        suspect = (voltages.touched or every) | (every - settled[0])

        def look(first: Scalar, count: Scalar) -> Scalar:
            place, tests = voltages.place(*divmod(first, layout.row_size)), list[Scalar]()
            for k in range(0, run, code.lanes):
                now = voltages.memory.vector(place + k, lanes := min(code.lanes, run - k)).value
                tests.append(code.emit(ExceedsOp(now, high.vector(first + k, lanes).value)))
                if low:
                    tests.append(code.emit(ExceedsOp(low.vector(first + k, lanes).value, now)))
            stirred[count] = first
            return count + reduce(Scalar.__or__, tests).to(i32).to(INDEX)

        count = bands.fold(code, suspect, code.index(0), look)
        # Flags as wide as the voltages need no packing until they become a mask.
        flags, values = outlet.ring.new_marks(run, i32)

        def update_run(entry: Scalar, carried: Sequence[Scalar]) -> list[Scalar]:
            first, (end, updated) = stirred[entry].to(INDEX), carried
            row, column = divmod(first, layout.row_size)
            with code.loop(0, run) as k:
                _mark(flags, values, k, advance(row, column + k, first + k)[OUTPUT])
            band = every.like(1) << divmod(first, bands.size)[0].to(i64)
            return [outlet.extend(flags, values, first, run, end), updated | band]

        stop, updated = code.fold(0, count, [outlet.start, every.like(0)], update_run)
        outlet.close(stop)
        settled[0] = every - updated


def _mark(flags: Memory | None, values: Memory | None, at: Index, output: Scalar) -> None:
    if flags:
        flags[at] = output if output.type == i1 else output.differs(0)
    if values:
        values[at] = output
