"""Synapses that are given by a seeded rule, and drawn only when something needs them.

What a rule draws is part of the format: a stored rule must give the same synapses for ever.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import DenseArrayBase, Float64Type, FloatAttr, StringAttr, f64
from xdsl.ir import Attribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ...support.limits import MAX_DELAY, MAX_NEURONS
from ...support.memory import require_memory
from .. import syntax
from ..arrays import Array, Shape, Tensor, format_number, narrowest_integer, parse_real
from ..noise import generator
from ..syntax import Int, Ints, integer, integers, require_one_of, shape_text, value_of
from .distributions import KINDS, Distribution
from .weights import Matrix, Sparse, Weights, sparse_module

RULES = "probability", "indegree", "total"
_BLOCK = 2**20
_MOST_DRAWS = 2**50
_COUNTS, _PAIRS, _WEIGHTS, _DELAYS = range(4)
"""Each has random numbers of its own, so that other weights leave the pairs as they are."""
# The matrix by source, its transpose, and a copy in which to clean that up.
_BYTES_AS_SPARSE = 32


class Pairs(NamedTuple):
    """The synapses of a run of sources, by rising source and then target."""

    first: int
    lengths: Tensor
    """How many each source has, from the `first`."""
    targets: Tensor
    draws: Tensor | None = None
    """How often each pair was drawn, if any was more than once."""


@irdl_attr_definition
class Drawn(Weights):
    """Synapses by a rule, with a value from a distribution for each.

    With `probability` each pair has a synapse by that chance, and with `indegree` each target has
    that many sources. With `total`, so many pairs are drawn with replacement, and one that comes up
    again adds another weight to its synapse. Values that are `whole` are delays: they are rounded,
    and are at least 0. The same seed gives the same synapses on every target.
    """

    name = "neuron.drawn"
    dims: Ints
    rule: StringAttr
    amount: FloatAttr
    seed: Int
    kind: StringAttr
    numbers: DenseArrayBase[Float64Type]
    whole: Int

    @staticmethod
    def of(shape: Shape, rule: str, amount: float, seed: int, values: Distribution) -> Drawn:
        head = integers(shape), StringAttr(rule), FloatAttr(float(amount), f64), integer(seed)
        return Drawn.new((*head, *_stored(values, whole=False)))

    def with_distribution(self, values: Distribution) -> Drawn:
        """The same pairs with other weights."""
        return self.new((*self.parameters[:4], *_stored(values, whole=False)))

    def delays(self, steps: Distribution) -> Drawn:
        """A delay for each of its synapses."""
        return self.new((*self.parameters[:4], *_stored(steps, whole=True)))

    @property
    def shape(self) -> Shape:
        return self.dims.get_values()

    @property
    def distribution(self) -> Distribution:
        return Distribution(self.kind.data, *self.numbers.get_values())

    @property
    def is_integer(self) -> bool:
        return bool(value_of(self.whole))

    @property
    def bounds(self) -> tuple[float, float]:
        if not self.is_integer:
            return super().bounds
        least, most = _whole(np.array(self.distribution.bounds)).tolist()
        return least, most

    def joins_like(self, other: Weights) -> bool:
        return isinstance(other, Drawn) and self.parameters[:4] == other.parameters[:4]

    def verify(self) -> None:
        super().verify()
        rule, amount, shape = self.rule.data, self.amount.value.data, self.shape
        require_one_of("the rule", rule, RULES)
        require_one_of("a distribution", self.kind.data, KINDS)
        if len(shape) != 2 or min(shape) < 1 or max(shape) > MAX_NEURONS or len(self.numbers) != 4:
            raise VerifyException(f"expected targets x sources, found {shape_text(shape)}")
        most = {"probability": 1, "indegree": shape[1], "total": _MOST_DRAWS}[rule]
        if not 0 <= amount <= most or (rule != "probability" and amount % 1):
            why = ", the number of sources" * (rule == "indegree")
            kind = "a number" if rule == "probability" else "a whole number"
            raise VerifyException(f"expected {rule} as {kind} in 0..{most}{why}; found {amount:g}")
        if not 0 <= value_of(self.seed) < 2**32:
            raise VerifyException(f"expected a seed in 0..2^32 - 1, found {value_of(self.seed)}")
        if (longest := self.distribution.bounds[1]) > MAX_DELAY and self.is_integer:
            raise VerifyException(f"expected delays in 0..{MAX_DELAY}, found up to {longest:.0f}")

    def _random(self, purpose: int, first: int = 0) -> np.random.RandomState:
        return generator(value_of(self.seed), purpose, first)

    def _lengths(self) -> Tensor:
        """The draws for each source; with `indegree`, for each target."""
        (targets, sources), amount = self.shape, self.amount.value.data
        if self.rule.data == "indegree":
            return np.full(targets, int(amount))
        if self.rule.data == "probability":
            return self._random(_COUNTS).binomial(targets, amount, sources)
        return self._random(_COUNTS).multinomial(int(amount), np.full(sources, 1 / sources))

    @property
    def expected(self) -> int:
        """About how many pairs are drawn, at no cost."""
        each = {"probability": math.prod(self.shape), "indegree": self.shape[0], "total": 1}
        return math.ceil(each[self.rule.data] * self.amount.value.data)

    @property
    def drawing_bytes(self) -> int:
        """What `pairs` holds at once. With `indegree` it must turn the whole matrix round."""
        return 16 * max(self.shape) + (14 * self.expected if self.rule.data == "indegree" else 0)

    @property
    def count(self) -> int:
        return int(self._lengths().sum()) if self.rule.data == "probability" else self.expected

    def pairs(self) -> Iterator[Pairs]:
        """All its synapses, a few at a time."""
        if self.rule.data != "indegree":
            yield from self._rows(self.shape[0])
            return
        sources = np.concatenate([rows.targets for rows in self._rows(self.shape[1])])
        starts = np.arange(self.shape[0] + 1) * int(self.amount.value.data)
        parts = (
            np.ones(sources.size, np.int8),
            sources,
            starts.astype(np.min_scalar_type(-1 - starts[-1])),
        )
        columns = sparse_module().csr_array(parts, shape=self.shape).tocsc()
        del parts, sources
        ends, lengths = columns.indptr, np.diff(columns.indptr)
        for first, last in _runs(lengths):
            yield Pairs(first, lengths[first:last], columns.indices[ends[first] : ends[last]])

    def _rows(self, width: int) -> Iterator[Pairs]:
        for first, last in _runs(lengths := self._lengths()):
            random, own, draws = self._random(_PAIRS, first), lengths[first:last], None
            if self.rule.data == "total":
                cells, draws = _counted(_with_replacement(random, own, width))
            else:
                cells = _without_replacement(random, own, width)
            corners = np.arange(own.size + 1) * width
            own = np.diff(np.searchsorted(cells, corners))
            yield Pairs(first, own, (cells - corners[:-1].repeat(own)).astype(np.int32), draws)

    def values_of(self, pairs: Pairs) -> Tensor:
        random = self._random(_DELAYS if self.is_integer else _WEIGHTS, pairs.first)
        values = self.distribution.draw(random, pairs.targets.size)
        if self.is_integer:
            return _whole(values).astype(narrowest_integer(*self.bounds))
        if pairs.draws is not None:
            again = np.flatnonzero(pairs.draws > 1)
            again = again.repeat(pairs.draws[again] - 1)
            np.add.at(values, again, self.distribution.draw(random, again.size))
        return values.astype(np.float32)

    @property
    def sparse(self) -> Sparse:
        """Every synapse, written out."""
        # An attribute cannot have a `cached_property`.
        if "_sparse" not in vars(self):
            object.__setattr__(self, "_sparse", self._written_out())
        return vars(self)["_sparse"]

    def _written_out(self) -> Sparse:
        require_memory(_BYTES_AS_SPARSE * self.expected, f"a list of {self.expected:,} synapses")
        drawn = [(self.values_of(pairs), pairs.targets, pairs.lengths) for pairs in self.pairs()]
        values, targets, lengths = map(np.concatenate, zip(*drawn, strict=True))
        del drawn
        parts = values, targets, np.append(0, lengths.cumsum())
        return Sparse.of(sparse_module().csc_array(parts, shape=self.shape))

    @property
    def array(self) -> Array:
        return self.sparse.array

    def matrix(self) -> Matrix:
        return self.sparse.matrix()

    def fan_in(self) -> Tensor:
        return self.sparse.fan_in()

    def with_values(self, values: Tensor) -> Any:
        return self.sparse.with_values(values)

    def print_parameters(self, printer: Printer) -> None:
        rule, amount = self.rule.data, self.amount.value.data
        printer.print_string(
            f"<{shape_text(self.shape)} {rule} "
            f"{format_number(amount) if rule == 'probability' else int(amount)} "
            f"seed {value_of(self.seed)} {'whole' if self.is_integer else 'values'} "
            f"{self.distribution}>"
        )

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            shape, rule = syntax.parse_shape(parser), parser.parse_keyword_in(RULES)
            amount = parse_real(parser)
            parser.parse_keyword("seed")
            seed = parser.parse_integer()
            whole = parser.parse_keyword_in(("values", "whole")) == "whole"
            head = integers(shape), StringAttr(rule), FloatAttr(amount, f64), integer(seed)
            return [*head, *_stored(Distribution.parse(parser), whole)]


def _stored(values: Distribution, whole: bool) -> tuple[Attribute, ...]:
    numbers = [float(x) for x in (values.a, values.b, values.low, values.high)]
    return StringAttr(values.kind), DenseArrayBase.from_list(f64, numbers), integer(whole)


def _whole(steps: Tensor) -> Tensor:
    # 0.25 ms in steps of 0.1 ms may arrive as 2.4999….
    return np.maximum(steps + (0.5 + 1e-6), 0).astype(np.int32)


def _runs(lengths: Tensor) -> Iterator[tuple[int, int]]:
    """Runs of rows with about a block of synapses in each."""
    cuts = np.flatnonzero(np.diff(lengths.cumsum() // _BLOCK)) + 1
    return pairwise([0, *cuts.tolist(), lengths.size])


def _with_replacement(random: np.random.RandomState, lengths: Tensor, width: int) -> Tensor:
    """So many random cells in each row of a matrix, as sorted flat indices."""
    cells = (np.arange(lengths.size) * width).repeat(lengths)
    cells += random.randint(0, width, cells.size, np.int32)
    cells.sort()
    return cells


def _counted(cells: Tensor) -> tuple[Tensor, Tensor]:
    """Each of some sorted numbers once, and how often it came."""
    firsts = np.flatnonzero(np.diff(cells, prepend=-1) != 0)
    return cells[firsts], np.diff(firsts, append=cells.size)


def _without_replacement(random: np.random.RandomState, lengths: Tensor, width: int) -> Tensor:
    if 4 * lengths.sum() > lengths.size * width:
        ranks = random.random_sample((lengths.size, width)).argsort(axis=1, kind="stable")
        return np.flatnonzero(ranks < lengths[:, None])
    most, rest = _counted(_with_replacement(random, lengths, width))[0], np.zeros(0, np.int64)
    missing = lengths - np.diff(np.searchsorted(most, np.arange(lengths.size + 1) * width))
    while (left := missing - np.bincount(rest // width, minlength=lengths.size)).any():
        more = _with_replacement(random, left, width)
        is_new = most[np.searchsorted(most, more).clip(max=most.size - 1)] != more
        rest = _counted(np.sort(np.append(rest, more[is_new])))[0]
    return np.sort(np.append(most, rest))
