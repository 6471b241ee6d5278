"""The calls that a tensor model becomes, and the memory that they work on."""

from __future__ import annotations

from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, UnitAttr, f32, i8
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import SSAValue

from ...dialects.functions import KERNEL, function_from
from ...dialects.polynomials import expand_math
from ...dialects.scalar import Scalar
from ..loops.code import Code, Index, Memory, round_up
from ..loops.views import Buffer, View, merged, plan_buffers

_CACHE_LINE = 64


@dataclass(frozen=True)
class Access:
    """A view inside a kernel. `at` is the place of its first element."""

    memory: Memory
    view: View
    at: Scalar

    def moved(self, counter: Index, stride: int) -> Access:
        if not stride or counter == 0:
            return self
        return replace(self, at=self.at + (counter if stride == 1 else counter * stride))

    def __getitem__(self, index: Index) -> Access:
        """One entry of the first axis."""
        return replace(self.moved(index, self.view.strides[0]), view=self.view.pick(0, 0))

    def load(self) -> Scalar:
        return self.memory[self.at]

    def store(self, value: Scalar) -> None:
        self.memory[self.at] = value


@contextmanager
def nest(
    code: Code, accesses: Sequence[Access], axes: int | None = None
) -> Generator[list[Access]]:
    """Loop over the first `axes` axes, by default all, which the accesses have in common."""
    shape = accesses[0].view.shape[:axes]
    count, inner = len(shape), list(accesses)
    with ExitStack() as stack:
        for size, strides in merged(shape, [a.view.strides[:count] for a in accesses]):
            counter = stack.enter_context(code.loop(0, size))
            inner = [a.moved(counter, stride) for a, stride in zip(inner, strides, strict=True)]
        yield [
            replace(
                a, view=replace(a.view, shape=a.view.shape[count:], strides=a.view.strides[count:])
            )
            for a in inner
        ]


def _type(buffer: Buffer) -> MemRefType:
    return MemRefType(f32, [buffer.size])


class Program:
    """Kernels that differ only in their buffers are written once."""

    def __init__(self, name: str, lanes: int, choices: Mapping[str, int]) -> None:
        self.name, self.lanes, self.choices = name, lanes, choices
        self.kernels: dict[Hashable, FuncOp] = {}
        self._calls: list[tuple[FuncOp, list[Buffer]]] = []

    def launch(
        self, write: Callable[..., None], views: Sequence[View], *settings: Hashable
    ) -> None:
        """Call the kernel that `write(code, accesses, *settings)` writes."""
        buffers = list(dict.fromkeys(view.buffer for view in views))
        places = [
            (buffers.index(v.buffer), v.buffer.size, v.shape, v.strides, v.offset) for v in views
        ]
        if (key := (write, *places, settings)) not in self.kernels:
            code = Code([("", _type(buffer)) for buffer in buffers], self.lanes)
            code.choices = self.choices
            accesses = [
                Access(Memory(code, code.block.args[place[0]]), view, code.index(view.offset))
                for view, place in zip(views, places, strict=True)
            ]
            write(code, accesses, *settings)
            expand_math(code.block)
            name = f"{self.name}.{write.__name__.lstrip('_')}{len(self.kernels)}"
            kernel = self.kernels[key] = function_from(name, code.block, ())
            kernel.attributes[KERNEL] = UnitAttr()
        self._calls.append((self.kernels[key], buffers))

    def finish(self, ports: Sequence[tuple[str, Buffer]]) -> FuncOp:
        """The function over the inputs and outputs, and then an arena for all other buffers."""
        outside = {buffer for _, buffer in ports}
        uses = [
            [b for b in used if b not in outside and b.values is None] for _, used in self._calls
        ]
        sizes = {b: round_up(4 * b.size, _CACHE_LINE) for used in uses for b in used}
        offsets, size = plan_buffers(uses, sizes)
        arguments = [(name, _type(buffer)) for name, buffer in ports]
        code = Code([*arguments, ("arena", MemRefType(i8, [size or _CACHE_LINE]))], self.lanes)
        *given, arena = code.block.args
        values: dict[Buffer, SSAValue] = {b: arg for (_, b), arg in zip(ports, given, strict=True)}
        for kernel, buffers in self._calls:
            for buffer in buffers:
                if buffer in values:
                    continue
                if buffer.values is not None:
                    values[buffer] = code.table("", buffer.values).value
                else:
                    start = code.index(offsets[buffer]).value
                    values[buffer] = code.emit(memref.ViewOp(arena, start, [], _type(buffer))).value
            code.builder.insert(CallOp(kernel.sym_name.data, [values[b] for b in buffers], []))
        return function_from(self.name, code.block, ())
