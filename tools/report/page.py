"""The report: one HTML page with no script, which asks for nothing else."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...artifact.store import MANIFEST, loading
from ...backends.interface import ReportSection, Usage
from ...backends.registry import get_backend
from ..finetune.settings import FINETUNING
from ..tune.search import LOG, best_first, read_log, read_run
from .finetuning import finetuning_section
from .floor_plan import binding_section, cost_sections, floor_plan_section
from .markup import (
    STYLE,
    Markup,
    bar,
    legend,
    note,
    scaled,
    section,
    svg,
    table,
    tag,
    tiles,
    tooltip,
)
from .network import network_section
from .origin import Hints, Subject

_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">"
    '<link rel="icon" href="data:,">'
)
_LINKS = {
    "network": "Network",
    "floor-plan": "Floor plan",
    "cores": "Cores",
    "traffic": "Traffic",
    "cost": "Cost",
    "tuning": "Tuning",
    "finetuning": "Fine-tuning",
    "verify": "Verification",
    "rasters": "Rasters",
    "notes": "Approximations",
}

_WIDTH, _HEIGHT, _LEFT, _MARGIN = 720, 240, 70, 16
# Worse candidates are drawn at the top, so that they do not flatten the rest.
_WORST_SHOWN = 2


def page(
    subject: Subject, x: Any, labels: Path | None, hints: Hints, steps: int | None = None
) -> str:
    manifest, layouts = subject.manifest, subject.layouts
    backend = get_backend(manifest["backend"])
    sections = [_summary(manifest, backend.usage(manifest)), network_section(subject.module)]
    if layouts:
        sections += [floor_plan_section(layouts), binding_section(layouts)]
        sections += cost_sections(backend, subject.module, layouts, x)
    own = {
        "-".join(re.findall(r"\w+", x.title.lower())): x for x in backend.report_sections(manifest)
    }
    sections += [_backend_section(*pair) for pair in own.items()]
    sections += _tuning_sections(subject.folder)
    if FINETUNING in manifest:
        with loading(subject.folder / MANIFEST, "an artifact's manifest"):
            sections.append(finetuning_section(manifest[FINETUNING]))
    if x is not None:
        from .accuracy import accuracy_sections

        sections += accuracy_sections(subject, x, labels, hints)
    elif steps is not None:
        from .activity import activity_section

        sections.append(activity_section(subject.module, steps, manifest["dt"]))
    sections.append(_notes(manifest))
    titles = _LINKS | {name: part.title for name, part in own.items()}
    links = (
        tag("a", title, href=f"#{name}")
        for part in sections
        for name, title in titles.items()
        if part.startswith(f'<section id="{name}"')
    )
    name, where = manifest["graph"], f" on {manifest['target']}"
    head = tag("head", _HEAD, tag("title", name, where), tag("style", Markup(STYLE)))
    body = tag(
        "body", tag("h1", name, tag("span", where)), tag("nav", *links), tag("main", *sections)
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _backend_section(name: str, part: ReportSection) -> Markup:
    rows = [[bar(cell) if isinstance(cell, float) else cell for cell in row] for row in part.rows]
    listing = table(part.head, rows, part.numeric) if rows else ""
    return section(name, part.title, note(part.note), tiles(*part.figures), listing)


def _summary(manifest: Mapping[str, Any], usage: Usage | None) -> Markup:
    used, lowering = manifest["resources"], manifest.get("lowering", {})
    keys = ("neurons", "synapses", *(("cores", "chips") if used["cores"] else ()))
    keys = keys if used["neurons"] else [key for key in ("ops", "constants") if key in used]
    figures = [(f"{used[key]:,}", key[:-1] if used[key] == 1 else key) for key in keys]
    figures += [(f"{n:,}", "Poisson sources") for n in filter(None, [used.get("poisson_sources")])]
    figures += [(f"{manifest['latency_steps']:,}", "steps of latency")] * bool(manifest["dt"])
    figures += [(scaled(manifest["dt"], "s"), "a step")] if manifest["dt"] else []
    settings = [
        f"-O{manifest['opt_level']}",
        *(key for key in ("approximate", "calibrated") if lowering.get(key)),
        *(f"{key}={value}" for key, value in lowering.get("options", {}).items()),
    ]
    made = f"Compiled by nmc {manifest['compiler_version']}: {', '.join(settings)}."
    if not used["cores"] and not (usage and usage.work):
        made += " It takes no cores, so it has no floor plan, traffic or cost."
    stages = [
        (
            index,
            stage["place"],
            ", ".join(stage["populations"]) or (usage.stages.get(index, "") if usage else ""),
            stage["reason"] or "",
        )
        for index, stage in enumerate(manifest.get("stages", ()))
    ]
    listing = table(("stage", "place", "layers", "reason"), stages) if stages else ""
    return section("summary", "Summary", tiles(*figures), note(made), listing)


def _notes(manifest: Mapping[str, Any]) -> Markup:
    entries = [*manifest["assumptions"], *manifest["approximations"]]
    rows = [(entry["kind"], entry["subject"], entry["text"]) for entry in entries]
    listing = table(("kind", "subject", "what"), rows) if rows else tag("p", "None.")
    return section("notes", "Assumptions and approximations", listing)


def _tuning_sections(folder: Path) -> list[Markup]:
    trials = read_log(folder / LOG)
    if not (ranked := best_first(trials)):
        return []
    objective = str(read_run(folder).get("objective"))
    scores = {trial.number: trial.score for trial in trials if trial.score is not None}
    low, first = min(scores.values()), next(iter(scores.values()))
    high = min(max(scores.values()), _WORST_SHOWN * first)

    def x(number: int) -> float:
        return _LEFT + (_WIDTH - _LEFT - _MARGIN) * number / max(1, len(trials) - 1)

    def y(score: float) -> float:
        share = (min(score, high) - low) / ((high - low) or 1)
        return _HEIGHT - 2 * _MARGIN - (_HEIGHT - 4 * _MARGIN) * share

    path, best, marks = f"M{x(0):g} {y(first):g}", math.inf, list[Markup]()
    for trial in trials:
        score = scores.get(trial.number)
        if score is not None and score < best:
            path, best = f"{path}H{x(trial.number):g}V{y(score):g}", score
        said = trial.outcome.error or f"{objective} {score:.6g}"
        lines = filter(None, (f"{trial.number}, {trial.agent}: {said}", trial.proposal.plan))
        at = {"cx": x(trial.number), "cy": _MARGIN / 2 if score is None else y(score)}
        colour = "lost" if score is None else "extra"
        marks.append(tag("circle", tooltip(*lines), r=3, class_=f"head {colour}", **at))
    labels = [(f"{score:.4g}", _LEFT / 2, y(score) + 4) for score in (low, high)]
    labels += [(str(number), x(number), _HEIGHT - 8) for number in (0, len(trials) - 1)]
    plot = svg(
        _WIDTH,
        _HEIGHT,
        f"The {objective} of each candidate",
        tag("path", d=f"{path}H{x(len(trials) - 1):g}", class_="line edge"),
        *marks,
        *(tag("text", text, x=left, y=top, class_="small") for text, left, top in labels),
    )
    chosen = ranked[0].proposal.candidate or trials[0].proposal.candidate
    rows = [(key, str(value)) for key, value in chosen.options.items()] if chosen else []
    figures = tiles(
        (f"{1 - low / (first or 1):.1%}", f"lower {objective}"),
        (len(trials) - 1, "candidates"),
        (len(trials) - len(scores), "failed"),
    )
    return [
        section(
            "tuning",
            "Tuning",
            figures,
            plot,
            legend(("extra", "a candidate"), ("lost", "a failed one")),
            note("Candidate 0 is the default, and the line is the best so far."),
            table(("option", "best"), rows) if rows else "",
        )
    ]
