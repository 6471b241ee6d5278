"""Finding the ReLU layers of a tensor model, and the linear ops that lead to each."""

import math
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import nn
from ...dialects.arrays import Tensor
from ...dialects.device import REASON
from ...dialects.ports.rows import keeps_rows
from ...interpreter.evaluation import can_evaluate, evaluate
from ..tensor.fusion import unfuse
from .linear import WEIGHTED, Affine, Forms, is_linear


@dataclass(frozen=True, eq=False)
class Layer:
    """`output` is `input`, held within 0..`ceiling`."""

    name: str
    relu: Operation
    input: SSAValue
    output: SSAValue
    ceiling: float


class Plan:
    """Which ops of a function become neurons and synapses. Making it unfuses the function.

    A ReLU that has been given a reason stays on the host.
    """

    def __init__(self, function: FuncOp) -> None:
        unfuse(function)
        self.function = function
        self.constants = _constants(function)
        self._rectify_before_pooling()
        self.layers: dict[SSAValue, Layer] = {}
        self._sums: set[SSAValue] = set()
        """The values that synapses can carry, being weighted sums or layers."""
        self._rectifiers = 0
        for op in function.body.ops:
            self._visit(op)
        self.forms = Forms(self.constants, self._rows())

    def _rectified(self, op: Operation) -> SSAValue | None:
        if isinstance(op, nn.ReluOp):
            return op.operands[0]
        bound = self._bound(op) if isinstance(op, nn.MaximumOp) else None
        return bound[0] if bound and bound[1] == 0 else None

    def _bound(self, op: Operation) -> tuple[SSAValue, float] | None:
        """The variable and the one number that an op compares."""
        for value, other in (op.operands, op.operands[::-1]):
            limit = self.constants.get(other)
            keeps_shape = value.type == op.results[0].type
            if limit is not None and limit.min() == limit.max() and keeps_shape:
                return value, float(limit.max())
        return None

    def _rectify_before_pooling(self) -> None:
        """The two commute, and a ReLU that follows its weights directly can be neurons."""
        for op in list(self.function.body.ops):
            value = self._rectified(op) if isinstance(op, nn.ReluOp) else None
            pool = value.owner if value and value.has_one_use() else None
            if isinstance(pool, nn.MaxPool2dOp) and pool.input not in self.constants:
                relu = nn.ReluOp.of(pool.input)
                relu.location, relu.attributes = op.location, dict(op.attributes)
                Rewriter.insert_op(relu, InsertPoint.before(pool))
                pool.operands = [relu.result]
                Rewriter.replace_op(op, [], [pool.result])

    def _visit(self, op: Operation) -> None:
        variables = [value for value in op.operands if value not in self.constants]
        if not variables or not op.results or op.results[0] in self.layers:
            return
        self._rectifiers += (value := self._rectified(op)) is not None
        if value in self._sums and REASON not in op.attributes:
            assert value is not None
            output, ceiling = self._capped(op.results[0])
            self.layers[output] = Layer(f"relu{self._rectifiers}", op, value, output, ceiling)
            self._sums.add(output)
        elif (
            REASON not in op.attributes
            and is_linear(op, self.constants)
            and (isinstance(op, WEIGHTED) or any(value in self._sums for value in variables))
        ):
            self._sums.add(op.results[0])

    def _capped(self, value: SSAValue) -> tuple[SSAValue, float]:
        user = value.get_user_of_unique_use()
        if isinstance(user, nn.MinimumOp) and (bound := self._bound(user)) and bound[1] > 0:
            return user.result, bound[1]
        return value, math.inf

    def synapses_of(self, layer: Layer) -> list[Operation]:
        """The linear ops between a layer and its sources, in order."""
        wanted, ops = {layer.input}, list[Operation]()
        for op in reversed(self.function.body.block.ops):
            result = op.results[0] if op.results else None
            if result in wanted and result in self._sums and result not in self.layers:
                wanted.update(op.operands)
                ops.append(op)
        return ops[::-1]

    def _rows(self) -> int:
        """The size of the first axis, if all layers treat each entry along it alike."""
        ops = {op for layer in self.layers.values() for op in self.synapses_of(layer)}
        counts = {nn.shape_of(value)[:1] for value in self.layers}
        for op in ops:
            variables = [value for value in op.operands if value not in self.constants]
            counts.update(nn.shape_of(value)[:1] for value in variables)
            if len(counts) > 1 or () in counts or not keeps_rows(op, variables):
                return 1
        return math.prod(counts.pop()) if len(counts) == 1 else 1

    def sources_of(self, layer: Layer) -> list[SSAValue]:
        """What a layer's synapses start from: other layers, and values that the host gives."""
        ops = self.synapses_of(layer)
        made = {op.results[0] for op in ops}
        read = (layer.input, *(value for op in ops for value in op.operands))
        return [value for value in read if value not in made and value not in self.constants]

    def form_of(self, layer: Layer) -> Affine:
        """A layer's input, as a function of its sources."""
        forms = {value: self.forms.source(value) for value in self.sources_of(layer)}
        for op in self.synapses_of(layer):
            forms[op.results[0]] = self.forms.after(op, forms)
        return forms[layer.input]


def _constants(function: FuncOp) -> dict[SSAValue, Tensor]:
    known: dict[SSAValue, Tensor] = {}
    for op in function.body.ops:
        if can_evaluate(op) and all(value in known for value in op.operands):
            known.update(
                zip(op.results, evaluate(op, [known[v] for v in op.operands]), strict=True)
            )
    return known
