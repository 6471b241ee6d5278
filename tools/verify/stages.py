"""Compiling once while keeping the module after each pass, and again for other device draws."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from ...backends.interface import SEED, Config
from ...dialects.meta import drop_calibration, notes
from ...dialects.text import verify
from ...driver.api import Program, load
from ...driver.pass_manager import Instrument, after_each
from ...driver.pipelines import Pipeline, PrepareForTarget
from ...lowering.set_target import SetTarget
from ...support.diagnostics import NmcError, UsageError
from .results import Declared, Draws, Note, StageResult

IMPORTED, ARTIFACT = "imported", "artifact"
_NEVER_RUN = ("nmc", "core")

"""A backend whose devices vary has this option."""
_USUAL, _MOST = 5, 1000


@dataclass
class Stage:
    result: StageResult
    module: ModuleOp | None
    """None where there is nothing new to run."""
    step: ModulePass | None = None
    before: ModuleOp | None = None
    """What it was made from, with all that no engine reads."""


def record_stages(
    module: ModuleOp,
    config: Config,
    pipeline: Pipeline,
    whole: bool | None,
    instruments: Sequence[Instrument] = (),
) -> list[Stage]:
    """Lower `module`, write its artifact and read that back.

    If the pipeline is `whole`, with all of the backend's own passes, that must be able to emit.
    With None, it stops short of an artifact.
    """
    recorder = _Recorder(module.clone(), _content(module), _notes(module))
    recorder.stages.append(
        Stage(StageResult(IMPORTED, "reference", False, "reference"), recorder.last)
    )
    pipeline.run(module, [*instruments, after_each(recorder)])
    drop_calibration(module)
    if whole is None:
        artifact = Stage(
            StageResult(ARTIFACT, "exact", True, reason="only passes were named"), None
        )
    else:
        artifact = read_back(module, config, whole)
    return [*recorder.stages, replace(artifact, before=recorder.last)]


@dataclass
class _Recorder:
    last: ModuleOp
    content: list[object]
    notes: list[Note]
    stages: list[Stage] = field(default_factory=list[Stage])

    def __call__(self, step: ModulePass, module: ModuleOp) -> None:
        new = [note for note in _notes(module) if note not in self.notes]
        declared, content = _declared(step), _content(module)
        held = declared != "inexact" or (not new and _exact_unless_approximate(step))
        result = StageResult(step.name, declared, held, notes=new)
        before, self.last = self.last, module.clone()
        if same := content == self.content:
            if isinstance(step, SetTarget | PrepareForTarget):
                return
            result.status = "unchanged"
        self.stages.append(Stage(result, None if same else self.last, step, before))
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
    if not config.varies:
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
    configs = [config.drawn(seed) for seed in seeds[1:]]
    usual, results = pipeline_of(config), [first]
    others = [pipeline_of(other) for other in configs]
    # The passes that no seed reaches run once.
    same = usual.shared_with(*others)
    usual.between(0, same).run(module)
    for other, pipeline in zip(configs, others, strict=True):
        pipeline.between(same).run(drawn := module.clone())
        drop_calibration(drawn)
        stage = read_back(drawn, other, True)
        stage.result.held_exact = False
        judge(stage)
        results.append(stage.result)
    losses = [1.0 if result.loss is None else result.loss for result in results]
    accuracies = None if first.accuracy is None else [r.accuracy or 0.0 for r in results]
    return Draws(seeds, losses, accuracies, round(fmean(losses), 12), stdev(losses))
