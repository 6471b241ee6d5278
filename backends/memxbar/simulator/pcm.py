"""Phase-change cells, after the fit of Nandakumar et al. (ICECS 2019) that aihwkit uses."""

from typing import NamedTuple

import numpy as np

from ....dialects.arrays import Tensor
from ....dialects.noise import generator
from ....dialects.xbar import Devices

PROGRAMMING, FAULTS, READING = range(3)
"""A seed has a stream for each."""
_FIRST_READ_S, _READ_S = 20.0, 250e-9
_FITTED_G_MAX_US = 25.0


class Cells(NamedTuple):
    """In microsiemens."""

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
