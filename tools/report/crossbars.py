"""The resistive arrays that each projection takes."""

from collections.abc import Mapping
from typing import Any

from .markup import Markup, bar, note, section, table, tiles


def crossbar_sections(manifest: Mapping[str, Any]) -> list[Markup]:
    parts: list[Any] = manifest.get("stages", [manifest])
    if not (layers := [layer for part in parts for layer in part.get("crossbars", ())]):
        return []
    arrays, cells, used, stuck = (
        sum(layer[key] for layer in layers)
        for key in ("arrays", "cells", "cells_used", "stuck_cells")
    )
    figures = tiles(
        (f"{arrays:,}", "array" if arrays == 1 else "arrays"),
        (f"{used / cells:.0%}", "of their cells used"),
        (f"{stuck:,}", "stuck cells"),
    )
    rows = [
        (
            layer["source"],
            layer["target"],
            *(f"{layer[key]:,}" for key in ("first_array", "arrays", "stuck_cells", "cells_used")),
            bar(layer["cells_used"] / layer["cells"]),
        )
        for layer in layers
    ]
    head = "from", "to", "first array", "arrays", "stuck cells", "cells used", "share"
    caveat = note("A kernel is stored once, and read at each position. The devices are simulated.")
    return [section("crossbars", "Crossbars", caveat, figures, table(head, rows, range(2, 7)))]
