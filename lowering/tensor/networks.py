"""Writing a network as the step of a model over time."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint

from ...dialects import neuron, nn, ssm
from ...dialects.arrays import Shape
from ...dialects.neuron.models import OUTPUT
from ...dialects.ports.networks import network_ports
from ...dialects.ports.tensors import record_step_inputs
from ...dialects.tensors import Tensors
from .neurons import projected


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
    def arriving(self, op: neuron.Projection) -> SSAValue:
        """The flat signal that a projection reads, after its delay."""

    @abstractmethod
    def update(self, op: neuron.Population, total: SSAValue) -> dict[str, SSAValue]:
        """A population's variables, from the flat sum of its projections."""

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
            self.now[op.symbol] = self.update(op, self._total(op, incoming))
        elif isinstance(op, neuron.Transform):
            self.now[op.symbol] = {OUTPUT: self.new.reshape(self._transform(op), self.shape_of(op))}

    def _total(self, op: neuron.Population, incoming: Sequence[neuron.Projection]) -> SSAValue:
        terms = [projected(self.new, synapses, self.arriving(synapses)) for synapses in incoming]
        total = terms[0] if terms else self.new.zeros((op.size,))
        for term in terms[1:]:
            total = self.new.add(total, term)
        return total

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
