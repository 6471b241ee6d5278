"""The `quantise-neurons` pass: any neuron model, and the weights into it, in fixed point.

`observing` runs the float network, and `float_step` learns each value's size from that.
`conversion` writes the step anew with the arithmetic of `numbers` and the tables of `curves`, and
`synapses` rounds the weights.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import StringAttr, f32
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ....dialects import syntax
from ....dialects.arrays import Array, Tensor
from ....dialects.levels import FIXED_POINT, NETWORK
from ....dialects.meta import add_note, module_of
from ....dialects.neuron import (
    NetworkOp,
    Population,
    ProbeOp,
    Projection,
    Weights,
)
from ....dialects.neuron.fixed_point import TableOp
from ....dialects.neuron.models import BINARY, OUTPUT
from ....interpreter.arithmetic import Update
from ....targets import recorded_target
from ...analysis.graphs import feeders
from ...analysis.rest import is_clock
from ...neuron import algebra
from ...neuron.models import define
from ...neuron.networks import refuse_poisson, rounded_layers
from ...neuron.plasticity import keep_whole
from ...rewriting import ChipPass, apply_patterns
from ..input_range import expected_range
from ..judging import GROSS, NOTABLE, SLIGHT, Deviation, report_harm
from .conversion import Conversion, FixedStep, Format, Sum, state_name
from .float_step import FloatStep
from .numbers import fraction_for
from .observing import Seen, Trial
from .synapses import Crossbar, Feed, round_input

_EXTRA_BITS, _NARROWEST_PAYLOAD, _WIDEST_PAYLOAD = 6, 6, 24
_LEANS = 0, 2.0**-10, -(2.0**-10)


def needs_program(network: NetworkOp, *, every: bool = False) -> list[Population]:
    """In step order, `every` float neuron, or those that are no LIF or read real numbers from such.

    Where only programs read a packet's payload, counts are such numbers too.
    """
    target = recorded_target(module_of(network))
    counts = bool(target and target.capabilities.payload_bits)
    floats = [op for op in network.step_order() if isinstance(op, Population)]
    floats = [op for op in floats if f32 == op.model.NUMBER and not is_clock(op)]
    rounded = rounded_layers(network)
    floats = [op for op in floats if op.symbol not in rounded]
    if every:
        return floats
    found, reads = {op.symbol: op for op in floats if not op.model.firing}, feeders(network)
    for _ in floats if found else ():
        sent = {name: op.signal.range for name, op in found.items()}
        real = {name for name in sent if not sent[name] or (counts and sent[name] != BINARY)}
        found |= {op.symbol: op for op in floats if not real.isdisjoint(reads[op.symbol])}
    return [op for op in floats if op.symbol in found]


@dataclass(frozen=True)
class FixedLayer:
    """A population in fixed point, and the projections into it in their order."""

    step: FixedStep
    synapses: list[tuple[Weights, int] | None]
    """The weights and the exponent of each, or None where the step now adds it as a bias."""
    bits: int
    deviation: Deviation


@dataclass
class WriteLayer(RewritePattern):
    """Give a population its step in fixed point, and the projections into it their integers."""

    layers: Mapping[str, FixedLayer]
    network: NetworkOp

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        if (layer := self.layers.get(op.symbol)) is None:
            return
        op.set_model(layer.step.definition.model)
        op.parameters = syntax.dictionary(layer.step.params)
        for key, each in layer.step.formats.items():
            op.rescale(state_name(key), 2.0**-each.fraction)
        rewriter.notify_op_modified(op)
        for probe in self.network.all(ProbeOp):
            if probe.watched == op.symbol:
                probe.recorded = StringAttr(state_name(probe.variable))
        for edge, rounded in zip(self.network.into(op.symbol), layer.synapses, strict=True):
            if rounded is None or not rounded[0].magnitude:
                rewriter.erase(edge)
                continue
            edge.weights, edge.power = rounded[0], syntax.optional_integer(rounded[1] or None)
            edge.precision = syntax.integer(layer.bits)
            rewriter.notify_op_modified(edge)


def _write(layers: Mapping[str, FixedLayer], network: NetworkOp) -> None:
    apply_patterns(network, WriteLayer(layers, network))


@dataclass(frozen=True)
class QuantiseNeurons(ChipPass):
    """Convert each neuron model that is not linear to fixed point, with the weights into it.

    A state has `state_bits`. Weights have `bits` and an exponent in `least_exponent`..
    `most_exponent`, and sum in `sum_bits`. A real output becomes a graded spike of at most
    `graded_bits`. Ranges come from interval analysis where that bounds them, and else from the
    calibration data or a seeded stimulus, with headroom; a run reports any value that leaves its
    range.

    The network then runs both ways. With `slices`, weights get wider if that brings a layer nearer
    to the model, and with `widen` they always do. A gross change is refused if `strict`.

    With `every`, LIF neurons are converted too, for a target that has no neuron of its own. A layer
    with a state that analysis cannot bound gets `unbounded_bits`, if those are more.
    """

    name = "quantise-neurons"
    needs, leaves = (NETWORK, FIXED_POINT), (FIXED_POINT,)
    exact: ClassVar[bool] = False
    state_bits: int = 24
    bits: int = 8
    sum_bits: int = 16
    least_exponent: int = 0
    most_exponent: int = 0
    graded_bits: int = _WIDEST_PAYLOAD
    slices: bool = False
    widen: bool = False
    strict: bool = False
    every: bool = False
    unbounded_bits: int = 0

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        self.check_ranges(
            state_bits=(8, 30),
            unbounded_bits=(0, 30),
            bits=(2, 17),
            sum_bits=(4, 30),
            least_exponent=(-30, 0),
            most_exponent=(0, 30),
            graded_bits=(2, _WIDEST_PAYLOAD),
        )
        if not (ops := needs_program(network, every=self.every)):
            return
        probes, incoming = network.all(ProbeOp), network.incoming()
        steps: dict[str, FloatStep] = {}
        refuse_poisson(ops)
        for op in ops:
            for edge in incoming[op.symbol]:
                keep_whole(edge, "feed neurons that the chip runs as a program")
            probed = [probe.variable for probe in probes if probe.watched == op.symbol]
            # The current of a readout can be probed in any artifact, like that of a LIF.
            is_readout = op.model.LINEAR and not (op.model.firing or op.model.only_sums)
            steps[op.symbol] = FloatStep(op, probed + ["current"] * is_readout)
        trial = Trial(network, steps)
        layers, changes = self._search(network, trial)
        for op in ops:
            layer = layers[op.symbol]
            self._report(op, layer, changes[op.symbol], trial)
            layer.step.definition.location = op.location
            define(layer.step.definition, op, rewriter)
        _write(layers, network)
        watched = {edge.pre for edge in network.all(Projection)}
        watched |= {getattr(op, "watched", None) for op in network.body.ops}
        for op in network.all(Population):
            if is_clock(op) and op.symbol not in watched:
                rewriter.erase(op)

    def _search(
        self, network: NetworkOp, trial: Trial
    ) -> tuple[dict[str, FixedLayer], dict[str, float]]:
        def attempt(bits: int) -> tuple[dict[str, FixedLayer], dict[str, float]]:
            layers = _Planner(self, network, trial, bits).layers()
            after = trial.activity_after(partial(_write, layers))
            counted = {name: bool(step.output_range) for name, step in trial.steps.items()}
            return layers, {n: _change(trial.activity[n], after[n], counted[n]) for n in layers}

        wider = min(self.bits + _EXTRA_BITS, self.sum_bits - 1)
        if not self.slices or wider <= self.bits:
            return attempt(self.bits)
        best = attempt(wider if self.widen else self.bits)
        if not self.widen and (worst := max(best[1].values())) > SLIGHT:
            other = attempt(wider)
            return other if max(other[1].values()) < 0.75 * worst else best
        return best

    def _report(self, op: Population, layer: FixedLayer, change: float, trial: Trial) -> None:
        if change > NOTABLE:
            what = "counts" if op.signal.range else "outputs"
            text = f"in fixed point, its {what} on {trial.data} change by {change:.0%}"
            remedy = "choose more weight_bits, or a chip with wider numbers"
            remedy = remedy if trial.calibrated else f"give --calibrate data, or {remedy}"
            report_harm(op, op.symbol, text, remedy, refuse=self.strict and change > GROSS)
        tables = [each for each in layer.step.definition.walk() if isinstance(each, TableOp)]
        rows = ", ".join(str(len(table.rows.values)) for table in tables)
        findings = [
            f"{op.model.label} in fixed point, with states of up to {layer.step.bits} bits and "
            f"ranges from {trial.data}",
            *[f"tables of {rows} rows"] * bool(rows),
            *[f"weights rounded to {layer.bits} bits, off by {layer.deviation}"]
            * bool(layer.deviation),
        ]
        add_note(op, "rounding", op.symbol, "; ".join(findings))


def _change(before: Tensor, after: Tensor, counted: bool) -> float:
    """How far the neurons' totals moved, as a share, and for counts beyond what chance explains."""
    moved = np.maximum(abs(after - before) - counted * np.sqrt(before + 1), 0)
    return float(moved.sum() / max(before.sum(), after.sum(), 1e-30))


class _Planner:
    """Converts the layers in step order, since weights depend on the unit of what they carry."""

    def __init__(
        self, options: QuantiseNeurons, network: NetworkOp, trial: Trial, bits: int
    ) -> None:
        self.options, self.trial = options, trial
        self.sources, self.incoming = network.sources, network.incoming()
        self.outgoing = network.outgoing()
        exponents = options.least_exponent, options.most_exponent
        self.crossbar = Crossbar(bits, options.sum_bits, exponents)
        self.sent: dict[str, Format] = {}

    def layers(self) -> dict[str, FixedLayer]:
        return {name: self._layer(name) for name in self.trial.steps}

    def _conversion(self, name: str) -> Conversion:
        options, graded = self.options, _WIDEST_PAYLOAD
        if self.outgoing[name]:
            room = options.sum_bits - options.least_exponent - options.bits
            graded = min(max(room, _NARROWEST_PAYLOAD), options.graded_bits)
        return Conversion(self.trial.steps[name], options.state_bits, graded, self.sent.get(name))

    def _layer(self, name: str) -> FixedLayer:
        edges, seen, size = self.incoming[name], self.trial.seen[name], self.sources[name].size
        rounded, sums, deviation = dict[Projection, tuple[Weights, int]](), list[Sum](), Deviation()
        for receptor, key in enumerate(self.trial.steps[name].step.inputs):
            own = [edge for edge in edges if edge.receptor == receptor]
            steady = [e for e in own if is_clock(self.sources[e.pre]) and not e.delay]
            biases = (
                algebra.reduce_rows(algebra.real_weights(e), np.add, np.positive) for e in steady
            )
            own = [edge for edge in own if edge not in steady]
            feeds = [self._feed(edge) for edge in own]
            result = round_input(feeds, sum(biases, np.zeros(size)), seen.peaks[key], self.crossbar)
            rounded.update(
                zip(own, zip(result.weights, result.exponents, strict=True), strict=True)
            )
            sums.append(result.total)
            deviation += result.deviation
        conversion, wider = self._conversion(name), self.options.unbounded_bits
        step = _on_time(conversion, seen).convert(f"{name}_fixed", sums)
        if wider > step.bits and step.clips_a_state:
            step = _on_time(replace(conversion, bits=wider), seen).convert(f"{name}_fixed", sums)
        self.sent[name] = step.formats[OUTPUT]
        return FixedLayer(step, list(map(rounded.get, edges)), self.crossbar.bits, deviation)

    def _feed(self, edge: Projection) -> Feed:
        source, weights = self.sources[edge.pre], algebra.real_weights(edge)
        means = self.trial.means.get(edge.pre)
        if source.signal.range or edge.pre not in self.trial.steps:
            return Feed(weights, expected_range(source), source.signal.range or (0, 1), means)
        if edge.pre not in self.sent:
            # It lies further on in a loop.
            conversion = self._conversion(edge.pre)
            sums = _ideal_sums(conversion, self.trial.seen[edge.pre])
            self.sent[edge.pre] = conversion.convert("trial", sums).formats[OUTPUT]
        fraction, low, high = self.sent[edge.pre]
        weights = weights.with_values(np.ldexp(weights.values, -fraction))
        return Feed(weights, None if low else (low, high), (low, high), means)


def _ideal_sums(conversion: Conversion, seen: Seen) -> list[Sum]:
    """Inputs as fine as a state, as if no weight were rounded."""
    most, bits = 2 ** (conversion.bits - 1) - 1, conversion.bits
    fractions = (fraction_for(float(peaks.max()) or 1, bits - 1) for peaks in seen.peaks.values())
    return [Sum(bits, -most, most, np.array(2.0**-each), np.zeros(())) for each in fractions]


def _on_time(conversion: Conversion, seen: Seen) -> Conversion:
    """Lean the steps of any timers, so that they run out in the same step as in floats."""
    if not (timers := conversion.source.timers()):
        return conversion
    sums = _ideal_sums(conversion, seen)

    def error(candidate: Conversion) -> float:
        return float(abs(_replayed(candidate.convert("trial", sums), sums, seen)).sum())

    return min((replace(conversion, timers=timers, lean=lean) for lean in _LEANS), key=error)


def _replayed(step: FixedStep, sums: Sequence[Sum], seen: Seen) -> Tensor:
    """By how much the outputs of the followed neurons differ, as [steps, neurons]."""
    params = {key: Array.of(each.values[seen.followed]) for key, each in step.params.items()}
    update, unit = Update(step.definition.model, params), 2.0 ** -step.formats[OUTPUT].fraction
    pairs = zip(update.inputs, sums, strict=True)
    inputs = [np.rint(seen.traces[key] / total.unit).astype(np.int32) for key, total in pairs]
    states, errors = [np.zeros_like(inputs[0][0])] * len(update.states), -seen.traces[OUTPUT]
    for error, (x, *others) in zip(errors, zip(*inputs, strict=True), strict=True):
        results = update(x, [*others, *states])
        states = [results[key] for key in update.states]
        error += results[OUTPUT] * unit
    return errors
