"""Removing neurons that cannot affect a result."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.arrays import Array, Tensor
from ...dialects.levels import NETWORK
from ...dialects.neuron import (
    Conv,
    Dense,
    NetworkOp,
    Population,
    Projection,
    Sparse,
    Weights,
)
from ...dialects.neuron.recorders import Recorder
from ..analysis.rest import may_fire_unfed
from ..rewriting import NetworkPass
from . import algebra

# Tracing a recurrent network to the end could take a sweep per neuron.
_SWEEPS = 4


@dataclass
class NarrowProjection(RewritePattern):
    """Keep the rows and columns of the living, or erase a projection that has none."""

    alive: Mapping[str, Tensor]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Projection, rewriter: PatternRewriter, /) -> None:
        pre, post = self.alive[op.pre], self.alive[op.post]
        if not (pre.any() and post.any()):
            rewriter.erase(op)
        elif not (pre.all() and post.all()):
            kept = (None if mask.all() else np.flatnonzero(mask) for mask in (post, pre))
            op.weights = algebra.select(op.weights, *kept)
            rewriter.notify_op_modified(op)


@dataclass
class NarrowPopulation(RewritePattern):
    """Keep the living neurons, with their indices, or erase a population that has none."""

    alive: Mapping[str, Tensor]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        mask = self.alive[op.symbol]

        def kept(arrays: dict[str, Array]) -> dict[str, Array]:
            return {
                key: Array.per_neuron(array.values[mask], array.values.dtype)
                if array.values.ndim
                else array
                for key, array in arrays.items()
                if key not in ("shape", "indices")
            }

        if not mask.any():
            rewriter.erase(op)
        elif not mask.all():
            origin = kept(op.origin) | {
                "shape": Array.of(op.source_shape, np.int32),
                "indices": Array.of(op.source_indices[mask], np.int32),
            }
            shape = (int(mask.sum()),)
            rewriter.replace(
                op, type(op)(op.symbol, shape, op.model, kept(op.params), None, origin)
            )


@dataclass(frozen=True)
class RemoveDeadNeurons(NetworkPass):
    """Remove neurons that nothing can excite, and those that no result depends on.

    Survivors remember their indices. A population that is recorded, or touched by a convolution,
    keeps its shape.
    """

    name = "remove-dead-neurons"
    needs, leaves = (NETWORK,), ()

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        alive = _alive(network)
        return [NarrowProjection(alive), NarrowPopulation(alive)]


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

    unfed = {op.symbol: may_fire_unfed(op) for op in order}
    for _ in range(_SWEEPS):
        changed = False
        for op in order:
            fed = unfed[op.symbol]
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
