"""A layer in Akida's few bits, fitted to what the rounded layers before it give."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ...dialects import akida
from ...dialects.arrays import Tensor
from ...dialects.neuron import Conv, Dense
from ...interpreter.kernels import convolve
from ...lowering.quantise.formats import CLIPPINGS, FixedPoint, Integers
from ...lowering.quantise.judging import Deviation
from ...lowering.quantise.quantiser import Quantiser
from ...lowering.quantise.rounding import MOST_MOMENTS, Block, Statistics


class _ClippingQuantiser(Quantiser):
    """With so few bits, clipping a filter's largest weights leaves the rest much finer."""

    def factors(self) -> Iterable[float]:
        return 1 / CLIPPINGS

    def peaks(self) -> Tensor:
        return np.where((peaks := super().peaks()) > 0, peaks, peaks.max() or 1)


@dataclass(frozen=True)
class Rounded:
    """For each filter, `sums = gain * (weights @ centred codes) + bias`."""

    weights: Conv | Dense
    gain: Tensor
    bias: Tensor
    deviation: Deviation
    potentials: Tensor
    """On the calibration data, as [samples, filters, positions]."""
    missed: float
    """There, the error of a typical filter's sums, as a share of how much they vary."""

    def taking(self, zero: int) -> "Rounded":
        """For codes that are not centred, but `zero` higher."""
        shift = zero * self.weights.values.reshape(len(self.gain), -1).sum(axis=1, dtype=np.int64)
        potentials = self.potentials + shift[:, None]
        return replace(self, bias=self.bias - self.gain * shift, potentials=potentials)

    def activation(self, coding: FixedPoint) -> tuple[Tensor, Tensor]:
        """The threshold and step at which the chip rounds each filter's sums to `coding`."""
        threshold = np.rint((coding.scale / 2 - self.bias) / self.gain).clip(-(2**23), 2**23)
        return threshold, (coding.scale / self.gain).astype(np.float32)

    def codes(self, coding: FixedPoint) -> Tensor:
        threshold, step = (x[:, None] for x in self.activation(coding))
        steps = np.ceil((self.potentials - threshold) / step).clip(0, 2**coding.bits - 1)
        return steps.reshape(len(steps), -1).astype(np.float32)


def round_layer(
    weights: Conv | Dense, codes: Tensor, unit: float, sums: Tensor, bits: int
) -> Rounded:
    """`codes` are what the layer is fed, centred, and `sums` what the float model makes of it."""
    filters, block = len(weights.values), Block.of(weights, diffuse=True)
    statistics = Statistics(block, len(codes), 2 * MOST_MOMENTS)
    statistics.add(codes.astype(np.float64))
    statistics.finish(centred=True, shrink=True)
    result = _ClippingQuantiser([block], Integers(*akida.weight_range(bits))).quantise()
    whole, found = weights.with_values(result.weights[0].values), block.products(result.weights)
    # Each filter's gain is fitted by least squares to what it is fed.
    worth = np.where(found.qw > 0, found.qw / np.maximum(found.qq, 1e-30), 1 / result.scale)
    deviation = replace(result, scale=1 / worth).deviation()
    worth = worth.reshape(filters, -1)[:, 0]

    potentials = _potentials(whole, codes).reshape(len(codes), filters, -1)
    left = sums.reshape(potentials.shape) - (unit * worth)[:, None] * potentials
    spread = sums.reshape(potentials.shape).std(axis=(0, 2), dtype=np.float64)
    varies = spread > 1e-6 * abs(sums).max()
    missed = np.median(left.std(axis=(0, 2))[varies] / spread[varies]) if varies.any() else 0
    bias = left.mean(axis=(0, 2))
    return Rounded(whole, unit * worth, bias, deviation, potentials, float(missed))


def _potentials(weights: Conv | Dense, codes: Tensor) -> Tensor:
    values, codes = weights.values.astype(np.float32), codes.astype(np.float32)
    if isinstance(weights, Dense):
        return codes @ values.T
    return convolve(codes.reshape(-1, *weights.image), values, weights.window, weights.groups)
