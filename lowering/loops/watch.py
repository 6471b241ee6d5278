"""Watching a population for faults that can change a result, at a few instructions a neuron."""

from collections.abc import Callable, Mapping, Sequence

from xdsl.dialects.builtin import f32, i32

from ...dialects.neuron import InputOp, NetworkOp, Population, Signal
from ...dialects.neuron.models import HARMS, OUTPUT, SINKS
from ...dialects.scalar import Scalar
from ...interpreter.execution.alarms import LAST_TICK, watched_in
from ..analysis.ranges import Interval, input_range, settled_truths
from .code import Code, Memory

_SMALL_COUNTS = 15, 3, 1
ALARMS = "alarms"


def narrowed(network: NetworkOp) -> tuple[int, NetworkOp] | None:
    """A small count and a copy whose inputs stay within it, if that rules out every overflow."""
    ranges = [op.signal.range for op in network.all(InputOp)]
    if not all(each and each[0] >= 0 for each in ranges) or not _may_overflow(network):
        return None
    copy = network.clone()
    for most in _SMALL_COUNTS:
        for op in copy.all(InputOp):
            low, high = op.signal.range or (0, 0)
            op.signal = Signal.of(op.signal.shape, (min(low, most), min(high, most)))
        if not _may_overflow(copy):
            return most, copy
    return None


def _may_overflow(network: NetworkOp) -> bool:
    incoming, sources = network.incoming(), network.sources
    for op in watched_in(network):
        step = op.model.step(op.params, hazards=True)
        known = settled_truths(op, step, input_range(incoming[op.symbol], sources))
        if HARMS in step.results and known.get(step.results[HARMS], True):
            return True
    return False


class Watch:
    """Raises `alarms[index]` to the code of the first tick with such a fault.

    `x` is the range of the population's input. Checks that it settles are left out, and with them
    the model's own wrapping and clipping, which pays for those that remain.
    """

    def __init__(
        self, code: Code, op: Population, x: Interval, tick: Scalar, alarms: Memory, index: int
    ) -> None:
        self._code, self._alarms, self._index = code, alarms, index
        self.step = op.model.step(op.params, hazards=True)
        self.known = settled_truths(op, self.step, x)
        given = (key for key in (HARMS, SINKS) if key in self.step.results)
        self._hazards = {key for key in given if self.known.get(self.step.results[key], True)}
        self._now = (LAST_TICK - tick).at_least(1).to(i32)
        self._sunk = None
        if SINKS in self._hazards:
            self._sunk = code.buffer(f"{op.symbol}_sunk", i32, op.size, zeroed=True)

    @property
    def is_needed(self) -> bool:
        return bool(self._hazards)

    def over_row(
        self, size: int, update: Callable[[Scalar], tuple[Mapping[str, Scalar], Scalar]]
    ) -> None:
        """`update` takes a column, and gives its neuron's results and position."""
        none = self._now.like(0)

        def watched(column: Scalar, carried: Sequence[Scalar]) -> list[Scalar]:
            (results, at), worst = update(column), carried[0]
            if self._sunk:
                since = self._sunk[at].at_least(results[SINKS].select(self._now, none))
                self._sunk[at] = since
                worst = worst.at_least(results[OUTPUT].differs(0).select(since, none))
            if HARMS in self._hazards:
                worst = worst.at_least(results[HARMS].select(self._now, none))
            return [worst]

        (worst,) = self._code.fold(0, size, [none], watched)
        self._alarms[self._index] = self._alarms[self._index].at_least(worst.to(f32))
