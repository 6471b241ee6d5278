"""A long run, as pieces of a moment each: between them Ctrl-C is heard and progress is shown."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from ...dialects.arrays import Tensor
from ...support.diagnostics import log
from ...support.memory import require_memory
from .executable import Executable, counting_samples_from
from .sparse import Listed, Signal

BRIEF = 2**35
"""So much `Executable.work` takes about a second at most."""
_SECONDS, _GROWTH, _BETWEEN_REPORTS = 0.25, 4, 2
_MOST_VALUES = 2**24
"""That a piece's inputs and results would hold as frames."""


class Gatherer(ABC):
    """Makes one result of [batch, steps, size] from its pieces."""

    @abstractmethod
    def __init__(self, shape: tuple[int, int, int]) -> None: ...

    @abstractmethod
    def add(self, sample: int, step: int, piece: Signal) -> None: ...

    @abstractmethod
    def result(self) -> Signal: ...


class _Dense(Gatherer):
    def __init__(self, shape: tuple[int, int, int]) -> None:
        self._whole = np.zeros(shape, np.float32)

    def add(self, sample: int, step: int, piece: Signal) -> None:
        part = self._whole[sample : sample + len(piece), step : step + piece.shape[1]]
        if isinstance(piece, Listed):
            part[piece.indices] = piece.values
        else:
            part[:] = piece

    def result(self) -> Tensor:
        return self._whole


class _Counts(Gatherer):
    def __init__(self, shape: tuple[int, int, int]) -> None:
        self._totals = np.zeros((shape[0], 1, shape[2]))

    def add(self, sample: int, step: int, piece: Signal) -> None:
        part = self._totals[sample : sample + len(piece), 0]
        if isinstance(piece, Listed):
            _, steps, size = piece.shape
            places = piece.cells // (steps * size) * size + piece.cells % size
            part += np.bincount(places, piece.values, part.size).reshape(part.shape)
        else:
            part += np.nansum(piece, axis=1, dtype=np.float64)

    def result(self) -> Tensor:
        return self._totals.astype(np.float32)


class _Events(Gatherer):
    def __init__(self, shape: tuple[int, int, int]) -> None:
        self._shape, self._parts = shape, [Listed.silent(shape)]

    def add(self, sample: int, step: int, piece: Signal) -> None:
        samples, steps, neurons = (piece := Listed.of(piece)).indices
        cells = ((samples + sample) * self._shape[1] + steps + step) * self._shape[2] + neurons
        self._parts.append(Listed(self._shape, cells, piece.values))

    def result(self) -> Listed:
        cells = np.concatenate([part.cells for part in self._parts])
        values = np.concatenate([part.values for part in self._parts], dtype=np.float32)
        order = np.argsort(cells, kind="stable")
        return Listed(self._shape, cells[order], values[order])


RESULTS: dict[str, type[Gatherer]] = {"dense": _Dense, "counts": _Counts, "events": _Events}


def run_in_pieces(
    executable: Executable, inputs: Sequence[Signal], result: str, threads: int
) -> list[Signal]:
    """Each result from its own step 0. Counts are [batch, 1, size]."""
    (batch, steps), ports = inputs[0].shape[:2], executable.outputs
    if result == "dense":
        size, hint = (
            4 * batch * steps * sum(port.size for port in ports),
            "ask for counts or events",
        )
        require_memory(size, f"a dense result of {batch * steps:,} steps", hint)
    gatherers = [RESULTS[result]((batch, steps, port.size)) for port in ports]
    listed = result != "dense" or executable.lists or any(isinstance(x, Listed) for x in inputs)
    for sample, tick, answers in _pieces(executable, inputs, listed, threads):
        for port, gatherer, y in zip(ports, gatherers, answers, strict=True):
            start, stop = max(0, port.lag - tick), max(0, port.lag + steps - tick)
            if start < min(stop, y.shape[1]):
                is_whole = not start and stop >= y.shape[1]
                gatherer.add(sample, tick + start - port.lag, y if is_whole else y[:, start:stop])
    return [gatherer.result() for gatherer in gatherers]


def _pieces(
    executable: Executable, inputs: Sequence[Signal], listed: bool, threads: int
) -> Iterator[tuple[int, int, list[Signal]]]:
    """The results of whole samples, or else of some ticks, after their first sample and tick."""
    batch, steps = inputs[0].shape[:2]
    ticks = steps + max((port.lag for port in executable.outputs), default=0)
    framed = [p for p in executable.inputs if not executable.reads_lists or p.copies or p.unit]
    width = max(1, sum(port.wires for port in (*framed, *executable.outputs)))
    most = _MOST_VALUES // width if listed else batch * ticks
    pace, first = Pace(min(most, BRIEF // max(1, executable.work)), batch * ticks, most), 0
    while first < batch and ticks:
        count = min(batch - first, max(pace.room // ticks, threads))
        is_whole = count * ticks <= pace.room or not executable.resumes
        state, tick = None if is_whole else executable.new_run(count, listed), 0
        while tick < ticks:
            stop = ticks if is_whole else min(ticks, tick + max(1, pace.room // count))
            given = [x[first : first + count, min(tick, steps) : stop] for x in inputs]
            silence = stop - tick - given[0].shape[1]
            with counting_samples_from(first):
                answers = executable.advance_signals(given, silence, state, threads, listed=listed)
            yield first, tick, answers
            pace.passed(count * (stop - tick))
            tick = stop
        first += count


class Pace:
    """`room` is how many of the `total` ticks or samples the next piece should have.

    It starts as given, and then follows the time that pieces take, up to `most`.
    """

    def __init__(self, room: int, total: int, most: float = math.inf) -> None:
        self.room, self._total, self._most, self._done = max(1, room), total, most, 0
        self._began = self._reported = time.monotonic()

    def passed(self, count: int) -> None:
        now, is_first = time.monotonic(), not self._done
        self._done += count
        # The first piece's time may be that of compiling.
        if not is_first:
            fitting = count * _SECONDS / max(now - self._began, 1e-6)
            self.room = max(1, int(min(self._most, fitting, _GROWTH * self.room)))
        self._began = now
        if now - self._reported > _BETWEEN_REPORTS:
            self._reported = now
            log.info("%d%% of the run", 100 * self._done // self._total)

    def spans(self, least: int = 1) -> Iterator[slice]:
        while (start := self._done) < self._total:
            yield slice(start, stop := min(self._total, start + max(self.room, least)))
            self.passed(stop - start)
