"""A projection that learns. Each sample has its own copy of the weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..dialects.arrays import Tensor
from ..dialects.loops import dtype_of
from ..dialects.neuron.learning import Learner
from ..dialects.neuron.rules import REWARD, SPIKE, WEIGHT, Part
from ..dialects.neuron.weights import sparse_module
from .arithmetic import Formula

Arrays: TypeAlias = dict[str, Tensor]


class _Update:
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
        self.name, self.pre, self.delay = learner.name, op.pre, op.delay
        self._exponent, self._dtype = op.exponent, dtype_of(learner.rule.NUMBER)
        self._sources, self._targets, self._first = learner.synapses()
        self._updates = [_Update(part) for part in learner.rule.parts(dt)]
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
        """For a target that takes its synapses one by one."""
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
