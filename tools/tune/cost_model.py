"""A Gaussian process over schedules, which learns where the backend's own estimate errs."""

from collections.abc import Sequence

import numpy as np

from ...backends.search_space import Knob, Options
from ...dialects.arrays import Tensor

_NOISE = 1e-2
# Until the trials show more, scores are taken to differ from their estimates by this much.
_LEAST_SPREAD = 0.03


class CostModel:
    """Scores and estimates are logarithms."""

    def __init__(self, knobs: Sequence[Knob], tried: Sequence[Options], errors: Tensor) -> None:
        self._knobs = knobs
        self._points = self._features(tried)
        self._mean, self._spread = float(errors.mean()), max(float(errors.std()), _LEAST_SPREAD)
        covariance = self._similarity(self._points) + _NOISE * np.eye(len(tried))
        self._inverse = np.linalg.inv(covariance)
        self._weights = self._inverse @ (errors - self._mean)

    def _features(self, schedules: Sequence[Options]) -> Tensor:
        def place(knob: Knob, options: Options) -> float:
            value = options.get(knob.option)
            index = knob.choices.index(value) if value in knob.choices else 0
            return index / max(2, len(knob.choices) - 1)

        return np.array([[place(knob, options) for knob in self._knobs] for options in schedules])

    def _similarity(self, points: Tensor) -> Tensor:
        distances = sum(abs(a[:, None] - b) for a, b in zip(points.T, self._points.T, strict=True))
        return np.exp(-np.asarray(distances))

    def predict(self, schedules: Sequence[Options]) -> tuple[Tensor, Tensor]:
        """The expected error of each one's estimate, and the standard deviation of that."""
        near = self._similarity(self._features(schedules))
        doubt = 1 - np.sum(near @ self._inverse * near, axis=1)
        return self._mean + near @ self._weights, self._spread * np.sqrt(doubt.clip(0))
