"""Cutting a network into launches, and placing its populations on a chip or on the host."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.device import (
    CHIP,
    HOST,
    NetworkStage,
    launch_around,
    launch_in_sequence,
    reason_of,
    runs_on_host,
    step_function,
)
from ...dialects.levels import ANY_NETWORK, TENSOR
from ...dialects.models import networks_in
from ...dialects.neuron import (
    InputOp,
    MaxPoolOp,
    NetworkOp,
    OutputOp,
    Poisson,
    Population,
    Projection,
    Result,
    SoftmaxOp,
    Source,
    Transform,
)
from ...dialects.neuron.models import BINARY
from ...dialects.neuron.recorders import before_pooling
from ...support.diagnostics import fill_locations
from ...targets import Target, target_of
from ...targets.manifest import is_split
from ...targets.schema import NEURON_MODELS, REFRACTORY
from ..analysis.graphs import components, feeders, reachable
from ..analysis.lacking import lacked
from ..analysis.rest import is_clock, sums_for_ever
from ..neuron.networks import has_neurons, is_committed
from ..quantise.real_inputs import carries_reals, has_fractions
from ..quantise.regions import needs_program
from .placement import Device, Placement

# Time constants are stored in f32, so a decay of 0 may arrive as 1e-7.
_NOISE = 1e-6
_REAL = "gives real numbers, but the chip's neurons give spikes"


class Group(NamedTuple):
    """The sources of one stage, where it runs, and why it is a stage of its own."""

    names: Sequence[str]
    device: str = CHIP
    reason: str | None = None


def units(network: NetworkOp, tied: Iterable[tuple[str, str]] = ()) -> list[list[str]]:
    """The groups of sources that must share a stage, in order: loops, and `tied` pairs.

    Inputs and clocks are in no unit, since every stage can have its own.
    """
    names = [
        n for n, op in network.sources.items() if not (isinstance(op, InputOp) or is_clock(op))
    ]
    return components(network, names, tied)


def cut(network: NetworkOp, rewriter: PatternRewriter, groups: Sequence[Group]) -> list[NetworkOp]:
    """Make a launch of each group of sources, with the results that watch them.

    A network that was a whole model becomes a function of one step. One that was launched already
    gives its place to the new launches.
    """
    stages = _stages(network, groups)
    ports, results = network.all(InputOp), [port.port for port in network.all(OutputOp)]
    if launch := launch_around(network):
        inputs = {port.symbol: value for port, value in zip(ports, launch.inputs, strict=True)}
        launches, outputs = launch_in_sequence(stages, inputs)
        function = launch.parent_op()
        assert function is not None
        rewriter.replace(launch, launches, [outputs[name] for name in results])
    else:
        shapes = {port.symbol: port.given.shape for port in ports}
        function = step_function(network.sym_name.data, shapes, stages, results)
        fill_locations(function, network.location)
        rewriter.replace(network, function)
    for index, each in enumerate(networks_in(function)):
        each.sym_name = StringAttr(f"stage{index}")
    return [stage.network for stage in stages]


def _stages(network: NetworkOp, groups: Sequence[Group]) -> list[NetworkStage]:
    """A network for each group. Each gets its own copy of the inputs and clocks that it reads."""
    sources, reads = network.sources, feeders(network)
    shared = {name for name in sources if all(name not in group.names for group in groups)}
    shared |= {op.symbol for op in network.all(InputOp)}
    home = dict.fromkeys(sources, 0) | {n: k for k, group in enumerate(groups) for n in group.names}
    crossing = {pre for post in reads for pre in reads[post] if home[pre] != home[post]} - shared
    labels = {name: _label(op, network) for name, op in sources.items() if name in crossing}

    stages: list[NetworkStage] = []
    for index, (group, device, reason) in enumerate(groups):
        results = [op for op in network.all(Result) if home[op.watched] == index]
        needed = {*group, *(pre for name in group for pre in reads[name])}
        needed |= {op.watched for op in results}
        ops: list[Operation] = [
            op.clone()
            if name in shared or home[name] == index
            else _located(InputOp(name, op.signal), op)
            for name, op in sources.items()
            if name in needed
        ]
        if not any(isinstance(op, InputOp) for op in ops):
            # Even a stage that only a clock drives takes its batch and time from an input.
            ops.insert(0, network.all(InputOp)[0].clone())
        ops += [op.clone() for op in network.all(Projection) if op.post in group]
        ops += [op.clone() for op in results]
        ops += [
            _located(OutputOp(label, name, sources[name].signal.shape), sources[name])
            for name, label in labels.items()
            if home[name] == index and all(op.port != label for op in results)
        ]
        stage = NetworkOp(network.sym_name.data, network.dt.value.data, ops)
        stage.attributes, stage.location = dict(network.attributes), network.location
        stages.append(NetworkStage(stage, device, reason, labels))
    return stages


def _label(source: Source, network: NetworkOp) -> str:
    """Names the output by which a source reaches later stages. An earlier cut may have made it."""
    taken, label = {op.port: op for op in network.all(Result)}, f"@{source.symbol}"
    while (op := taken.get(label)) is not None:
        is_whole = isinstance(op, OutputOp) and op.shape == source.signal.shape
        if is_whole and op.watched == source.symbol:
            break
        label = f"@{label}"
    return label


def _located(op: Operation, like: Source) -> Operation:
    op.location = like.location
    return op


@dataclass(frozen=True)
class SplitStages(Placement):
    """Move what the chip cannot run to stages on the host, using as few stages as possible.

    A network that the chip can run whole is left as it is. With `on_host`, a programmable chip
    takes only its own neurons. Where the chip cannot scale it, an input whose calibration data
    has fractions is read by the host, unless `counts` declares it whole.
    """

    name = "split-stages"
    leaves = (TENSOR,)
    needs: ClassVar = ANY_NETWORK
    counts: bool = False
    on_host: bool = False

    def devices(self, module: ModuleOp) -> Iterator[Device[NetworkOp]]:
        for network in networks_in(module):
            is_open = not (runs_on_host(network) or is_committed(network))
            if is_open and (chip := _Chip(network, self)).reasons:
                yield chip


class _Chip(Device[NetworkOp]):
    code: ClassVar = "UNSUPPORTED_NEURON_MODEL"

    def __init__(self, model: NetworkOp, options: SplitStages) -> None:
        super().__init__(model)
        self._sources, self._feeders, target = model.sources, feeders(model), target_of(model)
        self.reasons = {
            name: why
            for name, op in self._sources.items()
            if (why := unsupported(op, target, on_host=options.on_host))
        }
        """Why each source that leaves the chip does so."""
        watched = (op.watched for op in model.all(OutputOp))
        self._wired = [name for name in watched if isinstance(self._sources[name], InputOp)]
        self.reasons |= dict.fromkeys(self._wired, "goes straight from an input to an output")
        self._graded = carries_reals(target)
        is_scaled = self._graded or (takes_whole_networks(target) and not options.on_host)
        inputs = [] if is_scaled or options.counts else model.all(InputOp)
        self._fractions = {op.symbol for op in inputs if has_fractions(op)}
        self._units = (
            units(model) if self.reasons or self._fractions or needs_program(model) else []
        )
        self._leave_readouts()
        self._spread()

    def _leave_readouts(self) -> None:
        """Add the layers of real numbers that the chip could run, but badly or to no gain."""
        on_host = {op.watched for op in self.model.all(Transform)}
        is_spiking = has_neurons(self.model)
        spiking = (op.symbol for op in self.model.all(Population) if op.signal.range)
        inner = reachable(spiking, self._feeders)
        for unit in self._units:
            for name in unit:
                op = self._sources[name]
                if not isinstance(op, Population) or op.signal.range or name in self.reasons:
                    continue
                if (op.model.LINEAR or name not in inner) and sums_for_ever(op):
                    self.reasons[name] = "sums for ever, which no range of the chip's would hold"
                if not op.model.LINEAR:
                    continue
                # A loop has no tick for it, and a sum may as well be made where it is used.
                is_misplaced = len(unit) > 1 or (op.model.only_sums and name in on_host)
                feeders = [pre for pre in self._feeders[name] if not is_clock(self._sources[pre])]
                if is_misplaced or not is_spiking or all(pre in self.reasons for pre in feeders):
                    self.reasons.setdefault(name, _REAL)

    def _spread(self) -> None:
        """Add what reads real numbers from the host, and the rest of each loop that is there."""
        sources, reasons = self._sources, self.reasons
        # An input, pooled or not, is given a range later.
        real = {
            name
            for name, op in sources.items()
            for first in [before_pooling(op, sources)]
            if op.signal.range is None
            and (first.symbol in self._fractions or not isinstance(first, InputOp))
        }
        graded = self._graded or target_of(self.model).capabilities.payload_bits > 0
        programmed = {op.symbol: op.signal.range for op in needs_program(self.model)}
        for edge in self.model.all(Projection):
            if edge.is_plastic and edge.post in programmed:
                reasons.setdefault(edge.post, "learns, which only the chip's own neurons can")
        for unit in self._units:
            for name, pre in ((post, pre) for post in unit for pre in self._feeders[post]):
                sent = pre in programmed and pre not in reasons
                if pre in real and not (sent and graded):
                    reasons.setdefault(name, f"reads real numbers from '{pre}'")
                elif sent and programmed[pre] != BINARY and not graded:
                    reasons.setdefault(name, f"reads counts from '{pre}', but spikes are binary")
            if cause := next((name for name in unit if name in reasons), None):
                for name in unit:
                    reasons.setdefault(name, f"lies on a loop with '{cause}'")

    def ops(self) -> list[Operation]:
        names = dict.fromkeys([*(name for unit in self._units for name in unit), *self._wired])
        return [self._sources[name] for name in names]

    def takes(self, op: Operation) -> bool:
        return _symbol(op) not in self.reasons

    def reads(self, op: Operation) -> list[Source]:
        return [self._sources[n] for n in self._feeders[_symbol(op)] if n not in self._wired]

    def launch(self) -> None:
        stages = min(self.stages(1), self.stages(0), key=lambda found: len({*found.values()}))
        groups: list[Group] = []
        for stage in sorted({*stages.values()}):
            names = [_symbol(op) for op in self.ops() if stages[op] == stage]
            groups.append(Group(names) if stage % 2 else Group(names, HOST, self._listed(names)))
        cut(self.model, PatternRewriter(self.model), groups)

    def _listed(self, names: Iterable[str]) -> str:
        return "; ".join(f"'{name}' {self.reasons[name]}" for name in names)

    def why_nothing(self) -> tuple[str, Operation]:
        return self._listed(self.reasons), self._sources[next(iter(self.reasons))]

    def left_behind(self) -> list[tuple[str, str]]:
        return list(self.reasons.items())


def _symbol(op: Operation) -> str:
    assert isinstance(op, Source)
    return op.symbol


def takes_whole_networks(target: Target) -> bool:
    """Whether readouts, max pools and products go to its chip. Beside an NPU they do not."""
    return target.capabilities.programmable and not is_split(target)


def unsupported(op: Source, target: Target, *, on_host: bool = False) -> str | None:
    if isinstance(op, SoftmaxOp | MaxPoolOp):
        return (
            f"is a {'softmax' if isinstance(op, SoftmaxOp) else 'max pool'}, which the chip lacks"
        )
    if not isinstance(op, Population) or is_clock(op):
        return None
    if isinstance(op.model, Poisson):
        return "is a Poisson source, whose spikes the chip would draw differently"
    if (given := reason_of(op)) or op.model.name.startswith(f"{target.family}."):
        return given
    rests = REFRACTORY in target.capabilities.neuron_models
    if not op.model.LINEAR:
        if target.capabilities.programmable:
            return f"is of the model {op.model.label}, and keep_on_host is set" if on_host else None
        why = lacked(op.model, op.params, has_refractory=rests)
        return f"is of the model {op.model.label}, which {why}"
    if "refractory" in op.params and not rests:
        return "has a refractory period, but the chip's neurons have none"
    if not op.model.firing:
        if on_host or not takes_whole_networks(target):
            return _REAL
        return None
    leaks = abs(op.param("decay") - 1).max() > _NOISE
    kind = 2 if abs(op.param("syn_decay")).max() > _NOISE else int(leaks)
    has = target.capabilities.neuron_models
    if set(has).isdisjoint(NEURON_MODELS[kind:]):
        return (
            f"needs {NEURON_MODELS[kind]} neurons, but the chip has "
            f"{', '.join(has) or 'none'} (neuron_models)"
        )
    return None
