"""The report: one HTML page with no script, which asks for nothing else."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...support.formatting import counted
from ..estimate.npu_costs import cost_in
from .cost import cost_sections
from .crossbars import crossbar_sections
from .floor_plan import binding_section, floor_plan_section
from .markup import Markup, note, scaled, section, table, tag, tiles
from .network import network_section
from .npu import npu_section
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
    "npu": "NPU",
    "crossbars": "Crossbars",
    "tuning": "Tuning",
    "verify": "Verification",
    "rasters": "Rasters",
    "notes": "Approximations",
}


def page(subject: Subject, x: Any, labels: Path | None, hints: Hints) -> str:
    manifest, layouts = subject.manifest, subject.layouts
    sections = [_summary(manifest), network_section(subject.module)]
    if layouts:
        sections += [floor_plan_section(layouts), binding_section(layouts)]
        sections += cost_sections(subject.module, layouts, x)
    if cost := cost_in(manifest):
        sections.append(npu_section(cost))
    sections += crossbar_sections(manifest)
    sections += tuning_sections(subject.folder)
    if x is not None:
        from .accuracy import accuracy_sections

        sections += accuracy_sections(subject, x, labels, hints)
    sections.append(_notes(manifest))
    links = (
        tag("a", text, href=f"#{name}")
        for name, text in _LINKS.items()
        if any(part.startswith(f'<section id="{name}"') for part in sections)
    )
    name, where = manifest["graph"], f" on {manifest['target']}"
    head = tag("head", _HEAD, tag("title", name, where), tag("style", Markup(STYLE)))
    body = tag(
        "body", tag("h1", name, tag("span", where)), tag("nav", *links), tag("main", *sections)
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _summary(manifest: Mapping[str, Any]) -> Markup:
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
    if not used["cores"] and not cost_in(manifest):
        made += " It takes no cores, so it has no floor plan, traffic or cost."
    stages = [
        (
            index,
            stage["place"],
            ", ".join(stage["populations"] or _kernels(stage)),
            stage["reason"] or "",
        )
        for index, stage in enumerate(manifest.get("stages", ()))
    ]
    listing = table(("stage", "place", "layers", "reason"), stages) if stages else ""
    return section("summary", "Summary", tiles(*figures), note(made), listing)


def _kernels(stage: Mapping[str, Any]) -> list[str]:
    return [counted(len(stage["simulated"]["kernels"]), "kernel")] if "simulated" in stage else []


def _notes(manifest: Mapping[str, Any]) -> Markup:
    entries = [*manifest["assumptions"], *manifest["approximations"]]
    rows = [(entry["kind"], entry["subject"], entry["text"]) for entry in entries]
    listing = table(("kind", "subject", "what"), rows) if rows else tag("p", "None.")
    return section("notes", "Assumptions and approximations", listing)
