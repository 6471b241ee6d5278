"""Numbering the neurons of several sources in one row, as a chip's tables do."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

import numpy as np

from .arrays import Tensor
from .neuron.weights import Sparse, sparse_module


def first_indices(sizes: Mapping[str, int]) -> dict[str, int]:
    """Where each source starts, if they stand end to end."""
    return dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))


def spans_of(sizes: Mapping[str, int]) -> dict[str, slice]:
    """The indices that each source takes, if they stand end to end."""
    return {name: slice(at, at + sizes[name]) for name, at in first_indices(sizes).items()}


def ranks(values: Tensor) -> Tensor:
    """For each value, how often it came before."""
    order, found = np.argsort(values, kind="stable"), np.empty(values.size, np.int64)
    found[order] = np.arange(values.size) - np.searchsorted(values[order], values[order])
    return found


def group_synapses(
    sizes: Mapping[str, int], pre: Tensor, post: Tensor, weight: Tensor, *labels: Tensor
) -> Iterator[tuple[str, str, Sparse, list[int]]]:
    """Gather synapses between numbered neurons into one matrix for each source, target and labels.

    Gives the source, the target, the i16 weights and the labels, in the order of the targets.
    """
    names, starts = list(sizes), np.cumsum([0, *sizes.values()])
    columns = (*(np.searchsorted(starts, end, "right") - 1 for end in (post, pre)), *labels)
    keys = np.ravel_multi_index(columns, [column.max(initial=0) + 1 for column in columns])
    order = np.argsort(keys, kind="stable")
    for at in np.split(order, np.flatnonzero(np.diff(keys[order], prepend=-1)))[1:]:
        j, i, *shared = (int(column[at[0]]) for column in columns)
        entries = weight[at].astype(np.int16), (post[at] - starts[j], pre[at] - starts[i])
        matrix = sparse_module().csr_array(entries, shape=(sizes[names[j]], sizes[names[i]]))
        yield names[i], names[j], Sparse.of(matrix), shared
