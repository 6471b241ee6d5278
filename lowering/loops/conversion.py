"""The pass that turns a network into a function over ticks."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Region
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.device import launch_around
from ...dialects.levels import LOOPS
from ...dialects.neuron import (
    Drawn,
    NetworkOp,
    Projection,
    Result,
)
from ...dialects.neuron.models import OUTPUT
from ...dialects.ports.loops import describe, describe_learning, leading_arguments
from ...dialects.ports.networks import Port, network_ports, weight_ports
from ...interpreter.execution.executable import watched_in
from ...support.diagnostics import NmcError
from ...support.memory import require_memory
from ..rewriting import NetworkPass, apply_patterns
from .populations import ALARMS
from .sharing import NetworkCode, SharedCode
from .synapses import SplitWhereBetter, bytes_of_rule, oldest_event, rows_for
from .team import PARTS
from .ticks import TickWriter
from .tuned import loop_choices

_MOST_TICKS, _WORDS_A_NEURON = 128, 16
_BLOCK_BYTES, _FIRST_CACHE_BYTES = 2**21, 2**15


def best_block(network: NetworkOp) -> int:
    """How many ticks a layer should run at once: as many as fit a buffer, or 1 if all is cached."""
    if network.rules:
        return 1
    neurons = sum(source.size for source in network.sources.values())
    weights = sum(op.weights.values.nbytes for op in network.all(Projection))
    if 8 * neurons + weights <= _FIRST_CACHE_BYTES:
        return 1
    return max(1, min(_MOST_TICKS, _BLOCK_BYTES // (8 * neurons)))


def _bytes_for(network: NetworkOp) -> int:
    """About what a network with rules takes while it is built, and for one sample."""
    sources, incoming, outgoing = network.sources, network.incoming(), network.outgoing()
    rows = {name: rows_for(ops) for name, ops in incoming.items()}
    words = sum(
        op.size * (_WORDS_A_NEURON + rows[name])
        + op.size * 2 * max((oldest_event(x, rows[x.post]) for x in outgoing[name]), default=0)
        for name, op in sources.items()
    )
    drawing = max(op.weights.drawing_bytes for op in network.rules if isinstance(op.weights, Drawn))
    return (
        4 * words + drawing + sum(bytes_of_rule(op, rows[op.post], PARTS) for op in network.rules)
    )


def _listed_ports(network: NetworkOp) -> tuple[tuple[Port, ...], tuple[Port, ...]]:
    (inputs, outputs), sources = network_ports(network), network.sources

    def has_spikes(op: Result, port: Port) -> bool:
        is_scaled = port.origin and (np.any(port.origin.unit != 1) or port.origin.offset.any())
        return op.variable == OUTPUT and bool(sources[op.watched].signal.range) and not is_scaled

    results = zip(network.all(Result), outputs, strict=True)
    return (
        tuple(replace(port, listed=True) for port in inputs),
        tuple(replace(port, listed=has_spikes(op, port)) for op, port in results),
    )


@dataclass(frozen=True)
class ConvertNeuronToLoops(NetworkPass):
    """Replace each network by an event-driven function over scf, arith, vector and memref."""

    name = "convert-neuron-to-loops"
    leaves = (LOOPS,)
    keeps_rules = True
    listed: ClassVar[bool] = False
    """For the JIT: inputs may be lists of events, and results of spikes are."""

    lanes: int = 16
    """How many 32-bit numbers a vector holds. Results do not depend on it."""
    block: int = 1
    """How many ticks a layer runs before the next does. It trades memory for speed."""
    watch: bool = False
    """For the JIT: one more result, of the first tick at which each population left its range."""
    inline: int = 32
    """With more sources and projections than this, like layers share small functions."""
    team: bool = False
    """Let threads share the large populations of one sample."""

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        self.check_ranges(lanes=(1, 64), block=(1, 1024))
        if launch_around(network):
            raise NmcError(
                "a program of several stages cannot become one function",
                network,
                hint="`nmc run` compiles it stage by stage",
            )
        for op in network.all(Projection):
            if op.EXPANDED_BY:
                hint = f"run --{op.EXPANDED_BY} first"
                raise NmcError(
                    f"loops would leave out the devices of {op.name}", network, hint=hint
                )
        apply_patterns(network, SplitWhereBetter(network.sources))
        if network.rules:
            require_memory(_bytes_for(network), f"the network '{network.sym_name.data}'")
        inputs, outputs = _listed_ports(network) if self.listed else network_ports(network)
        if self.watch and (watched := watched_in(network)):
            outputs += (Port(ALARMS, (len(watched),)),)
        name, arguments = network.sym_name.data, leading_arguments(inputs, outputs)
        if len(network.sources) + len(network.all(Projection)) > self.inline:
            code = SharedCode(name, arguments, self.lanes)
        else:
            code = NetworkCode(arguments, self.lanes)
        code.choices = loop_choices(network)
        writer = TickWriter(code, network, self.block, (inputs, outputs), self.team)
        writer.write()
        code.builder.insert(ReturnOp())
        function = FuncOp(name, (code.block.arg_types, ()), Region(code.block))
        describe(function, inputs, outputs, code.zeroed)
        learned = weight_ports(network)
        describe_learning(function, learned, [writer.weights[port.name] for port in learned])
        rewriter.replace(network, [function, *code.kernels], [])
