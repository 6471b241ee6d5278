"""Convolution and pooling over sliding windows."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..dialects.arrays import Tensor
from ..dialects.window import Window


def _windows(images: Tensor, window: Window, fill: float = 0) -> Tensor:
    """[n, channels, rows, columns] as [n, rows out, columns out, tap row, tap column, channels]."""
    count, channels, rows, columns = images.shape
    top, left, bottom, right = window.padding
    padded = np.full(
        (count, top + rows + bottom, left + columns + right, channels), fill, images.dtype
    )
    padded[:, top : top + rows, left : left + columns] = images.transpose(0, 2, 3, 1)
    (down, across), (tap_down, tap_across) = window.stride, window.dilation
    views = sliding_window_view(padded, (1, *window.extent, 1))[..., 0, :, :, 0]
    return np.moveaxis(views[:, ::down, ::across, :, ::tap_down, ::tap_across], 3, -1)


def convolve(x: Tensor, kernel: Tensor, window: Window, groups: int) -> Tensor:
    """Cross-correlate [..., channels, rows, columns] with a PyTorch-style kernel."""
    views = _windows(x.reshape(-1, *x.shape[-3:]), window)
    filters = kernel.transpose(0, 2, 3, 1).reshape(groups, kernel.shape[0] // groups, -1)
    y = np.empty((len(views), kernel.shape[0], *views.shape[1:3]), x.dtype)
    # A few images at a time, so that their unrolled windows stay in the cache.
    chunk = max(1, 2**17 // views[0].size)
    for first in range(0, len(views), chunk):
        part = views[first : first + chunk]
        grouped = np.moveaxis(part.reshape(*part.shape[:5], groups, -1), 5, 1)
        patches = grouped.reshape(len(part), groups, -1, filters.shape[2])
        y[first : first + chunk] = (filters @ patches.swapaxes(2, 3)).reshape(-1, *y.shape[1:])
    return y.reshape(*x.shape[:-3], *y.shape[1:])


def max_pool(x: Tensor, window: Window) -> Tensor:
    """The greatest value in each window of the last two axes."""
    images = x.astype(np.float32, copy=False).reshape(-1, 1, *x.shape[-2:])
    peaks = _windows(images, window, -np.inf).max(axis=(3, 4, 5))
    return peaks.reshape(*x.shape[:-2], *peaks.shape[1:])


def sum_pool(x: Tensor, window: Window) -> Tensor:
    """Sum each window of the last two axes."""
    views = _windows(x.reshape(-1, 1, *x.shape[-2:]), window)[..., 0]
    total = np.zeros(views.shape[:3], x.dtype)
    for row, column in np.ndindex(*window.size):
        total += views[..., row, column]
    return total.reshape(*x.shape[:-2], *total.shape[1:])
