"""Neurons and delays that are off the chip, as `nn` ops."""

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import nn, ssm
from ...dialects.device import REASON
from ...dialects.neuron.models import OUTPUT
from ...dialects.tensors import Tensors
from ..tensor.neurons import neuron_update


class NeuronsToTensorOps(RewritePattern):
    """Writes neurons as `nn` ops, which keep the reason why they are off the chip."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ssm.NeuronsOp, rewriter: PatternRewriter, /) -> None:
        new = Tensors(rewriter)
        results = neuron_update(new, op.model, op.params, op.input, op.states)
        pending = [*results.values()] if REASON in op.attributes else []
        while pending:
            if (value := pending.pop()) not in op.operands and isinstance(value.owner, nn.TensorOp):
                value.owner.attributes[REASON] = op.attributes[REASON]
                pending += value.owner.operands
        rewriter.replace(op, [], [results[key] for key in (OUTPUT, *op.model.states(op.params))])


class DelayToSlices(RewritePattern):
    """A delay that is the same for all elements is a slice of the history."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ssm.DelayOp, rewriter: PatternRewriter, /) -> None:
        if not op.steps.values.ndim:
            new, shape, steps = Tensors(rewriter), nn.shape_of(op.input), int(op.steps.values)
            line = new.concat([new.reshape(op.input, (1, *shape)), op.history], 0)
            delayed = new.reshape(new.slice(line, 0, steps, None), shape)
            rewriter.replace(op, [], [delayed, new.slice(line, 0, 0, -1)])
