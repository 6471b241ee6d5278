"""The `nmc tune` command."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ..support.diagnostics import UsageError
from . import options as flags

if TYPE_CHECKING:
    from ..tools.tune.run import Tuning
    from ..tools.tune.search import Trial

_SEARCH: dict[str, Any] = {"rich_help_panel": "Search"}
_LLM: dict[str, Any] = {"rich_help_panel": "Language model"}


def tune(
    model: flags.ModelPath,
    target: flags.TargetName,
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="For the best artifact and the run.")
    ],
    input: flags.AnyInputPath = None,
    budget: Annotated[int, Option(metavar="N", help="The candidates to try.", **_SEARCH)] = 48,
    objective: Annotated[
        str, Option(metavar="NAME", help="latency, energy, edp or cores.", **_SEARCH)
    ] = "latency",
    min_accuracy: Annotated[
        float | None,
        Option(metavar="F", help="A floor, above which precision may vary.", **_SEARCH),
    ] = None,
    labels: Annotated[
        Path | None, Option(metavar="L", help="Each sample's class.", **_SEARCH)
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Of the search.", **_SEARCH)] = 0,
    jobs: Annotated[int | None, Option(metavar="N", help="Evaluations at once.", **_SEARCH)] = None,
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="For each evaluation.", **_SEARCH)
    ] = 120,
    schedule: Annotated[
        Path | None, Option(metavar="FILE", help="An earlier schedule to start from.", **_SEARCH)
    ] = None,
    scheduler: flags.Scheduler = None,
    llm_url: Annotated[
        str | None, Option(metavar="URL", help="An endpoint with OpenAI's chat API.", **_LLM)
    ] = None,
    llm_model: Annotated[
        list[str] | None, Option(metavar="NAME", help="Several are used in rotation.", **_LLM)
    ] = None,
    llm_key_env: Annotated[
        str | None,
        Option(metavar="VARIABLE", help="The variable whose key is sent to it.", **_LLM),
    ] = None,
    llm_timeout: Annotated[float, Option(metavar="SECONDS", help="For each reply.", **_LLM)] = 120,
    llm_max_tokens: Annotated[int, Option(metavar="N", help="For each reply.", **_LLM)] = 4096,
    as_json: flags.Json = False,
    *,
    lowering: flags.Lowering,
    imports: flags.Imports,
) -> None:
    """Search for a faster or leaner compilation that gives the same results."""
    from ..artifact.folder import check_replaceable
    from ..tools.tune import run
    from ..tools.tune.chat import Endpoint

    if bool(llm_url) != bool(llm_model):
        raise UsageError("a language model needs both --llm-url and --llm-model")
    check_replaceable(output, model)
    loaded = imports.load(model, input)
    result = run.tune(
        loaded,
        target,
        lowering.given(input, loaded),
        output,
        budget=budget,
        objective=objective,
        min_accuracy=min_accuracy,
        labels=labels,
        seed=seed,
        jobs=jobs,
        timeout=timeout,
        scheduler=scheduler,
        schedule=schedule,
        llm=Endpoint(llm_url, llm_model or (), llm_key_env, llm_timeout, llm_max_tokens)
        if llm_url
        else None,
        progress=partial(_show_progress, budget),
        **lowering.arguments(loaded),
    )
    print(json.dumps(asdict(result), indent=2) if as_json else _tuning_summary(result))


def _show_progress(budget: int, trials: "Sequence[Trial]") -> None:
    last, scores = trials[-1], [trial.score for trial in trials if trial.score is not None]
    error = " ".join((last.outcome.error or "").split())[:100]
    said = f"failed: {error}" if last.score is None else f"{last.score:.6g}, best {min(scores):.6g}"
    print(f"[{last.number}/{budget}] {last.agent}: {said}", file=sys.stderr)


def _tuning_summary(result: "Tuning") -> str:
    from ..support.formatting import table

    keys = [key for key in ("latency", "energy", "cores", "accuracy") if key in result.baseline]
    units = {"latency": f", {result.unit}", "energy": ", J"}
    rows = [
        [name, *(f"{figures[key]:.6g}" if key in figures else "" for key in keys)]
        for name, figures in (
            ("default", result.baseline),
            ("best", result.best),
            ("bound", result.bound),
        )
    ]
    lines = [table([["", *(key + units.get(key, "") for key in keys)], *rows])]
    before, after = result.baseline["score"], result.best["score"]
    gain = f"{result.objective} is {1 - after / before:.1%} lower; " if before else ""
    lines.append(f"{gain}{result.trials} candidates, of which {result.failed} failed")
    if result.cut_off:
        lines.append(f"in {result.cut_off} of those the reply was cut off; raise --llm-max-tokens")
    return "\n".join([*lines, f"the schedule is in {result.schedule}"])
