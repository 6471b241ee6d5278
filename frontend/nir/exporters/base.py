"""The base of all exporters, which reads a file by NIR's own equations with forward Euler.

It guesses the length of a step where no exporter's marks give it, and checks that it is stable.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from ....dialects.arrays import Tensor
from ....support.diagnostics import NmcError
from ...notes import Notes
from ...options import ImportOptions
from ..graph import NEURON_FIELDS, Graph, Node

Fields: TypeAlias = Mapping[str, Tensor]
"""A node's fields in float64, each broadcastable to its shape."""
Params: TypeAlias = dict[str, Tensor]

_USUAL = 1e-4
TIME_CONSTANTS = ("tau", "tau_syn", "tau_mem")
NOISE = 1e-6
"""The relative error of a parameter that has been through float32 a few times."""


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
    """What one framework's NIR files mean. Subclasses override where they depart from NIR."""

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
        """Whether the file has the traits by which this exporter is recognised."""
        return False

    def contradiction(self, graph: Graph) -> str | None:
        """Why this exporter cannot have written the file, or None if it can have."""
        for node in graph.neurons:
            if node.kind not in self.kinds:
                return f"it writes no {node.kind} node, such as '{node.name}'"
        return None

    def unsaid(self, graph: Graph, options: ImportOptions) -> str | None:
        """A setting that affects the spikes, and that neither the file nor the options give."""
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
    """Clip a decay to 0..1, and undo float32 noise, so that 0.25000003 is 0.25 again."""
    short = np.round(decay, 3)
    return np.clip(np.where(np.abs(decay - short) < 1.5e-7, short, decay), 0, 1)


def guess_dt(graph: Graph, notes: Notes) -> float:
    dt, reason = _guess(graph, min((tau for tau, _, _ in check_positive(graph)), default=math.inf))
    notes.add("dt", f"{dt:g} s, {reason}; set it with --dt")
    return dt


def check_positive(graph: Graph) -> list[tuple[float, Node, str]]:
    """Refuse time constants that are not above 0. Returns each node's least, shortest first."""
    constants = [
        (float(node.numbers(key, finite=False).min()), node, key)
        for node in graph.nodes.values()
        for key in TIME_CONSTANTS
        if key in node.fields
    ]
    for tau, node, key in constants:
        if tau <= 0:
            raise node.error(f"expected '{key}' above 0, found {tau:g}")
    return sorted(constants, key=lambda constant: constant[0])


def check_stable(graph: Graph, dt: float, notes: Notes, called: str | None = None) -> None:
    """Refuse a step at which forward Euler never decays. `called` is what the user knows it as."""
    for tau, node, key in check_positive(graph):
        if not _is_stable(dt, tau):
            raise node.error(
                f"{key} = {tau:.3g} s is too short for {called or f'dt = {dt:g} s'}: expected "
                f"dt/{key} below 2, found {dt / tau:.3g}, at which the state never decays",
                "pass the --dt of training"
                if called
                else f"--dt {_rounded_down(tau):g} or less works",
            )
        if dt / tau > 1 + NOISE:
            notes.add(
                node.name, f"dt/{key} = {dt / tau:.3g} is meant, though the decay is negative"
            )


def _is_stable(dt: float, tau: float) -> bool:
    return dt / tau < 2 * (1 - NOISE)


def _rounded_down(value: float) -> float:
    digits, exponent = f"{value:.5e}".split("e")
    return float(f"{digits[0]}e{exponent}")


def _guess(graph: Graph, shortest: float) -> tuple[float, str]:
    implied = np.concatenate([_implied_steps(node) for node in graph.nodes.values()])
    if implied.size:
        dt = float(f"{implied[0]:.2g}")
        if dt > 0 and np.allclose(implied, dt, rtol=1e-4, atol=0) and _is_stable(dt, shortest):
            return dt, "as the neurons' r implies"
    delays = [graph.nodes[name].numbers("delay") for name in graph.named("Delay")]
    if shortest >= 1 and not any(np.any((delay > 0) & (delay < 1)) for delay in delays):
        return 1.0, "as time seems to be counted in steps"
    return _USUAL, "the usual step"


def _implied_steps(node: Node) -> Tensor:
    """The step that each neuron implies, if its exporter wrote r = tau/dt or r = 1/dt."""
    key = next((key for key in ("tau", "tau_mem") if key in node.fields), None)
    if key is None and node.kind != "IF":
        return np.zeros(0)
    r = node.numbers("r", finite=False).astype(np.float64).reshape(-1)
    tau = node.numbers(key, finite=False).reshape(-1) if key else np.ones(1)
    if r.size != tau.size and 1 not in (r.size, tau.size):
        return np.zeros(0)
    with np.errstate(all="ignore"):
        steps = tau / r
    return steps[np.isfinite(steps) & (r != 1)]
