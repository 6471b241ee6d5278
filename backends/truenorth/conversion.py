"""From a quantised, balanced network to crossbars."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from ...dialects.arrays import Tensor
from ...dialects.levels import MAPPED
from ...dialects.meta import add_note, change_model
from ...dialects.neuron import InputOp, Lif, NetworkOp, OutputOp, Population, Projection
from ...dialects.truenorth import CORE_SIZE, LONGEST_DELAY, NeuronsOp
from ...lowering.analysis.rest import is_clock
from ...lowering.quantise.judging import enforce
from ...lowering.rewriting import ChipPass, add_to, require_lowered
from ...support.diagnostics import NmcError
from ...targets import target_of
from ..indices import first_indices
from .circuit import Circuit, Demand, settle
from .layers import MOST_AXONS, EncodedLayer, Encoder, clock_layer
from .timing import loops

# The shares of a core's axons that a neuron on a loop is offered, until its copies fit.
_LOOP_SHARES = (1, 0.85, 0.7, 0.5, 0.35, 0.2)


@dataclass(frozen=True)
class ConvertNeuronToTruenorth(ChipPass):
    """Build weights from up to `axons_per_weight` axons, and give each axon a neuron of its own.

    That is a splitter where the hop has a tick to spare, and otherwise a copy of the source. Which
    neurons share a core decides how many are needed, so the result is already in cores. Weights
    that grossly change a layer's rates are refused if `strict`, and else warned of.
    """

    name = "convert-neuron-to-truenorth"
    leaves = (MAPPED, "truenorth")
    exact: ClassVar[bool] = False
    approximate: bool = False
    axons_per_weight: int = 8
    strict: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        super().apply(ctx, op)
        require_lowered(op, self.name, "nn", "ssm")

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        self.check_ranges(axons_per_weight=(1, MOST_AXONS))
        if network.all(NeuronsOp) or not network.all(Population):
            return
        _require_ready(network)
        able, sources = target_of(network).capabilities, network.sources
        capacity = _within(able.max_neurons_per_core), _within(able.max_input_axons_per_core)
        shown = {op.watched for op in network.all(OutputOp)}
        is_output = np.repeat([k in shown for k in sources], [op.size for op in sources.values()])
        demand = self._settle(network, is_output, capacity)
        circuit = Circuit(network, demand, is_output, capacity)
        ops, old = circuit.ops(), [*network.all(Population), *network.all(Projection)]
        for op in old:
            rewriter.erase(op)
        locations = [op.location for op in ops]
        add_to(network, rewriter, ops, network)
        for op, location in zip(ops, locations, strict=True):
            op.location = location
        rewriter.insert(circuit.cores(), InsertPoint.at_end(network.body.block))

    def _settle(self, network: NetworkOp, is_output: Tensor, capacity: tuple[int, int]) -> Demand:
        able, sources, group = target_of(network).capabilities, network.sources, loops(network)
        sizes = [op.size for op in sources.values()]
        starts = first_indices(dict(zip(sources, sizes, strict=True)))
        is_wire = np.repeat([isinstance(op, InputOp) for op in sources.values()], sizes)
        limit = 2 ** (min(9, max(able.weight_precisions)) - 1) - 1
        edges, everyone = network.all(Projection), network.all(Population)
        tight = {op.post for op in edges if op.delay == 1 and group[op.pre] == group[op.post]}
        layers = {op: clock_layer(op) for op in everyone if is_clock(op)}
        encoders = {op: Encoder(network, op, starts, limit) for op in everyone if op not in layers}
        budgets = dict[Population, int]()
        for share in _LOOP_SHARES:
            for op, encoder in encoders.items():
                if op not in layers or op.symbol in tight:
                    budgets[op] = max(1, int(share * min(capacity[1], _within(able.max_fan_in))))
                    layers[op] = encoder.layer(budgets[op], self.axons_per_weight)
            if demand := settle(
                [layers[op] for op in everyone], starts, is_wire, is_output, capacity
            ):
                for op, budget in budgets.items():
                    self._report(layers[op], budget)
                return demand
        widest = max(
            [op for op in everyone if op.symbol in tight] or everyone, key=lambda op: op.size
        )
        raise NmcError(
            f"each axon that '{widest.symbol}' reaches within one tick takes a copy of a neuron, "
            "and the cores for those copies need more axons in turn",
            widest,
            code="MAX_FAN_OUT_EXCEEDED",
            hint="make the loop smaller or sparser, or give it a delay of two steps",
        )

    def _report(self, layer: EncodedLayer, budget: int) -> None:
        if layer.sources > budget:
            change_model(
                layer.op,
                layer.op.symbol,
                allowed=self.approximate,
                code="MAX_FAN_IN_EXCEEDED",
                lacks=f"has {layer.sources} sources a neuron, but there is room for {budget} axons",
                instead="its weakest synapses are dropped",
            )
        if layer.rounding:
            add_note(layer.op, "rounding", layer.op.symbol, layer.rounding)
        enforce(
            layer.op,
            layer.verdict,
            strict=self.strict,
            cause=f"a neuron builds all its weights from four, on {budget} axons in all",
            remedy="prune it, or train it with at most four different weights a neuron",
        )


def _within(limit: int | None) -> int:
    return min(limit or CORE_SIZE, CORE_SIZE)


def _require_ready(network: NetworkOp) -> None:
    for op in network.sources.values():
        if op.signal.range != (0, 1):
            raise NmcError(
                f"'{op.symbol}' gives {op.signal.text}, but TrueNorth has only binary spikes",
                op,
                hint="run --split-stages, --set-input-range and --legalise-neurons first",
            )
        if isinstance(op, InputOp) or is_clock(op):
            continue
        if not (
            isinstance(op, Population)
            and isinstance(op.model, Lif)
            and op.params.keys() <= {"threshold", "decay", "floor"}
            and np.isin(op.param("decay"), (0, 1)).all()
            and op.param("threshold").min() >= 0
        ):
            raise NmcError(
                f"expected '{op.symbol}' to be neurons without decay or gain, which rest below "
                "their threshold",
                op,
                hint="run --truenorth-fit-neurons and --quantise first",
            )
    for op in network.all(Projection):
        if not op.weights.is_integer or not 1 <= op.delay <= LONGEST_DELAY:
            raise NmcError(
                f"expected whole weights and a delay in 1..{LONGEST_DELAY}",
                op,
                hint="run --quantise, --balance-delays and --relay-delays first",
            )
