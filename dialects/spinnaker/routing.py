"""The keys that spikes carry, and what each chip's router does with them."""

from abc import ABC
from collections.abc import Iterable
from typing import Self, TypeAlias

import numpy as np
from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def, traits_def
from xdsl.traits import HasParent
from xdsl.utils.exceptions import VerifyException

from .. import syntax
from ..arrays import Array
from ..neuron import NetworkOp
from ..neuron.models import require_within
from ..syntax import Int, Ints, integer, integers, value_of

INDEX_BITS = 8
"""The low bits of a key, and of a synaptic word, name a neuron of a core."""
CORE_NEURONS = 1 << INDEX_BITS
WORD_BITS = 32
WORD = (1 << WORD_BITS) - 1
LINKS = ((1, 0), (1, 1), (0, 1), (-1, 0), (-1, -1), (0, -1))
"""East, north-east, north, west, south-west and south. A route has a bit each, then one a core."""
LOCAL = len(LINKS)
"""The heading of a packet that starts on the chip."""

Chip: TypeAlias = tuple[int, int]
Row: TypeAlias = tuple[int, int, int]


@irdl_op_definition
class KeysOp(IRDLOperation):
    """The first key of each core of a population, or of each 256 wires of an input."""

    name = "spinnaker.keys"
    source = prop_def(SymbolRefAttr)
    bases = prop_def(Array)
    traits = traits_def(HasParent(NetworkOp))
    assembly_format = "$source custom<ArrayOrNumber>($bases) attr-dict"
    custom_directives = (syntax.ArrayOrNumber,)

    def __init__(self, source: str, bases: Array) -> None:
        super().__init__(properties={"source": SymbolRefAttr(source), "bases": bases})

    def verify_(self) -> None:
        bases = self.bases.values
        if bases.dtype != np.int64 or bases.ndim != 1:
            raise VerifyException(f"expected a list of i64, found {bases.dtype} {bases.shape}")
        require_within("keys", bases, (0, WORD))
        if (wrong := bases[bases % CORE_NEURONS != 0]).size:
            raise VerifyException(f"expected multiples of {CORE_NEURONS}, found {wrong[0]}")


class ChipTable(IRDLOperation, ABC):
    """Rows of a key, one more word, and a route in as many words as it takes, lowest first."""

    position = prop_def(Ints)
    capacity = prop_def(Int)
    words = prop_def(Array)
    traits = traits_def(HasParent(NetworkOp))
    assembly_format = "`at` $position `capacity` $capacity custom<ArrayOrNumber>($words) attr-dict"
    custom_directives = (syntax.ArrayOrNumber,)

    @classmethod
    def of(cls, chip: Chip, capacity: int, rows: Iterable[Row]) -> Self:
        listed = list(rows)
        shifts = range(0, max([1, *(row[2].bit_length() for row in listed)]), WORD_BITS)
        words = [[key, other, *(route >> k & WORD for k in shifts)] for key, other, route in listed]
        array = Array.of(np.array(words, np.int64).reshape(-1, 2 + len(shifts)))
        return cls.create(
            properties={"position": integers(chip), "capacity": integer(capacity), "words": array}
        )

    @property
    def chip(self) -> Chip:
        x, y = self.position.get_values()
        return x, y

    @property
    def rows(self) -> list[Row]:
        return [
            (key, other, sum(word << WORD_BITS * k for k, word in enumerate(route)))
            for key, other, *route in self.words.values.tolist()
        ]

    def verify_(self) -> None:
        words, position = self.words.values, list(self.position.get_values())
        if len(position) != 2 or min(position) < 0:
            raise VerifyException(f"expected a chip at [x, y], found {position}")
        if words.dtype != np.int64 or words.ndim != 2 or words.shape[1] < 3:
            raise VerifyException(
                f"expected rows of 3 or more i64, found {words.dtype} {words.shape}"
            )
        require_within("words", words, (0, WORD))


@irdl_op_definition
class CrossingsOp(ChipTable):
    """Every multicast tree that crosses a chip, as [first key, heading, route].

    The heading is the link by which the packet left the chip before, or 6 if it starts here.
    """

    name = "spinnaker.crossings"

    def verify_(self) -> None:
        super().verify_()
        require_within("headings", self.words.values[:, 1], (0, LOCAL))
        if np.any(np.diff(keys := self.words.values[:, 0]) <= 0) or np.any(keys % CORE_NEURONS):
            raise VerifyException(f"expected rising keys, each a multiple of {CORE_NEURONS}")


@irdl_op_definition
class RouterOp(ChipTable):
    """A routing table of [key, mask, route]. The first entry that matches a packet routes it.

    A packet that matches none goes straight on, or is dropped if it starts on this chip.
    """

    name = "spinnaker.router"

    def verify_(self) -> None:
        super().verify_()
        words, most = self.words.values, value_of(self.capacity)
        if len(words) > most:
            raise VerifyException(f"the router holds {most} entries, found {len(words)}")
        if (wrong := words[words[:, 0] & ~words[:, 1] != 0]).size:
            raise VerifyException(
                f"the key {wrong[0, 0]:#x} has bits outside its mask {wrong[0, 1]:#x}"
            )
