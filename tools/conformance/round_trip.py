"""Nothing is lost in printing the IR, or in writing the artifact."""

from collections.abc import Container

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...backends.registry import get_backend
from ...dialects.registry import new_context
from ...dialects.text import parse, to_text
from ...driver import api, pipelines
from ...driver.calibration import drop_calibration
from ...support.diagnostics import NmcError
from .results import require_same
from .trial import Files, Trial, Violation, differing, require


def check_stages(trial: Trial) -> None:
    """One compilation goes through text at every stage. Only a failure needs one for each."""
    names = ["importing", *(step.name for step in _passes(trial))]
    if not (changed := differing(trial.files, _continued(trial, names, range(len(names))))):
        return
    for stage, name in enumerate(names):
        alone = differing(trial.files, _continued(trial, names, {stage}))
        require(not alone, f"continuing from the IR printed after {name} changes {alone}")
    raise Violation(f"continuing from printed IR at every stage changes {changed}")


def _passes(trial: Trial) -> list[ModulePass]:
    target = trial.config.target
    return [
        *pipelines.shared_passes(target=target),
        *get_backend(target.family).passes(trial.config),
    ]


def _continued(trial: Trial, names: list[str], breaks: Container[int]) -> Files:
    module, passes = trial.source(), _passes(trial)
    parsed: dict[str, ModuleOp] = {}
    shared = len(pipelines.shared_passes(target=trial.config.target))
    for stage, name in enumerate(names):
        if stage:
            pipelines.run_passes(module, [passes[stage - 1]])
        if stage == shared:
            pipelines.prepare(module, trial.config)
        if stage in breaks:
            # New passes too, so that none can hand an object to a later one.
            text, passes = to_text(module), _passes(trial)
            if text not in parsed:
                parsed = {text: _parsed(text, name)}
            module = parsed[text].clone()
    drop_calibration(module)
    return trial.emit(module)


def _parsed(text: str, stage: str) -> ModuleOp:
    try:
        module = parse(new_context(), text, "<printed>")
    except NmcError as error:
        raise Violation(f"the IR printed after {stage} does not parse: {error}") from error
    require(to_text(module) == text, f"the IR printed after {stage} parses as something else")
    return module


def check_loading(trial: Trial) -> None:
    lowered, basis = api.Model(trial.lowered), "the lowered module's reference run"
    expected = trial.run(lowered, "reference")
    require(any(y.any() for y in expected.values()), "the lowered module gives only zeros")
    runs: list[tuple[str, api.Model, api.Engine]] = [
        ("the lowered module", lowered, "native"),
        ("the artifact", trial.loaded, "reference"),
        ("the artifact", trial.loaded, "native"),
    ]
    for name, model, engine in runs:
        require_same(trial.run(model, engine), expected, f"on the {engine} engine, {name}", basis)
