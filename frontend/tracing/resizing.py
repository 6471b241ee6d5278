"""Interpolation along one axis, in the terms of ONNX's Resize."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...dialects.arrays import Tensor
from .indexing import take
from .terms import Term
from .windows import mix


@dataclass(frozen=True)
class Resizing:
    mode: str
    """nearest, linear or cubic."""
    coordinates: str = "half_pixel"
    rounding: str = "floor"
    """As `nearest_mode`, or `simple` for opsets before it: up when shrinking, and else down."""
    cubic: float = -0.75
    antialias: bool = False
    exclude_outside: bool = False

    def along(self, x: Term, axis: int, size: int, scale: float) -> Term:
        length = x.shape[axis]
        if size == length and (scale == 1 or self.antialias):
            return x
        return self.sample(x, axis, self._sources(length, size, scale), scale)

    def crop(self, x: Term, axis: int, size: int, ends: Sequence[float], fill: float) -> Term:
        """`ends` are the shares of the axis at which the result begins and ends."""
        (first, last), span = np.array(ends, np.float32), x.shape[axis] - 1
        if size == span + 1:
            if (first, last) == (0, 1) or not span:
                return x
            raise ValueError(
                "it crops an axis and keeps its length; ONNX then resamples it, but onnxruntime "
                "does not"
            )
        steps = np.arange(size, dtype=np.float32) * (last - first) * span / max(1, size - 1)
        at = first * span + steps if size > 1 else np.array([(first + last) / 2 * span])
        y = self.sample(x, axis, np.clip(at, 0, span), size / (span + 1))
        inside = ((at >= 0) & (at <= span)).reshape(-1, *[1] * (x.ndim - 1 - x.axis(axis)))
        return x.lift(inside).where(y, fill)

    def sample(self, x: Term, axis: int, at: Tensor, scale: float) -> Term:
        length, size = x.shape[axis], len(at)
        if self.mode == "nearest":
            return take(x, np.clip(self._nearest(at, scale), 0, length - 1).astype(np.int64), axis)
        stretch = min(scale, 1) if self.antialias else 1
        reach = math.ceil(2 / stretch)
        taps = np.floor(at).astype(np.int64)[:, None] + np.arange(-reach, reach + 2)
        weights = self._kernel(np.abs(taps - at[:, None]) * stretch)
        if self.exclude_outside:
            weights *= (taps >= 0) & (taps < length)
        matrix = np.zeros((size, length))
        np.add.at(matrix, (np.arange(size)[:, None], np.clip(taps, 0, length - 1)), weights)
        return mix(x, matrix / matrix.sum(1, keepdims=True), axis)

    def _sources(self, length: int, size: int, scale: float) -> Tensor:
        # Between two neighbours, onnxruntime's rounding to float32 decides.
        out = np.arange(size, dtype=np.float32 if self.mode == "nearest" else np.float64)
        centred = (out + 0.5) / scale - 0.5
        match self.coordinates:
            case "half_pixel":
                return centred
            case "half_pixel_symmetric":
                offset = length / 2 * (1 - size / (out.dtype.type(scale) * length))
                return (offset + (out.astype(np.float64) + 0.5) / scale - 0.5).astype(out.dtype)
            case "pytorch_half_pixel":
                return centred * (size > 1)
            case "align_corners":
                return out * (length - 1) / max(1, size - 1)
            case "asymmetric":
                return out / scale
            case "tf_half_pixel_for_nn":
                return (out + 0.5) / scale
            case other:
                raise ValueError(f"the coordinate transformation '{other}' is not imported")

    def _nearest(self, at: Tensor, scale: float) -> Tensor:
        at, half = at.astype(np.float64), 0.5 + 1e-6  # onnxruntime counts that as a tie
        return {
            "simple": np.ceil(at) if scale < 1 else np.floor(at),
            "floor": np.floor(at),
            "ceil": np.ceil(at),
            "round_prefer_floor": np.ceil(at - half),
            "round_prefer_ceil": np.floor(at + half),
        }[self.rounding]

    def _kernel(self, d: Tensor) -> Tensor:
        a = self.cubic
        near, far = ((a + 2) * d - a - 3) * d * d + 1, ((d - 5) * d + 8) * d * a - 4 * a
        cubic = np.where(d <= 1, near, np.where(d < 2, far, 0))
        return {"linear": np.maximum(0, 1 - d), "cubic": cubic}[self.mode]
