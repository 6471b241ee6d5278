"""The checks that every backend must pass. `nmc.conformance` is their public face."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import partial
from logging import LogRecord
from typing import Any, Literal

from ...driver.api import PathLike
from ...support.diagnostics import NmcError, UsageError, log, suggest
from .agreement import (
    check_agreement,
    check_determinism,
    check_loading,
    check_processes,
    check_script,
    check_stages,
)
from .artifacts import check_beyond_limits, check_layout, check_within_limits
from .trial import (
    KINDS,
    Inapplicable,
    Refused,
    Sample,
    Settings,
    Trial,
    Violation,
    require,
    sample_of,
)

_FOR_EACH_MODEL: dict[str, Callable[[Trial], str | None]] = {
    "layout": check_layout,
    "agreement": check_agreement,
    "loading": check_loading,
    "determinism": check_determinism,
    "stages": check_stages,
    "within_limits": check_within_limits,
    "script": check_script,
}


@dataclass(frozen=True)
class Outcome:
    case: str
    status: Literal["passed", "refused", "not applicable", "failed"]
    detail: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.case, self.status, self.detail)))


class ConformanceError(AssertionError):
    """A backend has failed. `outcomes` holds every case that was run."""

    def __init__(self, target: str, outcomes: Iterable[Outcome]) -> None:
        self.outcomes = list(outcomes)
        by_cause: dict[str, list[str]] = {}
        for outcome in self.outcomes:
            if outcome.status == "failed":
                by_cause.setdefault(outcome.detail, []).append(outcome.case)
        lines = (f"  {', '.join(names)}: {cause}" for cause, names in by_cause.items())
        super().__init__("\n".join([f"{target} does not conform", *lines]))


@dataclass(frozen=True)
class Case:
    """One check, of one kind of model or, where `kind` is None, of all that are accepted."""

    target: str
    check: str
    kind: str | None
    _action: Callable[[], str | None] = field(repr=False)

    def __str__(self) -> str:
        return "-".join(filter(None, (self.check, self.kind)))

    def run(self) -> Outcome:
        """Raises ConformanceError if the case fails. One that is refused has not passed."""
        log.addFilter(_quiet)
        try:
            return Outcome(str(self), "passed", self._action() or "")
        except Refused as refusal:
            return Outcome(str(self), "refused", str(refusal))
        except Inapplicable as reason:
            return Outcome(str(self), "not applicable", str(reason))
        except Exception as error:
            detail = str(error) if isinstance(error, Violation | NmcError) else f"raises {error!r}"
            raise ConformanceError(self.target, [Outcome(str(self), "failed", detail)]) from error
        finally:
            log.removeFilter(_quiet)


def _quiet(record: LogRecord) -> bool:
    """Drop all log records but those about plug-ins, as each model is compiled many times."""
    return "plug-in" in record.getMessage()


def cases(
    target: PathLike,
    *,
    takes: Iterable[str] = (),
    per_kind: Mapping[str, Mapping[str, Any]] | None = None,
    models: Mapping[str, Sample] | None = None,
    beyond: Mapping[str, Sample] | None = None,
    **settings: Any,
) -> list[Case]:
    """The single cases, which compile nothing until they are run.

    The kinds in `takes`, and your own `models`, must be accepted; other kinds may be refused, and
    the models in `beyond` must be. The `settings` are approximate, calibrate, options, opt_level,
    reset, tolerance and python. `per_kind` overrides them for some kinds.
    """
    name, per_kind, models = os.fspath(target), per_kind or {}, models or {}
    samples = {kind: sample_of(kind) for kind in KINDS} | dict(models)
    required = {*([takes] if isinstance(takes, str) else takes), *models}
    for kind in sorted({*required, *per_kind} - set(samples)):
        raise UsageError(f"there is no kind of model '{kind}'", hint=suggest(kind, samples))
    common = _changed(Settings(), settings)
    trials = {
        kind: Trial(name, sample, _changed(common, per_kind.get(kind, {})))
        for kind, sample in samples.items()
    }
    too_much = {f"'{key}'": Trial(name, sample, common) for key, sample in (beyond or {}).items()}
    return [
        Case(name, "acceptance", None, partial(_check_acceptance, trials, required)),
        *(
            Case(name, title, kind, partial(_if_accepted, action, trial, kind in required))
            for kind, trial in trials.items()
            for title, action in _FOR_EACH_MODEL.items()
            if action is not check_script or trial.settings.python
        ),
        Case(name, "beyond_limits", None, lambda: check_beyond_limits(_accepted(trials), too_much)),
        Case(name, "processes", None, lambda: check_processes(_accepted(trials))),
    ]


def check(target: PathLike, **arguments: Any) -> list[Outcome]:
    """Run all the `cases`, whose arguments this takes. Raises ConformanceError if any fails."""
    outcomes: list[Outcome] = []
    cause: BaseException | None = None
    for case in cases(target, **arguments):
        try:
            outcomes.append(case.run())
        except ConformanceError as error:
            outcomes, cause = outcomes + error.outcomes, cause or error.__cause__
    if cause:
        raise ConformanceError(os.fspath(target), outcomes) from cause
    return outcomes


def _changed(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    known = [entry.name for entry in fields(Settings)]
    for key in sorted(set(changes) - set(known)):
        raise UsageError(f"there is no setting '{key}'", hint=suggest(key, known))
    return replace(settings, **changes)


def _if_accepted(action: Callable[[Trial], str | None], trial: Trial, required: bool) -> str | None:
    try:
        trial.require_accepted()
    except Refused as refusal:
        require(not required, f"the backend should take this model, but refuses it: {refusal}")
        raise
    try:
        return action(trial)
    except Refused as refusal:
        raise Violation(f"the model is accepted at first, and then refused: {refusal}") from refusal


def _accepted(trials: Mapping[str, Trial]) -> dict[str, Trial]:
    accepted: dict[str, Trial] = {}
    for kind, trial in trials.items():
        # A crash is reported by that kind's own cases.
        with suppress(Exception):
            trial.require_accepted()
            accepted[kind] = trial
    if not accepted:
        raise Inapplicable("no model is accepted")
    return accepted


def _check_acceptance(trials: Mapping[str, Trial], required: set[str]) -> str:
    refusals: dict[str, Refused] = {}
    for kind, trial in trials.items():
        try:
            trial.require_accepted()
        except Refused as refusal:
            refusals[kind] = refusal
    reasons = "".join(f"\n    {kind}: {refusal}" for kind, refusal in refusals.items())
    require(len(refusals) < len(trials), f"every model is refused, so nothing is checked{reasons}")
    missing = ", ".join(kind for kind in refusals if kind in required)
    require(not missing, f"the backend should take {missing}{reasons}")
    return f"takes {', '.join(kind for kind in trials if kind not in refusals)}"
