"""Giving ideal arrays real devices: noise, drift, wires and stuck cells."""

import csv
from dataclasses import asdict, dataclass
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
from ...lowering.rewriting import Pass, apply_patterns
from ...support.diagnostics import NmcError, UsageError
from ...support.reading import decode
from .layers import chip_of, layers_in
from .simulator.pcm import FAULTS

_HEADER = ["array", "row", "column", "state"]
_STATES = {"off": xbar.STUCK_OFF, "on": xbar.STUCK_ON}
_PHYSICS = ("seed", "time", "programming_noise", "read_noise", "drift", "wire_ohms")
Fault = tuple[int, int, int, int]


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
