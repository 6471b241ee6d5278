"""Candidates, what became of them, and the log that keeps both."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from ...support.diagnostics import NmcError
from ...support.drafts import writing

OBJECTIVES: Mapping[str, tuple[str, ...]] = {
    "latency": ("latency",),
    "energy": ("energy",),
    "edp": ("energy", "latency"),
    "cores": ("cores",),
}
"""The metrics whose product each is."""


@dataclass(frozen=True)
class Candidate:
    """Options of the backend, and perhaps an edited outline of the model. It is never code."""

    options: Mapping[str, Any] = field(default_factory=dict[str, Any])
    ir: str | None = None

    @property
    def key(self) -> str:
        return json.dumps([self.options, self.ir], sort_keys=True)


@dataclass(frozen=True)
class Outcome:
    correct: bool = False
    metrics: Mapping[str, float] = field(default_factory=dict[str, float])
    error: str | None = None


Evaluate: TypeAlias = Callable[[Candidate], Outcome]


@dataclass(frozen=True)
class Proposal:
    """Without a `candidate`, `error` says why the agent gave none."""

    candidate: Candidate | None
    parent: int | None = None
    plan: str | None = None
    error: str | None = None
    repairs: int | None = None
    """The number of the failed trial that this is to mend."""


@dataclass(frozen=True)
class Trial:
    """Trial 0 is the default compilation. A failed one has no `score`; lower is better."""

    number: int
    agent: str
    proposal: Proposal
    outcome: Outcome
    score: float | None

    def as_dict(self) -> dict[str, Any]:
        proposal = asdict(self.proposal) | asdict(self.outcome)
        return {"number": self.number, "agent": self.agent, **proposal, "score": self.score}

    @staticmethod
    def from_dict(data: Any) -> "Trial":
        given, metrics = data["candidate"], {k: float(v) for k, v in data["metrics"].items()}
        candidate = given and Candidate(dict(given["options"]), given["ir"])
        return Trial(
            int(data["number"]),
            str(data["agent"]),
            Proposal(candidate, data["parent"], data["plan"], None, data["repairs"]),
            Outcome(bool(data["correct"]), metrics, data["error"]),
            None if data["score"] is None else float(data["score"]),
        )


def read_log(path: Path) -> list[Trial]:
    """A last line that was cut short by a kill is left out."""
    trials: list[Trial] = []
    for line in path.read_bytes().split(b"\n")[:-1] if path.exists() else ():
        try:
            if (trial := Trial.from_dict(json.loads(line))).number != len(trials):
                raise ValueError(f"expected trial {len(trials)}, found {trial.number}")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise NmcError(f"this is no trial: {error!r}", f"{path}:{len(trials) + 1}") from None
        trials.append(trial)
    return trials


def append_to_log(path: Path, trial: Trial) -> None:
    with writing(path), path.open("ab+") as file:
        file.seek(max(0, file.tell() - 1))
        if file.read(1) not in (b"", b"\n"):
            file.truncate(path.read_bytes().rfind(b"\n") + 1)
        file.write(json.dumps(trial.as_dict()).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())
