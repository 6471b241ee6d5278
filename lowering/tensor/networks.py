"""Writing a network as the step of a model over time, with its neurons and sums as `nn` ops."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, ModuleOp, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint
from xdsl.utils.hints import isa

from ...dialects import neuron, nn, ssm
from ...dialects.arrays import Array, Shape, Tensor
from ...dialects.device import REASON
from ...dialects.levels import ANY_NETWORK, TENSOR
from ...dialects.neuron.models import OUTPUT
from ...dialects.neuron.projections import over_history
from ...dialects.ports.networks import network_ports
from ...dialects.ports.tensors import record_step_inputs
from ...dialects.scalar import predicate_of
from ...dialects.tensors import Tensors
from ...interpreter.arithmetic import function_of
from ...support.diagnostics import NmcError
from ..neuron.algebra import real_weights
from ..neuron.networks import refuse_poisson
from ..neuron.plasticity import refuse_learning
from ..rewriting import Pass, apply_patterns
from .rewriting import rewrite_tensors

_ON_TENSORS = {
    "addf": "add",
    "subf": "sub",
    "mulf": "mul",
    "divf": "div",
    "absf": "abs",
    "maximumf": "maximum",
    "minimumf": "minimum",
    "andi": "mul",
    "ori": "maximum",
    "powf": "pow",
    **{name: name for name in ("select", "floor", "sqrt", "exp", "log", "tanh")},
    **{name: name for name in ("erf", "sin", "cos")},
}
# Each as an op, the order of its operands, and whether it is negated.
_RELATIONS = {
    "gt": ("greater", 1, False),
    "lt": ("greater", -1, False),
    "eq": ("equal", 1, False),
    "le": ("greater", 1, True),
    "ge": ("greater", -1, True),
    "ne": ("equal", 1, True),
}
# A matrix that is emptier than this, and not small, is gathered rather than multiplied in full.
_SPARSE_BELOW, _SMALL = 1 / 16, 1 << 14
FOR_A_CHIP = "export the model as it was before it was lowered for a chip"


def _scalar_op(new: Tensors, op: Operation, x: Sequence[SSAValue]) -> SSAValue:
    """An op of a neuron's update, on tensors. Truth values and counts are integers in f32."""
    match op:
        case arith.ConstantOp() if isa(op.value, FloatAttr | IntegerAttr):
            return new.value(float(function_of(op)()))
        case arith.SIToFPOp() | arith.UIToFPOp():
            return x[0]
        case arith.FPToSIOp():
            size = new.apply("floor", new.apply("abs", x[0]))
            return new.apply("select", new.apply("greater", 0.0, x[0]), new.mul(size, -1.0), size)
        case arith.NegfOp():
            return new.mul(x[0], -1.0)
        case arith.XOrIOp():
            return new.apply("abs", new.apply("sub", *x))
        case arith.CmpfOp() | arith.CmpiOp():
            name, order, negated = _RELATIONS[predicate_of(op)[-2:]]
            holds = new.apply(name, *x[::order])
            return new.apply("sub", 1.0, holds) if negated else holds
        case _ if name := _ON_TENSORS.get(op.name.partition(".")[2]):
            return new.apply(name, *x)
        case _:
            pass
    raise NmcError(f"this neuron's update uses {op.name}, which has no form on tensors")


def neuron_update(
    new: Tensors,
    model: neuron.NeuronModel,
    params: Mapping[str, Array],
    x: SSAValue,
    others: Sequence[SSAValue],
) -> dict[str, SSAValue]:
    """The results of a step. `others` are any further inputs, and then the states."""
    if f32 != model.NUMBER:
        raise NmcError(f"{model} computes in {model.NUMBER}, not in floats", hint=FOR_A_CHIP)
    step, shape = model.step(params, expand=False), nn.shape_of(x)
    arrays = [params[key].values for key in step.params]
    constants = [new.value(array.reshape(shape) if array.ndim else array) for array in arrays]
    values = dict[SSAValue, SSAValue](zip(step.block.args, (x, *others, *constants), strict=True))
    for op in step.block.ops:
        values[op.results[0]] = _scalar_op(new, op, [values[value] for value in op.operands])
    return {key: new.broadcast(values[value], shape) for key, value in step.results.items()}


class NeuronsToTensorOps(RewritePattern):
    """Writes neurons as `nn` ops, which keep any reason why they are off a chip."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ssm.NeuronsOp, rewriter: PatternRewriter, /) -> None:
        refuse_poisson([op])
        new = Tensors(rewriter)
        results = neuron_update(new, op.model, op.params, op.input, op.others)
        pending = [*results.values()] if REASON in op.attributes else []
        while pending:
            if (value := pending.pop()) not in op.operands and isinstance(value.owner, nn.TensorOp):
                value.owner.attributes[REASON] = op.attributes[REASON]
                pending += value.owner.operands
        rewriter.replace(op, [], [results[key] for key in (OUTPUT, *op.model.states(op.params))])


def _gathered(new: Tensors, weights: neuron.Sparse, values: Tensor, x: SSAValue) -> SSAValue:
    """A sparse product as gathers. Rows are grouped by fan-in, so padding at most doubles them."""
    starts, sources = weights.starts.values, weights.sources.values
    counts, parts = np.diff(starts), list[SSAValue]()
    classes: Tensor = np.frexp(counts)[1]
    for rows in (np.flatnonzero(classes == k) for k in np.unique(classes)):
        slots = np.arange(max(1, int(counts[rows].max())))
        real = slots < counts[rows, None]
        entries = np.where(real, starts[rows, None] + slots, 0)
        terms = new.mul(new.gather(x, sources[entries]), np.where(real, values[entries], 0))
        parts.append(new.reduce("sum", terms))
    if len(parts) == 1:
        return parts[0]
    return new.gather(new.concat(parts, 0), np.argsort(np.argsort(classes, kind="stable")))


def product(new: Tensors, weights: neuron.Weights, x: SSAValue) -> SSAValue:
    """The weights times a flat signal."""
    values = weights.values.astype(np.float32, copy=False)
    if isinstance(weights, neuron.Conv):
        image, kernel = new.reshape(x, weights.image), new.value(values)
        convolved = new.insert(nn.Conv2dOp.over(image, kernel, weights.window, weights.groups))
        return new.reshape(convolved.result, (-1,))
    if isinstance(weights, neuron.Sparse):
        if (full := weights.shape[0] * weights.shape[1]) > _SMALL and not values.size:
            return new.zeros(weights.shape[:1])
        if full > _SMALL and values.size < full * _SPARSE_BELOW:
            return _gathered(new, weights, values, x)
        values = weights.with_values(values).matrix().toarray()
    return new.linear(x, values)


class NetworkStep(ABC):
    """The block of an `ssm.recur`. A subclass says how delays and neurons are written."""

    def __init__(self, network: neuron.NetworkOp) -> None:
        self.network, inputs = network, network.all(neuron.InputOp)
        self.inputs, self.outputs = network_ports(network)
        self.block = Block(arg_types=[nn.tensor(op.signal.shape) for op in inputs])
        self.new = Tensors(InsertPoint.at_end(self.block), network.location)
        self.now: dict[str, dict[str, SSAValue]] = {
            op.symbol: {OUTPUT: arg} for op, arg in zip(inputs, self.block.args, strict=True)
        }
        """The variables of each source at this step."""
        self.following: dict[SSAValue, SSAValue] = {}
        """The next value of each state."""

    @abstractmethod
    def projected(self, op: neuron.Projection) -> SSAValue:
        """What a projection adds to its target's input, as a vector."""

    @abstractmethod
    def update(self, op: neuron.Population, totals: Sequence[SSAValue]) -> dict[str, SSAValue]:
        """A population's variables, from the flat sum of the projections into each input."""

    def shape_of(self, op: neuron.Transform) -> Shape:
        return op.signal.shape

    def state(self, shape: Shape) -> SSAValue:
        return self.block.insert_arg(nn.tensor(shape), len(self.block.args))

    def write_sources(self) -> None:
        incoming = self.network.incoming()
        for op in self.network.step_order():
            self.write_source(op, incoming[op.symbol])

    def write_source(self, op: neuron.Source, incoming: Sequence[neuron.Projection]) -> None:
        self.new.location = op.location
        if isinstance(op, neuron.Population):
            parts = ([x for x in incoming if x.receptor == k] for k in range(len(op.model.inputs)))
            self.now[op.symbol] = self.update(op, [self._total(op, part) for part in parts])
        elif isinstance(op, neuron.Transform):
            self.now[op.symbol] = {OUTPUT: self.new.reshape(self._transform(op), self.shape_of(op))}

    def _total(self, op: neuron.Population, incoming: Sequence[neuron.Projection]) -> SSAValue:
        terms = [*map(self.projected, incoming)]
        return reduce(self.new.add, terms) if terms else self.new.zeros((op.size,))

    def _transform(self, op: neuron.Transform) -> SSAValue:
        x = self.new.reshape(self.now[op.watched][OUTPUT], op.operand_shape)
        if isinstance(op, neuron.SoftmaxOp):
            return self.new.softmax(x, op.axis)
        assert isinstance(op, neuron.MaxPoolOp)
        return self.new.pool2d("max", x, op.window)

    def function(self, results: Sequence[SSAValue]) -> FuncOp:
        """End the step with a value for each of `outputs`, and give the model."""
        network, states = self.network, self.block.args[len(self.inputs) :]
        self.block.add_op(ssm.YieldOp([*results, *(self.following[state] for state in states)]))
        takes, gives = ([port.name for port in ports] for ports in (self.inputs, self.outputs))
        name, dt = network.sym_name.data, network.dt.value.data
        function = ssm.model_function(name, takes, gives, dt, self.block)
        record_step_inputs(function, self.inputs)
        return function


class _Step(NetworkStep):
    """Writes a network's step with flat signals, and with its neurons as `nn` ops."""

    def __init__(self, network: neuron.NetworkOp) -> None:
        super().__init__(network)
        new = self.new
        for variables in self.now.values():
            variables[OUTPUT] = new.reshape(variables[OUTPUT], (-1,))
        # The signals of earlier steps, newest first.
        self.past = {
            name: self.state((depth, network.sources[name].size))
            for name, ops in network.outgoing().items()
            if (depth := max((op.longest_delay for op in ops), default=0))
        }
        self.write_sources()
        for name, past in self.past.items():
            older = [new.slice(past, 0, 0, -1)] if nn.shape_of(past)[0] > 1 else []
            newest = new.reshape(self.now[name][OUTPUT], (1, -1))
            self.following[past] = new.concat([newest, *older], 0)

    def projected(self, op: neuron.Projection) -> SSAValue:
        new, weights, first, last = self.new, real_weights(op), op.delay, op.longest_delay
        steps = [] if first else [self.now[op.pre][OUTPUT]]
        if last:
            steps.append(
                new.reshape(new.slice(self.past[op.pre], 0, max(first - 1, 0), last), (-1,))
            )
        if op.delays:
            weights = over_history(weights, op.delays, 0, last - first + 1)
        return product(new, weights, new.concat(steps, 0) if len(steps) > 1 else steps[0])

    def update(self, op: neuron.Population, totals: Sequence[SSAValue]) -> dict[str, SSAValue]:
        refuse_poisson([op])
        states = {key: self.state((op.size,)) for key in op.model.states(op.params)}
        x, *others = (*totals, *states.values())
        results = neuron_update(self.new, op.model, op.params, x, others)
        self.following.update({state: results[key] for key, state in states.items()})
        return results

    def shape_of(self, op: neuron.Transform) -> Shape:
        return (op.size,)

    def write_source(self, op: neuron.Source, incoming: Sequence[neuron.Projection]) -> None:
        if op.lag or (isinstance(op, neuron.InputOp) and (op.copies or op.unit)):
            raise NmcError(f"@{op.symbol} has a chip's timing or wiring", op, hint=FOR_A_CHIP)
        super().write_source(op, incoming)


class NetworkToStep(RewritePattern):
    """Replaces a network by a function whose `ssm.recur` takes one step of it."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: neuron.NetworkOp, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op.parent_op(), ModuleOp):
            raise NmcError("this network is one stage of a larger program", op, hint=FOR_A_CHIP)
        refuse_learning(op, "an exported model cannot")
        op.draw_synapses()
        op.pace()
        step, results = _Step(op), list[SSAValue]()
        if not step.outputs:
            raise NmcError("expected a network with an output or a probe", op)
        for port, recorder in zip(step.outputs, op.all(neuron.Result), strict=True):
            y = step.now[recorder.watched][recorder.variable]
            if port.origin is not None:
                if not np.array_equal(port.origin.indices, np.arange(port.size)):
                    raise NmcError(f"some neurons of '{port.name}' have been removed", recorder)
                y = step.new.add(step.new.mul(y, port.origin.unit), port.origin.offset)
            results.append(step.new.reshape(y, port.shape))
        rewriter.replace(op, step.function(results))


@dataclass(frozen=True)
class ConvertNeuronToNn(Pass):
    """Write a network as an `ssm.recur` whose step holds only `nn` ops, its neurons included."""

    name = "convert-neuron-to-nn"
    needs, leaves = (*ANY_NETWORK, TENSOR), (TENSOR,)
    approximate: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, NetworkToStep())
        rewrite_tensors(op, NeuronsToTensorOps())
