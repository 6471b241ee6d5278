"""What the NPU's simulator counted, gathered over the stages of a program."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...support.formatting import in_bytes

_SUMMED = "cycles", "roofline_cycles", "multiply_adds", "bytes_loaded", "bytes_stored"
HEAD = "kernel", "cycles", "roofline", "of it", "array", "loaded", "stored", "bound by", "schedule"


def npu_cost(stages: Sequence[Mapping[str, Any]], over_time: bool) -> dict[str, Any] | None:
    """Totals and a row for each kernel, from a manifest's `stages`. Stages do not overlap."""
    reports = {k: stage["simulated"] for k, stage in enumerate(stages) if "simulated" in stage}
    if not reports:
        return None
    totals = {key: sum(report[key] for report in reports.values()) for key in _SUMMED}
    busy = sum(report["array_utilisation"] * report["cycles"] for report in reports.values())
    return {
        "simulated": True,
        "per": "step" if over_time else "run",
        **totals,
        "of_roofline": round(totals["roofline_cycles"] / (totals["cycles"] or 1), 4),
        "array_utilisation": round(busy / (totals["cycles"] or 1), 4),
        "kernels": [{"stage": k, **row} for k, each in reports.items() for row in each["kernels"]],
    }


def cost_in(manifest: Mapping[str, Any]) -> dict[str, Any] | None:
    stages = manifest.get("stages", ())
    return npu_cost(stages, any(stage.get("steps", 1) is None for stage in stages))


def summary(cost: Mapping[str, Any]) -> str:
    return (
        f"{cost['cycles']:,} simulated cycles a {cost['per']}, "
        f"{cost['of_roofline']:.1%} of the roofline, "
        f"array utilisation {cost['array_utilisation']:.1%}, "
        f"{in_bytes(cost['bytes_loaded'])} loaded, {in_bytes(cost['bytes_stored'])} stored"
    )


def kernel_rows(cost: Mapping[str, Any]) -> list[tuple[str, ...]]:
    """The cells under `HEAD`."""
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
