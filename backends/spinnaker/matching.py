"""Finding the neurons that SpiNNaker's cell with two currents can run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import StringAttr
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.arrays import Array
from ...dialects.device import REASON
from ...dialects.levels import NETWORK
from ...dialects.neuron import NetworkOp, PopulationOp, ProbeOp, Projection
from ...dialects.neuron.models import OUTPUT
from ...dialects.spinnaker import Currents
from ...dialects.syntax import dictionary
from ...lowering.analysis.currents import CurrentForm, current_form, exciting_first
from ...lowering.neuron import algebra
from ...lowering.rewriting import ChipPass


@dataclass
class UseTwoCurrents(RewritePattern):
    """Give a population the chip's cell, or else the reason why it cannot have that."""

    incoming: Mapping[str, Sequence[Projection]]
    probes: Sequence[ProbeOp]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: PopulationOp, rewriter: PatternRewriter, /) -> None:
        if op.model.firing and _needs_constants(op) and (form := current_form(op)):
            self._match(op, form, rewriter)
        elif len(op.model.inputs) == 2 and not isinstance(op.model, Currents):
            form, lack = current_form(op), "is no LIF with a current for each"
            if lack := self._match(op, form, rewriter) if form else lack:
                text = f"is of the model {op.model.label}, which has two inputs but {lack}"
                op.attributes[REASON] = StringAttr(text)

    def _match(self, op: PopulationOp, form: CurrentForm, rewriter: PatternRewriter) -> str | None:
        edges, own = self.incoming[op.symbol], form.membrane
        if any(edge.is_plastic for edge in edges):
            return "learns, which only neurons with one input can"
        if not (order := exciting_first(form, edges) if form.currents[1:] else (0, 0)):
            return "needs weights of 0 or more into one, and of 0 or less into the other"
        currents = dict(zip(Currents.CURRENTS, (form.currents[k] for k in order), strict=True))
        decays = [own["decay"], *(each.decay for each in currents.values())]
        if min(map(np.min, decays)) < 0 or max(map(np.max, decays)) > 1:
            return "a decay outside 0..1"
        names = {
            each.state: key for key, each in currents.items() if any(order) and each.gain.all()
        }
        names |= {OUTPUT: OUTPUT, form.voltage: "voltage"}
        probes = [probe for probe in self.probes if probe.watched == op.symbol]
        if any(probe.variable not in names for probe in probes):
            return "a probe on a state that the chip's neurons do not keep"
        for probe in probes:
            probe.recorded = StringAttr(names[probe.variable])
        for edge in edges:
            gain = np.broadcast_to(form.currents[edge.receptor].gain, op.size)
            weights = algebra.scale_rows(algebra.real_weights(edge), gain)
            synapses = (scaled := edge.changed(weights=weights, exponent=0)).synapses()
            inhibits = synapses.weights < 0
            parts = {int(k): synapses.subset(inhibits == k) for k in np.unique(inhibits)}
            rewriter.replace(
                edge, [scaled.holding(x).changed(receptor=k) for k, x in parts.items()]
            )
        level = own["v_reset"]
        params = {
            **dict(zip(Currents.DECAYS, decays, strict=True)),
            "drift": own["drift"] - (1 - own["decay"]) * level,
            "threshold": own["threshold"] - level,
            "v_init": own["v_init"] - level,
            "refractory": own["refractory"],
        }
        op.model = Currents.of()
        op.parameters = dictionary({key: Array.per_neuron(x) for key, x in params.items()})
        op.rescale("voltage", offset=level)
        for key, each in currents.items():
            op.rescale(key, each.unit / np.where(each.gain, each.gain, 1))
        rewriter.notify_op_modified(op)
        return None


def _needs_constants(op: PopulationOp) -> bool:
    """Whether it has a slow synapse, and first voltages of its own or a rest above its threshold.

    Through that synapse a clock would bring them as pulses, beside which little else would fit.
    """
    decay, level = op.param("decay"), op.param("threshold")
    is_active = np.ptp(op.param("v_init")) or np.any(op.param("drift") > (1 - decay) * level)
    return bool(is_active and op.param("syn_decay").all() and decay.all())


@dataclass(frozen=True)
class MatchCurrents(ChipPass):
    """Give each LIF with an excitatory and an inhibitory current the model `#spinnaker.currents`.

    Its voltage is then measured from its reset, and its gains lie in its weights, so floats may
    round differently. A LIF with one current gets it too, if it rests above its threshold or its
    first voltages differ.
    """

    name = "spinnaker-match-currents"
    needs, leaves = (NETWORK,), ()

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        return [UseTwoCurrents(network.incoming(), network.all(ProbeOp))]
