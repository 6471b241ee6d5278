"""Watching every layer of a module, a few samples at a time so that memory stays small."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ...dialects import nn, syntax
from ...dialects.arrays import Tensor
from ...dialects.device import LaunchOp, launch_around
from ...dialects.functions import giving, returned
from ...dialects.models import networks_in
from ...dialects.neuron import Population, ProbeOp
from ...dialects.neuron.models import OUTPUT
from ...dialects.ports.tensors import tensor_ports
from ...support.diagnostics import NmcError
from .runner import Runner, TensorRunner, named_results, runnable, takes_tensors, tensor_function

_CHUNK_VALUES = 1 << 23


class Watch(NamedTuple):
    """A variable of an input or population. `stage` indexes the module's networks."""

    stage: int
    source: str
    variable: str = OUTPUT


def stream_signals(
    module: ModuleOp,
    x: Any,
    watches: Sequence[Watch],
    *,
    extra_steps: int = 0,
    engine: str = "native",
) -> Iterator[dict[Watch, Tensor]]:
    """Run `x`, then `extra_steps` of silence. Gives [samples, steps, neurons] for each watch.

    Indices and units are the module's own, not the source model's. Step t answers input step t.
    In a tensor model each `device.launch` has chunks of its own, whose samples are its rows.
    """
    if not takes_tensors(model := runnable(module)):
        return _stream(*_watching(module, watches, 0, engine), x, extra_steps)
    samples = TensorRunner(model, "reference").samples(x)
    return stream_nested(module, samples, watches, extra_steps, engine)


def stream_nested(
    module: ModuleOp,
    samples: Sequence[Tensor],
    watches: Sequence[Watch],
    extra_steps: int = 0,
    engine: str = "native",
) -> Iterator[dict[Watch, Tensor]]:
    """`stream_signals` for a tensor model, on a [samples, *shape] array for each input."""
    homes = list(map(launch_around, networks_in(module)))
    for op in dict.fromkeys(homes[watch.stage] for watch in watches):
        assert op is not None
        own = [watch for watch in watches if homes[watch.stage] is op]
        runner, labels = _watching(ModuleOp([op.network.clone()]), own, homes.index(op), engine)
        for x in arrivals(op, samples, engine):
            yield from _stream(runner, labels, x, extra_steps)


def _watching(
    module: ModuleOp, watches: Sequence[Watch], first_stage: int, engine: str
) -> tuple[Runner, dict[Watch, str]]:
    watched = module.clone()
    networks, labels = networks_in(watched), {watch: str(tuple(watch)) for watch in watches}
    for watch, label in labels.items():
        network = networks[watch.stage - first_stage]
        network.body.block.add_op(ProbeOp(label, watch.source, watch.variable))
        if isinstance(source := network.source(watch.source), Population):
            source.provenance = syntax.dictionary({})
    return Runner(watched, engine, as_wires=True), labels


def _stream(
    runner: Runner, labels: dict[Watch, str], x: Any, extra_steps: int
) -> Iterator[dict[Watch, Tensor]]:
    arrays = runner.checked(x)[0]
    batch, steps = arrays[0].shape[:2]
    if not batch * steps:
        raise NmcError("expected at least one sample of at least one step, found none")
    steps += extra_steps
    chunk = max(1, _CHUNK_VALUES // (steps * sum(port.size for port in runner.outputs)))
    padding = (0, 0), (0, extra_steps), (0, 0)
    for first in range(0, batch, chunk):
        parts = (array[first : first + chunk] for array in arrays)
        given = {
            port.name: np.pad(part.reshape(*part.shape[:2], -1), padding).reshape(
                -1, steps, *port.shape
            )
            for port, part in zip(runner.inputs, parts, strict=True)
        }
        results = named_results(runner, runner.run(given))
        yield {
            watch: results[label].reshape(len(results[label]), steps, -1)
            for watch, label in labels.items()
        }


def in_chunks(
    function: FuncOp, samples: Sequence[Tensor], engine: str, threads: int = 1
) -> Iterator[list[Tensor]]:
    """The results of a tensor model, a few samples at a time."""
    run = tensor_function(function, engine)
    launches = [op for op in function.body.ops if isinstance(op, LaunchOp)]
    held = [*(v for op in launches for v in (*op.operands, *op.results)), *returned(function)]
    width = sum(int(np.prod(nn.shape_of(value))) for value in held)
    count, ports = max(1, 2 * _CHUNK_VALUES // width), tensor_ports(function)[0]
    for first in range(0, len(samples[0]), count):
        parts = (np.asarray(x[first : first + count], np.float32) for x in samples)
        yield run([x.reshape(-1, *p.shape) for p, x in zip(ports, parts, strict=True)], threads)


def arrivals(op: LaunchOp, samples: Sequence[Tensor], engine: str) -> Iterator[dict[str, Tensor]]:
    """What the network receives when the model around it is given `samples`."""
    function = op.parent_op()
    assert isinstance(function, FuncOp)
    for operands in in_chunks(giving(function, op.inputs), samples, engine):
        # Each row of an operand is a sample of its own.
        pairs = zip(op.input_ports, operands, strict=True)
        yield {port.symbol: x.reshape(-1, op.leading[-1], *port.given.shape) for port, x in pairs}
