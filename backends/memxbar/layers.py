"""Which projections go into arrays, as what matrix, and what drives them."""

from collections.abc import Iterator, Sequence

import numpy as np
from xdsl.ir import Operation

from ...dialects import xbar
from ...dialects.arrays import Tensor
from ...dialects.neuron import Conv, NetworkOp, Projection, ProjectionOp, Weights
from ...dialects.neuron.weights import Matrix, sparse_module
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
    """Biases, and wires that only scale each value, stay digital."""
    return (
        isinstance(op, ProjectionOp)
        and not is_clock(network_of(op).sources[op.pre])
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
    sources = {op: network_of(op).sources[op.pre] for op in ops}
    for chunk in signals(sources.values()):
        for op, source in sources.items():
            if source in chunk:
                yield op, chunk[source].reshape(-1, source.size)
