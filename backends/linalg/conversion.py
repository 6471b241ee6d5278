"""From `nn` and `ssm` to upstream MLIR's `linalg` on tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import IndexType, f32, i32
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import nn
from ...dialects.arrays import Shape
from ...dialects.dense import dense
from ...dialects.nn import shape_of
from ...dialects.scalar import Scalar, call
from ...dialects.window import Window
from ...lowering.export.conversion import Export
from ...lowering.export.writer import known_places, place_of
from .structured import Access, LinalgWriter, first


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
