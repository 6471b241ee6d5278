"""Choosing the step in which each signal is computed, and so what the states are.

A signal is found at the earliest step that its inputs allow. There the first values of all states
are known, but the states are not the source's: a decay is applied a step ahead, for one. So signals
are put off to where the source had them, as far as first values can be found that give the same.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from ...dialects import nn
from ...dialects.arrays import Tensor
from ...interpreter.evaluation import evaluate
from ..tracing.terms import Trace
from .cells import Cell, Unrolled
from .signals import Edge, Operand, Signal


def reached(edges: Sequence[Edge], follows: Callable[[Edge], bool] = bool) -> list[Signal]:
    found = dict.fromkeys(edge.signal for edge in edges)
    pending = list(found)
    while pending:
        fresh = [x.signal for x in pending.pop().edges if follows(x) and x.signal not in found]
        found |= dict.fromkeys(fresh)
        pending += fresh
    return list(found)


def gathered(operand: Operand, values: Sequence[Tensor]) -> Tensor:
    """An operand, from the signal that each edge reads."""
    fixed = np.float32(0) if operand.fixed is None else operand.fixed
    if not operand.edges:
        return np.broadcast_to(fixed, operand.shape)
    result = np.array(np.broadcast_to(fixed, operand.shape), np.float32)
    for edge, value in zip(operand.edges, values, strict=True):
        result.flat[edge.where] = value.flat[edge.index]
    return result


class Timing:
    def __init__(self, results: Sequence[Operand], trace: Trace, unrolled: Unrolled) -> None:
        self.outputs = [edge for operand in results for edge in operand.edges]
        self.signals = reached(self.outputs)
        self._readers = defaultdict[Signal, list[tuple[Signal | None, Edge]]](list)
        for reader, edge in self._edges():
            self._readers[edge.signal].append((reader, edge))
        self._before = _earlier_values(trace, unrolled)
        self._later: dict[Signal | None, int] = dict.fromkeys([None, *self.signals], 0)
        """By how many steps each signal is put off. None stands for the results."""
        self._later |= self._as_traced(trace) if trace.rounds else self._as_usual()
        self._settle(rising=True)
        self._solved: dict[Signal, Tensor] = {}
        while found := self._first_wrong():
            if self._solve(*found):
                continue
            wrong = found[0]
            self._later |= dict.fromkeys(reached([wrong], lambda x: bool(self._later[x.signal])), 0)
            self._settle(rising=False)

    def delay(self, reader: Signal | None, edge: Edge) -> int:
        return edge.delay + self._later[reader] - self._later[edge.signal]

    def first(self, edge: Edge, back: int) -> Tensor:
        """What an edge reads in place of its signal, this many steps before that begins."""
        signal, step = edge.signal, -self._later[edge.signal] - back
        values = np.zeros(int(np.prod(signal.shape)), np.float32)
        values = self._solved[signal].copy() if back == 1 and signal in self._solved else values
        for cell in signal.cells if back == 1 else ():
            values = self._before.get(cell, values).copy()
        for other in (*(x for _, x in self._readers[signal]), edge):
            if step in other.seen:
                values[other.index] = other.seen[step]
        return values.reshape(signal.shape)

    def _edges(self) -> Iterator[tuple[Signal | None, Edge]]:
        yield from ((None, edge) for edge in self.outputs)
        yield from ((signal, edge) for signal in self.signals for edge in signal.edges)

    def _as_traced(self, trace: Trace) -> dict[Signal, int]:
        """As the calls of a module fell into the rounds of its loop."""
        found: dict[Signal, int] = {}
        for signal in self.signals:
            cells = [cell for cell in signal.cells if cell.step and cell.value in trace.rounds]
            for rounds in zip(*(trace.rounds[cell.value] for cell in cells), strict=False):
                if len(gaps := {k - cell.step for k, cell in zip(rounds, cells, strict=True)}) == 1:
                    found.setdefault(signal, max(0, gaps.pop()))
        return found

    def _as_usual(self) -> dict[Signal, int]:
        """For a file, which does not say: a state decays, and feeds synapses, when it is read."""
        now, moved = set(reached(self.outputs, lambda edge: not edge.delay)), dict[Signal, int]()

        def is_early(x: Signal) -> bool:
            return x not in now and x.op is not None and not any(edge.delay for edge in x.edges)

        @cache
        def roots(x: Signal) -> frozenset[Signal]:
            if not (is_early(x) and _is_affine(x)):
                return frozenset([x])
            return frozenset[Signal]().union(*(roots(edge.signal) for edge in x.edges))

        def moves(x: Signal) -> bool:
            (first, *others) = sources = [edge.signal for edge in x.edges]
            if not _is_affine(x):
                decays = any(is_early(y) and _is_affine(y) and _is_scaling(y) for y in sources)
                return not isinstance(x.op, nn.ElementwiseOp) or (
                    isinstance(x.op, nn.MulOp) and decays
                )
            if not others and not _is_scaling(x):
                return len(self._readers[first]) > 1 or is_synaptic(x)
            return len(roots(x)) == 1 or is_synaptic(x)

        def is_synaptic(x: Signal) -> bool:
            return any(is_early(y) and not isinstance(y.op, nn.ElementwiseOp) for y in roots(x))

        candidates = [x for x in self.signals if is_early(x) and moves(x)]
        while fresh := [
            x
            for x in candidates
            if x not in moved and all(e.delay or y in moved for y, e in self._readers[x])
        ]:
            moved |= dict.fromkeys(fresh, 1)
        return moved

    def _settle(self, *, rising: bool) -> None:
        """No delay may be negative. With `rising`, readers first follow what they read."""
        later = self._later
        for lifts in (True, False)[not rising :]:
            while late := [
                (reader, edge)
                for reader, edge in self._edges()
                if self.delay(reader, edge) < 0 and not (lifts and reader is None)
            ]:
                for reader, edge in late:
                    if lifts:
                        later[reader] = max(later[reader], later[edge.signal] - edge.delay)
                    else:
                        later[edge.signal] = min(later[edge.signal], later[reader] + edge.delay)

    def _first_wrong(self) -> tuple[Edge, int] | None:
        """An edge that would now be given other values at some step than the source has there."""
        read = self._reader()
        seen = ((edge, step) for _, edge in self._edges() for step in edge.seen)
        return next((at for at in seen if not _is_right(read(*at), *at)), None)

    def _solve(self, edge: Edge, step: int) -> bool:
        """Find the first value of one state from what was computed from it, if that is affine."""
        for signal in reached([edge], lambda x: bool(self._later[x.signal])):
            if signal in self._solved or signal.shape != edge.signal.shape:
                continue
            wanted, given = np.zeros(int(np.prod(signal.shape))), list[Tensor]()
            wanted[edge.index] = edge.seen[step]
            for guess in (0, 1):
                self._solved[signal] = np.full(wanted.size, guess, np.float32)
                given.append(self._reader()(edge, step).reshape(-1).astype(np.float64))
            slope = given[1] - given[0]
            found = np.divide(wanted - given[0], slope, out=np.zeros(slope.size), where=slope != 0)
            # A first value is seldom written with more digits than these.
            for each in (np.char.mod("%.5g", found), found):
                self._solved[signal] = each.astype(np.float32)
                if _is_right(self._reader()(edge, step), edge, step):
                    return True
            del self._solved[signal]
        return False

    def _reader(self) -> Callable[[Edge, int], Tensor]:
        """Gives the signal that an edge reads at a step before the input reaches it."""

        @cache
        def value(signal: Signal, step: int) -> Tensor:
            assert signal.op is not None
            operands = [
                gathered(x, [read(e, step - e.delay) for e in x.edges]) for x in signal.operands
            ]
            return evaluate(signal.op, operands)[0]

        def read(edge: Edge, step: int) -> Tensor:
            back = -self._later[edge.signal] - step
            return self.first(edge, back) if back > 0 else value(edge.signal, step)

        return read


def _is_right(values: Tensor, edge: Edge, step: int) -> bool:
    return np.allclose(values.flat[edge.index], edge.seen[step], 1e-6, 0)


def _is_affine(signal: Signal) -> bool:
    return isinstance(signal.op, nn.AddOp | nn.SubOp) or _is_scaling(signal)


def _is_scaling(signal: Signal) -> bool:
    fixed = [not operand.edges for operand in signal.operands]
    return (
        any(fixed)
        if isinstance(signal.op, nn.MulOp)
        else isinstance(signal.op, nn.DivOp) and fixed[1]
    )


def _earlier_values(trace: Trace, unrolled: Unrolled) -> Mapping[Cell, Tensor]:
    """For cells that a module carried into its next round: what it began with in their place."""
    found: dict[Cell, Tensor] = {}
    for value, first in trace.firsts.items():
        if value not in unrolled.steps:
            continue
        numbers = unrolled.numbers(value)
        for cell, where, index in unrolled.parts(numbers)[0]:
            values = found.setdefault(cell, np.zeros(unrolled.elements(cell).size, np.float32))
            values[index] = np.broadcast_to(first, numbers.shape).flat[where]
    return found
