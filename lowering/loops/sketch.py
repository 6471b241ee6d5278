"""Noting ops in place of building them, for code that will mostly turn out to be there already."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from xdsl.builder import Builder
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ...dialects.scalar import copy_of

Note: TypeAlias = tuple[Operation, Sequence[SSAValue], Sequence[SSAValue]]
"""An op like this one, with these operands, which defines these values."""


class StandIn(SSAValue):
    """A value that no op defines yet."""

    def __init__(self, type: Attribute) -> None:
        super().__init__(type)

    @property
    def owner(self) -> Operation:
        raise NotImplementedError


class Sketch(Builder):
    """From `begin` to `end` it only notes what `insert_like` asks for. Other ops are built."""

    note: Any = None

    def begin(self) -> Block:
        self._outside, self._body = self.insertion_point, Block()
        self._waiting = defaultdict[Block, list[Note]](list)
        self._before: dict[Operation, list[Note]] = {}
        self.insertion_point, self.note = InsertPoint.at_end(self._body), self._note
        return self._body

    def _note(self, like: Operation, operands: Sequence[SSAValue]) -> Sequence[SSAValue]:
        results = [StandIn(result.type) for result in like.results]
        self._waiting[self.insertion_point.block].append((like, operands, results))
        return results

    def insert(self, op: Any, insertion_point: InsertPoint | None = None) -> Any:
        if self.note:
            self._before[op] = self._waiting.pop(self.insertion_point.block, [])
        return super().insert(op, insertion_point)

    def end(self, terminator: Operation) -> None:
        self.insert(terminator)
        assert not self._waiting, "every block ends with a terminator"
        self.insertion_point, self.note = self._outside, None

    def notes(self) -> Iterator[Note]:
        """All ops in order, be they built or not."""
        for op in self._body.walk():
            yield from self._before.get(op, ())
            inner = [arg for region in op.regions for arg in region.block.args]
            yield op, op.operands, (*op.results, *inner)

    def build(self) -> None:
        """Build the ops that were only noted."""
        real: dict[SSAValue, SSAValue] = {}
        for op in [*self._body.walk()]:
            for like, operands, results in self._before.get(op, ()):
                new = copy_of(like, [real.get(value, value) for value in operands])
                Builder(InsertPoint.before(op)).insert(new)
                real.update(zip(results, new.results, strict=True))
            op.operands = [real.get(value, value) for value in op.operands]
