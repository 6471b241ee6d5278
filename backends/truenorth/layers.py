"""A quantised population in the chip's numbers, with the axons that each neuron listens to."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import Conv, Lif, NetworkOp, Population
from ...dialects.neuron.weights import sparse_module
from ...dialects.truenorth import AXON_TYPES, LONGEST_DELAY, NO_FLOOR, POTENTIAL, THRESHOLD, WEIGHTS
from ...lowering.analysis.rest import is_clock
from ...lowering.neuron import algebra
from ...lowering.quantise.judging import Deviation, Neurons, Verdict, judge, padded, sample_of
from ...support.diagnostics import NmcError
from . import weights

_DELAYS = LONGEST_DELAY + 1
_DEEPEST = -2 * NO_FLOOR


def unpack(axons: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The source, delay and type of axons. Each is one number, which also tells repeats apart."""
    signal, kind = np.divmod(axons // weights.MOST_REPEATS, AXON_TYPES)
    return signal // _DELAYS, signal % _DELAYS, kind


@dataclass(frozen=True, eq=False)
class Layer:
    op: Population
    fields: dict[str, Tensor]
    axons: list[Tensor]
    """For each neuron, rising."""
    order: Tensor
    """The neurons, with those that share axons side by side."""
    scale: Tensor
    """The chip's potential is the quantised one times this, plus `shift`."""
    shift: Tensor
    rounding: str = ""
    sources: int = 0
    """The most that a neuron had."""
    verdict: Verdict = field(default_factory=Verdict)


def clock_layer(op: Population) -> Layer:
    ones = np.ones(op.size, np.int64)
    fields = {"positive_threshold": ones, "leak": ones}
    return Layer(op, fields, [ones[:0]] * op.size, np.arange(op.size), ones, 0 * ones)


class Encoder:
    """The bias goes into the leak, and what that adds before the tier into the first potential."""

    def __init__(
        self, network: NetworkOp, op: Population, starts: Mapping[str, int], limit: int
    ) -> None:
        assert isinstance(op.model, Lif)
        self.op, self.limit, self.remembers = op, limit, op.param("decay") > 0
        self.subtracts = self.remembers & (op.model.reset.data == "subtract")
        self.edges, sources = network.incoming()[op.symbol], network.sources
        width = sum(source.size for source in sources.values()) * _DELAYS
        self.matrix = sparse_module().csr_array((op.size, width))
        self.onset: Tensor = np.full(width, -1, np.int16)
        """For each source and delay that is a clock's, the step from which it acts."""
        for edge in self.edges:
            part = algebra.real_weights(edge).matrix().tocoo()
            signals = (part.col.astype(np.int64) + starts[edge.pre]) * _DELAYS + edge.delay
            self.matrix += sparse_module().csr_array(
                (part.data, (part.row, signals)), shape=self.matrix.shape
            )
            if is_clock(sources[edge.pre]):
                self.onset[signals] = edge.delay + sources[edge.pre].lag - op.lag

    def layer(self, budget: int, per_weight: int) -> Layer:
        op, matrix = self.op, self.matrix
        wanted, signals = _padded(np.diff(matrix.indptr), matrix.data, matrix.indices)
        onset = np.where(wanted != 0, self.onset[signals], -1)
        threshold, steady = op.param("threshold"), np.sum(wanted * (onset >= 0), axis=1)
        leak = np.abs(steady - threshold * ~self.remembers)
        early = (onset == 0) | ((onset == 1) & self.remembers[:, None])
        peak = np.maximum(np.abs(wanted * ~early).max(axis=1), np.maximum(leak, 1))
        scale = np.minimum(self.limit / peak, (_DEEPEST / 2 - 2) / threshold.clip(1)).clip(max=1)
        dyadic = 2.0 ** np.floor(np.log2(scale))
        # An odd threshold is one below a level that the neuron fires on reaching.
        level = threshold + threshold % 2
        stays_whole = ~(np.column_stack([wanted, level]) * dyadic[:, None] % 1).any(axis=1)
        scale = np.where(stays_whole, dyadic, scale)
        wanted = wanted * scale[:, None]
        # A neuron that would fire or sink while it waits takes its bias from the clock's axons.
        patient = self._fields(wanted * early, onset, scale)[1]
        wired = np.where(early & patient[:, None], 0, wanted)
        live = wired != 0
        packed, kept = _padded(live.sum(axis=1), wired[live], signals[live])
        four, counts = weights.fit(packed, budget, per_weight, self.limit)
        built = np.zeros(wired.shape)
        built[live] = (counts @ four[:, :, None])[:, :, 0][packed != 0]
        fields, _, shift = self._fields((wanted - built) * (onset >= 0), onset, scale)
        if (fires := self._wait(fields, fields["current_potential"])[1]).any():
            raise NmcError(
                f"the bias of neuron {fires.argmax()} of '{op.symbol}' would make it fire while it "
                f"waits {op.lag} ticks for its input",
                op,
                code="ACTIVE_AT_REST",
            )
        fields |= dict(zip(WEIGHTS, four.T, strict=True))
        used = counts[..., None] > np.arange(weights.MOST_REPEATS)
        neuron, source, term = np.nonzero(used.reshape(*packed.shape, -1))
        axons = kept[neuron, source] * weights.MOST_AXONS + term
        each = np.split(axons, np.searchsorted(neuron, np.arange(1, op.size)))
        rounding = _rounding(wanted[onset < 0], built[onset < 0], counts, scale)
        held = fields["leak"] + np.floor(threshold * scale + 1e-6) * ~self.remembers
        verdict = self._verdict(wanted, built, onset >= 0, held, threshold * scale)
        return Layer(
            op, fields, each, self._order(), scale, shift, rounding, packed.shape[1], verdict
        )

    def _verdict(
        self, wanted: Tensor, built: Tensor, clocked: Tensor, leak: Tensor, threshold: Tensor
    ) -> Verdict:
        at = sample_of(*wanted.shape)
        same = threshold[at], self.op.param("decay")[at], np.zeros(at.size)
        exact, rounded = (
            Neurons((rows * ~clocked)[at], (bias + (rows * clocked).sum(axis=1))[at], *same)
            for rows, bias in ((wanted, 0), (built, leak))
        )
        return judge(exact, rounded)

    def _order(self) -> Tensor:
        kernels = [edge.weights for edge in self.edges if isinstance(edge.weights, Conv)]
        channels = len(kernels[0].values) if kernels else 1
        return np.arange(self.op.size).reshape(channels, -1).T.ravel()

    def _fields(
        self, bias: Tensor, onset: Tensor, scale: Tensor
    ) -> tuple[dict[str, Tensor], Tensor, Tensor]:
        """The parameters with `bias` in the leak, who reaches step 0 unharmed, and the shift."""
        op, remembers, subtracts = self.op, self.remembers, self.subtracts
        threshold = np.floor(op.param("threshold") * scale + 1e-6)
        floor = op.param("floor") * scale if "floor" in op.params else np.full(op.size, -_DEEPEST)
        # The chip sends a low potential to minus its reset, so a floor lies as far below 0 as the
        # reset above. Without memory, the leak takes the threshold and both resets are 0.
        shift = np.rint(-floor.clip(-_DEEPEST, 0) / 2) * (remembers & ~subtracts)
        leak = np.rint(bias.sum(axis=1)) - threshold * ~remembers
        # The chip fires at its threshold and the model above it: by a unit, if that is subtracted.
        shift = np.where(subtracts, -1, shift)
        fields = {
            "leak": leak.clip(-self.limit - 1, self.limit),
            "positive_threshold": np.where(remembers, threshold + shift, 0) + 1,
            "negative_threshold": np.where(subtracts, -THRESHOLD, -shift),
            "reset_potential": shift * ~subtracts,
            "reset_mode": subtracts.astype(np.int64),
        }
        goal = (shift - np.rint((bias * onset.clip(0)).sum(axis=1))) * remembers
        ahead = (goal - fields["leak"] * op.lag * remembers).clip(*POTENTIAL)
        misses: list[Tensor] = []
        for start in (ahead, goal, shift):
            reached, fires = self._wait(fields, start)
            misses.append(np.where(fires, np.inf, np.abs(reached - goal)))
        fields["current_potential"] = np.choose(np.argmin(misses, axis=0), (ahead, goal, shift))
        return fields, np.min(misses, axis=0) == 0, shift

    def _wait(self, fields: Mapping[str, Tensor], potential: Tensor) -> tuple[Tensor, Tensor]:
        """The potential after the ticks before step 0, and whether the neuron fires in them."""
        fires = np.zeros(self.op.size, bool)
        for _ in range(self.op.lag):
            potential = np.maximum(potential + fields["leak"], fields["negative_threshold"])
            fires |= potential >= fields["positive_threshold"]
        return potential, fires


def _padded(lengths: Tensor, values: Tensor, signals: Tensor) -> tuple[Tensor, Tensor]:
    """Rows of these lengths as two tables, padded with 0."""
    return padded(lengths, values), padded(lengths, signals).astype(np.int64)


def _rounding(wanted: Tensor, built: Tensor, counts: Tensor, scale: Tensor) -> str:
    findings: list[str] = []
    if deviation := Deviation.between(wanted, built):
        findings.append(
            f"weights built from four a neuron on up to {counts.sum(axis=2).max()} axons each, off "
            f"by a further {deviation}"
        )
    if scale.min() < 1:
        findings.append(f"rounded again, up to {1 / scale.min():.3g} times coarser, for the leak")
    return "; ".join(findings)
