"""The report: one HTML page with no script, which asks for nothing else."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...backends.registry import get_backend
from ...backends.reporting import ReportSection, Usage
from .cost import cost_sections
from .floor_plan import binding_section, floor_plan_section
from .markup import Markup, bar, note, scaled, section, table, tag, tiles
from .network import network_section
from .origin import Hints
from .style import STYLE
from .subject import Subject
from .tuning import tuning_sections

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
    "verify": "Verification",
    "rasters": "Rasters",
    "notes": "Approximations",
}


def page(subject: Subject, x: Any, labels: Path | None, hints: Hints) -> str:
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
    sections += tuning_sections(subject.folder)
    if x is not None:
        from .accuracy import accuracy_sections

        sections += accuracy_sections(subject, x, labels, hints)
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
