"""Running a module at any level with its layers' variables as results, here or on a cluster."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import nn, ssm, syntax
from ...dialects.arrays import Array, Tensor
from ...dialects.models import networks_in
from ...dialects.neuron import Defined, NetworkOp, NeuronModel, Population, ProbeOp
from ...dialects.neuron.library import NEUTRAL
from ...dialects.neuron.models import OUTPUT, POTENTIAL, THRESHOLD
from ...driver.cluster import Cluster, Samples, on_cluster
from ...interpreter.arithmetic import Update
from ...interpreter.execution.runner import Runner, named_results, runnable
from ...lowering.analysis.graphs import feeders, reachable
from ...support.diagnostics import NmcError
from .results import Fault, Place

_RISE = "_rise"
Variable: TypeAlias = tuple[str, str]
"""A layer's name, and one of its variables."""

Batch: TypeAlias = Mapping[str, Tensor]
# Native code gains nothing from a batch, and small results stay in the cache.
_NATIVE_VALUES = 1 << 20


@dataclass(frozen=True, eq=False)
class WatchedLayer:
    model: NeuronModel
    params: Mapping[str, Array]
    source_size: int
    indices: Tensor
    """Where its neurons stand in the source model's layer."""
    whole: bool = False
    """Its inputs are summed as integers, so their order cannot matter."""
    rescaled: bool = False
    """Its output counts in a unit."""

    @property
    def spiking(self) -> bool:
        return self.model.output_range is not None and self.model.output_range[0] >= 0

    def param(self, key: str) -> Tensor:
        values = self.params[key].values if key in self.params else NEUTRAL[key]
        return np.broadcast_to(np.asarray(values, np.float64), self.indices.shape)


def layers_of(module: ModuleOp) -> dict[str, WatchedLayer]:
    """By name, each after those that feed it within a step."""
    layers: dict[str, WatchedLayer] = {}
    for op in module.walk():
        if isinstance(op, ssm.NeuronsOp):
            size = math.prod(nn.shape_of(op.input))
            layers[op.layer.data] = WatchedLayer(op.model, op.params, size, np.arange(size))
    for network in networks_in(module):
        incoming = network.incoming()
        for op in network.step_order():
            if isinstance(op, Population):
                rounded = all(edge.bits is not None for edge in incoming[op.symbol])
                rescaled = any(key.startswith(OUTPUT) for key in op.origin)
                layers[op.symbol] = WatchedLayer(
                    op.model,
                    op.params,
                    math.prod(op.source_shape),
                    np.atleast_1d(op.source_indices),
                    rounded or f32 != op.model.NUMBER,
                    rescaled,
                )
    return layers


def raised_threshold(module: ModuleOp, name: str, neuron: int, rise: float) -> ModuleOp:
    """A copy in which the threshold of one neuron of a float layer is a little higher."""
    layer = layers_of(module)[name]
    model, rises = layer.model, np.where(np.arange(layer.indices.size) == neuron, rise, 0)
    if isinstance(model, Defined):
        model, new = _with_lower_voltage(model), {_RISE: Array.per_neuron(rises)}
    else:
        new = {"threshold": Array.per_neuron(layer.param("threshold") + rises)}
    for op in (changed := module.clone()).walk():
        if (isinstance(op, ssm.NeuronsOp) and op.layer.data == name) or (
            isinstance(op, Population) and op.symbol == name
        ):
            op.model, op.parameters = model, syntax.dictionary(op.params | new)
    return changed


def _with_lower_voltage(model: Defined) -> Defined:
    """A threshold may be computed, or be no parameter at all, so the voltage is lowered instead."""
    op = model.definition.clone()
    block, voltage = op.body.block, op.compared[0]
    op.sym_name = StringAttr(f"{op.sym_name.data} nudged")
    op.parameters = ArrayAttr([*op.parameters, StringAttr(_RISE)])
    lower = arith.SubfOp(voltage, block.insert_arg(f32, len(block.args)))
    after = InsertPoint.after(x) if isinstance(x := voltage.owner, Operation) else None
    Rewriter.insert_op(lower, after or InsertPoint.at_start(block))
    voltage.replace_uses_with_if(lower.result, lambda use: use.operation is not lower)
    return op.model


def upstream_of(module: ModuleOp, name: str) -> set[str]:
    """Everything whose signal reaches a layer, through any stages."""
    feeds: dict[str, list[str]] = {}
    for network in networks_in(module):
        for post, sources in feeders(network).items():
            feeds.setdefault(post, []).extend(sources)
    return reachable(feeds.get(name, ()), feeds)


def port_of(variable: Variable) -> str:
    return f"verify {variable!r}"


def is_over_time(module: ModuleOp) -> bool:
    return any(isinstance(op, ssm.RecurOp) for op in module.walk())


def exposing(module: ModuleOp, variables: Iterable[Variable]) -> ModuleOp:
    """A copy with a result for each variable, in the module's own indices and states' units.

    In `ssm` these are a layer's output, its states and its inputs.
    """
    watched = module.clone()
    if is_over_time(watched):
        function = next(op for op in watched.ops if isinstance(op, FuncOp))
        Rewriter.replace_op(function, _with_variables(function, variables))
        return watched
    homes = {op.symbol: (net, op) for net in networks_in(watched) for op in net.all(Population)}
    for name, variable in variables:
        network, population = homes[name]
        network.body.block.add_op(ProbeOp(port_of((name, variable)), name, variable))
        kept = {key: array for key, array in population.origin.items() if key.startswith(OUTPUT)}
        population.provenance = syntax.dictionary(kept)
    return watched


def _with_variables(function: FuncOp, variables: Iterable[Variable]) -> FuncOp:
    recur, _, outputs = ssm.unpack_model(function)
    values: dict[Variable, SSAValue] = {}
    for op in recur.body.ops:
        if isinstance(op, ssm.NeuronsOp):
            names = (*op.model.inputs, OUTPUT, *op.model.states(op.params))
            for variable, value in zip(names, (*op.inputs, *op.results), strict=True):
                values[op.layer.data, variable] = value
    return ssm.with_outputs(function, outputs | {port_of(v): values[v] for v in variables})


def output_key(port: str) -> str:
    """The name under which an output stands among the layers."""
    return f"result {port}"


@dataclass(frozen=True, eq=False)
class Trace:
    """A layer or output as [samples, steps, neurons]."""

    values: Tensor
    indices: Tensor
    spiking: bool
    whole: bool

    @cached_property
    def counts(self) -> Tensor:
        """[samples, neurons], summed over time."""
        if self.values.dtype != np.uint8:
            return self.values.sum(axis=1, dtype=np.float64)
        # Narrow sums are several times faster.
        narrow = self.values.shape[1] * int(self.values.max()) < 2**16
        return self.values.sum(axis=1, dtype=np.uint16 if narrow else np.int64).astype(np.float64)

    def only(self, indices: Tensor) -> "Trace":
        if np.array_equal(indices, self.indices):
            return self
        order = np.argsort(self.indices)
        columns = order[np.searchsorted(self.indices, indices, sorter=order)]
        return replace(self, values=self.values.take(columns, axis=2), indices=indices)


Traces: TypeAlias = Mapping[str, Trace]


class Watcher:
    """Runs a module, and traces its outputs and those of its layers that `source` has too."""

    def __init__(
        self,
        module: ModuleOp,
        source: "Watcher | None",
        threads: int,
        *,
        faults: bool = True,
        cluster: Cluster | None = None,
        engine: str = "native",
    ) -> None:
        """The `cluster` and the `engine` are those of `source`, if there is one."""
        self.module, self._threads = module, threads
        self._cluster: Cluster | None = source._cluster if source else cluster
        self._remote: dict[Runner, Samples] = {}
        self._all = layers_of(module)
        known = source.layers if source else self._all
        self.layers: dict[str, WatchedLayer] = {
            name: layer
            for name, layer in self._all.items()
            if name in known and known[name].source_size == layer.source_size
        }
        # The native engine would first lower `ssm` with the very passes that are under test.
        self._preferred: str = source._preferred if source else engine
        self._engine = "reference" if is_over_time(module) else self._preferred
        self._faulty = [
            (name, kind)
            for name, layer in self._all.items()
            for kind in layer.model.FAULTS
            if faults and self._engine == "native"
        ]
        variables = [*((name, OUTPUT) for name in self.layers), *self._faulty]
        self.runner = self._runner(variables)
        self._probes: set[str] = {op.port for op in module.walk() if isinstance(op, ProbeOp)}
        # An export has no layers, so the source's probes are plain outputs there.
        hidden = {*self._probes, *(source._probes if source else ()), *map(port_of, variables)}
        hidden -= set(source.outputs if source else ())
        self.outputs = {port.name: port for port in self.runner.outputs if port.name not in hidden}
        # Only a network says which outputs are spikes, so other stages take the first one's word.
        self._counted: dict[str, bool] = source._counted if source else {}
        if not self._counted and isinstance(runnable(module), NetworkOp):
            self._counted.update({name: bool(port.range) for name, port in self.outputs.items()})
        self._voltages: dict[str, Runner] = {}
        self._faults: dict[Variable, Fault] = {}

    @property
    def faults(self) -> list[Fault]:
        return [self._faults[key] for key in self._faulty if key in self._faults]

    def run(self, x: Batch, offset: int) -> dict[str, Trace]:
        """Trace a batch whose first sample has the number `offset`."""
        batch, steps = next(iter(x.values())).shape[:2]
        traces: dict[str, tuple[str, Trace]] = {}
        for name, layer in self.layers.items():
            limits = layer.model.output_range
            small = limits and limits[0] >= 0 and limits[1] < 256 and not layer.rescaled
            room = np.empty((batch, steps, layer.indices.size), np.uint8 if small else np.float32)
            traces[name] = (
                port_of((name, OUTPUT)),
                Trace(room, layer.indices, layer.spiking, layer.whole),
            )
        for name, port in self.outputs.items():
            room = np.empty((batch, steps, port.size), np.float32)
            counted = port.range is not None or self._counted.get(name, False)
            traces[output_key(name)] = name, Trace(room, np.arange(port.size), counted, counted)
        width = steps * sum(port.size for port in self.runner.outputs)
        stride = max(self._threads, _NATIVE_VALUES // width) if self._engine == "native" else batch
        stride = batch if self._cluster else stride
        for first in range(0, batch, stride):
            part = slice(first, first + stride)
            results = self._results(self.runner, {name: array[part] for name, array in x.items()})
            for port, trace in traces.values():
                trace.values[part] = results[port]
            for variable in self._faulty:
                self._count(variable, results[port_of(variable)], offset + first)
        return {key: trace for key, (_, trace) in traces.items()}

    def compared(self, name: str, x: Batch) -> tuple[Tensor, Tensor]:
        """The voltage and the threshold that it meets, for a float layer and one sample."""
        layer, over_time = self.layers[name], is_over_time(self.module)
        inputs, states = layer.model.inputs, layer.model.states(layer.params)
        keys = (*inputs, *states) if over_time else (POTENTIAL, THRESHOLD)
        wanted = [(name, key) for key in keys]
        if name not in self._voltages:
            self._voltages[name] = self._runner(wanted)
        results = self._results(self._voltages[name], x)
        first, *after = (results[port_of(variable)][0] for variable in wanted)
        if not over_time:
            return first, after[0]
        # `ssm.neurons` gives only its states, so all steps are done again from those.
        more = len(inputs) - 1
        before = [np.pad(state[:-1], ((1, 0), (0, 0))) for state in after[more:]]
        results = Update(layer.model, layer.params)(first, [*after[:more], *before])
        return results[POTENTIAL], results[THRESHOLD]

    def _runner(self, variables: Iterable[Variable]) -> Runner:
        watched = exposing(self.module, variables)
        try:
            runner = Runner(watched, engine := self._engine)
        except NmcError:
            runner = Runner(watched, engine := "reference")
        if self._cluster:
            self._remote[runner] = on_cluster(self._cluster, watched, engine)
        return runner

    def _results(self, runner: Runner, x: Batch) -> dict[str, Tensor]:
        if remote := self._remote.get(runner):
            names = [port.name for port in runner.outputs]
            named = dict(zip(names, remote([x[p.name] for p in runner.inputs]), strict=True))
        else:
            named = named_results(runner, runner.run(x, threads=self._threads))
        return {name: y.reshape(*y.shape[:2], -1) for name, y in named.items()}

    def _count(self, variable: Variable, flags: Tensor, offset: int) -> None:
        if not flags.max():
            return
        (name, kind), raised = variable, flags != 0
        step, sample = np.argwhere(raised.any(axis=2).T)[0].tolist()
        neuron = int(self._all[name].indices[raised[sample, step].argmax()])
        count, first = int(np.count_nonzero(raised)), Place(step, offset + sample, neuron)
        if earlier := self._faults.get(variable):
            count, first = count + earlier.count, min(first, earlier.first)
        # Relays and partial sums are named after the layer that they serve.
        served = (layer for layer in self.layers if f"{name}.".startswith(f"{layer}."))
        self._faults[variable] = Fault(max(served, key=len, default=name), name, kind, count, first)
