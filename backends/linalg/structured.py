"""Writing the ops of upstream's `linalg` and `tensor` dialects."""

import math
from collections.abc import Callable, Sequence
from typing import ClassVar, Self

from xdsl.builder import Builder
from xdsl.dialects import arith, scf, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    ArrayAttr,
    IndexType,
    IntegerAttr,
    TensorType,
    f32,
    i32,
)
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.rewriter import InsertPoint
from xdsl.utils.hints import isa

from ...dialects import nn, ssm
from ...dialects.arrays import Shape, Tensor
from ...dialects.dense import dense
from ...dialects.nn import shape_of
from ...dialects.scalar import Scalar
from ...dialects.syntax import integer, integers
from ...lowering.export.writer import Writer

Access = tuple[SSAValue, Sequence[int | None]]
"""A tensor, and the loop that indexes each of its axes. None stands for index 0."""


def first(x: Scalar, _: Scalar) -> Scalar:
    return x


class LinalgWriter(Writer):
    DIALECTS: ClassVar = ("linalg", "tensor", "scf", "arith", "math")

    def emit(self, op: Operation) -> SSAValue:
        return self.insert(op).results[0]

    def constant(self, values: Tensor) -> SSAValue:
        return self.emit(arith.ConstantOp(dense(values)))

    def empty(self, shape: Shape) -> SSAValue:
        return self.emit(tensor.EmptyOp([], nn.tensor(shape)))

    def fresh(self, shape: Shape) -> Access:
        return self.empty(shape), range(len(shape))

    def filled(self, shape: Shape, number: float) -> SSAValue:
        value = Scalar.constant(self.builder, number, f32).value
        return self.emit(linalg.FillOp([value], [self.empty(shape)], [nn.tensor(shape)]))

    def generic(
        self, inputs: Sequence[Access], output: Access, formula: Callable[..., Scalar]
    ) -> SSAValue:
        """`formula` takes each input's element, then the output's, whose missing loops reduce."""
        accesses = [*inputs, output]
        loops = 1 + max((k for _, axes in accesses for k in axes if k is not None), default=-1)
        types = [x.type.element_type for x, _ in accesses if isa(x.type, TensorType)]
        builder = Builder(InsertPoint.at_end(block := Block(arg_types=types)))
        block.add_op(linalg.YieldOp(formula(*(Scalar(builder, arg) for arg in block.args)).value))
        indices = [
            tuple(AffineExpr.constant(0) if k is None else AffineExpr.dimension(k) for k in axes)
            for _, axes in accesses
        ]
        kinds = [
            IteratorTypeAttr.parallel() if k in output[1] else IteratorTypeAttr.reduction()
            for k in range(loops)
        ]
        maps = [AffineMapAttr(AffineMap(loops, 0, results)) for results in indices]
        operands, into = [x for x, _ in inputs], output[0]
        return self.emit(
            linalg.GenericOp(operands, [into], Region(block), maps, kinds, [into.type])
        )

    def copied(self, x: SSAValue, into: SSAValue) -> SSAValue:
        return self.emit(linalg.CopyOp([x], [into], [into.type]))

    def reshaped(self, x: SSAValue, shape: Shape) -> SSAValue:
        """By way of one axis, which any shape can be joined into and split from."""

        def grouped(rank: int) -> ArrayAttr[ArrayAttr[IntegerAttr]]:
            return ArrayAttr([ArrayAttr([*map(integer, range(rank))])])

        if not (rank := len(shape_of(x))) or not shape:
            # xDSL refuses to expand a tensor that has no axis.
            return self.generic([(x, [None] * rank)], self.fresh(shape), first)
        if rank > 1:
            joined = tensor.CollapseShapeOp.build(
                operands=[x],
                result_types=[nn.tensor([math.prod(shape)])],
                properties={"reassociation": grouped(rank)},
            )
            x = self.emit(joined)
        if len(shape) == 1:
            return x
        return self.emit(tensor.ExpandShapeOp(x, [], grouped(len(shape)), shape, nn.tensor(shape)))

    def extracted(
        self, x: SSAValue, starts: Sequence[SSAValue | int], sizes: Shape, strides: Shape
    ) -> SSAValue:
        return self.emit(tensor.ExtractSliceOp(x, starts, sizes, strides, nn.tensor(sizes)))

    def inserted(self, into: SSAValue, x: SSAValue, starts: Sequence[SSAValue | int]) -> SSAValue:
        op = tensor.InsertSliceOp.build(
            operands=[x, into, [k for k in starts if isinstance(k, SSAValue)], [], []],
            result_types=[into.type],
            properties={
                "static_offsets": integers(
                    k if isinstance(k, int) else DYNAMIC_INDEX for k in starts
                ),
                "static_sizes": integers(shape_of(x)),
                "static_strides": integers([1] * len(starts)),
            },
        )
        return self.emit(op)

    def take(self, x: SSAValue, axis: int, index: SSAValue) -> SSAValue:
        shape = shape_of(x)
        starts = [index if k == axis else 0 for k in range(len(shape))]
        return self.extracted(x, starts, (*shape[:axis], 1, *shape[axis + 1 :]), (1,) * len(shape))

    def put(self, into: SSAValue, x: SSAValue, axis: int, index: SSAValue) -> SSAValue:
        return self.inserted(into, x, [index if k == axis else 0 for k in range(len(shape_of(x)))])

    def loop(
        self,
        count: int,
        live: SSAValue | None,
        initial: Sequence[SSAValue],
        body: Callable[[Self, SSAValue, Sequence[SSAValue]], Sequence[SSAValue]],
    ) -> Sequence[SSAValue]:
        start, limit, stride = (
            Scalar.constant(self.builder, k, IndexType()) for k in (0, count, 1)
        )
        if live is not None:
            asked = limit.emit(tensor.ExtractOp(live, [], i32)).to(IndexType())
            limit = limit.emit(arith.MinSIOp(asked.value, limit.value))
        block = Block(arg_types=[IndexType(), *(value.type for value in initial)])
        new, (index, *carried) = self.inside(block), block.args
        results = body(new, index, carried)
        # Bufferization wants each result in its argument's memory. A mere view of an argument is
        # set aside first, since that memory is about to be overwritten.
        kept = [
            new.copied(y, new.empty(shape_of(y))) if y is not x and _may_be_view(y) else y
            for x, y in zip(carried, results, strict=True)
        ]
        stored = [
            y if y is x or isinstance(y.owner, tensor.InsertSliceOp) else new.copied(y, x)
            for x, y in zip(carried, kept, strict=True)
        ]
        block.add_op(scf.YieldOp(*stored))
        return self.insert(
            scf.ForOp(start.value, limit.value, stride.value, initial, block)
        ).results


def _may_be_view(value: SSAValue) -> bool:
    while isinstance(op := value.owner, nn.ReshapeOp | nn.SliceOp | nn.BroadcastOp):
        value = op.input
    # `x + 0` and `x * 1` may yet be folded to x.
    if isinstance(op, nn.AddOp | nn.MulOp) and any(map(nn.constant_value, op.operands)):
        return any(map(_may_be_view, op.operands))
    if isinstance(op, ssm.SequenceOp):
        return shape_of(op.output)[op.time_axis] > 1
    return isinstance(op, Block | scf.ForOp)
