"""The layers of a netx file, with checked access to their entries."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects.builtin import LocationAttr

from ....dialects.arrays import Shape, Tensor
from ....dialects.neuron.models import Range
from ....support.diagnostics import NmcError, node_location
from ....support.hdf5 import AGAIN, Hdf5, open_hdf5
from ....support.limits import MAX_AXES, MAX_NEURONS

_PARTS = "neuron", "weight"
_WORD: Range = (-(2**31), 2**31 - 1)


@dataclass(frozen=True)
class Layer:
    """One group of the file. An entry of its neurons has a key such as `neuron/type`."""

    file: str
    name: str
    entries: Mapping[str, Any]

    def __contains__(self, key: str) -> bool:
        return key in self.entries

    @property
    def location(self) -> LocationAttr:
        return node_location(self.file, self.name)

    def error(self, message: str, hint: str | None = None) -> NmcError:
        return NmcError(message, self.location, hint=hint)

    def _get(self, key: str) -> Tensor:
        if key not in self.entries:
            raise self.error(f"this export was cut short: expected the entry '{key}'", AGAIN)
        return np.asarray(self.entries[key])

    def text(self, key: str) -> str:
        if (values := self._get(key)).size != 1 or not isinstance(word := values.item(), bytes):
            raise self.error(f"expected '{key}' to be a word")
        return word.decode(errors="replace")[:40]

    def integers(self, key: str, legal: Range = _WORD) -> Tensor:
        """Whole numbers, which SLAYER stores as floats."""
        if (values := self._get(key)).dtype.kind not in "biuf" or not values.size:
            raise self.error(f"expected numbers in '{key}'")
        with np.errstate(invalid="ignore"):
            exact = values.astype(np.float64)
        if (wrong := exact[exact != np.clip(np.floor(exact), *legal)]).size:
            raise self.error(
                f"expected '{key}' to hold whole numbers in {legal[0]}..{legal[1]}, "
                f"found {wrong[0]:g}"
            )
        return exact.astype(np.int32)

    def flag(self, key: str) -> bool:
        return key in self and bool(self.integers(key).any())

    def sizes(self, key: str, least: int = 1) -> Shape:
        sizes: Shape = tuple(self.integers(key, (least, MAX_NEURONS)).reshape(-1).tolist())
        if len(sizes) > MAX_AXES or math.prod(sizes) > MAX_NEURONS:
            raise self.error(f"expected '{key}' to be a shape of at most 2^30 elements")
        return sizes

    def pair(self, key: str, least: int = 1) -> Shape:
        """A setting for rows and columns."""
        if len(sizes := [*self.sizes(key, least)]) > 2:
            raise self.error(f"expected one or two numbers in '{key}', found {len(sizes)}")
        return sizes[0], sizes[-1]


def read_layers(file: str) -> list[Layer]:
    with open_hdf5(file, "a netx file") as opened:
        groups = opened.group(opened.root, "layer")
        return [_layer(opened, groups, str(index)) for index in range(len(groups))]


def _layer(opened: Hdf5, groups: Any, number: str) -> Layer:
    name = f"layer{number}"
    group, entries = opened.group(groups, number, name), dict[str, Any]()
    for key in group:
        if key in _PARTS and isinstance(part := opened.member(group, key, name), opened.hdf5.Group):
            entries |= {f"{key}/{inner}": opened.array(part, inner, name) for inner in part}
        else:
            entries[key] = opened.array(group, key, name)
    return Layer(opened.file, name, entries)
