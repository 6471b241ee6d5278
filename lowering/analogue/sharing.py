"""Putting neurons in cores that each have one threshold and one pair of time constants."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from ...dialects.arrays import Array, Tensor
from ...dialects.core import CoreOp, TileOp, to_spans
from ...dialects.meta import add_note, change_model
from ...dialects.neuron import NetworkOp, Population, Projection
from ...dialects.neuron.weights import Matrix, sparse_module
from ...support.diagnostics import NmcError, UsageError
from ...targets import target_of
from ..analysis.rest import is_clock
from ..mapping.layout import read_tiles, wiring_of
from ..mapping.resources import STANDARD, first_fit
from ..neuron import algebra
from ..neuron.algebra import entry_rows
from ..quantise.layers import absorb_gains
from ..rewriting import ChipPass
from .feeds import Feed, alike_columns

TOLERANCE = 0.05
"""A time constant that moves by no more than this counts as rounded."""
# Time constants beyond these, in steps, are as good as none and as endless.
_SHORTEST, _LONGEST = 0.1, 1e5
_WEIGHT_RATIO = 3

THRESHOLD = 2**14
"""Weights are scaled to this threshold, so that integers hold them well."""
MARGIN = 8
"""A neuron that must fire whatever the mismatch is given this many thresholds."""
DECAYS = ("decay", "syn_decay")
_LARGEST_WEIGHT = 2**18
# Clustering takes no core beyond these, since more chips cost a neuron its destinations.
_AMPLE_CORES = 16


def features(decays: Tensor, peaks: Tensor) -> Tensor:
    """[neurons, 3], in units of what may be rounded away: two time constants, and weight size."""
    leaks = np.clip(-np.log(np.maximum(decays, 1e-30)), 1 / _LONGEST, 1 / _SHORTEST)
    sizes = np.where(peaks > 0, peaks, np.median(peaks[peaks > 0]) if peaks.any() else 1)
    return np.column_stack(
        [np.log(leaks) / np.log1p(TOLERANCE), np.log(sizes) / np.log(_WEIGHT_RATIO)]
    )


@dataclass(frozen=True, eq=False)
class Cluster:
    """Neurons of one population, with the features of all of it."""

    population: str
    neurons: Tensor
    features: Tensor

    @cached_property
    def radii(self) -> Tensor:
        return np.ptp(self.features[self.neurons], axis=0) / 2

    @property
    def shift(self) -> float:
        """The largest share by which a time constant differs from the shared one."""
        return float((1 + TOLERANCE) ** self.radii[:2].max() - 1)

    def shared(self, decays: Tensor, axis: int) -> float:
        """The decay whose time constant lies midway."""
        if not np.ptp(own := decays[self.neurons]):
            return float(own[0])
        middle = self.features[self.neurons, axis].min() + self.radii[axis]
        return float(np.exp(-((1 + TOLERANCE) ** middle)))

    def part(self, chosen: Tensor) -> "Cluster":
        return Cluster(self.population, self.neurons[chosen], self.features)

    def halves(self) -> list["Cluster"]:
        axis = int(self.radii[:2].argmax()) if self.shift > TOLERANCE else 2
        values = self.features[self.neurons, axis]
        low = values <= values.min() + self.radii[axis]
        return [self.part(low), self.part(~low)]


def refine(clusters: list[Cluster], spare: int) -> list[Cluster]:
    """Split the widest cluster, up to `spare` times: by time constants, then by weight size."""
    clusters = list(clusters)
    for _ in range(spare):
        if not (wide := [c for c in clusters if c.radii.max() > 1]):
            break
        at = clusters.index(max(wide, key=lambda c: (max(c.shift, TOLERANCE), c.radii[2])))
        clusters[at : at + 1] = clusters[at].halves()
    return clusters


@dataclass(frozen=True)
class ShareParameters(ChipPass):
    """Turn tiles into cores whose neurons share their parameters.

    Thresholds are scaled into the weights. Spare cores split a tile until its time constants lie
    within 5% of the shared ones; going further needs `approximate`. A core tells apart at most
    `most_sources` sources, counting as one those with equal weights.
    """

    name = "share-parameters"
    leaves = ()
    exact: ClassVar[bool] = False
    approximate: bool = False
    most_sources: int | None = None
    max_chips: int | None = None

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if self.most_sources is not None and self.most_sources < 1:
            raise UsageError(f"expected most_sources of at least 1, found {self.most_sources}")
        if network.all(CoreOp) or not (populations := network.all(Population)):
            return
        target, incoming = target_of(network), network.incoming()
        tiles = read_tiles(wiring_of(network), network.all(TileOp))
        size = target.capabilities.max_neurons_per_core or sum(op.size for op in populations)
        clusters, relays = list[Cluster](), list[Cluster]()
        for op in populations:
            _check(op)
            weights = _scaled(op, incoming[op.symbol])
            decays = np.column_stack([op.param(key) for key in DECAYS])
            whole = Cluster(op.symbol, np.arange(op.size), features(decays, _peaks(weights)))
            own = [tile.neurons for tile in tiles if tile.population == op.symbol]
            parts = map(whole.part, _fewest(own, size))
            fitted = [piece for part in parts for piece in self._within_sources(part, weights)]
            (relays if _is_relay(op, weights) else clusters).extend(fitted)
        # All relays have the same parameters, so they fill cores together.
        sized = ((relay, relay.neurons.size) for relay in relays)
        packed = first_fit(sized, min(size, self.most_sources or size))
        room = (self.max_chips or target.mesh.max_chips or 2**40) * target.mesh.cores
        if (needed := len(clusters) + len(packed)) > room:
            raise NmcError(
                f"the network needs {needed} cores, but the chips have {room} (max_chips): a core "
                f"holds at most {size} neurons, which share their parameters and so their layer",
                max(populations, key=lambda op: op.size),
                code="MAX_CHIPS_EXCEEDED",
            )
        clusters = refine(clusters, min(room, _AMPLE_CORES) - needed)
        for op in populations:
            self._share(op, [c for c in clusters if c.population == op.symbol])
        for op in network.all(TileOp):
            rewriter.erase(op)
        sources = network.sources
        for parts in (*([cluster] for cluster in clusters), *packed):
            core = CoreOp(
                STANDARD, [TileOp(c.population, Array.of(to_spans(c.neurons))) for c in parts]
            )
            for op in core.walk():
                op.location = sources[parts[0].population].location
            rewriter.insert(core, InsertPoint.at_end(network.body.block))

    def _within_sources(self, cluster: Cluster, weights: Matrix) -> list[Cluster]:
        neurons = cluster.neurons
        if (
            self.most_sources is None
            or neurons.size == 1
            or alike_columns(weights[neurons])[1].size <= self.most_sources
        ):
            return [cluster]
        halves = map(cluster.part, np.array_split(np.arange(neurons.size), 2))
        return [piece for half in halves for piece in self._within_sources(half, weights)]

    def _share(self, op: Population, clusters: list[Cluster]) -> None:
        shared = {key: op.param(key).copy() for key in DECAYS}
        for cluster in clusters:
            for axis, key in enumerate(DECAYS):
                shared[key][cluster.neurons] = cluster.shared(op.param(key), axis)
        if all(np.array_equal(shared[key], op.param(key)) for key in DECAYS):
            return
        shift = max(cluster.shift for cluster in clusters)
        text = f"time constants are clustered on {len(clusters)} cores, off by up to {shift:.1%}"
        if shift > TOLERANCE * (1 + 1e-9):
            change_model(
                op,
                op.symbol,
                allowed=self.approximate,
                code="SHARED_PARAMETERS",
                lacks="has more different time constants than there are cores to spare",
                instead=text,
            )
        else:
            add_note(op, "rounding", op.symbol, text)
        op.set_params(**shared)


def _check(op: Population) -> None:
    if not is_clock(op) and not (
        op.model.firing == ("zero", 1)
        and op.params.keys() <= {"threshold", "gain", "syn_gain", *DECAYS}
        and op.param("threshold").min() >= 0
        and min(op.param("gain").min(), op.param("syn_gain").min()) > 0
    ):
        raise NmcError(
            f"expected '{op.symbol}' to be neurons that rest at zero, fire once and reset to zero",
            op,
            hint="run --split-stages, --legalise-neurons and --normalise-neurons first",
        )


def _fewest(tiles: list[Tensor], size: int) -> list[Tensor]:
    """The neurons in as few tiles as fit, since these chips cannot mix layers in a core."""
    neurons = np.concatenate(tiles)
    if len(tiles) == (count := -(-neurons.size // size)):
        return tiles
    return [np.sort(part) for part in np.array_split(neurons, count)]


def _peaks(weights: Matrix) -> Tensor:
    peaks = np.zeros(weights.shape[0])
    np.maximum.at(peaks, entry_rows(weights), np.abs(weights.data))
    return peaks


def _scaled(op: Population, edges: list[Projection]) -> Matrix:
    """Give a population one threshold and no gains. Gives its weights, as in a `Feed`."""
    weights = Feed(edges).matrix if edges else sparse_module().csr_array((op.size, 1))
    if is_clock(op):
        return weights
    gain = op.param("gain") * op.param("syn_gain")
    weakest = np.full(op.size, np.inf)
    np.minimum.at(weakest, entry_rows(weights), np.abs(weights.data))
    # No circuit has a threshold of zero, so it is put well below any one spike.
    least = np.where(np.isfinite(weakest), weakest / MARGIN, 1)
    threshold = np.where(op.param("threshold") > 0, op.param("threshold") / gain, least)
    ratio = max(float((_peaks(weights) / threshold).max()), 1e-9)
    level = int(np.clip(_LARGEST_WEIGHT / ratio, 1, THRESHOLD))
    scale = level / threshold
    for edge in edges:
        edge.weights = algebra.scale_rows(algebra.real_weights(edge), scale)
        edge.power = edge.precision = None
    absorb_gains(op, gain / scale, threshold=level)
    weights.data *= scale[entry_rows(weights)]
    return weights


def _is_relay(op: Population, weights: Matrix) -> bool:
    return (
        not any(op.param(key).any() for key in DECAYS)
        and np.diff(weights.indptr).max() <= 1
        and np.allclose(weights.data, MARGIN * THRESHOLD)
    )
