"""The range of each value in the step of a population that computes in integers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple, TypeAlias

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, IntegerType, i1
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.utils.hints import isa

from ...dialects.arrays import Tensor
from ...dialects.neuron import InFixedPoint, NetworkOp, NeuronModel, Population, Projection, Source
from ...dialects.neuron.models import Step
from ...dialects.scalar import predicate_of
from ..neuron import algebra

_ROUNDS, _MOST_TOGETHER = 40, 32
_MOST_APART = 1024
"""The neurons of a larger population share one range, which is quicker."""


class Interval(NamedTuple):
    """The least and the greatest value, for each neuron. A truth value is 0 or 1."""

    low: Tensor
    high: Tensor

    @staticmethod
    def of(*values: Tensor | float) -> "Interval":
        first, *rest = (np.asarray(value, np.float64) for value in values)
        return Interval(reduce(np.minimum, rest, first), reduce(np.maximum, rest, first))

    @staticmethod
    def of_type(value: SSAValue) -> "Interval":
        return _whole_range(value.type)

    def within(self, other: "Interval") -> Tensor:
        return (other.low <= self.low) & (self.high <= other.high)


@lru_cache
def _whole_range(type: Attribute) -> Interval:
    if type == i1:
        return Interval.of(0, 1)
    half = 2.0 ** (type.bitwidth - 1) if isa(type, IntegerType) else np.inf
    return Interval.of(-half, half - 1)


def input_range(incoming: Sequence[Projection], sources: Mapping[str, Source]) -> Interval:
    """The most that the synapses can bring in one step, to any one input."""
    low = high = np.zeros(())
    for op in incoming:
        if op.is_plastic or (sent := sources[op.pre].signal.range) is None:
            return Interval.of(-np.inf, np.inf)
        least, most, scale = min(sent[0], 0), max(sent[1], 0), 2.0**op.exponent
        positive = scale * algebra.reduce_rows(op.weights, np.add, lambda w: np.maximum(w, 0))
        negative = scale * algebra.reduce_rows(op.weights, np.add, lambda w: np.minimum(w, 0))
        low = low + np.floor(positive * least + negative * most)
        high = high + np.ceil(positive * most + negative * least)
    return Interval(low, high)


Settled: TypeAlias = tuple[Step, dict[SSAValue, bool]]
"""A step with its hazards, and those of its truth values that are the same in any run."""


def settled_truths(
    network: NetworkOp, populations: Iterable[Population]
) -> Iterator[tuple[Population, Settled]]:
    """Like populations are analysed together, as if they were one."""
    incoming, sources = network.incoming(), network.sources
    alike = defaultdict[tuple[NeuronModel, tuple[str, ...]], list[Population]](list)
    for op in populations:
        alike[op.model, tuple(op.params)].append(op)
    for (model, names), ops in alike.items():
        step = model.step(names, hazards=True)
        # The conversion to fixed point has left out whatever check an analysis could settle.
        if model.ACCUMULATOR or isinstance(model, InFixedPoint):
            yield from ((op, (step, {})) for op in ops)
            continue
        for first in range(0, len(ops), _MOST_TOGETHER):
            some = ops[first : first + _MOST_TOGETHER]
            given = [_by_neuron(op, input_range(incoming[op.symbol], sources)) for op in some]
            for op, known in zip(some, _truths(step, given), strict=True):
                yield op, (step, known)


def _by_neuron(op: Population, x: Interval) -> Tensor:
    """[the input and then each parameter, low and high, neurons]."""
    ranges = [x, *(Interval.of(array.values) for array in op.params.values())]
    if op.size > _MOST_APART:
        return np.array([[[low.min()], [high.max()]] for low, high in ranges])
    bounds = np.empty((len(ranges), 2, op.size))
    for row, found in zip(bounds, ranges, strict=True):
        row[0], row[1] = found
    return bounds


def _truths(step: Step, given: Sequence[Tensor]) -> list[dict[SSAValue, bool]]:
    x, *params = (Interval(*bounds) for bounds in np.concatenate(given, axis=2))
    starts = np.cumsum([0, *(bounds.shape[2] for bounds in given[:-1])])
    settled = [dict[SSAValue, bool]() for _ in given]
    for value, found in value_ranges(step, x, params).items():
        if value.type == i1:
            low, high, _ = np.broadcast_arrays(*found, x.low)
            lows, highs = np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)
            for k in np.flatnonzero(lows == highs).tolist():
                settled[k][value] = bool(lows[k])
    return settled


def value_ranges(step: Step, x: Interval, params: Sequence[Interval]) -> dict[SSAValue, Interval]:
    """The range of each value at every step of any run, if each input lies within `x`."""

    def after(states: Sequence[Interval]) -> tuple[dict[SSAValue, Interval], list[Interval]]:
        ranges = block_ranges(step.block, [*[x] * len(step.inputs), *states, *params])
        return ranges, [Interval.of(0, *ranges[step.results[key]]) for key in step.states]

    states, args = [Interval.of(0)] * len(step.states), step.block.args[len(step.inputs) :]
    for _ in range(_ROUNDS):
        reached = after(states)[1]
        if all(new.within(old).all() for new, old in zip(reached, states, strict=True)):
            break
        states = [*map(_widened, states, reached)]
    else:
        reached = after([Interval.of_type(arg) for arg in args[: len(states)]])[1]
    return after(reached)[0]


def _widened(old: Interval, new: Interval) -> Interval:
    """Widen an interval to the next power of two, so that a decaying sum converges quickly."""

    def grown(bound: Tensor, needed: Tensor) -> Tensor:
        return np.where(needed > bound, 2 ** np.ceil(np.log2(np.maximum(needed, 1))), bound)

    return Interval(-grown(-old.low, -new.low), grown(old.high, new.high))


def block_ranges(block: Block, arguments: Sequence[Interval]) -> dict[SSAValue, Interval]:
    ranges: dict[SSAValue, Interval] = {}

    def record(value: SSAValue, found: Interval | None) -> None:
        whole = Interval.of_type(value)
        if found is None or not isinstance(value.type, IntegerType):
            ranges[value] = whole
        elif (fits := found.within(whole)).all():
            ranges[value] = found
        else:
            ranges[value] = Interval(*map(np.where, [fits] * 2, found, whole))

    for value, given in zip(block.args, arguments, strict=True):
        record(value, given)
    for op in block.ops:
        record(op.results[0], _result(op, ranges))
    return ranges


def _result(op: Operation, ranges: Mapping[SSAValue, Interval]) -> Interval | None:
    if isinstance(op, arith.ConstantOp):
        return Interval.of(op.value.value.data) if isa(op.value, IntegerAttr) else None
    if isinstance(op, arith.SelectOp):
        can_be = ranges[op.cond].high > 0, ranges[op.cond].low < 1
        yes, no = _given(op.cond, True, op.lhs, ranges), _given(op.cond, False, op.rhs, ranges)
        first, second = (
            [*map(np.where, [can] * 2, a, b)]
            for can, a, b in zip(can_be, (yes, no), (no, yes), strict=True)
        )
        return Interval.of(*first, *second)
    if isinstance(op, arith.ExtUIOp | arith.ExtSIOp | arith.TruncIOp):
        return ranges[op.input] if _keeps_value(op) else None
    if len(op.operands) != 2:
        return None
    a, b = (ranges[value] for value in op.operands)
    match op:
        case arith.AddiOp():
            return Interval(a.low + b.low, a.high + b.high)
        case arith.SubiOp():
            return Interval(a.low - b.high, a.high - b.low)
        case arith.MuliOp():
            return Interval.of(*(x * y for x in a for y in b))
        case arith.MinSIOp() | arith.MaxSIOp() if op.result.type != i1:
            pick = np.minimum if isinstance(op, arith.MinSIOp) else np.maximum
            return Interval(pick(a.low, b.low), pick(a.high, b.high))
        case arith.ShLIOp() | arith.ShRSIOp() if b.within(Interval.of(0, 63)).all():
            sign = 1 if isinstance(op, arith.ShLIOp) else -1
            return Interval.of(*(np.floor(x * 2.0 ** (sign * y)) for x in a for y in b))
        case arith.AndIOp() | arith.OrIOp() if op.result.type == i1:
            pick = np.minimum if isinstance(op, arith.AndIOp) else np.maximum
            return Interval(pick(a.low, b.low), pick(a.high, b.high))
        case arith.AndIOp() if b.low.min() >= 0:
            return Interval.of(0, b.high)
        case arith.CmpiOp() if order := _order(op):
            less, more, gap = ranges[order[0]], ranges[order[1]], order[2]
            return Interval(
                1.0 * (less.high + gap <= more.low), 1.0 * (less.low + gap <= more.high)
            )
        case _:
            return None


def _keeps_value(op: arith.ExtUIOp | arith.ExtSIOp | arith.TruncIOp) -> bool:
    """Whether a cast gives the number that it takes, if that fits. A truth value has no sign."""
    return (op.input.type == i1) == isinstance(op, arith.ExtUIOp)


def _order(op: object) -> tuple[SSAValue, SSAValue, int] | None:
    """For a signed comparison, the `a`, `b` and `gap` such that it says `a + gap <= b`."""
    if not isinstance(op, arith.CmpiOp):
        return None
    a, b = op.lhs, op.rhs
    forms = {"slt": (a, b, 1), "sle": (a, b, 0), "sgt": (b, a, 1), "sge": (b, a, 0)}
    return forms.get(predicate_of(op))


def _given(
    condition: SSAValue, holds: bool, value: SSAValue, ranges: Mapping[SSAValue, Interval]
) -> Interval:
    """The range of `value` on one side of a condition, which may compare it."""
    low, high = ranges[value]
    if order := _order(condition.owner):
        less, more, gap = order if holds else (order[1], order[0], 1 - order[2])
        high = np.minimum(high, ranges[more].high - gap) if value is less else high
        low = np.maximum(low, ranges[less].low + gap) if value is more else low
    return Interval(low, high)
