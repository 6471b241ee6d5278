"""Scaling real input to the counts that a chip's wires carry, by the calibration data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.meta import add_note
from ...dialects.neuron import InputOp, NetworkOp, Population, Projection, Signal
from ...dialects.neuron.models import BINARY
from ...dialects.ports.networks import bit_values
from ...dialects.syntax import integers
from ...targets import Target
from ..neuron import algebra
from ..rewriting import ChipPass
from . import calibration
from .input_range import EXPECTED, sample_at
from .kinds import is_plain

_FEWEST_GRADED_BITS = 8
# The counts for the largest calibrated value share a sum with the weights and their number.
_LEVELS, _SUM_LEVELS, _FINER = (127, 1023), 2**13, 16
# Sums have room for this many times that value, and spikes for that many.
_HEADROOM, _ADMITTED = 1.25, 16
# Whole numbers beyond this would leave the weights too few bits, and are scaled like real ones.
_LARGEST_COUNT = 4095
_MOST_COPIES, _PLANE_LEVELS = 15, 255


def carries_reals(target: Target) -> bool:
    """Whether its spikes are graded finely enough to stand for real numbers."""
    return target.capabilities.graded_spike_bits >= _FEWEST_GRADED_BITS


def has_fractions(op: InputOp) -> bool:
    """Whether the calibration data shows an input of no known range to take real numbers."""
    sample = None if op.signal.range else sample_at(op)
    return (
        sample is not None and sample.values.dtype.kind == "f" and bool(np.any(sample.values % 1))
    )


@dataclass
class ScaleInput(RewritePattern):
    options: "ScaleInputs"
    outgoing: Mapping[str, list[Projection]]
    programmed: set[str]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: InputOp, rewriter: PatternRewriter, /) -> None:
        learns = any(edge.is_plastic for edge in self.outgoing[op.symbol])
        if op.signal.range or learns or (sample := sample_at(op)) is None:
            return
        low, high = sample.bounds
        calibration.require_finite(np.array([low, high]), op)
        if self.options.graded_bits < _FEWEST_GRADED_BITS:
            if low < 0 or high > _MOST_COPIES or has_fractions(op):
                self._spread_bits(op, max(-low, high), rewriter)
        elif max(-low, high) > _LARGEST_COUNT or has_fractions(op):
            self._scale(op, low, high, rewriter)

    def _spread_bits(self, op: InputOp, peak: float, rewriter: PatternRewriter) -> None:
        """Give each bit of the counts its own wires, with the weights that it is worth."""
        is_whole = peak <= _PLANE_LEVELS and not has_fractions(op)
        unit = 1.0 if is_whole else float(np.float32(peak / _PLANE_LEVELS))
        planes = round(peak / unit).bit_length() + 2
        worth = unit * bit_values(planes)
        for edge in self.outgoing[op.symbol]:
            factors = algebra.diagonal(np.repeat(worth, op.size), planes * op.size)
            wide = algebra.repeat_sources(algebra.real_weights(edge), planes)
            edge.weights, edge.power = algebra.compose(wide, factors), None
            edge.delays = edge.delays and algebra.repeat_sources(edge.delays, planes)
        text = f"input rounded to steps of {unit:.3g}, on a wire for each of its {planes} bits"
        add_note(op, "rounding", op.symbol, text)
        signal = Signal.of((planes, *op.signal.shape), BINARY)
        rewriter.replace(op, InputOp(op.symbol, signal, planes, unit=unit))

    def _scale(self, op: InputOp, low: float, high: float, rewriter: PatternRewriter) -> None:
        """Let the input count in a unit, and the weights that read it make up for that."""
        edges = self.outgoing[op.symbol]
        widest = 2 ** (self.options.graded_bits - 1) - 1
        fan_in = max((int(edge.weights.fan_in().max()) for edge in edges), default=1)
        levels = np.clip(_SUM_LEVELS // max(1, fan_in), *_LEVELS)
        if self.options.wide_sums and all(edge.post in self.programmed for edge in edges):
            levels *= _FINER
        levels = min(levels, widest // 2)
        unit = float(np.float32(max(-low, high) / levels))
        for edge in edges:
            weights = algebra.real_weights(edge)
            edge.weights, edge.power = weights.with_values(weights.values * np.float32(unit)), None
        most = int(min(widest, _ADMITTED * levels))
        new = InputOp(op.symbol, Signal.of(op.signal.shape, (-most, most)), unit=unit)
        expected = (round(_HEADROOM * end / unit) for end in (min(low, 0), max(high, unit)))
        new.attributes = {**op.attributes, EXPECTED: integers(expected)}
        text = f"real input rounded to graded spikes of {unit:.3g} each, up to ±{most * unit:.3g}"
        add_note(op, "rounding", op.symbol, text)
        rewriter.replace(op, new)


@dataclass(frozen=True)
class ScaleInputs(ChipPass):
    """Give a `unit` to each input whose calibration data has fractions. A run rounds it to counts.

    With `graded_bits` of 8 or more those travel as graded spikes, and counts beyond 4,095 are
    scaled too. Otherwise each bit has a wire of its own, also for counts below 0 or beyond 15.
    `wide_sums` says that any LIF but the plainest has room in its sums for finer counts.
    """

    name = "scale-inputs"
    leaves = ()
    exact: ClassVar[bool] = False
    graded_bits: int = 0
    wide_sums: bool = False

    def patterns(self, network: NetworkOp) -> Sequence[RewritePattern]:
        layers = (op for op in network.all(Population) if op.model.firing and not is_plain(op))
        return [ScaleInput(self, network.outgoing(), {op.symbol for op in layers})]
