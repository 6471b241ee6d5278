"""Refusing or approximating the neuron features that a chip lacks, and forecasting the effect."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.arrays import Array
from ...dialects.device import runs_on_host
from ...dialects.levels import FIXED_POINT, MAPPED, NETWORK
from ...dialects.meta import (
    add_note,
    calibration_of,
    change_model,
    set_calibration,
)
from ...dialects.models import networks_in
from ...dialects.neuron import Lif, NetworkOp, PooledLif, Population, ProbeOp, ProjectionOp
from ...dialects.neuron.models import Firing
from ...interpreter.execution.runner import Runner, runnable, takes_tensors
from ...support.diagnostics import quietly
from ..quantise.calibration import signals
from ..rewriting import ChipPass, Pass, add_to
from . import algebra
from .models import define, outlined

# Time constants are stored in f32, so a decay of 0 may arrive as -1e-7.
_NOISE = 1e-5
_LEAST_STEPS = 32
_LACKED_RESETS = {
    "none": "never resets",
    "late_zero": "resets to zero a step after its spike",
    "late_subtract": "resets by subtraction a step after its spike",
    "hold": "is held at zero for the step after its spike",
    "guarded_subtract": "resets by subtraction, and needs twice its threshold while above it",
}

_LOSSES = {
    "subtract": "resetting to zero",
    "several_spikes": "firing once a step",
    "floor": "dropping the floor",
}
_RATES, _STEPS, _SAMPLES = (0.02, 0.1), 100, 16
# A layer must fire this often for its count to mean something, and change by this factor.
_FEWEST_SPIKES, _FACTOR = 20, 2


class _LackedError(Exception):
    """The chip's own neuron cannot do it, but a program can."""


def _fire_as(op: Population, reset: str, max_spikes: int = 1) -> None:
    lif = Lif.of(reset, max_spikes)
    op.set_model(PooledLif(lif, op.model.taps) if isinstance(op.model, PooledLif) else lif)


@dataclass
class _OnFiring(RewritePattern, ABC):
    """A pattern that changes, in place, populations that are linear until they fire."""

    chip: "LegaliseNeurons"
    network: NetworkOp

    @abstractmethod
    def rewrite(self, op: Population, firing: Firing, rewriter: PatternRewriter) -> None: ...

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        if firing := op.model.firing:
            before = op.model, op.parameters
            try:
                self.rewrite(op, firing, rewriter)
            except _LackedError:
                if not any(edge.is_plastic for edge in self.network.into(op.symbol)):
                    op.model = define(outlined(op, f"{op.symbol}_model"), op, rewriter)
            if before != (op.model, op.parameters):
                rewriter.notify_op_modified(op)

    def is_probed(self, op: Population) -> bool:
        probes = self.network.all(ProbeOp)
        return any((probe.watched, probe.variable) == (op.symbol, "voltage") for probe in probes)

    def give_up(self, op: Population, code: str, lacks: str, instead: str) -> None:
        if self.chip.program:
            raise _LackedError
        allowed = self.chip.approximate
        change_model(op, op.symbol, allowed=allowed, code=code, lacks=lacks, instead=instead)


class ResetPromptly(_OnFiring):
    """Turn a late reset into a prompt one with the same spikes, though not the same voltages."""

    def rewrite(self, op: Population, firing: Firing, rewriter: PatternRewriter) -> None:
        if firing.reset not in _LACKED_RESETS or op.param("threshold").min() < 0:
            return
        if self.is_probed(op):
            return
        forgets = not op.param("decay").any()
        helps = forgets or (self.chip.subtract and not self.chip.any_reset)
        if firing.reset == "late_subtract" and helps:
            self._make_up_for_decay(op, rewriter)
            _fire_as(op, "subtract")
        elif firing.reset == "late_zero" or (firing.reset == "none" and forgets):
            _fire_as(op, "zero", firing.max_spikes)

    def _make_up_for_decay(self, op: Population, rewriter: PatternRewriter) -> None:
        """Add self-synapses that cancel the extra decay of a threshold subtracted a step early."""
        gain = op.param("gain") * op.param("syn_gain")
        lost = (op.param("decay") - 1) * op.param("threshold")
        weight = np.divide(lost, gain, out=np.zeros(op.size), where=gain != 0)
        # The second synapse cancels what the synaptic filter keeps of the first.
        for delay, weights in enumerate((weight, -op.param("syn_decay") * weight), 1):
            if weights.any():
                own = ProjectionOp(op.symbol, op.symbol, algebra.diagonal(weights, op.size), delay)
                add_to(self.network, rewriter, [own], op)


class GiveUpLateReset(_OnFiring):
    """Replace a reset that no chip has by the nearest that this one has."""

    def rewrite(self, op: Population, firing: Firing, rewriter: PatternRewriter) -> None:
        if (reset := firing.reset) not in _LACKED_RESETS or self.chip.any_reset:
            return
        subtracts = self.chip.subtract and reset.endswith("subtract")
        can = "within the step of a spike" if self.chip.subtract else "to a fixed voltage, at once"
        lacks = f"{_LACKED_RESETS[reset]} (reset {reset}), but the chip can only reset {can}"
        instead = "it subtracts at once" if subtracts else "it resets to zero"
        self.give_up(op, "UNSUPPORTED_RESET", lacks, instead)
        _fire_as(op, "subtract" if subtracts else "zero", firing.max_spikes)


class ResetToZero(_OnFiring):
    """Reset to zero in place of subtracting, which is exact if the voltage is forgotten anyway."""

    def rewrite(self, op: Population, firing: Firing, rewriter: PatternRewriter) -> None:
        remembers = op.param("decay").any()
        # With `any_reset`, all but the reset to zero cost a neuron that is harder to come by.
        stays = self.chip.subtract and (remembers or not self.chip.any_reset or self.is_probed(op))
        if firing.reset != "subtract" or stays:
            return
        if remembers:
            lacks = "resets by subtraction, but the chip can only reset to a fixed voltage"
            self.give_up(op, "UNSUPPORTED_RESET", lacks, "it resets to zero")
        _fire_as(op, "zero", firing.max_spikes)


class FireOnce(_OnFiring):
    """Give one spike a step at most."""

    def rewrite(self, op: Population, firing: Firing, rewriter: PatternRewriter) -> None:
        if (most := firing.max_spikes) > 1 and not self.chip.several_spikes:
            lacks = f"fires up to {most} times a step, but the chip's neurons fire once"
            self.give_up(op, "UNSUPPORTED_SPIKE_COUNT", lacks, "it fires at most once")
            _fire_as(op, firing.reset)


class DropFloor(_OnFiring):
    """Let the voltage fall without bound."""

    def rewrite(self, op: Population, firing: Firing, rewriter: PatternRewriter) -> None:
        if "floor" in op.params and not self.chip.floor:
            lacks = "has a voltage floor, which the chip lacks"
            self.give_up(op, "UNSUPPORTED_FLOOR", lacks, "the floor is dropped")
            op.set_params(floor=None)


class ClipDecays(_OnFiring):
    """Bring both decays within 0..1."""

    def rewrite(self, op: Population, firing: Firing, rewriter: PatternRewriter) -> None:
        for key in ("decay", "syn_decay"):
            least, most = op.param(key).min(), op.param(key).max()
            if least < -_NOISE or most > 1 + _NOISE:
                worst = least if least < 0 else most
                lacks = f"has a {key} of {worst:.4g} a step, but the chip's lies in 0..1"
                self.give_up(op, "UNSUPPORTED_DECAY", lacks, "it is clipped to that range")
            op.set_params(**{key: np.clip(op.param(key), 0, 1)})


class ProgramPacemakers(_OnFiring):
    """Leave to a program the neurons whose drift would be lost beside their first voltage.

    Both would come from a clock, and a slow synapse makes the one small and the other a pulse.
    """

    def rewrite(self, op: Population, firing: Firing, rewriter: PatternRewriter) -> None:
        if not (self.chip.program and self.chip.sum_bits):
            return
        leak, level = 1 - op.param("decay"), op.param("v_reset")
        steady = (1 - op.param("syn_decay")) * (op.param("drift") - leak * level)
        is_lost = abs(op.param("v_init") - level) > steady * 2**self.chip.sum_bits / _LEAST_STEPS
        if np.any(is_lost & (steady > 0) & (op.param("drift") > leak * op.param("threshold"))):
            raise _LackedError


@dataclass(frozen=True)
class LegaliseNeurons(ChipPass):
    """Leave only neurons that fire once a step, reset to a fixed voltage, and decay within 0..1.

    `subtract`, `several_spikes` and `floor` say that the chip has that feature as well. A late
    subtraction becomes a prompt one and synapses from each neuron to itself, with the same spikes.
    With `any_reset` the chip takes them all, and only those that equal a reset to zero become one.
    With `program`, a layer that needs what the chip lacks gets a `neuron.model` instead, as does
    one that rests above its threshold by less than sums of `sum_bits` could keep.
    """

    name = "legalise-neurons"
    needs, leaves = (NETWORK, FIXED_POINT, MAPPED), ()
    repeat = True
    approximate: bool = False
    subtract: bool = False
    several_spikes: bool = False
    floor: bool = False
    any_reset: bool = False
    program: bool = False
    sum_bits: int = 0

    def is_exact(self) -> bool:
        return not self.approximate

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        lossy = GiveUpLateReset, ResetToZero, FireOnce, DropFloor, ClipDecays
        return [pattern(self, network) for pattern in (ResetPromptly, *lossy, ProgramPacemakers)]


@dataclass(frozen=True)
class ForecastApproximations(Pass):
    """Warn if a layer's spikes would halve or double once `legalise-neurons` has approximated it.

    The model runs both ways, on calibration data or else on random spikes, and is left as it is.
    The options say which features the chip has, as those of that pass do.
    """

    name = "forecast-approximations"
    needs, leaves = (NETWORK,), ()
    subtract: bool = False
    several_spikes: bool = False
    floor: bool = False
    any_reset: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        layers = _layers(op)
        used = {feature for layer in layers.values() for feature in _features(layer)}
        lost = [feature for feature in _LOSSES if feature in used and not getattr(self, feature)]
        if not lost or (trial := _with_inputs(op)) is None:
            return
        before, after = (_counts(ctx, trial, features) for features in ([], lost))
        factors = {
            key: max(before[key], after[key]) / max(1, min(before[key], after[key]))
            for key in layers
            if max(before[key], after[key]) >= _FEWEST_SPIKES
        }
        if not factors or factors[worst := max(factors, key=factors.__getitem__)] < _FACTOR:
            return
        kept = after[worst] / max(1, before[worst])
        effect = f"loses {1 - kept:.0%} of its spikes, and may fall silent"
        text = (
            f"it {effect if kept < 1 else 'wakes up'}: on "
            f"{'the calibration data' if calibration_of(op) else 'random spikes'} it fires "
            f"{after[worst]} times where the model fires {before[worst]}. The cause is not rounding"
        )
        if len(lost) == 1:
            text += f", but {_LOSSES[lost[0]]}"
        else:
            alone = (f"{_counts(ctx, trial, [key])[worst]} by {_LOSSES[key]}" for key in lost)
            text += f": each approximation alone leaves {', '.join(alone)}"
        add_note(layers[worst], "model", layers[worst].symbol, text)


def _layers(module: ModuleOp) -> dict[tuple[int, str], Population]:
    return {
        (stage, op.symbol): op
        for stage, network in enumerate(networks_in(module))
        for op in network.all(Population)
        if op.model.firing and not runs_on_host(network)
    }


def _features(op: Population) -> list[str]:
    firing = op.model.firing
    assert firing
    has = {
        "subtract": not firing.reset.endswith("zero") and op.param("decay").any(),
        "several_spikes": firing.max_spikes > 1,
        "floor": "floor" in op.params,
    }
    return [feature for feature in has if has[feature]]


def _with_inputs(module: ModuleOp) -> ModuleOp | None:
    """A copy whose calibration data is brief. None for a tensor model without any."""
    samples = {name: array.values[:_SAMPLES] for name, array in calibration_of(module).items()}
    if not samples:
        if takes_tensors(runnable(module)):
            return None
        rng, rates = np.random.default_rng(0), np.reshape(_RATES, (-1, 1, 1))
        samples = {
            port.name: (rng.random((len(rates), _STEPS, port.size)) < rates).astype(np.uint8)
            for port in Runner(module, "reference").inputs
        }
    trial = module.clone()
    set_calibration(trial, {name: Array.of(values) for name, values in samples.items()})
    return trial if samples else None


def _counts(ctx: Context, trial: ModuleOp, lost: list[str]) -> dict[tuple[int, str], int]:
    """Each layer's spikes on a chip that lacks only these features."""
    module = trial.clone()
    if lost:
        with quietly():
            LegaliseNeurons(True, **{key: key not in lost for key in _LOSSES}).apply(ctx, module)
    networks, counts = networks_in(module), dict.fromkeys(_layers(trial), 0)
    layers = {(stage, name): networks[stage].sources[name] for stage, name in counts}
    for chunk in signals(layers.values()):
        for key, op in layers.items():
            counts[key] += int(chunk[op].sum(dtype=np.float64)) if op in chunk else 0
    return counts
