"""Linear algebra on projection weights that keeps a convolution a convolution where it can."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...dialects.arrays import Array, Tensor
from ...dialects.neuron import Conv, Dense, Projection, Sparse, Weights
from ...dialects.neuron.weights import Matrix, sparse_module
from ...dialects.neuron.weights import from_matrix as from_matrix
from ...dialects.window import Window


def dense(values: Tensor) -> Dense:
    return Dense(Array.of(values))


def entry_rows(matrix: Matrix) -> Tensor:
    """The row of each entry of compressed rows."""
    lengths: Tensor = np.diff(matrix.indptr)
    return np.repeat(np.arange(lengths.size), lengths)


def selection(sources: Tensor, columns: int, factors: Any = 1) -> Sparse:
    """Target i takes `factors[i]` times source `sources[i]`."""
    values = np.broadcast_to(np.asarray(factors, np.float32), sources.shape).copy()
    parts = values, sources, np.arange(sources.size + 1)
    return Sparse.of(sparse_module().csr_array(parts, shape=(sources.size, columns)))


def diagonal(factors: Any, size: int) -> Sparse:
    return selection(np.arange(size), size, factors)


def as_diagonal(weights: Weights) -> Tensor | None:
    """The diagonal, if the weights are square and sparse and hold nothing else."""
    size = weights.shape[0]
    if not isinstance(weights, Sparse) or weights.shape[1] != size or weights.values.size > size:
        return None
    rows = np.repeat(np.arange(size), np.diff(weights.starts.values))
    return weights.matrix().diagonal() if np.array_equal(rows, weights.sources.values) else None


def real_weights(op: Projection) -> Weights:
    """A projection's weights in f32, with its exponent applied."""
    if not op.exponent and op.weights.values.dtype == np.float32:
        return op.weights
    return op.weights.with_values(op.weights.values.astype(np.float32) * 2.0**op.exponent)


def stored_synapses(weights: Weights) -> int:
    """How many synapses the weights stand for, zeros in a dense matrix or kernel included."""
    if isinstance(weights, Conv):
        return weights.shape[0] * math.prod(weights.values.shape[1:])
    return weights.values.size


def times(weights: Weights, vector: Tensor) -> Tensor:
    matrix: Any = weights.values if isinstance(weights, Dense) else weights.matrix()
    return matrix @ vector.astype(np.float64)


def reduce_rows(weights: Weights, operation: np.ufunc, each: Callable[[Tensor], Tensor]) -> Tensor:
    """For each target, `operation` over `each` of its weights. A kernel counts in full."""
    if isinstance(weights, Sparse):
        return np.concatenate(
            [
                weights.reduce_rows(operation, rows, each(weights.values[span].astype(np.float64)))
                for rows, span in weights.blocks()
            ]
        )
    rows = weights.values.reshape(len(weights.values), -1).astype(np.float64)
    return np.repeat(operation.reduce(each(rows), axis=1), weights.shape[0] // len(rows))


def scale_rows(
    weights: Weights,
    factors: Tensor,
    then: Callable[[Tensor], Tensor] = lambda values: values,
    dtype: DTypeLike = np.float32,
) -> Weights:
    """Multiply each target's weights by its factor, and pass the products through `then`."""
    values = weights.values
    if isinstance(weights, Sparse):
        scaled, lengths = np.empty(values.shape, dtype), np.diff(weights.starts.values)
        for rows, span in weights.blocks():
            scaled[span] = then(values[span] * np.repeat(factors[rows], lengths[rows]))
        return weights.with_values(scaled)
    per_row = _per_block(factors, len(values))
    if per_row is None:
        return scale_rows(Sparse.of(weights.matrix()), factors, then, dtype)
    products = values * per_row.reshape(-1, *[1] * (values.ndim - 1))
    return weights.with_values(then(products).astype(dtype))


def select(
    weights: Weights, targets: Tensor | None = None, sources: Tensor | None = None
) -> Weights:
    """The weights into some targets from some sources. None means all."""
    matrix: Any = weights.values if isinstance(weights, Dense) else weights.matrix()
    matrix = matrix if targets is None else matrix[targets]
    matrix = matrix if sources is None else matrix[:, sources]
    return dense(matrix) if isinstance(weights, Dense) else Sparse.of(matrix)


def repeat_sources(weights: Weights, copies: int) -> Weights:
    """The same weights from each of several copies of the sources, laid end to end."""
    if isinstance(weights, Conv) and weights.groups == 1:
        image = (copies * weights.image[0], *weights.image[1:])
        return Conv.of(np.tile(weights.values, (1, copies, 1, 1)), image, weights.window)
    return select(weights, sources=np.tile(np.arange(weights.shape[1]), copies))


def add(first: Weights, second: Weights) -> Weights | None:
    """The sum, unless it would unroll a convolution."""
    if isinstance(first, Conv) or isinstance(second, Conv):
        alike = (
            first.parameters[1:] == second.parameters[1:]
            and first.values.shape == second.values.shape
        )
        return first.with_values(first.values + second.values) if alike else None
    return from_matrix(first.matrix() + second.matrix())


def composed_size(outer: Weights, inner: Weights) -> int:
    """An estimate of the synapses in `compose(outer, inner)`, made without building it."""
    paths = stored_synapses(outer) * stored_synapses(inner) // inner.shape[0]
    if (
        isinstance(outer, Conv)
        and isinstance(inner, Conv)
        and (window := joint_window(outer, inner))
    ):
        paths = min(paths, outer.shape[0] * inner.image[0] * math.prod(window.size))
    return min(paths, outer.shape[0] * inner.shape[1])


def compose(outer: Weights, inner: Weights) -> Weights:
    """The weights that do `inner`, then `outer`."""
    if (factors := as_diagonal(outer)) is not None and (factors.all() or isinstance(inner, Conv)):
        return scale_rows(inner, factors)
    if isinstance(outer, Conv):
        factors = as_diagonal(inner)
        if factors is not None and (per_channel := _per_block(factors, outer.image[0])) is not None:
            by_output = np.repeat(
                per_channel.reshape(outer.groups, -1), len(outer.values) // outer.groups, 0
            )
            return outer.with_values(outer.values * by_output[:, :, None, None])
        if isinstance(inner, Conv) and (window := joint_window(outer, inner)):
            return _compose_kernels(outer, inner, window)
    if isinstance(outer, Dense) and isinstance(inner, Dense):
        return dense((outer.values.astype(np.float64) @ inner.values).astype(np.float32))
    product = outer.matrix().astype(np.float64) @ inner.matrix().astype(np.float64)
    return from_matrix(product.astype(np.float32))


def _per_block(factors: Tensor, blocks: int) -> Tensor | None:
    table = factors.reshape(blocks, -1)
    return table[:, 0] if np.all(table == table[:, :1]) else None


def joint_window(outer: Conv, inner: Conv) -> Window | None:
    """The window of the two convolutions in one, if their padding allows it."""
    if outer.image != inner.result:
        return None
    first, second = inner.window, outer.window
    padding = [0, 0, 0, 0]
    for a in (0, 1):
        # The outer padding must be what the inner convolution would give there: zero.
        sees_image_before = first.extent[a] > first.stride[a] + first.padding[a]
        sees_image_after = (
            outer.image[1 + a] * first.stride[a] - first.padding[a] < inner.image[1 + a]
        )
        if (second.padding[a] and sees_image_before) or (
            second.padding[a + 2] and sees_image_after
        ):
            return None
        for side in (a, a + 2):
            padding[side] = first.padding[side] + second.padding[side] * first.stride[a]
    size = tuple((second.extent[a] - 1) * first.stride[a] + first.extent[a] for a in (0, 1))
    return Window(size, tuple(first.stride[a] * second.stride[a] for a in (0, 1)), tuple(padding))


def _regrouped(conv: Conv, groups: int) -> Tensor:
    """The kernel as [groups, outputs, inputs, rows, columns], for a divisor of its groups."""
    merged, (outputs, inputs, *taps) = conv.groups // groups, conv.values.shape
    blocks = conv.values.reshape(groups, merged, outputs // conv.groups, inputs, *taps)
    kernel = np.zeros((groups, merged, outputs // conv.groups, merged, inputs, *taps))
    for block in range(merged):
        kernel[:, block, :, block] = blocks[:, block]
    return kernel.reshape(groups, outputs // groups, merged * inputs, *taps)


def ungrouped(conv: Conv) -> Tensor:
    """The kernel that does the same as one group, with zeros between the groups' own blocks."""
    return _regrouped(conv, 1)[0].astype(conv.values.dtype)


def _compose_kernels(outer: Conv, inner: Conv, window: Window) -> Conv:
    groups = math.gcd(outer.groups, inner.groups)
    second, first = _regrouped(outer, groups), _regrouped(inner, groups)
    kernel = np.zeros((groups, second.shape[1], first.shape[2], *window.size))
    before, after = inner.window, outer.window
    for tap in np.ndindex(*after.size):
        starts = [tap[a] * after.dilation[a] * before.stride[a] for a in (0, 1)]
        rows, columns = (
            slice(s, s + before.extent[a], before.dilation[a]) for a, s in enumerate(starts)
        )
        product = second[..., tap[0], tap[1]] @ first.reshape(*first.shape[:2], -1)
        kernel[..., rows, columns] += product.reshape(*kernel.shape[:3], *before.size)
    return Conv.of(
        kernel.reshape(-1, *kernel.shape[2:]).astype(np.float32), inner.image, window, groups
    )
