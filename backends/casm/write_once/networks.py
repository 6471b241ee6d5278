"""One step of a network of integer neurons."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp, i32, i64
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ....dialects.casm.neurons import CURRENT_LIMIT, VOLTAGE_LIMIT, FixedNeuron
from ....dialects.neuron import InputOp, NetworkOp, Population, Projection, Result, Source
from ....dialects.neuron.models import OUTPUT
from ....dialects.ports.interface import Interface
from ....dialects.ports.networks import Port, network_ports
from ....dialects.scalar import Scalar
from ....lowering.loops.tuned import loop_choices
from ....lowering.neuron.delays import split_delays
from ....support.diagnostics import NmcError
from .step import Step, View, coding, located, program_for
from .synapses import Events, product
from .tensors import WORD


class _Network:
    def __init__(self, network: NetworkOp) -> None:
        delays = {
            name: max((op.delay for op in ops), default=0)
            for name, ops in network.outgoing().items()
        }
        self.step = step = Step(max(1, *delays.values()))
        step.choices = loop_choices(network)
        self.results, self.listed = network.all(Result), dict[View, Events]()
        self.inputs = {op.symbol: self._signal(op, "inputs") for op in network.all(InputOp)}
        self.now = {
            name: {OUTPUT: self._signal(op, "state" if delays[name] else "scratch")}
            for name, op in network.sources.items()
            if delays[name] or name not in self.inputs
        }
        self.past: dict[tuple[str, int], View] = {}
        for name, given in self.inputs.items():
            if (view := self.now.setdefault(name, {OUTPUT: given})[OUTPUT]) is not given:
                step.fill(view, given.__getitem__)
        incoming = network.incoming()
        for op in network.step_order():
            if isinstance(op, Population):
                located(step, op, partial(self._population, op, incoming[op.symbol]))
        self.outputs = [
            step.copy(self.now[op.watched][op.variable], "outputs") for op in self.results
        ]

    def _signal(self, op: Source, at: str) -> View:
        is_input = isinstance(op, InputOp) and not (op.copies or op.clipped or op.unit)
        is_fixed = isinstance(op, Population) and isinstance(op.model, FixedNeuron) and not op.lag
        if not op.signal.range or not (is_input or is_fixed):
            raise NmcError(
                f"expected @{op.symbol} to be a plain input of counts, or of #casm.neuron",
                op,
                hint="compile the float model, or run --set-input-range and --casm-round-neurons",
            )
        return self.step.new((op.size,), op.signal.range, at=at)

    def _sums(self, op: Projection) -> View:
        x = self.now[op.pre][OUTPUT]
        if op.delay:
            x = self.past.setdefault((op.pre, op.delay), self.step.earlier(x, op.delay))
        return product(self.step, op.weights, x, self.listed)

    def _population(self, op: Population, incoming: Sequence[Projection]) -> None:
        step, model, own = self.step, op.model, self.now[op.symbol]
        assert isinstance(model, FixedNeuron)
        sums = [(self._sums(edge), edge.exponent) for edge in incoming]
        if (largest := sum(view.limits[1] << max(0, power) for view, power in sums)) > WORD[1]:
            raise NmcError(
                f"the input of @{op.symbol} may reach {largest}, which exceeds 32 bits",
                op,
                hint="lower --option weight_bits or input_max",
            )
        reach = model.reach(op.params, largest)
        for key in (names := model.states(op.params)):
            limits = (-reach[key], reach[key]) if reach[key] <= WORD[1] else WORD
            own[key] = step.new((op.size,), limits, at="state")
            if reach[key] >= (limit := CURRENT_LIMIT if key == "current" else VOLTAGE_LIMIT):
                first = int(own[key].places[0])
                step.clipped.append([op.symbol, first, first + op.size, limit])
        for result in self.results:
            if result.watched == op.symbol and result.variable not in own:
                own[result.variable] = step.new((op.size,), WORD)
        with step.loop(0, op.size) as at:
            x = step.constant(0, i64)
            for view, power in sums:
                x += view[at] << power if power >= 0 else view[at] >> -power
            params: dict[str, Scalar] = {
                key: step.stored(array.values)[at].to(i32) for key, array in op.params.items()
            }
            state = {key: step.earlier(own[key])[at].to(i32) for key in names}
            found = model.update(x.to(i32), state, params)
            for key, view in own.items():
                view[at] = found[key]


def _output_coding(view: View, port: Port) -> Mapping[str, Any]:
    arrays = vars(port.origin) if port.origin else {}
    return coding(view) | {key: np.asarray(array).tolist() for key, array in arrays.items()}


class NetworkToLoops(RewritePattern):
    """Replaces a network of integer neurons by a program of write-once loops."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: NetworkOp, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op.parent_op(), ModuleOp):
            raise NmcError("this network is one stage of a larger program", op)
        split_delays(op)
        written = _Network(op)
        inputs = [*map(coding, written.inputs.values())]
        outputs = [*map(_output_coding, written.outputs, network_ports(op)[1])]
        rewriter.replace(op, program_for(op, Interface.of(op), written.step, inputs, outputs))
