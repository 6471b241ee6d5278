"""From a balanced, quantised network to Loihi's compartments and synapses."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import loihi
from ...dialects.arrays import Tensor
from ...dialects.loihi import CompartmentsOp, Cuba, Graded, SynapsesOp
from ...dialects.meta import add_note
from ...dialects.neuron import (
    AlwaysOn,
    InputOp,
    Lif,
    NetworkOp,
    Population,
    Projection,
    Sum,
)
from ...dialects.ssm import Mode
from ...lowering.quantise.formats import Integers
from ...lowering.quantise.judging import round_fraction
from ...lowering.rewriting import apply_patterns
from ...support.diagnostics import NmcError
from ..chip_conversion import (
    BALANCE_FIRST,
    LEGALISE_FIRST,
    QUANTISE_FIRST,
    SPLIT_FIRST,
    ChipConversion,
    hint_to_remove,
    take_place,
    unsupported_parameter,
)
from . import learning

_SLICE = "run --slice-weights first"
_INPUT = "run --set-input-range first"

_NO_FIXED_POINT_MODEL = (
    "Lava has no fixed-point model of its S4d process, so this arithmetic is nmc's own: 16-bit "
    "coefficients and spikes, 24-bit states; the synapses and sums around it are Lava's"
)

_LAST_DECAY = loihi.DECAY_UNIT - 1
_ALWAYS_ON = {"du": _LAST_DECAY, "dv": _LAST_DECAY, "vth": 0, "bias_mant": 1, "bias_exp": 6}


def _refuse(op: Population, found: str, hint: str) -> NoReturn:
    raise NmcError(f"@{op.symbol} cannot become Loihi compartments: {found}", op, hint=hint)


def _refuse_parameters_beyond(op: Population, *allowed: str) -> None:
    if key := unsupported_parameter(op, *allowed):
        _refuse(op, f"it has the parameter '{key}'", hint_to_remove(key))


def _decay_field(op: Population, key: str, offset: int) -> Tensor:
    """The 12-bit field for which the chip keeps `1 - (field + offset) / 4096` at each tick."""
    kept = op.param(key)
    if kept.min() < 0 or kept.max() > 1:
        worst = kept.min() if kept.min() < 0 else kept.max()
        raise NmcError(f"@{op.symbol}: expected '{key}' in 0..1, found {worst:g}", op)
    most = loihi.DECAY_UNIT - offset
    return most - round_fraction(op, key, 12, Integers(most - _LAST_DECAY, most))


def _cuba_fields(op: Population, model: Lif) -> dict[str, Tensor]:
    if model != Lif.of():
        _refuse(op, f"expected {Lif.of()}, found {model}", LEGALISE_FIRST)
    _refuse_parameters_beyond(op, "threshold", "decay", "syn_decay")
    threshold, most = op.param("threshold"), loihi.PARAMETER_RANGES["vth"][1]
    if (wrong := threshold[threshold != np.clip(np.rint(threshold), 0, most)]).size:
        _refuse(op, f"expected whole thresholds in 0..{most}, found {wrong[0]:g}", QUANTISE_FIRST)
    return {
        "du": _decay_field(op, "syn_decay", 1),
        "dv": _decay_field(op, "decay", 0),
        "vth": np.minimum(_clear_of_ties(op, threshold), most),
    }


def _clear_of_ties(op: Population, threshold: Tensor) -> Tensor:
    """For neurons without memory, a threshold halfway between two sums that can occur.

    The chip keeps 1/4096 of the last voltage, which would fire a sum equal to the threshold.
    """
    network = op.parent_op()
    if op.param("decay").any() or op.param("syn_decay").any() or not isinstance(network, NetworkOp):
        return threshold
    used = [
        (1 if edge.rule_name else loihi.set_bits(edge.weights.values), edge.exponent)
        for edge in network.incoming()[op.symbol]
        if edge.weights.is_integer and not edge.is_reward
    ]
    step = min(((bits & -bits) * 2.0**exponent for bits, exponent in used if bits), default=1)
    return np.where((threshold > 0) & (threshold % step == 0), threshold + step // 2, threshold)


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
        planned = learning.convert(network, self.approximate, self.seed)
        apply_patterns(network, ConvertLearning(planned))
        super().rewrite(network, rewriter)

    def population(self, op: Population, network: NetworkOp) -> Population:
        match op.model:
            case Lif():
                model, fields = Cuba(), _cuba_fields(op, op.model)
            case AlwaysOn():
                model, fields = Cuba(), _ALWAYS_ON
            case Sum():
                _refuse_parameters_beyond(op)
                model, fields = Graded(), dict[str, Tensor]()
            case Mode():
                model, fields = op.model, {key: array.values for key, array in op.params.items()}
                add_note(op, "assumed", "S4d", _NO_FIXED_POINT_MODEL)
            case _:
                _refuse(op, f"the chip has no {op.model}", SPLIT_FIRST)
        new = CompartmentsOp.replacing(op, model, fields)
        if isinstance(op.model, Lif):
            for variable in model.states(fields):
                new.rescale(variable, 2.0**-loihi.STATE_SHIFT)
        return new

    def projection(self, op: Projection, network: NetworkOp) -> Projection:
        def refuse(expected: str, found: object, hint: str) -> NoReturn:
            raise NmcError(
                f"@{op.pre} -> @{op.post} cannot become Loihi synapses: "
                f"expected {expected}, found {found}",
                op,
                hint=hint,
            )

        if not op.weights.is_integer:
            refuse("integer weights", op.weights.values.dtype, QUANTISE_FIRST)
        if op.bits is None or op.bits > 8:
            refuse("'bits' in 1..8", op.bits or "none", _SLICE if op.bits else QUANTISE_FIRST)
        if op.weights.magnitude > (most := (1 << (op.bits - 1)) - 1):
            refuse(f"weights within ±{most}", op.weights.magnitude, QUANTISE_FIRST)
        if not loihi.DELAYS[0] <= op.delay <= loihi.DELAYS[1]:
            refuse(f"a delay in 1..{loihi.DELAYS[1]}", op.delay, BALANCE_FIRST)
        shift = 9 - op.bits
        low, high = (bound + shift for bound in loihi.EXPONENTS)
        if not low <= op.exponent <= high:
            refuse(f"an exponent in {low}..{high}", op.exponent, QUANTISE_FIRST)

        mantissas = op.weights.values.astype(np.int16)
        mantissas <<= shift
        weights = op.weights.with_values(mantissas)
        return SynapsesOp(op.pre, op.post, weights, op.delay, op.exponent - shift, op.bits)

    def check_input(self, op: InputOp) -> None:
        limits = op.signal.range
        if limits is None or limits[0] < loihi.GRADED[0] or limits[1] > loihi.GRADED[1]:
            raise NmcError(
                f"@{op.symbol}: expected spikes or counts of 24 bits, found {op.signal.text}",
                op,
                hint=_INPUT,
            )
