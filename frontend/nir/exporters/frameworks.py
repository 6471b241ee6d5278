"""How each framework's files are recognised, and its neuron (docs/guides/importing.md)."""

import math
import re
from dataclasses import replace
from typing import ClassVar

import numpy as np

from ....dialects.arrays import Tensor
from ....support.diagnostics import NmcError
from ....support.limits import MAX_SPIKES
from ...notes import Notes
from ...options import ImportOptions
from ..graph import Graph, Node
from .base import (
    Clock,
    Exporter,
    Fields,
    Params,
    Reading,
    agreed,
    as_typed,
    check_positive,
    check_stable,
    held_in,
    paired,
    time_constants,
    values,
)

_MOST_STEPS = 1000
"""No trained network has only time constants this long."""


class SnnTorch(Exporter):
    """`v = beta v + x`, with `tau = dt / (1 - beta)` and `r = tau / dt` for a fixed dt."""

    name, title, default_reset = "snntorch", "snnTorch", "subtract"
    kinds: ClassVar = ("LIF", "CubaLIF", "LI", "CubaLI")
    STEP = 1e-4

    def wrote(self, graph: Graph) -> bool:
        return bool(graph.firing) and not values(graph, "v_leak", "v_reset").any()

    def contradiction(self, graph: Graph) -> str | None:
        for tau, scale in paired(graph, "tau", "r"), paired(graph, "tau_syn", "w_in"):
            if not np.allclose(tau, scale * self.STEP, rtol=1e-4, atol=0):
                return "in its files, tau / r and tau_syn / w_in are 1e-4 for every neuron"
        return super().contradiction(graph)

    def unsaid(self, graph: Graph, options: ImportOptions) -> str | None:
        if options.dt and not math.isclose(options.dt, self.STEP, rel_tol=1e-6):
            return f"whether its decays, written for dt = 1e-4 s, stay at dt = {options.dt:g} s"
        for node in graph.firing:
            if not (word := options.reset_of(node.name)):
                return f"how '{node.name}' resets"
            same = self.reset(word, node, graph, node.name in options.voltage) == "zero"
            if word in ("zero", "subtract") and not (same and _is_quiet_at_rest(node)):
                return f"whether '{node.name}' has reset_delay"
        return None

    def readings(self, graph: Graph) -> list[Reading]:
        found = [
            self.reading('reset_mechanism="subtract", the default'),
            self.reading('"subtract", reset_delay=False', reset="subtract-nodelay"),
            self.reading('reset_mechanism="zero"', reset="zero"),
        ]
        if any(self._holds(node, graph) for node in graph.firing):
            found.append(self.reading('"zero", reset_delay=False', reset="zero-nodelay"))
        return [*found, self.reading('reset_mechanism="none"', reset="none")]

    def clock(self, graph: Graph, given: float | None, notes: Notes) -> Clock:
        return Clock(given or self.STEP, self.STEP)

    def dynamics(self, node: Node, fields: Fields, graph: Graph, dt: float) -> Params:
        keys = {"decay": node.membrane or "tau", "syn_decay": "tau_syn"}
        params = {k: as_typed(1 - dt / fields[t]) for k, t in keys.items() if t in fields}
        return params | {"drift": (1 - params["decay"]) * fields["v_leak"]}

    def reset(self, word: str, node: Node, graph: Graph, gives_voltage: bool) -> str:
        if word == "zero-nodelay" and not _is_quiet_at_rest(node):
            raise node.error(
                "with reset_delay=False, snnTorch doubles a voltage that is at rest above its "
                "threshold, which nmc cannot do: expected thresholds of at least 0"
            )
        # A Leaky that is cleared a step later gives the same spikes, and runs on more chips.
        zero = "hold" if self._holds(node, graph) else "late_zero" if gives_voltage else "zero"
        return {
            "zero": zero,
            "zero-nodelay": "zero",
            "subtract": "late_subtract",
            "subtract-nodelay": "guarded_subtract",
            "none": "none",
        }[word]

    def _holds(self, node: Node, graph: Graph) -> bool:
        """Whether the layer loses its input as it resets, as Synaptic, RLeaky and RSynaptic do."""
        is_rleaky = node.name.endswith("lif") and f"{node.name[:-3]}w_rec" in graph.nodes
        return node.kind == "CubaLIF" or is_rleaky


class SpikingJelly(Exporter):
    """Forward Euler, from a first voltage of `v_reset`."""

    name, title, fires_at_threshold = "spikingjelly", "SpikingJelly", True
    kinds: ClassVar = ("IF", "LIF", "CubaLIF")

    def wrote(self, graph: Graph) -> bool:
        weights = [n.numbers("weight") for n in graph.nodes.values() if "weight" in n.fields]
        # torch.fx names a graph's ends, and never calls an argument "input" or "in".
        traced = graph.named("Output") == ["output"] and not {"input", "in"} & graph.nodes.keys()
        return (
            traced
            and bool(graph.neurons)
            and held_in(graph, np.float64)
            and all(weight.dtype == np.float32 for weight in weights)
            and all(map(self._is_its_layer, graph.neurons))
        )

    def _is_its_layer(self, node: Node) -> bool:
        if "v_reset" not in node.fields:
            return False
        arrays = [array for array in node.fields.values() if not isinstance(array, str)]
        rest = node.numbers("v_reset").flat[0] if node.kind == "LIF" else 0
        uniform = all(array.size and np.all(array == array.flat[0]) for array in arrays)
        return uniform and node.numbers("v_leak", 0).flat[0] == rest

    def unsaid(self, graph: Graph, options: ImportOptions) -> str | None:
        if (own := self._own_step(graph)) is None:
            return None if options.dt else "the dt that its exporter was given"
        if options.dt and not math.isclose(options.dt, own, rel_tol=1e-4):
            return f"whether its decays, written for dt = {own:g} s, stay at dt = {options.dt:g} s"
        return None

    def readings(self, graph: Graph) -> list[Reading]:
        if self._own_step(graph):
            return [self.reading("its own neurons")]
        usual = self.reading("export_to_nir(dt=1e-4), the default")
        return [usual, *(self.reading(f"export_to_nir(dt={dt:g})", dt=dt) for dt in (1e-3, 1.0))]

    def _own_step(self, graph: Graph) -> float | None:
        """The step that the file implies: IF has r = 1 / dt, and undecayed input r = tau / dt."""
        tau, r = paired(graph, "tau", "r")
        gains = [graph.nodes[name].numbers("r").ravel() for name in graph.named("IF")]
        with np.errstate(all="ignore"):
            steps = np.concatenate([(tau / r)[r != 1], *(1 / gain for gain in gains)])
        return float(f"{steps[0]:.12g}") if agreed(steps) else None

    def clock(self, graph: Graph, given: float | None, notes: Notes) -> Clock:
        written = self._own_step(graph) or given or 1e-4
        check_stable(graph, written, notes)
        if not (given or self._own_step(graph)):
            _refuse_slow_decay(graph, written, "dt = 1e-4 s", "pass the --dt of export_to_nir")
        return Clock(given or written, written)

    def dynamics(self, node: Node, fields: Fields, graph: Graph, dt: float) -> Params:
        return super().dynamics(node, fields, graph, dt) | {"v_init": fields["v_reset"]}


class Sinabs(Exporter):
    """`v = a v + (1 - a) x`, with `a = exp(-1 / tau)` and `tau` in steps."""

    name, title, default_reset, fires_at_threshold = "sinabs", "Sinabs", "subtract", True
    default_max_spikes = MAX_SPIKES
    kinds: ClassVar = ("IF", "LIF", "LI")

    def wrote(self, graph: Graph) -> bool:
        taus = time_constants(graph)
        return _has_unit_gains(graph) and (not taus.size or taus.max() >= 1)

    def contradiction(self, graph: Graph) -> str | None:
        if (taus := time_constants(graph)).size and taus.max() < 0.1:
            return f"it counts time in steps, but no tau here is above {taus.max():.3g}"
        return super().contradiction(graph)

    def unsaid(self, graph: Graph, options: ImportOptions) -> str | None:
        if graph.named("LI"):
            return "whether its ExpLeak layers have norm_input"
        stated = all(options.reset_of(node.name) for node in graph.firing)
        several = (options.max_spikes or 1) > 1
        return None if stated and several else "how its neurons fire and reset"

    def readings(self, graph: Graph) -> list[Reading]:
        if not graph.firing:
            return [self.reading("ExpLeak, without norm_input")]
        return [
            self.reading("MultiSpike and MembraneSubtract, the default"),
            self.reading("the same with min_v_mem=-1", v_floor=-1.0),
            self.reading("MultiSpike and MembraneReset", reset="zero"),
            self.reading("SingleSpike and MembraneSubtract", max_spikes=1),
            self.reading("SingleSpike and MembraneReset", reset="zero", max_spikes=1),
        ]

    def clock(self, graph: Graph, given: float | None, notes: Notes) -> Clock:
        check_positive(graph)
        return Clock(given or 1.0, 1.0)

    def dynamics(self, node: Node, fields: Fields, graph: Graph, dt: float) -> Params:
        if "tau" not in fields:
            return {"gain": fields["r"]}
        decay = np.exp(-1 / fields["tau"])
        # By default LIF scales its input, and ExpLeak does not.
        gain = fields["r"] * (1 - decay if node.kind == "LIF" else 1)
        return {"decay": decay, "gain": gain, "drift": (1 - decay) * fields["v_leak"]}


class Norse(Exporter):
    """Forward Euler from `v_leak`, with every time constant multiplied by its dt once more."""

    name, title = "norse", "Norse"
    kinds: ClassVar = ("IF", "LIF", "LI", "CubaLIF", "CubaLI")
    STEP = 1e-3

    def wrote(self, graph: Graph) -> bool:
        taus = time_constants(graph)
        return _has_unit_gains(graph) and (not taus.size or taus.min() < _MOST_STEPS * self.STEP**2)

    def unsaid(self, graph: Graph, options: ImportOptions) -> str | None:
        if time_constants(graph).size:
            return "Norse's dt"
        several = (options.max_spikes or 1) > 1
        return None if several else "whether its IF neurons are Norse's"

    def readings(self, graph: Graph) -> list[Reading]:
        found = [self.reading("dt=0.001 and reset_value, the default")]
        if graph.named("LIF"):
            found.append(self.reading("LIFBoxCell with reset_subtract", reset="subtract"))
        if time_constants(graph).size:
            found.append(self.reading("dt=0.0001, in the cells and in to_nir", dt=1e-4))
        return found

    def clock(self, graph: Graph, given: float | None, notes: Notes) -> Clock:
        dt = given or self.STEP
        check_stable(graph, dt**2, notes, called := f"Norse's dt = {dt:g} s")
        hint = (
            "--dt is Norse's own dt, not its square. If the file holds true time constants, as "
            "those of other versions of Norse do, pass --from nir"
        )
        _refuse_slow_decay(graph, dt**2, called, hint)
        return Clock(dt, dt**2)

    def dynamics(self, node: Node, fields: Fields, graph: Graph, dt: float) -> Params:
        if not node.membrane:
            return {"gain": fields["r"]}
        params = super().dynamics(node, fields, graph, dt) | {"v_init": fields["v_leak"]}
        return params | {"syn_gain": np.ones(())} if "tau_syn" in fields else params


class Rockpool(Exporter):
    """Exponential decays, with `r = (tau / dt) exp(-dt / tau)`."""

    name, title, default_reset, fires_at_threshold = "rockpool", "Rockpool", "subtract", True
    default_max_spikes = 2**16
    kinds: ClassVar = ("LIF", "LI", "CubaLIF")

    def wrote(self, graph: Graph) -> bool:
        # One time constant always has some step that fits, so that alone is no mark.
        step, tau = self._own_step(graph) or 0, paired(graph, "tau", "r")[0]
        return held_in(graph, np.float32) and (
            any(name.endswith("Torch") for name in graph.nodes)
            or np.ptp(tau) > 1e-2 * tau.max()
            or step == float(f"{step:.1g}")
        )

    def contradiction(self, graph: Graph) -> str | None:
        if self._own_step(graph) is None:
            return "in its files, r = (tau / dt) exp(-dt / tau) for every neuron"
        return super().contradiction(graph)

    def unsaid(self, graph: Graph, options: ImportOptions) -> str | None:
        return (
            "its neurons' bias, recurrent weights and max_spikes_per_dt" if graph.firing else None
        )

    def readings(self, graph: Graph) -> list[Reading]:
        return [
            self.reading("no bias and no has_rec, the default"),
            self.reading("the same with max_spikes_per_dt=31", max_spikes=31),
            self.reading("the same with max_spikes_per_dt=1", max_spikes=1),
        ]

    def _own_step(self, graph: Graph) -> float | None:
        tau, r = paired(graph, "tau", "r")
        if not tau.size or not np.isfinite([tau, r]).all() or min(tau.min(), r.min()) <= 0:
            return None
        # Newton's method for u = dt / tau in u exp(u) = 1 / r.
        u = np.log1p(1 / r)
        for _ in range(8):
            u = u * (1 - np.log(u * r)) / (1 + u)
        return agreed(u * tau)

    def clock(self, graph: Graph, given: float | None, notes: Notes) -> Clock:
        check_positive(graph)
        written = self._own_step(graph) or given or 1.0
        return Clock(given or written, written)

    def dynamics(self, node: Node, fields: Fields, graph: Graph, dt: float) -> Params:
        params = {"decay": np.exp(-dt / fields[node.membrane or "tau"])}
        # A synapse decays its input in the step in which it arrives.
        if node.kind == "LI":
            params["gain"] = params["decay"]
        elif "tau_syn" in fields:
            params["syn_gain"] = params["syn_decay"] = np.exp(-dt / fields["tau_syn"])
        return params


class Spyx(Exporter):
    """`v = beta v + x`, with `r = beta`. A neuron fires on the voltage of the step before."""

    name, title, default_reset = "spyx", "Spyx", "subtract"
    spikes_a_step_later = channels_last = True
    kinds: ClassVar = ("IF", "LIF", "LI", "CubaLIF", "Threshold")
    _LAYER = re.compile(r"layer_\d+")

    def wrote(self, graph: Graph) -> bool:
        named = all(self._LAYER.match(node.name) for node in graph.neurons)
        if (step := self._own_step(graph)) is None:
            return named and bool(graph.neurons) and bool(np.all(values(graph, "r") == 1))
        # One time constant always has some step that fits, so that alone is no mark.
        return named or step == 1 or np.ptp(paired(graph, "tau", "r")[1]) > 1e-2

    def contradiction(self, graph: Graph) -> str | None:
        if not np.isinf(self._decays(graph)[0]).all() and self._own_step(graph) is None:
            return "in its files, r = 1 - dt / tau for every neuron"
        return super().contradiction(graph)

    def unsaid(self, graph: Graph, options: ImportOptions) -> str | None:
        return None if self._own_step(graph) else "whether its neurons are Spyx's"

    def readings(self, graph: Graph) -> list[Reading]:
        return [self.reading("its own neurons")]

    def _decays(self, graph: Graph) -> Tensor:
        """`tau` and `r`, but for the LI half of a PSU_LIF, whose `r` is 1."""
        kept = {n.name: n for n in graph.neurons if f"{n.name}_threshold" not in graph.nodes}
        return paired(replace(graph, nodes=kept), "tau", "r")

    def _own_step(self, graph: Graph) -> float | None:
        tau, r = self._decays(graph)
        with np.errstate(invalid="ignore"):
            return agreed(tau * (1 - r))

    def clock(self, graph: Graph, given: float | None, notes: Notes) -> Clock:
        written = self._own_step(graph) or given or 1.0
        return Clock(given or written, written)

    def dynamics(self, node: Node, fields: Fields, graph: Graph, dt: float) -> Params:
        params: Params = {}
        if f"{node.name}_threshold" in graph.nodes:
            params["decay"] = as_typed(1 - dt / fields["tau"])
        elif node.membrane:
            params["decay"] = np.clip(fields["r"], 0, 1)
        if "tau_syn" in fields:
            params["syn_decay"] = as_typed(1 - dt / fields["tau_syn"])
        return params

    def reset(self, word: str, node: Node, graph: Graph, gives_voltage: bool) -> str:
        late = word == "subtract" and node.kind == "LIF"
        return "late_subtract" if late else super().reset(word, node, graph, gives_voltage)

    def repaired(self, graph: Graph) -> Graph:
        nodes = dict(graph.nodes)
        if self._has_rows_of_sources(graph):
            for node in graph.linear:
                turned = {**node.fields, "weight": node.numbers("weight").T}
                nodes[node.name] = replace(node, fields=turned)
        # It wires a recurrent layer's input to the recurrent weights, rather than to the neurons.
        edges = [
            (a, f"{b.removesuffix('w_rec')}lif")
            if a.endswith(".input") and b.endswith(".w_rec") and f"{b[:-5]}lif" in nodes
            else (a, b)
            for a, b in graph.edges
        ]
        return replace(graph, nodes=nodes, edges=sorted(edges))

    def _has_rows_of_sources(self, graph: Graph) -> bool:
        """Whether weights are [source, target], as earlier versions of Spyx wrote them."""
        if not graph.linear or all(self._LAYER.match(node.name) for node in graph.linear):
            return False
        for node in graph.linear:
            for after in graph.targets(node.name):
                sizes = [np.size(after.fields["r"])] if "r" in after.fields else []
                fits = [size in sizes for size in node.numbers("weight").shape]
                if fits in ([True, False], [False, True]):
                    return fits[1]
        raise NmcError(
            "Spyx's versions write weights as [source, target] or as [target, source], and "
            "either fits these square ones",
            graph.file,
            hint="export the model with Spyx 1.0 or later",
        )


def _is_quiet_at_rest(node: Node) -> bool:
    return bool(node.numbers("v_threshold").min() >= 0)


def _refuse_slow_decay(graph: Graph, step: float, called: str, hint: str) -> None:
    if (taus := time_constants(graph)).size and (steps := taus.min() / step) >= _MOST_STEPS:
        message = f"at {called}, the shortest time constant lasts {steps:.3g} steps"
        raise NmcError(message, graph.file, hint=hint)


def _has_unit_gains(graph: Graph) -> bool:
    """Sinabs and Norse write r = 1 in float32, and Affine even where there is no bias."""
    ones = bool(np.all(values(graph, "r", "w_in") == 1))
    return bool(graph.neurons) and ones and held_in(graph, np.float32) and not graph.named("Linear")
