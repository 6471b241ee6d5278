"""Joining the cells of successive steps into signals, each of which one op gives at every step.

The last step of a signal says what its op reads, and each earlier one must read the same, as many
steps back. Where that lies before the first step it finds constants: the first values of states.
"""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from typing import Any

import numpy as np
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ...dialects import nn
from ...dialects.arrays import Array, Shape, Tensor
from ..tracing.terms import LARGEST
from .cells import (
    FOREIGN,
    Cell,
    Fixed,
    MixingError,
    Part,
    Recipe,
    RollError,
    TooShortError,
    Unrolled,
    Use,
)

_NEUTRAL: dict[type, float] = {
    nn.AddOp: 0,
    nn.MulOp: 1,
    nn.MaximumOp: -LARGEST,
    nn.MinimumOp: LARGEST,
}
"""For the ops whose operands may come in either order: the one that changes nothing."""
_LOOK_AHEAD, _MOST_LAG = 6, 2


@dataclass(eq=False)
class Edge:
    """The flat places `where` of an operand hold the elements `index` of an earlier signal."""

    signal: Signal
    delay: int
    where: Tensor
    index: Tensor
    seen: dict[int, Tensor] = field(default_factory=dict[int, Tensor])
    """What stands there in place of the signal's steps before 0."""


@dataclass(eq=False)
class Operand:
    shape: Shape
    edges: list[Edge]
    fixed: Tensor | None = None
    """Constants for the places that no edge fills. They broadcast to the shape."""
    source: SSAValue | None = None


@dataclass(eq=False)
class Signal:
    shape: Shape
    cells: set[Cell] = field(default_factory=set[Cell])
    op: nn.TensorOp | None = None
    """An op of its kind and shapes, which stands in no block. An input has none."""
    operands: list[Operand] = field(default_factory=list[Operand])

    @property
    def edges(self) -> Iterator[Edge]:
        return (edge for operand in self.operands for edge in operand.edges)

    @property
    def latest(self) -> Cell:
        return max(self.cells, key=lambda cell: cell.step)

    def compute(
        self, kind: type[nn.TensorOp], properties: Mapping[str, Attribute], *operands: Operand
    ) -> None:
        args = Block(arg_types=[nn.tensor(operand.shape) for operand in operands]).args
        self.op, self.operands = kind.of(*args, **properties), list(operands)


def _all_of(signal: Signal, delay: int = 0) -> Operand:
    places = np.arange(int(np.prod(signal.shape)))
    return Operand(signal.shape, [Edge(signal, delay, places, places)])


def _maker(cell: Cell) -> Operation | None:
    return cell.value.owner if isinstance(cell.value.owner, Operation) else None


class Roller:
    def __init__(self, unrolled: Unrolled) -> None:
        self._cells, self._last = unrolled, unrolled.length - 1
        self._owners: dict[Cell, Signal] = {}
        self._finals: dict[Cell, Signal] = {}
        """The signals of what is computed once, after the last step."""
        self._pending: list[tuple[int, int, Signal, list[Cell]]] = []
        self._order, self._look = count(), cache(self._looks)
        self.inputs: list[Signal] = []
        for arg in unrolled.inputs:
            cells = {Cell(arg, step) for step in range(unrolled.length)}
            self.inputs.append(Signal(unrolled.shape(Cell(arg, 0)), cells))
            self._owners |= dict.fromkeys(cells, self.inputs[-1])

    def over_time(self, steps: Sequence[Tensor], at: Operation | None) -> Operand:
        """What gives these elements, which are listed for each step."""
        operand = self._outline(steps[-1], self._last, at)
        self._match(operand, dict(enumerate(steps)), at)
        self._drain()
        return operand

    def _drain(self) -> None:
        while self._pending:
            *_, signal, cells = heapq.heappop(self._pending)
            latest, at = max(cells, key=_step_of), _maker(max(cells, key=_step_of))
            if signal.op is None:
                if len(cells) < 2:
                    raise TooShortError("too few of its steps are alike to tell how it goes on", at)
                kind, properties, last = self._cells.recipe(latest)
                signal.compute(kind, properties, *(self._outline(x, latest.step, at) for x in last))
            uses = {cell.step: self._like(signal, cell) for cell in cells}
            for k, operand in enumerate(signal.operands):
                self._match(operand, {step: own[k] for step, own in uses.items()}, at)

    def _recipe(self, cell: Cell) -> Recipe | None:
        return _maker(cell) and self._cells.recipe(cell)

    def _like(self, signal: Signal, cell: Cell) -> Sequence[Use]:
        """A cell's operands, in the order of the signal's."""
        assert signal.op is not None
        kind, recipe = type(signal.op), self._recipe(cell)
        early = [any(edge.delay > cell.step for edge in x.edges) for x in signal.operands]
        fixed = [before or not x.edges for before, x in zip(early, signal.operands, strict=True)]
        is_same = recipe and (recipe.kind, dict(recipe.properties)) == (kind, signal.op.properties)
        # A first step may take its input as it is, where the others add it to what they have.
        passes_on = kind in _NEUTRAL and any(early) and not all(fixed)
        if passes_on and (not recipe or not is_same or self._is_shared(cell, signal, recipe)):
            own = self._cells.numbers(cell.value).flat[self._cells.elements(cell)]
            neutral = Fixed(np.array(_NEUTRAL[kind], np.float32), signal.shape)
            return [neutral if before else own.reshape(signal.shape) for before in early]
        if recipe and is_same and kind is nn.ReduceSumOp and early[0]:
            return [_padded(recipe.operands[0], signal.operands[0], cell.step)]
        if not recipe or not is_same:
            raise self._differs(cell.step, _maker(cell))
        swapped = kind in _NEUTRAL and fixed != [*map(self._is_fixed, recipe.operands)]
        return recipe.operands[::-1] if swapped and fixed[0] != fixed[1] else recipe.operands

    def _is_shared(self, cell: Cell, signal: Signal, recipe: Recipe) -> bool:
        """Whether a cell of the signal's kind is rather that of the operand that is not delayed."""
        uses = self._cells.recipe(later := signal.latest).operands
        cells = (part.cell for use in uses for part in self._cells.parts(use)[0])
        source = next(other for other in cells if other.step == later.step)
        adds_nothing = not any(map(self._is_fixed, recipe.operands))
        return adds_nothing or self._look(cell, 2) == self._look(source, 2)

    def _is_fixed(self, use: Use) -> bool:
        return isinstance(use, Fixed) or not self._cells.parts(use)[0]

    def _differs(self, step: int, at: Operation | None) -> RollError:
        return RollError(f"step {step} is computed in another way than the later ones", at)

    def _parts(self, use: Use, step: int, at: Operation | None) -> tuple[list[Part], Operand]:
        """The cells in an operand, and the operand with only its constants."""
        if isinstance(use, Fixed):
            return [], Operand(use.shape, [], use.values, use.source)
        parts, where, values = self._cells.parts(use)
        if (latest := max((part.cell.step for part in parts), default=step)) == FOREIGN:
            raise MixingError("it mixes the samples of a batch", _maker(max(parts, key=_step).cell))
        if latest > self._last:
            hint = "pad a convolution over time only before the first step"
            raise RollError("it runs on for some steps after its input has ended", at, hint=hint)
        if latest > step:
            raise RollError(f"its result for step {step} needs the input of step {latest}", at)
        fixed = np.zeros(use.shape, np.float32)
        fixed.flat[where] = values
        return parts, Operand(use.shape, [], fixed if where.size else None)

    def _outline(self, use: Use, step: int, at: Operation | None) -> Operand:
        """The operand as a signal's last step has it. Its edges lead to empty signals as yet."""
        parts, operand = self._parts(use, step, at)
        if step and operand.fixed is not None and any(not part.cell.step for part in parts):
            raise TooShortError(f"it looks back over more than {step} steps", at)
        for cell, where, index in parts:
            signal = Signal(self._cells.shape(cell))
            operand.edges.append(Edge(signal, step - cell.step, where, index))
        return operand

    def _match(self, operand: Operand, uses: Mapping[int, Use], at: Operation | None) -> None:
        """Hold the operand to these steps, and give the cells that they read to its signals."""
        found = {step: self._follow(operand, use, step, at) for step, use in sorted(uses.items())}
        for k, edge in enumerate(operand.edges):
            cells = [cell for own in found.values() if isinstance(cell := own[k], Cell)]
            edge.seen |= {
                step - edge.delay: x
                for step, own in found.items()
                if not isinstance(x := own[k], Cell)
            }
            if not edge.signal.cells:
                # A first step that only passes a value on shares its cell with another signal.
                known = (self._owners.get(x) for x in cells[::-1] if x.step or not cells[1:])
                edge.signal = next(filter(None, known), edge.signal)
            self._add(edge.signal, [cell for cell in cells if cell not in edge.signal.cells])

    def _follow(
        self, operand: Operand, use: Use, step: int, at: Operation | None
    ) -> list[Cell | Tensor]:
        """For each edge: the cell that it reads at this step, or the constants in its place."""
        if use.shape != operand.shape:
            raise self._differs(step, at)
        if isinstance(use, Fixed) and not operand.edges:
            own, constants = list[Part](), use.values
        else:
            own, where, values = self._cells.parts(use)
            (constants := np.zeros(use.shape, np.float32)).flat[where] = values
        by_place, found = {part.where[0]: part for part in own}, list[Cell | Tensor]()
        for edge in operand.edges:
            now, wanted = by_place.pop(edge.where[0], None), step - edge.delay
            if now is None and wanted < 0:
                found.append(constants.flat[edge.where])
                constants.flat[edge.where] = 0
            elif now and now.cell.step == wanted and _same(now[1:], (edge.where, edge.index)):
                found.append(now.cell)
            else:
                raise self._differs(step, at)
        if by_place:
            raise self._differs(step, at)
        if operand.fixed is not None and not (constants == operand.fixed).all():
            raise RollError("it uses a value that changes with the number of the step", at)
        return found

    def _add(self, signal: Signal, cells: list[Cell]) -> None:
        if not cells:
            return
        if signal in self.inputs:
            raise self._differs(cells[0].step, _maker(cells[0]))
        signal.cells.update(cells)
        for cell in cells:
            self._owners.setdefault(cell, signal)
        heapq.heappush(
            self._pending, (-max(map(_step_of, cells)), next(self._order), signal, cells)
        )

    def at_the_end(self, use: Use, at: Operation | None, latest: int = 0) -> Operand:
        """What gives, at each step, what these elements would hold if it were the last."""
        parts, operand = self._parts(use, self._last, at)
        latest = max([latest, *map(_step, parts)])
        for cell, where, index in parts:
            if signal := self._owners.get(cell) or self._recurring(cell):
                operand.edges.append(
                    Edge(self._as_mean(signal), self._last - cell.step, where, index)
                )
                continue
            if cell.step < latest - _MOST_LAG:
                message = f"it weighs step {cell.step} apart from the others, for one result"
                raise RollError(message, at, hint="a readout may sum, average or take the maximum")
            if cell not in self._finals:
                self._finals[cell] = self._final(cell, latest)
            operand.edges.append(Edge(self._finals[cell], 0, where, index))
        return operand

    def is_state(self, use: Use) -> bool:
        """Whether these elements are a layer's own at its last step, and no readout."""
        cells = [part.cell for part in self._cells.parts(use)[0]]
        return all(any(x in self._owners for x in self._chain(cell)) for cell in cells)

    def _final(self, cell: Cell, latest: int) -> Signal:
        signal, at = Signal(self._cells.shape(cell), {cell}), _maker(cell)
        kind, properties, uses = self._cells.recipe(cell)
        if issubclass(kind, nn.ReduceOp) and (steps := self._along_time(uses[0])):
            extra, is_sum = len(steps) - self._cells.length, kind is nn.ReduceSumOp
            each, so_far = self.over_time(steps[extra:], at), _all_of(signal, 1)
            # A record may begin with the first state, before any step.
            firsts = [self._cells.parts(x)[2] for x in steps[:extra]]
            neutral = np.full(so_far.edges[0].where.size, 0 if is_sum else -LARGEST, np.float32)
            so_far.edges[0].seen[-1] = (np.sum if is_sum else np.max)([neutral, *firsts], axis=0)
            each.shape = signal.shape
            signal.compute(nn.AddOp if is_sum else nn.MaximumOp, {}, so_far, each)
            return signal
        signal.compute(kind, properties, *(self.at_the_end(use, at, latest) for use in uses))
        # A mean over another axis may divide by the same number, but it has no total under it.
        if (total := self._per_step(signal)) and (
            kind is nn.DivOp or _is_total(total.edges[0].signal)
        ):
            signal.compute(nn.DivOp, {}, total, _all_of(_counter(signal.shape)))
        return signal

    def _per_step(self, signal: Signal) -> Operand | None:
        """What a signal divides by the number of steps, if it does that."""
        length = np.float32(self._cells.length)
        factors: dict[type, tuple[Any, ...]] = {
            nn.DivOp: (None, length),
            nn.MulOp: (1 / length, 1 / length),
        }
        for k, factor in enumerate(factors.get(type(signal.op), ())):
            if not (own := signal.operands[k]).edges and factor and (own.fixed == factor).all():
                return signal.operands[1 - k]
        return None

    def _as_mean(self, signal: Signal) -> Signal:
        """A total of terms that were each divided by the number of steps, over any other number."""
        terms = [edge.signal for edge in signal.edges if edge.signal is not signal]
        if not _is_total(signal) or len(terms) != 1 or not self._per_step(terms[0]):
            return signal
        total, mean = Signal(signal.shape), Signal(signal.shape)
        length = Operand(signal.shape, [], np.array(self._cells.length, np.float32))
        total.compute(nn.MulOp, {}, _all_of(signal), length)
        mean.compute(nn.DivOp, {}, _all_of(total), _all_of(_counter(signal.shape)))
        return mean

    def _along_time(self, use: Use) -> list[Tensor]:
        """The elements for each step, if the last axis runs over all of them."""
        if isinstance(use, Fixed) or (extra := use.shape[-1] - self._cells.length) not in (0, 1):
            return []
        steps = list(np.moveaxis(use, -1, 0))
        before, last = (max(map(_step, self._cells.parts(x)[0]), default=-1) for x in steps[-2:])
        return steps if before < last and all(map(self._is_fixed, steps[:extra])) else []

    def _recurring(self, cell: Cell) -> Signal | None:
        """The signal of a cell that is computed from its own like at the step before."""
        if len(chain := self._chain(cell)) < 2:
            return None
        known = next((self._owners[x] for x in chain if x in self._owners), None)
        signal = known or Signal(self._cells.shape(cell))
        self._add(signal, [x for x in chain if x not in signal.cells])
        self._drain()
        return signal

    def _chain(self, cell: Cell) -> list[Cell]:
        chain = [cell]
        while chain[-1] not in self._owners and (before := self._before(chain[-1])):
            chain.append(before)
        return chain

    def _before(self, cell: Cell) -> Cell | None:
        pending, seen, looks = deque([cell]), {cell}, self._look(cell, _LOOK_AHEAD)
        while pending:
            other = pending.popleft()
            if other.step == cell.step - 1 and self._look(other, _LOOK_AHEAD) == looks:
                return other
            recipe = self._recipe(other)
            for use in recipe.operands if recipe else ():
                for part in () if isinstance(use, Fixed) else self._cells.parts(use)[0]:
                    if part.cell not in seen and cell.step - 1 <= part.cell.step <= cell.step:
                        seen.add(part.cell)
                        pending.append(part.cell)
        return None

    def _looks(self, cell: Cell, depth: int) -> Hashable:
        """How a cell is computed within its step, which is the same for all cells of a signal."""
        if (recipe := self._recipe(cell)) is None or not depth:
            return recipe and recipe.kind
        operands: list[Hashable] = []
        for use in recipe.operands:
            if isinstance(use, Fixed):
                operands.append(Array.of(use.values).data.digest)
                continue
            for other, _, index in self._cells.parts(use)[0]:
                own = cell.step - other.step or self._look(other, depth - 1)
                operands.append((own, index[0], index.size))
        return hash((recipe.kind, *operands))


def _padded(use: Use, operand: Operand, step: int) -> Use:
    """The terms of a sum over a queue that is still filling, with zeros for those that it lacks."""
    there = np.ones(operand.shape, bool)
    for edge in operand.edges:
        there.flat[edge.where] = edge.delay <= step
    if isinstance(use, Fixed) or use.size != there.sum():
        return use
    (whole := np.zeros(operand.shape, use.dtype))[there] = use.reshape(-1)
    return whole


def _is_total(signal: Signal) -> bool:
    return isinstance(signal.op, nn.AddOp) and any(edge.signal is signal for edge in signal.edges)


def _counter(shape: Shape) -> Signal:
    signal = Signal(shape)
    signal.compute(nn.AddOp, {}, _all_of(signal, 1), Operand(shape, [], np.ones((), np.float32)))
    return signal


def _step(part: Part) -> int:
    return part.cell.step


def _step_of(cell: Cell) -> int:
    return cell.step


def _same(first: Sequence[Tensor], second: Sequence[Tensor]) -> bool:
    return all(map(np.array_equal, first, second))
