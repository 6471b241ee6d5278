"""Compiling once while keeping the module after each pass, and again for other device draws."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from ...backends.interface import Config
from ...backends.registry import get_backend
from ...dialects.meta import drop_calibration, notes
from ...dialects.text import verify
from ...driver import pipelines, telemetry
from ...driver.api import Passes, Program, built_passes, load
from ...support.diagnostics import NmcError, UsageError, suggest
from .results import Declared, Draws, Note, StageResult

IMPORTED, ARTIFACT = "imported", "artifact"
_NEVER_RUN = ("nmc", "core")

SEED = "seed"
"""A backend whose devices vary has this option."""
_USUAL, _MOST = 5, 1000


@dataclass
class Stage:
    result: StageResult
    module: ModuleOp | None
    """None where there is nothing new to run."""
    step: ModulePass | None = None


@dataclass(frozen=True)
class Pipeline:
    shared: list[ModulePass]
    backend: list[ModulePass]
    whole: bool
    """Whether the backend's own passes are all there, so that it must be able to emit."""
    named: list[ModulePass]
    """The passes that the user asked for by name, which may not be skipped."""

    @staticmethod
    def of(
        config: Config,
        shared: Passes | None,
        backend: Passes | None,
        added: Passes | None,
        after: str | None,
    ) -> "Pipeline":
        first = built_passes(
            pipelines.shared_passes(target=config.target) if shared is None else shared
        )
        second = built_passes(
            get_backend(config.target.family).passes(config) if backend is None else backend
        )
        names, extra = [step.name for step in (*first, *second)], built_passes(added or ())
        named = [*extra, *first * isinstance(shared, str), *second * isinstance(backend, str)]
        if after is not None and not added:
            raise UsageError(f"there is no pass to add after {after}", hint="give --add-pass")
        if after is not None and after not in names:
            raise UsageError(f"the pipeline has no pass '{after}'", hint=suggest(after, set(names)))
        at = len(first) if after is None else names.index(after) + 1
        half, at = (first, at) if at < len(first) else (second, at - len(first))
        half[at:at] = extra
        return Pipeline(first, second, backend is None, named)


def record_stages(module: ModuleOp, config: Config, pipeline: Pipeline) -> list[Stage]:
    """Lower `module`, write its artifact and read that back."""
    recorder = _Recorder(_content(module), _notes(module))
    recorder.stages.append(
        Stage(StageResult(IMPORTED, "reference", False, "reference"), module.clone())
    )
    with telemetry.compiling(module, config):
        pipelines.run_passes(module, pipeline.shared, [recorder], required=pipeline.named)
        pipelines.prepare(module, config)
        pipelines.run_passes(module, pipeline.backend, [recorder], required=pipeline.named)
    drop_calibration(module)
    return [*recorder.stages, read_back(module, config, pipeline.whole)]


@dataclass
class _Recorder:
    content: list[object]
    notes: list[Note]
    stages: list[Stage] = field(default_factory=list[Stage])

    def __call__(self, step: ModulePass, module: ModuleOp, seconds: float) -> None:
        new = [note for note in _notes(module) if note not in self.notes]
        declared, content = _declared(step), _content(module)
        held = declared != "inexact" or (not new and _exact_unless_approximate(step))
        result = StageResult(step.name, declared, held, notes=new)
        if same := content == self.content:
            result.status = "unchanged"
        self.stages.append(Stage(result, None if same else module.clone(), step))
        self.content, self.notes = content, self.notes + new


def read_back(module: ModuleOp, config: Config, required: bool) -> Stage:
    """The stage of the artifact, which is written and then loaded again."""
    result = StageResult(ARTIFACT, "exact", True)
    with TemporaryDirectory(prefix="nmc-verify-") as temporary:
        folder = Path(temporary) / ARTIFACT
        try:
            Program.of(module, config).save(folder)
        except NmcError as error:
            if required:
                raise
            result.reason = f"the backend does not write what these passes leave: {error.message}"
            return Stage(result, None)
        try:
            verify(loaded := load(folder).module)
        except NmcError as error:
            result.ok, result.reason = False, f"it does not load: {error.message}"
            return Stage(result, None)
    return Stage(result, loaded)


def _declared(step: Any) -> Declared:
    exact = step.is_exact() if hasattr(step, "is_exact") else getattr(step, "exact", None)
    if exact is None:
        return "exact" if step.__module__.startswith("xdsl.") else "undeclared"
    return "exact" if exact else "inexact"


def _exact_unless_approximate(step: ModulePass) -> bool:
    if not getattr(step, "approximate", False):
        return False
    object.__setattr__(strict := copy(step), "approximate", False)
    return _declared(strict) == "exact"


def _notes(module: ModuleOp) -> list[Note]:
    return [Note(op.kind.data, op.subject.data, op.text.data) for op in notes(module)]


def _content(module: ModuleOp) -> list[object]:
    """All that an engine reads of a module, in a form that later passes cannot change."""
    numbers: dict[SSAValue, int] = {}
    content: list[object] = []
    for op in module.walk():
        if op.dialect_name() in _NEVER_RUN:
            continue
        blocks = [block for region in op.regions for block in region.blocks]
        values = [*op.operands, *op.results, *(arg for block in blocks for arg in block.args)]
        wiring = [(numbers.setdefault(value, len(numbers)), value.type) for value in values]
        sizes = [sum(o.dialect_name() not in _NEVER_RUN for o in block.ops) for block in blocks]
        content.append((op.name, dict(op.properties), dict(op.attributes), wiring, sizes))
    return content


Judge: TypeAlias = Callable[[Stage], object]
"""Fills in the result of a stage, against the float model."""


def seeds_of(config: Config, draws: int | None) -> list[int]:
    """The seed of each device draw, or none for a target whose devices do not vary."""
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
    """The loss on several analogue chips that are drawn at random. This consumes `module`.

    `first` is the result for the first seed.
    """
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
        pipelines.run_passes(drawn := module.clone(), passes[same:], earlier=passes[:same])
        drop_calibration(drawn)
        stage = read_back(drawn, other, True)
        stage.result.held_exact = False
        judge(stage)
        results.append(stage.result)
    losses = [1.0 if result.loss is None else result.loss for result in results]
    accuracies = None if first.accuracy is None else [r.accuracy or 0.0 for r in results]
    return Draws(seeds, losses, accuracies, round(fmean(losses), 12), stdev(losses))
