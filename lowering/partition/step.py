"""Splitting the step of a model over time into the chip's networks and the ops around them.

`StepPlan` finds the ops that become neurons and synapses, and `StepWriter` builds the new function.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import nn, ssm
from ...dialects.arrays import Shape
from ...dialects.device import LaunchOp, is_step, mark_step, stages_of
from ...dialects.functions import function_from, name_ports
from ...dialects.levels import ANY_NETWORK, NETWORK, TENSOR
from ...dialects.meta import add_note, calibration_of, module_of
from ...dialects.neuron import InputOp, NetworkOp, ProbeOp, Signal
from ...dialects.neuron.models import Range
from ...dialects.ports.tensors import step_ports
from ...dialects.tensors import Tensors
from ...support.diagnostics import NmcError
from ...targets import target_of
from ...targets.manifest import is_split
from ..neuron.ssm_to_neuron import network_of, why_no_network
from ..quantise import calibration
from ..tensor.decompose import DelayToSlices, decompose
from ..tensor.fusion import unfuse
from ..tensor.networks import NeuronsToTensorOps
from ..tensor.rewriting import rewrite_tensors
from .placement import Device, Placement, TensorDevice
from .plan import STATEFUL, StepPlan

# The counts for the largest calibrated value. They share a 16-bit sum with the weights, which need
# few bits if the value is all that its neurons receive.
_LEVELS, _LEVELS_ALONE = 127, 1023
_HEADROOM = 2


def _shape(value: SSAValue) -> Shape:
    return nn.shape_of(value) or (1,)


class Coding(NamedTuple):
    """What one count of a graded spike stands for, and the most that it carries either way."""

    unit: float
    most: int


class StepWriter:
    """Builds the partitioned step. Odd `stages` are the chip's; `units` code its real inputs."""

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
        owned = {v for op in ops if isinstance(op, STATEFUL) for v in op.states}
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


def _peaks(model: FuncOp, values: Sequence[SSAValue]) -> list[float]:
    chunks = calibration.values(model, values)
    return np.max([[abs(x).max() for x in chunk] for chunk in chunks], axis=0).tolist()


@dataclass(frozen=True)
class SplitStep(Placement):
    """Put the spiking layers of a step that does more than a chip can into `device.launch` ops.

    Real numbers that reach them are rounded to graded spikes, by the calibration data. Inputs count
    as real beside an NPU, or if that data has fractions; `counts` declares them whole instead.
    With `on_host`, a programmable chip takes only its own neurons.
    """

    name = "split-step"
    needs, leaves = (TENSOR, *ANY_NETWORK), (NETWORK,)
    exact: ClassVar[bool] = False
    counts: bool = False
    on_host: bool = False

    def devices(self, module: ModuleOp) -> Iterator[Device[FuncOp]]:
        for model in list(module.ops):
            if isinstance(model, FuncOp) and ssm.has_recur(model):
                unfuse(model)
                if any(isinstance(inner, ssm.NeuronsOp) for inner in model.walk()):
                    yield _Chip(model, self._whole_inputs(model), self.on_host)

    def _whole_inputs(self, model: FuncOp) -> dict[SSAValue, Range | None]:
        data, takes = calibration_of(module_of(model)), ssm.unpack_model(model)[1]
        whole: dict[SSAValue, Range | None] = {}
        for port in step_ports(model)[0]:
            # A model that can be one network has its inputs scaled by `set-input-range`.
            fractions = port.name in data and np.any(data[port.name].values % 1)
            fractions = fractions and why_no_network(model) is not None
            if port.range or self.counts or not (is_split(target_of(model)) or fractions):
                whole[takes[port.name]] = port.range
        return whole


class _Chip(TensorDevice):
    """The chip, which takes layers of neurons. The linear ops before each become its synapses."""

    code: ClassVar = "UNSUPPORTED_NEURON_MODEL"

    def __init__(
        self, model: FuncOp, counts: Mapping[SSAValue, Range | None], on_host: bool
    ) -> None:
        super().__init__(model)
        self.plan = StepPlan(ssm.unpack_model(model)[0], counts, target_of(model), on_host=on_host)

    @property
    def name(self) -> str:
        return f"the chip of {super().name}"

    def ops(self) -> list[Operation]:
        return self.plan.ops

    def takes(self, op: Operation) -> bool:
        return op in self.plan.layers

    def reads(self, op: Operation) -> Iterable[object]:
        if isinstance(op, ssm.NeuronsOp) and self.takes(op):
            return map(self.plan.maker, self.plan.synapses([op])[1])
        return map(self.plan.maker, op.operands)

    def why_not(self, op: Operation) -> str | None:
        if not isinstance(op, ssm.NeuronsOp):
            return None
        return f"updates '{op.layer.data}', which {self.plan.reasons[op]}"

    def why_nothing(self) -> tuple[str, Operation]:
        listed = "; ".join(f"'{op.layer.data}' {why}" for op, why in self.plan.reasons.items())
        return listed, next(iter(self.plan.reasons))

    def launch(self) -> None:
        model, module, units = self.model, module_of(self.model), self._units(self.model, self.plan)
        function = (writer := StepWriter(model, self.plan, self.stages(), units)).function()
        if not units and not why_no_network(model) and _only_wires(function) and not writer.probes:
            Rewriter.replace_op(model, network_of(model))
            return
        Rewriter.replace_op(model, function)
        self.model = function
        rewrite_tensors(module, NeuronsToTensorOps(), DelayToSlices())
        decompose(module, ssm.HistoryOp)

    def left_behind(self) -> list[tuple[str, str]]:
        return super().left_behind() if is_step(self.model) else []

    def _units(self, model: FuncOp, plan: StepPlan) -> dict[SSAValue, Coding]:
        """How each real value that reaches the chip is counted."""
        starts = {layer: plan.synapses([layer])[1] for layer in plan.layers}
        stages = dict[object, int](self.stages().items())
        readers = {
            v: layer
            for layer in starts
            for v in starts[layer]
            if v not in plan.whole and not (plan.is_sent(v) and stages[layer] == stages[v.owner])
        }
        if not readers:
            return {}
        first = next(iter(readers.values()))
        calibration.require_calibration(
            first,
            f"'{first.layer.data}' reads real numbers, whose scale as graded spikes comes from",
            hint="give typical ones with --calibrate; if they are spikes or counts, "
            "--option input_max=N sends them straight to the chip",
        )
        units: dict[SSAValue, Coding] = {}
        widest = 2 ** (target_of(model).capabilities.graded_spike_bits - 1) - 1
        for (value, layer), peak in zip(readers.items(), _peaks(model, [*readers]), strict=True):
            alone = all(x.input is value for x in starts if value in starts[x])
            most = min(widest, _HEADROOM * (_LEVELS_ALONE if alone else _LEVELS))
            units[value] = Coding((peak or 1) * _HEADROOM / most, most)
            text = (
                f"real input rounded to graded spikes of {units[value].unit:.3g} each, which "
                f"clip at {_HEADROOM} times what the calibration data reaches"
            )
            add_note(model, "rounding", layer.layer.data, text)
        return units


def _only_wires(function: FuncOp) -> bool:
    """Whether one stage holds the whole model, so that it needs no function around it."""
    names = [op.name for ops in stages_of(function) for op in ops if op.name != "nn.reshape"]
    return names == [LaunchOp.name]
