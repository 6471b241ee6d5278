"""Tables, counts, units and names as text for a person."""

import re
from collections.abc import Sequence
from typing import Any, TextIO

_CONTROLS = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f]")


def table(rows: Sequence[Sequence[object]]) -> str:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def prefixed(value: float) -> tuple[float, str]:
    """A small number as at least 1 of an SI prefix, where one is small enough. Micro is "u"."""
    for power, prefix in enumerate(("", "m", "u", "n", "p")):
        if (scaled := value * 1000**power) >= 1:
            return scaled, prefix
    return value, ""


def in_units(value: float, unit: str) -> str:
    number, prefix = prefixed(value)
    return f"{number:.4g} {prefix}{unit}"


def in_bytes(count: int) -> str:
    for power, unit in ((3, "GiB"), (2, "MiB"), (1, "KiB")):
        if count >= 1024**power:
            return f"{count / 1024**power:.1f} {unit}"
    return f"{count} B"


def printable(name: str, limit: int | None = None) -> str:
    """A name on one line, with what cannot be seen written as an escape."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)
    return text if limit is None or len(text) <= limit else f"{text[: limit - 1]}…"


class Escaping:
    """A text stream on which a name can neither steer the terminal nor fail to be encoded."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        shown = _CONTROLS.sub(lambda found: printable(found[0]), text)
        encoding = self._stream.encoding or "utf-8"
        self._stream.write(shown.encode(encoding, "backslashreplace").decode(encoding))
        return len(text)

    def flush(self) -> None:
        self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
