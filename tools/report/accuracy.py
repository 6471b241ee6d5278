"""The artifact against the float model: the verify table, and rasters."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ...dialects.ports.scalars import is_scalar_program
from ...interpreter.execution.engines import runnable, takes_tensors
from ...interpreter.execution.runner import Runner, TensorRunner, named_inputs, named_results
from ...support.diagnostics import NmcError, log
from ...support.formatting import counted
from ..verify.check import verify
from ..verify.labels import checked_labels
from ..verify.results import Verification
from .markup import Markup, note, section, table, tag
from .origin import Hints, find_origin
from .rasters import raster_section
from .subject import Subject


def accuracy_sections(subject: Subject, x: Any, labels: Path | None, hints: Hints) -> list[Markup]:
    if is_scalar_program(runnable(subject.module)):
        log.warning(
            "warning: %s", doubt := "a scalar program is not verified, so --input is unused"
        )
        return [section("verify", "Verification", _notice(doubt))]
    with TemporaryDirectory() as scratch:
        origin = find_origin(subject, hints, Path(scratch))
        if origin.model is not None and origin.recipe is not None:
            parts = _verified(verify(origin.model, x=x, labels=labels, **origin.recipe))
        else:
            log.warning("warning: %s", origin.doubt)
            parts = [_notice(origin.doubt), _direct(subject, origin.model, x, labels)]
    verified = section("verify", "Verification", *parts)
    # A tensor model has no spikes of its own to set beside the chip's.
    if takes_tensors(runnable(subject.module)):
        return [verified]
    return [verified, raster_section(subject.module, origin.model, x, subject.place)]


def _notice(text: object) -> Markup:
    return tag("p", text, class_="notice")


def _percent(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"


def _count(value: int | None) -> str:
    return "" if value is None else f"{value:,}"


def _verified(result: Verification) -> list[Markup]:
    verdict = (
        f"{'Passed' if result.ok else 'Failed'}: a loss of {result.loss:.1%} "
        f"({result.loss_measure}) "
        f"on {counted(result.samples, 'sample')}, with {result.tolerance:.0%} allowed."
    )
    parts = [tag("p", tag("b", verdict)), *map(_notice, [*result.failures, *result.warnings])]
    if culprit := result.culprit:
        blame = f"{culprit.stage} costs the most, in '{culprit.layer}': {culprit.cause}"
        parts += [tag("p", blame), *(note(text) for text in culprit.suggestions)]
    head = "stage", "result", "first difference", "accuracy", "same class", "output error"
    rows = [
        (
            stage.name,
            stage.status,
            f"{stage.layer}: {stage.first}" if stage.first else stage.reason or "",
            *map(_percent, (stage.accuracy, stage.agreement, stage.output_error)),
        )
        for stage in result.stages
        if stage.status != "unchanged"
    ]
    parts.append(table(head, rows, range(3, 6)))
    if idle := [stage.name for stage in result.stages if stage.status == "unchanged"]:
        parts.append(note(f"Left the computation as it was: {', '.join(idle)}."))
    head = "layer", "first difference", "faults", "float spikes", "spikes", "error"
    layers = [
        (
            layer.name,
            layer.first or "",
            ", ".join(
                ["silenced"] * layer.silenced + [f"{f.kind}: {f.count:,}" for f in layer.faults]
            ),
            _count(layer.float_spikes),
            _count(layer.spikes),
            _percent(layer.error),
        )
        for layer in result.layers
    ]
    return [*parts, table(head, layers, range(3, 6))]


def _totals(module: ModuleOp, x: Any) -> dict[str, Any]:
    """Each result summed over time, as [sample, element]."""
    if takes_tensors(model := runnable(module)):
        return _tensor_results(TensorRunner(model), x)
    runner = Runner(module)
    named = named_results(runner, runner.run(named_inputs(runner, x)))
    return {name: y.sum(axis=1).reshape(len(y), -1) for name, y in named.items()}


def _tensor_results(runner: TensorRunner, x: Any) -> dict[str, Any]:
    rows = runner.outputs[0].shape[0] if runner.batched else 1
    named = named_results(runner, runner.run(x))
    return {port.name: named[port.name].reshape(-1, port.size // rows) for port in runner.outputs}


def _direct(subject: Subject, model: ModuleOp | None, x: Any, labels: Path | None) -> Markup:
    sides = {subject.place: _totals(subject.module, x)}
    if model is not None:
        sides = {"float": _totals(model, x)} | sides
    name, expected = next(iter(sides.get("float", sides[subject.place]).items()))
    truth = None if labels is None else checked_labels(labels, len(expected), expected.shape[1])
    rows: list[tuple[str, ...]] = []
    for side, totals in sides.items():
        if name not in totals or totals[name].shape != expected.shape:
            raise NmcError(f"the artifact has no output like the model's '{name}'")
        classes: Any = totals[name].argmax(axis=1)
        accuracy = None if truth is None else float((classes == truth).mean())
        same = None if model is None else float((classes == expected.argmax(axis=1)).mean())
        rows.append((side, _percent(accuracy), _percent(same), f"{totals[name].sum():,.0f}"))
    return table(("stage", "accuracy", "same class", f"sum of {name}"), rows, range(1, 4))
