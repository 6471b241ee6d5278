"""What an exporter's files mean. The base class is NIR's own equations, by forward Euler."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from ....dialects.arrays import Tensor
from ....support.diagnostics import NmcError
from ...notes import Notes
from ...options import ImportOptions
from ..graph import NEURON_FIELDS, Graph, Node
from ..timestep import NOISE, TIME_CONSTANTS, check_stable, guess_dt

Fields: TypeAlias = Mapping[str, Tensor]
"""A node's fields in float64, each broadcastable to its shape."""
Params: TypeAlias = dict[str, Tensor]


@dataclass(frozen=True)
class Reading:
    """One way to read a file: in the framework's own words, and as arguments of `nmc.load`."""

    words: str
    options: Mapping[str, Any]


class Clock(NamedTuple):
    dt: float
    """The length of a step, in seconds."""
    written: float
    """The step in the units of the file's time constants, which decides the decays."""


class Exporter:
    name: ClassVar[str] = "nir"
    title: ClassVar[str] = "NIR"
    kinds: ClassVar[tuple[str, ...]] = tuple(NEURON_FIELDS)
    """The neurons that it writes."""
    default_reset: ClassVar[str] = "zero"
    default_max_spikes: ClassVar[int] = 1
    fires_at_threshold: ClassVar[bool] = False
    spikes_a_step_later: ClassVar[bool] = False
    channels_last: ClassVar[bool] = False
    """It flattens images as [row, column, channel], though its files do not say so."""

    def wrote(self, graph: Graph) -> bool:
        """Whether the file bears this exporter's marks."""
        return False

    def contradiction(self, graph: Graph) -> str | None:
        """What shows that this exporter cannot have written the file."""
        for node in graph.neurons:
            if node.kind not in self.kinds:
                return f"it writes no {node.kind} node, such as '{node.name}'"
        return None

    def unsaid(self, graph: Graph, options: ImportOptions) -> str | None:
        """What neither the file nor the options say, and can change its spikes."""
        return None

    def readings(self, graph: Graph) -> list[Reading]:
        return [
            self.reading("its own equations, resetting to v_reset", reset="zero"),
            self.reading("its own equations, subtracting the threshold", reset="subtract"),
        ]

    def reading(self, words: str, **options: Any) -> Reading:
        return Reading(f"{self.title}: {words}", {"exporter": self.name, **options})

    def repaired(self, graph: Graph) -> Graph:
        """The graph that the exporter meant to write."""
        return graph

    def clock(self, graph: Graph, given: float | None, notes: Notes) -> Clock:
        dt = given or graph.dt or guess_dt(graph, notes)
        check_stable(graph, dt, notes)
        return Clock(dt, dt)

    def dynamics(self, node: Node, fields: Fields, graph: Graph, dt: float) -> Params:
        """The parameters of `#neuron.integrator`, where `dt` is the clock's `written` step."""
        params: Params = {}
        if "tau_syn" in fields:
            params["syn_decay"], params["syn_gain"] = _leak(node, fields, "tau_syn", "w_in", dt)
        if tau := node.membrane:
            params["decay"], params["gain"] = _leak(node, fields, tau, "r", dt)
            params["drift"] = dt / fields[tau] * fields["v_leak"]
        else:
            params["gain"] = dt * fields["r"]
        return params

    def reset(self, word: str, node: Node, graph: Graph, gives_voltage: bool) -> str:
        """The reset of `#neuron.lif` that the framework means by a word of `--reset`."""
        if word.endswith("-nodelay"):
            raise NmcError(
                f"the reset '{word}' is snnTorch's, but this file is read as {self.title}'s",
                graph.file,
                hint=f"pass --from snntorch, or --reset {word.removesuffix('-nodelay')}",
            )
        return word


def _leak(node: Node, fields: Fields, tau: str, scale: str, dt: float) -> tuple[Tensor, Tensor]:
    """The decay and the input's gain, for `tau y' = scale x - y`. Both are 1 at infinity."""
    rate, infinite = dt / fields[tau], np.isinf(fields[scale])
    if np.any(infinite & ((rate != 0) | (fields[scale] < 0))):
        raise node.error(f"expected finite numbers in '{scale}', found infinity")
    decay = np.where(np.abs(1 - rate) <= NOISE, 0, 1 - rate)
    return decay, np.where(infinite, 1, rate * fields[scale])


def values(graph: Graph, *keys: str) -> Tensor:
    """Every number that the neurons hold under any of the keys."""
    found = [n.numbers(k, finite=False) for n in graph.neurons for k in keys if k in n.fields]
    return np.concatenate([np.zeros(0), *(array.ravel() for array in found)])


def time_constants(graph: Graph) -> Tensor:
    return values(graph, *TIME_CONSTANTS)


def paired(graph: Graph, key: str, other: str) -> Tensor:
    """Two fields of the neurons that have both, as two rows. "tau" stands for "tau_mem" too."""
    rows = [np.zeros((2, 0))]
    for node in graph.neurons:
        names = [node.membrane or name if name == "tau" else name for name in (key, other)]
        if all(name in node.fields for name in names):
            first, second = (node.numbers(name, finite=False).ravel() for name in names)
            # Sizes that cannot match are refused once the node is built.
            if first.size == second.size or 1 in (first.size, second.size):
                rows.append(np.array(np.broadcast_arrays(first, second), np.float64))
    return np.concatenate(rows, axis=1)


def agreed(steps: Tensor) -> float | None:
    """The one step that all neurons imply, if there is one."""
    if not (steps := steps[~np.isnan(steps)]).size:
        return None
    step = float(f"{np.median(steps):.5g}")
    return step if 0 < step < np.inf and np.allclose(steps, step, rtol=1e-4, atol=0) else None


def held_in(graph: Graph, dtype: type) -> bool:
    """Whether every neuron's `r` has this type. PyTorch writes float32, and numpy float64."""
    return all(
        n.numbers("r", finite=False).dtype == dtype for n in graph.neurons if "r" in n.fields
    )


def as_typed(decay: Tensor) -> Tensor:
    """Within 0..1, and 0.25 again where a time constant in float32 made it 0.25000003."""
    short = np.round(decay, 3)
    return np.clip(np.where(np.abs(decay - short) < 1.5e-7, short, decay), 0, 1)
