"""From a quantised, balanced network to cores of crossbars, with a sender for each axon."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.arrays import Array, Tensor
from ...dialects.core import CoreOp, TileOp, to_spans
from ...dialects.levels import MAPPED
from ...dialects.meta import add_note, change_model
from ...dialects.neuron import (
    InputOp,
    Lif,
    NetworkOp,
    OutputOp,
    Population,
    Projection,
    Source,
)
from ...dialects.numbering import first_indices, group_synapses, ranks
from ...dialects.truenorth import CORE_SIZE, LONGEST_DELAY, WEIGHTS, CrossbarOp, Neuron, NeuronsOp
from ...lowering.analysis.rest import is_clock
from ...lowering.mapping.passes import append
from ...lowering.mapping.resources import STANDARD
from ...lowering.neuron.networks import ROLE
from ...lowering.quantise.judging import enforce
from ...lowering.rewriting import ChipPass, add_to, require_lowered
from ...support.diagnostics import NmcError
from ...targets import target_of
from .fitting import loops
from .layers import MOST_AXONS, EncodedLayer, Encoder, clock_layer, unpack

# The shares of a core's axons that a neuron on a loop is offered, until its copies fit.
_LOOP_SHARES = (1, 0.85, 0.7, 0.5, 0.35, 0.2)

_ROUNDS, _MOST_COPIES = 200, 512

COPY, SPLITTER = "duplicate", "splitter"


@dataclass(frozen=True, eq=False)
class Group:
    """Neurons of one layer that share a core. A neuron that stands twice is duplicated."""

    layer: EncodedLayer
    neurons: Tensor
    axons: Tensor


def _fill(layer: EncodedLayer, copies: Tensor, neurons: int, axons: int) -> list[Group]:
    groups: list[Group] = []
    members, held = list[int](), set[int]()

    def close() -> None:
        groups.append(Group(layer, np.array(members), np.array(sorted(held), np.int64)))
        members.clear()
        held.clear()

    for neuron in map(int, layer.order):
        own, left = set(layer.axons[neuron].tolist()), int(copies[neuron])
        while left:
            if members and (len(members) == neurons or len(held) + len(own - held) > axons):
                close()
            taken = min(left, neurons - len(members))
            members += [neuron] * taken
            held |= own
            left -= taken
    close()
    return groups


class Demand:
    """The axons of some groups, side by side, and how each gets its spikes.

    An axon with a tick to spare is fed by a splitter, unless it is its source's only one. A bank is
    the splitters that listen to one axon. Any other axon takes a copy of the source neuron itself.
    """

    def __init__(self, groups: list[Group], is_wire: Tensor, bank_size: int) -> None:
        self.groups = groups
        self.source, self.delay, self.kind = unpack(np.concatenate([g.axons for g in groups]))
        spare = self.delay > 1
        shared = np.bincount(self.source[spare], minlength=is_wire.size) > 1
        self.split = spare & (shared | is_wire)[self.source]
        splitters = np.bincount(self.source[self.split], minlength=is_wire.size)
        self.banks = -(-splitters // bank_size)
        self.targets = self.banks + np.bincount(self.source[~self.split], minlength=is_wire.size)


def settle(
    layers: list[EncodedLayer],
    starts: Mapping[str, int],
    is_wire: Tensor,
    is_output: Tensor,
    capacity: tuple[int, int],
) -> Demand | None:
    """Duplicate neurons until each has one target. None if that has no end, as around a loop the
    copies fill more cores, whose axons need more copies.
    """
    copies, filled = np.ones(is_wire.size, np.int64), dict[EncodedLayer, list[Group]]()
    spans = {x: slice(starts[x.op.symbol], starts[x.op.symbol] + x.op.size) for x in layers}
    stale = layers
    for _ in range(_ROUNDS):
        filled |= {layer: _fill(layer, copies[spans[layer]], *capacity) for layer in stale}
        demand = Demand([g for layer in layers for g in filled[layer]], is_wire, capacity[0])
        need = np.where(is_wire, 1, demand.targets + is_output)
        if not (stale := [x for x in layers if np.any(need[spans[x]] > copies[spans[x]])]):
            return demand
        if (copies := np.maximum(copies, need)).max() > _MOST_COPIES:
            break
    return None


def parameters(fields: Mapping[str, Any]) -> dict[str, Tensor]:
    """The fields that a population must store: the required one, and those that are not all 0."""
    return {key: v for key, v in fields.items() if np.any(v) or key in Neuron.REQUIRED}


def crossbars(
    sizes: Mapping[str, int], pre: Tensor, post: Tensor, delay: Tensor, weight: Tensor
) -> Iterator[CrossbarOp]:
    """Ops for synapses whose ends are numbered through sources of these sizes."""
    for source, target, weights, (ticks,) in group_synapses(sizes, pre, post, weight, delay):
        yield CrossbarOp(source, target, weights, ticks)


class Circuit:
    """The chip's neurons and synapses, numbered as sources, then copies, then splitters."""

    def __init__(
        self, network: NetworkOp, demand: Demand, is_output: Tensor, capacity: tuple[int, int]
    ) -> None:
        self.demand, self.capacity = demand, capacity
        self.sources, self.own = network.sources, is_output.size
        self.sizes = {name: op.size for name, op in self.sources.items()}
        self.starts = first_indices(self.sizes)
        self.layers = {group.layer.op.symbol: group.layer for group in demand.groups}
        self.parts: list[tuple[Tensor, int]] = []
        """Neurons that must share a core, and the axons that they take."""
        self.synapses: list[Tensor] = [np.zeros((4, 0), np.int64)]
        placed = [g.neurons + self.starts[g.layer.op.symbol] for g in demand.groups]
        self.copies = np.bincount(np.concatenate(placed), minlength=self.own)
        extra = (self.copies - 1).clip(0)
        self.copied = np.repeat(np.arange(self.own), extra)
        self.first_copy = self.own + np.cumsum(extra) - extra
        self.first_splitter = self.own + self.copied.size
        self.split = np.flatnonzero(demand.split)
        self.split = self.split[np.argsort(demand.source[self.split], kind="stable")]
        self.types = np.zeros(self.first_splitter + self.split.size, np.int64)
        senders = self._senders(is_output)
        every = np.concatenate(placed)
        self._wire_groups(self._instance(every, ranks(every)), senders)
        self._wire_splitters(is_output)

    def _instance(self, source: Tensor, rank: Tensor) -> Tensor:
        """The neuron itself, or else one of its copies. An input wire has none."""
        return np.where(
            (rank > 0) & (self.copies[source] > 0), self.first_copy[source] + rank - 1, source
        )

    def _senders(self, is_output: Tensor) -> Tensor:
        """Each axon's sender. A neuron serves the output, then splitters, then single axons."""
        demand, senders = self.demand, np.zeros(self.demand.source.size, np.int64)
        direct = demand.source[~demand.split]
        taken = is_output[direct] + demand.banks[direct]
        senders[~demand.split] = self._instance(direct, taken + ranks(direct))
        senders[self.split] = self.first_splitter + np.arange(self.split.size)
        self.types[senders] = demand.kind
        return senders

    def _wire_groups(self, instances: Tensor, senders: Tensor) -> None:
        demand, neuron, axon = self.demand, 0, 0
        for group in demand.groups:
            own = instances[neuron : neuron + group.neurons.size]
            lists = [group.layer.axons[int(index)] for index in group.neurons.tolist()]
            row = np.repeat(np.arange(own.size), [axons.size for axons in lists])
            at = axon + np.searchsorted(group.axons, np.concatenate(lists))
            four = [group.layer.fields.get(key, 0 * group.layer.order) for key in WEIGHTS]
            weight = np.stack([values[group.neurons] for values in four])[demand.kind[at], row]
            delay = demand.delay[at] - demand.split[at]
            self.synapses.append(np.stack([senders[at], own[row], delay, weight]))
            self.parts.append((own, group.axons.size))
            neuron, axon = neuron + own.size, axon + group.axons.size

    def _wire_splitters(self, is_output: Tensor) -> None:
        source, (neurons, axons) = self.demand.source[self.split], self.capacity
        bank, place = np.divmod(ranks(source), neurons)
        own, ones = self.first_splitter + np.arange(source.size), np.ones(source.size, np.int64)
        feeder = self._instance(source, is_output[source] + bank)
        self.synapses.append(np.stack([feeder, own, ones, ones]))
        first = last = banks = 0
        for end in [*np.flatnonzero(place == 0).tolist(), own.size][1:]:
            if end - first > neurons or banks == axons:
                self.parts.append((own[first:last], banks))
                first, banks = last, 0
            last, banks = end, banks + 1
        if banks:
            self.parts.append((own[first:], banks))

    def ops(self) -> list[Operation]:
        """The chip's populations, and the crossbars between them."""
        found = [self._original(layer) for layer in self.layers.values()]
        for role, origins, first in (
            (COPY, self.copied, self.own),
            (SPLITTER, self.demand.source[self.split], self.first_splitter),
        ):
            for name, op in self.sources.items():
                low, high = (int(np.sum(origins < self.starts[name] + n)) for n in (0, op.size))
                if low < high:
                    picked = origins[low:high] - self.starts[name]
                    found.append(self._added(op, role, picked, self.types[first:][low:high]))
        edges = list(crossbars(self.sizes, *np.concatenate(self.synapses, axis=1)))
        homes = {op.symbol: op.location for op in found}
        for edge in edges:
            edge.location = homes[edge.post]
        return [*found, *edges]

    def _original(self, layer: EncodedLayer) -> NeuronsOp:
        op = layer.op
        types = self.types[self.starts[op.symbol] :][: op.size]
        new = NeuronsOp.replacing(op, Neuron(), parameters(layer.fields | {"axon_type": types}))
        new.rescale("voltage", 1 / layer.scale, -layer.shift / layer.scale)
        new.rescale("current", 1 / layer.scale)
        new.location, new.attributes = op.location, dict(op.attributes)
        return new

    def _added(self, op: Source, role: str, picked: Tensor, types: Tensor) -> NeuronsOp:
        name = f"{op.symbol}.{role}"
        while name in self.sizes:
            name += "_"
        self.sizes[name] = picked.size
        fields: dict[str, Any] = {"positive_threshold": 1, WEIGHTS[0]: 1}
        if role == COPY:
            fields = {key: values[picked] for key, values in self.layers[op.symbol].fields.items()}
        fields = parameters(fields | {"axon_type": types})
        params = {key: Array.per_neuron(values, np.int32) for key, values in fields.items()}
        new = NeuronsOp(name, (picked.size,), Neuron(), params, op.lag + (role == SPLITTER))
        new.location, new.attributes = op.location, {ROLE: StringAttr(role)}
        return new

    def cores(self) -> list[CoreOp]:
        """The parts, packed by first fit. They share no axon, so their needs add up."""
        room = np.tile(self.capacity, (len(self.parts), 1))
        members: dict[int, list[Tensor]] = {}
        for neurons, axons in sorted(self.parts, key=lambda part: -max(part[0].size, part[1])):
            core = int(np.argmax((room[:, 0] >= neurons.size) & (room[:, 1] >= axons)))
            room[core] -= neurons.size, axons
            members.setdefault(core, []).append(neurons)
        names, starts = list(self.sizes), np.cumsum([0, *self.sizes.values()])
        cores: list[CoreOp] = []
        for parts in members.values():
            neurons = np.sort(np.concatenate(parts))
            owners = np.searchsorted(starts, neurons, side="right") - 1
            tiles = [
                TileOp(names[int(k)], Array.of(to_spans(neurons[owners == k] - starts[k])))
                for k in np.unique(owners).tolist()
            ]
            cores.append(CoreOp(STANDARD, tiles))
        return cores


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
        append(network, rewriter, *circuit.cores())

    def _settle(self, network: NetworkOp, is_output: Tensor, capacity: tuple[int, int]) -> Demand:
        able, sources, group = target_of(network).capabilities, network.sources, loops(network)
        sizes = [op.size for op in sources.values()]
        starts = first_indices(dict(zip(sources, sizes, strict=True)))
        is_wire = np.repeat([isinstance(op, InputOp) for op in sources.values()], sizes)
        limit = 2 ** (min(9, max(able.weight_precisions)) - 1) - 1
        edges, everyone = network.all(Projection), network.all(Population)
        tight = {op.post for op in edges if op.delay == 1 and group[op.pre] == group[op.post]}
        layers = {op: clock_layer(op) for op in everyone if is_clock(op)}
        incoming = network.incoming()
        encoders = {
            op: Encoder(op, incoming[op.symbol], sources, starts, limit)
            for op in everyone
            if op not in layers
        }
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
        if op.delays or not op.weights.is_integer or not 1 <= op.delay <= LONGEST_DELAY:
            raise NmcError(
                f"expected whole weights and a delay in 1..{LONGEST_DELAY}",
                op,
                hint="run --split-delays, --quantise, --balance-delays and --relay-delays first",
            )
