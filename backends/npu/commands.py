"""Writing the commands of a kernel, on views that may move and shrink with the loop counters."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from xdsl.dialects import arith
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation, SSAValue

from ...dialects import npu
from ...dialects.arrays import Shape
from ...dialects.scalar import Scalar
from ...dialects.syntax import integer, integers
from ...lowering.loops.code import Code, Index, round_up

ALIGNMENT = 16


def plus(x: Index, y: Index) -> Index:
    return x if y == 0 else y if x == 0 else x + y


def times(x: Index, factor: int) -> Index:
    return x if factor == 1 else x * factor if factor else 0


def _bounded(
    x: Index, y: Index, fold: Callable[[int, int], int], op: Callable[..., Operation]
) -> Index:
    if isinstance(x, int) and isinstance(y, int):
        return fold(x, y)
    first, second = (x, y) if isinstance(x, Scalar) else (y, x)
    assert isinstance(first, Scalar)
    return first.emit(op(first.value, first.like(second).value))


def least(x: Index, y: Index) -> Index:
    return _bounded(x, y, min, arith.MinSIOp)


def most(x: Index, y: Index) -> Index:
    return _bounded(x, y, max, arith.MaxSIOp)


@dataclass(frozen=True)
class Part:
    """What an `npu.view` will say."""

    buffer: SSAValue
    offset: Index
    sizes: tuple[Index, ...]
    strides: Shape

    def with_axes(self, axis: int, sizes: Sequence[Index], strides: Shape, skip: Index = 0) -> Part:
        axis %= len(self.sizes)
        return Part(
            self.buffer,
            plus(self.offset, times(skip, self.strides[axis])),
            (*self.sizes[:axis], *sizes, *self.sizes[axis + 1 :]),
            (*self.strides[:axis], *strides, *self.strides[axis + 1 :]),
        )

    def slice(self, axis: int, start: Index, size: Index) -> Part:
        return self.with_axes(axis, (size,), (self.strides[axis],), start)

    def pick(self, axis: int, index: Index) -> Part:
        return self.with_axes(axis, (), (), index)

    def pairs(self, axis: int) -> tuple[Part, Part]:
        """The even and the odd entries of an axis of fixed size."""
        size, stride = self.sizes[axis], self.strides[axis]
        assert isinstance(size, int)
        even, odd = (self.with_axes(axis, (size // 2,), (2 * stride,), k) for k in (0, 1))
        return even, odd

    def taps(self, axis: int, count: Index, step: int, taps: int, dilation: int) -> Part:
        """An axis as `count` windows, with their taps as a new last axis."""
        stride = self.strides[axis]
        slid = self.with_axes(axis, (count,), (stride * step,))
        return replace(slid, sizes=(*slid.sizes, taps), strides=(*slid.strides, stride * dilation))

    def axes(self, *order: int | None) -> Part:
        """Those axes, with None for a new one. An axis that is left out gives its first entry."""
        sizes = tuple(1 if axis is None else self.sizes[axis] for axis in order)
        return replace(
            self, sizes=sizes, strides=tuple(0 if k is None else self.strides[k] for k in order)
        )


def dense_strides(shape: Sequence[int], order: Sequence[int] | None = None) -> Shape:
    strides, size = [0] * len(shape), 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis], size = size, size * shape[axis]
    return tuple(strides)


def slot_bytes(elements: int, element: str) -> int:
    return round_up(elements * npu.ELEMENT_BYTES[element], ALIGNMENT)


class Commands:
    """On-chip memory is handed out from the bottom up, and given back when the kernel ends."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.used = {npu.SCRATCHPAD: 0, npu.ACCUMULATOR: 0}

    def issue(self, op: type[Operation], *operands: Part | SSAValue, **texts: str) -> None:
        values = [self.view(x) if isinstance(x, Part) else x for x in operands]
        properties = {key: StringAttr(text) for key, text in texts.items()}
        self.code.builder.insert(op.create(operands=values, properties=properties))

    def view(self, part: Part) -> SSAValue:
        numbers = [self.code.index(x).value for x in (part.offset, *part.sizes)]
        op = npu.ViewOp.create(
            operands=[part.buffer, *numbers],
            properties={"strides": integers(part.strides)},
            result_types=[npu.ViewType()],
        )
        return self.code.builder.insert(op).result

    def alloc(self, memory: str, element: str, size: int, address: Index) -> SSAValue:
        op = npu.AllocOp.create(
            operands=[self.code.index(address).value],
            properties={
                "memory": StringAttr(memory),
                "element": StringAttr(element),
                "size": integer(size),
            },
            result_types=[npu.BufferType()],
        )
        return self.code.builder.insert(op).result

    @contextmanager
    def buffer(
        self, memory: str, element: str, size: int, slots: int, iteration: Index
    ) -> Generator[SSAValue]:
        """Iterations take the slots in rotation, so that one can fill while another is read."""
        step, start = slot_bytes(size, element), self.used[memory]
        self.used[memory] += slots * step
        value = self.alloc(
            memory, element, size, plus(start, times(iteration % slots if slots > 1 else 0, step))
        )
        yield value
        self.issue(npu.FreeOp, value)

    def vector(self, formula: str, destination: Part, *sources: Part) -> None:
        self.issue(npu.VectorOp, *sources, destination, formula=formula)

    def reduce(self, kind: str, destination: Part, *sources: Part) -> None:
        self.issue(npu.ReduceOp, *sources, destination, kind=kind)
