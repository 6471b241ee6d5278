"""Reading from a compiled layer the scale of its weights, and the values that they may take."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import InputOp, NetworkOp, Population, Projection
from ...dialects.neuron.weights import Matrix, sparse_module
from ...lowering.analysis.graphs import feeders, reachable
from ...lowering.neuron import algebra
from .grids import Codebook, Grid, Lattice
from .links import Link, response, shared_variable
from .parameters import Arrays

# Weights that rounding moved by less than this share give their scale by least squares.
_FINE = 0.05
# With less than this, rounding to shared values is not worth following.
_SLIGHT = 0.03
# A largest weight that f32 had rounded up would make the next compilation's threshold 1 less.
_NUDGE = 1 + 4e-7


class Picks(NamedTuple):
    """A matrix with at most one entry in a row: its column, and its value or 0."""

    at: Tensor
    factor: Tensor

    @staticmethod
    def of(matrix: Matrix) -> "Picks | None":
        rows = matrix.tocsr()
        if (counts := np.diff(rows.indptr)).max() > 1:
            return None
        index, factor = np.zeros(len(counts), np.int64), np.zeros(len(counts))
        index[counts > 0], factor[counts > 0] = rows.indices, rows.data
        return Picks(index, factor)


class _Sample(NamedTuple):
    """For some entries of a parameter, one synapse each that the chip has for it."""

    link: Link
    entries: Tensor
    neuron: Tensor
    factor: Tensor
    """The synapse's weight in the model's units, for an entry of 1."""
    held: Tensor
    matrix: Matrix


class LayerMeter:
    """A layer on the chip. `before` is the same layer just before it was rescaled and rounded."""

    def __init__(self, network: NetworkOp, op: Population, before: Population | None) -> None:
        self.network, self.op, self.edges = network, op, network.incoming()[op.symbol]
        self.before = before if before and before.size == op.size else None
        self.variable = self.before and shared_variable(self.before, op)
        self.peak = (
            max((algebra.real_weights(edge).magnitude for edge in self.edges), default=0) or 1
        )

    def measure(
        self, links: Sequence[Link], arrays: Arrays, latent: Arrays, layers: Mapping[str, object]
    ) -> tuple[Tensor | None, dict[str, Grid]]:
        """For links into one input: each neuron's units for one of the model's, and their grids."""
        receptor, is_direct = links[0].receptor, self._is_direct(layers)
        samples = [s for link in links if is_direct and (s := self._sample(link, receptor))]
        peak = max(float(abs(arrays[link.use.name]).max()) for link in links) or 1
        gain = self._probed(receptor, peak)
        if not samples:
            return gain, {}
        neuron, held = _joined(samples, "neuron"), _joined(samples, "held")

        def wanted(source: Arrays) -> Tensor:
            return np.concatenate(
                [s.factor * source[s.link.use.name].flat[s.entries] for s in samples]
            )

        if (gain := self._fitted(gain, neuron, wanted(arrays), held)) is None:
            return None, {}
        is_rough = _share(gain[neuron] * wanted(latent) - held, held) > _SLIGHT
        names = {sample.link.use.name for sample in samples}
        grids = {name: self._grid(name, samples, gain, arrays[name], is_rough) for name in names}
        return gain, {name: grid for name, grid in grids.items() if grid}

    def _is_direct(self, layers: Mapping[str, object]) -> bool:
        """Whether no input reaches it by way of neurons that the compiler added."""
        sources, reads = self.network.sources, feeders(self.network)
        added = {e.pre for e in self.edges if isinstance(sources[e.pre], Population)} - set(layers)
        return not any(isinstance(sources[name], InputOp) for name in reachable(added, reads))

    def _probed(self, receptor: int, peak: float) -> Tensor | None:
        if not (self.before and self.variable) or receptor >= len(self.op.model.inputs):
            return None
        with np.errstate(all="ignore"):
            gain = response(self.before, self.variable, receptor, peak) / self._response(receptor)
        return gain if np.isfinite(gain).all() and gain.all() else None

    def _response(self, receptor: int) -> Tensor:
        assert self.variable
        return response(self.op, self.variable, receptor, 2.0 ** np.ceil(np.log2(self.peak) + 1))

    def _worth(self, edge: Projection, receptor: int) -> float:
        """A chip may have a second input that counts for more."""
        if edge.receptor == receptor or not self.variable:
            return float(edge.receptor == receptor)
        if self.before and len(self.before.model.inputs) > 1:
            return 0
        ratios = self._response(edge.receptor) / self._response(receptor)
        return (
            float(np.median(ratios[np.isfinite(ratios)]).round())
            if np.isfinite(ratios).any()
            else 0
        )

    def _parts(self, link: Link) -> list[Projection]:
        edges = (edge for edge in self.edges if edge.pre == link.pre)
        parts = (part for edge in edges for part in (edge.by_delay() if edge.delays else [edge]))
        return [part for part in parts if part.delay == link.delay]

    def _sample(self, link: Link, receptor: int) -> _Sample | None:
        rows, columns = Picks.of(link.left), Picks.of(link.right.T)
        if link.pre is None or rows is None or columns is None:
            return None
        matrix = sparse_module().csr_array((self.op.size, len(columns.at)))
        for part in self._parts(link):
            matrix = matrix + self._worth(
                part, receptor
            ) * 2.0**part.exponent * part.weights.matrix().astype(np.float64)
        places = link.use.places.matrix()[rows.at][:, columns.at].tocoo()
        factor = rows.factor[places.row] * columns.factor[places.col]
        real = np.flatnonzero(factor)
        real = real[
            np.argsort(
                places.col[real] + places.row[real].astype(np.int64) * places.shape[1],
                kind="stable",
            )
        ]
        entries, first = np.unique(places.data[real].astype(np.int64) - 1, return_index=True)
        if not (at := real[first]).size:
            return None
        held = np.asarray(matrix[places.row[at], places.col[at]]).reshape(-1)
        return _Sample(link, entries, places.row[at].astype(np.int64), factor[at], held, matrix)

    def _fitted(
        self, probed: Tensor | None, neuron: Tensor, wanted: Tensor, held: Tensor
    ) -> Tensor | None:
        """The probed gains if the weights bear them out, and else those that fit the weights."""
        power, cross = (np.bincount(neuron, held * x, self.op.size) for x in (held, wanted))
        if not (known := cross != 0).any():
            return probed
        fitted = np.divide(power, cross, out=np.zeros(self.op.size), where=known)
        if probed is None:
            # Only one neuron of a channel has been looked at. The others follow it.
            latest = np.maximum.accumulate(np.where(known, np.arange(self.op.size), known.argmax()))
            return fitted[latest]
        probed = probed * np.where(fitted * probed < 0, -1, 1)
        ratio = float(np.median(fitted[known] / probed[known]))
        # Coarse weights fit a larger gain than they have, as most were rounded to 0.
        is_fine = _share(fitted[neuron] * wanted - held, held) < _FINE
        return probed if abs(np.log(ratio)) < (0.005 if is_fine else 2) else probed * ratio

    def _grid(
        self, name: str, samples: Sequence[_Sample], gain: Tensor, compiled: Tensor, is_rough: bool
    ) -> Grid | None:
        own = [sample for sample in samples if sample.link.use.name == name]
        scale, held, neuron = (
            np.zeros(compiled.shape),
            compiled.copy(),
            np.zeros(compiled.shape, int),
        )
        for each in own:
            scale.flat[each.entries] = factor = each.factor * gain[each.neuron] * _NUDGE
            held.flat[each.entries], neuron.flat[each.entries] = each.held / factor, each.neuron
        if not any(edge.bits for edge in self.edges):
            entries = [sample.matrix.tocoo() for sample in samples]
            rows = np.concatenate([each.row for each in entries])
            levels = rows, np.concatenate([each.data for each in entries])
            return Codebook(scale, held, neuron, levels) if is_rough else None
        steps = [_step(sample.held) for sample in samples]
        if not (step := _step(_joined(own, "held")) or max(steps)):
            return None
        # A few weights may share a larger factor by chance. One far larger is an exponent's.
        step = min([step, *(each for each in steps if step / 16 < each <= step)])
        family = [
            s
            for s, each in zip(samples, steps, strict=True)
            if each < 16 * step and not each % step
        ]
        rows, sizes = _joined([*own, *family], "neuron"), abs(_joined([*own, *family], "held"))
        most = round(float(sizes.max()) / step)
        bits = max(
            (edge.bits or 0 for sample in family for edge in self._parts(sample.link)), default=0
        )
        # Weights that were whole to begin with say nothing of the levels between them.
        if 2 * most < 2 ** (min(bits, 8) - 1) - 1 and not is_rough:
            return None
        fills = 2 * np.unique(rows[sizes > 0.7 * most * step]).size > np.unique(rows).size
        per_neuron = fills and bool(np.ptp(gain) > 0.01 * abs(gain).max())
        return Lattice(scale, held, neuron, step, most, (self.op.symbol, step), per_neuron)


def _joined(samples: Sequence[_Sample], field: str) -> Tensor:
    return np.concatenate([getattr(sample, field) for sample in samples])


def _step(weights: Tensor) -> float:
    """The greatest number of which all are multiples."""
    return float(np.gcd.reduce(np.rint(weights * 2.0**24).astype(np.int64))) / 2.0**24


def _share(error: Tensor, whole: Tensor) -> float:
    return float(np.linalg.norm(error) / (np.linalg.norm(whole) or 1))
