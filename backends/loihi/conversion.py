"""From a balanced, quantised network to Loihi's compartments, synapses and learning rules."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
from xdsl.dialects.builtin import i32
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import loihi
from ...dialects.arrays import Tensor
from ...dialects.loihi import CompartmentsOp, SynapsesOp, neurons, rules
from ...dialects.loihi.neurons import Cuba, Graded
from ...dialects.loihi.rules import LoihiRewardedStdp, LoihiStdp
from ...dialects.meta import add_note, change_model
from ...dialects.neuron import (
    AlwaysOn,
    Dense,
    InputOp,
    Lif,
    NetworkOp,
    PooledLif,
    Population,
    Projection,
    Sum,
)
from ...dialects.neuron.models import BINARY, Range
from ...dialects.neuron.network import UNSUPPORTED
from ...dialects.neuron.projections import PLASTICITY
from ...dialects.neuron.rules import PairRule
from ...dialects.ssm import Mode
from ...lowering.neuron import algebra
from ...lowering.quantise.kinds import HALVED
from ...lowering.rewriting import apply_patterns
from ...support.diagnostics import NmcError
from ..chips import (
    BALANCE_FIRST,
    QUANTISE_FIRST,
    SPLIT_FIRST,
    ChipConversion,
    take_place,
)
from .compartments import (
    LAST_DECAY,
    UseCoarseInput,
    compartment_for,
    refuse,
    refuse_parameters_beyond,
    within_fields,
)

_SLICE = "run --slice-weights first"
_INPUT = "run --set-input-range first"

_NO_FIXED_POINT_MODEL = (
    "Lava has no fixed-point model of its S4d process, so this arithmetic is nmc's own: 16-bit "
    "coefficients and spikes, 24-bit states; the synapses and sums around it are Lava's"
)

_ALWAYS_ON = {"du": LAST_DECAY, "dv": LAST_DECAY, "vth": 0, "bias_mant": 1, "bias_exp": 6}

# Larger impulses round less, and smaller ones leave a trace room for more spikes.
_IMPULSES = range(12, 21)
_TAG_PER_PAIR = 24
# A reward that comes as counts is given room for this many.
_REWARD_COUNTS = 4
_FACTORS = [
    (mantissa, shift)
    for shift in range(rules.SHIFTS[1] + 1)
    for mantissa in range(1, rules.MANTISSAS[1] + 1)
]
_WEIGHT_UNIT = 2**rules.FRACTION_BITS
_TAG_UNIT = _WEIGHT_UNIT << rules.PRODUCT_SHIFT


@dataclass
class ConvertLearning(RewritePattern):
    """Replaces a projection that learns. They are planned together, as they share traces."""

    planned: Mapping[Projection, Projection]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Projection, rewriter: PatternRewriter, /) -> None:
        if op in self.planned:
            take_place(rewriter, op, self.planned[op])


@dataclass(frozen=True)
class ConvertNeuronToLoihi(ChipConversion):
    """Turn quantised populations and projections into Loihi's, with decays of 12 bits.

    Learning rounds at random from `seed`. With `approximate`, its bounds may widen to the chip's.
    """

    name = "convert-neuron-to-loihi"
    leaves = ("loihi",)
    approximate: bool = False
    seed: int = 0

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        planned = plan_learning(network, self.approximate, self.seed)
        apply_patterns(network, ConvertLearning(planned), UseCoarseInput(network.sources))
        super().rewrite(network, rewriter)

    def population(self, op: Population, network: NetworkOp) -> Population:
        match op.model:
            case Lif() | PooledLif():
                model, fields = compartment_for(op, network)
                op.attributes.pop(HALVED, None)
            case AlwaysOn():
                model, fields = Cuba(), _ALWAYS_ON
            case Sum():
                refuse_parameters_beyond(op)
                model, fields = Graded(), dict[str, Tensor]()
            case Cuba():
                model, fields = op.model, within_fields(op)
            case _ if i32 == op.model.NUMBER:
                model, fields = op.model, {key: array.values for key, array in op.params.items()}
                if isinstance(model, Mode):
                    add_note(op, "assumed", "S4d", _NO_FIXED_POINT_MODEL)
            case _:
                refuse(op, f"the chip has no {op.model}", SPLIT_FIRST)
        new = CompartmentsOp.replacing(op, model, fields)
        if op.model.firing and not isinstance(model, neurons.ProgrammedLif):
            for variable in ("current", "voltage"):
                new.rescale(variable, 2.0**-neurons.STATE_SHIFT)
        return new

    def projection(self, op: Projection, network: NetworkOp) -> Projection:
        def lacks(expected: str, found: object, hint: str) -> NoReturn:
            raise NmcError(
                f"@{op.pre} -> @{op.post} cannot become Loihi synapses: "
                f"expected {expected}, found {found}",
                op,
                hint=hint,
            )

        if not op.weights.is_integer:
            lacks("integer weights", op.weights.values.dtype, QUANTISE_FIRST)
        if op.bits is None or op.bits > 8:
            lacks("'bits' in 1..8", op.bits or "none", _SLICE if op.bits else QUANTISE_FIRST)
        least, greatest = op.weights.array.bounds
        # Lava takes the least number of two's complement only beside positive weights.
        if max(greatest, -least - (greatest > 0)) > (most := (1 << (op.bits - 1)) - 1):
            lacks(f"weights within ±{most}", op.weights.magnitude, QUANTISE_FIRST)
        is_timed = loihi.DELAYS[0] <= op.delay <= op.longest_delay <= loihi.DELAYS[1]
        if not (is_timed or loihi.is_direct(op)):
            lacks(f"a delay in 1..{loihi.DELAYS[1]}", op.delay and op.longest_delay, BALANCE_FIRST)
        # Narrow mantissas are shifted up, and a small exponent may have no room for that.
        bits = min(8, max(op.bits, loihi.EXPONENTS[0] + 9 - op.exponent))
        shift = 9 - bits
        low, high = (bound + shift for bound in loihi.EXPONENTS)
        if not low <= op.exponent <= high:
            lacks(f"an exponent in {low}..{high}", op.exponent, QUANTISE_FIRST)

        mantissas = op.weights.values.astype(np.int16)
        mantissas <<= shift
        weights, exponent = op.weights.with_values(mantissas), op.exponent - shift
        return SynapsesOp(op.pre, op.post, weights, op.delay, exponent, bits, op.receptor)

    def check_input(self, op: InputOp) -> None:
        limits = op.signal.range
        if limits is None or limits[0] < neurons.GRADED[0] or limits[1] > neurons.GRADED[1]:
            raise NmcError(
                f"@{op.symbol}: expected spikes or counts of 24 bits, found {op.signal.text}",
                op,
                hint=_INPUT,
            )


def _refuse_rule(op: Projection, but: str, hint: str | None = None) -> NoReturn:
    message = f"'{op.post}' learns by {op.rule_name or 'r_stdp'}, but {but}"
    raise NmcError(message, op, code=UNSUPPORTED, hint=hint)


def plan_learning(network: NetworkOp, approximate: bool, seed: int) -> dict[Projection, SynapsesOp]:
    """The Loihi synapses that replace each plastic projection."""
    converted: dict[Projection, SynapsesOp] = {}
    for edges in network.incoming().values():
        edges = [op for op in edges if op.is_plastic and not isinstance(op, SynapsesOp)]
        rewards = [op for op in edges if op.is_reward]
        scale = _reward_scale(network, rewards) if rewards else 1
        for op in edges:
            if op.is_reward:
                converted[op] = _reward_synapses(op, scale)
            else:
                own_seed = (seed * 1009 + 4 * len(converted)) % 2**30
                converted[op] = _learning_synapses(op, network, scale, approximate, own_seed)
    return converted


def _reward_scale(network: NetworkOp, rewards: Sequence[Projection]) -> float:
    """The factor from the model's rewards to the chip's. It makes the largest weight even."""
    total = largest = 0.0
    for op in rewards:
        weights, limits = algebra.real_weights(op), network.source(op.pre).signal.range
        counts = min(max(map(abs, limits or BINARY)), _REWARD_COUNTS)
        signs = (abs(weights.matrix().multiply(weights.matrix() * sign > 0)) for sign in (1, -1))
        total += counts * max(float(part.sum(axis=1).max()) for part in signs)
        largest = max(largest, weights.magnitude)
    if not total:
        return 1
    return max(2, rules.REWARD_LIMIT * largest / total // 2 * 2) / largest


def _reward_synapses(op: Projection, scale: float) -> SynapsesOp:
    exact = algebra.real_weights(op).values * scale
    mantissas = (2 * np.rint(exact / 2)).astype(np.int16)
    error = abs(mantissas - exact).max(initial=0) / max(abs(exact).max(initial=0), 1)
    text = f"its reward saturates at ±{rules.REWARD_LIMIT / scale:.3g}"
    text += f", and the weights from '{op.pre}' are off by {error:.1%}" if error > 1e-6 else ""
    add_note(op, "rounding", op.post, text)
    return SynapsesOp(op.pre, op.post, op.weights.with_values(mantissas), op.delay, 0, 8)


def _learning_synapses(
    op: Projection, network: NetworkOp, reward_scale: float, approximate: bool, seed: int
) -> SynapsesOp:
    if not isinstance(rule := op.rule, PairRule):
        _refuse_rule(op, "Loihi has stdp and r_stdp")
    if not isinstance(op.weights, Dense):
        _refuse_rule(op, "Lava's LearningDense joins every pair", "connect all to all")
    if (signal := network.source(op.pre).signal).range != BINARY:
        _refuse_rule(op, f"Loihi's traces count spikes, and '{op.pre}' gives {signal.text}")
    if (signal := network.source(op.post).signal).range != BINARY:
        _refuse_rule(op, f"Loihi's traces count spikes, and it gives {signal.text}")
    exponent, (low, high) = _bounds(op, rule, approximate)
    rule, step = rule.scaled(2.0**-exponent), 2 if low < 0 < high else 1
    exact = algebra.real_weights(op).values * 2.0**-exponent
    mantissas = np.clip(np.rint(exact / step) * step, low, high // step * step).astype(np.int16)

    settings, findings = _settings(op, rule, network.dt.value.data, reward_scale)
    kind = LoihiRewardedStdp if rule.REWARDED else LoihiStdp
    new = SynapsesOp(
        op.pre, op.post, op.weights.with_values(mantissas), op.delay, exponent, 8, op.receptor
    )
    unit = rule.unit * 2.0**-exponent
    new.attributes[PLASTICITY] = kind.of(**settings, w_min=low, w_max=high, seed=seed, unit=unit)
    text = f"{rule.KIND} rounds at random, to weights in steps of {rule.unit:.3g}"
    add_note(op, "rounding", op.post, "; ".join([text, *findings]))
    return new


def _bounds(op: Projection, rule: PairRule, approximate: bool) -> tuple[int, Range]:
    """The weight exponent, and the chip's bounds. It has no others than its mantissas' own."""
    least, most = rule.bounds
    limits = (0, 255) if least >= 0 else (-255, 0) if most <= 0 else (-256, 255)
    exponent = math.ceil(math.log2(max(-least, most) / 255) - 1e-4)
    if not loihi.EXPONENTS[0] <= exponent <= loihi.EXPONENTS[1]:
        _refuse_rule(
            op, f"its bounds need a weight exponent of {exponent}, and Loihi's lie in -8..7"
        )
    held = np.array(limits) * 2.0**exponent
    if abs(held - rule.bounds).max() > 1.01 * 2.0**exponent:
        wanted, found = (
            f"{a * rule.unit:.3g}..{b * rule.unit:.3g}" for a, b in (rule.bounds, held)
        )
        change_model(
            op,
            op.post,
            allowed=approximate,
            code=UNSUPPORTED,
            lacks=f"learns by {rule.KIND} within {wanted}, but Loihi's bounds are 0..w, -w..0 or "
            "-w..w, with one w for a layer up to powers of two",
            instead=f"the bounds become {found}",
        )
    return exponent, limits


def _settings(
    op: Projection, rule: PairRule, dt: float, reward_scale: float
) -> tuple[dict[str, int], list[str]]:
    """Traces and products for a rule whose weights are mantissas, and what they change."""
    settings, moved, per_weight = dict[str, int](), dict[str, float](), 1.0
    if rule.REWARDED:
        largest = max(abs(rule["a_plus"]), abs(rule["a_minus"]))
        wanted = max(_TAG_UNIT * largest / (reward_scale * _TAG_PER_PAIR), 1)
        mantissa, shift = min(_FACTORS, key=lambda f: abs(math.log((f[0] << f[1]) / wanted)))
        per_weight = _TAG_UNIT / (reward_scale * (mantissa << shift))
        lost = _TAG_UNIT * -math.expm1(-dt / rule["tau_eligibility"])
        tag_mant = min(rules.MANTISSAS[1], math.ceil(lost / rules.TRACE_LIMIT))
        decay = int(np.clip(round(lost / tag_mant), 1, rules.TRACE_LIMIT))
        settings = {"reward_mant": mantissa, "reward_exp": shift}
        settings |= {"tag_mant": tag_mant, "tag_decay": decay}
        held = -dt / math.log1p(-tag_mant * decay / _TAG_UNIT)
        moved["tau_eligibility"] = held / rule["tau_eligibility"]
    # Lava sees the source's spike a tick early, which one tick of decay makes up for.
    for key, side, early in (("plus", "x", 1), ("minus", "y", -1)):
        tau = int(np.clip(round(rule[f"tau_{key}"] / dt), *rules.TAUS))
        wanted = rule[f"a_{key}"] * per_weight * _WEIGHT_UNIT * math.exp(early / tau)
        impulse, mantissa, shift = _product(wanted)
        settings |= {f"{side}_tau": tau, f"{side}_impulse": impulse}
        settings |= {f"{key}_mant": mantissa, f"{key}_exp": shift}
        moved[f"tau_{key}"] = tau * dt / rule[f"tau_{key}"]
        moved[f"a_{key}"] = impulse * (mantissa << shift) / wanted if wanted else 1
        if not moved[f"a_{key}"]:
            _refuse_rule(op, f"a_{key} is too small for Loihi", "raise it, or narrow the bounds")
    findings = [f"{k} off by {abs(v - 1):.1%}" for k, v in moved.items() if abs(v - 1) >= 5e-4]
    impulse = max(settings["x_impulse"], settings["y_impulse"], 1)
    findings.append(f"a trace saturates at {rules.TRACE_LIMIT / impulse:.2g} spikes")
    if rule.REWARDED and (pair := per_weight * max(abs(rule["a_plus"]), abs(rule["a_minus"]))):
        findings.append(f"an eligibility at {255 / pair:.2g} pairings")
    return settings, findings


def _product(wanted: float) -> tuple[int, int, int]:
    """The impulse, mantissa and shift whose product comes nearest."""
    size, sign = abs(wanted), -1 if wanted < 0 else 1
    if size < _IMPULSES[0]:
        return round(size), sign, 0
    impulse, (mantissa, shift) = min(
        itertools.product(reversed(_IMPULSES), _FACTORS),
        key=lambda way: abs(way[0] * (way[1][0] << way[1][1]) - size),
    )
    return impulse, sign * mantissa, shift
