"""Writing loops, branches and memory accesses into a function."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import ClassVar, TypeAlias

from xdsl.builder import Builder
from xdsl.dialects import memref, scf, vector
from xdsl.dialects.builtin import MemRefType, VectorType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint

from ...dialects.arrays import Array, Tensor
from ...dialects.loops import BarrierOp, ConvertOp, TableOp, TeamOp, element_of
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import Scalar, insert_like

Index: TypeAlias = Scalar | int


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def named(value: SSAValue, name: str) -> SSAValue:
    value.name_hint = re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII) or None
    return value


@cache
def _access(kind: type[Operation], element: Attribute | None = None, lanes: int = 0) -> Operation:
    """A load or a store, for others to be like."""
    types = [] if element is None else [VectorType(element, [lanes]) if lanes else element]
    return kind.create(result_types=types)


@dataclass(frozen=True)
class Memory:
    """A flat memref. Indexing it loads or stores one element."""

    code: Code
    value: SSAValue

    @property
    def element(self) -> Attribute:
        return element_of(self.value.type)

    def __getitem__(self, at: Index) -> Scalar:
        return self._load(_access(memref.LoadOp, self.element), at)

    def __setitem__(self, at: Index, item: Scalar | int) -> None:
        """Store a scalar, converted to the element type, or all lanes of a vector."""
        index = self.code.index(at).value
        if isinstance(item, int):
            item = self.code.constant(item, self.element)
        store = vector.StoreOp if isinstance(item.type, VectorType) else memref.StoreOp
        item = item.to(self.element) if store is memref.StoreOp else item
        insert_like(self.code.builder, _access(store), (item.value, self.value, index))

    def vector(self, at: Index, lanes: int) -> Scalar:
        return self._load(_access(vector.LoadOp, self.element, lanes), at)

    def _load(self, like: Operation, at: Index) -> Scalar:
        builder, index = self.code.builder, self.code.index(at).value
        return Scalar(builder, *insert_like(builder, like, (self.value, index)))


class Code:
    """The body of a function, as it is being written. `lanes` 32-bit numbers fill a register."""

    BUILDER: ClassVar[type[Builder]] = Builder

    def __init__(self, arguments: Sequence[tuple[str, Attribute]], lanes: int) -> None:
        self.block = Block(arg_types=[type for _, type in arguments])
        self.builder = self.BUILDER(InsertPoint.at_end(self.block))
        self.arguments = [
            Scalar(self.builder, named(arg, name))
            for arg, (name, _) in zip(self.block.args, arguments, strict=True)
        ]
        self.lanes = lanes
        self.choices: Mapping[str, int] = {}
        """What `tune-loops` has recorded for the model."""
        self.zeroed = 0

    def emit(self, op: Operation) -> Scalar:
        return Scalar(self.builder, self.builder.insert(op).results[0])

    def inline(
        self, block: Block, operands: Sequence[Scalar], known: Mapping[SSAValue, bool] = {}
    ) -> dict[SSAValue, SSAValue]:
        """Copy a block's ops here, but for those `known`. Gives the copy of each of its values."""
        copies: dict[SSAValue, SSAValue] = {
            arg: operand.value for arg, operand in zip(block.args, operands, strict=True)
        }
        for op in block.ops:
            if (truth := known.get(op.results[0])) is None:
                self._copy(op, copies)
            else:
                copies[op.results[0]] = self.constant(truth, op.results[0].type).value
        return copies

    def _copy(self, op: Operation, copies: dict[SSAValue, SSAValue]) -> None:
        self.builder.insert(op.clone(copies))

    def constant(self, number: float, type: Attribute) -> Scalar:
        return Scalar.constant(self.builder, number, type)

    def index(self, value: Index) -> Scalar:
        return self.constant(value, INDEX) if isinstance(value, int) else value.to(INDEX)

    def splat(self, value: Scalar, lanes: int) -> Scalar:
        return self.emit(vector.BroadcastOp(value.value, VectorType(value.type, [lanes])))

    def convert(self, lanes: Scalar, element: Attribute) -> Scalar:
        same = element_of(lanes.type) == element
        return lanes if same else self.emit(ConvertOp(lanes.value, element))

    def team(self) -> tuple[Scalar, Scalar]:
        """This thread's number among those that share the sample, and how many they are."""
        op = self.builder.insert(TeamOp())
        return Scalar(self.builder, op.member), Scalar(self.builder, op.members)

    def barrier(self) -> None:
        """Wait for the rest of the team. Every member must come to as many barriers."""
        self.builder.insert(BarrierOp())

    def buffer(self, name: str, element: Attribute, size: int, *, zeroed: bool) -> Memory:
        """New memory, whose contents last from tick to tick."""
        return self.argument(name, element, size, zeroed=zeroed)

    def argument(self, name: str, element: Attribute, size: int, *, zeroed: bool) -> Memory:
        """A buffer that is an argument by itself, so that a caller can find it."""
        position = len(self.arguments) + self.zeroed if zeroed else len(self.block.args)
        self.zeroed += zeroed
        argument = self.block.insert_arg(MemRefType(element, [size]), position)
        return Memory(self, named(argument, name))

    def table(self, name: str, values: Tensor) -> Memory:
        op = TableOp(Array.of(values.reshape(-1)))
        Builder(InsertPoint.at_start(self.block)).insert(op)
        return Memory(self, named(op.result, name))

    @contextmanager
    def _inside(self, block: Block) -> Generator[None]:
        outside = self.builder.insertion_point
        self.builder.insertion_point = InsertPoint.at_end(block)
        yield
        if not isinstance(block.last_op, scf.YieldOp):
            self.builder.insert(scf.YieldOp())
        self.builder.insertion_point = outside

    def _for(self, start: Index, stop: Index, step: int, carried: Sequence[Scalar]) -> scf.ForOp:
        lower, upper, stride = (self.index(bound).value for bound in (start, stop, step))
        body = Block(arg_types=[INDEX, *(value.type for value in carried)])
        op = scf.ForOp(lower, upper, stride, [value.value for value in carried], body)
        return self.builder.insert(op)

    @contextmanager
    def loop(self, start: Index, stop: Index, step: int = 1) -> Generator[Scalar]:
        body = self._for(start, stop, step, ()).body.block
        with self._inside(body):
            yield Scalar(self.builder, body.args[0])

    def fold(
        self,
        start: Index,
        stop: Index,
        initial: Sequence[Scalar],
        body: Callable[[Scalar, Sequence[Scalar]], Sequence[Scalar]],
        step: int = 1,
    ) -> list[Scalar]:
        """A loop that carries values: `body` maps the counter and those values to the next."""
        op = self._for(start, stop, step, initial)
        with self._inside(op.body.block):
            counter, *carried = (Scalar(self.builder, arg) for arg in op.body.block.args)
            self.builder.insert(scf.YieldOp(*(value.value for value in body(counter, carried))))
        return [Scalar(self.builder, result) for result in op.results]

    @contextmanager
    def only_if(self, condition: Scalar) -> Generator[None]:
        then, otherwise = Block(), Block([scf.YieldOp()])
        self.builder.insert(scf.IfOp(condition.value, [], Region(then), Region(otherwise)))
        with self._inside(then):
            yield

    def branch(
        self, condition: Scalar, then: Callable[[], None], otherwise: Callable[[], None]
    ) -> None:
        blocks = Block(), Block()
        self.builder.insert(scf.IfOp(condition.value, [], Region(blocks[0]), Region(blocks[1])))
        for block, write in zip(blocks, (then, otherwise), strict=True):
            with self._inside(block):
                write()
