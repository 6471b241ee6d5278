"""Choosing Loihi's model for a quantised LIF: Lava's LIF, its ATRLIF, or else microcode."""

from typing import NoReturn, TypeAlias

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.loihi import set_bits
from ...dialects.loihi.neurons import (
    DECAY_BITS,
    DECAY_UNIT,
    FINE_DECAY_BITS,
    HALF_THRESHOLDS,
    PARAMETER_RANGES,
    STATE_LIMIT,
    STATE_SHIFT,
    AtrLif,
    Cuba,
    ProgrammedLif,
)
from ...dialects.meta import add_note, module_of
from ...dialects.neuron import Lif, NetworkOp, NeuronModel, Population
from ...lowering.quantise.formats import Integers
from ...lowering.quantise.judging import round_fraction
from ...lowering.quantise.kinds import is_plain, subtracted_share, unreset_thresholds
from ...support.diagnostics import NmcError
from ...targets import recorded_target
from ..chips import LEGALISE_FIRST, QUANTISE_FIRST, hint_to_remove, unsupported_parameter

Compartment: TypeAlias = tuple[NeuronModel, dict[str, Tensor]]

LAST_DECAY = DECAY_UNIT - 1
_STATE_UNIT = 1 << STATE_SHIFT


def refuse(op: Population, found: str, hint: str) -> NoReturn:
    raise NmcError(f"@{op.symbol} cannot become Loihi compartments: {found}", op, hint=hint)


def refuse_parameters_beyond(op: Population, *allowed: str) -> None:
    if key := unsupported_parameter(op, *allowed):
        refuse(op, f"it has the parameter '{key}'", hint_to_remove(key))


def compartment_for(op: Population, model: Lif) -> Compartment:
    if is_plain(op):
        return _cuba(op)
    if not ((target := recorded_target(module_of(op))) and target.capabilities.programmable):
        refuse_parameters_beyond(op, "threshold", "decay", "syn_decay")
        refuse(op, f"expected {Lif.of()}, found {model}", LEGALISE_FIRST)
    refuse_parameters_beyond(op, *ProgrammedLif.RANGES)
    return _atrlif(op) or _programmed(op, model)


def within_fields(op: Population) -> dict[str, Tensor]:
    """The parameters of Lava's LIF, each at the nearest value that the chip holds."""
    fields = {key: np.clip(op.param(key), *PARAMETER_RANGES[key]) for key in op.params}
    if moved := [key for key, values in fields.items() if np.any(values != op.param(key))]:
        text = f"{' and '.join(moved)} moved to the nearest that the chip holds"
        add_note(op, "rounding", op.symbol, text)
    return fields


def _check_decay(op: Population, key: str) -> None:
    kept = op.param(key)
    if kept.min() < 0 or kept.max() > 1:
        worst = kept.min() if kept.min() < 0 else kept.max()
        raise NmcError(f"@{op.symbol}: expected '{key}' in 0..1, found {worst:g}", op)


def _decay_field(op: Population, key: str, offset: int) -> Tensor:
    """The 12-bit field for which the chip keeps `1 - (field + offset) / 4096` at each tick."""
    _check_decay(op, key)
    most = DECAY_UNIT - offset
    return most - round_fraction(op, key, DECAY_BITS, Integers(most - LAST_DECAY, most))


def _decay_fields(op: Population) -> dict[str, Tensor]:
    return {"du": _decay_field(op, "syn_decay", 1), "dv": _decay_field(op, "decay", 0)}


def _cuba(op: Population) -> Compartment:
    refuse_parameters_beyond(op, "threshold", "decay", "syn_decay")
    threshold, most = op.param("threshold"), PARAMETER_RANGES["vth"][1]
    if (wrong := threshold[threshold != np.clip(np.rint(threshold), 0, most)]).size:
        refuse(op, f"expected whole thresholds in 0..{most}, found {wrong[0]:g}", QUANTISE_FIRST)
    return Cuba(), _decay_fields(op) | {"vth": np.minimum(_clear_of_ties(op, threshold), most)}


def _clear_of_ties(op: Population, threshold: Tensor) -> Tensor:
    """For neurons without memory, a threshold halfway between two sums that can occur.

    The chip keeps 1/4096 of the last voltage, which would fire a sum equal to the threshold.
    """
    network = op.parent_op()
    if op.param("decay").any() or op.param("syn_decay").any() or not isinstance(network, NetworkOp):
        return threshold
    used = [
        (1 if edge.rule_name else set_bits(edge.weights.values), edge.exponent)
        for edge in network.incoming()[op.symbol]
        if edge.weights.is_integer and not edge.is_reward
    ]
    step = min(((bits & -bits) * 2.0**exponent for bits, exponent in used if bits), default=1)
    return np.where((threshold > 0) & (threshold % step == 0), threshold + step // 2, threshold)


def _level(op: Population, key: str) -> Tensor:
    """A parameter in the units of the states."""
    exact = op.param(key) * _STATE_UNIT
    levels = np.maximum(exact, 1 - STATE_LIMIT) if key == "floor" else exact
    if (wrong := levels[(levels != np.rint(levels)) | (abs(levels) >= STATE_LIMIT)]).size:
        expected = f"expected a {key} in whole 64ths, within ±{STATE_LIMIT >> STATE_SHIFT}"
        refuse(op, f"{expected}, found {wrong[0] / _STATE_UNIT:g}", QUANTISE_FIRST)
    return levels


def _atrlif(op: Population) -> Compartment | None:
    """ATRLIF subtracts twice its threshold. An offset in its voltage puts the threshold back."""
    threshold = _level(op, "threshold")
    if (share := subtracted_share(op)) is None or np.ptp(threshold):
        return None
    half = threshold[0] * share / 2
    theta = round(half / _STATE_UNIT)
    is_even = abs(theta * _STATE_UNIT - half) <= 2 * share
    has_room = threshold[0] * unreset_thresholds(op) < STATE_LIMIT
    if not (is_even and has_room and HALF_THRESHOLDS[0] <= theta <= HALF_THRESHOLDS[1]):
        return None
    fields, start = _decay_fields(op), theta * _STATE_UNIT - int(threshold[0]) - 1
    # The bias gives back what `v` loses at rest.
    lost = start - int(start * (DECAY_UNIT - fields["dv"][0]) / DECAY_UNIT)
    exponent = max(0, (abs(lost) + 32).bit_length() - DECAY_BITS)
    numbers = {"theta_0": theta, "v_init": start, "bias_exp": exponent}
    numbers |= {"bias_mant": round(lost / 2**exponent)} | ({"late": 1} if share != 1 else {})
    return AtrLif(), fields | {key: np.array(value) for key, value in numbers.items()}


def _programmed(op: Population, model: Lif) -> Compartment:
    fields = {key: _level(op, key) for key in ("threshold", "v_reset", "floor") if key in op.params}
    for key in ("syn_decay", "decay"):
        if key in op.params:
            _check_decay(op, key)
            fields[key] = round_fraction(op, key, FINE_DECAY_BITS)
    most = (STATE_LIMIT - 1) // max(1, int(fields["threshold"].min()))
    counts = Lif.of(model.reset.data, min(model.max_spikes.data, max(2, most)))
    return ProgrammedLif(counts.reset, counts.max_spikes), fields
