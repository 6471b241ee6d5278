"""What the pairs of columns in an array give, once its devices are drawn."""

from typing import NamedTuple

import numpy as np

from ....dialects.arrays import Tensor
from ....dialects.xbar import SOUND, UNUSED, Arrays, Devices
from .pcm import draw_cells
from .wires import attenuation, effective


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
