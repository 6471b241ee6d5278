"""Rewriting a float model into the ops that have an integer form, and refusing the rest."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue

from ...dialects import nn, ssm, tosa
from ...dialects.functions import is_tensor_model
from ...dialects.nn import shape_of
from ...dialects.ports.tensors import remember_batch
from ...dialects.scans import Scans
from ...dialects.tosa.ports import CODINGS
from ...dialects.window import Window
from ...interpreter.evaluation import known_value
from ...lowering.rewriting import Pass
from ...lowering.tensor.affine import fold_affine
from ...lowering.tensor.constants import FoldConstants, constant_of
from ...lowering.tensor.decompose import decompose
from ...lowering.tensor.fusion import unfuse
from ...lowering.tensor.writing import apply_rules
from ...support.diagnostics import NmcError
from .chains import CLIPS, fuse_chains, is_root_divisor, number_of, variables

_MOST_PIECES = 1024
_LARGEST_POOL = 64
_MASKING = -1e4
_Results = Sequence[SSAValue] | None


def tensor_models(module: ModuleOp) -> list[FuncOp]:
    """Those that are still in floats."""
    return [op for op in module.ops if is_tensor_model(op) and CODINGS not in op.attributes]


def _pooled(new: Scans, x: SSAValue, window: Window, factor: float) -> SSAValue:
    """A depthwise convolution sums exactly, where TOSA's own pool rounds to its input's scale."""
    shape = shape_of(x)
    image = new.reshape(x, (-1, channels := (1, *shape)[-3], *shape[-2:]))
    kernel = np.full((channels, 1, *window.size), factor)
    y = new.conv2d(image, kernel, stride=window.stride, padding=window.padding, groups=channels)
    return new.reshape(y, (*shape[:-2], *shape_of(y)[-2:]))


def _pools(new: Scans, op: Operation) -> _Results:
    if isinstance(op, nn.SumPool2dOp | nn.AvgPool2dOp):
        count = math.prod(op.window.size) if isinstance(op, nn.AvgPool2dOp) else 1
        return [_pooled(new, op.input, op.window, 1 / count)]
    if isinstance(op, nn.ReduceSumOp) and isinstance(first := op.input.owner, nn.ReduceSumOp):
        shape, axes = shape_of(first.input), (first.dimension, op.dimension)
        if len(shape) == 4 and axes in ((3, 2), (2, 2)) and max(shape[2:]) <= _LARGEST_POOL:
            return [new.reshape(_pooled(new, first.input, Window(shape[2:]), 1), shape[:2])]
    return None


def _arithmetic(new: Scans, op: Operation) -> _Results:
    match op:
        case nn.DivOp() if (known := constant_of(op.rhs)) is not None and abs(known).min() > 1e-30:
            return [new.mul(op.lhs, 1 / known)]
        case nn.PowOp() if (power := number_of(op.rhs)) in (-0.5, -1):
            y = new.div(1.0, op.lhs if power == -1 else new.apply("sqrt", op.lhs))
            return [new.broadcast(y, shape_of(op.result))]
        case nn.LinearOp() if constant_of(op.weight) is None:
            return [new.matmul(op.input, new.swap(op.weight))]
        case _:
            return None


def _masked_softmax(new: Scans, op: Operation) -> _Results:
    """No integer range holds both the scores and the huge number that masks some of them."""
    if not isinstance(op, nn.SoftmaxOp) or not isinstance(
        mask := op.input.owner, nn.AddOp | nn.SelectOp
    ):
        return None
    x, fill = sorted(mask.operands[-2:], key=lambda value: known_value(value) is not None)
    if (known := known_value(fill)) is None or not (hidden := known <= _MASKING).any():
        return None
    if isinstance(mask, nn.SelectOp):
        if (flags := constant_of(mask.condition)) is None or not hidden.all():
            return None
        hidden = (flags != 0) == (fill is mask.if_true)
    axis = op.dimension
    if x.type != op.result.type or np.broadcast_to(hidden, shape_of(x)).all(axis).any():
        return None
    if isinstance(mask, nn.AddOp) and known[~hidden].any():
        x = new.add(x, np.where(hidden, 0, known))
    x = new.apply("select", hidden, new.reduce("min", x, axis, keep=True), x)
    powers = new.apply("exp", new.sub(x, new.reduce("max", x, axis, keep=True)))
    powers = new.mul(powers, ~hidden)
    return [new.div(powers, new.reduce("sum", powers, axis, keep=True))]


def _pieces(op: nn.GatherOp) -> list[tuple[int, int]] | None:
    """Constant indices as runs of adjacent entries, if there are few enough."""
    if (known := constant_of(op.indices)) is None:
        return None
    indices = known.reshape(-1).astype(np.int64) % op.entries
    runs = np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs] if len(runs) <= _MOST_PIECES else None


def _layout(new: Scans, op: Operation) -> _Results:
    if isinstance(op, nn.GatherOp) and (pieces := _pieces(op)):
        parts = {
            piece: new.slice(op.input, op.dimension, *piece) for piece in dict.fromkeys(pieces)
        }
        whole = new.concat([parts[piece] for piece in pieces], op.dimension)
        return [new.reshape(whole, shape_of(op.result))]
    return None


def _clip_early(new: Scans, op: Operation) -> _Results:
    """A clip right behind a product is part of its rescale."""
    if not isinstance(op, CLIPS) or len(given := variables(op)) != 1:
        return None
    x, move = given[0], given[0].owner
    if not isinstance(move, nn.ReshapeOp | nn.TransposeOp | nn.MaxPool2dOp):
        return None
    if not x.has_one_use() or x.type != op.result.type:
        return None
    operands = (move.input if value is x else number_of(value) or 0.0 for value in op.operands)
    clipped = new.apply(op.name.removeprefix("nn."), *operands)
    return [new.insert(move.clone({move.input: clipped})).result]


def _flatten_channels_last(new: Scans, op: Operation) -> _Results:
    """Reordering the weights spares the NPU a transpose of the image."""
    if not isinstance(op, nn.LinearOp) or not isinstance(flat := op.input.owner, nn.ReshapeOp):
        return None
    shape, weights, source = shape_of(flat.input), constant_of(op.weight), flat.input.owner
    if weights is None or len(shape) != 4 or weights.shape[1] != math.prod(shape[1:]):
        return None
    if weights.shape[1] in (shape[1], shape[2] * shape[3]):
        return None
    while isinstance(source, nn.ElementwiseOp):
        images = (v for v in source.operands if constant_of(v) is None)
        source = next((v.owner for v in images if v.type == source.result.type), None)
    if not isinstance(source, nn.Conv2dOp | nn.MaxPool2dOp | nn.ConcatOp):
        return None
    rows = new.reshape(new.transpose(flat.input, (0, 2, 3, 1)), shape_of(op.input))
    moved = weights.reshape(-1, *shape[1:]).transpose(0, 2, 3, 1)
    return [new.linear(rows, moved.reshape(weights.shape))]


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
class LegaliseForTosa(Pass):
    """Leave only `nn` ops that have an integer form, or name all that have none.

    Pools become depthwise convolutions, and each function of one tensor becomes an `nn.fused`.
    """

    name = "legalise-for-tosa"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in tensor_models(op):
            remember_batch(function)
        unfuse(op)
        apply_rules(op, _masked_softmax)
        decompose(op, nn.SoftmaxOp, ssm.CausalConvOp)
        FoldConstants().apply(ctx, op)
        apply_rules(op, _pools, _arithmetic, _layout)
        FoldConstants().apply(ctx, op)
        apply_rules(op, fold_affine, _clip_early, _flatten_channels_last)
        for function in tensor_models(op):
            fuse_chains(function)
        apply_rules(op)
        for function in tensor_models(op):
            refuse_obstacles(function)
