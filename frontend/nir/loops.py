"""Decides which edges close loops, and where their one step of delay is kept."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .graph import NEURON_FIELDS, Edge, Graph


class Tap(NamedTuple):
    """A node's output, computed from the spikes of `lag` steps ago."""

    node: str
    lag: int = 0


def depth_first(
    roots: Iterable[str], edges: Mapping[str, Iterable[str]]
) -> tuple[list[str], set[Edge]]:
    """A topological order, and the back edges that it leaves out."""
    finished: list[str] = []
    back: set[Edge] = set()
    on_path: dict[str, bool] = {}
    for root in roots:
        if root in on_path:
            continue
        on_path[root] = True
        path = [(root, iter(edges[root]))]
        while path:
            node, targets = path[-1]
            if (target := next(targets, None)) is None:
                on_path[node] = False
                finished.append(path.pop()[0])
            elif target not in on_path:
                on_path[target] = True
                path.append((target, iter(edges[target])))
            elif on_path[target]:
                back.add((node, target))
    return finished[::-1], back


class Schedule:
    """The order of work within one step.

    The spikes of the `late` nodes are seen a step later, which is also the step of their loops.
    """

    def __init__(self, graph: Graph, late: Iterable[str] = ()) -> None:
        self._late = set(late)
        self._sources: dict[str, list[str]] = {name: [] for name in graph.nodes}
        self._targets: dict[str, list[str]] = {name: [] for name in graph.nodes}
        for source, target in graph.edges:
            self._sources[target].append(source)
            self._targets[source].append(target)
        prompt = {
            a: [b for b in ends if (a, b) not in graph.late] for a, ends in self._targets.items()
        }
        self.order, back = depth_first([*graph.named("Input"), *graph.nodes], prompt)
        self.back = back | (graph.late & set(graph.edges))
        emitters = {n for n, node in graph.nodes.items() if node.kind in ("Input", *NEURON_FIELDS)}
        # In a loop of linear nodes alone, there are no spikes for the delay to move up to.
        self._holders = emitters | {
            source for source, target in self.back if self._reaches(target, source, emitters)
        }
        self._wanted = [*emitters, *graph.named("Output")]

    def feeding(self, tap: Tap) -> list[Tap]:
        """What is summed into a node, with the edges that close no loop first."""
        sources = self._sources[tap.node]
        taps = [
            Tap(source, max(tap.lag + ((source, tap.node) in self.back), source in self._late))
            for source in sources
        ]
        return sorted(taps, key=lambda source: source.lag)

    def is_held(self, tap: Tap) -> bool:
        """Whether the value is state, which follows the same node at one step less of lag."""
        return tap.lag > 0 and tap.node in self._holders

    def taps(self) -> list[Tap]:
        """Every value that a step needs, each after those it is computed from."""
        pending = [Tap(name) for name in self._wanted]
        needed = set(pending)
        while pending:
            tap = pending.pop()
            sources = [Tap(tap.node, tap.lag - 1)] if self.is_held(tap) else self.feeding(tap)
            pending += set(sources) - needed
            needed.update(sources)
        position = {name: index for index, name in enumerate(self.order)}
        return sorted(needed, key=lambda tap: (-tap.lag, position[tap.node]))

    def _reaches(self, start: str, goal: str, avoiding: set[str]) -> bool:
        pending, seen = [start], set[str]()
        while pending:
            node = pending.pop()
            if node not in seen and node not in avoiding:
                seen.add(node)
                pending += self._targets[node]
        return goal in seen
