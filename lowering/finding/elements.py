"""The element-wise part of a step as a graph of formulas, each of which stands once."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ...dialects import nn, ssm
from ...dialects.arrays import Array, Tensor
from ...dialects.tensors import Tensors
from ...interpreter.evaluation import known_value

CONSTANT, SIGNAL, STATE = "constant", "signal", "state"
COMPARISONS = "greater", "at_least", "equal"
_OF_NEURONS = {
    *("add", "sub", "mul", "div", "maximum", "minimum", "greater", "equal", "select", "abs"),
    *("exp", "log", "sqrt", "tanh", "floor", "round", "relu", "sigmoid", "silu", "softplus"),
    *("erf", "gelu", "sin", "cos", "pow"),
}
_PICKING = nn.MaxPool2dOp | nn.SliceOp | nn.TransposeOp | nn.BroadcastOp | nn.GatherOp


@dataclass(eq=False)
class Formula:
    """An element-wise `nn` op over flat arrays, a constant, a state, or a signal from elsewhere."""

    op: str
    args: tuple[Formula, ...] = ()
    constant: Array | None = None
    values: list[SSAValue] = field(default_factory=list[SSAValue])
    """The values of the step that it stands for."""
    following: Formula | None = None
    """For a state, its value at the next step."""
    initial: float = 0.0

    @property
    def numbers(self) -> Tensor:
        assert self.constant is not None
        return self.constant.values

    @property
    def reads(self) -> tuple[Formula, ...]:
        return self.args if self.following is None else (self.following,)

    def is_all(self, number: float) -> bool:
        return self.constant is not None and self.constant.is_all(number)

    @property
    def is_affine(self) -> bool:
        """Whether synapses and a bias could compute it from its arguments."""
        fixed = [arg.op == CONSTANT for arg in self.args]
        return self.op in ("add", "sub") or (
            any(fixed) if self.op == "mul" else self.op == "div" and fixed[1]
        )


class Whole(NamedTuple):
    """The least and the greatest value of something that holds only integers."""

    low: float
    high: float

    @property
    def is_binary(self) -> bool:
        return self.low >= 0 and self.high <= 1


def size_of(value: SSAValue) -> int:
    return math.prod(nn.shape_of(value))


class Elements:
    """Reads a step. What cannot be part of a neuron becomes a signal."""

    def __init__(self, recur: ssm.RecurOp) -> None:
        self.of: dict[SSAValue, Formula] = {}
        """The formula of each value that varies."""
        self.all: list[Formula] = []
        """Each after its arguments."""
        self._known: dict[Hashable, Formula] = {}
        self._following = dict[SSAValue, SSAValue](
            zip(recur.states, recur.next_states, strict=True)
        )
        for arg in recur.body.block.args:
            self._name(arg, self._leaf(STATE if arg in self._following else SIGNAL, arg))
        for op in list(recur.body.ops):
            if op.results and any(value in self.of for value in op.operands):
                self._read(op)
        for state, value in self._following.items():
            self.of[state].following = self._operand(value, nn.shape_of(state))
        self.whole = self._integers()

    def _leaf(self, op: str, key: Hashable, constant: Array | None = None) -> Formula:
        if (op, key) not in self._known:
            self.all.append(self._known.setdefault((op, key), Formula(op, (), constant)))
        return self._known[op, key]

    def constant(self, values: Tensor | float) -> Formula:
        return self._leaf(CONSTANT, array := Array.per_neuron(values), array)

    def _name(self, value: SSAValue, formula: Formula) -> None:
        self.of[value] = formula
        formula.values.append(value)

    def _operand(self, value: SSAValue, shape: tuple[int, ...]) -> Formula:
        if value in self.of:
            return self.of[value]
        values = known_value(value)
        if values is None or not np.isfinite(values).all():
            return self._leaf(SIGNAL, value)
        formula = self.constant(np.broadcast_to(values, shape) if values.size > 1 else values)
        formula.values.append(value)
        return formula

    def _read(self, op: Operation) -> None:
        kind, result = op.name.removeprefix("nn."), op.results[0]
        if isinstance(op, nn.ReshapeOp):
            return self._name(result, self.of[op.input])
        if kind in _OF_NEURONS:
            shape = nn.shape_of(result)
            args = [self._operand(self._spread(op, k), shape) for k in range(len(op.operands))]
            if all(arg.values for arg in args):
                return self._name(result, self._started(op, args) or self.make(kind, *args))
        # A module may call one layer twice on the same input, and a neuron must see that.
        operands = (self.of.get(v) or nn.constant_value(v) or v for v in op.operands)
        key = op.name, *op.properties.items(), *op.operand_types, *operands
        for index, value in enumerate(op.results):
            self._name(value, self._leaf(SIGNAL, (index, *key)))

    def _spread(self, op: Operation, index: int) -> SSAValue:
        """An operand, which is broadcast first if it varies and is smaller than the result."""
        value, result = op.operands[index], op.results[0]
        if value not in self.of or size_of(value) == size_of(result):
            return value
        spread = Tensors(InsertPoint.before(op), op.location).broadcast(value, nn.shape_of(result))
        op.operands[index] = spread
        assert isinstance(spread.owner, Operation)
        self._read(spread.owner)
        return spread

    def _started(self, op: Operation, args: list[Formula]) -> Formula | None:
        """The state, if this op only gives it a first value: `select(started, state, first)`."""
        if not isinstance(op, nn.SelectOp) or op.if_true not in self._following:
            return None
        after = self._following.get(op.condition)
        ones = None if after is None else known_value(after)
        first = args[2].constant
        if ones is None or not (ones == 1).all() or first is None or first.values.ndim:
            return None
        if not op.if_true.has_one_use():
            return None
        args[1].initial = first.values.item()
        return args[1]

    def make(self, op: str, *args: Formula) -> Formula:
        """A formula, in its simplest form. It gives the same bits, but where terms cancel."""
        if (simpler := self._simpler(op, *args)) is not None:
            return simpler
        if (op, args) not in self._known:
            self.all.append(self._known.setdefault((op, args), Formula(op, args)))
        return self._known[op, args]

    def _simpler(self, op: str, a: Formula, *others: Formula) -> Formula | None:
        if len(others) != 1:
            return None
        (b,) = others
        for x, y in ((a, b), (b, a)) if op in ("add", "mul", "maximum") else ((a, b),):
            if op in ("add", "sub") and y.is_all(0):
                return x
            if op in ("mul", "div") and y.is_all(1):
                return x
            if op == "mul" and y.is_all(0):
                return y
            if op == "mul" and (quotient := _counted(x, y)):
                return self.make("floor", self.make("relu", quotient))
            if op == "maximum" and (x.op, y.op) == ("greater", "equal") and x.args == y.args:
                return self.make("at_least", *x.args)
        if op in ("add", "sub") and (rest := self._cancelled(op, a, b)):
            return rest
        if op in COMPARISONS and a.op == "sub" and b.is_all(0):
            return self.make(op, *a.args)
        return None

    def _cancelled(self, op: str, a: Formula, b: Formula) -> Formula | None:
        """What is left if a term is added and taken away, as for a surrogate gradient."""
        if op == "sub":
            others = [y for x, y in (a.args, a.args[::-1]) if x is b] if a.op == "add" else []
            return self.constant(0) if a is b else next(iter(others), None)
        pairs = (a, b), (b, a)
        return next(
            (x.args[0] for x, y in pairs if x.op == "sub" and x.args[1] is y and y.args), None
        )

    def _integers(self) -> dict[Formula, Whole]:
        """A state counts as binary for as long as nothing shows that it is not."""
        binary = {x for x in self.all if x.op == STATE and x.initial in (0, 1)}
        while True:
            found = dict.fromkeys(binary, Whole(0, 1))
            for formula in self.all:
                if formula.op != STATE and (limits := self._limits(formula, found)):
                    found[formula] = limits
            wrong = {x for x in binary if not found.get(x.reads[0], Whole(0, 2)).is_binary}
            if not wrong:
                return found
            binary -= wrong

    def _limits(self, formula: Formula, found: Mapping[Formula, Whole]) -> Whole | None:
        if formula.constant is not None:
            is_whole = (formula.numbers % 1 == 0).all()
            return Whole(*formula.constant.bounds) if is_whole else None
        if formula.op in COMPARISONS:
            return Whole(0, 1)
        if formula.op in ("floor", "round"):
            return Whole(
                *(np.floor(x + 0.5 * (formula.op == "round")) for x in _span(*formula.args))
            )
        if formula.op == SIGNAL:
            maker = formula.values[0].owner if formula.values else None
            if isinstance(maker, ssm.NeuronsOp) and formula.values[0] is maker.output:
                return Whole(*limits) if (limits := maker.model.output_range) else None
            picked = isinstance(maker, _PICKING) and self.of.get(maker.operands[0])
            return found.get(picked) if picked else None
        args = [found.get(arg) for arg in formula.args[formula.op == "select" :]]
        return _combined(formula.op, [arg for arg in args if arg]) if all(args) else None


def _counted(positive: Formula, whole: Formula) -> Formula | None:
    """The quotient, if these multiply to `(v > 0) * trunc(v / threshold)`."""
    if positive.op != "greater" or not positive.args[1].is_all(0) or whole.op != "select":
        return None
    below, _, above = whole.args
    quotient = above.args[0] if above.op == "floor" else None
    if quotient is None or below.op != "greater" or below.args[1] is not quotient:
        return None
    top, *divisor = quotient.args if quotient.op == "div" else (quotient,)
    keeps_sign = all(x.constant is not None and x.constant.bounds[0] > 0 for x in divisor)
    return quotient if keeps_sign and top is positive.args[0] and below.args[0].is_all(0) else None


def _span(formula: Formula) -> tuple[float, float]:
    """The limits that clamping gives to a real number."""
    if formula.constant is not None:
        return formula.constant.bounds
    if formula.op not in ("relu", "maximum", "minimum"):
        return -math.inf, math.inf
    limits = _combined(formula.op, [Whole(*_span(arg)) for arg in formula.args])
    assert limits is not None
    return limits


def _combined(op: str, args: list[Whole]) -> Whole | None:
    a, b = args[0], args[-1]
    match op:
        case "add":
            return Whole(a.low + b.low, a.high + b.high)
        case "sub":
            return Whole(a.low - b.high, a.high - b.low)
        case "mul":
            corners = [x * y if x and y else 0 for x in a for y in b]
            return Whole(min(corners), max(corners))
        case "maximum" | "relu":
            return Whole(*map(max, a, b if op == "maximum" else (0, 0)))
        case "minimum":
            return Whole(*map(min, a, b))
        case "select":
            return Whole(min(a.low, b.low), max(a.high, b.high))
        case _:
            return None


def upstream(starts: Iterable[Formula], stops: Iterable[Formula] = ()) -> Iterator[Formula]:
    """The `starts`, and all that they read in this step or through states, as far as `stops`."""
    pending, seen = list(starts), set(stops)
    seen.update(pending)
    while pending:
        yield (formula := pending.pop())
        fresh = [other for other in dict.fromkeys(formula.reads) if other not in seen]
        seen.update(fresh)
        pending += fresh
