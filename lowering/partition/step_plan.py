"""Which ops of a step become neurons and synapses, and in which stage each op runs."""

from collections.abc import Iterable, Mapping

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation, SSAValue

from ...dialects import nn, ssm
from ...dialects.device import REASON
from ...dialects.neuron import PopulationOp
from ...dialects.neuron.signal import Range
from ...targets import Target
from ..neuron.linear_ops import why_not_linear
from ..neuron.networks import reachable
from .networks import unsupported

_FEWEST_GRADED_BITS = 6


class StepPlan:
    """`counts` are the inputs that carry whole numbers, which a chip can take as they are.

    Synapses are the linear ops from spikes or counts to a layer. All else is off the chip.
    """

    def __init__(
        self, recur: ssm.RecurOp, counts: Mapping[SSAValue, Range | None], target: Target
    ) -> None:
        self.following = dict[SSAValue, SSAValue](zip(recur.states, recur.next_states, strict=True))
        self.varying, self.ops = set[SSAValue](recur.body.block.args), list[Operation]()
        for op in list(recur.body.ops)[:-1]:
            if not self.varying.isdisjoint(op.operands):
                self.varying.update(op.results)
                self.ops.append(op)
        self.whole: dict[SSAValue, Range | None] = dict(counts)
        """The sources of whole numbers, each with its range if that is known."""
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
        self.stage: dict[SSAValue, int] = dict.fromkeys(self.varying, 0)
        """The chip's stage after which each value is known. Stages count from 1."""
        self._find_stages()

    def _find_whole(self) -> None:
        pooled = dict(self.whole)
        for op in self.ops:
            if isinstance(op, ssm.NeuronsOp) and op.model.output_range:
                self.whole[op.output] = pooled[op.output] = op.model.output_range
            elif isinstance(op, nn.ReshapeOp | nn.MaxPool2dOp) and op.input in pooled:
                pooled[op.result] = pooled[op.input]
                if isinstance(op, nn.MaxPool2dOp):
                    self.whole[op.result] = pooled[op.input]

    def _find_loops(self) -> dict[Operation, list[Operation]]:
        """The loop of each op that lies on one, other than through its own state."""
        number = {v: str(k) for k, op in enumerate(self.ops) for v in op.results}
        number |= {state: f"state{k}" for k, state in enumerate(self.following)}
        reads = {number[s]: [number[v]] for s, v in self.following.items() if v in number}
        for op in self.ops:
            owner = isinstance(op, ssm.NeuronsOp | ssm.DelayOp)
            operands = op.operands[:1] if owner else op.operands
            reads[number[op.results[0]]] = [number[v] for v in operands if v in number]
        before = [reachable(reads[str(k)], reads) for k in range(len(self.ops))]
        return {
            op: [x for j, x in enumerate(self.ops) if str(j) in before[k] and str(k) in before[j]]
            for k, op in enumerate(self.ops)
            if str(k) in before[k]
        }

    def _unfit(self, op: ssm.NeuronsOp, target: Target) -> str | None:
        if isinstance(given := op.attributes.get(REASON), StringAttr):
            return given.data
        readers = {use.operation for value in (*op.states, *op.next_states) for use in value.uses}
        if any(not isinstance(x, ssm.YieldOp) for x in readers - {op}) or not all(
            state.has_one_use() for state in op.states
        ):
            return "has its inner state read, which no synapse carries"
        shape = nn.shape_of(op.input) or (1,)
        return unsupported(PopulationOp(op.layer.data, shape, op.model, op.params), target)

    def _is_linear(self, op: Operation) -> bool:
        if op in self._loops:
            # A loop cannot leave the chip within a step, so its synapses stay with its neurons.
            if not any(layer in self._loops[op] for layer in self.layers):
                return False
        elif REASON in op.attributes:
            return False
        fixed = [value not in self.varying for value in op.operands]
        lacking = isinstance(op, ssm.NeuronsOp | nn.MaxPool2dOp | nn.SoftmaxOp)
        return not lacking and not why_not_linear(op, fixed)

    def _find_wires(self) -> set[SSAValue]:
        """The values that synapses can carry, being linear in spikes or counts."""
        linear, wires = [op for op in self.ops if self._is_linear(op)], set[SSAValue]()
        while True:
            known = wires | self.whole.keys()
            found = {op.results[0] for op in linear if not known.isdisjoint(op.operands)}
            found |= {state for state, value in self.following.items() if value in known}
            if found <= wires:
                return wires
            wires |= found

    def _cut_off(self, layer: ssm.NeuronsOp, graded: bool) -> str | None:
        for op in self._loops.get(layer, ()):
            if op not in self.layers and op.results[0] not in self._wires:
                return f"lies on a loop with {op.name}, which is off the chip"
        if not graded and any(value not in self.whole for value in self.synapses([layer])[1]):
            return "reads real numbers, but the chip has no graded spikes to carry them"
        return None

    def synapses(self, layers: Iterable[ssm.NeuronsOp]) -> tuple[set[SSAValue], list[SSAValue]]:
        """The values on the way into some layers, and those at which that way starts."""
        inside, starts = set[SSAValue](), dict[SSAValue, None]()
        pending: list[SSAValue] = [layer.input for layer in layers][::-1]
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
                pending += op.operands[:1] if isinstance(op, ssm.DelayOp) else op.operands
        return inside, list(starts)

    def _find_stages(self) -> None:
        stage, spikes = self.stage, {layer.output for layer in self.layers}
        starts = {layer: self.synapses([layer])[1] for layer in self.layers}
        earlier: dict[SSAValue, int] = {}
        while earlier != stage:
            earlier = dict(stage)
            for op in self.ops:
                if isinstance(op, ssm.NeuronsOp) and op in starts:
                    at = max((stage[v] + (v not in spikes) for v in starts[op]), default=1)
                else:
                    at = max(stage.get(value, 0) for value in op.operands)
                stage |= dict.fromkeys(op.results, max(at, op in starts))
            stage |= {state: stage.get(value, 0) for state, value in self.following.items()}
