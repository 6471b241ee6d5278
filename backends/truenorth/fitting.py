"""The passes that prepare a network for TrueNorth: neurons that it has, and ticks for splitters."""

import graphlib
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.arrays import Tensor
from ...dialects.levels import FIXED_POINT, MAPPED, NETWORK
from ...dialects.meta import change_model
from ...dialects.neuron import Lif, NetworkOp, Population, Projection
from ...dialects.syntax import integer
from ...lowering.analysis.graphs import components
from ...lowering.neuron import algebra
from ...lowering.neuron.networks import drive, has_chip_ops, is_balanced
from ...lowering.quantise.calibration import signals
from ...lowering.rewriting import ChipPass, apply_patterns
from ...support.diagnostics import NmcError

_NOISE = 1e-5
# A level is the share of the threshold at which the decay would take as much as the leak does.
_GAIN, _LEVEL = 1.0, 0.5
_GAINS, _LEVELS = (0.4, 0.55, 0.7, 0.85, 1.0, 1.2, 1.5), (0, 0.15, 0.3, 0.45, 0.6, 0.8, 1.1, 1.5)
# Spike trains are compared through a filter that keeps this much a step.
_MEMORY = 0.95
_MOST_VALUES = 2**21


@dataclass(frozen=True)
class FitNeurons(ChipPass):
    """Leave only neurons that keep all of their voltage or none, with instant synapses.

    With `approximate`, exponential decay becomes a constant leak that stops at rest. Calibration
    data, if the module has any, chooses each neuron's leak and gain.
    """

    name = "truenorth-fit-neurons"
    needs, leaves = (NETWORK, FIXED_POINT, MAPPED), ()
    approximate: bool = False

    def is_exact(self) -> bool:
        return not self.approximate

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        apply_patterns(network, UnfoldRateCode(network))
        spiking = [op for op in network.all(Population) if isinstance(op.model, Lif)]
        for op in spiking:
            _check_decays(op, self.approximate)
        # All are fitted before any changes, so that each learns from the model's own spikes.
        fits = {op: _gains_and_leaks(op) for op in spiking if _leaky(op).any()}
        apply_patterns(network, LeakLinearly(network, fits))
        apply_patterns(network, FitReset(self.approximate))


@dataclass
class UnfoldRateCode(RewritePattern):
    """A converted ReLU subtracts through a synapse to itself. TrueNorth's reset does the same."""

    network: NetworkOp

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        network = self.network
        if not isinstance(op.model, Lif):
            return
        if op.param("decay").any() or np.any(op.param("syn_decay") != 1):
            return
        resets = [edge for edge in network.into(op.symbol) if edge.pre == op.symbol]
        parts = [algebra.as_diagonal(algebra.real_weights(e)) for e in resets if e.delay == 1]
        diagonals = [part for part in parts if part is not None]
        if not resets or len(diagonals) < len(resets) or resets[0].bits is None:
            return
        for edge in resets:
            rewriter.erase(edge)
        threshold, known = -np.sum(diagonals, axis=0), set(network.all(Projection))
        head_start = threshold - op.param("threshold")
        op.set_model(Lif.of("subtract"))
        op.set_params(threshold=threshold, decay=None, syn_decay=None)
        rewriter.notify_op_modified(op)
        drive(network, rewriter, op, head_start, 0)
        drive(network, rewriter, op, -head_start, 1)
        for edge in set(network.all(Projection)) - known:
            edge.weights = edge.weights.with_values(edge.weights.values.astype(np.int32))
            edge.precision = resets[0].precision


@dataclass
class LeakLinearly(RewritePattern):
    """Make synapses instant, and replace a decay by the gain and the leak that were fitted."""

    network: NetworkOp
    fits: Mapping[Population, tuple[Tensor, Tensor]]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op.model, Lif):
            return
        op.set_params(syn_gain=op.param("syn_gain") * _charge_gain(op), syn_decay=None)
        if op in self.fits:
            leaky, (gain, leak) = _leaky(op), self.fits[op]
            op.set_params(gain=op.param("gain") * np.where(leaky, gain, 1), floor=0)
            bias = -leak * leaky / (op.param("gain") * op.param("syn_gain"))
            drive(self.network, rewriter, op, bias, 0)
        op.set_params(decay=op.param("decay") > _NOISE)
        rewriter.notify_op_modified(op)


@dataclass
class FitReset(RewritePattern):
    """Reset to zero where subtracting is needless, or cannot be combined with a floor."""

    approximate: bool

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        if op.model != Lif.of("subtract"):
            return
        if op.param("decay").any():
            if "floor" not in op.params:
                return
            change_model(
                op,
                op.symbol,
                allowed=self.approximate,
                code="UNSUPPORTED_RESET",
                lacks="resets by subtraction and needs a floor, which TrueNorth cannot combine",
                instead="it resets to zero",
            )
        op.set_model(Lif.of("zero"))
        rewriter.notify_op_modified(op)


def _leaky(op: Population) -> Tensor:
    return (op.param("decay") > _NOISE) & (op.param("decay") < 1 - _NOISE)


def _check_decays(op: Population, approximate: bool) -> None:
    change = partial(change_model, op, op.symbol, allowed=approximate, code="UNSUPPORTED_DECAY")
    if op.param("syn_decay").max() > _NOISE:
        change(
            lacks="has a synaptic current that decays, which TrueNorth lacks",
            instead="a spike's whole charge arrives at once",
        )
    if (kept := op.param("decay")[_leaky(op)]).size:
        change(
            lacks=f"decays exponentially, to {kept.min():.4g} of its voltage a step, but "
            "TrueNorth's leak is linear",
            instead="it leaks a constant amount, which --calibrate fits, and never falls "
            "below rest",
        )


def _charge_gain(op: Population) -> Tensor:
    """What a synaptic current of 1 adds up to as it decays."""
    return 1 / np.maximum(1 - op.param("syn_decay"), 0.01)


def _gains_and_leaks(op: Population) -> tuple[Tensor, Tensor]:
    """Each neuron's gain and linear leak, fitted to calibration data or else by a rule of thumb."""
    full = (1 - op.param("decay")) * op.param("threshold")
    if (chunk := next(signals([(op, "current"), op]), None)) is None:
        return np.full(op.size, _GAIN), _LEVEL * full
    current, spikes = (x[: max(1, _MOST_VALUES // x[0].size)] for x in chunk.values())
    arrivals = current - op.param("syn_decay") * np.pad(current, ((0, 0), (1, 0), (0, 0)))[:, :-1]
    charge = (arrivals * _charge_gain(op) * op.param("gain")).astype(np.float32)
    # A neuron that the data leaves undecided keeps the rule of thumb, which comes first.
    gains, levels = np.array([(_GAIN, _LEVEL), *itertools.product(_GAINS, _LEVELS)]).T
    errors = [
        _error(op, charge * np.float32(gain) - (level * full).astype(np.float32), spikes)
        for gain, level in zip(gains, levels, strict=True)
    ]
    best = np.argmin(errors, axis=0)
    return gains[best], levels[best] * full


def _error(op: Population, change: Tensor, spikes: Tensor) -> Tensor:
    """How far from `spikes` each neuron fires, if its voltage moves by `change` above a floor."""
    threshold = op.param("threshold").astype(np.float32)
    voltage, lead, total = np.zeros((3, len(change), op.size), np.float32)
    for step in range(change.shape[1]):
        voltage = np.maximum(voltage + change[:, step], 0)
        fired = voltage > threshold
        voltage *= ~fired
        lead = lead * _MEMORY + fired - spikes[:, step]
        total += lead * lead
    return total.sum(axis=0)


@dataclass
class Postpone(RewritePattern):
    """Moves a population to a tier that is some `ticks` later."""

    ticks: dict[str, int]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        op.tier = integer(op.lag + self.ticks[op.symbol])
        rewriter.notify_op_modified(op)


@dataclass
class StretchDelay(RewritePattern):
    """Lengthens a delay by as much as its target was postponed more than its source."""

    ticks: dict[str, int]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Projection, rewriter: PatternRewriter, /) -> None:
        op.delay_steps = integer(op.delay + self.ticks[op.post] - self.ticks[op.pre])
        rewriter.notify_op_modified(op)


@dataclass(frozen=True)
class ReserveSplitterTicks(ChipPass):
    """Move populations to later tiers, until each hop outside a loop has a tick for a splitter."""

    name = "truenorth-reserve-ticks"
    needs, leaves = (FIXED_POINT, NETWORK, MAPPED), (FIXED_POINT,)

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        if has_chip_ops(network):
            return []
        edges = network.all(Projection)
        if network.all(Population) and not is_balanced(network):
            raise NmcError("expected tiers", network, hint="run --balance-delays first")
        group = loops(network)
        entering: dict[int, list[Projection]] = {number: [] for number in group.values()}
        for op in edges:
            if group[op.pre] != group[op.post]:
                entering[group[op.post]].append(op)
        feeds = {number: [group[op.pre] for op in ops] for number, ops in entering.items()}
        later: dict[int, int] = {}
        for number in graphlib.TopologicalSorter(feeds).static_order():
            later[number] = max([0, *(later[group[e.pre]] + 2 - e.delay for e in entering[number])])
        ticks = {name: later[number] for name, number in group.items()}
        return [Postpone(ticks), StretchDelay(ticks)]


def loops(network: NetworkOp) -> dict[str, int]:
    """A number for each source, which those that lie on a loop together share."""
    found = components(network, [*network.sources], ())
    return {name: number for number, names in enumerate(found) for name in names}
