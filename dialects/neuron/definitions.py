"""Neuron models that the IR itself defines, and the syntax by which a layer names its model."""

from __future__ import annotations

import math
from abc import ABC
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import ClassVar, Self, TypeVar

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FloatAttr,
    ModuleOp,
    StringAttr,
    f32,
    i1,
    i32,
)
from xdsl.dialects.math import FloorOp
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import ForwardDeclaredValue, Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsolatedFromAbove, IsTerminator, SymbolOpInterface
from xdsl.utils.exceptions import VerifyException

from ...support.diagnostics import NmcError, suggest
from ...support.limits import MAX_SPIKES
from .. import syntax
from ..arrays import Array, Shape, format_number, parse_real
from ..lenient import UNDEFINED
from ..scalar import Scalar, predicate_of
from ..syntax import Int, optional_integer, value_of
from ..text import new_context, parse, to_text, verify
from .fixed_point import FIXED_OPS, FixedOp, clipped, signed_range
from .models import (
    BINARY,
    INPUT,
    OUTPUT,
    POTENTIAL,
    STARTED,
    THRESHOLD,
    NeuronModel,
    Range,
    Values,
    require_within,
)

STEP_OPS = {
    "arith": (
        *("constant", "addf", "subf", "mulf", "divf", "negf", "maximumf", "minimumf"),
        *("cmpf", "cmpi", "select", "andi", "ori", "xori", "uitofp", "sitofp", "fptosi"),
    ),
    "math": ("absf", "floor", "sqrt", "exp", "log", "tanh", "erf", "sin", "cos", "powf"),
}
"""What a step may use. Every engine and export has these."""
FIXED_STEP_OPS = {
    "arith": (
        *("constant", "addi", "subi", "muli", "shli", "shrsi", "minsi", "maxsi"),
        *("cmpi", "select", "andi", "ori", "xori", "extui"),
    ),
    "neuron": tuple(op.name.removeprefix("neuron.") for op in FIXED_OPS),
}
"""What a step in fixed point may use."""
SATURATION, WAIT, _AGE = "saturation", "_wait", "_age"
"""Of a model in fixed point: its fault, the ticks before its step 0, and those that have passed."""
_FLOAT_TESTS = "ogt", "oge", "olt", "ole", "oeq", "une"
_INTEGER_TESTS = "sgt", "sge", "slt", "sle", "eq", "ne"
RESERVED = "", INPUT, "spikes", OUTPUT, POTENTIAL, THRESHOLD, STARTED
_RESERVED_IN: dict[Attribute, tuple[str, ...]] = {f32: (), i32: (SATURATION, WAIT, _AGE)}
_Entry = TypeVar("_Entry")
_AROUND_SPIKES = arith.AndIOp | arith.FPToSIOp | arith.MaximumfOp | arith.MinimumfOp | FloorOp
_ON_TRUTHS = arith.AndIOp | arith.OrIOp | arith.XOrIOp | arith.UIToFPOp
_ON_COUNTS = (
    arith.CmpiOp
    | arith.SIToFPOp
    | arith.AddiOp
    | arith.SubiOp
    | arith.MuliOp
    | arith.ShLIOp
    | arith.ShRSIOp
    | arith.MinSIOp
    | arith.MaxSIOp
)


@irdl_op_definition
class ModelOp(IRDLOperation):
    """A neuron model, which the layers after it name as `@name`. Its region is one step.

    The region takes the summed input, the states and the parameters, all in f32. It yields the
    output, then the next states. An `i1` output is a spike, an `f32` a real number, and an `i32` a
    count, clipped to 0..`max_spikes`. A state starts at zero, or as in `states(v = -65.0)`.
    With `inputs(exc, inh)` it takes several sums, which projections choose by their `receptor`.

    In fixed point all of those are `i32`, and the output may be a signed number of `graded` bits.
    """

    name = "neuron.model"
    sym_name = prop_def(StringAttr)
    receptors = opt_prop_def(ArrayAttr[StringAttr])
    states = prop_def(ArrayAttr[StringAttr])
    initial = prop_def(ArrayAttr[FloatAttr])
    parameters = prop_def(ArrayAttr[StringAttr])
    max_spikes = opt_prop_def(Int)
    graded = opt_prop_def(Int)
    body = region_def("single_block")
    traits = traits_def(SymbolOpInterface(), IsolatedFromAbove(), HasParent(ModuleOp))

    def __init__(
        self,
        name: str,
        states: Sequence[tuple[str, float]],
        parameters: Sequence[str],
        body: Region,
        max_spikes: int | None = None,
        inputs: Sequence[str] = (),
    ) -> None:
        properties = {
            "sym_name": StringAttr(name),
            "receptors": ArrayAttr(map(StringAttr, inputs)) if len(inputs) > 1 else None,
            "states": ArrayAttr(StringAttr(state) for state, _ in states),
            "initial": ArrayAttr(FloatAttr(float(value), f32) for _, value in states),
            "parameters": ArrayAttr(map(StringAttr, parameters)),
            "max_spikes": optional_integer(max_spikes),
        }
        super().__init__(properties=properties, regions=[body])

    @property
    def model(self) -> Defined:
        """The attribute by which a layer uses this definition."""
        return (InFixedPoint if self.number == i32 else InFloats).new([StringAttr(to_text(self))])

    @property
    def number(self) -> Attribute:
        return i32 if self.body.block.arg_types[:1] == (i32,) else f32

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(name.data for name in self.receptors or ()) or (INPUT,)

    @property
    def compared(self) -> Sequence[SSAValue]:
        """The voltage and the threshold that decide a spike, or what a count is rounded from."""
        value, counts = self.yielded[0], False
        if value.type == f32 or self.number != f32:
            return ()
        fed = set[SSAValue](self.body.block.args[: len(self.inputs)])
        for op in self.body.block.ops:
            fed.update(() if fed.isdisjoint(op.operands) else op.results)
        while isinstance(op := value.owner, _AROUND_SPIKES):
            counts |= isinstance(op, arith.FPToSIOp)
            tests = [x for x in op.operands if isinstance(x.owner, arith.CmpfOp)]
            # The other test may be that of a refractory period.
            value = (*filter(fed.__contains__, tests), *tests, *op.operands)[0]
        return op.operands if isinstance(op, arith.CmpfOp) else (value,) * counts

    @property
    def yielded(self) -> Sequence[SSAValue]:
        if len(self.body.blocks) != 1 or not isinstance(last := self.body.block.last_op, YieldOp):
            raise VerifyException("expected one block, which ends in neuron.yield")
        return last.operands

    def verify_(self) -> None:
        yielded, args = self.yielded, self.body.block.args
        states, number = len(self.states), self.number
        names = [name.data for name in (*(self.receptors or ()), *self.states, *self.parameters)]
        for name in names:
            if names.count(name) > 1 or name in (*RESERVED, *_RESERVED_IN[number]):
                raise VerifyException(f"the name '{name}' is taken")
        if len(self.initial) != states or not all(
            math.isfinite(value.value.data) for value in self.initial
        ):
            raise VerifyException("expected a finite first value for each state")
        takes = names if self.receptors else ["the input", *names]
        if [arg.type for arg in args] != [number] * len(takes):
            raise VerifyException(
                f"expected {len(takes)} arguments of {number} ({', '.join(takes)}), "
                f"found {_types(args)}"
            )
        if [value.type for value in yielded[1:]] != [number] * states or not yielded:
            raise VerifyException(
                f"expected the output and {states} states of {number} to be yielded, "
                f"found {_types(yielded)}"
            )
        if self.graded is not None:
            if number != i32 or yielded[0].type != i32 or self.max_spikes is not None:
                raise VerifyException("expected graded only on an i32 of a step in fixed point")
            require_within("graded", value_of(self.graded), (2, 24))
        elif (yielded[0].type == i32) != (self.max_spikes is not None):
            raise VerifyException("expected max_spikes if, and only if, the output is an i32")
        if not 1 <= (most := value_of(self.max_spikes, 1)) <= MAX_SPIKES:
            raise VerifyException(f"expected max_spikes in 1..{MAX_SPIKES}, found {most}")
        defined = set[SSAValue](args)
        for op in self.body.block.ops:
            if not defined.issuperset(op.operands):
                raise NmcError(f"{op.name} uses a value that this step has not yet computed", op)
            if op is not self.body.block.last_op:
                _check_step_op(op, number)
            defined.update(op.results)

    def verify_as_written(self) -> None:
        names = [name.data for name in (*self.states, *self.parameters)]
        given = [arg.name_hint for arg in self.body.block.args[len(self.inputs) :]]
        if given != names and set(given) == set(names):
            order = ", ".join(f"%{name}" for name in names)
            message = f"a step's arguments count by position, so expected the order {order}"
            raise NmcError(message, self)

    def print(self, printer: Printer) -> None:
        def print_entry(entry: tuple[StringAttr, float]) -> None:
            printer.print_identifier_or_string_literal(entry[0].data)
            printer.print_string(f" = {format_number(np.float32(entry[1]))}" if entry[1] else "")

        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name.data)
        for keyword, entries in (
            ("inputs", [(name, 0.0) for name in self.receptors or ()]),
            ("states", [(s, v.value.data) for s, v in zip(self.states, self.initial, strict=True)]),
            ("parameters", [(name, 0.0) for name in self.parameters]),
        ):
            if entries:
                printer.print_string(f" {keyword}")
                with printer.in_parens():
                    printer.print_list(entries, print_entry)
        syntax.print_clause(printer, "max_spikes", self.max_spikes)
        syntax.print_clause(printer, "graded", self.graded)
        syntax.print_extra(printer, self)
        printer.print_string(" ")
        printer.print_region(self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_state() -> tuple[str, float]:
            name = parser.parse_identifier_or_str_literal()
            return name, parse_real(parser, f32) if parser.parse_optional_punctuation("=") else 0

        def parse_list(keyword: str, entry: Callable[[], _Entry]) -> list[_Entry]:
            if not parser.parse_optional_keyword(keyword):
                return []
            return parser.parse_comma_separated_list(parser.Delimiter.PAREN, entry)

        name = parser.parse_symbol_name().data
        inputs = parse_list("inputs", parser.parse_identifier_or_str_literal)
        states = parse_list("states", parse_state)
        parameters = parse_list("parameters", parser.parse_identifier_or_str_literal)
        most, graded = (syntax.parse_clause(parser, key) for key in ("max_spikes", "graded"))
        extra = syntax.parse_extra(parser)
        op = cls(name, states, parameters, parser.parse_region(), inputs=inputs)
        op.max_spikes, op.graded, op.attributes = most, graded, extra
        if any(isinstance(x, ForwardDeclaredValue) for inner in op.walk() for x in inner.operands):
            parser.raise_error(UNDEFINED)
        # The layers that follow take their signal from it, so it must be sound by then.
        for inner in op.body.ops:
            verify(inner)
        op.verify_()
        parser.attribute_aliases[f"@{name}"] = op.model
        return op


def _types(values: Sequence[SSAValue]) -> str:
    return ", ".join(str(value.type) for value in values) or "none"


def _check_step_op(op: Operation, number: Attribute) -> None:
    (dialect, _, kind), whole = op.name.partition("."), number == i32
    if kind not in (allowed := FIXED_STEP_OPS if whole else STEP_OPS).get(dialect, ()):
        known = (f"{dialect}.{{{', '.join(kinds)}}}" for dialect, kinds in allowed.items())
        hint = f"it may use {' and '.join(known)}"
        step = "step in fixed point" if whole else "step"
        raise NmcError(f"a neuron's {step} cannot use {op.name}", op, hint=hint)
    takes = i1 if isinstance(op, _ON_TRUTHS) else i32 if isinstance(op, _ON_COUNTS) else None
    if takes is not None and op.operands[0].type != takes:
        raise NmcError(f"expected {op.name} of {takes}, found {op.operands[0].type}", op)
    if isinstance(op, arith.CmpfOp | arith.CmpiOp):
        known = _FLOAT_TESTS if isinstance(op, arith.CmpfOp) else _INTEGER_TESTS
        if (test := predicate_of(op)) not in known:
            raise NmcError(f"expected a comparison by {', '.join(known)}, found {test}", op)
    if (found := op.results[0].type) not in (number, i1, i32):
        raise NmcError(f"a step computes in {'f32, ' * (not whole)}i1 and i32, found {found}", op)


@irdl_op_definition
class YieldOp(IRDLOperation):
    """Ends a neuron's step with its output, then its next states."""

    name = "neuron.yield"
    values = var_operand_def()
    traits = traits_def(IsTerminator(), HasParent(ModelOp))
    assembly_format = "$values attr-dict `:` type($values)"

    def __init__(self, values: Sequence[SSAValue]) -> None:
        super().__init__(operands=[values])


def _expanded(op: FixedOp, *operands: Scalar) -> tuple[Scalar, Scalar | None]:
    return op.expand(*operands)


@lru_cache(maxsize=64)
def _parsed(text: str) -> ModelOp:
    match list(parse(new_context(), text, "#neuron.defined").ops):
        case [ModelOp() as op]:
            return op
        case _:
            raise VerifyException("expected #neuron.defined to hold one neuron.model")


@dataclass(frozen=True, init=False)
class Defined(NeuronModel, ABC):
    """A use of a `neuron.model`, which prints as `@name`.

    It carries a copy of the definition, so a layer keeps its meaning when a pass moves it to
    another module. Where the module has that symbol, the symbol counts and the copy follows it.
    """

    text: StringAttr

    @property
    def definition(self) -> ModelOp:
        return _parsed(self.text.data)

    @property
    def label(self) -> str:
        return f"@{self.definition.sym_name.data}"

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.definition.inputs

    @property
    def required(self) -> tuple[str, ...]:
        return tuple(name.data for name in self.definition.parameters)

    @property
    def initial(self) -> dict[str, float]:
        pairs = zip(self.definition.states, self.definition.initial, strict=True)
        return {state.data: value.value.data for state, value in pairs if value.value.data}

    @property
    def output_range(self) -> Range | None:
        if (bits := self.definition.graded) is not None:
            return signed_range(value_of(bits))
        if (most := self.definition.max_spikes) is not None:
            return 0, value_of(most)
        return BINARY if self.definition.yielded[0].type == i1 else None

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return (*(name.data for name in self.definition.states), *[STARTED] * bool(self.initial))

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        return self.inlined(x, state, params, _expanded)

    def inlined(
        self,
        x: Scalar,
        state: Values,
        params: Values,
        expand: Callable[..., tuple[Scalar, Scalar | None]],
    ) -> dict[str, Scalar]:
        """The definition's step. `expand` takes an op of fixed point and its operands."""
        op, now = self.definition, dict(state)
        for key, value in self.initial.items():
            now[key] = (state[STARTED] > 0).select(state[key], x.like(value))
        held = (*op.inputs[1:], *(key.data for key in op.states))
        given = [x, *(now[key] for key in held), *(params[key] for key in self.required)]
        copies = dict[SSAValue, SSAValue](
            zip(op.body.block.args, (value.value for value in given), strict=True)
        )
        faults: list[Scalar] = []
        for inner in list(op.body.block.ops)[:-1]:
            if isinstance(inner, FixedOp):
                result, fault = expand(
                    inner, *(Scalar(x.builder, copies[v]) for v in inner.operands)
                )
                copies[inner.result] = result.value
                faults += [fault] if fault else []
            else:
                x.builder.insert(inner.clone(copies))
        named = dict(zip((OUTPUT, *(key.data for key in op.states)), op.yielded, strict=True))
        named |= dict(zip((POTENTIAL, THRESHOLD), op.compared, strict=False))
        results = {key: Scalar(x.builder, copies[value]) for key, value in named.items()}
        if POTENTIAL in results and THRESHOLD not in results:
            results[THRESHOLD] = x.like(1)
        if op.max_spikes is not None:
            results[OUTPUT] = results[OUTPUT].at_least(0).at_most(value_of(op.max_spikes))
        if op.graded is not None:
            results[OUTPUT], fault = clipped(results[OUTPUT], *signed_range(value_of(op.graded)))
            faults.append(fault)
        if self.FAULTS:
            results[SATURATION] = reduce(Scalar.__or__, faults or [x.differs(x)])
        return results | ({STARTED: x.like(1)} if self.initial else {})

    def check(self, params: Mapping[str, Array], shape: Shape) -> None:
        if self.definition.number != self.NUMBER:
            raise VerifyException(f"expected #{self.name} to hold a step in {self.NUMBER}")
        super().check(params, shape)

    def __str__(self) -> str:
        return self.label


@irdl_attr_definition
class InFloats(Defined):
    __doc__ = Defined.__doc__
    name = "neuron.defined"


@irdl_attr_definition
class InFixedPoint(Defined):
    """A use of a `neuron.model` whose step is in fixed point, which prints as `@name`.

    With the parameter `_wait`, the neurons do nothing for that many ticks, until their tier starts.
    """

    name = "neuron.fixed"
    NUMBER: ClassVar[Attribute] = i32
    OPTIONAL: ClassVar = (WAIT,)
    FAULTS: ClassVar = (SATURATION,)

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return (*super().states(params), *[_AGE] * (WAIT in params))

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        results = super().update(x, state, params)
        if WAIT not in params:
            return results
        waits = state[_AGE] < params[WAIT]
        held = {key: waits.select(0, value) for key, value in results.items()}
        return held | {_AGE: (state[_AGE] + 1).at_most(params[WAIT])}


def _definitions(module: Operation) -> dict[str, ModelOp]:
    ops = module.ops if isinstance(module, ModuleOp) else ()
    return {f"@{op.sym_name.data}": op for op in ops if isinstance(op, ModelOp)}


def link_models(module: ModuleOp) -> set[ModelOp]:
    """Give each layer its model as the module now defines it. Gives the definitions in use."""
    definitions, used = _definitions(module), dict[ModelOp, Defined]()
    for op in module.walk() if definitions else ():
        model = op.properties.get("model")
        if isinstance(model, Defined) and (definition := definitions.get(model.label)):
            if definition not in used:
                verify(definition)
                used[definition] = definition.model
            op.properties["model"] = used[definition]
    return set(used)


@contextmanager
def following_models(module: ModuleOp) -> Generator[None]:
    """Around a pass: layers follow a changed definition, and one that lost its last use goes."""
    before = link_models(module)
    yield
    for op in before - link_models(module):
        if op.parent is not None:
            op.parent.erase_op(op)


def print_model(
    printer: Printer, op: Operation, model: NeuronModel, params: DictionaryAttr
) -> None:
    top = op
    while (parent := top.parent_op()) is not None and not isinstance(parent, ModuleOp):
        top = parent
    definition = parent and isinstance(model, Defined) and _definitions(parent).get(model.label)
    if definition and definition.is_before_in_block(top):
        printer.print_symbol_name(definition.sym_name.data)
    else:
        printer.print_attribute(model)
    syntax.print_arrays(printer, "with", params)


def parse_model(parser: Parser) -> tuple[NeuronModel, DictionaryAttr]:
    start, model = parser.pos, parser.parse_optional_symbol_name()
    if model is None:
        found = parser.parse_attribute()
    elif (found := parser.attribute_aliases.get(f"@{model.data}")) is None:
        known = [name[1:] for name in parser.attribute_aliases if name.startswith("@")]
        hint = f"; {suggest(model.data, known)}" if known else ""
        parser.raise_error(f"no neuron.model @{model.data} stands before this layer{hint}", start)
    if not isinstance(found, NeuronModel):
        parser.raise_error(f"expected a neuron model such as #neuron.lif, found {found}", start)
    return found, syntax.parse_arrays(parser, "with", floats=f32 == found.NUMBER)
