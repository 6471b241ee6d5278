"""Choosing Loihi's model for a quantised LIF: Lava's LIF, its ATRLIF, or else microcode."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NoReturn, TypeAlias

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.arrays import Tensor
from ...dialects.loihi import EXPONENTS, set_bits
from ...dialects.loihi.neurons import (
    DECAY_BITS,
    DECAY_UNIT,
    FINE_DECAY_BITS,
    PARAMETER_RANGES,
    STATE_LIMIT,
    STATE_SHIFT,
    AtrLif,
    Cuba,
    ProgrammedLif,
)
from ...dialects.meta import add_note, module_of
from ...dialects.neuron import Lif, NetworkOp, NeuronModel, Population, ProjectionOp, Source
from ...dialects.syntax import integer
from ...lowering.quantise.formats import Integers
from ...lowering.quantise.judging import round_fraction
from ...lowering.quantise.kinds import HALVED, is_plain, subtracted_share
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


def is_programmed(op: Population) -> bool:
    return bool(op.model.firing) and not is_plain(op) and HALVED not in op.attributes


def compartment_for(op: Population, network: NetworkOp) -> Compartment:
    if is_plain(op):
        return _cuba(op)
    if not ((target := recorded_target(module_of(op))) and target.capabilities.programmable):
        refuse_parameters_beyond(op, "threshold", "decay", "syn_decay")
        refuse(op, f"expected {Lif.of()}, found {op.model}", LEGALISE_FIRST)
    refuse_parameters_beyond(op, *ProgrammedLif.RANGES)
    return _programmed(op, network) if is_programmed(op) else _atrlif(op)


@dataclass
class UseCoarseInput(RewritePattern):
    """Sends weights beyond the largest exponent to a programmed neuron's coarse input."""

    sources: Mapping[str, Source]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ProjectionOp, rewriter: PatternRewriter, /) -> None:
        target = self.sources[op.post]
        assert isinstance(target, Population)
        if op.bits and op.exponent + op.bits - 9 > EXPONENTS[1] and is_programmed(target):
            op.input_index = integer(op.receptor + len(target.model.inputs))
            op.power = integer(op.exponent - STATE_SHIFT)
            rewriter.notify_op_modified(op)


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
        for edge in network.into(op.symbol)
        if edge.weights.is_integer and not edge.is_reward
    ]
    step = min(((bits & -bits) * 2.0**exponent for bits, exponent in used if bits), default=1)
    return np.where((threshold > 0) & (threshold % step == 0), threshold + step // 2, threshold)


def _atrlif(op: Population) -> Compartment:
    """ATRLIF subtracts twice its threshold. An offset in its voltage puts the threshold back."""
    threshold, share = np.rint(op.param("threshold") * _STATE_UNIT), subtracted_share(op)
    if share is None:
        refuse(op, f"ATRLIF cannot run {op.model} with its decay", QUANTISE_FIRST)
    theta = np.maximum(1, np.rint(threshold * share / (2 * _STATE_UNIT)))
    fields, start = _decay_fields(op), theta * _STATE_UNIT - threshold - 1
    # The bias gives back what `v` loses at rest.
    lost = start - np.trunc(start * (DECAY_UNIT - fields["dv"]) / DECAY_UNIT)
    exponent = np.maximum(0, np.frexp(abs(lost) + 32)[1] - DECAY_BITS)
    fields |= {"theta_0": theta, "v_init": start, "bias_exp": exponent}
    fields["bias_mant"] = np.rint(lost / 2.0**exponent)
    return AtrLif(), fields | ({"late": np.ones(())} if np.any(share != 1) else {})


def _programmed(op: Population, network: NetworkOp) -> Compartment:
    assert op.model.firing
    fields = {key: op.param(key) for key in ("threshold", "v_reset", "floor") if key in op.params}
    if "floor" in fields:
        fields["floor"] = np.maximum(fields["floor"], 1 - STATE_LIMIT)
    for key, levels in fields.items():
        if (wrong := levels[(levels % 1 != 0) | (abs(levels) >= STATE_LIMIT)]).size:
            refuse(op, f"expected a whole {key} of 24 bits, found {wrong[0]:g}", QUANTISE_FIRST)
    for key in ("syn_decay", "decay"):
        if key in op.params:
            _check_decay(op, key)
            fields[key] = round_fraction(op, key, FINE_DECAY_BITS)
    (reset, spikes), inputs = op.model.firing, len(op.model.inputs)
    most = (STATE_LIMIT - 1) // max(1, int(fields["threshold"].min()))
    coarse = any(edge.receptor >= inputs for edge in network.into(op.symbol))
    lif = Lif.of(reset, min(spikes, max(2, most)))
    return ProgrammedLif(lif, integer(inputs - 1), integer(int(coarse))), fields
