"""A network as it will be once its linear ops are folded, in shapes and densities alone."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

from ...dialects.neuron import Integrator, Lif, Sum
from ..neuron.networks import reachable
from .links import Link, Uncertain, composed
from .pruning import without_dead_neurons
from .reading import Graph, Node

_MOST_LINKS = 2000


@dataclass(frozen=True)
class Sketch:
    layers: dict[str, Node]
    """The spiking populations that a result depends on, in step order."""
    readouts: dict[str, int]
    """The sizes of real-valued results that feed nothing, and so are left to the host."""
    links: list[Link]
    """Those into `layers`."""
    biased: set[str]
    late_biases: Counter[str]
    """For each layer, the biases that reach it through a delay."""
    whole: bool
    """Every neuron of `layers` is sure to be kept."""

    def with_copies(self, copies: int) -> Sketch:
        """With each input on so many wires."""
        links = [
            k if k.pre in self.layers or copies == 1 else k.repeated(copies) for k in self.links
        ]
        return replace(self, links=links)

    def into(self, name: str) -> list[Link]:
        return [link for link in self.links if link.post == name]

    def out_of(self, name: str) -> list[Link]:
        return [link for link in self.links if link.pre == name]

    def is_in_loop(self, name: str) -> bool:
        targets = [link.post for link in self.out_of(name)]
        return name in reachable(targets, _neighbours(self.links, "pre", "post"))


def _neighbours(links: list[Link], start: str, end: str) -> dict[str, list[str]]:
    edges: dict[str, list[str]] = {}
    for link in links:
        edges.setdefault(getattr(link, start), []).append(getattr(link, end))
    return edges


def _keeps_a_layer(graph: Graph, links: list[Link], layers: set[str]) -> bool:
    """Whether a weight at some layer surely lies on a path from an input to a result."""
    pairs = Counter((link.pre, link.post) for link in links)
    lone = [link for link in links if pairs[link.pre, link.post] == 1]
    solid = [link for link in lone if link.solid]
    fed = reachable(graph.inputs, _neighbours(solid, "pre", "post"))
    heard = reachable(graph.recorded, _neighbours(solid, "post", "pre"))
    return any(
        (link.solid or (link.magnitude > 1e-6 and not link.product))
        and link.pre in fed
        and link.post in heard
        and {link.pre, link.post} & layers
        for link in lone
    )


def sketch(graph: Graph) -> Sketch:
    order, links, recorded = graph.nodes, graph.links, graph.recorded
    observed = reachable(recorded, _neighbours(links, "post", "pre"))
    if odd := [op.symbol for op in order if not isinstance(op.model, Sum | Integrator | Lif)]:
        raise Uncertain(f"'{odd[0]}' has an unusual neuron model")
    biased = {op.symbol for op in order if {"bias", "drift", "v_reset"} & op.params.keys()}
    late = Counter[str]()
    for op in reversed(order):
        if isinstance(op.model, Sum) and (name := op.symbol) not in recorded:
            ins = [link for link in links if link.post == name]
            outs = [link for link in links if link.pre == name]
            if any(link.pre == name for link in ins):
                raise Uncertain(f"'{name}' feeds itself with no neuron between")
            late.update(link.post for link in outs if name in biased and link.delay)
            if not ins:
                raise Uncertain(f"nothing feeds '{name}'")
            biased |= {link.post for link in outs if name in biased}
            links = [link for link in links if name not in (link.pre, link.post)]
            links += [composed(outer, inner) for outer in outs for inner in ins]
            if len(links) > _MOST_LINKS:
                raise Uncertain("folding gives very many projections")
    biases = (max(map(abs, op.params["bias"].bounds)) for op in order if "bias" in op.params)
    if max([0, *biases, *(link.magnitude for link in links)]) > 1e12:
        raise Uncertain("some weights are near the limits of floating point")
    links = [link for link in links if link.post in observed]
    kept = [
        op for op in order if op.symbol in (recorded if isinstance(op.model, Sum) else observed)
    ]
    layers = {op.symbol: op for op in kept if isinstance(op.model, Lif)}
    readouts = {op.symbol: op.size for op in kept if op.symbol not in layers}
    if feeding := [link.pre for link in links if link.pre in readouts]:
        raise Uncertain(f"'{feeding[0]}' does not spike, and feeds other layers")
    fed = reachable(graph.inputs, _neighbours(links, "pre", "post"))
    if not (recorded & layers.keys() or _keeps_a_layer(graph, links, set(layers))):
        raise Uncertain("it may have no spiking neuron that a result depends on")
    whole = (
        all(link.solid for link in links)
        and len({(link.pre, link.post) for link in links}) == len(links)
        and fed >= layers.keys()
    )
    restless = biased | {name for name, op in layers.items() if "floor" in op.params}
    layers, links = without_dead_neurons(layers, links, recorded, restless)
    return Sketch(layers, readouts, [k for k in links if k.post in layers], biased, late, whole)
