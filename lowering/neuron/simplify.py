"""Simplifying a network: folding chains of linear ops, and removing dead neurons."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product, starmap

import numpy as np
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.arrays import Array, Tensor
from ...dialects.levels import NETWORK
from ...dialects.neuron import (
    Conv,
    Dense,
    NetworkOp,
    Population,
    Projection,
    Source,
    Sparse,
    Weights,
)
from ...dialects.neuron.recorders import Recorder
from ..analysis.graphs import reachable
from ..analysis.rest import is_clock, may_fire_unfed
from ..rewriting import Simplification, add_to, apply_pattern, apply_patterns
from . import algebra
from .delays import in_series, stays_whole
from .networks import drive

# A 2x2 pooling quadruples the weights after it, at no cost per spike.
_GROWTH = 4
_SMALL = 4096

# Tracing a recurrent network to the end could take a sweep per neuron.
_SWEEPS = 4


class EraseZeroProjection(RewritePattern):
    """Erase a projection whose weights are all zero, and stay so."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Projection, rewriter: PatternRewriter, /) -> None:
        if not op.is_plastic and op.weights.array.is_all(0):
            rewriter.erase(op)


class MergeParallel(RewritePattern):
    """Add a projection to an earlier one with the same ends, receptor and delay."""

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self.sources, self.first = sources, dict[tuple[str, str, int, int], Projection]()

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Projection, rewriter: PatternRewriter, /) -> None:
        if op.is_plastic or op.delays:
            return
        twin = self.first.setdefault((op.pre, op.post, op.receptor, op.delay), op)
        # A clock's pulses must be rounded apart from its steady part, or they would not cancel.
        if twin is op or is_clock(self.sources[op.pre]):
            return
        if (total := algebra.add(algebra.real_weights(twin), algebra.real_weights(op))) is not None:
            twin.weights, twin.power = total, None
            rewriter.notify_op_modified(twin)
            rewriter.erase(op)


class _Edges:
    """The projections at each source, kept up with those that a rewriter adds."""

    def __init__(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        self._incoming = defaultdict(list[Projection], network.incoming())
        self._outgoing = defaultdict(list[Projection], network.outgoing())
        rewriter.operation_insertion_handler.append(self._add)

    def _add(self, op: Operation) -> None:
        if isinstance(op, Projection):
            self._incoming[op.post].append(op)
            self._outgoing[op.pre].append(op)

    def into(self, name: str) -> list[Projection]:
        return [op for op in self._incoming[name] if op.parent]

    def out_of(self, name: str) -> list[Projection]:
        return [op for op in self._outgoing[name] if op.parent]


@dataclass(frozen=True)
class FoldProjections(Simplification):
    """Fold scaling, pooling and other stateless sums into the projections around them.

    A fold that would multiply the synapses, as through a narrow bottleneck, needs `force`.
    """

    name = "fold-projections"
    needs, leaves = (NETWORK,), ()
    force: bool = False

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        recorded = {op.watched for op in network.all(Recorder)}
        apply_patterns(network, EraseZeroProjection(), MergeParallel(network.sources))
        edges = _Edges(network, rewriter)
        # From the outputs backward, so that a chain narrows before it meets a wide layer.
        for node in reversed(network.step_order()):
            if isinstance(node, Population) and node.model.only_sums:
                self._fold(network, rewriter, edges, node, keep=node.symbol in recorded)

    def _fold(
        self,
        network: NetworkOp,
        rewriter: PatternRewriter,
        edges: _Edges,
        node: Population,
        keep: bool,
    ) -> None:
        ins, outs = edges.into(node.symbol), edges.out_of(node.symbol)
        if any(op.pre == node.symbol or op.is_plastic for op in ins):
            return
        if any(op.is_plastic and (not op.is_reward or "bias" in node.params) for op in outs):
            return
        before = sum(algebra.stored_synapses(op.weights) for op in (*ins, *outs))
        after = sum(algebra.composed_size(out.weights, op.weights) for out in outs for op in ins)
        pairs = [(out, op) for out in outs for op in ins if not isinstance(out.weights, Conv)]
        if not self.force and (
            keep or after > max(_GROWTH * before, _SMALL) or not all(starmap(stays_whole, pairs))
        ):
            return
        for out in outs:
            target = network.source(out.post)
            assert isinstance(target, Population)
            joined = [new for op in ins for new in in_series(out, op)]
            if out.is_reward:
                joined = [part for op in joined for part in op.by_delay()]
                for op in joined:
                    op.attributes = dict(out.attributes)
            add_to(network, rewriter, joined, out)
            for part in out.by_delay() if "bias" in node.params else ():
                bias = algebra.times(algebra.real_weights(part), node.param("bias"))
                if part.delay or out.receptor or "bias" not in target.model.OPTIONAL:
                    drive(network, rewriter, target, bias, part.delay, out.receptor)
                else:
                    target.set_params(bias=target.param("bias") + bias)
            rewriter.erase(out)
        for op in () if keep else (*ins, node):
            rewriter.erase(op)
        changed = [
            op for name in dict.fromkeys(out.post for out in outs) for op in edges.into(name)
        ]
        merge = MergeParallel({op.pre: network.source(op.pre) for op in changed})
        for op, pattern in product(changed, (EraseZeroProjection(), merge)):
            if op.parent:
                apply_pattern(pattern, op)


@dataclass
class NarrowProjection(RewritePattern):
    """Keep the rows and columns of live neurons, or erase a projection that has none."""

    alive: Mapping[str, Tensor]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Projection, rewriter: PatternRewriter, /) -> None:
        pre, post = self.alive[op.pre], self.alive[op.post]
        if not (pre.any() and post.any()):
            rewriter.erase(op)
        elif not (pre.all() and post.all()):
            kept = [None if mask.all() else np.flatnonzero(mask) for mask in (post, pre)]
            op.weights = algebra.select(op.weights, *kept)
            op.delays = op.delays and algebra.select(op.delays, *kept)
            rewriter.notify_op_modified(op)


@dataclass
class NarrowPopulation(RewritePattern):
    """Keep the live neurons, with their indices, or erase a population that has none."""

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
class RemoveDeadNeurons(Simplification):
    """Remove neurons that nothing can excite, and those that no result depends on.

    Survivors remember their indices. A population that is recorded, is an image, or is touched by
    a convolution keeps its shape.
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
    learning = {op.post for op in network.all(Projection) if op.is_plastic}
    feeding = {name: [op.pre for op in ops] for name, ops in incoming.items()}
    observed = reachable(recorded | learning, feeding)
    for op in order:
        alive[op.symbol] &= op.symbol in observed

    def narrow(name: str, mask: Tensor) -> bool:
        mask = mask & alive[name]
        shaped = any(isinstance(op.weights, Conv) for op in (*incoming[name], *outgoing[name]))
        shaped |= len(sources[name].signal.shape) == 3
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
