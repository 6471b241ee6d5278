"""Plastic projections: their integer weights, their rewards, and their rules in fixed point."""

import math
from collections.abc import Sequence

import numpy as np

from ...dialects.meta import add_note
from ...dialects.neuron import Projection, Sparse, Weights
from ...dialects.neuron.projections import PLASTICITY
from ...dialects.neuron.rules import UNIT, PairRule
from ...dialects.neuron.weights import Matrix
from ...dialects.spinnaker import fullest_buffers
from ...dialects.spinnaker.models import DECAY_BITS, FRACTION_BITS, MOST_WEIGHT, WEIGHT_BITS
from ...dialects.spinnaker.rules import FIXED_RULES, TRACE_BITS, FixedRule
from ...dialects.syntax import integer
from ...lowering.neuron import algebra


def plastic_weights(matrix: Matrix) -> Weights:
    """Every entry of a dense matrix would learn, so one with gaps stays sparse."""
    return (
        algebra.from_matrix(matrix) if matrix.nnz == math.prod(matrix.shape) else Sparse.of(matrix)
    )


def _store(op: Projection, matrix: Matrix) -> None:
    op.weights = plastic_weights(matrix.astype(np.int32))
    op.power, op.precision = None, integer(WEIGHT_BITS)


def _round_rewards(rewards: Sequence[Projection], size: int) -> float:
    """Gives the reward that a weight of 1 brings."""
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
