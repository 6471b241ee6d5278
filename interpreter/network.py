"""Interprets a network of populations and projections, a tick at a time over the whole batch."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..dialects.arrays import Tensor
from ..dialects.loops import dtype_of
from ..dialects.neuron import (
    Conv,
    Dense,
    InputOp,
    MaxPoolOp,
    NetworkOp,
    NeuronModel,
    Population,
    Projection,
    Result,
    SoftmaxOp,
    Source,
    Sparse,
    Transform,
)
from ..dialects.neuron.models import HARMS, OUTPUT, SINKS
from ..dialects.neuron.network import Learner, learners_of
from ..dialects.neuron.rules import REWARD, SPIKE, WEIGHT, Part
from ..dialects.neuron.weights import sparse_module
from ..dialects.ports.networks import network_ports, weight_ports
from .arithmetic import Formula, Update, softmax
from .execution.executable import LAST_TICK, Interpreter, State, report, watched_in
from .kernels import convolve, max_pool

Arrays: TypeAlias = dict[str, Tensor]


class _RuleUpdate:
    def __init__(self, part: Part) -> None:
        self.part = part
        self._formula = Formula(part.block)

    def __call__(self, tick: int, given: Mapping[str, Tensor], states: Arrays) -> Arrays:
        """Gives the results, and puts the next states in `states`."""
        part, known = self.part, {**given, **states}
        operands = [np.array(tick).astype(np.int32), *(known[key] for key in part.operands)]
        values, shape = self._formula(*operands), operands[-1].shape
        results = {key: np.broadcast_to(values[v], shape) for key, v in part.results.items()}
        states.update({key: results[key] for key in part.states})
        return results


@dataclass
class Traces:
    """The states of sources, targets and synapses, each as [batch, count]."""

    pre: Arrays
    post: Arrays
    synapse: Arrays
    tick: int = 0


class PlasticSynapses:
    def __init__(self, learner: Learner, dt: float) -> None:
        op = learner.op
        self.name, self.pre, self.delay, self.receptor = learner.name, op.pre, op.delay, op.receptor
        self._exponent, self._dtype = op.exponent, dtype_of(learner.rule.NUMBER)
        self._sources, self._targets, self._first = learner.synapses()
        self._updates = [_RuleUpdate(part) for part in learner.rule.parts(dt)]
        count = self._first.size
        self._counts = *op.weights.shape[::-1], count
        self._summing = sparse_module().csr_array(
            (np.ones(count, np.int8), (self._targets, np.arange(count))), (self._counts[1], count)
        )

    def new_traces(self, batch: int) -> Traces:
        pre, post, synapse = (
            {key: np.zeros((batch, count), self._dtype) for key in update.part.states}
            for update, count in zip(self._updates, self._counts, strict=True)
        )
        synapse[WEIGHT][:] = self._first
        return Traces(pre, post, synapse)

    def _amounts(self, signal: Tensor, traces: Traces) -> Tensor:
        return traces.synapse[WEIGHT] * signal.astype(self._dtype)[:, self._sources]

    def sum(self, signal: Tensor, traces: Traces) -> Tensor:
        amounts, exponent = self._amounts(signal, traces).T, self._exponent
        if self._dtype.kind == "f":
            return (self._summing @ amounts).T * np.float32(2.0**exponent)
        sums = (self._summing @ amounts.astype(np.int64)).T
        return (sums << exponent if exponent >= 0 else sums >> -exponent).astype(np.int32)

    def add(
        self, signal: Tensor, traces: Traces, totals: Tensor, accumulate: Callable[..., Tensor]
    ) -> Tensor:
        """Add the arriving spikes to a target that accumulates its synapses one by one."""
        totals, amounts = totals.copy(), self._amounts(signal, traces) << self._exponent
        for source in np.flatnonzero(signal.any(axis=0)):
            span = slice(*np.searchsorted(self._sources, (source, source + 1)))
            at, own = self._targets[span], amounts[:, span]
            totals[:, at] = np.where(own, accumulate(totals[:, at], own), totals[:, at])
        return totals

    def learn(self, arrived: Tensor | None, fired: Tensor, reward: Tensor, traces: Traces) -> None:
        if arrived is None:
            arrived = np.zeros((len(fired), self._counts[0]))
        (on_pre, on_post, on_synapse), tick = self._updates, traces.tick
        pre = on_pre(tick, {SPIKE: arrived.astype(self._dtype)}, traces.pre)
        post = on_post(tick, {SPIKE: fired.astype(self._dtype), REWARD: reward}, traces.post)
        seen = {f"pre.{key}": values[:, self._sources] for key, values in pre.items()}
        seen |= {f"post.{key}": values[:, self._targets] for key, values in post.items()}
        on_synapse(tick, seen, traces.synapse)
        traces.tick += 1


class _Synapses:
    """What one projection adds to its target's input."""

    def __init__(self, op: Projection, source: Source, whole: bool) -> None:
        self.pre, self.delay, self.receptor = op.pre, op.delay, op.receptor
        self._weights, self._exponent, self._whole = op.weights, op.exponent, whole
        self._dtype = _exact_type(op, source) if whole else np.float32
        stored = op.weights.values if isinstance(op.weights, Dense | Conv) else op.weights.matrix()
        self._stored: Any = stored.astype(self._dtype, copy=False)

    def __call__(self, signal: Tensor) -> Tensor:
        x, weights, exponent = signal.astype(self._dtype, copy=False), self._weights, self._exponent
        if isinstance(weights, Conv):
            images = x.reshape(-1, *weights.image)
            sums = convolve(images, self._stored, weights.window, weights.groups)
        else:
            sums = x @ self._stored.T
        sums = sums.reshape(len(x), -1)
        if not self._whole:
            return sums * np.float32(2.0**exponent) if exponent else sums
        sums = sums.astype(np.int64)
        return (sums << exponent if exponent >= 0 else sums >> -exponent).astype(np.int32)


class _DelayedSynapses:
    """A projection with a delay for each synapse. It adds to a ring of the sums still to come."""

    def __init__(self, op: Projection, source: Source, whole: bool) -> None:
        self.pre, self.delay, self.receptor = op.pre, op.delay, op.receptor
        (targets, sources, weights, delays), (self._size, columns) = op.synapses(), op.weights.shape
        self._length = (op.longest_delay - op.delay + 1) * self._size
        places = (delays - op.delay).astype(np.int64) * self._size + targets
        self._places, rows = np.unique(places, return_inverse=True)
        shape = max(1, self._places.size), columns
        by_place = Sparse.of(sparse_module().csr_array((weights, (rows, sources)), shape=shape))
        self._sum = _Synapses(op.changed(weights=by_place, delays=None), source, whole)

    def arrivals(self, signal: Tensor, rings: dict[object, tuple[Tensor, int]]) -> Tensor:
        sums = self._sum(signal)[:, : self._places.size]
        ring, now = rings.get(self) or (np.zeros((len(sums), self._length), sums.dtype), 0)
        ring[:, (self._places + now) % self._length] += sums
        due = ring[:, now : now + self._size].copy()
        ring[:, now : now + self._size] = 0
        rings[self] = ring, (now + self._size) % self._length
        return due


class _Accumulation:
    """A model's `accumulate`, over arrays."""

    def __init__(self, model: NeuronModel) -> None:
        block, self._result = model.accumulation()
        self._formula = Formula(block)

    def __call__(self, *operands: Tensor) -> Tensor:
        return self._formula(*operands)[self._result]


class _OrderedSynapses:
    """Adds one projection to its target's accumulator, a source at a time."""

    def __init__(self, op: Projection, accumulate: _Accumulation) -> None:
        self.pre, self.delay = op.pre, op.delay
        self._columns = op.weights.matrix().tocsc(copy=True)
        self._columns.eliminate_zeros()
        self._weights = self._columns.data.astype(np.int32) << op.exponent
        self._accumulate = accumulate

    def add(self, signal: Tensor, totals: Tensor) -> Tensor:
        totals, starts = totals.copy(), self._columns.indptr
        for source in np.flatnonzero(signal.any(axis=0)):
            span, samples = slice(*starts[source : source + 2]), np.flatnonzero(signal[:, source])
            at = np.ix_(samples, self._columns.indices[span])
            amounts = signal[samples, source, None].astype(np.int32) * self._weights[span]
            totals[at] = self._accumulate(totals[at], amounts)
        return totals


_Edge: TypeAlias = _Synapses | _DelayedSynapses | _OrderedSynapses | PlasticSynapses


class _PopulationStep(NamedTuple):
    name: str
    size: int
    update: Update
    incoming: Sequence[_Edge]
    rewards: Sequence[_Synapses]
    accumulate: _Accumulation | None
    accumulator: int
    """The index of the state that ordered synapses add to."""


def _layer(
    op: Population,
    incoming: list[Projection],
    sources: dict[str, Source],
    plastic: dict[Projection, PlasticSynapses],
) -> _PopulationStep:
    update, state = Update(op.model, op.params), op.model.ACCUMULATOR
    accumulate = _Accumulation(op.model) if state else None

    def summed(edge: Projection) -> _Synapses:
        return _Synapses(edge, sources[edge.pre], update.dtype.kind == "i")

    def fixed(edge: Projection) -> list[_Edge]:
        if accumulate:
            return [_OrderedSynapses(part, accumulate) for part in edge.by_delay()]
        kind = _DelayedSynapses if edge.delays else _Synapses
        return [kind(edge, sources[edge.pre], update.dtype.kind == "i")]

    edges = [
        part
        for edge in incoming
        if not edge.is_reward
        for part in ([plastic[edge]] if edge in plastic else fixed(edge))
    ]
    rewards = [summed(edge) for edge in incoming if edge.is_reward]
    index = update.states.index(state) if state else 0
    return _PopulationStep(op.symbol, op.size, update, edges, rewards, accumulate, index)


def _exact_type(op: Projection, source: Source) -> type[np.number[Any]]:
    """The fastest type that sums exactly. Where int64 wraps, the bits that count survive."""
    assert source.signal.range is not None
    largest = op.weights.magnitude * max(map(abs, source.signal.range))
    bound = largest * int(op.weights.fan_in().max())
    return np.float32 if bound <= 2**24 else np.float64 if bound <= 2**53 else np.int64


def _transformed(op: Transform, signal: Tensor) -> Tensor:
    x = signal.reshape(len(signal), *op.operand_shape)
    if isinstance(op, SoftmaxOp):
        return softmax(x, 1 + op.axis).reshape(len(x), -1)
    assert isinstance(op, MaxPoolOp)
    return max_pool(x, op.window).reshape(len(x), -1)


@dataclass
class _Memory:
    states: dict[str, list[Tensor]]
    past: dict[str, deque[Tensor]]
    """The signals of earlier ticks, newest first, as far back as a projection reaches."""
    traces: dict[str, Traces]
    sunk: dict[str, Tensor]
    """For each neuron, the code of the first tick at which its voltage was clamped from below."""
    rings: dict[object, tuple[Tensor, int]] = field(default_factory=dict[object, Any])


class NetworkInterpreter(Interpreter):
    def __init__(self, network: NetworkOp) -> None:
        self.inputs, self.outputs = network_ports(network)
        sources, incoming = network.sources, network.incoming()
        self._input_names = [op.symbol for op in network.all(InputOp)]
        self._recorded = [(op.watched, op.variable) for op in network.all(Result)]
        self._depths = {
            name: max((op.delay for op in ops), default=0)
            for name, ops in network.outgoing().items()
        }
        self.learned, dt = weight_ports(network), network.dt.value.data
        plastic = {learner.op: PlasticSynapses(learner, dt) for learner in learners_of(network)}
        self._plastic = list(plastic.values())
        self._watched = [op.clone() for op in watched_in(network)]
        self._makers: list[Callable[[], _PopulationStep | Transform]] = [
            partial(_layer, op, incoming[op.symbol], sources, plastic)
            if isinstance(op, Population)
            else op.clone
            for op in network.step_order()
            if isinstance(op, Population | Transform)
        ]
        # Often only the ports are wanted, which is no reason to draw synapses.
        if not network.rules:
            _ = self._steps

    @cached_property
    def _steps(self) -> list[_PopulationStep | Transform]:
        return [make() for make in self._makers]

    def _new_memory(self, batch: int) -> _Memory:
        layers = [step for step in self._steps if isinstance(step, _PopulationStep)]
        return _Memory(
            {
                name: [np.zeros((batch, size), update.dtype) for _ in update.states]
                for name, size, update, *_ in layers
            },
            {name: deque(maxlen=depth) for name, depth in self._depths.items()},
            {edge.name: edge.new_traces(batch) for edge in self._plastic},
            {op.symbol: np.zeros((batch, op.size), np.int32) for op in self._watched},
        )

    def synapses(self, state: State, name: str) -> Tensor:
        return state.memory.traces[name].synapse[WEIGHT]

    def _run(
        self, inputs: Sequence[Tensor], ticks: int, state: State, results: list[Tensor]
    ) -> None:
        batch, steps = inputs[0].shape[:2]
        silence = [np.zeros((batch, port.wires), np.float32) for port in self.inputs]
        memory, first, alarms = state.memory, state.tick, np.zeros((len(self._watched), batch))
        for tick in range(ticks):
            given = [x[:, tick].copy() for x in inputs] if tick < steps else silence
            now = self._tick(given, memory)
            for result, (name, variable) in zip(results, self._recorded, strict=True):
                result[:, tick] = now[name][variable]
            code = max(1, LAST_TICK - first - tick)
            for op, alarm in zip(self._watched, alarms, strict=True):
                found, sunk = now[op.symbol], memory.sunk[op.symbol]
                np.maximum(sunk, found.get(SINKS, False) * code, out=sunk)
                shows = found[OUTPUT] != 0
                worst = np.maximum(sunk * shows, found.get(HARMS, False) * code).max(axis=1)
                np.maximum(alarm, worst, out=alarm)
        for op, alarm in zip(self._watched, alarms, strict=True):
            report(op, alarm, first + steps)

    def _tick(self, given: Sequence[Tensor], memory: _Memory) -> dict[str, dict[str, Tensor]]:
        now = {name: {OUTPUT: x} for name, x in zip(self._input_names, given, strict=True)}
        for step in self._steps:
            if isinstance(step, Transform):
                now[step.symbol] = {OUTPUT: _transformed(step, now[step.watched][OUTPUT])}
                continue
            _step_layer(step, len(given[0]), now, memory)
        for name, past in memory.past.items():
            past.appendleft(now[name][OUTPUT])
        return now


def _step_layer(
    layer: _PopulationStep, batch: int, now: dict[str, dict[str, Tensor]], memory: _Memory
) -> None:
    def arriving(edge: _Edge) -> Tensor | None:
        if not edge.delay:
            return now[edge.pre][OUTPUT]
        past = memory.past[edge.pre]
        return past[edge.delay - 1] if edge.delay <= len(past) else None

    name, size, update, incoming, rewards, accumulate, at = layer
    totals, states = np.zeros((len(update.inputs), batch, size), update.dtype), memory.states[name]
    for edge in incoming:
        if (signal := arriving(edge)) is None:
            continue
        if isinstance(edge, _Synapses):
            totals[edge.receptor] += edge(signal)
        elif isinstance(edge, _DelayedSynapses):
            totals[edge.receptor] += edge.arrivals(signal, memory.rings)
        elif isinstance(edge, _OrderedSynapses):
            states[at] = edge.add(signal, states[at])
        elif accumulate:
            states[at] = edge.add(signal, memory.traces[edge.name], states[at], accumulate)
        else:
            totals[edge.receptor] += edge.sum(signal, memory.traces[edge.name])
    now[name] = update(totals[0], [*totals[1:], *states])
    memory.states[name] = [now[name][key] for key in update.states]
    if plastic := [edge for edge in incoming if isinstance(edge, PlasticSynapses)]:
        reward = np.zeros_like(totals[0])
        for edge in rewards:
            reward += 0 if (signal := arriving(edge)) is None else edge(signal)
        for edge in plastic:
            edge.learn(arriving(edge), now[name][OUTPUT], reward, memory.traces[edge.name])
