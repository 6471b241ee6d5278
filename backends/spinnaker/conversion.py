"""From a balanced, scaled network to SpiNNaker's neurons and synaptic rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.arrays import Array
from ...dialects.levels import FIXED_POINT
from ...dialects.meta import add_note
from ...dialects.neuron import (
    AlwaysOn,
    InFixedPoint,
    InputOp,
    Lif,
    NetworkOp,
    Population,
    Projection,
    ProjectionOp,
    RefractoryLif,
)
from ...dialects.neuron.definitions import WAIT
from ...dialects.neuron.models import BINARY
from ...dialects.neuron.projections import PLASTICITY
from ...dialects.neuron.rules import PairRule
from ...dialects.spinnaker import (
    DECAY_BITS,
    DELAY_SLOTS,
    FRACTION_BITS,
    MOST_SHIFT,
    STATE,
    TRACE_BITS,
    WEIGHT_BITS,
    Cell,
    Currents,
    FixedCurrents,
    Float,
    NeuronsOp,
    RowsOp,
    Saturating,
    greatest_input,
)
from ...dialects.syntax import dictionary
from ...lowering.mapping.relays import RelayLongDelays
from ...lowering.neuron import algebra
from ...lowering.rewriting import ChipPass, apply_patterns
from ...support.diagnostics import NmcError
from ..chips import ChipConversion, ConvertPopulation
from .scaling import LEVEL_BITS, cell_of, highest_level, in_fixed_point

_SCALE = "run --spinnaker-scale-buffers first"
DECAYS = ("decay", "syn_decay")
_FINER_BITS = 4
"""A slow current that is rounded to nearest stops short of zero, and so would add to a drift."""


@dataclass(frozen=True)
class ExtendDelays(ChipPass):
    """Send spikes that must wait longer than a ring buffer's slots through delay extensions."""

    name = "spinnaker-extend-delays"
    leaves = (FIXED_POINT,)

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        return [RelayLongDelays(network, DELAY_SLOTS, role="delay_extension")]


def _neurons(op: Population, model: Cell, fields: dict[str, Any]) -> Population:
    dtype = np.float32 if isinstance(model, Float) else np.int32
    new = NeuronsOp.replacing(op, model, {})
    arrays = {key: Array.per_neuron(values, dtype) for key, values in fields.items()}
    arrays |= {
        k: Array.per_neuron(op.param(k), dtype) for k in ("refractory", WAIT) if k in op.params
    }
    new.parameters = dictionary(arrays)
    return new


def _in_float(op: Population, model: Cell) -> Population:
    scale = 2.0**-FRACTION_BITS
    levels = {key: op.param(key) * scale for key in ("threshold", "floor") if key in op.params}
    new = _neurons(op, model, {"scale": scale, **levels, **{key: op.param(key) for key in DECAYS}})
    for variable in ("current", "voltage"):
        new.rescale(variable, 1 / scale)
    return new


def _in_fixed_point(op: Population, model: Cell, load: float) -> Population:
    reach = max(min(load, model.RING), highest_level(op).max(), 1)
    if reach > STATE[1]:
        raise NmcError(f"@{op.symbol}: a threshold of {reach:g} is beyond s16.15", op, hint=_SCALE)
    has_two = isinstance(model, FixedCurrents)
    bits = LEVEL_BITS + _FINER_BITS * has_two
    shift = min(max(bits - math.ceil(math.log2(reach)), 0), MOST_SHIFT)
    levels = {
        key: np.clip(np.floor(op.param(key) * 2**shift), *STATE)
        for key in ("threshold", "floor")
        if key in op.params
    }
    levels |= {k: np.rint(op.param(k) * 2**shift) for k in ("drift", "v_init") if has_two}
    decays = {
        k: np.rint(op.param(k) * 2**DECAY_BITS) for k in Currents.DECAYS if k in DECAYS or has_two
    }
    if any(np.any(field % 2**DECAY_BITS) for field in decays.values()):
        add_note(op, "rounding", op.symbol, "a state is rounded to s16.15 each time it decays")
    new = _neurons(op, model, {"shift": shift, **levels, **decays})
    for variable in (*(Currents.CURRENTS if has_two else ["current"]), "voltage"):
        new.rescale(variable, 2.0**-shift)
    return new


class SplitByReceptor(RewritePattern):
    """Parts a fixed projection into its excitatory and its inhibitory weights."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ProjectionOp, rewriter: PatternRewriter, /) -> None:
        if (
            op.bits != WEIGHT_BITS
            or op.exponent
            or not 1 <= op.delay <= op.longest_delay <= DELAY_SLOTS
        ):
            raise NmcError(
                f"@{op.pre} -> @{op.post} cannot become synaptic rows: expected weights of "
                f"{WEIGHT_BITS} bits, no exponent and a delay in 1..{DELAY_SLOTS}",
                op,
                hint="run --balance-delays --spinnaker-extend-delays "
                "--spinnaker-scale-buffers first",
            )
        if op.is_plastic:
            return
        matrix = op.weights.matrix()
        receptors = [part for part in (matrix.maximum(0), matrix.minimum(0)) if part.data.any()]
        rewriter.replace(op, [op.changed(weights=algebra.from_matrix(m)) for m in receptors])


@dataclass(frozen=True)
class ConvertNeuronToSpinnaker(ChipConversion):
    """Turn scaled populations into SpiNNaker's, and each projection into rows for each receptor."""

    name = "convert-neuron-to-spinnaker"
    leaves = ("spinnaker",)

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        apply_patterns(network, SplitByReceptor())
        super().rewrite(network, rewriter)

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        incoming = network.incoming()
        neurons = ConvertPopulation(lambda op: self._population(op, network, incoming[op.symbol]))
        return [neurons, *super().patterns(network)]

    def population(self, op: Population, network: NetworkOp) -> Population:
        return self._population(op, network, network.into(op.symbol))

    def _population(
        self, op: Population, network: NetworkOp, edges: list[Projection]
    ) -> Population:
        cell = cell_of(network)
        if isinstance(op.model, AlwaysOn):
            return _neurons(op, cell.of(), dict.fromkeys(cell.REQUIRED, 0) | {"threshold": -1})
        if isinstance(op.model, InFixedPoint):
            params = {key: array.values for key, array in op.params.items()}
            return NeuronsOp.replacing(op, op.model, params)
        if isinstance(op.model, Currents):
            load = greatest_input(edges, op.size)
            return _in_fixed_point(op, FixedCurrents.of(), load)
        if not isinstance(op.model, Lif | RefractoryLif) or op.model.firing.max_spikes > 1:
            raise NmcError(
                f"@{op.symbol}: the chip has no {op.model}",
                op,
                hint="run --split-stages --legalise-neurons first",
            )
        if left := sorted(op.params.keys() - {"threshold", "floor", "refractory", *DECAYS}):
            raise NmcError(f"@{op.symbol} has the parameter '{left[0]}'", op, hint=_SCALE)
        if cell is Float:
            return _in_float(op, Float.of(op.model.firing.reset))
        if (load := greatest_input(edges, op.size)) > cell.RING:
            cell = Saturating
            text = f"a ring buffer saturates beyond {cell.RING / load:.0%} of its greatest input"
            add_note(op, "rounding", op.symbol, text)
        return _in_fixed_point(op, cell.of(op.model.firing.reset), load)

    def projection(self, op: Projection, network: NetworkOp) -> Projection:
        rows = RowsOp(op.pre, op.post, op.weights, op.delay, bits=WEIGHT_BITS, receptor=op.receptor)
        if isinstance(rule := op.rule, PairRule) and cell_of(network) is not Float:
            rows.attributes[PLASTICITY] = in_fixed_point(rule, network.dt.value.data)
            text = f"traces have {TRACE_BITS} fractional bits, and stop at 2048"
            add_note(op, "rounding", op.post, text)
        return rows

    def check_input(self, op: InputOp) -> None:
        if op.signal.range != BINARY:
            raise NmcError(
                f"@{op.symbol}: expected spikes, found {op.signal.text}",
                op,
                hint="run --set-input-range first",
            )
