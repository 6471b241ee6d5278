"""Neurons and delays that are off the chip, as `nn` ops."""

from xdsl.ir import Operation, SSAValue

from ...dialects import nn, ssm
from ...dialects.neuron.models import OUTPUT
from ...dialects.tensors import Tensors
from ..spiking.reasons import REASON
from ..tensor.neurons import neuron_update


def _neurons(new: Tensors, op: ssm.NeuronsOp) -> list[SSAValue]:
    results = neuron_update(new, op.model, op.params, op.input, op.states)
    pending = [*results.values()] if REASON in op.attributes else []
    while pending:
        if (value := pending.pop()) not in op.operands and isinstance(value.owner, nn.TensorOp):
            value.owner.attributes[REASON] = op.attributes[REASON]
            pending += value.owner.operands
    return [results[key] for key in (OUTPUT, *op.model.states(op.params))]


def as_tensor_ops(new: Tensors, op: Operation) -> list[SSAValue] | None:
    """A rule for `apply_rules`. Delays that differ between elements are left to `decompose`."""
    if isinstance(op, ssm.NeuronsOp):
        return _neurons(new, op)
    if isinstance(op, ssm.DelayOp) and not op.steps.values.ndim:
        shape, steps = nn.shape_of(op.input), int(op.steps.values)
        line = new.concat([new.reshape(op.input, (1, *shape)), op.history], 0)
        return [new.reshape(new.slice(line, 0, steps, None), shape), new.slice(line, 0, 0, -1)]
    return None
