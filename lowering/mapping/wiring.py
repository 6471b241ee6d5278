"""What any set of a population's neurons would take from a core."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.core import ActivityOp, from_spans
from ...dialects.neuron import (
    Conv,
    InFixedPoint,
    NetworkOp,
    Population,
    Projection,
    Sparse,
    Weights,
)
from ...dialects.numbering import spans_of
from ...support.diagnostics import NmcError
from ...targets import Target
from ..analysis.rest import is_clock
from .resources import (
    AXONS_IN,
    MEMORY,
    NEURONS,
    RESOURCES,
    SYNAPSES,
    USUAL_STATES,
    Storage,
    core_kinds,
)


@dataclass(frozen=True, eq=False)
class Tile:
    """Some neurons of a population, with their footprint (output axons aside) and their sources."""

    population: str
    neurons: Tensor
    usage: Tensor
    sources: Tensor
    cluster: int | None = None


def union(parts: Iterable[Tensor]) -> Tensor:
    """The sorted union of arrays that are each sorted."""
    arrays = list(parts)
    if len(arrays) == 1:
        return arrays[0]
    return _runs(np.sort(np.concatenate([np.zeros(0, np.int32), *arrays])))[0]


def _runs(rising: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct values and their counts. np.unique hashes, which is several times slower."""
    firsts = np.flatnonzero(np.append(rising.size > 0, rising[1:] != rising[:-1]))
    return rising[firsts], np.diff(np.append(firsts, rising.size))


def live_channels(conv: Conv) -> Tensor:
    """For each group, which of its input channels have any weight."""
    kernel = conv.values
    return np.asarray(kernel.reshape(conv.groups, -1, *kernel.shape[1:]).any(axis=(1, 3, 4)))


def widths(weights: Weights) -> Tensor:
    """The synapses into each target. A kernel takes axons for its zeros too."""
    if not isinstance(weights, Conv):
        return weights.fan_in()
    channels = np.repeat(live_channels(weights).sum(axis=1), len(weights.values) // weights.groups)
    rows, columns = ((weights.taps(axis) >= 0).sum(axis=1) for axis in (0, 1))
    return (channels[:, None, None] * rows[:, None] * columns).reshape(-1)


def _tally(indices: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The distinct indices below `size`, and how often each comes. Many are cheaper to count."""
    if indices.size < size:
        return _runs(np.sort(indices))
    counts = np.bincount(indices)
    return (found := counts.nonzero()[0]), counts[found]


class _Listed:
    """A dense or sparse projection: a core holds a list of synapses for each source."""

    def __init__(self, op: Projection, storage: Storage) -> None:
        self.weights, self.storage = op.wired, storage
        self.entry_bits = storage.entry_bits(op.bits, op.longest_delay)

    def footprint(self, neurons: Tensor) -> tuple[Tensor, float, float]:
        weights = self.weights
        if isinstance(weights, Sparse):
            starts = weights.starts.values
            if neurons[-1] - neurons[0] == neurons.size - 1:
                entries = slice(starts[neurons[0]], starts[neurons[-1] + 1])
            else:
                entries = from_spans(starts[neurons], starts[neurons + 1])
            used, values = weights.sources.values[entries], weights.values[entries]
            sources, filled = _tally(used if values.all() else used[values != 0], weights.shape[1])
        else:
            counts = (weights.values[neurons] != 0).sum(axis=0)
            sources = np.flatnonzero(counts)
            filled = counts[sources]
        # Few lists differ in length, so each length is priced once.
        lists = np.bincount(filled)
        return sources, *self.storage.lists(
            np.arange(lists.size), lists, neurons.size, self.entry_bits
        )


class _InWords(_Listed):
    """The same in a crossbar, whose words each hold a few neighbours' weights of one delay."""

    def __init__(self, op: Projection, storage: Storage, lanes: int) -> None:
        super().__init__(op, storage)
        self.lanes, self.delays = lanes, op.longest_delay - op.delay + 1
        self.matrix = op.wired.matrix()

    def footprint(self, neurons: Tensor) -> tuple[Tensor, float, float]:
        sources, stored, _ = super().footprint(neurons)
        # An upper bound, since the neurons may begin anywhere in a word.
        most = self.delays * (-(-(neurons.size - 1) // self.lanes) + 1)
        words = np.minimum(np.bincount(self.matrix[neurons].indices), most).sum()
        return sources, stored, float(words) * _word_bits(self.storage, self.lanes)


def _word_bits(storage: Storage, lanes: int) -> int:
    return lanes * max(storage.able.weight_precisions)


class _Banked:
    """A convolution: a core stores the kernel of each output channel once, for all positions."""

    def __init__(self, op: Projection, conv: Conv, storage: Storage) -> None:
        self.conv, self.live = conv, live_channels(conv)
        self.result, self.image = conv.result, conv.image
        self.taps = conv.taps(0), conv.taps(1)
        self.per_group = self.result[0] // conv.groups
        filled = np.count_nonzero(conv.values, axis=(1, 2, 3))
        length = max(1, int(self.live.sum(axis=1).max())) * math.prod(conv.window.size)
        self.stored, self.bits = storage.cheaper_form(
            filled, length, storage.entry_bits(op.bits, op.longest_delay)
        )

    def footprint(self, neurons: Tensor) -> tuple[Tensor, float, float]:
        _, height, width = self.image
        outputs, pixels = self.result[1] * self.result[2], height * width
        channel, position = np.divmod(neurons, outputs)
        channels = _runs(channel)[0]
        group, position = np.divmod(
            _runs(np.sort(channel // self.per_group * outputs + position))[0], outputs
        )
        rows = self.taps[0][position // self.result[2]][:, :, None]
        columns = self.taps[1][position % self.result[2]][:, None, :]
        seen = (group[:, None, None] * pixels + rows * width + columns)[
            (rows >= 0) & (columns >= 0)
        ]
        group, pixel = np.divmod(_runs(np.sort(seen))[0], pixels)
        depth = self.image[0] // self.conv.groups
        inputs = np.add.outer(group * depth, np.arange(depth))
        sources = np.sort((inputs * pixels + pixel[:, None])[self.live[group]])
        return sources, float(self.stored[channels].sum()), float(self.bits[channels].sum())


class Wiring:
    """A network as the mapper sees it. Every neuron and input wire has one global index."""

    def __init__(self, network: NetworkOp, target: Target) -> None:
        self.network, self.target = network, target
        self.kinds, self.storage = core_kinds(target), Storage(target.capabilities)
        self.sources, self.incoming = network.sources, network.incoming()
        sizes = {name: op.size for name, op in self.sources.items()}
        self.size, self.spans = sum(sizes.values()), spans_of(sizes)
        self.populations = {
            op.symbol: op for op in sorted(network.all(Population), key=lambda op: op.lag)
        }
        self._varying = {
            name: [array.values for array in op.params.values() if array.values.ndim]
            for name, op in self.populations.items()
        }
        self._more_states = {
            name: max(0, len(op.model.states(op.params)) + len(op.model.inputs) - 1 - USUAL_STATES)
            * isinstance(op.model, InFixedPoint)
            for name, op in self.populations.items()
        }
        self._synapses = {
            op: _Banked(op, op.weights, self.storage)
            if isinstance(op.weights, Conv)
            else _Listed(op, self.storage)
            for op in network.all(Projection)
        }
        if target.synapse_words and any(op.delays for op in self._synapses):
            self._plan_words(*target.synapse_words)

    def _plan_words(self, lanes: int, words: int) -> None:
        """With a delay for each synapse, words fill a crossbar long before its weights would."""
        for kind in self.kinds:
            kind.capacity[MEMORY] = min(
                kind.capacity[MEMORY], words * _word_bits(self.storage, lanes)
            )
        listed = (op for op in [*self._synapses] if not isinstance(op.weights, Conv))
        self._synapses |= {op: _InWords(op, self.storage, lanes) for op in listed}

    @cached_property
    def rates(self) -> Tensor:
        """Spikes a step from each source: as measured, or else the manifest's default."""
        default = self.target.capabilities.default_spike_rate_hz * self.network.dt.value.data
        rates = np.full(self.size, min(1.0, default), np.float32)
        for name, op in self.sources.items():
            if is_clock(op):
                rates[self.spans[name]] = 1
        for op in self.network.all(ActivityOp):
            name, values = op.source.root_reference.data, op.rates.values
            if name not in self.sources or values.shape not in ((), (self.sources[name].size,)):
                raise NmcError(f"expected a rate for each neuron of a source called @{name}", op)
            rates[self.spans[name]] = values
        return rates

    def indices(self, tile: Tile) -> Tensor:
        return tile.neurons + self.spans[tile.population].start

    def tile(self, population: str, neurons: Tensor, cluster: int | None = None) -> Tile:
        neurons, usage = np.sort(neurons), np.zeros(len(RESOURCES))
        varying = sum(bool(np.ptp(values[neurons])) for values in self._varying[population])
        usage[NEURONS], usage[MEMORY] = neurons.size, self.storage.tile_bits(neurons.size, varying)
        usage[MEMORY] += self.storage.state_bits(neurons.size, self._more_states[population])
        parts: list[Tensor] = []
        for op in self.incoming[population]:
            sources, stored, bits = self._synapses[op].footprint(neurons)
            parts.append((sources + self.spans[op.pre].start).astype(np.int32))
            usage[SYNAPSES] += stored
            usage[MEMORY] += bits
        sources = union(parts)
        usage[AXONS_IN], usage[MEMORY] = sources.size, math.ceil(usage[MEMORY])
        return Tile(population, neurons, usage, sources, cluster)

    def merged(self, tiles: list[Tile]) -> list[Tile]:
        """One tile for each population, as they would be in one core."""
        by_population: dict[str, list[Tile]] = {}
        for tile in tiles:
            by_population.setdefault(tile.population, []).append(tile)
        return [
            parts[0]
            if len(parts) == 1
            else self.tile(name, np.concatenate([part.neurons for part in parts]))
            for name, parts in by_population.items()
        ]
