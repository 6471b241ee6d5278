"""Cores as the mapper holds them, and an exact count of what they use and send."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron.weights import Matrix, sparse_module
from ..analysis.rest import is_clock
from .resources import AXONS_IN, AXONS_OUT, RESOURCES, Kind
from .wiring import Tile, Wiring, union


@dataclass(eq=False)
class Core:
    kind: Kind
    tiles: list[Tile]


class Census:
    """A source takes one input axon in each core that it reaches, and an output axon for each."""

    def __init__(self, wiring: Wiring, cores: list[Core]) -> None:
        self.wiring, self.cores = wiring, cores
        self.axons = [union(tile.sources for tile in core.tiles) for core in cores]
        self.core_of = np.full(wiring.size, -1, np.int32)
        """For each global index, or -1 for an input."""
        self.fan_out = np.zeros(wiring.size, np.int32)
        """The cores that each source reaches."""
        self.usage = np.zeros((len(cores), len(RESOURCES)))
        for index, core in enumerate(cores):
            self.fan_out[self.axons[index]] += 1
            for tile in core.tiles:
                self.core_of[wiring.indices(tile)] = index
                self.usage[index] += tile.usage
        placed = self.core_of >= 0
        self.usage[:, AXONS_IN] = [axons.size for axons in self.axons]
        self.usage[:, AXONS_OUT] = np.bincount(
            self.core_of[placed], self.fan_out[placed], len(cores)
        )
        self.capacity = np.array([core.kind.capacity for core in cores]).reshape(self.usage.shape)

    @property
    def fits(self) -> bool:
        return bool(np.all(self.usage <= self.capacity))

    @cached_property
    def packets(self) -> float:
        """Packets a step from one core to another."""
        total = 0.0
        for index, axons in enumerate(self.axons):
            home = self.core_of[axons]
            total += float(
                self.wiring.rates[axons[(home >= 0) & (home != index)]].sum(dtype=np.float64)
            )
        return total

    def traffics(self) -> list[Matrix]:
        """All traffic; then that of spikes alone, which a clock's could otherwise drown."""
        wiring, found = self.wiring, [self.traffic()]
        if clocks := [name for name, op in wiring.populations.items() if is_clock(op)]:
            rates = wiring.rates.copy()
            for name in clocks:
                rates[wiring.spans[name]] = 0
            found.append(self.traffic(rates))
        return found

    def traffic(self, rates: Tensor | None = None) -> Matrix:
        """Packets a step between different cores, as compressed rows of [receiver, sender]."""
        rates = self.wiring.rates if rates is None else rates
        senders: list[Tensor] = [np.zeros(0, np.int32)]
        packets: list[Tensor] = [np.zeros(0)]
        for index, axons in enumerate(self.axons):
            sent = np.bincount(self.core_of[axons] + 1, rates[axons], index + 2)[1:]
            sent[index] = 0
            senders.append(np.flatnonzero(sent).astype(np.int32))
            packets.append(sent[senders[-1]])
        starts = np.cumsum([part.size for part in senders])
        parts = np.concatenate(packets), np.concatenate(senders), starts
        return sparse_module().csr_array(parts, shape=(len(self.cores), len(self.cores)))
