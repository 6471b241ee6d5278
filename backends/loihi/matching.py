"""Finding the neurons that Lava's RF, RF_IZ and SigmaDelta processes can run, however written.

A step is run on a few chosen states to read its coefficients off. The process is taken only if its
own float step, with those coefficients, then gives the same on many random ones.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import ClassVar, NamedTuple

import numpy as np
from xdsl.dialects.builtin import StringAttr
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import syntax
from ...dialects.arrays import Array, Tensor
from ...dialects.levels import FIXED_POINT, NETWORK
from ...dialects.loihi.neurons import (
    DECAY_UNIT,
    STATE_LIMIT,
    STATE_SHIFT,
    SUM_LIMIT,
    Graded,
    Rf,
    RfIz,
    SigmaDelta,
    Stock,
)
from ...dialects.meta import add_note
from ...dialects.neuron import InFloats, NetworkOp, Population, ProbeOp, Weights
from ...dialects.neuron.models import BINARY, OUTPUT
from ...interpreter.arithmetic import Update
from ...lowering.neuron import algebra
from ...lowering.quantise.formats import Integers
from ...lowering.quantise.input_range import EXPECTED
from ...lowering.quantise.judging import Deviation
from ...lowering.quantise.layers import SpikingLayer
from ...lowering.quantise.rounding import Block
from ...lowering.rewriting import ChipPass

_SMALL, _TRIALS, _TOLERANCE = 2.0**-40, 512, 1e-4
# Rounding may change what a resonator loses in a step by this share.
_DAMPING_ERROR = 0.02
# Rounded weights may be this far off, as RMS, and a graded spike that synapses read this large.
_WEIGHT_ERROR, _LARGEST_READ = 0.02, 2**14
_EXTRA_BITS = 6


class Match(NamedTuple):
    """A process, with its parameters in the model's units, and its name for each state."""

    model: Stock
    gain: float
    threshold: float
    turn: complex
    names: Mapping[str, str]


class _Step:
    """A float step of one input, as a function from rows of that and of the states to the same."""

    def __init__(self, op: Population, order: Sequence[str]) -> None:
        self.update, self.order = Update(op.model, op.params), order

    def __call__(self, *operands: Tensor | float) -> Tensor:
        x, *states = (each.astype(np.float32) for each in np.broadcast_arrays(*operands))
        given = dict(zip(self.order, states, strict=True))
        with np.errstate(all="ignore"):
            results = self.update(x, [given[key] for key in self.update.states])
        return np.array([results[key] for key in (OUTPUT, *self.order)], np.float64)


def _least(step: Callable[[Tensor], Tensor]) -> float | None:
    """The value from which a step gives something, to the precision of f32."""
    ladder: Tensor = 2.0 ** np.arange(-30, 31)
    for _ in range(4):
        gives = step(ladder)[0] != 0
        if not (at := int(gives.argmax())) or not gives[-1]:
            return None
        ladder = np.linspace(float(ladder[at - 1]), float(ladder[at]), 256)
    return float(ladder[-1])


def _agrees(step: _Step, given: Tensor, expected: Sequence[Tensor], size: float) -> bool:
    close = np.isclose(step(*given), expected, _TOLERANCE, _TOLERANCE * size).all(axis=0)
    # A trial or two may fall on the threshold.
    return bool(np.count_nonzero(~close) <= 2 and np.any(expected[0]))


def _trials(size: float, *factors: float) -> Tensor:
    """Random values around `size`, and some far beyond, which show a limit that the step has."""
    random = np.random.default_rng(0)
    spread = size * 2.0 ** random.choice([-2, 0, 0, 1, 4, 8], _TRIALS)
    return (random.normal(0, spread, (len(factors), _TRIALS)) * np.c_[list(factors)]).astype(
        np.float32
    )


def _as_resonator(op: Population, order: Sequence[str]) -> Iterator[Match]:
    step, names = _Step(op, order), dict(zip(order, ("real", "imag"), strict=True))
    (gain, cos), (_, sin) = step(*_SMALL * np.eye(3)[:, :2])[1:] / _SMALL
    if not (gain > 0 and sin > 0 and cos >= 0):
        return
    turn = complex(cos, sin)
    # RF fires on the real part as the imaginary one turns positive, and RF_IZ on the imaginary one.
    crossing = _least(lambda x: step(x, 2 * _SMALL / sin, -_SMALL))
    reaching = _least(lambda real: step(0, real, 0))
    for model, level in (
        (Rf(), crossing and crossing * gain),
        (RfIz(), reaching and reaching * sin),
    ):
        if not level:
            continue
        x, real, imag = given = _trials(level, 1 / gain, 1, 1)
        z = (real + 1j * imag) * turn + gain * x
        if isinstance(model, Rf):
            fired = (z.real >= level) & (z.imag >= 0) & (imag < 0)
        else:
            z = np.where(fired := z.imag >= level, 1j * level, z)
        if _agrees(step, given, [fired, np.real(z), np.imag(z)], level):
            yield Match(model, gain, level, turn, names)


def _as_coder(op: Population, order: Sequence[str]) -> Iterator[Match]:
    step = _Step(op, order)
    gain = float(step(np.array([_SMALL]), 0)[1, 0] / _SMALL)
    if gain > 0 and (least := _least(lambda x: step(x, 0))):
        x, unsent = given = _trials(level := least * gain, 1 / gain, 1)
        total = unsent + gain * x
        sent = total * (abs(total) >= level)
        if _agrees(step, given, [sent, total - sent], level):
            yield Match(SigmaDelta(), gain, level, 0, {order[0]: "residue"})


def match_of(op: Population) -> Match | None:
    if op.model.only_sums and not op.params:
        return Match(Graded(), 1, 0, 0, {})
    states = op.model.states(op.params)
    is_uniform = not any(np.ptp(array.values) for array in op.params.values())
    if not (isinstance(op.model, InFloats) and is_uniform and len(op.model.inputs) == 1):
        return None
    if (len(states), op.signal.range) not in ((2, BINARY), (1, None)):
        return None
    finder = _as_resonator if op.signal.range else _as_coder
    return next((match for order in permutations(states) for match in finder(op, order)), None)


def _turning(turn: complex) -> dict[str, int] | None:
    sin, cos = round(turn.imag * DECAY_UNIT), round(turn.real * DECAY_UNIT)
    error = abs(complex(cos, sin) / DECAY_UNIT - turn)
    fits = max(sin, cos) < DECAY_UNIT and error <= _DAMPING_ERROR * (1 - abs(turn))
    return {"sin_decay": sin, "cos_decay": cos, "state_exp": STATE_SHIFT} if fits else None


@dataclass
class UseStockProcess(RewritePattern):
    options: "MatchProcesses"
    network: NetworkOp

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        if (match := match_of(op)) is None:
            return
        network = self.network
        edges, sources = network.into(op.symbol), network.sources
        probes = [probe for probe in network.all(ProbeOp) if probe.watched == op.symbol]
        if not edges or any(
            e.is_plastic or e.bits or not sources[e.pre].signal.range for e in edges
        ):
            return
        if any(e.pre == op.symbol and not match.turn for e in edges):
            return
        if (fields := _turning(match.turn) if match.turn else {}) is None:
            return
        layer, readers = SpikingLayer.of(sources, op, edges), network.out_of(op.symbol)
        if not (largest := float(layer.extremes.max())):
            return
        if match.turn:
            most = min(SUM_LIMIT, (STATE_LIMIT >> STATE_SHIFT) * (1 - abs(match.turn)))
            room = min(
                0.99 * most / largest,
                (STATE_LIMIT >> STATE_SHIFT + 2) * match.gain / match.threshold,
            )
        else:
            room = (_LARGEST_READ if readers else STATE_LIMIT >> 2) / (
                largest + match.threshold / match.gain
            )
        bits = self.options.bits + _EXTRA_BITS * self.options.slices
        levels = 2 ** (bits - 1) - 2 ** max(0, bits - 8)
        scale = min(room, levels / float(layer.peak(edges).max()))
        rounded, deviation = _rounded([algebra.real_weights(e) for e in edges], scale, levels)
        if deviation.relative > _WEIGHT_ERROR and self.options.slices:
            return
        for edge, weights in zip(edges, rounded, strict=True):
            edge.weights, edge.power = weights, None
            edge.precision = syntax.integer(max(2, int(weights.magnitude).bit_length() + 1))
        unit = match.gain / scale / (1 << fields.get("state_exp", 0))
        level = math.ceil(match.threshold / unit - 1e-3)
        fields |= {"vth": level} if "vth" in match.model.REQUIRED else {}
        op.set_model(match.model)
        op.parameters = syntax.dictionary({k: Array.of(v, np.int32) for k, v in fields.items()})
        for name in (*match.names.values(), *[OUTPUT] * (not match.turn)):
            op.rescale(name, unit)
        for probe in probes:
            probe.recorded = StringAttr(match.names.get(probe.variable, probe.variable))
        if not match.turn:
            reach = math.ceil(largest * scale) + level
            op.attributes[EXPECTED] = syntax.integers((-reach, reach))
            for edge in readers:
                weights = algebra.real_weights(edge)
                edge.weights, edge.power = (
                    weights.with_values(weights.values * np.float32(unit)),
                    None,
                )
        text = f"runs as Lava's {match.model.PROCESS}, with weights off by {deviation}"
        add_note(op, "rounding", op.symbol, text)
        rewriter.notify_op_modified(op)


def _rounded(
    exact: Sequence[Weights], scale: float, levels: int
) -> tuple[list[Weights], Deviation]:
    scales, integers = np.full(exact[0].shape[0], scale), Integers.within(levels)
    whole = [Block.of(part, diffuse=True).rounded(scales, integers)[0] for part in exact]
    pairs = zip(exact, whole, strict=True)
    return whole, sum(
        (Deviation.between(a.values * scale, b.values) for a, b in pairs), Deviation()
    )


@dataclass(frozen=True)
class MatchProcesses(ChipPass):
    """Round resonate-and-fire and sigma-delta layers to Lava's RF, RF_IZ and SigmaDelta.

    A linear readout becomes a GradedVec. A layer must have one set of parameters, and read spikes
    or counts. Weights have `bits`, or with `slices` six more; a layer that even those round by over
    2% is left for `quantise-neurons`.
    """

    name = "loihi-match-processes"
    needs, leaves = (NETWORK, FIXED_POINT), (FIXED_POINT,)
    exact: ClassVar[bool] = False
    bits: int = 8
    slices: bool = False

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        self.check_ranges(bits=(2, 15))
        return [UseStockProcess(self, network)]
