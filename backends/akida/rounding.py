"""A layer in Akida's few bits, fitted to what the rounded layers before it give."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...dialects import akida
from ...dialects.arrays import Tensor
from ...dialects.neuron import Conv, Dense, ProjectionOp
from ...interpreter.kernels import convolve
from ...lowering.quantise.blocks import Table
from ...lowering.quantise.layers import Grid
from ...lowering.quantise.statistics import WIDEST_IN_FULL, kernel_windows

_WINDOWS = 20_000
# The shares of the largest magnitude that are tried as the largest code.
_CLIPPINGS = np.geomspace(1, 0.15, 14)


@dataclass(frozen=True)
class Coding:
    """`value = unit * (code - zero)`, for codes of `bits`."""

    bits: int
    unit: float
    zero: int = 0

    @staticmethod
    def fitted(seen: Tensor, bits: int, ceiling: float = math.inf) -> "Coding":
        """The one with the least squared error on `seen`."""
        values = seen[seen != 0].astype(np.float64)
        values = np.minimum(values[:: 1 + values.size // 10**5], ceiling)
        low, high, most = values.min(initial=0), values.max(initial=0), 2**bits - 1
        codings = [
            Coding(bits, unit, min(most, round(-low * share / unit)))
            for share in _CLIPPINGS
            for unit in [float(np.float32(((high - low) * share or min(1, ceiling)) / most))]
        ]
        return min(codings, key=lambda c: np.square(c.unit * c.centred(values) - values).sum())

    def centred(self, values: Tensor) -> Tensor:
        """Codes less `zero`."""
        return np.clip(np.rint(values / self.unit), -self.zero, 2**self.bits - 1 - self.zero)


@dataclass(frozen=True)
class Rounded:
    """For each filter, `sums = gain * (weights @ centred codes) + bias`."""

    weights: Conv | Dense
    gain: Tensor
    bias: Tensor
    error: float
    potentials: Tensor
    """On the calibration data, as [samples, filters, positions]."""
    missed: float
    """There, the error of a typical filter's sums, as a share of how much they vary."""

    def taking(self, zero: int) -> "Rounded":
        """For codes that are not centred, but `zero` higher."""
        shift = zero * self.weights.values.reshape(len(self.gain), -1).sum(axis=1, dtype=np.int64)
        potentials = self.potentials + shift[:, None]
        return replace(self, bias=self.bias - self.gain * shift, potentials=potentials)

    def activation(self, coding: Coding) -> tuple[Tensor, Tensor]:
        """The threshold and step at which the chip rounds each filter's sums to `coding`."""
        threshold = np.rint((coding.unit / 2 - self.bias) / self.gain).clip(-(2**23), 2**23)
        return threshold, (coding.unit / self.gain).astype(np.float32)

    def codes(self, coding: Coding) -> Tensor:
        threshold, step = (x[:, None] for x in self.activation(coding))
        steps = np.ceil((self.potentials - threshold) / step).clip(0, 2**coding.bits - 1)
        return steps.reshape(len(steps), -1).astype(np.float32)


def round_layer(
    weights: Conv | Dense, codes: Tensor, unit: float, sums: Tensor, bits: int
) -> Rounded:
    """`codes` are what the layer is fed, centred, and `sums` what the float model makes of it."""
    filters, table = len(weights.values), Table([ProjectionOp("", "", weights)])
    exact = weights.values.reshape(filters, -1).astype(np.float64)
    largest, grid = akida.weight_range(bits)[1], Grid(max(bits, 2), 0, 32, 32, True)
    peaks = abs(exact).max(axis=1)
    peaks = np.where(peaks > 0, peaks, peaks.max() or 1)
    trials = largest / (peaks * _CLIPPINGS[:, None])
    errors = [
        np.square(np.rint(exact * s[:, None]).clip(-largest, largest) / s[:, None] - exact).sum(1)
        for s in trials
    ]
    scale = trials[np.argmin(errors, axis=0), np.arange(filters)]
    table.learn(*_moments(weights, codes))
    (whole,) = table.rounded(np.repeat(scale, table.repeats), grid)
    whole = weights.with_values(whole.values.clip(*akida.weight_range(bits)).astype(np.int8))
    found = table.products([whole])
    shared, own = found.qw[:: table.repeats], found.qq[:: table.repeats]
    worth = np.where(shared > 0, shared / np.maximum(own, 1e-30), 1 / scale)

    potentials = _potentials(whole, codes).reshape(len(codes), filters, -1)
    left = sums.reshape(potentials.shape) - (unit * worth)[:, None] * potentials
    lost = np.square(whole.values.reshape(filters, -1) * worth[:, None] - exact).sum()
    error = math.sqrt(lost / (np.square(exact).sum() or 1))
    spread = sums.reshape(potentials.shape).std(axis=(0, 2), dtype=np.float64)
    varies = spread > 1e-6 * abs(sums).max()
    missed = np.median(left.std(axis=(0, 2))[varies] / spread[varies]) if varies.any() else 0
    return Rounded(whole, unit * worth, left.mean(axis=(0, 2)), error, potentials, float(missed))


def _potentials(weights: Conv | Dense, codes: Tensor) -> Tensor:
    values, codes = weights.values.astype(np.float32), codes.astype(np.float32)
    if isinstance(weights, Dense):
        return codes @ values.T
    return convolve(codes.reshape(-1, *weights.image), values, weights.window, weights.groups)


def _moments(weights: Conv | Dense, codes: Tensor) -> tuple[Tensor, Tensor]:
    """The mean of what each weight sees, and its covariance, since the bias takes up the mean."""
    seen = codes[None]
    if isinstance(weights, Conv):
        positions = math.prod(weights.result[1:])
        count = min(positions, -(-_WINDOWS // len(codes)))
        picked = np.random.default_rng(0).choice(positions, count, replace=False)
        seen = kernel_windows(weights, codes, picked)
    groups, count, width = seen.shape
    mean = seen.mean(axis=1, dtype=np.float64)
    if groups * width**2 > 2 * WIDEST_IN_FULL**2:
        return mean, seen.var(axis=1, dtype=np.float64)
    spread = seen - mean[:, None]
    covariance = spread.transpose(0, 2, 1) @ spread / count
    # With fewer samples than weights, most of what seems to vary together is chance.
    trust = count / (count + width / 4)
    return mean, covariance * np.where(np.eye(width), 1, trust)
