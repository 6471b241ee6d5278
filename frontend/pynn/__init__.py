"""Exports a network as a PyNN script, with its rules as connectors and in its own time.

docs/targets/spinnaker.md says what is kept.
"""

import io
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ...dialects.arrays import Tensor
from ...dialects.levels import NETWORK, levels_of
from ...dialects.models import only_model
from ...dialects.neuron import (
    Drawn,
    InputOp,
    NetworkOp,
    OutputOp,
    Poisson,
    Population,
    ProbeOp,
    Projection,
    Transform,
)
from ...dialects.neuron.distributions import Distribution
from ...dialects.neuron.sources import PACE
from ...lowering.neuron import algebra
from ...lowering.neuron.plasticity import refuse_learning
from ...lowering.neuron.simplify import FoldProjections
from ...lowering.neuron.ssm_to_neuron import ConvertSsmToNeuron
from ...lowering.tensor.constants import FoldConstants
from ...support.diagnostics import NmcError, log
from .cells import cells_of

_TEMPLATE = Path(__file__).parent / "scripts" / "network.py"
_CONNECTORS = {
    "probability": "sim.FixedProbabilityConnector({}, rng=rng)",
    "indegree": "sim.FixedNumberPreConnector({}, rng=rng)",
    "total": "FixedTotalNumberConnector({}, rng=rng)",
}


def export_pynn(module: ModuleOp) -> tuple[str, bytes | None]:
    """The script, and the `.npz` file of any arrays that it needs. `module` is left as it is."""
    module = module.clone()
    for step in (FoldConstants(), ConvertSsmToNeuron(partial=True), FoldProjections(force=True)):
        step.apply(Context(), module)
    name, network = only_model(module)
    if not isinstance(network, NetworkOp) or levels_of(network) != {NETWORK}:
        raise NmcError(
            f"PyNN holds a network of float neurons, but @{name} is none at this level",
            network,
            hint="export the model as it was before it was lowered, or compile it for spinnaker",
        )
    refuse_learning(network, "only the artifact of --target spinnaker carries a rule to PyNN")
    for op in network.all(Transform):
        raise NmcError(f"PyNN has no {op.name} for '{op.symbol}'", op)
    script, template = _Script(network), _TEMPLATE.read_text("utf-8")
    head, tail = template[: template.index("DT, INPUTS")], template[template.index("\n\nARRAYS") :]
    text = head + "\n".join(script.lines()) + "\n" + tail
    for probe in network.all(ProbeOp):
        log.warning("exported: the probe '%s' is left out", probe.port)
    if script.slowed:
        log.warning("exported: PyNN has no delay of 0, so such synapses take one step")
    np.savez(buffer := io.BytesIO(), allow_pickle=False, **script.arrays)
    return text, buffer.getvalue() if script.arrays else None


def _number(value: float) -> str:
    return repr(float(f"{value:.7g}"))


def _call(start: str, *arguments: str, **keywords: str) -> Iterator[str]:
    yield f"    {start}("
    yield from (f"        {each}," for each in (*arguments, *map("=".join, keywords.items())))
    yield "    )"


class _Script:
    """The part of the script that is the network. A user's name is in it only through `ascii`."""

    def __init__(self, network: NetworkOp) -> None:
        self.network, self.dt = network, 1000 * network.dt.value.data
        self.arrays: dict[str, Any] = {}
        self.slowed = False
        """Whether a delay of 0 was raised, where that moves the spikes of neurons or inputs."""

    def lines(self) -> Iterator[str]:
        network, incoming = self.network, self.network.incoming()
        inputs = {op.symbol: op.size for op in network.all(InputOp) if op.symbol != PACE}
        yield f"DT = {_number(self.dt)}"
        yield f"INPUTS = {inputs!a}"
        yield f"OUTPUTS = { {op.port: op.watched for op in network.all(OutputOp)}!a}"
        yield "\n\ndef build(sim, inputs=None, seed=1):"
        yield '    """Gives the populations by name. An input is [steps, size] counts of spikes."""'
        yield "    p, rng = {}, generator(sim, seed)"
        if any(
            isinstance(x := op.weights, Drawn) and x.rule.data == "total" for op in network.rules
        ):
            yield "    FixedTotalNumberConnector = total_connector(sim)"
        for name, size in inputs.items():
            yield f"    p[{name!a}] = spike_source(sim, {name!a}, {size}, inputs or {{}})"
        factors: dict[str, list[float]] = {}
        for op in network.all(Population):
            name = ascii(op.symbol)
            if isinstance(op.model, Poisson):
                rate = self._values(1000 * op.param("mean") / self.dt)
                kind = f"sim.SpikeSourcePoisson(rate={rate})"
                yield from _call(f"p[{name}] = sim.Population", str(op.size), kind, label=name)
                continue
            cells = cells_of(op, incoming[op.symbol], self.dt)
            kind, factors[op.symbol] = self._made(cells.kind, cells.parameters), cells.factors
            first = self._values(cells.first_voltage)
            yield from _call(f"p[{name}] = cells", "sim", name, str(op.size), kind, v=first)
        for edge in (edge for edge in network.all(Projection) if edge.post in factors):
            for connector, synapse, sign in self._parts(edge, factors[edge.post][edge.receptor]):
                ends = f"p[{edge.pre!a}]", f"p[{edge.post!a}]"
                receptor = ascii("inhibitory" if sign < 0 else "excitatory")
                yield from _call(
                    "sim.Projection", *ends, connector, synapse, receptor_type=receptor
                )
        yield "    return p"

    def _stored(self, values: Tensor) -> str:
        self.arrays[key := f"a{len(self.arrays)}"] = values
        return f"array({key!a})"

    def _values(self, values: Tensor) -> str:
        return self._stored(values) if np.ptp(values) else _number(values.flat[0])

    def _made(self, kind: str, parameters: Mapping[str, Tensor]) -> str:
        return f"sim.{kind}({', '.join(f'{k}={self._values(x)}' for k, x in parameters.items())})"

    def _parts(self, op: Projection, factor: float) -> Iterator[tuple[str, str, float]]:
        """A connector, a synapse and the sign of the weights, for each receptor that it reaches."""
        source = self.network.sources[op.pre]
        self.slowed |= not op.delay and not isinstance(getattr(source, "model", None), Poisson)
        if isinstance(rule := op.weights, Drawn):
            weights = _times(rule.distribution, factor * 2.0**op.exponent)
            if (ends := weights.bounds)[0] < 0 < ends[1]:
                raise NmcError(
                    f"a projection in PyNN has weights of one sign, but those of {op.pre} -> "
                    f"{op.post} are {rule.distribution}",
                    op,
                    hint="give the distribution a min or a max of 0",
                )
            amount = rule.amount.value.data
            amount = amount if rule.rule.data == "probability" else int(amount)
            synapse = _static(_distribution(weights), self._drawn_delay(op))
            yield _CONNECTORS[rule.rule.data].format(amount), synapse, sum(ends)
            return
        real, delay = algebra.real_weights(op), _number(max(1, op.delay) * self.dt)
        paired = None if op.delays else algebra.as_diagonal(real)
        if paired is not None and not np.ptp(paired):
            weight = factor * float(paired[0])
            yield "sim.OneToOneConnector()", _static(_number(weight), delay), weight
            return
        targets, sources, values, delays = op.changed(weights=real, exponent=0).synapses()
        rows = np.stack([sources, targets, factor * values, self.dt * delays.clip(1)], axis=1)
        for sign in np.unique(np.sign(rows[:, 2])).tolist():
            own = self._stored(rows[np.sign(rows[:, 2]) == sign])
            yield (
                f"sim.FromListConnector({own}, column_names=['weight', 'delay'])",
                "sim.StaticSynapse()",
                sign,
            )

    def _drawn_delay(self, op: Projection) -> str:
        """Simulators round a delay to the nearest step, as nmc does, but take none under a step."""
        if not isinstance(op.delays, Drawn) or op.longest_delay <= 1:
            return _number(max(1, op.delay) * self.dt)
        steps = op.delays.distribution.scaled(1, op.delay)
        if steps.bounds[1] <= 1 or (steps.kind == "normal" and steps.a + 2 * steps.b < 1):
            return _number(self.dt)
        return _distribution(steps.at_least(1).scaled(self.dt))


def _static(weight: str, delay: str) -> str:
    return f"sim.StaticSynapse(weight={weight}, delay={delay})"


def _times(values: Distribution, factor: float) -> Distribution:
    if not factor:
        return Distribution.constant(0)
    x = values.scaled(math.fabs(factor))
    if factor > 0:
        return x
    return Distribution(
        x.kind, *((-x.a, x.b) if x.kind == "normal" else (-x.b, -x.a)), -x.high, -x.low
    )


def _distribution(values: Distribution) -> str:
    low, high = map(_number, values.bounds)
    if values.is_constant:
        return low
    normal = f"'normal_clipped', mu={_number(values.a)}, sigma={_number(values.b)}"
    head = normal if values.kind == "normal" else "'uniform'"
    return f"sim.RandomDistribution({head}, low={low}, high={high}, rng=rng)"
