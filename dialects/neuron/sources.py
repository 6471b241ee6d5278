"""Inputs and populations. A chip's neurons derive from `Population`."""

from __future__ import annotations

import math
from abc import ABC
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from xdsl.dialects.builtin import DictionaryAttr, FloatAttr, StringAttr, f64
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import SymbolOpInterface
from xdsl.utils.exceptions import VerifyException

from ...support.diagnostics import NmcError, is_slip
from ...support.limits import MAX_DELAY
from .. import syntax
from ..arrays import Array, Shape, Tensor, format_number, parse_real
from ..syntax import Int, optional_integer, value_of
from .definitions import parse_model, print_model
from .library import NEUTRAL, without_neutral
from .models import NeuronModel, Range, Signal, require_within

if TYPE_CHECKING:
    from .network import NetworkOp

PACE = "_steps"
"""What runs a network that has no input gives it this one. It feeds nothing, and has a length."""
OPTIONAL = "nmc.optional"
"""On an input that an import has added, and that a run may leave silent."""


class Source(IRDLOperation, ABC):
    """A symbol that gives a signal at each step."""

    sym_name = prop_def(StringAttr)
    signal = prop_def(Signal)
    traits = traits_def(SymbolOpInterface())

    @property
    def symbol(self) -> str:
        return self.sym_name.data

    @property
    def size(self) -> int:
        return self.signal.size

    @property
    def lag(self) -> int:
        """The tick at which this source does its step 0."""
        return 0

    def verify_as_written(self) -> None:
        if getattr(self.parent_op(), "name", None) != "neuron.network":
            raise NmcError(f"expected {self.name} to stand in a neuron.network", self)

    def print_head(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.symbol)
        printer.print_string(f" : {self.signal.text}")

    @staticmethod
    def parse_head(parser: Parser) -> tuple[str, Signal]:
        name = parser.parse_symbol_name().data
        parser.parse_punctuation(":")
        return name, Signal.parse_text(parser)


@irdl_op_definition
class InputOp(Source):
    """A signal from outside.

    With `copies n`, each count arrives as spikes on that many of n wires, wire-major. With
    `clipped`, values beyond the range are clipped rather than refused. With a `unit`, it is given
    as real numbers, and each is rounded to a count of that. Its `copies` then carry the bits of
    that count in two's complement, lowest first.
    """

    name = "neuron.input"
    copies = opt_prop_def(Int)
    clipped = opt_prop_def(Int)
    worth = opt_prop_def(FloatAttr)

    def __init__(
        self,
        name: str,
        signal: Signal,
        copies: int | None = None,
        clipped: bool = False,
        unit: float | None = None,
    ) -> None:
        super().__init__(
            properties={
                "sym_name": StringAttr(name),
                "signal": signal,
                "copies": optional_integer(copies),
                "clipped": optional_integer(1 if clipped else None),
                "worth": None if unit is None else FloatAttr(unit, f64),
            }
        )

    @property
    def unit(self) -> float | None:
        return None if self.worth is None else self.worth.value.data

    @property
    def counts(self) -> Range | None:
        """The integers that an element stands for."""
        if self.unit and self.copies:
            return -(most := 2 ** (value_of(self.copies) - 1) - 1), most
        return self.signal.range if self.unit else self.given.range

    @property
    def given(self) -> Signal:
        """The signal that the user supplies, before it is spread over copies or rounded."""
        if self.copies is None:
            return self.signal if self.unit is None else Signal.of(self.signal.shape)
        return Signal.of(self.signal.shape[1:], None if self.unit else (0, value_of(self.copies)))

    def verify_(self) -> None:
        shape = self.signal.shape
        if self.unit is not None and not (0 < self.unit < math.inf and self.signal.range):
            raise VerifyException(
                f"expected a unit above 0 on counts, found {self.unit} on {self.signal.text}"
            )
        if self.unit and self.copies:
            require_within("the bits of a count", value_of(self.copies), (2, 24))
        if self.copies is not None and (len(shape) < 2 or shape[0] != value_of(self.copies)):
            raise VerifyException(
                f"expected a first axis of {value_of(self.copies)} copies, found {shape}"
            )

    def print(self, printer: Printer) -> None:
        self.print_head(printer)
        syntax.print_clause(printer, "copies", self.copies)
        printer.print_string("" if self.clipped is None else " clipped")
        printer.print_string("" if self.unit is None else f" unit {format_number(self.unit)}")
        syntax.print_extra(printer, self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, signal = cls.parse_head(parser)
        copies = value_of(syntax.parse_clause(parser, "copies")) or None
        clipped = parser.parse_optional_keyword("clipped") is not None
        unit = parse_real(parser) if parser.parse_optional_keyword("unit") else None
        op = cls(name, signal, copies, clipped, unit)
        op.attributes = syntax.parse_extra(parser)
        return op


class Population(Source, ABC):
    """Neurons of one model. They receive the sum of all projections that name them.

    `tier` is the tick at which they do step 0, once delays are balanced. `origin` ties them to the
    source model: its `shape` and their `indices` in it if neurons were removed, and the `_unit`
    and `_offset` that turn a rescaled variable back into the model's.
    """

    NEEDS_TIER: ClassVar[bool] = False
    """Whether each hop takes a tick where these neurons run, so that a file must give `tier`."""

    model = prop_def(NeuronModel)
    parameters = prop_def(DictionaryAttr)
    tier = opt_prop_def(Int)
    provenance = prop_def(DictionaryAttr)

    def __init__(
        self,
        name: str,
        shape: Shape,
        model: NeuronModel,
        params: Mapping[str, Array] | None = None,
        tier: int | None = None,
        origin: Mapping[str, Array] | None = None,
    ) -> None:
        super().__init__(
            properties={
                "sym_name": StringAttr(name),
                "signal": Signal.of(shape, model.output_range),
                "model": model,
                "parameters": syntax.dictionary(params or {}),
                "tier": optional_integer(tier),
                "provenance": syntax.dictionary(origin or {}),
            }
        )

    @property
    def params(self) -> dict[str, Array]:
        return syntax.arrays_of(self.parameters)

    @property
    def origin(self) -> dict[str, Array]:
        return syntax.arrays_of(self.provenance)

    @property
    def lag(self) -> int:
        return value_of(self.tier)

    def param(self, key: str) -> Tensor:
        """A parameter for each neuron, in double precision."""
        values = self.params[key].values if key in self.params else NEUTRAL[key]
        return np.broadcast_to(np.asarray(values, np.float64), (self.size,))

    def set_params(self, **changes: Any) -> None:
        """Change float parameters. One that is None, or neutral throughout, is dropped."""
        arrays = {key: Array.per_neuron(new) for key, new in changes.items() if new is not None}
        kept = {key: array for key, array in self.params.items() if key not in changes}
        kept |= without_neutral(arrays)
        self.parameters = syntax.dictionary(kept)

    def set_model(self, model: NeuronModel) -> None:
        self.model, self.signal = model, Signal.of(self.signal.shape, model.output_range)

    @classmethod
    def replacing(cls, op: Population, model: NeuronModel, fields: Mapping[str, Any]) -> Self:
        """The neurons of `op` in a chip's `model`, with one integer or one each per field."""
        params = {key: Array.per_neuron(values, np.int32) for key, values in fields.items()}
        new = cls(op.symbol, op.signal.shape, model, params, origin=op.origin)
        new.tier = syntax.integer(op.lag) if cls.NEEDS_TIER else op.tier
        return new

    def rescale(self, variable: str, unit: Any = 1.0, offset: Any = 0.0) -> None:
        """Record that the old `variable` equals the new one times `unit`, plus `offset`."""
        old_unit, old_offset = self.units(variable)
        entries = {"unit": (old_unit * unit, 1), "offset": (old_offset + old_unit * offset, 0)}
        origin = self.origin
        for key, (values, neutral) in entries.items():
            origin[f"{variable}_{key}"] = Array.per_neuron(values)
            if origin[f"{variable}_{key}"].is_all(neutral):
                del origin[f"{variable}_{key}"]
        self.provenance = syntax.dictionary(origin)

    def units(self, variable: str) -> tuple[Tensor, Tensor]:
        """The factor and offset that turn `variable` into the source model's."""
        unit, offset = (self.origin.get(f"{variable}_{key}") for key in ("unit", "offset"))
        return (
            np.ones(()) if unit is None else unit.values,
            np.zeros(()) if offset is None else offset.values,
        )

    @property
    def source_shape(self) -> Shape:
        shape = self.origin.get("shape")
        return self.signal.shape if shape is None else tuple(shape.values.tolist())

    @property
    def source_indices(self) -> Tensor:
        indices = self.origin.get("indices")
        return np.arange(self.size) if indices is None else indices.values

    @classmethod
    def verify_network(cls, network: NetworkOp) -> None:
        """Check the limits that span ops. Called once for a sound network that holds this op."""

    def verify_(self) -> None:
        self.model.check(self.params, self.signal.shape)
        if self.signal.range != self.model.output_range:
            expected = Signal.of(self.signal.shape, self.model.output_range)
            raise VerifyException(f"{self.model} gives {expected.text}, found {self.signal.text}")
        if not 0 <= self.lag <= MAX_DELAY:
            raise VerifyException(f"expected a tier in 0..{MAX_DELAY}, found {self.lag}")
        for key, array in self.origin.items():
            if key != "shape" and array.values.shape not in ((), (self.size,)):
                raise VerifyException(f"expected origin '{key}' to hold 1 or {self.size} values")

    def verify_as_written(self) -> None:
        super().verify_as_written()
        for key in self.origin:
            stem, bar, end = key.rpartition("_")
            for word in ("unit", "offset") if bar else ("shape", "indices"):
                if end != word and is_slip(end, word):
                    hint = f"did you mean '{stem}{bar}{word}'?"
                    raise NmcError(f"an origin has no '{key}'", self, hint=hint)

    def print(self, printer: Printer) -> None:
        self.print_head(printer)
        syntax.print_clause(printer, "tier", self.tier)
        printer.print_string(" = ")
        print_model(printer, self, self.model, self.parameters)
        syntax.print_arrays(printer, "origin", self.provenance)
        syntax.print_extra(printer, self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, signal = cls.parse_head(parser)
        tier = syntax.parse_clause(parser, "tier")
        parser.parse_punctuation("=")
        model, params = parse_model(parser)
        op = cls(name, signal.shape, model)
        op.signal, op.tier, op.parameters = signal, tier, params
        op.provenance = syntax.parse_arrays(parser, "origin")
        op.attributes = syntax.parse_extra(parser)
        return op


@irdl_op_definition
class PopulationOp(Population):
    __doc__ = Population.__doc__
    name = "neuron.population"
