"""A network of populations as the step of a model, so that its ops can be placed one by one."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects import neuron, ssm
from ...dialects.arrays import Array
from ...dialects.levels import NETWORK, TENSOR
from ...dialects.neuron.models import OUTPUT
from ..analysis.rest import is_clock
from ..neuron.algebra import real_weights
from ..rewriting import NetworkPass
from ..tensor.networks import NetworkStep, product


class _Step(NetworkStep):
    """Builds a network's step. Signals keep their shapes; neurons and delays become `ssm` ops."""

    def __init__(self, network: neuron.NetworkOp) -> None:
        super().__init__(network)
        self._sources, self._late = network.sources, dict[str, SSAValue]()
        self.write_sources()
        self.following |= {state: self.now[name][OUTPUT] for name, state in self._late.items()}

    def projected(self, op: neuron.Projection) -> SSAValue:
        signal, weights = (
            self._delayed(op) if op.delay else self.now[op.pre][OUTPUT],
            real_weights(op),
        )
        if not op.delays or op.longest_delay == op.delay:
            return product(self.new, weights, self.new.reshape(signal, (-1,)))
        history = self.state((op.longest_delay - op.delay, *self.new.shape(signal)))
        linear = self.new.insert(ssm.DelayedLinearOp(signal, history, weights, op.delays))
        self.following[history] = linear.next_history
        return linear.output

    def _delayed(self, op: neuron.Projection) -> SSAValue:
        shape = self._sources[op.pre].signal.shape
        if op.pre not in self._late:
            self._late[op.pre] = self.state(shape)
        if op.delay == 1:
            return self._late[op.pre]
        history, steps = self.state((op.delay - 1, *shape)), Array.of(op.delay - 1, "int32")
        delay = self.new.insert(ssm.DelayOp(self._late[op.pre], history, steps))
        self.following[history] = delay.next_history
        return delay.output

    def update(self, op: neuron.Population, totals: Sequence[SSAValue]) -> dict[str, SSAValue]:
        new, shape = self.new, op.signal.shape
        if op.model.only_sums:
            total = new.add(totals[0], op.param("bias")) if "bias" in op.params else totals[0]
            return {OUTPUT: new.reshape(total, shape)}
        names = op.model.states(op.params)
        states = [self.state(shape) for _ in names]
        x, *others = (new.reshape(total, shape) for total in totals)
        layer = ssm.NeuronsOp(op.symbol, x, [*others, *states], op.model, op.params)
        self.following.update(zip(states, new.insert(layer).next_states, strict=True))
        return dict(zip((OUTPUT, *names), layer.results, strict=True))


@dataclass(frozen=True)
class ConvertNeuronToSsm(NetworkPass):
    """Write a float network as an `ssm.recur`, with its projections as `nn` ops.

    One that learns is left as it is.
    """

    name = "convert-neuron-to-ssm"
    needs, leaves = (NETWORK, TENSOR), (TENSOR,)

    def accepts(self, network: neuron.NetworkOp) -> bool:
        populations = network.all(neuron.Population)
        return bool(network.all(neuron.Result)) and not (
            not isinstance(network.parent_op(), ModuleOp)
            or any(op.is_plastic for op in network.all(neuron.Projection))
            or any(op.origin or is_clock(op) for op in populations)
            or any(op.copies or op.clipped or op.unit for op in network.all(neuron.InputOp))
        )

    def rewrite(self, network: neuron.NetworkOp, rewriter: PatternRewriter) -> None:
        step = _Step(network)
        values = [step.now[op.watched].get(op.variable) for op in network.all(neuron.Result)]
        pairs = zip(values, step.outputs, strict=True)
        results = [step.new.reshape(value, port.shape) for value, port in pairs if value]
        if len(results) == len(step.outputs):
            rewriter.replace(network, step.function(results))
