"""From continuous state-space systems to ones that take steps."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import ssm
from ...dialects.levels import TENSOR
from ...dialects.nn import shape_of
from ...dialects.tensors import Tensors, Value
from ...interpreter.evaluation import known_value
from ...support.diagnostics import NmcError
from .rewriting import TensorPass

_Complex: TypeAlias = tuple[Value, Value]
# Below this size, exp(z) - 1 loses digits in f32, and this many terms of its series do not.
_SMALL, _TERMS = 0.5, 8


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
        rewriter.replace(
            op,
            [],
            [
                new.reshape(new.concat(result[: 1 + paired], 3), shape_of(like))
                for result, like in zip(results, op.results, strict=True)
            ],
        )


@dataclass(frozen=True)
class DiscretiseSsm(TensorPass):
    """Replace each `ssm.discretise` by constants, or by elementwise ops if it reads inputs."""

    name = "discretise-ssm"
    needs, leaves = (TENSOR,), ()

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        return [DiscretiseConstants(), DiscretiseAtRunTime()]
