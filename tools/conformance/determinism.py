"""The same model gives the same bytes, here and in other processes."""

import os
import pickle
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ...dialects.text import to_text
from ...driver import api
from .samples import Sample
from .trial import Files, Trial, differing, require


def check_determinism(trial: Trial) -> None:
    changed = differing(trial.files, trial.compile()[1])
    require(not changed, f"compiling a second time changes {changed}")


def check_processes(trials: Mapping[str, Trial]) -> None:
    """Starting Python costs more than compiling, so one process takes all the models."""
    jobs = {
        kind: (
            replace(trial, sample=Sample(str(trial.model), trial.sample.x)),
            to_text(trial.lowered),
        )
        for kind, trial in trials.items()
    }
    seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    with TemporaryDirectory(prefix="nmc-conformance-") as temporary:
        (path := Path(temporary, "jobs")).write_bytes(pickle.dumps(jobs))
        done = subprocess.run(
            [sys.executable, "-P", "-c", f"from {__name__} import work; work()", path],
            env=os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            text=True,
        )
        last_words = done.stderr.strip().rpartition("\n")[2]
        require(done.returncode == 0, f"another process fails: {last_words}")
        results: dict[str, tuple[Files, Files]] = pickle.loads(path.read_bytes())
    for kind, (emitted, compiled) in results.items():
        changed = differing(trials[kind].files, compiled)
        require(not changed, f"{kind}: another process, with another hash seed, changes {changed}")
        changed = differing(trials[kind].files, emitted)
        require(not changed, f"{kind}: emitting the lowered IR in a new process changes {changed}")


def work() -> None:
    path = Path(sys.argv[1])
    jobs: dict[str, tuple[Trial, str]] = pickle.loads(path.read_bytes())
    # Emit before any pass has run, so that the emitter finds nothing that one left in a global.
    emitted = {kind: trial.emit(api.load(text).module) for kind, (trial, text) in jobs.items()}
    results = {kind: (emitted[kind], trial.compile()[1]) for kind, (trial, _) in jobs.items()}
    path.write_bytes(pickle.dumps(results))
