"""Verifying a tensor model: its stages by their outputs, and the neurons that it became."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects import nn
from ...dialects.arrays import Tensor
from ...dialects.device import LaunchOp, is_partitioned, launch_around, launches_network
from ...dialects.functions import giving, is_tensor_model
from ...dialects.models import networks_in, only_model
from ...dialects.neuron import Population
from ...dialects.neuron.models import OUTPUT
from ...driver.api import Inputs
from ...driver.cluster import Cluster, on_cluster
from ...interpreter.execution.inputs import in_order
from ...interpreter.execution.runner import TensorRunner, runnable, takes_tensors
from ...interpreter.execution.signals import Watch, in_chunks, stream_nested
from ...lowering.spiking.ann import ConvertAnnToSnn
from ...lowering.spiking.layers import Plan
from ...lowering.spiking.neurons import RATE
from ...support.diagnostics import NmcError
from .labels import checked_labels
from .measuring import Measurement, score
from .results import Culprit, Fault, LayerResult, Place, StageResult
from .stages import ARTIFACT, Stage
from .watching import Trace

_ROWS_AT_ONCE = 128

# A sum in another order moves about one count in 100,000, and that by one.
_MOST_ERROR = 0.01


class TensorCheck:
    """Runs stages on the user's inputs. Each row of a batch is a sample."""

    def __init__(
        self,
        module: ModuleOp,
        x: Inputs,
        labels: object,
        threads: int,
        cluster: Cluster | None = None,
    ) -> None:
        self._cluster = cluster
        model = runnable(module)
        assert takes_tensors(model)
        self.runner, self.threads = TensorRunner(model, "reference"), threads
        if not self.runner.inputs:
            raise NmcError("expected a model with an input, found none", module)
        self.inputs, port = self.runner.samples(x), self.runner.inputs[0]
        self.rows = port.shape[0] if self.runner.batched else 1
        self.samples = int(np.size(in_order(self.runner.inputs, x)[0])) * self.rows // port.size
        classes = self.runner.outputs[0].size // self.rows
        self.labels = None if labels is None else checked_labels(labels, self.samples, classes)
        self.is_silent = False

    def _outputs(self, stage: Stage) -> dict[str, Trace]:
        assert stage.module is not None
        if not takes_tensors(model := runnable(stage.module)):
            raise NmcError(f"expected a tensor model, found {model.name}")
        # A float model runs on the interpreter, so that its artifact also checks the native code.
        is_float = is_tensor_model(model) and not is_partitioned(model)
        engine = "reference" if is_float and stage.result.name != ARTIFACT else "native"
        runner = TensorRunner(model, engine)
        if (found := _ports(runner)) != (expected := _ports(self.runner)):
            raise NmcError(f"expected the ports {expected}, found {found}")
        count = max(1, _ROWS_AT_ONCE // self.rows)
        remote = self._cluster and on_cluster(self._cluster, stage.module, engine)
        starts = range(0, len(self.inputs[0]), count)
        parts = ([x[first : first + count] for x in self.inputs] for first in starts)
        chunks = (remote(part) if remote else runner.function(part, self.threads) for part in parts)
        traces: dict[str, Trace] = {}
        for port, pieces in zip(runner.outputs, zip(*chunks, strict=True), strict=True):
            size = port.size // self.rows
            values = np.concatenate(pieces).reshape(-1, 1, size)[: self.samples]
            traces[port.name] = Trace(values, np.arange(size), False, False)
        return traces

    def measure(self, stages: list[Stage]) -> None:
        """Fill in each stage's result."""
        original = previous = self._outputs(stages[0])
        runs = [Measurement(stages[0], list(original))]
        runs[0].add(original, {}, original)
        self.is_silent = not runs[0].output_is_active
        for stage in (stage for stage in stages[1:] if stage.module is not None):
            try:
                traces = self._outputs(stage)
            except NmcError as error:
                stage.result.ok, stage.result.reason = False, error.message
                continue
            runs.append(run := Measurement(stage, list(original)))
            run.add(traces, previous, original)
            changes, previous = run.to_previous.changes().values(), traces
            run.first_fault = min(((c.first, c.layer) for c in changes if c.first), default=None)
        score(stages, runs, self.labels)
        for result in (stage.result for stage in stages):
            result.loss = result.loss and round(result.loss, 12)


def _ports(runner: TensorRunner) -> str:
    sides = runner.inputs, runner.outputs
    return " -> ".join(", ".join(f"{p.name}[{p.size}]" for p in side) for side in sides)


def loss_of(results: list[StageResult]) -> tuple[float, str]:
    """The loss of the last stage that ran, and what was measured."""
    last = next(result for result in reversed(results) if result.loss is not None)
    if last.accuracy is not None:
        return last.loss or 0.0, "drop in accuracy"
    by_class = (last.loss or 0.0) > round(last.output_error or 0.0, 12)
    return last.loss or 0.0, "samples that change class" if by_class else "error of the output"


def costliest(results: list[StageResult]) -> Culprit | None:
    """The stage to blame: one that should be exact, or else the one with the largest error."""
    changed = [result for result in results if result.first and result.layer]
    if not changed:
        return None
    worst = max(changed, key=lambda r: (not r.ok, max(change.error for change in r.layers)))
    assert worst.layer and worst.first
    texts = [note.text for note in worst.notes if note.kind == "model"]
    texts = texts or [note.text for note in worst.notes[:1]]
    culprit = Culprit(worst.name, worst.layer, worst.first, "; ".join(texts) or "it rounds", [])
    if not worst.ok:
        return replace(culprit, cause="it must be exact, so this is a fault in the pass")
    if worst.name == "convert-ann-to-snn":
        advice = ["more steps, with --option steps=N", "--calibrate with data like these inputs"]
        return replace(culprit, suggestions=advice)
    if worst.name == "quantise-tensors":
        advice = "to stay in f32, leave out --calibrate, or beside a chip give --option int8=false"
        return replace(culprit, suggestions=["--calibrate with data like these inputs", advice])
    return culprit


def _first(marks: Tensor) -> list[int]:
    return np.argwhere(marks)[0].tolist()


def steps_of(module: ModuleOp) -> int:
    runs = filter(None, map(launch_around, networks_in(module)))
    return max((op.leading[-1] for op in runs), default=1)


def measure_neurons(stages: Sequence[Stage], inputs: Sequence[Tensor]) -> list[LayerResult]:
    """The result of each converted layer. It also adds faults to the last pass that ran."""
    ran = [
        s for s in stages if s.module and s.result.name != ARTIFACT and s.result.status != "not run"
    ]
    module = ran[-1].module
    assert module is not None
    homes = {
        Watch(index, op.symbol): op
        for index, network in enumerate(networks_in(module))
        for op in network.all(Population)
    }
    at = next((k for k, s in enumerate(ran) if s.result.name == ConvertAnnToSnn.name), 0)
    activations = _activations(ran[at - 1].module, inputs) if at else {}
    watches = [w for w in homes if w.source in activations]
    watches += [w._replace(variable=kind) for w, op in homes.items() for kind in op.model.FAULTS]
    counts: dict[Watch, list[Tensor]] = {watch: [] for watch in watches if watch.variable == OUTPUT}
    faults: dict[Watch, Fault] = {}
    done, steps = dict.fromkeys(watches, 0), steps_of(module)
    for chunk in stream_nested(module, inputs, watches):
        for watch, signal in chunk.items():
            if watch.variable == OUTPUT:
                counts[watch].append(signal.sum(axis=1))
            elif count := int(np.count_nonzero(signal)):
                sample, step, neuron = _first(signal)
                earlier, name = faults.get(watch), watch.source
                first = earlier.first if earlier else Place(step, done[watch] + sample, neuron)
                count += earlier.count if earlier else 0
                faults[watch] = Fault(name, name, watch.variable, count, first)
            done[watch] += len(signal)
    ran[-1].result.faults = list(faults.values())
    layers: list[LayerResult] = []
    for watch, parts in counts.items():
        op, spikes = homes[watch], np.concatenate(parts)
        own = launch_around(op)
        worth = op.units(RATE)[0] / (own.leading[-1] if own else steps)
        exact = activations[watch.source].reshape(spikes.shape)
        ideal, total = exact / worth, float(exact.sum(dtype=np.float64))
        error = float(abs(spikes * worth - exact).sum(dtype=np.float64))
        error = min(1.0, error / total) if total else float(error > 0)
        # Rounding to a whole count is no divergence.
        off, first = abs(spikes - ideal) > 1, None
        if off.any():
            first = Place(steps - 1, *_first(off))
        layers.append(
            LayerResult(
                watch.source,
                op.size,
                0,
                round(float(ideal.sum(dtype=np.float64))),
                round(float(spikes.sum(dtype=np.float64))),
                error,
                first,
                bool(total and not spikes.any()),
                {ConvertAnnToSnn.name: error},
                [fault for fault in faults.values() if fault.layer == watch.source],
            )
        )
    return layers


def _activations(module: ModuleOp | None, inputs: Sequence[Tensor]) -> dict[str, Tensor]:
    function = only_model(module.clone())[1] if module else None
    if function is None or not is_tensor_model(function) or not (layers := Plan(function).layers):
        return {}
    chunks = zip(*in_chunks(giving(function, list(layers)), inputs, "reference"), strict=True)
    return {x.name: np.concatenate(parts) for x, parts in zip(layers.values(), chunks, strict=True)}


def _has_accelerator(module: ModuleOp) -> bool:
    return any(isinstance(op, LaunchOp) and not launches_network(op) for op in module.walk())


def _float_ops(module: ModuleOp) -> list[str]:
    return [op.name for op in module.walk() if isinstance(op, nn.TensorOp)]


def excuse_recounts(stages: list[Stage]) -> None:
    """Forgive a small change in a pass that rewrote the float ops beside a chip, for the NPU."""
    ran = [(stage.result, stage.module) for stage in stages if stage.module is not None]
    if not ran or not _has_accelerator(ran[-1][1]):
        return
    for (_, before), (result, after) in pairwise(ran):
        rewrote = networks_in(before) and _float_ops(before) != _float_ops(after)
        small = result.first and max(change.error for change in result.layers) < _MOST_ERROR
        if rewrote and small and not result.ok:
            result.ok = True
            result.reason = "floats summed in another order changed a count on its way to the chip"
