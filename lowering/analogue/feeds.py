"""All the synapses into a population as one matrix, in which sources that act alike are one."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import DTypeLike

from ...dialects.arrays import Tensor
from ...dialects.neuron import NetworkOp, Projection, Weights
from ...dialects.neuron.weights import Matrix, sparse_module
from ..analysis.rest import is_clock
from ..neuron import algebra
from ..quantise.calibration import ASSUMED_RATE, spike_rates

# Other data will differ from the sample, so no source counts as quite silent.
_LEAST_RATE = 0.01


def alike_columns(matrix: Matrix) -> tuple[Tensor, Tensor]:
    """A class for each column, shared by equal ones or -1 if empty, and the first of each class."""
    columns = matrix.tocsc(copy=True)
    columns.eliminate_zeros()
    columns.sort_indices()
    starts, used = columns.indptr.tolist(), np.flatnonzero(np.diff(columns.indptr))
    rows, values, seen = columns.indices, columns.data, dict[bytes, int]()
    spans = (slice(starts[column], starts[column + 1]) for column in used.tolist())
    classes = np.full(matrix.shape[1], -1)
    classes[used] = [
        seen.setdefault(rows[s].tobytes() + values[s].tobytes(), len(seen)) for s in spans
    ]
    return classes, used[np.unique(classes[used], return_index=True)[1]]


def steady_sources(network: NetworkOp) -> list[str]:
    """The clocks, and the relays that delay them."""
    relays = [
        (op.symbol, edges[0].pre)
        for op, edges in zip(network.sources.values(), network.incoming().values(), strict=True)
        if len(edges) == 1 and op.symbol.startswith(f"{edges[0].pre}.relay")
    ]
    steady = [name for name, op in network.sources.items() if is_clock(op)]
    for name in steady:
        steady += [relay for relay, source in relays if source == name]
    return steady


def firing_rates(network: NetworkOp) -> dict[str, Tensor]:
    """The share of steps in which each neuron fires: measured, if there is calibration data."""
    sources = network.sources
    rates = {name: np.full(op.size, ASSUMED_RATE) for name, op in sources.items()}
    for op, rate in spike_rates(sources.values()).items():
        rates[op.symbol] = rate.clip(_LEAST_RATE, 1 - _LEAST_RATE)
    return rates | {name: np.ones(sources[name].size) for name in steady_sources(network)}


class Feed:
    """`matrix` is [neurons, classes]. The sources of a class have equal weights into every neuron.

    They stay equal through whatever is done to it, so that they can share a tag or a synapse.
    """

    def __init__(self, edges: Sequence[Projection]) -> None:
        self._parts: dict[tuple[str, int], Matrix] = {}
        for op in edges:
            own, key = algebra.real_weights(op).matrix(), (op.pre, op.delay)
            self._parts[key] = own + self._parts[key] if key in self._parts else own
        whole = sparse_module().hstack(list(self._parts.values()), format="csr")
        self._classes, firsts = alike_columns(whole)
        self.matrix: Matrix = whole[:, firsts].astype(np.float64)
        self.matrix.eliminate_zeros()

    def rates(self, by_source: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The spikes a step of each class, and whether it is a bias."""
        used = self._classes >= 0
        each, classes = (
            np.concatenate([by_source[pre] for pre, _ in self._parts]),
            self._classes[used],
        )
        return np.bincount(classes, each[used]), np.bincount(classes, each[used] == 1) > 0

    def projections(self, dtype: DTypeLike) -> Iterator[tuple[str, int, Weights]]:
        """The source, delay and weights of each projection that `matrix` now stands for."""
        start = 0
        for (pre, delay), part in self._parts.items():
            classes = self._classes[start : (start := start + part.shape[1])]
            used = np.flatnonzero(classes >= 0)
            entries = np.ones(used.size), (classes[used], used)
            spread = sparse_module().csr_array(entries, shape=(self.matrix.shape[1], classes.size))
            if (own := (self.matrix @ spread).astype(dtype)).count_nonzero():
                yield pre, delay, algebra.from_matrix(own)
