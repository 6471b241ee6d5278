"""A projection that learns: its weights live in the sample's state, by rising source."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
from xdsl.dialects.builtin import f32, i32, i64

from ...dialects.loops import dtype_of
from ...dialects.neuron import Dense, NeuronModel
from ...dialects.neuron.network import Learner
from ...dialects.neuron.rules import REWARD, SPIKE, WEIGHT, Part
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import Scalar
from .code import Code, Memory
from .events import Events
from .layout import Format, Sums


class PlasticSynapses:
    """Writes one tick of a projection that learns. Both its ends must be stored by index."""

    def __init__(self, code: Code, learner: Learner, events: Events, tick: Scalar) -> None:
        self._code, self._learner, self._events, self._tick = code, learner, events, tick
        self._op, self._number = learner.op, learner.rule.NUMBER
        self._rows, self._columns = learner.op.weights.shape
        sources, targets, first = learner.synapses()
        self._count, self._listed = first.size, None
        if not isinstance(learner.op.weights, Dense):
            starts = np.searchsorted(sources, np.arange(self._columns + 1)).astype(np.int32)
            listed = np.append(targets, np.int32(0))
            self._listed = code.table("plastic_starts", starts), code.table("plastic_to", listed)
        self.buffer = code.zeroed
        """The place of the weights among the function's buffers."""
        name = f"{self._op.pre}_to_{self._op.post}_{WEIGHT}"
        self._weights = code.argument(name, self._number, max(self._count, 1), zeroed=True)
        table = code.table("first_weights", np.append(first, 0).astype(dtype_of(self._number)))

        def start() -> None:
            with code.loop(0, self._count) as at:
                self._weights[at] = table[at]

        code.branch(tick.equals(0), start, lambda: None)

    def _state(self, key: str, size: int) -> Memory:
        name = f"{self._op.pre}_to_{self._op.post}_{key}"
        return self._code.buffer(name, self._number, max(size, 1), zeroed=True)

    @contextmanager
    def _column(self, source: Scalar) -> Generator[tuple[Scalar, Scalar]]:
        """A loop over a source's synapses, which gives each with its target."""
        if self._listed is None:
            with self._code.loop(0, self._rows) as target:
                yield source * self._rows + target, target
        else:
            starts, targets = self._listed
            with self._code.loop(starts[source], starts[source + 1]) as synapse:
                yield synapse, targets[synapse].to(INDEX)

    @contextmanager
    def _arrivals(self) -> Generator[tuple[Scalar, Scalar]]:
        """A loop over the synapses of this tick's events, which gives each amount and target."""
        events = self._events
        with self._code.loop(events.start, events.stop) as event:
            value = events.value(event, self._number)
            with self._column(events.position(event)) as (synapse, target):
                weight = self._weights[synapse]
                yield weight if value is None else weight * value, target

    def sum(self) -> Sums:
        exponent, whole = self._op.exponent, self._number != f32
        type = (i64 if exponent < 0 else i32) if whole else f32
        sums = self._code.buffer("plastic_sums", type, self._rows, zeroed=True)
        with self._arrivals() as (amount, target):
            scaled = amount.to(type) if whole or not exponent else amount * 2.0**exponent
            sums[target] = sums[target] + scaled
        return Sums(sums, Format(self._op.weights, type, exponent if whole else 0), self._rows)

    def accumulate(self, model: NeuronModel, totals: Memory) -> None:
        """Add the arriving spikes to a target that accumulates its synapses one by one."""
        code, (block, result) = self._code, model.accumulation()
        with self._arrivals() as (amount, target):
            total = totals[target]
            added = code.inline(block, [total, amount << self._op.exponent])[result]
            totals[target] = amount.equals(0).select(total, Scalar(code.builder, added))

    def _apply(self, part: Part, operands: Mapping[str, Scalar]) -> dict[str, Scalar]:
        code = self._code
        copies = code.inline(
            part.block, [self._tick.to(i32), *map(operands.__getitem__, part.operands)]
        )
        return {key: Scalar(code.builder, copies[value]) for key, value in part.results.items()}

    def learn(self, fired: Memory, rewards: Memory | None, dt: float) -> None:
        code, events, number = self._code, self._events, self._number
        on_pre, on_post, on_synapse = self._learner.rule.parts(dt)
        arrived = self._state("arrived", self._columns)
        with code.loop(events.start, events.stop) as event:
            arrived[events.position(event)] = events.value(event, number) or 1

        post = {key: self._state(f"post_{key}", self._rows) for key in on_post.results}
        with code.loop(0, self._rows) as at:
            reward = rewards[at] if rewards else code.constant(0, number)
            given = {SPIKE: fired[at].to(number), REWARD: reward}
            given |= {key: post[key][at] for key in on_post.states}
            for key, value in self._apply(on_post, given).items():
                post[key][at] = value

        pre = {key: self._state(f"pre_{key}", self._columns) for key in on_pre.states}
        states = {key: self._state(key, self._count) for key in self._learner.rule.SYNAPSE}
        states[WEIGHT] = self._weights
        with code.loop(0, self._columns) as source:
            given = {SPIKE: arrived[source]} | {key: pre[key][source] for key in pre}
            results = self._apply(on_pre, given)
            arrived[source] = 0
            for key in pre:
                pre[key][source] = results[key]
            with self._column(source) as (synapse, target):
                given = {f"pre.{key}": value for key, value in results.items()}
                given |= {f"post.{key}": post[key][target] for key in post}
                given |= {key: states[key][synapse] for key in states}
                changed = self._apply(on_synapse, given)
                for key in states:
                    states[key][synapse] = changed[key]


def gather_rewards(code: Code, model: NeuronModel, size: int, sums: Sequence[Sums]) -> Memory:
    rewards = code.buffer("rewards", model.NUMBER, size, zeroed=False)
    with code.loop(0, size) as at:
        first, *others = [part.take(code.index(0), at) for part in sums]
        rewards[at] = sum(others, first)
    return rewards
