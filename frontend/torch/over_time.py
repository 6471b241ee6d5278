"""Importing a module as a model over time: trace some steps, roll them up, and check the result."""

import inspect
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.arrays import Tensor
from ...support.diagnostics import NmcError, UsageError
from ..options import ImportOptions
from ..rolling import (
    LENGTHS,
    Answer,
    Axes,
    MismatchError,
    MixingError,
    RollError,
    TooShortError,
    roll,
)
from ..tracing.terms import Trace
from .calling import Caller, ModuleError
from .passing import passing_state
from .program import IN_TRAINING
from .recording import Recorder, unfused
from .state import inferring, intercept, kept_state
from .walk import refuse_unknown, write

_FEW_SAMPLES = 2
_CHECKED_STEPS, _CHECKED_ELEMENTS = (24, 128), 2**27
"""The least and the most steps of a check, and the work that decides between them."""


class Imported(NamedTuple):
    module: ModuleOp
    source: Answer
    """The module's own outputs, for `batch` samples."""
    batch: int

    def answer(self, x: Sequence[Tensor]) -> dict[str, Tensor]:
        """The module's outputs for any number of samples, though it may take only so many."""
        samples = len(x[0])
        rows = np.arange(-(-samples // self.batch) * self.batch).reshape(-1, self.batch) % samples
        parts = [self.source([each[own] for each in x]) for own in rows]
        return {key: np.concatenate([y[key] for y in parts])[:samples] for key in parts[0]}


def import_over_time(
    torch: Any, module: Any, args: Sequence[Any], kwargs: Mapping[str, Any], options: ImportOptions
) -> Imported:
    options.refuse_neuron_options()
    errors: list[NmcError] = []
    with warnings.catch_warnings(action="ignore"):
        for caller in _readings(torch, module, args, kwargs, options):
            batch = caller.size(caller.axes.batch)
            for samples in dict.fromkeys(
                (_FEW_SAMPLES, batch) if caller.axes.batch is not None else [1]
            ):
                try:
                    return _import(caller.resized(caller.axes.batch, samples), options)
                except (ModuleError, RollError) as error:
                    is_final = isinstance(error, MismatchError) and samples == batch
                    # One sample would hide that they mix, but more need not suit the module.
                    if (
                        is_final
                        or isinstance(error, TooShortError)
                        or (batch == 1 and isinstance(error, MixingError))
                    ):
                        raise
                    errors += [error] * (samples == batch)
    error = next((error for error in errors if isinstance(error, RollError)), errors[0])
    if isinstance(error, MixingError) and options.time_axis is not None:
        error.hint = f"check that axis {options.time_axis} of the example is its time"
    raise error


def _readings(
    torch: Any, module: Any, args: Sequence[Any], kwargs: Mapping[str, Any], options: ImportOptions
) -> Iterator[Caller]:
    """Each way in which the example's axes may be meant, the usual one first."""
    file, signature = f"<{type(module).__name__}>", inspect.signature(module.forward)
    named = [x for x in signature.parameters.values() if "VAR" not in x.kind.name]
    names = [*(x.name for x in named), *(f"input{k or ''}" for k in range(len(args)))]
    arguments = dict(zip(names, args, strict=False)) | dict(kwargs)
    inputs = [name for name, x in arguments.items() if torch.is_tensor(x)]
    if not inputs:
        raise UsageError(
            "expected the example to be a tensor, or a tuple or dict of arguments", file
        )
    inputs = inputs[:1] if options.step else inputs
    first, time = arguments[inputs[0]], options.time_axis
    caller = Caller(
        torch, module, arguments, inputs, Axes(0, None), time is None, by_name=bool(kwargs)
    )
    if time is None:
        caller = caller.given([x[None] for x in caller.example])
        caller = replace(caller, axes=Axes(0, 1 if first.ndim > 1 else None))
        if options.step:
            caller = passing_state(caller)
        else:
            _refuse_inner_loop(caller)
        _check_inputs(caller, [0, 1][: min(2, first.ndim)])
        yield from _with_or_without_batch(caller, 0, 1) if first.ndim > 1 else [caller]
        return
    if not -first.ndim <= time < first.ndim:
        raise UsageError(f"the example, of shape {list(first.shape)}, has no axis {time}", file)
    time %= first.ndim
    _check_inputs(caller, [time])
    if not time and (batch := _merged_batch(module, len(first))):
        apart = caller.given([x.unflatten(0, (batch, -1)) for x in caller.example])
        yield replace(apart, axes=Axes(1, 0), merged=True)
    caller = replace(caller, axes=Axes(time, None))
    if first.ndim == 1 or (first.ndim == 2 and not _has_batch(caller, 1 - time)):
        yield caller
    if first.ndim > 1:
        yield from _with_or_without_batch(caller, time, int(not time))
    if time < 2 < first.ndim and _effort(caller) is None:
        yield replace(caller, axes=Axes(time, 1 - time), merged=True)


def _check_inputs(caller: Caller, axes: Sequence[int]) -> None:
    for name, x in zip(caller.inputs, caller.example, strict=True):
        if any(x.shape[k : k + 1] != caller.example[0].shape[k : k + 1] for k in axes):
            raise UsageError(
                f"expected '{name}' to have the batch and the time of '{caller.inputs[0]}', "
                f"found shape {list(x.shape[caller.stepwise :])}",
                f"<{type(caller.module).__name__}>",
                hint="leave out what does not run over time, or wrap the module to supply it",
            )


def _has_batch(caller: Caller, axis: int) -> bool:
    """For two axes: the other is the batch if it may have any size, and is not a layer's own."""
    longer = caller.resized(axis, caller.size(axis) + 1)
    found = _effort(longer)
    return found is not None and (not axis or found[1][0] != longer.example[0].shape)


def _with_or_without_batch(caller: Caller, time: int, batch: int) -> Iterator[Caller]:
    """An axis that may have any size is the batch, whatever the module does with it."""
    yield replace(caller, axes=Axes(time, batch))
    if _effort(caller.resized(batch, caller.size(batch) + 1)) is None:
        yield replace(caller, axes=Axes(time, None))


def _merged_batch(module: Any, rows: int) -> int | None:
    """The samples in one axis of batch and time, as Sinabs's `Squeeze` layers state them."""
    for part in module.modules():
        batch, steps = (getattr(part, key, None) for key in ("batch_size", "num_timesteps"))
        if isinstance(batch, int) and isinstance(steps, int):
            samples = batch if batch > 0 else rows // steps
            return samples if samples > 0 and not rows % samples else None
    return None


def _effort(caller: Caller) -> tuple[int, list[Any]] | None:
    """How many ops a run takes, and the shapes of its results. None if it fails."""
    calls: list[Any] = []

    def counted(op: Any, args: Any, kwargs: Any) -> Any:
        calls.append(op)
        return op(*args, **kwargs)

    with suppress(ModuleError), caller.from_rest():
        with unfused(caller.torch), intercept(caller.torch, counted):
            results = caller.run()
        return len(calls), [y.shape for y in results.values()]
    return None


def _refuse_inner_loop(caller: Caller) -> None:
    shape = caller.example[0].shape[1:]
    for axis in (axis for axis in range(min(2, len(shape) - 1)) if shape[axis] > 1):
        few, more = (_effort(caller.resized(axis + 1, size)) for size in (3, 6))
        if few and more and more[0] >= few[0] + 6:
            raise UsageError(
                f"it keeps state between calls, and within each it loops over axis {axis}",
                f"<{type(caller.module).__name__}>",
                hint=f"if that axis is time, give time_axis={axis}",
            )


def _refuse_one_step(caller: Caller) -> None:
    """A module that carries nothing along time may have taken all of it for one step."""
    arguments = list(caller.arguments.values())
    args, kwargs = ((), dict(caller.arguments)) if caller.by_name else (tuple(arguments), {})
    parameters = inspect.signature(caller.module.forward).parameters.values()
    takes_more = any(x.default is None and x.name not in caller.arguments for x in parameters)
    with inferring(caller.torch, caller.module):
        keeps = (
            not caller.merged and kept_state(caller.torch, caller.module, args, kwargs) is not None
        )
    if keeps or takes_more:
        raise UsageError(
            f"it takes the example for one step, and does not loop over axis {caller.axes.time}",
            f"<{type(caller.module).__name__}>",
            hint=f"give it one step, {'without time_axis' if keeps else 'with step=True'}",
        )


def _import(caller: Caller, options: ImportOptions) -> Imported:
    time, own = caller.axes.time, caller.size(caller.axes.time)
    is_free = caller.stepwise
    if not is_free:
        usual, longer = (_effort(caller.resized(time, size)) for size in (own, own + 3))
        is_free = bool(longer and (not usual or longer[1] != usual[1] or longer[0] >= usual[0] + 6))
    least, failure = 0, RollError("")
    for length in LENGTHS if is_free else [own]:
        if length < least:
            continue
        try:
            return _attempt(caller.resized(time, length), options, own if is_free else None)
        except TooShortError as error:
            failure = error
        except MismatchError as error:
            # A difference within the traced steps will not go away with more of them.
            # A readout does not show at which step it went wrong, so it gets one more try.
            if least if error.step is None else error.step < length:
                raise
            failure, least = error, LENGTHS[2] if error.step is None else error.step + 3
        except (ModuleError, RollError):
            if caller.stepwise or own <= length or not is_free:
                raise
            return _attempt(caller, options, own)
    if is_free and isinstance(failure, TooShortError) and not failure.hint:
        failure.message = f"it looks back over more than {LENGTHS[-1]} steps, or over all of them"
    raise failure


def _attempt(caller: Caller, options: ImportOptions, least: int | None) -> Imported:
    """The check takes at `least` so many steps, or with None those that were traced."""
    torch, batch, length = caller.torch, caller.axes.batch, caller.size(caller.axes.time)
    recorder = Recorder(torch, caller.module)
    with caller.from_rest():
        program = recorder.record(
            dict(zip(caller.inputs, caller.example, strict=True)), caller.run, length
        )
    if (
        caller.stepwise
        and not caller.passes
        and (path := recorder.fires_in_a_loop(length)) is not None
    ):
        raise UsageError(
            f"it keeps state between calls, and each steps '{path or program.name}' several times",
            program.file,
            hint="if a call is a whole run, reset the state at the start of forward, which makes a "
            "tensor model. For a model over time, load the part that takes the steps",
        )
    refuse_unknown(program)
    trace = Trace(program.file, length=length)
    if any(part.training for part in caller.module.modules()):
        program.assumed.append(IN_TRAINING)
    rolled = roll(trace, program.name, write(program, None, trace), caller.axes, options.dt)
    if not caller.stepwise and not rolled.remembers:
        _refuse_one_step(caller)

    def answer(inputs: Sequence[Tensor]) -> dict[str, Tensor]:
        pairs = zip(inputs, caller.example, strict=True)
        given = caller.given([torch.from_numpy(x.copy()).to(like) for x, like in pairs])
        with suppress(ModuleError), given.from_rest():
            return {key: y.numpy(force=True) for key, y in given.run(leap=True).items()}
        with given.from_rest():
            return {key: y.numpy(force=True) for key, y in given.run().items()}

    steps = min(
        max(_CHECKED_ELEMENTS * length // recorder.work, _CHECKED_STEPS[0]), _CHECKED_STEPS[1]
    )
    steps = max(steps, 2 * length, 2 * caller.longest_queue() if caller.stepwise else 0)
    module = rolled.checked(
        answer, caller.size(batch), length if least is None else max(steps, least)
    )
    return Imported(module, partial(rolled.answer, answer), caller.size(batch))
