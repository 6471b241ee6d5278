"""Writing a planned step as a function in which the chip takes turns with other ops."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ...dialects import nn, ssm
from ...dialects.arrays import Shape
from ...dialects.device import LaunchOp, mark_step
from ...dialects.functions import function_from, name_ports
from ...dialects.neuron import InputOp, NetworkOp, ProbeOp, Signal
from ...dialects.tensors import Tensors
from ...support.diagnostics import NmcError
from ..neuron.ssm_to_neuron import network_of
from .step_plan import StepPlan


def _shape(value: SSAValue) -> Shape:
    return nn.shape_of(value) or (1,)


class Coding(NamedTuple):
    """What one count of a graded spike stands for, and the most that it carries either way."""

    unit: float
    most: int


class StepWriter:
    """`units` has the coding of each real value that reaches the chip, whose `stages` are odd."""

    def __init__(
        self,
        model: FuncOp,
        plan: StepPlan,
        stages: Mapping[Operation, int],
        units: Mapping[SSAValue, Coding],
    ) -> None:
        self.model, self.plan, self.stages, self.units = model, plan, stages, units
        self.recur, self.takes, self.gives = ssm.unpack_model(model)
        ops = [*model.body.ops, *self.recur.body.ops][:-1]
        self.fixed = [
            op
            for op in ops
            if op is not self.recur and op.results and op.results[0] not in plan.varying
        ]
        self.names: dict[SSAValue, str] = {value: name for name, value in self.takes.items()}
        self.names |= {op.output: op.layer.data for op in plan.ops if isinstance(op, ssm.NeuronsOp)}
        inner: dict[SSAValue, tuple[ssm.NeuronsOp, str]] = {
            value: (op, variable)
            for op in plan.layers
            for value, variable in zip(op.next_states, op.model.states(op.params), strict=True)
        }
        self.probes = {name: inner[value] for name, value in self.gives.items() if value in inner}
        """The results that are the state of a layer on the chip."""
        self.gives = {name: v for name, v in self.gives.items() if name not in self.probes}
        if not self.gives:
            raise NmcError("expected a result other than the inner state of neurons", model)
        self.needed, self.reached = self._trace()

    def _trace(self) -> tuple[set[SSAValue], set[SSAValue]]:
        """The values that must be known off the chip, and all that the results depend on."""
        plan, needed, visited = self.plan, set[SSAValue](), set[SSAValue]()
        pending = [(value, True) for value in self.gives.values()]
        pending += [(layer.output, True) for layer, _ in self.probes.values()]
        while pending:
            value, outside = pending.pop()
            needed.update([value] * outside)
            if value in visited or value not in plan.varying:
                continue
            visited.add(value)
            if isinstance(op := value.owner, ssm.NeuronsOp) and op in plan.layers:
                starts = plan.synapses([op])[1]
                pending += [(v, not self._is_beside(v, op)) for v in starts]
            elif isinstance(op, Operation):
                pending += [(operand, True) for operand in op.operands]
            elif value in plan.following:
                pending.append((plan.following[value], True))
        return needed, visited

    def _is_beside(self, value: SSAValue, layer: ssm.NeuronsOp) -> bool:
        op = value.owner
        return isinstance(op, ssm.NeuronsOp) and self.stages[op] == self.stages[layer]

    def function(self) -> FuncOp:
        plan = self.plan
        states = [state for state in self.recur.states if state in self.needed]
        args = [*self.takes.values(), *states]
        block = Block(arg_types=[value.type for value in args])
        copies = dict[SSAValue, SSAValue](zip(args, block.args, strict=True))
        block.add_ops([op.clone(copies) for op in self.fixed])
        for stage in sorted({*self.stages.values()}):
            ops = [op for op in plan.ops if self.stages[op] == stage]
            wanted = [op for op in ops if not self.needed.isdisjoint(op.results)]
            if stage % 2 == 0:
                block.add_ops([op.clone(copies) for op in wanted])
            elif wanted:
                layers = [op for op in plan.layers if op in ops and op.output in self.reached]
                self._run(block, layers, copies)
        results = [*self.gives.values(), *(plan.following[state] for state in states)]
        function = function_from(self.model.sym_name.data, block, [copies[v] for v in results])
        labels = [f"@state{index}" for index in range(len(states))]
        name_ports(function, [*self.takes, *labels], [*self.gives, *labels])
        mark_step(function, len(states))
        function.location = self.model.location
        return function

    def _run(
        self, block: Block, layers: Sequence[ssm.NeuronsOp], copies: dict[SSAValue, SSAValue]
    ) -> None:
        new = Tensors(InsertPoint.at_end(block), layers[0].location)
        inside, starts = self.plan.synapses(layers)
        fed = [v for v in starts if v.owner not in layers]
        # Even a stage that only a bias drives takes its batch and time from an input.
        fed = fed or [*self.takes.values()][:1]
        given = [op.output for op in layers if op.output in self.needed]
        operands = [new.reshape(self._counts(new, v, copies[v]), _shape(v)) for v in fed]
        block.add_op(run := LaunchOp.of(self._network(layers, inside, fed, given), operands))
        run.location = layers[0].location
        for value, spikes in zip(given, run.outputs, strict=True):
            copies[value] = new.reshape(spikes, nn.shape_of(value))

    def _counts(self, new: Tensors, value: SSAValue, copy: SSAValue) -> SSAValue:
        if value not in self.units:
            return copy
        unit, most = self.units[value]
        return new.clip(new.apply("round", new.mul(copy, 1 / unit)), -most, most)

    def _name(self, value: SSAValue) -> str:
        taken = set(self.names.values())
        fresh = next(name for k in range(len(taken) + 1) if (name := f"input{k + 1}") not in taken)
        return self.names.setdefault(value, fresh)

    def _network(
        self,
        layers: Sequence[ssm.NeuronsOp],
        inside: set[SSAValue],
        fed: Sequence[SSAValue],
        given: Sequence[SSAValue],
    ) -> NetworkOp:
        plan = self.plan
        ops = [op for op in plan.ops if op in layers or op.results[0] in inside]
        owned = {
            v for op in ops if isinstance(op, ssm.NeuronsOp | ssm.DelayOp) for v in op.operands[1:]
        }
        states = [state for state in self.recur.states if state in owned or state in inside]
        step = Block(arg_types=[*(nn.tensor(_shape(v)) for v in fed), *(s.type for s in states)])
        copies = dict[SSAValue, SSAValue](zip((*fed, *states), step.args, strict=True))
        new = Tensors(InsertPoint.at_end(step), layers[0].location)
        for value in fed:
            x = new.reshape(copies[value], nn.shape_of(value))
            copies[value] = new.mul(x, self.units[value].unit) if value in self.units else x
        step.add_ops([op.clone(copies) for op in (*self.fixed, *ops)])
        step.add_op(
            ssm.YieldOp([copies[v] for v in (*given, *map(plan.following.__getitem__, states))])
        )
        name, dt = f"stage{(self.stages[layers[0]] + 1) // 2}", self.recur.dt.value.data
        ports = list(map(self._name, fed)), [f"{self.names[value]}.out" for value in given]
        network = network_of(ssm.model_function(name, *ports, dt, step))
        for label, (layer, variable) in self.probes.items():
            if layer in layers:
                network.body.block.add_op(ProbeOp(label, layer.layer.data, variable))
        for port, value in zip(network.all(InputOp), fed, strict=True):
            coding = self.units.get(value)
            limits = (-coding.most, coding.most) if coding else plan.whole.get(value)
            port.signal, port.location = Signal.of(_shape(value), limits), layers[0].location
        return network
