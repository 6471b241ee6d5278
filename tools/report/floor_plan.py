"""The chips: which cores are used and how fully, and what their links carry."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from ...dialects.arrays import Tensor
from ...lowering.mapping.layout import Layout
from ...lowering.mapping.resources import RESOURCES
from ...support.formatting import counted, printable
from .markup import Markup, amount, bar, join, legend, note, section, svg, table, tag, tooltip

_NAMES = [resource.name.replace("_", " ") for resource in RESOURCES]
_LETTERS = "NSMIO"
_SHADES = 5
_CELL, _GAP, _PITCH = 20, 6, 40
_STEPS = (1, 0), (-1, 0), (0, 1), (0, -1)
# These keep the page of a large mapping to a few megabytes.
_MOST_ROWS, _MOST_DETAILED, _MOST_LAYERS = 500, 4096, 4


def _shade(share: float) -> str:
    return f"s{min(_SHADES - 1, int(share * _SHADES))}"


def _shares(layout: Layout) -> Tensor:
    return layout.allocation.usage / layout.allocation.capacity


def _by_stage(parts: Mapping[int, Markup]) -> Iterator[Markup]:
    for stage, part in parts.items():
        yield join([tag("h3", f"Stage {stage}") if len(parts) > 1 else "", part])


def _layers(layout: Layout, core: int) -> str:
    tiles = layout.allocation.cores[core].tiles
    shown = [f"{printable(t.population, 40)} ({t.neurons.size:,})" for t in tiles[:_MOST_LAYERS]]
    return ", ".join(
        shown + ([f"{len(tiles) - len(shown)} more"] if len(tiles) > len(shown) else [])
    )


def _site(address: list[int]) -> str:
    return "chip {}, router ({}, {}), slot {}".format(*address)


def floor_plan_section(layouts: Mapping[int, Layout]) -> Markup:
    is_detailed = sum(layout.sites.size for layout in layouts.values()) <= _MOST_DETAILED
    letters = ", ".join(f"{key} {name}" for key, name in zip(_LETTERS, _NAMES, strict=True))
    step = 100 // _SHADES
    return section(
        "floor-plan",
        "Floor plan",
        note(
            "A square is a core, coloured by how full its tightest resource is. "
            f"The letter names that resource: {letters}. Point at a core for its details."
        ),
        *_by_stage({stage: _chips(layout, is_detailed) for stage, layout in layouts.items()}),
        legend(
            ("free", "unused"),
            *((f"s{k}", f"{k * step} to {(k + 1) * step}%") for k in range(_SHADES)),
        ),
    )


def _chips(layout: Layout, is_detailed: bool) -> Markup:
    board, mesh, shares = layout.board, layout.board.mesh, _shares(layout)
    slots = np.arange(mesh.cores)
    corners = board.positions(slots) * _CELL + board.address(slots)[:, 1:3] * _GAP + _GAP
    width, height = (corners.max(axis=0) + _CELL + _GAP - 2).tolist()
    side, spots = _CELL - 2, corners.tolist()
    free = "".join(f"M{x} {y}h{side}v{side}h-{side}z" for x, y in spots)
    cores: list[list[Markup]] = [[] for _ in range(board.chips)]
    for core, address in enumerate(board.address(layout.sites).tolist()):
        x, y = spots[layout.sites[core] % mesh.cores]
        worst, allocation = int(shares[core].argmax()), layout.allocation
        lines = [
            f"{_NAMES[k]}: {allocation.usage[core, k]:,.0f} ({shares[core, k]:.0%})"
            for k in (range(len(_NAMES)) if is_detailed else [worst])
        ]
        cores[int(address[0])].append(
            tag(
                "g",
                tooltip(_site(address), *([_layers(layout, core)] if is_detailed else []), *lines),
                tag("rect", x=x, y=y, width=side, height=side, rx=2),
                tag("text", _LETTERS[worst], x=x + side // 2, y=y + 13) if is_detailed else "",
                class_=f"core {_shade(shares[core, worst])}",
            )
        )
    figures = (
        tag(
            "figure",
            svg(width, height, f"Chip {chip}", tag("path", d=free, class_="free"), *used),
            tag("figcaption", f"Chip {chip}: {len(used)} of {counted(mesh.cores, 'core')}"),
        )
        for chip, used in enumerate(cores)
    )
    return tag("div", *figures, class_="chips")


def binding_section(layouts: Mapping[int, Layout]) -> Markup:
    return section(
        "cores",
        "What binds each core",
        note("The resource that binds a core is the one nearest its limit."),
        *_by_stage({stage: _binding(layout) for stage, layout in layouts.items()}),
    )


def _binding(layout: Layout) -> Markup:
    shares, usage = _shares(layout), layout.allocation.usage
    worst: list[int] = shares.argmax(axis=1).tolist()
    addresses = layout.board.address(layout.sites).tolist()
    bound = Counter(worst)
    totals = [
        (
            name,
            f"{usage[:, k].sum():,.0f}",
            bar(shares[:, k].mean()),
            bar(shares[:, k].max()),
            bound[k],
        )
        for k, name in enumerate(_NAMES)
    ]
    fullest: list[int] = np.argsort(-shares.max(axis=1), kind="stable")[:_MOST_ROWS].tolist()
    rows = [
        (
            _site(addresses[k]),
            _layers(layout, k),
            _NAMES[worst[k]],
            *(f"{s:.0%}" for s in shares[k]),
        )
        for k in fullest
    ]
    title = "Every core, fullest first"
    if len(rows) < len(worst):
        title = f"The {len(rows)} fullest of {len(worst):,} cores; mapping.json has them all"
    listing = table(("core", "layers (neurons)", "binds", *_NAMES), rows, range(3, 8))
    return join(
        [
            table(("resource", "used", "mean", "fullest core", "cores bound"), totals, range(1, 5)),
            tag("details", tag("summary", title), listing, open="" if len(rows) <= 8 else None),
        ]
    )


def traffic_section(
    layouts: Mapping[int, Layout], loads: Mapping[int, Tensor], basis: str
) -> Markup:
    """`loads` are packets a tick, as [direction, y, x] for each stage."""
    return section(
        "traffic",
        "Link traffic",
        note(f"Packets a tick between routers, {basis}. Each direction keeps to its right."),
        *_by_stage({stage: _links(layout, loads[stage]) for stage, layout in layouts.items()}),
    )


def _links(layout: Layout, loads: Tensor) -> Markup:
    if not (peak := float(loads.max())):
        return tag("p", "No packet passes from one router to another.")
    board, mesh, half = layout.board, layout.board.mesh, _PITCH // 2
    across, down = mesh.width * _PITCH, mesh.height * _PITCH
    chips = [divmod(chip, board.columns) for chip in range(board.chips)]
    parts = [
        tag(
            "rect",
            x=x * across + 3,
            y=y * down + 3,
            width=across - 6,
            height=down - 6,
            rx=8,
            class_="free",
        )
        for y, x in chips
    ]
    used = np.argwhere(loads).tolist()
    for direction, y, x in used:
        (dx, dy), load = _STEPS[direction], float(loads[direction, y, x])
        start = f"{x * _PITCH + half - 3 * dy} {y * _PITCH + half + 3 * dx}"
        text = f"({x}, {y}) to ({x + dx}, {y + dy}): {amount(load)}"
        parts.append(
            tag(
                "path",
                tooltip(text) if len(used) <= _MOST_DETAILED else "",
                d=f"M{start}l{dx * _PITCH} {dy * _PITCH}",
                class_=f"link {_shade(load / peak)}",
            )
        )
    rows, columns = board.shape
    dots = "".join(
        f"M{left * across + x * _PITCH + half} {top * down + y * _PITCH + half}h0"
        for top, left in chips
        for y in range(mesh.height)
        for x in range(mesh.width)
    )
    width, height = columns * _PITCH, rows * _PITCH
    routers = tag("path", d=dots, class_="routers")
    size = f"width:100%;max-width:{max(width * 1.25, 480):.0f}px"
    return join(
        [
            svg(width, height, "Link traffic", *parts, routers, style=size),
            legend(*((f"s{k}", f"to {amount(peak * (k + 1) / _SHADES)}") for k in range(_SHADES))),
            note(f"{amount(float(loads.sum()))} hops a tick over {counted(len(used), 'link')}."),
        ]
    )
