"""A `neuron` block: its statements, run for one layer, become a `neuron.model`.

Whatever depends only on parameters is worked out here, in double precision, so a step holds just
the arithmetic that depends on the input and the states.
"""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce
from itertools import groupby
from keyword import iskeyword
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import f32, i1
from xdsl.ir import Block, Region
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import region_dce

from ...dialects.arrays import Array, Shape, Tensor
from ...dialects.neuron import ModelOp, YieldOp
from ...dialects.scalar import Scalar, call
from ...dialects.tensors import Value
from ...support.diagnostics import NmcError, suggest
from ..dynamics import METHODS, spread
from ..notes import Notes
from ..options import ImportOptions
from ..weights import Folder
from . import values
from .builder import FUNCTIONS, ModelBuilder, with_keywords
from .expressions import Scope, name_of
from .syntax import Node, Source, kind_of

Term: TypeAlias = "Scalar | Tensor | _Affine"
"""A value of the step: one that varies, a constant for each neuron, or a linear form of states."""

_BEGUN = "_begun"
_MOST_FACTORS = 8


def _compare(predicate: str) -> Callable[..., Scalar]:
    return partial(call, partial(arith.CmpfOp, arg=predicate))


# Each as numpy computes it of constants, and as an op.
_FUNCTIONS: dict[str, tuple[np.ufunc, Callable[..., Scalar]]] = {
    "add": (np.add, operator.add),
    "sub": (np.subtract, operator.sub),
    "mul": (np.multiply, operator.mul),
    "div": (np.divide, Scalar.__truediv__),
    "neg": (np.negative, partial(call, arith.NegfOp)),
    "maximum": (np.maximum, partial(call, arith.MaximumfOp)),
    "minimum": (np.minimum, partial(call, arith.MinimumfOp)),
    "abs": (np.abs, partial(call, math.AbsFOp)),
    "floor": (np.floor, partial(call, math.FloorOp)),
    "sqrt": (np.sqrt, partial(call, math.SqrtOp)),
    "exp": (np.exp, partial(call, math.ExpOp)),
    "log": (np.log, partial(call, math.LogOp)),
    "tanh": (np.tanh, partial(call, math.TanhOp)),
    "sin": (np.sin, partial(call, math.SinOp)),
    "cos": (np.cos, partial(call, math.CosOp)),
    ">": (np.greater, _compare("ogt")),
    ">=": (np.greater_equal, _compare("oge")),
    "<": (np.less, _compare("olt")),
    "<=": (np.less_equal, _compare("ole")),
}
_ARITIES = {"pow": 2, "select": 3} | {name: ways[0].nin for name, ways in _FUNCTIONS.items()}


@dataclass(frozen=True)
class _Affine:
    """`rest`, plus each of the states that are being integrated times its factor."""

    factors: Sequence[Tensor]
    rest: Scalar | Tensor


class _Step(Scope):
    """The names of one layer's step, and the block that its statements fill."""

    def __init__(
        self,
        source: Source,
        builder: ModelBuilder,
        names: dict[str, Any],
        shape: Shape,
        inputs: int,
    ) -> None:
        super().__init__(source, builder, names)
        self.shape, self.block, self._inputs = shape, Block(arg_types=[f32] * inputs), inputs
        self.ops = Builder(InsertPoint.at_end(self.block))
        self.states: dict[str, float] = {}
        """Each state's first value."""
        self.params: dict[str, tuple[Tensor, Scalar]] = {}
        self._begun: Scalar | None = None

    def _argument(self, name: str, index: int) -> Scalar:
        argument = self.block.insert_arg(f32, index)
        argument.name_hint = name if name[0] != "_" and argument.is_valid_name(name) else None
        return Scalar(self.ops, argument)

    def declare(self, name: str, first: Tensor) -> Scalar:
        state = self._argument(name, self._inputs + len(self.states))
        self.states[name] = 0 if first.ndim else float(first)
        if not first.ndim:
            return state
        # A model's first values are the same for all its neurons.
        if self._begun is None:
            self._begun = self.declare(_BEGUN, np.zeros(())) > 0
            self.names[_BEGUN] = np.ones(())
        return self._begun.select(state, self.number(first))

    def number(self, term: Scalar | Tensor) -> Scalar:
        """As an f32 of the step. A constant that has a name, or several values, is a parameter."""
        if isinstance(term, Scalar):
            return term.to(f32)
        if not np.all(np.abs(term) <= np.finfo(np.float32).max):
            raise NmcError("its parameters give a number that is not finite")
        named = (
            k for k, v in self.names.items() if v is term and k not in self.states and k[0] != "_"
        )
        if (name := next(named, None)) is None and not term.ndim:
            return Scalar.constant(self.ops, float(term), f32)
        if name is None or self.params.get(name, (term,))[0] is not term:
            name = f"_{len(self.params)}"
        if name not in self.params:
            self.params[name] = term, self._argument(name, len(self.block.args))
        return self.params[name][1]

    def apply(self, function: str, *terms: Any) -> Any:
        if any(isinstance(term, _Affine) for term in terms):
            return self._on_forms(function, terms)
        first, last = terms[0], terms[-1]
        if not any(isinstance(term, Scalar) for term in terms):
            others = {"pow": np.power, "select": np.where}
            with np.errstate(all="ignore"):
                return np.asarray((others.get(function) or _FUNCTIONS[function][0])(*terms), float)
        if function == "select":
            truth = first if _is_truth(first) else self.number(first).differs(0)
            return truth.select(*map(self.number, terms[1:]))
        if function == "mul" and _is_truth(first) and _is_truth(last):
            return first & last
        if function == "pow":
            if isinstance(last, Scalar) or last.ndim or last not in range(1, _MOST_FACTORS + 1):
                raise NmcError(f"expected a power of 1 to {_MOST_FACTORS}", hint="use exp and log")
            return reduce(operator.mul, [self.number(first)] * int(last))
        return _FUNCTIONS[function][1](*map(self.number, terms))

    def _on_forms(self, function: str, terms: Sequence[Term]) -> _Affine:
        a, b = terms[0], terms[-1]
        if function == "neg":
            return self.apply("mul", a, np.array(-1.0))
        if function in ("add", "sub"):
            size = len(next(term for term in terms if isinstance(term, _Affine)).factors)
            a, b = (
                x if isinstance(x, _Affine) else _Affine([np.zeros(())] * size, x) for x in terms
            )
            factors = map(partial(self.apply, function), a.factors, b.factors)
            return _Affine([*factors], self._plus(a.rest, b.rest, function))
        if function == "mul" and isinstance(a, np.ndarray):
            a, b = b, a
        if function in ("mul", "div") and isinstance(a, _Affine) and isinstance(b, np.ndarray):
            factors = [self.apply(function, factor, b) for factor in a.factors]
            return _Affine(factors, self.apply(function, a.rest, b))
        raise NmcError(
            "exact integration needs equations that are linear in their states, with fixed factors",
            hint="leave 'exact' out, for Euler's method",
        )

    def _plus(self, a: Any, b: Any, function: str = "add") -> Any:
        if _is_zero(b) or (_is_zero(a) and function == "add"):
            return a if _is_zero(b) else b
        return self.apply(function, a, b)

    def integrate(self, equations: Sequence[Node], method: str) -> None:
        """Advance these states together by one step, with all else held."""
        names: list[str] = []
        for top, _, bottom, _ in (equation.children for equation in equations):
            name = name_of(top).removeprefix("d")
            if not top.startswith("d") or bottom != "dt" or name not in self.states:
                hint = suggest(top, [f"d{state}" for state in self.states])
                raise self.source.error(top, "expected a state's derivative, such as dv/dt", hint)
            if name in names:
                raise self.source.error(top, f"a second equation for '{name}'")
            names.append(name)
        old, dt = [self.names[name] for name in names], np.array(self.builder.step_length())
        if method == "exact":
            for name, row in zip(names, np.eye(len(names)), strict=True):
                self.names[name] = _Affine([*map(np.asarray, row)], np.zeros(()))
        slopes = [self.term(equation.children[-1]) for equation in equations]
        if method == "euler":
            steps = [self.apply("mul", slope, dt) for slope in slopes]
            self.names.update(zip(names, map(partial(self.apply, "add"), old, steps), strict=True))
            return
        zero = _Affine([np.zeros(())] * len(names), np.zeros(()))
        forms = [self.apply("add", zero, slope) for slope in slopes]
        given = [*old, *(form.rest for form in forms)]
        for name, row in zip(names, _propagator(forms, float(dt)), strict=True):
            pairs = [(a, b) for a, b in zip(row, given, strict=True) if a.any() and not _is_zero(b)]
            terms = (self.apply("mul", value, np.asarray(factor)) for factor, value in pairs)
            self.names[name] = reduce(self._plus, terms, np.zeros(()))

    def term(self, node: Node) -> Any:
        with self.source.blaming(node):
            return self._checked(self.single(node))

    def _checked(self, value: Any) -> Term:
        # A constant that has a name must stay the same object, by which `number` finds that.
        if isinstance(value, Scalar | _Affine) or _fits(value, self.shape):
            return value
        return spread("a constant", values.CHECKS["Constant"](value), self.shape)

    def _check_function(self, name: Node) -> None:
        if name not in _ARITIES:
            known = [key for key in _ARITIES if key.isalpha()]
            raise self.source.error(
                name, f"a neuron has no function '{name}'", suggest(name, known)
            )

    def _call(self, at: Node, function: str, nodes: Sequence[Node], given: list[Any]) -> Any:
        self._check_function(at.update(value=function))
        if len(given) != _ARITIES[function] or "keyword" in map(kind_of, nodes):
            raise self.source.error(at, f"{function} takes {_ARITIES[function]} unnamed arguments")
        with self.source.blaming(at):
            return self.apply(function, *map(self._checked, given))

    def _index(self, x: Any, subscripts: list[Any]) -> Any:
        raise NmcError("a neuron sees only its own values, so it has no subscripts")


def _fits(value: Any, shape: Shape) -> bool:
    return getattr(value, "dtype", None) == np.float64 and value.shape in ((), shape)


def _is_truth(term: Any) -> bool:
    return isinstance(term, Scalar) and term.type == i1


def _is_zero(term: Any) -> bool:
    return isinstance(term, np.ndarray) and not term.any()


def _propagator(forms: Sequence[_Affine], dt: float) -> Tensor:
    """For y' = A y + f, the rows of [exp(A dt), its integral], which take y and f to the next y."""
    from scipy.linalg import expm

    size = len(forms)
    factors = np.array(np.broadcast_arrays(*(factor for form in forms for factor in form.factors)))
    system = np.zeros((*factors.shape[1:], 2 * size, 2 * size))
    system[..., :size, :size] = np.moveaxis(factors, 0, -1).reshape(*factors.shape[1:], size, size)
    system[..., :size, size:] = np.eye(size)
    if not np.isfinite(system).all():
        raise NmcError("its parameters give a number that is not finite")
    return np.moveaxis(expm(system * dt)[..., :size, :], (-2, -1), (0, 1))


class Neuron:
    """A `neuron` block, which a model calls as it calls `lif`."""

    def __init__(self, scope: Scope, node: Node) -> None:
        _, self.title, first, *rest, close = node.children
        self.source, self.constants, error = scope.source, dict(scope.names), scope.source.error
        self.name, parts = name_of(self.title), [part for part in rest if part is not None]
        self.inputs, self.method = [*map(name_of, first.children)], "euler"
        for index, token in enumerate(first.children if first.children[1:] else ()):
            self._check_name(token, self.inputs[:index])
        self.defaults: dict[str, Any] = {}
        self.body = [part for part in parts if kind_of(part) not in ("coefficient", "NAME")]
        if self.name in FUNCTIONS:
            raise error(self.title, f"there is a function '{self.name}' already")
        for part in parts:
            if kind_of(part) == "NAME":
                if (method := str(part)) not in METHODS:
                    raise error(part, f"there is no method '{part}'", suggest(part, METHODS))
                self.method = method
            elif kind_of(part) == "coefficient":
                token, default = part.children
                self._check_name(token, (*self.defaults, *self.inputs, "x"))
                self.defaults[name_of(token)] = default and scope.single(default)
        if not self.body or kind_of(self.body[-1]) != "return" or self.body[-1].children[2:]:
            raise error(close, f"expected '{self.name}' to end by returning one value")

    def _check_name(self, token: Node, taken: Sequence[str]) -> None:
        key = name_of(token)
        if (
            key in (*taken, "name", "dt")
            or iskeyword(key)
            or key[0] == "_"
            or not key.isidentifier()
        ):
            raise self.source.error(token, f"the name '{key}' is taken")

    def exactly(self) -> Neuron:
        """The same, with its equations solved exactly."""
        if "derivative" not in map(kind_of, self.body):
            raise NmcError(f"'{self.name}' has no equations that could be integrated exactly")
        (twin := copy.copy(self)).method = "exact"
        return twin

    @property
    def function(self) -> Callable[..., Value]:
        inputs = self.inputs if self.inputs[1:] else ["x"]

        def layer(_builder: ModelBuilder, **given: Any) -> Value:
            b = _builder  # `b` itself is a usual name for a neuron's parameter.
            name, sums = b.new_layer(given.pop("name", None), self.name), [*map(given.pop, inputs)]
            shape = np.broadcast_shapes(*map(b.shape, sums))
            definition, params = self.model(b, shape, b.drawn(name, shape, given))
            x, *others = (b.broadcast(b.value(each), shape) for each in sums)
            b.layers[name] = b.neurons(
                name, x, b.definitions.define(definition), params, *others
            ).output
            return b.layers[name]

        keywords = dict.fromkeys([*self.defaults, "v_init"], "Parameter") | {"name": "str"}
        return with_keywords(layer, keywords, inputs)

    def model(
        self,
        b: ModelBuilder,
        shape: Shape,
        given: Mapping[str, Any],
    ) -> tuple[ModelOp, dict[str, Array]]:
        """One layer's model and parameters. `v_init` may give the state `voltage` first values."""
        starts = "v_init" in given and "v_init" not in self.defaults
        first = {"voltage": spread("v_init", given["v_init"], shape)} if starts else {}
        names = self.constants | {"dt": b.step_length()}
        step = _Step(self.source, b, names, shape, len(self.inputs))
        for key, default in self.defaults.items():
            if (value := given.get(key, default)) is None:
                raise NmcError(f"expected the parameter '{key}'")
            step.names[key] = spread(key, values.CHECKS["Constant"](value), shape)
        for name, argument in zip(self.inputs, step.block.args, strict=True):
            step.names[name] = Scalar(step.ops, argument)
        for kind, group in groupby(self.body[:-1], kind_of):
            if kind == "derivative":
                step.integrate([*group], self.method)
            for statement in () if kind == "derivative" else group:
                self._run(step, statement, first)
        if first.keys() - step.states.keys():
            raise NmcError(f"the model '{self.name}' has no voltage, so no 'v_init'")
        output = step.term(self.body[-1].children[1])
        following = [step.number(step.names[state]).value for state in step.states]
        step.block.add_op(
            YieldOp([(output if _is_truth(output) else step.number(output)).value, *following])
        )
        region_dce(body := Region(step.block))
        params = {key: Array.per_neuron(value) for key, (value, _) in step.params.items()}
        definition = ModelOp(self.name, [*step.states.items()], [*params], body, inputs=self.inputs)
        definition.location = self.source.location(self.title)
        with self.source.blaming(self.title):
            definition.verify_()
        return definition, params

    def _run(self, step: _Step, statement: Node, first: Mapping[str, Tensor]) -> None:
        *targets, expression = statement.children
        name = name_of(token := targets[-1])
        value = np.zeros(()) if expression is None else step.term(expression)
        if name[0] == "_":
            raise self.source.error(token, "a neuron's names cannot begin with an underscore")
        if kind_of(statement) == "assign":
            if len(targets) > 1 or name == "dt":
                raise self.source.error(token, "expected one name to assign to, other than dt")
            step.names[name] = value
        elif name in (*step.states, *self.defaults, *self.inputs, "dt"):
            raise self.source.error(token, f"'{name}' is defined already")
        elif isinstance(value, Scalar):
            raise self.source.error(expression, "expected a first value that is a constant")
        else:
            with self.source.blaming(token):
                step.names[name] = step.declare(name, first.get(name, value))


@cache
def library_neurons() -> dict[str, Neuron]:
    """The neurons of neurons.nmc."""
    source = _LibrarySource(Path(__file__).with_suffix(".nmc").read_text("utf-8"), "neurons.nmc", 1)
    scope = Scope(source, ModelBuilder(Folder(__file__), ImportOptions(), Notes()), {})
    return {(neuron := Neuron(scope, node)).name: neuron for node in source.parse()}


@cache
def library() -> dict[str, Callable[..., Value]]:
    """The same, as functions of the language."""
    return {name: neuron.function for name, neuron in library_neurons().items()}


class _LibrarySource(Source):
    def error(self, node: Node, message: str, hint: str | None = None) -> NmcError:
        """With no place, so that it points at the user's call."""
        return NmcError(message, hint=hint)
