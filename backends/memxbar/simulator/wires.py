"""An array with resistance in its wires. Conductances are [rows, columns], in microsiemens.

Rows are driven from the left, with a segment before each cell. Columns have a segment after each
cell, and end at the bottom in 0 V.
"""

import numpy as np

from ....dialects.arrays import Tensor


def _along_wires(loads: Tensor, currents: Tensor) -> Tensor:
    """Voltages on wires of unit segments along axis 0, grounded before their first node."""
    pivots, values = loads + 2, currents.copy()
    pivots[-1] -= 1
    for node in range(1, len(loads)):
        pivots[node] -= 1 / pivots[node - 1]
        values[node] += values[node - 1] / pivots[node - 1]
    values[-1] /= pivots[-1]
    for node in range(len(loads) - 2, -1, -1):
        values[node] = (values[node] + values[node + 1]) / pivots[node]
    return values


def _driven(loads: Tensor) -> Tensor:
    currents = np.zeros_like(loads)
    currents[0] = 1
    return _along_wires(loads, currents)


def attenuation(conductances: Tensor, ohms: float) -> Tensor:
    """The share of each cell's current that its row and column leave. It ignores sneak paths."""
    loads = conductances * (ohms * 1e-6)
    return _driven(loads.T).T * _driven(loads[::-1])[::-1]


def effective(conductances: Tensor, ohms: float) -> Tensor:
    """The current out of each column for a volt on each row: the exact nodal solution.

    Each row reduces to an admittance between the columns, and rows are eliminated from the top.
    """
    if not ohms:
        return conductances
    loads = conductances * (ohms * 1e-6)
    (rows, columns), identity = loads.shape, np.eye(loads.shape[1])
    fed = loads * _driven(loads.T).T
    followed = _along_wires(loads.T[..., None], identity[:, None] * loads.T[..., None])
    carried = np.zeros((rows, columns))
    above: Tensor = identity
    for row, load in enumerate(loads):
        admittance: Tensor = load[:, None] * (identity - followed[:, row])
        above = np.linalg.inv(2 * identity + admittance - above)
        carried[row] = fed[row]
        carried[: row + 1] = carried[: row + 1] @ above
    return carried / (ohms * 1e-6)
