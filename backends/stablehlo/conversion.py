"""From `nn` and `ssm` to StableHLO."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, i32
from xdsl.ir import Attribute, Block, Region, SSAValue

from ...dialects import nn
from ...dialects import stablehlo as hlo
from ...dialects.arrays import Tensor
from ...dialects.dense import dense
from ...dialects.nn import shape_of
from ...dialects.scalar import Scalar
from ...dialects.syntax import integer, integers
from ...dialects.window import Window
from ...lowering.export.conversion import Export
from ...lowering.export.writer import Writer, known_places, place_of
from ...lowering.tensor.fusion import unfuse
from .elements import mapped, signed_like, spread

# By default, a TPU or a GPU would round the operands of a product to fewer bits.
_FULL_PRECISION = ArrayAttr([hlo.PrecisionAttr(hlo.Precision.HIGHEST)] * 2)


def _padding(window: Window, leading: int) -> Attribute:
    pairs = [(0, 0)] * leading + [window.padding[::2], window.padding[1::2]]
    return dense(np.array(pairs, np.int64))


class HloWriter(Writer):
    DIALECTS: ClassVar = ("stablehlo",)

    def _emit(self, op: hlo.HloOp) -> SSAValue:
        return self.insert(op).result

    def _each(self, name: str, *operands: SSAValue) -> SSAValue:
        return self._emit(hlo.ELEMENTWISE[name].of(*operands))

    def _index(self, number: int) -> SSAValue:
        return self.constant(np.array(number, np.int32))

    def _region(self, block: Block, results: Sequence[SSAValue]) -> Region:
        block.add_op(hlo.ReturnOp.create(operands=results))
        return Region(block)

    def constant(self, values: Tensor) -> SSAValue:
        return self._emit(hlo.ConstantOp.of(value=dense(values)))

    def loop(
        self,
        count: int,
        live: SSAValue | None,
        initial: Sequence[SSAValue],
        body: Callable[[Self, SSAValue, Sequence[SSAValue]], Sequence[SSAValue]],
    ) -> Sequence[SSAValue]:
        operands = [self._index(0), *initial]
        types = [value.type for value in operands]
        test, turn = Block(arg_types=types), Block(arg_types=types)
        new = self.inside(test)
        limit = new._index(count) if live is None else new._each("minimum", live, new._index(count))
        less = hlo.DirectionAttr(hlo.Direction.LT)
        more = new._emit(hlo.CompareOp.of(test.args[0], limit, comparison_direction=less))
        new, (index, *carried) = self.inside(turn), turn.args
        results = body(new, index, carried)
        following = new._each("add", index, new._index(1))
        regions = self._region(test, [more]), self._region(turn, [following, *results])
        op = hlo.WhileOp.create(operands=operands, result_types=types, regions=regions)
        return self.insert(op).results[1:]

    def _starts(self, x: SSAValue, axis: int, index: SSAValue) -> list[SSAValue]:
        return [index if k == axis else self._index(0) for k in range(len(shape_of(x)))]

    def take(self, x: SSAValue, axis: int, index: SSAValue) -> SSAValue:
        sizes = integers(1 if k == axis else size for k, size in enumerate(shape_of(x)))
        return self._emit(
            hlo.DynamicSliceOp.of(x, *self._starts(x, axis, index), slice_sizes=sizes)
        )

    def put(self, into: SSAValue, x: SSAValue, axis: int, index: SSAValue) -> SSAValue:
        return self._emit(hlo.DynamicUpdateSliceOp.of(into, x, *self._starts(x, axis, index)))

    def _fmod(self, x: SSAValue, y: SSAValue) -> SSAValue:
        """Of the magnitudes, on which all definitions of a remainder agree."""
        rest = self._each("remainder", self._each("abs", x), self._each("abs", y))
        return mapped(self, signed_like, [rest, x])

    def translate(self, op: nn.TensorOp) -> SSAValue | None:
        shape, x = shape_of(op.result), op.operands[0]
        match op:
            case nn.ReluOp():
                return self.apply("maximum", x, 0.0)
            case nn.SigmoidOp():
                return self._each("logistic", x)
            case nn.FmodOp():
                return self._fmod(*(spread(self, v, shape) for v in op.operands))
            case nn.ElementwiseOp():
                return mapped(self, op.element, [spread(self, v, shape) for v in op.operands])
            case nn.BroadcastOp():
                return spread(self, x, shape)
            case nn.ReshapeOp():
                return self._emit(hlo.ReshapeOp.of(x, like=op.result.type))
            case nn.TransposeOp():
                return self._emit(hlo.TransposeOp.of(x, permutation=op.order))
            case nn.ConcatOp():
                return self._emit(hlo.ConcatenateOp.of(*op.inputs, dimension=integer(op.dimension)))
            case nn.SliceOp():
                return self._slice(op)
            case nn.GatherOp():
                return self._gather(op)
            case nn.LinearOp():
                return self._dot(x, op.weight, 0, 1)
            case nn.MatmulOp() if len(shape_of(op.rhs)) == 2:
                return self._dot(x, op.rhs, 0, 0)
            case nn.MatmulOp():
                lhs, rhs = (spread(self, v, (*shape[:-2], *shape_of(v)[-2:])) for v in op.operands)
                return self._dot(lhs, rhs, len(shape) - 2, len(shape) - 2)
            case nn.Conv2dOp():
                return self._convolution(op)
            case nn.ReduceOp():
                axes = integers([op.dimension])
                return self._reduced(hlo.ReduceOp, op, dimensions=axes)
            case nn.SumPool2dOp() | nn.MaxPool2dOp():
                return self._reduced(
                    hlo.ReduceWindowOp,
                    op,
                    window_dimensions=integers((1, 1, *op.window.size)),
                    window_strides=integers((1, 1, *op.window.stride)),
                    padding=_padding(op.window, 2),
                )
            case _:
                return None

    def _slice(self, op: nn.SliceOp) -> SSAValue:
        spans = [range(size) for size in shape_of(op.input)]
        spans[op.dimension] = op.indices
        sliced = hlo.SliceOp.of(
            op.input,
            start_indices=integers(span[0] for span in spans),
            limit_indices=integers(span[-1] + 1 for span in spans),
            strides=integers(span.step for span in spans),
        )
        return self._emit(sliced)

    def _gather(self, op: nn.GatherOp) -> SSAValue:
        def place(index: Scalar) -> Scalar:
            return place_of(index, op.entries)[1].to(i32)

        def checked(index: Scalar, entry: Scalar) -> Scalar:
            return place_of(index, op.entries)[0].select(entry, entry.like(np.nan))

        known = known_places(op)
        places = mapped(self, place, [op.indices]) if known is None else self.constant(known)
        axes, sizes = hlo.GatherOp.plan(shape_of(op.input), shape_of(op.indices), op.dimension)
        gather = hlo.GatherOp.of(
            op.input, places, dimension_numbers=axes, slice_sizes=integers(sizes)
        )
        y = self._emit(gather)
        if known is not None:
            return y
        return mapped(self, checked, [spread(self, op.indices, shape_of(y), op.dimension), y])

    def _dot(self, lhs: SSAValue, rhs: SSAValue, batching: int, inner: int) -> SSAValue:
        """The last axis of `lhs` meets axis `inner` of `rhs`."""
        axes = hlo.DotAxes.of(
            lhs_batching_dimensions=range(batching),
            rhs_batching_dimensions=range(batching),
            lhs_contracting_dimensions=[len(shape_of(lhs)) - 1],
            rhs_contracting_dimensions=[inner],
        )
        return self._emit(
            hlo.DotGeneralOp.of(
                lhs, rhs, dot_dimension_numbers=axes, precision_config=_FULL_PRECISION
            )
        )

    def _convolution(self, op: nn.Conv2dOp) -> SSAValue:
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
        return self._emit(convolution)

    def _reduced(self, kind: type[hlo.HloOp], op: nn.TensorOp, **properties: Attribute) -> SSAValue:
        adds = isinstance(op, nn.ReduceSumOp | nn.SumPool2dOp)
        block = Block(arg_types=[nn.tensor(())] * 2)
        combined = self.inside(block)._each("add" if adds else "maximum", *block.args)
        initial = self.constant(np.array(0 if adds else -np.inf, np.float32))
        regions = [self._region(block, [combined])]
        return self._emit(kind.of(*op.operands, initial, regions=regions, **properties))


@dataclass(frozen=True)
class ConvertNnToStablehlo(Export):
    """Write a model as StableHLO, with scans and time as `while`. Options: batch, steps, chunk."""

    name = "convert-nn-to-stablehlo"
    writer: ClassVar = HloWriter
    entry: ClassVar = "main"

    def prepare(self, module: ModuleOp) -> None:
        unfuse(module)
