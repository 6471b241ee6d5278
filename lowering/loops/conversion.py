"""The pass that turns a network into one function over ticks."""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Region
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.device import launch_around
from ...dialects.neuron import NetworkOp, Projection
from ...dialects.ports.loops import describe, describe_learning, leading_arguments
from ...dialects.ports.networks import Port, network_ports, weight_ports
from ...interpreter.execution.alarms import watched_in
from ...support.diagnostics import NmcError
from ..rewriting import NetworkPass
from .code import Code
from .ticks import TickWriter
from .tuned import loop_choices
from .watch import ALARMS


@dataclass(frozen=True)
class ConvertNeuronToLoops(NetworkPass):
    """Replace each network by an event-driven function over scf, arith, vector and memref."""

    name = "convert-neuron-to-loops"

    lanes: int = 16
    """How many 32-bit numbers a vector holds. Results do not depend on it."""
    block: int = 1
    """How many ticks a layer runs before the next does. It trades memory for speed."""
    watch: bool = False
    """For the JIT: one more result, of the first tick at which each population left its range."""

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
        inputs, outputs = network_ports(network)
        if self.watch and (watched := watched_in(network)):
            outputs += (Port(ALARMS, (len(watched),)),)
        code = Code(leading_arguments(inputs, outputs), self.lanes)
        code.choices = loop_choices(network)
        writer = TickWriter(code, network, self.block, self.watch)
        writer.write()
        code.builder.insert(ReturnOp())
        function = FuncOp(network.sym_name.data, (code.block.arg_types, ()), Region(code.block))
        describe(function, inputs, outputs, code.zeroed)
        learned = weight_ports(network)
        describe_learning(function, learned, [writer.weights[port.name] for port in learned])
        rewriter.replace(network, function)
