"""Synapses that are added one by one, for a model whose sums depend on their order."""

from collections.abc import Sequence
from typing import TypeAlias

from xdsl.dialects.builtin import i32

from ...dialects.neuron import NetworkOp, NeuronModel, Population, Projection
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import Scalar
from .code import Code, Memory
from .events import Events
from .learning import PlasticSynapses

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
