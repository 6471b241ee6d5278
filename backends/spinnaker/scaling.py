"""Choosing what a weight of 1 stands for, so that a step's input fits the ring buffers."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import ClassVar

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.arrays import Tensor
from ...dialects.meta import add_note
from ...dialects.neuron import Lif, NetworkOp, Population, PopulationOp, Projection, Source
from ...dialects.neuron.weights import Matrix
from ...dialects.spinnaker import extremes, fullest_buffers
from ...dialects.spinnaker.models import MOST_WEIGHT, WEIGHT_BITS, Cell, Fixed, Float
from ...dialects.syntax import integer
from ...lowering.mapping.layout import wiring_of
from ...lowering.mapping.wiring import Wiring
from ...lowering.neuron import algebra
from ...lowering.neuron.networks import has_chip_ops, is_clock
from ...lowering.quantise.drive import Neurons, enforce, judge, padded, sample_of
from ...lowering.quantise.rounding import level_for_bias, rounded_rows
from ...lowering.rewriting import ChipPass
from ...support.diagnostics import NmcError, UsageError
from ...targets import target_of
from ...targets.spinnaker import Spinnaker
from .learning import round_plastic

LEVEL_BITS = 20
"""A threshold or a step's input takes this many of a state's 31 bits. The rest is headroom."""


def section_of(network: NetworkOp) -> Spinnaker:
    return target_of(network).spinnaker or Spinnaker()


def cell_of(network: NetworkOp) -> type[Cell]:
    return Float if section_of(network).arithmetic == "float32" else Fixed


def _scaled(matrix: Matrix, factors: Tensor) -> Matrix:
    scaled = matrix.astype(np.float64)
    scaled.data *= np.repeat(factors, np.diff(matrix.indptr))
    return scaled


def _rounded(matrix: Matrix, unit: Tensor) -> Matrix:
    whole = _scaled(matrix, 1 / unit)
    whole.data = rounded_rows(whole.data, np.diff(whole.indptr)).astype(np.int32)
    return whole


def _likely_input(matrices: list[Matrix], rates: list[Tensor], sigma: float) -> Tensor:
    """The fuller buffer's mean plus `sigma` deviations, were the sources independent."""
    bounds: list[Tensor] = []
    for sign in (1, -1):
        parts = [((sign * m).maximum(0), p) for m, p in zip(matrices, rates, strict=True)]
        mean = np.sum([part @ p for part, p in parts], axis=0)
        variance = np.sum([part.power(2) @ (p * (1 - p)) for part, p in parts], axis=0)
        bounds.append(mean + sigma * np.sqrt(variance))
    return np.maximum(*bounds)


@dataclass(frozen=True)
class ScaleBuffers(ChipPass):
    """Round weights to 16 bits, in steps as fine as each neuron's ring buffers allow.

    The buffers hold what arrives if all sources fire at once. With `sigma` they hold the mean input
    plus that many standard deviations, which gives finer weights but may saturate. A rounding that
    grossly changes a layer's rates is refused if `strict`, and else warned of.
    """

    name = "spinnaker-scale-buffers"
    exact: ClassVar[bool] = False
    sigma: float | None = None
    strict: bool = False

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if has_chip_ops(network):
            return
        cell, incoming, wiring = cell_of(network), network.incoming(), wiring_of(network)
        if self.sigma is not None and (self.sigma < 0 or cell is Float):
            raise UsageError(
                f"expected a ring_sigma of 0 or more and s16.15 neurons, found {self.sigma:g} and "
                f"{section_of(network).arithmetic}"
            )
        sources = network.sources
        for op in network.all(PopulationOp):
            if isinstance(op.model, Lif):
                self._scale(op, incoming[op.symbol], sources, wiring, cell.RING)

    def _scale(
        self,
        op: Population,
        edges: list[Projection],
        sources: Mapping[str, Source],
        wiring: Wiring,
        ring: int,
    ) -> None:
        if left := [key for key in ("bias", "drift", "v_reset") if key in op.params]:
            raise NmcError(
                f"@{op.symbol} has a {left[0]}", op, hint="run --normalise-neurons first"
            )
        gain = op.param("gain") * op.param("syn_gain")
        fixed = [edge for edge in edges if not edge.is_plastic]
        plastic = [edge for edge in edges if edge.is_plastic]
        listed = [(edge, matrix) for edge in fixed + plastic for matrix in extremes(edge)]
        matrices = [_scaled(matrix, gain * 2.0**edge.exponent) for edge, matrix in listed]
        clocked = [is_clock(sources[edge.pre]) for edge, _ in listed]
        rates = [wiring.rates[wiring.spans[edge.pre]] for edge, _ in listed]
        unit = self._unit(op, matrices, rates, ring)
        bias = sum((m.sum(axis=1) for m in compress(matrices, clocked)), np.zeros(op.size))
        while True:
            if plastic:
                # A rule counts in the same steps for all its targets.
                unit = gain * (unit / gain).max()
            elif bias.any() and (threshold := op.param("threshold")).min() > 0:
                unit = threshold / level_for_bias(threshold / unit, bias / threshold, 1)
            wholes = [_rounded(matrix, unit) for matrix in matrices]
            # Rounding up many weights can overfill a buffer that their true values would fit.
            if (
                self.sigma is not None
                or not (over := fullest_buffers(wholes, op.size) > ring).any()
            ):
                break
            unit = np.where(over, 2 * unit, unit)
        _note_rounding(op, matrices[: len(fixed)], wholes[: len(fixed)], unit)
        if fixed:
            self._judge(op, matrices[: len(fixed)], wholes[: len(fixed)], clocked, unit, ring)
        for edge, whole in zip(fixed, wholes, strict=False):
            edge.weights = algebra.from_matrix(whole)
            edge.power, edge.precision = None, integer(WEIGHT_BITS)
        round_plastic(plastic, op.size, float(unit[0] / gain[0]))
        op.rescale("voltage", unit)
        op.rescale("current", unit / op.param("gain"))
        levels = {key: op.param(key) / unit for key in ("threshold", "floor") if key in op.params}
        op.set_params(**levels, gain=None, syn_gain=None)

    def _judge(
        self,
        op: Population,
        true: list[Matrix],
        wholes: list[Matrix],
        clocked: list[bool],
        unit: Tensor,
        ring: int,
    ) -> None:
        picked = sample_of(op.size, sum(matrix.nnz for matrix in true) // op.size)
        threshold = (op.param("threshold") / unit)[picked]
        decays = [op.param(key)[picked] for key in ("decay", "syn_decay")]

        # States round to nearest, in the steps that the largest level leaves them.
        level = max(ring, (op.param("threshold") / unit).max())
        lost = 2.0 ** (np.ceil(np.log2(level)) - LEVEL_BITS - 1) if ring == Fixed.RING else 0

        def neurons(matrices: list[Matrix], factors: Tensor, lost: float) -> Neurons:
            parts = (matrix[picked] for matrix in matrices)
            tables = [padded(np.diff(part.indptr), part.data) * factors for part in parts]
            clocks = np.repeat(clocked[: len(tables)], [table.shape[1] for table in tables])
            rows = np.hstack(tables)
            return Neurons(
                rows[:, ~clocks], rows[:, clocks].sum(axis=1), threshold, *decays, truncation=lost
            )

        enforce(
            op,
            judge(neurons(true, 1 / unit[picked, None], 0), neurons(wholes, np.ones(1), lost)),
            strict=self.strict,
            cause=f"its largest weights, and the sum that a ring buffer must hold, leave steps of "
            f"{1 / max(np.median(threshold), 1e-30):.2g} thresholds",
            remedy="clip its largest weights, or choose a chip with wider numbers",
        )

    def _unit(
        self, op: Population, matrices: list[Matrix], rates: list[Tensor], ring: int
    ) -> Tensor:
        load = fullest_buffers(matrices, op.size)
        if self.sigma is not None and matrices:
            load = np.minimum(load, _likely_input(matrices, rates, self.sigma))
        largest = [abs(matrix).max(axis=1).toarray().ravel() / MOST_WEIGHT for matrix in matrices]
        level = abs(op.param("threshold")) / max(2**LEVEL_BITS, ring)
        least = np.max([load / ring, level, *largest], axis=0)
        return 2.0 ** np.ceil(np.log2(np.where(least > 0, least, 1)))


def _note_rounding(op: Population, true: list[Matrix], wholes: list[Matrix], unit: Tensor) -> None:
    error = total = lost = 0
    for matrix, whole in zip(true, wholes, strict=True):
        error += np.square(_scaled(whole, unit).data - matrix.data).sum()
        total += np.square(matrix.data).sum()
        lost += np.count_nonzero(matrix.data) - np.count_nonzero(whole.data)
    if error:
        text = f"weights rounded to fit the ring buffers, off by {(error / total) ** 0.5:.2g} rms"
        add_note(op, "rounding", op.symbol, text + (f"; {lost} became zero" if lost else ""))
