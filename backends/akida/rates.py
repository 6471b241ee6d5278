"""A spiking network as a ReLU network on mean rates, for a chip that keeps no state."""

import graphlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from ...dialects import neuron, nn
from ...dialects.arrays import Tensor
from ...dialects.device import REASON, mark_step
from ...dialects.functions import function_from, name_ports
from ...dialects.levels import TENSOR
from ...dialects.meta import change_model
from ...dialects.neuron import Conv, Lif, NetworkOp, Population, Source
from ...dialects.neuron.models import OUTPUT
from ...dialects.tensors import Tensors
from ...lowering.neuron import algebra
from ...lowering.quantise.calibration import require_calibration, signals
from ...lowering.rewriting import NetworkPass
from ...lowering.tensor.networks import neuron_update, product
from ...support.diagnostics import NmcError

# A synapse that never decays has no steady state. It counts as lasting this many steps.
_LONGEST_MEMORY = 1000


@dataclass(frozen=True)
class ConvertSnnToRates(NetworkPass):
    """Make each layer of neurons a ReLU from its mean input so far to its mean rate so far.

    The result is one step, whose states hold the running sums of the inputs and outputs. Each
    ReLU's slope and offset are fitted to the calibration data. It needs `approximate`.
    """

    name = "convert-snn-to-rates"
    leaves = (TENSOR,)
    exact: ClassVar[bool] = False
    approximate: bool = False

    def accepts(self, network: NetworkOp) -> bool:
        return isinstance(network.parent_op(), ModuleOp)

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        order = _feed_forward(network)
        change_model(
            network,
            network.sym_name.data,
            allowed=self.approximate,
            code="NEEDS_RATE_CODE",
            lacks="has neurons with a membrane, but Akida keeps nothing from one input to the next",
            instead="ReLU layers map mean rates to mean rates, and spike times and delays are lost",
        )
        step = _Step(network, _mean_rates(network))
        for op in order:
            step.add(op)
        outputs = network.all(neuron.OutputOp)
        results = [step.new.reshape(step.signal(op.watched), op.shape) for op in outputs]
        states = step.following
        function = function_from(network.sym_name.data, step.block, [*results, *states.values()])
        held = [f"@state{index}" for index in range(len(states))]
        inputs = [op.symbol for op in network.all(neuron.InputOp)]
        name_ports(function, [*inputs, *held], [*(op.port for op in outputs), *held])
        mark_step(function, len(states))
        rewriter.replace(network, function)


def _feed_forward(network: NetworkOp) -> list[Source]:
    sources = network.sources
    for op in network.body.block.ops:
        if isinstance(op, neuron.ProbeOp | neuron.SoftmaxOp):
            raise NmcError(f"a network of rates has no {op.name}", op, code="UNSUPPORTED_OP")
        if isinstance(op, neuron.Projection):
            source = sources[op.pre]
            if isinstance(source, Population) and isinstance(source.model, neuron.Integrator):
                raise NmcError(
                    f"'{op.pre}' passes a voltage on, which no rate stands for",
                    op,
                    code="UNSUPPORTED_NEURON_MODEL",
                )
    feeds = {post: [op.pre for op in ops] for post, ops in network.incoming().items()}
    feeds |= {op.symbol: [op.watched] for op in network.all(neuron.Transform)}
    try:
        return [sources[name] for name in graphlib.TopologicalSorter(feeds).static_order()]
    except graphlib.CycleError as error:
        loop: list[str] = error.args[1]
        raise NmcError(
            f"Akida's layers feed forward, but the model has the loop {' -> '.join(loop)}",
            sources[loop[0]],
            code="UNSUPPORTED_LOOP",
        ) from None


def _mean_rates(network: NetworkOp) -> dict[str, Tensor]:
    """Each source's mean signal in each calibration sample."""
    require_calibration(network, "the rates of neurons are fitted to")
    sources = network.sources
    chunks = [
        [chunk[op].mean(axis=1) for op in sources.values()] for chunk in signals(sources.values())
    ]
    return dict(zip(sources, map(np.concatenate, zip(*chunks, strict=True)), strict=True))


def _fitted(ideal: Tensor, rates: Tensor, most: int) -> tuple[float, float]:
    """The line which, clipped to 0..`most`, best turns `ideal` into `rates`."""
    x, y = (values.ravel()[:: 1 + values.size // 10**6] for values in (ideal, rates))

    def error(line: tuple[float, float]) -> float:
        return float(np.square(np.clip(line[0] * x + line[1], 0, most) - y).sum())

    lines, used = [(1.0, 0.0)], (y > 0) & (y < most)
    for _ in range(8):
        if not used.any() or np.ptp(x[used]) < 1e-9:
            break
        slope, offset = np.polyfit(x[used], y[used], 1).tolist()
        lines += [(slope, offset)] * (slope > 0)
        used = (slope * x + offset > 0) & (slope * x + offset < most)
    return min(lines, key=error)


def _because(value: SSAValue, reason: str) -> SSAValue:
    assert isinstance(value.owner, Operation)
    value.owner.attributes[REASON] = StringAttr(reason)
    return value


class _Step:
    """Writes one step of the rate network. `means` has each source's flat mean since step 0."""

    def __init__(self, network: NetworkOp, rates: Mapping[str, Tensor]) -> None:
        self.sources, self.incoming, self.rates = network.sources, network.incoming(), rates
        inputs = network.all(neuron.InputOp)
        self.block = Block(arg_types=[nn.tensor(op.signal.shape) for op in inputs])
        self.new = Tensors(InsertPoint.at_end(self.block), network.location)
        self.given = dict(zip((op.symbol for op in inputs), self.block.args, strict=True))
        self.following: dict[SSAValue, SSAValue] = {}
        self.steps = self._running_sum(self.new.value(np.ones(1, np.float32)))
        self.means: dict[str, SSAValue] = {}
        self._inputs: dict[str, SSAValue] = {}
        self._signals: dict[str, SSAValue] = dict(self.given)

    def _state(self, like: SSAValue) -> SSAValue:
        state = self.block.insert_arg(like.type, len(self.block.args))
        self.following[state] = state
        return state

    def _running_sum(self, x: SSAValue) -> SSAValue:
        state = self._state(x)
        self.following[state] = self.new.add(state, x)
        return self.following[state]

    def add(self, op: Source) -> None:
        new, name = self.new, op.symbol
        new.location = op.location
        if isinstance(op, neuron.MaxPoolOp):
            image = new.reshape(self.means[op.watched], op.operand_shape)
            self.means[name] = new.reshape(new.pool2d("max", image, op.window), (-1,))
        elif not isinstance(op, Population):
            total = self._running_sum(new.reshape(self.given[name], (-1,)))
            self.means[name] = _because(new.div(total, self.steps), "averages the input so far")
        elif isinstance(op.model, neuron.AlwaysOn):
            self.means[name] = new.value(np.ones(op.size, np.float32))
        else:
            terms = [
                product(new, algebra.real_weights(edge), self.means[edge.pre])
                for edge in self.incoming[name]
            ]
            x = self._inputs[name] = reduce(new.add, terms) if terms else new.zeros((op.size,))
            if isinstance(op.model, Lif):
                self.means[name] = self._rate(op, x, op.model.max_spikes.data)
            elif isinstance(op.model, neuron.Sum):
                self.means[name] = new.add(x, op.param("bias").astype(np.float32))
            elif not isinstance(op.model, neuron.Integrator):
                raise NmcError(
                    f"no rate stands for {op.model}", op, code="UNSUPPORTED_NEURON_MODEL"
                )

    def _rate(self, op: Population, x: SSAValue, most: int) -> SSAValue:
        """A population's mean rate: its steady drive over the gap from reset to threshold."""
        memory = 1 / np.maximum(1 - op.param("syn_decay"), 1 / _LONGEST_MEMORY)
        reset = op.param("v_reset")
        distance = np.maximum(op.param("threshold") - reset, 1e-6)
        gain = op.param("gain") * op.param("syn_gain") * memory / distance
        drift = op.param("drift") - (1 - op.param("decay")) * reset
        constant = gain * op.param("bias") + drift / distance
        seen = np.zeros_like(self.rates[op.symbol])
        for edge in self.incoming[op.symbol]:
            weights = algebra.real_weights(edge)
            plain = isinstance(weights, Conv) or weights.values.ndim == 1
            seen += ((weights.matrix() if plain else weights.values) @ self.rates[edge.pre].T).T
        slope, offset = _fitted(gain * seen + constant, self.rates[op.symbol], most)
        line = (values.astype(np.float32) for values in (slope * gain, slope * constant + offset))
        drive = self.new.add(self.new.mul(x, next(line)), next(line))
        return self.new.apply("minimum", self.new.apply("relu", drive), float(most))

    def signal(self, name: str) -> SSAValue:
        """What a source gives at this step, such that its sum so far follows its mean."""
        if name not in self._signals:
            op = self.sources[name]
            if isinstance(op, Population) and isinstance(op.model, neuron.Integrator):
                x = self._increase(self._inputs[name], None)
                states = {key: self._state(x) for key in op.model.states(op.params)}
                results = neuron_update(self.new, op.model, op.params, x, [*states.values()])
                self.following.update({state: results[key] for key, state in states.items()})
                self._signals[name] = results[OUTPUT]
            else:
                self._signals[name] = self._increase(self.means[name], op.signal.range)
        return self._signals[name]

    def _increase(self, mean: SSAValue, counts: tuple[int, int] | None) -> SSAValue:
        new, sent = self.new, self._state(mean)
        total = _because(new.mul(mean, self.steps), "turns a mean back into a signal over time")
        owed = new.sub(total, sent)
        owed = new.clip(new.apply("round", owed), *counts) if counts else owed
        self.following[sent] = new.add(sent, owed)
        return owed
