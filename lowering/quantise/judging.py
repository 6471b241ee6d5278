"""Measuring what a rounding changed, and reporting or refusing it.

A weight's own error says little, so a rounding is judged by the firing rates of its layer. No input
is at hand, so each neuron is driven in several ways. Its rate is that of a leaky integrator whose
input has the mean and the variance that the weights give it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.ir import Operation

from ...dialects.arrays import Tensor
from ...dialects.meta import add_note
from ...dialects.neuron import Population, Sparse, Weights
from ...dialects.neuron.weights import Matrix, sparse_module
from ...support.diagnostics import NmcError, log
from .formats import Integers

SLIGHT, NOTABLE, GROSS = 0.03, 0.1, 0.25
"""Changes of rate that are worth finer numbers, a warning, and a refusal."""
ON_BIAS = "on its bias alone"
# A neuron without a leak counts as forgetting after this many steps.
_HORIZON = 2**13
# A neuron on the verge of firing turns any error into a new rate, so drive may be this far off.
_SLACK = 0.02
# Below this rate, a layer that is driven by spikes is as good as silent already.
_RARE = 1e-3
_DEVIATIONS = np.linspace(-2.5, 2.5, 11)
_DENSITY = np.exp(-(_DEVIATIONS**2) / 2) / np.exp(-(_DEVIATIONS**2) / 2).sum()
_MOST_NEURONS, _FEWEST_NEURONS, _MOST_WEIGHTS = 256, 16, 2**17
_CHUNK = 2**20


@dataclass(frozen=True)
class Deviation:
    """How far rounding moved some numbers. Deviations add up, and print as a report's words."""

    error: float = 0.0
    power: float = 0.0
    lost: int = 0
    count: int = 0

    @staticmethod
    def between(exact: Tensor, rounded: Tensor, unit: float = 1.0) -> "Deviation":
        """Of two arrays that count in `unit`."""
        exact, rounded, total = exact.ravel(), rounded.ravel(), Deviation()
        for first in range(0, exact.size, _CHUNK):
            before, after = exact[first : first + _CHUNK], rounded[first : first + _CHUNK]
            total += Deviation(
                unit**2 * float(np.square(after - before).sum(dtype=np.float64)),
                unit**2 * float(np.square(before).sum(dtype=np.float64)),
                int(np.count_nonzero(before[after == 0])),
                int(np.count_nonzero(before)),
            )
        return total

    def __add__(self, other: "Deviation") -> "Deviation":
        sums = self.error + other.error, self.power + other.power
        return Deviation(*sums, self.lost + other.lost, self.count + other.count)

    def __bool__(self) -> bool:
        return self.error > 0

    @property
    def relative(self) -> float:
        """The RMS error, as a share of the RMS of the exact numbers."""
        return math.sqrt(self.error / self.power) if self.power else 0

    def __str__(self) -> str:
        return f"{self.relative:.2%} (RMS), {self.lost} of {self.count} lost"


@dataclass(frozen=True)
class Neurons:
    """Some neurons of a layer, in any one unit of summed input for each."""

    weights: Tensor
    """As [neurons, synapses], padded with zeros."""
    bias: Tensor
    threshold: Tensor
    decay: Tensor
    syn_decay: Tensor
    floored: Tensor | float = 0.0
    """What a step's sum loses on average by being rounded down, if any spike arrives."""
    truncation: float = 0.0
    """The step in which a decaying state is rounded toward zero."""


@dataclass(frozen=True)
class Verdict:
    """The worst change, as a share of the layer's spikes, and the mean rates between which."""

    change: float = 0.0
    before: float = 0.0
    after: float = 0.0
    when: str = ""

    def __str__(self) -> str:
        if self.after < 0.1 * self.before:
            return f"would fall silent {self.when}"
        if self.before < 0.1 * self.after:
            return f"would wake up {self.when}"
        return f"would change its rates by about {self.change:.0%} {self.when}"


def sample_of(size: int, fan_in: int) -> Tensor:
    """The neurons that stand for a layer."""
    count = int(np.clip(_MOST_WEIGHTS // max(1, fan_in), _FEWEST_NEURONS, _MOST_NEURONS))
    return np.sort(np.random.default_rng(0).choice(size, min(size, count), replace=False))


def rows_of(weights: Weights, neurons: Tensor) -> Tensor:
    """The stored weights of some neurons, padded with zeros. A kernel counts in full."""
    if not isinstance(weights, Sparse):
        rows = weights.values.reshape(len(weights.values), -1)
        return rows[neurons // (weights.shape[0] // len(rows))].astype(np.float64)
    part = weights.matrix()[neurons]
    return padded(np.diff(part.indptr), part.data)


def padded(lengths: Tensor, values: Tensor) -> Tensor:
    """Flat rows of these lengths as a table."""
    filled = np.arange(max(1, lengths.max())) < lengths[:, None]
    table = np.zeros(filled.shape)
    table[filled] = values
    return table


def judge(exact: Neurons, rounded: Neurons) -> Verdict:
    verdicts = [Verdict()]
    for when, active, rate in _patterns(exact.weights):
        level, noise, spread = _voltage(exact, active, rate)
        slack = _SLACK * (1 + spread)
        low, before, high = (_rates(exact, level + k * slack, noise) for k in (-1, 0, 1))
        after = _rates(rounded, *_voltage(rounded, active, rate)[:2])
        excess = np.maximum(low - after, 0) + np.maximum(after - high, 0)
        change = excess.mean() / max(before.mean(), after.mean(), _RARE if rate else 1 / _HORIZON)
        verdicts.append(Verdict(float(change), float(before.mean()), float(after.mean()), when))
    return max(verdicts, key=lambda verdict: verdict.change)


def judge_weights(
    op: Population,
    exact: Sequence[Matrix],
    rounded: Sequence[Matrix],
    is_bias: Tensor | bool = False,
    truncation: float = 0.0,
) -> Verdict:
    """Judge a change of the weights into `op`, given as matrices that stand side by side.

    The columns that are `is_bias` come from a clock. Once rounded, states decay with `truncation`.
    """
    at = sample_of(op.size, sum(matrix.nnz for matrix in exact) // op.size)
    before, after = (
        sparse_module().hstack([matrix[at] for matrix in parts], format="csr")
        for parts in (exact, rounded)
    )
    clocked = np.broadcast_to(is_bias, before.shape[1])
    gain = op.param("gain") * op.param("syn_gain")
    threshold = np.divide(op.param("threshold"), gain, out=np.zeros(op.size), where=gain != 0)
    # Zeros that rounding left must stay in step with the weights that they stand for.
    rows, columns = before[:, ~clocked].nonzero()
    lengths, sources = np.bincount(rows, minlength=at.size), np.flatnonzero(~clocked)[columns]

    def neurons(matrix: Matrix, truncation: float) -> Neurons:
        weights = padded(lengths, matrix[rows, sources] if rows.size else rows)
        bias = matrix @ clocked.astype(np.float64) + op.param("bias")[at]
        decays = op.param("decay")[at], op.param("syn_decay")[at]
        return Neurons(weights, bias, threshold[at], *decays, truncation=truncation)

    return judge(neurons(before, 0), neurons(after, truncation))


def _patterns(weights: Tensor) -> Iterator[tuple[str, Tensor, float]]:
    """Which synapses of each neuron are active, and in what share of the steps."""
    present = weights != 0
    yield ON_BIAS, np.zeros_like(present), 0
    for rate in (0.02, 0.1, 0.5):
        yield f"when its sources fire in {rate:.0%} of steps", present, rate
    # Errors that cancel over all sources need not do so over some.
    lot = np.random.default_rng(0).random((1, int(weights.shape[1])))
    exciting = (weights > 0) & (lot < 0.5)
    yield "when a tenth of its sources fire", present & (lot < 0.1), 0.5
    yield "when only excitatory sources fire", weights > 0, 0.1
    yield "when some excitatory sources fire", exciting, 0.5
    # Any layer has a few weights near zero. They count where they are the bulk, or pull together.
    largest, count = abs(weights).max(axis=1, keepdims=True, initial=0), present.sum(axis=1)
    for gap, bulk in ((8, 0.75), (64, 0.5)):
        small = present & (abs(weights) <= largest / gap)
        share, values = small.sum(axis=1) / np.maximum(count, 1), weights * small
        chance = np.maximum(3 * np.linalg.norm(values, axis=1), abs(values).sum(axis=1) / 2)
        aligned = abs(values.sum(axis=1)) > chance
        counted = (share >= bulk) | (aligned & (share >= 0.1))
        small &= counted[:, None]
        for rate in (0.1, 0.5) if counted.mean() >= 0.1 else ():
            yield "when only its weaker synapses are active", small, rate
            for some in (weights > 0, exciting):
                yield "when only weaker excitatory synapses are active", small & some, rate


def _leaks(neurons: Neurons) -> tuple[Tensor, Tensor]:
    return (1 - neurons.decay).clip(1 / _HORIZON, 1), (1 - neurons.syn_decay).clip(1 / _HORIZON, 1)


def _voltage(neurons: Neurons, active: Tensor, rate: float) -> tuple[Tensor, Tensor, Tensor]:
    """Without firing, and in thresholds: its mean, its deviation over time, and how far its mean
    moves with the choice of sources.
    """
    leak, syn_leak = _leaks(neurons)
    weights, threshold = neurons.weights * active, np.maximum(neurons.threshold, 1e-12)
    arrives = 1 - (1 - rate) ** active.sum(axis=1)
    mean = rate * weights.sum(axis=1) + neurons.bias - neurons.floored * arrives
    # A steady state stops a whole step short, and a moving one loses half a step on average.
    lost = (
        neurons.truncation
        * (0.5 if rate else 1)
        * ((neurons.syn_decay > 0) + syn_leak * (neurons.decay % 1 > 0))
    )
    mean -= mean.clip(-lost, lost)
    norm, both = np.sqrt(np.square(weights).sum(axis=1)) / threshold, (1 - leak) * (1 - syn_leak)
    energy = (1 + both) / ((1 - both) * leak * (2 - leak) * syn_leak * (2 - syn_leak))
    steady = 1 / (leak * syn_leak)
    return (
        steady * mean / threshold,
        norm * np.sqrt(rate * (1 - rate) * energy),
        steady * rate * norm,
    )


def _rates(neurons: Neurons, level: Tensor, noise: Tensor) -> Tensor:
    levels = level + _DEVIATIONS[:, None] * noise
    leak = np.minimum(_leaks(neurons)[0], 1 - 1e-9)
    steps = np.log1p(-1 / np.maximum(levels, 1 + 1e-9)) / np.log1p(-leak)
    return _DENSITY @ ((levels > 1) / np.maximum(steps, 1))


def enforce(op: Population, verdict: Verdict, *, strict: bool, cause: str, remedy: str) -> None:
    """Refuse a gross change of rates if `strict`, and warn of any other that is notable."""
    if verdict.change > NOTABLE:
        text = f"once rounded, it {verdict}: {cause}"
        report_harm(op, op.symbol, text, remedy, refuse=strict and verdict.change > GROSS)


def report_harm(at: Operation, layer: str, text: str, remedy: str, *, refuse: bool) -> None:
    """Refuse a rounding that changes what a layer does, or else warn of it and keep a note."""
    if refuse:
        raise NmcError(
            f"'{layer}' does not fit the chip's numbers; {text}",
            at,
            code="ROUNDING_CHANGES_LAYER",
            hint=f"{remedy}; --approximate compiles it all the same, and `nmc verify` measures it",
        )
    add_note(at, "rounding", layer, text)
    log.warning("rounding: %s: %s; %s", layer, text, remedy)


def round_fraction(op: Population, key: str, bits: int, within: Integers | None = None) -> Tensor:
    """A parameter, such as a decay, as a count of 2^-bits. A note names the worst error."""
    wanted = op.param(key)
    counts = within.nearest(wanted * 2**bits) if within else np.rint(wanted * 2**bits)
    errors = np.abs(counts / 2**bits - wanted)
    if errors[at := errors.argmax()]:
        text = f"{key} rounded to {bits} bits, off by at most {errors[at]:.2g}"
        before, after = f"{wanted[at]:.6g}", f"{counts[at] / 2**bits:.6g}"
        example = f" ({before} became {after})" if before != after else ""
        add_note(op, "rounding", op.symbol, text + example)
    return counts
