"""What a spike stands for in each layer and input, from the calibration data."""

from dataclasses import dataclass

import numpy as np

from ...dialects.arrays import Tensor
from ..quantise.calibration import is_varied

_QUANTILE = 0.999
_FREAK = 5
# A membrane has little room below zero, so a step may lower it by about this many thresholds.
_DEEPEST = 6


@dataclass(frozen=True)
class Code:
    """For each element, `value = low + unit * spikes per step`, and the `mean` of those spikes."""

    low: Tensor
    unit: Tensor
    mean: Tensor


def without_outliers(seen: Tensor) -> Tensor:
    """A quantile of a small sample is its maximum, so a freak row is dropped whole."""
    peaks = abs(seen).max(axis=1)
    usual = float(np.quantile(peaks, 0.9))
    return seen[peaks <= _FREAK * usual] if usual else seen


def _by_channel(seen: Tensor, channels: int) -> Tensor:
    return seen.reshape(len(seen), channels, -1).transpose(1, 0, 2).reshape(channels, -1)


def _typical(values: Tensor) -> float:
    return float(np.median(values[values > 0])) if (values > 0).any() else 0.0


def input_code(seen: Tensor, channels: int, levels: int) -> Code:
    """Counts of 0..`levels` span the range that each channel was seen in."""
    table = _by_channel(seen, channels).astype(np.float64)
    low: Tensor = table.min(axis=1)
    span: Tensor = table.max(axis=1) - low
    if is_varied(seen) and span.any():
        # A channel that seldom moves, such as a pixel near the edge, may yet move as others do.
        seldom: Tensor = table.std(axis=1) <= span / 8
        span = np.where(seldom, np.maximum(span, _typical(span)), span)
    else:
        low = np.full(channels, least := min(0.0, float(table.min())))
        span = np.full(channels, float(table.max()) - least or -least or 1.0)
    low, unit = (np.repeat(x, seen.shape[1] // channels) for x in (low, span / levels))
    low, unit = low.astype(np.float32), unit.astype(np.float32)
    return Code(low, unit, (seen.mean(axis=0, dtype=np.float64) - low) / unit)


def layer_code(seen: Tensor, channels: int, steps: int, ceiling: float) -> Code:
    """The activation at which each channel fires at every step, given what its ReLU was `seen` fed.

    A larger one clips less, and a smaller one rounds more finely.
    """
    table = _by_channel(seen, channels)
    if is_varied(seen):
        top = np.maximum(np.quantile(table, _QUANTILE, axis=1), 0).astype(np.float64)
        trials = top * np.geomspace(1.15, 0.4, 8)[:, None]
        errors = [_error(table, unit, steps) for unit in trials]
        unit = trials[np.argmin(errors, axis=0), np.arange(channels)]
        # The fewer activations a channel showed, the further other data will exceed them.
        unit = unit * (1 + 3 / np.sqrt(np.maximum((table > 0).sum(axis=1), 9)))
        # One that seldom fired may still swing as far up as its input varies.
        unit = np.maximum(unit, 2 * table.std(axis=1))
        unit = np.maximum(unit, (_typical(unit) or float(abs(table).max())) / 2)
        unit = np.maximum(unit, -np.quantile(table, 1 - _QUANTILE, axis=1) / _DEEPEST)
    else:
        unit = np.full(channels, abs(table).max(), np.float64)
    unit = np.repeat(np.minimum(np.where(unit > 0, unit, 1), ceiling), seen.shape[1] // channels)
    unit = unit.astype(np.float32)
    return Code(
        np.zeros_like(unit), unit, np.clip(seen / unit, 0, 1).mean(axis=0, dtype=np.float64)
    )


def _error(table: Tensor, unit: Tensor, steps: int) -> Tensor:
    clipped = np.square(np.maximum(table - unit[:, None].astype(np.float32), 0)).mean(axis=1)
    # Uneven spike times make a count err by more than rounding alone would.
    return clipped + (table > 0).mean(axis=1) * (unit / steps) ** 2 / 2


def extremes(seen: Tensor, code: Code, channels: int) -> tuple[Tensor, Tensor]:
    """For each channel, in thresholds: a step's largest input, and what a membrane keeps."""
    table = _by_channel(seen / code.unit, channels)
    low, high = table.min(axis=1), table.max(axis=1)
    largest, kept = np.maximum(-low, high), np.maximum(-low, high - 1)
    return np.maximum(largest, 1), np.maximum(kept, max(1, float(np.median(kept))))
