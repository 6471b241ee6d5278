"""The passes that bring a float model to loops over integers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import IntAttr, ModuleOp, StringAttr
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import nn, ssm
from ...dialects.arrays import Array
from ...dialects.casm.neurons import DECAY_BITS, FixedNeuron
from ...dialects.levels import ANY_NETWORK, LOOPS, TENSOR
from ...dialects.meta import calibration_of
from ...dialects.models import networks_in
from ...dialects.neuron import (
    AlwaysOn,
    Lif,
    NetworkOp,
    Population,
    PopulationOp,
    Projection,
    Transform,
)
from ...lowering.quantise.judging import round_fraction
from ...lowering.rewriting import NetworkPass, Pass, apply_patterns
from ...lowering.tensor.decompose import decompose
from ...lowering.tensor.fusion import unfuse
from ...lowering.tensor.networks import ConvertNeuronToNn
from ...support.diagnostics import NmcError
from .write_once.networks import NetworkToLoops
from .write_once.tensors import TensorsToLoops


def _only_spikes(network: NetworkOp) -> bool:
    models = (op.model for op in network.all(Population))
    return (
        all(
            isinstance(model, AlwaysOn | FixedNeuron)
            or (isinstance(model, Lif) and model.reset.data in ("zero", "subtract"))
            for model in models
        )
        and not network.all(Transform)
        and not any(op.is_plastic for op in network.all(Projection))
    )


@dataclass(frozen=True)
class Legalise(Pass):
    """Write a network as ops on tensors, unless it has only plain spiking neurons."""

    name = "casm-legalise"
    leaves = (TENSOR,)
    approximate: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        networks = networks_in(op)
        fractions = any(np.any(array.values % 1.0) for array in calibration_of(op).values())
        if fractions or not (networks and all(map(_only_spikes, networks))):
            ConvertNeuronToNn(self.approximate).apply(ctx, op)


def _integer_parameters(op: Population) -> dict[str, Array]:
    params: dict[str, Array] = {}
    for key in op.params:
        is_decay, rounded = key.endswith("decay"), op.param(key)
        if key not in FixedNeuron.OPTIONAL or (not is_decay and np.any(rounded % 1)):
            raise NmcError(f"@{op.symbol} has a float '{key}'", op, hint="run --quantise first")
        rounded = round_fraction(op, key, DECAY_BITS) if is_decay else rounded
        if abs(rounded).max() >= 2**31:
            raise NmcError(f"the '{key}' of @{op.symbol} exceeds 32 bits in fixed point", op)
        params[key] = Array.per_neuron(rounded, np.int32)
    return params


class ToFixedNeuron(RewritePattern):
    """Gives a population of LIF neurons, or a clock, the model `#casm.neuron`."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: PopulationOp, rewriter: PatternRewriter, /) -> None:
        if isinstance(old := op.model, Lif):
            model = FixedNeuron(old.reset, old.max_spikes)
        elif isinstance(old, AlwaysOn):
            model = FixedNeuron(StringAttr("always_on"), IntAttr(1))
        else:
            return
        params = _integer_parameters(op)
        new = PopulationOp(op.symbol, op.signal.shape, model, params, origin=op.origin)
        new.tier = op.tier
        rewriter.replace(op, new)


@dataclass(frozen=True)
class RoundNeurons(NetworkPass):
    """Give the neurons of a quantised network integer states, and decays of 20 bits."""

    name = "casm-round-neurons"
    leaves = ()
    exact: ClassVar[bool] = False

    def patterns(self, network: NetworkOp) -> Sequence[RewritePattern]:
        return [ToFixedNeuron()]


@dataclass(frozen=True)
class ConvertToWriteOnce(Pass):
    """Write a model as integer loops that store to each cell once, and skip inputs that are zero.

    Tensors become numbers of 32 bits, `fraction_bits` of them behind the point.
    """

    name = "convert-to-write-once"
    needs, leaves = (*ANY_NETWORK, TENSOR), (LOOPS,)
    exact: ClassVar[bool] = False
    fraction_bits: int = 16

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        self.check_ranges(fraction_bits=(8, 24))
        apply_patterns(op, NetworkToLoops())
        decompose(op, nn.SoftmaxOp, nn.AvgPool2dOp, ssm.CausalConvOp, ssm.HistoryOp, ssm.ScanOp)
        unfuse(op)
        apply_patterns(op, TensorsToLoops(self.fraction_bits))
