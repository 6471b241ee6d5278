"""Finding the ReLU layers of a tensor model, and the linear ops before each as weights."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import nn
from ...dialects.arrays import Shape, Tensor
from ...dialects.device import REASON
from ...dialects.neuron import Conv, Weights
from ...dialects.neuron.weights import sparse_module
from ...dialects.ports.tensors import keeps_rows
from ...dialects.window import Window
from ...interpreter import kernels
from ...interpreter.evaluation import can_evaluate, evaluate, keywords_of
from ..neuron import algebra
from ..neuron.ssm_to_neuron import as_image, convolution, pooling
from ..tensor.fusion import unfuse

WEIGHTED = nn.LinearOp, nn.MatmulOp, nn.Conv2dOp
_MOVES = nn.TransposeOp, nn.SliceOp, nn.BroadcastOp, nn.GatherOp, nn.ConcatOp


def is_linear(op: Operation, constants: Mapping[SSAValue, Tensor]) -> bool:
    fixed = [value in constants for value in op.operands]
    match op:
        case nn.LinearOp() | nn.Conv2dOp() | nn.GatherOp():
            return fixed[1]
        case nn.DivOp():
            return fixed[1] and bool(constants[op.rhs].all())
        case nn.MulOp():
            return any(fixed)
        case nn.MatmulOp():
            return any(constants[v].ndim == 2 for v in op.operands if v in constants)
        case nn.AddOp() | nn.SubOp() | nn.ReshapeOp() | nn.ReduceSumOp():
            return True
        case _:
            return isinstance(op, (*_MOVES, nn.SumPool2dOp, nn.AvgPool2dOp))


@dataclass(frozen=True)
class Affine:
    """An affine function: `offset`, plus each source times its weights."""

    terms: list[tuple[SSAValue, Weights]]
    offset: Tensor

    def then(self, outer: Weights) -> "Affine":
        terms = [(source, algebra.compose(outer, inner)) for source, inner in self.terms]
        moved = algebra.times(outer, self.offset) if self.offset.any() else np.zeros(outer.shape[0])
        return Affine(terms, moved)

    def plus(self, other: "Affine") -> "Affine":
        terms = list(self.terms)
        for source, weights in other.terms:
            for index, (earlier, first) in enumerate(terms):
                if earlier is source and (total := algebra.add(first, weights)) is not None:
                    terms[index] = source, total
                    break
            else:
                terms.append((source, weights))
        return Affine(terms, self.offset + other.offset)


@dataclass(frozen=True)
class Forms:
    """Turns linear ops into weights over one row, of `rows` that are all treated alike."""

    constants: Mapping[SSAValue, Tensor]
    rows: int

    def shape(self, value: SSAValue) -> Shape:
        shape = nn.shape_of(value)
        return shape if self.rows == 1 else (1, *shape[1:])

    def size(self, value: SSAValue) -> int:
        return math.prod(self.shape(value))

    def source(self, value: SSAValue) -> Affine:
        size = self.size(value)
        return Affine([(value, algebra.diagonal(1, size))], np.zeros(size))

    def after(self, op: Operation, forms: Mapping[SSAValue, Affine]) -> Affine:
        """The form of a linear op's result, from those of its operands."""
        result = op.results[0]
        total = Affine([], self._offset(op))
        for index, value in enumerate(op.operands):
            if value not in self.constants:
                weights = self._weights(op, index)
                total = total.plus(forms[value] if weights is None else forms[value].then(weights))
        assert total.offset.size == self.size(result)
        return total

    def _first_row(self, values: Tensor, like: SSAValue) -> Tensor:
        return np.broadcast_to(values, nn.shape_of(like)).flat[: self.size(like)]

    def _offset(self, op: Operation) -> Tensor:
        if not isinstance(op, nn.AddOp | nn.SubOp | nn.ConcatOp):
            return np.zeros(self.size(op.results[0]))
        given = [self.constants.get(v, np.zeros(nn.shape_of(v), np.float32)) for v in op.operands]
        (values,) = kernels.evaluate(op.name, given, keywords_of(op))
        return self._first_row(values, op.result).astype(np.float64)

    def _weights(self, op: Operation, index: int) -> Weights | None:
        """From one operand to the result. None leaves it as it is."""
        value, result = op.operands[index], op.results[0]
        shape, eye = self.shape(value), sparse_module().eye_array
        match op:
            case nn.ReshapeOp():
                return None
            case nn.BinaryOp():
                factors = self._first_row(self._factor(op, index), result)
                if shape == self.shape(result) and np.all(factors == 1):
                    return None
                places = self._first_row(self._places(value), result)
                return algebra.selection(places, self.size(value), factors)
            case nn.LinearOp():
                return _repeated(self.constants[op.weight], math.prod(shape[:-1]), 1)
            case nn.MatmulOp() if index == 0:
                return _repeated(self.constants[op.rhs].T, math.prod(shape[:-1]), 1)
            case nn.MatmulOp():
                return _repeated(self.constants[op.lhs], math.prod(shape[:-2]), shape[-1])
            case nn.Conv2dOp():
                return convolution(op, shape, self.constants[op.kernel])
            case nn.PoolOp():
                return pooling(op, shape)
            case nn.ReduceSumOp():
                before, count = math.prod(shape[: op.dimension]), shape[op.dimension]
                return _repeated(
                    np.ones((1, count), np.float32), before, math.prod(shape[op.dimension + 1 :])
                )
            case _:
                places = self._moved(op, index)
                return _by_channel(places, shape) or algebra.from_matrix(
                    eye(self.size(value) + 1, self.size(value), dtype=np.float32).tocsr()[places]
                )

    def _factor(self, op: nn.BinaryOp, index: int) -> Tensor:
        if isinstance(op, nn.AddOp | nn.SubOp):
            return np.array(-1 if index and isinstance(op, nn.SubOp) else 1)
        other = self.constants[op.operands[1 - index]]
        return 1 / other if isinstance(op, nn.DivOp) else other

    def _places(self, value: SSAValue) -> Tensor:
        flat = np.arange(self.size(value)).reshape(self.shape(value))
        return np.broadcast_to(flat, nn.shape_of(value))

    def _moved(self, op: Operation, index: int) -> Tensor:
        """Where in one operand each element of the result comes from, or -1."""
        given = [np.broadcast_to(-1, nn.shape_of(value)) for value in op.operands]
        given[index] = self._places(op.operands[index])
        if isinstance(op, nn.GatherOp):
            given[1] = self.constants[op.indices]
        moved = kernels.KERNELS[op.name](*given, **keywords_of(op))
        return self._first_row(moved, op.results[0]).astype(np.int64)


def _repeated(matrix: Tensor, before: int, after: int) -> Weights:
    """A matrix along the middle axis of [before, columns, after]."""
    if before == after == 1:
        return algebra.dense(np.ascontiguousarray(matrix))
    sparse = sparse_module()
    whole = sparse.kron(sparse.kron(sparse.eye_array(before), matrix), sparse.eye_array(after))
    return algebra.from_matrix(whole.tocsr().astype(np.float32))


def _by_channel(places: Tensor, shape: Shape) -> Conv | None:
    """Moving whole channels, as a 1x1 kernel, so that a convolution after it stays one."""
    if len(shape) < 4 or places.size % (pixels := math.prod(shape[-2:])) or pixels == 1:
        return None
    table, image = places.reshape(-1, pixels), as_image(shape)
    channel = table[:, :1] // pixels
    if not np.array_equal(table, np.where(channel < 0, -1, channel * pixels + np.arange(pixels))):
        return None
    kernel = (channel == np.arange(image[0])).astype(np.float32)
    return Conv.of(kernel[:, :, None, None], image, Window((1, 1)))


@dataclass(frozen=True, eq=False)
class ReluLayer:
    """A ReLU that becomes neurons. Its `output` is its `input`, clipped to 0..`ceiling`."""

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
        self.layers: dict[SSAValue, ReluLayer] = {}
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
        """Move each ReLU before the max pool that feeds it, so that it follows its weights."""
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
            self.layers[output] = ReluLayer(f"relu{self._rectifiers}", op, value, output, ceiling)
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

    def synapses_of(self, layer: ReluLayer) -> list[Operation]:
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

    def sources_of(self, layer: ReluLayer) -> list[SSAValue]:
        """What a layer's synapses start from: other layers, and values that the host gives."""
        ops = self.synapses_of(layer)
        made = {op.results[0] for op in ops}
        read = (layer.input, *(value for op in ops for value in op.operands))
        return [value for value in read if value not in made and value not in self.constants]

    def form_of(self, layer: ReluLayer) -> Affine:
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
