"""Products of spikes in a step, as neurons with two inputs, so that a chip can take them."""

from dataclasses import dataclass
from itertools import count

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects import nn, ssm
from ...dialects.device import REASON
from ...dialects.levels import TENSOR
from ...dialects.neuron import ModelOp, YieldOp
from ...dialects.tensors import Tensors
from ...targets import target_of
from ..analysis.graphs import reachable
from ..neuron.models import define
from ..rewriting import Pass, apply_patterns
from ..tensor.fusion import unfuse
from .plan import StepPlan

_KINDS = {
    nn.MulOp.name: ("product", arith.MulfOp),
    nn.MaximumOp.name: ("maximum", arith.MaximumfOp),
    nn.MinimumOp.name: ("minimum", arith.MinimumfOp),
}
_MIXING = nn.LinearOp | nn.MatmulOp | nn.Conv2dOp | ssm.DelayedLinearOp


def _is_spikes(plan: StepPlan, value: SSAValue) -> bool:
    """Whether it comes from neurons through no matrix, as `1 - spikes` does."""
    inside, starts = plan.paths([value])
    is_mixed = any(isinstance(each.owner, _MIXING) for each in inside)
    return not is_mixed and any(start.owner in plan.layers for start in starts)


def _feeds_layer(plan: StepPlan, op: Operation) -> bool:
    reads: dict[object, list[object]] = {x: [*map(plan.maker, x.operands)] for x in plan.ops}
    return op in reachable(filter(_is_layer, plan.ops), reads)


@dataclass
class ProductToNeurons(RewritePattern):
    plan: StepPlan
    taken: set[str]
    converted: int = 0

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.ElementwiseOp, rewriter: PatternRewriter, /) -> None:
        plan = self.plan
        if op.name not in _KINDS or REASON in op.attributes or plan.lies_on_loop(op):
            return
        if not all(map(plan.carries, op.operands)):
            return
        spiking = [_is_spikes(plan, value) for value in op.operands]
        if not (all(spiking) or (any(spiking) and _feeds_layer(plan, op))):
            return
        (word, kind), block = _KINDS[op.name], Block(arg_types=[f32] * 2)
        block.add_ops([result := kind(block.args[0], block.args[1]), YieldOp(result.results)])
        model = define(ModelOp(word, (), (), Region(block), inputs=("a", "b")), op, rewriter)
        name = next(name for k in count(1) if (name := f"{word}{k}") not in self.taken)
        self.taken.add(name)
        new, shape = Tensors(InsertPoint.before(op), op.location), nn.shape_of(op.result)
        a, b = (new.broadcast(value, shape) for value in op.operands)
        rewriter.replace(op, ssm.NeuronsOp(name, a, [b], model, {}))
        self.converted += 1


@dataclass(frozen=True)
class ConvertProductsToNeurons(Pass):
    """Make neurons of each product, maximum or minimum of spikes and what a chip's synapses carry.

    One on a loop is left, since the neurons cost a tick. So is one of spikes and other values that
    no layer reads.
    """

    name = "convert-products-to-neurons"
    needs, leaves = (TENSOR,), ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for model in list(op.ops):
            if isinstance(model, FuncOp) and any(map(_is_layer, model.walk())):
                unfuse(model)
                while self._convert(model):
                    pass

    def _convert(self, model: FuncOp) -> int:
        recur, takes, _ = ssm.unpack_model(model)
        plan = StepPlan(recur, dict.fromkeys(takes.values()), target_of(model))
        layers = (op.layer.data for op in recur.body.ops if isinstance(op, ssm.NeuronsOp))
        apply_patterns(recur, pattern := ProductToNeurons(plan, {*takes, *layers}))
        return pattern.converted


def _is_layer(op: Operation) -> bool:
    return isinstance(op, ssm.NeuronsOp)
