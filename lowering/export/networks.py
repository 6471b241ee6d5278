"""A network of neurons as one step of ops on tensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import neuron, nn
from ...dialects.arrays import Shape
from ...dialects.levels import ANY_NETWORK, TENSOR
from ...dialects.neuron.models import OUTPUT
from ...support.diagnostics import NmcError
from ..neuron.plasticity import refuse_learning
from ..rewriting import Pass, apply_patterns
from ..tensor.networks import FOR_A_CHIP, NetworkStep, NeuronsToTensorOps, neuron_update
from ..tensor.rewriting import rewrite_tensors


class _Step(NetworkStep):
    """Writes a network's step with flat signals, and with its neurons as `nn` ops."""

    def __init__(self, network: neuron.NetworkOp) -> None:
        super().__init__(network)
        new = self.new
        for variables in self.now.values():
            variables[OUTPUT] = new.reshape(variables[OUTPUT], (-1,))
        # The signals of earlier steps, newest first.
        self.past = {
            name: self.state((depth, network.sources[name].size))
            for name, ops in network.outgoing().items()
            if (depth := max((op.delay for op in ops), default=0))
        }
        self.write_sources()
        for name, past in self.past.items():
            older = [new.slice(past, 0, 0, -1)] if nn.shape_of(past)[0] > 1 else []
            newest = new.reshape(self.now[name][OUTPUT], (1, -1))
            self.following[past] = new.concat([newest, *older], 0)

    def arriving(self, op: neuron.Projection) -> SSAValue:
        if not op.delay:
            return self.now[op.pre][OUTPUT]
        return self.new.reshape(self.new.slice(self.past[op.pre], 0, op.delay - 1, op.delay), (-1,))

    def update(self, op: neuron.Population, total: SSAValue) -> dict[str, SSAValue]:
        states = {key: self.state((op.size,)) for key in op.model.states(op.params)}
        results = neuron_update(self.new, op.model, op.params, total, [*states.values()])
        self.following.update({state: results[key] for key, state in states.items()})
        return results

    def shape_of(self, op: neuron.Transform) -> Shape:
        return (op.size,)

    def write_source(self, op: neuron.Source, incoming: Sequence[neuron.Projection]) -> None:
        if op.lag or (isinstance(op, neuron.InputOp) and op.copies is not None):
            raise NmcError(f"@{op.symbol} has a chip's timing or wiring", op, hint=FOR_A_CHIP)
        super().write_source(op, incoming)


class NetworkToStep(RewritePattern):
    """Replaces a network by a function whose `ssm.recur` takes one step of it."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: neuron.NetworkOp, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op.parent_op(), ModuleOp):
            raise NmcError("this network is one stage of a larger program", op, hint=FOR_A_CHIP)
        refuse_learning(op, "an exported model cannot")
        step, results = _Step(op), list[SSAValue]()
        if not step.outputs:
            raise NmcError("expected a network with an output or a probe", op)
        for port, recorder in zip(step.outputs, op.all(neuron.Result), strict=True):
            y = step.now[recorder.watched][recorder.variable]
            if port.origin is not None:
                if not np.array_equal(port.origin.indices, np.arange(port.size)):
                    raise NmcError(f"some neurons of '{port.name}' have been removed", recorder)
                y = step.new.add(step.new.mul(y, port.origin.unit), port.origin.offset)
            results.append(step.new.reshape(y, port.shape))
        rewriter.replace(op, step.function(results))


@dataclass(frozen=True)
class ConvertNeuronToNn(Pass):
    """Write a network as an `ssm.recur` whose step holds only `nn` ops, its neurons included."""

    name = "convert-neuron-to-nn"
    needs, leaves = (*ANY_NETWORK, TENSOR), (TENSOR,)
    approximate: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, NetworkToStep())
        rewrite_tensors(op, NeuronsToTensorOps())
