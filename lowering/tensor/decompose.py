"""Compound ops in terms of simpler ones, for lowerings that have no kernel of their own."""

import math
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import nn, ssm
from ...dialects.levels import TENSOR
from ...dialects.nn import shape_of
from ...dialects.tensors import Scans, Tensors
from ...support.diagnostics import UsageError, suggest
from .rewriting import TensorPass, rewrite_tensors


class DecomposeSoftmax(RewritePattern):
    """Exponentials of the distances below the maximum, over their sum."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.SoftmaxOp, rewriter: PatternRewriter, /) -> None:
        new = Tensors(rewriter)
        peak = new.reduce("max", op.input, op.dimension, keep=True)
        powers = new.apply("exp", new.sub(op.input, peak))
        rewriter.replace(
            op, [], [new.div(powers, new.reduce("sum", powers, op.dimension, keep=True))]
        )


class DecomposeCausalConv(RewritePattern):
    """A sum over the taps, of slices of the state and the input."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ssm.CausalConvOp, rewriter: PatternRewriter, /) -> None:
        new = Tensors(rewriter)
        steps, line = shape_of(op.input)[-2], new.concat([op.state, op.input], -2)
        taps = new.swap(op.kernel)
        total, *rest = (
            new.mul(new.slice(line, -2, k, k + steps), new.slice(taps, 0, k, k + 1))
            for k in range(shape_of(taps)[0])
        )
        for term in rest:
            total = new.add(total, term)
        rewriter.replace(op, [], [total, new.slice(line, -2, steps, None)])


class DecomposeDelay(RewritePattern):
    """A gather from the input and its history."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ssm.DelayOp, rewriter: PatternRewriter, /) -> None:
        new = Tensors(rewriter)
        size = math.prod(shape := shape_of(op.input))
        line = new.concat([new.reshape(op.input, (1, *shape)), op.history], 0)
        places = op.steps.values.astype(np.int64) * size + np.arange(size)
        delayed = new.gather(new.reshape(line, (-1,)), places.reshape(shape))
        rewriter.replace(op, [], [delayed, new.slice(line, 0, 0, -1)])


class DelayToSlices(RewritePattern):
    """A delay that is the same for all elements is a slice of the history."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ssm.DelayOp, rewriter: PatternRewriter, /) -> None:
        if not op.steps.values.ndim:
            new, shape, steps = Tensors(rewriter), shape_of(op.input), int(op.steps.values)
            line = new.concat([new.reshape(op.input, (1, *shape)), op.history], 0)
            delayed = new.reshape(new.slice(line, 0, steps, None), shape)
            rewriter.replace(op, [], [delayed, new.slice(line, 0, 0, -1)])


class DecomposeScan(RewritePattern):
    """Products by B and C, around a scan in which each state has its own input and output."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ssm.ScanOp, rewriter: PatternRewriter, /) -> None:
        new = Scans(rewriter)
        (groups, states, inputs, pair), (*batch, time, _) = op.systems, shape_of(op.input)
        outputs, parts = shape_of(op.c)[1], math.prod(pair)
        if op.transition.data == "dense" or inputs == outputs == 1 or states == 1:
            return
        into = new.reshape(new.swap(op.b, 1, 2), (groups, inputs, states * parts))
        signed = new.mul(op.c, np.array([1, -1])) if pair else op.c
        out_of = new.swap(new.reshape(signed, (groups, outputs, states * parts)))

        def product(x: SSAValue, matrices: SSAValue) -> SSAValue:
            if groups == 1:
                return new.matmul(x, new.reshape(matrices, shape_of(matrices)[1:]))
            y = new.matmul(new.swap(new.reshape(x, (*batch, time, groups, -1)), -3, -2), matrices)
            return new.reshape(new.swap(y, -3, -2), (*batch, time, -1))

        count = groups * states
        b, c = (np.eye(2), np.diag([1, -1])) if pair else (np.ones(1), np.ones(1))
        h, final = new.scan(
            op.transition.data,
            product(op.input, into),
            new.reshape(op.a, (count, 1, *pair)),
            np.broadcast_to(b, (count, 1, parts, *pair)),
            np.broadcast_to(c, (count, parts, *pair))[:, :, None],
            state=new.reshape(op.state, (*batch, count, 1, *pair)),
        )
        rewriter.replace(op, [], [product(h, out_of), new.reshape(final, shape_of(op.state))])


class DecomposeAvgPool(RewritePattern):
    """A sum pool, and a factor."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.AvgPool2dOp, rewriter: PatternRewriter, /) -> None:
        new = Tensors(rewriter)
        total = new.pool2d("sum", op.input, op.window)
        rewriter.replace(op, [], [new.mul(total, 1 / math.prod(op.window.size))])


_PATTERNS = {
    nn.SoftmaxOp.name: DecomposeSoftmax(),
    nn.AvgPool2dOp.name: DecomposeAvgPool(),
    ssm.CausalConvOp.name: DecomposeCausalConv(),
    ssm.DelayOp.name: DecomposeDelay(),
    ssm.ScanOp.name: DecomposeScan(),
}


def decompose(module: ModuleOp, *kinds: type[Operation]) -> None:
    rewrite_tensors(module, *(_PATTERNS[kind.name] for kind in kinds))


@dataclass(frozen=True)
class Decompose(TensorPass):
    """Write the compound `ops` as simpler ones. A diagonal scan only gives up its products."""

    name = "decompose"
    needs, leaves = (TENSOR,), ()

    ops: tuple[str, ...] = tuple(_PATTERNS)

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        for name in (name for name in self.ops if name not in _PATTERNS):
            raise UsageError(f"{name} cannot be decomposed", hint=suggest(name, _PATTERNS))
        return [_PATTERNS[name] for name in self.ops]
