"""The pass that turns a network into a function over ticks."""

from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from xdsl.dialects.builtin import f32
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Region
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.device import launch_around
from ...dialects.levels import LOOPS
from ...dialects.neuron import (
    InputOp,
    NetworkOp,
    Population,
    Projection,
    Result,
    Source,
    Transform,
)
from ...dialects.neuron.models import OUTPUT
from ...dialects.neuron.network import Learner, learners_of
from ...dialects.ports.loops import describe, describe_learning, leading_arguments
from ...dialects.ports.networks import Port, network_ports, weight_ports
from ...dialects.scalar import Scalar
from ...interpreter.execution.executable import watched_in
from ...support.diagnostics import NmcError
from ..analysis.graphs import components
from ..analysis.ranges import input_range
from ..rewriting import NetworkPass, apply_patterns
from .code import Index, Memory
from .delays import SplitWhereBetter, sum_ahead_in_time
from .events import Events, Ring
from .layout import Bands, Edge, Format, Layout, Sums
from .learning import PlasticSynapses, gather_rewards
from .populations import (
    ALARMS,
    Neurons,
    OverflowCheck,
    Recording,
    apply_transform,
    kept_in_order,
    read_input,
    send,
)
from .projections import runs_densely, sum_densely, sum_events
from .sharing import NetworkCode, SharedCode
from .tuned import loop_choices

_MOST_TICKS = 128
_BLOCK_BYTES, _FIRST_CACHE_BYTES = 2**21, 2**15


def groups_of(network: NetworkOp) -> list[list[Source]]:
    """The sources that must advance together, each group after those that feed it."""
    order = {source.symbol: source for source in network.step_order()}
    tied = [(op.watched, op.symbol) for op in network.all(Transform)]
    return [[order[name] for name in names] for names in components(network, [*order], tied)]


def best_block(network: NetworkOp) -> int:
    """How many ticks a layer should run at once: as many as fit a buffer, or 1 if all is cached."""
    neurons = sum(source.size for source in network.sources.values())
    weights = sum(op.weights.values.nbytes for op in network.all(Projection))
    if 8 * neurons + weights <= _FIRST_CACHE_BYTES:
        return 1
    return max(1, min(_MOST_TICKS, _BLOCK_BYTES // (8 * neurons)))


# Smaller matrices stay in the second cache from tick to tick as it is.
_CACHED_BYTES = 2**18
# A population with more projections adds them up one by one, which keeps its update small.
_MOST_SUMS = 4

_Summed: TypeAlias = Callable[[Projection, Bands | None], Sums]


class TickWriter:
    """Fills the function's body. Each group of sources runs `block` ticks before the next."""

    def __init__(self, code: NetworkCode, network: NetworkOp, block: int, watch: bool) -> None:
        self._code, self._network, self._block = code, network, block
        self._sources, self._incoming = network.sources, network.incoming()
        self._learners = defaultdict[str, list[Learner]](list)
        for learner in learners_of(network):
            self._learners[learner.op.post].append(learner)
        self.weights: dict[str, int] = {}
        """The buffer of each projection's learned weights."""
        plain = kept_in_order(network)
        self._layouts = {
            name: Layout.of(source, [] if name in plain else self._incoming[name])
            for name, source in self._sources.items()
        }
        self._first, self._ticks, self._steps, *rest = code.arguments
        arguments = iter(rest)
        self._given = {
            op.symbol: [next(arguments) for _ in range(3)] for op in network.all(InputOp)
        }
        self._results = defaultdict[str, list[tuple[str, Memory]]](list)
        for op in network.all(Result):
            self._results[op.watched].append((op.variable, Memory(code, next(arguments).value)))
        watched = watched_in(network) if watch else []
        self._alarms = Memory(code, next(arguments).value) if watched else None
        self._watched = {op.symbol: index for index, op in enumerate(watched)}
        self._operands = {
            name: code.buffer(f"{name}_whole", f32, self._sources[name].size, zeroed=False)
            for name in dict.fromkeys(op.watched for op in network.all(Transform))
        }
        self._rings = {
            name: Ring(code, self._sources[name], block + max(op.delay for op in ops))
            for name, ops in network.outgoing().items()
            if ops
        }

    def write(self) -> None:
        code = self._code
        if self._block == 1:
            with code.block_of_ticks(0, self._ticks):
                return self._write_group(self._network.step_order(), 0, {})
        with code.loop(0, self._ticks, self._block) as start:
            stop = (start + self._block).at_most(self._ticks)
            with code.block_of_ticks(start, stop):
                for group in groups_of(self._network):
                    self._write_group(group, start, self._sum_ahead(group, start, stop))

    def _events(self, op: Projection, tick: Scalar) -> Events:
        return self._rings[op.pre].read(tick, op.delay)

    def _edge(self, op: Projection) -> Edge:
        target = self._sources[op.post]
        assert isinstance(target, Population)
        format = Format.of(op, self._sources[op.pre], target)
        layouts = self._layouts[op.pre], self._layouts[op.post]
        return Edge(self._code, f"{op.pre}_to_{op.post}", format, *layouts)

    def _sum_ahead(
        self, group: Sequence[Source], start: Scalar, stop: Scalar
    ) -> dict[Projection, Sums]:
        """Sum the large matrices whose events are known for the whole block."""

        @contextmanager
        def ticks(op: Projection) -> Generator[tuple[Index, Events]]:
            with self._code.loop(start, stop) as step:
                yield step - start, self._events(op, self._first + step)

        def summed(op: Projection) -> Sums:
            with self._code.part(f"{op.pre}_to_{op.post}"):
                return sum_densely(self._edge(op), self._block, partial(ticks, op))

        inside = {source.symbol for source in group}
        return {
            op: summed(op)
            for source in group
            if isinstance(source, Population) and not source.model.ACCUMULATOR
            for op in self._incoming[source.symbol]
            if op.pre not in inside
            and not (op.is_plastic or op.delays)
            and op.weights.values.nbytes > _CACHED_BYTES
            and runs_densely(op.weights)
        }

    def _write_group(
        self, group: Sequence[Source], start: Index, ahead: dict[Projection, Sums]
    ) -> None:
        code = self._code
        with code.each_tick() as step:

            def summed(op: Projection, bands: Bands | None) -> Sums:
                if op in ahead:
                    return ahead[op].of_tick(step - start)
                events = self._events(op, tick := self._first + step)
                if op.delays:
                    return sum_ahead_in_time(self._edge(op), op, events, tick)
                return sum_events(self._edge(op), events, bands)

            for source in group:
                totals = self._gather(source, summed) if isinstance(source, Population) else None
                with code.part(source.symbol):
                    self._write_source(source, step, summed, totals)

    def _gather(self, source: Population, summed: _Summed) -> list[Sums] | None:
        """The total for each input of a population with many projections, a part for each."""
        code, name, model = self._code, source.symbol, source.model
        edges, layout = [op for op in self._incoming[name] if not op.is_reward], self._layouts[name]
        is_many = isinstance(code, SharedCode) and len(edges) > _MOST_SUMS
        if not is_many or model.ACCUMULATOR or self._learners[name]:
            return None
        format = Format(edges[0].weights, model.NUMBER)
        totals = [
            code.buffer(f"{name}_{key}", model.NUMBER, source.size, zeroed=True)
            for key in model.inputs
        ]
        for op in edges:
            with code.part(f"{op.pre}_to_{op.post}"):
                sums, total = summed(op, None), totals[op.receptor]
                with code.loop(0, layout.rows) as row, code.loop(0, layout.row_size) as column:
                    at = row * layout.row_size + column
                    total[at] = total[at] + sums.take(row, column)
        return [Sums(total, format, layout.row_size) for total in totals]

    def _write_source(
        self, source: Source, step: Scalar, summed: _Summed, totals: Sequence[Sums] | None
    ) -> None:
        code, name, size, tick = self._code, source.symbol, source.size, self._first + step
        outlet = self._rings[name].outlet(tick) if name in self._rings else None
        recordings = [Recording(*result, step * size) for result in self._results[name]]
        if name in self._operands:
            recordings.append(Recording(OUTPUT, self._operands[name], code.index(0)))
        if isinstance(source, Population):
            watch = self._watch(source, tick)
            neurons = Neurons(code, source, self._layouts[name], outlet, recordings, watch)
            if totals:
                neurons.update(*([total] for total in totals))
            else:
                self._write_population(source, neurons, tick, summed)
        elif isinstance(source, Transform):
            values = apply_transform(code, source, self._operands[source.watched])
            send(code, values, code.index(0), size, outlet, recordings)
        else:
            read_input(code, self._given[name], size, step, self._steps, outlet, recordings)

    def _watch(self, op: Population, tick: Scalar) -> OverflowCheck | None:
        if self._alarms is None or op.symbol not in self._watched:
            return None
        x = input_range(self._incoming[op.symbol], self._sources)
        return OverflowCheck(self._code, op, x, tick, self._alarms, self._watched[op.symbol])

    def _write_population(
        self, source: Population, neurons: Neurons, tick: Scalar, summed: _Summed
    ) -> None:
        code, name = self._code, source.symbol
        plastic: dict[Projection, PlasticSynapses] = {}
        for learner in self._learners[name]:
            op = learner.op
            plastic[op] = PlasticSynapses(code, learner, self._events(op, tick), tick)
            self.weights[learner.name] = plastic[op].buffer
        fired = neurons.keep_output() if plastic else None
        edges = [op for op in self._incoming[name] if not op.is_reward]
        inputs = range(len(source.model.inputs))
        if source.model.ACCUMULATOR:
            neurons.update_in_order(
                [plastic.get(op) or (op, self._events(op, tick)) for op in edges]
            )
        elif len(edges) == len(inputs) == 1 and not (
            plastic or edges[0].delays or runs_densely(edges[0].weights)
        ):
            neurons.update_scattered(partial(summed, edges[0]))
        else:
            sums = {op: plastic[op].sum() if op in plastic else summed(op, None) for op in edges}
            neurons.update(*([sums[op] for op in edges if op.receptor == k] for k in inputs))
        if fired:
            parts = [summed(op, None) for op in self._incoming[name] if op.is_reward]
            rewards = gather_rewards(code, source.model, source.size, parts) if parts else None
            for synapses in plastic.values():
                synapses.learn(fired, rewards, self._network.dt.value.data)


@dataclass(frozen=True)
class ConvertNeuronToLoops(NetworkPass):
    """Replace each network by an event-driven function over scf, arith, vector and memref."""

    name = "convert-neuron-to-loops"
    leaves = (LOOPS,)

    lanes: int = 16
    """How many 32-bit numbers a vector holds. Results do not depend on it."""
    block: int = 1
    """How many ticks a layer runs before the next does. It trades memory for speed."""
    watch: bool = False
    """For the JIT: one more result, of the first tick at which each population left its range."""
    inline: int = 32
    """With more sources and projections than this, like layers share small functions."""

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        self.check_ranges(lanes=(1, 64), block=(1, 1024))
        if launch_around(network):
            raise NmcError(
                "a program of several stages cannot become one function",
                network,
                hint="`nmc run` compiles it stage by stage",
            )
        for op in network.all(Projection):
            if op.EXPANDED_BY:
                hint = f"run --{op.EXPANDED_BY} first"
                raise NmcError(
                    f"loops would leave out the devices of {op.name}", network, hint=hint
                )
        apply_patterns(network, SplitWhereBetter(network.sources))
        inputs, outputs = network_ports(network)
        if self.watch and (watched := watched_in(network)):
            outputs += (Port(ALARMS, (len(watched),)),)
        name, arguments = network.sym_name.data, leading_arguments(inputs, outputs)
        if len(network.sources) + len(network.all(Projection)) > self.inline:
            code = SharedCode(name, arguments, self.lanes)
        else:
            code = NetworkCode(arguments, self.lanes)
        code.choices = loop_choices(network)
        writer = TickWriter(code, network, self.block, self.watch)
        writer.write()
        code.builder.insert(ReturnOp())
        function = FuncOp(name, (code.block.arg_types, ()), Region(code.block))
        describe(function, inputs, outputs, code.zeroed)
        learned = weight_ports(network)
        describe_learning(function, learned, [writer.weights[port.name] for port in learned])
        rewriter.replace(network, [function, *code.kernels], [])
