"""Which projections go into arrays, as what matrix, and the levels that their cells get."""

from collections.abc import Iterator, Sequence

import numpy as np
from xdsl.ir import Operation

from ...dialects import xbar
from ...dialects.arrays import Tensor
from ...dialects.neuron import Conv, NetworkOp, Projection, ProjectionOp, Weights
from ...dialects.neuron.weights import Matrix, sparse_module
from ...dialects.xbar import SOUND, STUCK_ON, UNUSED, Arrays, Devices
from ...lowering.analysis.rest import is_clock
from ...lowering.neuron import algebra
from ...lowering.quantise.calibration import signals
from ...targets import target_of
from ...targets.schema import Crossbar

UNITS = "xbar.units"
"""On a projection that is rounded for arrays: each output's smallest weight."""


def chip_of(op: Operation) -> Crossbar:
    return target_of(op).crossbar or Crossbar()


def network_of(op: Projection) -> NetworkOp:
    network = op.parent_op()
    assert isinstance(network, NetworkOp)
    return network


def needs_arrays(op: Operation) -> bool:
    """Whether `op` is a projection for arrays. Biases and diagonal weights stay digital."""
    return (
        isinstance(op, ProjectionOp)
        and not is_clock(network_of(op).source(op.pre))
        and not op.weights.array.is_all(0)
        and algebra.as_diagonal(op.weights) is None
    )


def layers_in(op: Operation) -> list[xbar.SynapsesOp]:
    return [inner for inner in op.walk() if isinstance(inner, xbar.SynapsesOp)]


def matrix_of(weights: Weights) -> Matrix:
    """[outputs, inputs] in compressed columns. A kernel's inputs are channel, row and column."""
    if not isinstance(weights, Conv):
        matrix = weights.matrix().tocsc()
    else:
        kernel = weights.values
        groups = kernel.reshape(weights.groups, len(kernel) // weights.groups, -1)
        sparse = sparse_module()
        matrix = sparse.csc_array(sparse.block_diag([*map(sparse.coo_array, groups)]))
    matrix.eliminate_zeros()
    return matrix.astype(np.float64)


def drives(ops: Sequence[Projection]) -> Iterator[tuple[Projection, Tensor]]:
    """What each projection's source sends on the calibration data, in parts of [reads, size]."""
    sources = {op: network_of(op).source(op.pre) for op in ops}
    for chunk in signals(sources.values()):
        for op, source in sources.items():
            if source in chunk:
                yield op, chunk[source].reshape(-1, source.size)


def slice_pairs(arrays: Arrays, index: int, devices: Devices) -> Tensor:
    """[slices, outputs]: the pairs that hold each of the array's outputs."""
    pairs = arrays.pairs[index]
    order = np.argsort(pairs)
    return order[pairs[order] != UNUSED].reshape(-1, devices.slices).T


def wanted_weights(matrix: Matrix, arrays: Arrays, index: int, devices: Devices) -> Tensor:
    """[rows, outputs], in levels of the least significant slice."""
    last, rows = slice_pairs(arrays, index, devices)[-1], arrays.rows[index]
    outputs = arrays.pairs[index, last] // devices.slices
    block = matrix[:, np.maximum(rows, 0)][outputs].toarray().T
    return block * (rows != UNUSED)[:, None] / arrays.scales[index, last]


def fit_cells(
    wanted: Tensor, arrays: Arrays, index: int, devices: Devices, arriving: Tensor | None = None
) -> None:
    """Program an array, given the share of each cell's current that is `arriving`.

    Each slice takes what those before it left, and a cell makes up for a partner known to be stuck.
    """
    cells, top = arrays.cells[index], devices.levels - 1
    shape: tuple[int, ...] = cells.shape
    reach: Tensor = np.ones(shape) if arriving is None else arriving
    faults: Tensor = arrays.faults[index] if devices.knows_faults else np.full(shape, SOUND)
    stuck, free = (faults == STUCK_ON) * top * reach, faults == SOUND
    free &= (arrays.rows[index] != UNUSED)[:, None]
    cells[:], left = 0, wanted
    for pairs, worth in zip(
        slice_pairs(arrays, index, devices), devices.significances, strict=True
    ):
        need = left / worth - (stuck[:, 2 * pairs] - stuck[:, 2 * pairs + 1])
        for sign, columns in ((1, 2 * pairs), (-1, 2 * pairs + 1)):
            levels = np.clip(np.rint(sign * need / reach[:, columns]), 0, top) * free[:, columns]
            cells[:, columns] = levels
            left = left - sign * worth * (levels * reach[:, columns] + stuck[:, columns])
