"""Rounding weights to what the cells hold, and real values to what the DACs take."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import IntAttr, ModuleOp
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import xbar
from ...dialects.arrays import Array, Tensor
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
    Sparse,
    Weights,
)
from ...dialects.neuron.run import run_around
from ...dialects.neuron.weights import sparse_module
from ...lowering.neuron import algebra
from ...lowering.quantise.drive import enforce, judge_matrix
from ...lowering.rewriting import Pass
from ...lowering.tensor.int8 import activation_scale
from ...support.diagnostics import NmcError
from .layers import UNITS, chip_of, drives, matrix_of, needs_arrays, network_of

_KEPT_VALUES = 1 << 16
_HEADROOM = 1.1


def _fits_dac(op: Projection, most: int) -> bool:
    limits = network_of(op).sources[op.pre].signal.range
    return bool(limits and max(map(abs, limits)) <= most)


def _measured_steps(module: ModuleOp, ops: list[Projection], most: int) -> dict[Projection, float]:
    seen: dict[Projection, list[Tensor]] = {}
    for op, x in drives(module, ops):
        values = x[x != 0].astype(np.float32)
        kept = values[:: 1 + values.size // _KEPT_VALUES]
        seen.setdefault(op, []).append(np.append(kept, abs(values).max(initial=0)))
    steps: dict[Projection, float] = {}
    for op, parts in seen.items():
        if not (values := np.concatenate(parts)).any():
            raise NmcError(
                f"'{op.pre}' is 0 on all the calibration data, so its DACs have no range", op
            )
        counts = not np.any(values % 1) and abs(values).max() <= most
        steps[op] = 1.0 if counts else activation_scale(values, most) * _HEADROOM
    return steps


def _add_dac(op: Projection, step: float, bits: int) -> Projection:
    network, most = network_of(op), xbar.largest_code(bits)
    source, params = network.sources[op.pre], {"step": Array.per_neuron(step)}
    name = network.fresh_name(f"{op.pre}.dac")
    dac = PopulationOp(name, source.signal.shape, xbar.Dac(IntAttr(bits)), params)
    feed = ProjectionOp(op.pre, name, algebra.diagonal(1, source.size))
    dac.location = feed.location = op.location
    Rewriter.insert_op([dac, feed], InsertPoint.before(op))
    weights = algebra.real_weights(op)
    scaled = weights.with_values((weights.values * step).astype(np.float32))
    Rewriter.replace_op(op, new := op.changed(pre=name, weights=scaled, exponent=0, bits=None))
    text = f"DACs round it to steps of {step:.3g}, and clip it at +/-{step * most:.3g}"
    add_note(new, "rounding", source.symbol, text)
    return new


def _round_weights(op: Projection, largest: int, per_column: bool) -> None:
    weights = algebra.real_weights(op)
    values = weights.values.astype(np.float64)
    peaks: Tensor = abs(matrix_of(weights)).max(axis=1).toarray().ravel()
    peaks = np.where(per_column & (peaks > 0), peaks, peaks.max())
    units = (peaks / largest).astype(np.float32)
    if isinstance(weights, Sparse):
        each = units.repeat(np.diff(weights.starts.values))
    else:
        each = units.reshape(-1, *[1] * (values.ndim - 1))
    rounded = np.rint(values / each) * each
    op.weights, op.power, op.precision = weights.with_values(rounded.astype(np.float32)), None, None
    op.attributes[UNITS] = Array.of(units)
    error = np.linalg.norm(rounded - values) / np.linalg.norm(values)
    text = f"weights from '{op.pre}' rounded to +/-{largest}, off by {error:.2%} (RMS)"
    add_note(op, "rounding", op.post, text)


@dataclass(frozen=True)
class QuantiseForCrossbars(Pass):
    """Round weights to what their cells hold, and put DACs on sources of real values.

    With `scale_columns`, each output's largest weight fills the cells. DACs span `dac_range`, or
    else the calibration data. With neither, the inputs of a spiking network are taken as counts.
    """

    name = "quantise-for-crossbars"
    exact: ClassVar[bool] = False
    scale_columns: bool = True
    dac_range: float | int | None = None
    strict: bool = False
    """Refuse a rounding that changes a layer's rates grossly, rather than warn of it."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip = chip_of(op)
        most = xbar.largest_code(chip.dac_bits)
        layers = [
            inner
            for inner in op.walk()
            if isinstance(inner, Projection)
            and needs_arrays(inner)
            and UNITS not in inner.attributes
        ]
        real = [layer for layer in layers if not _fits_dac(layer, most)]
        steps = (
            dict.fromkeys(real, self.dac_range / most)
            if self.dac_range
            else _measured_steps(op, real, most)
        )
        exact: dict[Projection, Weights] = {}
        for layer in layers:
            if layer in steps:
                layer = _add_dac(layer, steps[layer], chip.dac_bits)
            elif not _fits_dac(layer, most):
                _assume_counts(layer, most)
            exact[layer] = algebra.real_weights(layer)
            _round_weights(layer, chip.levels**chip.slices - 1, self.scale_columns)
        for network in networks_in(op):
            for name, edges in network.incoming().items():
                if any(edge in exact for edge in edges):
                    self._judge(network.sources[name], edges, exact)

    def _judge(self, op: Source, edges: list[Projection], exact: dict[Projection, Weights]) -> None:
        """Rates are foreseen only for spiking neurons that spikes drive."""
        sources = [network_of(edge).sources[edge.pre] for edge in edges]
        on_dacs = any(isinstance(x, Population) and isinstance(x.model, xbar.Dac) for x in sources)
        if on_dacs or not isinstance(op, Population) or not isinstance(op.model, Lif):
            return
        rounded = [algebra.real_weights(edge) for edge in edges]
        before, after = (
            sparse_module().hstack([weights.matrix() for weights in parts], format="csr")
            for parts in ([*map(exact.get, edges, rounded)], rounded)
        )
        enforce(
            op,
            judge_matrix(op, before, after, np.zeros(int(before.shape[1]), bool)),
            strict=self.strict,
            cause="its largest weights leave the others too few of a cell's levels",
            remedy="give the manifest's [crossbar] more slices or levels",
        )


def _assume_counts(op: Projection, most: int) -> None:
    source = network_of(op).sources[op.pre]
    if not isinstance(source, InputOp) or run_around(op) or source.signal.range:
        raise NmcError(
            f"the DACs of '{op.post}' need a range for {source.signal.text}",
            op,
            code="NEEDS_CALIBRATION",
            hint="give sample inputs with --calibrate, or a bound with --option dac_range=X",
        )
    source.signal = Signal.of(source.signal.shape, (-most, most))
    text = f"whole counts up to {most}, mostly 0 or 1, or else ADCs may clip; pass --calibrate"
    add_note(op, "assumed", source.symbol, text)
