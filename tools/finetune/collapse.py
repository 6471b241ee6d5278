"""Taking out of a chip's network the neurons that only repeat others. No spike changes.

A chip may spell one layer as thousands of relays, splitters and duplicates. They are found by what
they do, so a backend need not mark them.
"""

from collections.abc import Collection
from functools import reduce

import numpy as np
from xdsl.ir import SSAValue

from ...dialects.arrays import Tensor
from ...dialects.neuron import NetworkOp, Population, Projection, ProjectionOp, Sparse
from ...dialects.neuron.models import BINARY, OUTPUT
from ...dialects.neuron.recorders import Recorder
from ...dialects.neuron.weights import Matrix
from ...interpreter.arithmetic import Update
from ...lowering.neuron import algebra

_TRIAL = 0, 1, 1, 1, 0, 0, 0, 1, 0, 1, 0, 0


def collapse(network: NetworkOp, layers: Collection[str]) -> None:
    """Change the network in place. It keeps the `layers`, and need no longer suit its chip."""
    kept = {*layers, *(op.watched for op in network.all(Recorder))}
    added = [op for op in network.all(Population) if op.symbol not in kept]
    others = [op for op in added if not _bypass_relay(network, op)]
    for op in others:
        for layer in network.all(Population):
            is_like = layer.symbol in kept and (layer.model, layer.lag) == (op.model, op.lag)
            if is_like and (originals := _originals(network, op, layer)) is not None:
                _read_instead(
                    network,
                    op,
                    [(layer.symbol, 0, algebra.selection(originals, layer.size).matrix())],
                )
                break


def run_alone(op: Population, inputs: Tensor, receptor: int = 0) -> list[dict[str, Tensor]]:
    """The results of each step, for sums of [steps, samples, neurons] on one input."""
    update = Update(op.model, op.params)
    zeros = np.zeros(inputs.shape[1:], update.dtype)
    states, found = dict.fromkeys(update.states, zeros), list[dict[str, Tensor]]()
    for x in inputs.astype(update.dtype):
        sums = [zeros] * len(update.inputs)
        if op.model.ACCUMULATOR:
            states[op.model.ACCUMULATOR] = states[op.model.ACCUMULATOR] + x
        else:
            sums[receptor] = x
        with np.errstate(all="ignore"):
            found.append(update(sums[0], [*sums[1:], *states.values()]))
        states = {key: found[-1][key] for key in states}
    return found


def _is_plain(op: Projection) -> bool:
    return not (op.delays or op.receptor or op.EXPANDED_BY)


def _bypass_relay(network: NetworkOp, op: Population) -> bool:
    """Remove a population in which each neuron passes on the spikes of one source."""
    edges, sources = network.incoming()[op.symbol], network.sources
    if not edges or not all(
        _is_plain(edge) and edge.pre != op.symbol and sources[edge.pre].signal.range == BINARY
        for edge in edges
    ):
        return False
    if np.any(sum(edge.weights.fan_in() for edge in edges) != 1):
        return False
    matrices = [algebra.real_weights(edge).matrix() for edge in edges]
    trial = np.array(_TRIAL)[:, None, None]
    steps = run_alone(op, trial * sum(matrix.sum(axis=1) for matrix in matrices))
    if np.any(np.stack([step[OUTPUT] for step in steps]) != trial):
        return False
    picks = [(matrix != 0).astype(np.int32) for matrix in matrices]
    _read_instead(network, op, [(e.pre, e.delay, m) for e, m in zip(edges, picks, strict=True)])
    return True


def _read_instead(network: NetworkOp, op: Population, picks: list[tuple[str, int, Matrix]]) -> None:
    """Erase `op`, whose neurons are those that each matrix picks of a source, after a delay."""
    block = network.body.block
    for edge in network.incoming()[op.symbol]:
        block.erase_op(edge)
    for edge in network.outgoing()[op.symbol]:
        for part in edge.by_delay():
            for pre, delay, pick in picks:
                whole = part.weights.matrix().astype(
                    np.int32 if part.weights.is_integer else np.float32
                )
                weights = Sparse.of(whole @ pick.astype(whole.dtype))
                ends = pre, part.post, weights, part.delay + delay
                block.add_op(ProjectionOp(*ends, part.exponent, part.bits, part.receptor))
        block.erase_op(edge)
    block.erase_op(op)


def _settings(op: Population, keys: Collection[str]) -> Tensor:
    """A row for each neuron, of the parameters among `keys` that its step reads."""
    step = op.model.step(keys)
    used = set[SSAValue](step.results[key] for key in (OUTPUT, *step.states))
    for each in reversed(step.block.ops):
        used.update(each.operands if each.results[0] in used else ())
    args = step.block.args[len(step.inputs) + len(step.states) :]
    read = [key for key, arg in zip(keys, args, strict=True) if arg in used]
    columns = (op.param(key) if key in op.params else np.zeros(op.size) for key in read)
    return np.column_stack([np.zeros(op.size), *columns])


def _originals(network: NetworkOp, op: Population, layer: Population) -> Tensor | None:
    """For each neuron of `op`, one of `layer` that always fires alike, if all have one.

    Neurons start in one class if their parameters are equal. Classes are split by a hash of the
    weights from each class, until that splits no more.
    """
    incoming, pair = network.incoming(), (layer, op)
    if not all(_is_plain(edge) for each in pair for edge in incoming[each.symbol]):
        return None
    keys, rng = sorted({*layer.params, *op.params}), np.random.default_rng(0)
    rows = np.concatenate([_settings(each, keys) for each in pair])
    classes = np.unique(rows, axis=0, return_inverse=True)[1].reshape(-1)
    marks = {name: rng.integers(2**62, size=x.size) for name, x in network.sources.items()}
    feeds = [
        [
            (e.pre, 2 * (e.delay * 64 + e.exponent) + 1, e.weights.matrix())
            for e in incoming[x.symbol]
        ]
        for x in pair
    ]
    while np.isin(classes[layer.size :], classes[: layer.size]).all():
        own = rng.integers(2**62, size=len(classes)).take(classes)
        marks[layer.symbol], marks[op.symbol] = np.split(own, [layer.size])
        sums = [
            reduce(
                np.add,
                (m.astype(np.int64) @ _mixed(marks[pre], kind) for pre, kind, m in edges),
                np.zeros(x.size, np.int64),
            )
            for x, edges in zip(pair, feeds, strict=True)
        ]
        finer = np.unique(own + np.concatenate(sums), return_inverse=True)[1]
        if finer.max() == classes.max():
            return np.unique(classes[: layer.size], return_index=True)[1][classes[layer.size :]]
        classes = finer
    return None


def _mixed(marks: Tensor, kind: int) -> Tensor:
    """Other marks for each `kind` of synapse, which no weight turns into those of another."""
    return marks * (kind * 0x9E3779B97F4A7C15 % 2**63) >> 8
