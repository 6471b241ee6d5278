"""The wiring of a `neuron.network` as a dataflow. A chip's network and a float one both use it."""

import graphlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from ...dialects.neuron import (
    InputOp,
    MaxPoolOp,
    NetworkOp,
    Population,
    Projection,
    SoftmaxOp,
    Transform,
)
from ...dialects.neuron.models import OUTPUT
from .dataflow import Call, Node, Past, torch
from .steps import type_of
from .tensors import max_pool, reshaped

Step: TypeAlias = Callable[[Population, Sequence[Node]], Mapping[str, Node]]
"""From a population and its last states to its results, with the output in f32."""


class Wiring:
    """The results of each source as flat signals, made in the order of a step."""

    def __init__(self, network: NetworkOp) -> None:
        self.network, self.sources = network, network.sources
        self.results: dict[str, Mapping[str, Node]] = {}
        self._pasts: dict[tuple[str, int], Past] = {}

    def signal(self, name: str, delay: int = 0) -> Node:
        if not delay:
            return self.results[name][OUTPUT]
        return self._pasts.setdefault((name, delay), Past((self.sources[name].size,), delay))

    def build(
        self, given: Callable[[InputOp], Node], step: Step, after: Iterable[tuple[str, str]] = ()
    ) -> None:
        """The second of each pair in `after` reads the first without delay, as by a projection."""
        pairs = [(op.pre, op.post) for op in self.network.all(Projection) if not op.delay]
        pairs += [(op.watched, op.symbol) for op in self.network.all(Transform)]
        order = graphlib.TopologicalSorter({name: list[str]() for name in self.sources})
        for first, second in (*pairs, *after):
            order.add(second, first)
        for name in order.static_order():
            if isinstance(op := self.sources[name], InputOp):
                self.results[op.symbol] = {OUTPUT: given(op)}
            elif isinstance(op, Population):
                dtype = type_of(op.model.NUMBER)
                states = {key: Past((op.size,), 1, dtype) for key in op.model.states(op.params)}
                self.results[op.symbol] = results = step(op, list(states.values()))
                for key, state in states.items():
                    state.source = results[key]
            else:
                assert isinstance(op, SoftmaxOp | MaxPoolOp)
                self.results[op.symbol] = {OUTPUT: self._transformed(op)}
        for (name, _), past in self._pasts.items():
            past.source = self.signal(name)

    def _transformed(self, op: SoftmaxOp | MaxPoolOp) -> Node:
        x = Call(reshaped, self.signal(op.watched), op.operand_shape)
        if isinstance(op, MaxPoolOp):
            return Call(max_pool, x, op.window, (op.size,))
        return Call(reshaped, Call(torch.softmax, x, 1 + op.axis), (op.size,))
