"""A network as a graph of NIR nodes."""

import math
import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from ....dialects.arrays import Shape, Tensor
from ....dialects.neuron import (
    InputOp,
    NetworkOp,
    OutputOp,
    Population,
    Projection,
    Result,
)
from ....dialects.neuron.models import OUTPUT
from ....lowering.analysis.graphs import depth_first, reachable
from ....lowering.analysis.rest import is_clock
from .. import metadata
from ..graph import Edge, Graph, Node, Schedule
from .nodes import Chain, Fields, chain_of, memoryless_node, neuron_node, with_bias


class GraphBuilder:
    def __init__(self, network: NetworkOp) -> None:
        self.network, self.dt = network, network.dt.value.data
        self.sources, self.incoming = network.sources, network.incoming()
        self.inputs = [op.symbol for op in network.all(InputOp)]
        self.nodes: dict[str, Fields] = {}
        self.edges: list[Edge] = []
        self.late: set[Edge] = set()
        self.names: dict[str, str] = {}
        self.chain = cache(chain_of)
        self.closing = self._closing()
        self.shapes = self._shapes()

    def build(self) -> Fields:
        # NIR has one namespace, in which the ports have the first claim.
        for name in self.inputs:
            self.names[name] = self._add(
                name, {"type": "Input", "shape": np.array(self.shapes[name])}
            )
        results = [op for op in self.network.all(Result) if op.variable == OUTPUT]
        ports = [self._add(op.port, {}, "_out") for op in results]
        populations = self.network.all(Population)
        self.names |= {op.symbol: self._add(op.symbol, {}, "_neurons") for op in populations}
        for op in populations:
            self._population(op)
        for op, port in zip(results, ports, strict=True):
            self._output(op, port)
        self._drop_identities()
        extras: Fields = {metadata.DT: self.dt}
        if self._usual_back_edges() != self.late:
            extras[metadata.LATE_EDGES] = sorted(self.late)
        return {"type": "NIRGraph", "nodes": self.nodes, "edges": self.edges, "metadata": extras}

    def _closing(self) -> set[Projection]:
        """The projections that give one step of their delay to the edge that closes a loop."""
        targets = {
            pre: sorted(op.post for op in ops) for pre, ops in self.network.outgoing().items()
        }
        _, back = depth_first([*sorted(self.inputs), *sorted(targets)], targets)
        projections = self.network.all(Projection)
        usual = {op for op in projections if (op.pre, op.post) in back}
        if all(op.delay for op in usual):
            return usual
        return {op for op in projections if op.delay and op.pre in reachable([op.post], targets)}

    def _shapes(self) -> dict[str, Shape]:
        """The shape of each source. A population is flat unless all its inputs agree on axes."""
        shapes = {name: self.sources[name].signal.shape for name in self.inputs}
        order = [op for op in self.network.step_order() if isinstance(op, Population)]
        pending = list(order)
        while pending:
            op = next((p for p in pending if self._known_feeds(p, shapes)), pending[0])
            known = self._known_feeds(op, shapes)
            shapes[op.symbol] = known[0] if known else (op.size,)
            pending.remove(op)
        while clashing := [op for op in order if not self._may_keep(op, shapes)]:
            shapes[clashing[0].symbol] = (clashing[0].size,)
        return shapes

    def _known_feeds(self, op: Population, shapes: dict[str, Shape]) -> list[Shape]:
        feeds = self.incoming[op.symbol]
        return [self.chain(feed, shapes[feed.pre]).shape for feed in feeds if feed.pre in shapes]

    def _may_keep(self, op: Population, shapes: dict[str, Shape]) -> bool:
        prompt = any(feed not in self.closing for feed in self.incoming[op.symbol])
        agreed = set(self._known_feeds(op, shapes)) == {shapes[op.symbol]}
        return len(shapes[op.symbol]) == 1 or (agreed and prompt)

    def _add(self, wanted: str, node: Fields, suffix: str = "") -> str:
        wanted = re.sub(r"/|\x00|^\.?$", "_", wanted)
        name, count = wanted + suffix * (wanted in self.nodes), 1
        while name in self.nodes:
            name = f"{wanted}{suffix}{(count := count + 1)}"
        self.nodes[name] = node
        return name

    def _link(self, start: str, nodes: Sequence[Fields], stem: str) -> str:
        for node in nodes:
            self.edges.append((start, start := self._add(f"{stem}_{node['type'].lower()}", node)))
        return start

    def _population(self, op: Population) -> None:
        name, shape, feeds = self.names[op.symbol], self.shapes[op.symbol], self.incoming[op.symbol]
        if op.model.states(op.params):
            self.nodes[name] = neuron_node(op, shape, self.dt)
        elif is_clock(op):
            self.nodes[name] = memoryless_node(0, 1, shape, self.dt)
        elif any(projection.pre == op.symbol for projection in self.closing):
            # A loop's step of delay sits on a neuron.
            self.nodes[name] = memoryless_node(1, 0, shape, self.dt)
        else:
            self.nodes[name] = {"type": "Scale", "scale": np.ones(shape, np.float32)}
        bias, prompt = op.param("bias").astype(np.float32), None
        for feed in feeds:
            chain = self.chain(feed, self.shapes[feed.pre])
            chain = chain if chain.shape == shape else chain.flattened()
            if bias.any() and (biased := with_bias(chain, bias)):
                chain, bias = biased, np.zeros_like(bias)
            end = self._link(self.names[feed.pre], [*self._delay(feed), *chain.nodes], name)
            self.edges.append((end, name))
            if feed in self.closing:
                self.late.add((end, name))
            else:
                prompt = end
        if bias.any() and prompt:
            self.edges.append(
                (self._link(prompt, [memoryless_node(0, bias, shape, self.dt)], name), name)
            )
        elif not prompt and (bias.any() or not feeds):
            self._feed_constant(name, bias)

    def _delay(self, op: Projection) -> list[Fields]:
        steps = op.delay - (op in self.closing)
        seconds = np.full(self.shapes[op.pre], steps * self.dt, np.float32)
        return [{"type": "Delay", "delay": seconds}] if steps else []

    def _feed_constant(self, name: str, values: Tensor) -> None:
        """Feed a node a constant through zero weights, as each needs a path from an input."""
        first = min(self.inputs, key=lambda port: self.sources[port].size)
        weight = np.zeros((values.size, self.sources[first].size), np.float32)
        affine = {"type": "Affine", "weight": weight, "bias": values}
        nodes = [*Chain((), self.shapes[first]).flattened().nodes, affine]
        self.edges.append((self._link(self.names[first], nodes, name), name))

    def _output(self, op: Result, port: str) -> None:
        source = self.sources[op.watched]
        wanted = op.shape if isinstance(op, OutputOp) else source.signal.shape
        chain = Chain((), self.shapes[op.watched])
        chain = chain.flattened() if wanted == (math.prod(wanted),) else chain
        self.nodes[port] = {"type": "Output", "shape": np.array(chain.shape)}
        if chain.shape != wanted:
            self.nodes[port]["metadata"] = {metadata.SHAPE: np.array(wanted)}
        self.edges.append((self._link(self.names[op.watched], chain.nodes, port), port))

    def _drop_identities(self) -> None:
        """Bypass each Scale by 1 that one edge feeds, unless it keeps two edges apart."""
        for name, node in list(self.nodes.items()):
            if node["type"] != "Scale" or np.any(node["scale"] != 1):
                continue
            touching = [edge for edge in self.edges if name in edge]
            before = [start for start, end in touching if end == name]
            if len(before) != 1 or self.late.intersection(touching):
                continue
            bypass = [(before[0], end) for start, end in touching if start == name]
            if not any(edge in self.edges or edge[0] == edge[1] for edge in bypass):
                self.edges = [edge for edge in self.edges if name not in edge] + bypass
                del self.nodes[name]

    def _usual_back_edges(self) -> set[Edge]:
        nodes = {name: Node("", name, self.nodes[name]["type"], {}) for name in sorted(self.nodes)}
        return Schedule(Graph("", nodes, sorted(self.edges))).back
