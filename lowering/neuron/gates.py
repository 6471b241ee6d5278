"""Neurons without state that only ever see whole numbers: logic gates, or exact integers."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, i32
from xdsl.ir import Block, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint
from xdsl.utils.hints import isa

from ...dialects import syntax
from ...dialects.arrays import Tensor
from ...dialects.levels import FIXED_POINT, NETWORK
from ...dialects.meta import calibration_of, module_of
from ...dialects.neuron import (
    InFloats,
    InputOp,
    Lif,
    ModelOp,
    NetworkOp,
    Population,
    Projection,
    Signal,
    Source,
    YieldOp,
)
from ...dialects.neuron.library import MOST_TAPS
from ...dialects.neuron.models import BINARY, OUTPUT, Range
from ...dialects.scalar import Scalar, call
from ...interpreter.arithmetic import Update
from ..analysis.rest import is_clock
from ..quantise.input_range import EXPECTED, expected_range
from ..rewriting import ChipPass, apply_patterns
from . import algebra
from .models import define
from .networks import has_neurons
from .simplify import MergeParallel

_Rule = tuple[Callable[..., arith.SignlessIntegerBinaryOperation], Callable[[int, int], int]]
_IN_INTEGERS: dict[str, _Rule] = {
    "arith.addf": (arith.AddiOp, int.__add__),
    "arith.subf": (arith.SubiOp, int.__sub__),
    "arith.mulf": (arith.MuliOp, int.__mul__),
    "arith.maximumf": (arith.MaxSIOp, max),
    "arith.minimumf": (arith.MinSIOp, min),
}
_LARGEST_WEIGHT = 127


def as_gate(op: Population, threshold: float) -> None:
    """Make the neurons fire where the step's own input exceeds `threshold`."""
    op.set_model(Lif.of())
    op.parameters = syntax.dictionary({})
    op.set_params(decay=0, threshold=threshold)


def assume_spikes(op: Source) -> None:
    """Hold an input of no known range to 0 and 1, unless its calibration data has more."""
    if isinstance(op, InputOp) and op.signal.range is None:
        data = calibration_of(module_of(op))
        if not data or (op.symbol in data and np.isin(data[op.symbol].values, BINARY).all()):
            op.signal = Signal.of(op.signal.shape, BINARY)


def _sum_ranges(
    op: Population, edges: Sequence[Projection], ranges: dict[str, Range]
) -> list[Range]:
    """The least and the greatest sum at each input, over all neurons."""
    ends = np.zeros((len(op.model.inputs), 2, op.size))
    for edge in edges:
        weights, (low, high) = algebra.real_weights(edge), ranges[edge.pre]
        # Before its delay is over, nothing arrives.
        low = min(low, 0) if edge.longest_delay else low
        both, net = (algebra.reduce_rows(weights, np.add, each) for each in (abs, np.positive))
        ends[edge.receptor] += (
            (high + low) * net + np.array([[-1], [1]]) * (high - low) * both
        ) / 2
    return [(int(low.min()), int(high.max())) for low, high in ends]


def _as_threshold(op: Population, sums: Sequence[Range]) -> tuple[Tensor, float] | None:
    """A sign for each input and a threshold, if a sum beyond that is just when the step gives 1."""
    if len(sums) > MOST_TAPS + 1 or any(low < 0 or high > 1 for low, high in sums):
        return None
    cases = np.array([*itertools.product(*(range(high + 1) for _, high in sums))], np.float32).T
    table = Update(op.model, op.params)(cases[0], list(cases[1:]))[OUTPUT].astype(np.float32)
    if not np.array_equal(np.unique(table), BINARY):
        return None
    signs = np.sign((cases - cases.mean(axis=1, keepdims=True)) @ table)
    off, on = ((signs @ cases)[table == each] for each in BINARY)
    return (signs, float(off.max()) + 0.5) if 0 <= off.max() < on.min() else None


def _in_integers(op: Population, *given: Sequence[Range]) -> tuple[Block, list[Range]] | None:
    """The step in i32, if it keeps to whole numbers, and its range for each of the `given`."""
    step = op.model.step(op.params)
    block = Block(arg_types=[i32] * len(step.inputs))
    builder = Builder(InsertPoint.at_end(block))
    values: dict[SSAValue, tuple[Scalar, list[Range]]] = {
        old: (Scalar(builder, new), list(ranges))
        for old, new, *ranges in zip(step.block.args, block.args, *given, strict=True)
    }
    for inner in step.block.ops:
        if isinstance(inner, arith.ConstantOp) and isa(inner.value, FloatAttr):
            if (number := inner.value.value.data) % 1 or abs(number) > 2**23:
                return None
            found = Scalar.constant(builder, number, i32), [(int(number), int(number))] * len(given)
        elif inner.name in _IN_INTEGERS:
            (make, on_ends), (a, b) = (
                _IN_INTEGERS[inner.name],
                map(values.__getitem__, inner.operands),
            )
            ends = ([on_ends(p, q) for p in x for q in y] for x, y in zip(a[1], b[1], strict=True))
            found = call(make, a[0], b[0]), [(min(each), max(each)) for each in ends]
        else:
            return None
        values[inner.results[0]] = found
    result, ranges = values[step.results[OUTPUT]]
    block.add_op(YieldOp([result.value]))
    return block, ranges


@dataclass
class NarrowNeurons(RewritePattern):
    options: "ConvertNeuronsToGates"
    network: NetworkOp

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        is_defined = isinstance(op.model, InFloats)
        if not (is_defined or op.model.only_sums) or op.params or op.model.states(()):
            return
        edges, sources = self.network.into(op.symbol), self.network.sources
        feeds = [sources[edge.pre] for edge in edges]
        if op.model.only_sums and self.network.out_of(op.symbol):
            return
        for source in feeds if self.options.spiking_inputs and is_defined else ():
            assume_spikes(source)
        weights = [algebra.real_weights(edge) for edge in edges]
        if (
            any(edge.is_plastic or edge.bits for edge in edges)
            or not all(source.signal.range for source in feeds)
            or any(np.any(w.values % 1) or w.magnitude > _LARGEST_WEIGHT for w in weights)
        ):
            return
        clocks = {source.symbol: (1, 1) for source in feeds if is_clock(source)}
        admitted = _sum_ranges(
            op, edges, {x.symbol: x.signal.range or BINARY for x in feeds} | clocks
        )
        expected = _sum_ranges(op, edges, {x.symbol: expected_range(x) for x in feeds} | clocks)
        if gate := _as_threshold(op, admitted):
            for edge, own in zip(edges, weights, strict=True):
                edge.weights = own.with_values(own.values * gate[0][edge.receptor])
                edge.power = edge.input_index = None
            as_gate(op, gate[1])
        elif (bits := self.options.graded_bits * is_defined) and (
            found := _in_integers(op, admitted, expected)
        ):
            block, ((low, high), (least, most)) = found
            for edge, own in zip(edges, weights, strict=True):
                edge.weights, edge.power = own.with_values(own.values.astype(np.int8)), None
                edge.precision = syntax.integer(8)
            named = op.model.inputs if len(op.model.inputs) > 1 else ()
            definition = ModelOp(f"{op.symbol}_whole", (), (), Region(block), inputs=named)
            definition.graded = syntax.integer(min(bits, max(-low, high, 1).bit_length() + 1))
            op.set_model(define(definition, op, rewriter))
            op.attributes[EXPECTED] = syntax.integers((min(least, 0), max(most, 1)))
        else:
            return
        rewriter.notify_op_modified(op)


@dataclass(frozen=True)
class ConvertNeuronsToGates(ChipPass):
    """Give neurons without state an exact form, where their inputs are whole numbers.

    A function of spikes that one threshold decides, such as AND or OR, becomes a LIF without
    memory. With `graded_bits`, sums, products and maxima of counts are computed in integers. With
    `spiking_inputs`, an input that such neurons read is held to 0 and 1.
    """

    name = "convert-neurons-to-gates"
    needs, leaves = (NETWORK,), (FIXED_POINT,)
    graded_bits: int = 0
    spiking_inputs: bool = False

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if not has_neurons(network):
            return
        before = {op: op.model for op in network.all(Population)}
        # A gate gives spikes, so the neurons that read it may then become one.
        while True:
            apply_patterns(network, NarrowNeurons(self, network))
            if before == (before := {op: op.model for op in network.all(Population)}):
                return
            if not any(edge.bits for edge in network.all(Projection)):
                apply_patterns(network, MergeParallel(network.sources))
