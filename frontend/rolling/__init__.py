"""Rolling a model that was traced over some steps up into one step, which runs for any number.

docs/internals/rolling.md explains the method.
"""

from __future__ import annotations

import re
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...dialects import nn, ssm
from ...dialects.arrays import Shape, Tensor
from ...dialects.neuron.symbols import Definitions
from ...dialects.text import verify
from ...lowering.finding import find_neurons
from ...lowering.tensor.rewriting import rewrite_tensors
from ...support.diagnostics import NmcError, file_location, fill_locations
from ..dynamics import DEFAULT_DT
from ..options import ImportOptions
from ..tracing.ports import Writer, batch_axis, run_trace
from ..tracing.terms import Trace
from .cells import FIXED, FOREIGN, Axes, MixingError, RollError, TooShortError, Unrolled
from .checking import Answer, MismatchError, check
from .signals import Operand, Roller
from .timing import Timing
from .writing import StepWriter

__all__ = [
    "LENGTHS",
    "READOUT",
    "Answer",
    "Axes",
    "MismatchError",
    "MixingError",
    "RollError",
    "TooShortError",
    "roll",
    "roll_file",
]

LENGTHS = 7, 19, 43, 101, 263
"""The numbers of steps to trace, in turn. Other sizes and constants are seldom these."""
READOUT = "at each step, the answer to the steps so far; the last is the source's"
"""The note on a result that has no axis of time in the source."""
_FEWEST_STEPS = 3


class Layout(NamedTuple):
    """Which axes of a result are its batch and its time. A readout has no time."""

    batch: int | None
    time: int | None

    def arranged(self, y: Tensor) -> Tensor:
        """As [batch, time, ...], with a size of 1 for an axis that it lacks."""
        ends = [y.ndim + k if axis is None else axis for k, axis in enumerate(self)]
        y = np.moveaxis(y.reshape(*y.shape, 1, 1), ends, (0, 1))
        return y.reshape(y.shape[: y.ndim - 2 + self.count(None)])


class Rolled(NamedTuple):
    module: ModuleOp
    plain: FuncOp
    """The model before its neurons were found."""
    results: dict[str, tuple[str, Layout]]
    """For each output, the source's name for it and its axes there."""
    trace: Trace
    axes: Axes

    @property
    def remembers(self) -> bool:
        return bool(ssm.unpack_model(self.plain)[0].states)

    def answer(self, source: Answer, inputs: Sequence[Tensor]) -> dict[str, Tensor]:
        """What `source`, which keeps its own axes and names, gives in those of the model."""
        time, rows = self.axes
        shapes = _step_shapes(self.trace, self.axes)
        inputs = [x.reshape(*x.shape[:2], *shape) for x, shape in zip(inputs, shapes, strict=True)]
        if rows is None:
            found = source([np.moveaxis(x[0], 0, time) for x in inputs])
        else:
            found = source([np.moveaxis(x, (0, 1), (rows, time)) for x in inputs])
        return {key: layout.arranged(found[own]) for key, (own, layout) in self.results.items()}

    def checked(self, source: Answer, batch: int, steps: int) -> ModuleOp:
        """The module, once it has given the answers of `source`."""
        trace, answer = self.trace, partial(self.answer, source)
        shapes = [(batch, steps, *(shape or (1,))) for shape in _step_shapes(trace, self.axes)]
        with _within(trace):
            inputs = list(zip(shapes, trace.inputs.values(), strict=True))
            for layer in check(self.module, self.plain, answer, inputs):
                trace.notes.add(layer, "its spikes, since no test input made it fire")
        trace.notes.record_in(self.module)
        return self.module


@contextmanager
def _within(trace: Trace) -> Generator[None]:
    try:
        yield
    except NmcError as error:
        error.locate(trace.file)
        raise


def roll(
    trace: Trace, name: str, outputs: Mapping[str, SSAValue], axes: Axes, dt: float | None
) -> Rolled:
    """`axes` are those of every input."""
    with _within(trace):
        shapes = [shape or (1,) for shape in _step_shapes(trace, axes)]
        unrolled = Unrolled(trace.block, [axes] * len(shapes), trace.rounds)
        roller, layouts = Roller(unrolled), _layouts(trace, unrolled, outputs, axes)
        found = _results(
            trace, unrolled, roller, {key: (outputs[key], x) for key, x in layouts.items()}
        )
        writer = StepWriter(
            Timing([*found.values()], trace, unrolled), trace, roller.inputs, shapes
        )
    is_lone = len(found) == 1 and re.fullmatch(r"output\d+", next(iter(found)))
    keys = {"output" if is_lone else key: key for key in layouts if key in found}
    values = {port: writer.result(found[key]) for port, key in keys.items()}
    if dt is None:
        trace.notes.add(
            "dt", f"{DEFAULT_DT:g} s, on which only rates and costs depend; set it with --dt"
        )
    function = writer.new.finish(name, list(trace.inputs), values, dt or DEFAULT_DT)
    fill_locations(function, file_location(trace.file))
    plain, models = function.clone(), Definitions()
    models.taken = {name}
    find_neurons(function, writer.labels, models, stateless=True)
    rewrite_tensors(module := ModuleOp([*models.values(), function]))
    fill_locations(module, file_location(trace.file))
    verify(module)
    return Rolled(
        module, plain, {port: (key, layouts[key]) for port, key in keys.items()}, trace, axes
    )


def roll_file(file: str, name: str, write: Writer, options: ImportOptions) -> ModuleOp:
    """Import a graph that holds its steps unrolled, or in loops that `write` unrolls."""
    options.refuse_neuron_options()
    for length in LENGTHS:
        outputs = write(trace := Trace(file, length=length, time_axis=options.time_axis))
        shape = nn.shape_of(trace.block.args[0]) if trace.block.args else (0,)
        time = (options.time_axis or 0) % len(shape)
        axes = Axes(time, batch_axis(len(shape), time))
        try:
            rolled = roll(trace, name, outputs, axes, options.dt)
        except TooShortError as error:
            if trace.open and length != LENGTHS[-1]:
                continue
            error.hint = None if trace.open else "export it with more steps"
            raise
        if trace.open:
            outputs = write(trace := Trace(file, length=3 * length, time_axis=options.time_axis))

        def source(
            inputs: Sequence[Tensor],
            trace: Trace = trace,
            outputs: Mapping[str, SSAValue] = outputs,
        ) -> dict[str, Tensor]:
            pairs = zip(inputs, trace.block.args, strict=True)
            given = (x.reshape(nn.shape_of(arg)) for x, arg in pairs)
            return dict(zip(outputs, run_trace(trace, given, list(outputs.values())), strict=True))

        steps = nn.shape_of(trace.block.args[0])[time]
        return rolled.checked(source, 1 if axes.batch is None else shape[axes.batch], steps)
    raise AssertionError


def _step_shapes(trace: Trace, axes: Axes) -> list[Shape]:
    shapes = dict(zip(trace.inputs, map(nn.shape_of, trace.block.args), strict=True))
    if not shapes:
        raise NmcError("expected the model to have an input")
    sizes = {
        name: [shape[k : k + 1] for k in axes if k is not None] for name, shape in shapes.items()
    }
    for name in (name for name in shapes if sizes[name] != next(iter(sizes.values()))):
        raise RollError(
            f"expected every input to have the batch and the time of the first, "
            f"found shape {list(shapes[name])} for '{name}'"
        )
    if (length := next(iter(shapes.values()))[axes.time]) < _FEWEST_STEPS:
        raise TooShortError(
            f"it has {length} steps, and it takes {_FEWEST_STEPS} to tell how it goes on"
        )
    return [tuple(n for k, n in enumerate(shape) if k not in axes) for shape in shapes.values()]


def _layouts(
    trace: Trace, unrolled: Unrolled, outputs: Mapping[str, SSAValue], axes: Axes
) -> dict[str, Layout]:
    """The axes of each result that answers one sample."""
    batch = None if axes.batch is None else nn.shape_of(trace.block.args[0])[axes.batch]
    layouts, error = (
        dict[str, Layout](),
        TooShortError("no result depends on its input", hint="check that it returns its output"),
    )
    for key, value in outputs.items():
        steps = unrolled.steps.get(value, np.array(FIXED))
        rows = [
            k for k, n in enumerate(steps.shape) if n == batch and steps.take(0, k).max() < FOREIGN
        ]
        own = steps.take([0], rows[0]) if rows else steps
        if own.max() == FOREIGN:
            error = MixingError(f"'{key}' mixes the samples of a batch", _maker(value))
        if own.max() in (FIXED, FOREIGN):
            trace.notes.add(key, "no result, since it is not the answer to one sample")
            continue
        spans = {
            k: len(np.unique(np.moveaxis(own, k, 0).reshape(n, -1).max(1)))
            for k, n in enumerate(own.shape)
        }
        time = next((k for k in spans if spans[k] > 1 and own.shape[k] == unrolled.length), None)
        for k in (k for k in spans if time is None and spans[k] >= _FEWEST_STEPS):
            message = f"'{key}' has {own.shape[k]} steps for an input of {unrolled.length}"
            raise RollError(
                message, _maker(value), hint="a model over time answers each step with one"
            )
        layouts[key] = Layout(rows[0] if rows else None, time)
    if not layouts:
        raise error
    return layouts


def _results(
    trace: Trace, unrolled: Unrolled, roller: Roller, outputs: Mapping[str, tuple[SSAValue, Layout]]
) -> dict[str, Operand]:
    results: dict[str, Operand] = {}
    has_time = any(layout.time is not None for _, layout in outputs.values())
    for key, (value, layout) in sorted(outputs.items(), key=lambda item: item[1][1].time is None):
        steps = layout.arranged(unrolled.numbers(value))[0]
        steps = steps.reshape(len(steps), *steps.shape[1:] or (1,))
        if layout.time is not None:
            results[key] = roller.over_time(list(steps), _maker(value))
        elif has_time and roller.is_state(steps[0]):
            trace.notes.add(key, "no result, since it is a last state, which a probe can record")
        else:
            results[key] = roller.at_the_end(steps[0], _maker(value))
            trace.notes.add(key, READOUT)
    return results


def _maker(value: SSAValue) -> Operation | None:
    return value.owner if isinstance(value.owner, Operation) else None
