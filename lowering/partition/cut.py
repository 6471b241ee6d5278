"""Replacing a network by several, each in a launch of its own."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.device import (
    CHIP,
    NetworkStage,
    launch_around,
    launch_in_turn,
    step_function,
)
from ...dialects.models import networks_in
from ...dialects.neuron import InputOp, NetworkOp, OutputOp, Projection, Result, Source
from ...support.diagnostics import fill_locations
from ..analysis.components import components, feeders
from ..analysis.rest import is_clock


class Group(NamedTuple):
    """The sources of one stage, where it runs, and why it is a stage of its own."""

    names: Sequence[str]
    device: str = CHIP
    reason: str | None = None


def units(network: NetworkOp, tied: Iterable[tuple[str, str]] = ()) -> list[list[str]]:
    """What no cut may part: each loop, each source on none, and `tied` pairs. Feeders come first.

    Inputs and clocks are in no unit, since every stage can have its own.
    """
    names = [
        n for n, op in network.sources.items() if not (isinstance(op, InputOp) or is_clock(op))
    ]
    return components(network, names, tied)


def cut(network: NetworkOp, rewriter: PatternRewriter, groups: Sequence[Group]) -> list[NetworkOp]:
    """Make a launch of each group of sources, with the results that watch them.

    A network that was a whole model becomes a function of one step. One that was launched already
    gives its place to the new launches.
    """
    stages = _stages(network, groups)
    ports, results = network.all(InputOp), [port.port for port in network.all(OutputOp)]
    if launch := launch_around(network):
        inputs = {port.symbol: value for port, value in zip(ports, launch.inputs, strict=True)}
        launches, outputs = launch_in_turn(stages, inputs)
        function = launch.parent_op()
        assert function is not None
        rewriter.replace(launch, launches, [outputs[name] for name in results])
    else:
        shapes = {port.symbol: port.given.shape for port in ports}
        function = step_function(network.sym_name.data, shapes, stages, results)
        fill_locations(function, network.location)
        rewriter.replace(network, function)
    for index, each in enumerate(networks_in(function)):
        each.sym_name = StringAttr(f"stage{index}")
    return [stage.network for stage in stages]


def _stages(network: NetworkOp, groups: Sequence[Group]) -> list[NetworkStage]:
    """Each stage that reads an input or a clock gets a copy of it, and the first records it."""
    sources, reads = network.sources, feeders(network)
    shared = {name for name in sources if all(name not in group.names for group in groups)}
    shared |= {op.symbol for op in network.all(InputOp)}
    home = dict.fromkeys(sources, 0) | {n: k for k, group in enumerate(groups) for n in group.names}
    crossing = {pre for post in reads for pre in reads[post] if home[pre] != home[post]} - shared
    labels = {name: _label(op, network) for name, op in sources.items() if name in crossing}

    stages: list[NetworkStage] = []
    for index, (group, device, reason) in enumerate(groups):
        results = [op for op in network.all(Result) if home[op.watched] == index]
        needed = {*group, *(pre for name in group for pre in reads[name])}
        needed |= {op.watched for op in results}
        ops: list[Operation] = [
            op.clone()
            if name in shared or home[name] == index
            else _located(InputOp(name, op.signal), op)
            for name, op in sources.items()
            if name in needed
        ]
        if not any(isinstance(op, InputOp) for op in ops):
            # Even a stage that only a clock drives takes its batch and time from an input.
            ops.insert(0, network.all(InputOp)[0].clone())
        ops += [op.clone() for op in network.all(Projection) if op.post in group]
        ops += [op.clone() for op in results]
        ops += [
            _located(OutputOp(label, name, sources[name].signal.shape), sources[name])
            for name, label in labels.items()
            if home[name] == index and all(op.port != label for op in results)
        ]
        stage = NetworkOp(network.sym_name.data, network.dt.value.data, ops)
        stage.attributes, stage.location = dict(network.attributes), network.location
        stages.append(NetworkStage(stage, device, reason, labels))
    return stages


def _label(source: Source, network: NetworkOp) -> str:
    """Names the output by which a source reaches later stages. An earlier cut may have made it."""
    taken, label = {op.port: op for op in network.all(Result)}, f"@{source.symbol}"
    while (op := taken.get(label)) is not None:
        is_whole = isinstance(op, OutputOp) and op.shape == source.signal.shape
        if is_whole and op.watched == source.symbol:
            break
        label = f"@{label}"
    return label


def _located(op: Operation, like: Source) -> Operation:
    op.location = like.location
    return op
