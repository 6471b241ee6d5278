"""What the NPU's simulator counted, gathered over the stages of a program."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ...support.formatting import counted, in_bytes, table
from ..reporting import ReportSection, Usage

_SUMMED = "cycles", "roofline_cycles", "multiply_adds", "bytes_loaded", "bytes_stored"
_HEAD = "kernel", "cycles", "roofline", "of it", "array", "loaded", "stored", "bound by", "schedule"


def totals(reports: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Of several launches, which do not overlap."""
    sums = {key: sum(report[key] for report in reports) for key in _SUMMED}
    busy = sum(report["array_utilisation"] * report["cycles"] for report in reports)
    return sums | {
        "of_roofline": round(sums["roofline_cycles"] / (sums["cycles"] or 1), 4),
        "array_utilisation": round(busy / (sums["cycles"] or 1), 4),
    }


def _cost(manifest: Mapping[str, Any]) -> dict[str, Any] | None:
    """The totals, and a row for each kernel."""
    stages = manifest.get("stages", ())
    reports = {k: stage["simulated"] for k, stage in enumerate(stages) if "simulated" in stage}
    if not reports:
        return None
    return {
        "simulated": True,
        "per": "step" if any(stage.get("steps", 1) is None for stage in stages) else "run",
        **totals(list(reports.values())),
        "kernels": [{"stage": k, **row} for k, each in reports.items() for row in each["kernels"]],
    }


def usage(manifest: Mapping[str, Any]) -> Usage | None:
    if (cost := _cost(manifest)) is None:
        return None
    work = (
        f"{cost['cycles']:,} simulated cycles a {cost['per']}, "
        f"{cost['of_roofline']:.1%} of the roofline, "
        f"array utilisation {cost['array_utilisation']:.1%}, "
        f"{in_bytes(cost['bytes_loaded'])} loaded, {in_bytes(cost['bytes_stored'])} stored"
    )
    rows = [(f"  {name}", *rest) for name, *rest in (_HEAD, *_kernel_rows(cost))]
    kernels = Counter(row["stage"] for row in cost["kernels"])
    return Usage(
        "npu",
        "its tiles fit the scratchpad and the accumulator",
        work=work,
        cycles=cost["cycles"],
        details=f"the NPU takes {work}\n{table(rows)}",
        figures=cost,
        stages={stage: counted(count, "kernel") for stage, count in kernels.items()},
    )


def report_sections(manifest: Mapping[str, Any]) -> list[ReportSection]:
    if (cost := _cost(manifest)) is None:
        return []
    figures = [
        (f"{cost['cycles']:,}", f"simulated cycles a {cost['per']}"),
        (f"{cost['of_roofline']:.1%}", "of the roofline"),
        (f"{cost['array_utilisation']:.1%}", "array utilisation"),
        (in_bytes(cost["bytes_loaded"]), "loaded"),
        (in_bytes(cost["bytes_stored"]), "stored"),
    ]
    rows = [
        (kernel["stage"], name, kernel["cycles"] / (cost["cycles"] or 1), *cells)
        for kernel, (name, *cells) in zip(cost["kernels"], _kernel_rows(cost), strict=True)
    ]
    note = "Cycles are simulated, not measured. They leave out the host and any chip."
    head = "stage", _HEAD[0], "share", *_HEAD[1:]
    return [ReportSection("NPU", note, figures, head, rows, range(2, 9))]


def _kernel_rows(cost: Mapping[str, Any]) -> list[tuple[str, ...]]:
    """The cells under `_HEAD`."""
    return [
        (
            row["name"],
            f"{row['cycles']:,}",
            f"{row['roofline_cycles']:,}",
            f"{row['of_roofline']:.1%}",
            f"{row['array_utilisation']:.1%}",
            in_bytes(row["bytes_loaded"]),
            in_bytes(row["bytes_stored"]),
            row["bound_by"],
            " ".join(f"{key}={value}" for key, value in dict(row["schedule"] or {}).items()),
        )
        for row in cost["kernels"]
    ]
