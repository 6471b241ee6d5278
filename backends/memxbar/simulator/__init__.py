"""The physics of a resistive array: its cells, the resistance of its wires, and what it reads.

Cells are phase-change memory, after the fit of Nandakumar et al. (ICECS 2019) that aihwkit uses.
Conductances are [rows, columns], in microsiemens. Rows are driven from the left, with a segment of
wire before each cell. Columns have a segment after each cell, and end at the bottom in 0 V.
"""

from typing import NamedTuple

import numpy as np

from ....dialects.arrays import Tensor
from ....dialects.noise import generator
from ....dialects.xbar import SOUND, UNUSED, Arrays, Devices

PROGRAMMING, FAULTS, READING = range(3)
"""A seed has a stream for each."""
_FIRST_READ_S, _READ_S = 20.0, 250e-9
_FITTED_G_MAX_US = 25.0


class Cells(NamedTuple):
    """The conductances that cells really have, in microsiemens."""

    programmed: Tensor
    drifted: Tensor
    read_spread: Tensor


def draw_cells(targets: Tensor, devices: Devices, array: int) -> Cells:
    """What the cells of the chip's array of that number make of their target conductances."""
    g_max, seconds = devices.g_max_us, devices.time + _FIRST_READ_S
    first, second = generator(devices.seed, PROGRAMMING, array).standard_normal((2, *targets.shape))
    x = targets / g_max
    spread = (0.26348 + 1.9650 * x - 1.1731 * x**2) * g_max / _FITTED_G_MAX_US
    programmed = np.maximum(0, targets + devices.programming_noise * spread * first)

    log = np.log(np.maximum(x, 1e-7))
    mean = np.clip(0.0244 - 0.0155 * log, 0.049, 0.1)
    exponent = abs(mean + np.clip(-0.0059 - 0.0125 * log, 0.008, 0.045) * second)
    drifted = programmed * (seconds / _FIRST_READ_S) ** (-devices.drift * exponent)

    flicker = np.minimum(0.2, 0.0088 / np.maximum((programmed / g_max) ** 0.65, 1e-3))
    bandwidth = np.sqrt(np.log((seconds + _READ_S) / (2 * _READ_S)))
    return Cells(programmed, drifted, devices.read_noise * drifted * flicker * bandwidth)


def _along_wires(loads: Tensor, currents: Tensor) -> Tensor:
    """Voltages on wires of unit segments along axis 0, grounded before their first node."""
    pivots, values = loads + 2, currents.copy()
    pivots[-1] -= 1
    for node in range(1, len(loads)):
        pivots[node] -= 1 / pivots[node - 1]
        values[node] += values[node - 1] / pivots[node - 1]
    values[-1] /= pivots[-1]
    for node in range(len(loads) - 2, -1, -1):
        values[node] = (values[node] + values[node + 1]) / pivots[node]
    return values


def _driven(loads: Tensor) -> Tensor:
    currents = np.zeros_like(loads)
    currents[0] = 1
    return _along_wires(loads, currents)


def attenuation(conductances: Tensor, ohms: float) -> Tensor:
    """The share of each cell's current that its row and column leave. It ignores sneak paths."""
    loads = conductances * (ohms * 1e-6)
    return _driven(loads.T).T * _driven(loads[::-1])[::-1]


def effective(conductances: Tensor, ohms: float) -> Tensor:
    """The current out of each column for a volt on each row: the exact nodal solution.

    Each row reduces to an admittance between the columns, and rows are eliminated from the top.
    """
    if not ohms:
        return conductances
    loads = conductances * (ohms * 1e-6)
    (rows, columns), identity = loads.shape, np.eye(loads.shape[1])
    fed = loads * _driven(loads.T).T
    followed = _along_wires(loads.T[..., None], identity[:, None] * loads.T[..., None])
    carried = np.zeros((rows, columns))
    above: Tensor = identity
    for row, load in enumerate(loads):
        admittance: Tensor = load[:, None] * (identity - followed[:, row])
        above = np.linalg.inv(2 * identity + admittance - above)
        carried[row] = fed[row]
        carried[: row + 1] = carried[: row + 1] @ above
    return carried / (ohms * 1e-6)


class Readout(NamedTuple):
    weights: Tensor
    """[rows, pairs], in levels."""
    variances: Tensor
    """Likewise, of one read."""
    gains: Tensor
    """[pairs]: the digital correction for drift."""


def differences(cells: Tensor) -> Tensor:
    return cells[..., 0::2] - cells[..., 1::2]


def read_array(arrays: Arrays, index: int, devices: Devices) -> Readout:
    level, ohms = devices.level_us, devices.wire_ohms
    cells = draw_cells(arrays.cells[index] * level, devices, devices.first + index)
    fresh, now = (arrays.with_faults(index, g, devices.g_max_us) for g in cells[:2])
    weights = differences(effective(now, ohms)) / level
    spreads = arrays.with_faults(index, cells.read_spread, 0) * attenuation(now, ohms) / level
    gains = np.ones(weights.shape[1])
    if devices.corrects_drift and devices.time and devices.drift:
        # The chip reads each row alone after programming, and again now.
        counted = (arrays.rows[index] != UNUSED)[:, None]
        if devices.knows_faults:
            sound = arrays.faults[index] == SOUND
            counted = counted & sound[:, 0::2] & sound[:, 1::2]
        before = differences(effective(fresh, ohms)) / level
        then, later = ((abs(x) * counted).sum(axis=0) for x in (before, weights))
        np.divide(then, later, out=gains, where=later > 0)
    return Readout(weights, spreads[:, 0::2] ** 2 + spreads[:, 1::2] ** 2, gains)
