"""The NPU's simulated cycles and transfers, kernel by kernel."""

from collections.abc import Mapping
from typing import Any

from ...support.formatting import in_bytes
from ..estimate.npu_costs import HEAD, kernel_rows
from .markup import Markup, bar, note, section, table, tiles


def npu_section(cost: Mapping[str, Any]) -> Markup:
    figures = tiles(
        (f"{cost['cycles']:,}", f"simulated cycles a {cost['per']}"),
        (f"{cost['of_roofline']:.1%}", "of the roofline"),
        (f"{cost['array_utilisation']:.1%}", "array utilisation"),
        (in_bytes(cost["bytes_loaded"]), "loaded"),
        (in_bytes(cost["bytes_stored"]), "stored"),
    )
    rows = [
        (kernel["stage"], name, bar(kernel["cycles"] / (cost["cycles"] or 1)), *cells)
        for kernel, (name, *cells) in zip(cost["kernels"], kernel_rows(cost), strict=True)
    ]
    return section(
        "npu",
        "NPU",
        note("Cycles are simulated, not measured. They leave out the host and any chip."),
        figures,
        table(("stage", HEAD[0], "share", *HEAD[1:]), rows, range(2, 9)),
    )
