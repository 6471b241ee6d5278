"""The calls that a tensor model becomes, their memory, and the kernels that visit each element."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, UnitAttr, f32, i8, i32
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Attribute, SSAValue
from xdsl.rewriter import InsertPoint

from ...dialects import nn
from ...dialects.arrays import CACHE_LINE, Shape
from ...dialects.functions import KERNEL, function_from
from ...dialects.polynomials import expand_math
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import Scalar
from ..loops.code import Code, Index, Memory, round_up
from ..loops.views import Buffer, Loops, View, merged, plan_buffers

# In elements, against the time that a barrier takes, and the time that it takes to start a thread.
_WORTH_SHARING, _WORTH_A_TEAM = 2**14, 2**20
# Among this many turns, a team's shares come out nearly even.
_ENOUGH_TURNS = 256


@dataclass(frozen=True)
class Access:
    """A view inside a kernel. Its first element lies `skip` places after `base`."""

    memory: Memory
    view: View
    base: Scalar
    skip: int = 0

    @staticmethod
    def of(memory: Memory, view: View) -> Access:
        """`base` never falls below 0, so that a target may add `skip` to it as unsigned."""
        start = view.offset if min((0, *view.strides, *view.drift)) < 0 else 0
        return Access(memory, view, memory.code.index(start), view.offset - start)

    @property
    def at(self) -> Scalar:
        return self.base + self.memory.code.index(self.skip) if self.skip else self.base

    def moved(self, counter: Index, stride: int) -> Access:
        if isinstance(counter, int):
            return replace(self, skip=self.skip + counter * stride)
        if not stride:
            return self
        step = counter if stride == 1 else counter * self.memory.code.index(stride)
        return replace(self, base=self.base + step)

    def __getitem__(self, index: Index) -> Access:
        """One entry of the first axis."""
        return replace(self.moved(index, self.view.strides[0]), view=self.view.pick(0, 0))

    def inside(self, axes: int) -> Access:
        """The first entry of the first `axes` axes."""
        shape, strides = self.view.shape[axes:], self.view.strides[axes:]
        return replace(self, view=replace(self.view, shape=shape, strides=strides))

    def load(self) -> Scalar:
        return self.memory[self.at]

    def store(self, value: Scalar) -> None:
        self.memory[self.at] = value


class Kernel(Code):
    """A kernel as it is being written. A team may share out the turns of its outermost nests.

    So those turns must not depend on one another, and nothing may be stored outside a nest.
    """

    def __init__(self, types: Sequence[Attribute], lanes: int, shared: bool) -> None:
        super().__init__([("", type) for type in types], lanes)
        self.shared = shared
        """Whether every member of a team comes to the code that is being written."""
        self._indices: dict[int, Scalar] = {}

    def index(self, value: Index) -> Scalar:
        """Each constant is written once, since every op costs time to compile."""
        if not isinstance(value, int):
            return super().index(value)
        if value not in self._indices:
            first = Scalar.constant(Builder(InsertPoint.at_start(self.block)), value, INDEX)
            self._indices[value] = Scalar(self.builder, first.value)
        return self._indices[value]

    @contextmanager
    def share(self, count: int, grain: int = 1) -> Generator[Scalar]:
        """A loop over this member's part of `count` turns, which is a multiple of `grain`."""
        bounds: list[Index] = [0, count]
        if shared := self.shared:
            member, members = self.team()
            ends = (divmod(k * -(-count // grain), members)[0] for k in (member, member + 1))
            bounds = [(end * grain).at_most(count) if grain > 1 else end for end in ends]
        self.shared = False
        with self.loop(bounds[0], bounds[1]) as turn:
            yield turn
        self.shared = shared


def loops_of(accesses: Sequence[Access], axes: int) -> Loops:
    return merged(accesses[0].view.shape[:axes], [a.view.strides[:axes] for a in accesses])


def turns(loops: Loops) -> int:
    return math.prod(size for size, _ in loops)


def at_turn(accesses: Sequence[Access], loops: Loops, turn: Scalar) -> list[Access]:
    """Where the accesses are at one turn of `loops`, if those are counted as one."""
    for depth, (size, strides) in reversed([*enumerate(loops)]):
        turn, counter = divmod(turn, size) if depth else (turn, turn)
        pairs = list(zip(accesses, strides, strict=True))
        # Taps of one window, for one, move together.
        leaders = {(a.base, stride): a for a, stride in pairs}
        bases = {key: a.moved(counter, key[1]).base for key, a in leaders.items()}
        accesses = [replace(a, base=bases[a.base, stride]) for a, stride in pairs]
    return list(accesses)


@contextmanager
def nest(
    code: Kernel, accesses: Sequence[Access], axes: int | None = None
) -> Generator[list[Access]]:
    """Loop over the first `axes` axes, by default all, which the accesses have in common."""
    count = len(accesses[0].view.shape[:axes])
    loops, inner = loops_of(accesses, count), list(accesses)
    with ExitStack() as stack:
        if code.shared:
            # A loop over elements is not merged with others, so that it can be vectorised.
            most = len(loops) - (axes is None and bool(loops))
            cut = next((k for k in range(most) if turns(loops[:k]) >= _ENOUGH_TURNS), most)
            outer, loops = loops[:cut], loops[cut:]
            if cut == most and turns(outer) < turns(loops) // _ENOUGH_TURNS:
                inner = at_turn(inner, outer, stack.enter_context(code.loop(0, turns(outer))))
                turn = stack.enter_context(code.share(turns(loops), CACHE_LINE // 4))
                outer, loops = loops, []
            else:
                turn = stack.enter_context(code.share(turns(outer)))
            inner = at_turn(inner, outer, turn)
        for loop in loops:
            inner = at_turn(inner, [loop], stack.enter_context(code.loop(0, loop[0])))
        yield [access.inside(count) for access in inner]


def _type(buffer: Buffer) -> MemRefType:
    return MemRefType(f32, [buffer.size])


@dataclass(frozen=True)
class _Call:
    write: Callable[..., None]
    views: Sequence[View]
    settings: Sequence[Hashable]

    @property
    def buffers(self) -> list[Buffer]:
        return list(dict.fromkeys(view.buffer for view in self.views))


@dataclass(frozen=True)
class _Step:
    """Calls that are made in turn, once for each index of `repeats`."""

    calls: list[_Call]
    repeats: Shape = ()

    @property
    def buffers(self) -> list[Buffer]:
        return list(dict.fromkeys(buffer for call in self.calls for buffer in call.buffers))

    @property
    def work(self) -> int:
        """About how many elements the kernels visit."""
        return math.prod(self.repeats) * sum(v.size for call in self.calls for v in call.views)

    @property
    def is_large(self) -> bool:
        return self.work >= _WORTH_SHARING


class Program:
    """The kernel calls of a model. Kernels that differ only in their buffers are written once.

    If there is enough work, a team shares each large kernel, and its first member runs the others.
    """

    def __init__(self, name: str, lanes: int, choices: Mapping[str, int]) -> None:
        self.name, self.lanes, self.choices = name, lanes, choices
        self.kernels: dict[Hashable, FuncOp] = {}
        self._steps: list[_Step] = []

    def launch(
        self, write: Callable[..., None], views: Sequence[View], *settings: Hashable
    ) -> None:
        """Call the kernel that `write(code, accesses, *settings)` writes."""
        self._steps.append(_Step([_Call(write, views, settings)]))

    @contextmanager
    def repeating(self, repeats: Shape) -> Generator[None]:
        """Repeat the launches within, for each index of `repeats`. Views move by their `drift`."""
        first = len(self._steps)
        yield
        calls = [call for step in self._steps[first:] for call in step.calls]
        self._steps[first:] = [_Step(calls, repeats)]

    def _kernel(self, call: _Call, repeats: Shape, shared: bool) -> str:
        buffers = call.buffers
        places = [
            (buffers.index(v.buffer), v.buffer.size, v.shape, v.strides, v.offset, v.drift)
            for v in call.views
        ]
        if (key := (call.write, *places, call.settings, repeats, shared)) not in self.kernels:
            code = Kernel([*map(_type, buffers), *[INDEX] * bool(repeats)], self.lanes, shared)
            code.choices = self.choices
            accesses = [
                Access.of(Memory(code, code.block.args[place[0]]), view)
                for view, place in zip(call.views, places, strict=True)
            ]
            drifts = [view.drift or (0,) * len(repeats) for view in call.views]
            accesses = at_turn(accesses, merged(repeats, drifts), code.arguments[-1])
            call.write(code, accesses, *call.settings)
            expand_math(code.block)
            name = f"{self.name}.{call.write.__name__.lstrip('_')}{len(self.kernels)}"
            kernel = self.kernels[key] = function_from(name, code.block, ())
            kernel.attributes[KERNEL] = UnitAttr()
        return self.kernels[key].sym_name.data

    def finish(self, ports: Sequence[tuple[str, Buffer]]) -> FuncOp:
        """The function over the inputs and outputs, and then an arena for all other buffers."""
        outside = {buffer for _, buffer in ports}
        uses = [
            [b for b in step.buffers if b not in outside and b.values is None]
            for step in self._steps
        ]
        sizes = {b: round_up(4 * b.size, CACHE_LINE) for used in uses for b in used}
        offsets, size = plan_buffers(uses, sizes)
        arguments = [(name, _type(buffer)) for name, buffer in ports]
        code = Code([*arguments, ("arena", MemRefType(i8, [size or CACHE_LINE]))], self.lanes)
        *given, arena = code.block.args
        values: dict[Buffer, SSAValue] = {b: arg for (_, b), arg in zip(ports, given, strict=True)}

        def place(steps: Sequence[_Step]) -> None:
            for buffer in (b for step in steps for b in step.buffers if b not in values):
                if buffer.values is not None:
                    values[buffer] = code.table("", buffer.values).value
                else:
                    start = code.index(offsets[buffer]).value
                    values[buffer] = code.emit(memref.ViewOp(arena, start, [], _type(buffer))).value

        def run(steps: Sequence[_Step], shared: bool) -> None:
            for step in steps:
                place([step])
                with code.loop(0, math.prod(step.repeats)) if step.repeats else nullcontext() as k:
                    for call in step.calls:
                        operands = [values[b] for b in call.buffers] + ([k.value] if k else [])
                        name = self._kernel(call, step.repeats, shared)
                        code.builder.insert(CallOp(name, operands, []))
                        if shared:
                            code.barrier()

        if sum(step.work for step in self._steps if step.is_large) < _WORTH_A_TEAM:
            run(self._steps, shared=False)
            return function_from(self.name, code.block, ())
        leads = code.team()[0].equals(0)
        for large, group in itertools.groupby(self._steps, lambda step: step.is_large):
            place(steps := [*group])
            if large:
                run(steps, shared=True)
            else:
                with code.only_if(leads):
                    run(steps, shared=False)
                code.barrier()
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


def elementwise(
    code: Kernel, accesses: Sequence[Access], formula: Formula, results: int = 1
) -> None:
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


def padded(
    program: Program, view: View, padding: Shape, fill: float, order: Sequence[int] | None = None
) -> View:
    """A copy that is padded by (top, left, bottom, right) in the last two axes, in any `order`."""
    order = order or view.order
    if not any(padding) and order == view.order:
        return view
    (*planes, rows, columns), (top, left, bottom, right) = view.shape, padding
    result = View.new((*planes, top + rows + bottom, left + columns + right), order)
    middle = result.slice(-2, top, rows)
    margins = (
        *(result.slice(-2, *span) for span in ((0, top), (top + rows, bottom))),
        *(middle.slice(-1, *span) for span in ((0, left), (left + columns, right))),
    )
    views = [v.transpose(*result.order) for v in (middle.slice(-1, left, columns), view, *margins)]
    program.launch(_pad, [view for view in views if view.size], fill)
    return result


def _pad(code: Kernel, accesses: Sequence[Access], fill: float) -> None:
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


def _gather(code: Kernel, accesses: Sequence[Access], size: int, stride: int) -> None:
    with nest(code, accesses) as (result, source, indices):
        given = indices.load()
        index = ((given < size) & (given.like(-size) <= given)).select(given, given.like(0)).to(i32)
        valid = index.to(f32).equals(given)
        value = source.moved(code.index((index < 0).select(index + size, index)), stride).load()
        result.store(valid.select(value, value.like(math.nan)))
