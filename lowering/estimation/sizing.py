"""The cores that a sketched network is expected to fill."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import TypeAlias

import numpy as np

from ...targets import Target
from ..mapping.resources import (
    AXONS_IN,
    AXONS_OUT,
    LOOP_ATTEMPTS,
    MEMORY,
    NEURONS,
    SYNAPSES,
    Storage,
    core_kinds,
    largest_tile,
    upstream_cores,
    with_headroom,
)
from .links import Kernel, Link, Samples, Uncertain
from .sketch import Sketch

# Five points that stand for a normal distribution, each as likely as the others.
_SPREAD = np.array([-1.36, -0.56, 0, 0.56, 1.36])
_CHANCES = np.full(_SPREAD.size, 1 / _SPREAD.size)
# Layers that run out of different resources share cores, but less as the network grows, and from
# this many cores on hardly at all. It is fitted to the networks of benchmarks/estimate.py.
_SHARING_ENDS = 56
_NEARLY_ALL = 0.97

_Footprint: TypeAlias = Callable[[Link], tuple[float, float, float]]
"""The entries, bits and input axons that one tile takes for a link."""
_Usage: TypeAlias = Callable[[float], list[float]]
"""What so many neurons of a layer take of each resource, apart from their synapses."""


@dataclass(frozen=True)
class Cut:
    """A layer split into `tiles` parts, and what they take of a core's resources."""

    tiles: int
    shares: list[float]
    """Of each resource, in cores, over the whole layer."""
    axons: dict[str, float]
    """The input axons of all its tiles, by source."""
    cores: float
    full: int = 0
    """The tiles that leave their core no room for more of the layer, if that is known."""
    rest: tuple[float, ...] = ()
    """The shares of the one tile after those."""


class Sizer:
    """Estimates the tiles of each layer, from the outputs back, in the mapper's order.

    It takes sparse weights to be scattered evenly, until `sample_tiles` measures them.
    """

    def __init__(self, sketch: Sketch, target: Target, bits: int, tiers: dict[str, int]) -> None:
        self.sketch, self.bits, self.tiers = sketch, bits, tiers
        self._surviving: dict[Link, float] = {}
        self._sampling, self._tile_sizes = False, dict[str, int]()
        self.able, self.storage = target.capabilities, Storage(target.capabilities)
        self.capacity: list[float] = core_kinds(target)[0].capacity.tolist()
        self.cuts: dict[str, Cut] = {}
        self._banks = {link: self._bank(link, link.kernel) for link in sketch.links if link.kernel}
        self._samples: dict[tuple[Link, bool], Samples] = {}
        self._scattered = cache(self._scatter)
        self._cut_all()

    def sample_tiles(self) -> None:
        links, per_neuron = self.sketch.links, self.able.per_neuron_thresholds
        surviving = {link: link.surviving(self.bits, per_neuron) for link in links}
        if any(link.pattern or surviving[link] < _NEARLY_ALL for link in links):
            self._sampling, self._surviving = True, surviving
            self._scattered.cache_clear()
            self._cut_all()

    def _cut_all(self) -> None:
        """Cut every layer, again if need be, since a loop's output axons are known only then."""
        order = sorted(self.sketch.layers, key=self.tiers.__getitem__, reverse=True)
        expected, limit = dict.fromkeys(order, 0.0), self.capacity[AXONS_OUT]
        for attempt in range(1, LOOP_ATTEMPTS + 1):
            self.cuts, counted = {}, dict[str, float]()
            for name in order:
                counted[name] = self.axons_out(name)
                self.cuts[name] = self._best_cut(name, counted[name] + expected[name])
            late = {name: self.axons_out(name) - counted[name] for name in order}
            if all(
                late[k] <= expected[k] or counted[k] + late[k] <= limit * self.cuts[k].cores
                for k in order
            ):
                break
            expected = {k: max(expected[k], with_headroom(late[k], attempt)) for k in order}
        for name, cut in self.cuts.items():
            cut.shares[AXONS_OUT] = self.axons_out(name) / limit

    def closing(self, name: str) -> list[Link]:
        """The links out of a layer whose targets may be cut after it."""
        return [k for k in self.sketch.out_of(name) if self.tiers[k.post] <= self.tiers[name]]

    @property
    def shares(self) -> list[float]:
        totals: list[float] = [
            sum(part) for part in zip(*(c.shares for c in self.cuts.values()), strict=True)
        ]
        totals[NEURONS] += bool(self.sketch.biased & self.cuts.keys()) / self.capacity[NEURONS]
        return totals

    @property
    def cores(self) -> int:
        cuts = self.cuts.values()
        if all(cut.rest for cut in cuts):
            # Halving a tile of a matrix hardly lessens its axons, so only last tiles share cores.
            rest = max(map(sum, zip(*(cut.rest for cut in cuts), strict=True)))
            return math.ceil(max(*self.shares, sum(cut.full for cut in cuts) + rest) - 1e-9)
        shared, apart = max(self.shares), sum(cut.cores for cut in cuts)
        unshared = min(1, shared / _SHARING_ENDS)
        # A layer's own full tiles cannot share a core.
        widest = max(cut.cores for cut in cuts)
        return math.ceil(max(widest, shared + unshared * max(0, apart - shared)) - 1e-9)

    def axons_out(self, name: str) -> float:
        return sum(cut.axons.get(name, 0) for cut in self.cuts.values())

    def _entry_bits(self, link: Link) -> float:
        delay = link.delay + self.tiers[link.post] - self.tiers[link.pre]
        return self.storage.entry_bits(self.bits, delay)

    def _bank(self, link: Link, kernel: Kernel) -> tuple[float, float]:
        """The entries and bits of one output channel's kernel."""
        stored, bits = self.storage.cheaper_form(
            round(link.fill), kernel.length, self._entry_bits(link)
        )
        return float(stored), float(bits)

    def _own_usage(self, name: str, axons_out: float) -> _Usage:
        op, bias_bits = self.sketch.layers[name], 0.0
        varying = self.able.per_neuron_thresholds + sum(
            op.params[key].values.ndim for key in ("decay", "syn_decay") if key in op.params
        )
        if name in self.sketch.biased:
            entry = self.storage.entry_bits(self.bits, self.tiers[name])
            bias_bits = float(self.storage.list_bits(256, entry)) / 256
        shared = self.storage.tile_bits(0, varying)
        bits = self.storage.tile_bits(1, varying) - shared + bias_bits
        return lambda n: [n, 0, shared + n * bits, 0, n * (axons_out / op.size)]

    def _best_cut(self, name: str, axons_out: float) -> Cut:
        links, size = self.sketch.into(name), self.sketch.layers[name].size
        own = self._own_usage(name, axons_out)
        if channels := max((link.kernel.result[0] for link in links if link.kernel), default=0):
            blocks = dict.fromkeys(-(-channels // 2**k) for k in range(channels.bit_length() + 1))
            cuts = (self._cut(links, size, own, -(-channels // block)) for block in blocks)
        else:
            sampled = self._sampling and any(link.pattern for link in links)
            cuts = (self._fill(name, own, way) for way in (False, True)[: 1 + sampled])
        best, least = None, math.inf
        for cut in cuts:
            if cut is None:
                continue
            cost = cut.cores + sum(
                upstream_cores(axons, upstream.size, self.capacity)
                for pre, axons in cut.axons.items()
                if (upstream := self.sketch.layers.get(pre))
            )
            if cost < least:
                best, least = cut, cost
            if least <= 1.001 * size / self.capacity[NEURONS] or (cut.tiles == 1 and not channels):
                break
        if best is None:
            raise Uncertain(f"one neuron of '{name}' nearly fills a core")
        return best

    def _tile(
        self, links: list[Link], neurons: float, own: _Usage, footprint: _Footprint
    ) -> tuple[list[float], dict[str, float]]:
        """Its share of each resource, and its input axons by source."""
        usage, sources = own(neurons), dict[str, float]()
        for link in links:
            stored, bits, axons = footprint(link)
            usage[SYNAPSES], usage[MEMORY] = usage[SYNAPSES] + stored, usage[MEMORY] + bits
            sources[link.pre] = min(link.shape[1], sources.get(link.pre, 0) + axons)
        usage[AXONS_IN] = sum(sources.values())
        return [need / limit for need, limit in zip(usage, self.capacity, strict=True)], sources

    def _fill(self, name: str, own: _Usage, clustered: bool) -> Cut | None:
        """Tiles as large as fit, and one for the rest."""
        links, size = self.sketch.into(name), self.sketch.layers[name].size

        @cache
        def tile(neurons: int) -> tuple[list[float], dict[str, float]]:
            return self._tile(links, neurons, own, partial(self._listed, neurons, clustered))

        # A trial is cheap here once its neighbours are sampled, so the search starts close.
        guess = self._tile_sizes.get(name, most := int(min(size, self.capacity[NEURONS])))
        guess = int(guess / max(*tile(guess)[0], 0.01))
        low = largest_tile(lambda n: max(tile(n)[0]), most, min(guess, most), parts=256)
        if not low:
            return None
        self._tile_sizes[name], full = low, (size - 1) // low
        (shares, sources), (last, tail) = tile(low), tile(size - full * low)
        return Cut(
            full + 1,
            [full * a + b for a, b in zip(shares, last, strict=True)],
            {pre: full * count + tail[pre] for pre, count in sources.items()},
            full + max(last),
            full,
            tuple(last),
        )

    def _cut(self, links: list[Link], size: int, own: _Usage, blocks: int) -> Cut | None:
        """The fewest tiles that fit, with the channels in so many blocks."""
        parts = max(1, math.ceil(size / blocks / self.capacity[NEURONS]))

        def footprint(link: Link) -> tuple[float, float, float]:
            if link.kernel:
                return self._banked(link, link.kernel, blocks, parts)
            return self._scattered(link, size / blocks / parts)

        while True:
            tiles = blocks * parts
            shares, sources = self._tile(links, size / tiles, own, footprint)
            if max(shares) <= 1:
                axons = {pre: tiles * count for pre, count in sources.items()}
                return Cut(tiles, [tiles * share for share in shares], axons, tiles * max(shares))
            if parts >= size // blocks:
                return None
            parts = min(size // blocks, math.ceil(parts * max(1.02, max(shares))))

    def _banked(
        self, link: Link, kernel: Kernel, blocks: int, parts: int
    ) -> tuple[float, float, float]:
        """The footprint of a convolution's tile: a block of channels over a near-square patch."""
        channels, rows, columns = kernel.result
        held = math.ceil(channels / blocks)
        inputs = math.ceil(held * kernel.groups / channels) * kernel.image[0] // kernel.groups
        area, window = max(1, rows * columns / parts), kernel.window
        across = min(columns, max(area / rows, math.sqrt(area))) if parts > 2 else columns
        seen = 1.0
        for axis, outputs in enumerate((area / across, across)):
            span = (outputs - 1) * window.stride[axis] + window.extent[axis]
            border = (window.padding[axis] + window.padding[axis + 2]) / kernel.result[1 + axis]
            seen *= max(
                1, min(kernel.image[1 + axis], span - border * outputs, outputs * window.size[axis])
            )
        stored, bits = self._banks[link]
        return held * stored, held * bits, inputs * seen

    def _listed(self, neurons: int, clustered: bool, link: Link) -> tuple[float, float, float]:
        if not (self._sampling and link.pattern):
            return self._scattered(link, neurons)
        if (key := (link, clustered)) not in self._samples:
            patterns = (k.pattern for k in self.sketch.into(link.post) if k.pattern)
            main = max(patterns, key=lambda pattern: np.count_nonzero(pattern.fan_out))
            order = main.clustered_order if clustered else np.arange(link.shape[0])
            self._samples[key] = Samples(
                link.pattern, order, self._surviving[link], self.storage, self._entry_bits(link)
            )
        return tuple(self._samples[key].at(neurons).tolist())

    def _scatter(self, link: Link, neurons: float) -> tuple[float, float, float]:
        """The footprint of a tile whose weights are scattered evenly, which costs most axons."""
        density = link.fill / link.shape[1] * self._surviving.get(link, 1)
        if not (reached := 1 - (1 - density) ** neurons):
            return 0, 0, 0
        mean, axons = neurons * density / reached, reached * link.shape[1]
        lists = max(1, round(mean)), axons
        if spread := math.sqrt(max(0, mean - 1) * (1 - density)):
            lists = np.maximum(np.rint(mean + _SPREAD * spread), 1), axons * _CHANCES
        return *self.storage.lists(*lists, math.ceil(neurons), self._entry_bits(link)), axons
