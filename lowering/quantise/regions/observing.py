"""Watching the layers of the float network, on calibration data or a seeded stimulus."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ....dialects.arrays import Array, Tensor
from ....dialects.meta import calibration_of, module_of, set_calibration
from ....dialects.models import networks_in
from ....dialects.neuron import InputOp, NetworkOp, Population, PopulationOp, Sum
from ....dialects.neuron.models import OUTPUT
from ....dialects.neuron.sources import PACE
from ....support.diagnostics import NmcError
from .. import calibration
from ..calibration import Probe
from ..input_range import expected_range
from .float_step import FloatStep

_RATES, _STEPS = (0.02, 0.05, 0.1, 0.1, 0.2, 0.3, 0.5, 1.0), 250
_MOST_SAMPLES = 256
# Single steps that are kept of each layer, neurons that are followed in time, and means of sources.
_ROWS, _TRACES, _WINDOW, _MOST_MEANS = 1 << 15, 64, 16, 1 << 22
# A stimulus that drives a state this far beyond the usual one has made the model unstable.
_UNSTABLE = 1 << 12


@dataclass
class Seen:
    """What one layer did. Its inputs and states are by name."""

    peaks: dict[str, Tensor] = field(default_factory=dict[str, Tensor])
    """Of each input, for each neuron."""
    neurons: list[Tensor] = field(default_factory=list[Tensor])
    rows: list[dict[str, Tensor]] = field(default_factory=list[dict[str, Tensor]])
    """Single steps of those neurons, with the extremes among them."""
    followed: Tensor = field(default_factory=lambda: np.zeros(0, int))
    traces: dict[str, Tensor] = field(default_factory=dict[str, Tensor])
    """The inputs and the output of the neurons that are followed, as [steps, neurons]."""

    def add(self, step: FloatStep, signals: Mapping[str, Tensor], share: float) -> None:
        """Take in [samples, steps, neurons] of each input, each next state, and the output."""
        inputs, states, shape = step.step.inputs, step.step.states, signals[OUTPUT].shape
        for key in inputs:
            self.peaks[key] = np.maximum(self.peaks.get(key, 0), abs(signals[key]).max(axis=(0, 1)))
        ends = np.array([at for x in signals.values() for at in (x.argmin(), x.argmax())])
        drawn = np.random.default_rng(0).integers(signals[OUTPUT].size, size=int(_ROWS * share))
        places = np.concatenate([ends, ends + shape[2], drawn]) % signals[OUTPUT].size
        sample, t, neuron = np.unravel_index(places, shape)
        row = {key: signals[key][sample, t, neuron] for key in inputs}
        row |= {key: np.where(t, signals[key][sample, t - 1, neuron], 0) for key in states}
        self.rows.append(row)
        self.neurons.append(neuron)
        if not self.traces:
            busiest = np.argsort(-abs(signals[OUTPUT]).sum(axis=1), axis=None, kind="stable")
            chosen = busiest[np.linspace(0, busiest.size // 2, _TRACES).astype(int)]
            sample, self.followed = np.divmod(chosen, shape[2])
            self.traces = {k: signals[k][sample, :, self.followed].T for k in (*inputs, OUTPUT)}


class Trial:
    """A copy of a network with data to run it on, and what its `steps` did on that."""

    def __init__(self, network: NetworkOp, steps: Mapping[str, FloatStep]) -> None:
        module, self.steps = module_of(network), steps
        self.calibrated = calibration.is_calibrated(network)
        if self.calibrated:
            self._module, self._index = module.clone(), networks_in(module).index(network)
            self._keep(slice(None, None, -(-self._samples() // _MOST_SAMPLES)))
        else:
            self._module, self._index = ModuleOp([network.clone()]), 0
            set_calibration(self._module, _stimulus(network))
        sizes = self._observe()
        if not self.calibrated:
            stable = (sizes <= _UNSTABLE * np.sort(sizes, axis=0)[len(sizes) // 3]).all(axis=1)
            stable |= np.isfinite(sizes).all(axis=1) & (sizes.max(axis=1) <= _UNSTABLE)
            if stable.any() and not stable.all():
                self._keep(stable)
                sizes = self._observe()
        if not np.isfinite(sizes).all():
            op = network.sources[list(steps)[int(np.isfinite(sizes).all(axis=0).argmin())]]
            raise NmcError(
                f"'{op.symbol}' reaches infinity or NaN on {self.data}, so it has no fixed point",
                op,
                code="ROUNDING_CHANGES_LAYER",
                hint=None if self.calibrated else "give typical inputs with --calibrate",
            )
        for name, seen in self.seen.items():
            rows = {key: np.concatenate([row[key] for row in seen.rows]) for key in seen.rows[0]}
            steps[name].watch(np.concatenate(seen.neurons), rows)

    @property
    def data(self) -> str:
        if PACE in calibration_of(self._module):
            return "a run by itself"
        return "the calibration data" if self.calibrated else "random input"

    def _samples(self) -> int:
        return len(next(iter(calibration_of(self._module).values())).values)

    def _keep(self, samples: Tensor | slice) -> None:
        data = calibration_of(self._module).items()
        set_calibration(self._module, {name: Array.of(x.values[samples]) for name, x in data})

    def _network(self) -> NetworkOp:
        return networks_in(self._module.clone())[self._index]

    def _observe(self) -> Tensor:
        """Gives the largest state of each layer in each sample, as [samples, layers]."""
        network = self._network()
        sources, incoming = network.sources, network.incoming()
        probes: dict[str, dict[str, Probe]] = {}
        for name, step in self.steps.items():
            probes[name] = {key: (sources[name], key) for key in step.step.states}
            probes[name][OUTPUT] = sources[name]
            for receptor, key in enumerate(step.step.inputs):
                tap = PopulationOp(network.fresh_name("tap"), sources[name].signal.shape, Sum())
                edges = (edge for edge in incoming[name] if edge.receptor == receptor)
                copies = [edge.changed(post=tap.symbol, receptor=0) for edge in edges]
                network.body.block.add_ops([tap, *copies])
                probes[name][key] = tap
        feeding = {edge.pre for name in self.steps for edge in incoming[name] if self.calibrated}
        watched = [
            *(p for own in probes.values() for p in own.values()),
            *map(sources.get, feeding),
        ]
        self.seen = {name: Seen() for name in self.steps}
        self.activity = {name: np.zeros(sources[name].size) for name in self.steps}
        means: dict[str, list[Tensor]] = {name: [] for name in feeding}
        samples, sizes = calibration.extent(network)[0], list[Tensor]()
        for chunk in calibration.signals(probe for probe in watched if probe):
            largest: list[Tensor] = []
            for name, own in probes.items():
                signals = {key: chunk[probe] for key, probe in own.items()}
                self.seen[name].add(self.steps[name], signals, len(signals[OUTPUT]) / samples)
                self.activity[name] += abs(signals[OUTPUT]).sum(axis=(0, 1), dtype=np.float64)
                largest.append(np.max([abs(x).max(axis=(1, 2)) for x in signals.values()], axis=0))
            sizes.append(np.stack(largest, axis=1))
            for name, parts in means.items():
                x = chunk[sources[name]]
                windows = np.add.reduceat(x, list(range(0, x.shape[1], _WINDOW)), axis=1) / _WINDOW
                stride = -(-windows[0].size * samples // _MOST_MEANS)
                parts.append(windows.reshape(-1, x.shape[2])[len(parts) % stride :: stride])
        self.means = {name: np.concatenate(parts) for name, parts in means.items()}
        """With calibration data: what each source sends over a few steps."""
        return np.nan_to_num(np.concatenate(sizes), nan=np.inf, posinf=np.inf)

    def activity_after(self, change: Callable[[NetworkOp], None]) -> dict[str, Tensor]:
        """For each neuron, the total size of its outputs once `change` has been made."""
        change(network := self._network())
        layers: Sequence[Population] = [
            op for op in network.all(Population) if op.symbol in self.steps
        ]
        totals = {op.symbol: np.zeros(op.size) for op in layers}
        for chunk in calibration.signals(layers):
            for op in layers:
                sizes = abs(chunk[op]).sum(axis=(0, 1), dtype=np.float64)
                totals[op.symbol] += sizes * op.units(OUTPUT)[0]
        return totals


def _stimulus(network: NetworkOp) -> dict[str, Array]:
    """Samples from sparse to dense, in which each wire has a rate of its own."""
    random, samples = np.random.default_rng(0), dict[str, Array]()
    for op in network.all(InputOp):
        low, high = op.given.range or (0, 1) if op.copies else expected_range(op)
        shape = len(_RATES), _STEPS, op.given.size
        rates = np.reshape(_RATES, (-1, 1, 1)) * random.uniform(0, 2, (len(_RATES), 1, shape[2]))
        values = random.integers(low or 1, high + 1, shape) * (random.random(shape) < rates)
        samples[op.symbol] = Array.of(values, np.float32)
    return samples
