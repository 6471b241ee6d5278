"""Verifying a tensor model, whose stages are compared by their outputs."""

from dataclasses import replace

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.device import is_partitioned
from ...dialects.functions import is_tensor_model
from ...driver.api import Inputs
from ...interpreter.execution.engines import runnable, takes_tensors
from ...interpreter.execution.inputs import in_order
from ...interpreter.execution.runner import TensorRunner
from ...support.diagnostics import NmcError
from ..tune.cluster import Cluster
from .comparison import Comparison
from .labels import checked_labels
from .measuring import copy_scores, matching
from .remote import on_cluster
from .results import Culprit, StageResult
from .stages import ARTIFACT, Stage
from .watching import Trace

_ROWS_AT_ONCE = 128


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
        self.classes = self.runner.outputs[0].size // self.rows
        self.labels = None if labels is None else checked_labels(labels, self.samples, self.classes)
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
        self.is_silent = not any(trace.values.any() for trace in original.values())
        self._score(last := stages[0].result, original, original)
        for stage in stages[1:]:
            result = stage.result
            if result.status == "unchanged":
                copy_scores(last, result)
            if stage.module is None:
                continue
            try:
                traces = self._outputs(stage)
            except NmcError as error:
                result.ok, result.reason = False, error.message
                continue
            result.samples_changed = len((step := Comparison()).add(previous, traces, 0))
            result.layers = list(step.changes().values())
            result.status = "exact" if step.identical else "rounding"
            if places := [(change.first, change.layer) for change in result.layers if change.first]:
                result.status, result.ok = "differs", not result.held_exact
                result.first, result.layer = min(places)
            self._score(result, original, traces)
            previous, last = traces, result

    def _score(
        self, result: StageResult, original: dict[str, Trace], traces: dict[str, Trace]
    ) -> None:
        (whole := Comparison()).add(original, traces, 0)
        result.output_error = max(change.error for change in whole.changes().values())
        expected, found = _classes(original), _classes(traces)
        result.agreement = matching(found, expected) if self.classes > 1 else None
        changed = 0 if result.agreement is None else 1 - result.agreement
        result.loss = round(max(result.output_error, changed), 12)
        if self.labels is not None:
            result.accuracy = matching(found, labels := self.labels.tolist())
            result.loss = round(matching(expected, labels) - result.accuracy, 12)


def _classes(traces: dict[str, Trace]) -> list[int]:
    return next(iter(traces.values())).values[:, 0].argmax(axis=1).tolist()


def _ports(runner: TensorRunner) -> str:
    sides = runner.inputs, runner.outputs
    return " -> ".join(", ".join(f"{p.name}[{p.size}]" for p in side) for side in sides)


def loss_of(results: list[StageResult]) -> tuple[float, str]:
    last = next(result for result in reversed(results) if result.loss is not None)
    if last.accuracy is not None:
        return last.loss or 0.0, "drop in accuracy"
    by_class = (last.loss or 0.0) > round(last.output_error or 0.0, 12)
    return last.loss or 0.0, "samples that change class" if by_class else "error of the output"


def costliest(results: list[StageResult]) -> Culprit | None:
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
