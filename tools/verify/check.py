"""`nmc.verify`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp

from ...backends.interface import Config
from ...dialects.arrays import Tensor
from ...dialects.models import only_model
from ...dialects.neuron.sources import PACE
from ...dialects.ports.interface import is_scalar_program
from ...driver.api import (
    Inputs,
    Model,
    Passes,
    PathLike,
    as_model,
    built_passes,
    given_or_silent,
    pipeline_for,
    working_copy,
)
from ...driver.cluster import Cluster
from ...driver.pass_manager import Instrument
from ...driver.pipelines import Pipeline, configure
from ...interpreter.execution.runner import named_inputs, takes_tensors
from ...support.diagnostics import NmcError, UsageError
from . import findings, tensors
from .blame import suspects
from .findings import Request, find_culprit
from .labels import checked_labels
from .measuring import Run, loss_of, measure, prepare_runs, score
from .miscompilation import Miscompilation
from .reference import check_import
from .results import Verification
from .stages import Judge, Stage, measure_draws, record_stages, seeds_of
from .states import state_losses
from .watching import Batch, Watcher

# Without labels every change counts, even one that mends a wrong answer, so more is allowed.
_ACCURACY_TOLERANCE, _CHANGE_TOLERANCE = 0.05, 0.15


def verify(
    model: Model | ModuleOp | PathLike,
    target: PathLike,
    x: Inputs | None = None,
    *,
    steps: int | None = None,
    labels: ArrayLike | PathLike | None = None,
    reference: Inputs | PathLike | Callable[..., Any] | None = None,
    tolerance: float | None = None,
    draws: int | None = None,
    opt_level: int = 2,
    calibrate: Inputs | None = None,
    approximate: bool = False,
    options: Mapping[str, Any] | None = None,
    features: Sequence[str] = (),
    function: str | None = None,
    shared_passes: Passes | None = None,
    backend_passes: Passes | None = None,
    add_passes: Passes | None = None,
    after: str | None = None,
    only_passes: Passes | None = None,
    instruments: Sequence[Instrument] = (),
    threads: int = 1,
    scheduler: str | None = None,
) -> Verification:
    """Run `x` through the model, through what each pass makes of it, and through the artifact.

    A network with no input runs for `steps`, and its loss is the change in its outputs' rates.
    `reference` is the framework's own output for `x`, or the torch module that gives it. The
    imported model must give the same.
    `tolerance` is the loss allowed, as a fraction. `add_passes` go before the backend's passes, or
    behind the first one called `after`. `only_passes` take the place of the whole pipeline. `draws`
    is the number of analogue chips to try. The other options are those of `compile`.
    """
    if tolerance is None:
        tolerance = _CHANGE_TOLERANCE if labels is None else _ACCURACY_TOLERANCE
    if not 0 <= tolerance <= 1:
        raise UsageError(
            f"expected a tolerance from 0 to 1, found {tolerance:g}",
            hint="it is a fraction: 0.02 allows two points",
        )
    config = replace(configure(target, opt_level, approximate, features, options), measuring=True)
    seeds = seeds_of(config, draws)
    module = working_copy(model := as_model(model), function, calibrate)

    def pipeline_of(config: Config) -> Pipeline:
        if only_passes is not None:
            return Pipeline.of(built_passes(only_passes), module, named=True)
        usual = pipeline_for(module, config, (), shared_passes, backend_passes)
        return usual.with_added(built_passes(add_passes or ()), after)

    if only_passes is not None and (add_passes or after or shared_passes or backend_passes):
        raise UsageError("--passes names all the passes to run, so no others can be added")
    pipeline = pipeline_of(config)
    # With no pass to run, the IR is taken to be ready for its artifact.
    whole = backend_passes is None if only_passes is None or not pipeline.passes else None
    name, source = only_model(module)
    if is_scalar_program(source):
        raise NmcError(
            "verify takes a network or a tensor model, but this is a scalar program",
            source,
            hint="compare `nmc run` of the artifact with `nmc run --engine reference` of the file",
        )
    x = given_or_silent(module, x, steps)
    record = partial(record_stages, config=config, pipeline=pipeline, whole=whole)
    blank = Verification(name, config.target.name, 0, 0, 0, "", tolerance, [], [], None, [], [])
    if reference is not None:
        imported = check_import(module.clone(), x, reference, model)
        if imported.first:
            # What a chip loses of the wrong model is of no use.
            return replace(blank, reference=imported, failures=findings.import_failures(imported))
        blank = replace(blank, reference=imported)
    with closing(Cluster(scheduler)) if scheduler else nullcontext() as cluster:
        if takes_tensors(source):
            check = tensors.TensorCheck(module.clone(), x, labels, threads, cluster)
            stages = record(module.clone(), instruments=instruments)
            result, judge = _verify_tensors(blank, check, stages)
            names, rows = (port.name for port in check.runner.inputs), check.rows
            batch = dict(zip(names, check.inputs, strict=True))
        else:
            watcher = Watcher(module.clone(), None, threads, cluster=cluster)
            batch = _checked_inputs(watcher, x)
            samples, length = next(iter(batch.values())).shape[:2]
            classes = next(iter(watcher.outputs.values())).size
            truth = None if labels is None else checked_labels(labels, samples, classes)
            largest = max(float(array.max()) for array in batch.values())
            request = Request(config, calibrate is not None or [*batch] == [PACE], largest)
            blank = replace(blank, samples=samples, steps=length)
            stages, rows = record(module.clone(), instruments=instruments), 1
            result, judge = _verify_spikes(blank, watcher, batch, truth, stages, request, threads)
        if len(seeds) > 1 and whole and only_passes is None and result.stages[-1].loss is not None:
            found = measure_draws(module, config, seeds, pipeline_of, result.stages[-1], judge)
            result = replace(result, draws=found, loss=found.mean)
    wrong = Miscompilation.among(stages, batch, rows, record)
    for each in (each for each in wrong if each.stage.result.first):
        each.stage.result.suspects = suspects(stages, each.index, each.x)
    if result.loss > tolerance and result.culprit and all(stage.ok for stage in result.stages):
        result = replace(result, culprit=findings.with_training(result.culprit))
    return replace(result, failures=_failures(result), miscompilation=next(iter(wrong), None))


def _verify_spikes(
    blank: Verification,
    source: Watcher,
    batch: Batch,
    truth: Tensor | None,
    stages: list[Stage],
    request: Request,
    threads: int,
) -> tuple[Verification, Judge]:
    def compare(stages: list[Stage]) -> list[Run]:
        runs = prepare_runs(stages, source, threads)
        measure(runs, batch)
        score(stages, runs, truth)
        return runs

    runs = compare(stages)
    tensors.excuse_recounts(stages)
    results = [stage.result for stage in stages]
    loss, loss_measure = loss_of(runs[-1], runs[0])
    result = replace(
        blank,
        loss=loss,
        loss_measure=loss_measure,
        stages=results,
        layers=findings.layers(runs),
        culprit=find_culprit(runs, request),
        warnings=findings.warnings(results, runs),
        states=state_losses(runs, batch),
    )
    return result, lambda stage: compare([stages[0], stage])


def _verify_tensors(
    blank: Verification, check: tensors.TensorCheck, stages: list[Stage]
) -> tuple[Verification, Judge]:
    check.measure(stages)
    tensors.excuse_recounts(stages)
    results, layers = [s.result for s in stages], tensors.measure_neurons(stages, check.inputs)
    loss, loss_measure = tensors.loss_of(results)
    warnings = [f"'{layer.name}' goes silent on the chip" for layer in layers if layer.silenced]
    if check.is_silent:
        warnings.append("the float model gives only zeros on these inputs, so they test nothing")
    result = replace(
        blank,
        samples=check.samples,
        steps=tensors.steps_of(next(stage.module for stage in stages[-2::-1] if stage.module)),
        loss=loss,
        loss_measure=loss_measure,
        stages=results,
        layers=layers,
        culprit=tensors.costliest(results),
        warnings=warnings + findings.about_passes(results),
    )
    return result, lambda stage: check.measure([stages[0], stage])


def _failures(result: Verification) -> list[str]:
    excess = (
        f"the loss of {result.loss:.1%} ({result.loss_measure}) exceeds the tolerance of "
        f"{result.tolerance:.1%}"
    )
    return findings.failures(result.stages) + [excess] * (result.loss > result.tolerance)


def _checked_inputs(source: Watcher, x: Inputs) -> Batch:
    if not source.outputs:
        raise NmcError("expected a model with an output, found none", source.module)
    batch = named_inputs(source.runner, x)
    if len(shapes := {array.shape[:2] for array in batch.values()}) > 1:
        raise NmcError(f"expected the same batch and time in all inputs, found {sorted(shapes)}")
    if not next(iter(batch.values())).size:
        raise NmcError("expected at least one sample of at least one step, found none")
    return batch
