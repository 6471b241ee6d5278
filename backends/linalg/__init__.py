"""The export to upstream MLIR: `nn` and `ssm` ops become `linalg` on tensors, with scf loops."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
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
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint
from xdsl.utils.hints import isa

from ...dialects import nn, ssm
from ...dialects.arrays import Shape, Tensor
from ...dialects.dense import dense
from ...dialects.nn import shape_of
from ...dialects.scalar import Scalar, call
from ...dialects.syntax import integer, integers
from ...dialects.window import Window
from ...lowering.export import Export, Writer, known_places, place_of
from ..exported import OPTIONS, ExportBackend
from ..interface import BackendInfo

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
        """Reshape by collapsing to one axis and expanding from it, which suits any shapes."""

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


def _broadcast(given: Shape, shape: Shape) -> list[int | None]:
    """The loop for each axis of `given`, where there is one for each axis of `shape`."""
    axes = enumerate(given, len(shape) - len(given))
    return [axis if size == shape[axis] else None for axis, size in axes]


def _multiply_add(x: Scalar, y: Scalar, total: Scalar) -> Scalar:
    return total + x * y


def _steps(window: Window) -> dict[str, Any]:
    steps = {"strides": window.stride, "dilations": window.dilation}
    return {key: dense(np.array(values, np.int64)) for key, values in steps.items()}


def _padded(new: LinalgWriter, x: SSAValue, window: Window, number: float) -> SSAValue:
    if not any(window.padding):
        return x
    (*lead, rows, columns), (top, left, bottom, right) = shape_of(x), window.padding
    frame = new.filled((*lead, top + rows + bottom, left + columns + right), number)
    return new.inserted(frame, x, [0, 0, top, left])


class ConvertElementwise(RewritePattern):
    """A `generic` whose body is the formula for one element. Lone numbers go into the body."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.ElementwiseOp, rewriter: PatternRewriter, /) -> None:
        if isinstance(op.parent_op(), nn.FusedOp):
            return
        new = LinalgWriter(rewriter)
        shape = shape_of(op.result)
        known = {v: nn.constant_value(v) for v in op.operands}
        numbers = {v: a.values.item() for v, a in known.items() if a and a.values.size == 1}
        tensors = [value for value in known if value not in numbers]

        def formula(*elements: Scalar) -> Scalar:
            given = dict(zip(tensors, elements, strict=False))
            given |= {value: elements[-1].like(number) for value, number in numbers.items()}
            return op.element(*(given[value] for value in op.operands))

        inputs = [(value, _broadcast(shape_of(value), shape)) for value in tensors]
        rewriter.replace(op, [], [new.generic(inputs, new.fresh(shape), formula)])


class ConvertBroadcast(RewritePattern):
    """A `fill` for one number, and otherwise a `generic` that copies."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.BroadcastOp, rewriter: PatternRewriter, /) -> None:
        new, x, shape = LinalgWriter(rewriter), op.input, shape_of(op.result)
        if (known := nn.constant_value(x)) is not None and known.values.size == 1:
            y = new.filled(shape, known.values.item())
        else:
            y = new.generic([(x, _broadcast(shape_of(x), shape))], new.fresh(shape), first)
        rewriter.replace(op, [], [y])


class ConvertReshape(RewritePattern):
    """A `collapse_shape` to one axis, and an `expand_shape` from it."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.ReshapeOp, rewriter: PatternRewriter, /) -> None:
        rewriter.replace(op, [], [LinalgWriter(rewriter).reshaped(op.input, shape_of(op.result))])


class ConvertTranspose(RewritePattern):
    """A `transpose` into an empty tensor."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.TransposeOp, rewriter: PatternRewriter, /) -> None:
        into = LinalgWriter(rewriter).empty(shape_of(op.result))
        rewriter.replace(op, linalg.TransposeOp(op.input, into, op.order, into.type))


class ConvertSlice(RewritePattern):
    """An `extract_slice` that takes all of the other axes."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.SliceOp, rewriter: PatternRewriter, /) -> None:
        new, shape = LinalgWriter(rewriter), shape_of(op.result)
        spans = [op.indices if k == op.dimension else range(n) for k, n in enumerate(shape)]
        starts, steps = [span.start for span in spans], tuple(span.step for span in spans)
        rewriter.replace(op, [], [new.extracted(op.input, starts, shape, steps)])


class ConvertConcat(RewritePattern):
    """An `insert_slice` of each part into an empty tensor."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.ConcatOp, rewriter: PatternRewriter, /) -> None:
        new, shape = LinalgWriter(rewriter), shape_of(op.result)
        whole, starts = new.empty(shape), [0] * len(shape)
        for part in op.inputs:
            whole = new.inserted(whole, part, starts)
            starts[op.dimension] += shape_of(part)[op.dimension]
        rewriter.replace(op, [], [whole])


class ConvertGather(RewritePattern):
    """A `generic` that extracts each entry. An index that names none gives NaN."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.GatherOp, rewriter: PatternRewriter, /) -> None:
        new = LinalgWriter(rewriter)
        shape, axis, known = shape_of(op.result), op.dimension, known_places(op)
        named = range(axis, axis + len(shape_of(op.indices)))

        def entry(place: Scalar) -> Scalar:
            others = [
                place.emit(linalg.IndexOp(k)).value for k in range(len(shape)) if k not in named
            ]
            where = [*others[:axis], place.to(IndexType()).value, *others[axis:]]
            return place.emit(tensor.ExtractOp(op.input, where, f32))

        def formula(index: Scalar, _: Scalar) -> Scalar:
            if known is not None:
                return entry(index)
            valid, place = place_of(index, op.entries)
            return valid.select(entry(place.to(i32)), index.like(np.nan))

        indices = op.indices if known is None else new.constant(known)
        rewriter.replace(op, [], [new.generic([(indices, named)], new.fresh(shape), formula)])


class LinearToMatmul(RewritePattern):
    """A product by the transposed weights."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.LinearOp, rewriter: PatternRewriter, /) -> None:
        new, known = LinalgWriter(rewriter), nn.constant_value(op.weight)
        weights = new.swap(op.weight) if known is None else known.values.T
        rewriter.replace(op, [], [new.matmul(op.input, weights)])


class ConvertMatmul(RewritePattern):
    """A `matmul` if the right side is one matrix, and otherwise a `generic`."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.MatmulOp, rewriter: PatternRewriter, /) -> None:
        new = LinalgWriter(rewriter)
        shape, lhs, rhs = shape_of(op.result), shape_of(op.lhs), shape_of(op.rhs)
        if all(size == 1 for size in rhs[:-2]):
            inputs = [new.reshape(op.lhs, (-1, lhs[-1])), new.reshape(op.rhs, rhs[-2:])]
            into = new.filled((shape_of(inputs[0])[0], rhs[-1]), 0)
            y = new.emit(linalg.MatmulOp(inputs, [into], [into.type]))
            rewriter.replace(op, [], [new.reshape(y, shape)])
            return
        row, column, inner = range(len(shape) - 2, len(shape) + 1)
        accesses: Sequence[Access] = [
            (op.lhs, [*_broadcast(lhs[:-2], shape[:-2]), row, inner]),
            (op.rhs, [*_broadcast(rhs[:-2], shape[:-2]), inner, column]),
        ]
        output = new.filled(shape, 0), range(inner)
        rewriter.replace(op, [], [new.generic(accesses, output, _multiply_add)])


class ConvertConv2d(RewritePattern):
    """A named convolution of the padded images, with an axis for groups if there are several."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.Conv2dOp, rewriter: PatternRewriter, /) -> None:
        new = LinalgWriter(rewriter)
        x, kernel, groups = _padded(new, op.input, op.window, 0), op.kernel, op.groups.value.data
        shape = whole = shape_of(op.result)
        kind = linalg.Conv2DNgchwGfchwOp if groups > 1 else linalg.Conv2DNchwFchwOp
        if groups > 1:
            x = new.reshape(x, (shape[0], groups, -1, *shape_of(x)[2:]))
            kernel = new.reshape(kernel, (groups, -1, *shape_of(kernel)[1:]))
            shape = shape[0], groups, shape[1] // groups, *shape[2:]
        into = new.filled(shape, 0)
        y = new.emit(kind([x, kernel], [into], [into.type], **_steps(op.window)))
        rewriter.replace(op, [], [new.reshape(y, whole)])


class ConvertReduce(RewritePattern):
    """A `generic` with one loop that reduces."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.ReduceOp, rewriter: PatternRewriter, /) -> None:
        new = LinalgWriter(rewriter)
        adds, loops = isinstance(op, nn.ReduceSumOp), range(len(shape_of(op.input)))

        def combined(x: Scalar, total: Scalar) -> Scalar:
            return total + x if adds else call(arith.MaximumfOp, total, x)

        into = new.filled(shape_of(op.result), 0 if adds else -np.inf)
        kept = [axis for axis in loops if axis != op.dimension]
        rewriter.replace(op, [], [new.generic([(op.input, loops)], (into, kept), combined)])


class SumPoolToConv2d(RewritePattern):
    """A convolution of each plane with ones."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.SumPool2dOp, rewriter: PatternRewriter, /) -> None:
        new, window = LinalgWriter(rewriter), op.window
        planes, ones = new.reshape(op.input, (-1, 1, *shape_of(op.input)[2:])), np.ones(window.size)
        sums = new.conv2d(planes, ones[None, None], stride=window.stride, padding=window.padding)
        rewriter.replace(op, [], [new.reshape(sums, shape_of(op.result))])


class ConvertMaxPool(RewritePattern):
    """A `pooling_nchw_max` of the padded images."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.MaxPool2dOp, rewriter: PatternRewriter, /) -> None:
        new, window = LinalgWriter(rewriter), op.window
        inputs = [_padded(new, op.input, window, -np.inf), new.empty(window.size)]
        into = new.filled(shape_of(op.result), -np.inf)
        rewriter.replace(op, linalg.PoolingNchwMaxOp(inputs, [into], [into.type], **_steps(window)))


@dataclass(frozen=True)
class ConvertNnToLinalg(Export):
    """Write a model as `linalg`, with scans and time as `scf.for`. Options: batch, steps, chunk."""

    name = "convert-nn-to-linalg"
    leaves = ("linalg", "scf")
    writer: ClassVar = LinalgWriter

    def conversions(self) -> list[RewritePattern]:
        return [
            ConvertElementwise(),
            ConvertBroadcast(),
            ConvertReshape(),
            ConvertTranspose(),
            ConvertSlice(),
            ConvertConcat(),
            ConvertGather(),
            LinearToMatmul(),
            ConvertMatmul(),
            ConvertConv2d(),
            ConvertReduce(),
            SumPoolToConv2d(),
            ConvertMaxPool(),
        ]


class LinalgBackend(ExportBackend):
    info: ClassVar = BackendInfo("linalg", "1", default_target="linalg", options=OPTIONS)
    conversion: ClassVar = ConvertNnToLinalg
    script: ClassVar = Path(__file__).parent / "scripts" / "run.py"
