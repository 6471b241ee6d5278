"""Synapses between sources. A chip's derive from `Projection`."""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from xdsl.dialects.builtin import StringAttr, SymbolRefAttr
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ...support.limits import MAX_DELAY
from .. import syntax
from ..arrays import Array, Tensor, narrowest_integer
from ..syntax import Int, optional_integer, shape_text, value_of
from .drawn import Drawn
from .rules import FLOAT_RULES, Reward, Rule
from .weights import Conv, Dense, Matrix, Sparse, Weights, from_matrix, sparse_module

PLASTICITY = "plasticity"
"""On a projection: a `Rule`, the name of a float rule with its defaults, or `Reward`."""
LABEL = "nmc.weights"
"""The name under which learned weights are read, if that is not `SOURCE->TARGET`."""


class Synapses(NamedTuple):
    """Those whose weight is not zero, each with its whole delay."""

    targets: Tensor
    sources: Tensor
    weights: Tensor
    delays: Tensor

    @staticmethod
    def of(weights: Weights, delays: Weights | None, delay: int = 0) -> Synapses:
        entries = weights.matrix().tocoo()
        ends = entries.row, entries.col
        own = delays.at(*ends).astype(np.int32) if delays else np.zeros(entries.nnz, np.int32)
        found = Synapses(*ends, entries.data, own + delay)
        return found if entries.data.all() else found.subset(entries.data != 0)

    def subset(self, chosen: Tensor) -> Synapses:
        return Synapses(*(column[chosen] for column in self))

    def stored(self, shape: Sequence[int]) -> dict[str, Any]:
        """A projection's `weights`, `delay` and `delays`. No two synapses may join one pair."""
        targets, sources, weights, delays = self

        def matrix(values: Tensor) -> Matrix:
            return sparse_module().csr_array((values, (targets, sources)), shape=tuple(shape))

        least, most = (int(delays.min()), int(delays.max())) if delays.size else (0, 0)
        kept = from_matrix(matrix(weights))
        if least == most:
            return {"weights": kept, "delay": least, "delays": None}
        extra = matrix((delays - least).astype(narrowest_integer(0, most - least)))
        spread = Dense(Array.of(extra.toarray())) if isinstance(kept, Dense) else Sparse.of(extra)
        return {"weights": kept, "delay": least, "delays": spread}


def stored_rule(weights: Drawn, delays: Weights) -> dict[str, Any]:
    """A projection's `weights`, `delay` and `delays`, for a rule whose `delays` are whole ones."""
    assert isinstance(delays, Drawn)
    least, most = map(int, delays.bounds)
    beyond = weights.delays(delays.distribution.scaled(1, -least)) if most > least else None
    return {"weights": weights, "delay": least, "delays": beyond}


def over_history(weights: Weights, delays: Weights | None, delay: int, depth: int) -> Sparse:
    """The weights on a source's latest `depth` steps, laid end to end from the newest."""
    targets, sources, values, ages = Synapses.of(weights, delays, delay)
    rows, columns = weights.shape
    places = targets, ages.astype(np.int64) * columns + sources
    return Sparse.of(sparse_module().csr_array((values, places), shape=(rows, depth * columns)))


def _drawn(weights: Weights) -> Weights:
    return weights.sparse if isinstance(weights, Drawn) else weights


def check_delays(weights: Weights, delays: Weights, delay: int = 0) -> None:
    if isinstance(weights, Conv) or isinstance(delays, Conv):
        raise VerifyException("a convolution shares its synapses, so they have no 'delays'")
    if delays.shape != weights.shape:
        wanted, found = shape_text(weights.shape), shape_text(delays.shape)
        raise VerifyException(f"expected {wanted} delays, like the weights, found {found}")
    if isinstance(weights, Drawn) != isinstance(delays, Drawn) or (
        isinstance(weights, Drawn) and not weights.joins_like(delays)
    ):
        raise VerifyException("expected weights and delays to be drawn by one rule, or neither")
    least, most = (delay + bound for bound in delays.bounds)
    if not delays.is_integer or least < delay or most > MAX_DELAY:
        raise VerifyException(
            f"expected whole delays in {delay}..{MAX_DELAY}, found {least}..{most}"
        )


class Projection(IRDLOperation, ABC):
    """Adds `2^exponent * weights @ source[t - delay]` to the target's input at step t.

    Into a model of integers, that product is rounded down. `bits` is the precision at which
    integer weights are stored. Of a target with several inputs, `receptor` counts which, from 0.

    `delays` is a matrix of the steps that each synapse takes beyond `delay`. The projection then
    does what one for each distinct delay would do together.
    """

    HAS_DELAYS: ClassVar[bool] = False
    """Whether ops of this kind may have `delays`."""
    EXPANDED_BY: ClassVar[str | None] = None
    """If it computes more than that product, the pass that spells the rest out in plain ops."""

    source = prop_def(SymbolRefAttr)
    target = prop_def(SymbolRefAttr)
    weights = prop_def(Weights)
    delay_steps = opt_prop_def(Int)
    power = opt_prop_def(Int)
    precision = opt_prop_def(Int)
    input_index = opt_prop_def(Int)
    delays = opt_prop_def(Weights)

    def __init__(
        self,
        pre: str,
        post: str,
        weights: Weights,
        delay: int = 0,
        exponent: int = 0,
        bits: int | None = None,
        receptor: int = 0,
    ) -> None:
        super().__init__(
            properties={
                "source": SymbolRefAttr(pre),
                "target": SymbolRefAttr(post),
                "weights": weights,
                "delay_steps": optional_integer(delay or None),
                "power": optional_integer(exponent or None),
                "precision": optional_integer(bits),
                "input_index": optional_integer(receptor or None),
            }
        )

    @property
    def pre(self) -> str:
        return self.source.root_reference.data

    @property
    def post(self) -> str:
        return self.target.root_reference.data

    @property
    def delay(self) -> int:
        return value_of(self.delay_steps)

    @property
    def longest_delay(self) -> int:
        return self.delay + (int(self.delays.bounds[1]) if self.delays else 0)

    def synapses(self) -> Synapses:
        return Synapses.of(self.weights, self.delays, self.delay)

    @property
    def exponent(self) -> int:
        return value_of(self.power)

    @property
    def bits(self) -> int | None:
        return None if self.precision is None else value_of(self.precision)

    @property
    def receptor(self) -> int:
        return value_of(self.input_index)

    @property
    def is_plastic(self) -> bool:
        """Whether it learns or brings a reward. If so, no pass may drop, merge, fold or cut it."""
        return PLASTICITY in self.attributes

    @property
    def is_reward(self) -> bool:
        return isinstance(self.attributes.get(PLASTICITY), Reward)

    @property
    def rule_name(self) -> str | None:
        given = self.attributes.get(PLASTICITY)
        if isinstance(given, Rule):
            return given.KIND
        return given.data if isinstance(given, StringAttr) else None

    @property
    def rule(self) -> Rule | None:
        """Its learning rule, or None for fixed weights and for a name that nmc does not know."""
        if isinstance(given := self.attributes.get(PLASTICITY), Rule):
            return given
        kind = FLOAT_RULES.get(self.rule_name or "")
        return kind and kind.for_weights(*self.weights.array.bounds)

    @property
    def wired(self) -> Weights:
        """The weights by which to count synapses: all ones if they learn, as a zero may grow."""
        if self.rule_name is None:
            return self.weights
        return self.weights.with_values(np.ones(self.weights.values.shape, np.int8))

    def changed(self, **changes: Any) -> Self:
        """A copy with some of the constructor's arguments replaced."""
        keys = ("pre", "post", "weights", "delay", "exponent", "bits")
        receptor = changes.pop("receptor", self.receptor)
        delays = changes.pop("delays", self.delays)
        copy = type(self)(**({key: getattr(self, key) for key in keys} | changes))
        copy.input_index, copy.delays = optional_integer(receptor or None), delays
        copy.location, copy.attributes = self.location, dict(self.attributes)
        return copy

    def draw(self) -> None:
        """Put synapses in the place of a rule."""
        self.weights = _drawn(self.weights)
        self.delays = self.delays and _drawn(self.delays)

    def holding(self, synapses: Synapses) -> Self:
        """A copy with these synapses in place of its own."""
        return self.changed(**synapses.stored(self.weights.shape))

    def by_delay(self) -> list[Self]:
        """Copies of one delay each that add up to it."""
        if self.delays is None:
            return [self.changed()]
        synapses = self.synapses()
        order = np.argsort(synapses.delays, kind="stable")
        runs = np.split(order, np.flatnonzero(np.diff(synapses.delays[order])) + 1)
        return [self.holding(synapses.subset(run)) for run in runs if run.size]

    def verify_delays(self) -> None:
        if self.delays and (self.is_plastic or not self.HAS_DELAYS):
            kind = "synapses that learn or bring a reward" if self.is_plastic else self.name
            raise VerifyException(f"expected one delay for all of {kind}, found one for each")
        if self.delays:
            check_delays(self.weights, self.delays, self.delay)

    def verify_(self) -> None:
        if not 0 <= self.delay <= MAX_DELAY:
            raise VerifyException(f"expected a delay in 0..{MAX_DELAY}, found {self.delay}")
        if abs(self.exponent) > 30:
            raise VerifyException(f"expected an exponent in -30..30, found {self.exponent}")
        if self.bits is not None and not (self.weights.is_integer and 1 <= self.bits <= 32):
            raise VerifyException("expected 'bits' in 1..32, and only on integer weights")
        if isinstance(self.weights, Drawn) and (self.is_plastic or self.weights.is_integer):
            raise VerifyException("expected a rule to draw 'values' that do not learn")
        if self.is_plastic and not self.is_reward and self.rule_name is None:
            found = self.attributes[PLASTICITY]
            raise VerifyException(f"expected a learning rule or its name, found {found}")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list((self.source, self.target), printer.print_attribute, " -> ")
        syntax.print_clause(printer, "receptor", self.input_index)
        syntax.print_clause(printer, "delay", self.delay_steps)
        syntax.print_clause(printer, "bits", self.precision)
        syntax.print_clause(printer, "exponent", self.power)
        printer.print_string(" ")
        syntax.print_short(printer, self.weights)
        if self.delays:
            printer.print_string(" delays ")
            syntax.print_short(printer, self.delays)
        syntax.print_extra(printer, self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        pre = parser.parse_symbol_name().data
        parser.parse_punctuation("->")
        post = parser.parse_symbol_name().data
        receptor, delay, bits, exponent = (
            syntax.parse_clause(parser, key) for key in ("receptor", "delay", "bits", "exponent")
        )
        op = cls(
            pre,
            post,
            syntax.parse_short(parser, (Dense, Sparse, Conv, Drawn)),
            value_of(delay),
            value_of(exponent),
        )
        if parser.parse_optional_keyword("delays"):
            op.delays = syntax.parse_short(parser, (Dense, Sparse, Drawn))
        op.precision, op.input_index, op.attributes = bits, receptor, syntax.parse_extra(parser)
        return op


@irdl_op_definition
class ProjectionOp(Projection):
    __doc__ = Projection.__doc__
    name = "neuron.projection"
    HAS_DELAYS: ClassVar = True
