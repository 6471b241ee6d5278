"""How a mapped network fills each core: its axons, the words of its crossbar, and its routes."""

from dataclasses import dataclass

import numpy as np

from ...support.diagnostics import NmcError
from ..arrays import Tensor
from ..core import CoreOp
from ..neuron import InputOp, NetworkOp, Population, Projection


@dataclass(frozen=True, eq=False)
class Crossbar:
    """One core. Sources are numbered throughout the network, inputs first."""

    tiles: list[tuple[str, Tensor]]
    neurons: Tensor
    """The source that each column is."""
    words: Tensor
    """Rows of [source, delay, shift, projection, block], in rising order."""
    weights: Tensor
    """[word, lane], into the columns from `block * lanes` on."""

    @property
    def axons(self) -> Tensor:
        return np.unique(self.words[:, 0])


def source_offsets(network: NetworkOp) -> dict[str, int]:
    ops = [*network.all(InputOp), *network.all(Population)]
    ends = np.cumsum([op.size for op in ops]).tolist()
    return {op.symbol: end - op.size for op, end in zip(ops, ends, strict=True)}


def _tiles(network: NetworkOp) -> list[list[tuple[str, Tensor]]]:
    """A network that has not been mapped counts as one core."""
    whole = {op.symbol: np.arange(op.size) for op in network.all(Population)}
    cores = [[(op.population, op.neurons) for op in core.tiles] for core in network.all(CoreOp)]
    held = sorted((name, int(k)) for core in cores for name, neurons in core for k in neurons)
    if cores and held != [(name, k) for name in sorted(whole) for k in range(whole[name].size)]:
        raise NmcError("expected each neuron in exactly one core", network)
    return cores or [list(whole.items())] * bool(whole)


def crossbars(network: NetworkOp, lanes: int) -> list[Crossbar]:
    offsets, incoming = source_offsets(network), network.incoming()
    matrices = {op: (k, op.weights.matrix()) for k, op in enumerate(network.all(Projection))}
    cores: list[Crossbar] = []
    for tiles in _tiles(network):
        parts, first = [np.zeros((0, 7), np.int64)], 0
        for name, neurons in tiles:
            for op in incoming[name]:
                index, matrix = matrices[op]
                own = matrix[neurons].tocoo()
                place = np.divmod(own.row + first, lanes)
                columns = (
                    own.col + offsets[op.pre],
                    op.delay,
                    op.exponent,
                    index,
                    *place,
                    own.data,
                )
                parts.append(np.stack(np.broadcast_arrays(*columns), axis=1)[own.data != 0])
            first += neurons.size
        synapses = np.concatenate(parts).astype(np.int64)
        synapses = synapses[np.lexsort(synapses[:, 4::-1].T)]
        opens = np.diff(synapses[:, :5], axis=0, prepend=-1).any(axis=1)
        weights = np.zeros((int(opens.sum()), lanes), np.int64)
        weights[np.cumsum(opens) - 1, synapses[:, 5]] = synapses[:, 6]
        members = np.concatenate([offsets[name] + neurons for name, neurons in tiles])
        cores.append(Crossbar(tiles, members, synapses[opens, :5], weights))
    return cores


def usage(cores: list[Crossbar]) -> list[dict[str, int]]:
    """What each core needs of the sizes in `Chip`."""
    reached = np.concatenate([np.zeros(0, np.int64), *(core.axons for core in cores)])
    return [
        {
            "neurons": core.neurons.size,
            "axons": core.axons.size,
            "words": len(core.words),
            "routes": int(np.isin(reached, core.neurons).sum()),
        }
        for core in cores
    ]
