"""The `spinnaker` dialect: software neurons, synaptic rows, keys and routing tables."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from xdsl.ir import Dialect
from xdsl.irdl import irdl_op_definition
from xdsl.utils.exceptions import VerifyException

from ...support.diagnostics import NmcError
from ..arrays import Tensor
from ..core import CoreOp
from ..neuron import Conv, NetworkOp, Population, Projection
from ..neuron.models import BINARY, require_within
from ..neuron.weights import Matrix
from .models import MOST_WEIGHT, WEIGHT_BITS, Cell, Fixed, Float, Saturating
from .routing import CORE_NEURONS, ChipTable, CrossingsOp, KeysOp, RouterOp
from .rules import FixedRewardedStdp, FixedStdp

DELAY_SLOTS = 32


def fullest_buffers(matrices: Iterable[Matrix], size: int) -> Tensor:
    """What each neuron's fuller ring buffer receives if every source fires in every step."""
    signed, unsigned = np.zeros(size), np.zeros(size)
    for matrix in matrices:
        ones = np.ones(matrix.shape[1])
        signed, unsigned = signed + matrix @ ones, unsigned + abs(matrix) @ ones
    return (unsigned + abs(signed)) / 2


def extremes(op: Projection) -> list[Matrix]:
    """The weights that fill its target's ring buffers most: for those that learn, the bounds."""
    if op.is_reward:
        return []
    if (rule := op.rule) is None:
        return [op.weights.matrix()]
    present, (low, high) = (op.weights.matrix() != 0).astype(np.float64), rule.bounds
    return [present * bound for bound in (min(low, 0), max(high, 0)) if bound]


def greatest_input(edges: Iterable[Projection], size: int) -> float:
    return float(fullest_buffers((m for edge in edges for m in extremes(edge)), size).max())


@irdl_op_definition
class RowsOp(Projection):
    """Synaptic rows of one receptor: weights of 16 bits, all excitatory or all inhibitory.

    Only rows that learn, or bring a reward, may mix the two.
    """

    name = "spinnaker.rows"

    def verify_(self) -> None:
        super().verify_()
        if isinstance(self.weights, Conv):
            raise VerifyException("expected dense or sparse weights: rows share no kernel")
        if not self.weights.is_integer or self.bits != WEIGHT_BITS or self.exponent:
            raise VerifyException(f"expected integer weights, bits {WEIGHT_BITS} and no exponent")
        require_within("a delay", self.delay, (1, DELAY_SLOTS))
        low, high = self.weights.array.bounds
        require_within("weights", (low, high), (-MOST_WEIGHT, MOST_WEIGHT))
        if low < 0 < high and not self.is_plastic:
            raise VerifyException(f"expected weights of one sign, found {low} and {high}")


@irdl_op_definition
class NeuronsOp(Population):
    """A population of SpiNNaker's neurons. A core runs up to 256 of one population."""

    name = "spinnaker.neurons"

    def verify_(self) -> None:
        if not isinstance(self.model, Cell):
            raise VerifyException(
                f"expected #spinnaker.fixed, .saturating or .float, found {self.model}"
            )
        super().verify_()

    @classmethod
    def verify_network(cls, network: NetworkOp) -> None:
        sources, incoming = network.sources, network.incoming()
        for edge in network.all(RowsOp):
            if (signal := sources[edge.pre].signal).range != BINARY:
                raise NmcError(
                    f"a packet carries one spike, but @{edge.pre} gives {signal.text}", edge
                )
        for op in network.all(NeuronsOp):
            need = greatest_input(incoming[op.symbol], op.size)
            if isinstance(op.model, Fixed | Float) and need > op.model.RING:
                raise NmcError(
                    f"a ring buffer of @{op.symbol} can receive {need:.0f}, but holds "
                    f"{op.model.RING}",
                    op,
                )
        for core in network.all(CoreOp):
            if len(core.tiles) != 1 or core.tiles[0].neurons.size > CORE_NEURONS:
                raise NmcError(f"expected one tile of at most {CORE_NEURONS} neurons", core)
        keys = Counter(key for op in network.all(KeysOp) for key in op.bases.values.tolist())
        chips = Counter(op.chip for op in network.all(ChipTable))
        for counts, what in ((keys, "senders have the key"), (chips, "tables are for the chip")):
            if twice := [item for item, count in counts.items() if count > 1]:
                raise NmcError(f"two {what} {twice[0]}", network)


DIALECT = Dialect(
    "spinnaker",
    [NeuronsOp, RowsOp, KeysOp, CrossingsOp, RouterOp],
    [Fixed, Saturating, Float, FixedStdp, FixedRewardedStdp],
)
