"""Holding a rolled model to its source, on inputs that make its layers fire."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...dialects import nn, ssm
from ...dialects.arrays import Shape, Tensor
from ...interpreter.execution.runner import Runner, named_results
from ...support.diagnostics import quietly
from .cells import RollError

Answer: TypeAlias = Callable[[Sequence[Tensor]], Mapping[str, Tensor]]
"""The source's results for inputs of [batch, time, ...]. A readout has a single step: the last."""

_SCALES = 1, 4, 16, 64, 256, 4096
_TIE = 4e-6
"""How near a threshold, beside the largest value of its layer, rounding can decide a spike."""


class MismatchError(RollError):
    """The rolled model gives other results than its source."""

    step: int | None = None
    """The first at which it does. A readout does not tell."""


def check(
    module: ModuleOp,
    plain: FuncOp,
    answer: Answer,
    inputs: Sequence[tuple[Shape, np.dtype[Any]]],
) -> list[str]:
    """Refuse a model that differs from its source. Gives the layers that nothing made fire.

    `plain` is the model before its neurons were found, in which each comparison is an op.
    """
    function = next(op for op in module.ops if isinstance(op, FuncOp))
    recur, takes, gives = ssm.unpack_model(function)
    layers = [op for op in recur.body.ops if isinstance(op, ssm.NeuronsOp)]
    silent = {f"{op.layer.data} fires": op for op in layers if op.model.output_range}
    runner = _runner(function, gives | {key: op.output for key, op in silent.items()})
    rng = np.random.default_rng(0)
    for scale in _SCALES:
        x = dict(zip(takes, (_drawn(rng, *each, scale) for each in inputs), strict=True))
        with np.errstate(all="ignore"), quietly():
            ours, ties = named_results(runner, runner.run(x)), cache(partial(_ties, plain, x))
            for name, expected in answer(list(x.values())).items():
                if name in gives:
                    _compare(name, ours[name], expected, ties)
        silent = {key: op for key, op in silent.items() if not ours[key].any()}
        if not silent:
            break
    return [op.layer.data for op in silent.values()]


def _runner(function: FuncOp, outputs: Mapping[str, SSAValue]) -> Runner:
    return Runner(ModuleOp([ssm.with_outputs(function, outputs)]), "reference")


def _drawn(rng: np.random.Generator, shape: Shape, dtype: np.dtype[Any], scale: float) -> Tensor:
    """Mostly positive, as spikes and currents are, and steady enough to charge slow neurons."""
    if dtype.kind != "f":
        return (rng.random(shape) < min(0.8, 0.2 * scale)).astype(np.float32)
    steady = rng.normal(0.3, 0.4, (shape[0], 1, *shape[2:]))
    return (scale * (steady + rng.normal(0, 0.5, shape))).astype(np.float32)


def _compare(name: str, ours: Tensor, expected: Tensor, ties: Callable[[], Tensor]) -> None:
    steps = ours.shape[1]
    ours = ours[:, -expected.shape[1] :].reshape(*expected.shape[:2], -1)
    if ours.size != expected.size:
        raise MismatchError(f"the shape of '{name}' depends on the length of the input")
    expected = expected.reshape(ours.shape).astype(np.float32)
    size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    wrong = (~np.isclose(ours, expected, 1e-3, 1e-4 * size, equal_nan=True)).any(axis=2)
    # After an overflow, nothing says which of two infinities a sum should give.
    wrong &= np.logical_and.accumulate(np.isfinite(expected).all(axis=2), axis=1)
    for sample in np.flatnonzero(wrong.any(axis=1)):
        step = steps - wrong.shape[1] + int(wrong[sample].argmax())
        totals = [np.nansum(np.abs(y[sample]), dtype=np.float64) for y in (ours, expected)]
        if ties()[sample] > step or abs(totals[0] - totals[1]) > 0.25 * max(totals) + 4:
            error = MismatchError(
                f"its steps are not all alike, or depend on their number: rolled into one, they "
                f"give another '{name}' at step {step} of a test input"
            )
            error.step = step if wrong.shape[1] == steps else None
            raise error


def _ties(plain: FuncOp, x: Mapping[str, Tensor]) -> Tensor:
    """For each sample, the first step at which rounding could have decided a comparison."""
    recur = ssm.unpack_model(plain)[0]
    tests = [op for op in recur.body.ops if isinstance(op, nn.GreaterOp | nn.FloorOp | nn.RoundOp)]
    sides = {op: _sides(op) for op in tests}
    values = dict.fromkeys(value for pair in sides.values() for value in pair)
    batch, steps = next(iter(x.values())).shape[:2]
    near = np.zeros((batch, steps + 1), bool)
    if values:
        runner = _runner(plain, {str(k): value for k, value in enumerate(values)})
        found = dict(zip(values, named_results(runner, runner.run(x)).values(), strict=True))
    else:
        found = {}
    for op, pair in sides.items():
        rank = 2 + len(nn.shape_of(op.result))
        a, *b = (_ranked(found[value], rank) for value in pair)
        level = b[0] if b else np.round(a) if isinstance(op, nn.FloorOp) else np.floor(a) + 0.5
        # Counters, and values at rest, meet their levels exactly and always.
        if (a % 1).any() or (level % 1).any():
            size = np.nanmax(np.abs(np.where(np.isfinite(a), a, 0)), axis=(0, 1))
            close = (np.abs(a - level) <= _TIE * size) & ((a != 0) | (level != 0))
            near[:, :-1] |= close.reshape(batch, steps, -1).any(axis=2)
    near[:, -1] = True
    return near.argmax(axis=1)


def _ranked(values: Tensor, rank: int) -> Tensor:
    return values.reshape(*values.shape[:2], *[1] * (rank - values.ndim), *values.shape[2:])


def _sides(op: Operation) -> Sequence[SSAValue]:
    """What an op compares. `v - threshold > 0` compares `v` with the threshold."""
    zero, left = nn.constant_value(op.operands[-1]), op.operands[0].owner
    return left.operands if zero and zero.is_all(0) and isinstance(left, nn.SubOp) else op.operands
