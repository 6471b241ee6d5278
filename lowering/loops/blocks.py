"""Running each layer for a block of ticks before the next, while its data is in the cache."""

from ...dialects.neuron import NetworkOp, Projection, Source, Transform
from ..analysis.components import components

_MOST_TICKS = 128
_BLOCK_BYTES, _FIRST_CACHE_BYTES = 2**21, 2**15


def groups_of(network: NetworkOp) -> list[list[Source]]:
    """The sources that must advance together, each group after those that feed it."""
    order = {source.symbol: source for source in network.step_order()}
    tied = [(op.watched, op.symbol) for op in network.all(Transform)]
    return [[order[name] for name in names] for names in components(network, [*order], tied)]


def best_block(network: NetworkOp) -> int:
    """As many ticks as a modest room for their events holds, or 1 if all is in the cache anyway."""
    neurons = sum(source.size for source in network.sources.values())
    weights = sum(op.weights.values.nbytes for op in network.all(Projection))
    if 8 * neurons + weights <= _FIRST_CACHE_BYTES:
        return 1
    return max(1, min(_MOST_TICKS, _BLOCK_BYTES // (8 * neurons)))
