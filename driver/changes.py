"""Verifying a module again and again, at the cost of what has changed in between.

A pass may change an op in place and tell nobody, so each op is compared with how it was last seen.
Attributes are immutable, which makes it enough to see whether they are the same objects.
"""

from operator import is_

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ..dialects.text import verify_alone

_SELF_CONTAINED = frozenset({"arith", "math", "memref", "vector", "loops", "nn", "neuron", "core"})
"""Dialects whose ops, if they hold no others, are verified by nothing but what `_state` lists."""


class Verifier:
    def __init__(self, module: ModuleOp) -> None:
        self.module, self._sound = module, dict[Operation, list[object]]()

    def verify(self) -> None:
        """Raise whatever `text.verify` would."""
        states = {op: _state(op) for op in self.module.walk(region_first=True)}
        changed = {op for op, now in states.items() if not _same(self._sound.get(op, []), now)}
        self._sound = {}
        for op in states if changed else ():
            if op in changed or op.regions or op.dialect_name() not in _SELF_CONTAINED:
                verify_alone(op)
        self._sound = states


def _state(op: Operation) -> list[object]:
    state: list[object] = [op.parent_op(), op.next_op is None, *op.successors]
    for value in (*op.operands, *op.results):
        state += value, value.type
    for named in (op.properties, op.attributes):
        state += None, *named, *named.values()
    for region in op.regions:
        state.append(region)
        for block in region.blocks:
            state += block, *block.args, *block.arg_types, *block.ops
    return state


def _same(before: list[object], now: list[object]) -> bool:
    return len(before) == len(now) and all(map(is_, before, now))
