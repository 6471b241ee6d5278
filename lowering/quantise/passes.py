"""Rounding weights and thresholds to whole numbers, for every integer target."""

from dataclasses import dataclass
from typing import ClassVar

from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.meta import add_note, module_of
from ...dialects.neuron import Conv, InputOp, Lif, NetworkOp, Population, Projection
from ...dialects.neuron.rules import UNIT
from ...targets import recorded_target, target_of
from ..neuron import algebra
from ..neuron.normalise_neurons import NormaliseNeurons
from ..rewriting import ChipPass
from .blocks import blocks_of
from .causes import explain
from .drive import NOTABLE, enforce
from .fitting import Fit, Fitter, verdict_on
from .grids import Means
from .input_range import EXPECTED
from .layers import Grid, Layer
from .learning import fit_learning
from .precision import widened
from .statistics import calibrate
from .trials import closest
from .writing import write_layer

_OPTION_RANGES = {
    "bits": (2, 16),
    "exponent": (-30, 30),
    "least_exponent": (-30, 30),
    "sum_bits": (2, 64),
    "state_bits": (2, 64),
    "decay_bits": (1, 30),
    "learning_levels": (1, 2**31),
}


@dataclass(frozen=True)
class Quantise(ChipPass):
    """Rescale each neuron so that its weights fill `bits`, and round them and its threshold.

    Weights become multiples of 2^`exponent`. Scales leave room in a synaptic sum of `sum_bits` and
    a state of `state_bits`: for any input if they would wrap (`wraps`), and else for likely input.
    A layer gets one threshold without `per_neuron`, and with `share` wherever that does no harm.
    Calibration data, if the module has any, steers the scales and the rounding.

    Each rounding is judged by its effect on the layer's rates, given decays of `decay_bits` that
    round a state toward zero in steps of `truncation`. If the effect is more than slight and there
    is a `least_exponent`, the layer tries other exponents, a finer bias unless `fine_bias` is
    false, and with `slices` wider weights. A gross effect that remains is refused if `strict`, and
    else warned of.

    With `fine_bias`, or with data and without `per_neuron`, every bias gets finer steps. With
    `widen`, memory that the target's chips have to spare goes into wider weights. A layer that
    learns gets one scale, at which its widest bound is `learning_levels` times a power of two; its
    plastic projections stay floats, for the chip's conversion to round.
    """

    name = "quantise"
    exact: ClassVar[bool] = False
    bits: int = 8
    exponent: int = 0
    per_neuron: bool = True
    sum_bits: int = 16
    state_bits: int = 18
    fine_bias: bool | None = None
    widen: bool = False
    learning_levels: int = 255
    wraps: bool = False
    decay_bits: int = 30
    truncation: float = 0.0
    least_exponent: int | None = None
    slices: bool = False
    share: bool = False
    strict: bool = False

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        self.check_ranges(**_OPTION_RANGES)
        if not any(op.bits is not None or _is_rescaled(op) for op in network.all(Projection)):
            self._quantise(network, rewriter)
        for op in network.all(InputOp):
            op.attributes.pop(EXPECTED, None)

    def _quantise(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        NormaliseNeurons().rewrite(network, rewriter)
        incoming = network.incoming()
        spiking = [op for op in network.all(Population) if isinstance(op.model, Lif)]
        layers = [
            Layer.of(network, op, [edge for edge in incoming[op.symbol] if not edge.is_plastic])
            for op in spiking
        ]
        plastic = {
            layer: ops
            for layer in layers
            if (ops := [edge for edge in incoming[layer.op.symbol] if edge.rule_name])
        }
        fits = self._fit(network, [layer for layer in layers if layer not in plastic])
        for layer, ops in plastic.items():
            fits[layer] = fit_learning(layer, ops, self._grid(), self.learning_levels)
        for layer, fit in fits.items():
            verdict = verdict_on(layer, fit)
            if verdict.change > NOTABLE:
                cause, remedy = explain(layer, fit, verdict)
                enforce(layer.op, verdict, strict=self.strict, cause=cause, remedy=remedy)
            if changes := write_layer(layer, fit):
                add_note(layer.op, "rounding", layer.op.symbol, changes)
        for op in network.all(Projection):
            if op.weights.array.is_all(0) and not op.is_plastic:
                rewriter.erase(op)

    def _grid(self) -> Grid:
        sizes = self.sum_bits, self.state_bits
        return Grid(
            self.bits,
            self.exponent,
            *sizes,
            self.per_neuron,
            self.wraps,
            self.decay_bits,
            self.truncation,
        )

    def _fit(self, network: NetworkOp, layers: list[Layer]) -> dict[Layer, Fit]:
        for layer in () if self.per_neuron else layers:
            _unshare_kernels(layer)
        blocks = {layer: blocks_of(layer) for layer in layers}
        peaks = calibrate(network, blocks)
        target = recorded_target(module_of(network))
        lift = bool(peaks) and not self.per_neuron if self.fine_bias is None else self.fine_bias
        fine = self.fine_bias is not False
        means = Means(self.least_exponent, lift, fine, self.slices, self.share, target)
        fitters = {k: Fitter(k, blocks_of(k), peaks.get(k), False) for k in layers}
        plain = {k: means.choose(fitter, self._grid()) for k, fitter in fitters.items()}
        candidates = [self._widened(network, fitters, {k: plain[k].fit for k in layers})]
        for clipping in (True, False) if peaks else ():
            fitters = {k: Fitter(k, blocks[k], peaks[k], True, clipping) for k in layers}
            fits = {k: fitter.best(plain[k].fit.grid) for k, fitter in fitters.items()}
            for layer, choice in plain.items():
                # What suits the sample may ruin what the sample lacks.
                if choice.verdict.change <= NOTABLE < verdict_on(layer, fits[layer]).change:
                    fits[layer] = choice.fit
            candidates.append(self._widened(network, fitters, fits))
        return closest(network, candidates) if peaks else candidates[0]

    def _widened(
        self, network: NetworkOp, fitters: dict[Layer, Fitter], fits: dict[Layer, Fit]
    ) -> dict[Layer, Fit]:
        return fits | widened(fitters, fits, self.bits, target_of(network)) if self.widen else fits


def _is_rescaled(op: Projection) -> bool:
    return (rule := op.rule) is not None and UNIT in rule.settings


def _unshare_kernels(layer: Layer) -> None:
    """Unroll convolutions whose neurons need different scales to reach one threshold."""
    if not layer.shares_thresholds:
        for op in layer.synapses:
            if isinstance(op.weights, Conv):
                op.weights = algebra.from_matrix(op.weights.matrix())
