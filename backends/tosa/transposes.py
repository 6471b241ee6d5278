"""Moving transposes toward the results until they cancel, so that images stay channels last."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i32
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.transforms.common_subexpression_elimination import cse
from xdsl.transforms.dead_code_elimination import dce

from ...dialects import tosa
from ...dialects.arrays import Shape
from ...dialects.ports.exports import CODINGS, codings_of, set_codings
from ...dialects.tosa import shape_of
from ...lowering.rewriting import Pass, apply_patterns
from .graph import Writer

_ON_AXIS = tosa.ConcatOp | tosa.ReduceOp | tosa.ReverseOp
_KEEPS_AXES = _ON_AXIS | tosa.UnaryOp | tosa.BinaryOp | tosa.SliceOp | tosa.TileOp


def _inverse(order: Sequence[int]) -> Shape:
    return tuple(np.argsort(order).tolist())


def _long_axes(shape: Shape) -> list[int]:
    return [axis for axis, size in enumerate(shape) if size > 1]


def _is_reshape(shape: Shape, order: Sequence[int]) -> bool:
    return [axis for axis in order if shape[axis] > 1] == _long_axes(shape)


def _is_free(value: SSAValue, order: Shape) -> bool:
    """Whether transposing `value` moves nothing at run time."""
    if isinstance(before := value.owner, tosa.TransposeOp):
        return _is_reshape(shape_of(before.input), [before.order[axis] for axis in order])
    return tosa.constant_value(value) is not None or _is_reshape(shape_of(value), order)


class SinkPastReshape(RewritePattern):
    """Moves a transpose behind a reshape that only adds or drops axes of size 1."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tosa.ReshapeOp, rewriter: PatternRewriter, /) -> None:
        new = Writer(rewriter)
        if not isinstance(before := op.input.owner, tosa.TransposeOp):
            return
        given, shape = shape_of(op.input), shape_of(op.output)
        if _is_reshape(shape_of(before.input), before.order):
            rewriter.replace(op, [], [new.reshape(before.input, shape)])
            return
        old, places = _long_axes(given), _long_axes(shape)
        if [given[axis] for axis in old] != [shape[axis] for axis in places]:
            return
        back = list(range(len(shape)))
        for place, k in zip(places, _inverse([before.order[axis] for axis in old]), strict=True):
            back[place] = places[k]
        inner = new.reshape(before.input, tuple(shape[axis] for axis in back))
        rewriter.replace(op, [], [new.transpose(inner, _inverse(back))])


class SinkPastOp(RewritePattern):
    """Moves a transpose behind an op that keeps its axes, if the other operands follow for free."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: _KEEPS_AXES, rewriter: PatternRewriter, /) -> None:
        new = Writer(rewriter)
        if isinstance(op, tosa.RescaleOp) and op.per_channel.value.data:
            return
        count = 2 if isinstance(op, tosa.BinaryOp) else 1
        count = len(op.operands) if isinstance(op, tosa.ConcatOp) else count
        data, rest = op.operands[:count], list(op.operands[count:])
        makers = (value.owner for value in data)
        for order in (maker.order for maker in makers if isinstance(maker, tosa.TransposeOp)):
            back = _inverse(order)
            if not all(_is_free(value, back) for value in data):
                continue
            properties = dict(op.properties)
            if isinstance(op, _ON_AXIS):
                properties["axis"] = IntegerAttr(order[op.axis.value.data], i32)
            if isinstance(op, tosa.SliceOp | tosa.TileOp):
                rest = [new.sizes([tosa.sizes_of(v, least=0)[k] for k in back]) for v in rest]
            operands = [*(new.transpose(value, back) for value in data), *rest]
            moved = type(op).of(*operands, bits=tosa.bits_of(op.output), **properties)
            rewriter.replace(op, [], [new.transpose(new.builder.insert(moved).output, order)])
            return


class MergeTransposes(RewritePattern):
    """Two transposes in a row are one, or none."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tosa.TransposeOp, rewriter: PatternRewriter, /) -> None:
        if isinstance(op.input.owner, tosa.TransposeOp):
            rewriter.replace(op, [], [Writer(rewriter).transpose(op.input, op.order)])


class MergeReshapes(RewritePattern):
    """Two reshapes in a row are one, or none."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tosa.ReshapeOp, rewriter: PatternRewriter, /) -> None:
        if isinstance(op.input.owner, tosa.ReshapeOp):
            rewriter.replace(op, [], [Writer(rewriter).reshape(op.input, shape_of(op.output))])


class TransposeToReshape(RewritePattern):
    """A transpose that only moves axes of size 1 is a reshape."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tosa.TransposeOp, rewriter: PatternRewriter, /) -> None:
        if _is_reshape(shape_of(op.input), op.order):
            rewriter.replace(op, [], [Writer(rewriter).reshape(op.input, shape_of(op.output))])


def _wanted_order(value: SSAValue) -> Shape | None:
    """The order of the first transpose that `value` reaches through ops that keep its axes."""
    pending, met = [value], {value}
    for value in pending:
        for op in (use.operation for use in value.uses):
            if isinstance(op, tosa.TransposeOp):
                return op.order
            if isinstance(op, _KEEPS_AXES) and op.output not in met:
                met.add(op.output)
                pending.append(op.output)
    return None


class ReorderInputs(RewritePattern):
    """Leaves the first transpose of an input to the caller, who converts each element anyway."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: FuncOp, rewriter: PatternRewriter, /) -> None:
        if CODINGS not in op.attributes:
            return
        codings, new = codings_of(op), Writer(Builder(InsertPoint.at_start(op.body.block)))
        for index, value in enumerate(op.args):
            if order := _wanted_order(value):
                coding, readers = codings[index], list(value.uses)
                codings[index] = replace(coding, order=tuple(coding.order[axis] for axis in order))
                type = tosa.tensor([shape_of(value)[axis] for axis in order], tosa.bits_of(value))
                back = new.transpose(
                    Rewriter.replace_value_with_new_type(value, type), _inverse(order)
                )
                for use in readers:
                    use.operation.operands[use.index] = back
        op.update_function_type()
        set_codings(op, codings)
        rewriter.notify_op_modified(op)


class ReorderResults(RewritePattern):
    """Leaves the last transpose of a result to the caller."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: FuncOp, rewriter: PatternRewriter, /) -> None:
        if CODINGS not in op.attributes:
            return
        codings, end = codings_of(op), op.get_return_op()
        assert end is not None
        for index, value in enumerate(end.operands):
            if isinstance(last := value.owner, tosa.TransposeOp):
                coding = codings[at := len(op.args) + index]
                codings[at] = replace(
                    coding, order=tuple(coding.order[k] for k in _inverse(last.order))
                )
                end.operands[index] = last.input
        op.update_function_type()
        set_codings(op, codings)
        rewriter.notify_op_modified(op)


class SeparateResults(RewritePattern):
    """Gives each result a tensor of its own, since Arm's tools name a tensor once."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ReturnOp, rewriter: PatternRewriter, /) -> None:
        if not isinstance(function := op.parent_op(), FuncOp) or CODINGS not in function.attributes:
            return
        latest: dict[SSAValue, SSAValue] = {value: value for value in function.args}
        for index, value in enumerate(list(op.operands)):
            if value in latest or tosa.constant_value(value) is not None:
                op.operands[index] = Writer(rewriter).op(tosa.IdentityOp, latest.get(value, value))
            latest[value] = op.operands[index]


@dataclass(frozen=True)
class CancelTransposes(Pass):
    """Cancel the transposes inside a TOSA graph, and leave the outer ones to its ports."""

    name = "cancel-transposes"
    needs, leaves = ("tosa",), ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for reorder in (ReorderInputs(), ReorderResults()):
            apply_patterns(op, MergeTransposes(), MergeReshapes(), SinkPastReshape(), SinkPastOp())
            dce(op)
            apply_patterns(op, reorder)
        apply_patterns(op, MergeReshapes(), TransposeToReshape())
        dce(op)
        cse(op)
        apply_patterns(op, SeparateResults())
