"""One tick of a population: its model's update, in loops with no branch, which LLVM vectorises."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import TypeAlias

from xdsl.dialects.builtin import f32, i1, i8, i32, i64
from xdsl.ir import Attribute

from ...dialects.arrays import Tensor
from ...dialects.loops import ExceedsOp, dtype_of
from ...dialects.neuron import NetworkOp, NeuronModel, Population, Projection
from ...dialects.neuron.models import OUTPUT
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import Scalar
from .code import Code, Index, Memory, round_up
from .events import MASK_BITS, Events, Outlet
from .layout import Bands, Layout
from .learning import PlasticSynapses
from .sources import Recording
from .sums import Sums
from .watch import Watch

Arrival: TypeAlias = tuple[Projection, Events] | PlasticSynapses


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


_VOLTAGE = "voltage"
_FEWEST_TO_SKIP, _SHORTEST_RUN = 256, 8


@dataclass(frozen=True)
class _Uniform:
    """Stands for a table whose entries are all alike."""

    code: Code
    value: Scalar

    def __getitem__(self, at: Index) -> Scalar:
        return self.value

    def vector(self, at: Index, lanes: int) -> Scalar:
        return self.code.splat(self.value, lanes)


class Neurons:
    """Writes the code for one tick. Call one of the `update` methods."""

    def __init__(
        self,
        code: Code,
        op: Population,
        layout: Layout,
        outlet: Outlet | None,
        recordings: Sequence[Recording],
        watch: Watch | None = None,
    ) -> None:
        self._code, self._op, self._layout, self._outlet = code, op, layout, outlet
        self._recordings, self._step = (
            [*recordings],
            watch.step if watch else op.model.step(op.params),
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
        accumulate(self._code, model, arrivals, (states := self._states())[model.ACCUMULATOR])
        self._update_all(lambda row, column, at: self._advance(self._zero(), states, at, at))

    def update(self, incoming: Sequence[Sums]) -> None:
        states = self._states()

        def advance(row: Scalar, column: Scalar, at: Scalar) -> Mapping[str, Scalar]:
            first, *others = [sums.take(row, column) for sums in incoming] or [self._zero()]
            return self._advance(sum(others, first), states, at, at)

        self._update_all(advance)

    def update_scattered(self, scatter: Callable[[Bands | None], Sums]) -> None:
        """For one projection whose events add to their targets' sums in memory.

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
            results = self._advance(nothing, states, sums.place(row, column), at)
            if apart:
                others = self._evaluate(apart.take(row, column), [nothing], at)
                results |= {key: others[key] for key in probed}
            return results

        if skips:
            self._update_stirred(advance, sums, rest, bands)
        else:
            self._update_all(advance)

    def _zero(self) -> Scalar:
        return self._code.constant(0, self._op.model.NUMBER)

    def _states(self) -> dict[str, Memory]:
        op = self._op
        return {
            key: self._code.buffer(f"{op.symbol}_{key}", op.model.NUMBER, op.size, zeroed=True)
            for key in self._step.states
        }

    def _parameter(self, key: str, values: Tensor) -> Memory | _Uniform:
        code, number = self._code, self._op.model.NUMBER
        array = values.astype(dtype_of(number))
        if not array.ndim:
            return _Uniform(code, code.constant(array.item(), number))
        return code.table(f"{self._op.symbol}_{key}", array[self._layout.neurons])

    def _evaluate(self, x: Scalar, state: Sequence[Scalar], at: Scalar) -> dict[str, Scalar]:
        code, step = self._code, self._step
        params = [self._parameter(key, self._op.params[key].values)[at] for key in step.params]
        copies = code.inline(
            step.block, [x, *state, *params], self._watch.known if self._watch else {}
        )
        return {key: Scalar(code.builder, copies[value]) for key, value in step.results.items()}

    def _advance(
        self, x: Scalar, states: Mapping[str, Memory], place: Scalar, at: Scalar
    ) -> dict[str, Scalar]:
        """Update the neuron at position `at`, whose state lies at `place`."""
        results = self._evaluate(x, [state[place] for state in states.values()], at)
        for key, state in states.items():
            state[place] = results[key]
        return results

    def _output_buffers(self, size: int, flag: Attribute) -> tuple[Memory, Memory | None]:
        assert self._outlet
        code, name, type = self._code, self._op.symbol, self._outlet.value_type
        flags = code.buffer(f"{name}_active", flag, round_up(size, MASK_BITS), zeroed=True)
        return flags, code.buffer(f"{name}_output", type, size, zeroed=False) if type else None

    def _update_all(
        self, advance: Callable[[Scalar, Scalar, Scalar], Mapping[str, Scalar]]
    ) -> None:
        code, layout, name, size = self._code, self._layout, self._op.symbol, self._op.size
        flags, values = self._output_buffers(size, i8) if self._outlet else (None, None)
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
                with code.loop(0, layout.row_size) as column:
                    update(row, column)

        if self._outlet and flags:
            self._outlet.write(flags, values, code.index(0), round_up(size, MASK_BITS))
        if recordings and not layout.is_plain:
            positions = code.table(f"{name}_positions", layout.positions)
            with code.loop(0, size) as neuron:
                for recording, kept in zip(recordings, staged, strict=True):
                    recording.result[recording.start + neuron] = kept.result[positions[neuron]]

    def _update_stirred(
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
        flags, values = self._output_buffers(run, i32)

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
