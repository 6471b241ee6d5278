"""Builders of `nn` and `ssm` ops, and of compound ops made of them, for importers and lowerings."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias, TypeVar

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.utils.exceptions import VerifyException

from . import nn, ssm
from .arrays import Array, Shape, Tensor
from .nn import shape_of
from .syntax import integer, integers, shape_text
from .window import Window

Value: TypeAlias = SSAValue | Tensor | float
"""An array or a number becomes an `nn.constant`."""
Axes: TypeAlias = int | Sequence[int]
_Op = TypeVar("_Op", bound=Operation)

ELEMENTWISE: dict[str, type[nn.ElementwiseOp]] = {
    op.name.removeprefix("nn."): op
    for op in nn.DIALECT.operations
    if issubclass(op, nn.ElementwiseOp) and op is not nn.FusedOp
}


class Tensors:
    """Inserts ops, each with the current `location`. Wrong shapes raise a VerifyException."""

    def __init__(self, at: InsertPoint | Builder, location: LocationAttr | None = None) -> None:
        self.builder = at if isinstance(at, Builder) else Builder(at)
        self.location = location

    def insert(self, op: _Op) -> _Op:
        try:
            op.verify_()
        except VerifyException:
            op.drop_all_references()
            raise
        if self.location is not None:
            op.location = self.location
        return self.builder.insert(op)

    def value(self, x: Value) -> SSAValue:
        if isinstance(x, SSAValue):
            return x
        with np.errstate(over="ignore"):
            return self.insert(nn.ConstantOp(Array.of(x, np.float32))).result

    def shape(self, x: Value) -> Shape:
        return shape_of(x) if isinstance(x, SSAValue) else np.shape(x)

    def zeros(self, shape: Shape) -> SSAValue:
        return self.broadcast(0.0, shape)

    def apply(self, name: str, *operands: Value) -> SSAValue:
        """Apply one of the `ELEMENTWISE` ops, by name."""
        return self.insert(ELEMENTWISE[name].of(*map(self.value, operands))).result

    def add(self, x: Value, y: Value) -> SSAValue:
        return self.apply("add", x, y)

    def sub(self, x: Value, y: Value) -> SSAValue:
        return self.apply("sub", x, y)

    def mul(self, x: Value, y: Value) -> SSAValue:
        return self.apply("mul", x, y)

    def div(self, x: Value, y: Value) -> SSAValue:
        return self.apply("div", x, y)

    def complex_mul(self, x: Sequence[Value], y: Sequence[Value]) -> tuple[SSAValue, SSAValue]:
        """Multiply complex numbers, each given as a real and an imaginary part."""
        real = self.sub(self.mul(x[0], y[0]), self.mul(x[1], y[1]))
        return real, self.add(self.mul(x[0], y[1]), self.mul(x[1], y[0]))

    def clip(self, x: Value, low: Value | None, high: Value | None) -> SSAValue:
        x = x if low is None else self.apply("maximum", x, low)
        return self.value(x) if high is None else self.apply("minimum", x, high)

    def gelu_tanh(self, x: Value) -> SSAValue:
        cubic = self.mul(x, self.add(self.mul(self.mul(x, x), 0.044715), 1.0))
        return self.mul(x, self.apply("sigmoid", self.mul(cubic, 2 * math.sqrt(2 / math.pi))))

    def reshape(self, x: Value, shape: Sequence[int]) -> SSAValue:
        """Reshape `x`. One size may be -1."""
        x, sizes = self.value(x), tuple(map(int, shape))
        if sizes.count(-1) == 1 and (rest := -math.prod(sizes)) > 0:
            missing = max(1, math.prod(shape_of(x)) // rest)
            sizes = tuple(missing if size == -1 else size for size in sizes)
        return x if sizes == shape_of(x) else self.insert(nn.ReshapeOp.to(x, sizes)).result

    def broadcast(self, x: Value, shape: Sequence[int]) -> SSAValue:
        x, sizes = self.value(x), tuple(map(int, shape))
        return x if sizes == shape_of(x) else self.insert(nn.BroadcastOp.to(x, sizes)).result

    def transpose(self, x: Value, order: Sequence[int]) -> SSAValue:
        x = self.value(x)
        axes = [self._axis(x, axis) for axis in order]
        if axes == list(range(len(shape_of(x)))):
            return x
        return self.insert(nn.TransposeOp.of(x, order=integers(axes))).result

    def swap(self, x: Value, first: int = -2, second: int = -1) -> SSAValue:
        order = list(range(len(self.shape(x))))
        first, second = self._axis(x, first), self._axis(x, second)
        order[first], order[second] = second, first
        return self.transpose(x, order)

    def slice(
        self, x: Value, axis: int, start: int | None, stop: int | None, step: int = 1
    ) -> SSAValue:
        """Python's `start:stop:step` along an axis."""
        x = self.value(x)
        whole = range(shape_of(x)[axis := self._axis(x, axis)])
        if not step:
            raise VerifyException("expected a step other than 0")
        if (kept := whole[start:stop:step]) == whole:
            return x
        step = step if len(kept) > 1 else 1
        numbers = {"axis": axis, "start": kept.start, "count": len(kept), "step": step}
        return self.insert(nn.SliceOp.of(x, **{k: integer(n) for k, n in numbers.items()})).result

    def concat(self, parts: Sequence[Value], axis: int) -> SSAValue:
        values = [*map(self.value, parts)]
        if len(values) == 1:
            return values[0]
        return self.insert(nn.ConcatOp.of(*values, axis=integer(axis))).result

    def pad(self, x: Value, widths: Sequence[tuple[int, int]], fill: Value = 0.0) -> SSAValue:
        """Pad the last axes. `widths` gives the elements before and after, for each."""
        x = self.value(x)
        for axis, sides in enumerate(widths, self._axis(x, -len(widths)) if widths else 0):
            shape = shape_of(x)
            before, after = (
                [self.broadcast(fill, (*shape[:axis], n, *shape[axis + 1 :]))] if n else []
                for n in sides
            )
            x = self.concat([*before, x, *after], axis)
        return x

    def gather(self, x: Value, indices: Value, axis: int = 0) -> SSAValue:
        op = nn.GatherOp.of(self.value(x), self.value(indices), axis=integer(axis))
        return self.insert(op).result

    def linear(self, x: Value, weight: Value, bias: Value | None = None) -> SSAValue:
        y = self.insert(nn.LinearOp.of(self.value(x), self.value(weight))).result
        return y if bias is None else self.add(y, bias)

    def matmul(self, x: Value, y: Value) -> SSAValue:
        """Multiply as `numpy.matmul` does, where either operand may be a vector."""
        row, column = len(self.shape(x)) == 1, len(self.shape(y)) == 1
        x = self.reshape(x, (1, -1)) if row else self.value(x)
        y = self.reshape(y, (-1, 1)) if column else self.value(y)
        product = self.insert(nn.MatmulOp.of(x, y)).result
        *batch, rows, columns = shape_of(product)
        return self.reshape(product, (*batch, *[rows] * (not row), *[columns] * (not column)))

    def conv2d(
        self,
        x: Value,
        kernel: Value,
        bias: Value | None = None,
        *,
        stride: Sequence[int] = (1, 1),
        padding: Sequence[int] = (0, 0, 0, 0),
        dilation: Sequence[int] = (1, 1),
        groups: int = 1,
    ) -> SSAValue:
        """Convolve images. Padding is top, left, bottom, right."""
        if len(shape := self.shape(kernel)) != 4:
            raise VerifyException(f"expected a kernel of 4 axes, found [{shape_text(shape)}]")
        window = Window(shape[2:], tuple(stride), tuple(padding), tuple(dilation))
        y = self.insert(nn.Conv2dOp.over(self.value(x), self.value(kernel), window, groups)).result
        return y if bias is None else self.add(y, self.reshape(bias, (-1, 1, 1)))

    def conv1d(
        self,
        x: Value,
        kernel: Value,
        bias: Value | None = None,
        *,
        stride: int = 1,
        padding: Sequence[int] = (0, 0),
        dilation: int = 1,
        groups: int = 1,
    ) -> SSAValue:
        """Convolve [..., channels, length]. Padding is before and after."""
        if len(self.shape(kernel)) != 3 or len(self.shape(x)) < 2 or len(padding) != 2:
            raise VerifyException(
                "expected [..., channels, length], a kernel of 3 axes and padding for two sides, "
                f"found [{shape_text(self.shape(x))}] and [{shape_text(self.shape(kernel))}]"
            )
        x, kernel = (self.reshape(v, (*self.shape(v)[:-1], 1, -1)) for v in (x, kernel))
        sides = (0, padding[0], 0, padding[1])
        y = self.conv2d(
            x,
            kernel,
            bias,
            stride=(1, stride),
            padding=sides,
            dilation=(1, dilation),
            groups=groups,
        )
        return self.reshape(y, (*shape_of(y)[:-2], -1))

    def pool2d(self, kind: str, x: Value, window: Window) -> SSAValue:
        """Pool by `kind`, which is sum, avg or max. The window may have no dilation."""
        op = {"sum": nn.SumPool2dOp, "avg": nn.AvgPool2dOp, "max": nn.MaxPool2dOp}[kind]
        if window.dilation != (1, 1):
            raise VerifyException(f"expected no dilation, found {list(window.dilation)}")
        return self.insert(op.over(self.value(x), window)).result

    def reduce(self, kind: str, x: Value, axes: Axes = -1, keep: bool = False) -> SSAValue:
        """Reduce by `kind`: sum, mean, max or min. With `keep`, the axes stay, with size 1."""
        if kind == "min":
            return self.mul(self.reduce("max", self.mul(x, -1.0), axes, keep), -1.0)
        x = self.value(x)
        shape = shape_of(x)
        chosen = {self._axis(x, axis) for axis in ([axes] if isinstance(axes, int) else axes)}
        op = {"sum": nn.ReduceSumOp, "mean": nn.ReduceSumOp, "max": nn.ReduceMaxOp}[kind]
        for axis in sorted(chosen, reverse=True):
            x = self.insert(op.along(x, axis)).result
        if kind == "mean":
            x = self.mul(x, 1 / math.prod(shape[axis] for axis in chosen))
        kept = [1 if axis in chosen else size for axis, size in enumerate(shape)]
        return self.reshape(x, kept) if keep else x

    def softmax(self, x: Value, axis: int = -1) -> SSAValue:
        return self.insert(nn.SoftmaxOp.along(self.value(x), axis)).result

    def log_softmax(self, x: Value, axis: int = -1) -> SSAValue:
        shifted = self.sub(x, self.reduce("max", x, axis, keep=True))
        total = self.reduce("sum", self.apply("exp", shifted), axis, keep=True)
        return self.sub(shifted, self.apply("log", total))

    def rms_norm(
        self, x: Value, weight: Value | None = None, eps: float = 1e-5, axes: Axes = -1
    ) -> SSAValue:
        power = self.reduce("mean", self.mul(x, x), axes, keep=True)
        y = self.div(x, self.apply("sqrt", self.add(power, eps)))
        return y if weight is None else self.mul(y, weight)

    def layer_norm(
        self,
        x: Value,
        weight: Value | None = None,
        bias: Value | None = None,
        eps: float = 1e-5,
        axes: Axes = -1,
    ) -> SSAValue:
        y = self.rms_norm(self.sub(x, self.reduce("mean", x, axes, keep=True)), weight, eps, axes)
        return y if bias is None else self.add(y, bias)

    def batch_norm(
        self,
        x: Value,
        weight: Value,
        bias: Value,
        mean: Value,
        variance: Value,
        eps: float = 1e-5,
        axis: int = 1,
    ) -> SSAValue:
        """Normalise by the running statistics of the channels along `axis`."""
        spread = (-1, *[1] * (len(self.shape(x)) - 1 - self._axis(x, axis)))
        scale = self.div(weight, self.apply("sqrt", self.add(variance, eps)))
        shift = self.sub(bias, self.mul(mean, scale))
        return self.add(self.mul(x, self.reshape(scale, spread)), self.reshape(shift, spread))

    def _axis(self, x: Value, axis: int) -> int:
        nn.check_axis(axis, shape := self.shape(x))
        return axis % len(shape)


class Scans(Tensors):
    """Also builds scans. Each gives its output and final state, and starts at zero by default."""

    def causal_conv(
        self, x: Value, kernel: Value, state: Value | None = None
    ) -> tuple[SSAValue, SSAValue]:
        """Convolve [..., time, channels] over time, with a [channels, taps >= 2] kernel."""
        shape, taps = self.shape(x), self.shape(kernel)
        if len(shape) < 2 or len(taps) != 2 or taps[1] < 2:
            raise VerifyException(
                "expected [..., time, channels] and a kernel of [channels, 2 or more taps], "
                f"found {list(shape)} and {list(taps)}"
            )
        state = self.zeros((*shape[:-2], taps[1] - 1, shape[-1])) if state is None else state
        op = self.insert(ssm.CausalConvOp(*map(self.value, (x, kernel, state))))
        return op.output, op.final

    def scan(
        self,
        transition: str,
        u: Value,
        a: Value,
        b: Value,
        c: Value,
        d: Value | None = None,
        *,
        state: Value | None = None,
        step: Value | None = None,
        method: str = "zoh",
    ) -> tuple[SSAValue, SSAValue]:
        """An `ssm.scan`, plus `D u`. With a `step`, A and B are continuous, and are discretised.

        A, B and C may have the shapes of `ssm.scan`, or of one system without the axis of groups,
        or be [channels, states] for a system per channel, as in S4D. Where the transition is
        complex, they are complex arrays or have a last axis of 2. D is [channels], or a matrix.
        """
        pair = (2,) if transition == "complex" else ()
        a, b, c = (self._paired(x) if pair else self.value(x) for x in (a, b, c))
        rank = len(shape_of(a)) - len(pair) - (transition == "dense")
        if rank == 1:
            a, b, c = (self.reshape(x, (1, *shape_of(x))) for x in (a, b, c))
        if len(shape := shape_of(b)) == 2 + len(pair):
            b = self.reshape(b, (*shape[:2], 1, *shape[2:]))
        if len(shape := shape_of(c)) == 2 + len(pair):
            c = self.reshape(c, (shape[0], 1, *shape[1:]))
        if step is not None:
            if rank == 1 and self.shape(step) not in ((), (1,)):
                step = self.reshape(step, (1, *self.shape(step)))
            step = step if self.shape(step) else self.broadcast(step, shape_of(a)[:1])
            a, b = self.insert(ssm.DiscretiseOp(method, transition, a, b, self.value(step))).results
        if state is None:
            state = self.zeros((*self.shape(u)[:-2], *shape_of(b)[:2], *pair))
        elif pair:
            state = self._paired(state)
        u = self.value(u)
        op = self.insert(ssm.ScanOp(transition, u, a, b, c, self.value(state)))
        if d is None:
            return op.output, op.final
        direct = self.linear(u, d) if len(self.shape(d)) == 2 else self.mul(u, d)
        return self.add(op.output, direct), op.final

    def selective_scan(
        self,
        x: Value,
        dt: Value,
        a: Value,
        b: Value,
        c: Value,
        d: Value | None = None,
        *,
        state: Value | None = None,
        trapezoid: Value | None = None,
        rotation: Value | None = None,
        mimo: bool = False,
    ) -> tuple[SSAValue, SSAValue]:
        """An `ssm.selective_scan`. Only with `mimo` do x, B, C and the output have a rank axis.

        x may be [..., time, heads, channels per head]. A and D may hold one number per head, and B
        and C may lack the axis of groups. Pairs of states beyond those of `rotation` do not turn.
        """
        given = self.shape(x)
        if len(self.shape(dt)) < 2:
            raise VerifyException(f"expected dt as [..., time, heads], found {[*self.shape(dt)]}")
        *steps, heads = self.shape(dt)
        lead = given[: len(steps) + mimo]
        for name, value in (("x", x), ("B", b), ("C", c)):
            shape = self.shape(value)
            if shape[: len(lead)] != (*steps, *lead[len(steps) :]) or len(shape) - len(
                lead
            ) not in (1, 2):
                raise VerifyException(
                    f"expected {name} to begin like dt, with {steps}, and have "
                    f"{'a rank axis and ' * mimo}one or two more axes; found {list(shape)}"
                )
        lead = lead if mimo else (*lead, 1)
        x = self.reshape(x, (*lead, -1))
        channels, states = shape_of(x)[-1], self.shape(b)[-1]
        b, c = (self.reshape(value, (*lead, -1, self.shape(value)[-1])) for value in (b, c))
        a = self.reshape(a, (-1, 1)) if len(self.shape(a)) == 1 else a
        if d is None or not self.shape(d):
            d = self.broadcast(0.0 if d is None else d, (channels,))
        elif self.shape(d) == (heads,) and not channels % heads:
            spread = self.broadcast(self.reshape(d, (heads, 1)), (heads, channels // heads))
            d = self.reshape(spread, (channels,))
        if state is None:
            state = self.zeros((*steps[:-1], *[2] * (trapezoid is not None), channels, states))
        if trapezoid is not None:
            trapezoid = self.broadcast(trapezoid, self.shape(dt))
        if rotation is not None:
            still = states // 2 - (*self.shape(rotation), 0)[len(self.shape(rotation)) - 1]
            rotation = self.pad(rotation, [(0, max(0, still))])
        operands = [*map(self.value, (x, dt, a, b, c, d))]
        op = self.insert(ssm.SelectiveScanOp(operands, self.value(state), trapezoid, rotation))
        return self.reshape(op.output, given), op.final

    def _paired(self, x: Value) -> SSAValue:
        if isinstance(x, np.ndarray) and x.dtype.kind == "c":
            x = np.stack([np.real(x), np.imag(x)], axis=-1)
        return self.value(x)
