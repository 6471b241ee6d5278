"""Finding the ops of a step that become a chip's neurons and synapses."""

from collections.abc import Iterable, Mapping, Sequence

from xdsl.ir import Operation, SSAValue

from ...dialects import nn, ssm
from ...dialects.device import REASON, reason_of
from ...dialects.neuron import PopulationOp
from ...dialects.neuron.models import Range
from ...targets import Target
from ...targets.schema import REFRACTORY
from ..analysis.graphs import strongly_connected
from ..analysis.linearity import linear_form
from ..analysis.refractory import refractory_form
from ..neuron.ssm_to_neuron import why_not_linear
from .networks import takes_whole_networks, unsupported

_FEWEST_GRADED_BITS = 6
STATEFUL = ssm.NeuronsOp | ssm.HistoryOp


class StepPlan:
    """Finds the ops that become neurons and synapses. `counts` are the inputs of integers.

    Synapses are the linear ops from spikes or counts to a layer. All else is off the chip.
    """

    def __init__(
        self,
        recur: ssm.RecurOp,
        counts: Mapping[SSAValue, Range | None],
        target: Target,
        *,
        on_host: bool = False,
    ) -> None:
        self._on_host, self._pools = on_host, takes_whole_networks(target) and not on_host
        self.following = dict[SSAValue, SSAValue](zip(recur.states, recur.next_states, strict=True))
        self.varying, self.ops = set[SSAValue](recur.body.block.args), list[Operation]()
        for op in list(recur.body.ops)[:-1]:
            if not self.varying.isdisjoint(op.operands):
                self.varying.update(op.results)
                self.ops.append(op)
        self.whole: dict[SSAValue, Range | None] = dict(counts)
        """The sources of integers, each with its range if that is known."""
        self._find_whole()
        self._loops = self._find_loops()
        layers = [op for op in self.ops if isinstance(op, ssm.NeuronsOp)]
        self.reasons = {op: why for op in layers if (why := self._unfit(op, target))}
        """Why each layer that is off the chip is so."""
        graded = target.capabilities.graded_spike_bits >= _FEWEST_GRADED_BITS
        while True:
            self.layers = [op for op in layers if op not in self.reasons]
            self._wires = self._find_wires()
            if not (more := {op: why for op in self.layers if (why := self._cut_off(op, graded))}):
                break
            self.reasons |= more

    def _find_whole(self) -> None:
        pooled = dict(self.whole)
        for op in self.ops:
            if isinstance(op, ssm.NeuronsOp) and op.model.output_range:
                self.whole[op.output] = pooled[op.output] = op.model.output_range
            elif isinstance(op, nn.ReshapeOp | nn.MaxPool2dOp) and op.input in pooled:
                pooled[op.result] = pooled[op.input]
                if isinstance(op, nn.MaxPool2dOp):
                    self.whole[op.result] = pooled[op.input]

    def maker(self, value: SSAValue) -> object:
        """The op that computes a value: for a state, in an earlier step."""
        for _ in self.following:
            if value not in self.following:
                break
            value = self.following[value]
        return value.owner

    def _find_loops(self) -> dict[Operation, list[Operation]]:
        """The loop of each op that lies on one, other than through its own state."""
        reads = {
            op: list(map(self.maker, op.inputs if isinstance(op, STATEFUL) else op.operands))
            for op in self.ops
        }
        loops = (x for x in strongly_connected(reads) if len(x) > 1 or x[0] in reads[x[0]])
        return {op: loop for loop in loops for op in loop}

    def _unfit(self, op: ssm.NeuronsOp, target: Target) -> str | None:
        if given := reason_of(op):
            return given
        readers = {use.operation for value in (*op.states, *op.next_states) for use in value.uses}
        if any(not isinstance(x, ssm.YieldOp) for x in readers - {op}) or not all(
            state.has_one_use() for state in op.states
        ):
            return "has its inner state read, which no synapse carries"
        shape = nn.shape_of(op.input) or (1,)
        # `recognise-neurons` gives it this form once it is in a network.
        known = op if op.model.LINEAR else linear_form(op.model, op.params) or op
        if known is op and REFRACTORY in target.capabilities.neuron_models:
            known = refractory_form(op.model, op.params) or op
        alone = PopulationOp(op.layer.data, shape, known.model, known.params)
        return unsupported(alone, target, on_host=self._on_host)

    def lies_on_loop(self, op: Operation) -> bool:
        return op in self._loops

    def carries(self, value: SSAValue) -> bool:
        """Whether the chip has the value, or can take it as it is."""
        return value in self._wires or value in self.whole or self.is_sent(value)

    def is_sent(self, value: SSAValue) -> bool:
        """Whether it is the output of a layer on the chip."""
        return (
            isinstance(op := value.owner, ssm.NeuronsOp)
            and op in self.layers
            and value is op.output
        )

    def _is_linear(self, op: Operation) -> bool:
        if op in self._loops:
            # A loop cannot leave the chip within a step, so its synapses stay with its neurons.
            if not any(layer in self._loops[op] for layer in self.layers):
                return False
        elif REASON in op.attributes:
            return False
        fixed = [value not in self.varying for value in op.operands]
        lacking = isinstance(op, ssm.NeuronsOp | nn.SoftmaxOp)
        lacking |= isinstance(op, nn.MaxPool2dOp) and not self._pools
        return not lacking and not why_not_linear(op, fixed)

    def _find_wires(self) -> set[SSAValue]:
        """The values that synapses can carry, being linear in spikes or counts."""
        linear, wires = [op for op in self.ops if self._is_linear(op)], set[SSAValue]()
        while True:
            known = wires | self.whole.keys() | {op.output for op in self.layers}
            found = {op.results[0] for op in linear if not known.isdisjoint(op.operands)}
            found |= {state for state, value in self.following.items() if value in known}
            if found <= wires:
                return wires
            wires |= found

    def _cut_off(self, layer: ssm.NeuronsOp, graded: bool) -> str | None:
        for op in self._loops.get(layer, ()):
            if op not in self.layers and op.results[0] not in self._wires:
                return f"lies on a loop with {op.name}, which is off the chip"
        if not all(map(self.carries, self.synapses([layer])[1])):
            if layer.model.LINEAR and not layer.model.firing:
                return "takes and gives real numbers"
            if not graded:
                return "reads real numbers, but the chip has no graded spikes to carry them"
        return None

    def synapses(self, layers: Iterable[ssm.NeuronsOp]) -> tuple[set[SSAValue], list[SSAValue]]:
        """The values on the way into some layers, and those at which that way starts."""
        return self.paths([value for layer in layers for value in layer.inputs])

    def paths(self, ends: Sequence[SSAValue]) -> tuple[set[SSAValue], list[SSAValue]]:
        inside, starts, pending = set[SSAValue](), dict[SSAValue, None](), [*reversed(ends)]
        while pending:
            if (value := pending.pop()) in inside or value not in self.varying:
                continue
            if value not in self._wires:
                starts[value] = None
                continue
            inside.add(value)
            if not isinstance(op := value.owner, Operation):
                pending.append(self.following[value])
            else:
                pending += op.operands[:1] if isinstance(op, ssm.HistoryOp) else op.operands
        return inside, list(starts)
