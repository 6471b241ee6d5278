"""Rewriting a float model into the ops that have an integer form, and refusing the rest.

A chain of elementwise ops that is a function of one tensor is fused, to become one table.
"""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import nn, ssm, tosa
from ...dialects.arrays import Tensor
from ...dialects.functions import is_tensor_model
from ...dialects.levels import STATIC, TENSOR
from ...dialects.nn import shape_of
from ...dialects.ports.exports import CODINGS
from ...dialects.ports.tensors import remember_batch
from ...dialects.tensors import Tensors
from ...dialects.window import Window
from ...interpreter.evaluation import evaluate, known_value
from ...lowering.rewriting import Pass, Pipeline, apply_patterns
from ...lowering.tensor.constants import FoldConstants, FoldScale, FoldShift, constant_of
from ...lowering.tensor.decompose import decompose
from ...lowering.tensor.fusion import fused, unfuse
from ...lowering.tensor.rewriting import TensorPass, rewrite_tensors
from ...support.diagnostics import NmcError

CLIPS = nn.ReluOp | nn.MaximumOp | nn.MinimumOp
_POLYNOMIAL = nn.AddOp | nn.SubOp | nn.MulOp

_MOST_PIECES = 1024
_LARGEST_POOL = 64
_MASKING = -1e4


def number_of(value: SSAValue) -> float | None:
    """The one number that fills a constant."""
    known = constant_of(value)
    return None if known is None or known.min() != known.max() else float(known.flat[0])


def variables(op: Operation) -> list[SSAValue]:
    return [value for value in op.operands if number_of(value) is None]


def is_root_divisor(op: object) -> bool:
    """Whether `op` is a square root that only divides, so that it need never be stored."""
    return isinstance(op, nn.SqrtOp) and all(
        isinstance(use.operation, nn.DivOp) and use.index == 1 for use in op.result.uses
    )


def apply_chain(op: nn.FusedOp, x: Tensor) -> Tensor:
    values: dict[SSAValue, Tensor] = {op.body.block.args[0]: x.astype(np.float32)}
    for step in op.steps:
        (values[step.results[0]],) = evaluate(step, [values[value] for value in step.operands])
    return values[op.yielded].astype(np.float64)


def limits_of(op: object) -> tuple[float, float] | None:
    """The least and greatest result, if `op` only clips."""
    if isinstance(op, nn.FusedOp) and all(isinstance(s, CLIPS | nn.ConstantOp) for s in op.steps):
        low, high = apply_chain(op, np.array([-math.inf, math.inf])).tolist()
        return low, high
    return None


def _gather(end: Operation, root: SSAValue, position: dict[Operation, int]) -> list[Operation]:
    found, pending = {end}, [end]
    while pending:
        for value in variables(pending.pop()):
            if value is not root and isinstance(op := value.owner, Operation) and op not in found:
                found.add(op)
                pending.append(op)
    return sorted(found, key=position.__getitem__)


@dataclass
class FuseChain(RewritePattern):
    """Replaces the last op of a chain by an `nn.fused` of it all."""

    chains: dict[Operation, list[nn.ElementwiseOp]]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.ElementwiseOp, rewriter: PatternRewriter, /) -> None:
        if op in self.chains:
            rewriter.replace(op, fused(self.chains[op], number_of))


def chains_of(function: FuncOp) -> dict[Operation, list[nn.ElementwiseOp]]:
    """Each function of one tensor, by its last op. Sums and products alone need no table."""
    roots: dict[Operation | Block, SSAValue] = {}
    for op in function.body.ops:
        if (
            not isinstance(op, nn.ElementwiseOp)
            or isinstance(op, nn.EqualOp)
            or is_root_divisor(op)
        ):
            continue
        # A reciprocal of a wide range is more precise as a division.
        if isinstance(op, nn.DivOp) and op.rhs.owner not in roots:
            continue
        sources = {roots.get(value.owner, value) for value in variables(op)}
        if len(sources) == 1 and (root := sources.pop()).type == op.result.type:
            roots[op] = root
    position = {op: k for k, op in enumerate(function.body.ops)}
    chains: dict[Operation, list[nn.ElementwiseOp]] = {}
    for end, root in roots.items():
        assert isinstance(end, Operation)
        if all(roots.get(use.operation) is root for use in end.results[0].uses):
            continue
        ops = _gather(end, root, position)
        while (
            ops and isinstance(ops[0], _POLYNOMIAL) and all(root not in o.operands for o in ops[1:])
        ):
            root = ops.pop(0).results[0]
        # A table would blur the step of a comparison.
        if not all(isinstance(op, _POLYNOMIAL | nn.GreaterOp) for op in ops):
            chains[end] = [op for op in ops if isinstance(op, nn.ElementwiseOp)]
    return chains


def tensor_models(module: ModuleOp) -> list[FuncOp]:
    """The tensor models that are still in floats."""
    return [op for op in module.ops if is_tensor_model(op) and CODINGS not in op.attributes]


def _pooled(new: Tensors, x: SSAValue, window: Window, factor: float) -> SSAValue:
    """A pool as a depthwise convolution, which sums exactly where TOSA's own pool would round."""
    shape = shape_of(x)
    image = new.reshape(x, (-1, channels := (1, *shape)[-3], *shape[-2:]))
    kernel = np.full((channels, 1, *window.size), factor)
    y = new.conv2d(image, kernel, stride=window.stride, padding=window.padding, groups=channels)
    return new.reshape(y, (*shape[:-2], *shape_of(y)[-2:]))


class PoolToConv2d(RewritePattern):
    """A sum or average pool is a depthwise convolution."""

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: nn.SumPool2dOp | nn.AvgPool2dOp, rewriter: PatternRewriter, /
    ) -> None:
        count = math.prod(op.window.size) if isinstance(op, nn.AvgPool2dOp) else 1
        rewriter.replace(op, [], [_pooled(Tensors(rewriter), op.input, op.window, 1 / count)])


class ImageSumToConv2d(RewritePattern):
    """A sum over both axes of a small image is a depthwise convolution."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.ReduceSumOp, rewriter: PatternRewriter, /) -> None:
        if not isinstance(first := op.input.owner, nn.ReduceSumOp):
            return
        new, shape, axes = Tensors(rewriter), shape_of(first.input), (first.dimension, op.dimension)
        if len(shape) == 4 and axes in ((3, 2), (2, 2)) and max(shape[2:]) <= _LARGEST_POOL:
            sums = _pooled(new, first.input, Window(shape[2:]), 1)
            rewriter.replace(op, [], [new.reshape(sums, shape[:2])])


class DivideByConstant(RewritePattern):
    """`x / c` is `x * (1 / c)`."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.DivOp, rewriter: PatternRewriter, /) -> None:
        if (known := constant_of(op.rhs)) is not None and abs(known).min() > 1e-30:
            rewriter.replace(op, [], [Tensors(rewriter).mul(op.lhs, 1 / known)])


class NegativePowerToDivision(RewritePattern):
    """`x ** -1` and `x ** -0.5` are divisions, which keep a wider range than a table."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.PowOp, rewriter: PatternRewriter, /) -> None:
        if (power := number_of(op.rhs)) in (-0.5, -1):
            new = Tensors(rewriter)
            y = new.div(1.0, op.lhs if power == -1 else new.apply("sqrt", op.lhs))
            rewriter.replace(op, [], [new.broadcast(y, shape_of(op.result))])


class LinearToMatmul(RewritePattern):
    """A linear layer whose weights are computed is a matrix product."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.LinearOp, rewriter: PatternRewriter, /) -> None:
        if constant_of(op.weight) is None:
            new = Tensors(rewriter)
            rewriter.replace(op, [], [new.matmul(op.input, new.swap(op.weight))])


class DecomposeMaskedSoftmax(RewritePattern):
    """Masks the exponentials, since no integer range holds both the scores and a mask's -1e9."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.SoftmaxOp, rewriter: PatternRewriter, /) -> None:
        new = Tensors(rewriter)
        if not isinstance(mask := op.input.owner, nn.AddOp | nn.SelectOp):
            return
        x, fill = sorted(mask.operands[-2:], key=lambda value: known_value(value) is not None)
        if (known := known_value(fill)) is None or not (hidden := known <= _MASKING).any():
            return
        if isinstance(mask, nn.SelectOp):
            if (flags := constant_of(mask.condition)) is None or not hidden.all():
                return
            hidden = (flags != 0) == (fill is mask.if_true)
        axis = op.dimension
        if x.type != op.result.type or np.broadcast_to(hidden, shape_of(x)).all(axis).any():
            return
        if isinstance(mask, nn.AddOp) and known[~hidden].any():
            x = new.add(x, np.where(hidden, 0, known))
        x = new.apply("select", hidden, new.reduce("min", x, axis, keep=True), x)
        powers = new.apply("exp", new.sub(x, new.reduce("max", x, axis, keep=True)))
        powers = new.mul(powers, ~hidden)
        rewriter.replace(op, [], [new.div(powers, new.reduce("sum", powers, axis, keep=True))])


def _pieces(op: nn.GatherOp) -> list[tuple[int, int]] | None:
    """Constant indices as runs of adjacent entries, if there are few enough."""
    if (known := constant_of(op.indices)) is None:
        return None
    indices = known.reshape(-1).astype(np.int64) % op.entries
    runs = np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs] if len(runs) <= _MOST_PIECES else None


class GatherToSlices(RewritePattern):
    """A gather of constant indices joins slices."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.GatherOp, rewriter: PatternRewriter, /) -> None:
        if pieces := _pieces(op):
            new, axis = Tensors(rewriter), op.dimension
            parts = {piece: new.slice(op.input, axis, *piece) for piece in dict.fromkeys(pieces)}
            whole = new.concat([parts[piece] for piece in pieces], axis)
            rewriter.replace(op, [], [new.reshape(whole, shape_of(op.result))])


class ClipEarly(RewritePattern):
    """Moves a clip before a move or a max pool. Behind a product, it is part of the rescale."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: CLIPS, rewriter: PatternRewriter, /) -> None:
        new = Tensors(rewriter)
        if len(given := variables(op)) != 1:
            return
        x, move = given[0], given[0].owner
        if not isinstance(move, nn.ReshapeOp | nn.TransposeOp | nn.MaxPool2dOp):
            return
        if not x.has_one_use() or x.type != op.result.type:
            return
        operands = (move.input if v is x else number_of(v) or 0.0 for v in op.operands)
        clipped = new.apply(op.name.removeprefix("nn."), *operands)
        rewriter.replace(op, [], [new.insert(move.clone({move.input: clipped})).result])


class FlattenChannelsLast(RewritePattern):
    """Reorders the weights that read a flattened image, which spares the NPU its transpose."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.LinearOp, rewriter: PatternRewriter, /) -> None:
        new = Tensors(rewriter)
        if not isinstance(flat := op.input.owner, nn.ReshapeOp):
            return
        shape, weights, source = shape_of(flat.input), constant_of(op.weight), flat.input.owner
        if weights is None or len(shape) != 4 or weights.shape[1] != math.prod(shape[1:]):
            return
        if weights.shape[1] in (shape[1], shape[2] * shape[3]):
            return
        while isinstance(source, nn.ElementwiseOp):
            images = (v for v in source.operands if constant_of(v) is None)
            source = next((v.owner for v in images if v.type == source.result.type), None)
        if not isinstance(source, nn.Conv2dOp | nn.MaxPool2dOp | nn.ConcatOp):
            return
        rows = new.reshape(new.transpose(flat.input, (0, 2, 3, 1)), shape_of(op.input))
        moved = weights.reshape(-1, *shape[1:]).transpose(0, 2, 3, 1)
        rewriter.replace(op, [], [new.linear(rows, moved.reshape(weights.shape))])


def _obstacle(op: Operation) -> str | None:
    """Why an op of a legalised model has no integer form."""
    if op.dialect_name() != "nn":
        return None if isinstance(op, ReturnOp) else "has no integer form"
    if (rank := max(len(shape_of(value)) for value in (*op.operands, *op.results))) > tosa.MAX_RANK:
        return f"has {rank} axes, where TOSA allows {tosa.MAX_RANK}"
    match op:
        case nn.GatherOp() if constant_of(op.indices) is None:
            return "has indices that are not constant"
        case nn.GatherOp():
            return f"takes more than {_MOST_PIECES} separate pieces"
        case nn.Conv2dOp() if constant_of(op.kernel) is None:
            return "has a kernel that is not constant"
        case nn.PowOp():
            return "has an exponent that is not one constant number"
        case nn.FmodOp():
            return "has a divisor that is not one constant number"
        case nn.UnaryOp() if not is_root_divisor(op):
            return "gives a constant that is not finite"
        case _:
            return None


def refuse_obstacles(function: FuncOp) -> None:
    found = [(op, reason) for op in function.body.ops if (reason := _obstacle(op))]
    if found:
        counts = Counter(f"{op.name} {reason}" for op, reason in found)
        listed = "; ".join(text + f" ({n} times)" * (n > 1) for text, n in counts.items())
        raise NmcError(
            f"an integer TOSA graph cannot express this model: {listed}",
            found[0][0],
            code="UNSUPPORTED_OP",
            hint="move these ops out of the model, or compile it for another target",
        )


@dataclass(frozen=True)
class Decompose(Pass):
    """Write fused ops, softmaxes and causal convolutions as simpler ops."""

    name = "tosa-decompose"
    needs, leaves = (STATIC,), ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in tensor_models(op):
            remember_batch(function)
        unfuse(op)
        rewrite_tensors(op, DecomposeMaskedSoftmax())
        decompose(op, nn.SoftmaxOp, ssm.CausalConvOp)


@dataclass(frozen=True)
class ReplaceOps(TensorPass):
    """Replace the pools, divisions, powers and gathers that other ops do better in integers."""

    name = "tosa-replace-ops"
    needs, leaves = (TENSOR,), ()

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        return [
            PoolToConv2d(),
            ImageSumToConv2d(),
            DivideByConstant(),
            NegativePowerToDivision(),
            LinearToMatmul(),
            GatherToSlices(),
        ]


@dataclass(frozen=True)
class FoldIntoProducts(TensorPass):
    """Bring scales, biases, clips and changes of layout to the products that can absorb them."""

    name = "tosa-fold-into-products"
    needs, leaves = (TENSOR,), ()

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        return [FoldScale(), FoldShift(), ClipEarly(), FlattenChannelsLast()]


@dataclass(frozen=True)
class FuseChains(Pass):
    """Make each function of one tensor an `nn.fused`, and name the ops with no integer form."""

    name = "tosa-fuse-chains"
    needs, leaves = (STATIC,), ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in tensor_models(op):
            # From the end, since a chain may hold the last op of an earlier one.
            apply_patterns(function, FuseChain(chains_of(function)), reverse=True)
        rewrite_tensors(op)
        for function in tensor_models(op):
            refuse_obstacles(function)


@dataclass(frozen=True)
class LegaliseForTosa(Pipeline):
    """Leave only `nn` ops that have an integer form, or name all that have none.

    Pools become depthwise convolutions, and each function of one tensor becomes an `nn.fused`.
    """

    name = "legalise-for-tosa"
    needs, leaves = (STATIC,), ()

    def passes(self) -> list[ModulePass]:
        fold = FoldConstants()
        return [Decompose(), fold, ReplaceOps(), fold, FoldIntoProducts(), FuseChains()]
