"""`nmc targets`: the built-in targets and their options."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..backends.registry import get_backend, is_broken
from ..backends.split import SPLIT_OPTIONS
from ..support.diagnostics import NmcError, log
from ..support.formatting import table
from ..support.plugins import reason_for
from ..targets import built_in_targets, load_target

_OF_CORES = "capabilities", "mesh", "cores"


def target_listing() -> list[dict[str, Any]]:
    listing: list[dict[str, Any]] = []
    for name in built_in_targets():
        try:
            if is_broken((target := load_target(name)).family):
                continue
            info = get_backend(target.family).info
        except NmcError as error:
            log.warning("warning: the target '%s' is left out: %s", name, reason_for(error))
            continue
        extra = {
            "backend": info.name,
            "features": sorted(target.features),
            "options": {key: option.help for key, option in info.options.items()},
        }
        entry = target.model_dump(exclude_none=True) | extra
        # These describe spiking cores, so their defaults say nothing of a target that has none.
        if target.model_fields_set.isdisjoint(_OF_CORES):
            entry = {key: value for key, value in entry.items() if key not in _OF_CORES}
            entry["features"] = []
        listing.append(entry)
    return listing


def listing_text(listing: Sequence[Mapping[str, Any]]) -> str:
    parts = [
        table(
            [
                ("target", "backend", "notes"),
                *((t["name"], t["backend"], t["notes"]) for t in listing),
            ]
        )
    ]
    for backend, options in {t["backend"]: t["options"] for t in listing}.items():
        if options:
            rows = [(f"  {key}", text) for key, text in options.items()]
            parts.append(f"options of {backend} (--option key=value):\n{table(rows)}")
    rows = [(f"  {key}", option.help) for key, option in SPLIT_OPTIONS.items()]
    parts.append(f"CHIP+npu, such as loihi2+npu, has the options of both, and:\n{table(rows)}")
    return "\n\n".join(parts)
