"""The calls that a tensor model becomes, their memory, and the kernels that visit each element."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, UnitAttr, f32, i8, i32
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import SSAValue

from ...dialects import nn
from ...dialects.arrays import Shape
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
    """The kernel calls of a model. Kernels that differ only in their buffers are written once."""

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


@dataclass(frozen=True)
class Formula:
    """An element of each result from one of each operand. Equal keys mean equal formulas."""

    key: Hashable
    compute: Callable[..., Sequence[Scalar]] = field(compare=False)

    @staticmethod
    def of(op: nn.ElementwiseOp) -> Formula:
        def compute(*operands: Scalar) -> list[Scalar]:
            return [op.element(*operands)]

        if not isinstance(op, nn.FusedOp):
            return Formula(op.name, compute)
        block = op.body.block
        values: list[SSAValue] = [*block.args, *(step.results[0] for step in op.steps)]
        numbers = {value: number for number, value in enumerate(values)}
        steps = ((s.name, *s.properties.values(), *map(numbers.get, s.operands)) for s in block.ops)
        return Formula(tuple(steps), compute)


def _same(x: Scalar) -> list[Scalar]:
    return [x]


COPY = Formula("copy", _same)


def elementwise(code: Code, accesses: Sequence[Access], formula: Formula, results: int = 1) -> None:
    """Write a loop that applies `formula` to each element. The first `accesses` are the results."""
    with nest(code, accesses) as each:
        values = formula.compute(*(operand.load() for operand in each[results:]))
        for result, value in zip(each[:results], values, strict=True):
            result.store(value)


def map_into(program: Program, formula: Formula, results: Sequence[View], *operands: View) -> None:
    shape, order = results[0].shape, results[0].order
    views = [view.broadcast(shape).transpose(*order) for view in (*results, *operands)]
    program.launch(elementwise, views, formula, len(results))


def like(shape: Shape, *operands: View) -> View:
    """A new tensor, laid out as the first operand that has all its elements."""
    for view in operands:
        if view.shape == shape and view.buffer.values is None and view.buffer.size >= view.size:
            return View.new(shape, view.order)
    return View.new(shape)


def mapped(program: Program, formula: Formula, *operands: View) -> View:
    result = like(np.broadcast_shapes(*(view.shape for view in operands)), *operands)
    map_into(program, formula, [result], *operands)
    return result


def copied(program: Program, view: View) -> View:
    """A row-major copy, made when compiling if it can be."""
    if (values := view.values) is not None:
        return View.of(values)
    map_into(program, COPY, [result := View.new(view.shape)], view)
    return result


def row_major(program: Program, view: View) -> View:
    return view if view.is_row_major else copied(program, view)


def reshaped(program: Program, view: View, shape: Shape) -> View:
    result = view.reshape(shape) or copied(program, view).reshape(shape)
    assert result is not None
    return result


def joined(program: Program, parts: Sequence[View], axis: int, shape: Shape) -> View:
    largest = max(parts, key=lambda part: part.size if part.buffer.values is None else 0)
    result, start = View.new(shape, largest.order if all(largest.strides) else None), 0
    for part in parts:
        map_into(program, COPY, [result.slice(axis, start, part.shape[axis])], part)
        start += part.shape[axis]
    return result


def padded(program: Program, view: View, padding: Shape, fill: float) -> View:
    """A copy that is padded by (top, left, bottom, right) in the last two axes."""
    if not any(padding):
        return view
    (*planes, rows, columns), (top, left, bottom, right) = view.shape, padding
    result = View.new((*planes, top + rows + bottom, left + columns + right), view.order)
    middle = result.slice(-2, top, rows)
    margins = (
        *(result.slice(-2, *span) for span in ((0, top), (top + rows, bottom))),
        *(middle.slice(-1, *span) for span in ((0, left), (left + columns, right))),
    )
    views = [v.transpose(*result.order) for v in (middle.slice(-1, left, columns), view, *margins)]
    program.launch(_pad, [view for view in views if view.size], fill)
    return result


def _pad(code: Code, accesses: Sequence[Access], fill: float) -> None:
    elementwise(code, accesses[:2], COPY)
    for margin in accesses[2:]:
        with nest(code, [margin]) as (element,):
            element.store(code.constant(fill, f32))


def gathered(program: Program, source: View, indices: View, axis: int) -> View:
    entries = source.with_axes(axis, indices.shape, (0,) * len(indices.shape))
    for _ in source.shape[axis + 1 :]:
        indices = indices.repeat(-1, 1)
    result = View.new(entries.shape)
    views = [result, entries, indices.broadcast(result.shape)]
    program.launch(_gather, views, source.shape[axis], source.strides[axis])
    return result


def _gather(code: Code, accesses: Sequence[Access], size: int, stride: int) -> None:
    with nest(code, accesses) as (result, source, indices):
        given = indices.load()
        index = ((given < size) & (given.like(-size) <= given)).select(given, given.like(0)).to(i32)
        valid = index.to(f32).equals(given)
        value = source.moved(code.index((index < 0).select(index + size, index)), stride).load()
        result.store(valid.select(value, value.like(math.nan)))
