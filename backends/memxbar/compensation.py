"""What the compiler does about stuck cells, the drop along wires, and drift."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.arrays import Tensor
from ...dialects.xbar import SOUND, STUCK_ON, UNUSED, Arrays, Devices, SynapsesOp
from ...lowering.rewriting import PatternPass
from ...support.diagnostics import NmcError
from .cells import fit_cells, slice_pairs, wanted_weights
from .layers import matrix_of
from .simulator.wires import attenuation

_ROUNDS = 4
# Among equal choices a line stays where it is, near the drivers and ADCs.
_MOVING_COST = 1e-6


def _require_all_slices(layer: SynapsesOp) -> None:
    slices = layer.devices.slices
    for pairs, scales in zip(layer.arrays.pairs, layer.arrays.scales, strict=True):
        counts = np.unique(pairs[pairs != UNUSED] // slices, return_counts=True)[1]
        if np.any(counts != slices) or not scales[pairs != UNUSED].all():
            raise NmcError(
                "expected all slices of an output in one array, each with a scale", layer
            )


def _best_order(cells: Tensor, weight: Tensor, faults: Tensor, top: int) -> Tensor:
    """For each line along axis 0, the one to put there, so that stuck cells hold what is wanted."""
    from scipy.optimize import linear_sum_assignment

    cells, weight, faults = (x.reshape(len(x), -1) for x in (cells, weight, faults))
    on, off = faults == STUCK_ON, (faults != SOUND) & (faults != STUCK_ON)
    cost = on @ (weight * (top - cells) ** 2).T + off @ (weight * cells**2).T
    places = np.arange(len(cost))
    return linear_sum_assignment(cost + _MOVING_COST * abs(places[:, None] - places))[1]


def _move_lines(arrays: Arrays, index: int, devices: Devices) -> None:
    shape, top = (arrays.cells.shape[1], -1, 2), devices.levels - 1
    cells, faults = arrays.cells[index].reshape(shape) * 1.0, arrays.faults[index].reshape(shape)
    rows, pairs = arrays.rows[index], arrays.pairs[index]
    worth = devices.significances[pairs % devices.slices] * (pairs != UNUSED)
    weight = np.outer(rows != UNUSED, worth**2)[..., None].repeat(2, axis=2)
    for _ in range(_ROUNDS):
        order = _best_order(cells.swapaxes(0, 1), weight.swapaxes(0, 1), faults.swapaxes(0, 1), top)
        cells, weight = cells[:, order], weight[:, order]
        for values in (arrays.pairs, arrays.steps, arrays.scales):
            values[index] = values[index, order]
        order = _best_order(cells, weight, faults, top)
        cells, weight, rows[:] = cells[order], weight[order], rows[order]


class AvoidStuckCells(RewritePattern):
    """Reorders the lines of each array with stuck cells, and programs its cells again."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: SynapsesOp, rewriter: PatternRewriter, /) -> None:
        if not (arrays := op.arrays.copy()).faults.any():
            return
        _require_all_slices(op)
        devices, matrix = replace(op.devices, knows_faults=True), matrix_of(op.weights)
        for index in range(len(arrays)):
            if arrays.faults[index].any():
                _move_lines(arrays, index, devices)
                fit_cells(wanted_weights(matrix, arrays, index, devices), arrays, index, devices)
        op.program(devices, arrays)
        rewriter.notify_op_modified(op)


@dataclass(frozen=True)
class RemapFaults(PatternPass):
    """Move rows and columns to where stuck cells harm least, and let other cells make up."""

    name = "xbar-remap-faults"
    needs, leaves = ("xbar",), ()
    exact: ClassVar[bool] = False

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        return [AvoidStuckCells()]


def _fit_to_wires(wanted: Tensor, arrays: Arrays, index: int, devices: Devices) -> None:
    pairs, top = slice_pairs(arrays, index, devices), devices.levels - 1
    shrink = np.ones(wanted.shape[1])
    for _ in range(_ROUNDS):
        cells = arrays.cells[index]
        cells = arrays.with_faults(index, cells, top) if devices.knows_faults else cells
        reach = attenuation(cells * devices.level_us, devices.wire_ohms)
        own = np.where(wanted[:, None] > 0, reach[:, 2 * pairs], reach[:, 2 * pairs + 1])
        room = top * (devices.significances @ own)
        shrink = 1 / np.maximum(1, (abs(wanted) / room).max(axis=0))
        fit_cells(wanted * shrink, arrays, index, devices, reach)
    arrays.scales[index, pairs] /= shrink


class FitToWires(RewritePattern):
    """Programs each array again, for the drop along its wires."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: SynapsesOp, rewriter: PatternRewriter, /) -> None:
        if not (devices := op.devices).wire_ohms:
            return
        _require_all_slices(op)
        arrays, matrix = op.arrays.copy(), matrix_of(op.weights)
        for index in range(len(arrays)):
            _fit_to_wires(wanted_weights(matrix, arrays, index, devices), arrays, index, devices)
        op.program(devices, arrays)
        rewriter.notify_op_modified(op)


@dataclass(frozen=True)
class CompensateWires(PatternPass):
    """Raise each cell by what its wires will take. A column without room for that is rescaled."""

    name = "xbar-compensate-wires"
    needs, leaves = ("xbar",), ()
    exact: ClassVar[bool] = False

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        return [FitToWires()]


class CorrectDrift(RewritePattern):
    """Turns on the chip's correction for arrays that drift."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: SynapsesOp, rewriter: PatternRewriter, /) -> None:
        if (devices := op.devices).drift and devices.time:
            op.program(replace(devices, corrects_drift=True), op.arrays)
            rewriter.notify_op_modified(op)


@dataclass(frozen=True)
class CompensateDrift(PatternPass):
    """Have the chip measure how far each pair of columns has faded, and scale its codes back up."""

    name = "xbar-compensate-drift"
    needs, leaves = ("xbar",), ()
    exact: ClassVar[bool] = False

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        return [CorrectDrift()]
