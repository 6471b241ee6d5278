"""Rounding weights to what the cells hold, and real values to what the DACs take."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import IntAttr, ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import xbar
from ...dialects.arrays import Array, Tensor
from ...dialects.device import launch_around
from ...dialects.levels import ANY_NETWORK, FIXED_POINT
from ...dialects.meta import add_note
from ...dialects.models import networks_in
from ...dialects.neuron import (
    InputOp,
    Lif,
    Population,
    PopulationOp,
    Projection,
    ProjectionOp,
    Signal,
    Source,
    Weights,
)
from ...lowering.neuron import algebra
from ...lowering.quantise.formats import FixedPoint, Integers
from ...lowering.quantise.judging import enforce, judge_weights
from ...lowering.quantise.quantiser import Quantiser
from ...lowering.quantise.rounding import Block
from ...lowering.rewriting import Pass, apply_patterns
from ...support.diagnostics import NmcError
from .layers import UNITS, chip_of, drives, needs_arrays, network_of

_KEPT_VALUES = 1 << 16
_HEADROOM = 1.1


def _is_unrounded(op: Projection) -> bool:
    return needs_arrays(op) and UNITS not in op.attributes


def _fits_dac(op: Projection, bits: int) -> bool:
    limits = network_of(op).source(op.pre).signal.range
    return bool(limits and max(map(abs, limits)) <= xbar.largest_code(bits))


def _measured_steps(ops: list[Projection], bits: int) -> dict[Projection, float]:
    seen: dict[Projection, list[Tensor]] = {}
    for op, x in drives(ops):
        values = x[x != 0].astype(np.float32)
        kept = values[:: 1 + values.size // _KEPT_VALUES]
        seen.setdefault(op, []).append(np.append(kept, abs(values).max(initial=0)))
    steps: dict[Projection, float] = {}
    for op, parts in seen.items():
        if not (values := np.concatenate(parts)).any():
            raise NmcError(
                f"'{op.pre}' is 0 on all the calibration data, so its DACs have no range", op
            )
        counts = not np.any(values % 1) and abs(values).max() <= xbar.largest_code(bits)
        steps[op] = 1.0 if counts else FixedPoint.symmetric(values, bits).scale * _HEADROOM
    return steps


@dataclass
class AddDac(RewritePattern):
    """Put DACs before a projection from real values. Without a step, an input counts as whole."""

    steps: Mapping[Projection, float]
    bits: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ProjectionOp, rewriter: PatternRewriter, /) -> None:
        network, most = network_of(op), xbar.largest_code(self.bits)
        if (step := self.steps.get(op)) is None:
            if _is_unrounded(op) and not _fits_dac(op, self.bits):
                _assume_counts(op, most)
            return
        source, params = network.source(op.pre), {"step": Array.per_neuron(step)}
        name, weights = network.fresh_name(f"{op.pre}.dac"), algebra.real_weights(op)
        dac = PopulationOp(name, source.signal.shape, xbar.Dac(IntAttr(self.bits)), params)
        feed = ProjectionOp(op.pre, name, algebra.diagonal(1, source.size))
        scaled = weights.with_values((weights.values * step).astype(np.float32))
        text = f"DACs round it to steps of {step:.3g}, and clip it at +/-{step * most:.3g}"
        add_note(op, "rounding", source.symbol, text)
        new = op.changed(pre=name, weights=scaled, exponent=0, bits=None)
        rewriter.replace(op, [dac, feed, new], [])


class CellQuantiser(Quantiser):
    """The smallest weight of each output is an f32. Unless `per_column`, a layer has only one."""

    def __init__(self, weights: Weights, largest: int, per_column: bool) -> None:
        super().__init__([Block.of(weights)], Integers.within(largest))
        self.per_column = per_column

    def allowed(self, scale: Tensor) -> Tensor:
        scale = super().allowed(scale) if self.per_column else np.full(self.outputs, scale.min())
        return 1 / (1 / scale).astype(np.float32).astype(np.float64)


@dataclass
class RoundToCells(RewritePattern):
    """Round weights to multiples of what one level of a cell stands for. They stay floats."""

    largest: int
    per_column: bool
    exact: dict[Projection, Weights] = field(default_factory=dict[Projection, Weights])

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ProjectionOp, rewriter: PatternRewriter, /) -> None:
        if not _is_unrounded(op):
            return
        self.exact[op] = exact = algebra.real_weights(op)
        result = CellQuantiser(exact, self.largest, self.per_column).quantise()
        (whole,), units = result.weights, (1 / result.scale).astype(np.float32)
        op.weights, op.power, op.precision = algebra.scale_rows(whole, units), None, None
        op.attributes[UNITS] = Array.of(units.reshape(xbar.matrix_shape(exact)[0], -1)[:, 0])
        text = f"weights from '{op.pre}' rounded to +/-{self.largest}, off by {result.deviation()}"
        add_note(op, "rounding", op.post, text)
        rewriter.notify_op_modified(op)


@dataclass(frozen=True)
class QuantiseForCrossbars(Pass):
    """Round weights to what their cells hold, and put DACs on sources of real values.

    With `scale_columns`, each output's largest weight fills the cells. DACs span `dac_range`, or
    else the calibration data. With neither, the inputs of a spiking network are taken as counts.
    """

    name = "quantise-for-crossbars"
    needs, leaves = ANY_NETWORK, (FIXED_POINT,)
    exact: ClassVar[bool] = False
    scale_columns: bool = True
    dac_range: float | int | None = None
    strict: bool = False
    """Refuse a rounding that changes a layer's rates grossly, rather than warn of it."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip = chip_of(op)
        layers = (x for x in op.walk() if isinstance(x, Projection) and _is_unrounded(x))
        real = [layer for layer in layers if not _fits_dac(layer, chip.dac_bits)]
        if self.dac_range:
            steps = dict.fromkeys(real, self.dac_range / xbar.largest_code(chip.dac_bits))
        else:
            steps = _measured_steps(real, chip.dac_bits)
        apply_patterns(op, AddDac(steps, chip.dac_bits))
        rounding = RoundToCells(chip.levels**chip.slices - 1, self.scale_columns)
        apply_patterns(op, rounding)
        for network in networks_in(op):
            sources = network.sources
            for name, edges in network.incoming().items():
                if any(edge in rounding.exact for edge in edges):
                    self._judge(sources[name], edges, rounding.exact)

    def _judge(self, op: Source, edges: list[Projection], exact: dict[Projection, Weights]) -> None:
        """Check what rounding does to the rates of spiking neurons that spikes drive."""
        sources = [network_of(edge).source(edge.pre) for edge in edges]
        on_dacs = any(isinstance(x, Population) and isinstance(x.model, xbar.Dac) for x in sources)
        if on_dacs or not isinstance(op, Population) or not isinstance(op.model, Lif):
            return
        rounded = [algebra.real_weights(edge) for edge in edges]
        before = [exact.get(*pair).matrix() for pair in zip(edges, rounded, strict=True)]
        enforce(
            op,
            judge_weights(op, before, [weights.matrix() for weights in rounded]),
            strict=self.strict,
            cause="its largest weights leave the others too few of a cell's levels",
            remedy="give the manifest's [crossbar] more slices or levels",
        )


def _assume_counts(op: Projection, most: int) -> None:
    source = network_of(op).source(op.pre)
    if not isinstance(source, InputOp) or launch_around(op) or source.signal.range:
        raise NmcError(
            f"the DACs of '{op.post}' need a range for {source.signal.text}",
            op,
            code="NEEDS_CALIBRATION",
            hint="give sample inputs with --calibrate, or a bound with --option dac_range=X",
        )
    source.signal = Signal.of(source.signal.shape, (-most, most))
    text = f"whole counts up to {most}, mostly 0 or 1, or else ADCs may clip; pass --calibrate"
    add_note(op, "assumed", source.symbol, text)
