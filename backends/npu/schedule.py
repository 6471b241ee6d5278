"""How a kernel is tiled: what a user may fix, and what the search then chooses."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from typing import Any

from xdsl.dialects.builtin import DictionaryAttr
from xdsl.ir import Operation

from ...dialects import npu
from ...dialects.meta import from_attribute, to_attribute
from ...support.diagnostics import NmcError, suggest

ATTRIBUTE = "npu.schedule"
CHOICES: dict[str, tuple[Any, ...]] = {
    "order": ("mnk", "nmk"),
    "dataflow": npu.DATAFLOWS,
    "hold": (0, 1),
    "buffers": (1, 2, 3),
    "sum_buffers": (1, 2),
    "fuse": (0, 1),
}


@dataclass(frozen=True)
class Choices:
    """None leaves a choice open. docs/targets/npu.md says what each means."""

    tile_m: int | None = None
    tile_n: int | None = None
    tile_k: int | None = None
    order: str | None = None
    dataflow: str | None = None
    hold: int | None = None
    buffers: int | None = None
    sum_buffers: int | None = None
    fuse: int | None = None


@dataclass(frozen=True)
class Schedule(Choices):
    """Choices that have been checked."""

    def __post_init__(self) -> None:
        for key, value in self.given.items():
            if key in CHOICES and value not in CHOICES[key]:
                raise NmcError(f"expected {key} to be one of {list(CHOICES[key])}, found {value!r}")
            if key not in CHOICES and (not isinstance(value, int) or value < 1):
                raise NmcError(f"expected {key} to be at least 1, found {value!r}")

    @property
    def given(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}

    def options(self, key: str, usual: tuple[Any, ...] | list[Any]) -> list[Any]:
        return list(usual) if (value := getattr(self, key)) is None else [value]

    def to_attribute(self) -> DictionaryAttr:
        return DictionaryAttr({key: to_attribute(value) for key, value in self.given.items()})

    @staticmethod
    def of(op: Operation) -> Schedule:
        attr, known = op.attributes.get(ATTRIBUTE), [field.name for field in fields(Schedule)]
        given: dict[str, Any] = from_attribute(attr) if isinstance(attr, DictionaryAttr) else {}
        for key in given:
            if key not in known:
                raise NmcError(f"a schedule has no '{key}'", op, hint=suggest(key, known))
        return Schedule(**given)
