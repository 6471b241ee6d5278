"""Turning a network of one chip's integer neurons into floats, so that another target takes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects.arrays import Array
from ...dialects.levels import FIXED_POINT, NETWORK, TENSOR
from ...dialects.meta import add_note, module_of
from ...dialects.neuron import Defined, InputOp, ModelOp, NetworkOp, Population, Projection, Signal
from ...dialects.neuron.library import without_neutral
from ...dialects.neuron.models import Floats
from ..rewriting import NetworkPass, apply_patterns
from . import algebra


@dataclass
class Lift(RewritePattern):
    """Gives a population its float model, a projection float weights, and an input any range."""

    floats: Mapping[str, Floats]

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: InputOp | Population | Projection, rewriter: PatternRewriter, /
    ) -> None:
        if isinstance(op, InputOp):
            rewriter.replace(op, InputOp(op.symbol, Signal.of(op.signal.shape)))
        elif isinstance(op, Projection):
            gains = np.broadcast_to(self.floats[op.post].gain, op.weights.shape[0])
            op.weights = algebra.scale_rows(algebra.real_weights(op), gains)
            op.power = op.precision = None
        else:
            model, numbers, _ = self.floats[op.symbol]
            params = {key: Array.per_neuron(values) for key, values in numbers.items()}
            params = without_neutral(params) if model.LINEAR else params
            rewriter.replace(op, type(op)(op.symbol, op.signal.shape, model, params))


@dataclass(frozen=True)
class LiftNeurons(NetworkPass):
    """Replace a network's integer neurons, such as a netx file's, by those that they stand for.

    States keep their units, and are no longer rounded, wrapped or clipped.
    """

    name = "lift-neurons"
    needs, leaves = (NETWORK, FIXED_POINT, TENSOR), (NETWORK,)
    exact: ClassVar[bool] = False
    keeps_rules = True

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        floats: dict[str, Floats] = {}
        for op in network.all(Population):
            params = {key: array.values.astype(np.float64) for key, array in op.params.items()}
            if op.lag or op.origin or not (found := op.model.in_floats(params)):
                return
            floats[op.symbol] = found
        module = module_of(network)
        known = {op.model for op in module.ops if isinstance(op, ModelOp)}
        for model in dict.fromkeys(found.model for found in floats.values()):
            if isinstance(model, Defined) and model not in known:
                rewriter.insert(model.definition.clone(), InsertPoint.at_start(module.body.block))
        apply_patterns(network, Lift(floats))
        if floats:
            text = "its integer neurons are taken as the float ones that they stand for"
            add_note(network, "rounding", network.sym_name.data, text)
