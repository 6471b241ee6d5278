"""Compound ops, and the discretisation of continuous systems, in terms of simpler ops."""

import math
from dataclasses import dataclass
from functools import reduce
from typing import TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import nn, ssm
from ...dialects.levels import TENSOR
from ...dialects.neuron.projections import over_history
from ...dialects.nn import shape_of
from ...dialects.tensors import Scans, Tensors, Value
from ...interpreter.evaluation import known_value
from ...support.diagnostics import NmcError, UsageError, suggest
from .networks import product
from .rewriting import TensorPass, rewrite_tensors

_Complex: TypeAlias = tuple[Value, Value]
# Below this size, exp(z) - 1 loses digits in f32, and this many terms of its series do not.
_SMALL, _TERMS = 0.5, 8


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
        terms = [
            new.mul(new.slice(line, -2, k, k + steps), new.slice(taps, 0, k, k + 1))
            for k in range(shape_of(taps)[0])
        ]
        rewriter.replace(op, [], [reduce(new.add, terms), new.slice(line, -2, steps, None)])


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


class DecomposeDelayedLinear(RewritePattern):
    """A sparse product with the input and its history."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ssm.DelayedLinearOp, rewriter: PatternRewriter, /) -> None:
        new = Tensors(rewriter)
        line = new.concat([new.reshape(op.input, (1, *shape_of(op.input))), op.history], 0)
        weights = over_history(op.weights, op.delays, 0, shape_of(line)[0])
        y = product(new, weights, new.reshape(line, (-1,)))
        rewriter.replace(op, [], [y, new.slice(line, 0, 0, -1)])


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


_BY_KIND: dict[type[Operation], RewritePattern] = {
    nn.SoftmaxOp: DecomposeSoftmax(),
    nn.AvgPool2dOp: DecomposeAvgPool(),
    ssm.CausalConvOp: DecomposeCausalConv(),
    ssm.DelayOp: DecomposeDelay(),
    ssm.DelayedLinearOp: DecomposeDelayedLinear(),
    ssm.ScanOp: DecomposeScan(),
}
_PATTERNS = {kind.name: pattern for kind, pattern in _BY_KIND.items()}


def decompose(module: ModuleOp, *kinds: type[Operation]) -> None:
    rewrite_tensors(module, *(how for kind, how in _BY_KIND.items() if issubclass(kind, kinds)))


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


def _norm(new: Tensors, z: _Complex) -> SSAValue:
    return new.add(new.mul(z[0], z[0]), new.mul(z[1], z[1]))


def _inverse(new: Tensors, z: _Complex) -> _Complex:
    norm = _norm(new, z)
    return new.div(z[0], norm), new.div(new.mul(z[1], -1.0), norm)


def _hold(new: Tensors, z: _Complex) -> tuple[_Complex, _Complex]:
    """`exp(z)` and `(exp(z) - 1) / z`."""
    size = new.apply("exp", z[0])
    power = new.mul(size, new.apply("cos", z[1])), new.mul(size, new.apply("sin", z[1]))
    exact = new.complex_mul((new.sub(power[0], 1.0), power[1]), _inverse(new, z))
    series: _Complex = 1.0, 0.0
    for term in range(_TERMS, 1, -1):
        real, imaginary = new.complex_mul(series, z)
        series = new.add(new.div(real, term), 1.0), new.div(imaginary, term)
    large = new.apply("greater", _norm(new, z), _SMALL**2)
    real, imaginary = (new.apply("select", large, exact[k], series[k]) for k in (0, 1))
    return power, (real, imaginary)


def _bilinear(new: Tensors, z: _Complex) -> tuple[_Complex, _Complex]:
    back = _inverse(new, (new.sub(1.0, new.mul(z[0], 0.5)), new.mul(z[1], -0.5)))
    return new.complex_mul((new.add(new.mul(z[0], 0.5), 1.0), new.mul(z[1], 0.5)), back), back


class DiscretiseConstants(RewritePattern):
    """Computes the stepped A and B of a system that is known when compiling."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ssm.DiscretiseOp, rewriter: PatternRewriter, /) -> None:
        known = [x for value in op.results if (x := known_value(value)) is not None]
        if not all(np.isfinite(x).all() for x in known):
            raise NmcError("this system overflows within one step", op, hint="take a shorter step")
        if known:
            rewriter.replace(op, [], [*map(Tensors(rewriter).value, known)])


class DiscretiseAtRunTime(RewritePattern):
    """Writes the discretisation of a diagonal system as elementwise ops."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ssm.DiscretiseOp, rewriter: PatternRewriter, /) -> None:
        if op.transition.data == "dense":
            raise NmcError(
                "a dense system is discretised when compiling, so A, B and the step must be "
                "constants",
                op,
                hint="the reference engine runs it as it is",
            )
        new = Tensors(rewriter)
        (groups, states, *_), paired = shape_of(op.b), op.transition.data == "complex"

        def parts(value: SSAValue) -> _Complex:
            value = new.reshape(value, (groups, states, -1, 1 + paired))
            step = new.reshape(op.step, (groups, -1, 1, 1))
            value = new.mul(value, step)
            return new.slice(value, 3, 0, 1), new.slice(value, 3, 1, 2) if paired else 0.0

        a, gain = (_hold if op.method.data == "zoh" else _bilinear)(new, parts(op.a))
        results = a, new.complex_mul(gain, parts(op.b))
        stepped = [
            new.reshape(new.concat(result[: 1 + paired], 3), shape_of(like))
            for result, like in zip(results, op.results, strict=True)
        ]
        rewriter.replace(op, [], stepped)


@dataclass(frozen=True)
class DiscretiseSsm(TensorPass):
    """Replace each `ssm.discretise` by constants, or by elementwise ops if it reads inputs."""

    name = "discretise-ssm"
    needs, leaves = (TENSOR,), ()

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        return [DiscretiseConstants(), DiscretiseAtRunTime()]
