"""The loops of a large network as small functions, each of which serves all layers that are alike.

Each part of a tick is sketched. Parts that come out as the same ops share one kernel, and
whatever differs among them becomes its arguments: buffers, tables, sizes and parameters. The main
function reads those from a table, so it grows with the kinds of layer and not with their number.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Generator, Hashable, Iterable, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from operator import attrgetter

import numpy as np
from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    FloatAttr,
    IntegerAttr,
    MemRefType,
    UnitAttr,
    f32,
    i8,
    i32,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import Rewriter
from xdsl.utils.hints import isa

from ...dialects.arrays import CACHE_LINE, Tensor, aligned_zeros
from ...dialects.functions import KERNEL
from ...dialects.loops import dtype_of, type_of
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import Scalar, insert_like
from .code import Code, Index, Memory, named, round_up
from .sketch import Note, Sketch, StandIn

# A larger table is not worth copying into the pool, and its layer deserves code of its own.
_LARGEST_POOLED = 2**24
_STATE, _SCRATCH, _TABLES = "state", "scratch", "tables"
_DIVISIONS = {"arith.divui", "arith.remui", "arith.divsi", "arith.remsi"}


class NetworkCode(Code):
    """A network's ticks, written out in one function. That is the fastest for a few layers."""

    kernels: Sequence[func.FuncOp] = ()
    """The functions that it calls."""

    @contextmanager
    def block_of_ticks(self, start: Index, stop: Scalar) -> Generator[None]:
        """Holds the parts that run once for these ticks, and the loops over them."""
        self._start, self._stop = start, stop
        yield

    @contextmanager
    def each_tick(self) -> Generator[Scalar]:
        """Holds the parts that advance together, tick by tick."""
        with self.loop(self._start, self._stop) as step:
            yield step

    @contextmanager
    def part(self, name: str) -> Generator[None]:
        """Holds ops within a block of ticks. Only memory may pass from one part to another."""
        yield


@dataclass(frozen=True)
class _Piece:
    """A buffer or table of `size` elements, which starts `offset` bytes into a pool."""

    pool: str
    offset: int
    element: Attribute
    size: int

    @property
    def type(self) -> MemRefType:
        return MemRefType(self.element, [self.size])

    @property
    def end(self) -> int:
        return self.offset + round_up(self.size * dtype_of(self.element).itemsize, CACHE_LINE)


@dataclass(eq=False)
class _Part:
    """Its constants, its pieces of memory, and the `others` of the main function that it uses."""

    words: list[int] = field(default_factory=list[int])
    pieces: dict[SSAValue, _Piece] = field(default_factory=dict[SSAValue, _Piece])
    others: tuple[SSAValue, ...] = ()


@dataclass(eq=False)
class _Kind:
    """Parts that are alike, with the name and the ops of the first."""

    name: str
    body: Block
    parts: list[_Part]


class SharedCode(NetworkCode):
    """A network's ticks as calls of shared kernels, over pools of state, scratch and tables."""

    BUILDER = Sketch

    def __init__(self, name: str, arguments: Sequence[tuple[str, Attribute]], lanes: int) -> None:
        super().__init__(arguments, lanes)
        self._name = name
        self._pieces: dict[SSAValue, _Piece] = {}
        self._ends = {_STATE: 0, _SCRATCH: 0, _TABLES: 0}
        self._contents: list[tuple[int, Tensor]] = []
        self._kinds: dict[Hashable, _Kind] = {}
        self._labels: dict[Hashable, str] = {}
        self._cached_label = lru_cache(4096)(self._label)
        self._stages: list[tuple[bool, list[_Part]]] = []
        """Runs of parts, each with whether it repeats at every tick."""
        self._repeats, self._step = False, StandIn(INDEX)

    def buffer(self, name: str, element: Attribute, size: int, *, zeroed: bool) -> Memory:
        return self._piece(name, _STATE if zeroed else _SCRATCH, element, size)

    def table(self, name: str, values: Tensor) -> Memory:
        if values.nbytes > _LARGEST_POOLED:
            return super().table(name, values)
        self._contents.append((self._ends[_TABLES], values))
        return self._piece(name, _TABLES, type_of(values.dtype), values.size)

    def _piece(self, name: str, pool: str, element: Attribute, size: int) -> Memory:
        piece = _Piece(pool, self._ends[pool], element, size)
        value = StandIn(_memory_of(element))
        self._pieces[value], self._ends[pool] = piece, piece.end
        return Memory(self, named(value, name))

    def _copy(self, op: Operation, copies: dict[SSAValue, SSAValue]) -> None:
        results = insert_like(self.builder, op, [copies.get(v, v) for v in op.operands])
        copies.update(zip(op.results, results, strict=True))

    @contextmanager
    def block_of_ticks(self, start: Index, stop: Scalar) -> Generator[None]:
        yield
        self._write_calls(self.index(start), stop)

    @contextmanager
    def each_tick(self) -> Generator[Scalar]:
        self._repeats = True
        self._stages.append((True, []))
        yield Scalar(self.builder, self._step)
        self._repeats = False

    @contextmanager
    def part(self, name: str) -> Generator[None]:
        sketch = self.builder
        assert isinstance(sketch, Sketch)
        body = sketch.begin()
        yield
        sketch.end(func.ReturnOp())
        form, part = self._form_of(sketch.notes())
        if kind := self._kinds.get(form):
            body.drop_all_references()
        else:
            sketch.build()
            kind = self._kinds[form] = _Kind(name, body, [])
        kind.parts.append(part)
        if not self._repeats:
            self._stages.append((False, []))
        self._stages[-1][1].append(part)

    def _form_of(self, notes: Iterable[Note]) -> tuple[Hashable, _Part]:
        """What some ops have in common with all like them, and the rest."""
        numbers, form, part = dict[SSAValue, int](), list[Hashable](), _Part()
        words: dict[SSAValue, int] = {}
        for op, operands, results in notes:
            for value in operands:
                if (number := numbers.get(value)) is None:
                    number = numbers[value] = len(numbers)
                    if piece := self._pieces.get(value):
                        part.pieces[value] = piece
                    else:
                        part.others += (value,)
                    form.append((piece.pool, piece.element) if piece else value.type)
                form.append(number)
            label, word = self._cached_label(op)
            form.append(label)
            if word is not None:
                words[results[0]] = word
            elif op.name in _DIVISIONS:  # To divide by a variable is slow.
                form.append(words.get(operands[1]))
            for value in results:
                numbers[value] = len(numbers)
        part.words = [*words.values()]
        return tuple(form), part

    def _label(self, op: Operation) -> tuple[str, int | None]:
        """What stands for an op's kind and settings, and the word that may differ."""
        word = _word_of(op)
        key = op.name, *op.result_types, *(op.properties.items() if word is None else ())
        return self._labels.setdefault(key, f"op{len(self._labels)}"), word

    def _write_calls(self, start: Scalar, stop: Scalar) -> None:
        """Loop over the stages, their ticks and their parts, each of which has a row of words."""
        kernels = [
            _Kernel(f"{self._name}.{number}.{kind.name}", kind)
            for number, kind in enumerate(self._kinds.values())
        ]
        self.kernels = [kernel.function for kernel in kernels]
        rows = {
            part: [k, *row] for k, each in enumerate(kernels) for part, row in each.rows.items()
        }
        order = [rows[part] for _, parts in self._stages for part in parts]
        lists = {
            "words": itertools.chain(*order),
            "rows": itertools.accumulate(map(len, order), initial=0),
            "stages": itertools.accumulate((len(parts) for _, parts in self._stages), initial=0),
            "repeats": (repeats for repeats, _ in self._stages),
        }
        words, starts, firsts, repeats = (
            Code.table(self, name, np.fromiter(values, np.int64)) for name, values in lists.items()
        )
        given = self._pools([view for kernel in kernels for view in kernel.views])
        with self.loop(0, len(self._stages)) as stage:
            end = repeats[stage].differs(0).select(stop, start + 1)
            with self.loop(start, end) as step, self.loop(firsts[stage], firsts[stage + 1]) as k:
                row, given[self._step] = starts[k].to(INDEX), step.value
                calls = [partial(kernel.call, words, row + 1, given) for kernel in kernels]
                _choose(self, words[row], calls)

    def _pools(self, views: Sequence[_Piece]) -> dict[Hashable, SSAValue]:
        sizes = {pool: max(end, CACHE_LINE) for pool, end in self._ends.items()}
        for view in views:
            sizes[view.pool] = max(sizes[view.pool], view.end)
        tables = aligned_zeros(sizes[_TABLES], np.int8)
        while self._contents:
            offset, values = self._contents.pop()
            tables[offset : offset + values.nbytes] = values.ravel().view(np.int8)
        return {
            _STATE: self.argument(_STATE, i8, sizes[_STATE], zeroed=True).value,
            _SCRATCH: self.argument(_SCRATCH, i8, sizes[_SCRATCH], zeroed=False).value,
            _TABLES: super().table(_TABLES, tables).value,
        }


class _Kernel:
    """The function of a kind, and the row of words with which each of its parts calls it.

    A row holds which of the `_others` to pass, each constant that varies, and each piece's offset.
    """

    def __init__(self, name: str, kind: _Kind) -> None:
        body, parts = kind.body, kind.parts
        self._others = {each: k for k, each in enumerate(dict.fromkeys(p.others for p in parts))}
        # Each piece is seen at the length of the longest that it stands for, which must fit too.
        self.views = [
            replace(max(alike, key=attrgetter("offset")), size=max(each.size for each in alike))
            for alike in zip(*(part.pieces.values() for part in parts), strict=True)
        ]
        varying: dict[tuple[Attribute, tuple[int, ...]], list[Operation]] = {}
        constants = [op for op in body.walk() if _word_of(op) is not None]
        for op, *words in zip(constants, *(part.words for part in parts), strict=True):
            if len(set(words)) > 1:
                varying.setdefault((op.results[0].type, tuple(words)), []).append(op)
        self._numbers = [type for type, _ in varying]
        self.rows = {
            part: [
                self._others[part.others],
                *(words[k] for _, words in varying),
                *(piece.offset for piece in part.pieces.values()),
            ]
            for k, part in enumerate(parts)
        }

        arguments: dict[SSAValue, SSAValue] = {}
        for (type, _), alike in varying.items():
            argument = body.insert_arg(type, len(body.args))
            for op in alike:
                Rewriter.replace_op(op, [], [argument])
        types = [*(view.type for view in self.views), *(value.type for value in parts[0].others)]
        for value, type in zip((*parts[0].pieces, *parts[0].others), types, strict=True):
            arguments[value] = body.insert_arg(type, len(body.args))
            arguments[value].name_hint = value.name_hint or None
        for op in body.walk():
            op.operands = [arguments.get(value, value) for value in op.operands]
        self.function = func.FuncOp(name, (body.arg_types, ()), Region(body))
        self.function.attributes[KERNEL] = UnitAttr()

    def call(self, words: Memory, row: Scalar, given: Mapping[Hashable, SSAValue]) -> None:
        code, read = words.code, (words[row + k] for k in itertools.count())
        choice, operands = next(read), list[SSAValue]()
        for type, word in zip(self._numbers, read, strict=False):
            number = code.emit(arith.BitcastOp(word.to(i32).value, f32)) if type == f32 else word
            operands.append(number.to(type).value)
        # Made here and not in the kernel, where LLVM then knows that they do not overlap.
        for view, word in zip(self.views, read, strict=False):
            made = memref.ViewOp(given[view.pool], word.to(INDEX).value, [], view.type)
            operands.append(code.emit(made).value)

        def call_with(others: Sequence[SSAValue]) -> None:
            all = [*operands, *(given.get(value, value) for value in others)]
            code.builder.insert(func.CallOp(self.function.sym_name.data, all, []))

        _choose(code, choice, [partial(call_with, others) for others in self._others])


def _choose(
    code: Code, choice: Scalar, cases: Sequence[Callable[[], None]], first: int = 0
) -> None:
    """Write a branch to the case at the place `choice - first`."""
    if not (half := len(cases) // 2):
        return cases[0]()
    lower = partial(_choose, code, choice, cases[:half], first)
    upper = partial(_choose, code, choice, cases[half:], first + half)
    code.branch(choice < first + half, lower, upper)


@cache
def _memory_of(element: Attribute) -> MemRefType:
    return MemRefType(element, [DYNAMIC_INDEX])


def _word_of(op: Operation) -> int | None:
    """The bits of a constant that like parts may differ in."""
    if not isinstance(op, arith.ConstantOp) or op.result.type not in (INDEX, i32, i64, f32):
        return None
    if isa(op.value, FloatAttr):
        return np.float32(op.value.value.data).view(np.int32).item()
    return op.value.value.data if isa(op.value, IntegerAttr) else None
