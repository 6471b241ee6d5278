"""Recording the variables of layers, by the names that users give them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ...dialects.meta import TargetOp
from ...dialects.models import networks_in
from ...dialects.neuron import (
    InputOp,
    OutputOp,
    Population,
    ProbeOp,
    Result,
    Source,
    Transform,
)
from ...dialects.neuron.models import OUTPUT
from ...support.diagnostics import NmcError
from ..rewriting import Pass
from .networks import is_committed

_SPELLINGS = {
    **dict.fromkeys(("s", "spk", "spike"), "spikes"),
    **dict.fromkeys(("v", "mem", "vmem", "v_mem", "membrane", "potential"), "voltage"),
    **dict.fromkeys(("i", "cur", "syn", "isyn", "i_syn"), "current"),
    "out": OUTPUT,
}


@dataclass(frozen=True)
class AddProbes(Pass):
    """Record each of `probes`, given as `layer:spikes`, `layer:current` or `layer:voltage`."""

    name = "add-probes"
    leaves = ()
    probes: tuple[str, ...]

    @classmethod
    def of(cls, probes: str | Sequence[str]) -> Self:
        return cls((probes,) if isinstance(probes, str) else tuple(probes))

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        layers = _layers(op)
        for probe in self.probes:
            name, word = (
                (probe, OUTPUT) if probe in layers or ":" not in probe else probe.rsplit(":", 1)
            )
            if (layer := layers.get(name)) is None:
                raise _no_such_layer(name, layers, op)
            new = ProbeOp(probe, name, _variable(layer, word))
            new.location = layer.location
            results = (result for net in networks_in(op) for result in net.all(Result))
            taken = next((result for result in results if result.port == probe), None)
            if taken is None:
                assert layer.parent is not None
                layer.parent.add_op(new)
            elif isinstance(taken, OutputOp) and taken.watched != name:
                raise NmcError(
                    f"the model has a result called '{probe}' already",
                    taken,
                    hint=f"ask for '{name}:{OUTPUT}'",
                )


def _layers(module: ModuleOp) -> dict[str, Source]:
    """What a probe may name. A stage's input is the model's only if no layer has its name."""
    sources = [layer for net in networks_in(module) for layer in net.sources.values()]
    inputs = {x.symbol: x for x in sources if isinstance(x, InputOp)}
    return {**inputs, **{x.symbol: x for x in sources if isinstance(x, Population | Transform)}}


def _variables(layer: Source) -> list[str]:
    """The variables of a layer that can be probed, by the names that users know."""
    if not isinstance(layer, Population):
        return ["spikes" if isinstance(layer, InputOp) else OUTPUT]
    results = layer.model.step(layer.params).results
    others = [name for name in results if name != OUTPUT and not name.startswith("_")]
    return [OUTPUT if layer.signal.range is None else "spikes", *others]


def _variable(layer: Source, word: str) -> str:
    known, lower = _variables(layer), word.strip().lower()
    if word in known[1:]:
        return word
    spellings = (word, lower, lower.removesuffix("s"))
    for variable in (_SPELLINGS.get(spelling, spelling) for spelling in spellings):
        if variable == OUTPUT or (variable == "spikes" and not _never_fires(layer)):
            return OUTPUT
        # A framework has words of its own for the voltage and the current.
        alike = [name for name in known if _SPELLINGS.get(name, name) == variable]
        if variable in known or len(alike) == 1:
            return variable if variable in known else alike[0]
    raise NmcError(
        f"@{layer.symbol} has no variable '{word}'", layer, hint=f"it has {', '.join(known)}"
    )


def _never_fires(layer: Source) -> bool:
    return isinstance(layer, Population) and layer.signal.range is None


def _no_such_layer(name: str, layers: dict[str, Source], module: ModuleOp) -> NmcError:
    if not layers:
        return NmcError(
            "there are no layers to probe at this level of the IR",
            module,
            hint="probe the model, or a network that has not been lowered to loops",
        )
    groups: dict[str, list[str]] = {}
    for symbol, layer in layers.items():
        groups.setdefault(", ".join(_variables(layer)), []).append(symbol)
    listing = "; ".join(f"{', '.join(names)} ({variables})" for variables, names in groups.items())
    targeted = any(isinstance(op, TargetOp) for op in module.ops)
    if not (targeted or any(map(is_committed, networks_in(module)))):
        hint = f"the inputs and layers of neurons are {listing}"
        return NmcError(f"there is no layer '{name}'", module, hint=hint)
    return NmcError(
        f"the compiled program has no layer '{name}'",
        module,
        hint=f"it has {listing}. Compiling drops a layer that affects no result, and folds one "
        "without state into the weights, unless it is probed when compiling",
    )
