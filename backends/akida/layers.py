"""Finding the layers of a tensor model: weights, with the linear ops and the ReLU around them."""

import math
from dataclasses import dataclass, field

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...dialects import akida, nn
from ...dialects.neuron import Conv, Dense, Weights
from ...dialects.ports.tensors import keeps_rows
from ...lowering.neuron import algebra
from ...lowering.spiking.layers import WEIGHTED, Forms, Plan, is_linear

_MOST_WEIGHTS = 1 << 23


@dataclass(eq=False)
class WeightedLayer:
    """`ops` lead from `input` to `sums`. `link` leads to `input` from the ReLU of `before`."""

    name: str
    ops: list[Operation]
    input: SSAValue
    sums: SSAValue
    ceiling: float = math.inf
    before: "WeightedLayer | None" = None
    pool: nn.MaxPool2dOp | None = None
    link: list[Operation] = field(default_factory=list[Operation])
    """The linear ops between that ReLU, or else the `pool` after it, and `input`."""


class LayerFinder:
    def __init__(self, function: FuncOp) -> None:
        plan = Plan(function)
        self._constants = plan.constants
        relus = {relu.input: relu for relu in plan.layers.values() if relu.input.has_one_use()}
        self.all: list[WeightedLayer] = []
        activations: dict[SSAValue, WeightedLayer] = {}
        for op in function.body.ops:
            if isinstance(op, WEIGHTED) and (value := self._operand(op)) is not None:
                kind = "conv" if isinstance(op, nn.Conv2dOp) else "dense"
                self.all.append(layer := self._grown(f"{kind}{len(self.all) + 1}", op, value))
                self._link(layer, activations)
                if relu := relus.get(layer.sums):
                    activations[relu.output], layer.ceiling = layer, relu.ceiling
        self.forms = Forms(self._constants, self._rows())

    def _operand(self, op: Operation) -> SSAValue | None:
        """The one operand that varies, if `op` is linear."""
        variables = [value for value in op.operands if value not in self._constants]
        return variables[0] if len(variables) == 1 and is_linear(op, self._constants) else None

    def _grown(self, name: str, op: Operation, value: SSAValue) -> WeightedLayer:
        ops = [op]
        while (user := ops[-1].results[0].get_user_of_unique_use()) is not None:
            if not isinstance(user, nn.BinaryOp | nn.ReshapeOp) or self._operand(user) is None:
                break
            if math.prod(nn.shape_of(user.result)) != math.prod(nn.shape_of(op.results[0])):
                break
            ops.append(user)
        return WeightedLayer(name, ops, value, ops[-1].results[0])

    def _link(self, layer: WeightedLayer, activations: dict[SSAValue, WeightedLayer]) -> None:
        value, link, pool = layer.input, list[Operation](), None
        while value.has_one_use() and isinstance(op := value.owner, Operation):
            if value in activations:
                layer.before, layer.pool, layer.link = activations[value], pool, link
                return
            if isinstance(op, nn.MaxPool2dOp) and op.window == akida.POOL and pool is None:
                pool, value = op, op.input
            elif isinstance(op, WEIGHTED) or (operand := self._operand(op)) is None:
                return
            elif pool is None or isinstance(op, nn.ReshapeOp):
                link, value = link if pool else [op, *link], operand
            else:
                return

    def _rows(self) -> int:
        """The size of the first axis, if all layers treat each entry along it alike."""
        ops = [op for layer in self.all for op in (*layer.link, *layer.ops)]
        values = [self._operand(op) or op.operands[0] for op in ops]
        counts = {nn.shape_of(value)[:1] for value in values}
        if len(counts) != 1 or () in counts:
            return 1
        kept = all(keeps_rows(op, [value]) for op, value in zip(ops, values, strict=True))
        return counts.pop()[0] if kept else 1

    def weights(self, layer: WeightedLayer, *, linked: bool) -> Conv | Weights:
        """From the layer's input to its sums; if `linked`, from the start of its link."""
        ops = [*layer.link, *layer.ops] if linked else layer.ops
        start = self._operand(ops[0])
        assert start is not None
        form = self.forms.source(start)
        for op in ops:
            form = self.forms.after(op, dict.fromkeys(op.operands, form))
        weights = form.terms[0][1]
        if isinstance(weights, Conv):
            offsets = form.offset.reshape(len(weights.values), -1)
            # A filter has one threshold.
            if not np.allclose(offsets, offsets[:, :1], atol=1e-6 * abs(offsets).max()):
                return algebra.from_matrix(weights.matrix())
        return weights


def in_full(weights: Weights) -> Dense | None:
    """As a matrix, unless that alone would fill most of the chip."""
    if math.prod(weights.shape) > _MOST_WEIGHTS:
        return None
    return weights if isinstance(weights, Dense) else algebra.dense(weights.matrix().toarray())
