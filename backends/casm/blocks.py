"""Analyses of a function's blocks."""

from collections import Counter

from xdsl.ir import Block

from ...dialects.casm.ops import FunctionOp, reverse_postorder, successors


def ways_in(function: FunctionOp) -> Counter[Block]:
    """How many edges lead to each block, from those that can be reached."""
    return Counter(x for block in reverse_postorder(function.entry) for x in successors(block))


def in_loops(function: FunctionOp) -> set[Block]:
    """The blocks that can run more than once in a call, by Kosaraju's algorithm."""
    order, looping = reverse_postorder(function.entry), set[Block]()
    unseen = set(order)
    for first in order:
        component = [first] if first in unseen else []
        unseen.discard(first)
        for block in component:
            component += (before := unseen.intersection(block.predecessors()))
            unseen -= before
        if len(component) > 1 or first in successors(first):
            looping.update(component)
    return looping
