"""Tiling rounded weights over arrays, and giving each ADC its range."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import xbar
from ...dialects.arrays import Array, Tensor
from ...dialects.levels import ANY_NETWORK
from ...dialects.meta import add_note, calibration_of, to_attribute
from ...dialects.models import models_in
from ...dialects.neuron import Conv, InputOp, Projection, Weights
from ...dialects.ports.interface import SUMMARY
from ...interpreter.kernels import windows
from ...lowering.rewriting import Pass, apply_patterns
from ...support.diagnostics import NmcError
from ...targets.schema import Crossbar
from .layers import (
    UNITS,
    chip_of,
    drives,
    fit_cells,
    layers_in,
    matrix_of,
    needs_arrays,
    network_of,
    wanted_weights,
)
from .simulator import differences

_HEADROOM = 1.25
_WINDOW_VALUES = 1 << 22
_SHARED = ("levels", "slices", "dac_bits", "adc_bits", "g_max_us", "read_volts")


def _blocks(op: Projection, chip: Crossbar) -> list[tuple[Tensor, Tensor]]:
    """The inputs and outputs of each array. Those that have no weight there take no room."""
    matrix, width = matrix_of(op.weights), chip.columns // (2 * chip.slices)
    inputs = np.flatnonzero(np.diff(matrix.indptr))
    blocks: list[tuple[Tensor, Tensor]] = []
    for rows in np.array_split(inputs, math.ceil(inputs.size / chip.rows)):
        outputs = np.unique(matrix[:, rows].indices)
        blocks += [(rows, x) for x in np.array_split(outputs, math.ceil(outputs.size / width))]
    return blocks


def _tiled(
    op: Projection, blocks: list[tuple[Tensor, Tensor]], chip: Crossbar, devices: xbar.Devices
) -> xbar.Arrays:
    matrix, units = matrix_of(op.weights), op.attributes.get(UNITS)
    if not isinstance(units, Array) or units.values.shape != matrix.shape[:1]:
        raise NmcError("expected rounded weights", op, hint="run --quantise-for-crossbars first")
    shape, pairs = (len(blocks), chip.rows, chip.columns), (len(blocks), chip.columns // 2)
    arrays = xbar.Arrays(
        np.zeros(shape, np.int16),
        np.zeros(shape, np.int8),
        np.full(shape[:2], xbar.UNUSED),
        np.full(pairs, xbar.UNUSED),
        np.ones(pairs),
        np.zeros(pairs),
    )
    for index, (rows, outputs) in enumerate(blocks):
        # The bottom left corner has the shortest wires.
        used = slice(outputs.size * chip.slices)
        arrays.rows[index, -rows.size :] = rows
        arrays.pairs[index, used] = (outputs[:, None] * chip.slices + range(chip.slices)).ravel()
        arrays.scales[index, used] = np.outer(units.values[outputs], devices.significances).ravel()
        fit_cells(np.rint(wanted_weights(matrix, arrays, index, devices)), arrays, index, devices)
    return arrays


def _reads(weights: Weights, x: Tensor) -> Tensor:
    """What the rows are given, as [reads, inputs]. Of many, the busiest steps are kept."""
    outputs, inputs = xbar.matrix_shape(weights)
    most = max(1, _WINDOW_VALUES // (inputs * weights.shape[0] // outputs))
    x = x[np.argsort(abs(x).sum(axis=1), kind="stable")[-most:]].astype(np.float32)
    if not isinstance(weights, Conv):
        return x
    views = windows(x.reshape(-1, *weights.image), weights.window)
    return np.moveaxis(views, -1, 3).reshape(-1, inputs)


def _peaks(arrays: xbar.Arrays, reads: Tensor) -> Tensor:
    weights = differences(arrays.cells).astype(np.float32)
    sums = (reads[:, rows] @ block for rows, block in zip(arrays.rows, weights, strict=True))
    return np.array([abs(part).max(axis=0) for part in sums])


def _worst_case(op: Projection, arrays: xbar.Arrays, most: int) -> Tensor:
    source, weights = network_of(op).source(op.pre), differences(arrays.cells)
    low, high = source.signal.range or (-most, most)
    if isinstance(source, InputOp) and (low, high) == (-most, most):
        # These counts were assumed, and ADCs that spanned them all would see nothing.
        low, high = 0, 1
    ends = weights * float(low), weights * float(high)
    return np.maximum(np.maximum(*ends).sum(axis=1), -np.minimum(*ends).sum(axis=1))


def _set_steps(arrays: xbar.Arrays, peaks: Tensor, devices: xbar.Devices) -> None:
    """Set the ADC steps. A slice has one range in an array, as a column may be quiet by chance."""
    slices = np.where(arrays.pairs == xbar.UNUSED, -1, arrays.pairs % devices.slices)
    for part in range(devices.slices):
        peak = (peaks * (slices == part)).max(axis=1, keepdims=True)
        span = _HEADROOM * np.maximum(peak, 2 * devices.levels)
        step: Tensor = np.maximum(span / xbar.largest_code(devices.adc_bits), xbar.FINEST_STEP)
        # A step that divides a level loses nothing of an ideal sum.
        step = np.where(step > 1, np.ceil(step), 2 ** np.ceil(np.log2(step)))
        np.copyto(arrays.steps, step, where=slices == part)


@dataclass
class ProgramArrays(RewritePattern):
    """Replaces a projection by its arrays, with ADCs that span its peaks or its worst case."""

    tiled: dict[Projection, tuple[xbar.Devices, xbar.Arrays]]
    peaks: dict[Projection, Tensor]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Projection, rewriter: PatternRewriter, /) -> None:
        if op not in self.tiled:
            return
        devices, arrays = self.tiled[op]
        worst = _worst_case(op, arrays, xbar.largest_code(devices.dac_bits))
        _set_steps(arrays, self.peaks.get(op, worst), devices)
        new = xbar.SynapsesOp(op.pre, op.post, op.weights, op.delay)
        new.delays = op.delays
        new.attributes = {key: attr for key, attr in op.attributes.items() if key != UNITS}
        rewriter.replace(op, new.program(devices, arrays))
        basis = "the calibration data" if op in self.peaks else "the largest sums"
        text = f"sums from '{new.pre}' pass {devices.adc_bits}-bit ADCs that span {basis}"
        add_note(new, "rounding", new.post, text)


@dataclass(frozen=True)
class ConvertNeuronToXbar(Pass):
    """Slice rounded weights over pairs of ideal cells, and tile them over the target's arrays.

    ADCs span the sums that the calibration data gives, or else the largest that can occur.
    """

    name = "convert-neuron-to-xbar"
    needs, leaves = ANY_NETWORK, ("xbar",)
    exact: ClassVar[bool] = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip, count = chip_of(op), sum(len(layer.arrays) for layer in layers_in(op))
        layers = [x for x in op.walk() if isinstance(x, Projection) and needs_arrays(x)]
        blocks = {layer: _blocks(layer, chip) for layer in layers}
        if (total := count + sum(map(len, blocks.values()))) > chip.max_arrays:
            raise NmcError(
                f"the weights need {total} arrays, but max_arrays is {chip.max_arrays}",
                max(layers, key=lambda layer: len(blocks[layer]), default=op),
                code="MAX_ARRAYS_EXCEEDED",
            )
        tiled: dict[Projection, tuple[xbar.Devices, xbar.Arrays]] = {}
        for layer in layers:
            devices = xbar.Devices(count, **{key: getattr(chip, key) for key in _SHARED})
            tiled[layer] = devices, _tiled(layer, blocks[layer], chip, devices)
            count += len(blocks[layer])
        peaks: dict[Projection, Tensor] = {}
        for layer, x in drives(layers):
            found = _peaks(tiled[layer][1], _reads(layer.weights, x))
            peaks[layer] = np.maximum(peaks.get(layer, 0), found)
        apply_patterns(op, ProgramArrays(tiled, peaks))
        summary = {"calibrated": bool(calibration_of(op)), "resources": {"arrays": count}}
        for model in models_in(op).values() if layers else ():
            model.attributes[SUMMARY] = to_attribute(summary)
