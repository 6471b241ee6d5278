"""From a quantised, balanced network to the `xylo` dialect."""

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from ... import plugin
from .dialect import FIRST_CHIP, ChipOp, Hidden, NeuronsOp, Readout, SynapsesOp
from .fitting import dash


@dataclass(frozen=True)
class ConvertNeuronToXylo(plugin.ChipConversion):
    """Turn quantised populations and projections into those of a `chip`: audio2, audio3 or imu."""

    name = "convert-neuron-to-xylo"
    needs, leaves = ("fixed point",), ("xylo",)
    approximate: bool = False
    chip: str = FIRST_CHIP

    def rewrite(self, network: plugin.NetworkOp, rewriter: PatternRewriter) -> None:
        for clock in network.all(plugin.Population):
            if isinstance(clock.model, plugin.AlwaysOn):
                for edge in network.out_of(clock.symbol):
                    self._to_bias(edge, cast(plugin.Population, network.source(edge.post)))
                    rewriter.erase(edge)
                rewriter.erase(clock)
        _arrange(network, rewriter)
        rewriter.insert(ChipOp(self.chip), InsertPoint.at_start(network.body.block))
        super().rewrite(network, rewriter)

    def _to_bias(self, edge: plugin.Projection, op: plugin.Population) -> None:
        change = partial(plugin.change_model, op, op.symbol, allowed=self.approximate)
        lacks = "has a bias, which Xylo can only add to the voltage, from the first tick on"
        change(code="UNSUPPORTED_BIAS", lacks=lacks, instead="its steady value is added")
        bias = edge.weights.matrix().toarray()[:, 0] * 2.0**edge.exponent
        op.set_params(drift=op.param("drift") + bias / (1 - op.param("syn_decay")))

    def population(self, op: plugin.Population, network: plugin.NetworkOp) -> plugin.Population:
        decays = {"dash_mem": op.param("decay"), "dash_syn": op.param("syn_decay")}
        fields = {key: dash(decay) for key, decay in decays.items()}
        fitted = all(np.allclose(1 - 0.5 ** fields[key], decays[key]) for key in decays)
        fitted &= op.params.keys() <= {"threshold", "decay", "syn_decay", "drift"}
        if not fitted or op.model not in (plugin.Lif.of("subtract", 31), plugin.Lif.of("subtract")):
            raise plugin.NmcError("expected neurons after --fit-xylo-neurons and --quantise", op)
        # The current decays once before it reaches the voltage, so all else shrinks by as much.
        kept = decays["dash_syn"]
        fields["threshold"] = np.rint(op.param("threshold") * kept).clip(1)
        fields["bias"] = np.rint(op.param("drift") * kept)
        text = (
            f"a state leaks at least 1 a step; the least threshold is {min(fields['threshold']):g}"
        )
        plugin.add_note(op, "rounding", op.symbol, text)
        new = NeuronsOp.replacing(op, Hidden() if op.signal.range != (0, 1) else Readout(), fields)
        for variable in ("current", "voltage"):
            new.rescale(variable, 1 / kept)
        return new

    def projection(self, op: plugin.Projection, network: plugin.NetworkOp) -> plugin.Projection:
        return SynapsesOp(op.pre, op.post, op.weights, op.delay, op.exponent, op.bits)


def _arrange(network: plugin.NetworkOp, rewriter: PatternRewriter) -> None:
    """Number the neurons that take input first, and those that feed the readout last.

    Projections follow in the order in which the chip adds their spikes.
    """
    inputs, outgoing = {op.symbol for op in network.all(plugin.InputOp)}, network.outgoing()
    incoming = network.incoming()

    def rank(op: plugin.Population) -> tuple[bool, bool, bool]:
        is_fed = any(edge.pre in inputs for edge in incoming[op.symbol])
        feeds = any(not outgoing[edge.post] for edge in outgoing[op.symbol])
        return not outgoing[op.symbol], not is_fed, feeds

    populations = sorted(network.all(plugin.Population), key=rank)
    order = [*(op.symbol for op in network.all(plugin.InputOp)), *(op.symbol for op in populations)]
    edges = sorted(network.all(plugin.Projection), key=lambda edge: order.index(edge.pre))
    for op in (moved := [*populations, *edges]):
        op.detach()
    rewriter.insert(moved, InsertPoint.after(network.all(plugin.InputOp)[-1]))
