"""Giving ideal arrays noise, drift, wires and stuck cells, and compensating for those."""

import csv
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.utils.exceptions import VerifyException

from ...dialects import xbar
from ...dialects.arrays import Tensor
from ...dialects.meta import add_note
from ...dialects.noise import generator
from ...dialects.xbar import SOUND, STUCK_ON, UNUSED, Arrays, Devices, SynapsesOp
from ...lowering.rewriting import Pass, PatternPass, apply_patterns
from ...support.diagnostics import NmcError, UsageError
from ...support.reading import decode
from .layers import chip_of, fit_cells, layers_in, matrix_of, slice_pairs, wanted_weights
from .simulator import FAULTS, attenuation

_HEADER = ["array", "row", "column", "state"]
_STATES = {"off": xbar.STUCK_OFF, "on": xbar.STUCK_ON}
_PHYSICS = ("seed", "time", "programming_noise", "read_noise", "drift", "wire_ohms")
Fault = tuple[int, int, int, int]

_ROUNDS = 4
# Among equal choices a line stays where it is, near the drivers and ADCs.
_MOVING_COST = 1e-6


def read_fault_map(path: Path, limits: tuple[int, int, int]) -> list[Fault]:
    """The array, row, column and state of each stuck cell."""
    try:
        text = decode(path.read_bytes(), path)
        lines = list(csv.reader(text.replace(";", ",").replace("\t", ",").splitlines()))
    except OSError as error:
        raise NmcError(f"cannot read this fault map: {error.strerror}", str(path)) from None
    except (NmcError, csv.Error):
        raise NmcError(f"expected a CSV file of {','.join(_HEADER)}", str(path)) from None
    faults: dict[tuple[int, int, int], int] = {}
    for number, line in enumerate(lines, 1):
        words = [word.strip().lower() for word in line]
        if not any(words) or words == _HEADER or words[0].startswith("#"):
            continue
        if len(words) != 4 or words[3] not in _STATES or not all(map(str.isdecimal, words[:3])):
            raise NmcError(
                f"line {number}: expected array,row,column and off or on, found '{','.join(line)}'",
                str(path),
            )
        cell = int(words[0]), int(words[1]), int(words[2])
        for what, value, limit in zip(_HEADER, cell, limits, strict=False):
            if value >= limit:
                raise NmcError(
                    f"line {number}: expected {what} in 0..{limit - 1}, found {value}", str(path)
                )
        if faults.setdefault(cell, _STATES[words[3]]) != _STATES[words[3]]:
            raise NmcError(f"line {number}: this cell is listed as both off and on", str(path))
    return [(*cell, state) for cell, state in faults.items()]


@dataclass
class GiveDevices(RewritePattern):
    """Gives a layer's arrays their physics, a drawn share of stuck cells, and the measured ones."""

    physics: dict[str, float]
    stuck: float
    measured: list[Fault]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: xbar.SynapsesOp, rewriter: PatternRewriter, /) -> None:
        devices, arrays = xbar.Devices.of(asdict(op.devices) | self.physics), op.arrays.copy()
        for number, faults in enumerate(arrays.faults, devices.first):
            draws: Tensor = generator(devices.seed, FAULTS, number).rand(*faults.shape)
            states = np.where(draws < self.stuck / 2, xbar.STUCK_ON, xbar.STUCK_OFF)
            faults[:] = np.where(draws < self.stuck, states, xbar.SOUND)
        for number, row, column, state in self.measured:
            if 0 <= (index := number - devices.first) < len(arrays):
                arrays.faults[index, row, column] = state
        rewriter.notify_op_modified(op.program(devices, arrays))


@dataclass(frozen=True)
class SetDevices(Pass):
    """Say which chip the arrays are on, and when they are read, `time` seconds after programming.

    Noise and drift are multiples of the PCM model's. A share `stuck` of the cells is drawn from the
    `seed`, and those in the file `fault_map` are added. Both are kept in the IR.
    """

    name = "xbar-set-devices"
    needs, leaves = ("xbar",), ()
    exact: ClassVar[bool] = False
    seed: int = 0
    time: float | int = 0.0
    programming_noise: float | int = 1.0
    read_noise: float | int = 1.0
    drift: float | int = 1.0
    wire_ohms: float | int = 2.5
    stuck: float | int = 0.0
    fault_map: str = ""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        physics = {key: getattr(self, key) for key in _PHYSICS}
        try:
            xbar.Devices.of(physics)
        except VerifyException as error:
            raise UsageError(str(error)) from None
        if not 0 <= self.stuck <= 1:
            raise UsageError(f"expected 'stuck' in 0..1, found {self.stuck}")
        measured: list[Fault] = []
        if self.fault_map:
            chip = chip_of(op)
            limits = chip.max_arrays, chip.rows, chip.columns
            measured = read_fault_map(Path(self.fault_map), limits)
        apply_patterns(op, GiveDevices(physics, self.stuck, measured))
        layers = layers_in(op)
        stuck = sum(np.count_nonzero(layer.arrays.faults) for layer in layers)
        if layers and (stuck or any(physics[key] for key in _PHYSICS[2:])):
            settings = ", ".join(f"{key} {value:.10g}" for key, value in physics.items())
            add_note(op, "rounding", "devices", f"analogue: {settings}, {stuck} stuck cells")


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
