"""Writing instructions over cells, while ap moves on beneath them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from xdsl.dialects.builtin import LocationAttr

from ...dialects.casm.instructions import TOP, Cell, Instruction

Operand: TypeAlias = str | int | Cell
"""A variable's name, a number or a cell."""
BITWISE = "$bitwise"
"""The variable that points into the bitwise builtin's segment."""
Layout: TypeAlias = dict[str, int]
"""How far below ap each variable lies when a block is entered."""
_DEEPEST = 128


@dataclass
class Window:
    """Where each variable is. Cells of ap count from where ap was last unknown, not from ap."""

    places: dict[str, Cell | int]
    code: list[Instruction] = field(default_factory=list[Instruction])
    ap: int = 0
    bitwise_used: int = 0
    """Cells of the builtin that its pointer has yet to be advanced by."""
    location: LocationAttr | None = None

    def copy(self) -> Window:
        return replace(self, places={**self.places}, code=[])

    def place(self, x: Operand) -> Cell | int:
        return self.places[x] if isinstance(x, str) else x

    def emit(
        self, kind: str, inputs: Sequence[Operand] = (), to: Cell | None = None, *targets: str
    ) -> Cell:
        """`to` is relative to ap itself. Gives the place of what was written."""

        def now(x: Cell | int) -> Cell | int:
            if isinstance(x, Cell) and x.register == "ap":
                return Cell("ap", x.offset - self.ap)
            return x

        takes = tuple(now(self.place(x)) for x in inputs)
        self.code.append(Instruction(kind, targets, takes, (to,) if to else (), self.location))
        if to != TOP:
            return to or TOP
        self.ap += 1
        return Cell("ap", self.ap - 1)

    def cell(self, x: Operand) -> Cell:
        return place if isinstance(place := self.place(x), Cell) else self.push(x)

    def push(self, x: Operand, to: Cell = TOP) -> Cell:
        if x == BITWISE and self.bitwise_used:
            return self.emit("add", [x, self.bitwise_used], to)
        return self.emit("mov", [x], to)

    def depth(self, name: str) -> int | None:
        """How far below ap a variable's own value lies, if it is there."""
        place = self.places[name]
        if isinstance(place, int) or place.register == "fp":
            return None
        return None if name == BITWISE and self.bitwise_used else self.ap - place.offset

    def cheapest_layout(self, names: Sequence[str]) -> Layout:
        """Leaves in place what has been computed since ap was last unknown."""
        fresh = {d: x for x in names if (d := self.depth(x)) and d <= min(self.ap, _DEEPEST)}
        copied = [x for x in names if x not in fresh.values()]
        return {x: depth + len(copied) for depth, x in fresh.items()} | packed(copied)

    def arrange(self, layout: Mapping[str, int]) -> None:
        """Copy as few variables as will give that layout."""
        names = sorted(layout, key=layout.__getitem__)
        for count in range(len(names) + 1):
            if count and layout[names[count - 1]] != count:
                break
            if all(self.depth(x) == layout[x] - count for x in names[count:]):
                for x in reversed(names[:count]):
                    self.push(x)
                return
        end = self.ap + layout[names[-1]]
        for x in reversed(names):
            self.push(x, Cell("ap", end - layout[x] - self.ap))
        self.emit("reserve", [end - self.ap])


def packed(names: Sequence[str]) -> Layout:
    return {name: len(names) - k for k, name in enumerate(names)}
