"""The signals that neurons send, and the base of neuron models: a step as `arith` ops."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from xdsl.builder import Builder
from xdsl.dialects.builtin import f32, i32
from xdsl.ir import Attribute, Block, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.rewriter import InsertPoint
from xdsl.utils.exceptions import VerifyException

from ...support.diagnostics import suggest
from ...support.limits import MAX_AXES, MAX_NEURONS
from ..arrays import Array, Shape, Tensor
from ..scalar import Scalar
from ..syntax import Ints, integers, parse_shape, shape_text

Range: TypeAlias = tuple[int, int]
BINARY: Range = (0, 1)

Values: TypeAlias = Mapping[str, Scalar]
INPUT, OUTPUT = "input", "output"
HARMS, SINKS = "_harms", "_sinks"
"""A fault that can change a result at once; and a voltage that is held at the bottom of its range,
which matters only if the neuron fires again."""
POTENTIAL, THRESHOLD = "_potential", "_threshold"
"""The two values whose comparison decides a spike. An underscore hides a result from probes."""
STARTED = "_started"
"""Engines start every state at zero. This one is 1 after the first step."""


@irdl_attr_definition
class Signal(ParametrizedAttribute, TypeAttribute):
    """A shape and a range: `spikes<38>`, `counts<2x34x34, 0 to 3>` or `real<7>`."""

    name = "neuron.signal"
    dims: Ints
    limits: Ints

    @staticmethod
    def of(shape: Shape, range: Range | None = None) -> Signal:
        return Signal(integers(shape), integers(range or ()))

    @property
    def shape(self) -> Shape:
        if "_shape" not in (known := vars(self)):  # xDSL takes a `cached_property` for a field.
            known["_shape"] = self.dims.get_values()
        return known["_shape"]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def range(self) -> Range | None:
        """The least and greatest integer carried, or None for real numbers."""
        limits = self.limits.get_values()
        return (limits[0], limits[1]) if limits else None

    def holds(self, other: Signal) -> bool:
        """Whether every value of `other` lies in this signal's range."""
        outer, inner = self.range, other.range
        return not outer or bool(inner and outer[0] <= inner[0] and inner[1] <= outer[1])

    def verify(self) -> None:
        super().verify()
        if min(self.shape, default=0) < 1 or self.size > MAX_NEURONS:
            raise VerifyException(
                f"expected 1 to {MAX_NEURONS} elements, found shape {shape_text(self.shape)}"
            )
        if len(self.shape) > MAX_AXES:
            raise VerifyException(f"expected at most {MAX_AXES} axes, found {len(self.shape)}")
        if self.range and not -(2**31) <= self.range[0] <= 0 < self.range[1] < 2**31:
            raise VerifyException(f"expected a 32-bit range with 0 and 1, found {self.range}")

    @property
    def text(self) -> str:
        shape = shape_text(self.shape)
        if self.range in (None, BINARY):
            return f"{'spikes' if self.range else 'real'}<{shape}>"
        assert self.range is not None
        return f"counts<{shape}, {self.range[0]} to {self.range[1]}>"

    @staticmethod
    def parse_text(parser: AttrParser) -> Signal:
        kind = parser.parse_keyword_in(("spikes", "counts", "real"))
        with parser.in_angle_brackets():
            shape = parse_shape(parser)
            if kind != "counts":
                return Signal.of(shape, BINARY if kind == "spikes" else None)
            parser.parse_punctuation(",")
            low = parser.parse_integer()
            parser.parse_keyword("to")
            return Signal.of(shape, (low, parser.parse_integer()))

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<{self.text}>")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            return cls.parse_text(parser).parameters


def require_within(what: str, found: ArrayLike, legal: Range) -> None:
    """For verifiers: refuse a number, or any of several, outside the `legal` range."""
    values = np.asarray(found)
    if (wrong := values[(values < legal[0]) | (values > legal[1])]).size:
        raise VerifyException(f"expected {what} in {legal[0]}..{legal[1]}, found {wrong[0]}")


@dataclass(frozen=True)
class Step:
    """A model's update as a block over the summed inputs, then the states, then the parameters."""

    block: Block
    inputs: tuple[str, ...]
    states: tuple[str, ...]
    params: tuple[str, ...]
    results: Mapping[str, SSAValue]


class Firing(NamedTuple):
    """What a linear neuron does once its voltage exceeds its parameter `threshold`."""

    reset: str
    max_spikes: int


class Floats(NamedTuple):
    """A float model and its parameters, whose weights are an integer model's times `gain`."""

    model: NeuronModel
    params: Mapping[str, Tensor]
    gain: Tensor


class NeuronModel(ParametrizedAttribute, ABC):
    """The meaning of one neuron. Its parameters are arrays on the op that uses it."""

    NUMBER: ClassVar[Attribute] = f32
    """The type of the summed input, the states and the parameters."""
    REQUIRED: ClassVar[tuple[str, ...]] = ()
    OPTIONAL: ClassVar[tuple[str, ...]] = ()
    RANGES: ClassVar[Mapping[str, Range]] = {}
    """The least and greatest value that a parameter may have."""
    FAULTS: ClassVar[tuple[str, ...]] = ()
    """Results of `update` that are true where the number format was exceeded."""
    HOLDS: ClassVar[str] = "a state of layer"
    """What a warning says has left its range, before the population's name."""
    ACCUMULATOR: ClassVar[str | None] = None
    """The state that synapses add to one by one, through `accumulate`. `x` is then always 0."""
    LINEAR: ClassVar[bool] = False
    """It is linear until it fires, and its parameters are the coefficients that `Integrator` names.
    Passes that rescale or move those ask for this form, and `recognise-neurons` finds it."""

    @property
    @abstractmethod
    def output_range(self) -> Range | None: ...

    @property
    def label(self) -> str:
        """What messages call it."""
        return f"#{self.name}"

    @property
    def inputs(self) -> tuple[str, ...]:
        """The sums that it receives. A projection's `receptor` says which one it adds to."""
        return (INPUT,)

    @property
    def required(self) -> tuple[str, ...]:
        return self.REQUIRED

    @property
    def only_sums(self) -> bool:
        """Whether it has no state, and gives its input plus its `bias`."""
        return self.LINEAR and not self.states(())

    @property
    def firing(self) -> Firing | None:
        """How a `LINEAR` model fires, if it does."""
        return None

    @property
    def initial(self) -> Mapping[str, float]:
        """The states that do not start at zero, for a model that has the state `STARTED`."""
        return {}

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return ()

    def in_floats(self, params: Mapping[str, Tensor]) -> Floats | None:
        """What a chip's model of integers stands for, if another target could take that."""
        return None

    def resting_range(self, params: Mapping[str, Array]) -> tuple[Tensor | None, Tensor] | None:
        """The range of voltages in which a step only adds the input, if the model has one."""
        return None

    @abstractmethod
    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        """The `output`, each next state, and any other value that a probe may ask for.

        `x` is the first input. Any others come by name in `state`.
        """

    def hazards(self, x: Scalar, results: Values, params: Values) -> Values:
        """The overflows among `FAULTS` that can change a result, as `HARMS` and `SINKS`."""
        return {HARMS: reduce(Scalar.__or__, (results[key] for key in self.FAULTS))}

    def accumulate(self, total: Scalar, amount: Scalar) -> Scalar:
        """The `ACCUMULATOR` after one synapse has brought `amount`: its weight times its spikes.

        Before each update, it is applied for the projections in the order in which they stand, and
        within each by rising source. A silent source and a weight of zero are skipped.
        """
        return total + amount

    def accumulation(self) -> tuple[Block, SSAValue]:
        """`accumulate` as a block over its two arguments, and its result."""
        block = Block(arg_types=[self.NUMBER] * 2)
        builder = Builder(InsertPoint.at_end(block))
        return block, self.accumulate(*(Scalar(builder, arg) for arg in block.args)).value

    def step(self, params: Collection[str], *, hazards: bool = False, expand: bool = True) -> Step:
        """Build one step as ops. `expand` turns `math` ops into arithmetic that rounds alike."""
        states, names = self.states(params), tuple(params)
        held = (*self.inputs[1:], *states)
        block = Block(arg_types=[self.NUMBER] * (1 + len(held) + len(names)))
        builder = Builder(InsertPoint.at_end(block))
        x, *rest = (Scalar(builder, arg) for arg in block.args)
        given = dict(zip(names, rest[len(held) :], strict=True))
        results = self.update(x, dict(zip(held, rest, strict=False)), given)
        if hazards:
            results = {**results, **self.hazards(x, results, given)}
        values = {key: result.value for key, result in results.items()}
        if expand and any(op.dialect_name() == "math" for op in block.ops):
            from ..polynomials import expand_math

            expanded = expand_math(block, everything=True, fused=False)
            values = {key: expanded.get(value, value) for key, value in values.items()}
        return Step(block, self.inputs, states, names, values)

    def check(self, params: Mapping[str, Array], shape: Shape) -> None:
        known, size = (*self.required, *self.OPTIONAL), math.prod(shape)
        if self.ACCUMULATOR and (i32 != self.NUMBER or self.ACCUMULATOR not in self.states(params)):
            raise VerifyException(
                f"expected the accumulator of #{self.name} to be one of its states, in i32, "
                f"found '{self.ACCUMULATOR}' in {self.NUMBER}"
            )
        for key, array in params.items():
            if key not in known:
                raise VerifyException(
                    f"{self.label} has no parameter '{key}'; {suggest(key, known)}"
                )
            if array.values.shape not in ((), (size,)):
                raise VerifyException(
                    f"expected '{key}' to hold one value or a list of {size}, "
                    f"found shape {array.values.shape}"
                )
            if (array.values.dtype.kind == "f") != (f32 == self.NUMBER):
                raise VerifyException(
                    f"expected '{key}' in {self.NUMBER}, found {array.values.dtype}"
                )
            if key in self.RANGES:
                require_within(f"'{key}'", array.bounds, self.RANGES[key])
        for key in self.required:
            if key not in params:
                raise VerifyException(f"{self.label} needs the parameter '{key}'")
