"""From a request to a problem, and the space in which it is searched."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...backends.search_space import Knob, SearchSpace
from ...dialects.arrays import Tensor
from ...dialects.text import to_text
from ...driver import api, pipelines
from ...driver.by_name import named_inputs
from ...interpreter.execution.inputs import in_order
from ...interpreter.execution.runner import Runner, runner_of
from ...interpreter.execution.scalar_runner import ScalarRunner
from ...support.diagnostics import NmcError
from ..verify.labels import checked_labels
from .evaluation import Arrays, Evaluator, Problem


def pose(
    module: ModuleOp,
    target: api.PathLike,
    x: api.Inputs,
    labels: Any = None,
    seed: int = 0,
    calibrate: api.Inputs | None = None,
    approximate: bool = False,
    options: Mapping[str, Any] | None = None,
) -> Problem:
    api.configure(target, 2, approximate, (), options)  # Refuses a wrong option before any work.
    chosen, runner = api.configure(target, 2, approximate, (), None), runner_of(module, "reference")
    if isinstance(runner, ScalarRunner):
        raise NmcError(
            "tune takes a network or a tensor model, but this is a scalar program", module
        )
    output = runner.outputs[0]
    if isinstance(runner, Runner):
        arrays = list(named_inputs(runner, x).values())
        samples, classes = len(arrays[0]), output.size
    else:
        arrays, classes = runner.samples(x), output.shape[-1]
        samples = len(arrays[0]) * output.size // classes
        samples = samples * np.size(in_order(runner.inputs, x)[0]) // arrays[0].size
    if not all(array.size for array in arrays):
        raise NmcError("expected at least one sample, found none")
    given = {port.name: array for port, array in zip(runner.inputs, arrays, strict=True)}
    truth = None if labels is None else checked_labels(labels, samples, classes)
    names, sample = list(given), None
    if calibrate is not None:
        sample = dict(zip(names, map(np.asarray, in_order(runner.inputs, calibrate)), strict=True))
    pipelines.run_passes(module, pipelines.shared_passes(target=chosen.target))
    fresh, fixed = _fresh_inputs(given, seed), dict(options or {})
    text = to_text(module, locations=True)
    return Problem(text, chosen.target, approximate, fixed, given, fresh, truth, sample, ())


def space_of(problem: Problem, *, with_precision: bool = False) -> SearchSpace:
    """The options that the user has fixed do not vary in it."""
    module = api.working_copy(Evaluator(problem).source, None, problem.calibrate)
    pipelines.prepare(module, config := problem.config({}))
    space = problem.backend.search_space(module, config)
    fixed = {key.replace("-", "_") for key in problem.options}
    knobs: list[Knob] = []
    for knob in space.knobs:
        scope, _, key = knob.option.rpartition(".")
        if fixed.isdisjoint((key, knob.option)):
            knobs += [knob] * (with_precision or not knob.changes_results)
        elif scope:
            # An estimate needs all of an op's choices.
            knobs.append(replace(knob, choices=(knob.usual,)))
    if all(len(knob.choices) == 1 for knob in knobs):
        raise NmcError(f"this model leaves nothing to tune on {problem.target.name}")
    return replace(space, knobs=knobs)


def _fresh_inputs(x: Arrays, seed: int) -> Arrays:
    """Random values in the range of each input. Whole numbers keep their frequencies too."""
    rng, fresh = np.random.default_rng([seed, 1]), dict[str, Tensor]()
    for name, array in x.items():
        low, high = float(array.min()), float(array.max())
        if np.any(array % 1):
            values = high + ((low if low < high else 0) - high) * rng.random(array.shape)
            fresh[name] = values.astype(np.float32)
        elif low < high:
            fresh[name] = rng.permutation(array.ravel()).reshape(array.shape)
        else:
            fresh[name] = rng.integers(0, 2, array.shape).astype(array.dtype)
    return fresh
