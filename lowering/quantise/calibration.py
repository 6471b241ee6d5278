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
from xdsl.ir import Block, Operation, OpResult, SSAValue

from ...dialects import nn, ssm
from ...dialects.arrays import Array, Tensor
from ...dialects.device import is_step, launch_around, mark_step, next_states, step_inputs
from ...dialects.functions import function_from, giving, name_ports, port_names
from ...dialects.meta import calibration_of, module_of, set_calibration
from ...dialects.models import networks_in
from ...dialects.neuron import InputOp, NetworkOp, Population, Projection, Source
from ...dialects.neuron.models import OUTPUT
from ...dialects.neuron.sources import PACE
from ...dialects.ports.tensors import is_batched, tensor_ports
from ...interpreter.execution.runner import executable, runnable, takes_tensors
from ...interpreter.execution.signals import Watch, in_chunks, stream_nested, stream_signals
from ...support.diagnostics import NmcError, log

ASSUMED_RATE = 0.1
"""Without calibration data, a neuron is taken to fire in this share of the steps."""
# What the float model may spend on calibration, and what is kept of it.
_USUAL_ROWS, _OPS_RUN, _VALUES_COMPUTED, _VALUES_KEPT = 256, 1 << 16, 1 << 29, 1 << 25
_CHUNK_VALUES = 1 << 23
_BRIEF_STEPS, _BRIEF_SYNAPSES, _SYNAPSES_PER_UPDATE = 256, 1 << 28, 64
# With fewer distinct rows than this, a channel's own range says little about other data.
_VARIED_ROWS = 32
_MOST_UNFED_STEPS = 2048

Probe: TypeAlias = Source | tuple[Source, str]
"""The output of an input or a population, or one of its states by name."""


def is_calibrated(op: Operation) -> bool:
    """Whether the module around `op` has calibration data."""
    return bool(calibration_of(module_of(op)))


def takes_no_input(op: Operation) -> bool:
    """Whether it is a whole model that runs by itself."""
    if not isinstance(op, NetworkOp) or launch_around(op):
        return False
    return all(port.symbol == PACE for port in op.all(InputOp))


def calibrate_unfed(network: NetworkOp) -> None:
    """For a model that takes no input, a run by itself is all the sample data that there is."""
    if takes_no_input(network) and not is_calibrated(network):
        neurons = max(1, sum(op.size for op in network.all(Population)))
        steps = int(np.clip(_CHUNK_VALUES // neurons, _BRIEF_STEPS + 1, _MOST_UNFED_STEPS))
        set_calibration(module_of(network), {PACE: Array.of(np.zeros((1, steps, 1), np.uint8))})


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


def tensor_samples(function: FuncOp, most_rows: int = _USUAL_ROWS) -> list[Tensor]:
    """A tensor model's calibration data for each input, thinned evenly to about `most_rows`."""
    data, ports = calibration_of(module_of(function)), tensor_ports(function)[0]
    for port in ports:
        if port.name not in data or data[port.name].values.shape[1:] != (1, port.size):
            raise NmcError(
                f"expected calibration data of [samples, 1, {port.size}] for '{port.name}'",
                function,
            )
    arrays = [data[port.name].values for port in ports]
    most = max(1, most_rows // (ports[0].shape[0] if is_batched(function) else 1))
    kept = np.linspace(0, len(arrays[0]) - 1, min(most, len(arrays[0]))).round().astype(int)
    return [x[kept].reshape(-1, *port.shape) for port, x in zip(ports, arrays, strict=True)]


def extent(network: NetworkOp) -> tuple[int, int]:
    """The samples and the steps that `signals` gives for a network."""
    if (op := launch_around(network)) is None or not op.leading:
        return next(iter(calibration_of(module_of(network)).values())).values.shape[:2]
    function, (*rows, steps) = op.parent_op(), op.leading
    assert isinstance(function, FuncOp)
    return len(tensor_samples(function)[0]) * math.prod(rows), steps


def _is_brief(network: NetworkOp) -> bool:
    """Whether numpy is through the calibration data sooner than LLVM would have compiled."""
    samples, steps = extent(network)
    synapses = sum(int(op.weights.fan_in().sum()) for op in network.all(Projection))
    neurons = sum(op.size for op in network.all(Population))
    work = samples * steps * (synapses + _SYNAPSES_PER_UPDATE * neurons)
    return steps <= _BRIEF_STEPS and work <= _BRIEF_SYNAPSES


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
    try:
        engine = "reference" if all(map(_is_brief, networks_in(module))) else "native"
        if takes_tensors(model := runnable(module)):
            chunks = stream_nested(module, tensor_samples(model), list(watches), engine=engine)
        else:
            x = {name: array.values for name, array in calibration_of(module).items()}
            chunks = stream_signals(module, x, list(watches), engine=engine)
        for chunk in chunks:
            yield {watches[watch]: signal for watch, signal in chunk.items()}
    except NmcError as error:
        error.message = f"in the calibration data: {error.message}"
        raise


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
    if is_step(function) or ssm.has_recur(function):
        watching = _watching_step if is_step(function) else _watching_recur
        chunks = _over_time(watching(function, watched), function, len(watched))
    else:
        samples = tensor_samples(function, most_rows)
        chunks = in_chunks(giving(function, watched), samples, "reference")
    for chunk in chunks:
        for value, seen in zip(watched, chunk, strict=True):
            require_finite(seen, value.op if isinstance(value, OpResult) else function)
        yield chunk


def _labels(results: Sequence[SSAValue]) -> list[str]:
    return [f"@value{index}" for index in range(len(results))]


def _watching_recur(model: FuncOp, values: Sequence[SSAValue]) -> FuncOp:
    return ssm.with_outputs(model, dict(zip(_labels(values), values, strict=True)))


def _watching_step(function: FuncOp, values: Sequence[SSAValue]) -> FuncOp:
    """A copy of a function of one step whose results are these values."""
    block, following = Block(arg_types=function.body.block.arg_types), next_states(function)
    copies = dict[SSAValue, SSAValue](zip(function.args, block.args, strict=True))
    block.add_ops([op.clone(copies) for op in list(function.body.ops)[:-1]])
    results = [copies[value] for value in (*values, *following.values())]
    watching = function_from("watch", block, results)
    name_ports(watching, port_names(function)[0], _labels(results))
    mark_step(watching, len(function.args) - len(step_inputs(function)))
    return watching


def _over_time(watching: FuncOp, model: FuncOp, count: int) -> Iterator[list[Tensor]]:
    data, program = calibration_of(module_of(model)), executable(watching)
    if missing := [port.name for port in program.inputs if port.name not in data]:
        raise NmcError(f"expected calibration data for '{missing[0]}'", model)
    arrays = [data[port.name].values for port in program.inputs]
    (batch, steps), lag = arrays[0].shape[:2], max(port.lag for port in program.outputs)
    kept = range(0, batch, -(-batch // _USUAL_ROWS))
    stride = max(1, _CHUNK_VALUES // (steps * sum(port.size for port in program.outputs)))
    for first in range(0, len(kept), stride):
        ticks = program.advance(
            [x[list(kept[first : first + stride])] for x in arrays], extra_steps=lag
        )
        pairs = zip(program.outputs[:count], ticks, strict=False)
        yield [y[:, port.lag : port.lag + steps] for port, y in pairs]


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
    samples = len(tensor_samples(function, rows)[0])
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
