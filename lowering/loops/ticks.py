"""The body of a network's function: at each tick, what arrives at each source, and its update."""

import math
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
from xdsl.dialects.builtin import f32

from ...dialects.arrays import Tensor
from ...dialects.neuron import (
    Conv,
    InputOp,
    NetworkOp,
    Population,
    Projection,
    Result,
    Source,
    Transform,
)
from ...dialects.neuron.models import BINARY, OUTPUT
from ...dialects.neuron.network import Learner, learners_of
from ...dialects.ports.loops import input_forms
from ...dialects.ports.networks import Port
from ...dialects.scalar import Scalar
from ...interpreter.execution.executable import watched_in
from ..analysis.graphs import components
from ..analysis.ranges import settled_truths
from ..neuron import algebra
from .code import Index, Memory
from .events import MASK_BITS, Events, Ring
from .layout import Bands, Edge, Format, Layout, Paired, Share, Summand, Sums
from .learning import PlasticSynapses, gather_rewards
from .populations import Neurons, OverflowCheck, kept_in_order
from .ports import Recording, list_events, read_input, send
from .projections import runs_densely, sum_convolution, sum_densely, sum_now, tile_span
from .sharing import NetworkCode, SharedCode
from .synapses import SumRing, oldest_event, rows_for
from .team import Team, worth_sharing
from .transforms import apply_transform

# Smaller matrices stay in the second cache from tick to tick as it is.
_CACHED_BYTES = 2**18
# A population with more projections adds them up one by one, which keeps its update small.
_MOST_SUMS = 4

_Arrival: TypeAlias = tuple[int, Callable[[Share | None], Summand]]
"""A receptor, and what writes the code for one of its sums."""


def groups_of(network: NetworkOp) -> list[list[Source]]:
    """The sources that must advance together, each group after those that feed it."""
    order = {source.symbol: source for source in network.step_order()}
    tied = [(op.watched, op.symbol) for op in network.all(Transform)]
    return [[order[name] for name in names] for names in components(network, [*order], tied)]


class TickWriter:
    """Fills the function's body. Each group of sources runs `block` ticks before the next.

    `ports` are the function's inputs and results, and the alarms if it is to watch for overflows.
    """

    def __init__(
        self,
        code: NetworkCode,
        network: NetworkOp,
        block: int,
        ports: tuple[Sequence[Port], Sequence[Port]],
        team: bool,
    ) -> None:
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
        self._take_arguments(*ports)
        self._operands = {
            name: code.buffer(f"{name}_whole", f32, self._sources[name].size, zeroed=False)
            for name in dict.fromkeys(op.watched for op in network.all(Transform))
        }
        edges = network.all(Projection)
        self._rows = {name: rows_for(ops) for name, ops in self._incoming.items()}
        self._diagonals = {op: x for op in edges if (x := self._diagonal(op)) is not None}
        self._rings, self._outputs = dict[str, Ring](), dict[str, tuple[Memory, int]]()
        for name, ops in network.outgoing().items():
            source = self._sources[name]
            listed = [
                oldest_event(op, self._rows[op.post]) for op in ops if op not in self._diagonals
            ]
            if listed or self._lists[name]:
                self._rings[name] = Ring(code, source, block + max(listed, default=0))
            if paired := [op.delay for op in ops if op in self._diagonals]:
                size = (slots := block + max(paired)) * source.size
                self._outputs[name] = code.buffer(f"{name}_past", f32, size, zeroed=True), slots
        whole = {op.post for op in edges if op.is_plastic} | self._watched.keys()
        whole |= {op.symbol for op in network.all(Population) if op.model.ACCUMULATOR}
        tiles = tile_span(code) if any(runs_densely(op.weights) for op in edges) else 1
        shared = worth_sharing(network, whole) if team else ()
        self._team = Team(code, shared, math.lcm(MASK_BITS, tiles))

    def _take_arguments(self, inputs: Sequence[Port], outputs: Sequence[Port]) -> None:
        code, network = self._code, self._network
        self._first, self._ticks, self._steps, *rest = code.arguments
        arguments, results = iter(rest), network.all(Result)
        self._given = {
            op.symbol: {form: next(arguments) for form in input_forms(port)}
            for op, port in zip(network.all(InputOp), inputs, strict=True)
        }
        self._results = defaultdict[str, list[tuple[str, Memory]]](list)
        self._lists = defaultdict[str, list[Memory]](list)
        for op, port in zip(results, outputs, strict=False):
            memory = Memory(code, next(arguments).value)
            if port.listed:
                self._lists[op.watched].append(memory)
            else:
                self._results[op.watched].append((op.variable, memory))
        watched = watched_in(network) if len(outputs) > len(results) else []
        self._alarms = Memory(code, next(arguments).value) if watched else None
        self._watched = {op.symbol: index for index, op in enumerate(watched)}
        self._settled = dict(settled_truths(network, watched))

    def _diagonal(self, op: Projection) -> Tensor | None:
        """The weights, if it joins neurons one to one that are too busy to be worth listing."""
        pre, post = self._sources[op.pre], self._sources[op.post]
        assert isinstance(post, Population)
        if (
            not isinstance(pre, Population)
            or pre.signal.range == BINARY
            or f32 != post.model.NUMBER
        ):
            return None
        if op.delays or op.is_plastic or op.exponent or not self._layouts[op.post].is_plain:
            return None
        return algebra.as_diagonal(op.weights)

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

    def _events(self, op: Projection, step: Scalar, age: Index = 0) -> Events:
        return self._rings[op.pre].read(self._first + step, age + op.delay)

    def _format(self, op: Projection) -> Format:
        target = self._sources[op.post]
        assert isinstance(target, Population)
        return Format.of(op, self._sources[op.pre], target)

    def _edge(self, op: Projection, share: Share | None = None) -> Edge:
        layouts = self._layouts[op.pre], self._layouts[op.post]
        return Edge(self._code, f"{op.pre}_to_{op.post}", self._format(op), *layouts, share)

    def _sum_ahead(
        self, group: Sequence[Source], start: Scalar, stop: Scalar
    ) -> dict[Projection, Sums]:
        """Sum the large matrices whose events are known for the whole block."""

        @contextmanager
        def ticks(op: Projection) -> Generator[tuple[Index, Events]]:
            with self._code.loop(start, stop) as step:
                yield step - start, self._events(op, step)

        def summed(op: Projection) -> Sums:
            with self._team.part(f"{op.pre}_to_{op.post}", self._sources[op.post]) as share:
                return sum_densely(self._edge(op, share), self._block, partial(ticks, op))

        inside = {source.symbol for source in group}
        return {
            op: summed(op)
            for source in group
            if isinstance(source, Population) and not source.model.ACCUMULATOR
            for op in self._incoming[source.symbol]
            if op.pre not in inside
            and not (op.is_plastic or op.delays)
            and runs_densely(op.weights)
            and op.weights.values.nbytes > _CACHED_BYTES
        }

    def _write_group(
        self, group: Sequence[Source], start: Index, ahead: dict[Projection, Sums]
    ) -> None:
        with self._code.each_tick() as step:
            self._step, self._start, self._ahead = step, start, ahead
            for source in group:
                self._team.await_sources(source.symbol, self._needed_now(source))
                if isinstance(source, Population):
                    self._write_population(source)
                else:
                    with self._team.part(source.symbol, source):
                        self._write_stateless(source)
                        self._list(source)
                    self._team.ran(source.symbol)
            self._team.wait()

    def _needed_now(self, source: Source) -> list[str]:
        """The sources of which it reads, within the tick, what another member may have written."""
        if isinstance(source, Transform):
            return [source.watched]
        shared, edges = self._team.shared, self._incoming[source.symbol]
        own = {
            op for op in edges if op in self._diagonals and op.pre in shared and op.post in shared
        }
        return [op.pre for op in edges if not op.delay and op not in own]

    def _recordings(self, source: Source) -> list[Recording]:
        name, size = source.symbol, source.size
        recordings = [Recording(*result, self._step * size) for result in self._results[name]]
        if name in self._operands:
            recordings.append(Recording(OUTPUT, self._operands[name], self._code.index(0)))
        if name in self._outputs:
            recordings.append(Recording(OUTPUT, *self._past(name, 0)))
        return recordings

    def _past(self, name: str, delay: int) -> tuple[Memory, Scalar]:
        """Where a source's whole output of `delay` ticks ago lies."""
        (memory, slots), tick = self._outputs[name], self._first + self._step
        slot = (tick + (slots - delay)) % slots if slots > 1 else tick.like(0)
        return memory, slot * self._sources[name].size

    def _write_stateless(self, source: Source) -> None:
        code, name, recordings = self._code, source.symbol, self._recordings(source)
        outlet = self._rings[name].outlet(self._first + self._step) if name in self._rings else None
        if isinstance(source, Transform):
            values = apply_transform(code, source, self._operands[source.watched])
            send(code, values, code.index(0), source.size, outlet, recordings)
        else:
            given = self._given[name]
            read_input(code, given, source.size, self._step, self._steps, outlet, recordings)

    def _list(self, source: Source) -> None:
        for result in self._lists[name := source.symbol]:
            events, layout = (
                self._rings[name].read(self._first + self._step, 0),
                self._layouts[name],
            )
            neurons = None if layout.is_plain else self._code.table(f"{name}_order", layout.neurons)
            list_events(result, events, self._step, neurons)

    def _summed(self, op: Projection, share: Share | None, bands: Bands | None = None) -> Sums:
        """Write the code for one projection by itself."""
        if op in self._ahead:
            return self._ahead[op].of_tick(self._step - self._start)
        if self._goes_singly(op):
            self._deliver(ring := self._ring([op]), op, share)
            return self._due(ring, share)
        edge, events = self._edge(op, share), self._events(op, self._step)
        if isinstance(weights := edge.format.weights, Conv):
            return sum_convolution(edge, weights, events, bands)
        return sum_now(edge, events)

    def _ring(self, ops: Sequence[Projection]) -> SumRing:
        rows = self._rows[ops[0].post] if any(op.delays for op in ops) else 1
        return SumRing(self._edge(ops[0]), rows)

    def _deliver(self, ring: SumRing, op: Projection, share: Share | None) -> None:
        aged = partial(self._events, op, self._step)
        ring.deliver(self._edge(op, share), op, aged, self._first + self._step)

    def _goes_singly(self, op: Projection) -> bool:
        if isinstance(op.weights, Conv):
            target = self._layouts[op.post]
            return op.weights.result != (target.channels, target.rows, target.columns)
        return bool(op.delays) or not runs_densely(op.weights)

    def _paired(self, op: Projection, _: Share | None) -> Paired:
        code, values = self._code, self._diagonals[op].astype(np.float32)
        is_alike = values.min() == values.max()
        table = code.table(f"{op.pre}_to_{op.post}_weights", values[:1] if is_alike else values)
        return Paired(
            *self._past(op.pre, op.delay), table, is_alike, self._layouts[op.post].row_size
        )

    def _arrivals(self, source: Population, edges: Sequence[Projection]) -> list[_Arrival]:
        """Deliver the synapses that go singly, each projection in a part. The rest is to come."""
        arrivals, sharing = list[_Arrival](), defaultdict[Hashable, list[Projection]](list)
        for op in edges:
            if op in self._diagonals:
                arrivals.append((op.receptor, partial(self._paired, op)))
            elif self._goes_singly(op):
                format = self._format(op)
                # A sum that is shifted right is rounded by itself.
                sharing[op if format.shift < 0 else (op.receptor, format.shift)].append(op)
            else:
                arrivals.append((op.receptor, partial(self._summed, op)))
        for ops in sharing.values():
            ring = self._ring(ops)
            for op in ops:
                with self._team.part(f"{op.pre}_to_{op.post}", source) as share:
                    self._deliver(ring, op, share)
            arrivals.append((ops[0].receptor, partial(self._due, ring)))
        is_many = isinstance(self._code, SharedCode) and len(arrivals) > _MOST_SUMS
        return self._gathered(source, arrivals) if is_many else arrivals

    def _due(self, ring: SumRing, _: Share | None) -> Sums:
        return ring.due(self._first + self._step)

    def _gathered(self, source: Population, arrivals: Sequence[_Arrival]) -> list[_Arrival]:
        """The total for each input of a population, to which each arrival adds in a part."""
        code, name, model = self._code, source.symbol, source.model
        layout, format = self._layouts[name], self._format(self._incoming[name][0])
        totals = [
            code.buffer(f"{name}_{key}", model.NUMBER, source.size, zeroed=True)
            for key in model.inputs
        ]
        for receptor, summed in arrivals:
            with self._team.part(f"to_{name}", source) as share:
                sums, total = summed(share), totals[receptor]
                with (
                    code.loop(0, layout.rows) as row,
                    code.loop(*layout.columns_of(share)) as column,
                ):
                    at = row * layout.row_size + column
                    total[at] = total[at] + sums.take(row, column)
        format = replace(format, type=model.NUMBER, shift=0)
        whole = [Sums(total, format, layout.row_size) for total in totals]
        return [(k, lambda _, k=k: whole[k]) for k in range(len(whole))]

    def _write_population(self, source: Population) -> None:
        name, model, learners = source.symbol, source.model, self._learners[source.symbol]
        edges = [op for op in self._incoming[name] if not op.is_reward]
        is_shared, (lone, *_) = name in self._team.shared, [*edges, None]
        scatters = (
            len(edges) == len(model.inputs) == 1
            and not (is_shared or learners or lone is None or lone in self._diagonals)
            and not (lone.delays or runs_densely(lone.weights))
        )
        fixed = [op for op in edges if not op.is_plastic]
        arrivals = [] if scatters or model.ACCUMULATOR else self._arrivals(source, fixed)
        with self._team.part(name, source) as share:
            code, tick = self._code, self._first + self._step
            outlet = self._rings[name].outlet(tick) if name in self._rings else None
            recordings, watch = self._recordings(source), self._watch(source, tick)
            layout = self._layouts[name]
            neurons = Neurons(code, source, layout, outlet, recordings, tick, watch, share)
            plastic: dict[Projection, PlasticSynapses] = {}
            for learner in learners:
                op = learner.op
                plastic[op] = PlasticSynapses(code, learner, self._events(op, self._step), tick)
                self.weights[learner.name] = plastic[op].buffer
            fired = neurons.keep_output() if plastic else None
            if model.ACCUMULATOR:
                neurons.update_in_order(
                    [plastic.get(op) or (op, self._events(op, self._step)) for op in edges]
                )
            elif scatters:
                neurons.update_scattered(partial(self._summed, edges[0], None))
            else:
                sums = [(receptor, summed(share)) for receptor, summed in arrivals]
                sums += [(op.receptor, synapses.sum()) for op, synapses in plastic.items()]
                neurons.update(
                    *([x for k, x in sums if k == own] for own in range(len(model.inputs)))
                )
            if fired:
                parts = [self._summed(op, None) for op in self._incoming[name] if op.is_reward]
                rewards = gather_rewards(code, model, source.size, parts) if parts else None
                for synapses in plastic.values():
                    synapses.learn(fired, rewards, self._network.dt.value.data)
            if not is_shared:
                self._list(source)
        self._team.ran(name, partial(self._publish, source) if is_shared and outlet else None)

    def _publish(self, source: Population) -> None:
        """List the events of a population whose shares have all been marked."""
        self._rings[source.symbol].outlet(self._first + self._step).write_marked()
        self._list(source)

    def _watch(self, op: Population, tick: Scalar) -> OverflowCheck | None:
        if self._alarms is None or op.symbol not in self._watched:
            return None
        settled, index = self._settled[op], self._watched[op.symbol]
        return OverflowCheck(self._code, op, settled, tick, self._alarms, index)
