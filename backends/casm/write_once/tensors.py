"""One step or sample of a model of tensors, in numbers of 32 bits with a binary point."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from xdsl.dialects import arith, cf
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ....dialects import nn, ssm
from ....dialects.arrays import Array, Shape, Tensor
from ....dialects.casm.neurons import clamped
from ....dialects.functions import is_tensor_model, returned
from ....dialects.meta import add_note
from ....dialects.neuron import Conv, Dense, Weights
from ....dialects.neuron.models import Range
from ....dialects.nn import shape_of
from ....dialects.ports.interface import Interface
from ....dialects.scalar import Scalar
from ....dialects.tensors import Tensors
from ....interpreter.evaluation import known_value
from ....lowering.loops.tuned import loop_choices
from ....lowering.quantise.formats import binary_fraction
from ....lowering.tensor.recurrence import Scan, step_of
from ....support.diagnostics import NmcError
from .step import Step, View, bounded, check_size, coding, located, program_for
from .synapses import product, sum_limits

WORD: Range = (-(2**31), 2**31 - 1)
_KNOT_BITS, _REACH = 6, 12
_erf = np.vectorize(math.erf)
_FLATTENING: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": np.tanh,
    "erf": _erf,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}
_NEAR_RELU: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "softplus": lambda x: np.logaddexp(0, x),
}

_FACTOR_BITS, _WEIGHT_BITS = 30, 20


class Fixed(NamedTuple):
    """`value` times 2^-fraction. It lies within `limits`."""

    value: Scalar
    limits: Range
    fraction: int

    def at(self, fraction: int) -> "Fixed":
        """The same number with another binary point. Halves round up."""
        (low, high), by = self.limits, abs(fraction - self.fraction)
        if fraction >= self.fraction:
            return Fixed(
                self.value * 2**by if by else self.value, (low << by, high << by), fraction
            )
        half = 1 << (by - 1)
        return Fixed((self.value + half) >> by, ((low + half) >> by, (high + half) >> by), fraction)

    def clipped(self, low: int, high: int) -> "Fixed":
        limits = min(max(self.limits[0], low), high), max(min(self.limits[1], high), low)
        return Fixed(clamped(self.value, low, high), limits, self.fraction)


def _aligned(*operands: Fixed) -> list[Fixed]:
    return [x.at(max(y.fraction for y in operands)) for x in operands]


@dataclass(frozen=True)
class Arithmetic:
    step: Step
    fraction: int

    def _require(self, holds: Scalar) -> None:
        self.step.builder.insert(cf.AssertOp(holds.value, "a value leaves its fixed-point range"))

    def narrowed(self, x: Fixed) -> Fixed:
        """`x` in 32 bits. Where its limits do not prove that it fits, the program checks."""
        x = x.at(min(x.fraction, self.fraction))
        if x.limits[0] < WORD[0] or x.limits[1] > WORD[1]:
            self._require(((x.value - WORD[0]) >> 32).equals(0))
        return x._replace(limits=(max(x.limits[0], WORD[0]), min(x.limits[1], WORD[1])))

    def apply(self, name: str, operands: Sequence[Fixed]) -> Fixed:
        match name, *operands:
            case "mul", x, y:
                ends = [a * b for a in x.limits for b in y.limits]
                return Fixed(x.value * y.value, (min(ends), max(ends)), x.fraction + y.fraction)
            case "div", x, y:
                x, y = _aligned(x, y)
                x = self.narrowed(x).at(x.fraction + self.fraction)
                reach, value = max(map(abs, x.limits)), arith.DivSIOp(x.value.value, y.value.value)
                return Fixed(self.step.emit(value), (-reach, reach), self.fraction)
            case "select", test, x, y:
                x, y = _aligned(x, y)
                limits = min(x.limits[0], y.limits[0]), max(x.limits[1], y.limits[1])
                return Fixed(test.value.differs(0).select(x.value, y.value), limits, x.fraction)
            case _, x, y:
                return self._binary(name, *_aligned(x, y))
            case _:
                return self._unary(name, operands[0])

    def _binary(self, name: str, x: Fixed, y: Fixed) -> Fixed:
        (a, (low, high), fraction), (b, (least, most), _) = x, y
        match name:
            case "add":
                return Fixed(a + b, (low + least, high + most), fraction)
            case "sub":
                return Fixed(a - b, (low - most, high - least), fraction)
            case "fmod":
                rest = a - self.step.emit(arith.DivSIOp(a.value, b.value)) * b
                return Fixed(rest, (min(low, 0), max(high, 0)), fraction)
            case "maximum":
                return Fixed(a.at_least(b), (max(low, least), max(high, most)), fraction)
            case "minimum":
                return Fixed(a.at_most(b), (min(low, least), min(high, most)), fraction)
            case "greater" | "equal":
                return Fixed((a > b if name == "greater" else a.equals(b)).to(a.type), (0, 1), 0)
            case _:
                raise _unsupported(name)

    def _unary(self, name: str, x: Fixed) -> Fixed:
        value, (low, high), bits = x
        match name:
            case "relu":
                return Fixed(clamped(value, 0, None), (max(low, 0), max(high, 0)), bits)
            case "abs":
                return Fixed(value.at_least(0 - value), (0, max(-low, high)), bits)
            case "floor":
                return Fixed(value >> bits, (low >> bits, high >> bits), 0)
            case "round":
                if not bits:
                    return x
                nearest = (value + (2 ** (bits - 1) - 1) + ((value >> bits) & 1)) >> bits
                return Fixed(nearest, (low >> bits, (high >> bits) + 1), 0)
            case "to_int8":
                return self._unary("round", x).clipped(-128, 127)
            case "sqrt":
                return self._root(x)
            case "log":
                return self._logarithm(x)
            case "exp":
                top = math.floor(math.log(2) * (31 - self.fraction) * 2**_KNOT_BITS) / 2**_KNOT_BITS
                self._require(value <= math.floor(top * 2**bits))
                return self._interpolated(x, np.exp, -2 * _REACH, top)
            case "sin" | "cos":
                turns = Fixed((value * round(2**31 / math.tau) >> bits) & (2**31 - 1), WORD, 28)
                wave = np.sin if name == "sin" else np.cos
                return self._interpolated(turns, lambda t: wave(t * math.tau / 8), 0, 8)
            case _ if name in _FLATTENING:
                return self._interpolated(x, _FLATTENING[name], -_REACH, _REACH)
            case _ if name in _NEAR_RELU:
                rest = self._interpolated(
                    x, lambda t: _NEAR_RELU[name](t) - np.maximum(t, 0), -_REACH, _REACH
                )
                return self.apply("add", [self._unary("relu", x), rest])
            case _:
                raise _unsupported(name)

    def _interpolated(
        self, x: Fixed, function: Callable[[Tensor], Tensor], low: float, high: float
    ) -> Fixed:
        """Straight lines between 64 knots to the unit, and flat beyond `low` and `high`."""
        bits, unit = self.fraction - _KNOT_BITS, 2**self.fraction
        knots = low + np.arange(round((high - low) * 2**_KNOT_BITS) + 2) / 2**_KNOT_BITS
        table = self.step.stored(np.rint(function(knots) * unit))
        start = round(low * unit)
        offset = x.at(self.fraction).clipped(start, round(high * unit)).value - start
        left, right = table[offset >> bits], table[(offset >> bits) + 1]
        rise = ((right - left) * (offset & (2**bits - 1)) + 2**bits // 2) >> bits
        return Fixed(left + rise, table.limits, self.fraction)

    def _logarithm(self, x: Fixed) -> Fixed:
        """The logarithm: that of the top bit, plus that of the number scaled to lie from 1 to 2."""
        self._require(x.value > 0)
        bits = np.arange(31)
        powers, unit = self.step.stored(2**bits), 2**self.fraction
        of_top = self.step.stored(np.rint((bits - x.fraction) * math.log(2) * unit))

        def count(at: Scalar, tops: Sequence[Scalar]) -> list[Scalar]:
            return [tops[0] + (powers[at] <= x.value).to(x.value.type)]

        top = bounded(self.step.fold(1, 31, [x.value.like(0)], count)[0], (0, 30))
        rest = self._interpolated(Fixed(x.value * powers[30 - top], WORD, 30), np.log, 1, 2)
        return self._binary("add", rest, Fixed(of_top[top], of_top.limits, self.fraction))

    def _root(self, x: Fixed) -> Fixed:
        """The square root, rounded down, found by trying each bit from the top."""
        self._require(x.value > -1)
        square = x.at(2 * self.fraction)
        bits = (max(square.limits[1], 1).bit_length() + 1) // 2
        if bits > 31:
            square, bits = self.narrowed(x.at(self.fraction)).at(2 * self.fraction), 31
        weights = self.step.stored(2 ** np.arange(bits)[::-1])

        def refine(at: Scalar, roots: Sequence[Scalar]) -> list[Scalar]:
            trial = roots[0] + weights[at]
            return [(trial * trial <= square.value).select(trial, roots[0])]

        (root,) = self.step.fold(0, bits, [x.value.like(0)], refine)
        return Fixed(bounded(root, (0, 2**bits - 1)), (0, 2**bits - 1), self.fraction)


def _unsupported(name: str) -> NmcError:
    return NmcError(f"casm has no fixed-point form of nn.{name}", code="UNSUPPORTED_OP")


def _element(view: View, at: Scalar) -> Fixed:
    return Fixed(view[at], view.limits, view.fraction)


class _Model:
    def __init__(self, fraction: int) -> None:
        self.step, self.fraction = Step(), fraction
        self.arithmetic = Arithmetic(self.step, fraction)
        self.views: dict[SSAValue, View] = {}

    def view(self, value: SSAValue, *, factor: bool = False) -> View:
        """Where a value is in memory. A constant `factor` keeps more bits than a result."""
        if value in self.views:
            return self.views[value]
        finest = 40 if factor else self.fraction
        return self.step.stored(*binary_fraction(self._constant(value), _FACTOR_BITS, finest))

    def _constant(self, value: SSAValue) -> Tensor:
        if value in self.views or (known := known_value(value)) is None:
            raise NmcError("casm needs these weights or indices to be constants")
        return known

    def write(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            if op.results and any(value in self.views for value in op.operands):
                try:
                    located(self.step, op, partial(self._define, op))
                except NmcError as error:
                    error.locate(op)
                    raise

    def _define(self, op: Operation) -> None:
        views = self._scan(op) if isinstance(op, Scan) else [self._result(op)]
        for value, view in zip(op.results, views, strict=True):
            self.views[value] = view.moved(view.places.reshape(shape_of(value)))

    def _each(self, shape: Shape, element: Callable[[Scalar], Fixed], at: str = "scratch") -> View:
        room = self.step.new(shape, WORD, at=at)
        with self.step.loop(0, room.places.size) as index:
            room[index] = (y := self.arithmetic.narrowed(element(index))).value
        return replace(room, limits=y.limits, fraction=y.fraction)

    def _map(self, name: str, *operands: View) -> View:
        shape = np.broadcast_shapes(*(x.places.shape for x in operands))
        spread = [x.broadcast(shape) for x in operands]
        return self._each(
            shape, lambda at: self.arithmetic.apply(name, [_element(x, at) for x in spread])
        )

    def assign(self, room: View, x: View) -> None:
        narrowed = self.arithmetic.narrowed
        self.step.fill(room, lambda at: narrowed(_element(x, at).at(room.fraction)).value)

    def _reduce(self, x: View, greatest: bool) -> View:
        """The maximum or the sum along the last axis."""
        *shape, count = x.places.shape
        check_size(x.places.size)
        limits = (
            x.limits if greatest else (min(0, x.limits[0]) * count, max(0, x.limits[1]) * count)
        )

        def total(at: Scalar) -> Fixed:
            def add(k: Scalar, held: Sequence[Scalar]) -> list[Scalar]:
                return [held[0].at_least(x[k]) if greatest else held[0] + x[k]]

            (y,) = self.step.fold((first := at * count) + 1, first + count, [x[first]], add)
            return Fixed(bounded(y, limits), limits, x.fraction)

        return self._each(tuple(shape), total)

    def _product(self, x: View, weights: Weights) -> View:
        """Multiply each row of `x` by constant weights."""
        values, fraction = binary_fraction(weights.values, _WEIGHT_BITS)
        while sum_limits(weights.with_values(values), x.limits)[1] >= 2**62:
            if not fraction:
                raise NmcError("these sums could exceed 64 bits")
            values, fraction = (values + 1) >> 1, fraction - 1
        rows = self.step.in_rows(x.moved(x.places.reshape(-1, weights.shape[1])))
        sums = self.step.repeat(
            len(rows.places),
            lambda at: product(self.step, weights.with_values(values), rows.row(at), {}),
        )
        sums = replace(sums, fraction=x.fraction + fraction)
        if sums.fraction <= self.fraction and sums.limits[1] <= WORD[1]:
            return sums
        return self._each(sums.places.shape, partial(_element, sums))

    def _joined(self, parts: Sequence[View], axis: int) -> View:
        fraction = max(x.fraction for x in parts)
        ends = [end << fraction - x.fraction for x in parts for end in x.limits]
        limits = max(min(ends), WORD[0]), min(max(ends), WORD[1])
        area, places = self.step.areas["scratch"], list[Tensor]()
        for part in parts:
            room = part
            if part.area is not area or part.fraction != fraction:
                self.assign(room := self.step.new(part.places.shape, limits, fraction), part)
            places.append(room.places)
        return View(area, np.concatenate(places, axis), limits, fraction)

    def _result(self, op: Operation) -> View:
        if isinstance(op, nn.DivOp) and op.rhs not in self.views:
            with np.errstate(divide="ignore"):
                inverse = binary_fraction(
                    1 / self._constant(op.rhs).astype(np.float64), _FACTOR_BITS
                )
            return self._map("mul", self.view(op.lhs), self.step.stored(*inverse))
        if isinstance(op, nn.ElementwiseOp):
            operands = [self.view(x, factor=isinstance(op, nn.MulOp)) for x in op.operands]
            return self._map(op.name.removeprefix("nn."), *operands)
        x = self.view(op.operands[0], factor=isinstance(op, nn.MatmulOp | nn.LinearOp))
        match op:
            case nn.ReshapeOp():
                return x
            case nn.BroadcastOp():
                return x.broadcast(shape_of(op.result))
            case nn.TransposeOp():
                return x.moved(x.places.transpose(op.order.get_values()))
            case nn.SliceOp():
                return x.moved(x.places.take(op.indices, op.dimension))
            case nn.GatherOp():
                return x.moved(x.places.take(self._constant(op.indices).astype(int), op.dimension))
            case nn.ConcatOp():
                return self._joined([*map(self.view, op.inputs)], op.dimension)
            case nn.ReduceOp():
                last = x.moved(np.moveaxis(x.places, op.dimension, -1))
                return self._reduce(last, isinstance(op, nn.ReduceMaxOp))
            case nn.LinearOp() if op.weight not in self.views:
                return self._product(x, Dense(Array.of(self._constant(op.weight))))
            case nn.LinearOp() | nn.MatmulOp():
                y = self.view(op.operands[1], factor=True)
                columns = y.places
                if isinstance(op, nn.MatmulOp):
                    columns = columns.swapaxes(-1, -2)[..., None, :, :]
                terms = self._map("mul", x.moved(x.places[..., None, :]), y.moved(columns))
                return self._reduce(terms, greatest=False)
            case nn.Conv2dOp():
                kernel, groups = self._constant(op.kernel), op.groups.value.data
                return self._product(x, Conv.of(kernel, x.places.shape[-3:], op.window, groups))
            case nn.SumPool2dOp():
                ones, image = np.ones((1, 1, *op.window.size), np.float32), x.places.shape[-2:]
                return self._product(x, Conv.of(ones, (1, *image), op.window))
            case nn.MaxPool2dOp():
                return self._reduce(x.moved(_windows(x.places, op)), greatest=True)
            case _:
                raise NmcError(f"casm has no fixed-point form of {op.name}", code="UNSUPPORTED_OP")

    def _scan(self, op: Scan) -> list[View]:
        step, axis, count = self.step, op.time_axis, shape_of(op.output)[op.time_axis]
        shapes = [(*shape_of(x)[:axis], 1, *shape_of(x)[axis + 1 :]) for x in op.per_step]
        body = Block(arg_types=[*map(nn.tensor, shapes), op.initial.type])
        new = Tensors(InsertPoint.at_end(body), op.location)
        y, following = step_of(new, op)(new, body.args[:-1], body.args[-1])
        series = [
            step.in_rows(view.moved(np.moveaxis(view.places, axis, 0)))
            for view in map(self.view, op.per_step)
        ]
        states = step.new((count + 1, *shape_of(op.initial)), WORD, self.fraction)
        self.assign(states.moved(states.places[0]), self.view(op.initial))

        def iteration(at: Scalar) -> View:
            for argument, view in zip(body.args, (*series, states), strict=True):
                self.views[argument] = (row := view.row(at)).moved(
                    row.places.reshape(shape_of(argument))
                )
            self.write(body.ops)
            self.assign(states.row(at + 1), self.view(following))
            return self.view(y)

        outputs = step.repeat(count, iteration)
        body.drop_all_references()
        places = np.moveaxis(outputs.places.squeeze(axis + 1), 0, axis)
        return [outputs.moved(places), states.moved(states.places[-1])]


def _windows(places: Tensor, op: nn.MaxPool2dOp) -> Tensor:
    """The places in each pool window. Padding repeats the edge, which changes no maximum."""
    top, left, bottom, right = op.window.padding
    widths = [(0, 0)] * (places.ndim - 2) + [(top, bottom), (left, right)]
    rows, columns = op.window.stride
    windows = sliding_window_view(np.pad(places, widths, "edge"), op.window.size, (-2, -1))  # pyright: ignore
    return np.reshape(windows[..., ::rows, ::columns, :, :], (*shape_of(op.result), -1))  # pyright: ignore


@dataclass
class TensorsToLoops(RewritePattern):
    """Replaces a model of tensors by write-once loops, with `fraction` bits behind the point."""

    fraction: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: FuncOp, rewriter: PatternRewriter, /) -> None:
        if not is_tensor_model(op) and not ssm.has_recur(op):
            return
        fraction = self.fraction
        text = (
            f"computed in fixed point, in steps of 2^-{fraction}; "
            f"a value beyond ±{2 ** (31 - fraction)} stops the run"
        )
        add_note(op, "rounding", op.sym_name.data, text)
        model, ports, following = _Model(fraction), Interface.of(op).inputs, {}
        model.step.choices = loop_choices(op)
        if is_tensor_model(op):
            ops, takes, gives = op.body.ops, op.args, returned(op)
        else:
            recur, named, results = ssm.unpack_model(op)
            ops, takes, gives = recur.body.ops, named.values(), results.values()
            following = dict(zip(recur.states, recur.next_states, strict=True))
        step = model.step
        inputs = [
            step.new(port.shape, port.range or WORD, 0 if port.range else fraction, "inputs")
            for port in ports
        ]
        states = {value: step.new(shape_of(value), WORD, fraction, "state") for value in following}
        model.views.update(zip(takes, inputs, strict=True))
        model.views.update({value: step.earlier(view) for value, view in states.items()})
        model.write(ops)
        for value, view in states.items():
            model.assign(view, model.view(following[value]))
        outputs = [step.copy(model.view(value), "outputs") for value in gives]
        codings = [*map(coding, inputs)], [*map(coding, outputs)]
        rewriter.replace(op, program_for(op, Interface.of(op), step, *codings))
