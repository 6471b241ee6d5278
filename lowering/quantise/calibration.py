"""Running the user's sample inputs through the float model, to learn its ranges and rates.

`signals` gives what the neurons of a network do, and `values` what the ops of a function compute.
The rest of this module summarises those two.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, OpResult, SSAValue

from ...dialects import nn, ssm
from ...dialects.arrays import Tensor
from ...dialects.device import is_step
from ...dialects.functions import giving
from ...dialects.meta import calibration_of, module_of
from ...dialects.models import networks_in
from ...dialects.neuron import Source
from ...dialects.neuron.models import OUTPUT
from ...interpreter.execution.offloading import in_chunks
from ...interpreter.execution.signals import (
    Watch,
    calibration_samples,
    calibration_signals,
)
from ...interpreter.execution.signals import calibration_extent as calibration_extent
from ...interpreter.execution.step_signals import recur_values, step_values
from ...support.diagnostics import NmcError, log

ASSUMED_RATE = 0.1
"""Without calibration data, a neuron is taken to fire in this share of the steps."""
# What the float model may spend on calibration, and what is kept of it.
_USUAL_ROWS, _OPS_RUN, _VALUES_COMPUTED, _VALUES_KEPT = 256, 1 << 16, 1 << 29, 1 << 25
# With fewer distinct rows than this, a channel's own range says little about other data.
_VARIED_ROWS = 32

Probe: TypeAlias = Source | tuple[Source, str]
"""The output of an input or a population, or one of its states by name."""


def is_calibrated(op: Operation) -> bool:
    """Whether the module around `op` has calibration data."""
    return bool(calibration_of(module_of(op)))


def require_calibration(
    op: Operation, need: str, hint: str = "give a few hundred typical ones with --calibrate"
) -> None:
    """Refuse a module without calibration data. `need` ends where "sample inputs" follows."""
    if not is_calibrated(op):
        message = f"{need} sample inputs, but there are none"
        raise NmcError(message, op, code="NEEDS_CALIBRATION", hint=hint)


def require_finite(seen: Tensor, at: Operation) -> None:
    if not np.isfinite(seen).all():
        raise NmcError("the calibration data drives the float model to infinity or NaN", at)


def signals(probes: Iterable[Probe]) -> Iterator[dict[Probe, Tensor]]:
    """Each probe as [samples, steps, neurons], for a few samples at a time. None without data.

    Where a function runs several networks, a chunk holds the probes of just one of them.
    """
    pairs = {probe: probe if isinstance(probe, tuple) else (probe, OUTPUT) for probe in probes}
    first = next((op for op, _ in pairs.values()), None)
    if first is None or not is_calibrated(first):
        return
    module = module_of(first)
    stages: dict[object, int] = {network: k for k, network in enumerate(networks_in(module))}
    watches = {
        Watch(stages[op.parent_op()], op.symbol, variable): probe
        for probe, (op, variable) in pairs.items()
    }
    for chunk in calibration_signals(module, list(watches)):
        yield {watches[watch]: signal for watch, signal in chunk.items()}


def spike_rates(sources: Iterable[Source]) -> dict[Source, Tensor]:
    """The share of the steps in which each neuron sends a spike. Empty without data."""
    wanted = list(sources)
    counts, steps = dict[Probe, Tensor](), dict[Probe, int]()
    for chunk in signals(wanted):
        for op, signal in chunk.items():
            counts[op] = counts.get(op, 0) + np.count_nonzero(signal, axis=(0, 1))
            steps[op] = steps.get(op, 0) + math.prod(signal.shape[:2])
    return {op: counts[op] / steps[op] for op in wanted if op in counts}


def values(
    function: FuncOp, watched: Sequence[SSAValue], most_rows: int = _USUAL_ROWS
) -> Iterator[list[Tensor]]:
    """What each of `watched` comes to, for a few samples at a time.

    In a model over time it is [samples, steps, ...]. A tensor model runs about `most_rows` rows.
    """
    if is_step(function):
        chunks = step_values(function, watched)
    elif ssm.has_recur(function):
        chunks = recur_values(function, watched)
    else:
        samples = calibration_samples(function, most_rows)
        chunks = in_chunks(giving(function, watched), samples, "reference")
    for chunk in chunks:
        for value, seen in zip(watched, chunk, strict=True):
            require_finite(seen, value.op if isinstance(value, OpResult) else function)
        yield chunk


def observe(
    function: FuncOp, watched: Sequence[SSAValue], rows: int = 1, *, settled: bool = False
) -> dict[SSAValue, Tensor]:
    """A few values in full, as [observations, elements], where each holds `rows` observations.

    Of a model over time, `settled` keeps only the middle and the end of each sample.
    """
    sizes = [math.prod(nn.shape_of(value)) // rows for value in watched]
    chunks = values(function, watched, int(np.clip(_VALUES_KEPT // sum(sizes), 8, 2048)))
    if settled and is_step(function):
        chunks = ([y[:, [y.shape[1] // 2, -1]] for y in chunk] for chunk in chunks)
    parts = zip(watched, zip(*chunks, strict=True), sizes, strict=True)
    return {value: np.concatenate(own).reshape(-1, size) for value, own, size in parts}


def is_varied(seen: Tensor) -> bool:
    """Whether observations differ enough for each channel to have a range of its own."""
    return np.unique(seen.sum(axis=1)).size >= _VARIED_ROWS


def warn_unless_varied(seen: Iterable[Tensor], chosen: str) -> None:
    if not any(map(is_varied, seen)):
        log.warning(
            "warning: the calibration data has few distinct samples, so %s are guesses; "
            "give a few hundred typical ones",
            chosen,
        )


@dataclass
class Summary:
    """What is kept of a value that is too large to keep in full."""

    low: float = math.inf
    high: float = -math.inf
    nearest_zero: float = math.inf
    parts: list[Tensor] = field(default_factory=list[Tensor])
    """An even selection of its elements."""
    means: list[Tensor] = field(default_factory=list[Tensor])
    """If asked for: its mean over the samples of each chunk."""

    @property
    def peak(self) -> float:
        return max(-self.low, self.high)


def summarise(
    function: FuncOp, watched: Sequence[SSAValue], averaged: Iterable[SSAValue] = ()
) -> dict[SSAValue, Summary]:
    """Any number of a tensor model's values. Few are held at once, so many samples can run."""
    seen, averaged = {value: Summary() for value in watched}, set(averaged)
    total = sum(math.prod(nn.shape_of(value)) for value in seen)
    rows = int(np.clip(min(_OPS_RUN // len(seen), _VALUES_COMPUTED // total), 16, 1024))
    samples = len(calibration_samples(function, rows)[0])
    random, kept = np.random.default_rng(0), min(1 << 20, _VALUES_KEPT // len(seen))
    for chunk in values(function, watched, rows):
        for (value, known), x in zip(seen.items(), chunk, strict=True):
            known.low, known.high = min(known.low, float(x.min())), max(known.high, float(x.max()))
            known.nearest_zero = min(known.nearest_zero, float(np.abs(x).min()))
            share = max(1, kept * len(x) // samples)
            known.parts.append(x.ravel() if x.size <= share else random.choice(x.ravel(), share))
            if value in averaged:
                known.means.append(x.mean(axis=0))
    return seen
