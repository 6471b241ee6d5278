"""One step or sample of a model of tensors, in fixed point."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ....dialects import nn, ssm
from ....dialects.arrays import Array, Shape, Tensor
from ....dialects.functions import is_tensor_model, returned
from ....dialects.meta import add_note
from ....dialects.neuron import Conv, Dense, Weights
from ....dialects.nn import shape_of
from ....dialects.ports.interface import Interface
from ....dialects.scalar import Scalar
from ....dialects.tensors import Tensors
from ....interpreter.evaluation import known_value
from ....lowering.loops.tuned import loop_choices
from ....lowering.quantise.formats import binary_fraction
from ....lowering.tensor.recurrence import Scan, step_of
from ....support.diagnostics import NmcError
from .fixed_point import WORD, Arithmetic, Fixed
from .program import coding, located, program_for
from .step import Step, View, bounded, check_size
from .synapses import product, sum_limits

_FACTOR_BITS, _WEIGHT_BITS = 30, 20


def _element(view: View, at: Scalar) -> Fixed:
    return Fixed(view[at], view.limits, view.fraction)


class _Model:
    def __init__(self, fraction: int) -> None:
        self.step, self.fraction = Step(), fraction
        self.arithmetic = Arithmetic(self.step, fraction)
        self.views: dict[SSAValue, View] = {}

    def view(self, value: SSAValue, *, factor: bool = False) -> View:
        """A constant that is a `factor` keeps more bits than a result would."""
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
        """Along the last axis."""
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
        """Over as many rows as `x` holds."""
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
    """Padding repeats the edge, which is in the same window and so changes no maximum."""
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
