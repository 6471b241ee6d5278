"""Rounding fixed and plastic weights, so that a step's input fits the ring buffers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import i32
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.arrays import Array, Tensor
from ...dialects.levels import FIXED_POINT, MAPPED, NETWORK
from ...dialects.meta import add_note
from ...dialects.neuron import (
    Lif,
    NetworkOp,
    Population,
    PopulationOp,
    Projection,
    RefractoryLif,
    Sparse,
    Weights,
)
from ...dialects.neuron.projections import PLASTICITY
from ...dialects.neuron.rules import UNIT, PairRule
from ...dialects.neuron.weights import Matrix
from ...dialects.spinnaker import (
    DECAY_BITS,
    FIXED_RULES,
    FRACTION_BITS,
    MOST_WEIGHT,
    TRACE_BITS,
    WEIGHT_BITS,
    Cell,
    Currents,
    Fixed,
    FixedRule,
    Float,
    extremes,
    fullest_buffers,
)
from ...dialects.syntax import dictionary, integer
from ...lowering.analysis.rest import is_clock
from ...lowering.mapping.layout import wiring_of
from ...lowering.mapping.wiring import Wiring
from ...lowering.neuron import algebra
from ...lowering.neuron.networks import has_chip_ops
from ...lowering.quantise.fitting import level_for_bias
from ...lowering.quantise.formats import Integers
from ...lowering.quantise.judging import enforce, judge_weights
from ...lowering.quantise.layers import absorb_gains
from ...lowering.quantise.quantiser import Quantised, Quantiser
from ...lowering.quantise.rounding import Block
from ...lowering.rewriting import ChipPass
from ...support.diagnostics import NmcError, UsageError
from ...targets import target_of
from ...targets.schema import Spinnaker

LEVEL_BITS = 20
"""A threshold or a step's input takes this many of a state's 31 bits. The rest is headroom."""


def section_of(network: NetworkOp) -> Spinnaker:
    return target_of(network).spinnaker or Spinnaker()


def cell_of(network: NetworkOp) -> type[Cell]:
    return Float if section_of(network).arithmetic == "float32" else Fixed


def highest_level(op: Population) -> Tensor:
    """For each neuron, the largest in size of its parameters that are voltages."""
    keys = Currents.LEVELS if isinstance(op.model, Currents) else ("threshold",)
    return np.max([abs(op.param(key)) for key in keys], axis=0)


class RingQuantiser(Quantiser):
    """Rounds weights so that a step's sum fits a ring buffer. Plastic ones count as bounds."""

    def __init__(
        self, op: Population, edges: list[Projection], wiring: Wiring, sigma: float | None
    ) -> None:
        self.op, self.sigma, self.ring = op, sigma, cell_of(wiring.network).RING
        self.gain = op.param("gain") * op.param("syn_gain")
        self.learns = any(edge.is_plastic for edge in edges)
        listed = [(edge, Sparse.of(matrix)) for edge in edges for matrix in extremes(edge)]
        exact = [
            algebra.scale_rows(weights, self.gain * 2.0**edge.exponent, dtype=np.float64)
            for edge, weights in listed
        ]
        self.matrices = [weights.matrix() for weights in exact]
        self.rates = [wiring.rates[wiring.spans[edge.pre]] for edge, _ in listed]
        self.clocked = [is_clock(wiring.sources[edge.pre]) for edge, _ in listed]
        blocks = [Block.of(weights, diffuse=True) for weights in exact]
        super().__init__(blocks, Integers.within(MOST_WEIGHT), op.size)

    def limit(self) -> Tensor:
        """The greatest power of two at which the weights, their sum and the threshold fit."""
        load = fullest_buffers(self.matrices, self.outputs)
        if self.sigma is not None and self.matrices:
            load = np.minimum(load, self._likely_input(self.sigma))
        level = highest_level(self.op) / max(2**LEVEL_BITS, self.ring)
        unit = np.max([load / self.ring, level, self.peaks() / MOST_WEIGHT], axis=0)
        return 2.0 ** -np.ceil(np.log2(np.where(unit > 0, unit, 1)))

    def allowed(self, scale: Tensor) -> Tensor:
        if self.learns:
            # A rule counts in the same steps for all its targets.
            return (scale * self.gain).min() / self.gain
        biases = (matrix.sum(axis=1) for matrix in compress(self.matrices, self.clocked))
        bias, threshold = sum(biases, np.zeros(self.outputs)), self.op.param("threshold")
        if bias.any() and threshold.min() > 0:
            return level_for_bias(threshold * scale, bias / threshold, 1) / threshold
        return scale

    def excess(self, result: Quantised, attempt: int) -> Tensor:
        load = fullest_buffers((weights.matrix() for weights in result.weights), self.outputs)
        return np.where((load > self.ring) & (self.sigma is None), 2, 1)

    def _likely_input(self, sigma: float) -> Tensor:
        """The fuller buffer's mean plus `sigma` deviations, were the sources independent."""
        bounds: list[Tensor] = []
        for sign in (1, -1):
            signed = ((sign * matrix).maximum(0) for matrix in self.matrices)
            parts = list(zip(signed, self.rates, strict=True))
            mean = np.sum([part @ p for part, p in parts], axis=0)
            variance = np.sum([part.power(2) @ (p * (1 - p)) for part, p in parts], axis=0)
            bounds.append(mean + sigma * np.sqrt(variance))
        return np.maximum(*bounds)


def _count_in_weights(op: Population, scale: Tensor) -> None:
    levels = {key: Array.per_neuron(op.param(key) * scale) for key in Currents.LEVELS}
    op.parameters = dictionary(op.params | levels)
    for variable in (*Currents.CURRENTS, "voltage"):
        op.rescale(variable, 1 / scale)


@dataclass
class ScalePopulation(RewritePattern):
    """Round the weights into a population, and count its levels in the same steps."""

    wiring: Wiring
    sigma: float | None
    strict: bool

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: PopulationOp, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op.model, Lif | RefractoryLif | Currents):
            # The weights into a model in fixed point are whole already, even those of a relay.
            for edge in self.wiring.incoming[op.symbol] if i32 == op.model.NUMBER else ():
                edge.precision = integer(WEIGHT_BITS)
            return
        has_two = isinstance(op.model, Currents)
        if left := [k for k in ("bias", "drift", "v_reset") if k in op.params and not has_two]:
            raise NmcError(f"@{op.symbol} has a {left[0]}", hint="run --normalise-neurons first")
        edges = self.wiring.incoming[op.symbol]
        fixed = [edge for edge in edges if not edge.is_plastic]
        plastic = [edge for edge in edges if edge.is_plastic]
        quantiser = RingQuantiser(op, fixed + plastic, self.wiring, None if has_two else self.sigma)
        result = quantiser.quantise()
        scale = result.scale
        result = Quantised(result.exact[: len(fixed)], result.weights[: len(fixed)], scale)
        if deviation := result.deviation():
            text = f"weights rounded to fit the ring buffers, off by {deviation}"
            add_note(op, "rounding", op.symbol, text)
        for edge, whole in zip(fixed, result.weights, strict=True):
            edge.weights = algebra.from_matrix(whole.matrix().astype(np.int32))
            edge.power, edge.precision = None, integer(WEIGHT_BITS)
        if has_two:
            _count_in_weights(op, scale)
        else:
            levels = {k: op.param(k) * scale for k in ("threshold", "floor") if k in op.params}
            absorb_gains(op, 1 / scale, **levels)
        if fixed:
            self._judge(op, result, quantiser)
        round_plastic(plastic, op.size, float(1 / (scale[0] * quantiser.gain[0])))
        rewriter.notify_op_modified(op)

    def _judge(self, op: Population, result: Quantised, quantiser: RingQuantiser) -> None:
        exact = [algebra.scale_rows(weights, result.scale).matrix() for weights in result.exact]
        rounded = [weights.matrix() for weights in result.weights]
        is_bias = np.repeat(quantiser.clocked[: len(exact)], [matrix.shape[1] for matrix in exact])
        # States round to nearest, in the steps that the largest level leaves them.
        ring, threshold = quantiser.ring, op.param("threshold")
        lost = 2.0 ** (np.ceil(np.log2(max(ring, threshold.max()))) - LEVEL_BITS - 1)
        enforce(
            op,
            judge_weights(op, exact, rounded, is_bias, lost if ring == Fixed.RING else 0),
            strict=self.strict,
            cause="its largest weights, and the sum that a ring buffer must hold, leave steps of "
            f"{1 / max(np.median(threshold), 1e-30):.2g} thresholds",
            remedy="clip its largest weights, or choose a chip with wider numbers",
        )


@dataclass(frozen=True)
class ScaleBuffers(ChipPass):
    """Round weights to 16 bits, in steps as fine as each neuron's ring buffers allow.

    The buffers hold what arrives if all sources fire at once. With `sigma` they hold the mean input
    plus that many standard deviations, which gives finer weights but may saturate. A rounding that
    grossly changes a layer's rates is refused if `strict`, and else warned of.
    """

    name = "spinnaker-scale-buffers"
    needs, leaves = (NETWORK, FIXED_POINT, MAPPED), (FIXED_POINT,)
    exact: ClassVar[bool] = False
    sigma: float | None = None
    strict: bool = False

    def patterns(self, network: NetworkOp) -> Sequence[RewritePattern]:
        if has_chip_ops(network):
            return []
        if self.sigma is not None and (self.sigma < 0 or cell_of(network) is Float):
            raise UsageError(
                f"expected a ring_sigma of 0 or more and s16.15 neurons, found {self.sigma:g} and "
                f"{section_of(network).arithmetic}"
            )
        return [ScalePopulation(wiring_of(network), self.sigma, self.strict)]


def plastic_weights(matrix: Matrix) -> Weights:
    """A plastic matrix as weights. One with gaps stays sparse, as every dense entry would learn."""
    return (
        algebra.from_matrix(matrix) if matrix.nnz == math.prod(matrix.shape) else Sparse.of(matrix)
    )


def _store(op: Projection, matrix: Matrix) -> None:
    op.weights = plastic_weights(matrix.astype(np.int32))
    op.power, op.precision = None, integer(WEIGHT_BITS)


def _round_rewards(rewards: Sequence[Projection], size: int) -> float:
    """Round the weights of reward projections. Gives the reward that a weight of 1 brings."""
    matrices = [algebra.real_weights(op).matrix().astype(np.float64) for op in rewards]
    unit = 2.0 ** math.ceil(math.log2(fullest_buffers(matrices, size).max() / MOST_WEIGHT or 1))
    for op, matrix in zip(rewards, matrices, strict=True):
        exact = matrix.data / unit
        matrix.data = np.sign(exact) * np.maximum(np.rint(abs(exact)), 1)
        if np.any(matrix.data != exact):
            add_note(op, "rounding", op.post, f"rewards rounded to multiples of {unit:.3g}")
        _store(op, matrix)
    return unit


def round_plastic(edges: Sequence[Projection], size: int, unit: float) -> None:
    """Count the plastic weights into one population, and their rules, in steps of `unit`."""
    reward = _round_rewards([op for op in edges if op.is_reward], size)
    for op in edges:
        if not isinstance(given := op.rule, PairRule):
            continue
        factor = 2.0**op.exponent / unit
        settings = given.scaled(factor).settings
        low = round(settings["w_min"])
        high = max(round(settings["w_max"]), low + 1)
        if given.REWARDED:
            settings |= {key: settings[key] * reward for key in ("a_plus", "a_minus")}
        op.attributes[PLASTICITY] = given.of(**(settings | {"w_min": low, "w_max": high}))
        matrix = op.weights.matrix().astype(np.float64)
        whole = np.clip(np.rint(matrix.data * factor), low, high)
        # The mapper takes a zero for no synapse.
        matrix.data = np.where(whole, whole, 1 if high > 0 else -1)
        _store(op, matrix)
        text = f"plastic weights start at one of {high - low} steps, and not at zero"
        add_note(op, "rounding", op.post, text)


def in_fixed_point(rule: PairRule, dt: float) -> FixedRule:
    largest = max(abs(rule["a_plus"]), abs(rule["a_minus"])) or 1
    exponent = max(math.ceil(math.log2(largest)) + FRACTION_BITS - TRACE_BITS, -62)
    settings = rule.settings
    return FIXED_RULES[rule.KIND].of(
        exponent=exponent,
        **{key: settings[key] for key in ("w_min", "w_max", UNIT) if key in settings},
        **{k: round(rule[k] * 2.0 ** (FRACTION_BITS - exponent)) for k in ("a_plus", "a_minus")},
        **{
            key.replace("tau", "decay"): round(math.exp(-dt / tau) * 2**DECAY_BITS)
            for key, tau in settings.items()
            if key.startswith("tau")
        },
    )
