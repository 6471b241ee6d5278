"""Replacing a network by several that pass signals through buffers."""

from collections.abc import Sequence

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from ...dialects.neuron import (
    BufferOp,
    InputOp,
    NetworkOp,
    OutputOp,
    Projection,
    Result,
    ResultOp,
    Signal,
    Source,
    StagesOp,
)
from ...dialects.neuron.stages import buffer_port
from ...support.diagnostics import NmcError
from ..analysis.components import feeders


def cut(
    network: NetworkOp, rewriter: PatternRewriter, groups: Sequence[Sequence[str]]
) -> list[NetworkOp]:
    """Make a stage of each group of sources, with the results that watch them.

    Inputs and clocks may be in no group: each stage that reads one gets a copy, and the first stage
    records it.
    """
    sources, reads, outer = network.sources, feeders(network), network.parent_op()
    shared = {name for name in sources if all(name not in group for group in groups)}
    shared |= {op.symbol for op in network.all(InputOp)}
    home = dict.fromkeys(sources, 0) | {n: k for k, group in enumerate(groups) for n in group}
    crossing = {pre for post in reads for pre in reads[post] if home[pre] != home[post]} - shared
    held = {op.symbol for op in outer.all(BufferOp)} if isinstance(outer, StagesOp) else ()
    new = [op for name, op in sources.items() if name in crossing and name not in held]
    _require_free_ports(outer.networks if isinstance(outer, StagesOp) else [network], new)

    stages: list[NetworkOp] = []
    for index, group in enumerate(groups):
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
            _located(OutputOp(buffer_port(op.symbol), op.symbol, op.signal.shape), op)
            for op in new
            if home[op.symbol] == index
        ]
        stages.append(NetworkOp(network.sym_name.data, network.dt.value.data, ops))
        stages[-1].attributes, stages[-1].location = dict(network.attributes), network.location

    buffers = [_located(BufferOp(op.symbol, op.signal), op) for op in new]
    if isinstance(outer, StagesOp):
        rewriter.insert(buffers, InsertPoint.before(outer.networks[0]))
        rewriter.replace(network, stages)
    else:
        inputs = [_located(InputOp(op.symbol, _accepted(op)), op) for op in network.all(InputOp)]
        listed = [ResultOp.of(op.port) for op in network.all(Result)]
        outer = StagesOp(network.sym_name.data, [*inputs, *buffers, *stages, *listed])
        outer.location = network.location
        rewriter.replace(network, outer)
    for index, stage in enumerate(outer.networks):
        stage.sym_name = StringAttr(f"stage{index}")
    return stages


def _require_free_ports(networks: Sequence[NetworkOp], buffered: Sequence[Source]) -> None:
    needed = {buffer_port(op.symbol): op.symbol for op in buffered}
    for op in (op for network in networks for op in network.all(Result)):
        if op.port in needed:
            raise NmcError(
                f"a result is called '{op.port}', but this model runs in stages, which need that "
                f"name to pass the layer '{needed[op.port]}' on",
                op,
                hint="give the result a name that does not start with @",
            )


def _accepted(op: InputOp) -> Signal:
    return op.given if op.clipped is None else Signal.of(op.given.shape)


def _located(op: Operation, like: Source) -> Operation:
    op.location = like.location
    return op
