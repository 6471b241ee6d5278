"""HTML and SVG built so that a plain string is always text."""

import html
from collections.abc import Iterable, Sequence

from ...support.formatting import prefixed, printable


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
