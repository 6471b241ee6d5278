"""Tables, counts and units as text."""

from collections.abc import Sequence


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
