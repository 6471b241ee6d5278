"""Comparing the imported model with the output of the framework that trained it."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.arrays import Tensor
from ...dialects.meta import notes
from ...driver import api
from ...frontend.files import path_of
from ...frontend.nir import read_graph
from ...frontend.nir.exporters import Reading, every_reading
from ...frontend.notes import Notes
from ...frontend.options import EVERY_LAYER, flags_of
from ...frontend.rolling import READOUT
from ...frontend.weights import read_weights
from ...interpreter.execution.runner import (
    Runner,
    named_inputs,
    named_results,
    runnable,
    runner_of,
    takes_tensors,
)
from ...support.diagnostics import NmcError, quietly, suggest
from ...support.formatting import counted
from .measuring import beyond_rounding, near_threshold
from .results import ImportCheck, Place
from .watching import Batch, Watcher, raised_threshold

_MOST_FLIPS = 16
"""Of the neurons on their thresholds, this many of the nearest are tried as the cause."""


class _Answer(dict[str, Tensor]):
    """A module's outputs as [samples, steps, ...], where a readout has only the last step."""


def check_import(module: ModuleOp, x: Any, reference: Any, model: api.Model) -> ImportCheck:
    """Compare the output of the model's `module` for `x` with the framework's `reference`.

    For a NIR file or graph, its other readings are tried if this one fails.
    """
    source = model.nir_source
    if callable(reference):
        reference = _answer_of(reference, runner_of(module, "reference"), x, model)
    ours, theirs = _outputs(module, x, reference)
    samples, wrong = len(next(iter(ours.values()))), _first_differences(ours, theirs)
    silent = not any(y.any() for y in theirs.values())
    ties = 0
    if wrong and not takes_tensors(runnable(module)):
        watcher = Watcher(module.clone(), None, 1)
        batch = named_inputs(watcher.runner, x)
        # One sample that is no tie settles the matter, and each takes several runs to try.
        while ties < len(wrong) and _is_tie(watcher, batch, theirs, wrong[ties][1]):
            ties += 1
    if ties == len(wrong):
        return ImportCheck(samples, len(wrong), ties, silent)
    port, place = wrong[ties]
    matches = None if source is None else matching_readings(source, x, reference)
    return ImportCheck(samples, len(wrong), ties, silent, port, place, matches)


def _answer_of(net: Any, runner: Any, x: Any, model: api.Model) -> Mapping[str, Tensor]:
    from ...frontend.torch import answer_of

    if not isinstance(runner, Runner):
        return answer_of(net, x, None)
    inputs = named_inputs(runner, x)
    steps = [
        np.asarray(x, np.float32).reshape(*x.shape[:2], *port.shape)
        for x, port in zip(inputs.values(), runner.inputs, strict=True)
    ]
    found = answer_of(net, steps, model.options)
    outputs = [port.name for port in runner.outputs]
    # A file may have kept only the first of a module's outputs, under a name of its own.
    return _Answer(
        found if found.keys() >= {*outputs} else zip(outputs, found.values(), strict=False)
    )


def matching_readings(source: Any, x: Any, reference: Any) -> list[str]:
    """The readings of a NIR file that give the reference, or else all but a few samples of it."""
    close: list[tuple[int, str]] = []
    for reading in _readings(source):
        try:
            with quietly():
                module = api.load(source, **reading.options).module
        except NmcError:
            continue
        ours, theirs = _outputs(module, x, reference)
        missed = len(_first_differences(ours, theirs))
        if missed <= len(next(iter(ours.values()))) // 4:
            but = f", but for {counted(missed, 'sample')}" if missed else ""
            close.append((missed, f"{flags_of(reading.options)} ({reading.words}{but})"))
    return [text for missed, text in close if missed == min(close)[0]][:3]


def _readings(source: Any) -> Iterator[Reading]:
    graph = read_graph(path_of(source) or source, Notes())
    yield from (readings := every_reading(graph))
    last = graph.before_outputs()
    for each in readings if last else ():
        every = {EVERY_LAYER: each.options["reset"]} if "reset" in each.options else {}
        never = {**each.options, "reset": every | dict.fromkeys(last, "none")}
        yield Reading(f"{each.words}; the last layer never resets", never)
        words = f"{each.words}; the result is a voltage"
        yield Reading(f"{words} that never resets", never | {"voltage": last})
        yield Reading(words, {**each.options, "voltage": last})


def _outputs(module: ModuleOp, x: Any, reference: Any) -> tuple[Batch, Batch]:
    """The model's outputs and the reference's by name, each as [samples, steps, elements]."""
    runner = runner_of(module, "reference")
    ours, given = named_results(runner, runner.run(x)), _arrays(reference)
    if len(given) == len(ours) == 1:
        given = dict(zip(ours, given.values(), strict=True))
    elif len(ours) == 1 and "y" in given:
        given = {**dict.fromkeys(ours, given["y"]), **given}
    if not (names := [name for name in ours if name in given]):
        raise NmcError(
            f"expected the reference to name an output, found {', '.join(given) or 'no array'}",
            hint=suggest("", ours),
        )
    readouts = {op.subject.data for op in notes(module) if op.text.data == READOUT}
    for name in names:
        if name in readouts and given[name].shape == ours[name][:, -1].shape:
            given[name] = given[name][:, None]
        is_last = (name in readouts or isinstance(reference, _Answer)) and given[name].shape[
            1:2
        ] == (1,)
        shape = ours[name][:, -1:].shape if is_last else ours[name].shape
        _check_shape(name, shape, given[name].shape)
    if not isinstance(runner, Runner):
        shapes = {name: (len(np.atleast_1d(ours[name])), 1, -1) for name in names}
    else:
        samples, steps = next(iter(named_inputs(runner, x).values())).shape[:2]
        shapes = {name: (samples, -1, ours[name].size // (samples * steps)) for name in names}
    mine, theirs = ({k: y[k].reshape(shapes[k]) for k in names} for y in (ours, given))
    return mine, theirs


def _arrays(reference: Any) -> dict[str, Tensor]:
    if isinstance(reference, str) or hasattr(reference, "__fspath__"):
        reference = read_weights(Path(reference))
    named: Mapping[str, Any] = reference if hasattr(reference, "keys") else {"": reference}
    arrays = {
        key: np.asarray(y.detach().cpu() if hasattr(y, "detach") else y) for key, y in named.items()
    }
    for array in arrays.values():
        if array.dtype.kind not in "biuf":
            raise NmcError(f"expected real numbers in the reference, found {array.dtype}")
    return arrays


def _check_shape(name: str, ours: tuple[int, ...], theirs: tuple[int, ...]) -> None:
    mine, given = ([size for size in shape if size != 1] for shape in (ours, theirs))
    if mine != given and (ours[:2] != theirs[:2] or math.prod(ours) != math.prod(theirs)):
        swapped = ours[:2] == theirs[1::-1]
        raise NmcError(
            f"expected a reference of shape {list(ours)} for '{name}', found {list(theirs)}",
            hint="its time axis comes first: swap it with the batch" if swapped else None,
        )


def _first_differences(ours: Batch, theirs: Batch) -> list[tuple[str, Place]]:
    """For each sample that differs, the output and the place where it first does."""
    found: dict[int, tuple[Place, str]] = {}
    for name, outputs in ours.items():
        for sample, (a, b) in enumerate(zip(outputs, theirs[name], strict=True)):
            if (wrong := beyond_rounding(b.astype(np.float64), a[-len(b) :])).any():
                step, neuron = divmod(int(wrong.argmax()), wrong.shape[1])
                here = Place(step + len(a) - len(b), sample, neuron), name
                found[sample] = min(here, found.get(sample, here))
    return [(name, place) for place, name in sorted(found.values())]


def _is_tie(watcher: Watcher, batch: Batch, theirs: Batch, at: Place) -> bool:
    """Whether deciding one tie the other way gives the reference's output, up to this step.

    The reference shows no hidden layer, and a large network always has some neuron near its
    threshold, so finding one would prove nothing.
    """
    x, wanted = (
        {name: array[at.sample, None, : at.step + 1] for name, array in arrays.items()}
        for arrays in (batch, theirs)
    )
    flips = sorted(flip for layer in watcher.layers for flip in near_threshold(watcher, layer, x))
    for flip in flips[:_MOST_FLIPS]:
        module = raised_threshold(watcher.module, flip.layer, flip.neuron, flip.rise)
        runner = runner_of(module, "reference")
        ours = named_results(runner, runner.run(x))
        rows = {key: ours[key].reshape(1, -1, y.shape[2]) for key, y in wanted.items()}
        if not _first_differences(rows, wanted):
            return True
    return False
