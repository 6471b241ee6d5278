"""The files that keep a run, beside its best artifact."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...artifact.store import load_document
from ...backends.search_space import SearchSpace
from ...dialects.text import to_text
from ...support.diagnostics import NmcError, log
from .evaluation import Evaluator, Problem
from .search import Goal
from .trials import Trial, read_log

RUN, LOG, SCHEDULE = "tuning.json", "tuning.jsonl", "schedule.json"


def identity(problem: Problem, space: SearchSpace, goal: Goal, seed: int) -> dict[str, Any]:
    """What must be the same for a run to go on."""
    # Without its locations, so that the model's file may move.
    model = to_text(Evaluator(problem).source)
    # Format 1 had no such section, and its runs may go on.
    target = problem.target.model_dump(exclude=None if problem.target.numbers else {"numbers"})
    settings = model, target, problem.approximate, problem.options
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode())
    for array in (*problem.x.values(), problem.labels, *(problem.calibrate or {}).values()):
        digest.update(b"" if array is None else array.tobytes())
    return {
        "problem": digest.hexdigest()[:16],
        "objective": goal.objective,
        "min_accuracy": goal.min_accuracy,
        "seed": seed,
        "unit": space.unit,
    }


def earlier_trials(folder: Path, run: Mapping[str, Any]) -> list[Trial]:
    if trials := read_log(folder / LOG):
        earlier = read_run(folder)
        if changed := [key for key, value in run.items() if earlier.get(key) != value]:
            raise NmcError(
                f"it holds a run with another {changed[0]}",
                str(folder),
                hint="choose another folder; --schedule starts from this run's best",
            )
        log.warning("going on from %d candidates", len(trials) - 1)
    return trials


def read_run(folder: Path) -> dict[str, Any]:
    return load_document(folder / RUN)
