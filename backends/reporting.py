"""What a backend tells `nmc compile`, `nmc estimate` and `nmc report`, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

SANAFE_FILES = "network.yaml", "architecture.yaml"


@dataclass(frozen=True)
class Usage:
    """What a program takes of a device that has no cores of neurons."""

    device: str
    fit: str
    """Why the program fits, as `nmc estimate` says it."""
    space: str = ""
    """The room that it takes, such as "4 arrays"."""
    work: str = ""
    """The time and the transfers that it takes, in a line."""
    cycles: int | None = None
    details: str = ""
    """Further lines for `nmc estimate` to print."""
    figures: dict[str, Any] | None = None
    """The same as data, for `nmc estimate --json`."""
    stages: Mapping[int, str] = field(default_factory=dict[int, str])
    """What each of its stages holds, by its index in the manifest."""


@dataclass(frozen=True)
class ReportSection:
    """A part of the HTML report: a note, headline figures and a table. All strings are text."""

    title: str
    note: str
    figures: Sequence[tuple[str, str]] = ()
    """Pairs of a value and its caption."""
    head: Sequence[str] = ()
    rows: Sequence[Sequence[str | int | float]] = ()
    """A float is a share of 1, and is drawn as a bar."""
    numeric: range = range(0)
    """The columns that are aligned right."""


class Sizing(NamedTuple):
    """What a network is expected to take of a chip. A share counts cores, for each resource."""

    cores: int
    shares: Sequence[float]
    layers: Mapping[str, tuple[int, Sequence[float] | None]]
    """The neurons and the shares of each layer. One that the host runs has no shares."""
    refusal: str | None
    """Why it is certain to need more chips than are allowed."""
