"""The export to StableHLO, which XLA and IREE compile."""

import math as real
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self, TypeAlias

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import ArrayAttr, FloatAttr, ModuleOp, TensorType, f32, i32
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint
from xdsl.utils.hints import isa

from ...dialects import nn
from ...dialects import stablehlo as hlo
from ...dialects.arrays import Tensor
from ...dialects.dense import dense
from ...dialects.nn import shape_of
from ...dialects.scalar import Scalar, call
from ...dialects.syntax import integer, integers
from ...dialects.tensors import Tensors
from ...dialects.window import Window
from ...lowering.export import Export, Writer, known_places, place_of
from ...lowering.tensor.fusion import unfuse
from ...support.diagnostics import NmcError
from ..exported import OPTIONS, ExportBackend
from ..interface import BackendInfo

Formula: TypeAlias = Callable[..., Scalar]

_NAMES = {
    "arith.addf": "add",
    "arith.subf": "subtract",
    "arith.mulf": "multiply",
    "arith.divf": "divide",
    "arith.maximumf": "maximum",
    "arith.minimumf": "minimum",
    "arith.andi": "and",
    "math.absf": "abs",
    "math.exp": "exponential",
    "math.log": "log",
    "math.log1p": "log_plus_one",
    "math.sqrt": "sqrt",
    "math.sin": "sine",
    "math.cos": "cosine",
    "math.tanh": "tanh",
    "math.floor": "floor",
    "math.roundeven": "round_nearest_even",
    "math.powf": "power",
}
_SERIES = [2 / real.sqrt(real.pi) * (-1) ** n / (real.factorial(n) * (2 * n + 1)) for n in range(7)]
# Abramowitz and Stegun, formula 7.1.26.
_TAIL = (0, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)
_TAIL_SCALE = 0.3275911

# By default, a TPU or a GPU would round the operands of a product to fewer bits.
_FULL_PRECISION = ArrayAttr([hlo.PrecisionAttr(hlo.Precision.HIGHEST)] * 2)
_Layout = nn.BroadcastOp | nn.ReshapeOp | nn.TransposeOp | nn.ConcatOp


def _polynomial(x: Scalar, coefficients: Sequence[float]) -> Scalar:
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _erf(x: Scalar) -> Scalar:
    """erf, which StableHLO lacks: a series for small values, and an approximation beyond."""
    size, square = call(math.AbsFOp, x), x * x
    tail = _polynomial(x.like(1) / (size * _TAIL_SCALE + 1), _TAIL) * call(math.ExpOp, 0 - square)
    return (size < 0.6).select(_polynomial(square, _SERIES) * x, (x < 0).select(tail - 1, 1 - tail))


def signed_like(size: Scalar, x: Scalar) -> Scalar:
    return (x < 0).select(size * -1, size)


def spread(new: Tensors, x: SSAValue, shape: Sequence[int], first: int | None = None) -> SSAValue:
    """Broadcast `x`, whose axes become those from `first` on: by default the last ones."""
    if (given := hlo.dims(x)) == tuple(shape):
        return x
    first = len(shape) - len(given) if first is None else first
    axes = integers(range(first, first + len(given)))
    op = hlo.BroadcastInDimOp.of(x, like=TensorType(f32, shape), broadcast_dimensions=axes)
    return new.insert(op).result


def mapped(new: Tensors, formula: Formula, operands: Sequence[SSAValue]) -> SSAValue:
    """Apply `formula` to each element of f32 tensors of one shape."""
    block = Block(arg_types=[f32] * len(operands))
    builder = Builder(InsertPoint.at_end(block))
    result = formula(*(Scalar(builder, arg) for arg in block.args)).value
    values = dict[SSAValue, SSAValue](zip(block.args, operands, strict=True))
    for op in block.ops:
        given = [values[value] for value in op.operands]
        values[op.results[0]] = _on_tensors(new, op, given, hlo.dims(operands[0]))
    return values[result]


def _on_tensors(
    new: Tensors, op: Operation, x: Sequence[SSAValue], shape: Sequence[int]
) -> SSAValue:
    match op:
        case arith.ConstantOp() if isa(op.value, FloatAttr):
            number = hlo.ConstantOp.of(value=dense(np.array(op.value.value.data, np.float32)))
            return spread(new, new.insert(number).result, shape)
        case math.ErfOp():
            return mapped(new, _erf, x)
        case arith.CmpfOp():
            relation = arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data][1:].upper()
            direction = hlo.DirectionAttr(hlo.Direction(relation))
            return new.insert(hlo.CompareOp.of(*x, comparison_direction=direction)).result
        case arith.SelectOp():
            return new.insert(hlo.SelectOp.of(*x)).result
        case arith.FPToSIOp():
            return new.insert(hlo.ConvertOp.of(*x, like=hlo.INDEX)).result
        case _ if op.name in _NAMES:
            return new.insert(hlo.ELEMENTWISE[_NAMES[op.name]].of(*x)).result
        case _:
            raise NmcError(f"{op.name} has no form in StableHLO")


def _padding(window: Window, leading: int) -> Attribute:
    pairs = [(0, 0)] * leading + [window.padding[::2], window.padding[1::2]]
    return dense(np.array(pairs, np.int64))


class HloWriter(Writer):
    DIALECTS: ClassVar = ("stablehlo",)

    def emit(self, op: hlo.HloOp) -> SSAValue:
        return self.insert(op).result

    def each(self, name: str, *operands: SSAValue) -> SSAValue:
        return self.emit(hlo.ELEMENTWISE[name].of(*operands))

    def _index(self, number: int) -> SSAValue:
        return self.constant(np.array(number, np.int32))

    def _region(self, block: Block, results: Sequence[SSAValue]) -> Region:
        block.add_op(hlo.ReturnOp.create(operands=results))
        return Region(block)

    def constant(self, values: Tensor) -> SSAValue:
        return self.emit(hlo.ConstantOp.of(value=dense(values)))

    def loop(
        self,
        count: int,
        live: SSAValue | None,
        initial: Sequence[SSAValue],
        body: Callable[[Self, SSAValue, Sequence[SSAValue]], Sequence[SSAValue]],
    ) -> Sequence[SSAValue]:
        operands = [self._index(0), *initial]
        types = [value.type for value in operands]
        test, iteration = Block(arg_types=types), Block(arg_types=types)
        new = self.inside(test)
        limit = new._index(count) if live is None else new.each("minimum", live, new._index(count))
        less = hlo.DirectionAttr(hlo.Direction.LT)
        more = new.emit(hlo.CompareOp.of(test.args[0], limit, comparison_direction=less))
        new, (index, *carried) = self.inside(iteration), iteration.args
        results = body(new, index, carried)
        following = new.each("add", index, new._index(1))
        regions = self._region(test, [more]), self._region(iteration, [following, *results])
        op = hlo.WhileOp.create(operands=operands, result_types=types, regions=regions)
        return self.insert(op).results[1:]

    def _starts(self, x: SSAValue, axis: int, index: SSAValue) -> list[SSAValue]:
        return [index if k == axis else self._index(0) for k in range(len(shape_of(x)))]

    def take(self, x: SSAValue, axis: int, index: SSAValue) -> SSAValue:
        sizes = integers(1 if k == axis else size for k, size in enumerate(shape_of(x)))
        return self.emit(hlo.DynamicSliceOp.of(x, *self._starts(x, axis, index), slice_sizes=sizes))

    def put(self, into: SSAValue, x: SSAValue, axis: int, index: SSAValue) -> SSAValue:
        return self.emit(hlo.DynamicUpdateSliceOp.of(into, x, *self._starts(x, axis, index)))

    def reduced(self, kind: type[hlo.HloOp], op: nn.TensorOp, **properties: Attribute) -> SSAValue:
        adds = isinstance(op, nn.ReduceSumOp | nn.SumPool2dOp)
        block = Block(arg_types=[nn.tensor(())] * 2)
        combined = self.inside(block).each("add" if adds else "maximum", *block.args)
        initial = self.constant(np.array(0 if adds else -np.inf, np.float32))
        regions = [self._region(block, [combined])]
        return self.emit(kind.of(*op.operands, initial, regions=regions, **properties))


class ConvertRelu(RewritePattern):
    """The maximum with 0."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.ReluOp, rewriter: PatternRewriter, /) -> None:
        rewriter.replace(op, [], [HloWriter(rewriter).apply("maximum", op.input, 0.0)])


class ConvertSigmoid(RewritePattern):
    """`logistic`."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.SigmoidOp, rewriter: PatternRewriter, /) -> None:
        rewriter.replace(op, hlo.ELEMENTWISE["logistic"].of(op.input))


class ConvertFmod(RewritePattern):
    """The remainder of the magnitudes, on which all definitions agree, and then the sign."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.FmodOp, rewriter: PatternRewriter, /) -> None:
        new = HloWriter(rewriter)
        x, y = (spread(new, value, shape_of(op.result)) for value in op.operands)
        rest = new.each("remainder", new.each("abs", x), new.each("abs", y))
        rewriter.replace(op, [], [mapped(new, signed_like, [rest, x])])


class ConvertElementwise(RewritePattern):
    """Each op of the formula for one element, on whole tensors."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.ElementwiseOp, rewriter: PatternRewriter, /) -> None:
        new = HloWriter(rewriter)
        operands = [spread(new, value, shape_of(op.result)) for value in op.operands]
        rewriter.replace(op, [], [mapped(new, op.element, operands)])


class ConvertLayout(RewritePattern):
    """Ops that only move elements, and have a like one in StableHLO."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: _Layout, rewriter: PatternRewriter, /) -> None:
        match op:
            case nn.BroadcastOp():
                rewriter.replace(
                    op, [], [spread(HloWriter(rewriter), op.input, shape_of(op.result))]
                )
            case nn.ReshapeOp():
                rewriter.replace(op, hlo.ReshapeOp.of(op.input, like=op.result.type))
            case nn.TransposeOp():
                rewriter.replace(op, hlo.TransposeOp.of(op.input, permutation=op.order))
            case nn.ConcatOp():
                rewriter.replace(
                    op, hlo.ConcatenateOp.of(*op.inputs, dimension=integer(op.dimension))
                )


class ConvertSlice(RewritePattern):
    """A `slice` that takes all of the other axes."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.SliceOp, rewriter: PatternRewriter, /) -> None:
        spans = [range(size) for size in shape_of(op.input)]
        spans[op.dimension] = op.indices
        sliced = hlo.SliceOp.of(
            op.input,
            start_indices=integers(span[0] for span in spans),
            limit_indices=integers(span[-1] + 1 for span in spans),
            strides=integers(span.step for span in spans),
        )
        rewriter.replace(op, sliced)


class ConvertGather(RewritePattern):
    """A `gather`. It clamps its indices, so one that names no entry is then given NaN."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.GatherOp, rewriter: PatternRewriter, /) -> None:
        new = HloWriter(rewriter)

        def place(index: Scalar) -> Scalar:
            return place_of(index, op.entries)[1].to(i32)

        def checked(index: Scalar, entry: Scalar) -> Scalar:
            return place_of(index, op.entries)[0].select(entry, entry.like(np.nan))

        known = known_places(op)
        places = mapped(new, place, [op.indices]) if known is None else new.constant(known)
        axes, sizes = hlo.GatherOp.plan(shape_of(op.input), shape_of(op.indices), op.dimension)
        gather = hlo.GatherOp.of(
            op.input, places, dimension_numbers=axes, slice_sizes=integers(sizes)
        )
        y = new.emit(gather)
        if known is None:
            y = mapped(new, checked, [spread(new, op.indices, shape_of(y), op.dimension), y])
        rewriter.replace(op, [], [y])


class ConvertProduct(RewritePattern):
    """A `dot_general`, with batching axes unless the right side is one matrix."""

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: nn.LinearOp | nn.MatmulOp, rewriter: PatternRewriter, /
    ) -> None:
        (lhs, rhs), batch = op.operands, shape_of(op.result)[:-2]
        if batching := len(batch) * (len(shape_of(rhs)) > 2):
            new = HloWriter(rewriter)
            lhs, rhs = (spread(new, x, (*batch, *shape_of(x)[-2:])) for x in op.operands)
        axes = hlo.DotAxes.of(
            lhs_batching_dimensions=range(batching),
            rhs_batching_dimensions=range(batching),
            lhs_contracting_dimensions=[len(shape_of(lhs)) - 1],
            rhs_contracting_dimensions=[1 if isinstance(op, nn.LinearOp) else batching],
        )
        dot = hlo.DotGeneralOp.of(
            lhs, rhs, dot_dimension_numbers=axes, precision_config=_FULL_PRECISION
        )
        rewriter.replace(op, dot)


class ConvertConv2d(RewritePattern):
    """A `convolution` in PyTorch's layout."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.Conv2dOp, rewriter: PatternRewriter, /) -> None:
        convolution = hlo.ConvolutionOp.of(
            *op.operands,
            window_strides=op.stride,
            padding=_padding(op.window, 0),
            rhs_dilation=op.dilation,
            dimension_numbers=hlo.ConvAxes(),
            feature_group_count=op.groups,
            batch_group_count=integer(1),
            precision_config=_FULL_PRECISION,
        )
        rewriter.replace(op, convolution)


class ConvertReduce(RewritePattern):
    """A `reduce` along one axis."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.ReduceOp, rewriter: PatternRewriter, /) -> None:
        new = HloWriter(rewriter)
        rewriter.replace(
            op, [], [new.reduced(hlo.ReduceOp, op, dimensions=integers([op.dimension]))]
        )


class ConvertPool(RewritePattern):
    """A `reduce_window` over the last two axes."""

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: nn.SumPool2dOp | nn.MaxPool2dOp, rewriter: PatternRewriter, /
    ) -> None:
        new = HloWriter(rewriter)
        pooled = new.reduced(
            hlo.ReduceWindowOp,
            op,
            window_dimensions=integers((1, 1, *op.window.size)),
            window_strides=integers((1, 1, *op.window.stride)),
            padding=_padding(op.window, 2),
        )
        rewriter.replace(op, [], [pooled])


@dataclass(frozen=True)
class ConvertNnToStablehlo(Export):
    """Write a model as StableHLO, with scans and time as `while`. Options: batch, steps, chunk."""

    name = "convert-nn-to-stablehlo"
    leaves = ("stablehlo",)
    writer: ClassVar = HloWriter
    entry: ClassVar = "main"

    def conversions(self) -> list[RewritePattern]:
        return [
            ConvertRelu(),
            ConvertSigmoid(),
            ConvertFmod(),
            ConvertElementwise(),
            ConvertLayout(),
            ConvertSlice(),
            ConvertGather(),
            ConvertProduct(),
            ConvertConv2d(),
            ConvertReduce(),
            ConvertPool(),
        ]

    def prepare(self, module: ModuleOp) -> None:
        unfuse(module)


class StablehloBackend(ExportBackend):
    info: ClassVar = BackendInfo("stablehlo", "1", default_target="stablehlo", options=OPTIONS)
    conversion: ClassVar = ConvertNnToStablehlo
    script: ClassVar = Path(__file__).parent / "scripts" / "run.py"
