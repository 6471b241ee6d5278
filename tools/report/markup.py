"""The page's style sheet, and HTML and SVG built so that a plain string is always text."""

import html
from collections.abc import Iterable, Sequence

from ...support.formatting import prefixed, printable

STYLE = """
:root { color-scheme: light dark;
  --page: #f5f6f8; --card: #fff; --ink: #1b2330; --soft: #5a6575; --rule: #dde1e7; --free: #eceff3;
  --accent: #1f63c6; --layer: #e3eefd; --host: #fdf0cf; --lost: #d9580c; --same: #6b7686 }
@media (prefers-color-scheme: dark) { :root {
  --page: #10141a; --card: #191f28; --ink: #e4e9f0; --soft: #9aa6b6; --rule: #303947;
  --free: #262e3a; --accent: #6aa9ff; --layer: #1d3353; --host: #473914; --lost: #ff9a52;
  --same: #8792a3 } }
* { box-sizing: border-box }
body { margin: 0 auto; padding: 24px clamp(8px, 3vw, 24px); max-width: 1120px;
  background: var(--page); color: var(--ink); font: 14px/1.5 system-ui, sans-serif;
  overflow-wrap: anywhere }
h1 { margin: 0; font-size: 26px } h1 span { color: var(--soft); font-weight: 400 }
h2 { margin: 0 0 4px; font-size: 18px } h3 { margin: 14px 0 2px; font-size: 14px }
nav { display: flex; flex-wrap: wrap; gap: 2px 16px; margin: 6px 0 14px }
a, summary { color: var(--accent); text-decoration: none; cursor: pointer }
section { margin: 14px 0; padding: 16px clamp(10px, 2vw, 20px); background: var(--card);
  border: 1px solid var(--rule); border-radius: 10px }
p { margin: 6px 0 } details { margin-top: 10px } figure { margin: 0; min-width: 0 }
.note, figcaption, .legend, .tiles span, th { color: var(--soft); font-size: 13px }
.note { margin: 0 0 8px }
.notice { padding: 8px 12px; border-radius: 6px; background: var(--host) }
.tiles { display: flex; flex-wrap: wrap; gap: 10px 40px; margin: 8px 0 }
.tiles b { display: block; font-size: 22px; font-weight: 600 }
.scroll { overflow-x: auto; margin-bottom: 8px }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums;
  overflow-wrap: normal }
th, td { padding: 5px 14px 5px 0; border-bottom: 1px solid var(--rule); text-align: left }
th { font-weight: 500 } .n { text-align: right; white-space: nowrap }
.bar { display: inline-block; width: 72px; height: 8px; margin-left: 8px; background: var(--free) }
.bar i { display: block; height: 100%; background: var(--accent) }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px }
.legend i { display: inline-block; width: 12px; height: 12px; margin: 0 5px -1px 0;
  border: 1px solid var(--rule); border-radius: 3px; background: var(--c) }
.port { --c: var(--card) } .layer { --c: var(--layer) } .host { --c: var(--host) }
.free { --c: var(--free); fill: var(--c) } .same { --c: var(--same) } .extra { --c: var(--accent) }
.lost, .loop { --c: var(--lost) }
.s0 { --c: #9fdcc8 } .s1 { --c: #57bcc0 } .s2 { --c: #3a93c5 }
.s3 { --c: #4566c4; --on: #fff } .s4 { --c: #8a3fb5; --on: #fff }
svg { display: block } text { text-anchor: middle; fill: var(--ink) }
.name { font-size: 13px; font-weight: 600 } .small { font-size: 10.5px; fill: var(--soft) }
.node rect { fill: var(--c); stroke: var(--soft); stroke-opacity: .6 }
.edge { --c: var(--soft) } .back { --c: var(--lost) } .head { fill: var(--c) }
.line { fill: none; stroke: var(--c); stroke-width: 1.4 }
.edge text { paint-order: stroke; stroke: var(--card); stroke-width: 3 }
.chips, .pair { display: grid; gap: 12px 20px;
  grid-template-columns: repeat(auto-fit, minmax(min(100%, 320px), 1fr)) }
.chips figure { max-width: 540px }
.chips svg, .pair svg { width: 100%; border: 1px solid var(--rule); border-radius: 6px }
.core rect { fill: var(--c) } .core:hover rect { stroke: var(--ink) }
.core text { font-size: 10px; fill: var(--on, #10141a); pointer-events: none }
.link { stroke: var(--c); stroke-width: 4 }
.routers { stroke: var(--soft); stroke-width: 11; stroke-linecap: round }
.pair svg { height: 140px } .pair path { fill: none; stroke: var(--c); stroke-width: .8 }
.pair .same, .pair .lost, .pair .extra { stroke-dasharray: .8 .2 }
.pair .trace { stroke: var(--accent); stroke-width: 1; vector-effect: non-scaling-stroke }
.dots, .rate { width: 100%; border: 1px solid var(--rule) } .dots { height: 160px }
.dots path { stroke: var(--ink); stroke-width: 1.8; stroke-linecap: round;
  vector-effect: non-scaling-stroke }
.rate { height: 40px; border-top: 0; fill: var(--accent) }
"""


class Markup(str):
    """Text that is already escaped. Joining or formatting one gives a plain string again."""

    __slots__ = ()


def join(parts: Iterable[object]) -> Markup:
    return Markup("".join(p if isinstance(p, Markup) else _escaped(p) for p in parts))


def _escaped(value: object) -> str:
    return html.escape(printable(f"{value:g}" if isinstance(value, float) else str(value)))


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """An element. `class_` gives `class`, and `aria_label` gives `aria-label`."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_escaped(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{pairs}>{join(children)}</{name}>")


def svg(width: float, height: float, label: str, *children: object, **attributes: object) -> Markup:
    box = f"0 0 {width:g} {height:g}"
    return tag("svg", *children, viewBox=box, role="img", aria_label=label, **attributes)


def tooltip(*lines: str) -> Markup:
    return tag("title", Markup("\n".join(map(_escaped, lines))))


def section(name: str, title: str, *children: object) -> Markup:
    return tag("section", tag("h2", title), *children, id=name)


def note(*children: object) -> Markup:
    return tag("p", *children, class_="note")


def table(
    head: Sequence[str], rows: Iterable[Sequence[object]], numeric: range = range(0)
) -> Markup:
    """The columns in `numeric` are aligned right."""

    def row(cell: str, values: Sequence[object]) -> Markup:
        cells = (tag(cell, v, class_="n" if k in numeric else None) for k, v in enumerate(values))
        return tag("tr", *cells)

    body = tag("tbody", *(row("td", values) for values in rows))
    return tag("div", tag("table", tag("thead", row("th", head)), body), class_="scroll")


def legend(*entries: tuple[str, str]) -> Markup:
    """Pairs of a colour's class and its meaning."""
    items = (tag("span", tag("i", class_=colour), text) for colour, text in entries)
    return tag("p", *items, class_="legend")


def tiles(*entries: tuple[object, str]) -> Markup:
    """Figures, each over its caption."""
    cells = (tag("div", tag("b", value), tag("span", caption)) for value, caption in entries)
    return tag("div", *cells, class_="tiles")


def bar(share: float) -> Markup:
    filled = tag("i", style=f"width:{min(share, 1):.0%}")
    return join([f"{share:.0%}", tag("span", filled, class_="bar")])


def amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def scaled(value: float, unit: str) -> str:
    number, prefix = prefixed(value)
    return f"{amount(number)} {prefix.replace('u', 'µ')}{unit}"
