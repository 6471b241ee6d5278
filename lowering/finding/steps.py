"""Writing the formulas of one layer as the step of a `neuron.model`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Set
from functools import cache, reduce
from itertools import count
from typing import NamedTuple

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import f32, i1, i32
from xdsl.ir import Block, Region, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import region_dce

from ...dialects.arrays import Array, Tensor
from ...dialects.neuron import ModelOp, YieldOp
from ...dialects.neuron.definitions import RESERVED
from ...dialects.scalar import Scalar, call
from ...interpreter.kernels import evaluate
from ...support.limits import MAX_SPIKES
from .elements import COMPARISONS, CONSTANT, STATE, Elements, Formula, upstream

_PLAIN = {
    "add": arith.AddfOp,
    "sub": arith.SubfOp,
    "mul": arith.MulfOp,
    "div": arith.DivfOp,
    "maximum": arith.MaximumfOp,
    "minimum": arith.MinimumfOp,
    "abs": math.AbsFOp,
    "exp": math.ExpOp,
    "log": math.LogOp,
    "sqrt": math.SqrtOp,
    "tanh": math.TanhOp,
    "floor": math.FloorOp,
    "erf": math.ErfOp,
    "sin": math.SinOp,
    "cos": math.CosOp,
    "pow": math.PowFOp,
}
_PREDICATES = dict(zip(COMPARISONS, ("ogt", "oge", "oeq"), strict=True))

Weighted = tuple[tuple[Formula, Array], ...]
"""One input of a layer: signals, each with its factor."""


class Affine(NamedTuple):
    factors: dict[Formula, Tensor]
    bias: Tensor

    def scaled(self, factor: Tensor | float) -> Affine:
        return Affine({x: each * factor for x, each in self.factors.items()}, self.bias * factor)

    def plus(self, other: Affine) -> Affine:
        own, more = self.factors, other.factors
        factors = {x: np.add(own.get(x, 0), more.get(x, 0)) for x in own | more}
        return Affine(factors, self.bias + other.bias)


class Layer(NamedTuple):
    definition: ModelOp
    inputs: list[Weighted]
    states: list[Formula]
    params: dict[str, Array]


class StepWriter:
    """Writes the neuron that gives `root` from the formulas that are `inner`.

    It keeps their order of operations, but that signals which are added become one input.
    """

    def __init__(
        self, elements: Elements, root: Formula, inner: Set[Formula], names: Mapping[SSAValue, str]
    ) -> None:
        self._elements, self._root, self._inner, self._names = elements, root, inner, names
        self._block = Block()
        self._builder = Builder(InsertPoint.at_end(self._block))
        self._inputs, self._states = dict[Weighted, Scalar](), dict[Formula, Scalar]()
        self._params = dict[Formula, Scalar]()
        self._readers = Counter(x for formula in inner for x in formula.reads)
        self.number, self.truth = cache(self._number), cache(self._truth)
        self._affine = cache(self._affine_form)
        self._recomputed = {x: y for x in inner if x.op == STATE and (y := self._from_others(x))}

    def layer(self, name: str) -> Layer:
        limits, most = self._elements.whole.get(self._root), None
        if limits is None or limits.low < 0:
            output = self.number(self._root)
        elif limits.is_binary:
            output = self.truth(self._root)
        else:
            output, most = self.number(self._root).to(i32), int(min(limits.high, MAX_SPIKES))
        following: list[Scalar] = []
        while len(following) < len(self._states):
            following.append(self.number(list(self._states)[len(following)].reads[0]))
        self._builder.insert(YieldOp([value.value for value in (output, *following)]))

        taken = set[str](RESERVED)
        inputs = [_fresh(f"input{k + 1}", taken) for k in range(len(self._inputs))]
        states = [_fresh(self._name(x) or wish, taken) for x, wish in self._wishes()]
        params = [_fresh(self._name(x) or "p", taken) for x in self._params]
        body = self._body([*(inputs if len(inputs) > 1 else ["x"]), *states, *params])
        firsts = [(key, x.initial) for key, x in zip(states, self._states, strict=True)]
        values = {key: Array.of(x.numbers) for key, x in zip(params, self._params, strict=True)}
        definition = ModelOp(name, firsts, params, body, most, inputs)
        return Layer(definition, list(self._inputs), list(self._states), values)

    def _wishes(self) -> Iterator[tuple[Formula, str]]:
        """The first state that the output reads is its voltage, unless it has a name."""
        for index, state in enumerate(self._states):
            yield state, "state" if index else "voltage"

    def _body(self, names: list[str]) -> Region:
        """The ops, over arguments in the order that a model has them."""
        held = [*self._states.values(), *self._params.values()]
        given = [*(self._inputs.values() or [self._argument()]), *held]
        block = Block(arg_types=[f32] * len(given))
        for arg, name in zip(block.args, names, strict=True):
            arg.name_hint = name if name.isascii() else None
        copies = dict[SSAValue, SSAValue](zip((x.value for x in given), block.args, strict=True))
        block.add_ops([op.clone(copies) for op in self._block.ops])
        region_dce(body := Region(block))
        return body

    def _name(self, formula: Formula) -> str | None:
        return next((self._names[value] for value in formula.values if value in self._names), None)

    def _argument(self) -> Scalar:
        return Scalar(self._builder, self._block.insert_arg(f32, len(self._block.args)))

    def _is_binary(self, formula: Formula) -> bool:
        return formula in self._elements.whole and self._elements.whole[formula].is_binary

    def _from_others(self, state: Formula) -> Formula | None:
        """How to compute the last step's spike again from the other states, if they tell."""
        states = (x for x in self._inner if x.op == STATE and not self._is_binary(x))
        held = {x.reads[0]: x for x in states}
        cone = list(upstream([state.reads[0]], held))
        if not self._is_binary(state) or any(not x.args and x.op != CONSTANT for x in cone):
            return None

        @cache
        def again(x: Formula) -> Formula:
            if x in held or not x.args:
                return held.get(x, x)
            return self._elements.make(x.op, *map(again, x.args))

        if (_at_first(formula := again(state.reads[0])) != state.initial).any():
            return None
        fresh = [x for x in cone if x.args and x not in held]
        self._inner = {*self._inner, *map(again, fresh)}
        whole = self._elements.whole
        whole.update({again(x): whole[x] for x in fresh if x in whole})
        return formula

    def _affine_form(self, x: Formula) -> Affine | None:
        """The formula as a weighted sum of signals, if it reads nothing of the neuron's own."""
        if x.op == CONSTANT:
            return Affine({}, x.numbers.astype(np.float64))
        if x not in self._inner:
            return Affine({x: np.ones(())}, np.zeros(()))
        a, b = map(self._affine, x.args) if x.is_affine else (None, None)
        if a is None or b is None:
            return None
        if x.op in ("add", "sub"):
            return a.plus(b.scaled(1 if x.op == "add" else -1))
        if x.op == "div":
            return a.scaled(1 / b.bias)
        return b.scaled(a.bias) if x.args[0].op == CONSTANT else a.scaled(b.bias)

    def _terms(self, x: Formula, sign: int = 1, top: bool = True) -> list[tuple[int, Formula]]:
        """What a sum adds and subtracts, as far down as nothing else needs the parts."""
        is_own = x in self._inner and self._affine(x) is None and (top or self._readers[x] == 1)
        if not is_own or x.op not in ("add", "sub"):
            return [(sign, x)]
        second = sign if x.op == "add" else -sign
        return self._terms(x.args[0], sign, False) + self._terms(x.args[1], second, False)

    def _with_one_input(self, x: Formula) -> Scalar | None:
        """The value of a sum that has several signals in it, with those as one input."""
        terms = [(sign, term, self._affine(term)) for sign, term in self._terms(x)]
        forms = [form.scaled(sign) for sign, _, form in terms if form is not None]
        if len((total := reduce(Affine.plus, forms, Affine({}, np.zeros(())))).factors) < 2:
            return None
        value = self._input(total.factors)
        if total.bias.any():
            value += self.number(self._elements.constant(total.bias))
        for sign, term in ((sign, term) for sign, term, form in terms if form is None):
            value = value + self.number(term) if sign > 0 else value - self.number(term)
        return value

    def _input(self, factors: Mapping[Formula, Tensor]) -> Scalar:
        key = tuple((signal, Array.per_neuron(factor)) for signal, factor in factors.items())
        if key not in self._inputs:
            self._inputs[key] = self._argument()
        return self._inputs[key]

    def _number(self, x: Formula) -> Scalar:
        if x.op == CONSTANT:
            if not x.numbers.ndim and not self._name(x):
                return Scalar.constant(self._builder, x.numbers.item(), f32)
            return self._params.setdefault(x, self._argument())
        if x not in self._inner:
            return self._input({x: np.ones(())})
        if x in self._recomputed:
            return self.number(self._recomputed[x])
        if x.op == STATE:
            return self._states.setdefault(x, self._argument())
        if self._is_logic(x):
            return self.truth(x).to(f32)
        if (total := self._with_one_input(x)) is not None:
            return total
        for test, other in (x.args, x.args[::-1]) if x.op == "mul" else ():
            if self._is_logic(test):
                kept = self.number(other)
                return self.truth(test).select(kept, kept.like(0))
        if x.op == "select":
            return self.truth(x.args[0]).select(*map(self.number, x.args[1:]))
        return _arithmetic(x.op, *map(self.number, x.args))

    def _is_logic(self, x: Formula) -> bool:
        """Whether it is a truth value that the step computes as one."""
        if x in self._recomputed:
            return self._is_logic(self._recomputed[x])
        if x not in self._inner or not self._is_binary(x):
            return False
        joins = x.op in ("mul", "minimum", "maximum") and all(map(self._is_binary, x.args))
        negates = x.op == "sub" and x.args[0].is_all(1) and self._is_logic(x.args[1])
        return x.op in COMPARISONS or joins or negates

    def _truth(self, x: Formula) -> Scalar:
        if x in self._recomputed:
            return self.truth(self._recomputed[x])
        if not self._is_logic(x):
            return self.number(x) > 0.5 if self._is_binary(x) else self.number(x).differs(0)
        a, b = x.args
        if x.op == "sub" or (x.op == "equal" and b.is_all(0) and self._is_logic(a)):
            true = Scalar.constant(self._builder, 1, i1)
            return call(arith.XOrIOp, self.truth(b if x.op == "sub" else a), true)
        if x.op in COMPARISONS:
            left, right = self.number(a), self.number(b)
            return left.emit(arith.CmpfOp(left.value, right.value, _PREDICATES[x.op]))
        return call(arith.OrIOp if x.op == "maximum" else arith.AndIOp, *map(self.truth, x.args))


def _arithmetic(op: str, x: Scalar, *others: Scalar) -> Scalar:
    match op:
        case "relu":
            return call(arith.MaximumfOp, x, x.like(0))
        case "sigmoid" | "silu":
            return (x if op == "silu" else x.like(1)) / (call(math.ExpOp, 0 - x) + 1)
        case "softplus":
            rest = call(math.LogOp, call(math.ExpOp, 0 - call(math.AbsFOp, x)) + 1)
            return call(arith.MaximumfOp, x, x.like(0)) + rest
        case "gelu":
            return x * 0.5 * (call(math.ErfOp, x * 0.5**0.5) + 1)
        case "round":
            below = call(math.FloorOp, x)
            odd = below - call(math.FloorOp, below * 0.5) * 2
            return below + (x - below).equals(0.5).select(odd, (x - below > 0.5).to(f32))
        case _:
            return call(_PLAIN[op], x, *others)


def _at_first(x: Formula) -> Tensor:
    """The value of a formula of states and constants, before the first step."""
    if not x.args:
        return x.numbers if x.op == CONSTANT else np.array(x.initial, np.float32)
    args = [_at_first(arg) for arg in x.args]
    if x.op == "at_least":
        return np.greater_equal(*args).astype(np.float32)
    return evaluate(f"nn.{x.op}", args, {"shape": np.broadcast_shapes(*map(np.shape, args))})[0]


def _fresh(wish: str, taken: set[str]) -> str:
    stem = re.sub(r"^[\d_]+|_\d+$", "", re.sub(r"\W+", "_", wish)) or "p"
    name = next(x for k in count(1) if (x := f"{stem}{k if k > 1 else ''}") not in taken)
    taken.add(name)
    return name
