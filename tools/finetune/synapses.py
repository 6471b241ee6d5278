"""A projection's weights as torch calls."""

import math

import numpy as np

from ...dialects.arrays import Shape, Tensor
from ...dialects.neuron import Conv, Dense, Weights
from ...dialects.window import Window
from .dataflow import Call, Constant, Node, Value, torch

_F = torch.nn.functional
# A matrix with under this share of its weights is quicker as a sparse one.
_SPARSE_BELOW, _MOST_DENSE = 0.02, 1 << 24


def padded(images: Value, window: Window, fill: float = 0) -> Value:
    top, left, bottom, right = window.padding
    return _F.pad(images, (left, right, top, bottom), value=fill) if any(window.padding) else images


def convolve(images: Value, kernel: Value, window: Window, groups: int) -> Value:
    return _F.conv2d(
        padded(images, window), kernel, None, window.stride, 0, window.dilation, groups
    )


def _convolve_flat(x: Value, kernel: Value, image: Shape, window: Window, groups: int) -> Value:
    return convolve(x.reshape(-1, *image), kernel, window, groups).flatten(1)


def _scattered(values: Value, places: Value, shape: tuple[int, int]) -> Value:
    return values.new_zeros(math.prod(shape)).index_add(0, places, values).view(shape)


def _compressed(values: Value, ends: Value, shape: tuple[int, int]) -> Value:
    return torch.sparse_coo_tensor(ends, values, shape, check_invariants=False, is_coalesced=True)


def _sparse_product(x: Value, matrix: Value) -> Value:
    return torch.sparse.mm(matrix, x.t().contiguous()).t()


def is_dense(weights: Weights) -> bool:
    """Whether these weights are applied as a full matrix."""
    if isinstance(weights, Dense | Conv):
        return isinstance(weights, Dense)
    return (
        _SPARSE_BELOW * (size := math.prod(weights.shape)) <= weights.values.size
        and size <= _MOST_DENSE
    )


def _ends(weights: Weights) -> Tensor:
    entries = weights.matrix().tocoo()
    return np.stack([entries.row, entries.col]).astype(np.int64)


def as_matrix(weights: Weights, values: Node) -> Node:
    """Dense or sparse weights in full, with `values` in place of those that they store."""
    if isinstance(weights, Dense):
        return values
    rows, columns = _ends(weights)
    return Call(_scattered, values, Constant(rows * weights.shape[1] + columns), weights.shape)


def product(x: Node, weights: Weights, values: Node) -> Node:
    """The weights on a flat signal, with `values` in place of those that they store."""
    if isinstance(weights, Conv):
        return Call(_convolve_flat, x, values, weights.image, weights.window, weights.groups)
    if is_dense(weights):
        return Call(_F.linear, x, as_matrix(weights, values))
    return Call(
        _sparse_product, x, Call(_compressed, values, Constant(_ends(weights)), weights.shape)
    )
