"""Placing the populations of a network on a spiking chip."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.device import HOST, runs_on_host
from ...dialects.levels import ANY_NETWORK, TENSOR
from ...dialects.models import networks_in
from ...dialects.neuron import (
    InputOp,
    MaxPoolOp,
    NetworkOp,
    OutputOp,
    Population,
    SoftmaxOp,
    Source,
)
from ...dialects.neuron.transforms import before_pooling
from ...targets import Target, target_of
from ...targets.schema import NEURON_MODELS
from ..analysis.components import feeders
from ..analysis.rest import is_clock
from ..neuron.networks import is_committed
from .cut import Group, cut, units
from .placement import Device, Placement

# Time constants are stored in f32, so a decay of 0 may arrive as 1e-7.
_NOISE = 1e-6


@dataclass(frozen=True)
class SplitStages(Placement):
    """Move what the chip cannot run to stages on the host, using as few stages as possible.

    A network that the chip can run whole is left as it is.
    """

    name = "split-stages"
    leaves = (TENSOR,)
    needs: ClassVar = ANY_NETWORK

    def devices(self, module: ModuleOp) -> Iterator[Device[NetworkOp]]:
        for network in networks_in(module):
            is_open = not (runs_on_host(network) or is_committed(network))
            if is_open and (chip := _Chip(network)).reasons:
                yield chip


class _Chip(Device[NetworkOp]):
    code: ClassVar = "UNSUPPORTED_NEURON_MODEL"

    def __init__(self, model: NetworkOp) -> None:
        super().__init__(model)
        self._sources, self._feeders, target = model.sources, feeders(model), target_of(model)
        self.reasons = {
            n: why for n, op in self._sources.items() if (why := unsupported(op, target))
        }
        """Why each source that leaves the chip does so."""
        watched = (op.watched for op in model.all(OutputOp))
        self._wired = [name for name in watched if isinstance(self._sources[name], InputOp)]
        self.reasons |= dict.fromkeys(self._wired, "goes straight from an input to an output")
        self._units = units(model) if self.reasons else []
        self._spread()

    def _spread(self) -> None:
        """Add what reads real numbers from the host, and the rest of each loop that is there."""
        sources, reasons = self._sources, self.reasons
        # An input, pooled or not, is given a range later.
        real = {
            name
            for name, op in sources.items()
            if op.signal.range is None and not isinstance(before_pooling(op, sources), InputOp)
        }
        for unit in self._units:
            for name in unit:
                if pre := next((pre for pre in self._feeders[name] if pre in real), None):
                    reasons.setdefault(name, f"reads real numbers from '{pre}'")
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


def unsupported(op: Source, target: Target) -> str | None:
    if isinstance(op, SoftmaxOp | MaxPoolOp):
        return (
            f"is a {'softmax' if isinstance(op, SoftmaxOp) else 'max pool'}, which the chip lacks"
        )
    if not isinstance(op, Population) or is_clock(op):
        return None
    if not op.model.LINEAR:
        return f"is of the model {op.model.label}, and the chip has only LIF neurons and their kin"
    if not op.model.firing:
        return "gives real numbers, but the chip's neurons give spikes"
    leaks = abs(op.param("decay") - 1).max() > _NOISE
    kind = 2 if abs(op.param("syn_decay")).max() > _NOISE else int(leaks)
    has = target.capabilities.neuron_models
    if set(has).isdisjoint(NEURON_MODELS[kind:]):
        return (
            f"needs {NEURON_MODELS[kind]} neurons, but the chip has "
            f"{', '.join(has) or 'none'} (neuron_models)"
        )
    return None
