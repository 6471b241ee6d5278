"""Removing neurons that cannot affect a result."""

from dataclasses import dataclass

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.arrays import Array, Tensor
from ...dialects.neuron import (
    Conv,
    Dense,
    Integrator,
    Lif,
    NetworkOp,
    Population,
    Projection,
    Source,
    Sparse,
    Sum,
    Weights,
)
from ...dialects.neuron.recorders import Recorder
from ..rewriting import NetworkPass
from . import algebra
from .networks import is_committed

# Tracing a recurrent network to the end could take a sweep per neuron.
_SWEEPS = 4


@dataclass(frozen=True)
class RemoveDeadNeurons(NetworkPass):
    """Remove neurons that nothing can excite, and those that no result depends on.

    Survivors remember their indices. A population that is recorded, or touched by a convolution,
    keeps its shape.
    """

    name = "remove-dead-neurons"

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if is_committed(network):
            return
        alive, sources = _alive(network), network.sources
        for op in network.all(Projection):
            pre, post = alive[op.pre], alive[op.post]
            if not (pre.any() and post.any()):
                rewriter.erase(op)
            elif not (pre.all() and post.all()):
                kept = (None if mask.all() else np.flatnonzero(mask) for mask in (post, pre))
                op.weights = algebra.select(op.weights, *kept)
        for name, mask in alive.items():
            if not mask.any():
                rewriter.erase(sources[name])
            elif isinstance(population := sources[name], Population) and not mask.all():
                rewriter.replace(population, _subset(population, mask))


def _alive(network: NetworkOp) -> dict[str, Tensor]:
    sources, incoming, outgoing = network.sources, network.incoming(), network.outgoing()
    recorded = {op.watched for op in network.all(Recorder)}
    order = [op for op in network.step_order() if isinstance(op, Population)]
    alive = {name: np.ones(op.size, bool) for name, op in sources.items()}
    observed = recorded | {op.post for op in network.all(Projection) if op.is_plastic}
    while fresh := {op.pre for name in observed for op in incoming[name]} - observed:
        observed |= fresh
    for op in order:
        alive[op.symbol] &= op.symbol in observed

    def narrow(name: str, mask: Tensor) -> bool:
        mask = mask & alive[name]
        shaped = any(isinstance(op.weights, Conv) for op in (*incoming[name], *outgoing[name]))
        learns = any(op.is_plastic for op in (*incoming[name], *outgoing[name]))
        if (
            learns
            or name in recorded
            or (shaped and mask.any())
            or np.array_equal(mask, alive[name])
        ):
            return False
        alive[name] = mask
        return True

    for _ in range(_SWEEPS):
        changed = False
        for op in order:
            fed = _restless(op)
            for edge in incoming[op.symbol]:
                fed = fed | _reached(edge.weights, alive[edge.pre])
            changed |= narrow(op.symbol, fed)
        for op in reversed(order):
            heard = np.zeros(op.size, bool)
            for edge in outgoing[op.symbol]:
                heard |= _reaching(edge.weights, alive[edge.post])
            changed |= narrow(op.symbol, heard)
        if not changed:
            break
    return alive


def _restless(op: Population) -> Tensor:
    """The neurons that may give something with no input."""
    if not isinstance(op.model, Sum | Integrator | Lif):
        return np.ones(op.size, bool)
    mask = (op.param("bias") != 0) | (op.param("drift") != 0) | (op.param("v_init") != 0)
    if isinstance(op.model, Lif):
        mask |= op.param("threshold") < 0
    return mask | (op.param("floor") > 0) if "floor" in op.params else mask


def _reached(weights: Weights, sources: Tensor) -> Tensor:
    if isinstance(weights, Dense):
        return (weights.values[:, sources] != 0).any(axis=1)
    if not isinstance(weights, Sparse):
        return np.full(weights.shape[0], sources.any())
    return np.concatenate(
        [
            weights.reduce_rows(np.logical_or, rows, sources[weights.sources.values[span]])
            for rows, span in weights.blocks()
        ]
    )


def _reaching(weights: Weights, targets: Tensor) -> Tensor:
    if isinstance(weights, Dense):
        return (weights.values[targets] != 0).any(axis=0)
    if not isinstance(weights, Sparse):
        return np.full(weights.shape[1], targets.any())
    mask, lengths = np.zeros(weights.shape[1], bool), np.diff(weights.starts.values)
    for rows, span in weights.blocks():
        mask[weights.sources.values[span][np.repeat(targets[rows], lengths[rows])]] = True
    return mask


def _subset(op: Population, mask: Tensor) -> Source:
    def kept(arrays: dict[str, Array]) -> dict[str, Array]:
        return {
            key: Array.per_neuron(array.values[mask], array.values.dtype)
            if array.values.ndim
            else array
            for key, array in arrays.items()
            if key not in ("shape", "indices")
        }

    origin = kept(op.origin) | {
        "shape": Array.of(op.source_shape, np.int32),
        "indices": Array.of(op.source_indices[mask], np.int32),
    }
    subset = type(op)(op.symbol, (int(mask.sum()),), op.model, kept(op.params), origin=origin)
    subset.location = op.location
    return subset
