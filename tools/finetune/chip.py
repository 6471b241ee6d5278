"""A compiled network in torch, in the chip's own arithmetic, with changes to its weights added."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from xdsl.dialects.builtin import f32

from ...dialects.arrays import Tensor
from ...dialects.neuron import (
    Dense,
    InputOp,
    NetworkOp,
    Population,
    Result,
    Sparse,
)
from ...dialects.neuron.models import OUTPUT
from ...dialects.neuron.weights import Matrix
from ...dialects.ports.networks import Origin, Port, network_ports
from ...lowering.neuron import algebra
from .dataflow import Call, Constant, Dataflow, Given, Node, Past, Value, torch
from .links import Link
from .measuring import Picks
from .networks import Wiring
from .steps import block_nodes, converted, exact_step, step_of, type_of
from .synapses import is_dense, product
from .twin import FORCED, INPUT, PARAMETER, RESULT, total_of

_ONES = "ones"


def _on_wires(x: Value, port: Port) -> Value:
    if port.unit:
        x = (x / np.float32(port.unit)).round().clamp(-port.most, port.most)
    elif port.range and port.clipped:
        x = x.round().clamp(*port.range)
    if not port.copies:
        return x
    ranks = torch.arange(port.copies, device=x.device)[:, None]
    spikes = x[:, None].int() >> ranks & 1 if port.unit else x[:, None] > ranks
    return spikes.flatten(1).float()


def _whole(x: Value, dtype: object) -> Value:
    return x.round().to(dtype) if x.dtype == torch.float32 else x.round().long().to(dtype)


def _gathered(change: Value, places: Value, factors: Value) -> Value:
    return torch.take(change, places) * factors


def _scattered(x: Value, indices: Value, size: int) -> Value:
    return x.new_zeros(len(x), size).index_copy(1, indices, x)


def _in_model_units(x: Node, origin: Origin, size: int) -> Node:
    x = Call(converted, x, torch.float32)
    if np.any(origin.unit != 1):
        x = Call(torch.mul, x, Constant(origin.unit.astype(np.float32)))
    if np.any(origin.offset):
        x = Call(torch.add, x, Constant(origin.offset.astype(np.float32)))
    if origin.indices.size == size:
        return x
    return Call(_scattered, x, Constant(origin.indices.astype(np.int64)), size)


class Chip:
    """One network. A run takes, for each linked parameter, its change since it was compiled.

    `watched` maps a layer and a variable of the model to the chip's name for that variable.
    """

    def __init__(
        self,
        network: NetworkOp,
        links: Sequence[tuple[Link, Tensor]],
        watched: Mapping[tuple[str, str], str],
    ) -> None:
        self._wiring = wiring = Wiring(network)
        self._incoming, self._links = network.incoming(), links
        inputs, outputs = network_ports(network)
        ports, sources = {port.name: port for port in inputs}, wiring.sources

        def given(op: InputOp) -> Node:
            return Call(_on_wires, Given((INPUT, op.symbol)), ports[op.symbol])

        wiring.build(
            given, self._step, [(x.pre, x.post) for x, _ in links if x.pre and not x.delay]
        )
        results: dict[tuple[str, ...], Node] = {}
        self._lags: dict[tuple[str, ...], int] = {}
        for op, port in zip(network.all(Result), outputs, strict=True):
            node = Call(converted, wiring.results[op.watched][op.variable], torch.float32)
            results[key := (RESULT, port.name)] = (
                _in_model_units(node, port.origin, port.size) if port.origin else node
            )
            self._lags[key] = port.lag
        for (name, variable), own in watched.items():
            if isinstance(op := sources.get(name), Population):
                origin, size = Origin(*op.units(own), op.source_indices), math.prod(op.source_shape)
                results[key := (FORCED, name, variable)] = _in_model_units(
                    wiring.results[name][own], origin, size
                )
                self._lags[key] = op.lag
        self._flow = Dataflow(results)

    def run(
        self,
        inputs: Mapping[str, Value],
        changes: Mapping[str, Value],
        steps: int,
        batch: int,
        fused: bool,
    ) -> dict[tuple[str, ...], Value]:
        """Signals are [steps * batch, size] in the model's units, and step t answers step t."""
        ticks, pad = steps + max(self._lags.values(), default=0), torch.nn.functional.pad
        silence = 0, 0, 0, (ticks - steps) * batch
        given: dict[object, Value] = {(INPUT, name): pad(x, silence) for name, x in inputs.items()}
        given[_ONES] = next(iter(inputs.values())).new_ones(ticks * batch, 1)
        given |= {(PARAMETER, name): change for name, change in changes.items()}
        found = self._flow.run(given, ticks, batch, fused=fused)
        return {
            key: found[key].expand(ticks * batch, -1)[lag * batch : (lag + steps) * batch]
            for key, lag in self._lags.items()
        }

    def _step(self, op: Population, states: Sequence[Node]) -> dict[str, Node]:
        model, states = op.model, list(states)
        step, dtype = step_of(model, tuple(op.params)), type_of(model.NUMBER)
        sums = [self._sum(op, receptor) for receptor in range(len(model.inputs))]
        if f32 != model.NUMBER:
            sums = list[Node](Call(_whole, total, dtype) for total in sums)
        if model.ACCUMULATOR:
            # The chip adds its synapses one by one, which differs only where a sum saturates.
            at, (block, result) = step.states.index(model.ACCUMULATOR), model.accumulation()
            states[at] = block_nodes(block, [states[at], sums[0]])[result]
            sums[0] = Constant(np.zeros((1, op.size), np.int32))
        params = [Call(converted, Constant(array.values), dtype) for array in op.params.values()]
        results = exact_step(step, [*sums, *states, *params])
        output = Call(converted, results[OUTPUT], torch.float32)
        if not output.varies:
            output = Call(torch.broadcast_to, output, (1, op.size))
        return results | {OUTPUT: output}

    def _sum(self, op: Population, receptor: int) -> Node:
        edges = [
            part
            for edge in self._incoming[op.symbol]
            if edge.receptor == receptor
            for part in (edge.by_delay() if edge.delays else [edge])
        ]
        is_whole, sources = f32 != op.model.NUMBER, self._wiring.sources
        reach = sum(
            algebra.reduce_rows(algebra.real_weights(edge), np.add, abs).max()
            * max(map(abs, sources[edge.pre].signal.range or (1,)))
            * 2.0 ** max(0, -edge.exponent)
            for edge in edges
        )
        dtype = np.float64 if is_whole and reach > 2**23 else np.float32
        # Matrices with the same source and delay are added first, and so take one product.
        matrices: dict[tuple[str | None, int], list[Node]] = {}
        parts: list[tuple[str | None, Node]] = []
        for edge in edges:
            values = edge.weights.values.astype(dtype) * dtype(2.0**edge.exponent)
            is_floored = is_whole and bool(np.any(values % 1))
            if is_dense(edge.weights) and not is_floored:
                full = edge.weights.with_values(values)
                full = values if isinstance(full, Dense) else full.matrix().toarray()
                matrices.setdefault((edge.pre, edge.delay), []).append(Constant(full))
            else:
                total = product(
                    self._signal(edge.pre, edge.delay, dtype), edge.weights, Constant(values)
                )
                parts.append((edge.pre, Call(torch.floor, total) if is_floored else total))
        for link, gain in self._links:
            if (link.post, link.receptor) == (op.symbol, receptor):
                if matrix := _changed_matrix(link, gain, dtype):
                    matrices.setdefault((link.pre, link.delay), []).append(matrix)
                else:
                    parts.append((link.pre, self._changed_sum(link, gain)))
        for (pre, delay), each in matrices.items():
            x = self._signal(pre, delay, dtype)
            parts.append((pre, Call(torch.nn.functional.linear, x, total_of(each, op.size))))
        # Its own spikes come last, so that the rest is summed for all steps at once.
        parts.sort(key=lambda part: part[0] == op.symbol)
        return total_of([part for _, part in parts], op.size)

    def _signal(self, name: str | None, delay: int, dtype: object = np.float32) -> Node:
        if name is not None:
            signal = self._wiring.signal(name, delay)
        elif delay:
            (signal := Past((1,), delay)).source = Given(_ONES)
        else:
            signal = Given(_ONES)
        return Call(converted, signal, torch.float64) if dtype is np.float64 else signal

    def _changed_sum(self, link: Link, gain: Tensor) -> Node:
        def fixed(x: Node, matrix: Matrix) -> Node:
            weights = Sparse.of(matrix.astype(np.float32))
            return product(x, weights, Constant(weights.values))

        places = link.use.places
        at = Constant(places.values.astype(np.int64).clip(1) - 1)
        change = Call(_gathered, _change(link), at, Constant(places.values != 0))
        x = fixed(self._signal(link.pre, link.delay), link.right)
        return fixed(product(x, places, change), link.left.multiply(gain[:, None]))


def _change(link: Link) -> Node:
    return Given((PARAMETER, link.use.name), varies=False)


def _changed_matrix(link: Link, gain: Tensor, dtype: type[np.floating]) -> Node | None:
    """A link's change as a matrix of the chip's synapses, if each is one entry of the parameter."""
    places, rows, columns = link.use.places, Picks.of(link.left), Picks.of(link.right.T)
    if not is_dense(places) or rows is None or columns is None:
        return None
    at = places.matrix().toarray()[np.ix_(rows.at, columns.at)].astype(np.int64)
    factors = (gain * rows.factor)[:, None] * columns.factor * (at != 0)
    return Call(_gathered, _change(link), Constant(at.clip(1) - 1), Constant(factors.astype(dtype)))
