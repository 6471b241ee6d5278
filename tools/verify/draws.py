"""No two analogue chips are alike, so the loss is measured on several that are drawn at random."""

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean, stdev
from typing import TypeAlias

from xdsl.dialects.builtin import ModuleOp

from ...backends.interface import Config
from ...driver import pipelines
from ...driver.calibration import drop_calibration
from ...support.diagnostics import UsageError
from .results import Draws, StageResult
from .stages import Pipeline, Stage, read_back

SEED = "seed"
"""A backend whose devices vary has this option."""
_USUAL, _MOST = 5, 1000
Judge: TypeAlias = Callable[[Stage], object]
"""Fills in the result of a stage, against the float model."""


def seeds_of(config: Config, draws: int | None) -> list[int]:
    if draws is not None and not 1 <= draws <= _MOST:
        raise UsageError(f"expected draws in 1..{_MOST}, found {draws}")
    if not config.target.capabilities.analog or SEED not in config.options:
        if draws not in (None, 1):
            raise UsageError(f"the devices of {config.target.name} do not vary, so it has no draws")
        return []
    return [config.options[SEED] + offset for offset in range(draws or _USUAL)]


def measure_draws(
    module: ModuleOp,
    config: Config,
    seeds: list[int],
    pipeline_of: Callable[[Config], Pipeline],
    first: StageResult,
    judge: Judge,
) -> Draws:
    """`first` is the result for the first seed. `module` is used up."""
    configs = [replace(config, options={**config.options, SEED: seed}) for seed in seeds[1:]]
    usual, results = pipeline_of(config), [first]
    others = [pipeline_of(other).backend for other in configs]
    # The passes that no seed reaches run once.
    same = 0
    for step, *rest in zip(usual.backend, *others, strict=False):
        if any(other != step for other in rest):
            break
        same += 1
    pipelines.run_passes(module, usual.shared)
    pipelines.prepare(module, config)
    pipelines.run_passes(module, usual.backend[:same])
    for other, passes in zip(configs, others, strict=True):
        pipelines.run_passes(drawn := module.clone(), passes[same:])
        drop_calibration(drawn)
        stage = read_back(drawn, other, True)
        stage.result.held_exact = False
        judge(stage)
        results.append(stage.result)
    losses = [1.0 if result.loss is None else result.loss for result in results]
    accuracies = None if first.accuracy is None else [r.accuracy or 0.0 for r in results]
    return Draws(seeds, losses, accuracies, round(fmean(losses), 12), stdev(losses))
